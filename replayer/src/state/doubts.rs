//! Which parts of an object are in doubt. A dict may be doubted in some of its entries alone.

use std::ops::Range;

use ttd_format::ObjectId;
use ttd_format::object::{Kind, field};

use super::{ObjectView, State};
use crate::error::Result;

/// Whether the dict entry that starts at `item` is in doubt.
pub(super) fn is_doubted(doubts: &[Range<u32>], item: u32) -> bool {
    doubts.iter().any(|doubt| doubt.start < item.saturating_add(2) && item < doubt.end)
}

impl State {
    /// Of the dict entry that starts at `item`.
    pub(crate) fn is_entry_uncertain(&self, dict: ObjectId, item: u32) -> Result<bool> {
        Ok(is_doubted(&self.doubts(dict, true)?, item))
    }

    /// Whether a dict may have gained or lost a key.
    pub(crate) fn are_keys_uncertain(&self, dict: ObjectId) -> Result<bool> {
        let is_one_value = |doubt: &Range<u32>| doubt.len() == 1 && doubt.start % 2 == 1;
        Ok(!self.doubts(dict, true)?.iter().all(is_one_value))
    }

    /// Of what an object holds under a name, or of its lacking that name.
    pub(crate) fn is_attribute_uncertain(&self, view: &ObjectView, name: &str) -> Result<bool> {
        if !view.marks.uncertain {
            return Ok(false);
        }
        let is_itself_doubted = match view.kind() {
            Kind::Dict => self.doubts(view.id, true)?.contains(&(0..u32::MAX)),
            _ => self.marks(view.id, &view.object)?.uncertain,
        };
        match view.object.field(field::DICT).as_object() {
            Some(dict) if !is_itself_doubted && view.field_named(name).is_none() => {
                Ok(self.entry_named(dict, name)?.marks.uncertain)
            }
            _ => Ok(is_itself_doubted),
        }
    }
}
