//! Follows `why` back through both runs at once, along the values that differ.

use std::rc::Rc;

use ttd_format::Step;

use super::answer::{Clue, Finding, Parting};
use super::apart::{is_one_statement, is_turn_free};
use super::both;
use super::comprehensions::forms_set;
use super::pairs::{Leads, is_outside_call, is_path, pair_up};
use super::parting::{self, Decided, whole_statement};
use super::runs::{Fork, Runs, Twin, birth};
use super::trail::{HASHES, Strength, Trail, value_clue, verdict, verdict_for};
use super::values::{Difference, Nature, Verdict};
use crate::analysis::why::leads::{Fact, Held, Hop, Lead};
use crate::analysis::why::moment::Moment;
use crate::analysis::why::sought::{Part, Sought};
use crate::analysis::why::{Chain, How};
use crate::error::Result;
use crate::state::State;
use crate::store::Value;
use crate::syntax::statements::Form;

/// The moves back that one comparison may make, and that one trail may.
const MAX_HOPS: usize = 400;
const MAX_DEPTH: usize = 60;

pub struct Causes<'r, 'a> {
    pub runs: &'r Runs<'a>,
    pub chains: [Chain<'a>; 2],
    hops: usize,
    /// The partings that have been followed.
    pub forks: Vec<Fork>,
    /// What has been explained, by the steps and the expression of its first clue.
    explained: Vec<(([Step; 2], String), Strength)>,
    /// The line and the expression of each value that is being explained.
    open: Vec<(Option<u32>, String)>,
}

/// The value that a pair of hops explains.
pub struct Subject {
    pub held: [Option<Held>; 2],
    verdict: Verdict,
    /// The steps at which it is read.
    pub read: [Rc<State>; 2],
}

impl Subject {
    pub fn difference(&self) -> Option<&Difference> {
        if let Verdict::Differs(difference) = &self.verdict { Some(difference) } else { None }
    }

    pub fn new(held: [Option<Held>; 2], read: [Rc<State>; 2]) -> Result<Self> {
        Self::read_by("", held, read)
    }

    fn read_by(reader: &str, held: [Option<Held>; 2], read: [Rc<State>; 2]) -> Result<Self> {
        Ok(Self { verdict: verdict_for(reader, held.each_ref().map(Option::as_ref))?, held, read })
    }

    /// Whether it is a container with a part or a member that the other lacks.
    pub fn is_lopsided(&self) -> bool {
        self.difference().is_some_and(|it| match it.nature {
            Nature::Members(_) => it.paths[0].is_empty(),
            _ => it.parts.contains(&None) && it.paths[0].len() == 1,
        })
    }
}

impl<'r, 'a> Causes<'r, 'a> {
    pub fn new(runs: &'r Runs<'a>) -> Self {
        let chains = [0, 1].map(|_| Chain::new(runs.progress));
        Self { runs, chains, hops: 0, forks: Vec::new(), explained: Vec::new(), open: Vec::new() }
    }

    pub fn parting(&mut self, fork: &Fork) -> Result<Decided<'a>> {
        parting::describe(self.runs, &mut self.chains, fork)
    }

