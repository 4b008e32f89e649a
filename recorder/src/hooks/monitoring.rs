//! Makes `sys.monitoring` treat a copy as its original.
//!
//! Local events set on the original are set on the copy too, and each callback is registered
//! inside a relay, which translates its events or drops those that recording causes.

use std::ffi::CStr;
use std::ptr::null_mut;

use pyo3::ffi::{self, PyObject};

use super::disguise::{give, unit_behind};
use super::replace::intercept::Intercept;
use crate::cpython::global::GilCell;
use crate::cpython::{
    CodeObj, Obj, Owned, Thread, find_symbol, in_main_interpreter, known, quietly,
};
use crate::instrument::Role;
use crate::instrument::unit::{Mark, Unit};
use crate::sys::memory::slice;

const TOOLS: i64 = 6;

/// A `METH_FASTCALL` function.
type Fast = extern "C" fn(Obj, *const Obj, usize) -> Obj;
type Vectorcall = extern "C" fn(Obj, *const Obj, usize, Obj) -> Obj;

static REGISTER: Intercept<Fast> = Intercept::new();
static SET_LOCAL: Intercept<Fast> = Intercept::new();
static GET_LOCAL: GilCell<Option<Fast>> = GilCell::new(None);
static VECTORCALL: GilCell<Option<Vectorcall>> = GilCell::new(None);
static RELAY: GilCell<*mut ffi::PyMethodDef> = GilCell::new(null_mut());
static ANY_LOCAL_EVENTS: GilCell<bool> = GilCell::new(false);

/// What a callback's arguments after the code object mean.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EventKind {
    /// An offset.
    Plain,
    Line,
    /// An offset, at which an injected instruction gives events too.
    Instruction,
    /// The same, and a second offset.
    Jump,
    Branch,
    /// The offset of a handler, which may be an injected one.
    Handled,
    /// An offset, which is that of the last instruction to raise.
    Unwind,
    /// An offset and a callable.
    EndOfCall,
}

/// The events that are not `Plain`, each with its bit, which differs between versions.
static EVENTS: [(&CStr, EventKind, GilCell<i64>); 11] = {
    const fn event(
        name: &'static CStr,
        kind: EventKind,
    ) -> (&'static CStr, EventKind, GilCell<i64>) {
        (name, kind, GilCell::new(0))
    }
    [
        event(c"LINE", EventKind::Line),
        event(c"INSTRUCTION", EventKind::Instruction),
        event(c"RERAISE", EventKind::Instruction),
        event(c"EXCEPTION_HANDLED", EventKind::Handled),
        event(c"JUMP", EventKind::Jump),
        event(c"BRANCH", EventKind::Branch),
        event(c"BRANCH_LEFT", EventKind::Branch),
        event(c"BRANCH_RIGHT", EventKind::Branch),
        event(c"PY_UNWIND", EventKind::Unwind),
        event(c"C_RETURN", EventKind::EndOfCall),
        event(c"C_RAISE", EventKind::EndOfCall),
    ]
};

fn attribute(owner: Obj, name: &CStr) -> Option<Owned> {
    // SAFETY: the rule; the owners are a module and a namespace, both built in.
    quietly(|| unsafe {
        Owned::take_over(Obj::from_ptr(ffi::PyObject_GetAttrString(owner.as_ptr(), name.as_ptr())))
    })
}

pub(super) fn install() -> Option<()> {
    let module = Obj::from_sys(c"monitoring").non_null()?;
    let function = |name| attribute(module, name).filter(|function| function.is(known().builtin));
    let events = attribute(module, c"events")?;
    for (name, _, bit) in &EVENTS {
        bit.set(attribute(*events, name).and_then(|bit| bit.int()).unwrap_or(0));
    }
    // SAFETY: the signature is the one in abstract.h.
    VECTORCALL.set(Some(unsafe { find_symbol(&[c"PyObject_Vectorcall"]) }.ok()?));
    // SAFETY: the rule; Argument Clinic makes the function `METH_FASTCALL`.
    GET_LOCAL.set(Some(unsafe {
        std::mem::transmute::<ffi::PyCFunction, Fast>(ffi::PyCFunction_GetFunction(
            function(c"get_local_events")?.as_ptr(),
        )?)
    }));
    RELAY.set(Box::into_raw(Box::new(ffi::PyMethodDef {
        ml_name: c"relay".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFast: relay },
        ml_flags: ffi::METH_FASTCALL,
        ml_doc: std::ptr::null(),
    })));
    // SAFETY: both are built in, and Argument Clinic makes them `METH_FASTCALL`.
    unsafe {
        SET_LOCAL.install(*function(c"set_local_events")?, set_local_events);
        REGISTER.install(*function(c"register_callback")?, register_callback);
    }
    Some(())
}

fn call(function: Fast, arguments: &[Obj]) -> Option<Owned> {
    // SAFETY: these functions ignore their module, and return null or a new reference.
    unsafe { Owned::take_over(function(Obj::NULL, arguments.as_ptr(), arguments.len())) }
}

