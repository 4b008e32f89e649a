//! Lets the interpreter inline a call of selected code, as it does with no frame evaluator.
//!
//! The checkpoint before the call lifts the evaluator and points the function at its copy. The
//! copy's first instruction is a checkpoint that puts both back. Only the binding of arguments
//! comes between the two, so no other code runs meanwhile.

use std::ffi::c_void;

use pyo3::ffi;

use super::eval::ENTRY;
use super::global::GilCell;
use super::layout::{FUNCTION_CODE, layout};
use super::object::{read, write};
use super::symbols::{Evaluator, find, symbols};
use super::{CodeObj, Frame, Obj, Owned, known, quietly};
use crate::unit::Unit;

/// Stands in for the interpreter's evaluator while calls may not be inlined.
static NO_EVALUATOR: usize = 0;
/// Where the interpreter keeps its evaluator.
static PLACE: GilCell<*const usize> = GilCell::new(&NO_EVALUATOR);
static UNDER_WAY: GilCell<Option<(Obj, &'static Unit)>> = GilCell::new(None);

/// Ours has just become the evaluator, in place of `previous`.
pub(super) fn prepare(previous: Evaluator) {
    // SAFETY: only the address is used.
    let default = unsafe { find::<usize>(&[c"_PyEval_EvalFrameDefault"]) }.ok();
    PLACE.set(&NO_EVALUATOR);
    let ours = ENTRY;
    // Another tool's evaluator must see every frame. A JIT would run the original's instructions.
    if default != Some(previous as usize) || has_jit() {
        return;
    }
    // SAFETY: the GIL is held. The search ends at the field, whose offset varies with the build.
    let place = unsafe {
        let interpreter = ffi::PyInterpreterState_Get();
        let is_field = |&place: &usize| {
            read::<usize>(place) == ours as usize && {
                write(place, previous);
                let is_read = (symbols().evaluator)(interpreter) as usize != ours as usize;
                write(place, ours);
                is_read
            }
        };
        (interpreter as usize..).step_by(size_of::<usize>()).find(is_field)
    };
    PLACE.set(place.map_or(&raw const NO_EVALUATOR, |place| place as _));
}

fn has_jit() -> bool {
    // SAFETY: the GIL is held. The first is 3.13's, and `sys._jit` is built in.
    quietly(|| unsafe {
        if let Ok(optimiser) = find::<extern "C" fn() -> *mut c_void>(&[c"PyUnstable_GetOptimizer"])
        {
            return layout().minor == 13 && Owned::new(optimiser().cast()).is_some();
        }
        Obj::from_sys(c"_jit").non_null().is_some_and(|jit| {
            let answer = ffi::PyObject_CallMethod(jit.0, c"is_enabled".as_ptr(), std::ptr::null());
            Owned::new(answer).is_none_or(|answer| *answer == known().truth)
        })
    })
}

/// Says whether it has. `caller` is about to call `function`, whose code is `unit`'s original,
/// with arguments that fit.
#[inline(always)]
pub fn begin(caller: Frame, function: Obj, copy: CodeObj, unit: &'static Unit) -> bool {
    // A tool's callback could run before the call.
    let is_watched = match layout().code_monitoring {
        0 => caller.is_exposed(),
        offset => caller.code().0.read::<usize>(offset) != 0,
    };
    if is_watched || read::<usize>(PLACE.get() as usize) != ENTRY as usize {
        return false;
    }
    write(PLACE.get() as usize, 0usize);
    // The original keeps the count that the function gave it, and owns the copy.
    function.write(FUNCTION_CODE, copy);
    UNDER_WAY.set(Some((function, unit)));
    true
}

/// The callee's frame has started, or the call has failed.
#[inline(always)]
pub fn end() -> Option<&'static Unit> {
    let (function, unit) = UNDER_WAY.get()?;
    UNDER_WAY.set(None);
    write(PLACE.get() as usize, ENTRY as usize);
    function.write(FUNCTION_CODE, unit.original);
    Some(unit)
}
