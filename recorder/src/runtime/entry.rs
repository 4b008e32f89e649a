//! The steps at which a frame starts, resumes and yields.

use std::mem::ManuallyDrop;

use ttd_format::{FrameId, Token};

use super::calls::Calling;
use super::linked_stack::Node;
use super::recorder::Recorder;
use super::stacks::Activation;
use crate::cpython::{CodeObj, Frame, Obj, Thread};
use crate::heap::Seen;
use crate::heap::audit::Recipient;
use crate::heap::by_lookup::Scope;
use crate::instrument::unit::{Mark, Unit};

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
    pub fn pass_control(&mut self, frame: Frame, unit: Option<&Unit>) {
        if let Some(parent) = self.stacks.current.frames.top()
            && parent.call_of(frame).is_some()
            && frame.is_fresh()
        {
            parent.note_started(frame, unit);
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

    /// The top frame is at a checkpoint, so any C function that the log names for it has returned.
    pub(super) fn end_native_call(&mut self) {
        let top = self.stacks.top();
        if matches!(top.calling, Calling::Native { logged: true, .. }) {
            top.calling = Calling::Nothing;
            self.heap.log.put(Token::Native);
            self.heap.write(Seen::NONE);
        }
    }

    /// `frame` is where the process crashed. Has the log name the C function that it was in, if any.
    pub fn name_last_native_call(&mut self, frame: Frame) {
        if frame == self.top && frame != Frame::NONE {
            let position = self.stacks.top().position();
            self.name_native_caller(position);
        }
    }

    /// Counts a call of unrecorded Python code. `Some` if recorded code may be making it, and
    /// [`Self::before_unrecorded_call`] must follow.
    #[inline(always)]
    pub fn count_unrecorded_call(&mut self, thread: Thread) -> Option<()> {
        self.heap.count_library_call();
        if self.top == thread.frame() || self.stacks.has_parked() {
            return Some(());
        }
        self.note_unrecorded();
        None
    }

    #[inline(always)]
    pub fn before_unrecorded_call(&mut self, caller: Frame, frame: Frame) {
        self.return_to(caller);
        if self.top == caller {
            self.leave_for(frame);
        }
        self.note_unrecorded();
    }

    /// The top frame calls unrecorded Python code.
    #[inline(never)]
    fn leave_for(&mut self, frame: Frame) {
        if self.top == Frame::NONE || !self.stacks.top().is_live() {
            return;
        }
        self.pass_silent_lines(self.top);
        self.pass_control(frame, None);
        if self.is_unattached {
            return;
        }
        let code = frame.code();
        let variables =
            if frame.is_generator() { code.slot_names().len() } else { code.parameters() };
        // Such as code run by `exec`, or a function that is excluded from a recorded module.
        let namespaces = [frame.globals(), frame.namespace()]
            .map(|namespace| if self.heap.knows(namespace) { namespace } else { Obj::NULL });
        self.expose(
            (0..variables).map(|slot| frame.slot(slot)).chain(namespaces),
            Recipient::Python,
        );
    }

    /// An operator or property may have been reached through silent lines, `__init__` is given a new
    /// object, and an argument may be a text. With those seen to, the rest is often quick.
    #[inline(always)]
    pub fn enter_function(
        &mut self,
        thread: Thread,
        caller: Frame,
        frame: Frame,
        unit: &'static Unit,
    ) {
        self.pass_silent_lines(caller);
        let entered = self.approach_quickly(caller, frame).and_then(|from| {
            self.pass_control(frame, Some(unit));
            if unit.is_initialiser {
                self.heap.log.begin_step();
                self.heap.adopt_blank(frame.slot(0));
            }
            self.call_quickly(frame, unit, from, true, Scope::WithTexts)
        });
        entered.unwrap_or_else(|| self.enter(thread, caller, frame, unit))
    }

    pub fn enter(&mut self, thread: Thread, caller: Frame, frame: Frame, unit: &'static Unit) {
        self.pass_silent_lines(caller);
        self.heap.log.begin_step();
        let is_direct = caller == self.top && caller != Frame::NONE;
        let serves_outside = (!is_direct || self.needs_catch_up)
            && self.enter_with_care(thread, caller, frame, unit);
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
            Some(node) if node.value.is_past_entry(frame, unit) => self.resume(node, approach),
            stale => {
                let mut node = self.new_activation(stale, frame, unit);
                let is_begun = is_generator && node.value.is_past_entry(frame, unit);
                if is_begun && self.take_as_begun(&mut node.value) {
                    self.resume(node, approach)
                } else {
                    self.call(node, approach)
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
        if self.is_unattached {
            self.attach();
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
        let is_in_unrecorded =
            parent.is_none() || parent != Some(caller) || self.stacks.top().is_in_unrecorded;
        self.catch_up_with_heap(false);
        if is_in_unrecorded {
            let variables = if frame.is_generator() { unit.slots } else { unit.parameters };
            self.heap.search(
                (0..variables).map(|slot| frame.slot(slot)),
                Recipient::Python,
                &mut self.handed_over,
            );
            self.heap.withdraw_offers();
            self.handed_over.clear();
            self.heap.notice(frame.globals());
        }
        delegating.into_iter().rev().for_each(|generator| self.push_delegating(generator));
        is_in_unrecorded
    }

    /// `throw` runs the innermost generator of a `yield from` chain with the others beneath it.
    fn push_delegating(&mut self, frame: Frame) {
        let suspended =
            frame.is_generator().then(|| self.stacks.suspended.take_if(frame, |_| true));
        let Some(mut node) = suspended.flatten() else { return };
        let activation = &mut node.value;
        (activation.caller, activation.is_delegating) = (frame.caller(), true);
        self.stacks.describe_outside(&mut self.heap, activation.caller, self.top);
        activation.describe(&mut self.heap);
        activation.task = self.task_entered();
        activation.describe_task(&mut self.heap);
        self.heap.log.put(Token::Push { frame: activation.id });
        self.stacks.current.frames.push(node);
        self.top = frame;
    }

    #[inline(always)]
    pub fn new_activation(
        &mut self,
        stale: Option<Box<Node<Activation>>>,
        frame: Frame,
        unit: &'static Unit,
    ) -> Box<Node<Activation>> {
        let mut node =
            stale.or_else(|| self.stacks.spare.pop()).unwrap_or_else(|| Activation::blank(unit));
        node.value.start(frame, unit);
        node
    }

    #[inline(always)]
    fn call(&mut self, node: Box<Node<Activation>>, approach: Approach) {
        // A panic ends the recording, so nothing needs to be freed on the way.
        let mut node = ManuallyDrop::new(node);
        let activation = &mut node.value;
        let (frame, unit) = (activation.frame, activation.unit);
        let variables = activation.read_variables(&mut self.heap, !frame.is_generator());
        self.settle();
        self.describe_approach(activation, approach);
        let log = &mut self.heap.log;
        (activation.id, activation.described_in) = (log.next_frame, log.chunk);
        log.next_frame = FrameId(log.next_frame.0 + 1);
        log.put(Token::Call { code: unit.id.get(), from: approach.from, count: variables.count() });
        activation.write_variables(&mut self.heap, variables);
        self.heap.prepare(&unit.call_prefix, unit.id.get(), variables.count(), frame.globals());
        self.push(ManuallyDrop::into_inner(node));
    }

    fn resume(&mut self, mut node: Box<Node<Activation>>, approach: Approach) {
        let activation = &mut node.value;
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
        self.push(node);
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
    fn push(&mut self, node: Box<Node<Activation>>) {
        self.top = node.value.frame;
        self.stacks.current.frames.push(node);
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

    /// `frame`, which has no room to catch an exception, has been left by one. Its code is alive.
    #[cold]
    pub fn fail_at_latest_line(&mut self, frame: Frame) {
        let is_top = frame == self.top;
        let failed =
            if is_top { self.stacks.current.frames.top() } else { self.stacks.parked_top(frame) };
        if let Some(failed) = failed {
            failed.entry = failed.site.line.unwrap_or(failed.entry);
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
        self.needs_catch_up = true;
    }
}

impl Activation {
    #[cold]
    fn blank(unit: &'static Unit) -> Box<Node<Self>> {
        Node::new(Self {
            frame: Frame::NONE,
            caller: Frame::NONE,
            unit,
            entry: 0,
            id: FrameId(0),
            site: &unit.sites[0],
            shadows: Vec::new(),
            calling: Calling::Nothing,
            pending: None,
            is_in_unrecorded: false,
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
