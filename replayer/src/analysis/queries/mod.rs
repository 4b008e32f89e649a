//! Questions about the whole run.
//!
//! Each scans tokens for bare step numbers, and rebuilds the state only for the rows that it shows.

mod calls;
mod exceptions;
mod fate;
mod find;
mod handlers;
mod hidden;
mod history;
mod log;
mod needle;
mod printed;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use serde::Serialize;
use ttd_format::Step;

use crate::error::Result;
use crate::motion::breakpoints::Location;
use crate::search::gaps::Gaps;
use crate::search::{Direction, Progress, scan};
use crate::state::{Frame, PlacedStep, State};
use crate::store::Timeline;

pub use calls::{Called, Outcome};
pub use exceptions::Raised;
pub use fate::Fate;
pub use find::Found;
pub use history::History;
pub use log::Logged;
pub use printed::Printed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    History(String),
    Log { location: Location, expression: String },
    Find(String),
    Output,
    Calls(Option<String>),
    Exceptions,
}

/// How to go on with the latest answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum More {
    Next,
    All,
    From(Step),
    /// From the current step.
    Here,
}

/// Which rows of an answer are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Rows of earlier steps do not count.
    pub from: Step,
    pub skip: u64,
    pub limit: usize,
    /// Whether to count the rows after it. If not, a scan may end at the first of them.
    pub counts_rest: bool,
}

impl Window {
    pub const FIRST: Self = Self { from: Step(0), skip: 0, limit: 100, counts_rest: true };
    /// The most rows that one answer may hold.
    pub const MAX_ROWS: usize = 100_000;
}

/// Part of an answer, in the order of the run.
#[derive(Clone, Debug, Serialize)]
pub struct Page<T> {
    pub rows: Vec<PageRow<T>>,
    /// How many rows follow.
    pub more: u64,
    /// `more` is an estimate.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub roughly: bool,
    /// Where rows may be missing.
    #[serde(skip_serializing_if = "Gaps::is_empty")]
    pub gaps: Gaps,
}

#[derive(Clone, Debug, Serialize)]
pub struct PageRow<T> {
    #[serde(flatten)]
    pub at: PlacedStep,
    #[serde(flatten)]
    pub what: T,
}

/// One page of the answer to a [`Query`].
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Rows {
    History(History),
    Log(Page<Logged>),
    Found(Page<Found>),
    Output(Page<Printed>),
    Calls(Page<Called>),
    Exceptions(Page<Raised>),
}

impl Rows {
    /// How many rows follow these.
    pub fn more(&self) -> u64 {
        match self {
            Self::History(history) => history.page.more,
            Self::Log(page) => page.more,
            Self::Found(page) => page.more,
            Self::Output(page) => page.more,
            Self::Calls(page) => page.more,
            Self::Exceptions(page) => page.more,
        }
    }
}

impl Query {
    /// Names and lines are taken as `frame` sees them.
    pub fn answer(&self, frame: &Frame<'_>, window: Window, progress: &Progress) -> Result<Rows> {
        let run = QueryRun { timeline: frame.state().timeline(), window, progress };
        Ok(match self {
            Self::History(expression) => Rows::History(run.history(expression, frame)?),
            Self::Log { location, expression } => Rows::Log(run.log(location, expression, frame)?),
            Self::Find(text) => Rows::Found(run.find(text)?),
            Self::Output => Rows::Output(run.output()?),
            Self::Calls(name) => Rows::Calls(run.calls(name.as_deref(), frame)?),
            Self::Exceptions => Rows::Exceptions(run.exceptions()?),
        })
    }
}

struct QueryRun<'a> {
    timeline: &'a Arc<Timeline>,
    window: Window,
    progress: &'a Progress,
}

/// Keeps the hits that fall in a window, and counts those after it.
struct WindowedHits<H> {
    window: Window,
    kept: Vec<H>,
    more: u64,
}

impl<H> WindowedHits<H> {
    /// Whether further hits matter.
    fn wants_more(&self) -> bool {
        self.more == 0 || self.window.counts_rest
    }

    /// Returns the hit's index, if it was kept.
    #[inline]
    fn offer(&mut self, step: Step, hit: impl FnOnce() -> H) -> Option<usize> {
        if step < self.window.from {
        } else if self.window.skip > 0 {
            self.window.skip -= 1;
        } else if self.kept.len() < self.window.limit {
            self.kept.push(hit());
            return Some(self.kept.len() - 1);
        } else {
            self.more += 1;
        }
        None
    }
}

impl QueryRun<'_> {
    fn hits<H>(&self) -> WindowedHits<H> {
        WindowedHits { window: self.window, kept: Vec::new(), more: 0 }
    }

    fn steps(&self) -> Range<Step> {
        self.window.from..self.timeline.steps().end
    }

    /// Visits chunks on all cores, and gathers what they hold in order, while `gather` says true.
    fn each<T: Send>(
        &self,
        steps: Range<Step>,
        visit: impl Fn(usize) -> Result<Vec<T>> + Sync,
        mut gather: impl FnMut(T) -> bool,
    ) -> Result<()> {
        let visit = |chunk, _| visit(chunk);
        scan(self.timeline, steps, Direction::Forward, self.progress, visit, |found| {
            let goes_on = found.into_iter().all(&mut gather);
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
        .map(drop)
    }

    /// Describes the hits, with a state to move about.
    fn page<H, T>(
        &self,
        hits: WindowedHits<H>,
        mut describe: impl FnMut(&mut State, H) -> Result<PageRow<T>>,
    ) -> Result<Page<T>> {
        let mut state = State::new(self.timeline, self.timeline.steps().start)?;
        let rows = hits.kept.into_iter().map(|hit| {
            self.progress.check()?;
            describe(&mut state, hit)
        });
        let gaps = Gaps::not_held(self.timeline, self.window.from..Step(u64::MAX));
        Ok(Page { rows: rows.collect::<Result<_>>()?, more: hits.more, roughly: false, gaps })
    }
}
