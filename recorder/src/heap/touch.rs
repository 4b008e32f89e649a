//! Changes that recorded code makes, logged at a cost that does not depend on the object's size.
//!
//! A store that cannot fail or be redirected is logged just before it happens. For any other
//! change a [`Touch`] notes where to look, and the object is read afterwards, so whatever really
//! happened is what gets logged.

use ttd_format::Part;
use ttd_format::object::{BYTEARRAY_BLOCK, Kind, field};

use super::audit::SMALL;
use super::compare::Window;
use super::see::Seen;
use super::{FULL, Handle, Heap, Index, Reach};
use crate::cpython::{Dict, Keys, Lookup, Obj, Set, Storage, known};
use crate::site::{Cache, Site};

/// Up to this size, a change in progress is followed at each call back into recorded code.
const FOLLOWED_CLOSELY: usize = 8 * SMALL;

/// What an operation does to a container.
#[derive(Clone, Copy)]
pub enum Change {
    Anything,
    Attributes,
    Append,
    Prepend,
    Insert(i64),
    Replace(i64),
    Remove(i64),
    /// Anything from this index on.
    From(i64),
    /// Adds, replaces or removes a dict's key or a set's member.
    Key(Obj),
    /// `dict.popitem` or `set.pop`.
    TakeAny,
    HeapPush,
    HeapPop,
}

#[derive(Clone, Copy)]
enum Focus {
    Whole,
    Fields,
    Window(Window),
    /// A dict's slot, and any added at its end.
    Slot(Option<usize>, Keys),
    /// A key whose hash would take Python code to learn: cheap only if it is new.
    NewKey(Keys, usize),
    /// A hash in a set, and how full the set was.
    Member {
        hash: isize,
        fill: usize,
        slots: usize,
    },
    Popped,
    HeapUp,
    HeapDown,
}

#[derive(Clone, Copy)]
pub struct Touch {
    handle: Handle,
    focus: Focus,
    /// The log's count of steps and of the object's items when the operation began.
    steps: u64,
    length: usize,
    /// Steps may have been taken while the log lagged behind.
    lagged: bool,
}

/// An element that a store is certain to set.
#[derive(Clone, Copy)]
pub struct Place {
    index: Index,
    part: Part,
    position: usize,
    pub reach: Reach,
}

