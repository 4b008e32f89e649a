//! Chooses, among all that differs between two processes, what decides how they end.

use rustc_hash::FxHashMap;
use ttd_format::Step;
use ttd_format::trace::Exit;

use super::align::Detour;
use super::answer::{Aside, Clue, Finding, Outcome, OutcomeKind, Point};
use super::causes::Causes;
use super::ending::is_cut_short;
use super::path::Spot;
use super::printed::Mismatch;
use super::runs::{Couple, Fork, Runs, Twin};
use super::trail::clue;
use super::values::{Verdict, compare};
use super::{both, excerpt};
use crate::error::Result;
use crate::state::State;
use crate::store::{Event, Value};

const MAX_ASIDES: usize = 3;
/// How many of the latest detours with an exception are looked into.
const MAX_UNWOUND: usize = 200;

/// The parting that a failure comes after, or else one from which the runs never recover.
pub fn decisive(runs: &Runs<'_>, failures: &[Option<State>; 2]) -> Result<Option<Fork>> {
    let mut shared_failure = None;
    for side in [1, 0] {
        let Some(state) = &failures[side] else { continue };
        let Some(spot) = runs.paths[side].spot(state)? else { continue };
        let following = Spot { beat: spot.beat + 1, ..spot };
        match (runs.twin_of(side, spot), runs.twin_of(side, following)) {
            (Twin::Parted(fork), _) | (_, Twin::Parted(fork)) => return Ok(Some(fork)),
            // Both go on to one `finally` block, or to the end of one `with`.
            (Twin::Beats(spots), _)
                if failures[1 - side].is_none() && state.event() == Event::Raise =>
            {
                shared_failure = Some(Fork::after(spots));
            }
            _ => {}
        }
    }
    let is_exit = |state: &State| {
        let raised = state.operand()?.map(|raised| state.view(&raised)).transpose()?;
        Ok::<_, crate::error::Error>(raised.is_some_and(|view| view.type_name() == "SystemExit"))
    };
    if shared_failure.is_some()
        && failures.iter().flatten().map(is_exit).next().transpose()? != Some(true)
    {
        return Ok(shared_failure);
    }
    let unwound = runs.detours().filter(|(_, detour)| detour.unwound != [None; 2]);
    for (couple, detour) in Vec::from_iter(unwound).into_iter().rev().take(MAX_UNWOUND) {
        if escapes(runs, detour)? {
            return Ok(Some(Fork::of(couple, detour)));
        }
    }
    let lasting = runs.detours().find(|(couple, detour)| is_lasting(runs, couple, detour));
    Ok(lasting.map(|(couple, detour)| Fork::of(couple, detour)))
}

