//! Finds by bisection where something that is updated again and again starts to differ.

use std::rc::Rc;

use ttd_format::Step;
use ttd_format::object::Kind;

use super::explainer::{Explainer, OpenValue};
use super::inputs::LeadPair;
use super::trail::Trail;
use super::value_pair::ValuePair;
use super::values::{Verdict, compare, have_different_lengths};
use crate::analysis::why::How;
use crate::analysis::why::leads::{Hop, Lead};
use crate::analysis::why::sought::PlaceLabel;
use crate::error::Result;
use crate::state::{State, View};
use crate::store::Value;
use crate::tools::diff::align::{Counterpart, FlowPosition, Runs, both};

/// The [`weight`] of the comparisons that check whether a difference lasts.
const MAX_CHECKED: usize = 1_000_000;

type States = [Rc<State>; 2];
/// The statements after which a value first differs, that value then, and [`Onset::is_lasting`].
type FirstDifference<'a> = Option<([Hop<'a>; 2], ValuePair, bool)>;

/// A pair of shared steps at which something differs, while at the pair before it does not.
struct Onset {
    states: States,
    /// It is known to differ at every later pair.
    is_lasting: bool,
}

impl<'a> Explainer<'_, 'a> {
    /// Skips the later updates of a container, or of a value that its own trail has come back to.
    pub(super) fn follow_first_difference(
        &mut self,
        open: &OpenValue,
        leads: &LeadPair<'a>,
        values: &ValuePair,
    ) -> Result<Option<Trail>> {
        let first = if values.has_unmatched_part() {
            self.first_change(leads, values)?
        } else if self.open.contains(open) {
            self.first_store(leads)?
        } else {
            None
        };
        let Some((hops, earlier, is_lasting)) = first else { return Ok(None) };
        let mut trail = self.follow_hops(open.clone(), hops, &earlier)?;
        if let Some(trail) = &mut trail {
            trail.note_first_clue("here it starts to differ".into());
            if !is_lasting {
                let label = &open.label;
                trail.call_a_guess(format!("`{label}` may agree again later, and differ anew"));
            }
        }
        Ok(trail)
    }

    /// For a place that is updated in a loop.
    fn first_store(&mut self, leads: &LeadPair<'a>) -> Result<FirstDifference<'a>> {
        let place = |lead: &Lead<'_>| lead.moment.place_in(&lead.node, &lead.moment.end);
        let [Some(ours), Some(theirs)] = both(|side| place(&leads[side]))? else { return Ok(None) };
        let places = [ours, theirs];
        let at = |states: &States| {
            let read = |side: usize| {
                Ok(places[side].read(&states[side])?.map(|it| (it, Rc::clone(&states[side]))))
            };
            ValuePair::new(both(read)?, states.clone())
        };
        let is_plain = leads[0].sought.path.is_empty();
        let differs = |states: [&State; 2]| {
            let [Some(ours), Some(theirs)] = both(|side| places[side].read(states[side]))? else {
                return Ok((false, 1));
            };
            let verdict = compare([&ours, &theirs], states, "")?;
            Ok((is_plain && matches!(verdict, Verdict::Differs(_)), weight(&ours, states[0])?))
        };
        let Some(Onset { states, is_lasting }) = onset(self.runs, &leads[0].moment.end, differs)?
        else {
            return Ok(None);
        };
        let label = PlaceLabel::of(&leads[0].moment.source, &leads[0].node);
        let hops = both(|side| self.chains[side].hop_from(&states[side], &places[side], &label))?;
        Ok(Some((hops, at(&states)?, is_lasting)))
    }

    /// For a container with a part that the other lacks.
    fn first_change(
        &mut self,
        leads: &LeadPair<'a>,
        now: &ValuePair,
    ) -> Result<FirstDifference<'a>> {
        let [Some((ours, end)), Some((theirs, _))] = &now.held else { return Ok(None) };
        let held = |states: &States| {
            [0, 1].map(|side| ([ours, theirs][side].clone(), Rc::clone(&states[side])))
        };
        let at = |states: &States| ValuePair::new(held(states).map(Some), states.clone());
        let differs = |states: [&State; 2]| {
            let views = both(|side| states[side].view([ours, theirs][side]))?;
            if let [View::Object(ours), View::Object(theirs)] = &views
                && views.iter().all(|it| it.marks().is_exact())
                && have_different_lengths([ours, theirs])
            {
                return Ok((
                    true,
                    1 + if ours.kind() == Kind::List { 0 } else { ours.object.items.len() / 16 },
                ));
            }
            let verdict = compare([ours, theirs], states, "")?;
            let differs = matches!(verdict, Verdict::Differs(it) if it.is_unmatched_part());
            Ok((differs, weight(ours, states[0])?))
        };
        let Some(Onset { states, is_lasting }) = onset(self.runs, end, differs)? else {
            return Ok(None);
        };
        let mut hops = both(|side| {
            let (lead, held) = (&leads[side], &held(&states)[side]);
            let path = lead.sought.path.iter().map(|part| part.spelled(&held.1));
            self.chains[side]
                .last_change(held, &(lead.label() + &path.collect::<Result<String>>()?))
        })?;
        if hops.iter().all(|hop| hop.facts.is_empty()) {
            return Ok(None);
        }
        for (side, hop) in hops.iter_mut().enumerate() {
            if hop.facts.is_empty() {
                *hop = self.chains[side].as_fact(&leads[side], "left as it was")?;
            } else if hop.facts[0].link.how == How::Changed {
                hop.facts[0].explanation = "changed".into();
            }
        }
        Ok(Some((hops, at(&states)?, is_lasting)))
    }
}

