//! Memory that C code can write to with no stand-in: that of arrays, tables and exported buffers.
//!
//! The objects that show one piece of memory form a *region*. While other code holds on to one of
//! them, as a tensor does to the array that it was made from, the region is *lent*, and is compared
//! whenever unrecorded code has run. What the budget cannot pay for is uncertain.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::ObjectId;
use ttd_format::object::Kind;

use super::audit::{SMALL, VISIT};
use super::budget::Account;
use super::describe::Describe;
use super::{FULL, Handle, Heap, Index};
use crate::cpython::array::{exports, is_ndarray, memory_owner};
use crate::cpython::{Obj, known};

/// What testing a claim costs, in elements compared.
const CLAIM_COST: usize = 8 * VISIT;
/// A large object may take this much of the balance, which leaves the rest for small ones.
const LARGE_SHARE: usize = 8;

/// A reason to think that other code holds an object.
#[derive(Clone, Copy)]
enum Claim {
    /// It has more references than this, besides those of variables and followed views.
    Referenced(u32),
    Exported,
    /// A library's object has it, or has the memory that it shows.
    Held,
}

#[derive(Default)]
struct Region {
    /// How many followed objects show it, and how many of those are views of its owner.
    members: u32,
    views: u32,
    /// The members that are not uncertain already.
    certain: FxHashMap<ObjectId, Handle>,
    claims: BTreeMap<ObjectId, (Handle, Claim)>,
    /// It may have been written to since it was last compared.
    is_disturbed: bool,
}

#[derive(Default)]
pub struct Loans {
    /// By the object that owns the memory.
    regions: FxHashMap<Obj, Region>,
    /// Each member's region, and whether it is a view.
    members: FxHashMap<ObjectId, (Obj, bool)>,
    /// The regions to look at when unrecorded code has run.
    active: FxHashSet<Obj>,
    /// What the latest search found that the code about to run could keep.
    offered: Vec<Handle>,
    /// Selected code shares variables with an outer function that is not selected.
    pub(super) covers_cells: bool,
}

impl Loans {
    #[inline(always)]
    pub(super) fn is_shared(&self, owner: Obj) -> bool {
        self.regions.contains_key(&owner)
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, id: ObjectId) {
        if !self.members.is_empty() {
            self.leave_region(id);
        }
    }

    fn leave_region(&mut self, id: ObjectId) {
        let Some((owner, is_view)) = self.members.remove(&id) else { return };
        let Some(region) = self.regions.get_mut(&owner) else { return };
        region.certain.remove(&id);
        region.claims.remove(&id);
        (region.members, region.views) = (region.members - 1, region.views - u32::from(is_view));
        if region.members == 0 {
            self.regions.remove(&owner);
            self.active.remove(&owner);
        }
    }

    fn join(&mut self, member: Handle) -> (Obj, &mut Region) {
        let mut is_new = false;
        let (owner, is_view) = *self.members.entry(member.id).or_insert_with(|| {
            is_new = true;
            let owner = memory_owner(member.object);
            (owner, owner != member.object)
        });
        let region = self.regions.entry(owner).or_default();
        region.members += u32::from(is_new);
        region.views += u32::from(is_new && is_view);
        region.certain.insert(member.id, member);
        if !region.claims.is_empty() {
            self.active.insert(owner);
        }
        (owner, region)
    }

    /// The references to an object that are neither among `held` nor those of followed views.
    fn outside_references(&self, object: Obj, held: u32) -> u32 {
        let views = self.regions.get(&object).map_or(0, |region| region.views);
        object.references().saturating_sub(held + views)
    }
}

impl Heap {
    /// Whether it is a numpy array or a table, which C code writes to wherever it has them.
    pub(super) fn is_lendable(&mut self, index: Index) -> bool {
        let class = self.entries[index].object.class();
        self.kind(index) == Kind::Other && !self.entries[index].flags.frozen && {
            let shape = self.shape_of(class);
            self.shapes[shape].describe == Describe::PandasTable || is_ndarray(class)
        }
    }

    /// Adds a followed object to its region, and with it the memory's owner if that is followed.
    fn join_region(&mut self, index: Index) -> Obj {
        let (owner, _) = self.loans.join(self.handle(index));
        if let Some(own) = self.find(owner).filter(|&own| own != index) {
            self.loans.join(self.handle(own));
        }
        owner
    }

    fn claim(&mut self, index: Index, claim: Claim) {
        let (handle, owner) = (self.handle(index), self.join_region(index));
        if let Some(region) = self.loans.regions.get_mut(&owner) {
            region.claims.entry(handle.id).or_insert((handle, claim));
            self.loans.active.insert(owner);
        }
    }

    /// From now on any cell may be one that unrecorded code stores into, with no stand-in.
    pub fn lend_cells(&mut self) {
        self.loans.covers_cells = true;
    }

