//! Interpreter functions outside the stable ABI, found by name.

use std::ffi::{CStr, c_int, c_void};

use pyo3::ffi::PyInterpreterState;

use super::global::Adapted;
use super::marks::RawMark;
use super::{Frame, Obj, Thread, Unsupported};

pub type Evaluator = unsafe extern "C-unwind" fn(Thread, Frame, c_int) -> Obj;

#[rustfmt::skip]
type NewCode = unsafe extern "C" fn(
    c_int, c_int, c_int, c_int, c_int, c_int, Obj, Obj, Obj, Obj, Obj, Obj, Obj, Obj, Obj, c_int,
    Obj, Obj,
) -> Obj;

pub(super) struct Symbols {
    pub evaluator: unsafe extern "C" fn(*mut PyInterpreterState) -> Evaluator,
    pub set_evaluator: unsafe extern "C" fn(*mut PyInterpreterState, Evaluator),
    pub request_extra: unsafe extern "C" fn(extern "C" fn(RawMark)) -> isize,
    pub set_extra: unsafe extern "C" fn(Obj, isize, usize) -> c_int,
    pub new_code: NewCode,
    pub line_of: unsafe extern "C" fn(Obj, c_int) -> c_int,
    pub stack_effect: unsafe extern "C" fn(c_int, c_int, c_int) -> c_int,
    pub type_lookup: unsafe extern "C" fn(Obj, Obj) -> Obj,
    /// From 3.12, where a built-in type has a dict for each interpreter. Gives a new reference.
    pub type_dict: Option<unsafe extern "C" fn(Obj) -> *mut pyo3::ffi::PyObject>,
    pub current_thread: unsafe extern "C" fn() -> Thread,
    pub own_thread: unsafe extern "C" fn() -> Thread,
    pub first_thread: unsafe extern "C" fn(usize) -> Thread,
    pub next_thread: unsafe extern "C" fn(Thread) -> Thread,
    pub clear_weak_reference: Option<unsafe extern "C" fn(Obj)>,
    /// In builds of 3.13 that can have a JIT.
    pub optimiser: Option<unsafe extern "C" fn() -> Obj>,
    closes_for_tracers: bool,
    /// The address of the runtime's state.
    pub runtime: usize,
    pub signal_received: Option<unsafe extern "C" fn(*mut PyInterpreterState)>,
    /// From 3.14.1.
    pub protect_stack: Option<unsafe extern "C" fn(Thread, *mut c_void, usize) -> c_int>,
}

static SYMBOLS: Adapted<Symbols> = Adapted::new();

#[inline(always)]
pub(super) fn symbols() -> &'static Symbols {
    SYMBOLS.get()
}

/// The first of `names` that the process defines.
///
/// # Safety
/// `T` must be a pointer of the symbol's type.
pub unsafe fn find<T>(names: &[&'static CStr]) -> Result<T, Unsupported> {
    for name in names {
        // SAFETY: the name is a C string.
        let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
        if !address.is_null() {
            // SAFETY: the caller vouches for the type.
            return Ok(unsafe { std::mem::transmute_copy(&address) });
        }
    }
    Err(Unsupported::Symbol(names[0].to_str().unwrap_or_default()))
}

pub(super) fn resolve() -> Result<(), Unsupported> {
    // SAFETY: each field has the signature that the headers of 3.11 to 3.15 declare.
    let symbols = unsafe {
        Symbols {
            evaluator: find(&[c"_PyInterpreterState_GetEvalFrameFunc"])?,
            set_evaluator: find(&[c"_PyInterpreterState_SetEvalFrameFunc"])?,
            request_extra: find(&[
                c"PyUnstable_Eval_RequestCodeExtraIndex",
                c"_PyEval_RequestCodeExtraIndex",
            ])?,
            set_extra: find(&[c"PyUnstable_Code_SetExtra", c"_PyCode_SetExtra"])?,
            new_code: find(&[c"PyUnstable_Code_NewWithPosOnlyArgs", c"PyCode_NewWithPosOnlyArgs"])?,
            line_of: find(&[c"PyCode_Addr2Line"])?,
            stack_effect: find(&[c"PyCompile_OpcodeStackEffectWithJump"])?,
            type_lookup: find(&[c"_PyType_Lookup"])?,
            type_dict: find(&[c"PyType_GetDict"]).ok(),
            current_thread: find(&[c"PyThreadState_GetUnchecked", c"_PyThreadState_UncheckedGet"])?,
            own_thread: find(&[c"PyGILState_GetThisThreadState"])?,
            first_thread: find(&[c"PyInterpreterState_ThreadHead"])?,
            next_thread: find(&[c"PyThreadState_Next"])?,
            clear_weak_reference: find(&[c"_PyWeakref_ClearRef"]).ok(),
            optimiser: find(&[c"PyUnstable_GetOptimizer"]).ok(),
            closes_for_tracers: find::<usize>(&[c"_PyEval_NoToolsForUnwind"]).is_ok(),
            runtime: find(&[c"_PyRuntime"])?,
            signal_received: find(&[c"_PyEval_SignalReceived"]).ok(),
            protect_stack: find(&[c"PyUnstable_ThreadState_SetStackProtection"]).ok(),
        }
    };
    SYMBOLS.set(symbols);
    Ok(())
}

/// The bit of `RESUME`'s argument that lets `close` end a generator without running it, on
/// interpreters that ignore it for a trace function; else 0.
pub fn silent_close_flag() -> u32 {
    if symbols().closes_for_tracers { super::layout::layout().silent_close_flag } else { 0 }
}

/// How an instruction changes the depth of the value stack, by the compiler's own account.
pub fn stack_effect(opcode: u8, argument: u32, jumps: bool) -> Option<i32> {
    // SAFETY: the function only looks its arguments up in a table.
    let effect =
        unsafe { (symbols().stack_effect)(opcode.into(), argument as c_int, jumps.into()) };
    (effect != c_int::MAX).then_some(effect)
}
