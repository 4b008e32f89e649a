//! Packs away the entries of small objects once there are very many.
//!
//! An entry with its fingerprints is larger than a small object. Packed, it is a quarter of that
//! and loses nothing. Looking an object up unpacks it, so the rest of the heap sees only entries.

use ttd_format::ObjectId;
use ttd_format::object::Kind;

use super::addresses::CELL;
use super::{Entry, Flags, Heap, Index, Seen, Tag};
use crate::cpython::Obj;
use crate::sys::process::peak_memory;

/// So many entries always stay unpacked.
const ALWAYS_UNPACKED: usize = 300_000;
/// The rest do while the heap takes no more than this, and the program's own memory again.
const SPARE_BYTES: usize = 64 << 20;
/// A size class holds records of one size, which is a multiple of this.
const GRAIN: usize = 8;
const SIZE_CLASSES: usize = 32;
const SLAB_SLOTS: usize = u64::BITS as usize;
const SLOT_BITS: u32 = 26;
const PACKED: u32 = 1 << 31;
/// The tags whose values are mostly small numbers. A fingerprint is packed as one of those.
const TAGS: [Tag; 5] = [Tag::Unbound, Tag::Int, Tag::Object, Tag::None, Tag::Bool];

impl Index {
    /// It then names a size class and a slot, and lies past the end of the entries.
    #[inline(always)]
    pub(super) fn is_packed(self) -> bool {
        self.0 & PACKED != 0
    }
}

#[derive(Default)]
struct SizeClass {
    slabs: Vec<Slab>,
    /// The slabs that have room.
    open: Vec<usize>,
}

/// An empty one gives its memory back, since records grow and move to other size classes.
#[derive(Default)]
struct Slab {
    taken: u64,
    bytes: Vec<u8>,
}

pub struct PackedEntries {
    classes: [SizeClass; SIZE_CLASSES],
    pub(super) count: usize,
    /// Tests set this, to pack in a small program what only a large one would.
    most_unpacked: Option<usize>,
    /// Where the search for entries to pack goes on, and how many it last left.
    cursor: usize,
    left: usize,
    /// The entries that were unpacked for some work, to be packed after it.
    lent: Option<Vec<Index>>,
    record: Vec<u8>,
}

impl Default for PackedEntries {
    fn default() -> Self {
        let most_unpacked =
            std::env::var("TTD_OBJECTS_AT_HAND").ok().and_then(|it| it.parse().ok());
        let (classes, count, cursor, left, lent, record) = Default::default();
        Self { classes, count, most_unpacked, cursor, left, lent, record }
    }
}

impl PackedEntries {
    /// Stores `record`, if its size class has room for it.
    fn put(&mut self) -> Option<Index> {
        let number = (self.record.len() - 1) / GRAIN;
        let (class, size) = (self.classes.get_mut(number)?, (number + 1) * GRAIN);
        if class.open.is_empty() && (class.slabs.len() + 1) * SLAB_SLOTS < 1 << SLOT_BITS {
            class.open.push(class.slabs.len());
            class.slabs.push(Slab::default());
        }
        let open = *class.open.last()?;
        let slab = &mut class.slabs[open];
        let slot = slab.taken.trailing_ones() as usize;
        slab.bytes.resize(SLAB_SLOTS * size, 0);
        slab.bytes[slot * size..][..self.record.len()].copy_from_slice(&self.record);
        slab.taken |= 1 << slot;
        class.open.pop_if(|_| slab.taken == u64::MAX);
        self.count += 1;
        Some(Index(PACKED | (number << SLOT_BITS | (open * SLAB_SLOTS + slot)) as u32))
    }

    /// Moves a record to `record`.
    fn take(&mut self, Index(place): Index) {
        let (number, place) =
            ((place >> SLOT_BITS) as usize % SIZE_CLASSES, place % (1 << SLOT_BITS));
        let (class, size) = (&mut self.classes[number], (number + 1) * GRAIN);
        let (open, slot) = (place as usize / SLAB_SLOTS, place as usize % SLAB_SLOTS);
        let slab = &mut class.slabs[open];
        self.record.clear();
        self.record.extend_from_slice(&slab.bytes[slot * size..][..size]);
        self.record.extend([0; 8]);
        class.open.extend((slab.taken == u64::MAX).then_some(open));
        slab.taken &= !(1 << slot);
        if slab.taken == 0 {
            slab.bytes = Vec::new();
        }
        self.count -= 1;
    }
}

