//! What the following of an expression rested on, and from that, what it could not see.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use ttd_format::trace::Drift;
use ttd_format::{ObjectId, Step};

use super::contents::Contents;
use crate::error::Result;
use crate::search::gaps::{GapCause, Gaps, overlap};
use crate::store::Timeline;

/// For each object, steps that span all those at which it mattered.
type Spans = FxHashMap<ObjectId, Range<Step>>;

#[derive(Debug, Default)]
pub(super) struct Notes {
    /// Only some element of each was read.
    consulted: Spans,
    whole: Spans,
    obstacles: Vec<(GapCause, Range<Step>)>,
}

fn widen(spans: &mut Spans, object: ObjectId, steps: &Range<Step>) {
    if !steps.is_empty() {
        let span = spans.entry(object).or_insert(steps.clone());
        *span = span.start.min(steps.start)..span.end.max(steps.end);
    }
}

impl Notes {
    pub fn consult(&mut self, objects: &[ObjectId], steps: &Range<Step>) {
        objects.iter().for_each(|&object| widen(&mut self.consulted, object, steps));
    }

    pub fn follow(&mut self, contents: &Contents, steps: &Range<Step>) {
        contents.objects.iter().for_each(|&object| widen(&mut self.whole, object, steps));
        if contents.has_omissions {
            self.obstruct(GapCause::Omitted, steps.clone());
        }
        if contents.is_cut_off {
            self.obstruct(GapCause::Limit, steps.clone());
        }
    }

    pub fn obstruct(&mut self, cause: GapCause, steps: Range<Step>) {
        match self.obstacles.last_mut() {
            Some((last, span)) if *last == cause && span.end == steps.start => span.end = steps.end,
            _ => self.obstacles.push((cause, steps)),
        }
    }

    /// `bears` tells whether a drift of some of an object's items concerns what was read at a step.
    pub fn gaps(
        self,
        timeline: &Timeline,
        steps: &Range<Step>,
        mut bears: impl FnMut(&Drift, Step) -> Result<bool>,
    ) -> Result<Gaps> {
        let mut gaps = Gaps::default();
        if let Some(from) = timeline.process().unchecked_from {
            let unchecked = overlap(steps, &(from..timeline.steps().end));
            for span in self.consulted.values().chain(self.whole.values()) {
                gaps.add(GapCause::Uncertain, overlap(span, &unchecked));
            }
        }
        let mut partial = Vec::new();
        for chunk in 0..timeline.process().chunks.len() {
            let summary = timeline.summary(chunk);
            let Some(since) = summary.drift_since else { continue };
            let reach = overlap(steps, &(since..summary.end_step()));
            if reach.is_empty() || (self.consulted.is_empty() && self.whole.is_empty()) {
                continue;
            }
            let Ok(directory) = timeline.directory(chunk) else {
                // Damage hides which objects drifted.
                gaps.add(GapCause::Uncertain, reach);
                continue;
            };
            for drift in &directory.drifts {
                let doubted = overlap(steps, &(drift.since..drift.until));
                let during = |spans: &Spans| {
                    spans.get(&drift.object).map_or_default(|span| overlap(span, &doubted))
                };
                gaps.add(GapCause::Uncertain, during(&self.whole));
                match during(&self.consulted) {
                    span if span.is_empty() => {}
                    span if (drift.start, drift.end) == (0, u32::MAX) => {
                        gaps.add(GapCause::Uncertain, span);
                    }
                    span => partial.push((span, *drift)),
                }
            }
        }
        // A state moves forwards far more cheaply.
        partial.sort_by_key(|(span, _)| span.end);
        for (span, drift) in partial {
            // An entry that unrecorded code added is there only once it has been noticed.
            let noticed = drift.until.min(timeline.last_step());
            if bears(&drift, Step(span.end.0 - 1))? || bears(&drift, noticed)? {
                gaps.add(GapCause::Uncertain, span);
            }
        }
        for (cause, span) in self.obstacles {
            gaps.add(cause, overlap(&span, steps));
        }
        Ok(gaps)
    }
}

/// The notes of a search whose chunks are read side by side. They may reach past its last step.
#[derive(Debug, Default)]
pub(crate) struct Coverage(Mutex<Notes>);

impl Coverage {
    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn absorb(&self, more: Notes) {
        let notes = &mut *self.notes();
        more.consulted.iter().for_each(|(&id, span)| widen(&mut notes.consulted, id, span));
        more.whole.iter().for_each(|(&id, span)| widen(&mut notes.whole, id, span));
        more.obstacles.into_iter().for_each(|(cause, span)| notes.obstruct(cause, span));
    }
}
