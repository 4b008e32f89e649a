//! `output`: each printed line, with the line of code that began it.

use serde::Serialize;
use ttd_format::{Step, Stream};

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::search::gaps::{GapCause, Gaps, overlap};
use crate::search::{Direction, nearest_line};
use crate::state::{PlacedStep, State};
use crate::store::output::{self, Write};

/// The characters shown of one line.
const LINE_BUDGET: usize = 4_000;

#[derive(Clone, Debug, Serialize)]
pub struct Printed {
    pub stream: Stream,
    /// As recorded, less its line end.
    pub text: String,
    /// The latest step when it was printed, if the row's step would date it too early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Step>,
}

/// A line of output, and the step that its first piece is tied to.
#[derive(Clone)]
pub(super) struct LineBytes {
    pub step: Step,
    /// The latest step of any thread by then.
    pub after: Step,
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
        let mut page = self.page(hits, |state, line| {
            let after = self.late_date(state, &line)?;
            let what = Printed { stream: line.stream, text: line.text(), after };
            Ok(PageRow { at: self.printer(state, line.step)?, what })
        })?;
        page.gaps.join(self.dropped_text());
        Ok(page)
    }

    /// A shared copy may have no strings, bytes or output.
    pub(super) fn dropped_text(&self) -> Gaps {
        let mut gaps = Gaps::default();
        if self.timeline.process().process.shared.as_ref().is_some_and(|it| it.lacks_text) {
            gaps.add(GapCause::Omitted, overlap(&self.steps(), &self.timeline.steps()));
        }
        gaps
    }

    /// Gives each line when it is complete.
    pub(super) fn lines(&self, mut give: impl FnMut(&LineBytes)) -> Result<()> {
        let mut open = Vec::<LineBytes>::new();
        // A last chunk may hold output and no step, so this is no scan of steps.
        for chunk in 0..self.timeline.process().chunks.len() {
            self.progress.reach(self.timeline.chunk_steps(chunk).start)?;
            for Write { step, after, stream, bytes } in output::dated_writes(self.timeline, chunk)?
            {
                for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                    let index = open.iter().position(|line| line.stream == stream);
                    let mut line = match index {
                        Some(index) => open.remove(index),
                        None => LineBytes { step, after, stream, bytes: Vec::new() },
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

    /// The step that a line came after, unless [`Self::printer`] dates it well enough. It does not
    /// where other threads ran meanwhile, or where a library printed between its callbacks.
    pub(super) fn late_date(&self, state: &mut State, line: &LineBytes) -> Result<Option<Step>> {
        if line.after != line.step {
            return Ok(Some(line.after));
        }
        state.seek(line.step.clamp(self.timeline.steps().start, self.timeline.last_step()))?;
        let is_late = state.event().leaves()
            && state.depth() > 1
            && (state.running().outside.is_some() || state.frame(1)?.native_callee()?.is_some());
        Ok(is_late.then_some(line.after))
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
