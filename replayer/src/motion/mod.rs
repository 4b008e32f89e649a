//! Where each motion ends, and the breakpoints and watched changes that may end it sooner.

pub mod breakpoints;
pub mod writes;

use serde::Serialize;
use ttd_format::Step;
use ttd_format::trace::{Directory, Summary};

use crate::error::Result;
use crate::search::Direction::{self, Backward, Forward};
use crate::search::{Criterion, Goal, Progress, Wanted, find, is_exit, landmarks};
use crate::state::State;
use crate::store::{BareStep, Event};
use breakpoints::Breakpoints;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// To the thread's nearest step.
    Step,
    /// To the selected frame's nearest step.
    Next,
    /// To the selected frame's return, or its call.
    Out,
    /// To a line of the selected frame that is at least this one, or else past the current one.
    Until(Option<u32>),
    Continue,
}

/// Why a move ended where it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum StopReason {
    /// The move went as asked.
    Arrived,
    Breakpoint {
        breakpoint: u32,
    },
    /// The program left a mark here.
    Mark,
    /// The exception raised here ended the program.
    Uncaught,
    /// The program died after this step.
    Died,
    /// The session opened at the first step because the crash or mark could not be read.
    Damaged,
    /// There was nothing to stop at before the recording's first step.
    Start,
    End,
    /// The thread has no earlier step.
    ThreadStart,
    ThreadEnd,
}

/// A goal, or a breakpoint that the thread meets on the way to it.
struct OnTheWay<'a> {
    goal: Goal,
    breakpoints: &'a Breakpoints,
    thread: u32,
}

impl Criterion for OnTheWay<'_> {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        self.goal.may_match(summary, directory) || self.breakpoints.may_match(summary, directory)
    }

    #[inline(always)]
    fn may_stop(&self, step: BareStep) -> bool {
        self.goal.may_stop(step) || self.breakpoints.may_stop(step)
    }

    #[inline]
    fn matches(&self, state: &State) -> Result<bool> {
        Ok(self.goal.matches(state)?
            || (state.thread() == self.thread && self.breakpoints.matches(state)?))
    }
}

pub(crate) struct Navigator<'a> {
    pub state: &'a State,
    /// How many calls out from the running frame the selected one is.
    pub selected: usize,
    pub breakpoints: &'a Breakpoints,
    pub crash: Option<Step>,
    pub progress: &'a Progress,
}

impl Navigator<'_> {
    pub fn destination(&self, motion: Motion, direction: Direction) -> Result<(Step, StopReason)> {
        let frame = self.state.frame(self.selected)?;
        let wanted = match (motion, direction) {
            (Motion::Step, _) => return self.step(direction),
            (Motion::Continue, _) => return self.run(direction),
            (Motion::Next, _) | (Motion::Until(_), Backward) => Wanted::Running,
            (Motion::Out, Forward) => Wanted::Exit,
            (Motion::Out, Backward) => Wanted::Call,
            (Motion::Until(line), Forward) => {
                Wanted::Line(line.unwrap_or(frame.line().unwrap_or(0).saturating_add(1)))
            }
        };
        let event = (self.selected == 0).then(|| self.state.event());
        let at_edge = event.is_some_and(|event| match direction {
            Forward => is_exit(event),
            Backward => event == Event::Call,
        });
        let goal = if !at_edge {
            Goal::Frame(frame.id, wanted)
        } else if self.state.depth() == 1 || (direction == Forward && motion != Motion::Out) {
            // As in pdb, `next` at a return stops at whatever runs next.
            return self.step(direction);
        } else {
            Goal::Frame(self.state.frame(1)?.id, Wanted::Running)
        };
        let criterion =
            OnTheWay { goal, breakpoints: self.breakpoints, thread: self.state.thread() };
        if let Some(step) = self.find(direction, &criterion)? {
            return Ok((step, StopReason::Arrived));
        }
        if direction == Forward && frame.is_resumable() {
            // The generator was never finished: its yield is as far as it goes.
            if let Some(step) = self.find(Forward, &Goal::Frame(frame.id, Wanted::Yield))? {
                return Ok((step, StopReason::Arrived));
            } else if event == Some(Event::Yield) {
                return self.step(Forward);
            }
        }
        self.thread_edge(direction)
    }

    /// The thread's last step, or its first.
    fn thread_edge(&self, direction: Direction) -> Result<(Step, StopReason)> {
        let (edge, thread) = (self.edge(direction), self.state.thread());
        let there = State::new(self.state.timeline(), edge.0)?;
        if there.thread() == thread {
            return Ok(edge);
        }
        let (inwards, reason) = match direction {
            Forward => (Backward, StopReason::ThreadEnd),
            Backward => (Forward, StopReason::ThreadStart),
        };
        let step = find(&there, inwards, &Goal::Thread(thread), self.progress)?;
        Ok((step.unwrap_or(self.state.step()), reason))
    }

    fn step(&self, direction: Direction) -> Result<(Step, StopReason)> {
        let (here, edge) = (self.state.step(), self.edge(direction));
        Ok(match self.find(direction, &Goal::Thread(self.state.thread()))? {
            Some(step) => (step, StopReason::Arrived),
            None if here == edge.0 => edge,
            None if direction == Forward => (here, StopReason::ThreadEnd),
            None => (here, StopReason::ThreadStart),
        })
    }

    fn run(&self, direction: Direction) -> Result<(Step, StopReason)> {
        let here = self.state.step();
        let is_ahead = |&step: &Step| if direction == Forward { step > here } else { step < here };
        let hit = if self.breakpoints.is_empty() {
            None
        } else {
            self.find(direction, self.breakpoints)?
        };
        let mark = landmarks::nearest_mark(self.state.timeline(), here, direction)?;
        let stops = [
            hit.map(|step| (step, StopReason::Arrived)),
            mark.map(|step| (step, StopReason::Mark)),
            self.crash.filter(is_ahead).map(|step| (step, StopReason::Arrived)),
        ];
        let nearest = stops.into_iter().flatten().min_by_key(|(step, _)| step.0.abs_diff(here.0));
        Ok(nearest.unwrap_or(self.edge(direction)))
    }

    fn edge(&self, direction: Direction) -> (Step, StopReason) {
        match direction {
            Forward => (self.state.timeline().last_step(), StopReason::End),
            Backward => (self.state.timeline().steps().start, StopReason::Start),
        }
    }

    fn find(&self, direction: Direction, criterion: &impl Criterion) -> Result<Option<Step>> {
        find(self.state, direction, criterion, self.progress)
    }
}
