//! What checkpoints remember from one visit to the next.
//!
//! A site holds these in itself, so that a visit follows no pointer. They are plain data: the
//! heap and the runtime fill them in, and decide whether they still hold.

use std::cell::Cell;

use ttd_format::{ObjectId, Prepared};

use super::unit::Unit;
use crate::cpython::{Class, CodeObj, Obj, Storage};

#[derive(Clone, Copy, Default)]
pub struct Cache {
    pub key: usize,
    pub value: usize,
}

/// The callee that a site last let the interpreter inline with one argument for each parameter.
/// The interpreter's next steps depend on the copy, so having it at hand spares them the lookup.
#[derive(Clone, Copy)]
pub struct Inlined {
    pub original: Obj,
    pub copy_and_unit: Option<(CodeObj, &'static Unit)>,
    /// It holds for this [`super::unit::generation`], and with a receiver or without.
    pub conditions: u64,
}

impl Inlined {
    pub const NONE: Self = Self { original: Obj::NULL, copy_and_unit: None, conditions: 0 };
}

/// Tells callees apart as far as the binding of a call's arguments goes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Fitting {
    pub unit: usize,
    pub conditions: u64,
    pub defaults: [usize; 2],
}

/// The start of the steps that call a function, which is the same while its globals are.
#[derive(Clone, Copy)]
pub struct CallPrefix {
    /// The place of the globals among the heap's entries, and their id.
    pub globals_index: u32,
    pub globals_id: ObjectId,
    pub tokens: Prepared,
}

impl CallPrefix {
    pub fn none() -> Self {
        Self { globals_index: u32::MAX, globals_id: ObjectId(0), tokens: Prepared::default() }
    }
}

/// Where the latest few classes keep an attribute.
pub type Locations = Cell<[Location; 4]>;

/// Where an attribute is, for as long as the instance's class has this version.
#[derive(Clone, Copy)]
pub struct Location {
    pub version: u32,
    /// Among the instance's fields.
    pub position: u32,
    pub within: Within,
    /// How deeply the heap captures what is stored there.
    pub reach: u8,
}

#[derive(Clone, Copy)]
pub enum Within {
    /// At this offset in the instance.
    Member(u32),
    /// At this slot of its class's shared keys.
    Values(u32),
    /// The same, where the values start at this offset in the instance.
    Embedded(u16, u16),
    Dict,
}

impl Location {
    pub const NONE: Self = Self { version: 0, position: 0, within: Within::Values(0), reach: 0 };

    #[inline(always)]
    pub fn cached(locations: &Locations, class: Class) -> Option<Self> {
        let version = Some(class.version()).filter(|&version| version != 0)?;
        locations.as_array_of_cells().iter().map(Cell::get).find(|known| known.version == version)
    }

    #[inline(always)]
    pub fn position(self) -> usize {
        self.position as usize
    }

    /// What is there now, or null. `None` if this instance keeps its attributes elsewhere.
    #[inline(always)]
    pub fn value_in(self, owner: Obj) -> Option<Obj> {
        if let Within::Embedded(start, slot) = self.within {
            return owner.embedded_value(start, slot);
        }
        match self.within {
            Within::Dict | Within::Embedded(..) => None,
            Within::Member(offset) => Some(owner.member_at(offset)),
            Within::Values(slot) => match owner.storage() {
                Storage::Inline(values) if values.has_room_for(slot as usize) => {
                    Some(values.get(slot as usize))
                }
                _ => None,
            },
        }
    }
}
