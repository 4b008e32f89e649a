//! Python expressions over recorded values.

mod place;

use std::fmt;
use std::sync::Arc;

use ttd_format::ObjectId;
use ttd_format::object::Kind;

use crate::error::refuse;
use crate::syntax::{self, Expr};
use crate::{Frame, Marks, Result, State, Value, View};
pub use place::Place;

#[derive(Clone, Debug)]
pub struct Expression {
    text: Arc<str>,
    tree: Arc<Expr>,
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Expression {}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        Ok(Self { text: text.into(), tree: Arc::new(syntax::parse_expression(text)?) })
    }

    pub fn evaluate(&self, frame: &Frame<'_>) -> Result<Evaluated> {
        let mut result =
            Evaluated { marks: Marks::default(), reads: Vec::new(), value: Value::None };
        result.value = result.follow(&self.tree, frame)?;
        Ok(result)
    }

    /// The names that it looks up in a frame.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.tree.free_names(&[], &mut names);
        names
    }

    /// Where a name, attribute or item lives now.
    pub fn place(&self, frame: &Frame<'_>) -> Result<Option<Place>> {
        Evaluated { marks: Marks::default(), reads: Vec::new(), value: Value::None }
            .locate(&self.tree, frame)
    }
}

#[derive(Clone, Debug)]
pub struct Evaluated {
    pub marks: Marks,
    /// Every recorded object that was consulted.
    pub reads: Vec<ObjectId>,
    value: Value,
}

impl Evaluated {
    fn follow(&mut self, tree: &Expr, frame: &Frame<'_>) -> Result<Value> {
        if let Expr::Constant(value) = tree {
            return Ok(value.clone());
        }
        let Some(place) = self.locate(tree, frame)? else { refuse!("this cannot be evaluated") };
        let Some(value) = place.read(frame.state())? else {
            refuse!("it has no value at this step")
        };
        Ok(value)
    }

    fn locate(&mut self, tree: &Expr, frame: &Frame<'_>) -> Result<Option<Place>> {
        let owner = match tree {
            Expr::Name(name) => return Ok(frame.binding(name)?.map(|binding| binding.place(name))),
            Expr::Attribute(owner, _) | Expr::Subscript(owner, _) => self.follow(owner, frame)?,
            _ => return Ok(None),
        };
        let View::Object(owner) = frame.state().view(&owner)? else { return Ok(None) };
        self.reads.push(owner.id);
        self.marks.uncertain |= owner.marks.uncertain;
        Ok(match tree {
            Expr::Attribute(_, name) => {
                Some(Place::Attribute { object: owner.id, name: name.clone() })
            }
            Expr::Subscript(_, key) => match (owner.kind(), self.follow(key, frame)?) {
                (Kind::Dict, key) => Some(Place::Key { dict: owner.id, key }),
                (_, index) => index
                    .as_count()
                    .map(|index| Place::Index { sequence: owner.id, index: index as usize }),
            },
            _ => None,
        })
    }

    /// The value, if it is a recorded one or a scalar.
    pub fn recorded(&self) -> Option<&Value> {
        Some(&self.value)
    }

    pub fn truth(&self, _: &State) -> Result<bool> {
        match self.value {
            Value::Bool(truth) => Ok(truth),
            _ => refuse!("it is not a bool"),
        }
    }

    pub fn render(&self, state: &State, width: usize) -> Result<String> {
        state.render(&self.value, width)
    }

    pub fn to_str(&self, state: &State) -> Result<String> {
        self.value.as_name().map_or_else(|| self.render(state, 4000), |text| Ok(text.into()))
    }
}
