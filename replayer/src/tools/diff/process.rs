//! The comparison of one pair of processes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::Step;
use ttd_format::meta::Shared;
use ttd_format::trace::Trace;

use super::align::{self, Runs, Symbols, both};
use super::explain::headline::{self, Explained};
use super::explain::printed::{self, MismatchRank};
use super::explain::{Diff, Explainer, SIDES};
use crate::analysis::info::Process;
use crate::error::{Error, Result, refuse};
use crate::search::Progress;
use crate::state::State;
use crate::store::Timeline;

pub fn compare(timelines: &[Arc<Timeline>; 2], progress: &Progress) -> Result<Diff> {
    if timelines.iter().any(|timeline| timeline.steps().is_empty()) {
        return Err(Error::NoSteps);
    }
    let is_copy_that = |lacks: fn(&Shared) -> bool| {
        timelines.iter().filter_map(|it| it.process().process.shared.as_ref()).any(lacks)
    };
    let has_sources = !is_copy_that(|it| it.lacks_sources);
    let symbols = timelines.each_ref().map(|timeline| Symbols::new(timeline, has_sources));
    let Some(start) = align::common_start(&symbols, progress)? else {
        refuse!(
            NotRecorded,
            "the oldest steps were dropped, and no step was found that both traces still hold"
        );
    };
    let failures = both(|side| align::failure(&timelines[side], progress))?;
    let runs = Runs::align(&symbols, start, &failures, progress)?;
    let mut explainer = Explainer::new(&runs);
    let mut diff = Diff {
        same: false,
        runs: both(|side| Process::of(timelines[side].trace(), timelines[side].process()))?,
        parting: None,
        outcome: None,
        clues: Vec::new(),
        asides: Vec::new(),
        other_partings: 0,
        changed_files: changed_files(timelines.each_ref().map(|it| it.trace())),
        notes: Vec::new(),
    };
    let is_cut = timelines.each_ref().map(|timeline| align::is_cut_short(timeline));
    let is_partial = is_cut.contains(&true);
    let parted_at = headline::decisive_parting(&runs, &failures)?;
    if let Some(parted_at) = &parted_at {
        let (parting, clues) = explainer.parting_with_clues(parted_at)?;
        (diff.parting, diff.clues) = (Some(parting), clues);
    } else {
        let mut explained = match is_partial {
            true => None,
            false => headline::last_value(&mut explainer, &failures)?,
        };
        if is_copy_that(|it| it.lacks_text) {
            diff.notes.push("A trace lacks its texts, so output was not compared.".into());
        } else if explained.is_none() {
            explained = differing_output(&mut explainer, start, is_partial, &mut diff.notes)?;
        }
        if let Some((outcome, clues)) = explained {
            (diff.outcome, diff.clues) = (Some(outcome), clues);
        }
    }
    (diff.asides, diff.other_partings) = headline::asides(&mut explainer, parted_at.as_ref())?;
    let flows = flow_notes(&runs)?;
    diff.same = diff.parting.is_none()
        && diff.outcome.is_none()
        && diff.other_partings == 0
        && flows.is_empty()
        && (is_partial || end_alike(&diff.runs));
    diff.notes.extend(flows);
    if start_in_different_files(timelines, start)? && !diff.same {
        diff.notes.push("The runs start in different files; are they of one program?".into());
    }
    if !diff.same && both(|side| has_greenlets(&timelines[side]))?.contains(&true) {
        let note = "A thread's greenlets count as one path, so a parting may be only a switch.";
        diff.notes.push(note.into());
    }
    diff.notes.extend(incomplete_trace_notes(start, is_cut, has_sources));
    Ok(diff)
}

fn differing_output(
    explainer: &mut Explainer<'_, '_>,
    start: [Step; 2],
    is_partial: bool,
    notes: &mut Vec<String>,
) -> Result<Option<Explained>> {
    let printed = printed::compare(explainer.runs, start, is_partial)?;
    if printed.has_secrets {
        notes.push("Redacted parts of the output were not compared.".into());
    }
    let Some(mismatch) = printed.mismatch else { return Ok(None) };
    if mismatch.rank == MismatchRank::Noise {
        notes.push("The output differs only in what look like times, addresses or paths.".into());
    }
    headline::output(explainer, &mismatch).map(Some)
}

fn end_alike(runs: &[Process; 2]) -> bool {
    let [ours, theirs] = runs.each_ref().map(|run| (run.status, run.signal, run.crash.is_some()));
    ours == theirs
}

fn start_in_different_files(timelines: &[Arc<Timeline>; 2], start: [Step; 2]) -> Result<bool> {
    let [ours, theirs] = both(|side| {
        let state = State::new(&timelines[side], start[side])?;
        Ok(state.top()?.code.file.rsplit('/').next().unwrap_or_default().to_owned())
    })?;
    Ok(ours != theirs)
}

fn has_greenlets(timeline: &Timeline) -> Result<bool> {
    let mut strands = FxHashMap::default();
    for chunk in 0..timeline.process().chunks.len() {
        for &(strand, thread) in &timeline.directory(chunk)?.strands {
            if *strands.entry(thread).or_insert(strand) != strand {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn incomplete_trace_notes(start: [Step; 2], is_cut: [bool; 2], has_sources: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if let [good @ (1..), bad] = start.map(|step| step.0) {
        notes.push(format!(
            "Earlier steps were dropped. The comparison starts at steps {good} and {bad}, which look most alike."
        ));
    }
    for (name, _) in SIDES.iter().zip(is_cut).filter(|&(_, is_cut)| is_cut) {
        notes
            .push(format!("The {name} trace stops before its run did; the rest was not compared."));
    }
    if !has_sources {
        notes.push("A trace lacks its sources, so lines were matched by number.".into());
    }
    notes
}

/// The threads and tasks that differ in ways that no parting shows.
fn flow_notes(runs: &Runs<'_>) -> Result<Vec<String>> {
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
    if let count @ 1.. = runs.pairs.iter().filter(|pair| pair.alignment.is_none()).count() {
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
