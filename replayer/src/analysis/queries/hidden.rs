//! Where the trace may hide what `find` looks for.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::object::{Kind, field};
use ttd_format::trace::Redaction;
use ttd_format::{ObjectId, Part, Step, Token, Value as Raw};

use crate::error::Result;
use crate::search::gaps::{GapCause, Gaps, overlap};
use crate::state::State;
use crate::store::{Chunk, Timeline, Value};
use crate::text::characters;

/// The steps at which unrecorded code may have stored something, and taken it away again.
pub(super) fn doubts(timeline: &Timeline, steps: &Range<Step>) -> Gaps {
    let (mut gaps, process) = (Gaps::default(), timeline.process());
    let summaries = process.chunks.iter().map(|chunk| &chunk.summary);
    let drifts = summaries.filter_map(|it| Some(it.drift_since?..it.end_step()));
    for doubted in drifts.chain(process.unchecked_from.map(|from| from..timeline.steps().end)) {
        gaps.add(GapCause::Uncertain, overlap(&doubted, steps));
    }
    gaps
}

pub(super) fn may_have_labels(timeline: &Timeline) -> bool {
    timeline.process().process.shared.is_some()
        || match timeline.trace().redaction() {
            Redaction::Off => false,
            Redaction::Finished(counts) => !counts.is_empty(),
            Redaction::Unfinished(_) => true,
        }
}

/// Watches a chunk's tokens for containers and texts that were cut for size.
#[derive(Default)]
pub(super) struct Cuts {
    first: Option<Step>,
    /// The characters or bytes that this chunk gives each buffer.
    held: FxHashMap<ObjectId, u64>,
    /// The longest text of each buffer that is longer than that.
    texts: FxHashMap<ObjectId, (Step, u64)>,
    /// Objects whose value field became a number, which for a container is its true length.
    counted: FxHashMap<ObjectId, Step>,
}

impl Cuts {
    /// Takes in the value at `position` among those of `owner`.
    #[inline(always)]
    pub fn see(&mut self, chunk: &Chunk, step: Step, owner: Token<'_>, position: u32, value: Raw) {
        match (value, owner) {
            (Raw::Long { buffer, length }, _) => self.see_text(step, buffer, length),
            (Raw::Int(_), Token::Snapshot { kind, fields, .. })
                if position as usize == field::VALUE
                    && position < fields
                    && !matches!(kind, Kind::Scalar | Kind::Cell) =>
            {
                self.first.get_or_insert(step);
            }
            (Raw::Int(_), Token::Set { object, part: Part::Fields, index })
                if index as usize == field::VALUE =>
            {
                self.counted.entry(object).or_insert(step);
            }
            (
                Raw::Str(_) | Raw::Bytes(_),
                Token::Snapshot { object, kind: Kind::StrBuffer | Kind::BytesBuffer, .. },
            ) => self.see_piece(chunk, object, value),
            _ => {}
        }
    }

    fn see_text(&mut self, step: Step, buffer: ObjectId, length: u64) {
        if self.held.get(&buffer).is_none_or(|&held| held < length) {
            let longest = self.texts.entry(buffer).or_insert((step, length));
            if longest.1 < length {
                *longest = (step, length);
            }
        }
    }

    fn see_piece(&mut self, chunk: &Chunk, buffer: ObjectId, piece: Raw) {
        let units = match piece {
            Raw::Str(id) => match chunk.text(id).unwrap_or_default() {
                text if text.is_ascii() => text.len(),
                text => characters(text).count(),
            },
            Raw::Bytes(id) => chunk.text(id).unwrap_or_default().len(),
            _ => 0,
        };
        *self.held.entry(buffer).or_default() += units as u64;
    }

    /// A step of the chunk at which something is cut.
    pub fn found(self, timeline: &Arc<Timeline>, chunk: &Chunk) -> Result<Option<Step>> {
        let texts = self.texts.into_iter();
        let texts = texts.map(|(buffer, (step, length))| (step, Value::Long { buffer, length }));
        let counted = self.counted.into_iter().map(|(id, step)| (step, Value::Object(id)));
        let mut suspects = Vec::from_iter(texts.chain(counted));
        suspects.retain(|(step, _)| self.first.is_none_or(|first| *step < first));
        if suspects.is_empty() {
            return Ok(self.first);
        }
        suspects.sort_by_key(|(step, _)| *step);
        let mut state = State::new(timeline, chunk.steps.start)?;
        for (step, value) in suspects {
            state.seek(step.min(timeline.last_step()))?;
            if state.view(&value)?.marks().omitted.is_some() {
                return Ok(Some(step));
            }
        }
        Ok(self.first)
    }
}
