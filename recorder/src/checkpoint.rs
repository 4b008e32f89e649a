//! What happens when instrumented code reaches a checkpoint.

use ttd_format::Token;

use crate::changes::unwrap;
use crate::cpython::layout::layout;
use crate::cpython::{CodeObj, Frame, Obj, known};
use crate::heap::{FULL, Seen, Tag};
use crate::recorder::{Recorder, with_recorder};
use crate::site::{Action, Site, Source, Store};
use crate::stacks::Calling;

#[inline(always)]
pub fn line(frame: Frame, site: &'static Site) {
    with_recorder(
        #[inline(always)]
        |recorder| {
            recorder.heap.log.begin_step();
            if recorder.arrive(frame) {
                recorder.stacks.top().site = site;
                recorder.step_to_line(site.at);
            }
        },
    );
}

/// `act` is inlined, so that each kind of checkpoint is compiled apart and stays small.
#[inline(always)]
fn action(frame: Frame, site: &'static Site, act: impl FnOnce(&mut Recorder)) {
    with_recorder(
        #[inline(always)]
        |recorder| {
            if site.line.is_some()
                || matches!(site.action, Action::Return { .. } | Action::ReturnConstant { .. })
            {
                recorder.heap.log.begin_step();
            }
            if recorder.arrive(frame) {
                recorder.stacks.top().site = site;
                if let Some(at) = site.line {
                    recorder.step_to_line(at);
                }
                act(recorder);
            }
        },
    );
}

#[inline(always)]
pub fn leave(frame: Frame, site: &'static Site) {
    action(
        frame,
        site,
        #[inline(always)]
        |recorder| {
            let value = match site.action {
                Action::Return { value } => frame.slot(value as usize),
                Action::ReturnConstant { index } => frame.code().constants()[index as usize],
                _ => return,
            };
            recorder.depart(Token::Return { at: site.at }, Some(value));
            if value.is(known().cell) {
                recorder.before_class_is_made(value);
            }
        },
    );
}

#[inline(always)]
pub fn call(frame: Frame, site: &'static Site) {
    action(
        frame,
        site,
        #[inline(always)]
        |recorder| {
            if let Action::Call(call) = site.action {
                recorder.before_call(frame, site, call);
            }
        },
    );
}

#[inline(always)]
pub fn store(frame: Frame, site: &'static Site) {
    action(
        frame,
        site,
        #[inline(always)]
        |recorder| recorder.before_store(frame, site),
    );
}

pub fn other(frame: Frame, site: &'static Site) {
    action(frame, site, |recorder| {
        if !matches!(site.action, Action::AfterCall) {
            recorder.follow_exception(frame, site);
        } else if matches!(recorder.stacks.top().calling, Calling::StartedFunction) {
            recorder.heap.log.begin_step();
            recorder.step_to_line(site.at);
        }
        recorder.settle();
    });
}

/// Leaves on the stack what `RERAISE` needs, whether or not anything is being recorded.
pub fn raised(frame: Frame, site: &'static Site) -> Obj {
    let (Action::Raised { exception: slot, .. } | Action::Unwind { exception: slot }) = site.action
    else {
        unreachable!()
    };
    let exception = frame.slot(slot as usize);
    let traced = frame.position_in_traceback(exception);
    let position =
        with_recorder(|recorder| recorder.raised(frame, site, exception, traced)).flatten();
    frame.swap_for_reraise_position(slot as usize, position.or(traced).unwrap_or(0))
}

impl Recorder {
    /// Logs what `frame` has done since its latest checkpoint, if it is being recorded.
    #[inline(always)]
    pub fn arrive(&mut self, frame: Frame) -> bool {
        if (frame != self.top || self.attention) && !self.arrive_with_care(frame) {
            return false;
        }
        self.sync_variables();
        true
    }

    #[inline(never)]
    fn arrive_with_care(&mut self, frame: Frame) -> bool {
        if frame != self.top && !self.stacks.is_parked(frame) {
            self.heap.log.cancel_step();
            return false;
        }
        if self.is_newborn {
            self.attach_newborn();
        }
        if frame != self.top {
            self.switch_strand(Some(frame), 0);
        }
        self.describe_strand();
        self.catch_up_with_heap(true);
        if frame.is_exposed() {
            // A debugger, or a write to `f_locals`, may have set any of them.
            self.sync_variables();
            (0..self.stacks.top().unit.slots as u32)
                .for_each(|slot| self.sync_variable(Store { slot, source: Source::Any }));
        }
        true
    }

    /// Logs the changes to objects that the top frame made or let other code make. They are over
    /// if it is the frame that runs next.
    pub fn catch_up_with_heap(&mut self, is_over: bool) {
        let mut top = self.stacks.current.frames.last_mut();
        if let Some(top) = &mut top {
            match &mut top.touch {
                Some(touch) if !is_over => self.heap.interrupt(touch),
                touch => touch.take().into_iter().for_each(|touch| self.heap.finish(touch)),
            }
        }
        if std::mem::take(&mut self.disturbed) {
            self.heap.cross_in([top.as_ref().map_or(&[], |top| &top.exposed), &self.handed_over]);
            self.handed_over.clear();
        }
        if let Some(top) = top.filter(|_| is_over) {
            top.is_away = false;
            top.exposed.clear();
        }
        self.vigilant = self.vigilant && self.heap.keep_vigil();
        self.attention = self.vigilant || self.heap.check_haunted();
    }

