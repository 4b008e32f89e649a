//! Stores by C functions that have no checkpoint before them, followed by standing in for those.
//!
//! Reading a `defaultdict` can add to it. `setattr` is how libraries patch an attribute and later
//! put it back, which no comparison before and after would notice.

use super::intercept::Intercept;
use super::object::slice;
use super::{Class, Dict, Obj, Thread, known};
use crate::heap::pending::Operation;
use crate::heap::{Heap, Index};
use crate::recorder::with_recorder;

type FastCall = extern "C" fn(Obj, usize, isize) -> Obj;

static MISSING: Intercept<extern "C" fn(Obj, Obj) -> Obj> = Intercept::new();
static REFLECTION: [Intercept<FastCall>; 2] = [const { Intercept::new() }; 2];

pub fn watch_default_dict(default_dict: Class) {
    if let Some(method) = default_dict.own_attribute(c"__missing__") {
        MISSING.install(*method, missing);
    }
}

pub fn watch_reflection() {
    // SAFETY: the GIL is held; the dict is borrowed from the interpreter.
    let builtins = Dict(Obj(unsafe { pyo3::ffi::PyEval_GetBuiltins() }));
    let replacements: [(&str, FastCall); 2] =
        [("setattr", reflect::<0>), ("delattr", reflect::<1>)];
    for (intercept, (name, replacement)) in REFLECTION.iter().zip(replacements) {
        let function =
            builtins.named(name).non_null().filter(|function| function.is(known().builtin));
        if let Some(function) = function.filter(|function| function.definition_name() == name) {
            intercept.install(function, replacement);
        }
    }
}

/// Logs the change that `store` makes, if `owner` is followed.
fn follow(
    owner: Obj,
    locate: impl FnOnce(&mut Heap, Index) -> (Index, Operation),
    store: impl FnOnce() -> Obj,
) -> Obj {
    if !super::in_main_interpreter() {
        return store();
    }
    let pending = with_recorder(|recorder| {
        recorder.pass_silent_lines(Thread::current().frame());
        let heap = &mut recorder.heap;
        let (index, change) = heap.find(owner).map(|index| locate(heap, index))?;
        let pending = heap.begin(index, change);
        heap.drain(false);
        pending
    });
    let result = store();
    if let Some(Some(pending)) = pending {
        with_recorder(|recorder| {
            recorder.heap.finish(pending);
            recorder.heap.drain(false);
        });
    }
    result
}

extern "C" fn missing(dict: Obj, key: Obj) -> Obj {
    follow(dict, |_, index| (index, Operation::Key(key)), || MISSING.original()(dict, key))
}

extern "C" fn reflect<const WHICH: usize>(module: Obj, arguments: usize, count: isize) -> Obj {
    let store = || REFLECTION[WHICH].original()(module, arguments, count);
    match *slice::<Obj>(arguments, count as usize) {
        [owner, name, ..] if name.is(known().str) => {
            follow(owner, |heap, index| heap.attribute_change(index, owner, name), store)
        }
        _ => store(),
    }
}
