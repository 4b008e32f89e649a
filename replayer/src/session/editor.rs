//! What an editor asks beyond commands: it names files, frames and values exactly, where a command
//! names them in words.

use ttd_format::Step;

use super::Session;
use super::reply::Reply;
use crate::error::Result;
use crate::eval::Expression;
use crate::motion::Motion;
use crate::motion::breakpoints::{
    BreakTarget, BreakpointInfo, Condition, LineInstructions, Log, Options, Trigger, raises,
};
use crate::motion::writes::watch::Watch;
use crate::search::Direction::{Backward, Forward};
use crate::search::stacks::Stack;
use crate::search::{Progress, find};
use crate::store::Event;

impl Session {
    /// Takes a handle that was made before the session was.
    pub fn follow(&mut self, progress: Progress) {
        self.progress = progress;
    }

    /// Looks at one of [`crate::state::State::threads`] or [`crate::state::State::tasks`], or the running stack.
    pub fn select_stack(&mut self, stack: Option<&Stack>) -> Result<()> {
        let other = stack.filter(|stack| stack.step != self.state.step());
        self.other = other.map(|stack| self.state.on(stack)).transpose()?;
        (self.selected, self.listed) = (0, None);
        Ok(())
    }

    /// Selects the recorded frame that is `up` calls out from the stack's innermost.
    pub fn select_frame(&mut self, up: usize) {
        let up = up.min(self.viewed().depth() - 1);
        if std::mem::replace(&mut self.selected, up) != up {
            self.listed = None;
        }
    }

    pub fn break_at(
        &mut self,
        spot: &BreakTarget<'_>,
        condition: Option<&str>,
        options: Options,
    ) -> Result<BreakpointInfo> {
        let timeline = self.state.timeline();
        let lines = LineInstructions::new(timeline, spot.sites(&self.frame()?)?)?;
        let condition = condition.map(Expression::parse).transpose()?;
        let condition = condition.map(|it| Condition::new(timeline, &lines, it));
        self.breakpoints.add(timeline, Trigger::Lines(lines, condition), options)
    }

    /// What `watch` would follow from here. It can be set later, from any step of this process.
    pub fn watchable(&self, expression: &str) -> Result<Watch> {
        Watch::new(expression, &self.frame()?, &self.progress)
    }

    pub fn watch(&mut self, watch: Watch) -> Result<BreakpointInfo> {
        self.breakpoints.add(self.state.timeline(), Trigger::Watch(watch), Options::default())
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
            if raises(&crate::state::State::new(timeline, crash)?, class)? {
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
    pub fn visits(&self, spot: &BreakTarget<'_>) -> Result<[Option<Step>; 2]> {
        let lines = LineInstructions::new(self.state.timeline(), spot.sites(&self.frame()?)?)?;
        let criterion = Trigger::Lines(lines, None);
        let nearest = |direction| find(&self.state, direction, &criterion, &self.progress);
        Ok([nearest(Forward)?, nearest(Backward)?])
    }

    /// Goes to where the session opened.
    pub fn restart(&mut self) -> Result<Reply> {
        self.travel(|session| session.jump(session.opening.0, 0).map(|_| session.opening.1))
    }

    /// Goes to the selected frame's call, past any breakpoints.
    pub fn restart_frame(&mut self) -> Result<Reply> {
        let (viewed, frame) = (self.viewed(), self.frame()?.id);
        let latest = crate::state::State::new(viewed.timeline(), viewed.step())?;
        if latest.event() == Event::Call && latest.frame_id() == frame {
            return self.travel(|session| session.jump(latest.step(), 0));
        }
        let breakpoints = std::mem::take(&mut self.breakpoints);
        let reply = self.travel(|session| session.repeat(Motion::Out, Backward, 1));
        self.breakpoints = breakpoints;
        reply
    }
}
