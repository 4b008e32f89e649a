//! Where two runs part, and the differing values that lead there.
//!
//! `align` matches the steps of the runs, and `explain`, which imports it, chooses one difference
//! and follows it back. This folder's own files pair the processes and put the answer together.
//! Pairs are arrays, indexed by a side: 0 for the good run and 1 for the bad.

mod align;
mod explain;
mod process;

use std::cmp::Reverse;
use std::sync::Arc;

use ttd_format::trace::Trace;

use crate::error::{Error, Result};
use crate::search::Progress;
use crate::store::Timeline;
use align::both;
pub use explain::{
    Aside, Clue, Diff, Does, Finding, Next, Origin, Outcome, OutcomeKind, Parting, Point, SIDES,
};

/// The pairs of processes that are compared unless one is named.
const MAX_PROCESSES: usize = 64;

impl Diff {
    /// Compares the processes with these numbers. Otherwise it compares all in order, and answers
    /// for the pair that tells the most.
    pub fn of(
        traces: [&Arc<Trace>; 2],
        chosen: Option<[u32; 2]>,
        progress: &Progress,
    ) -> Result<Self> {
        let compare = |numbers: [u32; 2]| {
            let timelines = both(|side| Timeline::new(traces[side], Some(numbers[side])))?;
            process::compare(&timelines, progress)
        };
        if let Some(numbers) = chosen {
            return compare(numbers);
        }
        let numbers = traces.map(|trace| {
            let running = trace.processes().iter().filter(|info| !info.steps().is_empty());
            Vec::from_iter(running.map(|info| info.id.0))
        });
        let pairs = numbers[0].iter().zip(&numbers[1]).take(MAX_PROCESSES);
        let mut all =
            pairs.map(|(&ours, &theirs)| compare([ours, theirs])).collect::<Result<Vec<_>>>()?;
        let best = most_telling(all.iter().map(Symptoms::of)).ok_or(Error::NoSteps)?;
        let mut diff = all.remove(best);
        if best > 0 && all.len() > 1 && !diff.same {
            let note = "Child processes are paired in the order of their start, which is a guess \
                        if a pool dealt out their jobs.";
            diff.notes.push(note.into());
        }
        diff.note_other_processes(&all, numbers.each_ref().map(Vec::len));
        Ok(diff)
    }

    fn note_other_processes(&mut self, others: &[Self], [ours, theirs]: [usize; 2]) {
        let differing = others.iter().filter(|other| !other.same);
        let differing = Vec::from_iter(
            differing.map(|it| format!("{},{}", it.runs[0].process, it.runs[1].process)),
        );
        if !differing.is_empty() {
            self.same = false;
            self.notes.push(format!(
                "Other processes differ too: see --process {}.",
                differing.join(" or ")
            ));
        }
        if ours != theirs {
            self.same = false;
            self.notes.push(format!(
                "Processes that ran recorded code: {ours} in the good run, {theirs} in the bad."
            ));
        }
        if ours.min(theirs) > MAX_PROCESSES {
            self.notes.push(format!("Only the first {MAX_PROCESSES} processes were compared."));
        }
    }
}

/// What the comparison of one pair of processes shows.
#[derive(Clone, Copy, Default)]
struct Symptoms {
    differs: bool,
    has_headline: bool,
    /// They part, and one raises there or dies of an exception.
    raises: bool,
    /// One ends where the other makes another call.
    runs_out_of_calls: bool,
}

impl Symptoms {
    fn of(diff: &Diff) -> Self {
        let does =
            |wanted| diff.parting.iter().flat_map(|it| &it.next).any(|next| next.does == wanted);
        let mut crashes = diff.runs.iter().filter_map(|run| run.crash.as_ref());
        Self {
            differs: !diff.same,
            has_headline: diff.parting.is_some() || diff.outcome.is_some(),
            raises: diff.parting.is_some()
                && (does(Does::Raise) || crashes.any(|it| it.exception.is_some())),
            runs_out_of_calls: does(Does::End) && does(Does::Call),
        }
    }
}

/// The index of the pair of processes to answer for. All but the first are children.
fn most_telling(pairs: impl IntoIterator<Item = Symptoms>) -> Option<usize> {
    let rank = |&(index, it): &(usize, Symptoms)| {
        // A child's exception is more likely the reason for its parent's than the other way round.
        let is_raising_child = index > 0 && it.raises;
        // A pool's worker may simply have been dealt fewer jobs.
        let is_idle = index > 0 && it.runs_out_of_calls;
        (is_raising_child, it.has_headline && !is_idle, it.differs && !is_idle, Reverse(index))
    };
    pairs.into_iter().enumerate().max_by_key(rank).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAME: Symptoms =
        Symptoms { differs: false, has_headline: false, raises: false, runs_out_of_calls: false };
    const DIFFERS: Symptoms = Symptoms { differs: true, ..SAME };
    const HEADLINE: Symptoms = Symptoms { has_headline: true, ..DIFFERS };
    const RAISES: Symptoms = Symptoms { raises: true, ..HEADLINE };
    const FEWER_JOBS: Symptoms = Symptoms { runs_out_of_calls: true, ..HEADLINE };

    #[test]
    fn a_child_that_raises_comes_before_its_parent() {
        assert_eq!(most_telling([RAISES, HEADLINE, RAISES, RAISES]), Some(2));
    }

    #[test]
    fn otherwise_the_first_pair_with_a_headline_answers() {
        assert_eq!(most_telling([DIFFERS, HEADLINE, HEADLINE]), Some(1));
        assert_eq!(most_telling([SAME, SAME, DIFFERS]), Some(2));
        assert_eq!(most_telling([SAME, SAME]), Some(0));
    }

    #[test]
    fn fewer_jobs_count_only_in_the_first_process() {
        assert_eq!(most_telling([SAME, FEWER_JOBS]), Some(0));
        assert_eq!(most_telling([FEWER_JOBS, HEADLINE]), Some(0));
    }
}
