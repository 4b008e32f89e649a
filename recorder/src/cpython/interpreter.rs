//! Sub-interpreters share the built-in types, and so our stand-ins, but may not share the GIL.

use pyo3::ffi;

use super::global::GilCell;
use super::layout::layout;
use super::object::read;
use super::symbols::find;
use super::{Dict, Obj, Unsupported, known};

/// How far into the runtime's state its list of interpreters can be.
const SEARCHED: usize = 4096;
/// How far into an interpreter's state its evaluator can be. The state is several times larger.
const EVALUATOR_WITHIN: usize = 16 << 10;

/// Where the runtime keeps the newest interpreter.
static NEWEST: GilCell<usize> = GilCell::new(0);
static MAIN: GilCell<usize> = GilCell::new(0);

fn current() -> usize {
    // SAFETY: the caller runs in some interpreter.
    unsafe { ffi::PyInterpreterState_Get() as usize }
}

pub(super) fn main_interpreter() -> usize {
    MAIN.get()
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
    let place = search(runtime, SEARCHED, [newest, current()]);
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

/// Where the runtime keeps the id of its main thread.
#[inline(always)]
pub(super) fn main_thread_field() -> usize {
    NEWEST.get() + layout().newest_to_main_thread
}

/// Where `words` first lie in the `size` bytes from `start`.
///
/// Fields of the interpreter's state move between patch releases and with a build's options, so
/// each is found from content that is known, and only by reading.
fn search<const N: usize>(start: usize, size: usize, words: [usize; N]) -> Option<usize> {
    let places = start..=start + size.checked_sub(size_of_val(&words))?;
    places.step_by(size_of::<usize>()).find(|&place| read::<[usize; N]>(place) == words)
}

/// Where the interpreter keeps its frame evaluator, which is ours and has this address.
pub(super) fn evaluator_field(evaluator: usize) -> Option<usize> {
    search(current(), EVALUATOR_WITHIN, [evaluator])
}

/// Where a version whose JIT has a flag keeps that: just past its common constants.
pub(super) fn jit_field() -> Option<usize> {
    // SAFETY: the runtime is a struct, and the exceptions are pointers that are set at start-up.
    let (runtime, assertion, not_implemented) = unsafe {
        (
            find::<usize>(&[c"_PyRuntime"]).ok()?,
            Obj(ffi::PyExc_AssertionError),
            Obj(ffi::PyExc_NotImplementedError),
        )
    };
    let constants = [assertion, not_implemented, known().tuple.0].map(Obj::address);
    let size = read(runtime + layout().runtime_interpreter_size);
    Some(search(current(), size, constants)? + layout().constants_to_jit)
}

/// Where the interpreter caches `list.append`: just after `len`, which is sure to be found.
pub(super) fn list_append_field() -> Option<usize> {
    const STATE_WITHIN: usize = 1 << 19;
    let len = Dict::of_builtins()?.builtin_named("len")?;
    let append = known().list.inherited_attribute(c"append")?;
    Some(search(current(), STATE_WITHIN, [len, append].map(Obj::address))? + size_of::<usize>())
}
