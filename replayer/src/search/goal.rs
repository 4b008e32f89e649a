//! Searches for the steps of a thread or a frame.

use ttd_format::trace::{Directory, Summary};
use ttd_format::{FrameId, Step};

use super::{Criterion, Direction, Progress, find};
use crate::error::Result;
use crate::state::State;
use crate::store::{BareStep, Event};

/// The steps of one thread, or some of those of one frame.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    Thread(u32),
    Frame(FrameId, Wanted),
}

/// Which of a frame's steps.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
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

impl Criterion for Goal {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        match *self {
            Self::Thread(thread) => directory.strands.iter().any(|strand| strand.1 == thread),
            Self::Frame(id, Wanted::Call) => id >= summary.first_frame,
            Self::Frame(id, _) => id >= summary.first_frame || directory.frames.contains(id.0),
        }
    }

    #[inline(always)]
    fn may_stop(&self, step: BareStep) -> bool {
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

pub(crate) fn is_exit(event: Event) -> bool {
    matches!(event, Event::Return | Event::Unwind)
}