    /// What makes one statement do different things.
    pub fn of(&mut self, moments: &[Moment<'a>; 2]) -> Result<Vec<Clue>> {
        let mut clues = Vec::new();
        Trail::flatten(self.statement(moments)?, 0, &mut clues);
        Ok(clues)
    }

    /// A parting, and what leads to it.
    pub fn of_parting(&mut self, fork: &Fork) -> Result<(Parting, Vec<Clue>)> {
        let (mut clues, decided) = (Vec::new(), self.parting(fork)?);
        let (parting, trails) = self.decision(fork, decided)?;
        Trail::flatten(trails, 0, &mut clues);
        Ok((parting, clues))
    }

    pub fn has_told(&self, fork: &Fork) -> bool {
        self.forks.iter().any(|told| told.next == fork.next)
    }

    pub fn decision(
        &mut self,
        fork: &Fork,
        (mut parting, moments): Decided<'a>,
    ) -> Result<(Parting, Vec<Trail>)> {
        self.forks.push(fork.clone());
        let mut trails = moments.map(|it| self.statement(&it)).transpose()?.unwrap_or_default();
        parting.is_edit &= trails.iter().all(|trail| trail.strength < Strength::Certain);
        trails.retain(|_| !parting.is_edit);
        Ok((parting, trails))
    }

    /// The statement that is running at each step, or with `is_after` just after it.
    pub fn moments(&mut self, states: [&State; 2], is_after: bool) -> Result<[Moment<'a>; 2]> {
        both(|side| {
            let state = states[side];
            let caller = parting::frame_after(state)?.filter(|_| is_after);
            whole_statement(&mut self.chains[side], &caller.map_or_else(|| state.top(), Ok)?, state)
        })
    }

    pub fn statement(&mut self, moments: &[Moment<'a>; 2]) -> Result<Vec<Trail>> {
        let leads = both(|side| Lead::read_by(&moments[side]))?;
        self.all(pair_up(leads, moments.each_ref()))
    }

    fn all(&mut self, leads: Vec<Leads<'a>>) -> Result<Vec<Trail>> {
        let mut trails = Vec::new();
        for leads in leads {
            let explained = self.explained.len();
            let trail = self.follow(leads)?;
            // A weak trail may go unshown, so nothing is left to refer to it.
            if trail.as_ref().is_none_or(|trail| trail.strength < Strength::Certain) {
                self.explained.truncate(explained);
            }
            trails.extend(trail);
        }
        Ok(Trail::strongest(trails))
    }

    /// `None` if the value is the same in both, or nothing suggests otherwise.
    fn follow(&mut self, leads: Leads<'a>) -> Result<Option<Trail>> {
        let held = both(|side| self.chains[side].held(&leads[side]))?;
        let read = leads.each_ref().map(|it| Rc::clone(&it.moment.end));
        let subject = Subject::read_by(&leads[1].statement(), held, read)?;
        let is_noise = subject.difference().is_some_and(Difference::is_noise);
        let most = if is_noise { Strength::Order } else { Strength::Certain };
        let trail = self.pursue(leads, subject)?;
        Ok(trail.map(|trail| Trail { strength: trail.strength.min(most), ..trail }))
    }

    fn pursue(&mut self, mut leads: Leads<'a>, mut subject: Subject) -> Result<Option<Trail>> {
        let is_spent = self.hops >= MAX_HOPS || self.open.len() >= MAX_DEPTH;
        match subject.verdict {
            Verdict::Same => return Ok(None),
            Verdict::Unsure if is_spent => return Ok(None),
            _ => self.hops += 1,
        }
        if !is_spent && let Some(trail) = self.selection(&leads, &subject)? {
            return Ok(Some(trail));
        }
        let key = (leads[0].moment.lines.as_ref().map(|it| *it.start()), leads[0].label());
        self.narrow(&mut leads, &mut subject)?;
        let first = match (is_spent, subject.is_lopsided()) {
            (false, true) => self.first_change(&leads, &subject)?,
            (false, false) if self.open.contains(&key) => self.first_store(&leads)?,
            _ => None,
        };
        if let Some((hops, earlier)) = first
            && let Some(mut trail) = self.within(key.clone(), hops, &earlier)?
        {
            if let Some(clue) = trail.clues.first_mut() {
                clue.note.get_or_insert("here it starts to differ".into());
            }
            return Ok(Some(trail));
        }
        let mut hops = both(|side| self.chains[side].hop(&leads[side]))?;
        if is_spent {
            let [Some(ours), Some(theirs)] = hops.each_ref().map(|hop| hop.facts.first()) else {
                return Ok(None);
            };
            let clue = value_clue([ours, theirs], subject.held.each_ref().map(Option::as_ref))?;
            let clue = clue.map(|it| Clue { note: Some("not followed further".into()), ..it });
            return Ok(Some(Trail::new(Vec::from_iter(clue), Strength::Certain, Vec::new())));
        }
        if !is_path(&subject.held[0])? && is_outside_call(&leads[0], &hops[0])? {
            // What a file holds is the difference, wherever the file is.
            for (hop, chain) in hops.iter_mut().zip(&self.chains) {
                for lead in std::mem::take(&mut hop.leads) {
                    hop.leads.extend((!is_path(&chain.held(&lead)?)?).then_some(lead));
                }
            }
        }
        let is_computed =
            hops.iter().all(|hop| hop.facts.first().is_some_and(|it| it.link.how == How::Computed));
        if is_computed && let Some(trail) = self.inner_call(&leads)? {
            let facts = hops.each_ref().map(|hop| &hop.facts[0]);
            let clue = value_clue(facts, subject.held.each_ref().map(Option::as_ref))?;
            let clue = clue.filter(|_| subject.difference().is_some());
            return Ok(Some(Trail::new(Vec::from_iter(clue), Strength::Certain, vec![trail])));
        }
        let mut trail = self.within(key, hops, &subject)?;
        if let Some(Trail { clues, branches, strength: Strength::Certain, .. }) = &mut trail
            && let Some(clue) = clues
                .first_mut()
                .filter(|_| is_computed && branches.is_empty() && forms_set(&leads[0]))
        {
            clue.note.get_or_insert(format!("it goes through a set; {HASHES}"));
        }
        Ok(trail)
    }

    /// A value may differ only because the expression picks another one.
    fn selection(&mut self, leads: &Leads<'a>, subject: &Subject) -> Result<Option<Trail>> {
        let node = &leads[0].node;
        let children = |leads: &Leads<'a>, index| {
            leads[0].child(index).zip(leads[1].child(index)).map(Leads::from)
        };
        let is_lookup = |function: &Form| matches!(function, Form::Attribute(name) if name == "get" || name == "pop");
        let is_one_sided = subject.held[0].is_some() != subject.held[1].is_some();
        let (selectors, owner) = match &node.form {
            Form::Item | Form::Attribute(_) if is_one_sided => (vec![1, 0], None),
            Form::Item | Form::Attribute(_) => (vec![1], children(leads, 0)),
            Form::Call(_) if is_lookup(&node.children[0].form) => {
                (vec![1], children(leads, 0).and_then(|function| children(&function, 0)))
            }
            Form::If => (vec![1], None),
            Form::Logical { .. } => ((0..node.children.len().saturating_sub(1)).collect(), None),
            _ => return Ok(None),
        };
        let mut selectors =
            Vec::from_iter(selectors.into_iter().filter_map(|at| children(leads, at)));
        if let Some(owner) = owner
            && self.are_strangers(&both(|side| self.chains[side].held(&owner[side]))?)?
        {
            selectors.push(owner);
        }
        for selector in selectors {
            let held = both(|side| self.chains[side].held(&selector[side]))?;
            let is_unknown = held.iter().all(Option::is_none) && node.form != Form::Item;
            let is_different =
                matches!(verdict(held.each_ref().map(Option::as_ref))?, Verdict::Differs(_));
            if (is_unknown || is_different)
                && let Some(trail) = self.follow(selector)?
                && trail.strength == Strength::Certain
            {
                let hops = both(|side| self.chains[side].sighting(&leads[side], "selected"))?;
                let clue = value_clue(
                    hops.each_ref().map(|hop| &hop.facts[0]),
                    subject.held.each_ref().map(Option::as_ref),
                )?;
                let clue = clue.filter(|_| subject.difference().is_some());
                return Ok(Some(Trail::new(Vec::from_iter(clue), Strength::Certain, vec![trail])));
            }
        }
        Ok(None)
    }

    fn are_strangers(&self, held: &[Option<Held>; 2]) -> Result<bool> {
        match held.each_ref().map(|it| it.as_ref()?.0.as_object()) {
            [Some(ours), Some(theirs)] => self.runs.are_strangers([ours, theirs]),
            _ => Ok(false),
        }
    }

    /// Of an object that both runs have, only the part that differs is followed.
    fn narrow(&mut self, leads: &mut Leads<'a>, subject: &mut Subject) -> Result<()> {
        let (Some(difference), [Some(ours), Some(theirs)]) = (subject.difference(), &subject.held)
        else {
            return Ok(());
        };
        if self.are_strangers(&subject.held)? {
            return Ok(());
        }
        let held = both(|side| {
            let ((whole, state), mut path) = ([ours, theirs][side], difference.paths[side].clone());
            path.truncate(path.len().saturating_sub(difference.parts.contains(&None).into()));
            let inner = Sought { path, ..Sought::default() };
            let (part, sought) = (inner.within(whole, state)?, &mut leads[side].sought);
            if let Some(part) = &part {
                (sought.value, sought.holder) = (Some(part.clone()), None);
                sought.path.extend(inner.path);
            }
            if let (Nature::KeyOrder(keys), Some(dict)) = (&difference.nature, &part) {
                let entry =
                    Sought { path: vec![Part::Key(keys[side].clone())], ..Sought::default() };
                sought.value = entry.within(dict, state)?;
                sought.path.extend(entry.path);
            }
            Ok(Some((part.unwrap_or_else(|| whole.clone()), Rc::clone(state))))
        })?;
        *subject = Subject::new(held, subject.read.clone())?;
        Ok(())
    }

    pub fn within(
        &mut self,
        key: (Option<u32>, String),
        hops: [Hop<'a>; 2],
        subject: &Subject,
    ) -> Result<Option<Trail>> {
        self.open.push(key);
        let trail = self.explain(hops, subject);
        self.open.pop();
        trail
    }

    fn explain(&mut self, hops: [Hop<'a>; 2], subject: &Subject) -> Result<Option<Trail>> {
        let [ours, theirs] = hops;
        let (Some(our_first), Some(their_first)) = (ours.facts.first(), theirs.facts.first())
        else {
            return Ok(None);
        };
        let (first, strength) = ([our_first, their_first], Strength::of(&subject.verdict));
        let key = (first.map(|fact| fact.link.step), our_first.link.expression.clone());
        if let Some(&(_, strength)) = self.explained.iter().find(|it| it.0 == key) {
            return Ok(Some(Trail {
                is_repeat: true,
                ..Trail::new(Vec::new(), strength, Vec::new())
            }));
        }
        self.explained.push((key, strength));
        let (mut clues, mut last) = (Vec::new(), first);
        let mut apart = None;
        for (index, facts) in ours.facts.iter().zip(&theirs.facts).map(<[_; 2]>::from).enumerate() {
            let held = [0, 1].map(|side| match index {
                0 => subject.held[side].as_ref().or(facts[side].held.as_ref()),
                _ => facts[side].held.as_ref(),
            });
            let Some(mut clue) = value_clue(facts, held)? else { return Ok(None) };
            if let Finding::Value { origins, .. } = &mut clue.finding
                && subject.difference().is_some_and(|it| matches!(it.nature, Nature::KeyOrder(_)))
                && index == 0
            {
                let label = self.open.last().map(|it| it.1.clone()).unwrap_or_default();
                origins.iter_mut().for_each(|origin| origin.expression = label.clone());
            }
            clues.push(clue);
            last = facts;
            let starts = both(|side| parting::start(&facts[side].moment))?;
            let twins = both(|side| self.runs.twin(side, &starts[side]))?;
            let is_together = match &twins {
                [Twin::Beats(ours), Twin::Beats(theirs)] => ours == theirs,
                [Twin::Parted(_), _] | [_, Twin::Parted(_)] => false,
                _ => true,
            };
            if !is_together || !is_one_statement(facts)? {
                apart = Some((starts, twins));
                break;
            }
        }
        let moments = [&ours, &theirs].map(|hop| {
            hop.leads.first().map_or(&hop.facts[hop.facts.len() - 1].moment, |lead| &lead.moment)
        });
        let leads = pair_up([ours.leads.clone(), theirs.leads.clone()], moments);
        let is_alike =
            is_one_statement(last)? && last[0].link.expression == last[1].link.expression;
        let branches = match apart {
            Some((starts, twins)) => {
                let explained = self.explained.len();
                let data = if is_alike { self.all(leads)? } else { Vec::new() };
                if is_alike && is_turn_free(&clues, &data, &twins) {
                    data
                } else {
                    self.explained.truncate(explained);
                    self.control(last, &starts, twins, subject, &mut clues)?
                }
            }
            None if subject.difference().is_some_and(|it| it.nature == Nature::SetOrder) => {
                self.within_set(leads)?
            }
            None if leads.is_empty() && !last[0].sought.path.is_empty() => {
                Vec::from_iter(self.maker(last, subject)?)
            }
            None => {
                let mut branches = self.all(leads)?;
                let is_indirect = !is_alike || last[0].link.how == How::Changed;
                if is_indirect && branches.iter().all(|it| it.strength == Strength::Unsure) {
                    branches = self.statement(&last.map(|fact| fact.moment.clone()))?;
                }
                branches
            }
        };
        let is_open = matches!(last[0].link.how, How::Unrecorded | How::Unknown)
            || subject.held.iter().all(Option::is_some);
        let is_worth = strength > Strength::Unsure || is_open || !branches.is_empty();
        // An expression with no value adds nothing to the inputs that explain it.
        if branches.iter().any(|it| it.strength > Strength::Unsure) {
            clues.retain(|clue| !matches!(&clue.finding, Finding::Value { origins, .. } if origins.iter().all(|it| it.value.is_none())));
        }
        let is_repeat =
            strength == Strength::Unsure && branches.first().is_some_and(|it| it.is_repeat);
        Ok(is_worth.then(|| Trail { is_repeat, ..Trail::new(clues, strength, branches) }))
    }

    /// An object that unrecorded code handed over, as pytest does a fixture, may have been made by
    /// recorded code.
    fn maker(&mut self, facts: [&Fact<'a>; 2], subject: &Subject) -> Result<Option<Trail>> {
        let hops = both(|side| {
            let Fact { moment, label, .. } = facts[side];
            let variable = moment.turns.frame_in(&moment.end)?.lookup(label)?;
            if let Some(whole @ Value::Object(id)) = variable.map(|it| it.value)
                && let Some((state, _)) = birth(self.runs.timeline(side), id)?
                && state.step() < moment.end.step()
            {
                return self.chains[side].hop_from_birth(&state.into(), &whole, facts[side]);
            }
            Ok(Hop::default())
        })?;
        self.within((None, facts[0].label.clone()), hops, subject)
    }

    /// A set in another order is followed only as far as the line that made it.
    fn within_set(&mut self, leads: Vec<Leads<'a>>) -> Result<Vec<Trail>> {
        let is_passed_on = |leads: &Leads<'a>| {
            leads[0].sought.value.is_some()
                && matches!(
                    leads[0].node.form,
                    Form::Name | Form::Attribute(_) | Form::Item | Form::Call(_)
                )
        };
        self.all(leads.into_iter().filter(is_passed_on).collect())
    }
}
