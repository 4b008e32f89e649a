//! The checkpoints before stores and calls, which tell the heap what is about to change.

use ttd_format::Token;

use super::calls::Calling;
use super::recorder::Recorder;
use crate::cpython::layout::layout;
use crate::cpython::{Frame, Obj, known};
use crate::heap::audit::Recipient;
use crate::heap::callees::{Callees, Effect, Mutation, item_change, slice_change};
use crate::heap::edits::Edit;
use crate::heap::pending::Operation;
use crate::heap::{FULL, Index, Place};
use crate::instrument::LONGEST_RUN;
use crate::instrument::caches::Cache;
use crate::instrument::site::{Action, Call, Site, Source};

fn is_plain_instance(object: Obj) -> bool {
    object.class().is_python_class() && object.class().native_base() == known().object
}

/// Whether a class that derives from a container has a method of this name written in Python.
fn overrides(owner: Obj, name: &str) -> bool {
    let class = owner.class();
    let mut own = class.resolution_order().iter().take_while(|class| class.is_python_class());
    own.any(|class| {
        let method = class.dict().and_then(|dict| dict.named(name).non_null());
        method.is_some_and(|method| method.is(known().function))
    })
}

/// Lists `object`, and what it holds if it is only a wrapping: a bound method, a `partial` or a
/// short tuple. What is wrapped is as close to the callee as its arguments are.
pub fn unwrap(object: Obj, found: &mut Vec<Obj>) {
    const WIDTH: usize = 16;
    let (class, known) = (object.class(), known());
    found.push(object);
    let is_wrapping = class == known.tuple && object.size() <= 4
        || class.is_callable()
            && class != known.function
            && matches!(
                class.c_name(),
                "builtin_function_or_method"
                    | "builtin_method"
                    | "method"
                    | "method-wrapper"
                    | "functools.partial"
            );
    if is_wrapping && found.len() < WIDTH {
        object.referents(|held| {
            if !held.is(known.module) && held.as_class().is_none() {
                unwrap(held, found);
            }
            found.len() < WIDTH
        });
    }
}

impl Recorder {
    #[inline(always)]
    pub fn before_attribute_store(&mut self, frame: Frame, site: &Site) {
        let Action::Attribute { owner, name, value, source } = site.action else { return };
        let (owner, value) = (frame.slot(owner as usize), self.stored_value(frame, value, source));
        if let Some(index) = self.heap.target(owner) {
            let place = if value.is_some() {
                self.heap.attribute_place(index, owner, name, &site.locations)
            } else {
                None
            };
            if !self.store(place, value) {
                self.before_unusual_attribute(index, owner, name);
            }
        } else if !owner.class().native_base().sets_attributes_like(known().object) {
            // A proxy may pass the store on, and must find the guards up.
            self.heap.raise_guards();
        }
        self.settle();
    }

    #[inline(always)]
    pub fn before_item_store(&mut self, frame: Frame, site: &Site) {
        let Action::Item { owner, key, value, source } = site.action else { return };
        let value = self.stored_value(frame, value, source);
        self.before_item(frame.slot(owner as usize), frame.slot(key as usize), value);
        self.settle();
    }

    #[inline(always)]
    pub fn before_store(&mut self, frame: Frame, site: &Site) {
        self.settle();
        let slot = |slot: u32| frame.slot(slot as usize);
        match site.action {
            Action::Name { name, global, value, source } => {
                let value = self.stored_value(frame, value, source);
                self.before_item(
                    if global { frame.globals() } else { frame.namespace() },
                    name,
                    value,
                );
            }
            Action::Cell { cell, value, source } => {
                let (cell, value) = (slot(cell), self.stored_value(frame, value, source));
                if let Some(index) = self.heap.target(cell) {
                    let place = self.heap.cell_place(index, cell);
                    if !self.store(place, value) {
                        self.begin_change(index, Operation::Attributes);
                    }
                }
            }
            Action::Slice { owner, start } => {
                let value = slot(owner - 1);
                let edit = Edit::of_slice(slot(owner), [start, start + 1].map(slot), &value);
                if self.edit(slot(owner), edit).is_none() {
                    self.before_change(slot(owner), slice_change(slot(start)), None)
                }
            }
            // Its methods are written in Python, so they are seen to run.
            Action::Use { object: Some(manager) } if is_plain_instance(slot(manager)) => {}
            Action::Use { object } => {
                self.expose([object.map_or(frame.namespace(), slot)].into_iter(), Recipient::Native)
            }
            _ => {}
        }
        self.settle();
    }

