//! Finds by bisection where something that is updated again and again starts to differ.

use std::rc::Rc;

use super::explainer::{Explainer, OpenValue};
use super::inputs::LeadPair;
use super::trail::Trail;
use super::value_pair::ValuePair;
use crate::analysis::why::How;
use crate::analysis::why::leads::{Hop, Lead};
use crate::analysis::why::sought::PlaceLabel;
use crate::error::Result;
use crate::state::State;
use crate::tools::diff::align::{Counterpart, FlowPosition, Runs, both};

type States = [Rc<State>; 2];
/// The statements after which a value first differs, and that value then.
type FirstDifference<'a> = Option<([Hop<'a>; 2], ValuePair)>;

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
        let Some((hops, earlier)) = first else { return Ok(None) };
        let mut trail = self.follow_hops(open.clone(), hops, &earlier)?;
        if let Some(trail) = &mut trail {
            trail.note_first_clue("here it starts to differ".into());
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
        let differs = |states: &_| Ok(is_plain && at(states)?.difference().is_some());
        let Some(states) = bisect(self.runs, &leads[0].moment.end, differs)? else {
            return Ok(None);
        };
        let label = PlaceLabel::of(&leads[0].moment.source, &leads[0].node);
        let hops = both(|side| self.chains[side].hop_from(&states[side], &places[side], &label))?;
        Ok(Some((hops, at(&states)?)))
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
        let differs = |states: &_| Ok(at(states)?.has_unmatched_part());
        let Some(states) = bisect(self.runs, end, differs)? else { return Ok(None) };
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
        Ok(Some((hops, at(&states)?)))
    }
}

/// A pair of shared steps, up to the good run's `end`, at which `differs` holds, while at the pair
/// before it does not.
fn bisect(
    runs: &Runs<'_>,
    end: &State,
    differs: impl Fn(&States) -> Result<bool>,
) -> Result<Option<States>> {
    let Some(end) = runs.paths[0].position(end)? else { return Ok(None) };
    let differing = |transition| -> Result<Option<States>> {
        let positions = match runs.counterpart_of(0, FlowPosition { transition, ..end }) {
            Counterpart::Shared(positions) => positions,
            Counterpart::Parted(parted_at) => parted_at
                .next
                .map(|it| FlowPosition { transition: it.transition.saturating_sub(1), ..it }),
            Counterpart::Unknown => return Ok(None),
        };
        let [Some(ours), Some(theirs)] = both(|side| runs.paths[side].state(positions[side]))?
        else {
            return Ok(None);
        };
        let states = [ours, theirs].map(Rc::new);
        Ok(differs(&states)?.then_some(states))
    };
    first_found(end.transition, differing)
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
