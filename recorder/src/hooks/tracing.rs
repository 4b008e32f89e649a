//! Keeps from a `sys.settrace` function the events that only recording causes.

use std::cell::Cell;
use std::ffi::c_int;

use super::disguise::unit_of;
use super::replace::intercept::Intercept;
use crate::cpython::global::GilCell;
use crate::cpython::opcodes::Op;
use crate::cpython::{Frame, Obj, Thread, Tracer, in_main_interpreter, known};
use crate::instrument::Role;

const EXCEPTION: c_int = 1;
const OPCODE: c_int = 7;

static SETTRACE: Intercept<extern "C" fn(Obj, Obj) -> Obj> = Intercept::new();
static TRAMPOLINE: GilCell<Option<Tracer>> = GilCell::new(None);

thread_local! {
    /// The frame of the latest event, if that was an exception.
    static RAISED_IN: Cell<Frame> = const { Cell::new(Frame::NONE) };
}

pub(super) fn install() {
    if let Some(function) = Obj::from_sys(c"settrace").non_null().filter(|f| f.is(known().builtin))
    {
        // SAFETY: `sys.settrace` is `METH_O`.
        unsafe { SETTRACE.install(function, settrace) };
    }
}

extern "C" fn settrace(module: Obj, function: Obj) -> Obj {
    let result = SETTRACE.original()(module, function);
    if !result.is_null() && in_main_interpreter() {
        if let Some(trampoline) = Thread::current().tracer() {
            // The interpreter has one trampoline; any other was set meanwhile, by a finaliser.
            let first = TRAMPOLINE.get().unwrap_or(trampoline);
            TRAMPOLINE.set(Some(first));
            if first as usize == trampoline as usize {
                // SAFETY: `trace` only passes its object on to that trampoline.
                unsafe { Thread::current().swap_tracer(trace) };
            }
        }
        super::follower::stay_in_front();
    }
    result
}

extern "C" fn trace(function: Obj, object: Obj, event: c_int, argument: Obj) -> c_int {
    let frame = Frame::of_object(object);
    let is_hidden = if event == OPCODE {
        unit_of(object)
            .is_some_and(|unit| unit.role(2 * frame.instruction() as i64) != Role::Original)
    } else {
        let raised_in = RAISED_IN.replace(if event == EXCEPTION { frame } else { Frame::NONE });
        // With a frame evaluator, both `SEND` and `END_SEND` report the end of what was awaited.
        event == EXCEPTION && raised_in == frame && frame.operation() == Some(Op::EndSend)
    };
    match TRAMPOLINE.get() {
        Some(trampoline) if !is_hidden => trampoline(function, object, event, argument),
        _ => 0,
    }
}
