//! The frame evaluator, and the steps of calls, resumes and yields.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use ttd_format::{FrameId, Token};

use crate::calls::Calling;
use crate::cpython::{CodeObj, Frame, Mark, Obj, Thread, eval, inlining};
use crate::heap::Seen;
use crate::heap::quick::Scope;
use crate::pile::Card;
use crate::recorder::{Recorder, quickly, with_recorder};
use crate::stacks::Activation;
use crate::unit::Unit;

#[inline(always)]
pub fn evaluate(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    match frame.code().mark() {
        Mark::Skipped => run_unrecorded(thread, frame, throwing),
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
    let result = eval::run(thread, frame, throwing);
    // A return has had its checkpoint.
    if result.is_null() {
        exit(frame, result);
    }
    result
}

/// The start of a function that the interpreter has inlined.
#[inline(always)]
pub fn enter_inlined() {
    if let Some(unit) = inlining::end() {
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
            enter_function(thread, frame.caller(), frame, unit);
        }
    }
}

/// An operator or property may have been reached through silent lines, `__init__` is given a new
/// object, and an argument may be a text. With those seen to, the rest is often quick.
#[inline(never)]
extern "C" fn enter_function(thread: Thread, caller: Frame, frame: Frame, unit: &'static Unit) {
    with_recorder(|recorder| {
        recorder.pass_silent_lines(caller);
        let entered = recorder.approach_quickly(caller, frame).and_then(|from| {
            recorder.pass_control(frame, Some(unit));
            if unit.is_initialiser {
                recorder.heap.log.begin_step();
                recorder.heap.adopt_blank(frame.slot(0));
            }
            recorder.call_quickly(frame, unit, from, true, Scope::WithTexts)
        });
        entered.unwrap_or_else(|| recorder.enter(thread, caller, frame, unit))
    });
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
    let result = eval::run(thread, frame, throwing);
    let left = quickly(
        #[inline(always)]
        |recorder| {
            // A return has had its checkpoint.
            if recorder.top == caller && !recorder.stacks.is_parked(frame) {
                return Some(());
            }
            recorder.yield_quickly(frame, result.non_null()?)
        },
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
    let may_be_called_by_recorded_code = quickly(|recorder| {
        recorder.heap.count_library_call();
        if recorder.top == thread.frame() || recorder.stacks.has_parked() {
            return Some(());
        }
        (recorder.disturbed, recorder.attention) = (true, true);
        None
    });
    if may_be_called_by_recorded_code.is_some() {
        return leave_and_run(thread, frame, throwing);
    }
    eval::hand_on(thread, frame, throwing)
}

#[inline(never)]
extern "C-unwind" fn leave_and_run(thread: Thread, frame: Frame, throwing: c_int) -> Obj {
    with_recorder(|recorder| {
        recorder.return_to(thread.frame());
        if recorder.top == thread.frame() {
            recorder.leave_for(frame);
        }
        (recorder.disturbed, recorder.attention) = (true, true);
    });
    eval::hand_on(thread, frame, throwing)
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
        // A generator that was made before its code was selected has no room for checkpoints.
        _ if !frame.is_fresh() => None,
        Mark::Original(unit) => is_admitted(unit).then_some(unit),
        Mark::Undecided => {
            with_recorder(|recorder| recorder.admit(thread.frame(), frame)).flatten()
        }
        Mark::Skipped => None,
    };
    let Some(unit) = unit else { return run_unrecorded(thread, frame, throwing) };
    frame.switch_code(thread, unit.copy, unit.prologue);
    run_recorded(thread, frame, throwing, unit)
}

#[inline(always)]
fn run_recorded(thread: Thread, frame: Frame, throwing: c_int, unit: &'static Unit) -> Obj {
    let is_resumable = unit.flags & CodeObj::RESUMABLE != 0;
    if is_resumable && !frame.is_generator() {
        return make_generator(thread, frame, unit);
    }
    enter(thread, thread.frame(), frame, unit);
    let result = eval::run(thread, frame, throwing);
    if is_resumable || result.is_null() {
        exit(frame, result);
    }
    result
}

/// Calling a generator function is no step. The generator takes its size from the function's code.
#[inline(never)]
fn make_generator(thread: Thread, frame: Frame, unit: &Unit) -> Obj {
    with_recorder(|recorder| {
        (recorder.top == thread.frame() && recorder.top != Frame::NONE)
            .then(|| recorder.pass_control(frame, None))
    });
    let code = frame.function().function_code().retain();
    let extra = i32::from(*code != unit.copy.0);
    CodeObj(*code).add_frame_slots(extra);
    let generator = eval::hand_on(thread, frame, 0);
    CodeObj(*code).add_frame_slots(-extra);
    generator
}

/// How a frame came to run.
#[derive(Clone, Copy)]
struct Approach {
    caller: Frame,
    /// Where the recorded frame beneath it is.
    from: u32,
    task: Obj,
    serves_outside: bool,
}

