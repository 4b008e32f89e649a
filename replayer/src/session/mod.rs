//! A debugging session: a position, with the breakpoints and marks set so far.

mod ask;
pub mod command;
mod complete;
mod display;
mod editor;
mod look;
mod moves;
mod origins;
pub mod reply;
mod requests;
mod scene;
mod stops;
mod switch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ttd_format::Step;

use crate::error::{Error, Result};
use crate::motion::StopReason;
use crate::motion::breakpoints::{Breakpoints, StopDetail};
use crate::search::{Progress, landmarks};
use crate::session::command::{COMMANDS, Command, CommandSpec};
use crate::session::reply::{Reply, Stop};
use crate::state::{Frame, State};
use crate::store::Timeline;

pub use complete::Completion;
pub use scene::{Panes, Scene};

pub struct Session {
    state: State,
    /// The stack that is looked at, if it is not the running one.
    other: Option<State>,
    /// How many calls out from the running frame the selected one is.
    selected: usize,
    /// Why the position is what it is.
    reason: StopReason,
    detail: Option<StopDetail>,
    asked: Option<ask::Asked>,
    displays: Vec<crate::eval::Expression>,
    crash: Option<Step>,
    opening: (Step, StopReason),
    breakpoints: Breakpoints,
    log: crate::motion::breakpoints::Log,
    marks: BTreeMap<String, Step>,
    /// Earlier values of the step and of `selected`, for `undo`.
    trail: Vec<(Step, usize)>,
    /// The last line of the latest listing at this position.
    listed: Option<u32>,
    /// The steps of the latest `why`.
    links: Vec<Step>,
    progress: Progress,
}

impl Session {
    /// Opens at the crash, else at the program's first mark, else at the first step.
    pub fn open(timeline: &Arc<Timeline>) -> Result<Self> {
        let progress = Progress::default();
        let opening = || {
            let crash = landmarks::crash(timeline, &progress)?;
            let (step, reason) = match (crash, landmarks::marked_steps(timeline).next()) {
                (Some(crash), _) => (crash, StopReason::Arrived),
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
            log: Default::default(),
            state,
            other: None,
            selected: 0,
            reason,
            detail: None,
            asked: None,
            displays: Vec::new(),
            crash,
            breakpoints: Breakpoints::default(),
            marks: BTreeMap::new(),
            trail: Vec::new(),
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
            displays: self.displayed(),
            ..Stop::at(&self.state, reason)?
        })
    }

    /// A command that fails, or is interrupted, leaves the position as it was.
    pub fn execute(&mut self, command: &Command) -> Result<Reply> {
        self.progress.cancelled.store(false, Relaxed);
        self.execute_unless_cancelled(command)
    }

    /// For a caller that clears [`Progress::cancelled`] itself, so that no cancellation is lost.
    pub fn execute_unless_cancelled(&mut self, command: &Command) -> Result<Reply> {
        match *command {
            Command::Move { motion, direction, count } => {
                self.travel(|session| session.repeat(motion, direction, count))
            }
            Command::Goto(ref target) => self.travel(|session| session.goto(target)),
            Command::Undo => self.undo(),
            Command::Mark(ref name) => self.mark(name),
            Command::Marks => self.marks(),
            Command::Break { ref location, temporary, ref condition } => {
                self.set_breakpoint(location, condition.as_deref(), temporary)
            }
            Command::Hits(number, ref count) => self.set_hits(number, count.as_deref()),
            Command::Catch(ref class) => self.set_catch(class.clone()),
            Command::Watch(ref expression) => self.set_watchpoint(expression),
            Command::Ask(ref query) => self.ask(query),
            Command::More(which) => self.more(which),
            Command::Breakpoints => Ok(Reply::Breakpoints { breakpoints: self.breakpoints.list() }),
            Command::Clear(ref which) => {
                let frame = self.other.as_ref().unwrap_or(&self.state).frame(self.selected)?;
                Ok(Reply::Cleared { breakpoints: self.breakpoints.clear(which, &frame)? })
            }
            Command::Where => self.stack(),
            Command::Up(count) => {
                self.select(self.selected.saturating_add(count as usize), "outer")
            }
            Command::Down(count) => {
                self.select(self.selected.saturating_sub(count as usize), "inner")
            }
            Command::List(lines) => self.list(lines),
            Command::Args => self.variables(self.frame()?.arguments()?),
            Command::Locals => self.locals(),
            Command::Print { ref expression, pretty } => self.print(expression, pretty),
            Command::Dis => {
                crate::analysis::dis::disassemble(&self.frame()?).map(Reply::Disassembly)
            }
            Command::Why(ref expression) => self.why(expression),
            Command::Display(ref text) => self.display(text.as_deref()),
            Command::Undisplay(ref text) => self.undisplay(text.as_deref()),
            Command::Threads => self.threads(),
            Command::Thread(thread) => self.choose_thread(thread),
            Command::Tasks => self.tasks(),
            Command::Task(ref which) => self.choose_task(which),
            Command::Processes => Ok(self.processes()),
            Command::Process(process) => self.choose_process(process),
            Command::Help(None) => Ok(Reply::Help { commands: COMMANDS.iter().collect() }),
            Command::Help(Some(ref name)) => {
                Ok(Reply::Help { commands: vec![CommandSpec::named(name)?] })
            }
            Command::Quit => Ok(Reply::Quit),
        }
    }
}
