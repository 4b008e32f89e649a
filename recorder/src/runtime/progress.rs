//! The steps of a running frame, from its lines to its return, and what must be logged before each.

use ttd_format::Token;

use super::calls::Calling;
use super::changes::unwrap;
use super::quick::Visit;
use super::recorder::Recorder;
use super::stacks::Activation;
use crate::cpython::layout::layout;
use crate::cpython::{CodeObj, Frame, Obj, known};
use crate::heap::FULL;
use crate::heap::audit::Recipient;
use crate::instrument::site::{Action, Site, Source, Store};

impl Recorder {
    /// Logs what the top frame has done on its way to `site`. It is about to take `steps` more.
    #[inline(always)]
    fn pass(&mut self, site: &'static Site, steps: u32, catch_up: impl FnOnce(&mut Self)) {
        let previous = self.stacks.top().site;
        let lines = site.lines_after(previous);
        self.heap.log.begin_steps(u32::from(lines.count) + steps);
        catch_up(self);
        self.sync_variables(previous);
        self.stacks.top().site = site;
        if lines.count > 0 {
            self.turn_chunk();
            self.settle();
            self.heap.log.lines(lines);
        }
    }

    /// Says whether the visitor is being recorded.
    #[inline(never)]
    pub fn pass_with_care(&mut self, visit: impl Visit, steps: u32) -> bool {
        if !self.needs_catch_up && self.top != Frame::NONE && visit.is_by(self.top) {
            self.pass(visit.site(), steps, |_| {});
            return true;
        }
        let is_recorded = self.turn_to(visit.frame());
        if is_recorded {
            // A line's step says as much.
            if visit.site().lines_after(self.stacks.top().site).count == 0 {
                self.end_native_call();
            }
            self.pass(visit.site(), steps, Self::catch_up);
        }
        is_recorded
    }

    /// Logs the lines that `frame` has reached with no checkpoint, as other code is about to run.
    #[inline(always)]
    pub fn pass_silent_lines(&mut self, frame: Frame) {
        self.return_to(frame);
        if frame == self.top
            && self.stacks.current.frames.top().is_some_and(|top| top.site.has_silent_sequel)
        {
            self.pass_silent_lines_to(frame.instruction());
        }
    }

    /// `frame` is running. If another thread or greenlet ran last, it becomes the top one again.
    #[inline(always)]
    pub fn return_to(&mut self, frame: Frame) {
        if frame != self.top
            && !self.is_unattached
            && self.stacks.parked_top(frame).is_some_and(|top| top.is_live())
        {
            self.turn_to(frame);
        }
    }

    pub(super) fn pass_silent_lines_to(&mut self, instruction: usize) {
        let top = self.stacks.top();
        if let Some((site, _)) = top.silent_lines(instruction).filter(|_| top.is_live()) {
            if self.needs_catch_up {
                self.turn_to(self.top);
                self.pass(site, 0, Self::catch_up);
            } else {
                self.pass(site, 0, |_| {});
            }
        }
    }

    /// `frame` goes on at another line. Its next checkpoint must not infer the lines between.
    pub fn jumped(&mut self, frame: Frame) {
        if let Some(activation) = self.stacks.running().find(|activation| activation.frame == frame)
        {
            activation.site = activation.unit.site_to_jump_from(activation.instruction());
        }
    }

    /// Logs what `frame` has changed since its latest checkpoint, if it is being recorded. A step
    /// follows.
    #[inline(always)]
    pub fn arrive(&mut self, frame: Frame) -> bool {
        let needs_care = frame != self.top || self.needs_catch_up;
        if needs_care && !self.turn_to(frame) {
            return false;
        }
        self.pass_silent_lines(frame);
        self.heap.log.begin_step();
        if needs_care {
            self.catch_up();
        }
        let site = self.stacks.top().site;
        self.sync_variables(site);
        true
    }

    /// Makes `frame` the top one, if it is being recorded.
    #[inline(never)]
    fn turn_to(&mut self, frame: Frame) -> bool {
        if frame != self.top && !self.stacks.is_parked(frame) {
            return false;
        }
        if self.is_unattached {
            self.attach();
        }
        if frame != self.top {
            self.switch_strand(Some(frame), 0);
        }
        self.describe_strand();
        true
    }