    #[inline(always)]
    fn stored_value(&mut self, frame: Frame, slot: Option<u32>, source: Source) -> Option<Obj> {
        self.settle();
        let value = slot.map(|slot| frame.slot(slot as usize));
        if let Some(value) = value.filter(|&value| source.may_have_changed(value)) {
            self.after_in_place(value, true);
        }
        value
    }

    /// An augmented assignment has had this object as its result. Stand-ins have seen what that did
    /// to it, with two exceptions.
    pub(super) fn after_in_place(&mut self, result: Obj, is_in_same_line: bool) {
        if layout().specialises_dict_merge && result.is(known().dict) {
            self.heap.merged_into(result);
        } else if self.heap.has_loans() && self.heap.is_foreign(result) {
            // A tensor, say, whose library was first imported after this code was instrumented.
            if is_in_same_line && self.stacks.top().site.follows_silent_line {
                self.heap.doubt_lent(LONGEST_RUN as u64);
            }
            self.note_unrecorded();
            self.catch_up_with_heap(false);
        }
    }

    /// Logs a store ahead of time, if its place is known.
    #[inline(always)]
    fn store(&mut self, place: Option<Place>, value: Option<Obj>) -> bool {
        let (Some(place), Some(value)) = (place, value) else { return false };
        let seen = self.heap.see(value, place.reach);
        // No snapshot may come after, since it would be taken before the store.
        self.settle();
        self.heap.store(place, seen);
        true
    }

    #[inline(never)]
    pub(super) fn begin_change(&mut self, index: Index, change: Operation) {
        self.stacks.top().pending = self.heap.begin(index, change);
        self.needs_catch_up = true;
    }

    #[inline(never)]
    fn before_unusual_attribute(&mut self, index: Index, owner: Obj, name: Obj) {
        let (base, known) = (owner.class().native_base(), known());
        if [known.object, known.class, known.module]
            .iter()
            .any(|&plain| base.sets_attributes_like(plain))
        {
            let (index, change) = self.heap.attribute_change(index, owner, name);
            self.begin_change(index, change);
        } else {
            self.expose([owner].into_iter(), Recipient::Native);
        }
    }

    #[inline(always)]
    fn before_item(&mut self, owner: Obj, key: Obj, value: Option<Obj>) {
        let place = match (self.heap.target(owner), value) {
            (Some(index), Some(value)) => self.heap.item_place(index, owner, key, value),
            _ => None,
        };
        if !self.store(place, value) {
            self.before_unusual_item(owner, key, value);
        }
    }

    #[inline(never)]
    fn before_unusual_item(&mut self, owner: Obj, key: Obj, value: Option<Obj>) {
        if let Some(value) = value.filter(|_| key.is(known().slice))
            && let [start, stop, step] = key.slice_parts()
            && step == known().none
            && self.edit(owner, Edit::of_slice(owner, [start, stop], &value)).is_some()
        {
            return;
        }
        let method = if value.is_some() { "__setitem__" } else { "__delitem__" };
        self.before_change(owner, item_change(owner, key, value.is_some()), Some(method));
    }

    /// Logs an edit of a list ahead of time, if it can.
    #[inline(always)]
    fn edit(&mut self, list: Obj, edit: Option<Edit<'_>>) -> Option<()> {
        let (edit, index) = (edit?, self.heap.target(list)?);
        self.heap.can_edit(index, list, &edit).then(|| {
            let mut values = std::mem::take(&mut self.values);
            values.extend(edit.added.iter().map(
                #[inline(always)]
                |&item| self.heap.see(item, FULL),
            ));
            self.settle();
            self.heap.splice(index, edit.start, edit.removed, &values);
            values.clear();
            (self.values, self.edited) = (values, list);
        })
    }

    /// A class body has returned the cell for `__class__`, which the interpreter fills.
    #[cold]
    pub fn before_class_is_made(&mut self, cell: Obj) {
        if self.top != Frame::NONE
            && self.stacks.top().pending.is_none()
            && let Some(index) = self.heap.find(cell)
        {
            self.begin_change(index, Operation::Attributes);
            self.heap.drain(false);
        }
    }

    /// An item of `owner` is about to be set or deleted.
    fn before_change(&mut self, owner: Obj, change: Operation, method: Option<&str>) {
        let class = owner.class();
        match self.heap.target(owner).filter(|&index| self.heap.is_container(index)) {
            // The method is seen at work, or found to be a library's.
            Some(_)
                if class.is_python_class() && method.is_some_and(|name| overrides(owner, name)) => {
            }
            Some(index) => self.begin_change(index, change),
            None if [known().object, known().list, known().dict].contains(&class.native_base()) => {
            }
            _ => self.expose([owner].into_iter(), Recipient::Native),
        }
    }

