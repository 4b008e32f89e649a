//! The breakpoints that are looked for once a move's end is known: those with a hit count, and
//! logpoints.

use std::ops::ControlFlow::{self, Break, Continue};

use ttd_format::Step;

use super::hits::{Hit, Hits};
use super::{Breakpoint, Breakpoints, Log, StopDetail};
use crate::error::Result;
use crate::search::{Direction, Progress};
use crate::state::State;

/// The steps of a move, with its end and without its start.
#[derive(Clone, Copy)]
pub(crate) struct MovePath<'a> {
    pub from: &'a State,
    pub to: Step,
    pub direction: Direction,
    pub progress: &'a Progress,
}

impl Breakpoint {
    fn each_hit<B>(
        &mut self,
        way: &MovePath<'_>,
        take: impl FnMut(Hit) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        let (timeline, here) = (way.from.timeline(), way.from.step());
        let steps = match way.direction {
            Direction::Forward => Step(here.0 + 1)..Step(way.to.0 + 1),
            Direction::Backward => way.to..here,
        };
        Hits { timeline, criterion: &self.trigger, tally: &mut self.tally, progress: way.progress }
            .each(self.options.hits.as_ref(), steps, way.direction, take)
    }
}

impl Breakpoints {
    /// The nearest step that a hit count picks, on one thread or any, with its breakpoint.
    pub fn counted_on(
        &mut self,
        way: &MovePath<'_>,
        thread: Option<u32>,
    ) -> Result<Option<(Step, u32)>> {
        let (mut way, mut nearest) = (*way, None);
        for each in &mut self.all {
            let stop = |hit: Hit| match thread {
                Some(thread) if thread != hit.thread => Continue(()),
                _ => Break(hit.step),
            };
            if each.options.hits.is_some()
                && each.options.message.is_none()
                && let Some(step) = each.each_hit(&way, stop)?
            {
                (way.to, nearest) = (step, Some((step, each.shown.number)));
            }
        }
        Ok(nearest)
    }

    /// Adds the messages of the logpoints on the way.
    pub fn log_on(&mut self, way: &MovePath<'_>, log: &mut Log) -> Result<()> {
        let (room, mut found) = (Log::LIMIT - log.entries.len(), Vec::new());
        for (index, each) in self.all.iter_mut().enumerate() {
            let enough = found.len() + room;
            if each.options.message.is_some() {
                each.each_hit(way, |hit| {
                    found.push((hit.step, index));
                    if found.len() > enough { Break(()) } else { Continue(()) }
                })?;
            }
        }
        if found.is_empty() {
            return Ok(());
        }
        found.sort_by_key(|(step, _)| step.0.abs_diff(way.from.step().0));
        log.cut |= found.len() > room;
        found.truncate(room);
        // A state moves forwards far more cheaply.
        found.sort();
        let (mut state, first) = (way.from.fork(), log.entries.len());
        for (step, index) in found {
            way.progress.check()?;
            state.seek(step)?;
            let Breakpoint { options, trigger, .. } = &self.all[index];
            if let Some(message) = &options.message {
                let mut entry = message.entry(&state.top()?)?;
                entry.text += &match trigger.fires(&state)?.flatten() {
                    Some(StopDetail::ConditionFailed(error)) => {
                        format!(" <its condition failed: {error}>")
                    }
                    Some(StopDetail::ConditionUncertain) => {
                        " <its condition rests on an uncertain value>".into()
                    }
                    _ => String::new(),
                };
                log.entries.push(entry);
            }
        }
        if way.direction == Direction::Backward {
            log.entries[first..].reverse();
        }
        Ok(())
    }
}
