//! The layout of the shared memory. All zeros is the starting state of every part.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use memmap2::MmapRaw;

use crate::sys;

/// A producer looks up from its writing, to wake the collector, once in this many bytes.
pub const BLOCK: usize = 128 << 10;
pub const CAPACITY: usize = 16 * BLOCK;
/// The extension of a ring's file once it is ready; its stem is its number.
pub const READY: &str = "ring";

/// How many reports can wait for the collector.
pub const REPORTS: usize = 1024;

const CONTROL_FILE: &str = "control";
const SPARE_FILE: &str = "spare";
/// A multiple of every page size in use.
const PAGE: usize = 64 << 10;

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// Wakes one sleeper, and costs no system call while it is awake.
#[repr(C)]
pub struct Bell {
    rung: AtomicU32,
    has_sleeper: AtomicBool,
}

impl Bell {
    pub fn ring(&self) {
        if self.rung.swap(1, SeqCst) == 0 && self.has_sleeper.load(SeqCst) {
            sys::wake(&self.rung);
        }
    }

    /// Returns at once if the bell has rung since the last wait.
    pub fn wait(&self, limit: Duration) {
        self.has_sleeper.store(true, SeqCst);
        if self.rung.load(SeqCst) == 0 {
            sys::wait(&self.rung, 0, limit);
        }
        self.has_sleeper.store(false, SeqCst);
        self.rung.swap(0, SeqCst);
    }
}

#[repr(C)]
pub struct Control {
    pub collector: sys::LivenessLock,
    pub doorbell: Bell,
    pub closed: AtomicBool,
    pub has_arrivals: AtomicBool,
    pub next_ring: AtomicU32,
    pub next_code: AtomicU32,
    pub has_reports: AtomicBool,
    pub next_report: AtomicU32,
    /// Zero where empty.
    pub reports: [AtomicU64; REPORTS],
}

impl Control {
    pub fn is_open(&self) -> bool {
        !self.closed.load(SeqCst) && self.collector.is_held()
    }
}

pub struct ControlPage(MmapRaw);

impl ControlPage {
    pub fn create(session: &Path) -> io::Result<Self> {
        Self::map(&sys::create_reserved(&session.join(CONTROL_FILE), size_of::<Control>())?)
    }

    pub fn open(session: &Path) -> io::Result<Self> {
        Self::map(&open(&session.join(CONTROL_FILE))?)
    }

    fn map(file: &File) -> io::Result<Self> {
        sys::map_shared(file, size_of::<Control>(), 0).map(Self)
    }
}

impl std::ops::Deref for ControlPage {
    type Target = Control;

    fn deref(&self) -> &Control {
        // SAFETY: the mapping is aligned and large enough, and every field is made for sharing.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// Stored to at every step, so it has a cache line to itself.
#[repr(C, align(128))]
pub struct Published(pub AtomicU64);

/// Byte `n` of the stream is at `n % CAPACITY` in the ring's data. The bytes from `consumed` up
/// to `published` are the collector's to read, and the others the producer's to write.
#[repr(C)]
pub struct Header {
    pub published: Published,
    pub consumed: AtomicU64,
    /// The collector wants a fresh chunk after this many.
    pub fresh_after: AtomicU64,
    pub room: Bell,
    pub closed: AtomicBool,
    pub pid: AtomicU32,
    pub pid_namespace: AtomicU64,
}

/// Reserving a ring takes most of a millisecond, which the next process to attach in `directory`
/// need not wait for. If this fails, the process tries for itself.
pub fn make_spare(directory: &Path) {
    let (spare, unfinished) = (directory.join(SPARE_FILE), directory.join("unfinished"));
    if !spare.exists() && sys::create_reserved(&unfinished, PAGE + CAPACITY).is_ok() {
        let _ = fs::rename(unfinished, spare);
    }
}

/// Moves what [`make_spare`] left in `directory`, if anything, to a session.
pub fn move_spare(directory: &Path, session: &Path) {
    let _ = fs::rename(directory.join(SPARE_FILE), session.join(SPARE_FILE));
}

/// A page for the header, then the data, then the data's first page again, so that a token can
/// be written in place across the end.
pub struct Ring(MmapRaw);

impl Ring {
    /// Takes the session's spare, if it has one.
    pub fn create(path: &Path) -> io::Result<Self> {
        match fs::rename(path.with_file_name(SPARE_FILE), path) {
            Ok(()) => Self::open(path),
            Err(_) => Self::map(&sys::create_reserved(path, PAGE + CAPACITY)?),
        }
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(&open(path)?)
    }

    fn map(file: &File) -> io::Result<Self> {
        let map = sys::map_shared(file, PAGE + CAPACITY, PAGE)?;
        sys::mirror(&map, file, PAGE, PAGE)?;
        Ok(Self(map))
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping is aligned and large enough, and every field is atomic.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// Where the stream's byte number `position` is.
    pub fn address(&self, position: u64) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(PAGE + position as usize % CAPACITY)
    }
}
