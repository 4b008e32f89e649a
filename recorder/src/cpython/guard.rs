//! A class's *guard*: a stand-in for the generic setter of attributes, in its `tp_setattro`.
//!
//! The interpreter specialises no store into an instance of a guarded class, so each goes through
//! the guard. A store that was specialised while the guard was lowered stays so, since it checks
//! only the class's version. Recorded code keeps its speed that way.

use std::ffi::c_int;

use pyo3::ffi;

use super::global::GilCell;
use super::layout::TYPE_SETATTRO;
use super::{Class, Obj, known};

/// Sets an attribute, or deletes it if the value is null.
pub type Setter = extern "C-unwind" fn(Obj, Obj, Obj) -> c_int;

static GUARD: GilCell<usize> = GilCell::new(usize::MAX);

pub fn install(guard: Setter) {
    GUARD.set(guard as usize);
}

/// `PyObject_GenericSetAttr`, which `object` always keeps.
#[inline(always)]
pub fn generic_setter() -> Setter {
    known().object.0.read(TYPE_SETATTRO)
}

impl Class {
    #[inline(always)]
    pub fn is_guarded(self) -> bool {
        self.slot(TYPE_SETATTRO) == GUARD.get()
    }

    /// Whether instances set attributes the way that `other`'s do, guards aside.
    #[inline(always)]
    pub fn sets_attributes_like(self, other: Class) -> bool {
        let setter = |class: Class| {
            if class.is_guarded() { known().object } else { class }.slot(TYPE_SETATTRO)
        };
        setter(self) == setter(other)
    }

    /// Whether the first setter written in C, past any `__setattr__` in Python, is the guard.
    pub fn reaches_guard(self) -> bool {
        let is_in_c =
            |class: &Class| !class.is_python_class() || class.sets_attributes_like(known().object);
        self.bases().find(is_in_c).is_some_and(Class::is_guarded)
    }

    /// Guards a class that has the generic setter, and undoes what was specialised for it.
    pub fn guard(self) {
        if self.raise_guard() && self.is_python_class() {
            // SAFETY: the rule. It only makes the interpreter look things up again.
            unsafe { ffi::PyType_Modified(self.0.0.cast()) };
        }
    }

    /// Says whether the guard was down.
    pub fn raise_guard(self) -> bool {
        let is_generic =
            self != known().object && self.slot(TYPE_SETATTRO) == generic_setter() as usize;
        if is_generic {
            self.0.write(TYPE_SETATTRO, GUARD.get());
        }
        is_generic
    }

    /// Says whether the guard was up. No unrecorded code may run until it is raised again.
    pub fn lower_guard(self) -> bool {
        let is_guarded = self.is_guarded();
        if is_guarded {
            self.0.write(TYPE_SETATTRO, generic_setter());
        }
        is_guarded
    }
}
