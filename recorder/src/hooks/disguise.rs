//! Shows the program the original code, and offsets in it, wherever a frame runs a copy.
//!
//! It needs only the marks on code objects, so it goes on after the recording has stopped.

use std::ffi::{CStr, c_int, c_void};

use pyo3::ffi::{self, PyObject};

use super::{jump, monitoring, tracing};
use crate::cpython::global::GilCell;
use crate::cpython::layout::{DESCRIPTOR_DEFINITION, TRACEBACK_LASTI};
use crate::cpython::{Class, Frame, Obj, Owned, TypeSlot, in_main_interpreter, known, quietly};
use crate::instrument::unit::{Mark, Unit};

const OBJECT_TYPE: usize = 8;

type Construct = extern "C" fn(Obj, Obj, Obj) -> Obj;

static NEW_TRACEBACK: GilCell<Construct> = GilCell::new(new_traceback);

/// Call it once.
pub fn install() {
    let known = known();
    filter_attribute(known.frame, c"f_code", get_code);
    filter_attribute(known.generator, c"gi_code", get_code);
    filter_attribute(known.coroutine, c"cr_code", get_code);
    filter_attribute(known.async_generator, c"ag_code", get_code);
    filter_attribute(known.frame, c"f_lasti", get_offset);
    filter_attribute(known.traceback, c"tb_lasti", get_offset);
    // SAFETY: it has the slot's signature, and goes on to the original.
    NEW_TRACEBACK.set(unsafe { known.traceback.replace(TypeSlot::New, new_traceback) });
    jump::install();
    tracing::install();
    monitoring::install();
}

/// Points a read-only attribute's descriptor at `get`, whose closure is a twin of the descriptor
/// as it was. Members and getsets have one layout, and changing the object itself keeps the
/// interpreter's caches right.
fn filter_attribute(class: Class, name: &'static CStr, get: ffi::getter) -> Option<()> {
    let descriptor = class.own_attribute(name)?;
    let is_member = descriptor.is(known().member_descriptor);
    // SAFETY: members and getsets both keep their definition there.
    let old: *mut c_void = unsafe { descriptor.field(DESCRIPTOR_DEFINITION) };
    // SAFETY: the rule; `old` is a static definition of the kind that the descriptor's type says.
    let (twin, doc) = quietly(|| unsafe {
        if is_member {
            (
                ffi::PyDescr_NewMember(class.object().as_ptr().cast(), old.cast()),
                (*old.cast::<ffi::PyMemberDef>()).doc,
            )
        } else {
            (
                ffi::PyDescr_NewGetSet(class.object().as_ptr().cast(), old.cast()),
                (*old.cast::<ffi::PyGetSetDef>()).doc,
            )
        }
    });
    let definition = ffi::PyGetSetDef {
        name: name.as_ptr(),
        get: Some(get),
        set: is_member.then_some(set as ffi::setter),
        doc,
        closure: std::ptr::NonNull::new(twin)?.as_ptr().cast(),
    };
    // SAFETY: the definition is never freed, and the descriptor's type is made to match it.
    unsafe {
        descriptor.set_field(DESCRIPTOR_DEFINITION, Box::into_raw(Box::new(definition)));
        descriptor.set_field(OBJECT_TYPE, &raw mut ffi::PyGetSetDescr_Type);
    }
    Some(())
}

/// The owner, and the attribute as the interpreter has it.
///
/// # Safety
/// The arguments must be those of a getter that `filter_attribute` installed.
unsafe fn get_actual(owner: *mut PyObject, twin: *mut c_void) -> Option<(Obj, Owned)> {
    // SAFETY: both are live objects, and the twin is a descriptor, so its type has the slot.
    unsafe {
        let (owner, twin) = (Obj::from_ptr(owner), Obj::from_ptr(twin.cast()));
        let get: extern "C" fn(Obj, Obj, Class) -> Obj = twin.class().function(TypeSlot::DescrGet);
        Some((owner, Owned::take_over(get(twin, owner, owner.class()))?))
    }
}

/// Fails in a member's own words.
unsafe extern "C" fn set(owner: *mut PyObject, value: *mut PyObject, twin: *mut c_void) -> c_int {
    // SAFETY: the twin is a member descriptor, so its type has the slot.
    unsafe {
        let twin = Obj::from_ptr(twin.cast());
        let set: ffi::descrsetfunc = twin.class().function(TypeSlot::DescrSet);
        set(twin.as_ptr(), owner, value)
    }
}

/// A result as the interpreter takes it, which is null after an exception.
pub(super) fn give(result: Option<Owned>) -> Obj {
    result.map_or(Obj::NULL, Owned::leak)
}

/// The unit that `object` is the copy of, if it is a code object at all.
pub(super) fn unit_behind(object: Obj) -> Option<&'static Unit> {
    match object.as_code().filter(|_| in_main_interpreter())?.mark() {
        Mark::Copy(unit) => Some(unit),
        _ => None,
    }
}

pub(super) fn unit_of(frame_or_traceback: Obj) -> Option<&'static Unit> {
    unit_behind(Frame::behind(frame_or_traceback)?.code().object())
}

unsafe extern "C" fn get_code(owner: *mut PyObject, twin: *mut c_void) -> *mut PyObject {
    // SAFETY: the interpreter's own arguments, passed on.
    let actual = unsafe { get_actual(owner, twin) };
    give(
        actual.map(|(_, code)| {
            unit_behind(*code).map_or(code, |unit| unit.original.object().retain())
        }),
    )
    .as_ptr()
}

unsafe extern "C" fn get_offset(owner: *mut PyObject, twin: *mut c_void) -> *mut PyObject {
    // SAFETY: the interpreter's own arguments, passed on.
    let actual = unsafe { get_actual(owner, twin) };
    let shown = actual.and_then(|(owner, actual)| match (unit_of(owner), actual.int()) {
        (Some(unit), Some(offset)) => Owned::from_int(unit.shown_offset(offset)),
        _ => Some(actual),
    });
    give(shown).as_ptr()
}

extern "C" fn new_traceback(class: Obj, arguments: Obj, keywords: Obj) -> Obj {
    let traceback = NEW_TRACEBACK.get()(class, arguments, keywords);
    if let Some(unit) = traceback.non_null().and_then(unit_of) {
        // SAFETY: it is a traceback, whose offset may be any number.
        unsafe {
            let actual = unit.actual_offset(traceback.field::<i32>(TRACEBACK_LASTI).into());
            // Offsets this large wrap, and then read as negative ones, which are as meaningless.
            traceback.set_field(TRACEBACK_LASTI, actual as i32);
        }
    }
    traceback
}
