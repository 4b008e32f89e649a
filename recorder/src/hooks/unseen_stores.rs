//! Stores by C functions that have no checkpoint before them, followed by standing in for those.
//!
//! Reading a `defaultdict` can add to it. `setattr` is how libraries patch an attribute and later
//! put it back, which no comparison before and after would notice.

use super::intercept::Intercept;
use crate::cpython::{Class, Obj, in_main_interpreter, known};
use crate::runtime::{UnseenStore, with_recorder};
use crate::sys::memory::slice;

type FastCall = extern "C" fn(Obj, usize, isize) -> Obj;

static MISSING: Intercept<extern "C" fn(Obj, Obj) -> Obj> = Intercept::new();
static REFLECTION: [Intercept<FastCall>; 2] = [const { Intercept::new() }; 2];

pub fn watch_default_dict(default_dict: Class) {
    if let Some(method) = default_dict.own_attribute(c"__missing__") {
        // SAFETY: it is a method descriptor, with `METH_O`.
        unsafe { MISSING.install(*method, missing) };
    }
}

pub fn watch_reflection() {
    // SAFETY: the GIL is held; the dict is borrowed from the interpreter.
    let builtins = unsafe { Obj::from_ptr(pyo3::ffi::PyEval_GetBuiltins()) };
    let Some(builtins) = builtins.as_dict() else { return };
    let replacements: [(&str, FastCall); 2] =
        [("setattr", reflect::<0>), ("delattr", reflect::<1>)];
    for (intercept, (name, replacement)) in REFLECTION.iter().zip(replacements) {
        let function =
            builtins.named(name).non_null().filter(|function| function.is(known().builtin));
        if let Some(function) = function.filter(|function| function.definition_name() == name) {
            // SAFETY: both are built in, with `METH_FASTCALL`.
            unsafe { intercept.install(function, replacement) };
        }
    }
}

/// Logs the change that `store` makes, if `owner` is followed.
fn follow(owner: Obj, place: UnseenStore, store: impl FnOnce() -> Obj) -> Obj {
    if !in_main_interpreter() {
        return store();
    }
    let pending = with_recorder(|recorder| recorder.before_unseen_store(owner, place));
    let result = store();
    if let Some(Some(pending)) = pending {
        with_recorder(|recorder| recorder.after_unseen_store(pending));
    }
    result
}

extern "C" fn missing(dict: Obj, key: Obj) -> Obj {
    follow(dict, UnseenStore::Key(key), || MISSING.original()(dict, key))
}

extern "C" fn reflect<const WHICH: usize>(module: Obj, arguments: usize, count: isize) -> Obj {
    let store = || REFLECTION[WHICH].original()(module, arguments, count);
    // SAFETY: the caller keeps that many objects there for the length of the call.
    match *unsafe { slice::<Obj>(arguments, count as usize) } {
        [owner, name, ..] if name.is(known().str) => {
            follow(owner, UnseenStore::Attribute(name), store)
        }
        _ => store(),
    }
}
