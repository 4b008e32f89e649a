//! Keeps the log's picture of the program's objects true.
//!
//! An object gets an id and a snapshot when first seen. The heap keeps a fingerprint of each
//! element as logged, but no reference. Changes that recorded code makes are logged as they
//! happen ([`pending`]), and those that other code makes are reported by stand-ins ([`written`]).
//! C code that has no stand-in may write to memory that it was lent ([`lent`]), or to any object
//! that it can reach, which is searched for within a budget ([`audit`]). A change found late makes
//! the steps since the last comparison uncertain, so it is marked rather than shown stale.

mod addresses;
pub mod audit;
mod budget;
pub mod by_lookup;
pub mod callees;
mod compare;
mod describe;
pub mod edits;
mod elements;
mod environment;
mod fingerprint;
mod fresh;
mod last_look;
mod lent;
mod long_text;
mod packing;
mod pandas;
pub mod pending;
mod place;
mod read;
mod roles;
mod see;
mod shape;
mod style;
pub mod written;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::ObjectId;
use ttd_format::object::Kind;

use crate::cpython::{Class, Obj, Owned};
use crate::log::Log;
use addresses::Addresses;
use elements::Elements;
pub use environment::Environment;
pub use place::Place;
pub use see::{Seen, Tag, Writer};

/// How many more levels of a library's objects are captured. At 0 an object has only its type.
pub type Reach = u8;
/// The reach of the program's own objects, and of what its containers hold.
pub const FULL: Reach = 4;

#[derive(Clone, Copy)]
pub struct Limits {
    pub items: usize,
    pub text: usize,
}

/// How the heap arranges to hear of deaths, and of changes that have no checkpoint.
#[derive(Clone, Copy)]
pub struct Watchers {
    /// Has the deaths of a class's instances reported from now on, and says whether it could.
    pub watch_deaths: fn(Class) -> bool,
    /// Has stores into the attributes of a class's instances reported from now on.
    pub watch_attributes: fn(Class),
    /// The file of the shared library or executable that implements a type, watched or not.
    pub library_of: fn(Class) -> Option<String>,
}

/// A place in the table of entries, good until the program next runs or a chunk starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Index(u32);

/// An entry that may be gone by the time that it is used.
#[derive(Clone, Copy)]
pub struct Handle {
    index: Index,
    object: Obj,
    id: ObjectId,
    /// For a container too large to compare, a hash of its addresses before unrecorded code had it; or 0.
    address_hash: u32,
}

struct Entry {
    /// Null while the entry is vacant.
    object: Obj,
    id: ObjectId,
    elements: Elements,
    /// The first step for which no comparison vouches.
    horizon: u64,
    /// The heap's epoch at the last comparison.
    epoch: u32,
    /// The latest search that came by.
    search: u32,
    /// The chunk of its latest change, and what replaying those since its snapshot costs.
    chunk: u32,
    replay_cost: u32,
    /// For a class, its place among the shapes, plus one.
    shape: u32,
    kind: Kind,
    reach: Reach,
    flags: Flags,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    /// A snapshot is due.
    queued: bool,
    /// It has been written to since the latest step, and is to be compared before the next.
    dirty: bool,
    /// It has had a snapshot, and will not differ from it in the next for reasons of ours.
    comparable: bool,
    /// It never changes, or its contents are not captured.
    frozen: bool,
    /// It is garbage that is being emptied, and must not be read again.
    garbage: bool,
    /// It may have changed unseen, even if it is found the same.
    suspect: bool,
    /// Unrecorded code has had it.
    exposed: bool,
    /// A tuple that an iterator may fill anew.
    refillable: bool,
    /// A dict of variables or attributes.
    namespace: bool,
    /// Its fields are only its class, and all of its items are captured.
    bare: bool,
}

impl Entry {
    #[inline(always)]
    fn size(&self) -> usize {
        self.elements.size()
    }

