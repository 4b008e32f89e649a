//! An object as the trace lays it out, and the changes that apply to it.

use std::collections::VecDeque;

use ttd_format::Part;
use ttd_format::object::Kind;

use super::Value;
use crate::error::{Error, Result};

/// Only fields are padded in a real trace, and no class names this many attributes.
const MAX_PADDED: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Kind,
    /// Its contents were not captured.
    pub shallow: bool,
    pub fields: VecDeque<Value>,
    pub items: VecDeque<Value>,
}

impl Object {
    /// Stands for an object whose snapshot the trace does not hold.
    pub(crate) const MISSING: Self =
        Self { kind: Kind::Other, shallow: true, fields: VecDeque::new(), items: VecDeque::new() };

    pub fn field(&self, index: usize) -> &Value {
        self.fields.get(index).unwrap_or(&Value::Unbound)
    }

    pub fn item(&self, index: usize) -> &Value {
        self.items.get(index).unwrap_or(&Value::Unbound)
    }

    /// The keys and values of a dict, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.numbered_entries().map(|(_, key, value)| (key, value))
    }

    /// Each entry with the index of its key among the items.
    pub fn numbered_entries(&self) -> impl Iterator<Item = (u32, &Value, &Value)> {
        let pairs = if self.kind == Kind::Dict { self.items.len() / 2 } else { 0 };
        (0..pairs)
            .map(|pair| (2 * pair as u32, self.item(2 * pair), self.item(2 * pair + 1)))
            .filter(|(_, _, value)| value.is_bound())
    }

    #[inline]
    pub(crate) fn set(&mut self, part: Part, index: usize, value: Value) -> Result<()> {
        let array = if part == Part::Fields { &mut self.fields } else { &mut self.items };
        if let Some(element) = array.get_mut(index) {
            *element = value;
        } else if index == array.len() {
            array.push_back(value);
        } else {
            self.splice(part, index, 1, &mut vec![value])?;
        }
        Ok(())
    }

    /// Costs no more than the values and the distance to the nearer end.
    pub(crate) fn splice(
        &mut self,
        part: Part,
        start: usize,
        removed: usize,
        values: &mut Vec<Value>,
    ) -> Result<()> {
        let array = if part == Part::Fields { &mut self.fields } else { &mut self.items };
        if start > array.len() {
            if start > MAX_PADDED {
                // The object's snapshot was lost, and it is already marked as lacking contents.
                if self.shallow {
                    return Ok(());
                }
                return Err(Error::Malformed("a change lies far outside its object"));
            }
            array.resize(start, Value::Unbound);
        }
        let removed = removed.min(array.len() - start);
        if removed == values.len() {
            array.range_mut(start..).zip(values.drain(..)).for_each(|(old, new)| *old = new);
        } else {
            array.rotate_left(start);
            array.drain(..removed);
            values.drain(..).rev().for_each(|value| array.push_front(value));
            array.rotate_right(start);
        }
        Ok(())
    }
}
