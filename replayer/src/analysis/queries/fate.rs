//! What became of an exception, over all the frames that it reached.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::Serialize;
use ttd_format::{CodeId, FrameId, Step};

use super::handlers::{Handlers, Verdict};
use crate::error::Result;
use crate::search::gaps::{GapCause, Gaps, only};
use crate::search::{Direction, Goal, Progress, Wanted, find};
use crate::state::{PlacedStep, State};
use crate::store::{Event, Timeline};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "fate", rename_all = "snake_case")]
pub enum Fate {
    /// It went no further than the clause, the `with` or the `finally` that starts here.
    Caught {
        handler: PlacedStep,
        /// An `except*` took part of a group, and the rest was raised again.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        partly: bool,
    },
    /// The `finally` or the `with` that starts here raised another in its place.
    Replaced { handler: PlacedStep },
    /// It left this frame for unrecorded code, and did not come back.
    Escaped { last: PlacedStep },
    /// It ended the program.
    Uncaught,
    /// The recording ends before any handler takes it.
    Unknown,
}

pub(super) struct Fates<'a> {
    timeline: &'a Timeline,
    progress: &'a Progress,
    codes: FxHashMap<CodeId, Option<Handlers<'a>>>,
    pub gaps: Gaps,
}

/// What one frame did with an exception.
#[derive(Clone, Copy)]
struct Passage {
    raise: Step,
    verdict: Verdict,
    /// The step that settles it.
    end: Step,
}

impl Passage {
    /// The clause that it ended in.
    fn handler(&self) -> Option<Step> {
        match self.verdict {
            Verdict::Caught(at) | Verdict::PartlyCaught(at) | Verdict::Replaced(at) => Some(at),
            _ => None,
        }
    }
}

impl<'a> Fates<'a> {
    pub fn new(timeline: &'a Timeline, progress: &'a Progress) -> Self {
        Self { timeline, progress, codes: FxHashMap::default(), gaps: Gaps::default() }
    }

    /// `raises` has the exception's last raise in each frame, in order.
    pub fn of(&mut self, state: &mut State, raises: &[(FrameId, Step)]) -> Result<Fate> {
        let Some((&(_, last), earlier)) = raises.split_last() else { return Ok(Fate::Unknown) };
        state.seek(last)?;
        let is_waiting = |frame| state.machine.strand.stack.iter().any(|it| it.id == frame);
        let waiting = Vec::from_iter(earlier.iter().rev().filter(|it| is_waiting(it.0)));
        let mut passage = self.passage(state, last)?;
        // A `with` lends its exception to the manager, and may then raise it again with no step.
        for &(_, raise) in waiting {
            let outer = self.passage(state, raise)?;
            let only_agrees =
                passage.handler().is_some() && outer.handler().is_some_and(|at| at < passage.raise);
            if (outer.end > passage.end || outer.verdict == Verdict::Pending) && !only_agrees {
                passage = outer;
            }
        }
        while passage.verdict == (Verdict::Left { is_copy: true }) {
            state.seek(passage.end)?;
            let next =
                find(state, Direction::Forward, &Goal::Thread(state.thread()), self.progress)?;
            let (uncaught, depth) = (self.timeline.process().uncaught, state.depth());
            if next.is_none() && uncaught.is_some() && state.thread() == 1 {
                return Ok(Fate::Uncaught);
            }
            let Some(next) = next else { break };
            state.seek(next)?;
            if state.event() != Event::Raise || state.depth() >= depth {
                break;
            } else if uncaught.is_some()
                && state.operand()?.and_then(|it| it.as_object()) == uncaught
            {
                return Ok(Fate::Uncaught);
            }
            passage = self.passage(state, next)?;
            if let Verdict::Left { is_copy } = &mut passage.verdict {
                *is_copy = true;
            }
        }
        let mut placed = |step| PlacedStep::at(state, step);
        Ok(match passage.verdict {
            Verdict::Caught(at) => Fate::Caught { handler: placed(at)?, partly: false },
            Verdict::PartlyCaught(at) => Fate::Caught { handler: placed(at)?, partly: true },
            Verdict::Replaced(at) => Fate::Replaced { handler: placed(at)? },
            Verdict::Left { .. } => Fate::Escaped { last: placed(passage.raise)? },
            Verdict::Pending | Verdict::Untraceable => Fate::Unknown,
        })
    }

    fn passage(&mut self, state: &mut State, raise: Step) -> Result<Passage> {
        state.seek(raise)?;
        let handlers = match self.codes.entry(state.code_id()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Handlers::of(self.timeline, self.timeline.code(state.code_id())?)?)
            }
        };
        let verdict = handlers.as_ref().map(|it| it.follow(state, self.progress)).transpose()?;
        let verdict = match verdict {
            None | Some(Verdict::Untraceable) => self.by_steps_alone(state, raise)?,
            Some(verdict) => verdict,
        };
        Ok(Passage { raise, verdict, end: state.step() })
    }

    /// Takes the first handler that runs for the one that catches, and says so.
    fn by_steps_alone(&mut self, state: &mut State, raise: Step) -> Result<Verdict> {
        state.seek(raise)?;
        let goal = Goal::Frame(state.frame_id(), Wanted::Running);
        let Some(next) = find(state, Direction::Forward, &goal, self.progress)? else {
            return Ok(Verdict::Pending);
        };
        state.seek(next)?;
        if state.event() == Event::Unwind {
            return Ok(Verdict::Left { is_copy: false });
        }
        self.gaps.add(GapCause::NoBytecode, only(raise));
        Ok(Verdict::Caught(next))
    }
}
