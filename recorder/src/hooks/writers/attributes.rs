//! The ways to set or delete an attribute, and to get at an instance's `__dict__`.

use std::ffi::c_int;

use pyo3::ffi;

use super::family::{self, Place};
use super::follow;
use super::stand_in::{Receiver, Role, stand_in_for};
use crate::cpython::global::GilCell;
use crate::cpython::guard::{self, Setter};
use crate::cpython::layout::DESCRIPTOR_DEFINITION;
use crate::cpython::{Class, Dict, Obj, TypeSlot, in_main_interpreter, known, quietly};
use crate::heap::pending::Operation;
use crate::heap::written::Route;
use crate::hooks::replace::intercept::Intercept;
use crate::runtime::classes;
use crate::sys::memory::{read, slice, write};

const SETTERS: [&std::ffi::CStr; 2] = [c"__setattr__", c"__delattr__"];
/// `wrapper` in a slot wrapper's definition.
const WRAPPER: usize = 24;
/// `get` in a `PyGetSetDef`.
const GETTER: usize = 8;

/// Calls a slot's function, the last argument, with a tuple of arguments.
type Wrapper = extern "C-unwind" fn(Obj, Obj, Setter) -> Obj;
type FastCall = extern "C-unwind" fn(Obj, usize, isize) -> Obj;

static SET_ON_CLASS: GilCell<Option<Setter>> = GilCell::new(None);
static SET_MEMBER: GilCell<Option<Setter>> = GilCell::new(None);
static WRAPPERS: [GilCell<Option<Wrapper>>; 2] = [const { GilCell::new(None) }; 2];
static BUILTINS: [Intercept<FastCall>; 2] = [const { Intercept::new() }; 2];

pub fn install() {
    let known = known();
    guard::install(set_attribute);
    // A module's globals are followed even when the module is not.
    known.module.guard();
    // SAFETY: each replacement has its original's signature, and goes on to it.
    unsafe {
        SET_ON_CLASS.set(known.class.function(TypeSlot::SetAttribute));
        let (original, ours) = (known.class.word(TypeSlot::SetAttribute), set_on_class as Setter);
        let place = Place::Own(TypeSlot::SetAttribute);
        family::replace(known.class, &[place], &SETTERS, original, ours as usize);

        let member = known.member_descriptor;
        SET_MEMBER.set(member.function(TypeSlot::DescrSet));
        let (original, ours) = (member.word(TypeSlot::DescrSet), set_member as Setter);
        family::replace_wrapped(member, &[c"__set__", c"__delete__"], original, ours as usize);
    }
    // `object.__setattr__` cannot wrap the guard, or every new class would inherit that.
    let wrappers: [Wrapper; 2] = [call_setter::<0>, call_setter::<1>];
    for ((name, original), ours) in SETTERS.iter().zip(&WRAPPERS).zip(wrappers) {
        if let Some(descriptor) = known.object.inherited_attribute(name) {
            // SAFETY: it is a slot wrapper, whose definition is static and writable.
            unsafe {
                let place = descriptor.field::<usize>(DESCRIPTOR_DEFINITION) + WRAPPER;
                original.set(read(place));
                write(place, ours);
            }
        }
    }
    let replacements: [(&str, FastCall); 2] =
        [("setattr", reflect::<0>), ("delattr", reflect::<1>)];
    for (intercept, (name, replacement)) in BUILTINS.iter().zip(replacements) {
        let function = Dict::of_builtins().and_then(|builtins| builtins.builtin_named(name));
        if let Some(function) = function {
            // SAFETY: both are built in, with `METH_FASTCALL`.
            unsafe { intercept.install(function, replacement) };
        }
    }
}

/// Has the stores into the attributes of a class's instances reported from now on.
pub fn watch_attributes(class: Class) {
    class.guard();
    let descriptor =
        class.inherited_attribute(c"__dict__").filter(|it| it.is(known().getset_descriptor));
    // A class's `__dict__` is a view that cannot write.
    if let Some(descriptor) = descriptor.filter(|_| !class.inherits(known().class)) {
        // SAFETY: a getset's definition is static and writable, and the stand-in goes on to `get`.
        unsafe {
            let place = descriptor.field::<usize>(DESCRIPTOR_DEFINITION) + GETTER;
            if let Some(stand_in) = stand_in_for(read(place), Role::Reveal, Receiver::Plain) {
                write(place, stand_in);
            }
        }
    }
}

#[inline(always)]
fn follow_store<R>(owner: Obj, name: Obj, store: impl FnOnce() -> R) -> R {
    follow(owner, Route::Attribute, || Operation::Key(name), store)
}

/// The guard: what a guarded class has in place of the generic setter.
extern "C-unwind" fn set_attribute(owner: Obj, name: Obj, value: Obj) -> c_int {
    let status = follow_store(owner, name, || guard::generic_setter()(owner, name, value));
    if status < 0 { fail_unguarded(owner, name, value) } else { status }
}

/// From 3.13 the message for an attribute that has no place says whether the setter is the generic
/// one. With no descriptor to run, trying again changes nothing else.
#[cold]
fn fail_unguarded(owner: Obj, name: Obj, value: Obj) -> c_int {
    let class = owner.class();
    // SAFETY: the GIL is held, and the exception is set at start-up.
    let lacks_place = unsafe { ffi::PyErr_ExceptionMatches(ffi::PyExc_AttributeError) } != 0
        && name.is(known().str)
        && quietly(|| class.lookup(name)).is_null();
    if !lacks_place || !class.lower_guard() {
        return -1;
    }
    // SAFETY: the GIL is held.
    unsafe { ffi::PyErr_Clear() };
    let status = guard::generic_setter()(owner, name, value);
    class.raise_guard();
    status
}

extern "C-unwind" fn set_on_class(class: Obj, name: Obj, value: Obj) -> c_int {
    let original = SET_ON_CLASS.get().expect("a replacement runs only once installed");
    if !in_main_interpreter() {
        return original(class, name, value);
    }
    let store = || follow_store(class, name, || original(class, name, value)) == 0;
    if classes::patching(class.expect_class(), name, store) { 0 } else { -1 }
}

extern "C-unwind" fn set_member(descriptor: Obj, owner: Obj, value: Obj) -> c_int {
    let original = SET_MEMBER.get().expect("a replacement runs only once installed");
    follow_store(owner, descriptor.descriptor_name(), || original(descriptor, owner, value))
}

extern "C-unwind" fn call_setter<const WHICH: usize>(
    owner: Obj,
    arguments: Obj,
    setter: Setter,
) -> Obj {
    let original = WRAPPERS[WHICH].get().expect("a replacement runs only once installed");
    match *arguments.tuple() {
        // The wrapper refuses to jump over a setter written in C, which the guard looks like.
        [name, ..] if setter as usize == guard::generic_setter() as usize => {
            follow_store(owner, name, || {
                let is_guarded = owner.class().reaches_guard();
                original(owner, arguments, if is_guarded { set_attribute } else { setter })
            })
        }
        _ => original(owner, arguments, setter),
    }
}

/// A followed dict can belong to an instance whose class has no guard.
extern "C-unwind" fn reflect<const WHICH: usize>(
    module: Obj,
    arguments: usize,
    count: isize,
) -> Obj {
    let store = || BUILTINS[WHICH].original()(module, arguments, count);
    // SAFETY: the caller keeps that many objects there for the length of the call.
    match *unsafe { slice::<Obj>(arguments, count as usize) } {
        [owner, name, ..] if !owner.class().is_guarded() => follow_store(owner, name, store),
        _ => store(),
    }
}