    /// Whether the log has all of a list, and still will with `added` more items.
    #[inline(always)]
    fn can_grow(&self, list: Obj, added: usize, limit: usize) -> bool {
        let length = self.elements.items().len();
        length == list.size() && length + added <= limit && !self.flags.suspect
    }

    /// Nothing can have changed it unseen since it was last compared.
    #[inline(always)]
    fn is_trusted(&self, epoch: u32) -> bool {
        self.epoch == epoch && !self.flags.suspect
    }
}

struct Entries(Vec<Entry>);

impl std::ops::Index<Index> for Entries {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, index: Index) -> &Entry {
        &self.0[index.0 as usize]
    }
}

impl std::ops::IndexMut<Index> for Entries {
    #[inline(always)]
    fn index_mut(&mut self, index: Index) -> &mut Entry {
        &mut self.0[index.0 as usize]
    }
}

pub struct Heap {
    pub log: Log,
    limits: Limits,
    watchers: Watchers,
    pub environment: Environment,
    addresses: Addresses,
    entries: Entries,
    vacant: Vec<Index>,
    packed: packing::PackedEntries,
    next_id: ObjectId,
    queue: VecDeque<Index>,
    costly: Vec<Handle>,
    /// The items that the latest comparison found changed.
    differences: Vec<std::ops::Range<usize>>,
    shapes: shape::Shapes,
    /// The `__name__` of each module that has recorded code; its classes are the program's own.
    pub own_modules: FxHashSet<String>,
    /// Texts that ttd composed, by hash: names, for good; descriptions, until they are logged.
    labels: FxHashMap<u64, Box<[u8]>>,
    descriptions: FxHashMap<u64, Box<[u8]>>,
    long_texts: long_text::LongTexts,
    /// Large tuples of scalars, held so that they cannot be refilled and need no comparing.
    pinned: VecDeque<Owned>,
    /// Counts the times that unrecorded code has run.
    epoch: u32,
    audit: audit::Audit,
    written: written::Written,
    loans: lent::Loans,
    /// While set, seeing an unknown object only yields a fingerprint that matches nothing.
    peeking: bool,
    tuple_nesting: u32,
    scratch: Vec<Vec<Seen>>,
}

impl Heap {
    pub fn new(log: Log, limits: Limits, watchers: Watchers, environment: Environment) -> Self {
        Self {
            log,
            limits,
            watchers,
            environment,
            addresses: Addresses::default(),
            entries: Entries(Vec::new()),
            vacant: Vec::new(),
            packed: packing::PackedEntries::default(),
            next_id: ObjectId(1),
            queue: VecDeque::new(),
            costly: Vec::new(),
            differences: Vec::new(),
            shapes: shape::Shapes::default(),
            own_modules: FxHashSet::default(),
            labels: FxHashMap::default(),
            descriptions: FxHashMap::default(),
            long_texts: long_text::LongTexts::default(),
            pinned: VecDeque::new(),
            epoch: 0,
            audit: audit::Audit::default(),
            written: written::Written::default(),
            loans: lent::Loans::default(),
            peeking: false,
            tuple_nesting: 0,
            scratch: Vec::new(),
        }
    }

    /// Forgets every object, for a forked child that starts a log of its own.
    pub fn restart(&mut self, log: Log) {
        let environment = std::mem::replace(&mut self.environment, Environment::kept());
        let mut fresh = Self::new(log, self.limits, self.watchers, environment);
        fresh.own_modules = std::mem::take(&mut self.own_modules);
        fresh.loans.covers_cells = self.loans.covers_cells;
        fresh.labels = std::mem::take(&mut self.labels);
        // Freeing the parent's tables would copy the pages that the two processes share.
        std::mem::forget(std::mem::replace(self, fresh));
    }

    #[inline(always)]
    pub fn knows(&self, object: Obj) -> bool {
        self.addresses.get(object.address()).is_some()
    }

    #[inline(always)]
    pub fn find(&mut self, object: Obj) -> Option<Index> {
        let index = self.addresses.get(object.address())?;
        Some(if index.is_packed() { self.unpack(object, index) } else { index })
    }

