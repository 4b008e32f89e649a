//! A debugger's `jump`, which sets `f_lineno` and so takes a frame where its code does not lead.

use std::ffi::{c_int, c_void};

use pyo3::ffi::{self, PyObject};

use crate::cpython::global::GilCell;
use crate::cpython::layout::DESCRIPTOR_DEFINITION;
use crate::cpython::{Frame, Obj, in_main_interpreter, known};
use crate::runtime::with_recorder;

static SET_LINE: GilCell<Option<ffi::setter>> = GilCell::new(None);

pub(super) fn install() -> Option<()> {
    let descriptor = known().frame.own_attribute(c"f_lineno")?;
    // SAFETY: the descriptor is a getset, whose definition is static.
    let definition =
        unsafe { descriptor.field::<*const ffi::PyGetSetDef>(DESCRIPTOR_DEFINITION).read() };
    SET_LINE.set(definition.set);
    let replacement = Box::new(ffi::PyGetSetDef { set: Some(set_line), ..definition });
    // SAFETY: the new definition is never freed, and its setter goes on to the original.
    unsafe { descriptor.set_field(DESCRIPTOR_DEFINITION, Box::into_raw(replacement)) };
    Some(())
}

unsafe extern "C" fn set_line(
    frame: *mut PyObject,
    line: *mut PyObject,
    closure: *mut c_void,
) -> c_int {
    // SAFETY: the interpreter's own arguments, passed on.
    let status = SET_LINE.get().map_or(-1, |set| unsafe { set(frame, line, closure) });
    if status == 0 && in_main_interpreter() {
        // SAFETY: the interpreter keeps the frame object alive during the call.
        let frame = Frame::of_object(unsafe { Obj::from_ptr(frame) });
        with_recorder(|recorder| recorder.jumped(frame));
    }
    status
}
