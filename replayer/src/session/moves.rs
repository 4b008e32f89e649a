//! Changing the step, and the marks that name one.

use ttd_format::Step;

use super::{PlacedMark, Session, Stop};
use crate::error::{Result, refuse};
use crate::motion::breakpoints::{Breakpoints, MovePath, StopDetail};
use crate::motion::{Motion, Navigator, StopReason};
use crate::search::Direction::{self, Backward};
use crate::search::gaps::Gaps;
use crate::search::landmarks::{self, Mark};
use crate::state::{SourcePlace, State};
use crate::store::Event;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Step(Step),
    Start,
    End,
    Crash,
    /// Of the latest `why`.
    Link(usize),
    Mark(String),
}

impl Session {
    /// Makes a motion `count` times, or until something stops it.
    pub fn go(&mut self, motion: Motion, direction: Direction, count: u32) -> Result<Stop> {
        self.travel(|session| session.repeat(motion, direction, count))
    }

    /// Where a motion of the running stack would end if there were no breakpoints. `None` if the
    /// thread ends, or starts, before the motion does.
    pub fn destination(&self, motion: Motion, direction: Direction) -> Result<Option<Step>> {
        let Self { state, selected, crash, progress, .. } = self;
        let breakpoints = &Breakpoints::default();
        let navigator =
            Navigator { state, selected: *selected, breakpoints, crash: *crash, progress };
        let (step, reason) = navigator.destination(motion, direction)?;
        Ok((reason == StopReason::Arrived).then_some(step))
    }

    /// Goes to a step, and selects the recorded frame `up` calls out from the running one. Unlike
    /// [`Session::goto`], it describes nothing, cannot be undone, and may move though it fails.
    pub fn seek(&mut self, step: Step, up: usize) -> Result<&Self> {
        self.state.seek(step)?;
        (self.other, self.selected, self.listed) = (None, 0, None);
        (self.reason, self.detail, self.gaps) = (StopReason::Arrived, None, Gaps::default());
        if up >= self.state.depth() {
            refuse!(
                NotFound,
                "step {step} has no recorded frame {up} calls out from the running one"
            );
        }
        self.selected = up;
        Ok(self)
    }

    /// Goes to where the session opened.
    pub fn restart(&mut self) -> Result<Stop> {
        self.travel(|session| session.jump(session.opening.0, 0).map(|_| session.opening.1))
    }

    /// Goes to the selected frame's call, past any breakpoints.
    pub fn restart_frame(&mut self) -> Result<Stop> {
        let (viewed, frame) = (self.viewed(), self.frame()?.id);
        let latest = State::new(viewed.timeline(), viewed.step())?;
        if latest.event() == Event::Call && latest.frame_id() == frame {
            return self.travel(|session| session.jump(latest.step(), 0));
        }
        let breakpoints = std::mem::take(&mut self.breakpoints);
        let stop = self.travel(|session| session.repeat(Motion::Out, Backward, 1));
        self.breakpoints = breakpoints;
        stop
    }

    /// Makes a move that `undo` can take back, or on failure stays where it was.
    fn travel(&mut self, go: impl FnOnce(&mut Self) -> Result<StopReason>) -> Result<Stop> {
        let (selected, old_reason) = (self.selected, self.reason);
        let (old_detail, old_gaps) = (self.detail.take(), std::mem::take(&mut self.gaps));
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
            self.gaps = old_gaps;
        } else {
            self.other = None;
            if origin != (self.state.step(), self.selected) {
                self.undo_stack.push(origin);
            }
        }
        self.listed = None;
        stop
    }

    fn repeat(&mut self, motion: Motion, direction: Direction, count: u32) -> Result<StopReason> {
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
            let (start, mut gaps) = (state.step(), Gaps::default());
            let change = self.change_before(step, motion, direction, &mut gaps)?;
            way.to = change.as_ref().map_or(step, |change| change.step);
            self.breakpoints.log_on(&way, &mut self.log)?;
            self.state.seek(way.to)?;
            self.selected = 0;
            let is_unstopped = motion == Motion::Continue && change.is_none();
            gaps.join(self.steps_not_held(start, is_unstopped.then_some(reason)));
            gaps.join(self.breakpoints.gaps_on(start, &self.state, thread, &self.progress)?);
            self.gaps.join(gaps);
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

    /// The steps that a move from `start` would have searched for stops, if the trace held them.
    /// `reason` is given for a move that could have gone on past either end.
    fn steps_not_held(&self, start: Step, reason: Option<StopReason>) -> Gaps {
        let (timeline, end) = (self.state.timeline(), self.state.step());
        let steps = match reason.filter(|_| self.breakpoints.has_any()) {
            Some(StopReason::Start) => Step(0)..start,
            Some(StopReason::End) => start..Step(u64::MAX),
            _ => start.min(end)..start.max(end),
        };
        Gaps::not_held(timeline, steps)
    }

    pub fn goto(&mut self, target: &Target) -> Result<Stop> {
        self.travel(|session| session.jump(session.step_of(target)?, 0))
    }

    fn step_of(&self, target: &Target) -> Result<Step> {
        let timeline = self.state.timeline();
        Ok(match (target, self.crash) {
            (Target::Step(step), _) => *step,
            (Target::Link(number), _) => self.linked_step(*number)?,
            (Target::Start, _) => timeline.steps().start,
            (Target::End, _) => timeline.last_step(),
            (Target::Crash, Some(crash)) => crash,
            (Target::Crash, None) => refuse!(NotFound, "this run did not crash; try `goto end`"),
            (Target::Mark(name), _) => self.step_marked(name)?,
        })
    }

    pub fn undo(&mut self) -> Result<Stop> {
        let Some(&(step, selected)) = self.undo_stack.last() else {
            refuse!(Exhausted, "there is no move to undo")
        };
        let earlier_moves = self.undo_stack.len() - 1;
        let stop = self.travel(|session| session.jump(step, selected))?;
        self.undo_stack.truncate(earlier_moves);
        Ok(stop)
    }

    fn jump(&mut self, step: Step, selected: usize) -> Result<StopReason> {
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

    /// Names the current step.
    pub fn mark(&mut self, name: &str) -> Result<PlacedMark> {
        let step = self.state.step();
        self.marks.insert(name.into(), step);
        let place = SourcePlace::of(&self.state.top()?)?;
        Ok(PlacedMark { mark: Mark { step, name: Some(name.into()) }, place })
    }

    /// Those that [`Session::mark`] made.
    pub fn own_marks(&self) -> impl Iterator<Item = (&str, Step)> {
        self.marks.iter().map(|(name, &step)| (&**name, step))
    }

    /// The session's and the program's, in the order of the run.
    pub fn marks(&self) -> Result<Vec<PlacedMark>> {
        let mut marks = landmarks::marks(self.state.timeline())?;
        marks.extend(self.own_marks().map(|(name, step)| Mark { step, name: Some(name.into()) }));
        marks.sort_by_key(|mark| mark.step);
        let mut state = self.state.fork();
        let place = |mark: Mark| {
            state.seek(mark.step)?;
            Ok(PlacedMark { mark, place: SourcePlace::of(&state.top()?)? })
        };
        marks.into_iter().map(place).collect()
    }
}
