//! Shows the program the original code, and offsets in it, wherever a frame runs a copy.
//!
//! It needs only the marks on code objects, so it goes on after the recording has stopped.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use pyo3::ffi::{self, PyObject};

use super::global::GilCell;
use super::layout::*;
use super::symbols::symbols;
use super::{
    Class, CodeObj, Frame, Obj, Owned, in_main_interpreter, known, monitoring, quietly, tracing,
};
use crate::unit::Unit;

const OBJECT_TYPE: usize = 8;

type Construct = extern "C" fn(Obj, Obj, Obj) -> Obj;

static NEW_TRACEBACK: GilCell<Construct> = GilCell::new(new_traceback);

pub fn install() {
    static IS_INSTALLED: GilCell<bool> = GilCell::new(false);
    if IS_INSTALLED.get() {
        return;
    }
    IS_INSTALLED.set(true);
    let known = known();
    filter_attribute(known.frame, c"f_code", get_code);
    filter_attribute(known.generator, c"gi_code", get_code);
    filter_attribute(known.coroutine, c"cr_code", get_code);
    filter_attribute(known.async_generator, c"ag_code", get_code);
    filter_attribute(known.frame, c"f_lasti", get_offset);
    filter_attribute(known.traceback, c"tb_lasti", get_offset);
    NEW_TRACEBACK.set(known.traceback.0.read(TYPE_NEW));
    known.traceback.0.write::<Construct>(TYPE_NEW, new_traceback);
    super::jump::install();
    tracing::install();
    monitoring::install();
}

/// Takes a type out of its base's `__subclasses__()`, which skips dead weak references.
pub(super) fn unlist(class: Obj) {
    // SAFETY: the rule; a reference with no callback is the one that the base holds.
    quietly(|| unsafe {
        let reference = Owned::new(ffi::PyWeakref_NewRef(class.0, std::ptr::null_mut()))?;
        symbols().clear_weak_reference.map(|clear| clear(*reference))
    });
}

/// Points a read-only attribute's descriptor at `get`, whose closure is a twin of the descriptor
/// as it was. Members and getsets have one layout, and changing the object itself keeps the
/// interpreter's caches right.
fn filter_attribute(class: Class, name: &'static CStr, get: ffi::getter) -> Option<()> {
    let descriptor = class.own_attribute(name)?;
    let is_member = descriptor.is(known().member_descriptor);
    let old: *mut c_void = descriptor.read(DESCRIPTOR_DEFINITION);
    // SAFETY: the rule; `old` is a static definition of the kind that the descriptor's type says.
    let (twin, doc) = quietly(|| unsafe {
        if is_member {
            (
                ffi::PyDescr_NewMember(class.0.0.cast(), old.cast()),
                (*old.cast::<ffi::PyMemberDef>()).doc,
            )
        } else {
            (
                ffi::PyDescr_NewGetSet(class.0.0.cast(), old.cast()),
                (*old.cast::<ffi::PyGetSetDef>()).doc,
            )
        }
    });
    let definition = ffi::PyGetSetDef {
        name: name.as_ptr(),
        get: Some(get),
        set: is_member.then_some(set as ffi::setter),
        doc,
        closure: Obj(twin).non_null()?.0.cast(),
    };
    descriptor.write(DESCRIPTOR_DEFINITION, Box::into_raw(Box::new(definition)));
    descriptor.write(OBJECT_TYPE, &raw mut ffi::PyGetSetDescr_Type);
    Some(())
}

fn get_actual(owner: Obj, twin: *mut c_void) -> Option<Owned> {
    let get: extern "C" fn(Obj, Obj, Obj) -> Obj = Obj(twin.cast()).class().0.read(TYPE_DESCR_GET);
    Owned::new(get(Obj(twin.cast()), owner, owner.class().0).0)
}

/// Fails in a member's own words.
extern "C" fn set(owner: *mut PyObject, value: *mut PyObject, twin: *mut c_void) -> c_int {
    let set: extern "C" fn(Obj, Obj, Obj) -> c_int =
        Obj(twin.cast()).class().0.read(TYPE_DESCR_SET);
    set(Obj(twin.cast()), Obj(owner), Obj(value))
}

pub(super) fn give(result: Option<Owned>) -> *mut PyObject {
    result.map_or(null_mut(), |result| result.leak().0)
}

pub(super) fn new_int(number: i64) -> Option<Owned> {
    // SAFETY: the rule.
    Owned::new(unsafe { ffi::PyLong_FromLongLong(number) })
}

/// The unit that `object` is the copy of, if it is a code object at all.
pub(super) fn unit_behind(object: Obj) -> Option<&'static Unit> {
    (object.is(known().code) && in_main_interpreter()).then(|| CodeObj(object).disguise())?
}

pub(super) fn unit_of(frame_or_traceback: Obj) -> Option<&'static Unit> {
    let mut frame = frame_or_traceback;
    if frame.is(known().traceback) {
        // The collector clears it in a traceback that is garbage.
        frame = frame.read::<Obj>(TRACEBACK_FRAME).non_null()?;
    }
    unit_behind(Frame::of_object(frame).code().0)
}

extern "C" fn get_code(owner: *mut PyObject, twin: *mut c_void) -> *mut PyObject {
    let shown = |code: Owned| unit_behind(*code).map_or(code, |unit| unit.original.0.retain());
    give(get_actual(Obj(owner), twin).map(shown))
}

extern "C" fn get_offset(owner: *mut PyObject, twin: *mut c_void) -> *mut PyObject {
    give(get_actual(Obj(owner), twin).and_then(|actual| {
        match (unit_of(Obj(owner)), actual.int()) {
            (Some(unit), Some(offset)) => new_int(unit.shown_offset(offset)),
            _ => Some(actual),
        }
    }))
}

extern "C" fn new_traceback(class: Obj, arguments: Obj, keywords: Obj) -> Obj {
    let traceback = NEW_TRACEBACK.get()(class, arguments, keywords);
    if let Some(unit) = traceback.non_null().and_then(unit_of) {
        let actual = unit.actual_offset(traceback.read::<i32>(TRACEBACK_LASTI).into());
        // Offsets this large wrap, and then read as negative ones, which are as meaningless.
        traceback.write(TRACEBACK_LASTI, actual as i32);
    }
    traceback
}
