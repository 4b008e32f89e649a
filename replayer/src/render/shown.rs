//! A value as an answer gives it: its type, its text and its marks.

use serde::Serialize;
use ttd_format::ObjectId;

use super::access::Access;
use super::annotation;
use crate::error::Result;
use crate::state::{Marks, State, Variable};
use crate::store::Value;

/// The characters given to a value that shares the screen with others.
pub const BRIEF: usize = 160;

/// A value, rendered.
#[derive(Clone, Debug, Serialize)]
pub struct Shown {
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ObjectId>,
    /// Includes the marks of the value and of all that it shows.
    pub text: String,
    #[serde(flatten)]
    pub marks: Marks,
    #[serde(flatten)]
    pub(crate) access: Box<Access>,
}

impl Shown {
    /// See [`State::render_pretty`].
    pub fn new(state: &State, value: &Value, budget: usize, width: usize) -> Result<Self> {
        let view = state.view(value)?;
        Ok(Self {
            type_name: view.type_name().into(),
            id: value.as_object(),
            text: state.render_pretty(value, budget, width)?,
            marks: view.marks(),
            access: Access {
                has_only_own_doubt: view.marks().uncertain,
                ..Access::to(state, value)
            }
            .into(),
        })
    }

    pub fn brief(state: &State, value: &Value) -> Result<Self> {
        Self::new(state, value, BRIEF, usize::MAX)
    }

    /// Marks it if the variable that it was read from is uncertain.
    pub fn through(mut self, variable: &Variable) -> Self {
        if variable.uncertain {
            self.doubt();
        }
        self
    }

    /// Marks it as read through something uncertain, which casts doubt on all that it holds.
    pub(crate) fn doubt(&mut self) {
        self.access.has_only_own_doubt = false;
        if !std::mem::replace(&mut self.marks.uncertain, true) {
            self.text += &annotation(Marks::doubted(true));
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Named {
    pub name: String,
    #[serde(flatten)]
    pub value: Shown,
}
