//! Stores that cannot fail or be redirected, which are logged just before they happen.

use ttd_format::Part;
use ttd_format::object::{Kind, field};

use super::edits::{self, Edit};
use super::pending::Operation;
use super::see::Seen;
use super::{FULL, Heap, Index, Reach};
use crate::cpython::array::TypedArray;
use crate::cpython::{Dict, Keys, Lookup, Obj, Storage, known};
use crate::instrument::caches::{Location, Locations, Within};

/// An element that a store is certain to set.
#[derive(Clone, Copy)]
pub struct Place {
    index: Index,
    part: Part,
    position: usize,
    pub reach: Reach,
}

impl Heap {
    /// The entry of an object that recorded code is about to change, if the log can follow that.
    #[inline(always)]
    pub fn target(&mut self, object: Obj) -> Option<Index> {
        let index = self.find(object)?;
        if self.entries[index].reach < FULL || self.entries[index].flags.queued {
            self.deepen(index, FULL);
            self.drain(false);
        }
        Some(index)
    }

    /// Overwriting a value that unrecorded code had changed would hide that change.
    #[inline(always)]
    fn place(
        &mut self,
        index: Index,
        part: Part,
        position: usize,
        old: Obj,
        reach: Reach,
    ) -> Option<Place> {
        (self.entries[index].is_trusted(self.epoch) || self.is_logged(index, part, position, old))
            .then_some(Place { index, part, position, reach })
    }

    #[inline(never)]
    fn is_logged(&mut self, index: Index, part: Part, position: usize, value: Obj) -> bool {
        let fingerprint = self.see(value, 0).fingerprint();
        let entry = &self.entries[index];
        !entry.flags.suspect && entry.elements.get(part, position).unwrap_or(0) == fingerprint
    }

    #[inline(always)]
    pub fn store(&mut self, place: Place, value: Seen) {
        self.set(place.index, place.part, place.position, value);
    }

    #[inline(always)]
    pub fn cell_place(&mut self, index: Index, cell: Obj) -> Option<Place> {
        self.place(index, Part::Fields, field::VALUE, cell.cell_content(), FULL)
    }

    /// The place of `list[key]`, `array[key]` or of a key that `dict` has.
    #[inline(always)]
    pub fn item_place(&mut self, index: Index, owner: Obj, key: Obj, value: Obj) -> Option<Place> {
        let (known, logged) = (known(), self.entries[index].elements.items().len());
        if owner.is(known.list) && key.is(known.int) {
            let position = list_position(owner, key, logged)?;
            return self.place(index, Part::Items, position, owner.list()[position], FULL);
        }
        if self.kind(index) == Kind::Other && key.is(known.int) {
            return self.typed_array_place(index, owner, key, value);
        }
        self.key_place(index, owner.as_exact_dict()?, key, value)
    }

    /// `new` is the value to be stored, or null for an attribute's.
    #[inline(always)]
    fn key_place(&mut self, index: Index, dict: Dict, key: Obj, new: Obj) -> Option<Place> {
        let (known, entry) = (known(), &self.entries[index]);
        if !dict.object().is(known.dict)
            || entry.elements.items().len() != 2 * dict.slots()
            || entry.flags.queued
        {
            return None;
        }
        let Lookup::Slot(slot) = dict.keys().lookup(key, key.plain_hash()?) else { return None };
        let stored = dict.keys().key(slot);
        let is_equal = || match key.class() {
            class if class != stored.class() => false,
            class if class == known.int => key.int().is_some() && key.int() == stored.int(),
            class => {
                class == known.str
                    && key.chars().width == stored.chars().width
                    && key.chars().data == stored.chars().data
            }
        };
        let position = 2 * dict.rank(slot).filter(|_| stored == key || is_equal())? + 1;
        let (old, environment) = (dict.value(slot), &self.environment);
        // Only reading the whole entry leaves a variable's value out.
        if environment.may_name(key)
            && [old, new].into_iter().any(|value| environment.number(key, value).is_some())
        {
            return None;
        }
        self.place(index, Part::Items, position, old, FULL)
    }

