//! Fresh chunks, which write every live object again so that the trace can drop all before them.

use super::{Entry, Heap};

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
        self.costly.clear();
        self.log.start_chunk(true);
        self.each_entry(|heap, index| {
            let Entry { object, reach, flags, .. } = heap.entries[index];
            if flags.garbage {
                return;
            } else if flags.refillable {
                // A tuple that was refilled becomes a new object.
                heap.see(object, reach);
            }
            heap.entries[index].flags.comparable = false;
            heap.enqueue(index);
            heap.drain(true);
        });
        self.log.end_renewal();
    }
}
