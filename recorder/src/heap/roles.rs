//! What attribute lookup needs of a class whose dict is not followed: its names, their roles and
//! its constants. Following the dict would make an entry of every method of every library.

use ttd_format::roles::{self, Role};

use super::see::Seen;
use super::{Heap, long_text};
use crate::cpython::{Class, Lookup, Obj, known};

/// A class with more is a registry, and would be written again for each name that it gains.
const MOST_NAMES: usize = 2048;
/// A class that is patched more often is in use as a variable, and its constants are left out.
const MOST_PATCHES: u32 = 256;

fn role(class: Class, name: &[u8], value: Obj) -> Role {
    let (known, kind) = (known(), value.class());
    let is_named = || value.descriptor_name().chars().data == name;
    if !kind.is_descriptor() {
        Role::Value
    } else if !kind.is_data_descriptor() {
        let is_usual = name == b"__getattribute__" && value.wraps_usual_lookup();
        if is_usual { Role::UsualLookup } else { Role::Method }
    } else if kind == known.member_descriptor && is_named() {
        let owner = value.descriptor_class();
        if owner.is_python_class() && owner.has_slots() { Role::Slot } else { Role::Member }
    } else if kind == known.getset_descriptor && is_named() {
        Role::Member
    } else if !kind.is_python_class()
        && kind.short_name() == "_tuplegetter"
        && class.inherits(known.tuple)
    {
        Role::TupleField
    } else {
        Role::Property
    }
}

fn is_special(name: &[u8]) -> bool {
    name.starts_with(b"__") && name.ends_with(b"__")
}

impl Heap {
    /// Adds the fields from [`ttd_format::object::class::ROLES_FIELD`] on.
    pub(super) fn read_roles(&mut self, class: Class, out: &mut Vec<Seen>) {
        let Some(dict) = class.own_dict().filter(|dict| dict.length() <= MOST_NAMES) else {
            return;
        };
        let shape = self.shape_of(class);
        let has_constants = self.shapes[shape].patches <= MOST_PATCHES;
        let (place, mut text) = (out.len(), Vec::new());
        out.push(Seen::UNBOUND);
        dict.entries(0..dict.slots(), |key, value| {
            if value.is_null() || !key.class().inherits(known().str) {
                return;
            }
            let name = key.chars().encoded();
            if !roles::is_listable(&name) {
                return;
            }
            roles::push(&mut text, role(class, &name, value), &name);
            if has_constants
                && !is_special(&name)
                && let Some(constant) = self.see_constant(value)
            {
                out.extend([self.description(&name), constant]);
            }
        });
        out[place] = self.description(&text);
    }

    fn see_constant(&mut self, value: Obj) -> Option<Seen> {
        let longest = long_text::SHORT.min(self.limits.text);
        let is_short_text = value.is(known().str) && value.chars().data.len() <= longest;
        Seen::scalar_then(value, &mut std::convert::identity)
            .or_else(|| is_short_text.then(|| self.see_str(value)))
    }

    /// The role of a name, if that is all that the log says of it.
    pub fn bare_role(&mut self, class: Class, name: Obj) -> Option<Role> {
        let index = self.find(class.object())?;
        let is_bare = self.shapes[self.shape_at(index)].patches > MOST_PATCHES;
        if !is_bare || !name.is(known().str) || is_special(name.chars().data) {
            return None;
        }
        let dict = class.own_dict()?;
        let Lookup::Slot(slot) = dict.keys().lookup(name, name.plain_hash()?) else { return None };
        let is_it = dict.keys().key(slot) == name;
        Some(role(class, name.chars().data, dict.value(slot).non_null().filter(|_| is_it)?))
    }

    /// An attribute of a class was set or deleted. `before` was its [`Self::bare_role`].
    pub fn patch_class(&mut self, class: Class, name: Obj, before: Option<Role>) {
        let Some(index) = self.find(class.object()) else { return };
        let shape = self.shape_at(index);
        let changes_style = name.is(known().str) && name.chars().data == b"__repr__";
        if changes_style {
            self.restyle(class, shape);
        } else if self.shapes[shape].own
            || before.is_some() && before == self.bare_role(class, name)
        {
            return;
        }
        self.shapes[shape].patches = self.shapes[shape].patches.saturating_add(1);
        self.entries[index].flags.comparable = false;
        self.enqueue(index);
    }
}
