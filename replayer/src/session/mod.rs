//! A debugging session: a position, with the breakpoints and marks set so far.
//!
//! Every front end is a table over [`Session`]'s methods. One that fails, or is interrupted, leaves
//! the position as it was.

mod answers;
mod ask;
mod display;
mod look;
mod moves;
mod origins;
mod scene;
mod stops;
mod switch;

use std::collections::BTreeMap;
use std::sync::Arc;

use ttd_format::Step;

use crate::error::{Error, Result};
use crate::eval::Expression;
use crate::motion::StopReason;
use crate::motion::breakpoints::{Breakpoints, Log, StopDetail};
use crate::search::gaps::Gaps;
use crate::search::{Progress, landmarks};
use crate::state::{Frame, State};
use crate::store::Timeline;

pub use answers::{
    Displayed, Listing, PlacedMark, ProcessRow, SourceLine, StackEntry, StackRow, Stop, Variables,
};
pub use look::ListRange;
pub(crate) use look::{PRETTY_BUDGET, PRETTY_WIDTH};
pub use moves::Target;
pub use scene::{Panes, Scene};
pub use switch::WhichTask;

pub struct Session {
    state: State,
    /// The stack that is looked at, if it is not the running one.
    other: Option<State>,
    /// How many calls out from the running frame the selected one is.
    selected: usize,
    /// Why the position is what it is.
    reason: StopReason,
    detail: Option<StopDetail>,
    /// What the latest move could not see.
    gaps: Gaps,
    asked: Option<ask::Asked>,
    displays: Vec<Expression>,
    crash: Option<Step>,
    opening: (Step, StopReason),
    breakpoints: Breakpoints,
    log: Log,
    marks: BTreeMap<String, Step>,
    /// Earlier values of the step and of `selected`, for `undo`.
    undo_stack: Vec<(Step, usize)>,
    /// The last line of the latest listing at this position.
    listed: Option<u32>,
    /// The steps of the latest `why`.
    links: Vec<Step>,
    progress: Progress,
}

impl Session {
    /// Opens at the crash or where the file breaks off, else at the program's first mark, else at
    /// the first step.
    pub fn open(timeline: &Arc<Timeline>) -> Result<Self> {
        let progress = Progress::default();
        let opening = || {
            let crash = landmarks::crash(timeline, &progress)?;
            let (step, reason) = match (crash, landmarks::marked_steps(timeline).next()) {
                (Some(crash), _) => (crash, StopReason::Arrived),
                _ if timeline.end().is_interrupted() => (timeline.last_step(), StopReason::End),
                (None, Some(mark)) => (mark?, StopReason::Mark),
                (None, None) => (timeline.steps().start, StopReason::Arrived),
            };
            Ok((State::new(timeline, step)?, reason, crash))
        };
        let (state, reason, crash) = opening().or_else(|damage: Error| {
            let mut chunks = timeline.chunks_in(timeline.steps());
            let first = chunks.find_map(|(_, steps)| State::new(timeline, steps.start).ok());
            let first = first.ok_or(damage)?;
            Ok::<_, Error>((first, StopReason::Damaged, None))
        })?;
        Ok(Self {
            opening: (state.step(), reason),
            log: Log::default(),
            state,
            other: None,
            selected: 0,
            reason,
            detail: None,
            gaps: Gaps::default(),
            asked: None,
            displays: Vec::new(),
            crash,
            breakpoints: Breakpoints::default(),
            marks: BTreeMap::new(),
            undo_stack: Vec::new(),
            listed: None,
            links: Vec::new(),
            progress,
        })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The selected frame.
    pub fn frame(&self) -> Result<Frame<'_>> {
        self.viewed().frame(self.selected)
    }

    /// The selected thread's or task's stack.
    pub fn viewed(&self) -> &State {
        self.other.as_ref().unwrap_or(&self.state)
    }

    /// A handle that follows and cancels this session's searches.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Takes a handle that was made before the session was.
    pub fn follow(&mut self, progress: Progress) {
        self.progress = progress;
    }

    /// The step at which the program failed.
    pub fn crash(&self) -> Option<Step> {
        self.crash
    }

    /// Describes the current step.
    pub fn stop(&self) -> Result<Stop> {
        let reason = match self.reason {
            StopReason::Breakpoint { .. } => self.reason,
            _ if self.crash != Some(self.state.step()) => self.reason,
            _ if self.state.timeline().process().uncaught.is_some() => StopReason::Uncaught,
            _ => StopReason::Died,
        };
        Ok(Stop {
            detail: self.detail.clone(),
            gaps: self.gaps.clone(),
            displays: self.displayed(),
            ..Stop::at(&self.state, reason)?
        })
    }
}
