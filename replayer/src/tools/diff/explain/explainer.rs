//! Follows `why` back through both runs at once, along the values that differ.

use std::rc::Rc;

use ttd_format::Step;

use super::answer::{Clue, Parting};
use super::inputs::{LeadPair, is_opaque_call, is_path, pair_up};
use super::parting::{self, DescribedParting, whole_statement};
use super::trail::{SET_ORDER_NOTE, Strength, Trail};
use super::value_pair::ValuePair;
use super::values::{Difference, DifferenceKind, Verdict};
use crate::analysis::why::leads::{Held, Hop, Lead};
use crate::analysis::why::moment::Moment;
use crate::analysis::why::sought::{Accessor, Sought};
use crate::analysis::why::{Chain, How};
use crate::error::Result;
use crate::state::State;
use crate::tools::diff::align::{PartingPosition, Runs, both};

/// The hops back that one comparison may make, and that one trail may.
const MAX_HOPS: usize = 400;
const MAX_DEPTH: usize = 60;

pub struct Explainer<'r, 'a> {
    pub runs: &'r Runs<'a>,
    pub(super) chains: [Chain<'a>; 2],
    hop_count: usize,
    pub(super) followed: Vec<PartingPosition>,
    /// What has been explained, by the steps and the expression of its first clue.
    pub(super) explained: Vec<(([Step; 2], String), Strength)>,
    /// The values that are being explained, outermost first.
    pub(super) open: Vec<OpenValue>,
    /// Those values as source would spell them, which hints at the part of an object that matters.
    spellings: Vec<String>,
}

/// An expression as the good run spells it. One that is met again on its own trail is in a loop.
#[derive(Clone, PartialEq)]
pub struct OpenValue {
    pub line: Option<u32>,
    pub label: String,
}

impl OpenValue {
    fn of(lead: &Lead<'_>) -> Self {
        Self { line: lead.moment.lines.as_ref().map(|it| *it.start()), label: lead.label() }
    }
}

impl<'r, 'a> Explainer<'r, 'a> {
    pub fn new(runs: &'r Runs<'a>) -> Self {
        let chains = [0, 1].map(|_| Chain::new(runs.progress));
        let (followed, explained, open, spellings) = Default::default();
        Self { runs, chains, hop_count: 0, followed, explained, open, spellings }
    }

    pub(super) fn parting(&mut self, parted_at: &PartingPosition) -> Result<DescribedParting<'a>> {
        parting::describe(self.runs, &mut self.chains, parted_at)
    }

    pub fn parting_with_clues(&mut self, at: &PartingPosition) -> Result<(Parting, Vec<Clue>)> {
        let described = self.parting(at)?;
        let (parting, trails) = self.follow_parting(at, described)?;
        Ok((parting, Trail::flatten(trails)))
    }

