//! A recorded process's end of the shared buffer.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;
use std::{fs, io, ptr};

use crate::shared::{BLOCK, CAPACITY, ControlPage, READY, Ring};
use ttd_format::{CodeId, Sink, TOKEN_ROOM};

use crate::sys;

/// How often a producer that waits for room checks that the collector lives.
const PATIENCE: Duration = Duration::from_millis(50);
const CACHE_LINE: usize = 64;
/// Waking the collector costs microseconds, so it is left to sleep until this much is unread.
const BACKLOG: u64 = CAPACITY as u64 / 4;
const SCRATCH: usize = 1024;
/// The most bytes in a [`Burst`].
pub const BURST: usize = 1024;

/// Where a closed producer publishes.
static UNREAD: AtomicU64 = AtomicU64::new(0);

/// Dropping it only unmaps, so a forked child can drop its parent's.
pub struct Producer {
    cursor: *mut u8,
    /// While `cursor` is below this, all up to [`TOKEN_ROOM`] bytes past it may be written.
    limit: *mut u8,
    /// While `cursor` is below this, a burst may be written. It heeds `bursts_end`.
    burst_limit: *mut u8,
    bursts_end: u64,
    /// What to add to `cursor`'s address to get the count of bytes written.
    bias: u64,
    published: *const AtomicU64,
    /// `None` once closed, when writes go to `scratch`.
    ring: Option<Ring>,
    control: Option<ControlPage>,
    scratch: Vec<u8>,
}

// SAFETY: the pointers lead to a static or to memory that the producer owns.
unsafe impl Send for Producer {}

impl Producer {
    /// Joins a session, once in each process. It leaves no descriptor open.
    pub fn attach(session: &Path) -> io::Result<Self> {
        let control = ControlPage::open(session)?;
        if !control.is_open() {
            return Err(io::Error::new(io::ErrorKind::BrokenPipe, "the recording has ended"));
        }
        let path = session.join(control.next_ring.fetch_add(1, SeqCst).to_string());
        let ring = Ring::create(&path)?;
        ring.header().pid.store(std::process::id(), SeqCst);
        ring.header().pid_namespace.store(sys::pid_namespace(), SeqCst);
        fs::rename(&path, path.with_extension(READY))?;
        control.has_arrivals.store(true, SeqCst);
        control.doorbell.ring();

        let mut producer = Self::detached();
        producer.published = &ring.header().published.0;
        producer.aim(ring.address(0), BLOCK);
        (producer.ring, producer.control) = (Some(ring), Some(control));
        Ok(producer)
    }

    /// A producer that swallows everything.
    pub fn detached() -> Self {
        Self {
            cursor: ptr::null_mut(),
            limit: ptr::null_mut(),
            burst_limit: ptr::null_mut(),
            bursts_end: 0,
            bias: 0,
            published: &UNREAD,
            ring: None,
            control: None,
            scratch: Vec::new(),
        }
    }

    /// Makes all that was written so far survive this process.
    #[inline(always)]
    pub fn publish(&mut self) {
        // SAFETY: it points to a static, or into the ring, which is still mapped.
        unsafe { &*self.published }.store(self.written(), Release);
    }

    /// The count of bytes written, swallowed ones included.
    #[inline(always)]
    pub fn written(&self) -> u64 {
        self.bias.wrapping_add(self.cursor.addr() as u64)
    }

