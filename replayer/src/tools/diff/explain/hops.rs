//! Turns one hop back in each run into clues, and chooses what to follow from there.

use std::rc::Rc;

use super::answer::{Clue, Finding};
use super::explainer::{Explainer, OpenValue};
use super::inputs::{LeadPair, pair_up};
use super::parting;
use super::stores::{SeparateStores, is_independent_of_turn, is_one_statement};
use super::trail::{Strength, Trail, value_clue};
use super::value_pair::ValuePair;
use super::values::DifferenceKind;
use crate::analysis::why::How;
use crate::analysis::why::leads::{Fact, Hop, Lead};
use crate::analysis::why::moment::Moment;
use crate::error::Result;
use crate::store::Value;
use crate::syntax::statements::Form;
use crate::tools::diff::align::{both, first_snapshot};

/// The facts of two hops, for as long as the runs made them together.
struct PairedFacts<'h, 'a> {
    clues: Vec<Clue>,
    last: [&'h Fact<'a>; 2],
    /// Set if the runs came to the last facts at different points of their paths.
    separate: Option<SeparateStores>,
}

impl<'a> Explainer<'_, 'a> {
    pub(super) fn follow_hops(
        &mut self,
        open: OpenValue,
        hops: [Hop<'a>; 2],
        values: &ValuePair,
    ) -> Result<Option<Trail>> {
        self.open.push(open);
        let trail = self.trail_through(&hops, values);
        self.open.pop();
        trail
    }

    fn trail_through(&mut self, hops: &[Hop<'a>; 2], values: &ValuePair) -> Result<Option<Trail>> {
        let [Some(ours), Some(theirs)] = hops.each_ref().map(|hop| hop.facts.first()) else {
            return Ok(None);
        };
        let key = ([ours.link.step, theirs.link.step], ours.link.expression.clone());
        if let Some(&(_, strength)) = self.explained.iter().find(|it| it.0 == key) {
            return Ok(Some(Trail::repeat(strength)));
        }
        let strength = Strength::of(&values.verdict);
        self.explained.push((key, strength));
        let Some(mut paired) = self.pair_facts(hops, values)? else { return Ok(None) };
        let branches = self.branches(hops, values, &mut paired)?;
        let may_differ = matches!(paired.last[0].link.how, How::Unrecorded | How::Unknown)
            || values.held.iter().all(Option::is_some);
        Ok(Trail::if_informative(paired.clues, strength, branches, may_differ))
    }

    /// `None` if the value is the same in both at one of the facts.
    fn pair_facts<'h>(
        &self,
        [ours, theirs]: &'h [Hop<'a>; 2],
        values: &ValuePair,
    ) -> Result<Option<PairedFacts<'h, 'a>>> {
        let last = [&ours.facts[0], &theirs.facts[0]];
        let mut paired = PairedFacts { clues: Vec::new(), last, separate: None };
        for facts in ours.facts.iter().zip(&theirs.facts).map(<[_; 2]>::from) {
            let is_first = paired.clues.is_empty();
            let held = [0, 1].map(|side| {
                values.held[side].as_ref().filter(|_| is_first).or(facts[side].held.as_ref())
            });
            let Some(mut clue) = value_clue(facts, held)? else { return Ok(None) };
            if is_first && let Some(DifferenceKind::KeyOrder(_)) = values.difference_kind() {
                self.name_after_open_value(&mut clue);
            }
            paired.clues.push(clue);
            paired.last = facts;
            let starts: [Rc<_>; 2] = both(|side| parting::start(&facts[side].moment))?;
            let counterparts = both(|side| self.runs.counterpart(side, &starts[side]))?;
            let stores = SeparateStores { starts, counterparts };
            if !stores.may_coincide() || !is_one_statement(facts)? {
                paired.separate = Some(stores);
                break;
            }
        }
        Ok(Some(paired))
    }

    /// A dict in another order is followed through one entry, but the clue shows the whole dict.
    fn name_after_open_value(&self, clue: &mut Clue) {
        if let Finding::Value { origins, .. } = &mut clue.finding {
            let label = self.open.last().map_or_default(|it| it.label.clone());
            origins.iter_mut().for_each(|origin| origin.expression = label.clone());
        }
    }

    fn branches(
        &mut self,
        hops: &[Hop<'a>; 2],
        values: &ValuePair,
        paired: &mut PairedFacts<'_, 'a>,
    ) -> Result<Vec<Trail>> {
        let PairedFacts { clues, last, separate } = paired;
        let leads = pair_up(hops.each_ref().map(|it| it.leads.clone()), hops.each_ref().map(end));
        let is_alike =
            is_one_statement(*last)? && last[0].link.expression == last[1].link.expression;
        if let Some(stores) = separate {
            if is_alike && let Some(inputs) = self.follow_retried(leads, clues, stores)? {
                return Ok(inputs);
            }
            return self.follow_separate_stores(*last, stores, values, clues);
        }
        if let Some(DifferenceKind::SetOrder) = values.difference_kind() {
            // A set in another order is followed only as far as the line that made it.
            return self.follow_all(leads.into_iter().filter(|it| passes_on(&it[0])).collect());
        }
        if leads.is_empty() && !last[0].sought.path.is_empty() {
            return self.follow_creation(*last, values).map(Vec::from_iter);
        }
        let is_opaque = (!last[0].sought.path.is_empty() || last[0].link.how == How::Unrecorded)
            && leads.iter().all(|it| it[0].sought.value.is_none());
        let mut inputs = self.follow_all(leads)?;
        if is_opaque && inputs.iter().map(Trail::ends).sum::<usize>() > 1 {
            let part = &last[1].link.expression;
            let reason = format!("the traces do not show which input went into `{part}`");
            inputs.iter_mut().for_each(|trail| trail.call_a_guess(&reason));
        }
        let is_indirect = !is_alike || last[0].link.how == How::Changed;
        if is_indirect && inputs.iter().all(|it| it.strength == Strength::Unsure) {
            return self.follow_statement(&last.map(|fact| fact.moment.clone()));
        }
        Ok(inputs)
    }

    /// The inputs of one statement that the runs came to in different turns of a loop, unless the
    /// turn may be why they differ.
    fn follow_retried(
        &mut self,
        leads: Vec<LeadPair<'a>>,
        clues: &[Clue],
        stores: &SeparateStores,
    ) -> Result<Option<Vec<Trail>>> {
        let explained = self.explained.len();
        let inputs = self.follow_all(leads)?;
        if stores.is_either_parted() && is_independent_of_turn(clues, &inputs) {
            return Ok(Some(inputs));
        }
        self.explained.truncate(explained);
        Ok(None)
    }

    /// An object that unrecorded code handed over, as pytest does a fixture, may have been made by
    /// recorded code.
    fn follow_creation(
        &mut self,
        facts: [&Fact<'a>; 2],
        values: &ValuePair,
    ) -> Result<Option<Trail>> {
        let hops = both(|side| {
            let Fact { moment, label, .. } = facts[side];
            let variable = moment.steps.frame_in(&moment.end)?.lookup(label)?;
            if let Some(whole @ Value::Object(id)) = variable.map(|it| it.value)
                && let Some((state, _)) = first_snapshot(self.runs.timeline(side), id)?
                && state.step() < moment.end.step()
            {
                let chain = &mut self.chains[side];
                return chain.hop_from_first_snapshot(&state.into(), &whole, facts[side]);
            }
            Ok(Hop::default())
        })?;
        self.follow_hops(OpenValue { line: None, label: facts[0].label.clone() }, hops, values)
    }
}

/// The statement at which a hop with at least one fact ends.
fn end<'h, 'a>(hop: &'h Hop<'a>) -> &'h Moment<'a> {
    hop.leads.first().map_or(&hop.facts[hop.facts.len() - 1].moment, |lead| &lead.moment)
}

/// Whether the expression gives the sought value itself, rather than an input to it.
fn passes_on(lead: &Lead<'_>) -> bool {
    lead.sought.value.is_some()
        && matches!(lead.node.form, Form::Name | Form::Attribute(_) | Form::Item | Form::Call(_))
}