    /// What makes one statement do different things.
    pub(super) fn statement_clues(&mut self, moments: &[Moment<'a>; 2]) -> Result<Vec<Clue>> {
        self.follow_statement(moments).map(Trail::flatten)
    }

    pub(super) fn has_followed(&self, parted_at: &PartingPosition) -> bool {
        self.followed.iter().any(|it| it.next == parted_at.next)
    }

    /// An edit is the reason for a parting only if no value is known to be.
    pub(super) fn follow_parting(
        &mut self,
        parted_at: &PartingPosition,
        (mut parting, moments): DescribedParting<'a>,
    ) -> Result<(Parting, Vec<Trail>)> {
        self.followed.push(parted_at.clone());
        let trails = moments.map(|it| self.follow_statement(&it)).transpose()?.unwrap_or_default();
        parting.is_edit &= !trails.iter().any(Trail::is_certain);
        let trails = if parting.is_edit { Vec::new() } else { trails };
        Ok((parting, trails))
    }

    /// The statement that is running at each step, or with `is_after` just after it.
    pub(super) fn moments(
        &mut self,
        states: [&State; 2],
        is_after: bool,
    ) -> Result<[Moment<'a>; 2]> {
        both(|side| {
            let state = states[side];
            let caller = parting::frame_after(state)?.filter(|_| is_after);
            whole_statement(&mut self.chains[side], &caller.map_or_else(|| state.top(), Ok)?, state)
        })
    }

    pub(super) fn follow_statement(&mut self, moments: &[Moment<'a>; 2]) -> Result<Vec<Trail>> {
        let leads = both(|side| Lead::read_by(&moments[side]))?;
        self.follow_all(pair_up(leads, moments.each_ref()))
    }

    pub(super) fn follow_all(&mut self, leads: Vec<LeadPair<'a>>) -> Result<Vec<Trail>> {
        let mut trails = Vec::new();
        for leads in leads {
            let explained = self.explained.len();
            let trail = self.follow(leads)?;
            // A weak trail may go unshown, so nothing is left to refer to it.
            if !trail.as_ref().is_some_and(Trail::is_certain) {
                self.explained.truncate(explained);
            }
            trails.extend(trail);
        }
        Ok(Trail::strongest(trails))
    }

    /// `None` if the value is the same in both, or nothing suggests otherwise.
    pub(super) fn follow(&mut self, leads: LeadPair<'a>) -> Result<Option<Trail>> {
        let read = leads.each_ref().map(|it| Rc::clone(&it.moment.end));
        let reader = format!("{} {}", self.spellings.join(" "), leads[1].statement());
        let values = ValuePair::read_by(&reader, self.held(&leads)?, read)?;
        let is_noise = values.difference().is_some_and(Difference::is_noise);
        let most = if is_noise { Strength::Order } else { Strength::Certain };
        let trail = self.follow_values(leads, values)?;
        Ok(trail.map(|trail| Trail { strength: trail.strength.min(most), ..trail }))
    }

    pub(super) fn held(&self, leads: &LeadPair<'a>) -> Result<[Option<Held>; 2]> {
        both(|side| self.chains[side].held(&leads[side]))
    }

    fn hop(&mut self, leads: &LeadPair<'a>) -> Result<[Hop<'a>; 2]> {
        both(|side| self.chains[side].hop(&leads[side]))
    }

    /// Tries the rules in order. The first that gives a trail is the answer.
    fn follow_values(
        &mut self,
        mut leads: LeadPair<'a>,
        mut values: ValuePair,
    ) -> Result<Option<Trail>> {
        let is_at_limit = self.hop_count >= MAX_HOPS || self.open.len() >= MAX_DEPTH;
        match values.verdict {
            Verdict::Same => return Ok(None),
            Verdict::Unsure if is_at_limit => return Ok(None),
            _ => self.hop_count += 1,
        }
        if !is_at_limit && let Some(trail) = self.follow_selector(&leads, &values)? {
            return Ok(Some(trail));
        }
        let has_rivals = values.difference().is_some_and(|it| it.has_rivals);
        let (whole, is_narrowed) =
            (leads[1].label(), self.narrow_to_differing_part(&mut leads, &mut values)?);
        let path = leads[1].sought.path.iter().map(|part| part.spelled(&leads[1].moment.end));
        self.spellings.push(whole.clone() + &path.collect::<Result<String>>()?);
        let trail = match is_at_limit {
            true => self.last_clue(&leads, &values),
            false => self.follow_part(leads, values),
        };
        self.spellings.pop();
        let mut trail = trail?;
        if let Some(trail) = trail.as_mut().filter(|_| has_rivals && is_narrowed) {
            trail.call_a_guess(format!("other parts of `{whole}` differ too"));
        }
        Ok(trail)
    }

    fn follow_part(&mut self, leads: LeadPair<'a>, values: ValuePair) -> Result<Option<Trail>> {
        let open = OpenValue::of(&leads[0]);
        if let Some(trail) = self.follow_first_difference(&open, &leads, &values)? {
            return Ok(Some(trail));
        }
        let mut hops = self.hop(&leads)?;
        if !is_path(&values.held[0])? && is_opaque_call(&leads[0], &hops[0])? {
            self.drop_path_arguments(&mut hops)?;
        }
        let is_computed = hops.iter().all(starts_with_computation);
        if is_computed && let Some(cause) = self.follow_inner_call(&leads)? {
            return values.caused_by(&hops, cause).map(Some);
        }
        let mut trail = self.follow_hops(open, hops, &values)?;
        if let Some(trail) = &mut trail
            && is_computed
            && trail.is_certain()
            && trail.branches.is_empty()
            && leads[0].moment.source.forms_set(&leads[0].node)
        {
            trail.note_first_clue(format!("it goes through a set; {SET_ORDER_NOTE}"));
        }
        Ok(trail)
    }

    /// Ends a trail that has reached its limit.
    fn last_clue(&mut self, leads: &LeadPair<'a>, values: &ValuePair) -> Result<Option<Trail>> {
        let hops = self.hop(leads)?;
        let [Some(ours), Some(theirs)] = hops.each_ref().map(|hop| hop.facts.first()) else {
            return Ok(None);
        };
        let clue = values.clue([ours, theirs])?;
        let (note, guess) = ("not followed further", "the trail is at its bound, and goes on");
        let clue = clue.map(|it| Clue { note: Some(note.into()), guess: Some(guess.into()), ..it });
        Ok(Some(Trail::new(Vec::from_iter(clue), Strength::Certain, Vec::new())))
    }

    /// What a file holds is the difference, wherever the file is.
    fn drop_path_arguments(&self, hops: &mut [Hop<'a>; 2]) -> Result<()> {
        for (hop, chain) in hops.iter_mut().zip(&self.chains) {
            for lead in std::mem::take(&mut hop.leads) {
                hop.leads.extend((!is_path(&chain.held(&lead)?)?).then_some(lead));
            }
        }
        Ok(())
    }

    pub(super) fn were_made_separately(&self, held: &[Option<Held>; 2]) -> Result<bool> {
        match held.each_ref().map(|it| it.as_ref()?.0.as_object()) {
            [Some(ours), Some(theirs)] => self.runs.were_made_separately([ours, theirs]),
            _ => Ok(false),
        }
    }

    /// Of an object that both runs have, only the part that differs is followed. False if the
    /// values are left whole.
    fn narrow_to_differing_part(
        &mut self,
        leads: &mut LeadPair<'a>,
        values: &mut ValuePair,
    ) -> Result<bool> {
        let (Some(difference), [Some(ours), Some(theirs)]) = (values.difference(), &values.held)
        else {
            return Ok(false);
        };
        if self.were_made_separately(&values.held)? {
            return Ok(false);
        }
        let held = both(|side| {
            let (whole, state) = [ours, theirs][side];
            let inner = Sought { path: difference.shared_path(side).into(), ..Sought::default() };
            let (part, sought) = (inner.within(whole, state)?, &mut leads[side].sought);
            if let Some(part) = &part {
                (sought.value, sought.holder) = (Some(part.clone()), None);
                sought.path.extend(inner.path);
            }
            if let (DifferenceKind::KeyOrder(keys), Some(dict)) = (&difference.kind, &part) {
                let entry =
                    Sought { path: vec![Accessor::Key(keys[side].clone())], ..Sought::default() };
                sought.value = entry.within(dict, state)?;
                sought.path.extend(entry.path);
            }
            Ok(Some((part.unwrap_or_else(|| whole.clone()), Rc::clone(state))))
        })?;
        *values = ValuePair::new(held, values.read.clone())?;
        Ok(true)
    }
}

fn starts_with_computation(hop: &Hop<'_>) -> bool {
    hop.facts.first().is_some_and(|it| it.link.how == How::Computed)
}
