//! Reads a chunk, whether the collector has just cut it or it comes from a trace.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use ttd_format::trace::{ChunkInfo, Directory, IdSet, Summary, Trace};
use ttd_format::{Cursor, Decoder, ObjectId, TextId, Token, Value};

use crate::error::Result;

/// Whether the set has any of the map's objects.
pub fn meets<T>(set: &IdSet, objects: &FxHashMap<ObjectId, T>) -> bool {
    let size = set.runs().iter().map(|run| run.end - run.start).fold(0, u64::saturating_add);
    match size < objects.len() as u64 {
        true => set.iter().any(|id| objects.contains_key(&ObjectId(id))),
        false => objects.keys().any(|object| set.contains(object.0)),
    }
}

/// Calls `visit` with each token and its values, each with its offset in the events.
#[inline(always)]
pub fn each_token(
    events: &[u8],
    mut visit: impl FnMut(Token<'_>, &[(usize, Value)]),
) -> Result<()> {
    each_token_at(
        events,
        #[inline(always)]
        |_, token, values| visit(token, values),
    )
}

/// The same, with the place from which [`token_at`] reads the token again.
#[inline(always)]
pub fn each_token_at(
    events: &[u8],
    mut visit: impl FnMut(Cursor, Token<'_>, &[(usize, Value)]),
) -> Result<()> {
    let (mut decoder, mut values) = (Decoder::new(events), Vec::new());
    while !decoder.is_at_end() {
        let cursor = decoder.cursor;
        match decoder.token()? {
            token @ Token::Line { .. } => visit(cursor, token, &[]),
            token @ (Token::Local { .. } | Token::Set { .. }) => {
                visit(cursor, token, &[(decoder.cursor.offset, decoder.value()?)]);
            }
            token => {
                read_values(&mut decoder, token, &mut values)?;
                visit(cursor, token, &values);
            }
        }
    }
    Ok(())
}

pub fn token_at<'a>(
    events: &'a [u8],
    cursor: Cursor,
    values: &mut Vec<(usize, Value)>,
) -> Result<Token<'a>> {
    let mut decoder = Decoder::at(events, cursor);
    let token = decoder.token()?;
    read_values(&mut decoder, token, values).map(|()| token)
}

#[inline(always)]
fn read_values(
    decoder: &mut Decoder<'_>,
    token: Token<'_>,
    values: &mut Vec<(usize, Value)>,
) -> Result<()> {
    values.clear();
    for _ in 0..token.values() {
        values.push((decoder.cursor.offset, decoder.value()?));
    }
    Ok(())
}

/// A chunk, whether it is being recorded or was read back.
pub struct ChunkView<'a> {
    pub summary: &'a Summary,
    pub directory: &'a Directory,
    /// Most chunks that are read back are settled by their texts, so this decompresses on demand.
    pub events: &'a dyn Fn() -> Result<&'a [u8]>,
    pub texts: Vec<&'a [u8]>,
}

impl<'a> ChunkView<'a> {
    pub fn text(&self, id: TextId) -> &'a [u8] {
        self.texts.get(id.0 as usize).copied().unwrap_or_default()
    }
}

/// A damaged chunk cannot be searched, so it is passed over here and left out of the copy.
pub fn with_chunk(
    trace: &Trace,
    chunk: &ChunkInfo,
    read: impl FnOnce(&ChunkView<'_>) -> Result<()>,
) -> Result<()> {
    let (Ok(()), Ok(texts), Ok(directory)) =
        (trace.check(chunk), trace.texts(chunk), trace.directory(chunk))
    else {
        return Ok(());
    };
    let loaded = OnceCell::new();
    let events = || match loaded.get() {
        Some(events) => Ok(Vec::as_slice(events)),
        None => Ok(trace.events(chunk).map(|events| &loaded.get_or_init(|| events)[..])?),
    };
    read(&ChunkView {
        summary: &chunk.summary,
        directory: &directory,
        events: &events,
        texts: texts.iter().collect(),
    })
}
