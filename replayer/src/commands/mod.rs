//! The commands that a user types. Each stands for one of [`Session`]'s methods.

mod complete;
mod reply;
mod table;

use std::sync::atomic::Ordering::Relaxed;

use crate::analysis::queries::{More, Query};
use crate::error::Result;
use crate::motion::Motion;
use crate::motion::breakpoints::{BreakOptions, BreakTarget, Clearing, HitCount, Location};
use crate::search::Direction;
use crate::session::{ListRange, Session, Target, WhichTask};

pub use complete::Completion;
pub use reply::Reply;
pub use table::{COMMANDS, CommandSpec};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Move {
        motion: Motion,
        direction: Direction,
        count: u32,
    },
    Goto(Target),
    Undo,
    Mark(String),
    Marks,
    Break {
        location: Location,
        temporary: bool,
        condition: Option<String>,
    },
    /// With no count, every hit.
    Hits(u32, Option<String>),
    Catch(Option<String>),
    Watch(String),
    Ask(Query),
    More(More),
    Breakpoints,
    Clear(Clearing),
    Where,
    Up(u32),
    Down(u32),
    List(ListRange),
    Args,
    Locals,
    Print {
        expression: String,
        pretty: bool,
    },
    Dis,
    Why(String),
    /// With no expression, lists them.
    Display(Option<String>),
    /// With no expression, all.
    Undisplay(Option<String>),
    Threads,
    Thread(u32),
    Tasks,
    Task(WhichTask),
    Processes,
    Process(u32),
    Help(Option<String>),
    Quit,
}

impl Command {
    /// What an empty line does after this command.
    pub fn repeated(&self) -> Option<Self> {
        match self {
            Self::Move { .. } | Self::Up(_) | Self::Down(_) | Self::Undo => Some(self.clone()),
            Self::List(lines) if *lines != ListRange::Function => Some(Self::List(ListRange::More)),
            Self::Ask(_) | Self::More(_) => Some(Self::More(More::Next)),
            _ => None,
        }
    }
}

impl Session {
    /// Forgets any earlier cancellation, and runs a command.
    pub fn execute(&mut self, command: &Command) -> Result<Reply> {
        self.progress().cancelled.store(false, Relaxed);
        self.execute_unless_cancelled(command)
    }

    /// For a caller that clears [`Session::progress`] itself, so that no cancellation is lost.
    pub fn execute_unless_cancelled(&mut self, command: &Command) -> Result<Reply> {
        Ok(match *command {
            Command::Move { motion, direction, count } => {
                Reply::Stop(self.go(motion, direction, count)?)
            }
            Command::Goto(ref target) => Reply::Stop(self.goto(target)?),
            Command::Undo => Reply::Stop(self.undo()?),
            Command::Mark(ref name) => Reply::Marks { marks: vec![self.mark(name)?] },
            Command::Marks => Reply::Marks { marks: self.marks()? },
            Command::Break { ref location, temporary, ref condition } => {
                let options = BreakOptions { temporary, ..BreakOptions::default() };
                let target = BreakTarget::Named(location);
                Reply::BreakpointSet(self.break_at(&target, condition.as_deref(), options)?)
            }
            Command::Hits(number, ref count) => {
                let count = count.as_deref().map(HitCount::parse).transpose()?;
                Reply::BreakpointSet(self.set_hits(number, count)?)
            }
            Command::Catch(ref class) => Reply::BreakpointSet(self.catch(class.clone())?),
            Command::Watch(ref expression) => {
                Reply::BreakpointSet(self.watch(self.watchable(expression)?)?)
            }
            Command::Ask(ref query) => Reply::Rows(self.ask(query)?),
            Command::More(which) => Reply::Rows(self.more(which)?),
            Command::Breakpoints => Reply::Breakpoints { breakpoints: self.breakpoints() },
            Command::Clear(ref which) => Reply::Cleared { breakpoints: self.clear(which)? },
            Command::Where => Reply::Stack { frames: self.stack()? },
            Command::Up(count) => Reply::Frame(self.up(count as usize)?),
            Command::Down(count) => Reply::Frame(self.down(count as usize)?),
            Command::List(lines) => Reply::Listing(self.list(lines)?),
            Command::Args => Reply::Variables(self.arguments()?),
            Command::Locals => Reply::Variables(self.locals()?),
            Command::Print { ref expression, pretty } => {
                Reply::Value(self.print(expression, pretty)?)
            }
            Command::Dis => Reply::Disassembly(self.disassemble()?),
            Command::Why(ref expression) => Reply::Why { links: self.why(expression)? },
            Command::Display(None) => Reply::Displays { displays: self.displayed() },
            Command::Display(Some(ref text)) => Reply::Displays { displays: self.display(text)? },
            Command::Undisplay(ref text) => {
                Reply::Displays { displays: self.undisplay(text.as_deref())? }
            }
            Command::Threads => Reply::Threads { threads: self.threads()? },
            Command::Thread(thread) => Reply::Frame(self.choose_thread(thread)?),
            Command::Tasks => Reply::Tasks { tasks: self.tasks()? },
            Command::Task(ref which) => Reply::Frame(self.choose_task(which)?),
            Command::Processes => Reply::Processes { processes: self.processes() },
            Command::Process(process) => Reply::Stop(self.choose_process(process)?),
            Command::Help(None) => Reply::Help { commands: COMMANDS.iter().collect() },
            Command::Help(Some(ref name)) => {
                Reply::Help { commands: vec![CommandSpec::named(name)?] }
            }
            Command::Quit => Reply::Quit,
        })
    }
}
