//! Where two runs part, and the differing values that lead there.
//!
//! Each run becomes a stream of moves between statements and functions, named by their source. The
//! streams are aligned, one parting is chosen, and `why` is followed back from it in both runs.
//! Pairs are arrays, indexed by a side: 0 for the good run and 1 for the bad.

mod align;
mod answer;
mod apart;
mod beats;
mod causes;
mod comprehensions;
mod ending;
mod excerpt;
mod headline;
mod onset;
mod pairs;
mod parting;
mod path;
mod printed;
mod runs;
mod start;
mod symbols;
mod trail;
mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::meta::Shared;
use ttd_format::trace::Trace;

use crate::analysis::info::Process;
use crate::error::{Error, Result, refuse};
use crate::search::Progress;
use crate::state::State;
use crate::store::Timeline;
pub use answer::*;
use causes::Causes;
use runs::Runs;
use symbols::Symbols;

/// The pairs of processes that are compared unless one is named.
const MAX_PROCESSES: usize = 64;

fn both<T>(mut each: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    Ok([each(0)?, each(1)?])
}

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
            Self::of_processes(&timelines, progress)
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
        // A child's exception is more likely the reason for its parent's than the other way round.
        let weight = |(position, diff): &(usize, &Self)| {
            let does = |wanted| {
                diff.parting.iter().flat_map(|it| &it.next).any(|next| next.does == wanted)
            };
            let mut crashes = diff.runs.iter().filter_map(|run| run.crash.as_ref());
            let raises = does(Does::Raise) || crashes.any(|it| it.exception.is_some());
            let (is_child, is_parted) = (*position > 0, diff.parting.is_some());
            // A pool's worker may simply have been dealt fewer jobs.
            let is_idle = is_child && does(Does::End) && does(Does::Call);
            (
                raises && is_parted && is_child,
                (is_parted || diff.outcome.is_some()) && !is_idle,
                !diff.same && !is_idle,
                std::cmp::Reverse(*position),
            )
        };
        let best = all.iter().enumerate().max_by_key(weight).ok_or(Error::NoSteps)?.0;
        let mut diff = all.remove(best);
        let others = all.iter().filter(|other| !other.same);
        let others = Vec::from_iter(
            others.map(|it| format!("{},{}", it.runs[0].process, it.runs[1].process)),
        );
        if !others.is_empty() {
            diff.same = false;
            diff.notes.push(format!(
                "Other processes differ too: see --process {}.",
                others.join(" or ")
            ));
        }
        let [ours, theirs] = numbers.each_ref().map(Vec::len);
        if ours != theirs {
            diff.same = false;
            diff.notes.push(format!(
                "Processes that ran recorded code: {ours} in the good run, {theirs} in the bad."
            ));
        }
        if ours.min(theirs) > MAX_PROCESSES {
            diff.notes.push(format!("Only the first {MAX_PROCESSES} processes were compared."));
        }
        Ok(diff)
    }

    fn of_processes(timelines: &[Arc<Timeline>; 2], progress: &Progress) -> Result<Self> {
        if timelines.iter().any(|timeline| timeline.steps().is_empty()) {
            return Err(Error::NoSteps);
        }
        let is_copy_that = |lacks: fn(&Shared) -> bool| {
            timelines.iter().filter_map(|it| it.process().process.shared.as_ref()).any(lacks)
        };
        let has_sources = !is_copy_that(|it| it.lacks_sources);
        let symbols = timelines.each_ref().map(|timeline| Symbols::new(timeline, has_sources));
        let Some(start) = start::common_start(&symbols, progress)? else {
            refuse!(
                NotRecorded,
                "the oldest steps were dropped, and no step was found that both traces still hold"
            );
        };
        let failures = both(|side| ending::failure(&timelines[side], progress))?;
        let runs = Runs::align(&symbols, start, &failures, progress)?;
        let mut causes = Causes::new(&runs);
        let mut diff = Self {
            same: false,
            runs: both(|side| Process::of(timelines[side].trace(), timelines[side].process()))?,
            parting: None,
            outcome: None,
            clues: Vec::new(),
            asides: Vec::new(),
            other_partings: 0,
            changed_files: Vec::new(),
            notes: Vec::new(),
        };
        let is_cut = timelines.each_ref().map(|timeline| ending::is_cut_short(timeline));
        let fork = headline::decisive(&runs, &failures)?;
        if let Some(fork) = &fork {
            let (parting, clues) = causes.of_parting(fork)?;
            (diff.parting, diff.clues) = (Some(parting), clues);
        } else {
            let is_partial = is_cut.contains(&true);
            let mut explained = match is_partial {
                true => None,
                false => headline::last_value(&runs, &mut causes, &failures)?,
            };
            if is_copy_that(|it| it.lacks_text) {
                diff.notes.push("A trace lacks its texts, so output was not compared.".into());
            } else if explained.is_none() {
                let printed = printed::compare(&runs, start, is_partial)?;
                if printed.has_secrets {
                    diff.notes.push("Redacted parts of the output were not compared.".into());
                }
                if let Some(mismatch) = printed.mismatch {
                    if mismatch.weight == printed::Weight::Noise {
                        diff.notes.push(
                            "The output differs only in what look like times, addresses or paths."
                                .into(),
                        );
                    }
                    explained = Some(headline::output(&runs, &mut causes, &mismatch)?);
                }
            }
            if let Some((outcome, clues)) = explained {
                (diff.outcome, diff.clues) = (Some(outcome), clues);
            }
        }
        (diff.asides, diff.other_partings) = headline::asides(&runs, &mut causes, fork.as_ref())?;
        let lanes = lane_notes(&runs)?;
        let ending = |run: &Process| (run.status, run.signal, run.crash.is_some());
        diff.same = diff.parting.is_none()
            && diff.outcome.is_none()
            && diff.other_partings == 0
            && lanes.is_empty()
            && (is_cut.contains(&true) || ending(&diff.runs[0]) == ending(&diff.runs[1]));
        diff.notes.extend(lanes);
        let scripts = both(|side| {
            let state = State::new(&timelines[side], start[side])?;
            Ok(state.top()?.code.file.rsplit('/').next().unwrap_or_default().to_owned())
        })?;
        if scripts[0] != scripts[1] && !diff.same {
            diff.notes.push("The runs start in different files; are they of one program?".into());
        }
        if let [good @ (1..), bad] = start.map(|step| step.0) {
            diff.notes.push(format!(
                "Earlier steps were dropped. The comparison starts at steps {good} and {bad}, which look most alike."
            ));
        }
        for side in (0..2).filter(|&side| is_cut[side]) {
            diff.notes.push(format!(
                "The {} trace stops before its run did; the rest was not compared.",
                SIDES[side]
            ));
        }
        if !has_sources {
            diff.notes.push("A trace lacks its sources, so lines were matched by number.".into());
        }
        diff.changed_files = changed_files(timelines.each_ref().map(|it| it.trace()));
        Ok(diff)
    }
}

