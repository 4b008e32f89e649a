//! The last change of a place or an object, with the frame that made it.

use std::rc::Rc;

use ttd_format::{FrameId, ObjectId, Step};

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

impl Chain<'_> {
    /// `None` if the place's owner was first seen with this value.
    pub(super) fn last_write(
        &self,
        state: &State,
        place: &ValuePlace,
    ) -> Result<Option<LastWrite>> {
        let owner = Accessor::at(place).and_then(|(owner, _)| owner.as_object());
        let state =
            if matches!(place, ValuePlace::Slot { .. }) { state } else { heap_state(state) };
        self.last(state, &Subject::place(place.clone()), owner)
    }

    pub(super) fn last_content_change(
        &self,
        state: &State,
        id: ObjectId,
    ) -> Result<Option<LastWrite>> {
        let dict = state.object(id)?.field(ttd_format::object::field::DICT).as_object();
        self.last(heap_state(state), &Subject::objects(dict.into_iter().chain([id])), Some(id))
    }

    fn last(
        &self,
        state: &State,
        subject: &Subject,
        owner: Option<ObjectId>,
    ) -> Result<Option<LastWrite>> {
        let Some(write) = writes::nearest(state, Backward, subject, self.progress)? else {
            return Ok(None);
        };
        if let Some(owner) = owner {
            let is_first = write.visible <= state.timeline().steps().start;
            if is_first
                || *moved(state, Step(write.visible.0 - 1))?.object(owner)? == Object::MISSING
            {
                return Ok(None);
            }
        }
        let frame = moved(state, write.line)?.frame_id();
        Ok(Some(LastWrite { seen: moved(state, write.visible)?, frame }))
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
fn heap_state(state: &State) -> &State {
    state.present.as_deref().unwrap_or(state)
}
