//! A breakpoint's condition, and the steps at which it rested on an uncertain value.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use ttd_format::trace::{Directory, Summary};
use ttd_format::{CodeId, Step};

use super::{LineInstructions, StopDetail};
use crate::error::Result;
use crate::eval::{Expression, Prefilter};
use crate::search::Criterion;
use crate::state::State;
use crate::store::{BareStep, Event, Timeline};

pub(crate) struct Condition {
    pub(super) expression: Expression,
    prefilters: FxHashMap<CodeId, Prefilter>,
    /// The first step of each chunk in which it has been seen to rest on an uncertain value. A
    /// search runs past its stop, so the steps that a move passed are picked out afterwards.
    doubtful_chunks: Mutex<BTreeSet<Step>>,
}

impl Condition {
    pub fn new(timeline: &Timeline, lines: &LineInstructions, expression: Expression) -> Self {
        let prefilter = |&id| Some((id, expression.prefilter(timeline.code(id).ok()?)?));
        let prefilters = lines.sites.keys().filter_map(prefilter).collect();
        Self { prefilters, expression, doubtful_chunks: Mutex::default() }
    }

    /// `Some` if the step is one to stop at. A condition that fails is a reason to stop.
    #[inline]
    pub(super) fn fires(&self, state: &State) -> Option<Option<StopDetail>> {
        if self.is_ruled_out(state) { None } else { self.holds(state) }
    }

    #[inline]
    fn is_ruled_out(&self, state: &State) -> bool {
        self.prefilters.get(&state.code_id()).is_some_and(|prefilter| prefilter.rules_out(state))
    }

    fn holds(&self, state: &State) -> Option<Option<StopDetail>> {
        match self.verdict(state) {
            Ok((truth, is_uncertain)) => {
                if is_uncertain {
                    self.doubtful_chunks().insert(state.chunk.steps.start);
                }
                truth.then(|| is_uncertain.then_some(StopDetail::ConditionUncertain))
            }
            Err(error) => Some(Some(StopDetail::ConditionFailed(error.to_string()))),
        }
    }

    /// Its truth, and whether that is uncertain.
    fn verdict(&self, state: &State) -> Result<(bool, bool)> {
        let (truth, marks) = self.expression.evaluate(&state.top()?)?.marked_truth(state)?;
        Ok((truth, marks.uncertain))
    }

    pub(super) fn doubtful_chunks(&self) -> MutexGuard<'_, BTreeSet<Step>> {
        self.doubtful_chunks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The steps at which a condition may have come out wrong, with nothing to show for it.
pub(super) struct Doubted<'a> {
    pub lines: &'a LineInstructions,
    pub condition: &'a Condition,
    /// Also where it was true, since that shifts the count of hits.
    pub is_counted: bool,
    pub thread: Option<u32>,
}

impl Criterion for Doubted<'_> {
    fn may_match(&self, summary: &Summary, _: &Directory) -> bool {
        self.condition.doubtful_chunks().contains(&summary.first_step)
    }

    fn may_stop(&self, step: BareStep) -> bool {
        step.event == Event::Line && step.at.is_some_and(|at| self.lines.has(step.code, at))
    }

    fn matches(&self, state: &State) -> Result<bool> {
        let is_doubted =
            |(truth, is_uncertain): (bool, bool)| is_uncertain && (self.is_counted || !truth);
        Ok(state.line_start().is_some_and(|at| self.lines.has(state.code_id(), at))
            && self.thread.is_none_or(|thread| thread == state.thread())
            && !self.condition.is_ruled_out(state)
            && self.condition.verdict(state).is_ok_and(is_doubted))
    }
}