    /// Whether the collector was found to have gone, stopped or failed.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.ring.is_none()
    }

    /// The count last given to the consumer's `ask_for_fresh`, or 0.
    pub fn fresh_asked_after(&self) -> u64 {
        self.ring.as_ref().map_or(0, |ring| ring.header().fresh_after.load(Relaxed))
    }

    /// An id that no other code in the session has; always 0 if detached.
    pub fn next_code_id(&self) -> CodeId {
        CodeId(self.control.as_ref().map_or(0, |control| control.next_code.fetch_add(1, Relaxed)))
    }

    fn aim(&mut self, cursor: *mut u8, length: usize) {
        self.bias = self.written().wrapping_sub(cursor.addr() as u64);
        (self.cursor, self.limit) = (cursor, cursor.wrapping_add(length));
        self.end_bursts_at(self.bursts_end);
    }

    /// No burst starts once this many bytes have been written.
    pub fn end_bursts_at(&mut self, written: u64) {
        let room = self.limit.addr().saturating_sub(self.cursor.addr() + BURST);
        let wanted = written.saturating_sub(self.written());
        self.burst_limit = self.cursor.wrapping_add(wanted.min(room as u64) as usize);
        self.bursts_end = written;
    }

    /// `None` if there is no room for one, or [`Self::end_bursts_at`] forbids it.
    #[inline(always)]
    pub fn burst(&mut self) -> Option<Burst<'_>> {
        if self.cursor >= self.burst_limit {
            std::hint::cold_path();
            return None;
        }
        Some(Burst { start: self.cursor, length: 0, producer: self })
    }

    #[cold]
    #[inline(never)]
    fn next_block(&mut self) {
        self.publish();
        let length = BLOCK - self.written() as usize % BLOCK;
        if let Some(cursor) = sys::keeping_errno(|| self.wait_for_room(length + TOKEN_ROOM)) {
            // The collector's core read these lines last, and each would stall a later write.
            (0..length)
                .step_by(CACHE_LINE)
                .for_each(|at| sys::prefetch_to_write(cursor.wrapping_add(at)));
            return self.aim(cursor, length);
        }
        self.published = &UNREAD;
        self.ring = None;
        self.scratch.resize(SCRATCH + TOKEN_ROOM, 0);
        let scratch = self.scratch.as_mut_ptr();
        self.aim(scratch, SCRATCH);
    }

    /// Where the next `length` bytes go, or `None` if nobody will read them.
    fn wait_for_room(&self, length: usize) -> Option<*mut u8> {
        let (ring, control) = self.ring.as_ref().zip(self.control.as_ref())?;
        let header = ring.header();
        if self.written() >= header.consumed.load(Acquire) + BACKLOG {
            control.doorbell.ring();
        }
        while control.is_open() && !header.closed.load(SeqCst) {
            if self.written() + length as u64 <= header.consumed.load(Acquire) + CAPACITY as u64 {
                return Some(ring.address(self.written()));
            }
            header.room.wait(PATIENCE);
        }
        None
    }
}

/// Room for a few tokens, which are dropped unless they are kept.
pub struct Burst<'a> {
    producer: &'a mut Producer,
    start: *mut u8,
    length: usize,
}

impl Burst<'_> {
    #[inline(always)]
    pub fn keep(self, publishes: bool) {
        debug_assert!(self.length <= BURST);
        self.producer.cursor = self.start.wrapping_add(self.length);
        if publishes {
            self.producer.publish();
        }
    }
}

impl Sink for Burst<'_> {
    #[inline(always)]
    fn write(&mut self, fill: impl FnOnce(&mut [u8; TOKEN_ROOM]) -> usize) {
        // SAFETY: the burst ends below the producer's limit, so the room is mapped and unread.
        self.length += fill(unsafe { &mut *self.start.add(self.length % BURST).cast() });
    }

    fn write_all(&mut self, _: &[u8]) {
        unreachable!("a burst has no room for a text")
    }
}

impl Sink for Producer {
    #[inline(always)]
    fn write(&mut self, fill: impl FnOnce(&mut [u8; TOKEN_ROOM]) -> usize) {
        if self.cursor >= self.limit {
            self.next_block();
        }
        let cursor = self.cursor;
        // SAFETY: the cursor is below the limit, so the room is mapped and nobody reads it.
        let length = fill(unsafe { &mut *cursor.cast() });
        debug_assert!(length <= TOKEN_ROOM);
        self.cursor = cursor.wrapping_add(length);
    }

    #[inline]
    fn write_all(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.cursor >= self.limit {
                self.next_block();
            }
            let length = bytes.len().min(self.limit.addr() - self.cursor.addr());
            // SAFETY: all up to the limit is mapped, and nobody reads it.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.cursor, length) };
            self.cursor = self.cursor.wrapping_add(length);
            bytes = &bytes[length..];
        }
    }
}
