//! The built-in containers, read straight from their objects.

use std::ops::Range;

use super::class::{DICT_SUBCLASS, TUPLE_SUBCLASS};
use super::layout::*;
use super::object::{read, slice};
use super::{Obj, known};

const WORD: usize = 8;
const PERTURB_SHIFT: u32 = 5;

// Deques and ordered dicts are private to Modules/_collectionsmodule.c and Objects/odictobject.c.
const DEQUE_LEFT_BLOCK: usize = 24;
const DEQUE_RIGHT_BLOCK: usize = 32;
const DEQUE_LEFT_INDEX: usize = 40;
const DEQUE_MAXLEN: usize = 64;
const BLOCK_LENGTH: usize = 64;
const BLOCK_NEXT: usize = WORD * (BLOCK_LENGTH + 1);
const ORDERED_FIRST: usize = 48;
const ORDERED_LAST: usize = 56;
const NODE_HASH: usize = 8;
const NODE_NEXT: usize = 16;
const NODE_PREVIOUS: usize = 24;

impl Obj {
    /// A `dict` or a `frozendict`, or an instance of a subclass.
    #[inline(always)]
    pub fn as_dict(self) -> Option<Dict> {
        (self.is_any(DICT_SUBCLASS) || self.is_frozen_dict()).then_some(Dict(self))
    }

    #[cold]
    fn is_frozen_dict(self) -> bool {
        self.class().bases().any(|base| !base.is_python_class() && base.c_name() == "frozendict")
    }

    #[inline(always)]
    pub fn as_exact_dict(self) -> Option<Dict> {
        self.is(known().dict).then_some(Dict(self))
    }

    /// For an object that is known to be one. Panics if it is not.
    #[inline(always)]
    pub fn expect_dict(self) -> Dict {
        self.as_dict().expect("a dict")
    }

    /// For a `set` or a `frozenset`, or an instance of a subclass. Panics for anything else.
    #[inline(always)]
    pub fn expect_set(self) -> Set {
        assert!(self.class().bases().any(|base| base == known().set || base == known().frozenset));
        Set(self)
    }

    #[inline(always)]
    pub fn list(&self) -> &[Obj] {
        debug_assert!(self.is_any_list());
        slice(self.read(LIST_ITEMS), self.size())
    }

    #[inline(always)]
    pub fn tuple(&self) -> &[Obj] {
        debug_assert!(self.is_any(TUPLE_SUBCLASS));
        slice(self.address() + layout().tuple_items, self.size())
    }

    pub fn deque_maxlen(self) -> Option<usize> {
        self.read::<isize>(DEQUE_MAXLEN).try_into().ok()
    }

    /// Changes whenever a deque gains or loses one item at its left end.
    pub fn deque_offset(self) -> usize {
        self.read(DEQUE_LEFT_INDEX)
    }

    /// Visits a range of a deque's items, reaching it from the nearer end.
    pub fn deque_items(self, range: Range<usize>, mut visit: impl FnMut(Obj)) {
        if range.is_empty() {
            return;
        }
        let left: usize = self.read(DEQUE_LEFT_INDEX);
        let (wanted, last) =
            ((left + range.start) / BLOCK_LENGTH, (left + self.size() - 1) / BLOCK_LENGTH);
        let mut block: usize = if wanted <= last - wanted {
            (0..wanted).fold(self.read(DEQUE_LEFT_BLOCK), |block, _| read(block + BLOCK_NEXT))
        } else {
            (wanted..last).fold(self.read(DEQUE_RIGHT_BLOCK), |block, _| read(block))
        };
        for index in range {
            let within = (left + index) % BLOCK_LENGTH;
            visit(read(block + WORD * (1 + within)));
            if within == BLOCK_LENGTH - 1 {
                block = read(block + BLOCK_NEXT);
            }
        }
    }
}

/// Where a hash is in a table. Keys are never compared, since that could run Python code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    Missing,
    Slot(usize),
    Several,
}

/// A dict's table of keys, which instances of one class may share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Keys(pub(super) usize);

impl Keys {
    #[inline(always)]
    pub fn count(self) -> usize {
        read(self.0 + KEYS_ENTRY_COUNT)
    }

    /// The next new key makes the dict build another table.
    pub fn is_full(self) -> bool {
        read::<isize>(self.0 + KEYS_USABLE) <= 0
    }

    /// Entries of a table with keys of any type start with the hash.
    #[inline(always)]
    fn stores_hashes(self) -> bool {
        read::<u8>(self.0 + KEYS_KIND) == 0
    }

    #[inline(always)]
    fn key_address(self, slot: usize) -> usize {
        let entries = self.0 + KEYS_INDICES + (1 << read::<u8>(self.0 + KEYS_LOG2_INDEX_BYTES));
        if self.stores_hashes() {
            entries + WORD * (3 * slot + 1)
        } else {
            entries + WORD * 2 * slot
        }
    }

