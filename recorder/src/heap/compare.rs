//! Compares objects with what the log says of them, and logs the difference.

use std::ops::Range;

use ttd_format::object::{Kind, field};
use ttd_format::{Part, Step, Token};

use super::read::Extent;
use super::see::{Seen, Tag};
use super::{Entry, Heap, Index};
use crate::cpython::Storage;

/// What it costs the replayer to open one more chunk, in changes applied.
const CHUNK_COST: u32 = 1024;
/// An object is written whole again once replaying its changes costs this and twice its size.
const TOLERATED_COST: usize = 4 * CHUNK_COST as usize;

/// The items that may differ: all but `start` at the front and `tail` at the back.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: usize,
    pub tail: usize,
}

impl Window {
    pub const ALL: Self = Self { start: 0, tail: 0 };
}

#[inline(always)]
fn same(logged: &[u64], seen: &[Seen]) -> bool {
    logged.len() == seen.len()
        && logged.iter().zip(seen).all(|(&logged, seen)| logged == seen.fingerprint())
}

/// Fields that were unset again leave zeros at the end.
fn same_fields(logged: &[u64], seen: &[Seen]) -> bool {
    let (head, rest) = logged.split_at(seen.len().min(logged.len()));
    same(head, seen) && rest.iter().all(|&word| word == 0)
}

impl Heap {
    pub(super) fn snapshot(&mut self, index: Index) {
        self.with_scratch(|heap, values| {
            let extent = heap.extent(index);
            let width = heap.read_fields(index, extent, values);
            let count = values.len();
            heap.read_items(index, 0..extent.items, values);
            let (fields, items) = values.split_at(count);
            let entry = &heap.entries[index];
            if entry.flags.comparable
                && (entry.flags.suspect
                    || !same_fields(entry.elements.fields(), fields)
                    || !same(entry.elements.items(), items))
            {
                heap.report_drift(index);
            }
            let entry = &mut heap.entries[index];
            // Room for the attributes that an instance has yet to get.
            let unset = if items.is_empty() { width - count } else { 0 };
            heap.audit.resize(entry.size(), values.len() + unset);
            entry.elements.fill(values.iter().map(|seen| seen.fingerprint()), count, unset);
            (entry.chunk, entry.replay_cost, entry.flags.comparable) = (heap.log.chunk, 0, true);
            let (object, kind) = (entry.id, entry.kind);
            let lacks_namespace = matches!(kind, Kind::Class | Kind::Module)
                && fields.get(field::DICT).is_none_or(|dict| dict.tag == Tag::Unbound);
            let shallow = heap.lacks_contents(index) || lacks_namespace;
            heap.vouch_for(index);
            heap.classify(index, fields);
            heap.after_reading(index);
            heap.log.put(Token::Snapshot {
                object,
                kind,
                shallow,
                fields: count as u32,
                items: items.len() as u32,
            });
            heap.write_all(values);
        });
    }

    /// A scalar's subclass or a type written in C has its value at any reach, which is all of it
    /// unless it can have attributes too.
    #[inline(always)]
    fn lacks_contents(&self, index: Index) -> bool {
        let Entry { object, kind, reach, .. } = self.entries[index];
        let has_more = || {
            object.class().is_python_class()
                || matches!(object.storage(), Storage::Dict(dict) if dict.length() > 0)
        };
        reach == 0 && (!matches!(kind, Kind::Other | Kind::Scalar) || has_more())
    }

    #[inline(always)]
    pub(super) fn vouch_for(&mut self, index: Index) {
        let entry = &mut self.entries[index];
        (entry.horizon, entry.epoch, entry.flags.suspect) = (self.log.horizon(), self.epoch, false);
    }

    /// Says that the object may have been otherwise since it was last vouched for.
    pub(super) fn report_drift(&mut self, index: Index) {
        self.report_drift_since(index, self.entries[index].horizon);
    }

