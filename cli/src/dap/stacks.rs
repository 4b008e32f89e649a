//! Threads and their frames. Waiting asyncio tasks and greenlets are threads to an editor.

use anyhow::{Context, Result};
use ttd_replayer::search::stacks::Stack;
use ttd_replayer::session::StackEntry;
use ttd_replayer::state::SourcePlace;
use ttd_replayer::text::inert;

use super::adapter::Answer;
use super::debugger::Debugger;
use super::protocol::{StackFrame, StackTrace, Thread};
use crate::present::killed_by;

/// Where the ids start that are not of real threads. All must fit in 31 bits.
const TASKS: u64 = 1_000_000_000;
const GREENLETS: u64 = 2_000_000_000;

/// With any other hint, VS Code puts "Unknown Source 0" beside a frame that has no source.
const SOURCELESS: Option<&str> = Some("label");

/// A recorded frame, by how many calls out it is from its thread's innermost.
#[derive(Clone, Copy)]
pub struct FrameAt {
    thread: u64,
    up: usize,
}

/// What has been worked out at this stop.
#[derive(Default)]
pub struct Stacks {
    all: Option<Vec<(Thread, Stack)>>,
    /// The one that the session looks at.
    selected: Option<u64>,
}

impl Debugger {
    fn all_stacks(&mut self) -> Result<&[(Thread, Stack)]> {
        if self.stacks.all.is_none() {
            let (state, progress) = (self.session.state(), self.session.progress());
            let (mut all, mut previous) = (Vec::new(), None);
            for stack in state.threads(progress)? {
                let number = stack.thread;
                let (id, name) = match previous.replace(number) == Some(number) {
                    true => (GREENLETS + all.len() as u64, format!("Greenlet of thread {number}")),
                    false => (number.into(), format!("Thread {number}")),
                };
                all.push((Thread { id, name }, stack));
            }
            for task in state.tasks(progress)? {
                let name = format!("Task {} ({})", task.number, inert(&task.name));
                if task.stack.step != state.step() {
                    all.push((Thread { id: TASKS + task.number as u64, name }, task.stack));
                } else if let Some((running, _)) =
                    all.iter_mut().find(|it| it.1.step == state.step())
                {
                    running.name += &format!(": {name}");
                }
            }
            self.stacks.all = Some(all);
        }
        Ok(self.stacks.all.as_deref().unwrap_or_default())
    }

    pub fn threads(&mut self) -> Result<Answer> {
        let threads = self.all_stacks()?.iter().map(|(thread, _)| thread);
        Ok(Answer::of("threads", Vec::from_iter(threads)))
    }

    /// Selects a thread's innermost recorded frame.
    pub fn select_thread(&mut self, thread: u64) -> Result<()> {
        self.select(FrameAt { thread, up: 0 })
    }

    /// With no handle, selects the running frame.
    pub fn select_frame(&mut self, handle: Option<u64>) -> Result<FrameAt> {
        let frame = match handle {
            Some(handle) => self.frames.get(handle)?.context("that frame was not recorded")?,
            None => FrameAt { thread: self.session.state().thread().into(), up: 0 },
        };
        self.select(frame).map(|()| frame)
    }

    pub fn select(&mut self, FrameAt { thread, up }: FrameAt) -> Result<()> {
        if self.stacks.selected != Some(thread) {
            let mut stack = None;
            if thread != u64::from(self.session.state().thread()) {
                let found = self.all_stacks()?.iter().find(|(it, _)| it.id == thread);
                let absent = || format!("thread {thread} is not in recorded code at this step");
                stack = Some(found.with_context(absent)?.1.clone());
            }
            self.session.select_stack(stack.as_ref())?;
            self.stacks.selected = Some(thread);
        }
        self.session.select_frame(up);
        Ok(())
    }

    pub fn stack_trace(&mut self, arguments: &StackTrace) -> Result<Answer> {
        let thread = arguments.thread_id;
        self.select_thread(thread)?;
        let entries = self.session.stack()?;
        let placed = entries.iter().rev().scan(0, |inner, entry| {
            let up = *inner;
            *inner += usize::from(matches!(entry, StackEntry::Recorded { .. }));
            Some((entry, FrameAt { thread, up }))
        });
        let levels = arguments.levels.filter(|&levels| levels > 0).unwrap_or(usize::MAX);
        let page = placed.skip(arguments.start_frame.unwrap_or(0)).take(levels);
        let frames =
            page.map(|(entry, at)| self.stack_frame(entry, at)).collect::<Result<Vec<_>>>()?;
        Ok(Answer::new(serde_json::json!({"stackFrames": frames, "totalFrames": entries.len()})))
    }

    fn stack_frame(&mut self, entry: &StackEntry, at: FrameAt) -> Result<StackFrame> {
        let name = match entry {
            StackEntry::Recorded { place, .. } => return self.recorded_frame(place, at),
            StackEntry::Unrecorded { function, file, line } => {
                let file = file.rsplit('/').next().unwrap_or(file);
                format!("{function} ({}, not recorded)", self.paths().line(file, *line))
            }
            StackEntry::Native { function } => format!("{function} (C, not recorded)"),
            StackEntry::Signal { signal, maybe_later } => killed_by(*signal, *maybe_later),
        };
        let (id, name) = (self.frames.add(None), inert(&name));
        Ok(StackFrame { id, name, presentation_hint: SOURCELESS, ..StackFrame::default() })
    }

    fn recorded_frame(&mut self, place: &SourcePlace, at: FrameAt) -> Result<StackFrame> {
        let mut frame = StackFrame {
            id: self.frames.add(Some(at)),
            name: inert(&place.function),
            source: self.sources.of_code(self.session.viewed().frame(at.up)?.code.id),
            can_restart: true,
            ..StackFrame::default()
        };
        if frame.source.is_none() {
            frame.name += &inert(&format!(" ({})", self.paths().line(&place.file, place.line)));
            frame.presentation_hint = SOURCELESS;
            return Ok(frame);
        }
        let column = |byte| Some(self.client.column(place.source.as_ref()?.get(..byte)?));
        let failing = place.underline.as_ref();
        frame.line = self.client.line(place.line.unwrap_or(1));
        frame.column = failing.and_then(|it| column(it.start)).unwrap_or(self.client.column(""));
        frame.end_column = failing.and_then(|it| column(it.end));
        frame.end_line = frame.end_column.map(|_| frame.line);
        Ok(frame)
    }
}
