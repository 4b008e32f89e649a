//! Packs away the entries of small objects once there are very many.
//!
//! An entry with its fingerprints is larger than a small object. Packed, it is a quarter of that
//! and loses nothing. Looking an object up unpacks it, so the rest of the heap sees only entries.

use ttd_format::ObjectId;
use ttd_format::object::Kind;

use super::addresses::CELL;
use super::{Entry, Flags, Heap, Index, Seen, Tag};
use crate::cpython::Obj;
use crate::cpython::process::peak_memory;

/// So many entries always stay unpacked.
const AT_HAND: usize = 300_000;
/// The rest do while the heap takes no more than this, and the program's own memory again.
const SPARE_BYTES: usize = 64 << 20;
/// A rack holds records of one size, which is a multiple of this.
const GRAIN: usize = 8;
const RACKS: usize = 32;
const TRAY_SLOTS: usize = u64::BITS as usize;
const SLOT_BITS: u32 = 26;
const SHELVED: u32 = 1 << 31;
/// The tags whose values are mostly small numbers. A fingerprint is packed as one of those.
const TAGS: [Tag; 5] = [Tag::Unbound, Tag::Int, Tag::Object, Tag::None, Tag::Bool];

impl Index {
    /// It then names a rack and a slot, and lies past the end of the entries.
    #[inline(always)]
    pub(super) fn is_shelved(self) -> bool {
        self.0 & SHELVED != 0
    }
}

#[derive(Default)]
struct Rack {
    trays: Vec<Tray>,
    /// The trays that have room.
    open: Vec<usize>,
}

/// An empty one gives its memory back, since records grow and move to other racks.
#[derive(Default)]
struct Tray {
    taken: u64,
    bytes: Vec<u8>,
}

pub struct Shelf {
    racks: [Rack; RACKS],
    pub(super) count: usize,
    /// Tests set this, to pack in a small program what only a large one would.
    at_hand: Option<usize>,
    /// Where the search for entries to pack goes on, and how many it last left.
    hand: usize,
    left: usize,
    /// The entries that were unpacked for some work, to be packed after it.
    lent: Option<Vec<Index>>,
    record: Vec<u8>,
}

impl Default for Shelf {
    fn default() -> Self {
        let at_hand = std::env::var("TTD_OBJECTS_AT_HAND").ok().and_then(|it| it.parse().ok());
        let (racks, count, hand, left, lent, record) = Default::default();
        Self { racks, count, at_hand, hand, left, lent, record }
    }
}

impl Shelf {
    /// Stores `record`, if a rack has room for it.
    fn put(&mut self) -> Option<Index> {
        let number = (self.record.len() - 1) / GRAIN;
        let (rack, size) = (self.racks.get_mut(number)?, (number + 1) * GRAIN);
        if rack.open.is_empty() && (rack.trays.len() + 1) * TRAY_SLOTS < 1 << SLOT_BITS {
            rack.open.push(rack.trays.len());
            rack.trays.push(Tray::default());
        }
        let open = *rack.open.last()?;
        let tray = &mut rack.trays[open];
        let slot = tray.taken.trailing_ones() as usize;
        tray.bytes.resize(TRAY_SLOTS * size, 0);
        tray.bytes[slot * size..][..self.record.len()].copy_from_slice(&self.record);
        tray.taken |= 1 << slot;
        rack.open.pop_if(|_| tray.taken == u64::MAX);
        self.count += 1;
        Some(Index(SHELVED | (number << SLOT_BITS | (open * TRAY_SLOTS + slot)) as u32))
    }

    /// Moves a record to `record`.
    fn take(&mut self, Index(place): Index) {
        let (number, place) = ((place >> SLOT_BITS) as usize % RACKS, place % (1 << SLOT_BITS));
        let (rack, size) = (&mut self.racks[number], (number + 1) * GRAIN);
        let (open, slot) = (place as usize / TRAY_SLOTS, place as usize % TRAY_SLOTS);
        let tray = &mut rack.trays[open];
        self.record.clear();
        self.record.extend_from_slice(&tray.bytes[slot * size..][..size]);
        self.record.extend([0; 8]);
        rack.open.extend((tray.taken == u64::MAX).then_some(open));
        tray.taken &= !(1 << slot);
        if tray.taken == 0 {
            tray.bytes = Vec::new();
        }
        self.count -= 1;
    }
}

/// Writes a byte with a tag and a length, and then that many more.
#[inline(always)]
fn pack(word: u64, record: &mut Vec<u8>) {
    let readings = TAGS.map(|tag| Seen::plain(tag, word).fingerprint());
    let tag = readings.iter().position(|number| number >> 56 == 0).unwrap_or(0);
    let (length, start) = (8 - readings[tag].leading_zeros() as usize / 8, record.len());
    record.push((tag << 4 | length) as u8);
    record.extend(readings[tag].to_le_bytes());
    record.truncate(start + 1 + length);
}

