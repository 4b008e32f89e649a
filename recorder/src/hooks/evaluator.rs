//! The frame evaluator: which way each frame runs.

use std::ffi::c_int;

use ttd_format::meta::Announcement;

use super::stack;
use crate::cpython::marks::Care;
use crate::cpython::{CodeObj, Frame, Obj, Thread, evaluator, known};
use crate::heap::by_lookup::Scope;
use crate::instrument::operands::operands_of;
use crate::instrument::unit::{Mark, Unit};
use crate::runtime::{INLINED_CALL, if_attached, quickly, with_recorder};

pub extern "C-unwind" fn entry(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    if stack::has_room() {
        evaluate(thread, frame, throwing)
    } else {
        entry_making_room(thread, frame, throwing)
    }
}

#[cold]
#[inline(never)]
extern "C-unwind" fn entry_making_room(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    stack::with_room(thread, || evaluate(thread, frame, throwing))
}

#[inline(always)]
fn evaluate(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    match frame.code().mark() {
        Mark::Skipped(Care::None) => {}
        Mark::Skipped(Care::Parameters(slots)) if frame.has_only_scalars_in(slots) => {}
        _ => return evaluate_with_care(thread, frame, throwing),
    }
    run_unrecorded(thread, frame, throwing)
}

/// Leaves a fresh frame's arguments with the references that they have unrecorded.
#[inline(always)]
fn hand_over_arguments(thread: Thread, frame: Frame) {
    let caller = thread.frame();
    if frame.is_fresh()
        && let Some(operands) = operands_of(caller)
    {
        operands.hand_over(caller, frame);
    }
}

/// Apart, so that calls between libraries' plain functions do not pay for its registers.
#[inline(never)]
extern "C-unwind" fn evaluate_with_care(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    hand_over_arguments(thread, frame);
    match frame.code().mark() {
        Mark::Skipped(care) if care < Care::Scope => run_unrecorded(thread, frame, throwing),
        Mark::Original(unit)
            if unit.is_plain_function && frame.is_fresh() && unit.is_recorded() =>
        {
            run_function(thread, frame, throwing, unit)
        }
        Mark::Copy(unit) if frame.is_generator() && unit.is_recorded() => {
            run_generator(thread, frame, throwing, unit)
        }
        _ => evaluate_candidate(thread, frame, throwing),
    }
}

#[inline(never)]
extern "C-unwind" fn run_function(
    thread: Thread,
    frame: Frame,
    throwing: c_int,
    unit: &'static Unit,
) -> Obj {
    frame.switch_code(thread, unit.copy, unit.prologue);
    enter_function(thread, thread.frame(), frame, unit);
    let result = evaluator::run(thread, frame, throwing);
    // A return has had its checkpoint.
    if result.is_null() {
        exit(frame, result);
    }
    result
}

/// The start of a function that the interpreter has inlined.
#[inline(always)]
pub fn enter_inlined() {
    if let Some(unit) = INLINED_CALL.end() {
        let thread = Thread::current();
        let frame = thread.frame();
        let entered = quickly(
            #[inline(always)]
            |recorder| {
                let from = recorder.approach_inlined()?;
                recorder.call_quickly(frame, unit, from, true, Scope::WithObjects)
            },
        );
        if entered.is_none() {
            let caller = frame.and_callers().nth(1).unwrap_or(Frame::NONE);
            enter_function(thread, caller, frame, unit);
        }
    }
}

#[inline(never)]
extern "C" fn enter_function(thread: Thread, caller: Frame, frame: Frame, unit: &'static Unit) {
    with_recorder(|recorder| recorder.enter_function(thread, caller, frame, unit));
}

#[inline(never)]
extern "C-unwind" fn run_generator(
    thread: Thread,
    frame: Frame,
    throwing: c_int,
    unit: &'static Unit,
) -> Obj {
    let caller = thread.frame();
    let entered = quickly(
        #[inline(always)]
        |recorder| {
            let from = recorder.approach_quickly(caller, frame)?;
            recorder.resume_quickly(frame, unit, from)
        },
    );
    if entered.is_none() {
        enter(thread, caller, frame, unit);
    }
    let result = evaluator::run(thread, frame, throwing);
    let left = quickly(
        #[inline(always)]
        |recorder| recorder.stop_generator_quickly(caller, frame, result),
    );
    if left.is_none() {
        exit(frame, result);
    }
    result
}

#[inline(never)]
extern "C" fn enter(thread: Thread, caller: Frame, frame: Frame, unit: &'static Unit) {
    with_recorder(|recorder| recorder.enter(thread, caller, frame, unit));
}

