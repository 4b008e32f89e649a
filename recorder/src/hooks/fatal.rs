//! Says where the program was when a fatal signal came, and brings its log up to date.

use std::os::fd::AsFd;

use pyo3::ffi;
use pyo3::prelude::*;
use ttd_format::meta::{Scene, UnrecordedCall};
use ttd_ring::LastWords;

use crate::cpython::{Thread, known};
use crate::instrument::unit::Mark;
use crate::runtime::{if_attached, session};
use crate::sys::process::library_at;
use crate::sys::signals::{self, Crash};

const MAX_FRAMES: usize = 128;

/// `signal.getsignal` answers from a table that was filled before this.
pub fn watch(python: Python<'_>) -> Option<()> {
    let signals = python.import("_signal").ok()?;
    let has_python_handler = |signal: i32| {
        signals.call_method1("getsignal", (signal,)).is_ok_and(|handler| handler.is_callable())
    };
    let interpreter = library_at(known().int.c_name().as_ptr() as usize);
    // `faulthandler` prints, then hands the signal to the handler that it found. Of the
    // interpreter's handlers, only its has this flag.
    let is_fatal = |signal, action: &libc::sigaction| {
        action.sa_flags & libc::SA_NODEFER != 0
            && library_at(action.sa_sigaction) == interpreter
            && !has_python_handler(signal)
    };
    signals::watch(|crash| _ = describe(crash), is_fatal)
}

/// Runs in a copy of the process, so a fault or a deadlock here ends only that.
fn describe(crash: &Crash) -> Option<()> {
    let words = LastWords::begin(&session()?.path, crash.pid, crash.signal).ok()?;
    crash.write_backtrace(words.0.as_fd());
    let thread = Thread::own()?;
    let holds_lock = Thread::current() == thread;
    if holds_lock {
        if_attached(|recorder| recorder.pass_silent_lines(thread.frame()));
    }
    words.end(&scene(thread)).ok()?;
    // In the original, another thread that can take the GIL may still be writing the log.
    if !holds_lock {
        // SAFETY: no other thread can hold the GIL.
        Thread::all().eq([thread]).then(|| unsafe { ffi::PyGILState_Ensure() })?;
    }
    if_attached(|recorder| {
        recorder.name_last_native_call(thread.frame());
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
