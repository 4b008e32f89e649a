//! The variables of a followed attribute or item, which are read only once.
//!
//! `order.total` stays with the order that it named, though the variable goes on to hold others.

use std::ops::{ControlFlow, Range};

use ttd_format::Step;
use ttd_format::meta::Code;

use super::tracker::same;
use super::{Follower, Seen, Subject};
use crate::error::Result;
use crate::eval::Expression;
use crate::search::{Direction, Progress};
use crate::state::{Frame, State, ValuePlace};
use crate::store::{Timeline, Value, instruction};

/// How many changes in each chunk are looked at. Beyond those, a variable counts as rebound.
const CHANGES_SEEN: usize = 16;

#[derive(Clone)]
pub(super) struct Anchor {
    pub name: String,
    place: ValuePlace,
    value: Value,
}

impl Anchor {
    /// Those that may ever hold something else.
    pub fn all(expression: &Expression, frame: &Frame<'_>) -> Result<Vec<Self>> {
        let mut anchors = Vec::new();
        for name in expression.names() {
            if let Some(place) = Expression::place_of(&name, frame)?
                && let Some(value) = place.read(frame.state())?
                && !matches!(place, ValuePlace::Slot { slot, .. }
                    if is_set_once(frame.timeline(), frame.code, slot))
            {
                anchors.push(Self { name, place, value });
            }
        }
        Ok(anchors)
    }

    /// The first of `steps` at which it holds something else.
    pub fn first_other(
        &self,
        state: &mut State,
        steps: Range<Step>,
        progress: &Progress,
    ) -> Result<Option<Step>> {
        let is_other = |value: &Value| value.is_bound() && !same(value, &self.value);
        state.seek(steps.start)?;
        if self.place.read(state)?.is_some_and(|value| is_other(&value)) {
            return Ok(Some(steps.start));
        }
        let first = |seen: Vec<Seen>, unlisted| {
            let other = seen.iter().find(|it| is_other(&it.new));
            let other = other.or(seen.last().filter(|_| unlisted > 0));
            other.map_or(ControlFlow::Continue(()), |it| ControlFlow::Break(it.visible))
        };
        let subject = Subject::place(self.place.clone());
        let rest = Step(steps.start.0 + 1)..steps.end;
        Follower::new(state.timeline(), &subject, progress).follow(
            rest,
            Direction::Forward,
            CHANGES_SEEN,
            first,
        )
    }
}

/// Whether the code can give a variable only one value, which spares a search for another.
fn is_set_once(timeline: &Timeline, code: &Code, slot: usize) -> bool {
    let Ok(instructions) = instruction::decode(timeline, code) else { return false };
    let mut stores = instructions.iter().filter(|it| {
        let argument = it.argument.unwrap_or(0) as usize;
        match it.row.name {
            "STORE_FAST" => argument == slot,
            "STORE_FAST_LOAD_FAST" => argument >> 4 == slot,
            "STORE_FAST_STORE_FAST" => argument >> 4 == slot || argument & 15 == slot,
            _ => false,
        }
    });
    let is_in_loop = |at| {
        let mut later = instructions.iter().filter(|it| it.at >= at);
        later.any(|it| it.target.is_some_and(|target| target <= at))
    };
    match (stores.next(), stores.next()) {
        (None, _) => true,
        (Some(store), None) => slot >= code.parameters as usize && !is_in_loop(store.at),
        _ => false,
    }
}
