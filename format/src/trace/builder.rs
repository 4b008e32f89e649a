//! Turns a process's stream of tokens into chunks, in one pass and without re-encoding.

use std::collections::BTreeSet;
use std::mem;

use super::id_set::IdCollector;
use super::lookback::Lookbacks;
use super::{Chunk, Directory, Drift, MAX_RECORD, MAX_TEXTS, Raise, Sample, Summary};
use crate::meta::Announcement;
use crate::object::Kind;
use crate::{Cursor, DecodeError, Decoder, ObjectId, Step, StrandId, Token, Value};

const SAMPLE_MILLIS: u64 = 100;
const SAMPLES_IN_INDEX: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("the recorder wrote a malformed event")]
    Malformed,
    #[error("a chunk passed the limit of {} MB or {MAX_TEXTS} texts", MAX_RECORD >> 20)]
    TooLarge,
}

/// What a stream yields, in its order.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Announcement(Announcement),
    Chunk(Box<Chunk>),
}

/// A token whose values have not all arrived.
#[derive(Clone, Copy)]
struct Group {
    head: Token<'static>,
    owed: u64,
    /// The first value, if that is an object.
    object: Option<ObjectId>,
    /// Where the token starts in the chunk's events.
    start: usize,
}

/// The chunk being built. It takes note of a token only once all of its values are there.
#[derive(Default)]
struct Draft {
    chunk: Chunk,
    text_count: usize,
    snapshotted: IdCollector,
    classes: IdCollector,
    pieced: IdCollector,
    changed: IdCollector,
    codes: IdCollector,
    frames: IdCollector,
    outputs: IdCollector,
    tasks: IdCollector,
    strands: BTreeSet<(StrandId, u32)>,
}

impl Draft {
    #[inline(always)]
    fn note(&mut self, token: Token<'_>, value: Option<ObjectId>) {
        let Chunk { summary, directory, .. } = &mut self.chunk;
        let latest = |summary: &Summary| Step(summary.end_step().0.saturating_sub(1));
        match token {
            Token::Call { code, .. } => self.codes.insert(code.0.into()),
            Token::Raise { .. } => {
                directory.raises.push(Raise { step: summary.end_step(), exception: value });
            }
            Token::Strand { strand, thread } => drop(self.strands.insert((strand, thread))),
            Token::Frame { frame, code, .. } => {
                self.frames.insert(frame.0);
                self.codes.insert(code.0.into());
            }
            Token::Task => value.into_iter().for_each(|task| self.tasks.insert(task.0)),
            Token::Snapshot { object, kind, .. } => {
                self.snapshotted.insert(object.0);
                if kind == Kind::Class {
                    self.classes.insert(object.0);
                } else if kind.is_pieced() {
                    self.pieced.insert(object.0);
                }
            }
            Token::Set { object, .. } | Token::Splice { object, .. } => {
                self.changed.insert(object.0);
            }
            Token::Drift { object, since, start, end } => {
                directory.drifts.push(Drift {
                    object,
                    since,
                    until: summary.end_step(),
                    start,
                    end,
                });
            }
            Token::Swept => (summary.swept, summary.unchecked_from) = (true, None),
            Token::Unchecked => {
                summary.unchecked_from = summary.unchecked_from.or(Some(summary.end_step()));
            }
            Token::Output { ago, .. } => {
                summary.outputs += 1;
                self.outputs.insert(latest(summary).0.saturating_sub(ago));
            }
            Token::Mark => directory.marks.push(latest(summary)),
            Token::Uncaught => (summary.uncaught, directory.uncaught) = (value, value),
            Token::End { ending } => summary.ending = Some(ending),
            _ => {}
        }
        summary.steps += u64::from(token.is_step());
    }