/// Writes a byte with a tag and a length, and then that many more.
#[inline(always)]
fn pack_word(word: u64, record: &mut Vec<u8>) {
    let readings = TAGS.map(|tag| Seen::plain(tag, word).fingerprint());
    let tag = readings.iter().position(|number| number >> 56 == 0).unwrap_or(0);
    let (length, start) = (readings[tag].bit_width().div_ceil(8) as usize, record.len());
    record.push((tag << 4 | length) as u8);
    record.extend(readings[tag].to_le_bytes());
    record.truncate(start + 1 + length);
}

/// The record has eight bytes to spare.
#[inline(always)]
fn unpack_word(record: &mut &[u8]) -> u64 {
    let (tag, length) = (TAGS[usize::from(record[0] >> 4)], u32::from(record[0] & 15));
    let bytes = u64::from_le_bytes(*record[1..].first_chunk().expect("padding"));
    *record = &record[1 + length as usize..];
    Seen::plain(tag, bytes & !u64::MAX.unbounded_shl(8 * length)).fingerprint()
}

impl Flags {
    /// All but `queued` and `dirty`, which a packed entry never is.
    fn lasting(&mut self) -> [&mut bool; 8] {
        let Self {
            queued: _,
            dirty: _,
            comparable,
            frozen,
            garbage,
            suspect,
            exposed,
            refillable,
            namespace,
            bare,
        } = self;
        [comparable, frozen, garbage, suspect, exposed, refillable, namespace, bare]
    }
}

impl Heap {
    /// How many objects it knows, or has had room for.
    pub(super) fn population(&self) -> usize {
        self.entries.0.len() + self.packed.count
    }

    /// The caller holds no [`Index`].
    pub fn pack_surplus(&mut self) {
        let unpacked = |heap: &Self| heap.entries.0.len() - heap.vacant.len();
        let most_unpacked = match self.packed.most_unpacked {
            None if unpacked(self) > ALWAYS_UNPACKED => {
                self.affordable_entries().max(ALWAYS_UNPACKED)
            }
            tested => tested.unwrap_or(ALWAYS_UNPACKED),
        };
        // Most may be too large to pack, so the search is paid for by the entries that came.
        for _ in 0..2 * unpacked(self).saturating_sub(self.packed.left) + 1024 {
            if unpacked(self) <= most_unpacked {
                break;
            }
            self.packed.cursor = (self.packed.cursor + 1) % self.entries.0.len();
            self.pack(Index(self.packed.cursor as u32));
        }
        self.packed.left = unpacked(self);
    }

    /// Packing costs time at each use, so it waits until memory calls for it.
    fn affordable_entries(&self) -> usize {
        // An object's cell in the table of addresses, and the allocator's share of its buffer.
        const BESIDE: usize = 16;
        let others = size_of::<u64>() * self.audit.elements + BESIDE * self.packed.count;
        ((SPARE_BYTES + peak_memory()) / 2).saturating_sub(others)
            / (size_of::<Entry>() + 2 * BESIDE)
    }

