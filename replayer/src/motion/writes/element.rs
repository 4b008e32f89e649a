//! Follows a chunk's tokens for a place in the heap, and for the content of objects.

use ttd_format::object::{class, field};
use ttd_format::{ObjectId, Part, Step, Token};

use super::slot::Slot;
use super::tracker::{Tracker, same};
use super::{Follower, Source};
use crate::error::Result;
use crate::state::ValuePlace;
use crate::store::{Chunk, Heap, Object, Outline, Timeline, Value};

/// Where in an object's arrays a place lies. It holds until the array is shifted or rewritten.
#[derive(Clone, Copy, PartialEq)]
struct Element {
    object: ObjectId,
    part: Part,
    index: u32,
}

/// The objects that a place may lie in at any step.
pub(super) fn holders(timeline: &Timeline, place: &ValuePlace) -> Result<Vec<ObjectId>> {
    Ok(match *place {
        ValuePlace::Slot { .. } => Vec::new(),
        ValuePlace::Cell(id)
        | ValuePlace::Key { dict: id, .. }
        | ValuePlace::Index { sequence: id, .. } => {
            vec![id]
        }
        ValuePlace::Attribute { object, .. } => {
            let last = Heap::default().object(timeline, object, timeline.last_step())?;
            [object].into_iter().chain(last.field(field::DICT).as_object()).collect()
        }
    })
}

/// The place's element and value at a step.
fn locate(
    place: &ValuePlace,
    mut object: impl FnMut(ObjectId) -> Result<std::sync::Arc<Object>>,
) -> Result<(Option<Element>, Value)> {
    let at = |id, object: &Object, part, index: usize| {
        let value = if part == Part::Fields { object.field(index) } else { object.item(index) };
        (Some(Element { object: id, part, index: index as u32 }), value.clone())
    };
    let entry = |id, dict: &Object, key: &Value| {
        let found = dict.numbered_entries().find(|(_, held, _)| *held == key);
        found.map_or_default(|(index, ..)| at(id, dict, Part::Items, index as usize + 1))
    };
    Ok(match *place {
        ValuePlace::Slot { .. } => Default::default(),
        ValuePlace::Cell(id) => at(id, &*object(id)?, Part::Fields, field::VALUE),
        ValuePlace::Index { sequence, index } => {
            at(sequence, &*object(sequence)?, Part::Items, index)
        }
        ValuePlace::Key { dict, ref key } => entry(dict, &*object(dict)?, key),
        ValuePlace::Attribute { object: id, ref name } => {
            let (owner, key) = (object(id)?, Value::Str(name.as_bytes().into()));
            let class = owner.field(field::CLASS).as_object().map(&mut object).transpose()?;
            let own = class
                .and_then(|class| class.items.iter().skip(class::NAMES).position(|it| *it == key))
                .map(|position| at(id, &owner, Part::Fields, field::ATTRIBUTES + position));
            match (own, owner.field(field::DICT).as_object()) {
                (Some(own), dict) if own.1.is_bound() || dict.is_none() => own,
                (_, Some(dict)) => entry(dict, &*object(dict)?, &key),
                _ => Default::default(),
            }
        }
    })
}

/// Whether two states of an object read alike.
fn alike(one: &Object, other: &Object) -> bool {
    let fields = 0..one.fields.len().max(other.fields.len());
    let [mut ours, mut theirs] = [one, other].map(|it| it.items.iter().filter(|it| it.is_bound()));
    fields.into_iter().all(|index| same(one.field(index), other.field(index)))
        && ours.all(|item| theirs.next().is_some_and(|theirs| same(item, theirs)))
        && theirs.next().is_none()
}

struct Pass<'a> {
    follower: &'a Follower<'a>,
    chunk: &'a Chunk,
    heap: &'a mut Heap,
    place: Option<&'a ValuePlace>,
    /// `None` until the place has been looked for in this chunk.
    element: Option<Option<Element>>,
    /// The place was read whole at this step, so the step's other tokens add nothing.
    read_at: Option<Step>,
}

