//! The search for changes that C code made with no stand-in to report them.

use std::collections::VecDeque;

use ttd_format::Token;
use ttd_format::object::Kind;

use super::budget::{Account, Budget};
use super::fingerprint::hash_addresses;
use super::{FULL, Handle, Heap, Index, Seen};
use crate::cpython::array::is_ndarray;
use crate::cpython::{Obj, Storage, known};

/// An object this small is compared whatever is left of the budget.
pub const SMALL: usize = 32;
/// What finding an object costs, beyond its elements.
pub const VISIT: usize = 4;
/// How many addresses are hashed in the time that one element is compared.
const ADDRESS_HASH_SPEED: usize = 12;
/// What is kept for the objects that unrecorded code is given directly.
const RESERVE: usize = 1 << 16;
/// An object in doubt waits until the budget could pay for comparing it this many times.
const SPARE_TIMES: usize = 8;
/// How far a search follows references, and how many objects it may list.
const SEARCH_DEPTH: u8 = 5;
const SEARCH_WIDTH: usize = 512;

/// The kind of unrecorded code that is given some objects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    /// Its own writes are reported. Only C code that it calls in turn could go unseen.
    Python,
    Native,
}

#[derive(Default)]
pub struct Audit {
    pub(super) budget: Budget,
    /// The elements of all entries.
    pub(super) elements: usize,
    /// The size from which an object was last found not to be worth noticing.
    pub(super) too_large_to_notice: usize,
    search: u32,
    pending: VecDeque<(Obj, u8)>,
    /// The horizon of the last sweep, unless unrecorded code has run since.
    swept_to: Option<u64>,
    reported_unchecked: bool,
    suspects: VecDeque<Handle>,
}

impl Audit {
    #[inline(always)]
    pub fn spend(&mut self, elements: usize) {
        self.budget.work += elements as u64;
    }

    #[inline(always)]
    pub fn resize(&mut self, from: usize, to: usize) {
        self.elements = self.elements + to - from;
    }
}

impl Heap {
    #[inline(always)]
    pub fn count_library_call(&mut self) {
        self.audit.budget.library_calls += 1;
    }

    #[inline]
    pub(super) fn balance(&self, account: Account) -> usize {
        self.audit.budget.balance(account, self.log.steps)
    }

    #[inline]
    pub(super) fn charged<R>(&mut self, account: Account, work: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.audit.budget.work;
        let result = work(self);
        self.audit.budget.charge(account, before);
        result
    }

    /// Runs `work`, which compares about `cost` elements, unless `account` cannot pay for it.
    #[inline]
    pub(super) fn within_budget(
        &mut self,
        account: Account,
        cost: usize,
        work: impl FnOnce(&mut Self),
    ) -> bool {
        if cost <= SMALL {
            work(self);
        } else if 2 * cost <= self.balance(account) {
            self.charged(account, work);
        } else {
            return false;
        }
        true
    }

    /// If `account` cannot pay for comparing it, the object is uncertain until one can.
    pub(super) fn check_or_suspect(&mut self, account: Account, index: Index) -> bool {
        let is_checked =
            self.within_budget(account, self.entries[index].size(), |heap| heap.check(index));
        if !is_checked {
            self.suspect(index);
        }
        is_checked
    }

    /// The object may change unseen, and is uncertain until it is next compared.
    pub(super) fn suspect(&mut self, index: Index) {
        let is_new = !std::mem::replace(&mut self.entries[index].flags.suspect, true);
        // Lent memory would be in doubt again at once.
        if is_new && self.is_container(index) {
            self.audit.suspects.push_back(self.handle(index));
        }
    }

    /// Compares the container that has been in doubt the longest, if there is budget to spare.
    fn clear_a_suspect(&mut self) {
        while let Some(handle) = self.audit.suspects.pop_front() {
            let Some(index) = self.resolve(handle) else { continue };
            let entry = &self.entries[index];
            if entry.flags.suspect && !entry.flags.frozen {
                if SPARE_TIMES * entry.size() <= self.balance(Account::Writes) {
                    self.charged(Account::Writes, |heap| heap.compare(index));
                } else {
                    self.audit.suspects.push_back(handle);
                }
                return;
            }
        }
    }

    /// Compares one object, whatever is left of the budget, if that is no more than a module's worth.
    pub fn check_now(&mut self, object: Obj) {
        if let Some(index) =
            self.find(object).filter(|&index| self.entries[index].size() <= 4 * SEARCH_WIDTH)
        {
            self.check(index);
        }
    }

