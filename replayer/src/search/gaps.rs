//! What a search could not see. Every answer that may lack a stop or a row carries these.

use std::ops::Range;

use serde::Serialize;
use ttd_format::trace::Exit;
use ttd_format::{Ending, Step};

use crate::store::Timeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    /// The run's oldest steps are not in the trace.
    Dropped,
    /// Damage took these steps.
    Lost,
    /// The run went on after the trace's last step.
    CutShort,
    /// Unrecorded code may have changed a value that the search read.
    Uncertain,
    /// Part of such a value was not recorded.
    Omitted,
    /// A label stands for part of a text.
    Redacted,
    /// Only running the program's code would give the value.
    NeedsCode,
    /// There was more than a search follows.
    Limit,
    /// A variable held something else than when the question was put.
    Rebound,
    /// The trace has no bytecode by which to tell one handler from another.
    NoBytecode,
}

/// Steps among which a search may have missed something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub cause: GapCause,
    pub first: Step,
    pub last: Step,
    /// The breakpoint or watch that it concerns, if only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breakpoint: Option<u32>,
    /// The variable that was rebound.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Gaps that differ only in their steps are one, which spans them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Gaps(Vec<Gap>);

/// The steps that are in both.
pub(crate) fn overlap(one: &Range<Step>, other: &Range<Step>) -> Range<Step> {
    one.start.max(other.start)..one.end.min(other.end)
}

pub(crate) fn only(step: Step) -> Range<Step> {
    step..Step(step.0.saturating_add(1))
}

impl Gaps {
    /// Those of `steps` that the trace does not hold. They may reach past either of its ends.
    pub(crate) fn not_held(timeline: &Timeline, steps: Range<Step>) -> Self {
        let (mut gaps, held) = (Self::default(), timeline.steps());
        gaps.add(GapCause::Dropped, overlap(&steps, &(Step(0)..held.start)));
        let inner = overlap(&steps, &held);
        let mut next = inner.start;
        for (_, part) in timeline.chunks_in(inner.clone()) {
            gaps.add(GapCause::Lost, next..part.start);
            next = part.end;
        }
        gaps.add(GapCause::Lost, next..inner.end);
        if steps.end > held.end && is_cut_short(timeline) {
            gaps.add(GapCause::CutShort, only(timeline.last_step()));
        }
        gaps
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Gap> {
        self.0.iter()
    }

    /// No steps make no gap.
    pub(crate) fn add(&mut self, cause: GapCause, steps: Range<Step>) {
        self.add_named(cause, steps, None);
    }

    pub(crate) fn add_named(&mut self, cause: GapCause, steps: Range<Step>, name: Option<String>) {
        if !steps.is_empty() {
            let (first, last) = (steps.start, Step(steps.end.0 - 1));
            self.insert(Gap { cause, first, last, breakpoint: None, name });
        }
    }

    pub(crate) fn join(&mut self, other: Self) {
        other.0.into_iter().for_each(|gap| self.insert(gap));
    }

    pub(crate) fn of_breakpoint(mut self, number: u32) -> Self {
        self.0.iter_mut().for_each(|gap| gap.breakpoint = Some(number));
        self
    }

    fn insert(&mut self, gap: Gap) {
        let is_alike = |it: &&mut Gap| {
            (it.cause, it.breakpoint, &it.name) == (gap.cause, gap.breakpoint, &gap.name)
        };
        match self.0.iter_mut().find(is_alike) {
            Some(it) => (it.first, it.last) = (it.first.min(gap.first), it.last.max(gap.last)),
            None => self.0.push(gap),
        }
    }
}

fn is_cut_short(timeline: &Timeline) -> bool {
    let process = timeline.process();
    timeline.lacks_end()
        || process.fault.is_some()
        || process.ending == Some(Ending::GaveUp)
        || matches!(process.exit, Some(Exit::Outlived | Exit::Unseen(_)))
}
