//! The usual case of each checkpoint and of a call: the frame is the top one, the log has nothing
//! to catch up with, and the values are scalars, or texts and objects that the log has.
//!
//! These neither run Python nor panic, so they need no guard, and they keep the log's cursor in a
//! register. On meeting anything else they return `None`, with nothing half done, and the
//! general code takes over.

use ttd_format::Token;

use super::calls::Calling;
use crate::heap::callees::{Callees, Effect, Mutation};
use crate::sys::hint::{reload, require};

use super::linked_stack::Node;
use super::recorder::Recorder;
use super::stacks::Activation;
use crate::cpython::{CodeObj, Frame, Obj, known};
use crate::heap::{
    Heap, Tag, Writer,
    by_lookup::{QuickAccess, Scope},
};
use crate::instrument::site::{Action, Site, Source};
use crate::instrument::unit::Unit;
use crate::log::{BurstWriter, MOST_VALUES};

/// A frame's arrival at a checkpoint.
pub trait Visit: Copy {
    fn site(self) -> &'static Site;

    /// Whether `frame` is known to be the visitor, which is quicker to ask than [`Self::frame`].
    fn is_by(self, frame: Frame) -> bool;

    fn frame(self) -> Frame;
}

/// What a checkpoint can have to log of the way to it. Each is compiled apart.
pub type Before = u8;
pub const NOTHING: Before = 0;
pub const LINES: Before = 1;
/// One needs no loop, which leaves registers to spare.
pub const ONE_STORE: Before = 2;
pub const STORES: Before = 3;

impl Recorder {
    /// As [`Self::pass`].
    #[inline(always)]
    pub fn pass_quickly<const BEFORE: Before>(
        &mut self,
        visit: impl Visit,
        publishes: bool,
        scope: Scope,
    ) -> Option<()> {
        let top = self.stacks.current.frames.top().filter(|_| !self.needs_catch_up)?;
        require(visit.is_by(top.frame))?;
        let (site, previous) = (visit.site(), top.site);
        if BEFORE == NOTHING {
            top.site = site;
            return Some(());
        }
        let writer = top.sync_quickly::<BEFORE>(&mut self.heap, scope)?;
        top.site = site;
        writer.keep_with(site.lines_after(previous), publishes);
        Some(())
    }

    /// Whether only a value can have stopped an attempt.
    pub fn is_quick_way_open(&mut self) -> bool {
        !self.needs_catch_up && self.heap.log.burst().is_some()
    }

    /// A generator that `caller` ran has stopped, with null if it raised.
    #[inline(always)]
    pub fn stop_generator_quickly(
        &mut self,
        caller: Frame,
        frame: Frame,
        result: Obj,
    ) -> Option<()> {
        // A return has had its checkpoint.
        if self.top == caller && !self.stacks.is_parked(frame) {
            return Some(());
        }
        self.yield_quickly(frame, result.non_null()?)
    }

    /// The top frame has yielded `value`.
    #[inline(always)]
    fn yield_quickly(&mut self, frame: Frame, value: Obj) -> Option<()> {
        let top = self.stacks.current.frames.top().filter(|top| top.frame == frame)?;
        require(!self.needs_catch_up && !top.serves_outside)?;
        require(top.unit.flags & CodeObj::ASYNC_GENERATOR == 0)?;
        let instruction = top.instruction();
        let writer = top.sync_quickly::<STORES>(&mut self.heap, Scope::WithTexts)?;
        match top.silent_lines(instruction) {
            Some((site, lines)) => {
                top.site = site;
                writer.keep_with(lines, false);
            }
            None => writer.keep(0),
        }
        self.heap.step_quickly(
            Token::Yield { at: top.unit.origin(instruction) },
            value,
            Scope::WithTexts,
        )?;
        self.pop_suspended();
        Some(())
    }

    #[inline(always)]
    pub fn leave_quickly(&mut self, site: &Site, scope: Scope) -> Option<()> {
        let top = self.stacks.current.frames.top().filter(|top| !top.serves_outside)?;
        let value = site.returned(top.frame)?;
        require(!value.is(known().cell))?;
        self.heap.step_quickly(Token::Return { at: site.at }, value, scope)?;
        self.pop_returned();
        Some(())
    }