/// What comparing a value costs, in plain values.
fn weight(value: &Value, state: &State) -> Result<usize> {
    let object = value.as_object().map(|id| state.object(id)).transpose()?;
    Ok(object.map_or(1, |it| 8 * (it.fields.len() + it.items.len()) + 1))
}

/// The last onset up to the good run's `end`. `differs` also gives the [`weight`] of its test.
fn onset(
    runs: &Runs<'_>,
    end: &State,
    differs: impl Fn([&State; 2]) -> Result<(bool, usize)>,
) -> Result<Option<Onset>> {
    let Some(end) = runs.paths[0].position(end)? else { return Ok(None) };
    let steps_at = |transition| shared_steps(runs, FlowPosition { transition, ..end });
    let states_at = |steps: [Step; 2]| both(|side| State::new(runs.timeline(side), steps[side]));
    let differing = |transition| {
        let Some(steps) = steps_at(transition)? else { return Ok(None) };
        Ok(differs(states_at(steps)?.each_ref())?.0.then_some((transition, steps)))
    };
    let Some((first, mut found)) = first_found(end.transition, differing)? else { return Ok(None) };

    // Bisection finds any onset. A difference that has since gone explains nothing.
    let (mut states, mut work, mut has_agreed) = (states_at(found)?, 0, false);
    let (mut transition, mut latest) = (first + 1, found);
    while transition <= end.transition && work < MAX_CHECKED {
        runs.progress.check()?;
        work += 1;
        if let Some(steps) = steps_at(transition)?.filter(|it| *it != latest) {
            latest = steps;
            states.iter_mut().zip(steps).try_for_each(|(state, step)| state.seek(step))?;
            let (is_different, weight) = differs(states.each_ref())?;
            work += weight - 1;
            if std::mem::replace(&mut has_agreed, !is_different) && is_different {
                found = steps;
            }
        }
        transition += 1;
    }
    let is_lasting = transition > end.transition;
    Ok(Some(Onset { states: states_at(found)?.map(Rc::new), is_lasting }))
}

/// The steps of a position of the good run in both, or else the last before they parted.
fn shared_steps(runs: &Runs<'_>, position: FlowPosition) -> Result<Option<[Step; 2]>> {
    let positions = match runs.counterpart_of(0, position) {
        Counterpart::Shared(positions) => positions,
        Counterpart::Parted(parted_at) => parted_at
            .next
            .map(|it| FlowPosition { transition: it.transition.saturating_sub(1), ..it }),
        Counterpart::Unknown => return Ok(None),
    };
    let [ours, theirs] = both(|side| runs.paths[side].transition(positions[side]))?;
    Ok(ours.zip(theirs).map(|(ours, theirs)| [ours.0, theirs.0]))
}

/// What `probe` finds at a number up to `last`, where it finds nothing at the number before. `None`
/// if it finds nothing at `last`.
fn first_found<T>(last: u64, probe: impl Fn(u64) -> Result<Option<T>>) -> Result<Option<T>> {
    let Some(mut found) = probe(last)? else { return Ok(None) };
    let (mut low, mut high) = (0, last);
    while low < high {
        let middle = low.midpoint(high);
        match probe(middle)? {
            Some(earlier) => (found, high) = (earlier, middle),
            None => low = middle + 1,
        }
    }
    Ok(Some(found))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(last: u64, differs: impl Fn(u64) -> bool) -> Option<u64> {
        first_found(last, |at| Ok(differs(at).then_some(at))).unwrap()
    }

    #[test]
    fn it_finds_where_a_lasting_difference_starts() {
        for start in 0..=9 {
            assert_eq!(first(9, |at| at >= start), Some(start));
        }
    }

    #[test]
    fn a_difference_that_is_gone_by_the_end_is_not_found() {
        assert_eq!(first(9, |at| at < 9), None);
    }
}
