//! `output`: each printed line, with the line of code that began it.

use serde::Serialize;
use ttd_format::{Step, Stream};

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::search::{Direction, nearest_line};
use crate::state::{PlacedStep, State};
use crate::store::output;

/// The characters shown of one line.
const LINE_BUDGET: usize = 4_000;

#[derive(Clone, Debug, Serialize)]
pub struct Printed {
    pub stream: Stream,
    /// As recorded, less its line end.
    pub text: String,
}

/// A line of output, and the step that its first piece is tied to.
#[derive(Clone)]
pub(super) struct LineBytes {
    pub step: Step,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

impl LineBytes {
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        let text = text.trim_suffix('\r');
        match text.char_indices().nth(LINE_BUDGET) {
            Some((cut, _)) => format!("{}...", &text[..cut]),
            None => text.into(),
        }
    }
}

impl QueryRun<'_> {
    pub(super) fn output(&self) -> Result<Page<Printed>> {
        let mut hits = self.hits();
        self.lines(|line| _ = hits.offer(line.step, || line.clone()))?;
        self.page(hits, |state, line| {
            let what = Printed { stream: line.stream, text: line.text() };
            Ok(PageRow { at: self.printer(state, line.step)?, what })
        })
    }

    /// Gives each line when it is complete.
    pub(super) fn lines(&self, mut give: impl FnMut(&LineBytes)) -> Result<()> {
        let mut open = Vec::<LineBytes>::new();
        // A last chunk may hold output and no step, so this is no scan of steps.
        for chunk in 0..self.timeline.process().chunks.len() {
            self.progress.reach(self.timeline.chunk_steps(chunk).start)?;
            for (step, stream, bytes) in output::writes(self.timeline, chunk)? {
                for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                    let index = open.iter().position(|line| line.stream == stream);
                    let mut line = match index {
                        Some(index) => open.remove(index),
                        None => LineBytes { step, stream, bytes: Vec::new() },
                    };
                    line.bytes.extend(piece);
                    if line.bytes.pop_if(|last| *last == b'\n').is_some() {
                        give(&line);
                    } else {
                        open.push(line);
                    }
                }
            }
        }
        open.iter().for_each(give);
        Ok(())
    }

    /// Output is tied to its thread's latest step, which in `print(f())` is the return of `f`.
    pub(super) fn printer(&self, state: &mut State, step: Step) -> Result<PlacedStep> {
        let step = step.clamp(self.timeline.steps().start, self.timeline.last_step());
        state.seek(step)?;
        let mut line = None;
        if state.event().leaves() && state.depth() > 1 {
            line = nearest_line(state, state.frame(1)?.id, Direction::Backward, self.progress)?;
        }
        PlacedStep::at(state, line.unwrap_or(step))
    }
}
