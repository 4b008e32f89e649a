//! Changes that recorded code makes, logged at a cost that does not depend on the object's size.
//!
//! A [`PendingChange`] notes where to look, and the object is read afterwards, so whatever really
//! happened is what gets logged.

use std::ops::Range;

use ttd_format::object::{BYTEARRAY_BLOCK, Kind};

use super::audit::SMALL;
use super::budget::Account;
use super::compare::Window;
use super::edits::clamp;
use super::{Handle, Heap, Index};
use crate::cpython::{Keys, Lookup, Obj, known};

/// Up to this size an object is compared whole around a change, whatever is left of the budget.
pub const FOLLOWED_CLOSELY: usize = 8 * SMALL;

/// What an operation does to a container.
#[derive(Clone, Copy)]
pub enum Operation {
    Anything,
    /// Anything, at a cost in proportion to the size, so that a comparison is always affordable.
    Rewrite,
    Attributes,
    Append,
    Extend,
    Prepend,
    ExtendLeft,
    Insert(i64),
    Replace(i64),
    Remove(i64),
    /// Anything from this index on.
    From(i64),
    /// Adds, replaces or removes a dict's key or a set's member.
    Key(Obj),
    /// The same for the one key of another dict or set.
    Keys(Obj),
    /// `dict.popitem` or `set.pop`.
    TakeAny,
    HeapPush,
    HeapPop,
}

impl Operation {
    /// What merging `source` into a dict or set, or taking it away, can change.
    pub fn keys_of(source: Obj) -> Self {
        let (known, mut key) = (known(), None);
        if let Some(set) = source.is(known.set).then(|| source.expect_set())
            && set.length() == 1
            && set.slots() <= SMALL
        {
            key = (0..set.slots()).find_map(|slot| set.member(slot).non_null());
        } else if let Some(dict) = source.as_exact_dict().filter(|dict| dict.slots() == 1) {
            dict.entries(0..1, |only, _| key = only.non_null());
        }
        key.map_or(Self::Anything, Self::Keys)
    }
}

#[derive(Clone, Copy)]
enum Focus {
    Whole,
    Fields,
    Window(Window),
    /// Items added at the end, or at the front.
    End,
    Front,
    /// A full deque takes an item at one end, and so drops one at the other.
    Slide {
        offset: usize,
        at_front: bool,
    },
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
    /// The deepest position found changed so far.
    HeapDown(usize),
}

#[derive(Clone, Copy)]
pub struct PendingChange {
    handle: Handle,
    focus: Focus,
    /// The counts of steps and of the object's items, and the heap's epoch, at the latest look.
    steps: u64,
    length: usize,
    epoch: u32,
    /// Steps may have been taken while the log lagged behind.
    lagged: bool,
}

impl PendingChange {
    pub fn object(&self) -> Obj {
        self.handle.object
    }
}

impl Heap {
    /// Whether the object's changes are all in its fields and items.
    pub fn is_container(&self, index: Index) -> bool {
        matches!(
            self.kind(index),
            Kind::List | Kind::Deque | Kind::Dict | Kind::Set | Kind::ByteArray
        )
    }

    /// Prepares to log a change that is about to happen. If that cannot be afforded, the object
    /// is uncertain until it is next compared.
    pub fn begin(&mut self, index: Index, change: Operation) -> Option<PendingChange> {
        if self.entries[index].flags.queued {
            self.drain(false);
        }
        let extent = self.extent(index);
        let (focus, overwritten) = self.focus(index, change, extent.cut_from.is_some());
        let entry = &self.entries[index];
        let (size, is_stale) = (entry.size(), entry.epoch != self.epoch);
        let is_broad = matches!(focus, Focus::Whole | Focus::Fields) || size <= SMALL;
        let needs_check = entry.flags.suspect
            || entry.elements.items().len() != extent.items
            || is_stale
                && (is_broad
                    || self.may_rebuild(index, focus)
                    || !self.holds_logged_items(index, overwritten));
        let is_whole = matches!(focus, Focus::Whole);
        let is_ready = if size <= FOLLOWED_CLOSELY || matches!(change, Operation::Rewrite) {
            if needs_check {
                self.check(index);
            }
            true
        } else if is_whole {
            // The comparison afterwards is paid for now.
            self.within_budget(Account::Writes, size, |heap| {
                heap.audit.spend(size);
                if needs_check {
                    heap.check(index);
                }
            })
        } else {
            !needs_check || self.check_or_suspect(Account::Writes, index)
        };
        if !is_ready {
            self.suspect(index);
        }
        let length = self.entries[index].elements.items().len();
        is_ready.then(|| PendingChange {
            handle: self.handle(index),
            focus,
            steps: self.log.steps,
            length,
            epoch: self.epoch,
            lagged: false,
        })
    }

