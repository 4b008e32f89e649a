//! Variables for a front end that keeps the tree itself, and asks for a page of a branch at a time.

use std::ops::Range;

use ttd_format::label;
use ttd_format::object::Kind;

use super::variables::{self, Child, KEY_BUDGET};
use crate::eval::{Container, Side, Term};
use crate::render::{annotation, computed};
use crate::reply::Shown;
use crate::{Evaluated, Event, Expression, Frame, Marks, Result, Scope, State, View};

/// A value at one step. Its methods take the state at that step.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    /// What gives this value in the frame.
    pub expression: Option<String>,
    value: Evaluated,
}

/// The children of a value: first its items or entries, then its attributes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub indexed: usize,
    pub named: usize,
}

/// A frame's variables. Unless the marks are exact, there may be more.
pub struct Listing {
    pub nodes: Vec<Node>,
    pub marks: Marks,
}

impl Listing {
    /// They follow what the step returns, yields or raises, if this is the running frame.
    pub fn locals(frame: &Frame<'_>) -> Result<Self> {
        let mut listing = Self::of(frame.locals()?, frame.is_function(), |_| true);
        let state = frame.state();
        let name = match state.event() {
            _ if state.present.is_some() || state.frame_id() != frame.id => return Ok(listing),
            Event::Return => "(returned)",
            Event::Yield => "(yielded)",
            Event::Raise => "(raised)",
            _ => return Ok(listing),
        };
        let operand = state.operand()?.map(|it| Node::new(name.into(), None, it.into(), false));
        listing.nodes.splice(..0, operand);
        Ok(listing)
    }

    pub fn globals(frame: &Frame<'_>) -> Result<Self> {
        Ok(Self::of(frame.globals()?, false, |name| !frame.declares(name)))
    }

    fn of(scope: Scope, dunders: bool, is_reachable: impl Fn(&str) -> bool) -> Self {
        let shown = scope.variables.into_iter().filter(|it| dunders || !it.is_dunder());
        let nodes = shown.map(|it| {
            let expression = is_reachable(&it.name).then(|| it.name.clone());
            Node::new(it.name, expression, it.value.into(), it.uncertain)
        });
        Self { nodes: nodes.collect(), marks: scope.marks }
    }
}

impl Node {
    fn new(name: String, expression: Option<String>, term: Term, uncertain: bool) -> Self {
        Self { name, expression, value: Evaluated::of(term, uncertain) }
    }

    pub fn evaluate(text: &str, frame: &Frame<'_>) -> Result<Self> {
        let expression = Expression::parse(text)?;
        let is_path = text.chars().all(|c| c.is_alphanumeric() || "_.[]'".contains(c));
        Ok(Self {
            name: expression.to_string(),
            expression: Some(if is_path { text.into() } else { format!("({expression})") }),
            value: expression.evaluate(frame)?,
        })
    }

    /// One line of about `budget` characters at most, with all of its marks.
    pub fn shown(&self, state: &State, budget: usize) -> Result<Shown> {
        let mut shown = self.value.shown(state, budget, usize::MAX)?;
        if shown.marks.redacted && !label::is_in(shown.text.as_bytes()) {
            shown.text += " <partly redacted>";
        }
        Ok(shown)
    }

    pub fn size(&self, state: &State) -> Result<Size> {
        if let Some((container, _)) = self.computed() {
            return Ok(Size { indexed: container.occupied().count(), named: 0 });
        }
        let Some(View::Object(view)) = self.view(state)? else { return Ok(Size::default()) };
        let named = view.members().count() + view.attrs().count();
        Ok(Size { indexed: variables::count(&view) - named, named })
    }

    /// What is read out of an uncertain value is uncertain too.
    pub fn children(&self, state: &State, range: Range<usize>) -> Result<Vec<Self>> {
        let uncertain = self.value.marks.uncertain;
        let Some(View::Object(view)) = self.view(state)? else {
            let Some((container, side)) = self.computed() else { return Ok(Vec::new()) };
            let slots = container.occupied().enumerate().skip(range.start).take(range.len());
            return slots
                .map(|(index, slot)| self.element(state, container, side, index, slot))
                .collect();
        };
        let node = |Child { variable, selector }| {
            let expression = self.selecting(selector);
            Self::new(
                variable.name,
                expression,
                variable.value.into(),
                uncertain || view.marks.uncertain,
            )
        };
        Ok(variables::children(state, &view, range)?.into_iter().map(node).collect())
    }

    /// Says that the trace lacks some of its children, if it does.
    pub fn omission(&self, state: &State) -> Result<Option<String>> {
        let omitted = self.view(state)?.and_then(|view| view.marks().omitted);
        Ok(omitted.map(|_| annotation(Marks { omitted, ..Marks::default() }).trim().into()))
    }

    fn element(
        &self,
        state: &State,
        container: &Container,
        side: Option<Side>,
        index: usize,
        slot: usize,
    ) -> Result<Self> {
        let (name, term) = match (container.kind, side) {
            (Kind::Dict, None) => {
                let key = computed::render(state, &container.slot(slot), KEY_BUDGET, usize::MAX)?;
                (format!("[{key}]"), container.slot(slot + 1))
            }
            _ => (format!("[{index}]"), container.element(slot, side.unwrap_or(Side::Keys))),
        };
        let expression = self.selecting((!container.is_hashed()).then(|| name.clone()));
        Ok(Self::new(name, expression, term, self.value.marks.uncertain))
    }

    fn selecting(&self, selector: Option<String>) -> Option<String> {
        Some(format!("{}{}", self.expression.as_ref()?, selector?))
    }

    fn view(&self, state: &State) -> Result<Option<View>> {
        let object = self.value.recorded().filter(|value| value.as_object().is_some());
        object.map(|value| state.view(value)).transpose()
    }

    fn computed(&self) -> Option<(&Container, Option<Side>)> {
        match self.value.term() {
            Term::Container(container) => Some((container, None)),
            Term::View(side, dict) => Some((dict, Some(*side))),
            _ => None,
        }
    }
}
