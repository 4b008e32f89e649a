//! The trace function for frames that were running when the recording began.
//!
//! It stands in front of the thread's own C trace function and keeps that one's object, so
//! `sys.gettrace()` is unchanged and a debugger or coverage tool goes on working.

use std::cell::Cell;
use std::ffi::c_int;

use crate::cpython::opcodes::Op;
use crate::cpython::{CodeObj, Frame, Obj, Thread, Tracer, find_symbol, known, quietly};
use crate::runtime::{Event, with_recorder};

const CALL: c_int = 0;
const EXCEPTION: c_int = 1;
const LINE: c_int = 2;
const RETURN: c_int = 3;

thread_local! {
    static IS_WANTED: Cell<bool> = const { Cell::new(false) };
    static BEHIND: Cell<Option<Tracer>> = const { Cell::new(None) };
}

pub fn start() {
    IS_WANTED.set(true);
    super::method_binding::install(traces_alone);
    stay_in_front();
}

pub fn stop() {
    if IS_WANTED.replace(false) && is_in_front() {
        replace(BEHIND.get());
    }
}

/// Call it whenever the thread's trace function may have been changed.
pub(super) fn stay_in_front() {
    if IS_WANTED.get() && !is_in_front() {
        BEHIND.set(current());
        replace(Some(trace));
    }
}

fn current() -> Option<Tracer> {
    Thread::current().tracer()
}

fn is_in_front() -> bool {
    current().is_some_and(|tracer| tracer as usize == trace as Tracer as usize)
}

fn traces_alone() -> bool {
    is_in_front() && BEHIND.get().is_none() && !Thread::current().is_profiled()
}

/// Only the interpreter can turn tracing on or off.
fn replace(tracer: Option<Tracer>) {
    // SAFETY: `trace` only passes its object on to the tracer that it was installed with.
    if tracer.and_then(|tracer| unsafe { Thread::current().swap_tracer(tracer) }).is_some() {
        return;
    }
    type SetTrace = unsafe extern "C" fn(Option<Tracer>, Obj);
    // SAFETY: that is its signature in every version, and the GIL is held.
    unsafe {
        if let Ok(set_trace) = find_symbol::<SetTrace>(&[c"PyEval_SetTrace"]) {
            quietly(|| set_trace(tracer, Obj::NULL));
        }
    }
}

extern "C" fn trace(function: Obj, object: Obj, kind: c_int, argument: Obj) -> c_int {
    let frame = Frame::of_object(object);
    with_recorder(|recorder| {
        let unit = recorder.followed_unit(frame)?;
        event(frame, kind, argument).map(|event| recorder.follow(frame, unit, event))
    });
    let Some(behind) = BEHIND.get() else { return 0 };
    let result = behind(function, object, kind, argument);
    stay_in_front();
    result
}

fn event(frame: Frame, kind: c_int, argument: Obj) -> Option<Event> {
    match kind {
        LINE => Some(Event::Line),
        CALL => frame.is_generator().then_some(Event::Resume),
        EXCEPTION => {
            let exception = *argument.is(known().tuple).then(|| argument.tuple().get(1))??;
            let is_stop = |name: &str| matches!(name, "StopIteration" | "StopAsyncIteration");
            // A loop or an `await` that ends is no exception to the program.
            let is_ordinary_end = exception.class().bases().any(|base| is_stop(base.c_name()))
                && !matches!(
                    frame.operation(),
                    Some(Op::Raise | Op::Precall | Op::Call | Op::CallUnpacking)
                );
            (!is_ordinary_end).then_some(Event::Raise(exception))
        }
        RETURN if argument.is_null() => Some(Event::Unwind),
        RETURN => Some(match frame.operation() {
            Some(Op::Return | Op::ReturnConst) => Event::Return(argument),
            Some(Op::Yield | Op::Resume) if frame.code().flags() & CodeObj::RESUMABLE != 0 => {
                Event::Yield(argument)
            }
            _ => Event::Unwind,
        }),
        _ => None,
    }
}
