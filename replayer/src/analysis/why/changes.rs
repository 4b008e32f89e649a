//! The last change of a place or an object, with the frame that made it.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use ttd_format::{CodeId, FrameId, ObjectId, Step};

use super::Chain;
use super::moment::moved;
use super::sought::Accessor;
use crate::error::Result;
use crate::motion::writes::{self, Subject};
use crate::search::Direction::{Backward, Forward};
use crate::state::{State, ValuePlace};
use crate::store::Object;

pub struct LastWrite {
    /// The first step that shows it.
    pub seen: Rc<State>,
    pub frame: FrameId,
}

pub struct LastChange {
    /// The first step that shows it, or that shows its owner.
    pub step: Step,
    /// `None` if the owner was first seen as it is.
    pub write: Option<LastWrite>,
    pub line: Option<(CodeId, u32)>,
    /// The object that changed, unless it was a frame's slot.
    pub object: Option<ObjectId>,
}

impl Chain<'_> {
    pub(super) fn last_change_of(&self, state: &State, place: &ValuePlace) -> Result<LastChange> {
        let owner = Accessor::at(place).and_then(|(owner, _)| owner.as_object());
        let state =
            if matches!(place, ValuePlace::Slot { .. }) { state } else { heap_state(state) };
        self.last(state, &Subject::place(place.clone()), owner)
    }

    /// The last change to any of `objects`, which make up the object `id`.
    pub(super) fn last_content_change(
        &self,
        state: &State,
        id: ObjectId,
        objects: FxHashSet<ObjectId>,
    ) -> Result<LastChange> {
        let (mut state, mut subject) =
            (Rc::new(heap_state(state).fork()), Subject::objects(objects));
        loop {
            let change = self.last(&state, &subject, Some(id))?;
            let (Some(write), Some(changed)) = (&change.write, change.object) else {
                return Ok(change);
            };
            // An object that comes into the trace has not changed, though its holder may have.
            let before = moved(&write.seen, Step(change.step.0 - 1))?;
            if *before.object(changed)? != Object::MISSING {
                return Ok(change);
            }
            let count = subject.objects.len();
            for inner in std::mem::take(&mut subject.objects) {
                subject
                    .objects
                    .extend((*before.object(inner)? != Object::MISSING).then_some(inner));
            }
            if subject.objects.len() == count {
                return Ok(change);
            }
            state = Rc::clone(&write.seen);
        }
    }

    fn last(
        &self,
        state: &State,
        subject: &Subject,
        owner: Option<ObjectId>,
    ) -> Result<LastChange> {
        let start = state.timeline().steps().start;
        let unchanged = |step| Ok(LastChange { step, write: None, line: None, object: None });
        let Some(write) = writes::nearest(state, Backward, subject, self.progress)? else {
            return unchanged(start);
        };
        if let Some(owner) = owner
            && (write.visible <= start
                || *moved(state, Step(write.visible.0 - 1))?.object(owner)? == Object::MISSING)
        {
            return unchanged(write.visible);
        }
        let by = moved(state, write.line)?;
        Ok(LastChange {
            step: write.visible,
            write: Some(LastWrite { seen: moved(state, write.visible)?, frame: by.frame_id() }),
            line: by.top()?.line().map(|line| (by.code_id(), line)),
            object: write.object,
        })
    }

    /// The first step from `state` on at which the trace has the object.
    pub(super) fn first_sight(&self, state: Rc<State>, id: ObjectId) -> Result<Rc<State>> {
        if *state.object(id)? != Object::MISSING {
            return Ok(state);
        }
        let first = writes::nearest(&state, Forward, &Subject::objects([id]), self.progress)?;
        first.map_or(Ok(Rc::clone(&state)), |write| moved(&state, write.visible))
    }
}

/// The position whose objects a stack that stopped earlier is shown with.
pub fn heap_state(state: &State) -> &State {
    state.present.as_deref().unwrap_or(state)
}
