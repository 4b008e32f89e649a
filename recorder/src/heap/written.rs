//! Writes that no checkpoint announced, as the stand-ins report them.
//!
//! An object that is written to is *dirty*, and is compared before the next step. So a change
//! shows at its step even if it is undone later, and any number of writes between two steps cost
//! one comparison. A write to one place in a large container is logged at once instead. An object
//! that is too large to compare is uncertain until it has been compared, even if it proves equal.

use rustc_hash::FxHashMap;
use ttd_format::object::{Kind, field};
use ttd_format::{ObjectId, Part};

use super::audit::SMALL;
use super::budget::Account;
use super::pending::{FOLLOWED_CLOSELY, Operation, PendingChange};
use super::{Handle, Heap, Index};
use crate::cpython::array::memory_owner;
use crate::cpython::{Class, Obj, Storage};

/// A write takes about as long as comparing this many elements, so that many pay for a comparison.
const ELEMENTS_PER_WRITE: usize = 16;

/// A namespace up to this size is compared whatever is left of the budget.
const USUAL_SCOPE: usize = 2048;

/// The way by which a write comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Attribute,
    Item,
    Method,
    Operator,
    /// Through an array or a `memoryview`, into memory that other objects may show.
    Memory,
    /// No write yet, but an instance's attributes may move into a dict, which is then given away.
    Reveal,
    Other,
}

impl Route {
    /// Whether one call can write again after each time that it calls back, as `update` does.
    #[inline(always)]
    pub fn may_write_repeatedly(self) -> bool {
        matches!(self, Self::Method | Self::Operator | Self::Other)
    }

    /// The objects that a write to `owner` may change: itself, and one more or null.
    #[inline(always)]
    pub fn affected(self, owner: Obj) -> [Obj; 2] {
        match self {
            Self::Attribute => match owner.storage() {
                Storage::Dict(dict) => [owner, dict.object()],
                _ => [owner, Obj::NULL],
            },
            Self::Memory => [owner, memory_owner(owner)],
            _ => [owner, Obj::NULL],
        }
    }
}

/// How much the log needs to hear of a write to an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    /// It is dirty already.
    Noted,
    News,
}

/// How far the log has got. While it stays the same, nothing dirty has been compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    steps: u64,
    rounds: u64,
}

#[derive(Default)]
pub struct Written {
    dirty: Vec<Handle>,
    /// How many times the dirty objects have been compared.
    rounds: u64,
    /// The writes to each large object since then.
    counts: FxHashMap<ObjectId, usize>,
    /// The namespaces and cells in which running frames of unrecorded code can bind names.
    scopes: Vec<Handle>,
    /// The objects that a call is in the middle of writing to.
    open: Vec<Obj>,
    /// The classes whose guards are down.
    lowered: Vec<Handle>,
}

impl Heap {
    #[inline(always)]
    pub fn interest_in(&self, object: Obj, route: Route) -> Interest {
        let Some(index) = self.addresses.get(object.address()) else {
            let is_shared = route == Route::Memory && self.loans.is_shared(object);
            return if is_shared { Interest::News } else { Interest::None };
        };
        // A packed entry lies past the end.
        let Some(entry) = self.entries.0.get(index.0 as usize) else { return Interest::News };
        let has_dict = || entry.elements.get(Part::Fields, field::DICT).is_some_and(|it| it != 0);
        match route {
            Route::Memory => Interest::News,
            _ if entry.flags.frozen => Interest::None,
            Route::Reveal if entry.flags.bare || has_dict() => Interest::None,
            _ if entry.flags.dirty => Interest::Noted,
            _ => Interest::News,
        }
    }

    #[inline(always)]
    pub fn moment(&self) -> Moment {
        Moment { steps: self.log.steps, rounds: self.written.rounds }
    }