    #[inline(always)]
    fn handle(&self, index: Index) -> Handle {
        let Entry { object, id, .. } = self.entries[index];
        Handle { index, object, id, address_hash: 0 }
    }

    /// The entry, unless its object has died or is being torn down.
    #[inline(always)]
    fn resolve(&mut self, Handle { index, object, id, .. }: Handle) -> Option<Index> {
        // It moves by being packed.
        let is_in_place = |entry: &Entry| entry.id == id && entry.object == object;
        let is_in_place = self.entries.0.get(index.0 as usize).is_some_and(is_in_place);
        let index = if is_in_place { index } else { self.find(object)? };
        (self.entries[index].id == id && object.references() != 0).then_some(index)
    }

    fn add(&mut self, object: Obj, kind: Kind, reach: Reach) -> Index {
        let index = self.add_unqueued(object, kind, reach);
        self.enqueue(index);
        index
    }

    #[inline(always)]
    fn add_unqueued(&mut self, object: Obj, kind: Kind, reach: Reach) -> Index {
        let index = self.occupy(object, kind, reach);
        self.entries[index].id = self.new_id();
        index
    }

    #[inline(always)]
    fn occupy(&mut self, object: Obj, kind: Kind, reach: Reach) -> Index {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.0.push(Entry {
                object,
                id: ObjectId(0),
                elements: Elements::default(),
                horizon: 0,
                epoch: 0,
                search: 0,
                chunk: 0,
                replay_cost: 0,
                shape: 0,
                kind,
                reach,
                flags: Flags::default(),
            });
            Index(self.entries.0.len() as u32 - 1)
        });
        let entry = &mut self.entries[index];
        (entry.object, entry.kind, entry.reach) = (object, kind, reach);
        entry.flags = Flags::default();
        self.addresses.set(object.address(), Some(index));
        index
    }

    fn new_id(&mut self) -> ObjectId {
        self.next_id.0 += 1;
        ObjectId(self.next_id.0 - 1)
    }

    fn remove(&mut self, index: Index) {
        let entry = &mut self.entries[index];
        self.audit.resize(entry.size(), 0);
        self.loans.leave(entry.id);
        if entry.shape != 0 {
            self.shapes.remove(std::mem::take(&mut entry.shape));
        }
        self.vacate(index, None);
    }

    /// `place` is where its packed entry is from now on.
    #[inline(always)]
    fn vacate(&mut self, index: Index, place: Option<Index>) {
        let entry = &mut self.entries[index];
        self.addresses.set(entry.object.address(), place);
        (entry.object, entry.id) = (Obj::NULL, ObjectId(0));
        entry.elements.clear();
        self.vacant.push(index);
    }

    #[inline]
    fn enqueue(&mut self, index: Index) {
        if !std::mem::replace(&mut self.entries[index].flags.queued, true) {
            self.queue.push_back(index);
        }
    }

    #[inline(always)]
    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Writes the snapshots that are due, which must happen before the program runs again.
    /// If `may_start_chunk`, the caller describes the stack again when one has started.
    pub fn drain(&mut self, may_start_chunk: bool) {
        while let Some(index) = self.queue.pop_front() {
            if std::mem::take(&mut self.entries[index].flags.queued)
                && !self.entries[index].object.is_null()
            {
                self.keeping_packed(|heap| heap.snapshot(index));
            }
            if may_start_chunk && self.log.is_chunk_overfull() {
                self.log.start_chunk(false);
            }
        }
    }

    /// Drops caches that only grow. Nothing seen may be waiting to be written.
    pub fn tidy(&mut self) {
        self.descriptions.clear();
        self.long_texts.tidy();
    }

    /// Lends an empty buffer; reading one object can need another for its parts.
    #[inline(always)]
    pub fn with_scratch<R>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<Seen>) -> R) -> R {
        let mut buffer = self.scratch.pop().unwrap_or_default();
        let result = work(self, &mut buffer);
        buffer.clear();
        self.scratch.push(buffer);
        result
    }
}