    #[inline(always)]
    pub fn before_call(&mut self, frame: Frame, site: &Site) {
        let Action::Call(call) = site.action else { return };
        self.settle();
        let (callee, receiver) = call.callee(frame);
        if self.stacks.top().before_python_call(call, callee, receiver).is_some() {
            return;
        }
        let key = Callees::key(callee);
        if site.cache.get().key != key {
            site.cache.set(Cache { key, value: self.callees.find(callee, &mut self.heap) });
        }
        let index = site.cache.get().value;
        self.stacks.top().calling = Calling::Native { callee: index, logged: false };
        if self.callees.get(index).effect != Effect::Pure {
            self.before_native_call(frame, call, callee, receiver, index);
        }
    }

    #[inline(never)]
    fn before_native_call(
        &mut self,
        frame: Frame,
        call: Call,
        callee: Obj,
        receiver: Obj,
        index: usize,
    ) {
        if self.callees.get(index).effect == Effect::Wraps {
            let [wrapper, receiver] = callee.wrapper_parts();
            let index = self.callees.find(wrapper, &mut self.heap);
            self.stacks.top().calling = Calling::Native { callee: index, logged: false };
            return self.before_native_call(frame, call, wrapper, receiver, index);
        }
        let known = known();
        let arguments = call.arguments(frame);
        let is_bound = receiver.is_null() && callee.class().inherits(known.builtin);
        let receiver = if is_bound {
            callee.builtin_self().non_null().filter(|owner| !owner.is(known.module))
        } else {
            receiver.non_null()
        };
        let mut operands = receiver.into_iter().chain(arguments.clone());
        let are_inert = !call.unpacks
            && arguments.clone().all(|argument| self.callees.is_inert(argument))
            || call.unpacks && self.unpacks_inert(arguments.clone());
        match self.callees.get(index).effect {
            Effect::Pure => {}
            Effect::Reads if are_inert => {}
            Effect::Mutates(mutation)
                if !call.unpacks
                    && (!call.has_keywords || receiver.is_some())
                    && (are_inert || !mutation.runs_arguments()) =>
            {
                if let Some(owner) = operands.next() {
                    let [first, second] = [operands.next(), operands.next()];
                    let count = usize::from(first.is_some()) + usize::from(second.is_some());
                    let arguments = [first, second].map(|argument| argument.unwrap_or(Obj::NULL));
                    let is_simple = !call.has_keywords && operands.next().is_none();
                    let edit = Edit::of_method(mutation, owner, &arguments[..count]);
                    if self.edit(owner, edit.filter(|_| is_simple)).is_none() {
                        let mutation = mutation.given(count, call.has_keywords);
                        self.before_mutation(mutation, owner, first);
                    }
                }
            }
            _ => {
                if let Some(name) = self.callees.get(index).name {
                    self.heap.log.put(Token::Native);
                    self.heap.write(name);
                    self.heap.log.producer().publish();
                    self.stacks.top().calling = Calling::Native { callee: index, logged: true };
                }
                let is_stateful =
                    !is_bound && callee.as_class().is_none() && !callee.is(known.method_descriptor);
                self.expose(operands.chain(is_stateful.then_some(callee)), Recipient::Native);
            }
        }
    }

    /// Whether the operands of `f(*arguments, **keywords)` are few and inert.
    fn unpacks_inert(&mut self, mut operands: impl Iterator<Item = Obj>) -> bool {
        let arguments = operands
            .next()
            .filter(|arguments| arguments.is(known().tuple) && arguments.size() <= 64);
        operands.all(Obj::is_null)
            && arguments.is_some_and(|arguments| {
                arguments.tuple().iter().all(|&item| self.callees.is_inert(item))
            })
    }

    #[inline(always)]
    fn before_mutation(&mut self, mutation: Mutation, owner: Obj, argument: Option<Obj>) {
        let Some(index) = self.heap.target(owner) else { return };
        self.begin_change(index, mutation.change(owner, argument));
        self.settle();
    }

    /// Logs what any operation still under way has done.
    pub fn finish_pending(&mut self) {
        for pending in self
            .stacks
            .current
            .frames
            .downwards()
            .filter_map(|activation| activation.pending.take())
        {
            self.heap.finish(pending);
        }
    }
}
