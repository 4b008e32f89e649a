//! All that this crate asks of the operating system, which is Linux.

use std::fs::File;
use std::io;

use memmap2::Mmap;

pub fn map_to_read(file: &File) -> io::Result<Mmap> {
    // SAFETY: ttd never shrinks a trace file, and replaces one only by renaming. The provisional
    // end of a recording in progress may be overwritten, which its checksums then show.
    unsafe { Mmap::map(file) }
}