impl Follower<'_> {
    pub(super) fn track_tokens(
        &self,
        chunk: &Chunk,
        heap: &mut Heap,
        tracker: &mut Tracker,
    ) -> Result<()> {
        let (mut slot, place) = match &self.subject.source {
            Some(Source::Place(ValuePlace::Slot { frame, slot })) => {
                (Some(Slot::new(*frame, *slot)), None)
            }
            Some(Source::Place(place)) => (None, Some(place)),
            _ => (None, None),
        };
        let mut pass = Pass { follower: self, chunk, heap, place, element: None, read_at: None };
        let mut outcome = Ok(());
        chunk.outline(
            #[inline(always)]
            |now, token| {
                let result = match (token, &mut slot) {
                    (
                        Token::Set { object, .. }
                        | Token::Splice { object, .. }
                        | Token::Snapshot { object, .. },
                        _,
                    ) if self.holders.contains(&object)
                        || self.subject.objects.contains(&object) =>
                    {
                        pass.touch(now, token, object, tracker)
                    }
                    (_, Some(slot)) if slot.is_touched(now, token) => {
                        slot.apply(chunk, now, token, tracker)
                    }
                    _ => return,
                };
                if outcome.is_ok() {
                    outcome = result;
                }
            },
        )?;
        outcome
    }
}

impl Pass<'_> {
    fn touch(
        &mut self,
        now: &Outline,
        token: Token<'_>,
        id: ObjectId,
        tracker: &mut Tracker,
    ) -> Result<()> {
        let timeline = self.follower.timeline;
        if now.step > timeline.last_step() {
            return Ok(());
        }
        let before = (now.step > timeline.steps().start).then(|| Step(now.step.0 - 1));
        if let Some(place) = self.place {
            if let (None, Some(before)) = (self.element, before) {
                let (element, value) = locate(place, |id| self.heap.object(timeline, id, before))?;
                (self.element, tracker.current) = (Some(element), value);
            }
            if self.follower.holders.contains(&id) && self.read_at != Some(now.step) {
                let value = self.value_after(now, token, place, id)?;
                value
                    .into_iter()
                    .for_each(|it| tracker.see(now.step, now.top(), Some(id), Some(it)));
            }
        }
        if !self.follower.subject.objects.contains(&id) {
            return Ok(());
        }
        if let (Token::Snapshot { .. }, Some(before)) = (token, before) {
            // Objects are written again when they wear, and when more of them is captured.
            let old = self.heap.object(timeline, id, before)?;
            let is_filled_in = old.shallow && *old != Object::MISSING;
            if is_filled_in || alike(&old, &*self.heap.object(timeline, id, now.step)?) {
                return Ok(());
            }
        }
        tracker.see(now.step, now.top(), Some(id), None);
        Ok(())
    }

    /// `None` if the token leaves the place alone.
    fn value_after(
        &mut self,
        now: &Outline,
        token: Token<'_>,
        place: &ValuePlace,
        id: ObjectId,
    ) -> Result<Option<Value>> {
        let is_keyed = matches!(place, ValuePlace::Key { .. } | ValuePlace::Attribute { .. });
        let is_elsewhere = match (token, self.element.flatten()) {
            (Token::Set { object, part, index }, Some(element))
                if element == (Element { object, part, index }) =>
            {
                let value = self.chunk.resolve(self.chunk.value(now.cursor, 0)?)?;
                if value.is_bound() {
                    return Ok(Some(value));
                }
                false
            }
            (Token::Set { part: Part::Items, index, .. }, element) => match element {
                Some(element) => !is_keyed || index.wrapping_add(1) != element.index,
                None => is_keyed && !index.is_multiple_of(2),
            },
            (Token::Set { part, index, .. }, Some(element)) => {
                element.part == part && index as usize >= field::ATTRIBUTES
            }
            (Token::Splice { part, start, .. }, Some(element)) => {
                (id, part) == (element.object, element.part) && start > element.index
            }
            (Token::Splice { .. }, None) => match place {
                ValuePlace::Key { key, .. } => !self.chunk.read(now.cursor)?.1.contains(key),
                _ => false,
            },
            _ => false,
        };
        if is_elsewhere {
            return Ok(None);
        }
        let timeline = self.follower.timeline;
        let (element, value) = locate(place, |id| self.heap.object(timeline, id, now.step))?;
        (self.element, self.read_at) = (Some(element), Some(now.step));
        Ok(Some(value))
    }
}
