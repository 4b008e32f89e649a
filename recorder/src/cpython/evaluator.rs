//! The PEP 523 frame evaluator: installing ours, and passing frames on to the one before it.

use std::ffi::c_int;

use pyo3::ffi;

use super::global::GilCell;
use super::layout::layout;
use super::symbols::symbols;
use super::{Frame, Obj, Thread};

/// What an entry into the interpreter loop takes from the C recursion count of 3.12 and 3.13.
const C_RECURSION_UNITS: i32 = 2;

pub use super::symbols::Evaluator;

/// The address of the evaluator that was last installed here.
pub(super) static OURS: GilCell<usize> = GilCell::new(0);
static PREVIOUS: GilCell<Evaluator> = GilCell::new(before_install);

extern "C-unwind" fn before_install(_: Thread, _: Frame, _: c_int) -> Obj {
    unreachable!("frames are passed on only by an evaluator that is installed")
}

pub fn install(evaluator: Evaluator) {
    OURS.set(evaluator as usize);
    // SAFETY: the GIL is held.
    unsafe {
        let interpreter = ffi::PyInterpreterState_Get();
        let current = (symbols().evaluator)(interpreter);
        if current as usize != OURS.get() {
            PREVIOUS.set(current);
            (symbols().set_evaluator)(interpreter, evaluator);
            super::inlining::prepare(current);
        }
    }
}

/// Steps aside, unless another tool has since put its evaluator in front.
pub fn uninstall() {
    // SAFETY: the GIL is held.
    unsafe {
        let interpreter = ffi::PyInterpreterState_Get();
        if (symbols().evaluator)(interpreter) as usize == OURS.get() {
            (symbols().set_evaluator)(interpreter, PREVIOUS.get());
        }
    }
}

/// Runs the frame. Null means that it raised. The function that this is inlined into must be able
/// to unwind, or the guard would be skipped.
#[inline(always)]
pub fn run(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    let credit = |units| {
        if layout().thread_c_recursion != 0 {
            thread.credit_c_recursion(units);
        }
    };
    credit(C_RECURSION_UNITS);
    let guard = ParkOnUnwind;
    // SAFETY: the interpreter gave us these arguments for this purpose.
    let result = unsafe { PREVIOUS.get()(thread, frame, throwing) };
    std::mem::forget(guard);
    credit(-C_RECURSION_UNITS);
    result
}

/// The same with nothing left to do afterwards, so that newer interpreters need no frame of ours.
#[inline(always)]
pub fn hand_on(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    if !layout().allows_tail_call {
        return run_out_of_line(thread, frame, throwing);
    }
    // SAFETY: the interpreter gave us these arguments for this purpose.
    unsafe { PREVIOUS.get()(thread, frame, throwing) }
}

#[inline(never)]
extern "C-unwind" fn run_out_of_line(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    run(thread, frame, throwing)
}

/// Older interpreters end a daemon thread at shutdown with `pthread_exit`, which aborts the process
/// if it has to unwind our frames. The thread waits here instead, as newer interpreters make it.
struct ParkOnUnwind;

impl Drop for ParkOnUnwind {
    fn drop(&mut self) {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(3600));
        }
    }
}
