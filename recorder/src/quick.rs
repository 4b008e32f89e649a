//! The usual case of each checkpoint and of a call: the frame is the top one, nothing needs
//! attention, and the values are numbers or objects that the log has.
//!
//! These neither call anything nor panic, so they need no stack frame and keep the log's cursor in
//! a register. On meeting anything else they return `None`, with nothing half done, and the
//! general code takes over.

use ttd_format::Token;

use crate::callees::{Callees, Effect};
use crate::cpython::probe::Visit;
use crate::cpython::{Frame, Obj, known};
use crate::heap::{Tag, Writer, quick::Quick};
use crate::recorder::Recorder;
use crate::site::{Action, Site, Source};
use crate::stacks::{Activation, Calling};
use crate::unit::Unit;

impl Recorder {
    /// As [`Self::pass`], unless more than `MOST` variables may have changed. Up to one needs no
    /// loop, which leaves registers to spare.
    #[inline(always)]
    pub fn pass_quickly<const MOST: usize>(&mut self, visit: Visit) -> Option<()> {
        let top = self.stacks.current.frames.top().filter(|_| !self.attention)?;
        let (frame, site, previous) = (top.frame, visit.site(), top.site);
        require(visit.is_by(frame) && previous.stores.len() <= MOST)?;
        let Quick { mut pen, sight } = self.heap.quickly()?;
        for store in previous.stores.iter().take(MOST) {
            let synced = top.shadows.get_mut(store.slot as usize).and_then(
                #[inline(always)]
                |shadow| {
                    let object = frame.slot(store.slot as usize);
                    require(shadow.tag != Tag::Long)?;
                    sight.see_then(
                        object,
                        #[inline(always)]
                        |seen| {
                            require(seen.tag != Tag::Object || !store.source.is_in_place())?;
                            shadow.log(&mut pen, store.slot, seen);
                            Some(())
                        },
                    )
                },
            );
            if synced.is_none() {
                pen.keep(0);
                return None;
            }
        }
        top.site = site;
        pen.keep_with(site.lines_after(previous).unwrap_or(&site.lines));
        Some(())
    }

    #[inline(always)]
    pub fn leave_quickly(&mut self, site: &Site) -> Option<()> {
        let top = self.stacks.current.frames.top().filter(|top| !top.serves_outside)?;
        let value = site.returned(top.frame)?;
        require(!value.is(known().cell))?;
        let Quick { mut pen, sight } = self.heap.quickly()?;
        pen.put(Token::Return { at: site.at });
        sight.see_result_then(
            value,
            #[inline(always)]
            |seen| {
                pen.write(seen);
                Some(())
            },
        )?;
        pen.keep(1);
        self.pop_returned();
        Some(())
    }

    #[inline(always)]
    pub fn before_call_quickly(&mut self, site: &Site) -> Option<()> {
        let Action::Call(call) = site.action else { return None };
        let top = self.stacks.current.frames.top()?;
        let (callee, receiver) = call.callee(top.frame);
        if top.before_python_call(call, callee, receiver).is_some() {
            return Some(());
        }
        let cache = site.cache.get();
        require(Callees::plain_key(callee)? == cache.key)?;
        require(self.callees.effect(cache.value)? == Effect::Pure)?;
        top.calling = Calling::Native { callee: cache.value, logged: false };
        Some(())
    }

    #[inline(always)]
    pub fn before_attribute_store_quickly(&mut self, site: &Site) -> Option<()> {
        let Action::Attribute { owner, value, source, .. } = site.action else { return None };
        let (owner, value) = (self.top.slot(owner as usize), self.stored_plainly(value, source)?);
        self.heap.store_attribute_quickly(owner, site, value)
    }

    #[inline(always)]
    pub fn before_item_store_quickly(&mut self, site: &Site) -> Option<()> {
        let Action::Item { owner, key, value, source } = site.action else { return None };
        let [owner, key] = [owner, key].map(|slot| self.top.slot(slot as usize));
        self.heap.store_item_quickly(owner, key, self.stored_plainly(value, source)?)
    }

    /// The value of a store, unless it may have been changed in place.
    #[inline(always)]
    fn stored_plainly(&self, slot: Option<u32>, source: Source) -> Option<Obj> {
        Some(self.top.slot(slot? as usize)).filter(|&value| !source.may_have_changed(value))
    }

    /// For a function that the top frame's checkpoint saw about to be called.
    #[inline(always)]
    pub fn enter_quickly(
        &mut self,
        caller: Frame,
        frame: Frame,
        unit: &'static Unit,
        tell_parent: impl FnOnce(&mut Activation),
    ) -> Option<()> {
        let parent = self.stacks.current.frames.top()?;
        require(!self.attention && parent.frame == caller)?;
        let Action::Call(call) = parent.site.action else { return None };
        let activation = self.stacks.spare.top()?;
        activation.start(frame, unit)?;
        (activation.id, activation.described_in) = (self.heap.log.next_frame, self.heap.log.chunk);
        (activation.caller, activation.task, activation.serves_outside) =
            (caller, Obj::NULL, false);
        let Quick { mut pen, sight } = self.heap.quickly()?;
        let count = 2 + unit.listed_slots as u32;
        pen.put(Token::Call { code: unit.id.get(), from: call.last, count });
        pen.write_namespaces(sight.see_namespace(frame.globals())?);
        let shadows = activation.shadows.get_mut(..unit.slots)?;
        let (listed, others) = shadows.split_at_mut_checked(unit.listed_slots)?;
        for (slot, shadow) in listed.iter_mut().enumerate() {
            sight.see_then(
                unit.fresh_variable(frame, slot),
                #[inline(always)]
                |seen| {
                    pen.write(seen);
                    *shadow = seen.into();
                    Some(())
                },
            )?;
        }
        others.iter_mut().for_each(|shadow| shadow.tag = Tag::Unbound);
        pen.keep(1);
        self.heap.log.next_frame.0 += 1;
        tell_parent(parent);
        self.stacks.current.frames.push(self.stacks.spare.pop()?);
        self.top = frame;
        Some(())
    }
}

#[inline(always)]
pub fn require(condition: bool) -> Option<()> {
    if !condition {
        std::hint::cold_path();
    }
    condition.then_some(())
}
