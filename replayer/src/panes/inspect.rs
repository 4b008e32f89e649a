//! Variables for a front end that keeps the tree itself, and asks for a page of a branch at a time.

use std::ops::Range;

use ttd_format::label;

use super::names::{self, NamedChild};
use crate::error::Result;
use crate::eval::children::Children;
use crate::eval::{Evaluated, Expression};
use crate::render::{Shown, annotation};
use crate::state::{ChildGroup, Frame, Marks, State};
use crate::store::Event;

/// A value at one step. Its methods take the state at that step.
#[derive(Clone, Debug)]
pub struct Inspected {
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
pub struct InspectedScope {
    pub nodes: Vec<Inspected>,
    pub marks: Marks,
}

impl InspectedScope {
    /// They follow what the step returns, yields or raises, if this is the running frame.
    pub fn locals(frame: &Frame<'_>) -> Result<Self> {
        let mut listing = Self::of(names::locals(frame)?);
        let state = frame.state();
        let name = match state.event() {
            _ if state.present.is_some() || state.frame_id() != frame.id => return Ok(listing),
            Event::Return => "(returned)",
            Event::Yield => "(yielded)",
            Event::Raise => "(raised)",
            _ => return Ok(listing),
        };
        let operand = state.operand()?.map(|it| Inspected {
            name: name.into(),
            expression: None,
            value: Evaluated::of(it.into(), false),
        });
        listing.nodes.splice(..0, operand);
        Ok(listing)
    }

    pub fn globals(frame: &Frame<'_>) -> Result<Self> {
        Ok(Self::of(names::globals(frame)?))
    }

    fn of((variables, marks): (Vec<NamedChild>, Marks)) -> Self {
        let nodes = variables.into_iter().map(|variable| Inspected::new(Some(""), variable));
        Self { nodes: nodes.collect(), marks }
    }
}

impl Inspected {
    fn new(parent: Option<&str>, NamedChild { name, selector, value }: NamedChild) -> Self {
        let expression = parent.zip(selector).map(|(parent, it)| format!("{parent}{it}"));
        Self { name, expression, value }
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
        let children = Children::of(state, &self.value)?;
        let indexed = children.count(ChildGroup::Items) + children.count(ChildGroup::Entries);
        Ok(Size { indexed, named: children.count(ChildGroup::Attributes) })
    }

    pub fn children(&self, state: &State, range: Range<usize>) -> Result<Vec<Self>> {
        let page = names::children(state, &Children::of(state, &self.value)?, range)?;
        Ok(page.into_iter().map(|child| Self::new(self.expression.as_deref(), child)).collect())
    }

    /// Says that the trace lacks some of its children, if it does.
    pub fn omission(&self, state: &State) -> Result<Option<String>> {
        let omitted = Children::of(state, &self.value)?.marks.omitted;
        Ok(omitted.map(|_| annotation(Marks { omitted, ..Marks::default() }).trim().into()))
    }
}
