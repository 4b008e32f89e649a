//! Follows a chunk's tokens for a place in the heap, and for the content of objects.

use ttd_format::object::field;
use ttd_format::{ObjectId, Part, Step, Token};

use super::route::{Element, Located, Route, Selector};
use super::slot::Slot;
use super::tracker::{Tracker, same};
use super::{Follower, Source};
use crate::error::Result;
use crate::search::gaps::{GapCause, only};
use crate::state::ValuePlace;
use crate::store::{Chunk, Heap, Object, Outline, Value};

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
    /// The objects that the route passes through.
    holders: Vec<ObjectId>,
    /// `None` until the place has been looked for in this chunk.
    located: Option<Located>,
    /// The step from which `holders` and `located` hold.
    since: Step,
    /// The place was read whole at this step, so the step's other tokens add nothing.
    read_at: Option<Step>,
}

/// What a token does to one link of a route.
enum Effect {
    Nothing,
    Sets(Value),
    Unknown,
}

impl Follower<'_> {
    /// `holders` are those of the route at the chunk's first step.
    pub(super) fn track_tokens(
        &self,
        chunk: &Chunk,
        heap: &mut Heap,
        holders: Vec<ObjectId>,
        tracker: &mut Tracker,
    ) -> Result<()> {
        let mut slot = match self.subject.source {
            Some(Source::Place(ValuePlace::Slot { frame, slot })) => Some(Slot::new(frame, slot)),
            _ => None,
        };
        let since = chunk.steps.start;
        let mut pass =
            Pass { follower: self, chunk, heap, holders, located: None, since, read_at: None };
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
                    ) if pass.holders.contains(&object)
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
        pass.note_until(chunk.steps.end, tracker);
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
        if let Some(route) = &self.follower.route {
            if let (None, Some(before)) = (&self.located, before) {
                let located = self.locate(route, before)?;
                tracker.current = located.value.clone();
                self.located = Some(located);
            }
            if self.holders.contains(&id)
                && self.read_at != Some(now.step)
                && let Some(value) = self.value_after(now, token, route, id, tracker)?
            {
                tracker.see(now.step, now.top(), Some(id), Some(value));
            }
        }
        if !self.follower.subject.objects.contains(&id) {
            return Ok(());
        }
        if let (Token::Snapshot { .. }, Some(before)) = (token, before) {
            // Objects are written again when they wear, and when more of them is captured.
            let old = self.heap.object(timeline, id, before)?;
            if old.shallow && *old != Object::MISSING {
                tracker.notes.obstruct(GapCause::Omitted, only(before));
                return Ok(());
            } else if alike(&old, &*self.heap.object(timeline, id, now.step)?) {
                return Ok(());
            }
        }
        tracker.see(now.step, now.top(), Some(id), None);
        Ok(())
    }

    fn locate(&mut self, route: &Route, step: Step) -> Result<Located> {
        route.locate(step, &mut |id| self.heap.object(self.follower.timeline, id, step))
    }

    /// Notes what the route has rested on since it last changed.
    fn note_until(&mut self, step: Step, tracker: &mut Tracker) {
        let steps = std::mem::replace(&mut self.since, step)..step;
        tracker.notes.consult(&self.holders, &steps);
        if let Some(cause) = self.located.as_ref().and_then(|it| it.obstacle) {
            tracker.notes.obstruct(cause, steps);
        }
    }

    /// `None` if the token leaves the place alone.
    fn value_after(
        &mut self,
        now: &Outline,
        token: Token<'_>,
        route: &Route,
        id: ObjectId,
        tracker: &mut Tracker,
    ) -> Result<Option<Value>> {
        // The chunk before may have logged more for this one's first step.
        let mut is_known = now.step > self.chunk.steps.start && self.located.is_some();
        let is_clear = self.located.as_ref().is_some_and(|it| it.obstacle.is_none());
        let mut value = None;
        for (index, link) in route.links.iter().enumerate() {
            let stage = self.located.as_ref().and_then(|it| it.stages.get(index));
            let Some(stage) = stage.filter(|it| is_known && it.holders.contains(&Some(id))) else {
                continue;
            };
            let element = stage.element.filter(|element| element.object == id);
            match self.effect(now, token, &link.selector, element)? {
                Effect::Nothing => {}
                Effect::Sets(new) if is_clear && index + 1 == route.links.len() => {
                    value = Some(new);
                }
                _ => is_known = false,
            }
        }
        if is_known {
            return Ok(value);
        }
        let located = self.locate(route, now.step)?;
        let holders = located.holders();
        let obstacle = self.located.as_ref().and_then(|it| it.obstacle);
        if holders != self.holders || obstacle != located.obstacle {
            self.note_until(now.step, tracker);
        }
        let value = located.value.clone();
        (self.holders, self.located, self.read_at) = (holders, Some(located), Some(now.step));
        Ok(Some(value))
    }

    /// `element` is where the link lies in the token's object, if it does.
    fn effect(
        &mut self,
        now: &Outline,
        token: Token<'_>,
        selector: &Selector,
        element: Option<Element>,
    ) -> Result<Effect> {
        let key = match selector {
            Selector::Key(key) | Selector::Attribute(key, _) => Some(key),
            Selector::FromEnd(_) => return Ok(Effect::Unknown),
            Selector::Cell | Selector::Index(_) => None,
        };
        let is_elsewhere = match (token, element, key) {
            (Token::Set { object, part, index }, Some(element), _)
                if element == (Element { object, part, index }) =>
            {
                let value = self.chunk.resolve(self.chunk.value(now.cursor, 0)?)?;
                if value.is_bound() {
                    return Ok(Effect::Sets(value));
                }
                false
            }
            (Token::Set { part: Part::Items, index, .. }, Some(element), _) => {
                key.is_none() || index.wrapping_add(1) != element.index
            }
            (Token::Set { part: Part::Items, index, .. }, None, Some(_))
                if !index.is_multiple_of(2) =>
            {
                true
            }
            (
                Token::Set { part: Part::Items, .. } | Token::Splice { part: Part::Items, .. },
                None,
                Some(key),
            ) => {
                let (timeline, mut is_added) = (self.follower.timeline, false);
                for value in self.chunk.read(now.cursor)?.1 {
                    is_added |=
                        key.is(&value, &mut |id| self.heap.object(timeline, id, now.step))?;
                }
                !is_added
            }
            (Token::Set { part, index, .. }, Some(element), _) => {
                element.part == part && index as usize >= field::ATTRIBUTES
            }
            (Token::Splice { part, start, .. }, Some(element), _) => {
                part == element.part && start > element.index
            }
            _ => false,
        };
        Ok(if is_elsewhere { Effect::Nothing } else { Effect::Unknown })
    }
}