    /// `operation` is about to be done to `owner`. For an attribute, it is that on its dict.
    pub fn before_write(
        &mut self,
        owner: Obj,
        route: Route,
        operation: Operation,
    ) -> Option<PendingChange> {
        self.drain(false);
        let [own, other] = route.affected(owner).map(|object| self.find(object));
        let pending = match (route, own, other) {
            (Route::Attribute, own, dict) => {
                // A store into the dict of a large container's subclass leaves its items alone.
                let has_places = |heap: &Self, own: Index| {
                    let entry = &heap.entries[own];
                    entry.size() <= SMALL || entry.elements.fields().len() > field::ATTRIBUTES
                };
                if let Some(own) = own.filter(|&own| dict.is_none() || has_places(self, own)) {
                    self.expect_write(own, Operation::Attributes);
                }
                dict.and_then(|dict| self.expect_write(dict, operation))
            }
            (Route::Memory, ..) => {
                for index in own.into_iter().chain(other.filter(|_| other != own)) {
                    self.expect_write(index, operation);
                }
                self.disturb(owner);
                None
            }
            (_, own, _) => own.and_then(|own| self.expect_write(own, operation)),
        };
        self.drain(false);
        pending
    }

    fn expect_write(&mut self, index: Index, operation: Operation) -> Option<PendingChange> {
        let entry = &self.entries[index];
        if entry.flags.frozen || entry.flags.dirty {
            return None;
        }
        let size = entry.size();
        let mut is_paid_for = size <= SMALL || matches!(operation, Operation::Rewrite);
        if !is_paid_for {
            let count = self.written.counts.entry(entry.id).or_default();
            *count += 1;
            is_paid_for = *count > 2 + size / ELEMENTS_PER_WRITE;
            let is_local = !matches!(operation, Operation::Anything | Operation::Attributes);
            if !is_paid_for && is_local && self.is_container(index) {
                return self.begin(index, operation);
            }
        }
        if is_paid_for || self.is_followed_closely(index) {
            self.make_dirty(index);
        } else if !self.within_budget(Account::Writes, size, |heap| {
            // The comparison afterwards is paid for now.
            heap.audit.spend(size);
            heap.make_dirty(index);
        }) {
            self.suspect(index);
        }
        None
    }

    /// An array's elements cost more to read than a container's.
    fn is_followed_closely(&self, index: Index) -> bool {
        self.entries[index].size() <= FOLLOWED_CLOSELY && self.kind(index) != Kind::Other
    }

    fn make_dirty(&mut self, index: Index) {
        // An extension may have changed it unseen, which the write would hide.
        if self.entries[index].is_trusted(self.epoch) {
            self.vouch_for(index);
        } else {
            self.check(index);
        }
        self.entries[index].flags.dirty = true;
        self.written.dirty.push(self.handle(index));
    }

    /// A write that was logged in one place is over.
    pub fn finish_write(&mut self, pending: PendingChange) {
        self.finish_unattended(pending);
        self.drain(false);
    }

    /// A write is over that may have gone on after recorded code ran in the middle of it. If
    /// `is_latest`, all that it did since the object was compared came after the latest step.
    pub fn after_interrupted_write(&mut self, owner: Obj, route: Route, is_latest: bool) {
        for object in route.affected(owner) {
            if let Some(index) = self.find(object) {
                if is_latest {
                    self.blame_latest_run(index, self.epoch);
                }
                self.compare_or_suspect(index);
            }
        }
        self.drain(false);
    }

    fn compare_or_suspect(&mut self, index: Index) {
        if self.entries[index].flags.frozen {
        } else if self.is_followed_closely(index) {
            self.compare(index);
        } else {
            self.check_or_suspect(Account::Writes, index);
        }
    }

    /// Logs what has been written since the last step.
    #[inline]
    pub fn compare_dirty(&mut self) {
        if !self.written.counts.is_empty() {
            self.written.counts.clear();
            self.written.counts.shrink_to(SMALL);
        }
        self.written.rounds += u64::from(!self.written.dirty.is_empty());
        while let Some(handle) = self.written.dirty.pop() {
            if let Some(index) = self.resolve(handle) {
                self.entries[index].flags.dirty = false;
                if !self.entries[index].flags.frozen {
                    self.compare(index);
                }
            }
        }
    }

    #[inline(always)]
    pub fn open_write(&mut self, owner: Obj) {
        self.written.open.push(owner);
    }

