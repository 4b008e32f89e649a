//! The PEP 523 frame evaluator: installing ours, and passing frames on to the one before it.

use std::ffi::c_int;

use pyo3::ffi;

use super::global::GilCell;
use super::layout::layout;
use super::symbols::{Evaluator, symbols};
use super::{Frame, Obj, Thread, stack};

/// What an entry into the interpreter loop takes from the C recursion count of 3.12 and 3.13.
const C_RECURSION_UNITS: i32 = 2;

static PREVIOUS: GilCell<Evaluator> = GilCell::new(entry);

pub fn install() {
    // SAFETY: the GIL is held.
    unsafe {
        let interpreter = ffi::PyInterpreterState_Get();
        let current = (symbols().evaluator)(interpreter);
        if current as usize != entry as Evaluator as usize {
            PREVIOUS.set(current);
            (symbols().set_evaluator)(interpreter, entry);
        }
    }
}

/// Steps aside, unless another tool has since put its evaluator in front.
pub fn uninstall() {
    // SAFETY: the GIL is held.
    unsafe {
        let interpreter = ffi::PyInterpreterState_Get();
        if (symbols().evaluator)(interpreter) as usize == entry as Evaluator as usize {
            (symbols().set_evaluator)(interpreter, PREVIOUS.get());
        }
    }
}

extern "C" fn entry(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    if stack::has_room() {
        crate::hook::evaluate(thread, frame, throwing)
    } else {
        entry_making_room(thread, frame, throwing)
    }
}

#[cold]
#[inline(never)]
extern "C" fn entry_making_room(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    stack::with_room(thread, || crate::hook::evaluate(thread, frame, throwing))
}

/// Runs the frame. Null means that it raised.
#[inline(always)]
pub fn run(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    if layout().minor < 14 {
        return run_guarded(thread, frame, throwing);
    }
    // SAFETY: the interpreter gave us these arguments for this purpose.
    unsafe { PREVIOUS.get()(thread, frame, throwing) }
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

/// Inlined into a function that cannot unwind, the guard would be skipped.
#[inline(never)]
extern "C-unwind" fn run_guarded(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    type Unwinding = unsafe extern "C-unwind" fn(Thread, Frame, c_int) -> Obj;
    let credit = |units| {
        if layout().thread_c_recursion != 0 {
            thread.credit_c_recursion(units);
        }
    };
    credit(C_RECURSION_UNITS);
    let guard = ParkOnUnwind;
    // SAFETY: as in `run`. The two ABIs differ only in whether the callee may unwind.
    let result = unsafe {
        std::mem::transmute::<Evaluator, Unwinding>(PREVIOUS.get())(thread, frame, throwing)
    };
    std::mem::forget(guard);
    credit(-C_RECURSION_UNITS);
    result
}
