//! The heap's share of the quick way: values and stores that need no more than a lookup.

use std::cell::Cell;

use ttd_format::object::{Kind, field};
use ttd_format::{CodeId, Part, Prepared, Token};

use super::addresses::Addresses;
use super::audit::Audit;
use super::fingerprint::hash;
use super::long_text::SHORT;
use super::place::list_position;
use super::{Entries, Entry, FULL, Heap, Limits, Seen, Tag, Writer};
use crate::cpython::{Obj, Storage, known};
use crate::instrument::caches::{CallPrefix, Location, Locations};
use crate::log::{BurstWriter, Texts};
use crate::sys::hint::require;

pub struct QuickAccess<'a> {
    pub writer: BurstWriter<'a>,
    pub reader: QuickReader<'a>,
}

/// The values that an attempt is ready for. Each further kind takes registers, which cost to save.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Scalars,
    WithObjects,
    WithTexts,
}

pub struct QuickReader<'a> {
    addresses: &'a Addresses,
    entries: &'a mut Entries,
    epoch: u32,
    too_large_to_notice: &'a usize,
    texts: &'a Texts,
    limits: &'a Limits,
    scope: Scope,
}

impl QuickReader<'_> {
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
        require(self.scope != Scope::Scalars)?;
        if object.is(known().str) {
            require(self.scope == Scope::WithTexts)?;
            return then(self.see_text(object)?);
        }
        let entry = self.entry(object)?;
        require(is_fit(entry))?;
        then(Seen::plain(Tag::Object, entry.id.0))
    }

    /// As [`Heap::see_afresh`]. `then` is compiled once for each type, so need not ask which.
    #[inline(always)]
    pub fn see_then(&self, object: Obj, then: impl FnMut(Seen) -> Option<()>) -> Option<()> {
        let is_fit = |entry: &Entry| {
            entry.epoch == self.epoch || {
                std::hint::cold_path();
                entry.flags.frozen || entry.size() >= *self.too_large_to_notice
            }
        };
        self.see_if(object, is_fit, then)
    }

    /// The same for [`Heap::see`].
    #[inline(always)]
    fn see_result_then(&self, object: Obj, then: impl FnMut(Seen) -> Option<()>) -> Option<()> {
        self.see_if(object, |_| true, then)
    }

    #[inline(always)]
    fn see_result(&self, object: Obj) -> Option<Seen> {
        let mut result = Seen::UNBOUND;
        self.see_result_then(
            object,
            #[inline(always)]
            |seen| {
                result = seen;
                Some(())
            },
        )?;
        Some(result)
    }

    /// A short `str` that the chunk has already.
    #[inline(always)]
    fn see_text(&self, object: Obj) -> Option<Seen> {
        let text = object.chars();
        require(text.data.len() <= SHORT.min(self.limits.text))?;
        let word = hash(text);
        Some(Seen { block: self.texts.get(word)?.0, ..Seen::plain(Tag::Str, word) })
    }

    #[inline(always)]
    pub fn is_current(&self, call_prefix: &CallPrefix, globals: Obj) -> bool {
        call_prefix.is_current(self.entries, globals)
    }
}

impl CallPrefix {
    #[inline(always)]
    fn is_current(&self, entries: &Entries, globals: Obj) -> bool {
        let entry = entries.0.get(self.globals_index as usize);
        entry.is_some_and(|entry| entry.object == globals && entry.id == self.globals_id)
    }
}