/// Whether an exception leaves recorded code in one run only, as that of a test or a thread does.
fn escapes(runs: &Runs<'_>, detour: &Detour) -> Result<bool> {
    let exits = [0, 1].map(|side| runs.timeline(side).process().exit);
    for (side, step) in detour.unwound.iter().enumerate() {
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

/// Whether main lanes part for good. Another lane may simply be running still when the program ends.
fn is_lasting(runs: &Runs<'_>, couple: &Couple, detour: &Detour) -> bool {
    Some(couple.courses[0]) == runs.paths[0].main() && !detour.rejoins && !is_unseen(runs, detour)
}

/// Whether all that happened is that one trace stops.
fn is_unseen(runs: &Runs<'_>, detour: &Detour) -> bool {
    (0..2).any(|side| detour.first[side].is_none() && is_cut_short(runs.timeline(side)))
}

/// The partings other than `headline` and those among the clues, by kind, and how many there are.
pub fn asides(
    runs: &Runs<'_>,
    causes: &mut Causes<'_, '_>,
    headline: Option<&Fork>,
) -> Result<(Vec<Aside>, u64)> {
    let alignments = runs.couples.iter().filter_map(|couple| couple.alignment.as_ref());
    let mut count: u64 = alignments.map(|alignment| alignment.count).sum();
    let (mut asides, mut kinds) = (Vec::<Aside>::new(), FxHashMap::default());
    for (couple, detour) in runs.detours() {
        let fork = Fork::of(couple, detour);
        let is_told = headline.is_some_and(|it| {
            it.next[0].course == fork.next[0].course
                && (0..2).all(|side| it.next[side].beat <= fork.next[side].beat)
        });
        if is_told || causes.has_told(&fork) || is_unseen(runs, detour) {
            count -= 1;
            continue;
        }
        let mut kind = detour.first.map(|first| first.map(|symbol| symbol.0));
        kind.sort_unstable();
        if let Some(aside) =
            kinds.get(&kind).and_then(|&position| asides.get_mut::<usize>(position))
        {
            aside.times += 1;
        } else if asides.len() < MAX_ASIDES {
            kinds.insert(kind, asides.len());
            let (parting, _) = causes.parting(&fork)?;
            asides.push(Aside { parting, times: 1, rejoins: detour.rejoins });
        }
    }
    Ok((asides, count))
}

pub type Explained = (Outcome, Vec<Clue>);

/// What the runs raise in the end, or else return, if one statement gives each another value.
pub fn last_value(
    runs: &Runs<'_>,
    causes: &mut Causes<'_, '_>,
    failures: &[Option<State>; 2],
) -> Result<Option<Explained>> {
    let (kind, states) = match failures {
        [Some(ours), Some(theirs)] => (OutcomeKind::Exception, [ours.fork(), theirs.fork()]),
        [None, None] => {
            let last = |side| State::new(runs.timeline(side), runs.timeline(side).last_step());
            (OutcomeKind::Result, both(last)?)
        }
        _ => {
            // `sys.exit` with a status of 0 is no failure.
            let side = usize::from(failures[1].is_some());
            let Some(state) = &failures[side] else { return Ok(None) };
            let Twin::Beats(spots) = runs.twin(side, state)? else { return Ok(None) };
            let next = Spot { beat: spots[1 - side].beat + 1, ..spots[1 - side] };
            let Some((Step(step @ 1..), _)) = runs.paths[1 - side].beat(next)? else {
                return Ok(None);
            };
            let mut states = [State::new(runs.timeline(1 - side), Step(step - 1))?, state.fork()];
            states.rotate_left(1 - side);
            (OutcomeKind::Exception, states)
        }
    };
    let [Some(ours), Some(theirs)] = both(|side| states[side].operand())? else { return Ok(None) };
    let Verdict::Differs(difference) = compare([&ours, &theirs], states.each_ref(), "")? else {
        return Ok(None);
    };
    let held = [(ours, states[0].fork().into()), (theirs, states[1].fork().into())];
    let values = excerpt::differing(held.each_ref(), &difference)?.map(Some);
    let at = both(|side| Point::of(&states[side].top()?).map(Some))?;
    let moments = causes.moments(states.each_ref(), false)?;
    Ok(Some((Outcome { kind, at, values }, causes.of(&moments)?)))
}

pub fn output(
    runs: &Runs<'_>,
    causes: &mut Causes<'_, '_>,
    mismatch: &Mismatch,
) -> Result<Explained> {
    let Mismatch { stream, number, lines, .. } = mismatch;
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
    let twins =
        both(|side| states[side].as_ref().map_or(Ok(Twin::Unknown), |it| runs.twin(side, it)))?;
    let clues = match (&states, twins) {
        (_, [_, Twin::Parted(fork)] | [Twin::Parted(fork), _]) => {
            let (parting, clues) = causes.of_parting(&fork)?;
            let is_earliest = !clues.iter().any(|clue| clue.is_earliest);
            [Clue { is_earliest, ..clue(Finding::Parting(parting.into())) }]
                .into_iter()
                .chain(clues)
                .collect()
        }
        ([Some(ours), Some(theirs)], [Twin::Beats(one), Twin::Beats(other)]) if one == other => {
            let moments = causes.moments([ours, theirs], true)?;
            causes.of(&moments)?
        }
        _ => Vec::new(),
    };
    Ok((
        Outcome { kind: OutcomeKind::Output { stream: *stream, line: *number }, at, values },
        clues,
    ))
}
