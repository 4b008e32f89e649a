//! Writes an excerpt as chunks, without what the copy is not to hold.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::object::{Kind, class, field};
use ttd_format::trace::{Chunk, ChunkBuilder, Item};
use ttd_format::{Encoder, ObjectId, Part, Step, Stream, TextId, Token, Value as Raw};

use super::excerpt::Excerpt;
use super::needs::Needs;
use super::{Copier, DROPPED};
use crate::error::{Error, Refusal, Result};
use crate::store::{Description, Value};

/// How much of the stream gathers before the builder takes it.
const BATCH: usize = 1 << 16;

pub(super) struct ExcerptWriter<'a> {
    copier: &'a Copier,
    needs: &'a Needs,
    encoder: Encoder<Vec<u8>>,
    texts: FxHashMap<Arc<[u8]>, TextId>,
    /// The chunk's texts that are known to hold nothing to hide.
    harmless: FxHashSet<Arc<[u8]>>,
    /// Writes in a row are joined, since a path or a line may come in several.
    output: Option<(Stream, u64, Vec<u8>)>,
    has_begun: bool,
    builder: ChunkBuilder,
}

impl<'a> ExcerptWriter<'a> {
    pub fn write(
        copier: &'a Copier,
        excerpt: &Excerpt,
        needs: &'a Needs,
        mut store: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let mut writer = Self {
            copier,
            needs,
            encoder: Encoder::new(Vec::new()),
            texts: FxHashMap::default(),
            harmless: FxHashSet::default(),
            output: None,
            has_begun: false,
            builder: ChunkBuilder::default(),
        };
        let mut store = |chunk| store(with_clock(chunk, excerpt)?);
        excerpt.walk(&mut |token: Token<'_>, values: &mut Vec<Value>| {
            writer.take(token, values);
            if writer.encoder.sink.len() > BATCH { writer.build(&mut store) } else { Ok(()) }
        })?;
        writer.put_output();
        writer.build(&mut store)?;
        writer.builder.unfinished().map_or(Ok(()), store)
    }

    fn build(&mut self, store: &mut impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let mut items = Vec::new();
        let fed = self.builder.feed(&self.encoder.sink, &mut items);
        fed.map_err(|error| {
            Error::Refused(Refusal::Unsupported, format!("cannot make the copy: {error}"))
        })?;
        self.encoder.sink.clear();
        items.into_iter().try_for_each(|item| match item {
            Item::Chunk(chunk) => store(*chunk),
            _ => Ok(()),
        })
    }

    fn take(&mut self, token: Token<'_>, values: &mut [Value]) {
        if let (Token::Output { stream, ago }, [Value::Str(text) | Value::Bytes(text)]) =
            (token, &*values)
        {
            if self.output.as_ref().is_some_and(|output| (output.0, output.1) != (stream, ago)) {
                self.put_output();
            }
            return self.output.get_or_insert((stream, ago, Vec::new())).2.extend(&text[..]);
        }
        self.put_output();
        match token {
            Token::Chunk { .. } => return self.begin_chunk(token),
            Token::Snapshot { object, kind, fields, .. } => {
                let (fields, items) = values.split_at_mut(fields as usize);
                if self.is_hollow(object) {
                    let class = &fields[..fields.len().min(field::CLASS + 1)];
                    let fields = class.len() as u32;
                    let token = Token::Snapshot { object, kind, shallow: true, fields, items: 0 };
                    return self.put(token, class);
                }
                self.clean_part(object, Part::Fields, 0, fields);
                self.clean_part(object, Part::Items, 0, items);
            }
            Token::Set { object, part, index: start }
            | Token::Splice { object, part, start, .. } => {
                if self.is_hollow(object) {
                    return;
                }
                self.clean_part(object, part, start as usize, values);
            }
            Token::Outside { .. } => {
                for file in values.iter_mut().step_by(3) {
                    if let Some(path) = file.as_name().map(|path| self.copier.privacy.file(&path)) {
                        *file = Value::Str(path.as_bytes().into());
                    }
                }
            }
            Token::Native => {}
            Token::Mark | Token::Task => values.iter_mut().for_each(|value| self.hide(value)),
            _ => values.iter_mut().for_each(|value| self.clean(value)),
        }
        self.put(token, values);
    }

    fn begin_chunk(&mut self, token: Token<'_>) {
        self.texts.clear();
        self.harmless.clear();
        self.encoder.put(token);
        if std::mem::replace(&mut self.has_begun, true) {
            return;
        }
        for (&id, object) in &self.needs.objects {
            let (fields, items) = (object.fields.len() as u32, object.items.len() as u32);
            let (kind, shallow) = (object.kind, object.shallow);
            let mut values = Vec::from_iter(object.fields.iter().chain(&object.items).cloned());
            self.take(Token::Snapshot { object: id, kind, shallow, fields, items }, &mut values);
        }
    }

    fn put_output(&mut self) {
        if let Some((stream, ago, text)) = self.output.take() {
            let text = match self.copier.options.drop_text {
                true => format!("{DROPPED}\n").into_bytes(),
                false => self.copier.output(&text),
            };
            let kind = if str::from_utf8(&text).is_ok() { Value::Str } else { Value::Bytes };
            self.put(Token::Output { stream, ago }, &[kind(text.into())]);
        }
    }

    fn is_hollow(&self, object: ObjectId) -> bool {
        self.needs.emptied.contains(&object)
            || (self.copier.options.drop_text && self.holds_pieces(object))
    }

    fn holds_pieces(&self, object: ObjectId) -> bool {
        let kind = self.needs.kinds.get(&object);
        matches!(kind, Some(Kind::ByteArray | Kind::StrBuffer | Kind::BytesBuffer))
    }

    fn clean_part(&mut self, object: ObjectId, part: Part, start: usize, values: &mut [Value]) {
        if part == Part::Items && self.holds_pieces(object) {
            return self.mask_pieces(values);
        }
        let kind = self.needs.kinds.get(&object);
        let is_namespace = self.needs.namespaces.contains(&object);
        for (index, value) in (start..).zip(values) {
            let is_name = value.as_name().is_some_and(|text| match (kind, part) {
                (Some(Kind::Class), Part::Fields) if index >= class::CONSTANT_FIELDS => {
                    (index - class::CONSTANT_FIELDS).is_multiple_of(2)
                }
                (Some(Kind::Class), _) => true,
                (Some(Kind::Module), Part::Fields) => index == field::VALUE,
                (Some(Kind::Other), Part::Fields) => self.copier.functions.contains(&*text),
                (_, Part::Items) => is_namespace && index % 2 == 0 && !text.contains('/'),
                _ => false,
            });
            if !is_name {
                self.clean(value);
            }
        }
    }

    fn mask_pieces(&self, values: &mut [Value]) {
        let pieces = values.iter_mut().filter_map(|value| match value {
            Value::Str(piece) | Value::Bytes(piece) => Some(piece),
            _ => None,
        });
        let pieces = Vec::from_iter(pieces);
        let joined = Vec::from_iter(pieces.iter().map(|piece| &piece[..])).concat();
        let mut rest = &self.copier.privacy.masked(&joined)[..];
        for piece in pieces {
            let (masked, after) = rest.split_at(piece.len());
            (*piece, rest) = (masked.into(), after);
        }
    }

    /// A dropped text keeps its type, and shows as a value whose contents were not recorded.
    fn clean(&mut self, value: &mut Value) {
        if !self.copier.options.drop_text {
            return self.hide(value);
        }
        let class = match &*value {
            Value::Long { buffer, .. } => match self.needs.kinds.get(buffer) {
                Some(Kind::BytesBuffer) => "bytes",
                _ => "str",
            },
            Value::Str(_) => "str",
            Value::Bytes(_) => "bytes",
            Value::Described(description) => &description.class,
            _ => return,
        };
        *value = Value::Foreign(class.into());
    }

    fn hide(&mut self, value: &mut Value) {
        let privacy = &self.copier.privacy;
        match value {
            Value::Str(text) | Value::Bytes(text) if !self.harmless.contains(text) => {
                match privacy.bytes(text) {
                    std::borrow::Cow::Owned(hidden) => *text = hidden.into(),
                    _ => drop(self.harmless.insert(Arc::clone(text))),
                }
            }
            Value::Described(it) => {
                *it =
                    Arc::new(Description { class: it.class.clone(), repr: privacy.text(&it.repr) });
            }
            _ => {}
        }
    }

    fn put(&mut self, token: Token<'_>, values: &[Value]) {
        self.encoder.put(token);
        for value in values {
            let raw = match value {
                Value::Unbound => Raw::Unbound,
                Value::None => Raw::None,
                &Value::Bool(truth) => Raw::Bool(truth),
                &Value::Int(number) => Raw::Int(number),
                &Value::Float(number) => Raw::Float(number),
                Value::BigInt(number) => {
                    Raw::BigInt(self.text(format!("{:#x}", **number).as_bytes()))
                }
                Value::Str(text) => Raw::Str(self.text(text)),
                Value::Bytes(text) => Raw::Bytes(self.text(text)),
                &Value::Long { buffer, length } => Raw::Long { buffer, length },
                Value::Described(it) => Raw::Repr {
                    class: self.text(it.class.as_bytes()),
                    repr: self.text(it.repr.as_bytes()),
                },
                Value::Foreign(class) => Raw::Foreign { class: self.text(class.as_bytes()) },
                &Value::Object(object) => Raw::Object(object),
            };
            self.encoder.value(raw);
        }
    }

    fn text(&mut self, text: &[u8]) -> TextId {
        if let Some(&id) = self.texts.get(text) {
            return id;
        }
        let id = TextId(self.texts.len() as u32);
        self.encoder.put(Token::Text(text));
        self.texts.insert(text.into(), id);
        id
    }
}

/// Gives a chunk the wall-clock samples of the one that it was made from.
fn with_clock(mut chunk: Chunk, excerpt: &Excerpt) -> Result<Chunk> {
    let steps: std::ops::Range<Step> = chunk.summary.first_step..chunk.summary.end_step();
    if let Some((index, _)) = excerpt.timeline.chunks_in(steps.clone()).next() {
        chunk.directory.clock = excerpt.timeline.directory(index)?.clock.clone();
        chunk.summary.clock = excerpt.timeline.summary(index).clock.clone();
        for clock in [&mut chunk.directory.clock, &mut chunk.summary.clock] {
            clock.retain(|sample| steps.contains(&sample.step));
        }
    }
    Ok(chunk)
}