    #[inline(never)]
    fn catch_up(&mut self) {
        self.catch_up_with_heap(true);
        self.end_chunk_if_unwound();
        if self.top.is_exposed() {
            // A debugger, or a write to `f_locals`, may have set any of them.
            let Activation { site, unit, .. } = *self.stacks.top();
            self.sync_variables(site);
            (0..unit.slots as u32)
                .for_each(|slot| self.sync_variable(Store { slot, source: Source::Any }));
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, frame: Frame, site: &Site) {
        let Some(value) = site.returned(frame) else { return };
        self.depart(Token::Return { at: site.at }, Some(value));
        if value.is(known().cell) {
            self.before_class_is_made(value);
        }
    }

    /// Logs the changes to objects that the top frame made or let other code make. They are over
    /// if it is the frame that runs next.
    pub fn catch_up_with_heap(&mut self, is_over: bool) {
        if let Some(top) = self.stacks.current.frames.top() {
            match &mut top.pending {
                Some(pending) if !is_over => self.heap.interrupt(pending),
                pending => pending.take().into_iter().for_each(|pending| self.heap.finish(pending)),
            }
        }
        let has_run = std::mem::take(&mut self.unrecorded_ran);
        if has_run {
            self.heap.begin_epoch();
        }
        self.heap.compare_dirty();
        let top = self.stacks.current.frames.top();
        if has_run {
            self.heap.compare_scopes();
            self.heap.compare_open_writes();
            self.heap.after_unrecorded([top.map_or(&[], |top| &top.exposed), &self.handed_over]);
            self.handed_over.clear();
            if self.heap.has_loans() {
                self.heap.compare_lent(|object| self.stacks.references_to(object));
            }
        }
        let top = self.stacks.current.frames.top();
        if let Some(top) = top.filter(|_| is_over) {
            top.is_in_unrecorded = false;
            top.exposed.clear();
        }
        self.sweeps_every_step = self.sweeps_every_step && self.heap.sweep_before_step();
        self.needs_catch_up = self.sweeps_every_step;
    }

    /// The top frame is about to let unrecorded code have `roots`.
    #[inline]
    pub fn expose(&mut self, roots: impl Iterator<Item = Obj>, recipient: Recipient) {
        let top = self.stacks.top();
        (top.is_in_unrecorded, self.edited) = (true, Obj::NULL);
        // An operator's operands stay on the stack, beside the parameters that they become.
        let is_operator =
            recipient == Recipient::Python && !matches!(top.calling, Calling::StartedFunction);
        roots.filter(|root| !root.is_null()).for_each(|root| unwrap(root, &mut self.roots));
        self.heap.before_unrecorded(self.roots.iter().copied(), recipient, &mut top.exposed);
        self.heap.claim_offered(|object| {
            let passed = self.roots.iter().filter(|&&root| root == object).count() as u32;
            self.stacks.references_to(object) + (passed << u32::from(is_operator))
        });
        self.roots.clear();
        self.settle();
        self.note_unrecorded();
    }

    pub fn step_to_line(&mut self, at: u32) {
        self.heap.log.begin_step();
        self.turn_chunk();
        self.settle();
        self.heap.log.put(Token::Line { at });
        self.heap.log.end_step();
    }

    #[inline(never)]
    pub fn follow_control(&mut self, frame: Frame, site: &Site) {
        let top = self.stacks.top();
        if let Action::AfterCall = site.action {
            if matches!(top.calling, Calling::StartedFunction) {
                self.step_to_line(site.at);
            }
        } else if let Action::Reraise { position } = site.action {
            top.raised_from = position.map_or_else(
                || top.unit.in_copy(site.at),
                |slot| frame.reraise_position(slot as usize),
            );
        } else {
            let from = top.unit.origin(top.raised_from);
            let restarts =
                if layout().has_monitoring { top.unit.is_resume(from) } else { site.at < from };
            if top.unit.line(from) != top.unit.line(site.at) || restarts {
                self.step_to_line(site.at);
            }
        }
        self.settle();
    }

    /// Returns the instruction of the copy that the exception came from.
    pub fn raised(
        &mut self,
        frame: Frame,
        site: &'static Site,
        exception: Obj,
        traced: Option<usize>,
    ) -> Option<usize> {
        if !self.turn_to(frame) {
            return None;
        }
        if let (Action::Raised { reraise: false, .. }, Some(position)) = (site.action, traced) {
            self.pass_silent_lines_to(position);
        }
        self.pass(site, 0, |recorder| {
            if recorder.needs_catch_up {
                recorder.catch_up();
            }
        });
        let top = self.stacks.top();
        let (unit, previous) = (top.unit, top.raised_from);
        top.calling = Calling::Nothing;
        let Action::Raised { reraise, ends_iteration, .. } = site.action else {
            self.depart(Token::Unwind { at: unit.origin(previous) }, None);
            return Some(previous);
        };
        let fresh = traced.filter(|&position| !reraise || unit.origin(position) == site.at);
        let position = fresh.unwrap_or_else(|| unit.in_copy(site.at));
        top.raised_from = position;
        let is_stop = || {
            exception
                .class()
                .bases()
                .any(|base| matches!(base.c_name(), "StopIteration" | "StopAsyncIteration"))
        };
        if (fresh.is_some() || !reraise) && !(ends_iteration && is_stop()) {
            self.heap.log.begin_step();
            self.turn_chunk();
            self.heap.raised(exception);
            self.step_with_value(Token::Raise { at: unit.origin(position) }, Some(exception));
        }
        self.settle();
        Some(position)
    }

    #[inline(always)]
    pub fn step_with_value(&mut self, step: Token<'_>, value: Option<Obj>) {
        let seen = self.heap.see(value.unwrap_or(Obj::NULL), FULL);
        self.settle();
        self.heap.log.put(step);
        if value.is_some() {
            self.heap.write(seen);
        }
        self.heap.log.end_step();
    }

    /// The top frame returns, yields or unwinds.
    #[inline(always)]
    pub fn depart(&mut self, step: Token<'_>, value: Option<Obj>) {
        self.heap.log.begin_step();
        self.turn_chunk();
        if self.stacks.top().serves_outside {
            self.hand_over(value);
        }
        self.step_with_value(step, value);
        self.pop(matches!(step, Token::Yield { .. }));
    }

    /// Unrecorded code is about to go on, with whatever the top frame may have given it.
    #[inline(never)]
    fn hand_over(&mut self, value: Option<Obj>) {
        let mut frames = self.stacks.current.frames.downwards();
        let Some(top) = frames.next() else { return };
        let variables = (0..top.unit.slots).map(|slot| top.frame.slot(slot));
        self.heap.before_unrecorded(
            value.into_iter().chain(variables),
            Recipient::Python,
            &mut self.handed_over,
        );
        // The interpreter and importlib go on to change a module's globals.
        if top.unit.flags & CodeObj::OPTIMIZED == 0 {
            self.heap.check_now(top.frame.namespace());
        }
        if let Some(parent) = frames.next() {
            self.heap.before_unrecorded_again(&parent.exposed);
        }
        drop(frames);
        self.heap.claim_offered(|object| {
            self.stacks.references_to(object) + u32::from(value == Some(object))
        });
        self.note_unrecorded();
    }

    #[inline(always)]
    pub fn pop(&mut self, is_suspended: bool) {
        if !is_suspended {
            self.pop_returned();
        } else {
            self.pop_suspended();
        }
        if self.stacks.current.frames.top().is_some_and(|parent| parent.is_delegating) {
            self.pop_delegating();
        }
    }

    #[inline(always)]
    pub fn pop_returned(&mut self) {
        if let Some(node) = self.stacks.current.frames.pop() {
            let frame = node.value.frame;
            self.stacks.spare.push(node);
            self.uncover(frame);
        }
    }

    #[inline(always)]
    pub fn pop_suspended(&mut self) {
        if let Some(node) = self.stacks.current.frames.pop() {
            self.uncover(node.value.frame);
            self.stacks.suspend(node);
        }
    }

    /// The frame beneath `popped` is the top one now.
    #[inline(always)]
    fn uncover(&mut self, popped: Frame) {
        self.heap.forget_growing_text(popped);
        self.top = Frame::NONE;
        if let Some(parent) = self.stacks.current.frames.top() {
            self.top = parent.frame;
            if parent.is_in_unrecorded || parent.pending.is_some() || parent.frame.is_exposed() {
                std::hint::cold_path();
                self.needs_catch_up = true;
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn pop_delegating(&mut self) {
        self.stacks.top().is_delegating = false;
        if self.stacks.current.is_described(&self.heap) {
            self.heap.log.put(Token::Pop);
        }
        self.pop(true);
    }
}