    #[inline(always)]
    pub fn key(self, slot: usize) -> Obj {
        read(self.key_address(slot))
    }

    #[inline(always)]
    fn value(self, slot: usize) -> Obj {
        read(self.key_address(slot) + WORD)
    }

    pub(super) fn named(self, name: &str) -> Option<usize> {
        (0..self.count()).find(|&slot| {
            let key = self.key(slot);
            !key.is_null() && key.is(known().str) && key.chars().data == name.as_bytes()
        })
    }

    /// The slot of `key` itself, else of the keys with its hash.
    #[inline]
    pub fn lookup(self, key: Obj, hash: isize) -> Lookup {
        let log2_size: u8 = read(self.0 + KEYS_LOG2_SIZE);
        let (indices, mask) = (self.0 + KEYS_INDICES, (1usize << log2_size) - 1);
        let (mut position, mut perturb) = (hash as usize & mask, hash as usize);
        let mut found = Lookup::Missing;
        loop {
            let slot = match log2_size {
                ..8 => read::<i8>(indices + position).into(),
                8..16 => read::<i16>(indices + 2 * position).into(),
                16..32 => read::<i32>(indices + 4 * position).into(),
                _ => read::<i64>(indices + 8 * position),
            };
            if slot == -1 {
                return found;
            }
            if let Ok(slot) = usize::try_from(slot) {
                let address = self.key_address(slot);
                let stored: Obj = read(address);
                if stored == key {
                    return Lookup::Slot(slot);
                }
                if hash
                    == if self.stores_hashes() {
                        read(address - WORD)
                    } else {
                        stored.cached_hash()
                    }
                {
                    // A probe sequence can come by the same slot twice.
                    let is_only = [Lookup::Missing, Lookup::Slot(slot)].contains(&found);
                    found = if is_only { Lookup::Slot(slot) } else { Lookup::Several };
                }
            }
            perturb >>= PERTURB_SHIFT;
            position = position.wrapping_mul(5).wrapping_add(perturb).wrapping_add(1) & mask;
        }
    }
}

/// The values that go with shared [`Keys`]: an instance's attributes, or a split dict's.
#[derive(Clone, Copy)]
pub struct Values(pub(super) usize);

impl Values {
    /// Whether slot `index` of the shared keys has a place here.
    #[inline(always)]
    pub fn has_room_for(self, index: usize) -> bool {
        !layout().values_have_capacity || index < usize::from(read::<u8>(self.0))
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Obj {
        if self.has_room_for(index) {
            read(self.0 + layout().values_items + WORD * index)
        } else {
            Obj::NULL
        }
    }

    /// For values that are known to be of 3.13 or later. `None` if there is no room for `index`.
    #[inline(always)]
    pub(super) fn embedded(self, index: usize) -> Option<Obj> {
        (index < read::<u8>(self.0).into()).then(|| read(self.0 + WORD + WORD * index))
    }

    /// The slot of the value that was inserted `rank`th.
    fn inserted(self, rank: usize) -> usize {
        let address = if layout().values_have_capacity {
            self.0 + layout().values_items + WORD * usize::from(read::<u8>(self.0)) + rank
        } else {
            self.0 - 3 - rank
        };
        read::<u8>(address).into()
    }
}

#[derive(Clone, Copy)]
pub struct Dict(pub(super) Obj);

impl Dict {
    #[inline(always)]
    pub fn object(self) -> Obj {
        self.0
    }

    /// `sys.modules`, unless the program has put something else there.
    pub fn of_modules() -> Option<Self> {
        Obj::from_sys(c"modules").non_null()?.as_exact_dict()
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        self.0.read(DICT_USED)
    }

    #[inline(always)]
    pub fn keys(self) -> Keys {
        Keys(self.0.read(DICT_KEYS))
    }

    #[inline(always)]
    fn split_values(self) -> Option<Values> {
        Some(Values(self.0.read(DICT_VALUES))).filter(|values| values.0 != 0)
    }

    #[inline(always)]
    pub fn is_ordered(self) -> bool {
        !self.0.is(known().dict) && self.0.class().inherits(known().ordered_dict)
    }

    /// Whether the slots here are those of [`Self::keys`].
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.split_values().is_none() && !self.is_ordered()
    }

    /// Every word of a plain dict's entries, to compare but not to follow.
    pub fn table(&self) -> Option<&[Obj]> {
        let keys = self.keys();
        let (first, end) = (keys.key_address(0), keys.key_address(keys.count()));
        self.is_plain().then(|| {
            slice(first, ((end - first) / WORD).saturating_sub(keys.stores_hashes().into()))
        })
    }

    /// How many slots there are, holes included.
    #[inline(always)]
    pub fn slots(self) -> usize {
        if self.is_plain() { self.keys().count() } else { self.length() }
    }

    #[inline(always)]
    pub fn value(self, slot: usize) -> Obj {
        self.split_values().map_or_else(|| self.keys().value(slot), |values| values.get(slot))
    }