#[inline(never)]
extern "C" fn exit(frame: Frame, result: Obj) {
    with_recorder(|recorder| recorder.exit(frame, result));
}

#[inline(always)]
fn run_unrecorded(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    let may_be_called_by_recorded_code = quickly(|recorder| recorder.count_unrecorded_call(thread));
    if may_be_called_by_recorded_code.is_some() {
        return leave_and_run(thread, frame, throwing);
    }
    evaluator::hand_on(thread, frame, throwing)
}

#[inline(never)]
extern "C-unwind" fn leave_and_run(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    hand_over_arguments(thread, frame);
    with_recorder(|recorder| recorder.before_unrecorded_call(thread.frame(), frame));
    evaluator::hand_on(thread, frame, throwing)
}

#[inline(never)]
extern "C-unwind" fn evaluate_candidate(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    let is_admitted = |unit: &'static Unit| {
        unit.is_recorded()
            || with_recorder(|recorder| recorder.is_admitted(thread.frame(), frame, unit))
                == Some(true)
    };
    let unit = match frame.code().mark() {
        Mark::Copy(unit) if !is_admitted(unit) => None,
        Mark::Copy(unit) => return run_recorded(thread, frame, throwing, unit),
        Mark::Skipped(_) => None,
        _ if !frame.is_fresh() => {
            with_recorder(|recorder| recorder.pass_over(thread.frame(), frame));
            None
        }
        Mark::Original(unit) => is_admitted(unit).then_some(unit),
        Mark::Undecided => {
            with_recorder(|recorder| recorder.admit(thread.frame(), frame)).flatten()
        }
    };
    let Some(unit) = unit else {
        return match frame.code().mark() {
            Mark::Skipped(Care::Answer) => run_prompt(thread, frame, throwing),
            _ => run_binding(thread, frame, throwing),
        };
    };
    frame.switch_code(thread, unit.copy, unit.prologue);
    run_recorded(thread, frame, throwing, unit)
}

/// The answer is a secret under whatever name the program gives it, so the collector must hear it.
#[cold]
fn run_prompt(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    let answer = run_unrecorded(thread, frame, throwing);
    if !answer.is_null() && answer.is(known().str) {
        let typed = Announcement::Typed(answer.chars().encoded().into());
        if_attached(|recorder| recorder.announce(&typed));
    }
    answer
}

/// Unrecorded code that may bind names outside its frame, which no stand-in would see.
#[inline(always)]
fn run_binding(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    if matches!(frame.code().mark(), Mark::Skipped(care) if care < Care::Scope)
        || quickly(|recorder| recorder.follows_scope(frame).then_some(())).is_none()
    {
        return run_unrecorded(thread, frame, throwing);
    }
    let scope = with_recorder(|recorder| recorder.open_scope(thread.frame(), frame));
    let result = run_unrecorded(thread, frame, throwing);
    if let Some(scope) = scope {
        with_recorder(|recorder| recorder.close_scope(scope));
    }
    result
}

#[inline(always)]
fn run_recorded(thread: Thread, frame: Frame, throwing: c_int, unit: &'static Unit) -> Obj {
    let is_resumable = unit.flags & CodeObj::RESUMABLE != 0;
    if is_resumable && !frame.is_generator() {
        return make_generator(thread, frame, unit);
    }
    enter(thread, thread.frame(), frame, unit);
    // With no stack it has no checkpoint for exceptions, and its unit must outlive the frame.
    let stackless = (unit.original.stack_size() == 0).then(|| unit.copy.object().retain());
    let result = evaluator::run(thread, frame, throwing);
    if stackless.is_some() && result.is_null() {
        with_recorder(|recorder| recorder.fail_at_latest_line(frame));
    }
    if is_resumable || result.is_null() {
        exit(frame, result);
    }
    result
}

/// Calling a generator function is no step. The generator takes its size from the function's code.
#[inline(never)]
fn make_generator(thread: Thread, frame: Frame, unit: &Unit) -> Obj {
    with_recorder(|recorder| {
        (recorder.top() == thread.frame() && recorder.top() != Frame::NONE)
            .then(|| recorder.pass_control(frame, None))
    });
    let code = frame.function().function_code();
    let _held = code.object().retain();
    let extra = i32::from(code != unit.copy);
    code.add_frame_slots(extra);
    let generator = evaluator::hand_on(thread, frame, 0);
    code.add_frame_slots(-extra);
    generator
}
