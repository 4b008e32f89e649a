//! The bytes of a trace file.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;

use crate::os;

/// How much of a mapped file stays in the process's memory after it is read.
const RESIDENT: usize = 16 << 20;

pub(super) enum Contents {
    /// With the bytes read since its pages were last let go.
    Mapped(Mmap, AtomicUsize),
    Held(Box<dyn AsRef<[u8]> + Send + Sync>),
}

impl Contents {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(map, _) => map,
            Self::Held(bytes) => (**bytes).as_ref(),
        }
    }

    /// Keeps a pass over a large file from growing the process by the file's size.
    pub fn note_read(&self, length: usize) {
        if let Self::Mapped(map, read) = self
            && read.fetch_add(length, Relaxed) > RESIDENT
        {
            read.store(0, Relaxed);
            os::release(map);
        }
    }
}