/// A Python index as a position, clamped to the sequence.
fn clamp(index: i64, length: usize) -> usize {
    (if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize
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
        let entry = &self.entries[index];
        (entry.epoch == self.epoch && !entry.flags.suspect
            || self.is_logged(index, part, position, old))
        .then_some(Place { index, part, position, reach })
    }

    #[inline(never)]
    fn is_logged(&mut self, index: Index, part: Part, position: usize, value: Obj) -> bool {
        let fingerprint = self.see(value, 0).fingerprint();
        let entry = &self.entries[index];
        let logged = if part == Part::Fields {
            entry.fields.get(position)
        } else {
            entry.items.get(position)
        };
        !entry.flags.suspect && logged.copied().unwrap_or(0) == fingerprint
    }

    #[inline(always)]
    pub fn store(&mut self, place: Place, value: Seen) {
        self.set(place.index, place.part, place.position, value);
    }

    #[inline(always)]
    pub fn cell_place(&mut self, index: Index, cell: Obj) -> Option<Place> {
        self.place(index, Part::Fields, field::VALUE, cell.cell_content(), FULL)
    }

    /// The place of `list[key]` or of a key that `dict` has.
    #[inline(always)]
    pub fn item_place(&mut self, index: Index, owner: Obj, key: Obj) -> Option<Place> {
        let (known, logged) = (known(), self.entries[index].items.len());
        if owner.is(known.list) && key.is(known.int) {
            let (items, key) = (owner.list(), key.int()?);
            let position = (if key < 0 { key + items.len() as i64 } else { key }) as usize;
            let old = *items.get(position).filter(|_| logged == items.len())?;
            return self.place(index, Part::Items, position, old, FULL);
        }
        let dict = Dict(owner);
        if !owner.is(known.dict) || !dict.is_plain() || logged != 2 * dict.keys().count() {
            return None;
        }
        let Lookup::Slot(slot) = dict.keys().lookup(key, key.plain_hash()?) else { return None };
        let stored = dict.keys().key(slot);
        let is_equal = || {
            key.is(known.int)
                && stored.is(known.int)
                && key.int().is_some()
                && key.int() == stored.int()
        };
        (stored == key || is_equal())
            .then(|| self.place(index, Part::Items, 2 * slot + 1, dict.value(slot), FULL))?
    }

    /// The place of an attribute that is kept in the instance itself and set by a plain store.
    #[inline(always)]
    pub fn attribute_place(
        &mut self,
        index: Index,
        owner: Obj,
        name: Obj,
        site: &Site,
    ) -> Option<Place> {
        let class = owner.class();
        if site.cache.get().key != class.version() as usize || class.version() == 0 {
            site.cache.set(self.locate_attribute(index, owner, name)?);
        }
        let Location { position, members, reach } = Location::unpack(site.cache.get().value);
        let slot = position - field::ATTRIBUTES;
        let old = match (slot.checked_sub(members), owner.storage()) {
            (Some(slot), Storage::Inline(values)) if values.has_room_for(slot) => values.get(slot),
            (Some(_), _) => return None,
            (None, _) => {
                let shape = self.shape_of(class);
                self.shapes[shape].members[slot].of(owner)
            }
        };
        self.place(index, Part::Fields, position, old, reach)
    }

    #[inline(never)]
    fn locate_attribute(&mut self, index: Index, owner: Obj, name: Obj) -> Option<Cache> {
        let class = owner.class();
        if !class.sets_attributes_like(known().object) || !class.is_python_class() {
            return None;
        }
        let (descriptor, shape) = (class.lookup(name), self.shape_of(class));
        let members = &self.shapes[shape].members;
        let count = members.len();
        let slot = if !descriptor.is_null() && descriptor.class().is_data_descriptor() {
            members.iter().position(|member| member.is_set_by(descriptor))?
        } else {
            let keys = class.shared_keys()?;
            let Lookup::Slot(slot) = keys.lookup(name, name.plain_hash()?) else { return None };
            self.name_shared_keys(class, shape);
            count + slot
        };
        let location = Location {
            position: field::ATTRIBUTES + slot,
            members: count,
            reach: self.attribute_reach(index, shape).1,
        };
        Some(Cache { key: class.version() as usize, value: location.pack() })
    }

    /// Where a store into any other attribute will show.
    pub fn attribute_change(&mut self, index: Index, owner: Obj, name: Obj) -> (Index, Change) {
        let descriptor = owner.class().lookup(name);
        let is_redirected = !descriptor.is_null() && descriptor.class().is_data_descriptor();
        let dict = match owner.storage() {
            _ if self.kind(index) == Kind::Class => self.own_namespace(index).non_null(),
            Storage::Dict(dict) if self.is_logged(index, Part::Fields, field::DICT, dict.0) => {
                Some(dict.0)
            }
            _ => None,
        };
        match dict.filter(|_| !is_redirected).and_then(|dict| self.find(dict)) {
            Some(dict) => (dict, Change::Key(name)),
            None if self.kind(index) == Kind::Class => (index, Change::Anything),
            None => (index, Change::Attributes),
        }
    }

    /// Whether `list.append` can be logged ahead as [`Self::append`].
    #[inline(always)]
    pub fn can_append(&self, index: Index, list: Obj) -> bool {
        let entry = &self.entries[index];
        entry.items.len() == list.size() && list.size() < self.limits.items && !entry.flags.suspect
    }

    #[inline(always)]
    pub fn append(&mut self, index: Index, value: Seen) {
        self.splice(index, self.entries[index].items.len(), 0, &[value]);
    }

    /// Whether the object's changes are all in its fields and items.
    pub fn is_container(&self, index: Index) -> bool {
        matches!(
            self.kind(index),
            Kind::List | Kind::Deque | Kind::Dict | Kind::Set | Kind::ByteArray
        )
    }

    /// Prepares to log a change that is about to happen. If that cannot be afforded, the object
    /// is uncertain until it is next compared.
    pub fn begin(&mut self, index: Index, change: Change) -> Option<Touch> {
        if self.entries[index].flags.queued {
            self.drain(false);
        }
        let extent = self.extent(index);
        let (focus, overwritten) = self.focus(index, change, extent.cut_from.is_some());
        let entry = &self.entries[index];
        let (size, is_stale) = (entry.size(), entry.epoch != self.epoch);
        let is_broad =
            matches!(focus, Focus::Whole | Focus::Fields) || !entry.flags.bare && size <= SMALL;
        let needs_check = entry.flags.suspect
            || entry.items.len() != extent.items
            || is_stale
                && (is_broad
                    || self.may_rebuild(index, focus)
                    || overwritten
                        .is_some_and(|position| !self.holds_logged_item(index, position)));
        let is_ready = match focus {
            // The comparison afterwards is paid for now.
            Focus::Whole => self.within_budget(size, |heap| {
                heap.audit.spend(size);
                if needs_check {
                    heap.check(index);
                }
            }),
            _ => !needs_check || self.check_within_budget(index),
        };
        let entry = &mut self.entries[index];
        entry.flags.suspect |= !is_ready;
        let length = entry.items.len();
        is_ready.then(|| Touch {
            handle: self.handle(index),
            focus,
            steps: self.log.steps,
            length,
            lagged: false,
        })
    }

    /// A rebuilt table is compared whole, which would hide any earlier change.
    fn may_rebuild(&self, index: Index, focus: Focus) -> bool {
        let object = self.entries[index].object;
        match focus {
            Focus::Slot(None, keys) | Focus::NewKey(keys, _) => {
                keys.is_full() && keys.count() != Dict(object).length()
            }
            Focus::Member { .. } => Set(object).is_full(),
            _ => false,
        }
    }

    fn holds_logged_item(&mut self, index: Index, position: usize) -> bool {
        let Some(&logged) = self.entries[index].items.get(position) else { return true };
        self.with_scratch(|heap, seen| {
            heap.read_items(index, position..position + 1, seen);
            seen[0].fingerprint() == logged
        })
    }

    /// Where to look afterwards, and which item is overwritten.
    fn focus(&self, index: Index, change: Change, is_cut: bool) -> (Focus, Option<usize>) {
        let (object, kind) = (self.entries[index].object, self.kind(index));
        let whole = (Focus::Whole, None);
        match (kind, change) {
            (_, Change::Attributes) => (Focus::Fields, None),
            (Kind::List, Change::HeapPush) => (Focus::HeapUp, None),
            (Kind::List, Change::HeapPop) => (Focus::HeapDown, Some(0)),
            (Kind::Deque, _)
                if object.deque_maxlen().is_some_and(|limit| {
                    !matches!(change, Change::Replace(_) | Change::Remove(_))
                        && limit <= object.size() + 1
                }) =>
            {
                whole
            }
            (Kind::List | Kind::Deque | Kind::ByteArray, _) => {
                let length = object.size();
                let (start, replaced) = match change {
                    Change::Append => (length, None),
                    Change::Prepend => (0, Some(0)),
                    Change::Insert(at) => (clamp(at, length), Some(0)),
                    Change::Replace(at) | Change::Remove(at) => (clamp(at, length), Some(1)),
                    Change::From(at) => (clamp(at, length), None),
                    _ => return whole,
                };
                // Blocks of bytes, and the items kept of a long sequence, shift when it is resized.
                let shifts = (is_cut || length >= self.limits.items || kind == Kind::ByteArray)
                    && !matches!(change, Change::Replace(_));
                let start = if kind == Kind::ByteArray { start / BYTEARRAY_BLOCK } else { start };
                let after = self.entries[index].items.len().saturating_sub(start);
                match replaced.filter(|_| !shifts) {
                    Some(count) => (
                        Focus::Window(Window { start, tail: after.saturating_sub(count) }),
                        (count > 0).then_some(start),
                    ),
                    None if after <= SMALL => {
                        (Focus::Window(Window { start, tail: 0 }), Some(start))
                    }
                    None => whole,
                }
            }
            (Kind::Dict, Change::Key(_) | Change::TakeAny) if Dict(object).is_plain() => {
                let keys = Dict(object).keys();
                let Change::Key(key) = change else { return (Focus::Slot(None, keys), None) };
                match key.plain_hash().map(|hash| keys.lookup(key, hash)) {
                    Some(Lookup::Slot(slot)) => (Focus::Slot(Some(slot), keys), Some(2 * slot + 1)),
                    Some(Lookup::Missing) => (Focus::Slot(None, keys), None),
                    None if self.entries[index].size() > FOLLOWED_CLOSELY => {
                        (Focus::NewKey(keys, Dict(object).length()), None)
                    }
                    _ => whole,
                }
            }
            (Kind::Set, Change::Key(key)) => match key.plain_hash() {
                Some(hash) => (
                    Focus::Member { hash, fill: Set(object).fill(), slots: Set(object).slots() },
                    None,
                ),
                None => whole,
            },
            (Kind::Set, Change::TakeAny) => (Focus::Popped, None),
            _ => whole,
        }
    }

    /// The operation has called back into recorded code, or another thread runs, before its end.
    pub fn interrupt(&mut self, touch: &mut Touch) {
        let Some(index) = self.resolve(touch.handle) else { return };
        if self.entries[index].size() <= FOLLOWED_CLOSELY {
            self.refresh(index, Window::ALL);
            touch.focus = Focus::Whole;
        } else {
            touch.lagged = true;
        }
    }

    /// The operation is over, whether it succeeded or not.
    pub fn finish(&mut self, touch: Touch) {
        let Some(index) = self.resolve(touch.handle) else { return };
        let (object, extent) = (self.entries[index].object, self.extent(index));
        let logged = self.entries[index].items.len();
        let end = Window { start: logged, tail: 0 };
        let changed = match touch.focus {
            Focus::Fields => self.refresh_fields(index, extent),
            _ if logged != touch.length => self.refresh(index, Window::ALL),
            Focus::Window(window)
                if extent.cut_from.is_none() || window.tail == 0 || extent.items == logged =>
            {
                self.refresh(index, window)
            }
            Focus::Slot(slot, keys) if Dict(object).keys() == keys => {
                self.refresh(index, end)
                    | slot.is_some_and(|slot| self.refresh_at(index, 2 * slot, 2))
            }
            // A new table has the same slots unless there were holes to squeeze out.
            Focus::Slot(None, _) if extent.items == logged + 2 => self.refresh(index, end),
            Focus::NewKey(keys, used) if Dict(object).keys() == keys => {
                if Dict(object).length() == used + 1 {
                    self.refresh(index, end)
                } else {
                    self.refresh_within_budget(index)
                }
            }
            Focus::Member { hash, fill, slots }
                if Set(object).fill() >= fill && Set(object).slots() == slots =>
            {
                let mut changed = self.refresh_fields(index, extent);
                Set(object).probe(hash, |slot| changed |= self.refresh_at(index, slot, 1));
                changed
            }
            Focus::Popped if extent.items == logged => {
                self.refresh_fields(index, extent)
                    | self.refresh_at(index, Set(object).popped_slot(), 1)
            }
            Focus::HeapUp => {
                self.refresh(index, end) | self.refresh_towards_root(index, object.size())
            }
            Focus::HeapDown => self.refresh(index, end) | self.refresh_from_root(index),
            _ => self.refresh(index, Window::ALL),
        };
        if changed && touch.lagged {
            self.report_drift_since(index, touch.steps);
        }
    }

    fn refresh_within_budget(&mut self, index: Index) -> bool {
        let mut changed = false;
        if !self.within_budget(self.entries[index].size(), |heap| {
            changed = heap.refresh(index, Window::ALL)
        }) {
            self.entries[index].flags.suspect = true;
        }
        changed
    }

    /// A push moves items only along the path from the last one up.
    fn refresh_towards_root(&mut self, index: Index, length: usize) -> bool {
        let ancestors = std::iter::successors(Some(length / 2), |&number| Some(number / 2))
            .take_while(|&number| number > 0);
        ancestors.fold(false, |changed, number| changed | self.refresh_at(index, number - 1, 1))
    }

    /// A pop moves one child up at each level, the right one of two equals.
    fn refresh_from_root(&mut self, index: Index) -> bool {
        let (mut changed, mut next) = (false, Some(0));
        while let Some(position) = next {
            changed |= self.refresh_at(index, position, 1);
            let items = &self.entries[index].items;
            next = [2 * position + 2, 2 * position + 1].into_iter().find(|&child| {
                items.get(child).is_some_and(|moved| Some(moved) == items.get(position))
            });
        }
        changed
    }

    /// An augmented assignment has had this object as its result, so may have changed it.
    pub fn updated_in_place(&mut self, object: Obj, only_added: bool) {
        let Some(index) = self.find(object) else { return };
        let entry = &self.entries[index];
        if entry.flags.frozen || entry.flags.queued {
            return;
        }
        let is_sequence = matches!(entry.kind, Kind::List | Kind::ByteArray)
            || entry.kind == Kind::Deque && object.deque_maxlen().is_none();
        if only_added && is_sequence && !entry.flags.suspect {
            self.refresh(index, Window { start: entry.items.len().saturating_sub(1), tail: 0 });
        } else if entry.epoch == self.epoch && !entry.flags.suspect {
            self.refresh_within_budget(index);
        } else if !self.check_within_budget(index) {
            self.entries[index].flags.suspect = true;
        }
    }

    /// The interpreter sets an exception's cause and context as it raises it.
    pub fn raised(&mut self, exception: Obj) {
        if let Some(index) = self.find(exception).filter(|&index| !self.entries[index].flags.queued)
        {
            self.refresh(index, Window::ALL);
        }
    }
}

/// Where an attribute is among an instance's fields, small enough for a site's cache.
struct Location {
    position: usize,
    members: usize,
    reach: Reach,
}

impl Location {
    fn pack(self) -> usize {
        self.position << 36 | self.members << 8 | usize::from(self.reach)
    }

    #[inline(always)]
    fn unpack(bits: usize) -> Self {
        Self { position: bits >> 36, members: bits >> 8 & 0xfff_ffff, reach: bits as Reach }
    }
}