impl Recorder {
    /// The top frame, or C code that it called, is about to run `frame`.
    #[inline(always)]
    fn pass_control(&mut self, frame: Frame, unit: Option<&Unit>) {
        if let Some(parent) = self.stacks.current.frames.top()
            && parent.call_of(frame).is_some()
            && frame.is_fresh()
        {
            parent.pass_arguments(frame, unit);
        }
    }

    /// What the caller has done since its latest checkpoint shows in the stack beneath a callee.
    #[inline(always)]
    fn catch_up_with_caller(&mut self, frame: Frame, position: u32) {
        let parent = self.stacks.top();
        if parent.may_have_stored(frame, position) {
            let site = parent.site;
            self.sync_variables(site);
        }
        if matches!(self.stacks.top().calling, Calling::Native { .. }) {
            self.name_native_caller(position);
        }
    }

    #[inline(never)]
    fn name_native_caller(&mut self, position: u32) {
        let parent = self.stacks.top();
        let Calling::Native { callee, logged } = parent.calling else { return };
        let name = self.callees.get(callee).name.filter(|_| parent.call_at(position).is_some());
        if name.is_some() != logged {
            self.heap.log.put(Token::Native);
            self.heap.write(name.unwrap_or(Seen::NONE));
        }
        parent.calling = if name.is_some() {
            Calling::Native { callee, logged: true }
        } else {
            Calling::Nothing
        };
    }

    /// The top frame calls unrecorded Python code.
    #[inline(never)]
    fn leave_for(&mut self, frame: Frame) {
        if self.top == Frame::NONE || !self.stacks.top().is_live() {
            return;
        }
        self.pass_silent_lines(self.top);
        self.pass_control(frame, None);
        if self.is_newborn {
            return;
        }
        let code = frame.code();
        let variables =
            if frame.is_generator() { code.slot_names().len() } else { code.parameters() };
        // Such as code run by `exec`, or a function that is excluded from a recorded module.
        let namespaces = [frame.globals(), frame.namespace()].map(|namespace| {
            if self.heap.find(namespace).is_some() { namespace } else { Obj::NULL }
        });
        self.go_away((0..variables).map(|slot| frame.slot(slot)).chain(namespaces));
    }

    pub fn enter(&mut self, thread: Thread, caller: Frame, frame: Frame, unit: &'static Unit) {
        self.pass_silent_lines(caller);
        self.heap.log.begin_step();
        let is_direct = caller == self.top && caller != Frame::NONE;
        let serves_outside =
            (!is_direct || self.attention) && self.enter_with_care(thread, caller, frame, unit);
        self.turn_chunk();
        let mut from = 0;
        if self.top != Frame::NONE {
            if is_direct {
                self.pass_control(frame, Some(unit));
            }
            from = self.stacks.top().position();
            self.catch_up_with_caller(frame, from);
        }
        let task = if serves_outside { self.task_entered() } else { Obj::NULL };
        let approach = Approach { caller, from, task, serves_outside };
        let is_generator = frame.is_generator();
        match is_generator.then(|| self.stacks.suspended.take_if(frame, |_| true)).flatten() {
            Some(card) if card.value.is_past_entry(frame, unit) => self.resume(card, approach),
            stale => {
                let mut card = self.new_activation(stale, frame, unit);
                let is_begun = is_generator && card.value.is_past_entry(frame, unit);
                if is_begun && self.take_as_begun(&mut card.value) {
                    self.resume(card, approach)
                } else {
                    self.call(card, approach)
                }
            }
        }
    }

    /// Finds the strand that `frame` joins and brings the heap up to date. Says whether the frame
    /// is called by unrecorded code.
    #[inline(never)]
    fn enter_with_care(
        &mut self,
        thread: Thread,
        caller: Frame,
        frame: Frame,
        unit: &Unit,
    ) -> bool {
        if self.is_newborn {
            self.attach_newborn();
        }
        let (mut parent, mut delegating) = (None, Vec::new());
        for caller in caller.and_callers().filter(|&caller| {
            matches!(caller.code().mark(), Mark::Copy(_)) || self.followed.unit(caller).is_some()
        }) {
            if caller == self.top || self.stacks.is_parked(caller) {
                parent = Some(caller);
                break;
            }
            delegating.push(caller);
        }
        if parent != Some(self.top)
            && (parent.is_some() || !self.stacks.is_idle_on(thread.number()))
        {
            self.switch_strand(parent, thread.number());
        }
        self.describe_strand();
        let is_away = parent.is_none() || parent != Some(caller) || self.stacks.top().is_away;
        self.catch_up_with_heap(false);
        if is_away {
            let variables = if frame.is_generator() { unit.slots } else { unit.parameters };
            self.heap.search((0..variables).map(|slot| frame.slot(slot)), &mut self.handed_over);
            self.handed_over.clear();
            self.heap.notice(frame.globals());
        }
        delegating.into_iter().rev().for_each(|generator| self.push_delegating(generator));
        is_away
    }

