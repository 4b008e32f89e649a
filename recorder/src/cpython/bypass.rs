//! Stops the specialised instructions that run a Python function without the frame evaluator.

use std::ffi::c_int;

use pyo3::ffi::{self, PyObject, PyTypeObject};

use super::global::GilCell;
use super::layout::*;
use super::{Class, Obj, known};

static TYPE_INITIALISER: GilCell<Option<ffi::initproc>> = GilCell::new(None);

fn is_open() -> bool {
    layout().subscript_bypasses_evaluator || layout().init_bypasses_evaluator
}

/// From now on, each new class is made unfit for those instructions.
pub fn close() {
    if is_open() && TYPE_INITIALISER.get().is_none() {
        TYPE_INITIALISER.set(known().class.0.read(TYPE_INIT));
        known().class.0.write::<ffi::initproc>(TYPE_INIT, initialise_class);
    }
}

/// The same for the classes that a running program has already made and used.
pub fn close_for_existing() {
    if !is_open() {
        return;
    }
    let (mut classes, mut seen) = (vec![known().object], rustc_hash::FxHashSet::default());
    while let Some(class) = classes.pop() {
        classes.extend(class.subclasses().into_iter().filter(|class| seen.insert(class.0)));
        if class.is_python_class() {
            make_unfit(class);
            // SAFETY: the rule. It undoes what has been specialised for the class.
            unsafe { ffi::PyType_Modified(class.0.0.cast()) };
        }
    }
}

fn make_unfit(class: Class) {
    if let Some(attributes) = class.dict() {
        // 3.13's CALL_ALLOC_AND_ENTER_INIT needs the stock allocator.
        if layout().init_bypasses_evaluator && class.is_python_class() {
            class.0.write::<ffi::allocfunc>(TYPE_ALLOC, allocate);
        }
        keep_from_subscript_bypass(attributes.named("__getitem__"));
    }
}

unsafe extern "C" fn initialise_class(
    class: *mut PyObject,
    arguments: *mut PyObject,
    keywords: *mut PyObject,
) -> c_int {
    if super::in_main_interpreter() {
        make_unfit(Class(Obj(class)));
    }
    // SAFETY: the interpreter's own arguments, passed on.
    TYPE_INITIALISER.get().map_or(0, |original| unsafe { original(class, arguments, keywords) })
}

unsafe extern "C" fn allocate(class: *mut PyTypeObject, items: isize) -> *mut PyObject {
    // Keeps the optimiser from folding this function into the one that it forwards to.
    std::hint::black_box(());
    // SAFETY: the interpreter's own arguments, passed on.
    unsafe { ffi::PyType_GenericAlloc(class, items) }
}

/// Early 3.11's BINARY_SUBSCR_GETITEM needs a function whose version fits in 16 bits.
pub fn keep_from_subscript_bypass(function: Obj) {
    static NEXT_VERSION: GilCell<u32> = GilCell::new(1 << 31);
    if layout().subscript_bypasses_evaluator && !function.is_null() && function.is(known().function)
    {
        function.write(layout().function_version, NEXT_VERSION.get());
        NEXT_VERSION.set(NEXT_VERSION.get().saturating_add(1));
    }
}