    /// A rebuilt table is compared whole, which would hide any earlier change.
    fn may_rebuild(&self, index: Index, focus: Focus) -> bool {
        let object = self.entries[index].object;
        match focus {
            Focus::Slot(None, keys) | Focus::NewKey(keys, _) => {
                keys.is_full() && keys.count() != object.expect_dict().length()
            }
            Focus::Member { .. } => object.expect_set().is_full(),
            _ => false,
        }
    }

    fn holds_logged_items(&mut self, index: Index, range: Range<usize>) -> bool {
        let logged = self.entries[index].elements.items().len();
        let range = range.start.min(logged)..range.end.min(logged);
        self.with_scratch(|heap, seen| {
            heap.read_items(index, range.clone(), seen);
            let logged = heap.entries[index].elements.items()[range].iter().copied();
            logged.eq(seen.iter().map(|seen| seen.fingerprint()))
        })
    }

    /// Where to look afterwards, and which items that would overwrite in the log.
    fn focus(&self, index: Index, change: Operation, is_cut: bool) -> (Focus, Range<usize>) {
        let (object, logged) =
            (self.entries[index].object, self.entries[index].elements.items().len());
        let focus = match (self.kind(index), change) {
            (_, Operation::Attributes) => Focus::Fields,
            (Kind::List, Operation::HeapPush) => Focus::HeapUp,
            (Kind::List, Operation::HeapPop) => return (Focus::HeapDown(0), 0..1),
            (Kind::List | Kind::Deque | Kind::ByteArray, _) => {
                return self.sequence_focus(index, change, is_cut);
            }
            (Kind::Dict, Operation::TakeAny) if object.expect_dict().is_plain() => {
                return (
                    Focus::Slot(None, object.expect_dict().keys()),
                    logged.saturating_sub(2)..logged,
                );
            }
            (Kind::Dict, Operation::Key(key) | Operation::Keys(key)) => {
                let dict = object.expect_dict();
                let keys = dict.keys();
                match key.plain_hash().map(|hash| keys.lookup(key, hash)) {
                    Some(Lookup::Missing) if dict.is_ordered() => Focus::End,
                    _ if !dict.is_plain() => Focus::Whole,
                    // Merging may rebuild the table at any time.
                    _ if matches!(change, Operation::Keys(_)) && keys.count() != dict.length() => {
                        Focus::Whole
                    }
                    Some(Lookup::Slot(slot)) => {
                        return (Focus::Slot(Some(slot), keys), 2 * slot..2 * slot + 2);
                    }
                    Some(Lookup::Missing) => Focus::Slot(None, keys),
                    None if logged > FOLLOWED_CLOSELY => Focus::NewKey(keys, dict.length()),
                    _ => Focus::Whole,
                }
            }
            (Kind::Set, Operation::Key(key) | Operation::Keys(key)) => {
                let set = object.expect_set();
                let (fill, slots) = (set.fill(), set.slots());
                // Merging may rebuild a table that has holes, and leave it as full as it was.
                let may_rebuild = matches!(change, Operation::Keys(_)) && fill != set.length();
                let hash = key.plain_hash().filter(|_| !may_rebuild);
                hash.map_or(Focus::Whole, |hash| Focus::Member { hash, fill, slots })
            }
            (Kind::Set, Operation::TakeAny) => Focus::Popped,
            _ => Focus::Whole,
        };
        (focus, 0..0)
    }