/// The record has eight bytes to spare.
#[inline(always)]
fn unpack(record: &mut &[u8]) -> u64 {
    let (tag, length) = (TAGS[usize::from(record[0] >> 4)], u32::from(record[0] & 15));
    let bytes = u64::from_le_bytes(*record[1..].first_chunk().expect("padding"));
    *record = &record[1 + length as usize..];
    Seen::plain(tag, bytes & !u64::MAX.unbounded_shl(8 * length)).fingerprint()
}

impl Flags {
    /// All but `queued`, which a shelved entry never is.
    fn lasting(&mut self) -> [&mut bool; 8] {
        let Self {
            queued: _,
            comparable,
            frozen,
            condemned,
            suspect,
            exposed,
            refillable,
            cleared_early,
            bare,
        } = self;
        [comparable, frozen, condemned, suspect, exposed, refillable, cleared_early, bare]
    }
}

impl Heap {
    /// How many objects it knows, or has had room for.
    pub(super) fn population(&self) -> usize {
        self.entries.0.len() + self.shelf.count
    }

    /// The caller holds no [`Index`].
    pub fn shelve_surplus(&mut self) {
        let unpacked = |heap: &Self| heap.entries.0.len() - heap.vacant.len();
        let at_hand = match self.shelf.at_hand {
            None if unpacked(self) > AT_HAND => self.affordable_entries().max(AT_HAND),
            tested => tested.unwrap_or(AT_HAND),
        };
        // Most may be too large to pack, so the search is paid for by the entries that came.
        for _ in 0..2 * unpacked(self).saturating_sub(self.shelf.left) + 1024 {
            if unpacked(self) <= at_hand {
                break;
            }
            self.shelf.hand = (self.shelf.hand + 1) % self.entries.0.len();
            self.shelve(Index(self.shelf.hand as u32));
        }
        self.shelf.left = unpacked(self);
    }

    /// Packing costs time at each use, so it waits until memory calls for it.
    fn affordable_entries(&self) -> usize {
        // An object's cell in the table of addresses, and the allocator's share of its buffer.
        const BESIDE: usize = 16;
        let others = size_of::<u64>() * self.audit.elements + BESIDE * self.shelf.count;
        ((SPARE_BYTES + peak_memory()) / 2).saturating_sub(others)
            / (size_of::<Entry>() + 2 * BESIDE)
    }

    fn shelve(&mut self, index: Index) {
        let (entry, record) = (&mut self.entries[index], &mut self.shelf.record);
        let (address, size) = (entry.object.address(), entry.size());
        // Shapes keep the indices of classes, and a visit finds an object by its cell.
        let must_stay = entry.flags.queued || entry.kind == Kind::Class || address % CELL != 0;
        if entry.object.is_null() || must_stay || size >= RACKS * GRAIN / 2 {
            return;
        }
        let (fields, items) = (entry.elements.fields(), entry.elements.items());
        let flags = entry.flags.lasting().iter().fold(0, |bits, flag| bits << 1 | u8::from(**flag));
        record.clear();
        record.extend([entry.kind as u8, entry.reach, flags, fields.len() as u8, size as u8]);
        let numbers = [entry.id.0, entry.horizon, entry.epoch.into(), entry.wear.into()];
        for words in [&numbers, fields, items] {
            words.iter().for_each(|&word| pack(word, record));
        }
        if let Some(place) = self.shelf.put() {
            self.vacate(index, Some(place));
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn unshelve(&mut self, object: Obj, place: Index) -> Index {
        self.shelf.take(place);
        let [kind, reach, flags, fields, size, ..] = self.shelf.record[..] else { unreachable!() };
        let index = self.occupy(object, Kind::ALL[usize::from(kind)], reach);
        let (entry, mut rest) = (&mut self.entries[index], &self.shelf.record[5..]);
        let [id, horizon, epoch, wear] = std::array::from_fn(|_| unpack(&mut rest));
        (entry.id, entry.horizon) = (ObjectId(id), horizon);
        (entry.epoch, entry.wear) = (epoch as u32, wear as u32);
        (entry.search, entry.chunk) = (0, self.log.chunk.wrapping_sub(1));
        entry.elements.fill((0..size).map(|_| unpack(&mut rest)), fields.into(), 0);
        for (bit, flag) in entry.flags.lasting().into_iter().rev().enumerate() {
            *flag = flags >> bit & 1 != 0;
        }
        self.shelf.lent.iter_mut().for_each(|lent| lent.push(index));
        index
    }

    /// Packs again what `work` unpacks, which may be every object in turn.
    #[inline(always)]
    pub(super) fn keeping_shelved(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = (self.shelf.count > 0).then(|| self.shelf.lent.replace(Vec::new()));
        work(self);
        if let Some(outer) = outer {
            let lent = std::mem::replace(&mut self.shelf.lent, outer);
            lent.into_iter().flatten().for_each(|index| self.shelve(index));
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
            self.keeping_shelved(|heap| visit(heap, index));
        }
        for region in if self.shelf.count > 0 { self.addresses.regions() } else { Vec::new() } {
            for object in self.addresses.shelved_in(region).into_iter().map(Obj::at) {
                self.keeping_shelved(|heap| {
                    heap.find(object).into_iter().for_each(|index| visit(heap, index));
                });
            }
        }
    }
}
