//! Keeps from a `sys.settrace` function the events that only recording causes.

use std::cell::Cell;
use std::ffi::c_int;

use super::disguise::unit_of;
use super::global::GilCell;
use super::intercept::Intercept;
use super::object::{read, write};
use super::opcodes::{Op, Opcode};
use super::{Frame, Obj, Thread, in_main_interpreter, known};
use crate::instrument::Role;

const EXCEPTION: c_int = 1;
const OPCODE: c_int = 7;

pub(super) type Tracer = extern "C" fn(Obj, Obj, c_int, Obj) -> c_int;

static SETTRACE: Intercept<extern "C" fn(Obj, Obj) -> Obj> = Intercept::new();
static TRAMPOLINE: GilCell<Option<Tracer>> = GilCell::new(None);

thread_local! {
    /// The frame of the latest event, if that was an exception.
    static RAISED_IN: Cell<Frame> = const { Cell::new(Frame::NONE) };
}

pub(super) fn install() {
    if let Some(function) = Obj::from_sys(c"settrace").non_null().filter(|f| f.is(known().builtin))
    {
        SETTRACE.install(function, settrace);
    }
}

extern "C" fn settrace(module: Obj, function: Obj) -> Obj {
    let result = SETTRACE.original()(module, function);
    if !result.is_null() && in_main_interpreter() {
        let address = Thread::current().tracer_address();
        if let Some(trampoline) = read::<Option<Tracer>>(address) {
            // The interpreter has one trampoline; any other was set meanwhile, by a finaliser.
            let first = TRAMPOLINE.get().unwrap_or(trampoline);
            TRAMPOLINE.set(Some(first));
            if first as usize == trampoline as usize {
                write::<Tracer>(address, trace);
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
        event == EXCEPTION && raised_in == frame && running(frame) == Some(Op::EndSend)
    };
    match TRAMPOLINE.get() {
        Some(trampoline) if !is_hidden => trampoline(function, object, event, argument),
        _ => 0,
    }
}

/// The instruction that `frame` is at.
pub(super) fn running(frame: Frame) -> Option<Op> {
    let number = *frame.code().bytecode()?.bytes().get(2 * frame.instruction())?;
    Opcode::numbered(number).map(|opcode| opcode.op)
}
