//! Listing and choosing threads, tasks and processes.

use std::fmt;

use super::{ProcessRow, Session, StackRow, Stop};
use crate::error::{Result, refuse};
use crate::search::stacks::Stack;
use crate::state::SourcePlace;
use crate::store::Timeline;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WhichTask {
    Number(usize),
    /// As a user gives it. A task's number wins over another's name.
    NumberOrName(String),
}

impl fmt::Display for WhichTask {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::NumberOrName(text) => text.fmt(out),
        }
    }
}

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
    /// Looks at one of the stacks of the threads or tasks, or else at the running one.
    pub fn select_stack(&mut self, stack: Option<&Stack>) -> Result<()> {
        let other = stack.filter(|stack| stack.step != self.state.step());
        self.other = other.map(|stack| self.state.on(stack)).transpose()?;
        (self.selected, self.listed) = (0, None);
        Ok(())
    }

    /// Selects the recorded frame that is `up` calls out from the stack's innermost.
    pub fn select_frame(&mut self, up: usize) {
        let up = up.min(self.viewed().depth() - 1);
        if std::mem::replace(&mut self.selected, up) != up {
            self.listed = None;
        }
    }

    pub fn threads(&self) -> Result<Vec<StackRow>> {
        let stacks = self.state.threads(&self.progress)?;
        let (places, mut previous) = (self.state.places(stacks.iter())?, None);
        let rows = stacks.iter().zip(places).map(|(stack, place)| {
            let is_waiting = previous.replace(stack.thread) == Some(stack.thread);
            let name = is_waiting.then(|| "waiting greenlet".into());
            let current = !is_waiting && stack.thread == self.viewed().thread();
            row(stack.thread as usize, name, stack, current, place)
        });
        Ok(rows.collect())
    }

    pub fn tasks(&self) -> Result<Vec<StackRow>> {
        let viewed = self.viewed().task_root().map(|(_, id)| id);
        let tasks = self.state.tasks(&self.progress)?;
        let places = self.state.places(tasks.iter().map(|task| &task.stack))?;
        let rows = tasks.into_iter().zip(places).map(|(task, place)| {
            row(task.number, Some(task.name), &task.stack, viewed == Some(task.id), place)
        });
        Ok(rows.collect())
    }

    pub fn choose_thread(&mut self, thread: u32) -> Result<SourcePlace> {
        match self.state.threads(&self.progress)?.iter().find(|stack| stack.thread == thread) {
            Some(stack) => self.choose(stack),
            None => refuse!(
                NotFound,
                "thread {thread} is not in recorded code at this step; `threads` lists those that are"
            ),
        }
    }

    pub fn choose_task(&mut self, which: &WhichTask) -> Result<SourcePlace> {
        let tasks = self.state.tasks(&self.progress)?;
        let (number, name) = match which {
            WhichTask::Number(number) => (Some(*number), None),
            WhichTask::NumberOrName(text) => (text.parse().ok(), Some(text)),
        };
        let numbered = tasks.iter().find(|task| Some(task.number) == number);
        match numbered.or_else(|| tasks.iter().find(|task| Some(&task.name) == name)) {
            Some(task) => self.choose(&task.stack),
            None => refuse!(
                NotFound,
                "task {which} is not in recorded code at this step; `tasks` lists those that are"
            ),
        }
    }

    fn choose(&mut self, stack: &Stack) -> Result<SourcePlace> {
        self.select_stack(Some(stack))?;
        SourcePlace::of(&self.frame()?)
    }

    pub fn processes(&self) -> Vec<ProcessRow> {
        let timeline = self.state.timeline();
        let rows = timeline.trace().processes().iter().map(|info| ProcessRow {
            process: info.id.0,
            pid: info.process.pid,
            parent_pid: info.process.parent_pid,
            argv: info.process.argv.clone(),
            steps: info.steps().end.0 - info.steps().start.0,
            current: info.id == timeline.process().id,
        });
        rows.collect()
    }

    /// Breakpoints are on code, which processes share. Marks and moves are on steps.
    pub fn choose_process(&mut self, process: u32) -> Result<Stop> {
        if process != self.state.timeline().process().id.0 {
            let mut opened =
                Self::open(&Timeline::new(self.state.timeline().trace(), Some(process))?)?;
            opened.breakpoints = std::mem::take(&mut self.breakpoints).less_watches();
            opened.displays = std::mem::take(&mut self.displays);
            opened.progress = self.progress.clone();
            *self = opened;
        }
        self.stop()
    }
}