    /// Compares every object.
    pub fn sweep(&mut self) {
        self.audit.spend(VISIT * self.population());
        self.each_entry(|heap, index| {
            if !heap.entries[index].flags.frozen {
                heap.check(index);
            }
        });
        self.audit.swept_to = Some(self.log.horizon());
        self.audit.suspects.clear();
        if std::mem::take(&mut self.audit.reported_unchecked) {
            self.log.put(Token::Swept);
        }
    }

    /// Sweeps if `account` can pay for that `times` over.
    #[inline]
    fn try_sweep(&mut self, account: Account, times: usize) -> bool {
        let is_affordable =
            times * (self.audit.elements + VISIT * self.population()) <= self.balance(account);
        if is_affordable {
            self.charged(account, Self::sweep);
        }
        is_affordable
    }

    /// Sweeps before a step for as long as the allowance lasts, and says whether it does.
    pub fn sweep_before_step(&mut self) -> bool {
        self.audit.swept_to == Some(self.log.horizon()) || self.try_sweep(Account::EveryStep, 1)
    }

    /// Unrecorded code is about to get `roots`. Vouches for what it can reach up to now, so that
    /// a change is put down to the right step, and adds that to `exposed`.
    pub fn before_unrecorded(
        &mut self,
        roots: impl Iterator<Item = Obj>,
        recipient: Recipient,
        exposed: &mut Vec<Handle>,
    ) {
        self.audit.budget.crossings += 1;
        if self.audit.swept_to.is_none_or(|horizon| horizon < self.log.horizon()) {
            self.try_sweep(Account::Sweep, 2);
        }
        self.search(roots, recipient, exposed);
        self.audit.swept_to = None;
    }

    /// The same for objects that unrecorded code was given earlier.
    pub fn before_unrecorded_again(&mut self, exposed: &[Handle]) {
        self.check_listed(exposed, self.log.horizon());
    }

    /// Unrecorded code has run, so no comparison vouches for the present any more.
    #[inline(always)]
    pub fn begin_epoch(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
        self.audit.swept_to = None;
    }

    /// It ran with the objects in `exposed`.
    pub fn after_unrecorded(&mut self, exposed: [&[Handle]; 2]) {
        self.review_noticing();
        if self.try_sweep(Account::Sweep, 1) {
            return;
        }
        self.clear_a_suspect();
        exposed.iter().for_each(|exposed| self.check_listed(exposed, u64::MAX));
        if !std::mem::replace(&mut self.audit.reported_unchecked, true) {
            self.log.put(Token::Unchecked);
        }
    }

    fn check_listed(&mut self, handles: &[Handle], horizon: u64) {
        for (rank, &handle) in handles.iter().enumerate() {
            let Some(index) = self.resolve(handle) else { continue };
            let entry = &self.entries[index];
            if entry.epoch == self.epoch && entry.horizon >= horizon.min(self.log.horizon()) {
                continue;
            }
            // The nearest objects come first.
            if rank >= VISIT && self.balance(Account::Search) == 0 {
                return;
            }
            if handle.address_hash != 0
                && self.charged(Account::Search, |heap| heap.address_hash(index))
                    == Some(handle.address_hash)
            {
                continue;
            }
            if self.entries[index].size() <= SMALL {
                self.charged(Account::Search, |heap| heap.check(index));
            } else {
                self.check_or_suspect(Account::Search, index);
            }
        }
    }

    /// Sees the value of a variable, and notices it.
    #[inline(always)]
    pub fn see_afresh(&mut self, object: Obj) -> Seen {
        self.see_and(
            object,
            FULL,
            #[inline(always)]
            |heap, index| heap.notice_entry(index),
        )
    }

    /// Compares an object that has come into view, if that is cheap and could be news.
    #[inline(always)]
    pub fn notice(&mut self, object: Obj) {
        if let Some(index) = self.find(object) {
            self.notice_entry(index);
        }
    }

    #[inline(always)]
    fn notice_entry(&mut self, index: Index) {
        if self.entries[index].epoch != self.epoch {
            self.notice_stale(index);
        }
    }

    #[inline(never)]
    fn notice_stale(&mut self, index: Index) {
        let entry = &self.entries[index];
        if entry.flags.frozen {
            self.entries[index].epoch = self.epoch;
        } else if entry.size() < self.review_noticing() {
            self.charged(Account::Search, |heap| heap.check(index));
        }
    }

    fn review_noticing(&mut self) -> usize {
        let share = self.balance(Account::Search).saturating_sub(RESERVE) / 64;
        self.audit.too_large_to_notice = share.saturating_sub(VISIT);
        self.audit.too_large_to_notice
    }

