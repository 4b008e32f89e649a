//! Setting breakpoints, and ending a move at a watched change.

use std::ops::Range;

use ttd_format::Step;

use super::Session;
use super::reply::Reply;
use crate::error::Result;
use crate::motion::Motion;
use crate::motion::breakpoints::{BreakTarget, HitCount, Location, Options, StopDetail, Trigger};
use crate::motion::writes::Write;
use crate::motion::writes::watch::{Watch, Watched};
use crate::search::Direction::{self, Backward, Forward};
use crate::state::{PlacedStep, State};

/// Where a watchpoint ends a move.
pub(super) struct WatchStop {
    pub step: Step,
    pub number: u32,
    pub detail: StopDetail,
}

impl Session {
    pub(super) fn set_breakpoint(
        &mut self,
        location: &Location,
        condition: Option<&str>,
        temporary: bool,
    ) -> Result<Reply> {
        let options = Options { temporary, ..Options::default() };
        self.break_at(&BreakTarget::Named(location), condition, options).map(Reply::BreakpointSet)
    }

    pub(super) fn set_watchpoint(&mut self, expression: &str) -> Result<Reply> {
        self.watch(self.watchable(expression)?).map(Reply::BreakpointSet)
    }

    pub(super) fn set_catch(&mut self, class: Option<String>) -> Result<Reply> {
        let (timeline, trigger) = (self.state.timeline(), Trigger::Catch(class));
        self.breakpoints.add(timeline, trigger, Options::default()).map(Reply::BreakpointSet)
    }

    pub(super) fn set_hits(&mut self, number: u32, count: Option<&str>) -> Result<Reply> {
        let count = count.map(HitCount::parse).transpose()?;
        self.breakpoints.set_hits(number, count).map(Reply::BreakpointSet)
    }

    /// The first watched change on the way to `end`. Forwards, a move stops where the change shows;
    /// backwards, at the line that made it.
    pub(super) fn change_before(
        &self,
        end: Step,
        motion: Motion,
        direction: Direction,
    ) -> Result<Option<WatchStop>> {
        let (here, after) = (self.state.step(), |step: Step| Step(step.0 + 1));
        let steps = after(here.min(end))..after(here.max(end));
        let Some((number, watch, write)) = self.nearest_change(&self.state, steps, direction)?
        else {
            return Ok(None);
        };
        let mut state = State::new(self.state.timeline(), write.line)?;
        if motion != Motion::Continue && state.thread() != self.state.thread() {
            return Ok(None);
        }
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
