//! Says where the program was when a fatal signal came, and brings its log up to date.

use std::os::fd::AsFd;
use std::sync::OnceLock;

use pyo3::ffi;
use ttd_format::meta::{Scene, UnrecordedCall};
use ttd_ring::LastWords;

use crate::cpython::{Thread, find_symbol};
use crate::instrument::unit::Mark;
use crate::runtime::{if_attached, session};
use crate::sys::signals::{self, Crash};

const MAX_FRAMES: usize = 128;

/// The interpreter's list of threads, found beforehand since `dlsym` takes a lock.
struct Threads {
    own: unsafe extern "C" fn() -> Thread,
    first: unsafe extern "C" fn(usize) -> Thread,
    next: unsafe extern "C" fn(Thread) -> Thread,
    interpreter: usize,
}

static THREADS: OnceLock<Threads> = OnceLock::new();

/// `signal.getsignal` answers from a table that was filled before this.
pub fn watch() -> Option<()> {
    // SAFETY: the symbols have these signatures in every version, and the GIL is held.
    let threads = unsafe {
        Threads {
            own: find_symbol(&[c"PyGILState_GetThisThreadState"]).ok()?,
            first: find_symbol(&[c"PyInterpreterState_ThreadHead"]).ok()?,
            next: find_symbol(&[c"PyThreadState_Next"]).ok()?,
            interpreter: ffi::PyInterpreterState_Get() as usize,
        }
    };
    THREADS.get_or_init(|| threads);
    signals::watch(|crash| _ = describe(crash))
}

/// Runs in a copy of the process, so a fault or a deadlock here ends only that.
fn describe(crash: &Crash) -> Option<()> {
    let words = LastWords::begin(&session()?.path, crash.pid, crash.signal).ok()?;
    crash.write_backtrace(words.0.as_fd());
    let threads = THREADS.get()?;
    // SAFETY: it reads a thread-local, and needs no GIL.
    let thread = Some(unsafe { (threads.own)() }).filter(|own| !own.is_null())?;
    let holds_lock = Thread::current() == thread;
    if holds_lock {
        if_attached(|recorder| recorder.pass_silent_lines(thread.frame()));
    }
    words.end(&scene(thread)).ok()?;
    // In the original, another thread that can take the GIL may still be writing the log.
    if !holds_lock {
        // SAFETY: no other thread runs in the copy, so none can change the list.
        unsafe {
            let is_alone =
                (threads.first)(threads.interpreter) == thread && (threads.next)(thread).is_null();
            is_alone.then(|| ffi::PyGILState_Ensure())?;
        }
    }
    if_attached(|recorder| {
        recorder.sweep();
        recorder.publish();
    })
}

fn scene(thread: Thread) -> Scene {
    let frames = thread.frame().and_callers().take(MAX_FRAMES);
    let calls =
        frames.take_while(|frame| !matches!(frame.code().mark(), Mark::Copy(_))).map(|frame| {
            let code = frame.code();
            UnrecordedCall {
                file: code.filename().string(),
                function: code.qualname().string(),
                line: code.line_of(frame.instruction()).try_into().ok(),
            }
        });
    let step = if_attached(|recorder| recorder.latest_step_of(thread.number())).flatten();
    Scene { step, calls: calls.collect() }
}
