//! Where a value lives.

use ttd_format::object::field;
use ttd_format::{FrameId, ObjectId};

use super::State;
use crate::error::Result;
use crate::store::Value;

/// A variable, attribute or item, named so that it can be read at any step.
#[derive(Clone, Debug, PartialEq)]
pub enum ValuePlace {
    Slot {
        frame: FrameId,
        slot: usize,
    },
    Cell(ObjectId),
    /// An instance's own attribute, whether or not it has a `__dict__` yet.
    Attribute {
        object: ObjectId,
        name: String,
    },
    /// An entry of a dict, by the key that the dict holds. Globals and class attributes are too.
    Key {
        dict: ObjectId,
        key: Value,
    },
    Index {
        sequence: ObjectId,
        index: usize,
    },
}

impl ValuePlace {
    /// `None` if it is unbound, or its frame is not on the stack.
    pub fn read(&self, state: &State) -> Result<Option<Value>> {
        let value = match self {
            Self::Slot { frame, slot } => {
                let is_wanted =
                    |it: &Result<crate::state::Frame>| !matches!(it, Ok(it) if it.id != *frame);
                let Some(frame) = state.frames().rfind(is_wanted) else { return Ok(None) };
                Some(frame?.slot(*slot)?.0)
            }
            Self::Cell(cell) => Some(state.object(*cell)?.field(field::VALUE).clone()),
            Self::Attribute { object, name } => state.view_object(*object)?.attr(name).cloned(),
            Self::Key { dict, key } => {
                let dict = state.object(*dict)?;
                dict.entries().find(|(held, _)| *held == key).map(|(_, value)| value.clone())
            }
            Self::Index { sequence, index } => Some(state.object(*sequence)?.item(*index).clone()),
        };
        Ok(value.filter(Value::is_bound))
    }
}