    fn pack(&mut self, index: Index) {
        let (entry, record) = (&mut self.entries[index], &mut self.packed.record);
        let (address, size) = (entry.object.address(), entry.size());
        // Shapes keep the indices of classes, and a visit finds an object by its cell.
        let must_stay = entry.flags.queued
            || entry.flags.dirty
            || entry.kind == Kind::Class
            || address % CELL != 0;
        if entry.object.is_null() || must_stay || size >= SIZE_CLASSES * GRAIN / 2 {
            return;
        }
        let (fields, items) = (entry.elements.fields(), entry.elements.items());
        let flags = entry.flags.lasting().iter().fold(0, |bits, flag| bits << 1 | u8::from(**flag));
        record.clear();
        record.extend([entry.kind as u8, entry.reach, flags, fields.len() as u8, size as u8]);
        let numbers = [entry.id.0, entry.horizon, entry.epoch.into(), entry.replay_cost.into()];
        for words in [&numbers, fields, items] {
            words.iter().for_each(|&word| pack_word(word, record));
        }
        if let Some(place) = self.packed.put() {
            self.vacate(index, Some(place));
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn unpack(&mut self, object: Obj, place: Index) -> Index {
        self.packed.take(place);
        let [kind, reach, flags, fields, size, ..] = self.packed.record[..] else { unreachable!() };
        let index = self.occupy(object, Kind::ALL[usize::from(kind)], reach);
        let (entry, mut rest) = (&mut self.entries[index], &self.packed.record[5..]);
        let [id, horizon, epoch, replay_cost] = std::array::from_fn(|_| unpack_word(&mut rest));
        (entry.id, entry.horizon) = (ObjectId(id), horizon);
        (entry.epoch, entry.replay_cost) = (epoch as u32, replay_cost as u32);
        (entry.search, entry.chunk) = (0, self.log.chunk.wrapping_sub(1));
        entry.elements.fill((0..size).map(|_| unpack_word(&mut rest)), fields.into(), 0);
        for (bit, flag) in entry.flags.lasting().into_iter().rev().enumerate() {
            *flag = flags >> bit & 1 != 0;
        }
        self.packed.lent.iter_mut().for_each(|lent| lent.push(index));
        index
    }

    /// Packs again what `work` unpacks, which may be every object in turn.
    #[inline(always)]
    pub(super) fn keeping_packed(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = (self.packed.count > 0).then(|| self.packed.lent.replace(Vec::new()));
        work(self);
        if let Some(outer) = outer {
            let lent = std::mem::replace(&mut self.packed.lent, outer);
            lent.into_iter().flatten().for_each(|index| self.pack(index));
        }
    }

    /// Visits each object that is not being torn down.
    pub(super) fn each_entry(&mut self, mut visit: impl FnMut(&mut Self, Index)) {
        let mut visit = |heap: &mut Self, index: Index| {
            let object = heap.entries[index].object;
            if !object.is_null() && object.references() != 0 {
                visit(heap, index);
            }
        };
        for index in (0..self.entries.0.len() as u32).map(Index) {
            self.keeping_packed(|heap| visit(heap, index));
        }
        for region in if self.packed.count > 0 { self.addresses.regions() } else { Vec::new() } {
            for address in self.addresses.packed_in(region) {
                // SAFETY: only an object that starts its cell is packed. Nothing reads it unless
                // `find` says that it is still in the table, which it leaves as it dies.
                #[expect(
                    unsafe_code,
                    reason = "a packed entry has no room for its object's address"
                )]
                let object = unsafe { Obj::from_address(address) };

                self.keeping_packed(|heap| {
                    heap.find(object).into_iter().for_each(|index| visit(heap, index));
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_packing_and_usual_ones_are_short() {
        let usual = TAGS.map(|tag| Seen::plain(tag, 200).fingerprint());
        let mut record = Vec::new();
        usual.iter().for_each(|&word| pack_word(word, &mut record));
        assert_eq!(record.len(), 2 * usual.len());
        let others =
            Vec::from_iter((0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, u64::MAX << bit]));
        others.iter().for_each(|&word| pack_word(word, &mut record));
        record.extend([0; 8]);
        let mut rest = &record[..];
        for &word in usual.iter().chain(&others) {
            assert_eq!(unpack_word(&mut rest), word);
        }
        assert_eq!(rest.len(), 8);
    }

    #[test]
    fn records_come_back_and_empty_slabs_are_freed() {
        let (mut packed, mut random) = (PackedEntries::default(), fastrand::Rng::with_seed(1));
        let mut kept = Vec::new();
        for _ in 0..2 {
            for _ in 0..1000 {
                packed.record = (0..random.usize(1..40)).map(|_| random.u8(..)).collect();
                kept.push((packed.put().unwrap(), packed.record.clone()));
            }
            random.shuffle(&mut kept);
            for (place, record) in kept.drain(..) {
                assert!(place.is_packed());
                packed.take(place);
                assert!(packed.record.starts_with(&record));
            }
        }
        assert_eq!(packed.count, 0);
        assert!(
            packed.classes.iter().flat_map(|class| &class.slabs).all(|slab| slab.bytes.is_empty())
        );
        packed.record = vec![0; SIZE_CLASSES * GRAIN + 1];
        assert!(packed.put().is_none());
    }
}
