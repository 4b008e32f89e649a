//! Sub-interpreters share the built-in types, and so our stand-ins, but may not share the GIL.

use pyo3::ffi;

use super::Unsupported;
use super::global::GilCell;
use super::object::{read, write};
use super::symbols::{find, symbols};

/// How far into the runtime's state its list of interpreters can be.
const SEARCHED: usize = 4096;
/// An interpreter's state takes less.
const LARGEST_STATE: usize = 1 << 19;

/// Where the runtime keeps the newest interpreter.
static NEWEST: GilCell<usize> = GilCell::new(0);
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
    // SAFETY: the runtime's state holds the newest interpreter, and then the main one.
    let (runtime, newest) = unsafe {
        (
            find::<usize>(&[c"_PyRuntime"])?,
            find::<extern "C" fn() -> usize>(&[c"PyInterpreterState_Head"])?(),
        )
    };
    let mut places = (runtime..runtime + SEARCHED).step_by(size_of::<usize>());
    let place = places.find(|&place| read::<[usize; 2]>(place) == [newest, current()]);
    NEWEST.set(place.ok_or(Unsupported::Layout("list of interpreters"))?);
    Ok(())
}

/// Whether the calling thread is in the interpreter that is recorded. A stand-in for a function
/// that all interpreters share must ask this before it touches the recorder.
#[inline(always)]
pub fn in_main_interpreter() -> bool {
    // An interpreter is listed for as long as a thread runs in it.
    let newest: usize = read(NEWEST.get());
    // The list is empty at the very end of shutdown.
    newest == MAIN.get() || newest != 0 && current() == MAIN.get()
}

/// The address of a field of the interpreter's state, whose offset varies with the build. It must
/// lie past `from` and hold `value`; `is_changed` tells whether it holds `other` for a moment.
pub(super) fn find_field<T: Copy + PartialEq>(
    from: usize,
    value: T,
    other: T,
    is_changed: impl Fn() -> bool,
) -> Option<usize> {
    let is_field = |&place: &usize| {
        read::<T>(place) == value && {
            write(place, other);
            let is_field = is_changed();
            write(place, value);
            is_field
        }
    };
    (from..current() + LARGEST_STATE).step_by(size_of::<T>()).find(is_field)
}

/// Where the interpreter keeps its frame evaluator, once one is installed.
pub(super) fn evaluator_field() -> Option<usize> {
    // SAFETY: the GIL is held.
    let evaluator = || unsafe { (symbols().evaluator)(ffi::PyInterpreterState_Get()) as usize };
    let present = evaluator();
    find_field(current(), present, 0, || evaluator() != present)
}
