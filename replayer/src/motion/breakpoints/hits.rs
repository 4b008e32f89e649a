//! Hit counts. A breakpoint's hits are numbered from the start of the run, so the fifth is the same
//! step from whichever side it is reached.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use ttd_format::Step;

use crate::error::{Result, refuse};
use crate::search::Direction::{self, Backward, Forward};
use crate::search::{Criterion, Progress, scan};
use crate::state::State;
use crate::store::Timeline;

/// Which of a breakpoint's hits count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HitCount {
    text: String,
    first: u64,
    /// The first that is too late.
    end: Option<u64>,
    every: u64,
}

impl HitCount {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (operator, number) = text.split_at(text.find(char::is_numeric).unwrap_or(0));
        let (first, end, every) = match (operator.trim(), number.parse::<u32>().map(u64::from)) {
            ("" | "=" | "==", Ok(n @ 1..)) => (n, Some(n + 1), 1),
            (">=", Ok(n)) => (n.max(1), None, 1),
            (">", Ok(n)) => (n + 1, None, 1),
            ("<=", Ok(n @ 1..)) => (1, Some(n + 1), 1),
            ("<", Ok(n @ 2..)) => (1, Some(n), 1),
            ("%", Ok(n @ 1..)) => (1, None, n),
            _ => refuse!(
                Invalid,
                "`{text}` picks no hits, which count from 1; try 5, >= 5, < 5 or % 5"
            ),
        };
        Ok(Self { text: text.into(), first, end, every })
    }
}

impl fmt::Display for HitCount {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub step: Step,
    pub thread: u32,
}

/// For each chunk that has been counted, the hits up to its end.
#[derive(Default)]
pub(crate) struct Tally(Vec<(Range<Step>, u64)>);

/// The steps that a criterion matches.
pub(crate) struct Hits<'a, P> {
    pub timeline: &'a Arc<Timeline>,
    pub criterion: &'a P,
    pub tally: &'a mut Tally,
    pub progress: &'a Progress,
}

impl<P: Criterion> Hits<'_, P> {
    /// Offers those among `steps` that `count` picks, nearest first, until `take` breaks.
    pub fn each<B>(
        &mut self,
        count: Option<&HitCount>,
        mut steps: Range<Step>,
        direction: Direction,
        mut take: impl FnMut(Hit) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        let (first, end, every) = count.map_or((1, None, 1), |it| (it.first, it.end, it.every));
        if first > 1 {
            let Some(start) = self.nth(first, steps.end)? else { return Ok(None) };
            steps.start = steps.start.max(start);
        }
        if let Some(end) = end {
            steps.end = self.nth(end, steps.end)?.unwrap_or(steps.end);
        }
        let mut number = match direction {
            _ if every == 1 => 0,
            Forward => self.before(steps.start)?,
            Backward => self.before(steps.end)? + 1,
        };
        let visit = |chunk, steps| self.list(chunk, steps);
        scan(self.timeline, steps, direction, self.progress, visit, |mut hits| {
            if direction == Backward {
                hits.reverse();
            }
            hits.into_iter().try_for_each(|hit| {
                number = number.wrapping_add_signed(if direction == Forward { 1 } else { -1 });
                if number.is_multiple_of(every) { take(hit) } else { ControlFlow::Continue(()) }
            })
        })
    }

    /// The step of a hit, if that is before `end`.
    fn nth(&mut self, number: u64, end: Step) -> Result<Option<Step>> {
        self.count(end, number)?;
        let index = self.tally.0.partition_point(|(_, total)| *total < number);
        let Some((steps, total)) = self.tally.0.get(index) else { return Ok(None) };
        let hits = self.list(self.timeline.chunk_of(steps.start)?, steps.clone())?;
        let hit = hits.iter().nth_back((total - number) as usize);
        Ok(hit.map(|hit| hit.step).filter(|&step| step < end))
    }

    fn before(&mut self, step: Step) -> Result<u64> {
        self.count(step, u64::MAX)?;
        let whole = &self.tally.0[..self.tally.0.partition_point(|(steps, _)| steps.end <= step)];
        let (from, total) = whole.last().map_or((Step(0), 0), |(steps, total)| (steps.end, *total));
        let Some((chunk, steps)) = self.timeline.chunks_in(from..step).next() else {
            return Ok(total);
        };
        Ok(total + self.list(chunk, steps)?.len() as u64)
    }

    /// Extends the tally until it reaches `end` or holds `enough` hits.
    fn count(&mut self, end: Step, enough: u64) -> Result<()> {
        let (from, mut total) =
            self.tally.0.last().map_or((Step(0), 0), |(steps, total)| (steps.end, *total));
        if total >= enough {
            return Ok(());
        }
        let (timeline, criterion, progress) = (self.timeline, self.criterion, self.progress);
        let visit = |chunk, _| {
            let (steps, mut count) = (timeline.chunk_steps(chunk), 0);
            matches(timeline, criterion, progress, chunk, steps.clone(), |_| count += 1)?;
            Ok((steps, count))
        };
        scan(timeline, from..end, Forward, self.progress, visit, |(steps, count)| {
            total += count;
            self.tally.0.push((steps, total));
            if total < enough { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
        .map(drop)
    }

    fn list(&self, chunk: usize, steps: Range<Step>) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        matches(self.timeline, self.criterion, self.progress, chunk, steps, |state| {
            hits.push(Hit { step: state.step(), thread: state.thread() });
        })?;
        Ok(hits)
    }
}

fn matches(
    timeline: &Arc<Timeline>,
    criterion: &impl Criterion,
    progress: &Progress,
    chunk: usize,
    steps: Range<Step>,
    mut found: impl FnMut(&State),
) -> Result<()> {
    if !criterion.may_match(timeline.summary(chunk), &*timeline.directory(chunk)?) {
        return Ok(());
    }
    let (mut state, last) = (State::new(timeline, steps.start)?, Step(steps.end.0 - 1));
    loop {
        progress.check()?;
        if criterion.matches(&state)? {
            found(&state);
        }
        if !state.machine.run_until(&state.chunk, last, |step| criterion.may_stop(step))? {
            return Ok(());
        }
    }
}