    /// Where a slot of its keys comes among [`Self::entries`], if it has that key and is not ordered.
    #[inline(always)]
    pub fn rank(self, slot: usize) -> Option<usize> {
        match self.split_values() {
            None => Some(slot),
            Some(values) => (0..self.length()).find(|&rank| values.inserted(rank) == slot),
        }
    }

    /// Visits the key and value of a range of slots, in iteration order. Both are null in a hole.
    #[inline]
    pub fn entries(self, range: Range<usize>, mut visit: impl FnMut(Obj, Obj)) {
        let keys = self.keys();
        if self.is_ordered() {
            let follow = |node: usize, link| if node == 0 { 0 } else { read(node + link) };
            let after = self.length().saturating_sub(range.start + 1);
            let mut node = if range.start <= after {
                (0..range.start).fold(self.0.read(ORDERED_FIRST), |node, _| follow(node, NODE_NEXT))
            } else {
                (0..after).fold(self.0.read(ORDERED_LAST), |node, _| follow(node, NODE_PREVIOUS))
            };
            for _ in range {
                // The list and the table disagree once `dict`'s own methods were used on it.
                let found = if node == 0 {
                    Lookup::Missing
                } else {
                    keys.lookup(read(node), read(node + NODE_HASH))
                };
                match found {
                    Lookup::Slot(slot) => visit(keys.key(slot), self.value(slot)),
                    _ => visit(Obj::NULL, Obj::NULL),
                }
                node = follow(node, NODE_NEXT);
            }
        } else if let Some(values) = self.split_values() {
            range
                .map(|rank| values.inserted(rank))
                .for_each(|slot| visit(keys.key(slot), values.get(slot)));
        } else {
            range.for_each(|slot| visit(keys.key(slot), keys.value(slot)));
        }
    }

    /// The value under an ASCII name, or null. It scans, so it suits names that come early.
    pub fn named(self, name: &str) -> Obj {
        self.keys().named(name).map_or(Obj::NULL, |slot| self.value(slot))
    }

    /// The built-in function of this name, unless something else has taken its place.
    pub fn builtin_named(self, name: &str) -> Option<Obj> {
        let function = self.named(name).non_null()?;
        (function.is(known().builtin) && function.definition_name() == name).then_some(function)
    }

    pub fn of_builtins() -> Option<Self> {
        // SAFETY: the GIL is held, and the dict is borrowed from the interpreter.
        Obj(unsafe { pyo3::ffi::PyEval_GetBuiltins() }).non_null()?.as_dict()
    }

    pub fn named_string(self, name: &str) -> Option<String> {
        self.named(name).non_null().filter(|value| value.is(known().str)).map(Obj::string)
    }
}

#[derive(Clone, Copy)]
pub struct Set(Obj);

impl Set {
    const LINEAR_PROBES: usize = 9;

    pub fn length(self) -> usize {
        self.0.read(SET_USED)
    }

    pub fn slots(self) -> usize {
        self.0.read::<usize>(SET_MASK) + 1
    }

    /// Slots in use or once used. It falls only when the table is rebuilt.
    pub fn fill(self) -> usize {
        self.0.read(SET_FILL)
    }

    /// The next new member may make the set build another table.
    pub fn is_full(self) -> bool {
        (self.fill() + 1) * 5 >= (self.slots() - 1) * 3
    }

    /// The slot that `pop` took last.
    pub fn popped_slot(self) -> usize {
        self.0.read::<usize>(SET_FINGER).wrapping_sub(1) & (self.slots() - 1)
    }

    #[inline(always)]
    fn entry(self, slot: usize) -> (Obj, isize) {
        let address = self.0.read::<usize>(SET_TABLE) + 2 * WORD * slot;
        (read(address), read(address + WORD))
    }

    /// The member in a slot, or null.
    #[inline(always)]
    pub fn member(self, slot: usize) -> Obj {
        // A removed member leaves a dummy with the hash -1.
        let (key, hash) = self.entry(slot);
        if hash == -1 { Obj::NULL } else { key }
    }

    /// Visits every used slot in which a member with this hash could be, or have been.
    pub fn probe(self, hash: isize, mut visit: impl FnMut(usize)) {
        let mask = self.slots() - 1;
        let (mut position, mut perturb) = (hash as usize & mask, hash as usize);
        loop {
            let run = if position + Self::LINEAR_PROBES <= mask { Self::LINEAR_PROBES } else { 0 };
            for slot in position..=position + run {
                match self.entry(slot) {
                    (Obj::NULL, _) => return,
                    (_, stored) if stored == hash || stored == -1 => visit(slot),
                    _ => {}
                }
            }
            perturb >>= PERTURB_SHIFT;
            position = position.wrapping_mul(5).wrapping_add(perturb).wrapping_add(1) & mask;
        }
    }
}