    /// Fills in what `chunk`, which is this draft's own or a copy, derives from the notes.
    fn complete(&self, mut chunk: Chunk) -> Chunk {
        let directory = Directory {
            snapshotted: self.snapshotted.to_set(),
            classes: self.classes.to_set(),
            pieced: self.pieced.to_set(),
            changed: self.changed.to_set(),
            codes: self.codes.to_set(),
            frames: self.frames.to_set(),
            outputs: self.outputs.to_set(),
            tasks: self.tasks.to_set(),
            strands: self.strands.iter().copied().collect(),
            ..chunk.directory
        };
        let summary = &mut chunk.summary;
        let objects_end = directory.snapshotted.runs().last().map_or(0, |run| run.end);
        summary.new_objects.end = summary.new_objects.start.max(ObjectId(objects_end));
        summary.drift_since = directory.drifts.iter().map(|drift| drift.since).min();
        summary.raises = directory.raises.len() as u32;
        summary.output_since = directory.outputs.runs().first().map(|run| Step(run.start));
        summary.marks = directory.marks.len() as u32;
        let stride = directory.clock.len().div_ceil(SAMPLES_IN_INDEX).max(1);
        summary.clock = directory.clock.iter().copied().step_by(stride).collect();
        Chunk { directory, ..chunk }
    }
}

/// Takes a stream in pieces that may end anywhere, even inside a token.
#[derive(Default)]
pub struct ChunkBuilder {
    draft: Draft,
    group: Option<Group>,
    cursor: Cursor,
    /// The start of a token whose rest is yet to come.
    tail: Vec<u8>,
    lookbacks: Lookbacks,
}

impl ChunkBuilder {
    /// The chunks of a whole stream, without its announcements.
    pub fn split(stream: &[u8]) -> Result<Vec<Chunk>, BuildError> {
        let (mut builder, mut items) = (Self::default(), Vec::new());
        builder.feed(stream, &mut items)?;
        let chunks = items.into_iter().filter_map(|item| match item {
            Item::Chunk(chunk) => Some(*chunk),
            Item::Announcement(_) => None,
        });
        Ok(chunks.chain(builder.unfinished()).collect())
    }

    /// Adds to `items` all that `bytes` completes. After an error, feed it no more.
    pub fn feed(&mut self, bytes: &[u8], items: &mut Vec<Item>) -> Result<(), BuildError> {
        if self.tail.is_empty() {
            let used = self.scan(bytes, items)?;
            self.tail.extend_from_slice(&bytes[used..]);
        } else {
            let mut joined = mem::take(&mut self.tail);
            joined.extend_from_slice(bytes);
            let used = self.scan(&joined, items)?;
            joined.drain(..used);
            self.tail = joined;
        }
        if self.is_too_large() { Err(BuildError::TooLarge) } else { Ok(()) }
    }

    /// Notes the time at which the stream had got this far.
    pub fn stamp(&mut self, unix_millis: u64) {
        let Chunk { summary, directory, .. } = &mut self.draft.chunk;
        let step = Step(summary.end_step().0.saturating_sub(1));
        let is_news = |last: &Sample| {
            step > last.step && unix_millis.abs_diff(last.unix_millis) >= SAMPLE_MILLIS
        };
        if summary.steps > 0 && directory.clock.last().is_none_or(is_news) {
            directory.clock.push(Sample { step, unix_millis });
        }
    }

    /// The chunk so far, less a last token that is incomplete or lacks values.
    pub fn unfinished(&self) -> Option<Chunk> {
        let length = self.group.map_or(self.draft.chunk.events.len(), |group| group.start);
        (length > 0 && !self.is_too_large()).then(|| {
            let mut chunk = self.draft.chunk.clone();
            chunk.events.truncate(length);
            self.draft.complete(chunk)
        })
    }

    fn is_too_large(&self) -> bool {
        let Chunk { events, texts, .. } = &self.draft.chunk;
        events.len().max(texts.len()).max(self.tail.len()) > MAX_RECORD
            || self.draft.text_count > MAX_TEXTS
    }

    /// Returns how many of the bytes were whole tokens.
    fn scan(&mut self, bytes: &[u8], items: &mut Vec<Item>) -> Result<usize, BuildError> {
        self.cursor.offset = 0;
        loop {
            let start = self.cursor.offset;
            self.cursor = self.skim(bytes);
            self.draft.chunk.events.extend_from_slice(&bytes[start..self.cursor.offset]);

            let mut decoder = Decoder::at(bytes, self.cursor);
            let token = match decoder.token() {
                Ok(token) => token,
                Err(DecodeError::Truncated) => return Ok(self.cursor.offset),
                Err(DecodeError::Malformed) => return Err(BuildError::Malformed),
            };
            let encoded = &bytes[self.cursor.offset..decoder.cursor.offset];
            self.cursor = decoder.cursor;
            match token {
                Token::Text(_) => {
                    self.draft.chunk.texts.extend_from_slice(encoded);
                    self.draft.text_count += 1;
                }
                Token::Meta(packed) => items.push(Item::Announcement(
                    rmp_serde::from_slice(packed).map_err(|_| BuildError::Malformed)?,
                )),
                Token::Chunk { first_step, next_frame, fresh } if self.group.is_none() => {
                    let opening = Summary {
                        first_step,
                        first_frame: next_frame,
                        fresh,
                        ..Summary::default()
                    };
                    items.extend(self.turn(opening)?.map(Item::Chunk));
                    self.draft.chunk.events.extend_from_slice(encoded);
                }
                _ => return Err(BuildError::Malformed),
            }
        }
    }

