//! What a chunk holds: events, texts, a directory, and a summary for the index.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Damage, IdSet, Lookback, MAX_RECORD, MAX_TEXTS};
use crate::{Decoder, Ending, FrameId, ObjectId, Step, StrandId, TextId, Token};

/// Centuries of recording, and far enough from overflow that steps can be added to freely.
const MAX_STEP: u64 = 1 << 62;
/// Each takes several bytes of a chunk, which ends after about 256 KB of steps.
const MAX_TASKS: u64 = 1 << 20;

/// A whole chunk, uncompressed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    pub summary: Summary,
    pub directory: Directory,
    /// Tokens from [`Token::Chunk`] on, with no [`Token::Text`] or [`Token::Meta`].
    pub events: Vec<u8>,
    /// Nothing but [`Token::Text`]s.
    pub texts: Vec<u8>,
}

/// What the trace's index says of a chunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub first_step: Step,
    /// May be 0, as for a last chunk that holds only the ending.
    pub steps: u64,
    /// The id that the chunk's first [`Token::Call`] gives its frame.
    pub first_frame: FrameId,
    pub fresh: bool,
    /// Ids above every one snapshotted earlier. Each range starts where the one before ends.
    pub new_objects: Range<ObjectId>,
    /// The lowest `since` of the chunk's drifts.
    pub drift_since: Option<Step>,
    pub raises: u32,
    pub marks: u32,
    pub outputs: u32,
    /// The earliest step that one of its outputs belongs to.
    pub output_since: Option<Step>,
    /// A few of [`Directory::clock`].
    pub clock: Vec<Sample>,
    /// The chunk has a [`Token::Swept`].
    pub swept: bool,
    /// The step after the first [`Token::Unchecked`] that no sweep follows in this chunk.
    pub unchecked_from: Option<Step>,
    pub uncaught: Option<ObjectId>,
    pub ending: Option<Ending>,
}

impl Summary {
    /// One past the chunk's last step.
    pub fn end_step(&self) -> Step {
        Step(self.first_step.0.saturating_add(self.steps))
    }

    pub(super) fn is_possible(&self) -> bool {
        self.steps <= MAX_RECORD as u64 && self.end_step().0 <= MAX_STEP
    }
}

/// What a chunk mentions, so that a search can pass over it without decoding its events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    /// Objects with a [`Token::Snapshot`].
    pub snapshotted: IdSet,
    /// Objects with a [`Token::Set`] or [`Token::Splice`].
    pub changed: IdSet,
    /// The classes among those snapshotted.
    pub classes: IdSet,
    /// The bytearrays and buffers among them.
    pub pieced: IdSet,
    pub drifts: Vec<Drift>,
    /// Codes of [`Token::Call`] and [`Token::Frame`].
    pub codes: IdSet,
    /// Frames described by [`Token::Frame`].
    pub frames: IdSet,
    /// Each strand with its thread, sorted.
    pub strands: Vec<(StrandId, u32)>,
    pub raises: Vec<Raise>,
    /// The step of each [`Token::Mark`].
    pub marks: Vec<Step>,
    /// Steps with a [`Token::Output`]. Like a mark's, the step may be the previous chunk's last.
    pub outputs: IdSet,
    /// Objects of [`Token::Task`].
    pub tasks: IdSet,
    pub uncaught: Option<ObjectId>,
    pub clock: Vec<Sample>,
    /// The shortest first. Most chunks have none.
    pub lookbacks: Vec<Lookback>,
}

impl Directory {
    /// Whether the chunk snapshots or changes the object.
    pub fn touches(&self, object: ObjectId) -> bool {
        self.snapshotted.contains(object.0) || self.changed.contains(object.0)
    }

    pub(super) fn checked(self) -> Result<Self, Damage> {
        (self.tasks.count_to(u64::MAX) <= MAX_TASKS).then_some(self).ok_or(Damage::TooLarge)
    }
}

/// The object is uncertain from step `since` up to, but not including, step `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    pub object: ObjectId,
    pub since: Step,
    pub until: Step,
    /// The items in doubt, as for [`crate::Token::Drift`].
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Raise {
    pub step: Step,
    /// `None` if the value raised is not a followed object.
    pub exception: Option<ObjectId>,
}

/// The collector saw `step` as the latest one at this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub step: Step,
    pub unix_millis: u64,
}

/// A chunk's texts, by id.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    bytes: Vec<u8>,
    spans: Vec<Range<u32>>,
}

impl Texts {
    pub(super) fn parse(bytes: Vec<u8>) -> Result<Self, Damage> {
        let mut spans = Vec::new();
        let mut decoder = Decoder::new(&bytes);
        while !decoder.is_at_end() {
            let Ok(Token::Text(text)) = decoder.token() else { return Err(Damage::Malformed) };
            if spans.len() == MAX_TEXTS {
                return Err(Damage::TooLarge);
            }
            let end = decoder.cursor.offset as u32;
            spans.push(end - text.len() as u32..end);
        }
        Ok(Self { bytes, spans })
    }

    pub fn get(&self, id: TextId) -> Option<&[u8]> {
        self.spans.get(id.0 as usize).map(|span| self.slice(span))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.spans.iter().map(|span| self.slice(span))
    }

    /// The memory that the texts take, for a cache's accounts.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.spans.as_slice())
    }

    fn slice(&self, span: &Range<u32>) -> &[u8] {
        &self.bytes[span.start as usize..span.end as usize]
    }
}
