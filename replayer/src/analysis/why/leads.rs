//! A chain taken one move at a time, for a caller that chooses which inputs to follow.

use std::rc::Rc;

use super::changes::heap_state;
use super::expressions::gather;
use super::moment::Moment;
use super::sought::{PlaceLabel, Sought};
use super::{Chain, Explanation, How, Link};
use crate::error::Result;
use crate::state::{State, ValuePlace};
use crate::store::{Event, Value};
use crate::syntax::statements::{Form, Node, StoreKind, Tree};

/// A value, with a state in which to look inside it.
pub type Held = (Value, Rc<State>);

/// An expression in one run of its statement, whose value has yet to be explained.
#[derive(Clone)]
pub struct Lead<'a> {
    pub moment: Moment<'a>,
    pub node: Tree,
    pub sought: Sought,
}

pub struct Fact<'a> {
    pub link: Link,
    pub explanation: Explanation,
    pub moment: Moment<'a>,
    pub held: Option<Held>,
    /// What the statement stored or passed on, and where the value lies inside that.
    pub label: String,
    pub sought: Sought,
}

/// The links up to the next expressions, and those expressions.
#[derive(Default)]
pub struct Hop<'a> {
    pub facts: Vec<Fact<'a>>,
    pub leads: Vec<Lead<'a>>,
}

impl<'a> Lead<'a> {
    pub fn new(moment: &Moment<'a>, node: &Node) -> Self {
        Self { moment: moment.clone(), node: node.clone().into(), sought: Sought::default() }
    }

    pub fn label(&self) -> String {
        self.moment.label(&self.node)
    }

    /// The source of the expressions in its statement.
    pub fn statement(&self) -> String {
        let roots = self.moment.statements().flat_map(|statement| &statement.roots);
        Vec::from_iter(roots.map(|root| self.moment.source.text(root))).join(" ")
    }

    pub fn child(&self, index: usize) -> Option<Self> {
        self.node.children.get(index).map(|child| Self::new(&self.moment, child))
    }

    /// What a statement reads. A function that it calls by a variable counts.
    pub fn read_by(moment: &Moment<'a>) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for statement in moment.statements() {
            for root in &statement.roots {
                let store = statement.stores.iter().find(|it| it.pattern.span == root.span);
                match (store.map(|it| it.kind), &root.form) {
                    (None, Form::Logical { .. } | Form::If) => found.push(Rc::clone(root)),
                    (None | Some(StoreKind::Augmented), _) => {
                        gather(moment, root, &[], &mut found)?;
                    }
                    (_, Form::Item) => gather(moment, &root.children[1], &[], &mut found)?,
                    _ => {}
                }
                if let (Form::Call(_), Some(function)) = (&root.form, root.children.first())
                    && !matches!(function.form, Form::Attribute(_))
                {
                    gather(moment, function, &[], &mut found)?;
                }
            }
        }
        Ok(found.iter().map(|node| Self::new(moment, node)).collect())
    }
}

impl<'a> Chain<'a> {
    /// The sought value, if the trace holds it.
    pub fn held(&self, Lead { moment, node, sought }: &Lead<'a>) -> Result<Option<Held>> {
        let mut state = match moment.callee(node)? {
            Some(exit) => exit,
            None => heap_state(&moment.read_time(node)?.state).fork().into(),
        };
        let value = match (&sought.value, moment.value(node)?) {
            (Some(value), _) => Some(value.clone()),
            (None, Some(whole)) if !moment.is_uncertain(node)? => sought.within(&whole, &state)?,
            (None, _) => None,
        };
        if let Some(Value::Object(id) | Value::Long { buffer: id, .. }) = value {
            state = self.first_sight(state, id)?;
        }
        Ok(value.map(|value| (value, state)))
    }

    /// How the value came to be here, leaving aside changes to what it holds.
    pub fn hop(&mut self, lead: &Lead<'a>) -> Result<Hop<'a>> {
        let whole = self.held(lead)?.and_then(|held| held.0.as_object());
        self.one_move(&lead.sought, |chain, sought| {
            chain.contents.extend(whole);
            chain.expression(&lead.moment, &lead.node, sought)
        })
    }

    /// The expression itself as a fact, with nothing followed.
    pub fn as_fact(&mut self, lead: &Lead<'a>, explanation: &str) -> Result<Hop<'a>> {
        self.one_move(&lead.sought, |chain, sought| {
            chain.end(&lead.moment, &lead.node, sought, How::Computed, explanation)
        })
    }

    /// As [`Self::hop`], from what a place holds at `state`.
    pub fn hop_from(
        &mut self,
        state: &Rc<State>,
        place: &ValuePlace,
        label: &PlaceLabel,
    ) -> Result<Hop<'a>> {
        let sought = Sought { value: place.read(state)?, ..Sought::default() };
        self.one_move(&sought, |chain, sought| {
            chain.contents.extend(sought.value.as_ref().and_then(Value::as_object));
            chain.place(state, place, label, sought).map(drop)
        })
    }

    /// From what the running frame returns at `exit`.
    pub fn hop_from_exit(
        &mut self,
        exit: &Rc<State>,
        label: &str,
        sought: &Sought,
    ) -> Result<Hop<'a>> {
        self.one_move(sought, |chain, sought| chain.result(Rc::clone(exit), label, sought))
    }

    /// From the step that first sees an object, which returns, yields or has just stored it.
    pub fn hop_from_first_snapshot(
        &mut self,
        first: &Rc<State>,
        whole: &Value,
        fact: &Fact<'a>,
    ) -> Result<Hop<'a>> {
        self.one_move(&fact.sought, |chain, sought| {
            if first.event().leaves() && first.operand()?.as_ref() == Some(whole) {
                return chain.result(Rc::clone(first), &fact.label, sought);
            }
            let frame = first.top()?;
            if let Some(holder) = frame.locals()?.variables.iter().find(|it| it.value == *whole)
                && let Some(binding) = frame.binding(&holder.name)?
                && first.event() != Event::Call
            {
                chain.place(
                    first,
                    &binding.place(&holder.name),
                    &PlaceLabel::variable(&holder.name),
                    sought,
                )?;
            }
            Ok(())
        })
    }

    /// The last change to what a container holds, if there was one.
    pub fn last_change(&mut self, (value, state): &Held, label: &str) -> Result<Hop<'a>> {
        let sought = Sought { value: Some(value.clone()), ..Sought::default() };
        self.one_move(&sought, |chain, sought| chain.content(state, value, label, None, sought))
    }

    fn one_move(
        &mut self,
        sought: &Sought,
        follow: impl FnOnce(&mut Self, &Sought) -> Result<()>,
    ) -> Result<Hop<'a>> {
        let sources = std::mem::take(&mut self.sources);
        *self = Self { sources, hop: Some(Hop::default()), ..Self::new(self.progress) };
        follow(self, &Sought { depth: 0, limit: super::MAX_LINKS, ..sought.clone() })?;
        Ok(self.hop.take().unwrap_or_default())
    }
}
