//! Joins text that a trace holds in pieces: output, long strings and bytearrays.

use std::ops::Range;

use rustc_hash::FxHashMap;
use ttd_format::object::{BYTEARRAY_BLOCK, Kind};
use ttd_format::{ObjectId, Part, Token, Value};

use crate::chunk_view::{ChunkView, each_token, meets};
use crate::error::Result;

/// How far back into earlier chunks a secret is followed.
const TAIL: usize = 4096;
/// How many blocks on each side of a change to a bytearray are read with it.
const NEARBY: usize = 256 / BYTEARRAY_BLOCK;
/// Objects that have not changed in twice this many bytes of other pieces are forgotten.
const REMEMBERED: usize = 8 << 20;

/// A value: the chunk's number in its process, and the offset in its events.
pub type Place = (usize, usize);

#[derive(Clone)]
struct Piece {
    place: Place,
    /// How much of its start is not in `bytes`.
    skipped: usize,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Sequence {
    pieces: Vec<Piece>,
    is_bytearray: bool,
    /// The blocks changed since it was last read.
    changed: Option<Range<usize>>,
}

/// Neighbouring pieces, as one text.
pub struct Joined<'a> {
    pub text: Vec<u8>,
    pieces: &'a [Piece],
    /// Where each is in the text.
    starts: Vec<usize>,
    /// Each piece can be replaced without the others.
    pub is_bytearray: bool,
}

impl Joined<'_> {
    /// The parts of the pieces that make up a range of the text.
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (Place, Range<usize>)> {
        let first = self.starts.partition_point(|&start| start <= range.start).saturating_sub(1);
        let pieces = self.pieces.iter().zip(&self.starts).skip(first);
        pieces.take_while(move |(_, start)| **start < range.end).filter_map(
            move |(piece, &start)| {
                let (from, to) = (range.start.max(start), range.end.min(start + piece.bytes.len()));
                (from < to).then(|| {
                    (piece.place, from - start + piece.skipped..to - start + piece.skipped)
                })
            },
        )
    }
}

impl Sequence {
    fn read(&mut self, visit: &mut impl FnMut(&Joined<'_>)) {
        let Some(changed) = self.changed.take() else { return };
        let end = self.pieces.len().min(changed.end + NEARBY);
        let start =
            if self.is_bytearray { changed.start.saturating_sub(NEARBY).min(end) } else { 0 };
        if let pieces @ [_, _, ..] = &self.pieces[start..end] {
            let (mut text, mut starts) = (Vec::new(), Vec::with_capacity(pieces.len()));
            for piece in pieces {
                starts.push(text.len());
                text.extend(&piece.bytes);
            }
            visit(&Joined { text, pieces, starts, is_bytearray: self.is_bytearray });
        }
        if !self.is_bytearray {
            let mut room = TAIL;
            let kept = self.pieces.iter_mut().rev().map_while(|piece| {
                let excess = (room > 0).then(|| piece.bytes.len().saturating_sub(room))?;
                piece.bytes = piece.bytes[excess..].to_vec();
                piece.skipped += excess;
                room -= piece.bytes.len();
                Some(())
            });
            let kept = kept.count();
            self.pieces.drain(..self.pieces.len() - kept);
        }
    }

    fn splice(&mut self, start: usize, removed: usize, pieces: impl Iterator<Item = Piece>) {
        let length = self.pieces.len();
        let start = if self.is_bytearray { start.min(length) } else { length };
        let removed = removed.min(length - start);
        self.pieces.splice(start..start + removed, pieces);
        let end = start + removed + self.pieces.len() - length;
        let earlier = self.changed.take().unwrap_or(start..end);
        self.changed = Some(earlier.start.min(start)..earlier.end.max(end));
    }
}

/// One process's.
#[derive(Default)]
pub struct Pieces {
    chunks: usize,
    streams: [Sequence; 2],
    objects: FxHashMap<ObjectId, Sequence>,
    older: FxHashMap<ObjectId, Sequence>,
    weight: usize,
}

impl Pieces {
    /// Takes the process's next chunk.
    pub fn read(
        &mut self,
        chunk: &ChunkView<'_>,
        mut visit: impl FnMut(&Joined<'_>),
    ) -> Result<()> {
        let (number, directory) = (self.chunks, chunk.directory);
        self.chunks += 1;
        if chunk.summary.outputs == 0
            && directory.pieced.is_empty()
            && !meets(&directory.changed, &self.objects)
            && !meets(&directory.changed, &self.older)
        {
            return Ok(());
        }
        if self.weight > REMEMBERED {
            (self.older, self.weight) = (std::mem::take(&mut self.objects), 0);
        }
        let (mut buffers, mut bytearrays) = (Vec::new(), Vec::new());
        each_token((chunk.events)()?, |token, values| {
            let piece = |&(offset, value): &(usize, Value)| {
                let bytes = match value {
                    Value::Str(text) | Value::Bytes(text) => chunk.text(text).to_vec(),
                    _ => Vec::new(),
                };
                Piece { place: (number, offset), skipped: 0, bytes }
            };
            let (object, start, removed, values) = match token {
                Token::Output { stream, .. } => {
                    return self.streams[stream as usize].splice(0, 0, values.iter().map(piece));
                }
                Token::Snapshot { object, kind, fields, .. } if kind.is_pieced() => {
                    let fresh =
                        Sequence { is_bytearray: kind == Kind::ByteArray, ..Sequence::default() };
                    if let Some(mut earlier) = self.objects.insert(object, fresh) {
                        earlier.read(&mut visit);
                    }
                    self.older.remove(&object);
                    (object, 0, 0, &values[fields as usize..])
                }
                Token::Set { object, part: Part::Items, index } => (object, index, 1, values),
                Token::Splice { object, part: Part::Items, start, removed, .. } => {
                    (object, start, removed, values)
                }
                _ if token.is_step() => return self.flush(&mut bytearrays, &mut visit),
                _ => return,
            };
            if let Some(sequence) = self.older.remove(&object) {
                self.weight += sequence.pieces.len() * BYTEARRAY_BLOCK;
                self.objects.insert(object, sequence);
            }
            let Some(sequence) = self.objects.get_mut(&object) else { return };
            if sequence.changed.is_none() {
                if sequence.is_bytearray { &mut bytearrays } else { &mut buffers }.push(object);
            }
            let weigh =
                |piece: &Piece| self.weight += size_of::<Piece>() + piece.bytes.len().min(TAIL);
            sequence.splice(
                start as usize,
                removed as usize,
                values.iter().map(piece).inspect(weigh),
            );
        })?;
        buffers.append(&mut bytearrays);
        self.flush(&mut buffers, &mut visit);
        self.streams.iter_mut().for_each(|stream| stream.read(&mut visit));
        Ok(())
    }

    fn flush(&mut self, changed: &mut Vec<ObjectId>, visit: &mut impl FnMut(&Joined<'_>)) {
        while let Some(object) = changed.pop() {
            self.objects.get_mut(&object).into_iter().for_each(|sequence| sequence.read(visit));
        }
    }
}
