//! Finds by bisection where something that is updated again and again starts to differ.

use std::rc::Rc;

use super::both;
use super::causes::{Causes, Subject};
use super::pairs::Leads;
use super::path::Spot;
use super::runs::{Runs, Twin};
use crate::analysis::why::How;
use crate::analysis::why::leads::{Hop, Lead};
use crate::error::Result;
use crate::state::State;

type States = [Rc<State>; 2];
/// The statements after which a value first differs, and that value then.
pub type Onset<'a> = Option<([Hop<'a>; 2], Subject)>;

impl<'a> Causes<'_, 'a> {
    /// For a place that is updated in a loop.
    pub fn first_store(&mut self, leads: &Leads<'a>) -> Result<Onset<'a>> {
        let place = |lead: &Lead<'_>| lead.moment.place_in(&lead.node, &lead.moment.end);
        let [Some(ours), Some(theirs)] = both(|side| place(&leads[side]))? else { return Ok(None) };
        let places = [ours, theirs];
        let at = |states: &States| {
            let read = |side: usize| {
                Ok(places[side].read(&states[side])?.map(|it| (it, Rc::clone(&states[side]))))
            };
            Subject::new(both(read)?, states.clone())
        };
        let is_plain = leads[0].sought.path.is_empty();
        let differs = |states: &_| Ok(is_plain && at(states)?.difference().is_some());
        let Some(states) = bisect(self.runs, &leads[0].moment.end, differs)? else {
            return Ok(None);
        };
        let label = leads[0].label();
        let hops = both(|side| self.chains[side].hop_from(&states[side], &places[side], &label))?;
        Ok(Some((hops, at(&states)?)))
    }

    /// For a container with a part that the other lacks.
    pub fn first_change(&mut self, leads: &Leads<'a>, now: &Subject) -> Result<Onset<'a>> {
        let [Some((ours, end)), Some((theirs, _))] = &now.held else { return Ok(None) };
        let held = |states: &States| {
            [0, 1].map(|side| ([ours, theirs][side].clone(), Rc::clone(&states[side])))
        };
        let at = |states: &States| Subject::new(held(states).map(Some), states.clone());
        let differs = |states: &_| Ok(at(states)?.is_lopsided());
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
                *hop = self.chains[side].sighting(&leads[side], "left as it was")?;
            } else if hop.facts[0].link.how == How::Changed {
                hop.facts[0].link.explanation = "changed".into();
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
    let Some(end) = runs.paths[0].spot(end)? else { return Ok(None) };
    let differing = |beat| -> Result<Option<States>> {
        let spots = match runs.twin_of(0, Spot { beat, ..end }) {
            Twin::Beats(spots) => spots,
            Twin::Parted(fork) => {
                fork.next.map(|it| Spot { beat: it.beat.saturating_sub(1), ..it })
            }
            Twin::Unknown => return Ok(None),
        };
        let [Some(ours), Some(theirs)] = both(|side| runs.paths[side].state(spots[side]))? else {
            return Ok(None);
        };
        let states = [ours, theirs].map(Rc::new);
        Ok(differs(&states)?.then_some(states))
    };
    let Some(mut found) = differing(end.beat)? else { return Ok(None) };
    let (mut low, mut high) = (0, end.beat);
    while low < high {
        let middle = low + (high - low) / 2;
        match differing(middle)? {
            Some(earlier) => (found, high) = (earlier, middle),
            None => low = middle + 1,
        }
    }
    Ok(Some(found))
}