    /// The place of an attribute that the instance keeps, itself or in its dict, and that a plain
    /// store sets.
    #[inline(always)]
    pub fn attribute_place(
        &mut self,
        index: Index,
        owner: Obj,
        name: Obj,
        locations: &Locations,
    ) -> Option<Place> {
        let class = owner.class();
        let location = Location::cached(locations, class).or_else(|| {
            let found = self.locate_attribute(index, owner, name)?;
            let [first, second, third, _] = locations.get();
            locations.set([found, first, second, third]);
            Some(found)
        })?;
        match (location.value_in(owner), owner.storage()) {
            (Some(old), _) => {
                self.place(index, Part::Fields, location.position(), old, location.reach)
            }
            (None, Storage::Dict(dict)) => {
                let entry =
                    self.find(dict.object()).filter(|&entry| self.entries[entry].reach == FULL)?;
                // Reading `__dict__` can move the attributes into a dict.
                self.is_logged(index, Part::Fields, field::DICT, dict.object()).then_some(())?;
                self.key_place(entry, dict, name, Obj::NULL)
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn locate_attribute(&mut self, index: Index, owner: Obj, name: Obj) -> Option<Location> {
        let class = owner.class();
        if !class.sets_attributes_like(known().object) || !class.is_python_class() {
            return None;
        }
        let (descriptor, shape) = (class.lookup(name), self.shape_of(class));
        let members = &self.shapes[shape].members;
        let count = members.len();
        let (slot, storage) = if !descriptor.is_null() && descriptor.class().is_data_descriptor() {
            let slot = members.iter().position(|member| member.is_set_by(descriptor))?;
            (slot, Within::Member(members[slot].offset()))
        } else {
            let lookup = |keys: Keys| Some(keys.lookup(name, name.plain_hash()?));
            self.name_shared_keys(class, shape);
            match class.shared_keys().and_then(lookup) {
                Some(Lookup::Slot(slot)) => (
                    count + slot,
                    class.embedded_values().map_or(Within::Values(slot as u32), |at| {
                        Within::Embedded(at, slot as u16)
                    }),
                ),
                // The store is about to add it to the shared keys.
                _ if !matches!(owner.storage(), Storage::Dict(_)) => return None,
                _ => (0, Within::Dict),
            }
        };
        Some(Location {
            version: class.version(),
            position: (field::ATTRIBUTES + slot) as u32,
            within: storage,
            reach: self.attribute_reach(index, shape).1,
        })
    }

    /// Where a store into any other attribute will show.
    pub fn attribute_change(&mut self, index: Index, owner: Obj, name: Obj) -> (Index, Operation) {
        let descriptor = owner.class().lookup(name);
        let is_redirected = !descriptor.is_null() && descriptor.class().is_data_descriptor();
        let dict = match owner.storage() {
            _ if self.kind(index) == Kind::Class => self.own_namespace(index).non_null(),
            Storage::Dict(dict) => {
                // Reading `__dict__` can move the attributes into a dict.
                if !self.is_logged(index, Part::Fields, field::DICT, dict.object()) {
                    self.check(index);
                    self.drain(false);
                }
                Some(dict.object())
            }
            _ => None,
        };
        match dict.filter(|_| !is_redirected).and_then(|dict| self.find(dict)) {
            Some(dict) => (dict, Operation::Key(name)),
            None if self.kind(index) == Kind::Class => (index, Operation::Anything),
            None => (index, Operation::Attributes),
        }
    }

    /// Whether an edit of a list can be logged ahead. One that removes items would hide an unseen
    /// change to them, and any but an append would move it.
    #[inline(always)]
    pub fn can_edit(&self, index: Index, list: Obj, edit: &Edit<'_>) -> bool {
        let entry = &self.entries[index];
        entry.can_grow(list, edit.added.len(), self.limits.items)
            && (edit.start == list.size() || entry.is_trusted(self.epoch))
    }

    /// The place of `array[key]` in an `array.array`, if that will hold `value` just as it is.
    fn typed_array_place(
        &mut self,
        index: Index,
        owner: Obj,
        key: Obj,
        value: Obj,
    ) -> Option<Place> {
        let array = TypedArray::of(owner).filter(|array| array.holds_exactly(value))?;
        let position = list_position(owner, key, self.entries[index].elements.items().len())?;
        let old = self.see_element(Some(array.get(position)), 0).fingerprint();
        let entry = &self.entries[index];
        (!entry.flags.suspect && entry.elements.items()[position] == old).then_some(Place {
            index,
            part: Part::Items,
            position,
            reach: FULL,
        })
    }
}

/// The position that an `int` names in a list, if the log has all of that list's items.
#[inline(always)]
pub(super) fn list_position(list: Obj, key: Obj, logged: usize) -> Option<usize> {
    edits::position(key.int()?, logged).filter(|_| logged == list.size())
}
