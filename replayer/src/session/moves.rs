//! The commands that change the step.

use ttd_format::Step;

use super::Session;
use super::command::Target;
use super::reply::{PlacedMark, Reply};
use crate::error::{Result, refuse};
use crate::motion::breakpoints::{MovePath, StopDetail};
use crate::motion::{Motion, Navigator, StopReason};
use crate::search::Direction;
use crate::search::landmarks::{self, Mark};
use crate::state::SourcePlace;

impl Session {
    /// Makes a move that `undo` can take back, or on failure stays where it was.
    pub(super) fn travel(
        &mut self,
        go: impl FnOnce(&mut Self) -> Result<StopReason>,
    ) -> Result<Reply> {
        let (selected, old_reason) = (self.selected, self.reason);
        let old_detail = self.detail.take();
        self.take_log();
        let origin = (self.state.step(), if self.other.is_some() { 0 } else { selected });
        let stop = go(self).and_then(|reason| {
            self.reason = reason;
            self.stop()
        });
        if stop.is_err() {
            self.take_log();
            self.state.seek(origin.0)?;
            (self.selected, self.reason, self.detail) = (selected, old_reason, old_detail);
        } else {
            self.other = None;
            if origin != (self.state.step(), self.selected) {
                self.trail.push(origin);
            }
        }
        self.listed = None;
        stop.map(Reply::Stop)
    }

    pub(super) fn repeat(
        &mut self,
        motion: Motion,
        direction: Direction,
        count: u32,
    ) -> Result<StopReason> {
        let mut reason = StopReason::Arrived;
        if let Some(other) = self.other.as_ref().filter(|_| motion != Motion::Continue) {
            // Another stack moves from its own latest step, where it may have had one frame more.
            let frame = other.frame(self.selected)?.id;
            self.state.seek(other.step())?;
            let up = self.state.frames().rev().position(|it| it.is_ok_and(|it| it.id == frame));
            self.selected = up.unwrap_or(0);
        }
        let crash = self.crash_stop()?;
        for _ in 0..count {
            self.progress.check()?;
            self.detail = None;
            let (state, progress) = (&self.state, &self.progress);
            let navigator = Navigator {
                state,
                selected: self.selected,
                breakpoints: &self.breakpoints,
                crash,
                progress,
            };
            let mut step;
            (step, reason) = navigator.destination(motion, direction)?;
            let thread = (motion != Motion::Continue).then(|| state.thread());
            let mut way = MovePath { from: state, to: step, direction, progress };
            let counted = self.breakpoints.counted_on(&way, thread)?;
            if let Some((nearer, _)) = counted {
                (step, reason) = (nearer, StopReason::Arrived);
            }
            let change = self.change_before(step, motion, direction)?;
            way.to = change.as_ref().map_or(step, |change| change.step);
            self.breakpoints.log_on(&way, &mut self.log)?;
            self.state.seek(way.to)?;
            self.selected = 0;
            let hit = match change {
                Some(change) => Some((change.number, Some(change.detail))),
                None if matches!(reason, StopReason::Arrived | StopReason::Mark) => {
                    self.breakpoints.hit(&self.state, counted.map(|(_, number)| number))?
                }
                None => break,
            };
            if let Some((breakpoint, detail)) = hit {
                let has_failed = matches!(detail, Some(StopDetail::ConditionFailed(_)));
                self.detail = detail;
                reason = StopReason::Breakpoint { breakpoint };
                if motion != Motion::Continue || has_failed {
                    break;
                }
            }
        }
        Ok(reason)
    }

    pub(super) fn goto(&mut self, target: &Target) -> Result<StopReason> {
        let timeline = self.state.timeline();
        let step = match (target, self.crash) {
            (Target::Step(step), _) => *step,
            (Target::Link(number), _) => self.linked_step(*number)?,
            (Target::Start, _) => timeline.steps().start,
            (Target::End, _) => timeline.last_step(),
            (Target::Crash, Some(crash)) => crash,
            (Target::Crash, None) => refuse!(NotFound, "this run did not crash; try `goto end`"),
            (Target::Mark(name), _) => self.step_marked(name)?,
        };
        self.jump(step, 0)
    }

    pub(super) fn undo(&mut self) -> Result<Reply> {
        let Some(&(step, selected)) = self.trail.last() else {
            refuse!(Exhausted, "there is no move to undo")
        };
        let earlier_moves = self.trail.len() - 1;
        let reply = self.travel(|session| session.jump(step, selected))?;
        self.trail.truncate(earlier_moves);
        Ok(reply)
    }

    pub(super) fn jump(&mut self, step: Step, selected: usize) -> Result<StopReason> {
        self.state.seek(step)?;
        self.selected = selected;
        Ok(StopReason::Arrived)
    }

    fn step_marked(&self, name: &str) -> Result<Step> {
        if let Some(&step) = self.marks.get(name) {
            return Ok(step);
        }
        let marks = landmarks::marks(self.state.timeline())?;
        match marks.iter().find(|mark| mark.name.as_deref() == Some(name)) {
            Some(mark) => Ok(mark.step),
            None => {
                refuse!(NotFound, "`{name}` is not a step, start, end, crash or one of `marks`")
            }
        }
    }

    pub(super) fn mark(&mut self, name: &str) -> Result<Reply> {
        self.marks.insert(name.into(), self.state.step());
        self.placed(vec![Mark { step: self.state.step(), name: Some(name.into()) }])
    }

    pub(super) fn marks(&self) -> Result<Reply> {
        let mut marks = landmarks::marks(self.state.timeline())?;
        marks
            .extend(self.marks.iter().map(|(name, &step)| Mark { step, name: Some(name.clone()) }));
        marks.sort_by_key(|mark| mark.step);
        self.placed(marks)
    }

    fn placed(&self, marks: Vec<Mark>) -> Result<Reply> {
        let mut state = self.state.fork();
        let place = |mark: Mark| {
            state.seek(mark.step)?;
            Ok(PlacedMark { mark, place: SourcePlace::of(&state.top()?)? })
        };
        Ok(Reply::Marks { marks: marks.into_iter().map(place).collect::<Result<_>>()? })
    }
}
