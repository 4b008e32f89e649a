//! Turns what is seen of a subject in one chunk into changes, at most one a step.

use std::collections::VecDeque;
use std::ops::Range;

use ttd_format::{ObjectId, Step};

use super::Seen;
use super::coverage::Notes;
use crate::search::Direction;
use crate::store::{Running, Value};

/// Unlike `==`, it takes a NaN for itself and tells the zeros apart.
#[inline]
pub(super) fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Float(one), Value::Float(other)) => one.to_bits() == other.to_bits(),
        _ => one == other,
    }
}

pub(super) struct Tracker {
    steps: Range<Step>,
    direction: Direction,
    keep: usize,
    /// The source's value before `pending`.
    pub current: Value,
    /// The latest step's news, and whether some object's content changed in it.
    pending: Option<(Seen, bool)>,
    /// The chunk tells the value of a frame's slot or expression.
    pub is_described: bool,
    /// Its first such value, unless the frame starts here.
    pub opening: Option<Seen>,
    /// In the order of the run; one more than asked for, as the first may prove a repeat.
    pub kept: VecDeque<Seen>,
    pub unlisted: u64,
    /// The step of the change that is farthest in the direction of the search.
    pub farthest: Option<Step>,
    pub notes: Notes,
}

impl Tracker {
    pub fn new(steps: Range<Step>, direction: Direction, keep: usize) -> Self {
        let (current, pending, is_described, opening, kept, unlisted) = Default::default();
        Self {
            steps,
            direction,
            keep,
            current,
            pending,
            is_described,
            opening,
            kept,
            unlisted,
            farthest: None,
            notes: Notes::default(),
        }
    }

    /// A description of the frame, which is a change only if it differs from what came before.
    pub fn describe(&mut self, visible: Step, by: Option<Running>, value: Value) {
        if std::mem::replace(&mut self.is_described, true) {
            return self.see(visible, by, None, Some(value));
        }
        self.flush();
        self.current = value.clone();
        self.opening = Some(Seen { visible, by, old: Value::Unbound, new: value, object: None });
    }

    /// The source's new value, or else a change of content.
    #[inline]
    pub fn see(
        &mut self,
        visible: Step,
        by: Option<Running>,
        object: Option<ObjectId>,
        value: Option<Value>,
    ) {
        match &mut self.pending {
            Some((seen, is_content)) if seen.visible == visible => match value {
                Some(value) => seen.new = value,
                None => *is_content = true,
            },
            _ => {
                self.flush();
                let is_content = value.is_none();
                let new = value.unwrap_or_else(|| self.current.clone());
                let seen = Seen { visible, by, old: Value::Unbound, new, object };
                self.pending = Some((seen, is_content));
            }
        }
    }

    #[inline]
    pub fn flush(&mut self) {
        let Some((mut seen, is_content)) = self.pending.take() else { return };
        seen.old = std::mem::replace(&mut self.current, seen.new.clone());
        if !self.steps.contains(&seen.visible) || (!is_content && same(&seen.old, &seen.new)) {
            return;
        }
        if self.direction == Direction::Forward || self.farthest.is_none() {
            self.farthest = Some(seen.visible);
        }
        if self.kept.len() > self.keep {
            self.unlisted += 1;
            if self.direction == Direction::Forward {
                return;
            }
            self.kept.pop_front();
        }
        self.kept.push_back(seen);
    }
}