    pub(super) fn report_drift_since(&mut self, index: Index, since: u64) {
        self.report_drift_of(index, since, 0..usize::MAX);
    }

    fn report_drift_of(&mut self, index: Index, since: u64, items: Range<usize>) {
        if since < self.log.steps {
            let [start, end] =
                [items.start, items.end].map(|item| item.try_into().unwrap_or(u32::MAX));
            self.log.put(Token::Drift {
                object: self.entries[index].id,
                since: Step(since),
                start,
                end,
            });
        }
    }

    /// Brings the log up to date with an object that nothing is known to have changed.
    pub(super) fn check(&mut self, index: Index) {
        self.audit.budget.findings += u64::from(self.compare(index));
    }

    /// The same for any object. Says whether it differed.
    pub(super) fn compare(&mut self, index: Index) -> bool {
        if self.entries[index].flags.queued {
            return false;
        }
        let extent = self.extent(index);
        self.differences.clear();
        let fields_differ = self.refresh_fields(index, extent);
        let items_differ = self.refresh_items(index, Window::ALL, extent.items);
        let is_broad = fields_differ || self.entries[index].flags.suspect;
        if items_differ || is_broad {
            if is_broad || self.kind(index) != Kind::Dict {
                self.report_drift(index);
            } else {
                while let Some(items) = self.differences.pop() {
                    self.report_drift_of(index, self.entries[index].horizon, items);
                }
            }
        }
        self.vouch_for(index);
        self.after_reading(index);
        fields_differ || items_differ
    }

    #[inline(always)]
    fn after_reading(&mut self, index: Index) {
        let kind = self.kind(index);
        if matches!(kind, Kind::Other | Kind::ByteArray)
            || kind == Kind::Cell && self.loans.covers_cells
        {
            self.watch_memory(index);
        }
    }

    /// Whether an object differs from the log, which is left as it is.
    pub(super) fn differs(&mut self, index: Index) -> bool {
        let was_peeking = std::mem::replace(&mut self.peeking, true);
        let differs = self.with_scratch(|heap, values| {
            let extent = heap.extent(index);
            if !heap.entries[index].flags.bare {
                heap.read_fields(index, extent, values);
                if !same_fields(heap.entries[index].elements.fields(), values) {
                    return true;
                }
                values.clear();
            }
            heap.read_items(index, 0..extent.items, values);
            !same(heap.entries[index].elements.items(), values)
        });
        self.peeking = was_peeking;
        differs
    }

    /// Logs what differs in the fields and in a window of the items, and says whether any did.
    pub(super) fn refresh(&mut self, index: Index, window: Window) -> bool {
        let extent = self.extent(index);
        self.refresh_fields(index, extent) | self.refresh_items(index, window, extent.items)
    }

    #[inline]
    pub(super) fn refresh_fields(&mut self, index: Index, extent: Extent) -> bool {
        if self.entries[index].flags.bare && extent.cut_from.is_none() {
            return false;
        }
        self.with_scratch(|heap, fields| {
            heap.read_fields(index, extent, fields);
            if same_fields(heap.entries[index].elements.fields(), fields) {
                return false;
            }
            let mut changed = false;
            for position in 0..fields.len().max(heap.entries[index].elements.fields().len()) {
                changed |= heap.set(
                    index,
                    Part::Fields,
                    position,
                    fields.get(position).copied().unwrap_or(Seen::UNBOUND),
                );
            }
            if changed {
                heap.classify(index, fields);
            }
            changed
        })
    }

