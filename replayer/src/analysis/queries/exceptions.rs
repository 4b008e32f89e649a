//! `exceptions`: each exception once, from its first raise to where it was last seen.

use rustc_hash::FxHashMap;
use serde::Serialize;
use ttd_format::{FrameId, ObjectId, Step, Token, Value as Raw};

use super::fate::{Fate, Fates};
use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::render::Shown;
use crate::state::PlacedStep;
use crate::store::Value;

/// How many frames that ran a handler for one exception are remembered.
const MAX_FRAMES: usize = 64;

#[derive(Clone, Debug, Serialize)]
pub struct Raised {
    pub exception: Shown,
    #[serde(flatten)]
    pub fate: Fate,
}

enum ExceptionEvent {
    Raise(Option<ObjectId>),
    Unwind,
}

struct Propagation {
    exception: Option<ObjectId>,
    first: Step,
    /// Its last raise in each frame, in order, less the frames that it only passed through.
    raises: Vec<(FrameId, Step)>,
    /// The frame of the last raise was left at the very next step.
    has_passed: bool,
}

impl Propagation {
    fn reach(&mut self, frame: FrameId, step: Step) {
        if std::mem::take(&mut self.has_passed) {
            self.raises.pop();
        }
        self.raises.retain(|(earlier, _)| *earlier != frame);
        if self.raises.len() == MAX_FRAMES {
            self.raises.remove(0);
        }
        self.raises.push((frame, step));
    }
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
        let mut latest = None;
        let steps = first.map_or(end, |chunk| chunk.summary.first_step)..end;
        self.each(steps, visit, |(step, frame, happening)| {
            match happening {
                ExceptionEvent::Unwind => {
                    if let Some(flight) = latest.take().map(|row: u32| &mut hits.kept[row as usize])
                    {
                        let before = Step(step.0.saturating_sub(1));
                        flight.has_passed = flight.raises.last() == Some(&(frame, before));
                    }
                }
                ExceptionEvent::Raise(exception) => {
                    let known = exception.and_then(|id| seen.get(&id).copied());
                    latest = known.unwrap_or_else(|| {
                        let (first, raises) = (step, Vec::new());
                        let flight = || Propagation { exception, first, raises, has_passed: false };
                        let row = hits.offer(step, flight).map(|row| row as u32);
                        seen.extend(exception.map(|id| (id, row)));
                        row
                    });
                    latest.into_iter().for_each(|row| hits.kept[row as usize].reach(frame, step));
                }
            }
            // Any of them may be raised again later.
            true
        })?;
        let mut fates = Fates::new(self.timeline, self.progress);
        let mut page = self.page(hits, |state, flight| {
            let at = PlacedStep::at(state, flight.first)?;
            let exception = Shown::brief(state, &state.operand()?.unwrap_or(Value::Unbound))?;
            let fate = if flight.exception.is_some() && flight.exception == process.uncaught {
                Fate::Uncaught
            } else {
                fates.of(state, &flight.raises)?
            };
            Ok(PageRow { at, what: Raised { exception, fate } })
        })?;
        page.gaps.join(fates.gaps);
        Ok(page)
    }
}
