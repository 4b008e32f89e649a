//! Writes that a stand-in reports, and code that binds names with no checkpoint.

use super::recorder::Recorder;
use super::stacks::Activation;
use crate::cpython::{CodeObj, Frame, Obj, Thread};
use crate::heap::Handle;
use crate::heap::pending::{Operation, PendingChange};
use crate::heap::written::{Interest, Moment, Route};
use crate::instrument::site::Action;

/// What a write that is about to happen needs.
#[derive(Clone, Copy)]
pub enum Screening {
    /// Nothing: the log lacks the object, or a checkpoint has seen to it.
    Ignored,
    /// Nothing, unless the log moves on from this moment before the write is over.
    Noted(Moment),
    News,
}

impl Activation {
    /// Whether the write is what its latest checkpoint was for. The frame is the running one.
    #[inline(always)]
    fn has_announced(&self, owner: Obj, route: Route) -> bool {
        let position = self.position();
        let is_store_into =
            |slot: u32| position == self.site.at && self.frame.slot(slot as usize) == owner;
        !self.is_in_unrecorded
            && match (route, self.site.action) {
                (Route::Attribute, Action::Attribute { owner, .. })
                | (Route::Item, Action::Item { owner, .. } | Action::Slice { owner, .. }) => {
                    is_store_into(owner)
                }
                (Route::Method | Route::Item, Action::Call(_)) => {
                    self.pending.is_some_and(|pending| pending.object() == owner)
                        && self.call_at(position).is_some()
                }
                _ => false,
            }
    }
}

/// The namespaces and cells in which a frame can bind names that outlast it.
fn scope(frame: Frame) -> impl Iterator<Item = Obj> {
    let is_function = frame.code().flags() & CodeObj::OPTIMIZED != 0;
    let namespace =
        frame.namespace().non_null().filter(|&it| !is_function && it != frame.globals());
    let closure = frame.function().function_closure().non_null().filter(|_| is_function);
    let cells = closure.into_iter().flat_map(|all| (0..all.size()).map(move |at| all.tuple()[at]));
    [frame.globals()].into_iter().chain(namespace).chain(cells)
}

impl Recorder {
    /// Whether the log has an object that is about to be written to, and lacks that write.
    #[inline(always)]
    pub fn awaits_write(&mut self, object: Obj) -> bool {
        self.heap.knows(object) && std::mem::replace(&mut self.edited, Obj::NULL) != object
    }

    /// Whether the running frame may have passed lines that the log lacks.
    #[inline(always)]
    pub fn may_owe_lines(&mut self, frame: Frame) -> bool {
        if frame == self.top {
            self.stacks.current.frames.top().is_some_and(|top| top.site.has_silent_sequel)
        } else {
            self.stacks.is_parked(frame)
        }
    }

    #[inline(always)]
    pub fn screen_write(&mut self, owner: Obj, route: Route) -> Screening {
        let own = self.heap.interest_in(owner, route);
        let other = self.heap.interest_in(route.affected(owner)[1], route);
        let interest = own.max(other);
        if interest == Interest::None || self.is_unattached {
            return Screening::Ignored;
        }
        let thread = Thread::current();
        let frame = thread.frame();
        if frame == self.top
            && let Some(top) = self.stacks.current.frames.top()
            && own != Interest::None
            && top.has_announced(owner, route)
        {
            // Another thread could go on in unrecorded code with no warning.
            if route == Route::Attribute && thread.is_alone() {
                self.heap.lower_guard(owner.class());
            }
            return Screening::Ignored;
        }
        // One stand-in can lead to another, as `__missing__` does to the store of an item.
        if self.pending_write == (owner, frame) {
            return Screening::Ignored;
        }
        // The top frame's own operators are followed as its other changes are.
        if interest == Interest::Noted && frame != self.top {
            return Screening::Noted(self.heap.moment());
        }
        Screening::News
    }

    #[inline(always)]
    pub fn open_write(&mut self, owner: Obj) {
        self.heap.open_write(owner);
    }

    #[inline(always)]
    pub fn close_write(&mut self, owner: Obj) {
        self.heap.close_write(owner);
    }

    #[inline(always)]
    pub fn is_still_at(&self, moment: Moment) -> bool {
        self.heap.moment() == moment
    }

    /// `None` if the next checkpoint will see to the rest.
    #[inline(never)]
    pub fn before_write(
        &mut self,
        owner: Obj,
        route: Route,
        operation: Operation,
    ) -> Option<(Moment, Option<PendingChange>)> {
        let frame = Thread::current().frame();
        self.pass_silent_lines(frame);
        if route == Route::Operator && frame == self.top && frame != Frame::NONE {
            self.before_own_operator(owner, operation);
            return None;
        }
        // What the top frame has done to it so far is not this write's doing.
        if let Some(pending) = self.stacks.current.frames.top().and_then(|top| top.pending.as_mut())
            && route.affected(owner).contains(&pending.object())
        {
            self.heap.interrupt(pending);
        }
        let pending = self.heap.before_write(owner, route, operation);
        if pending.is_some() {
            self.pending_write = (owner, frame);
        }
        self.needs_catch_up = true;
        if route == Route::Memory {
            self.note_unrecorded();
        }
        Some((self.heap.moment(), pending))
    }

    /// Operators such as `+=` have no checkpoints, since their operands are mostly numbers.
    fn before_own_operator(&mut self, owner: Obj, operation: Operation) {
        // There has been no checkpoint since the operands were worked out.
        if let Some(pending) = self.stacks.top().pending.take() {
            self.heap.finish(pending);
        }
        let had_run = self.unrecorded_ran;
        self.catch_up_with_heap(false);
        self.unrecorded_ran = had_run && self.stacks.top().is_in_unrecorded;
        if let Some(index) = self.heap.target(owner) {
            self.begin_change(index, operation);
        }
        self.heap.drain(false);
    }

    #[inline(never)]
    pub fn after_write(&mut self, owner: Obj, route: Route, pending: Option<PendingChange>) {
        self.pending_write = (Obj::NULL, Frame::NONE);
        match pending {
            Some(pending) => self.heap.finish_write(pending),
            // Each return into unrecorded code is noted, and starts an epoch at the next step.
            None => self.heap.after_interrupted_write(owner, route, self.unrecorded_ran),
        }
    }

    pub fn before_export(&mut self, object: Obj) {
        self.heap.before_export(object);
    }

    /// Whether the log has any of the places in which a frame can bind names.
    pub fn follows_scope(&self, frame: Frame) -> bool {
        !self.is_unattached && scope(frame).any(|object| self.heap.knows(object))
    }

    /// Such a frame, of unrecorded code, is about to run.
    pub fn open_scope(&mut self, caller: Frame, frame: Frame) -> Vec<Handle> {
        self.pass_silent_lines(caller);
        self.needs_catch_up = true;
        self.heap.open_scope(scope(frame))
    }

    pub fn close_scope(&mut self, scope: Vec<Handle>) {
        self.heap.close_scope(scope);
        self.note_unrecorded();
    }
}
