//! When a place, or the content of some objects, changed, and which line did it.
//!
//! Only chunks whose directories name the frame or the objects are read, and in those only the
//! tokens that touch them. Changes that cancel out between two steps are none.

mod anchor;
mod computed;
mod contents;
mod coverage;
mod element;
mod route;
mod slot;
mod tracker;
pub mod watch;

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashSet;
use ttd_format::{FrameId, ObjectId, Step};

use crate::error::Result;
use crate::eval::Expression;
use crate::search::{Direction, Progress, nearest_line, scan};
use crate::state::{State, ValuePlace};
use crate::store::{Heap, Running, Timeline, Value};
pub(crate) use contents::Contents;
use coverage::Coverage;
use route::Route;
use tracker::{Tracker, same};

/// What is followed. A change of either part is a change.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub source: Option<Source>,
    pub objects: FxHashSet<ObjectId>,
    /// Where to note what the search rests on.
    coverage: Option<Arc<Coverage>>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Place(ValuePlace),
    Route(Route),
    /// An expression in one frame. Its values are its renderings, as [`Value::Str`].
    Computed(Expression, FrameId),
}

impl Subject {
    pub fn place(place: ValuePlace) -> Self {
        Self { source: Some(Source::Place(place)), ..Self::default() }
    }

