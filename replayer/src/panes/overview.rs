//! The whole run at a glance, from the index alone.

use std::ops::Range;

use ttd_format::Step;

use crate::error::Result;
use crate::search::landmarks;
use crate::store::Timeline;

/// Landmarks nearer than this fraction of the run count as one.
const RESOLUTION: u64 = 2048;

#[derive(Clone, Debug, Default)]
pub struct Overview {
    pub steps: Range<Step>,
    pub raises: Vec<Step>,
    /// The program's own.
    pub marks: Vec<Step>,
}

impl Overview {
    pub fn of(timeline: &Timeline) -> Result<Self> {
        let mut overview = Self { steps: timeline.steps(), ..Self::default() };
        let mut raises = Vec::new();
        let mut marks = landmarks::marked_steps(timeline).collect::<Result<Vec<_>>>()?;
        let slot = |step: &mut Step| overview.slot(*step, RESOLUTION);
        for (chunk, _) in timeline.chunks_in(timeline.steps()) {
            if timeline.summary(chunk).raises > 0 {
                raises.extend(timeline.directory(chunk)?.raises.iter().map(|raise| raise.step));
                raises.dedup_by_key(slot);
            }
        }
        marks.dedup_by_key(slot);
        (overview.raises, overview.marks) = (raises, marks);
        Ok(overview)
    }

    /// Which of `slots` a step is nearest, if the first and last steps are in the outer two.
    pub fn slot(&self, step: Step, slots: u64) -> u64 {
        let offset = step.0.saturating_sub(self.steps.start.0).min(self.span());
        rescale(offset, self.span(), slots.saturating_sub(1))
    }

    /// The inverse of [`Overview::slot`].
    pub fn step(&self, slot: u64, slots: u64) -> Step {
        let last = slots.saturating_sub(1);
        Step(self.steps.start.0 + rescale(slot.min(last), last, self.span()))
    }

    fn span(&self) -> u64 {
        self.steps.end.0.saturating_sub(self.steps.start.0).saturating_sub(1)
    }
}

fn rescale(part: u64, from: u64, to: u64) -> u64 {
    ((u128::from(part) * u128::from(to) + u128::from(from / 2)) / u128::from(from.max(1))) as u64
}
