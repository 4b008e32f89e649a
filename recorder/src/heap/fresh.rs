//! Fresh chunks, which write every live object again so that the trace can drop all before them.

use super::{Heap, Index};

/// About what an element takes in a snapshot.
const ELEMENT_BYTES: u64 = 2;

impl Heap {
    pub fn is_fresh_due(&self) -> bool {
        self.log.is_fresh_due(ELEMENT_BYTES * self.audit.elements as u64)
    }

    /// Nothing seen may be waiting to be written. The caller describes the stack afterwards.
    pub fn start_fresh_chunk(&mut self) {
        // Whatever is in doubt is settled in the chunk that ends, so no doubt is dropped with it.
        self.sweep();
        self.drain(false);
        self.descriptions.clear();
        self.long_texts.forget();
        self.worn.clear();
        self.log.start_chunk(true);
        for index in (0..self.entries.0.len() as u32).map(Index) {
            if self.is_readable(index) && self.entries[index].flags.refillable {
                // A tuple that was refilled becomes a new object.
                self.see(self.entries[index].object, self.entries[index].reach);
            }
            if self.is_readable(index) {
                self.entries[index].flags.comparable = false;
                self.enqueue(index);
            }
        }
        self.drain(true);
        self.log.end_renewal();
    }

    fn is_readable(&self, index: Index) -> bool {
        let entry = &self.entries[index];
        !entry.object.is_null() && !entry.flags.condemned && entry.object.references() != 0
    }
}
