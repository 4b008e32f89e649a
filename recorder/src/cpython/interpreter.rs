//! Sub-interpreters share the built-in types, and so our stand-ins, but may not share the GIL.

use pyo3::ffi;

use super::Unsupported;
use super::global::GilCell;
use super::symbols::symbols;

static MAIN: GilCell<usize> = GilCell::new(0);

fn current() -> usize {
    // SAFETY: the caller runs in some interpreter.
    unsafe { ffi::PyInterpreterState_Get() as usize }
}

/// A sub-interpreter that shares the GIL can load the extension, whose state is the process's.
pub(super) fn require_main() -> Result<(), Unsupported> {
    // SAFETY: the GIL is held.
    if unsafe { ffi::PyInterpreterState_GetID(ffi::PyInterpreterState_Get()) } != 0 {
        return Err(Unsupported::SubInterpreter);
    }
    MAIN.set(current());
    Ok(())
}

/// Whether the calling thread is in the interpreter that is recorded. A stand-in for a function
/// that all interpreters share must ask this before it touches the recorder.
#[inline(always)]
pub fn in_main_interpreter() -> bool {
    // SAFETY: it reads one pointer. An interpreter is listed for as long as a thread runs in it.
    let newest = unsafe { (symbols().newest_interpreter)() };
    // The list is empty at the very end of shutdown.
    newest == MAIN.get() || newest != 0 && current() == MAIN.get()
}