    pub fn objects(objects: impl IntoIterator<Item = ObjectId>) -> Self {
        Self { objects: objects.into_iter().collect(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    /// The first step that shows it.
    pub visible: Step,
    /// The `line` step that made it, or for an argument the `call`. If no recorded frame was
    /// running, the step before `visible`.
    pub line: Step,
    /// What the source held before and after; `None` is unbound.
    pub old: Option<Value>,
    pub new: Option<Value>,
    /// The object that changed, unless it was a frame's slot.
    pub object: Option<ObjectId>,
}

/// A [`Write`] whose line has yet to be looked for.
#[derive(Clone)]
pub(crate) struct Seen {
    pub visible: Step,
    pub by: Option<Running>,
    pub old: Value,
    pub new: Value,
    pub object: Option<ObjectId>,
}

impl Seen {
    pub fn complete(self, timeline: &Arc<Timeline>, progress: &Progress) -> Result<Write> {
        let [old, new] = [self.old, self.new].map(|value| Some(value).filter(Value::is_bound));
        let line = line_of(timeline, self.visible, self.by, progress)?;
        Ok(Write { visible: self.visible, line, old, new, object: self.object })
    }
}

/// The latest change that `from` shows, or the first that it does not yet.
pub fn nearest(
    from: &State,
    direction: Direction,
    subject: &Subject,
    progress: &Progress,
) -> Result<Option<Write>> {
    let (timeline, next) = (from.timeline(), Step(from.step().0 + 1));
    let steps = match direction {
        Direction::Forward => next..timeline.steps().end,
        Direction::Backward => timeline.steps().start..next,
    };
    nearest_in(timeline, steps, direction, subject, progress)
}

/// The first, or the last, of the changes that become visible at one of `steps`.
pub fn nearest_in(
    timeline: &Arc<Timeline>,
    steps: Range<Step>,
    direction: Direction,
    subject: &Subject,
    progress: &Progress,
) -> Result<Option<Write>> {
    let first = |seen: Vec<Seen>, _| {
        seen.into_iter().next().map_or(ControlFlow::Continue(()), ControlFlow::Break)
    };
    let seen = Follower::new(timeline, subject, progress).follow(steps, direction, 1, first)?;
    seen.map(|seen| seen.complete(timeline, progress)).transpose()
}

/// The line step of the frame that logged something just before `visible`.
pub(crate) fn line_of(
    timeline: &Arc<Timeline>,
    visible: Step,
    by: Option<Running>,
    progress: &Progress,
) -> Result<Step> {
    let before = Step(visible.0.saturating_sub(1)).max(timeline.steps().start);
    let Some(by) = by else { return Ok(before) };
    if let Some(line) = by.line {
        return Ok(line);
    }
    let state = State::new(timeline, visible.min(timeline.last_step()))?;
    Ok(nearest_line(&state, by.frame, Direction::Backward, progress)?.unwrap_or(before))
}

pub(crate) struct Follower<'a> {
    timeline: &'a Arc<Timeline>,
    subject: &'a Subject,
    progress: &'a Progress,
    /// The way to the place, if that is in the heap.
    route: Option<Route>,
    /// Kept between chunks, so that an object is not rebuilt from its snapshot for each.
    heaps: Mutex<Vec<Heap>>,
}

impl<'a> Follower<'a> {
    pub fn new(timeline: &'a Arc<Timeline>, subject: &'a Subject, progress: &'a Progress) -> Self {
        let route = match &subject.source {
            Some(Source::Place(place)) => Route::to(place),
            Some(Source::Route(route)) => Some(route.clone()),
            _ => None,
        };
        Self { timeline, subject, progress, route, heaps: Mutex::default() }
    }

    /// Gives `gather` at least the nearest `keep` changes of each chunk, and a count of the rest.
    pub fn follow<B>(
        &self,
        steps: Range<Step>,
        direction: Direction,
        keep: usize,
        mut gather: impl FnMut(Vec<Seen>, u64) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        // What a chunk logs last is first visible in the next.
        let read = Step(steps.start.0.saturating_sub(1))..steps.end;
        let visit = |chunk, _| self.track(chunk, Tracker::new(steps.clone(), direction, keep));
        // A frame is described afresh in each chunk, and a description may be all that tells of a
        // change. So each chunk's opening is held against the closing of the one before.
        let mut closing = match direction {
            // A frame may have begun before the first step that the trace holds.
            Direction::Forward if steps.start <= self.timeline.steps().start => {
                Some(Value::Unbound)
            }
            Direction::Forward => self.closing_before(read.start)?,
            Direction::Backward => None,
        };
        let (mut opening, mut farthest) = (None, None);
        let seam = |old: Value, opening: Seen| {
            let is_change = steps.contains(&opening.visible) && !same(&old, &opening.new);
            is_change.then_some(Seen { old, ..opening })
        };
        scan(self.timeline, read, direction, self.progress, visit, |tracker| {
            let mut seen = Vec::from(tracker.kept);
            if direction == Direction::Backward {
                seen.reverse();
            }
            // A step's changes may be logged on both sides of a chunk's end.
            seen.retain(|seen| Some(seen.visible) != farthest);
            if tracker.is_described {
                let (old, new) = match direction {
                    Direction::Forward => (closing.replace(tracker.current), tracker.opening),
                    Direction::Backward => {
                        (Some(tracker.current), std::mem::replace(&mut opening, tracker.opening))
                    }
                };
                if let Some(change) = old.zip(new).and_then(|(old, new)| seam(old, new))
                    && Some(change.visible) != farthest
                    && seen.iter().all(|other| other.visible != change.visible)
                {
                    let is_nearer = |other: &Seen| {
                        (other.visible < change.visible) == (direction == Direction::Forward)
                    };
                    seen.insert(seen.partition_point(is_nearer), change);
                }
            }
            farthest = tracker.farthest;
            gather(seen, tracker.unlisted)
        })
    }

    /// The last value of a frame's slot or expression in the chunks before that of `step`.
    fn closing_before(&self, step: Step) -> Result<Option<Value>> {
        let (Some(frame), Ok(chunk)) = (self.frame(), self.timeline.chunk_of(step)) else {
            return Ok(None);
        };
        if self.timeline.has_frame(chunk, frame)? {
            return Ok(None);
        }
        for earlier in (0..chunk).rev() {
            if self.timeline.has_frame(earlier, frame)? {
                let idle = Tracker::new(step..step, Direction::Forward, 0);
                return Ok(Some(self.track(earlier, idle)?.current));
            }
        }
        Ok(None)
    }

    fn frame(&self) -> Option<FrameId> {
        match self.subject.source {
            Some(Source::Place(ValuePlace::Slot { frame, .. }) | Source::Computed(_, frame)) => {
                Some(frame)
            }
            _ => None,
        }
    }

    fn track(&self, index: usize, mut tracker: Tracker) -> Result<Tracker> {
        let (timeline, steps) = (self.timeline, self.timeline.chunk_steps(index));
        if steps.is_empty() {
            return Ok(tracker);
        }
        let heaps = || self.heaps.lock().unwrap_or_else(PoisonError::into_inner);
        let mut heap = heaps().pop().unwrap_or_default();
        let holders = match &self.route {
            Some(route) => {
                route.holders(steps.start, &mut |id| heap.object(timeline, id, steps.start))?
            }
            None => Vec::new(),
        };
        let has_frame = self.frame().map_or(Ok(false), |it| timeline.has_frame(index, it))?;
        if !has_frame
            && !timeline.touches_any(index, holders.iter().chain(&self.subject.objects))?
        {
            tracker.notes.consult(&holders, &steps);
        } else if let Some(Source::Computed(expression, frame)) = &self.subject.source {
            computed::track(timeline, &*timeline.chunk(index)?, expression, *frame, &mut tracker)?;
        } else {
            self.track_tokens(&*timeline.chunk(index)?, &mut heap, holders, &mut tracker)?;
        }
        heaps().push(heap);
        tracker.flush();
        if let Some(coverage) = &self.subject.coverage {
            coverage.absorb(std::mem::take(&mut tracker.notes));
        }
        Ok(tracker)
    }
}
