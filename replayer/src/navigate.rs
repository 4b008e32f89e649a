//! Where each motion ends.

use ttd_format::trace::{Directory, Summary};
use ttd_format::{FrameId, Step};

use crate::breakpoints::Breakpoints;
use crate::command::Motion;
use crate::reply::Reason;
use crate::search::Direction::{self, Backward, Forward};
use crate::search::{Glimpse, Probe, Progress, find};
use crate::{Event, Result, State, landmarks};

/// What a motion is after, apart from breakpoints.
#[derive(Clone, Copy)]
enum Goal {
    Thread(u32),
    Frame(FrameId, Wanted),
}

/// Which of a frame's steps.
#[derive(Clone, Copy)]
enum Wanted {
    /// Any but a yield or a resume.
    Running,
    Call,
    /// A return or an unwinding.
    Exit,
    /// This line or a later one, or else the exit.
    Line(u32),
    Yield,
    /// A line step, or else the call.
    AnyLine,
}

impl Probe for Goal {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        match *self {
            Self::Thread(thread) => directory.strands.iter().any(|strand| strand.1 == thread),
            Self::Frame(id, Wanted::Call) => id >= summary.first_frame,
            Self::Frame(id, _) => id >= summary.first_frame || directory.frames.contains(id.0),
        }
    }

    #[inline(always)]
    fn may_stop(&self, step: Glimpse) -> bool {
        match *self {
            Self::Thread(_) => true,
            Self::Frame(id, Wanted::Call) => step.event == Event::Call && step.frame == id,
            Self::Frame(id, Wanted::Exit) => is_exit(step.event) && step.frame == id,
            Self::Frame(id, _) => step.frame == id,
        }
    }

    #[inline]
    fn matches(&self, state: &State) -> Result<bool> {
        let event = state.event();
        Ok(match *self {
            Self::Thread(thread) => state.thread() == thread,
            Self::Frame(id, _) if id != state.frame_id() => false,
            Self::Frame(_, Wanted::Running) => !matches!(event, Event::Yield | Event::Resume),
            Self::Frame(_, Wanted::Call) => event == Event::Call,
            Self::Frame(_, Wanted::Exit) => is_exit(event),
            Self::Frame(_, Wanted::AnyLine) => matches!(event, Event::Line | Event::Call),
            Self::Frame(_, Wanted::Yield) => event == Event::Yield,
            Self::Frame(_, Wanted::Line(line)) => {
                is_exit(event) || (event == Event::Line && state.top()?.line() >= Some(line))
            }
        })
    }
}

/// A frame's nearest `line` step on one side of `from`, or else its call.
pub(crate) fn nearest_line(
    from: &State,
    frame: FrameId,
    direction: Direction,
    progress: &Progress,
) -> Result<Option<Step>> {
    find(from, direction, &Goal::Frame(frame, Wanted::AnyLine), progress)
}

fn is_exit(event: Event) -> bool {
    matches!(event, Event::Return | Event::Unwind)
}

/// A goal, or a breakpoint that the thread meets on the way to it.
struct OnTheWay<'a> {
    goal: Goal,
    breakpoints: &'a Breakpoints,
    thread: u32,
}

impl Probe for OnTheWay<'_> {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        self.goal.may_match(summary, directory) || self.breakpoints.may_match(summary, directory)
    }

    #[inline(always)]
    fn may_stop(&self, step: Glimpse) -> bool {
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
    pub fn destination(&self, motion: Motion, direction: Direction) -> Result<(Step, Reason)> {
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
        let probe = OnTheWay { goal, breakpoints: self.breakpoints, thread: self.state.thread() };
        if let Some(step) = self.find(direction, &probe)? {
            return Ok((step, Reason::Arrived));
        }
        if direction == Forward && frame.is_resumable() {
            // The generator was never finished: its yield is as far as it goes.
            if let Some(step) = self.find(Forward, &Goal::Frame(frame.id, Wanted::Yield))? {
                return Ok((step, Reason::Arrived));
            } else if event == Some(Event::Yield) {
                return self.step(Forward);
            }
        }
        self.thread_edge(direction)
    }

    /// The thread's last step, or its first.
    fn thread_edge(&self, direction: Direction) -> Result<(Step, Reason)> {
        let (edge, thread) = (self.edge(direction), self.state.thread());
        let there = State::new(self.state.timeline(), edge.0)?;
        if there.thread() == thread {
            return Ok(edge);
        }
        let (inwards, reason) = match direction {
            Forward => (Backward, Reason::ThreadEnd),
            Backward => (Forward, Reason::ThreadStart),
        };
        let step = find(&there, inwards, &Goal::Thread(thread), self.progress)?;
        Ok((step.unwrap_or(self.state.step()), reason))
    }

    fn step(&self, direction: Direction) -> Result<(Step, Reason)> {
        let (here, edge) = (self.state.step(), self.edge(direction));
        Ok(match self.find(direction, &Goal::Thread(self.state.thread()))? {
            Some(step) => (step, Reason::Arrived),
            None if here == edge.0 => edge,
            None if direction == Forward => (here, Reason::ThreadEnd),
            None => (here, Reason::ThreadStart),
        })
    }

    fn run(&self, direction: Direction) -> Result<(Step, Reason)> {
        let here = self.state.step();
        let is_ahead = |&step: &Step| if direction == Forward { step > here } else { step < here };
        let hit = if self.breakpoints.is_empty() {
            None
        } else {
            self.find(direction, self.breakpoints)?
        };
        let mark = landmarks::nearest_mark(self.state.timeline(), here, direction)?;
        let stops = [
            hit.map(|step| (step, Reason::Arrived)),
            mark.map(|step| (step, Reason::Mark)),
            self.crash.filter(is_ahead).map(|step| (step, Reason::Arrived)),
        ];
        let nearest = stops.into_iter().flatten().min_by_key(|(step, _)| step.0.abs_diff(here.0));
        Ok(nearest.unwrap_or(self.edge(direction)))
    }

    fn edge(&self, direction: Direction) -> (Step, Reason) {
        match direction {
            Forward => (self.state.timeline().last_step(), Reason::End),
            Backward => (self.state.timeline().steps().start, Reason::Start),
        }
    }

    fn find(&self, direction: Direction, probe: &impl Probe) -> Result<Option<Step>> {
        find(self.state, direction, probe, self.progress)
    }
}