    fn sequence_focus(
        &self,
        index: Index,
        change: Operation,
        is_cut: bool,
    ) -> (Focus, Range<usize>) {
        let (object, kind) = (self.entries[index].object, self.kind(index));
        let (length, logged) = (object.size(), self.entries[index].elements.items().len());
        let bound = if kind == Kind::Deque { object.deque_maxlen() } else { None };
        let whole = (Focus::Whole, 0..0);
        // Blocks of bytes, and the items kept of a long sequence, shift when it is resized.
        let shifts = is_cut
            || length >= self.item_limit(self.entries[index].reach)
            || kind == Kind::ByteArray;
        let slide = |at_front| Focus::Slide { offset: object.deque_offset(), at_front };
        let (start, replaced) = match change {
            Operation::Append | Operation::Prepend
                if bound == Some(length) && (is_cut || length == 0) =>
            {
                return whole;
            }
            Operation::Append if bound == Some(length) => return (slide(false), 0..1),
            Operation::Prepend if bound == Some(length) => {
                return (slide(true), logged.saturating_sub(1)..logged);
            }
            Operation::Extend | Operation::ExtendLeft if bound.is_some() => return whole,
            Operation::Append | Operation::Extend => {
                return (Focus::End, self.end_of(index).start..logged);
            }
            Operation::Prepend | Operation::ExtendLeft if !shifts => return (Focus::Front, 0..0),
            Operation::Replace(at) => (at, Some(1)),
            Operation::Insert(at) => (at, (!shifts).then_some(0)),
            Operation::Remove(at) => (at, (!shifts).then_some(1)),
            Operation::From(at) => (at, None),
            _ => return whole,
        };
        let start =
            clamp(start, length) / if kind == Kind::ByteArray { BYTEARRAY_BLOCK } else { 1 };
        let after = logged.saturating_sub(start);
        let count = match replaced {
            Some(count) => count.min(after),
            None if after <= SMALL => after,
            None => return whole,
        };
        (Focus::Window(Window { start, tail: after - count }), start..start + count)
    }

    /// Where additions at the end show: a bytearray's go into its last block.
    fn end_of(&self, index: Index) -> Window {
        let last_block = usize::from(self.kind(index) == Kind::ByteArray);
        Window {
            start: self.entries[index].elements.items().len().saturating_sub(last_block),
            tail: 0,
        }
    }

    /// The operation has called back into recorded code, or another thread runs, before its end.
    pub fn interrupt(&mut self, pending: &mut PendingChange) {
        let Some(index) = self.resolve(pending.handle) else { return };
        let entry = &self.entries[index];
        let (object, is_small) = (entry.object, entry.size() <= FOLLOWED_CLOSELY);
        match pending.focus {
            // A list is empty while it is being sorted.
            Focus::Whole if !is_small && self.extent(index).items > 0 => pending.lagged = true,
            Focus::NewKey(_, used) if object.expect_dict().length() == used => {
                pending.lagged = true
            }
            _ => self.look(index, pending),
        }
    }

    /// The operation is over, whether it succeeded or not.
    pub fn finish(&mut self, mut pending: PendingChange) {
        if let Some(index) = self.resolve(pending.handle) {
            self.look(index, &mut pending);
        }
    }

    /// The same for one that was not looked at when recorded code ran in the middle of it.
    pub(super) fn finish_unattended(&mut self, pending: PendingChange) {
        self.finish(PendingChange { lagged: pending.steps != self.log.steps, ..pending });
    }

    /// Logs what the operation has done since the latest look.
    fn look(&mut self, index: Index, pending: &mut PendingChange) {
        // Unrecorded code that ran between the steps since then may have had a share in it.
        let changed = self.refresh_focus(index, pending);
        if changed && (pending.lagged || pending.epoch != self.epoch) {
            self.report_drift_since(index, pending.steps.max(self.entries[index].horizon));
        }
        (pending.steps, pending.epoch, pending.lagged) = (self.log.steps, self.epoch, false);
        pending.length = self.entries[index].elements.items().len();
    }

