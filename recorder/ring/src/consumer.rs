//! The collector's end of the shared buffer.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;
use std::{fs, io, slice};

use crate::shared::{BLOCK, CAPACITY, ControlPage, READY, Ring, make_spare};
use crate::sys;
use crate::{LastWords, Report};
use ttd_format::meta::Fatal;

/// Where the processes of a session arrive.
pub struct Hub {
    session: PathBuf,
    control: ControlPage,
}

/// Producers write only while this and the thread that made it live.
pub struct Presence<'a> {
    _held: sys::Held<'a>,
}

impl Hub {
    /// `session` must be a new directory that only its owner can enter.
    pub fn create(session: &Path) -> io::Result<Self> {
        Ok(Self { session: session.to_owned(), control: ControlPage::create(session)? })
    }

    /// Opens the session. Call it once, before any process attaches.
    pub fn attend(&self) -> io::Result<Presence<'_>> {
        self.control.collector.hold().map(|held| Presence { _held: held })
    }

    /// The processes that attached since the last call, in order.
    pub fn accept(&self) -> io::Result<Vec<Consumer>> {
        if !self.control.has_arrivals.swap(false, SeqCst) {
            return Ok(Vec::new());
        }
        let mut arrivals = Vec::new();
        for entry in fs::read_dir(&self.session)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == READY) {
                arrivals.push(path);
            }
        }
        arrivals.sort_by(|a, b| (a.as_os_str().len(), a).cmp(&(b.as_os_str().len(), b)));
        let namespace = sys::pid_namespace();
        let consumers = arrivals.iter().map(|path| {
            let ring = Ring::open(path)?;
            fs::remove_file(path)?;
            let header = ring.header();
            let is_local = header.pid_namespace.load(SeqCst) == namespace;
            Ok(Consumer { pid: is_local.then(|| header.pid.load(SeqCst)), ring })
        });
        consumers.collect()
    }

    /// Prepares a ring for the next process.
    pub fn expect_process(&self) {
        make_spare(&self.session);
    }

    /// Those sent since the last call, in no order.
    pub fn reports(&self) -> Vec<Report> {
        if !self.control.has_reports.swap(false, SeqCst) {
            return Vec::new();
        }
        let words = self.control.reports.iter().map(|slot| slot.swap(0, SeqCst));
        words.filter(|&word| word != 0).map(Report::unpack).collect()
    }

    /// What a process that has ended said of the signal that killed it.
    pub fn last_words(&self, pid: u32) -> Option<Fatal> {
        LastWords::take(&self.session, pid)
    }

    /// Sleeps until a process attaches or fills a block, or [`Self::close`] is called.
    pub fn wait(&self, limit: Duration) {
        self.control.doorbell.wait(limit);
    }

    /// Tells every producer to stop. What they have published can still be drained.
    pub fn close(&self) {
        self.control.closed.store(true, SeqCst);
        self.control.doorbell.ring();
    }

    pub fn is_closed(&self) -> bool {
        self.control.closed.load(SeqCst)
    }
}

/// Reads one process's stream. Dropping it closes the producer.
pub struct Consumer {
    ring: Ring,
    pid: Option<u32>,
}

impl Consumer {
    /// Asks for a fresh chunk, unless the process has already written more than `count`.
    pub fn ask_for_fresh(&self, count: u64) {
        self.ring.header().fresh_after.store(count, SeqCst);
    }

    /// `None` for a process in another pid namespace.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    /// Whether the process has certainly ended, so that one more drain gets all that it wrote.
    pub fn has_ended(&self) -> bool {
        self.pid.is_some_and(sys::has_ended)
    }

    /// Whether half of the ring is unread, so that the process may soon have to wait for room.
    pub fn is_behind(&self) -> bool {
        let header = self.ring.header();
        let unread = header.published.0.load(Relaxed).wrapping_sub(header.consumed.load(Relaxed));
        unread >= CAPACITY as u64 / 2
    }

    /// Hands over, in pieces, what has been published since the last call.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        let header = self.ring.header();
        let mut position = header.consumed.load(Relaxed);
        // A wild write in the recorded process must not make this endless.
        let end = header.published.0.load(Acquire).min(position.saturating_add(CAPACITY as u64));
        while position < end {
            let length = (BLOCK - position as usize % BLOCK).min((end - position) as usize);
            // SAFETY: the piece lies in one block, which is mapped, and the producer leaves it
            // alone until `consumed` has passed it.
            take(unsafe { slice::from_raw_parts(self.ring.address(position), length) });
            position += length as u64;
            header.consumed.store(position, Release);
            header.room.ring();
        }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.ring.header().closed.store(true, SeqCst);
        self.ring.header().room.ring();
    }
}
