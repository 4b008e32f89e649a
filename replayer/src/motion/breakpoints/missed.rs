//! Where a move may have passed a step at which it should have stopped.

use std::ops::{ControlFlow, Range};

use ttd_format::Step;

use super::condition::Doubted;
use super::hits::{Hit, Hits, Tally};
use super::{Breakpoints, Trigger};
use crate::error::Result;
use crate::search::gaps::{GapCause, Gaps};
use crate::search::{Criterion, Direction, Progress};
use crate::state::State;

impl Breakpoints {
    /// For a move from `start` that ended at `end`, and was stopped only by one thread or by any.
    pub fn gaps_on(
        &self,
        start: Step,
        end: &State,
        thread: Option<u32>,
        progress: &Progress,
    ) -> Result<Gaps> {
        let after = |step: Step| Step(step.0 + 1);
        let passed =
            if start < end.step() { after(start)..after(end.step()) } else { end.step()..start };
        let mut gaps = Gaps::default();
        for each in self.all.iter().filter(|_| !passed.is_empty()) {
            let own = match &each.trigger {
                Trigger::Watch(watch) => {
                    let steps = start.min(end.step())..after(start.max(end.step()));
                    watch.gaps(end, steps, progress)?
                }
                Trigger::Lines(lines, Some(condition)) => {
                    // A `step` gets to its end with no search.
                    each.trigger.matches(end)?;
                    let is_counted = each.options.hits.is_some();
                    let thread = thread.filter(|_| each.is_plain());
                    let first = if is_counted { Step(0) } else { passed.start };
                    let doubted = Doubted { lines, condition, is_counted, thread };
                    doubts(&doubted, end, first..passed.end, progress)?
                }
                _ => continue,
            };
            gaps.join(own.of_breakpoint(each.shown.number));
        }
        Ok(gaps)
    }
}

fn doubts(
    criterion: &Doubted<'_>,
    state: &State,
    steps: Range<Step>,
    progress: &Progress,
) -> Result<Gaps> {
    let mut gaps = Gaps::default();
    if criterion.condition.doubtful_chunks().is_empty() {
        return Ok(gaps);
    }
    let mut hits =
        Hits { timeline: state.timeline(), criterion, tally: &mut Tally::default(), progress };
    let mut nearest = |direction| {
        hits.each(None, steps.clone(), direction, |hit: Hit| ControlFlow::Break(hit.step))
    };
    if let Some(first) = nearest(Direction::Forward)? {
        let last = nearest(Direction::Backward)?.unwrap_or(first);
        gaps.add(GapCause::Uncertain, first..Step(last.0 + 1));
    }
    Ok(gaps)
}