    /// The top frame is about to let unrecorded code have `roots`.
    #[inline]
    pub fn go_away(&mut self, roots: impl Iterator<Item = Obj>) {
        let top = self.stacks.top();
        top.is_away = true;
        roots.filter(|root| !root.is_null()).for_each(|root| unwrap(root, &mut self.roots));
        self.heap.cross_out(self.roots.drain(..), &mut top.exposed);
        self.settle();
        (self.disturbed, self.attention) = (true, true);
    }

    #[inline(always)]
    pub fn sync_variables(&mut self) {
        for &store in &self.stacks.top().site.stores {
            self.sync_variable(store);
        }
    }

    /// Numbers, which most stores are, take a short way that is inlined into every checkpoint.
    #[inline(always)]
    fn sync_variable(&mut self, store: Store) {
        let (top, known) = (self.stacks.top(), known());
        let object = top.frame.slot(store.slot as usize);
        let shadow = &mut top.shadows[store.slot as usize];
        if !object.is_null() && shadow.tag != Tag::Long {
            if object.is(known.float) {
                return shadow.log(
                    &mut self.heap,
                    store.slot,
                    Seen::plain(Tag::Float, object.float().to_bits()),
                );
            } else if object.is(known.int)
                && let Some(number) = object.int()
            {
                return shadow.log(
                    &mut self.heap,
                    store.slot,
                    Seen::plain(Tag::Int, number as u64),
                );
            }
        }
        self.sync_other_variable(store, object);
    }

    #[inline(never)]
    fn sync_other_variable(&mut self, store: Store, object: Obj) {
        let (top, slot, known) = (self.stacks.top(), store.slot, known());
        let (shadow, heap) = (&mut top.shadows[slot as usize], &mut self.heap);
        let seen = if !object.is_null() && object.is(known.str) && object.str_length() > 64 {
            let is_extended =
                matches!(store.source, Source::Added | Source::Extended) && shadow.tag == Tag::Long;
            heap.see_text_variable(top.frame, slot as usize, is_extended.then_some(shadow.word))
        } else {
            if shadow.tag == Tag::Long {
                heap.forget_growing_text(top.frame);
            }
            heap.see(object, FULL)
        };
        if seen.tag == Tag::Object {
            match store.source {
                Source::Added | Source::Updated => {
                    heap.updated_in_place(object, store.source == Source::Added)
                }
                _ => heap.notice(object),
            }
        }
        shadow.log(heap, slot, seen);
    }

    #[inline(always)]
    pub fn step_to_line(&mut self, at: u32) {
        self.turn_chunk();
        self.settle();
        self.heap.log.put(Token::Line { at });
        self.heap.log.end_step();
    }

    #[inline(never)]
    fn follow_exception(&mut self, frame: Frame, site: &Site) {
        let top = self.stacks.top();
        if let Action::Reraise { position } = site.action {
            top.raised_from = position.map_or_else(
                || top.unit.in_copy(site.at),
                |slot| frame.reraise_position(slot as usize),
            );
        } else {
            let from = top.unit.origin(top.raised_from);
            let restarts =
                if layout().monitors_lines() { top.unit.is_resume(from) } else { site.at < from };
            if top.unit.line(from) != top.unit.line(site.at) || restarts {
                self.heap.log.begin_step();
                self.step_to_line(site.at);
            }
        }
    }

    /// Returns the instruction of the copy that the exception came from.
    fn raised(
        &mut self,
        frame: Frame,
        site: &'static Site,
        exception: Obj,
        traced: Option<usize>,
    ) -> Option<usize> {
        if !self.arrive(frame) {
            return None;
        }
        let top = self.stacks.top();
        let (unit, previous) = (top.unit, top.raised_from);
        (top.site, top.calling) = (site, Calling::Nothing);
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
        let [below @ .., top] = &self.stacks.current.frames[..] else { return };
        let variables = (0..top.unit.slots).map(|slot| top.frame.slot(slot));
        self.heap.cross_out(value.into_iter().chain(variables), &mut self.handed_over);
        // The interpreter and importlib go on to change a module's globals.
        if top.unit.flags & CodeObj::OPTIMIZED == 0 {
            self.heap.check_now(top.frame.namespace());
        }
        if let Some(parent) = below.last() {
            self.heap.cross_out_again(&parent.exposed);
        }
        (self.disturbed, self.attention) = (true, true);
    }

    #[inline(always)]
    pub fn pop(&mut self, is_suspended: bool) {
        let stacks = &mut self.stacks;
        let Some(activation) = stacks.current.frames.pop() else { return };
        self.heap.forget_growing_text(activation.frame);
        if is_suspended {
            stacks.suspended.insert(activation.frame, activation);
        } else {
            stacks.spare.push(activation);
        }
        match stacks.current.frames.last() {
            None => self.top = Frame::NONE,
            Some(parent) if parent.is_delegating => self.pop_delegating(),
            Some(parent) => {
                self.top = parent.frame;
                self.attention |=
                    parent.is_away | parent.touch.is_some() | parent.frame.is_exposed();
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
