//! Chooses, among all that differs between two processes, what decides how they end.

use rustc_hash::FxHashMap;
use ttd_format::Step;
use ttd_format::trace::Exit;

use super::answer::{Aside, Clue, Finding, Outcome, OutcomeKind, Point};
use super::excerpt;
use super::explainer::Explainer;
use super::printed::Mismatch;
use super::trail::clue;
use super::values::{Verdict, compare};
use crate::error::Result;
use crate::state::State;
use crate::store::{Event, Value};
use crate::tools::diff::align::{
    Counterpart, Divergence, FlowPair, PartingPosition, Runs, both, is_cut_short,
};

const MAX_ASIDES: usize = 3;
/// How many of the latest divergences with an exception are looked into.
const MAX_UNWOUND: usize = 200;

/// The parting that a failure comes after, or else one from which the runs never recover.
pub fn decisive_parting(
    runs: &Runs<'_>,
    failures: &[Option<State>; 2],
) -> Result<Option<PartingPosition>> {
    if let Some(parted_at) = parting_at_failure(runs, failures)? {
        return Ok(Some(parted_at));
    }
    Ok(last_parting_with_escape(runs)?.or_else(|| lasting_parting(runs)))
}

/// The parting that is still open at a failure, or else the raise that only one run fails with.
fn parting_at_failure(
    runs: &Runs<'_>,
    failures: &[Option<State>; 2],
) -> Result<Option<PartingPosition>> {
    let mut lone_raise = None;
    for side in [1, 0] {
        let Some(state) = &failures[side] else { continue };
        let Some(position) = runs.paths[side].position(state)? else { continue };
        match (runs.counterpart_of(side, position), runs.counterpart_of(side, position.next())) {
            (Counterpart::Parted(at), _) | (_, Counterpart::Parted(at)) => return Ok(Some(at)),
            // Both go on to one `finally` block, or to the end of one `with`.
            (Counterpart::Shared(positions), _)
                if failures[1 - side].is_none()
                    && state.event() == Event::Raise
                    && !raises_system_exit(state)? =>
            {
                lone_raise = Some(PartingPosition::after(positions));
            }
            _ => {}
        }
    }
    Ok(lone_raise)
}

fn raises_system_exit(state: &State) -> Result<bool> {
    let raised = state.operand()?.map(|raised| state.view(&raised)).transpose()?;
    Ok(raised.is_some_and(|view| view.type_name() == "SystemExit"))
}

fn last_parting_with_escape(runs: &Runs<'_>) -> Result<Option<PartingPosition>> {
    let unwound = runs.divergences().filter(|(_, it)| it.unwound != [None; 2]);
    for (pair, divergence) in Vec::from_iter(unwound).into_iter().rev().take(MAX_UNWOUND) {
        if escapes(runs, divergence)? {
            return Ok(Some(PartingPosition::of(pair, divergence)));
        }
    }
    Ok(None)
}

fn lasting_parting(runs: &Runs<'_>) -> Option<PartingPosition> {
    let lasting = runs.divergences().find(|(pair, it)| is_lasting(runs, pair, it));
    lasting.map(|(pair, divergence)| PartingPosition::of(pair, divergence))
}

