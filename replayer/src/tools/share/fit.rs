//! Chooses how much of a run a copy keeps.

use std::ops::Range;

use ttd_format::Step;

use super::{Copier, SharedCopy};
use crate::error::Result;

/// Below this many steps, it is better to leave out the contents of large objects.
const FEW_STEPS: u64 = 1000;
/// How much of the size is aimed for, so that a second try is seldom needed.
const AIM: f64 = 0.93;
/// How often a copy that fills under three quarters is tried again with more steps.
const GROWTHS: usize = 5;
/// The weight of objects that is first tried for each byte of the size, since they compress.
const ROOM_PER_BYTE: u64 = 8;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// Of each process.
    pub steps: u64,
    pub keeps_other_processes: bool,
    /// For the objects at the first step, by weight.
    pub room: u64,
}

/// `count` of `all`: those that lead up to `anchor`, and some of those that follow it.
pub(super) fn window(all: Range<Step>, anchor: Step, count: u64) -> Range<Step> {
    let following = (all.end.0 - anchor.0 - 1).min(count / 4);
    let start = (anchor.0 + 1 + following).saturating_sub(count).max(all.start.0);
    Step(start)..Step(start.saturating_add(count).min(all.end.0))
}

impl Copier {
    /// The fullest copy found that fits, or else the smallest one tried.
    pub(super) fn fit(&self) -> Result<SharedCopy> {
        let limit = self.options.max_size;
        let lengths = self.runs.iter().map(|run| run.steps.end.0 - run.steps.start.0);
        let longest = lengths.max().unwrap_or(0);
        let mut plan = Plan { steps: longest, keeps_other_processes: true, room: u64::MAX };
        if self.options.has_range() {
            return self.copy(plan);
        }
        let scaled =
            |steps: u64, size: u64| (steps as f64 * AIM * limit as f64 / size as f64) as u64;
        let few = FEW_STEPS.min(longest);
        if self.trace.size() / 2 > limit {
            plan.steps = scaled(longest, self.trace.size()).clamp(few, longest);
        }
        let (mut copy, mut misses) = (self.copy(plan)?, 0);
        while copy.size() > limit {
            if plan.steps > few {
                // What does not shrink with the steps calls for ever bolder cuts.
                plan.steps =
                    (scaled(plan.steps, copy.size()) >> (misses * misses / 2).min(63)).max(few);
            } else if plan.keeps_other_processes && self.runs.len() > 1 {
                plan.keeps_other_processes = false;
            } else if plan.room > limit / 4 {
                plan.room = (plan.room / 2).min(limit.saturating_mul(ROOM_PER_BYTE));
            } else if plan.steps > 1 {
                plan.steps = plan.steps.div_ceil(4);
            } else {
                return Ok(copy);
            }
            (copy, misses) = (self.copy(plan)?, misses + 1);
        }
        let mut too_many = None;
        for _ in 0..GROWTHS {
            let hoped = scaled(plan.steps, copy.size()).min(longest);
            let steps = too_many.map_or(hoped, |too_many| hoped.min(plan.steps.midpoint(too_many)));
            if steps <= plan.steps || copy.size() > limit / 4 * 3 {
                break;
            }
            match self.copy(Plan { steps, ..plan })? {
                larger if larger.size() <= limit => (copy, plan.steps) = (larger, steps),
                _ => too_many = Some(steps),
            }
        }
        Ok(copy)
    }
}
