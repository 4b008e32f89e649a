//! Puts stand-ins in the slots and methods of the mutable built-in types, and in the functions of
//! the standard library's C modules that write to a list or a dict directly.

use std::ffi::CStr;

use pyo3::ffi;

use super::family::{self, Place};
use super::stand_in::{Receiver, Role, original_of, stand_in_for};
use crate::cpython::TypeSlot::{AsBuffer, AsMapping, AsNumber, AsSequence, Init, Methods};
use crate::cpython::{Class, Dict, Obj, Storage, known};
use crate::heap::callees::Mutation::{Anything, Extend, Merge};
use crate::heap::callees::writes;
use crate::sys::memory::{c_text, write};

const CLASSES: [(&str, Receiver); 10] = [
    ("list", Receiver::Plain),
    ("dict", Receiver::Plain),
    ("set", Receiver::Plain),
    ("bytearray", Receiver::Plain),
    ("collections.OrderedDict", Receiver::Plain),
    ("collections.defaultdict", Receiver::Plain),
    ("collections.deque", Receiver::Plain),
    ("array.array", Receiver::Plain),
    ("numpy.ndarray", Receiver::Array),
    ("memoryview", Receiver::View),
];

const MODULES: [&str; 3] = ["_heapq", "_bisect", "_collections"];

const ITEM_METHODS: &[&CStr] = &[c"__setitem__", c"__delitem__"];

/// The slots that write, with the special methods that wrap each.
const SLOTS: [(Place, Role, &[&CStr]); 19] = [
    (Place::Table(AsMapping, 16), Role::SetItem, ITEM_METHODS),
    (Place::Table(AsSequence, 40), Role::SetIndex, ITEM_METHODS),
    (Place::Table(AsSequence, 64), Role::Operator(Extend), &[c"__iadd__"]),
    (Place::Table(AsSequence, 72), Role::Operator(Anything), &[c"__imul__"]),
    (Place::Table(AsNumber, 152), Role::Operator(Anything), &[c"__iadd__"]),
    (Place::Table(AsNumber, 160), Role::Operator(Merge), &[c"__isub__"]),
    (Place::Table(AsNumber, 168), Role::Operator(Anything), &[c"__imul__"]),
    (Place::Table(AsNumber, 176), Role::Operator(Anything), &[c"__imod__"]),
    (Place::Table(AsNumber, 184), Role::Operator(Anything), &[c"__ipow__"]),
    (Place::Table(AsNumber, 192), Role::Operator(Anything), &[c"__ilshift__"]),
    (Place::Table(AsNumber, 200), Role::Operator(Anything), &[c"__irshift__"]),
    (Place::Table(AsNumber, 208), Role::Operator(Anything), &[c"__iand__"]),
    (Place::Table(AsNumber, 216), Role::Operator(Merge), &[c"__ixor__"]),
    (Place::Table(AsNumber, 224), Role::Operator(Merge), &[c"__ior__"]),
    (Place::Table(AsNumber, 248), Role::Operator(Anything), &[c"__ifloordiv__"]),
    (Place::Table(AsNumber, 256), Role::Operator(Anything), &[c"__itruediv__"]),
    (Place::Table(AsNumber, 280), Role::Operator(Anything), &[c"__imatmul__"]),
    (Place::Table(AsBuffer, 0), Role::Export, &[c"__buffer__"]),
    (Place::Own(Init), Role::Initialise, &[c"__init__"]),
];

pub fn install() {
    // `copy` and `pickle` read an instance's attributes as a dict.
    let reveals = |name: &str| (name == "__reduce_ex__").then_some(|_| Role::Reveal);
    // SAFETY: they are the type's own methods.
    unsafe { watch_methods(known().object.word(Methods), Receiver::Plain, reveals) };
    if let Some(loaded) = Dict::of_modules() {
        loaded.entries(0..loaded.slots(), |_, module| watch_module(module));
    }
}

/// Has writes to the instances of a type written in C reported, if it is one of [`CLASSES`].
fn watch_class(class: Class) {
    let Some(&(name, receiver)) = CLASSES.iter().find(|row| row.0 == class.c_name()) else {
        return;
    };
    let base = class.bases().nth(1).unwrap_or(known().object);
    watch_class(base);
    // A Python subclass of a sequence has its `+=` and `*=` in two tables.
    let places = SLOTS.map(|row| row.0);
    for (place, role, wrappers) in SLOTS {
        let Some(original) = place.function(class).filter(|&own| Some(own) != place.function(base))
        else {
            continue;
        };
        if original_of(original).is_some() {
            return;
        }
        // SAFETY: the table says how the slot is called, and the stand-in goes on to the original.
        unsafe {
            if let Some(stand_in) = stand_in_for(original, role, receiver) {
                family::replace(class, &places, wrappers, original, stand_in);
            }
        }
    }
    let role = |method: &str| writes(name, method).map(|how| move |flags| Role::Method(flags, how));
    // SAFETY: they are the type's own methods.
    unsafe { watch_methods(class.word(Methods), receiver, role) };
}

/// The same for the classes of a module written in C, and for its functions if it is one of
/// [`MODULES`]. The module has been filled.
pub fn watch_module(module: Obj) {
    let Some((name, functions)) = module.module_definition() else { return };
    if let Storage::Dict(names) = module.storage() {
        names.entries(0..names.slots(), |_, value| {
            let class = value.non_null().and_then(Obj::as_class);
            class.filter(|class| !class.is_python_class()).into_iter().for_each(watch_class);
        });
    }
    if !MODULES.contains(&name) {
        return;
    }
    let role =
        |function: &str| writes(name, function).map(|how| move |flags| Role::Function(flags, how));
    // SAFETY: they are the module's own functions.
    unsafe { watch_methods(functions, Receiver::Module, role) };
}

/// `role` is given each one's name, and then its flags.
///
/// # Safety
/// `first` must be 0, or the address of an array of `PyMethodDef` for such a receiver.
unsafe fn watch_methods<F: Fn(i32) -> Role>(
    first: usize,
    receiver: Receiver,
    role: impl Fn(&str) -> Option<F>,
) {
    let mut next = first as *mut ffi::PyMethodDef;
    // SAFETY: the array is static and writable, and ends with a definition that has no name.
    unsafe {
        while !next.is_null() && !(*next).ml_name.is_null() {
            let function = &raw mut (*next).ml_meth;
            if let Some(role) = role(c_text((*next).ml_name as usize))
                && let Some(stand_in) =
                    stand_in_for(*function.cast(), role((*next).ml_flags), receiver)
            {
                write(function as usize, stand_in);
            }
            next = next.add(1);
        }
    }
}