/// Whether an exception leaves recorded code in one run only, as that of a test or a thread does.
fn escapes(runs: &Runs<'_>, divergence: &Divergence) -> Result<bool> {
    let exits = [0, 1].map(|side| runs.timeline(side).process().exit);
    for (side, step) in divergence.unwound.iter().enumerate() {
        let Some(step) = *step else { continue };
        let state = State::new(runs.timeline(side), step)?;
        let frame = state.top()?;
        let has_failed = exits[side] != exits[1 - side] && exits[side] != Some(Exit::Status(0));
        let is_outermost = state.depth() == 1 && !frame.is_resumable();
        if is_outermost
            || (has_failed && (state.depth() == 1 || !frame.unrecorded_callers()?.is_empty()))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether main flows part for good. Another flow may simply still be running when the program ends.
fn is_lasting(runs: &Runs<'_>, pair: &FlowPair, divergence: &Divergence) -> bool {
    Some(pair.flows[0]) == runs.paths[0].main()
        && !divergence.rejoins
        && !is_end_of_trace(runs, divergence)
}

/// Whether all that happened is that one trace stops.
fn is_end_of_trace(runs: &Runs<'_>, divergence: &Divergence) -> bool {
    (0..2).any(|side| divergence.first[side].is_none() && is_cut_short(runs.timeline(side)))
}

/// The partings other than `headline` and those among the clues, by kind, and how many there are.
pub fn asides(
    explainer: &mut Explainer<'_, '_>,
    headline: Option<&PartingPosition>,
) -> Result<(Vec<Aside>, u64)> {
    let runs = explainer.runs;
    let alignments = runs.pairs.iter().filter_map(|pair| pair.alignment.as_ref());
    let mut count: u64 = alignments.map(|alignment| alignment.count).sum();
    let (mut asides, mut kinds) = (Vec::<Aside>::new(), FxHashMap::default());
    for (pair, divergence) in runs.divergences() {
        let parted_at = PartingPosition::of(pair, divergence);
        if headline.is_some_and(|it| parted_at.is_at_or_after(it))
            || explainer.has_followed(&parted_at)
            || is_end_of_trace(runs, divergence)
        {
            count -= 1;
            continue;
        }
        let mut kind = divergence.first.map(|first| first.map(|symbol| symbol.0));
        kind.sort_unstable();
        if let Some(aside) =
            kinds.get(&kind).and_then(|&position| asides.get_mut::<usize>(position))
        {
            aside.times += 1;
        } else if asides.len() < MAX_ASIDES {
            kinds.insert(kind, asides.len());
            let (parting, _) = explainer.parting(&parted_at)?;
            asides.push(Aside { parting, times: 1, rejoins: divergence.rejoins });
        }
    }
    Ok((asides, count))
}

pub type Explained = (Outcome, Vec<Clue>);

/// What the runs raise in the end, or else return, if one statement gives each another value.
pub fn last_value(
    explainer: &mut Explainer<'_, '_>,
    failures: &[Option<State>; 2],
) -> Result<Option<Explained>> {
    let Some((kind, states)) = last_steps(explainer.runs, failures)? else { return Ok(None) };
    let [Some(ours), Some(theirs)] = both(|side| states[side].operand())? else { return Ok(None) };
    let Verdict::Differs(difference) = compare([&ours, &theirs], states.each_ref(), "")? else {
        return Ok(None);
    };
    let held = [(ours, states[0].fork().into()), (theirs, states[1].fork().into())];
    let values = excerpt::differing(held.each_ref(), &difference)?.map(Some);
    let at = both(|side| Point::of(&states[side].top()?).map(Some))?;
    let moments = explainer.moments(states.each_ref(), false)?;
    Ok(Some((Outcome { kind, at, values }, explainer.statement_clues(&moments)?)))
}

/// The steps at which the runs raise or return for the last time.
fn last_steps(
    runs: &Runs<'_>,
    failures: &[Option<State>; 2],
) -> Result<Option<(OutcomeKind, [State; 2])>> {
    let states = match failures {
        [Some(ours), Some(theirs)] => Some([ours.fork(), theirs.fork()]),
        [Some(ours), None] => shared_exit(runs, 0, ours)?.map(|theirs| [ours.fork(), theirs]),
        [None, Some(theirs)] => shared_exit(runs, 1, theirs)?.map(|ours| [ours, theirs.fork()]),
        [None, None] => {
            let last = |side| State::new(runs.timeline(side), runs.timeline(side).last_step());
            return Ok(Some((OutcomeKind::Result, both(last)?)));
        }
    };
    Ok(states.map(|states| (OutcomeKind::Exception, states)))
}

/// The other run's last step in the statement at which `side` fails. It may have called `sys.exit`
/// there too, with a status of 0, which is no failure.
fn shared_exit(runs: &Runs<'_>, side: usize, failure: &State) -> Result<Option<State>> {
    let Counterpart::Shared(positions) = runs.counterpart(side, failure)? else { return Ok(None) };
    let other = 1 - side;
    let Some((Step(step @ 1..), _)) = runs.paths[other].transition(positions[other].next())? else {
        return Ok(None);
    };
    State::new(runs.timeline(other), Step(step - 1)).map(Some)
}

pub fn output(explainer: &mut Explainer<'_, '_>, mismatch: &Mismatch) -> Result<Explained> {
    let (runs, Mismatch { stream, number, lines, .. }) = (explainer.runs, mismatch);
    let texts = lines.each_ref().map(|line| {
        line.as_ref().map(|it| Value::Str(String::from_utf8_lossy(&it.text).as_bytes().into()))
    });
    let values = [0, 1].map(|side| {
        let ours = texts[side].as_ref()?;
        let theirs = texts[1 - side].clone().unwrap_or(Value::Str([].into()));
        Some(excerpt::around(ours, &theirs, runs.timeline(side).unicode()))
    });
    let states = both(|side| {
        let step = lines[side].as_ref().map(|line| line.step);
        let step = step.filter(|&step| runs.timeline(side).chunk_of(step).is_ok());
        step.map(|step| State::new(runs.timeline(side), step)).transpose()
    })?;
    let at = both(|side| {
        let Some(state) = &states[side] else { return Ok(None) };
        Point::of(&super::parting::frame_after(state)?.map_or_else(|| state.top(), Ok)?).map(Some)
    })?;
    let counterparts = both(|side| {
        states[side].as_ref().map_or(Ok(Counterpart::Unknown), |it| runs.counterpart(side, it))
    })?;
    let clues = match (&states, counterparts) {
        (_, [_, Counterpart::Parted(parted_at)] | [Counterpart::Parted(parted_at), _]) => {
            let (parting, clues) = explainer.parting_with_clues(&parted_at)?;
            let is_earliest = !clues.iter().any(|clue| clue.is_earliest);
            [Clue { is_earliest, ..clue(Finding::Parting(parting.into())) }]
                .into_iter()
                .chain(clues)
                .collect()
        }
        ([Some(ours), Some(theirs)], [Counterpart::Shared(one), Counterpart::Shared(other)])
            if one == other =>
        {
            let moments = explainer.moments([ours, theirs], true)?;
            explainer.statement_clues(&moments)?
        }
        _ => Vec::new(),
    };
    Ok((
        Outcome { kind: OutcomeKind::Output { stream: *stream, line: *number }, at, values },
        clues,
    ))
}
