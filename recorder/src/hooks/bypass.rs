//! Stops the specialised instructions that run a Python function without the frame evaluator.

use std::ffi::c_int;

use pyo3::ffi::{self, PyObject, PyTypeObject};

use crate::cpython::global::GilCell;
use crate::cpython::layout::layout;
use crate::cpython::{Class, Obj, TypeSlot, in_main_interpreter, known};

static TYPE_INITIALISER: GilCell<Option<ffi::initproc>> = GilCell::new(None);

fn is_open() -> bool {
    layout().subscript_bypasses_evaluator || layout().init_bypasses_evaluator
}

/// From now on, each new class is made unfit for those instructions.
pub fn close() {
    if is_open() && TYPE_INITIALISER.get().is_none() {
        // SAFETY: it has the slot's signature, and goes on to the original.
        TYPE_INITIALISER
            .set(unsafe { known().class.replace(TypeSlot::Init, Some(initialise_class)) });
    }
}

/// The same for the classes that a running program has already made and used.
pub fn close_for_existing() {
    if !is_open() {
        return;
    }
    let (mut classes, mut seen) = (vec![known().object], rustc_hash::FxHashSet::default());
    while let Some(class) = classes.pop() {
        classes.extend(class.subclasses().into_iter().filter(|class| seen.insert(class.object())));
        if class.is_python_class() {
            make_unfit(class);
            // SAFETY: the rule. It undoes what has been specialised for the class.
            unsafe { ffi::PyType_Modified(class.object().as_ptr().cast()) };
        }
    }
}

fn make_unfit(class: Class) {
    if let Some(attributes) = class.dict() {
        // 3.13's CALL_ALLOC_AND_ENTER_INIT needs the stock allocator.
        if layout().init_bypasses_evaluator && class.is_python_class() {
            // SAFETY: it has the slot's signature, and calls what every Python class has there.
            unsafe { class.replace::<Option<ffi::allocfunc>>(TypeSlot::Alloc, Some(allocate)) };
        }
        keep_from_subscript_bypass(attributes.named("__getitem__"));
    }
}

unsafe extern "C" fn initialise_class(
    class: *mut PyObject,
    arguments: *mut PyObject,
    keywords: *mut PyObject,
) -> c_int {
    // SAFETY: the interpreter passes the object that it is initialising.
    if in_main_interpreter()
        && let Some(class) = unsafe { Obj::from_ptr(class) }.as_class()
    {
        make_unfit(class);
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
        // SAFETY: it is a function of 3.11, and the interpreter does not count this high.
        unsafe { function.set_field(layout().function_version, NEXT_VERSION.get()) };
        NEXT_VERSION.set(NEXT_VERSION.get().saturating_add(1));
    }
}