    fn refresh_focus(&mut self, index: Index, pending: &mut PendingChange) -> bool {
        let (object, extent) = (self.entries[index].object, self.extent(index));
        let (logged, end) = (self.entries[index].elements.items().len(), self.end_of(index));
        match pending.focus {
            Focus::Fields => self.refresh_fields(index, extent),
            Focus::Whole => self.refresh(index, Window::ALL),
            Focus::End => self.refresh(index, end),
            Focus::Front if extent.cut_from.is_none() => {
                self.refresh(index, Window { start: 0, tail: logged })
            }
            _ if logged != pending.length => self.refresh_within_budget(index),
            Focus::Window(window)
                if extent.cut_from.is_none() || window.tail == 0 || extent.items == logged =>
            {
                self.refresh(index, window)
            }
            Focus::Slide { offset, .. } if object.deque_offset() == offset => false,
            Focus::Slide { at_front, .. } => {
                pending.focus = if at_front { Focus::Front } else { Focus::End };
                self.splice(index, if at_front { logged - 1 } else { 0 }, 1, &[]);
                self.refresh_focus(index, pending)
            }
            Focus::Slot(slot, keys) if object.expect_dict().keys() == keys => {
                self.refresh(index, end)
                    | slot.is_some_and(|slot| self.refresh_at(index, 2 * slot, 2))
            }
            // A new table has the same slots unless there were holes to squeeze out.
            Focus::Slot(None, _) if extent.items == logged + 2 => self.refresh(index, end),
            Focus::NewKey(keys, used) if object.expect_dict().keys() == keys => {
                if object.expect_dict().length() == used + 1 {
                    // Hashing and comparing come before the key is added.
                    pending.lagged = false;
                    self.refresh(index, end)
                } else {
                    self.refresh_within_budget(index)
                }
            }
            Focus::Member { hash, fill, slots }
                if let set = object.expect_set()
                    && set.fill() >= fill
                    && set.slots() == slots =>
            {
                let mut changed = self.refresh(index, end);
                set.probe(hash, |slot| changed |= self.refresh_at(index, slot, 1));
                changed
            }
            Focus::Popped => {
                self.refresh(index, end)
                    | self.refresh_at(index, object.expect_set().popped_slot(), 1)
            }
            Focus::HeapUp => {
                let last = Window { start: logged.saturating_sub(1), tail: 0 };
                self.refresh(index, last) | self.refresh_ancestors(index, object.size())
            }
            Focus::HeapDown(ref mut deepest) => {
                self.refresh(index, end)
                    | self.refresh_ancestors(index, *deepest + 1)
                    | self.refresh_downwards(index, deepest)
            }
            _ => {
                // The table was rebuilt, and the focus says nothing about the new one.
                pending.focus = Focus::Whole;
                self.refresh(index, Window::ALL)
            }
        }
    }

    fn refresh_within_budget(&mut self, index: Index) -> bool {
        let (size, mut changed) = (self.entries[index].size(), false);
        let mut refresh = |heap: &mut Self| changed = heap.refresh(index, Window::ALL);
        if size <= FOLLOWED_CLOSELY {
            refresh(self);
        } else if !self.within_budget(Account::Writes, size, refresh) {
            self.suspect(index);
        }
        changed
    }

    /// Items of a heap move only along one path. `number` counts its positions from 1.
    fn refresh_ancestors(&mut self, index: Index, number: usize) -> bool {
        let ancestors = std::iter::successors(Some(number / 2), |&number| Some(number / 2))
            .take_while(|&number| number > 0);
        ancestors.fold(false, |changed, number| changed | self.refresh_at(index, number - 1, 1))
    }

    /// A pop moves one child up at each level, the right one of two equals.
    fn refresh_downwards(&mut self, index: Index, deepest: &mut usize) -> bool {
        let (mut changed, mut next) = (false, Some(*deepest));
        while let Some(position) = next {
            if self.refresh_at(index, position, 1) {
                (changed, *deepest) = (true, position);
            }
            let items = self.entries[index].elements.items();
            next = [2 * position + 2, 2 * position + 1].into_iter().find(|&child| {
                items.get(child).is_some_and(|moved| Some(moved) == items.get(position))
            });
        }
        changed
    }

    /// Recorded code has merged into a dict with a specialised `|=`, which no stand-in sees.
    pub fn merged_into(&mut self, dict: Obj) {
        let Some(index) = self.find(dict) else { return };
        let entry = &self.entries[index];
        if entry.flags.frozen || entry.flags.queued {
        } else if entry.is_trusted(self.epoch) {
            self.refresh_within_budget(index);
        } else {
            self.check_or_suspect(Account::Writes, index);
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
