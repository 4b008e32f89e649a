//! Ends the process when a case takes too much time or memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const MEMORY: usize = 512 << 20;
/// Processor time, which does not depend on what else the machine is doing.
const CPU_SECONDS: libc::time_t = 10;
/// For a deadlock, which takes no processor time.
const WALL_SECONDS: u32 = 120;

struct Capped(AtomicUsize);

#[global_allocator]
static ALLOCATOR: Capped = Capped(AtomicUsize::new(0));

// SAFETY: every request goes to `System` unchanged, or fails with null.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.0.fetch_add(layout.size(), Relaxed) + layout.size() > MEMORY {
            self.0.fetch_sub(layout.size(), Relaxed);
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Restarts the timers, whose signals are fatal.
pub fn start_case() {
    let seconds = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: seconds(0), it_value: seconds(CPU_SECONDS) };
    // SAFETY: the new value is valid, and the old one may be null.
    unsafe {
        libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut());
        libc::alarm(WALL_SECONDS);
    }
}

pub fn children_cpu_seconds() -> libc::time_t {
    // SAFETY: zeros are a valid `rusage`, which the call only writes.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_utime.tv_sec + usage.ru_stime.tv_sec
}