impl Heap {
    /// `None` if the log needs more room or a new chunk.
    #[inline(always)]
    pub fn quickly(&mut self, scope: Scope) -> Option<QuickAccess<'_>> {
        debug_assert!(!self.has_queue());
        let (writer, texts) = self.log.burst()?;
        let Self { addresses, entries, limits, audit: Audit { too_large_to_notice, .. }, .. } =
            self;
        let reader = QuickReader {
            addresses,
            entries,
            epoch: self.epoch,
            too_large_to_notice,
            texts,
            limits,
            scope,
        };
        Some(QuickAccess { writer, reader })
    }

    /// Readies `call_prefix` for more calls like one that has listed `count` values.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        call_prefix: &Cell<CallPrefix>,
        code: CodeId,
        count: u32,
        globals: Obj,
    ) {
        if !call_prefix.get().is_current(&self.entries, globals)
            && let Some(index) = self.find(globals)
            && let Some(tokens) = Prepared::rest_of_call(code, count, self.entries[index].id)
        {
            let globals_id = self.entries[index].id;
            call_prefix.set(CallPrefix { globals_index: index.0, globals_id, tokens });
        }
    }

    /// Logs an instance of the program's own that is new and has no attributes yet, as it is when
    /// `__init__` gets it.
    pub fn adopt_blank(&mut self, object: Obj) -> Option<()> {
        let class = object.non_null()?.class();
        let class_entry = &self.entries[self.addresses.get(class.object().address())?];
        let (class_id, shape) = (class_entry.id, self.shapes.get(class_entry.shape)?);
        require(shape.makes_plain_instances() && !self.knows(object))?;
        require(shape.members.iter().all(|member| member.of(object).is_null()))?;
        let keys = match object.storage() {
            Storage::Nowhere => 0,
            Storage::Dict(_) => return None,
            Storage::Inline(values) => {
                let keys = class.shared_keys()?.count();
                require(
                    keys <= shape.named_keys && (0..keys).all(|slot| values.get(slot).is_null()),
                )?;
                keys
            }
        };
        let unset = field::ATTRIBUTES - 1 + shape.members.len() + keys;
        let index = self.add_unqueued(object, Kind::Instance, FULL);
        let (entry, class) = (&mut self.entries[index], Seen::plain(Tag::Object, class_id.0));
        entry.elements.fill([class.fingerprint()].into_iter(), 1, unset);
        (entry.chunk, entry.replay_cost) = (self.log.chunk, 0);
        entry.flags.comparable = true;
        let (object, kind) = (entry.id, entry.kind);
        self.audit.resize(0, 1 + unset);
        self.vouch_for(index);
        self.log.put(Token::Snapshot { object, kind, shallow: false, fields: 1, items: 0 });
        self.write(class);
        Some(())
    }

    #[inline(always)]
    pub fn step_quickly(&mut self, step: Token<'_>, value: Obj, scope: Scope) -> Option<()> {
        let QuickAccess { mut writer, reader } = self.quickly(scope)?;
        writer.put(step);
        reader.see_result_then(
            value,
            #[inline(always)]
            |seen| {
                writer.write(seen);
                Some(())
            },
        )?;
        writer.keep(1);
        Some(())
    }

    #[inline(always)]
    pub fn append_quickly(&mut self, list: Obj, item: Obj) -> Option<()> {
        let (chunk, limit) = (self.log.chunk, self.limits.items);
        let QuickAccess { mut writer, reader } = self.quickly(Scope::WithTexts)?;
        let seen = reader.see_result(item)?;
        let entry = reader.entries.0.get_mut(reader.addresses.get(list.address())?.0 as usize)?;
        require(entry.reach == FULL && entry.can_grow(list, 1, limit) && entry.chunk == chunk)?;
        entry.elements.push_in_place(seen.fingerprint())?;
        let (object, start) = (entry.id, list.size() as u32);
        writer.put(Token::Splice { object, part: Part::Items, start, removed: 0, count: 1 });
        writer.write(seen);
        writer.keep(0);
        entry.replay_cost = entry.replay_cost.saturating_add(2);
        self.audit.resize(0, 1);
        Some(())
    }

    #[inline(always)]
    pub fn store_attribute_quickly(
        &mut self,
        owner: Obj,
        locations: &Locations,
        value: Obj,
        scope: Scope,
    ) -> Option<()> {
        let location = Location::cached(locations, owner.class())?;
        require(location.reach == FULL)?;
        let old = location.value_in(owner)?;
        self.store_quickly(
            owner,
            Part::Fields,
            value,
            scope,
            #[inline(always)]
            |_| Some((location.position(), old)),
        )
    }

    #[inline(always)]
    pub fn store_item_quickly(
        &mut self,
        owner: Obj,
        key: Obj,
        value: Obj,
        scope: Scope,
    ) -> Option<()> {
        require(owner.is(known().list) && key.is(known().int))?;
        self.store_quickly(
            owner,
            Part::Items,
            value,
            scope,
            #[inline(always)]
            |entry| {
                let position = list_position(owner, key, entry.elements.items().len())?;
                Some((position, *owner.list().get(position)?))
            },
        )
    }

    /// `locate` gives the position, and what is there now.
    #[inline(always)]
    fn store_quickly(
        &mut self,
        owner: Obj,
        part: Part,
        value: Obj,
        scope: Scope,
        locate: impl FnOnce(&Entry) -> Option<(usize, Obj)>,
    ) -> Option<()> {
        let chunk = self.log.chunk;
        let QuickAccess { mut writer, reader } = self.quickly(scope)?;
        let index = reader.addresses.get(owner.address())?.0 as usize;
        let entry = reader.entries.0.get(index)?;
        require(entry.reach == FULL && entry.chunk == chunk && !entry.flags.suspect)?;
        let (position, old) = locate(entry)?;
        let logged = entry.elements.get(part, position)?;
        if entry.epoch != reader.epoch {
            std::hint::cold_path();
            require(reader.see_result(old)?.fingerprint() == logged)?;
        }
        writer.put(Token::Set { object: entry.id, part, index: position as u32 });
        let mut fingerprint = 0;
        reader.see_result_then(
            value,
            #[inline(always)]
            |seen| {
                writer.write(seen);
                fingerprint = seen.fingerprint();
                Some(())
            },
        )?;
        if fingerprint != logged {
            let entry = reader.entries.0.get_mut(index)?;
            *entry.elements.get_mut(part, position)? = fingerprint;
            entry.replay_cost = entry.replay_cost.saturating_add(1);
            writer.keep(0);
        }
        Some(())
    }
}
