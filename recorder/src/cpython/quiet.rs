//! Calls of the C API that the program cannot notice.
//!
//! `repr`, `str` and arithmetic on large integers call `PyErr_CheckSignals`, wherever they are
//! used. It runs signal handlers and, by version, a collection that is due, a remote debugger's
//! script and an exception from another thread. All of those must wait for the interpreter's loop.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, compiler_fence};

use pyo3::ffi;

use super::layout::{THREAD_INTERPRETER, layout};
use super::object::read;
use super::symbols::symbols;
use super::{Thread, interpreter};

/// Levels of recursion, for when the program is at its limit.
const HEADROOM: i32 = 16;
/// The bits of a thread's `eval_breaker` for an exception from another thread, and a collection.
const EXCEPTION_OR_COLLECTION: u32 = 1 << 3 | 1 << 4;

/// Runs `work` with nothing of the program's: no handler, collection or pending call. An exception
/// in flight is kept, and any that `work` raises is dropped.
pub fn quietly<R>(work: impl FnOnce() -> R) -> R {
    let _quiet = Quiet::begin();
    work()
}

struct Quiet {
    thread: Thread,
    exception: [*mut ffi::PyObject; 3],
    was_collecting: bool,
    requests: [Option<Withheld>; 3],
    main_thread: Option<Disowned>,
}

impl Quiet {
    fn begin() -> Self {
        let (thread, layout) = (Thread::current(), layout());
        let [mut class, mut value, mut traceback] = [std::ptr::null_mut(); 3];
        // SAFETY: the rule; what is fetched is restored.
        let was_collecting = unsafe {
            ffi::PyErr_Fetch(&mut class, &mut value, &mut traceback);
            ffi::PyGC_Disable() != 0
        };
        thread.credit_recursion(HEADROOM);
        let interpreter = read(thread.address() + THREAD_INTERPRETER);
        let requests = [
            Withheld::take(interpreter, layout.interpreter_collection_due, 1),
            Withheld::take(thread.address(), layout.thread_requests, EXCEPTION_OR_COLLECTION),
            Withheld::take(thread.address(), layout.thread_debugger_call, 1),
        ];
        let (exception, main_thread) = ([class, value, traceback], Disowned::begin());
        Self { thread, exception, was_collecting, requests, main_thread }
    }
}

impl Drop for Quiet {
    fn drop(&mut self) {
        let [class, value, traceback] = self.exception;
        // SAFETY: the GIL is held, and the three references are those that were fetched.
        unsafe {
            ffi::PyErr_Restore(class, value, traceback);
            if self.was_collecting {
                ffi::PyGC_Enable();
            }
        }
        self.thread.credit_recursion(-HEADROOM);
        self.requests.iter().flatten().for_each(Withheld::give_back);
        if let Some(main_thread) = &self.main_thread {
            main_thread.end();
        }
    }
}

/// Bits that ask the interpreter for some work, taken out of its sight.
struct Withheld(&'static AtomicU32, u32);

impl Withheld {
    /// `offset` is 0 in a version that has no such field.
    #[inline(always)]
    fn take(base: usize, offset: usize, bits: u32) -> Option<Self> {
        let word = (offset != 0).then(|| flags(base + offset))?;
        (word.load(SeqCst) & bits != 0).then(|| Self(word, word.fetch_and(!bits, SeqCst) & bits))
    }

    fn give_back(&self) {
        self.0.fetch_or(self.1, SeqCst);
    }
}

/// Other threads and the operating system's handlers set these at any time.
fn flags(address: usize) -> &'static AtomicU32 {
    // SAFETY: the rule, with an offset from `layout`.
    unsafe { AtomicU32::from_ptr(address as *mut u32) }
}

/// Only the main thread runs signal handlers, so for the moment the runtime has none. Unlike a
/// signal mask, that also holds back a signal that has arrived already, and costs no system call.
struct Disowned(&'static AtomicU64, u64);

impl Disowned {
    #[inline(always)]
    fn begin() -> Option<Self> {
        // SAFETY: the runtime's state is static, and `pthread_self` cannot fail.
        let (place, own) = unsafe {
            (AtomicU64::from_ptr(interpreter::main_thread_field() as _), libc::pthread_self())
        };
        (place.load(SeqCst) == own).then(|| {
            place.store(0, Relaxed);
            Self(place, own)
        })
    }

    fn end(&self) {
        self.0.store(self.1, Relaxed);
        compiler_fence(SeqCst);
        // Before 3.13, a signal that came meanwhile found no main thread to interrupt.
        let (symbols, offset) = (symbols(), layout().runtime_signal_due);
        if let Some(signal_received) = symbols.signal_received
            && offset != 0
            && flags(symbols.runtime + offset).load(SeqCst) != 0
        {
            // SAFETY: the GIL is held.
            unsafe { signal_received(ffi::PyInterpreterState_Get()) };
        }
    }
}