    /// `throw` runs the innermost generator of a `yield from` chain with the others beneath it.
    fn push_delegating(&mut self, frame: Frame) {
        let suspended =
            frame.is_generator().then(|| self.stacks.suspended.take_if(frame, |_| true));
        let Some(mut card) = suspended.flatten() else { return };
        let activation = &mut card.value;
        (activation.caller, activation.is_delegating) = (frame.caller(), true);
        self.stacks.describe_outside(&mut self.heap, activation.caller, self.top);
        activation.describe(&mut self.heap);
        activation.task = self.task_entered();
        activation.describe_task(&mut self.heap);
        self.heap.log.put(Token::Push { frame: activation.id });
        self.stacks.current.frames.push(card);
        self.top = frame;
    }

    #[inline(always)]
    pub fn new_activation(
        &mut self,
        stale: Option<Box<Card<Activation>>>,
        frame: Frame,
        unit: &'static Unit,
    ) -> Box<Card<Activation>> {
        let mut card =
            stale.or_else(|| self.stacks.spare.pop()).unwrap_or_else(|| Activation::blank(unit));
        card.value.start(frame, unit);
        card
    }

    #[inline(always)]
    fn call(&mut self, card: Box<Card<Activation>>, approach: Approach) {
        // A panic ends the recording, so nothing needs to be freed on the way.
        let mut card = ManuallyDrop::new(card);
        let activation = &mut card.value;
        let (frame, unit) = (activation.frame, activation.unit);
        let variables = activation.read_variables(&mut self.heap, !frame.is_generator());
        self.settle();
        self.describe_approach(activation, approach);
        let log = &mut self.heap.log;
        (activation.id, activation.described_in) = (log.next_frame, log.chunk);
        log.next_frame = FrameId(log.next_frame.0 + 1);
        log.put(Token::Call { code: unit.id.get(), from: approach.from, count: variables.count() });
        activation.write_variables(&mut self.heap, variables);
        self.heap.prepare(&unit.opening, unit.id.get(), variables.count(), frame.globals());
        self.push(ManuallyDrop::into_inner(card));
    }

    fn resume(&mut self, mut card: Box<Card<Activation>>, approach: Approach) {
        let activation = &mut card.value;
        self.settle();
        // Code that holds the frame object may have set variables meanwhile.
        let mut is_doubtful = activation.frame.is_exposed();
        while std::mem::take(&mut is_doubtful) || activation.described_in != self.heap.log.chunk {
            activation.describe(&mut self.heap);
            self.settle();
        }
        self.describe_approach(activation, approach);
        let (frame, at) = (activation.id, activation.position());
        self.heap.log.put(Token::Resume { frame, from: approach.from, at });
        self.push(card);
    }

    #[inline(always)]
    fn describe_approach(&mut self, activation: &mut Activation, approach: Approach) {
        let Approach { caller, task, serves_outside, .. } = approach;
        (activation.caller, activation.task) = (caller, task);
        activation.serves_outside = serves_outside;
        if caller != self.top {
            self.stacks.describe_outside(&mut self.heap, caller, self.top);
        }
        activation.describe_task(&mut self.heap);
    }

    /// Ends the step of a call or a resume.
    #[inline(always)]
    fn push(&mut self, card: Box<Card<Activation>>) {
        self.top = card.value.frame;
        self.stacks.current.frames.push(card);
        self.heap.log.end_step();
    }

    /// The frame has stopped. Unless it yielded, it has usually left through a checkpoint.
    pub fn exit(&mut self, frame: Frame, result: Obj) {
        if frame != self.top && !self.stacks.is_parked(frame) {
            return;
        }
        if result.is_null() {
            return self.abandon(frame);
        }
        if self.arrive(frame) {
            let top = self.stacks.top();
            let value = if top.unit.flags & CodeObj::ASYNC_GENERATOR != 0 {
                result.unwrap_yielded()
            } else {
                result
            };
            let at = top.position();
            self.depart(Token::Yield { at }, Some(value));
        }
    }

    /// The frame failed before its first checkpoint, as at the recursion limit. It is gone by
    /// now, so it cannot be described.
    #[cold]
    fn abandon(&mut self, frame: Frame) {
        if frame != self.top {
            self.switch_strand(Some(frame), 0);
        }
        if self.stacks.current.is_described(&self.heap) {
            self.heap.log.begin_step();
            self.heap.log.put(Token::Unwind { at: self.stacks.top().entry });
            self.heap.log.end_step();
        }
        self.pop(false);
        self.attention = true;
    }
}

impl Activation {
    #[cold]
    fn blank(unit: &'static Unit) -> Box<Card<Self>> {
        Card::new(Self {
            frame: Frame::NONE,
            caller: Frame::NONE,
            unit,
            entry: 0,
            id: FrameId(0),
            site: &unit.sites[0],
            shadows: Vec::new(),
            calling: Calling::Nothing,
            touch: None,
            is_away: false,
            exposed: Vec::new(),
            serves_outside: false,
            is_delegating: false,
            raised_from: 0,
            described_in: 0,
            task: Obj::NULL,
        })
    }

    /// Whether this is the record of `frame`, and not of a dead generator at the same address.
    fn is_past_entry(&self, frame: Frame, unit: &Unit) -> bool {
        std::ptr::eq(self.unit, unit) && unit.origin(frame.instruction()) > unit.entry
    }
}