    fn refresh_items(&mut self, index: Index, window: Window, length: usize) -> bool {
        let logged = self.entries[index].elements.items().len();
        let start = window.start.min(logged).min(length);
        let tail = window.tail.min(logged.min(length) - start);
        if logged == length && start + tail == length {
            return false;
        }
        self.with_scratch(|heap, values| {
            heap.read_items(index, start..length - tail, values);
            let old = &heap.entries[index].elements.items()[start..logged - tail];
            if same(old, values) {
                return false;
            }
            let old = old.iter();
            let agrees = |pair: &(&u64, &Seen)| *pair.0 == pair.1.fingerprint();
            let front = old.clone().zip(values.iter()).take_while(agrees).count();
            let back = old
                .clone()
                .skip(front)
                .rev()
                .zip(values[front..].iter().rev())
                .take_while(agrees)
                .count();
            let (removed, values) = (old.len() - front - back, &values[front..values.len() - back]);
            let is_sparse = || {
                3 * old.clone().skip(front).zip(values).filter(|pair| !agrees(pair)).count()
                    < removed
            };
            if removed == values.len() && (removed <= 1 || is_sparse()) {
                for (position, &seen) in (start + front..).zip(values) {
                    if heap.set(index, Part::Items, position, seen) {
                        heap.note_difference(position..position + 1);
                    }
                }
            } else {
                let end =
                    if removed == values.len() { start + front + removed } else { usize::MAX };
                heap.note_difference(start + front..end);
                heap.splice(index, start + front, removed, values);
            }
            removed + values.len() > 0
        })
    }

    fn note_difference(&mut self, items: Range<usize>) {
        /// Past this many, the last one widens.
        const SEPARATE: usize = 8;
        let is_full = self.differences.len() >= SEPARATE;
        match self.differences.last_mut() {
            Some(last) if is_full || last.end == items.start => last.end = items.end,
            _ => self.differences.push(items),
        }
    }

    /// Logs what differs in `count` items from `start`, where the length is unchanged.
    pub(super) fn refresh_at(&mut self, index: Index, start: usize, count: usize) -> bool {
        let length = self.entries[index].elements.items().len();
        self.refresh_items(
            index,
            Window { start, tail: length.saturating_sub(start + count) },
            length,
        )
    }

    /// Logs one element's value, if it is news.
    #[inline(always)]
    pub(super) fn set(&mut self, index: Index, part: Part, position: usize, seen: Seen) -> bool {
        let (entry, fingerprint) = (&mut self.entries[index], seen.fingerprint());
        let fields = entry.elements.fields().len();
        if part == Part::Fields && position >= fields {
            self.audit.resize(fields, position + 1);
            entry.elements.add_fields(position + 1 - fields);
        }
        let logged = entry.elements.get_mut(part, position).expect("a place in the object");
        if std::mem::replace(logged, fingerprint) == fingerprint {
            return false;
        }
        self.log.put(Token::Set { object: entry.id, part, index: position as u32 });
        self.write(seen);
        self.add_replay_cost(index, 1);
        true
    }

    #[inline(always)]
    pub fn splice(&mut self, index: Index, start: usize, removed: usize, values: &[Seen]) {
        let entry = &mut self.entries[index];
        self.audit.resize(removed, values.len());
        entry.elements.splice(start, removed, values.iter().map(|seen| seen.fingerprint()));
        let (start, removed, count) = (start as u32, removed as u32, values.len() as u32);
        self.log.put(Token::Splice { object: entry.id, part: Part::Items, start, removed, count });
        self.write_all(values);
        self.add_replay_cost(index, 1 + count);
    }

    #[inline(always)]
    fn add_replay_cost(&mut self, index: Index, changes: u32) {
        let entry = &mut self.entries[index];
        entry.replay_cost = entry.replay_cost.saturating_add(changes);
        if entry.chunk != self.log.chunk {
            entry.chunk = self.log.chunk;
            entry.replay_cost = entry.replay_cost.saturating_add(CHUNK_COST);
            if entry.replay_cost as usize > TOLERATED_COST + 2 * entry.size() {
                self.costly.push(self.handle(index));
            }
        }
    }

    /// Queues a snapshot of each object whose changes outweigh it. This waits for a step, since a
    /// store is logged just before it happens.
    pub fn renew_costly(&mut self) {
        while let Some(handle) = self.costly.pop() {
            if let Some(index) = self.resolve(handle) {
                self.enqueue(index);
            }
        }
    }
}
