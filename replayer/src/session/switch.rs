//! The commands that list and choose threads, tasks and processes.

use super::Session;
use crate::error::refuse;
use crate::reply::{Place, ProcessRow, StackRow};
use crate::stacks::Stack;
use crate::{Reply, Result, Timeline};

impl Session {
    fn row(
        &self,
        number: usize,
        name: Option<String>,
        stack: &Stack,
        current: bool,
    ) -> Result<StackRow> {
        let place = Place::of(&self.state.on(stack)?.top()?)?;
        Ok(StackRow { number, name, thread: stack.thread, step: stack.step, current, place })
    }

    pub(super) fn threads(&self) -> Result<Reply> {
        let stacks = self.state.threads(&self.progress)?;
        let mut threads = Vec::new();
        for same in stacks.chunk_by(|one, next| one.thread == next.thread) {
            for (rank, stack) in same.iter().enumerate() {
                let name = (rank > 0).then(|| "waiting greenlet".into());
                let current = rank == 0 && stack.thread == self.viewed().thread();
                threads.push(self.row(stack.thread as usize, name, stack, current)?);
            }
        }
        Ok(Reply::Threads { threads })
    }

    pub(super) fn tasks(&self) -> Result<Reply> {
        let viewed = self.viewed().task_root().map(|(_, id)| id);
        let tasks = self.state.tasks(&self.progress)?.into_iter();
        let rows = tasks.map(|task| {
            self.row(task.number, Some(task.name), &task.stack, viewed == Some(task.id))
        });
        Ok(Reply::Tasks { tasks: rows.collect::<Result<_>>()? })
    }

    pub(super) fn choose_thread(&mut self, thread: u32) -> Result<Reply> {
        match self.state.threads(&self.progress)?.iter().find(|stack| stack.thread == thread) {
            Some(stack) => self.choose(stack),
            None => refuse!(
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
                "task {which} is not in recorded code at this step; `tasks` lists those that are"
            ),
        }
    }

    fn choose(&mut self, stack: &Stack) -> Result<Reply> {
        self.other = (stack.step != self.state.step()).then(|| self.state.on(stack)).transpose()?;
        (self.selected, self.listed) = (0, None);
        Place::of(&self.frame()?).map(Reply::Frame)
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
