//! Setting breakpoints, and ending a move at a watched change.

use std::ops::Range;

use ttd_format::Step;

use super::Session;
use crate::error::Result;
use crate::eval::Expression;
use crate::motion::Motion;
use crate::motion::breakpoints::{
    BreakOptions, BreakTarget, BreakpointInfo, Clearing, Condition, HitCount, LineInstructions,
    Log, StopDetail, Trigger, raises,
};
use crate::motion::writes::Write;
use crate::motion::writes::watch::{Watch, Watched};
use crate::search::Direction::{self, Backward, Forward};
use crate::search::find;
use crate::search::gaps::{GapCause, Gaps};
use crate::state::{PlacedStep, State};

/// How many changes by other threads a move of one thread looks past, for one of its own.
const MAX_OTHERS_CHANGES: usize = 100;

/// Where a watchpoint ends a move.
pub(super) struct WatchStop {
    pub step: Step,
    pub number: u32,
    pub detail: StopDetail,
}

impl Session {
    pub fn breakpoints(&self) -> Vec<BreakpointInfo> {
        self.breakpoints.list()
    }

    /// Returns those that it cleared.
    pub fn clear(&mut self, which: &Clearing) -> Result<Vec<BreakpointInfo>> {
        let frame = self.other.as_ref().unwrap_or(&self.state).frame(self.selected)?;
        self.breakpoints.clear(which, &frame)
    }

    /// Keeps a breakpoint to some of its hits, or gives it all of them again.
    pub fn set_hits(&mut self, number: u32, count: Option<HitCount>) -> Result<BreakpointInfo> {
        self.breakpoints.set_hits(number, count)
    }

    /// Stops where an exception of this class is raised, or any.
    pub fn catch(&mut self, class: Option<String>) -> Result<BreakpointInfo> {
        self.breakpoints.add(self.state.timeline(), Trigger::Catch(class), BreakOptions::default())
    }

    pub fn break_at(
        &mut self,
        target: &BreakTarget<'_>,
        condition: Option<&str>,
        options: BreakOptions,
    ) -> Result<BreakpointInfo> {
        let timeline = self.state.timeline();
        let lines = LineInstructions::new(timeline, target.sites(&self.frame()?)?)?;
        let condition = condition.map(Expression::parse).transpose()?;
        let condition = condition.map(|it| Condition::new(timeline, &lines, it));
        self.breakpoints.add(timeline, Trigger::Lines(lines, condition), options)
    }

    /// What `watch` would follow from here. It can be set later, from any step of this process.
    pub fn watchable(&self, expression: &str) -> Result<Watch> {
        Watch::new(expression, &self.frame()?, &self.progress)
    }

    pub fn watch(&mut self, watch: Watch) -> Result<BreakpointInfo> {
        self.breakpoints.add(self.state.timeline(), Trigger::Watch(watch), BreakOptions::default())
    }

    /// Whether `continue` stops at an uncaught exception: of any class, or of one of these.
    pub fn catch_uncaught(&mut self, classes: Option<Vec<String>>) {
        self.breakpoints.uncaught = classes;
    }

    /// The crash, if `continue` is to stop there.
    pub(super) fn crash_stop(&self) -> Result<Option<Step>> {
        let timeline = self.state.timeline();
        let (Some(crash), Some(classes), Some(_)) =
            (self.crash, &self.breakpoints.uncaught, timeline.process().uncaught)
        else {
            return Ok(self.crash);
        };
        for class in classes {
            if raises(&State::new(timeline, crash)?, class)? {
                return Ok(self.crash);
            }
        }
        Ok(None)
    }

    /// What logpoints said during the latest move.
    pub fn take_log(&mut self) -> Log {
        std::mem::take(&mut self.log)
    }

    /// The next step and the previous one at which a line starts to run.
    pub fn visits(&self, target: &BreakTarget<'_>) -> Result<[Option<Step>; 2]> {
        let lines = LineInstructions::new(self.state.timeline(), target.sites(&self.frame()?)?)?;
        let criterion = Trigger::Lines(lines, None);
        let nearest = |direction| find(&self.state, direction, &criterion, &self.progress);
        Ok([nearest(Forward)?, nearest(Backward)?])
    }

    /// The first watched change on the way to `end`. Forwards, a move stops where the change shows;
    /// backwards, at the line that made it.
    pub(super) fn change_before(
        &self,
        end: Step,
        motion: Motion,
        direction: Direction,
        gaps: &mut Gaps,
    ) -> Result<Option<WatchStop>> {
        let (here, after) = (self.state.step(), |step: Step| Step(step.0 + 1));
        let mut steps = after(here.min(end))..after(here.max(end));
        let (mut beyond, mut others_changes) = (None::<State>, 0);
        let (number, watch, write, mut state) = loop {
            let from = beyond.as_ref().unwrap_or(&self.state);
            let Some((number, watch, write)) =
                self.nearest_change(from, steps.clone(), direction)?
            else {
                return Ok(None);
            };
            let mut state = State::new(self.state.timeline(), write.line)?;
            if motion == Motion::Continue || state.thread() == self.state.thread() {
                break (number, watch, write, state);
            }
            match direction {
                Forward => steps.start = after(write.visible),
                Backward => steps.end = write.visible,
            }
            others_changes += 1;
            if steps.is_empty() || others_changes == MAX_OTHERS_CHANGES {
                gaps.add(GapCause::Limit, steps);
                return Ok(None);
            }
            state.seek(Step(if direction == Forward { steps.start } else { steps.end }.0 - 1))?;
            beyond = Some(state);
        };
        let by = PlacedStep::of(&state)?;
        let mut step = write.visible;
        if direction == Backward {
            // The line may have made calls first, and no stop within those may be passed over.
            step = Step(write.visible.0 - 1);
            state.seek(step)?;
            let between = after(write.line)..write.visible;
            if (end..step).contains(&write.line)
                && self.nearest_change(&state, between, Backward)?.is_none()
            {
                step = write.line;
            }
        }
        let change = watch.describe(&mut state, &write)?;
        let watched = Watched { expression: watch.expression.to_string(), change, by };
        Ok(Some(WatchStop { step, number, detail: StopDetail::Watched(Box::new(watched)) }))
    }

    fn nearest_change(
        &self,
        from: &State,
        mut steps: Range<Step>,
        direction: Direction,
    ) -> Result<Option<(u32, &Watch, Write)>> {
        let mut nearest = None;
        for (number, watch) in self.breakpoints.watches() {
            if let Some(write) = watch.nearest(from, steps.clone(), direction, &self.progress)? {
                match direction {
                    Forward => steps.end = write.visible,
                    Backward => steps.start = Step(write.visible.0 + 1),
                }
                nearest = Some((number, watch, write));
            }
        }
        Ok(nearest)
    }
}