    /// The log meets an object for the first time, and whoever made it may have kept it.
    pub(super) fn claim_if_kept(&mut self, index: Index) {
        let (object, reach) = (self.entries[index].object, self.entries[index].reach);
        if self.kind(index) == Kind::Cell {
            return self.claim(index, Claim::Held);
        } else if reach == 0 || !self.is_lendable(index) {
            return;
        }
        let owner = memory_owner(object);
        let shows_others_memory = owner != object
            && !owner.is(known().bytes)
            && !self.knows(owner)
            && self.loans.outside_references(owner, 1) > 0;
        if reach < FULL || shows_others_memory {
            self.claim(index, Claim::Held);
        } else if object.references() > 1 {
            self.claim(index, Claim::Referenced(0));
        }
    }

    /// The object has just been read, so its region has one more to keep certain.
    pub(super) fn watch_memory(&mut self, index: Index) {
        let (object, id) = (self.entries[index].object, self.entries[index].id);
        if self.entries[index].flags.frozen {
        } else if exports(object) > 0 {
            self.claim(index, Claim::Exported);
        } else if self.loans.members.contains_key(&id)
            || self.loans.is_shared(object)
            || memory_owner(object) != object
        {
            self.join_region(index);
        }
    }

    /// C code is about to get the address of a `bytearray`'s or an `array.array`'s memory.
    pub fn before_export(&mut self, object: Obj) {
        if let Some(index) = self.find(object).filter(|&index| !self.entries[index].flags.frozen) {
            self.claim(index, Claim::Exported);
        }
    }

    /// The memory that an array shows may be written to before the next step, whether or not the
    /// array itself is followed.
    pub(super) fn disturb(&mut self, array: Obj) {
        let owner = memory_owner(array);
        if let Some(index) = self.find(owner).filter(|_| owner != array) {
            self.join_region(index);
        }
        if let Some(region) = self.loans.regions.get_mut(&owner) {
            region.is_disturbed = true;
            self.loans.active.insert(owner);
        }
    }

    pub(super) fn offer(&mut self, index: Index) {
        self.loans.offered.push(self.handle(index));
    }

    /// Notes how many references the offered objects have, so as to learn whether one is kept.
    /// `held` counts those that variables have, and those that last only as long as the call.
    #[inline]
    pub fn claim_offered(&mut self, mut held: impl FnMut(Obj) -> u32) {
        while let Some(handle) = self.loans.offered.pop() {
            if let Some(index) = self.resolve(handle) {
                let before = self.loans.outside_references(handle.object, held(handle.object));
                self.claim(index, Claim::Referenced(before));
            }
        }
    }

    pub fn withdraw_offers(&mut self) {
        self.loans.offered.clear();
    }

    #[inline(always)]
    pub fn has_loans(&self) -> bool {
        !self.loans.active.is_empty()
    }

    /// Unrecorded code has run. `held` counts the references that variables have to an object.
    pub fn compare_lent(&mut self, mut held: impl FnMut(Obj) -> u32) {
        for owner in std::mem::take(&mut self.loans.active) {
            let is_lent = self.is_lent(owner, &mut held);
            let Some(region) = self.loans.regions.get_mut(&owner) else { continue };
            // One that has just been given back is compared a last time.
            if !std::mem::replace(&mut region.is_disturbed, is_lent) && !is_lent {
                continue;
            }
            for member in std::mem::take(&mut region.certain).into_values() {
                if let Some(index) = self.resolve(member) {
                    self.compare_member(index);
                }
            }
        }
    }

    /// Drops claims until one holds.
    fn is_lent(&mut self, owner: Obj, held: &mut impl FnMut(Obj) -> u32) -> bool {
        while let Some((_, &(handle, claim))) =
            self.loans.regions.get(&owner).and_then(|region| region.claims.first_key_value())
        {
            let holds = self.resolve(handle).is_some()
                && match claim {
                    Claim::Referenced(before) => {
                        let held = held(handle.object);
                        // What no variable has, the container that shows it must have.
                        let expected = before.max(u32::from(held == 0));
                        self.loans.outside_references(handle.object, held) > expected
                    }
                    Claim::Exported => exports(handle.object) > 0,
                    Claim::Held => true,
                };
            if holds {
                return true;
            }
            self.loans.regions.get_mut(&owner).map(|region| region.claims.pop_first());
        }
        false
    }

    /// It stays among its region's certain members only if it is compared.
    fn compare_member(&mut self, index: Index) {
        let entry = &self.entries[index];
        if entry.flags.frozen || entry.flags.suspect {
            return;
        }
        let (size, is_current) = (entry.size(), entry.epoch == self.epoch);
        let share = if size <= SMALL { 1 } else { LARGE_SHARE };
        if is_current {
            self.watch_memory(index);
        } else if share * (size + CLAIM_COST) <= self.balance(Account::Lent) {
            self.blame_latest_run(index, self.epoch.wrapping_sub(1));
            self.charged(Account::Lent, |heap| {
                heap.audit.spend(CLAIM_COST);
                heap.compare(index)
            });
        } else {
            self.suspect(index);
        }
    }

    /// What is lent may have been changed before the latest `steps` were logged.
    pub fn doubt_lent(&mut self, steps: u64) {
        let regions = self.loans.active.iter().filter_map(|owner| self.loans.regions.get(owner));
        for member in Vec::from_iter(regions.flat_map(|region| region.certain.values().copied())) {
            if let Some(index) = self.resolve(member) {
                self.report_drift_since(index, self.log.steps.saturating_sub(steps));
            }
        }
    }
}