/// Gives a new copy the local events that were set on its original.
pub fn forward_local_events(unit: &Unit) {
    let Some(get) = GET_LOCAL.get().filter(|_| ANY_LOCAL_EVENTS.get()) else { return };
    for tool in (0..TOOLS).filter_map(Owned::from_int) {
        quietly(|| {
            let events = call(get, &[*tool, unit.original.object()])
                .filter(|events| events.int() != Some(0))?;
            call(SET_LOCAL.original(), &[*tool, unit.copy.object(), *events])
        });
    }
}

extern "C" fn set_local_events(module: Obj, arguments: *const Obj, count: usize) -> Obj {
    let result = SET_LOCAL.original()(module, arguments, count);
    // SAFETY: the caller keeps that many objects there for the length of the call.
    if let &[tool, code, events] = unsafe { slice::<Obj>(arguments as usize, count) }
        && !result.is_null()
        && in_main_interpreter()
    {
        ANY_LOCAL_EVENTS.set(true);
        if let Some(Mark::Original(unit)) = code.as_code().map(CodeObj::mark) {
            quietly(|| call(SET_LOCAL.original(), &[tool, unit.copy.object(), events]));
        }
    }
    result
}

extern "C" fn register_callback(module: Obj, arguments: *const Obj, count: usize) -> Obj {
    // SAFETY: the caller keeps that many objects there for the length of the call.
    let previous = match *unsafe { slice::<Obj>(arguments as usize, count) } {
        [tool, event, callback] if callback != known().none && in_main_interpreter() => {
            new_relay(callback, event)
                .and_then(|relay| call(REGISTER.original(), &[tool, event, *relay]))
        }
        // SAFETY: it returns null or a new reference.
        _ => unsafe { Owned::take_over(REGISTER.original()(module, arguments, count)) },
    };
    give(previous.map(|previous| {
        let is_relay =
            previous.is(known().builtin) && previous.definition() == RELAY.get() as usize;
        if is_relay { previous.builtin_self().tuple()[0].retain() } else { previous }
    }))
}

/// A function whose `self` is the callback and the event's index in `EVENTS`, or -1.
fn new_relay(callback: Obj, event: Obj) -> Option<Owned> {
    let bit = event.class().inherits(known().int).then(|| event.int()).flatten();
    let index = EVENTS.iter().position(|event| Some(event.2.get()) == bit);
    let state = Owned::tuple([
        callback.retain(),
        Owned::from_int(index.map_or(-1, |index| index as i64))?,
    ])?;
    // SAFETY: the rule; the definition is never freed.
    unsafe {
        Owned::take_over(Obj::from_ptr(ffi::PyCFunction_NewEx(
            RELAY.get(),
            state.as_ptr(),
            null_mut(),
        )))
    }
}

unsafe extern "C" fn relay(
    state: *mut PyObject,
    arguments: *mut *mut PyObject,
    count: isize,
) -> *mut PyObject {
    // SAFETY: the caller keeps the state, and that many arguments, as the call begins.
    let (state, arguments) =
        unsafe { (Obj::from_ptr(state), slice(arguments as usize, count as usize)) };
    // The callback may unregister itself, and so free its relay.
    let state = state.retain();
    let (callback, index) = (state.tuple()[0], state.tuple()[1].int().unwrap_or(-1));
    let kind = EVENTS.get(index as usize).map_or(EventKind::Plain, |event| event.1);
    let deliver = |arguments: &[Obj]| {
        let result = VECTORCALL.get()?(callback, arguments.as_ptr(), arguments.len(), Obj::NULL);
        // SAFETY: a call returns null or a new reference.
        unsafe { Owned::take_over(result) }
    };
    give(translate(kind, arguments, deliver)).as_ptr()
}

fn translate(
    kind: EventKind,
    arguments: &[Obj],
    deliver: impl FnOnce(&[Obj]) -> Option<Owned>,
) -> Option<Owned> {
    let dropped = || Some(known().none.retain());
    // With a frame evaluator, a Python function is called the way that a C function is.
    if kind == EventKind::EndOfCall
        && arguments.get(2).is_some_and(|callee| callee.is(known().function))
    {
        return dropped();
    }
    let mut shown = [Obj::NULL; 4];
    let unit = arguments.first().and_then(|&code| unit_behind(code));
    let (Some(unit), Some(shown)) = (unit, shown.get_mut(..arguments.len())) else {
        return deliver(arguments);
    };
    shown.copy_from_slice(arguments);
    shown[0] = unit.original.object();
    let number =
        |index: usize| arguments.get(index).filter(|n| n.is(known().int)).and_then(|n| n.int());
    let Some(mut offset) = number(1).filter(|_| kind != EventKind::Line) else {
        return deliver(shown);
    };
    match (kind, unit.role(offset)) {
        // The handler has put the frame back where the exception came from.
        (EventKind::Unwind, Role::Handler) => {
            offset = 2 * Thread::current().frame().instruction() as i64
        }
        (EventKind::Handled, Role::Handler)
        | (EventKind::Instruction | EventKind::Jump, Role::Handler | Role::Checkpoint) => {
            return dropped();
        }
        _ => {}
    }
    let source = Owned::from_int(unit.shown_offset(offset))?;
    shown[1] = *source;
    let Some(target) = number(2).filter(|_| matches!(kind, EventKind::Jump | EventKind::Branch))
    else {
        return deliver(shown);
    };
    let target = Owned::from_int(unit.shown_offset(target))?;
    shown[2] = *target;
    deliver(shown)
}
