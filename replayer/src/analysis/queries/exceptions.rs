//! `exceptions`: each exception once, from its first raise to where it was last seen.

use rustc_hash::FxHashMap;
use serde::Serialize;
use ttd_format::{FrameId, ObjectId, Step, Token, Value as Raw};

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::render::Shown;
use crate::search::{Direction, nearest_line};
use crate::state::PlacedStep;
use crate::store::Value;

#[derive(Clone, Debug, Serialize)]
pub struct Raised {
    pub exception: Shown,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "fate", rename_all = "snake_case")]
pub enum Fate {
    /// It went no further than this frame, whose handler starts here.
    Caught { handler: PlacedStep },
    /// It left this frame for unrecorded code, and did not come back.
    Escaped { last: PlacedStep },
    /// It ended the program.
    Uncaught,
    /// The recording ends before any handler.
    Unknown,
}

enum ExceptionEvent {
    Raise(Option<ObjectId>),
    Unwind,
}

struct Propagation {
    exception: Option<ObjectId>,
    first: Step,
    last: Step,
    /// The frame of the last raise was left by it.
    escaped: bool,
}

impl QueryRun<'_> {
    pub(super) fn exceptions(&self) -> Result<Page<Raised>> {
        let process = self.timeline.process();
        let first = process.chunks.iter().find(|chunk| chunk.summary.raises > 0);
        let end = self.timeline.steps().end;
        let visit = |chunk| {
            let (mut events, mut raising) = (Vec::new(), None);
            self.timeline.chunk(chunk)?.outline(|now, token| match token {
                Token::Raise { .. } => raising = now.top().map(|top| (now.step, top.frame)),
                Token::Unwind { .. } => {
                    events
                        .extend(now.top().map(|top| (now.step, top.frame, ExceptionEvent::Unwind)));
                }
                Token::Value(value) => {
                    if let Some((step, frame)) = raising.take() {
                        let id = if let Raw::Object(id) = value { Some(id) } else { None };
                        events.push((step, frame, ExceptionEvent::Raise(id)));
                    }
                }
                _ => {}
            })?;
            Ok(events)
        };
        let mut hits = self.hits::<Propagation>();
        // Every exception so far, with its row if it has one.
        let mut seen = FxHashMap::<ObjectId, Option<u32>>::default();
        let mut latest = FxHashMap::<FrameId, usize>::default();
        let mut just_escaped = None;
        let steps = first.map_or(end, |chunk| chunk.summary.first_step)..end;
        self.each(steps, visit, |(step, frame, happening)| {
            match happening {
                ExceptionEvent::Unwind => {
                    just_escaped = latest.remove(&frame).map(|row| (step, row));
                    if let Some((_, row)) = just_escaped {
                        hits.kept[row].escaped = true;
                    }
                }
                ExceptionEvent::Raise(exception) => {
                    let known = exception.and_then(|id| seen.get(&id).copied());
                    if let Some((unwind, row)) = just_escaped.take()
                        && known.is_some()
                        && unwind.0 + 1 == step.0
                    {
                        // If an older one comes out, the frame had dealt with its latest.
                        hits.kept[row].escaped = false;
                    }
                    let row = known.unwrap_or_else(|| {
                        let flight =
                            || Propagation { exception, first: step, last: step, escaped: false };
                        let row = hits.offer(step, flight).map(|row| row as u32);
                        seen.extend(exception.map(|id| (id, row)));
                        row
                    });
                    latest.remove(&frame);
                    if let Some(row) = row.map(|row| row as usize) {
                        (hits.kept[row].last, hits.kept[row].escaped) = (step, false);
                        latest.insert(frame, row);
                    }
                }
            }
            // Any of them may be raised again later.
            true
        })?;
        self.page(hits, |state, flight| {
            let at = PlacedStep::at(state, flight.first)?;
            let exception = Shown::brief(state, &state.operand()?.unwrap_or(Value::Unbound))?;
            let last = PlacedStep::at(state, flight.last)?;
            let fate = if flight.exception.is_some() && flight.exception == process.uncaught {
                Fate::Uncaught
            } else if flight.escaped {
                Fate::Escaped { last }
            } else {
                match nearest_line(state, last.place.frame, Direction::Forward, self.progress)? {
                    Some(step) => Fate::Caught { handler: PlacedStep::at(state, step)? },
                    None => Fate::Unknown,
                }
            };
            Ok(PageRow { at, what: Raised { exception, fate } })
        })
    }
}