    /// Starts a chunk, and returns the one that this ends.
    fn turn(&mut self, opening: Summary) -> Result<Option<Box<Chunk>>, BuildError> {
        if self.is_too_large() {
            return Err(BuildError::TooLarge);
        }
        let mut draft = mem::take(&mut self.draft);
        let ended = mem::take(&mut draft.chunk);
        let mut ended = draft.complete(ended);
        let next_object = ended.summary.new_objects.end;
        self.draft.chunk.summary = Summary { new_objects: next_object..next_object, ..opening };
        self.draft.chunk.events.reserve(ended.events.capacity().min(1 << 20));
        if ended.events.is_empty() {
            return Ok(None);
        }
        self.lookbacks.add(&mut ended);
        Ok(Some(Box::new(ended)))
    }

    /// The hot loop: notes plain events, and stops before the first thing that is not one.
    fn skim(&mut self, bytes: &[u8]) -> Cursor {
        let mut decoder = Decoder::at(bytes, self.cursor);
        // Added to an offset in `bytes`, this gives its place in the chunk's events.
        let shift = self.draft.chunk.events.len().wrapping_sub(self.cursor.offset);
        if let Some(group) = self.group.take()
            && !self.gather(&mut decoder, group)
        {
            return decoder.cursor;
        }
        loop {
            let before = decoder.cursor;
            // Each arm has its own copy, compiled for that token alone.
            macro_rules! gather {
                ($head:expr) => {{
                    let (head, start) = ($head, shift.wrapping_add(before.offset));
                    let group = Group { head, owed: head.values(), object: None, start };
                    if !self.gather(&mut decoder, group) {
                        return decoder.cursor;
                    }
                }};
            }
            macro_rules! dispatch {
                ($($name:ident { $($field:ident),* }),*) => {
                    match decoder.token() {
                        $(Ok(Token::$name { $($field),* }) => {
                            gather!(Token::$name { $($field),* })
                        })*
                        Ok(Token::Chunk { .. } | Token::Value(_) | Token::Text(_) | Token::Meta(_))
                        | Err(_) => return before,
                    }
                };
            }
            dispatch! {
                Line { at }, Call { code, from, count }, Resume { frame, from, at }, Return { at },
                Yield { at }, Unwind { at }, Raise { at }, Strand { strand, thread },
                Frame { frame, code, at, count }, Push { frame }, Pop {}, Outside { count },
                OutsideAgain { index }, Native {}, Task {}, Local { slot },
                LocalAdd { slot, delta }, Snapshot { object, kind, shallow, fields, items },
                Set { object, part, index }, Splice { object, part, start, removed, count },
                Drift { object, since, start, end }, Swept {}, Unchecked {},
                Output { stream, ago }, Mark {},
                Uncaught {}, End { ending }
            }
        }
    }

    /// Reads a group's values and notes it, or else sets it aside and returns false.
    #[inline(always)]
    fn gather(&mut self, decoder: &mut Decoder<'_>, mut group: Group) -> bool {
        let wants_object =
            matches!(group.head, Token::Raise { .. } | Token::Task | Token::Uncaught);
        while group.owed > 0 {
            let before = decoder.cursor;
            match decoder.value() {
                Ok(Value::Object(object)) if wants_object && group.owed == group.head.values() => {
                    group.object = Some(object);
                }
                Ok(_) => {}
                Err(_) => {
                    decoder.cursor = before;
                    self.group = Some(group);
                    return false;
                }
            }
            group.owed -= 1;
        }
        self.draft.note(group.head, group.object);
        true
    }
}