/// The threads and tasks that differ in ways that no parting shows.
fn lane_notes(runs: &Runs<'_>) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for (side, name) in SIDES.iter().enumerate() {
        if let Some(step) = runs.unmatched(side).next() {
            let (count, state) =
                (runs.unmatched(side).count(), State::new(runs.timeline(side), step)?);
            let function = &state.top()?.code.qualname;
            notes.push(format!(
                "Threads or tasks that only the {name} run has: {count}, the first in {function} at step {step}."
            ));
        }
    }
    if let count @ 1.. = runs.couples.iter().filter(|couple| couple.alignment.is_none()).count() {
        notes.push(format!("Further threads or tasks that take different paths: {count}."));
    }
    Ok(notes)
}

fn changed_files(traces: [&Arc<Trace>; 2]) -> Vec<String> {
    let sources = traces.map(|trace| {
        let mut sources = FxHashMap::<_, BTreeSet<_>>::default();
        for (code, hash) in trace.codes().filter_map(|code| Some((code, code.source?))) {
            sources.entry(&code.module).or_default().insert((hash, &code.file));
        }
        sources
    });
    let changed = sources[0].iter().flat_map(|(module, ours)| {
        let theirs = sources[1].get(module);
        ours.iter()
            .filter(move |it| theirs.is_some_and(|all| all.iter().all(|other| other.0 != it.0)))
    });
    Vec::from_iter(BTreeSet::from_iter(changed.map(|(_, file)| (*file).clone())))
}