    /// Compares what can be reached from `roots`, nearest first, and lists it in `found`.
    pub fn search(
        &mut self,
        roots: impl Iterator<Item = Obj>,
        recipient: Recipient,
        found: &mut Vec<Handle>,
    ) {
        let known = known();
        let is_scalar = |object: Obj| {
            [known.int, known.str, known.float, known.bool, known.none.class()]
                .contains(&object.class())
        };
        let mut roots = roots.filter(|&root| !root.is_null() && !is_scalar(root)).peekable();
        if roots.peek().is_none() {
            return;
        }
        let mut pending = std::mem::take(&mut self.audit.pending);
        pending.extend(roots.map(|root| (root, 0)));
        self.audit.search = self.audit.search.wrapping_add(1);
        // Spending a small share each time spreads the budget over the calls to come.
        let mut allowed =
            (self.balance(Account::Search).saturating_sub(RESERVE) / 64).min(4 * SEARCH_WIDTH);
        while let Some((object, depth)) =
            pending.pop_front().filter(|&(_, depth)| depth == 0 || allowed > 0)
        {
            let before = self.audit.budget.work;
            let is_namespace = object.as_class().is_some() || object.is(known.module);
            let entry = match self.find(object) {
                Some(index) if is_namespace && depth == 0 => {
                    self.own_namespace(index).non_null().and_then(|dict| self.find(dict))
                }
                entry => entry.filter(|_| !is_namespace),
            };
            let is_new =
                entry.is_none_or(|index| self.visit(index, depth, allowed, recipient, found));
            // It may be a view that was made for the call, as in `np.negative(a, out=a[0])`.
            if depth == 0 && is_ndarray(object.class()) {
                self.disturb(object);
            }
            // An instance's attributes are as near as it is.
            if let Storage::Dict(dict) = object.storage()
                && is_new
                && entry.is_some()
                && !is_namespace
                && dict.object() != object
            {
                pending.push_front((dict.object(), depth));
            }
            let is_machinery =
                is_namespace || [known.function, known.code, known.frame].contains(&object.class());
            if is_new && !is_machinery && depth < SEARCH_DEPTH && allowed > 0 {
                let mut left = allowed;
                object.referents(|referent| {
                    if !is_scalar(referent) && referent != object.class().object() {
                        pending.push_back((referent, depth + 1));
                    }
                    left -= 1;
                    left > 0
                });
                self.audit.spend(allowed - left);
            }
            self.audit.spend(VISIT);
            allowed = allowed.saturating_sub(self.audit.budget.charge(Account::Search, before));
        }
        pending.clear();
        self.audit.pending = pending;
    }

    /// Says whether the search has not been here before.
    fn visit(
        &mut self,
        index: Index,
        depth: u8,
        allowed: usize,
        recipient: Recipient,
        found: &mut Vec<Handle>,
    ) -> bool {
        let entry = &mut self.entries[index];
        if std::mem::replace(&mut entry.search, self.audit.search) == self.audit.search {
            return false;
        }
        entry.flags.exposed = true;
        if entry.flags.frozen || found.len() >= SEARCH_WIDTH {
            return true;
        }
        let (size, is_current) =
            (entry.size(), entry.horizon >= self.log.horizon() && entry.epoch == self.epoch);
        if self.is_lendable(index) {
            self.offer(index);
        } else if recipient == Recipient::Python && size > SMALL {
            return true;
        }
        let spare = self.balance(Account::Search).saturating_sub(RESERVE / 2);
        let limit = if depth == 0 { SMALL.max(spare / 4) } else { allowed };
        if size <= limit {
            if !is_current {
                self.check(index);
            }
            found.push(self.handle(index));
        } else if depth == 0 {
            match self.address_hash(index) {
                Some(address_hash) => found.push(Handle { address_hash, ..self.handle(index) }),
                None => self.suspect(index),
            }
        }
        true
    }

    /// A hash of the addresses in a list or dict, if the budget allows. Addresses are reused, so
    /// it vouches for nothing; but it spares suspicion of a container that a call only read.
    fn address_hash(&mut self, index: Index) -> Option<u32> {
        let (object, cost) =
            (self.entries[index].object, self.entries[index].size() / ADDRESS_HASH_SPEED);
        let dict = object.as_dict();
        let words = match self.kind(index) {
            _ if cost > SMALL.max(self.balance(Account::Search) / 4) => return None,
            Kind::List if object.size() == self.entries[index].elements.items().len() => {
                object.list()
            }
            Kind::Dict if 2 * dict?.slots() == self.entries[index].elements.items().len() => {
                dict.as_ref()?.table()?
            }
            _ => return None,
        };
        self.audit.spend(cost);
        Some(hash_addresses(words) as u32 | 1)
    }
}