    #[inline(always)]
    pub fn before_call_quickly(&mut self, site: &Site, _: Scope) -> Option<()> {
        let Action::Call(call) = site.action else { return None };
        let top = self.stacks.current.frames.top()?;
        let (callee, receiver) = call.callee(top.frame);
        top.inline_again(callee, receiver)
            .or_else(|| self.before_other_call(site, callee, receiver))
    }

    /// Apart, so that inlined calls do not pay for its registers.
    #[inline(never)]
    fn before_other_call(&mut self, site: &Site, callee: Obj, receiver: Obj) -> Option<()> {
        let Action::Call(call) = site.action else { return None };
        self.heap.log.producer().publish();
        let top = self.stacks.current.frames.top()?;
        if top.before_python_call(call, callee, receiver).is_some()
            || top.inline_initialiser(call, callee, receiver).is_some()
        {
            return Some(());
        }
        let cache = site.cache.get();
        require(Callees::plain_key(callee)? == cache.key)?;
        top.calling = Calling::Native { callee: cache.value, logged: false };
        let frame = top.frame;
        match self.callees.effect(cache.value)? {
            Effect::Pure => Some(()),
            Effect::Reads => {
                require(!call.unpacks && call.arguments(frame).all(Callees::is_passive))
            }
            Effect::Mutates(Mutation::ListAppend) => {
                require(call.is_positional() && call.operands == 3 && !receiver.is_null())?;
                require(receiver.is_any_list())?;
                append(&mut self.heap, receiver, frame.slot(call.first as usize + 2))?;
                self.edited = receiver;
                Some(())
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn before_attribute_store_quickly(&mut self, site: &Site, scope: Scope) -> Option<()> {
        let Action::Attribute { owner, value, source, .. } = site.action else { return None };
        let (owner, value) = (self.top.slot(owner as usize), self.stored_plainly(value, source)?);
        self.heap.store_attribute_quickly(owner, &site.locations, value, scope)
    }

    #[inline(always)]
    pub fn before_item_store_quickly(&mut self, site: &Site, scope: Scope) -> Option<()> {
        let Action::Item { owner, key, value, source } = site.action else { return None };
        let [owner, key] = [owner, key].map(|slot| self.top.slot(slot as usize));
        self.heap.store_item_quickly(owner, key, self.stored_plainly(value, source)?, scope)
    }

    /// The value of a store, unless it may have been changed in place.
    #[inline(always)]
    fn stored_plainly(&self, slot: Option<u32>, source: Source) -> Option<Obj> {
        Some(self.top.slot(slot? as usize)).filter(|&value| !source.may_have_changed(value))
    }

    /// Where the top frame is, if it is `caller` and the log needs no more of it before `frame` runs.
    #[inline(always)]
    pub fn approach_quickly(&mut self, caller: Frame, frame: Frame) -> Option<u32> {
        let parent = self.stacks.current.frames.top()?;
        require(!self.needs_catch_up && parent.frame == caller)?;
        let instruction = parent.instruction();
        let position = parent.unit.origin(instruction);
        require(
            parent.silent_lines(instruction).is_none() && !parent.may_have_stored(frame, position),
        )?;
        if let Calling::Native { callee, logged } = parent.calling {
            require(
                logged == (self.callees.is_named(callee)? && parent.call_at(position).is_some()),
            )?;
        }
        Some(position)
    }

    /// The same for a function that the top frame's checkpoint has let the interpreter inline.
    #[inline(always)]
    pub fn approach_inlined(&mut self) -> Option<u32> {
        let parent = self.stacks.current.frames.top().filter(|_| !self.needs_catch_up)?;
        if let Action::Call(call) = parent.site.action { Some(call.last) } else { None }
    }

    /// The top frame, which is at `from`, calls a function or starts a generator.
    #[inline(always)]
    pub fn call_quickly(
        &mut self,
        frame: Frame,
        unit: &'static Unit,
        from: u32,
        is_fresh: bool,
        scope: Scope,
    ) -> Option<()> {
        let activation = self.stacks.spare.top()?;
        let count = if is_fresh { unit.listed_slots } else { unit.slots };
        let shadows = activation.shadows.get_mut(..unit.slots)?;
        let (listed, others) = shadows.split_at_mut_checked(count)?;
        others.iter_mut().for_each(|shadow| shadow.tag = Tag::Unbound);
        let QuickAccess { mut writer, reader } = self.heap.quickly(scope)?;
        let call_prefix = unit.call_prefix.get();
        require(reader.is_current(&call_prefix, frame.globals()))?;
        writer.encoder.prepared_call(from, &call_prefix.tokens);
        for (slot, shadow) in listed.iter_mut().enumerate() {
            reload();
            let object = if is_fresh { unit.fresh_variable(frame, slot) } else { frame.slot(slot) };
            reader.see_then(
                object,
                #[inline(always)]
                |seen| {
                    writer.write(seen);
                    *shadow = seen.into();
                    Some(())
                },
            )?;
        }
        activation.start(frame, unit)?;
        writer.keep(1);
        (activation.id, activation.described_in) = (self.heap.log.next_frame, self.heap.log.chunk);
        self.heap.log.next_frame.0 += 1;
        let node = self.stacks.spare.pop()?;
        self.push_quickly(node);
        Some(())
    }

    /// The top frame, which is at `from`, starts or resumes a generator.
    #[inline(always)]
    pub fn resume_quickly(&mut self, frame: Frame, unit: &'static Unit, from: u32) -> Option<()> {
        let at = unit.origin(frame.instruction_in(unit.copy));
        if at <= unit.entry {
            require(unit.slots <= MOST_VALUES && unit.flags & CodeObj::OPTIMIZED != 0)?;
            return self.call_quickly(frame, unit, from, false, Scope::WithTexts);
        }
        let chunk = self.heap.log.chunk;
        let mut writer =
            self.heap.quickly(Scope::WithObjects).filter(|_| !frame.is_exposed())?.writer;
        let node = self.stacks.suspended.take_if(frame, |activation| {
            std::ptr::eq(activation.unit, unit) && activation.described_in == chunk
        })?;
        writer.put(Token::Resume { frame: node.value.id, from, at });
        writer.keep(1);
        self.push_quickly(node);
        Some(())
    }

    #[inline(always)]
    fn push_quickly(&mut self, mut node: Box<Node<Activation>>) {
        let activation = &mut node.value;
        (activation.caller, activation.task, activation.serves_outside) =
            (self.top, Obj::NULL, false);
        self.top = activation.frame;
        self.stacks.current.frames.push(node);
    }
}

/// Apart, so that pure calls do not pay for its registers.
#[inline(never)]
fn append(heap: &mut Heap, list: Obj, item: Obj) -> Option<()> {
    heap.append_quickly(list, item)
}

impl Activation {
    /// Writes the variables that have changed. The caller keeps that.
    #[inline(always)]
    fn sync_quickly<'a, const BEFORE: Before>(
        &mut self,
        heap: &'a mut Heap,
        scope: Scope,
    ) -> Option<BurstWriter<'a>> {
        let most = [0, 0, 1, MOST_VALUES][usize::from(BEFORE)];
        require(self.site.stores.len() <= most)?;
        let QuickAccess { mut writer, reader } = heap.quickly(scope)?;
        let frame = self.frame;
        for store in self.site.stores.iter().take(most) {
            reload();
            let synced = self.shadows.get_mut(store.slot as usize).and_then(
                #[inline(always)]
                |shadow| {
                    require(shadow.tag != Tag::Long)?;
                    reader.see_then(
                        frame.slot(store.slot as usize),
                        #[inline(always)]
                        |seen| {
                            require(seen.tag != Tag::Object || !store.source.is_in_place())?;
                            shadow.log(&mut writer, store.slot, seen);
                            Some(())
                        },
                    )
                },
            );
            if synced.is_none() {
                writer.keep(0);
                return None;
            }
        }
        Some(writer)
    }
}