    #[inline(always)]
    pub fn close_write(&mut self, owner: Obj) {
        // Threads close theirs in any order.
        if let Some(place) = self.written.open.iter().rposition(|&open| open == owner) {
            self.written.open.swap_remove(place);
        }
    }

    /// Unrecorded code has run, perhaps in a write that is still under way.
    #[inline]
    pub fn compare_open_writes(&mut self) {
        for place in 0..self.written.open.len() {
            if let Some(index) = self.find(self.written.open[place])
                && !self.entries[index].is_trusted(self.epoch)
            {
                self.blame_latest_run(index, self.epoch.wrapping_sub(1));
                self.compare_or_suspect(index);
            }
        }
    }

    /// A frame of unrecorded code that binds names in these objects is about to run.
    pub fn open_scope(&mut self, objects: impl Iterator<Item = Obj>) -> Vec<Handle> {
        let mut scope = Vec::new();
        for object in objects {
            if let Some(index) = self.find(object) {
                let is_usual = self.entries[index].size() <= USUAL_SCOPE;
                self.expect_write(
                    index,
                    if is_usual { Operation::Rewrite } else { Operation::Anything },
                );
                scope.push(self.handle(index));
            }
        }
        self.drain(false);
        self.written.scopes.extend(&scope);
        scope
    }

    /// The frame has stopped.
    pub fn close_scope(&mut self, scope: Vec<Handle>) {
        for handle in scope {
            let scopes = &mut self.written.scopes;
            // Threads close theirs in any order.
            if let Some(place) = scopes.iter().rposition(|open| open.id == handle.id) {
                scopes.remove(place);
            }
            if let Some(index) = self.resolve(handle) {
                self.compare_scope(index, self.epoch);
            }
        }
        self.drain(false);
    }

    /// Unrecorded code has run, perhaps in the frames whose scopes are open.
    #[inline]
    pub fn compare_scopes(&mut self) {
        for place in 0..self.written.scopes.len() {
            if let Some(index) = self.resolve(self.written.scopes[place])
                && !self.entries[index].is_trusted(self.epoch)
            {
                self.compare_scope(index, self.epoch.wrapping_sub(1));
            }
        }
    }

    /// Unrecorded code got control in `epoch`.
    fn compare_scope(&mut self, index: Index, epoch: u32) {
        let entry = &self.entries[index];
        // One that is dirty is about to be compared in any case.
        if !entry.flags.frozen && !entry.flags.dirty {
            self.blame_latest_run(index, epoch);
            if self.entries[index].size() <= USUAL_SCOPE {
                self.compare(index);
            } else {
                self.compare_or_suspect(index);
            }
        }
    }

    /// If the object was right when unrecorded code last got control, in `epoch`, then any change
    /// comes after the latest step.
    pub(super) fn blame_latest_run(&mut self, index: Index, epoch: u32) {
        let entry = &mut self.entries[index];
        if entry.is_trusted(epoch) {
            entry.horizon = entry.horizon.max(self.log.steps);
        }
    }

    /// Lets recorded code's stores into the class's instances be specialised.
    pub fn lower_guard(&mut self, class: Class) {
        if let Some(index) = self.find(class.object())
            && class.is_python_class()
            && class.lower_guard()
        {
            self.written.lowered.push(self.handle(index));
        }
    }

    /// Unrecorded code is about to run.
    #[inline(always)]
    pub fn raise_guards(&mut self) {
        if !self.written.lowered.is_empty() {
            self.raise_lowered_guards();
        }
    }

    #[inline(never)]
    fn raise_lowered_guards(&mut self) {
        while let Some(handle) = self.written.lowered.pop() {
            if let Some(class) = self.resolve(handle).and_then(|_| handle.object.as_class()) {
                class.raise_guard();
            }
        }
    }

    /// The interpreter has filled the setters of a class and its subclasses anew.
    pub fn renew_guards(&mut self, root: Class) {
        let mut family = vec![root];
        while let Some(class) = family.pop() {
            if self.knows(class.object()) {
                let shape = self.shape_of(class);
                if self.shapes[shape].is_guarded {
                    class.guard();
                }
            }
            family.extend(class.subclasses());
        }
    }
}
