//! The bytes of a trace file.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;

/// How much of a mapped file stays in the process's memory after it is read.
const RESIDENT: usize = 16 << 20;

pub(super) enum Contents {
    /// With the bytes read since its pages were last let go.
    Mapped(Mmap, AtomicUsize),
    Held(Box<dyn AsRef<[u8]> + Send + Sync>),
}

impl Contents {
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: ttd never shrinks a trace file, and replaces one only by renaming. The provisional
        // end of a recording in progress may be overwritten, which its checksums then show.
        Ok(Self::Mapped(unsafe { Mmap::map(file) }?, AtomicUsize::new(0)))
    }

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
            release(map);
        }
    }
}

/// Gives up a mapping's pages, where the system allows it. They come back when next read.
#[cfg_attr(not(unix), expect(unused_variables))]
fn release(map: &Mmap) {
    #[cfg(unix)]
    // SAFETY: the mapping is a shared one of a file, so it reads the same afterwards.
    let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}
