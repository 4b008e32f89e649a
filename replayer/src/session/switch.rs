//! The commands that list and choose threads, tasks and processes.

use super::Session;
use super::reply::{ProcessRow, Reply, StackRow};
use crate::error::{Result, refuse};
use crate::search::stacks::Stack;
use crate::state::SourcePlace;
use crate::store::Timeline;

fn row(
    number: usize,
    name: Option<String>,
    stack: &Stack,
    current: bool,
    place: SourcePlace,
) -> StackRow {
    StackRow { number, name, thread: stack.thread, step: stack.step, current, place }
}

impl Session {
    pub(super) fn threads(&self) -> Result<Reply> {
        let stacks = self.state.threads(&self.progress)?;
        let (places, mut previous) = (self.state.places(stacks.iter())?, None);
        let rows = stacks.iter().zip(places).map(|(stack, place)| {
            let is_waiting = previous.replace(stack.thread) == Some(stack.thread);
            let name = is_waiting.then(|| "waiting greenlet".into());
            let current = !is_waiting && stack.thread == self.viewed().thread();
            row(stack.thread as usize, name, stack, current, place)
        });
        Ok(Reply::Threads { threads: rows.collect() })
    }

    pub(super) fn tasks(&self) -> Result<Reply> {
        let viewed = self.viewed().task_root().map(|(_, id)| id);
        let tasks = self.state.tasks(&self.progress)?;
        let places = self.state.places(tasks.iter().map(|task| &task.stack))?;
        let rows = tasks.into_iter().zip(places).map(|(task, place)| {
            row(task.number, Some(task.name), &task.stack, viewed == Some(task.id), place)
        });
        Ok(Reply::Tasks { tasks: rows.collect() })
    }

    pub(super) fn choose_thread(&mut self, thread: u32) -> Result<Reply> {
        match self.state.threads(&self.progress)?.iter().find(|stack| stack.thread == thread) {
            Some(stack) => self.choose(stack),
            None => refuse!(
                NotFound,
                "thread {thread} is not in recorded code at this step; `threads` lists those that are"
            ),
        }
    }

    pub(super) fn choose_task(&mut self, which: &str) -> Result<Reply> {
        let tasks = self.state.tasks(&self.progress)?;
        let numbered = tasks.iter().find(|task| which.parse() == Ok(task.number));
        match numbered.or_else(|| tasks.iter().find(|task| task.name == which)) {
            Some(task) => self.choose(&task.stack),
            None => refuse!(
                NotFound,
                "task {which} is not in recorded code at this step; `tasks` lists those that are"
            ),
        }
    }

    fn choose(&mut self, stack: &Stack) -> Result<Reply> {
        self.select_stack(Some(stack))?;
        SourcePlace::of(&self.frame()?).map(Reply::Frame)
    }

    pub(super) fn processes(&self) -> Reply {
        let timeline = self.state.timeline();
        let rows = timeline.trace().processes().iter().map(|info| ProcessRow {
            process: info.id.0,
            pid: info.process.pid,
            parent_pid: info.process.parent_pid,
            argv: info.process.argv.clone(),
            steps: info.steps().end.0 - info.steps().start.0,
            current: info.id == timeline.process().id,
        });
        Reply::Processes { processes: rows.collect() }
    }

    /// Breakpoints are on code, which processes share. Marks and moves are on steps.
    pub(super) fn choose_process(&mut self, process: u32) -> Result<Reply> {
        if process != self.state.timeline().process().id.0 {
            let mut opened =
                Self::open(&Timeline::new(self.state.timeline().trace(), Some(process))?)?;
            opened.breakpoints = std::mem::take(&mut self.breakpoints).less_watches();
            opened.displays = std::mem::take(&mut self.displays);
            opened.progress = self.progress.clone();
            *self = opened;
        }
        self.stop().map(Reply::Stop)
    }
}
