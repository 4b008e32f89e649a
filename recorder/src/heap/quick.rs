//! The heap's share of [`crate::quick`]: values and stores that need no more than a lookup.

use ttd_format::{ObjectId, Part, Token, Value};

use super::addresses::Addresses;
use super::place::{Location, list_position};
use super::{Entries, Entry, FULL, Heap, Seen, Tag, Writer};
use crate::cpython::{Obj, Storage, known};
use crate::log::Pen;
use crate::quick::require;
use crate::site::Site;

pub struct Quick<'a> {
    pub pen: Pen<'a>,
    pub sight: Sight<'a>,
}

pub struct Sight<'a> {
    addresses: &'a Addresses,
    entries: &'a mut Entries,
    epoch: u32,
}

impl Sight<'_> {
    /// The entry of an object that is fully captured.
    #[inline(always)]
    fn entry(&self, object: Obj) -> Option<&Entry> {
        let entry = self.entries.0.get(self.addresses.get(object.address())?.0 as usize)?;
        require(entry.reach == FULL && !entry.flags.refillable).map(|()| entry)
    }

    #[inline(always)]
    fn see_if(
        &self,
        object: Obj,
        is_fit: impl FnOnce(&Entry) -> bool,
        mut then: impl FnMut(Seen) -> Option<()>,
    ) -> Option<()> {
        if let Some(outcome) = Seen::scalar_then(object, &mut then) {
            return outcome;
        }
        let entry = self.entry(object)?;
        require(is_fit(entry))?;
        then(Seen::plain(Tag::Object, entry.id.0))
    }

    /// As [`Heap::see_afresh`]. `then` is compiled once for each type, so need not ask which.
    #[inline(always)]
    pub fn see_then(&self, object: Obj, then: impl FnMut(Seen) -> Option<()>) -> Option<()> {
        self.see_if(object, |entry| entry.epoch == self.epoch, then)
    }

    /// The same for [`Heap::see`].
    #[inline(always)]
    pub fn see_result_then(&self, object: Obj, then: impl FnMut(Seen) -> Option<()>) -> Option<()> {
        self.see_if(object, |_| true, then)
    }

    #[inline(always)]
    pub fn see_namespace(&self, namespace: Obj) -> Option<ObjectId> {
        self.entry(namespace).map(|entry| entry.id)
    }
}

impl Pen<'_> {
    /// The first two values of a function's frame.
    #[inline(always)]
    pub fn write_namespaces(&mut self, globals: ObjectId) {
        self.encoder.value(Value::Object(globals));
        self.encoder.value(Value::Unbound);
    }
}

impl Heap {
    /// `None` if the log needs more room or a new chunk.
    #[inline(always)]
    pub fn quickly(&mut self) -> Option<Quick<'_>> {
        debug_assert!(!self.has_queue());
        let sight =
            Sight { addresses: &self.addresses, entries: &mut self.entries, epoch: self.epoch };
        Some(Quick { pen: self.log.pen()?, sight })
    }

    #[inline(always)]
    pub fn store_attribute_quickly(&mut self, owner: Obj, site: &Site, value: Obj) -> Option<()> {
        let Location { position, members, reach } = Location::cached(site, owner.class())?;
        if let Some(slot) = Location::key_slot(position, members) {
            require(
                matches!(owner.storage(), Storage::Inline(values) if values.has_room_for(slot)),
            )?;
        }
        require(reach == FULL)?;
        self.store_quickly(owner, Part::Fields, value, |_| Some(position))
    }

    #[inline(always)]
    pub fn store_item_quickly(&mut self, owner: Obj, key: Obj, value: Obj) -> Option<()> {
        require(owner.is(known().list) && key.is(known().int))?;
        self.store_quickly(
            owner,
            Part::Items,
            value,
            #[inline(always)]
            |entry| list_position(owner, key, entry.elements.items().len()),
        )
    }

    #[inline(always)]
    fn store_quickly(
        &mut self,
        owner: Obj,
        part: Part,
        value: Obj,
        locate: impl FnOnce(&Entry) -> Option<usize>,
    ) -> Option<()> {
        let chunk = self.log.chunk;
        let Quick { mut pen, sight } = self.quickly()?;
        let mut seen = Seen::UNBOUND;
        sight.see_result_then(
            value,
            #[inline(always)]
            |value| {
                seen = value;
                Some(())
            },
        )?;
        let entry = sight.entries.0.get_mut(sight.addresses.get(owner.address())?.0 as usize)?;
        require(entry.reach == FULL && entry.is_trusted(sight.epoch) && entry.chunk == chunk)?;
        let position = locate(entry)?;
        let logged = entry.elements.get_mut(part, position)?;
        if std::mem::replace(logged, seen.fingerprint()) != seen.fingerprint() {
            pen.put(Token::Set { object: entry.id, part, index: position as u32 });
            pen.write(seen);
            pen.keep(0);
            entry.wear = entry.wear.saturating_add(1);
        }
        Some(())
    }
}
