//! `history`: every value that an expression had.

use std::ops::ControlFlow;

use serde::Serialize;
use ttd_format::{FrameId, Step, Token};

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::motion::writes::watch::{ValueChange, Watch, within};
use crate::motion::writes::{self, Follower, Seen, Source};
use crate::search::Direction::Forward;
use crate::state::{Frame, PlacedStep, State, ValuePlace};

#[derive(Clone, Debug, Serialize)]
pub struct History {
    pub expression: String,
    /// Each row is at the line that made the change.
    #[serde(flatten)]
    pub page: Page<ValueChange>,
    /// From this step on, unrecorded code may have made changes that are not listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertain_from: Option<Step>,
}

impl QueryRun<'_> {
    pub(super) fn history(&self, text: &str, frame: &Frame<'_>) -> Result<History> {
        let (timeline, progress) = (self.timeline, self.progress);
        let watch = Watch::new(text, frame, progress)?;
        let mut steps = self.window.from.max(timeline.steps().start)..timeline.steps().end;
        let is_local = matches!(watch.source, Source::Place(ValuePlace::Slot { .. }));
        if is_local {
            steps.end = self.end_of(frame.id)?;
        }
        let mut state = State::new(timeline, timeline.steps().start)?;
        let mut value = crate::store::Value::Unbound;
        if steps.start > state.step() && !steps.is_empty() {
            state.seek(Step(steps.start.0 - 1))?;
            value = watch.value(&state, progress)?;
        }
        let (mut hits, mut roughly) = (self.hits(), false);
        let wanted = self.window.limit + self.window.skip as usize;
        // The scan starts again whenever the value comes to be made of other objects.
        loop {
            let subject = watch.subject(&state, &value)?;
            let mut take = |seen: Seen| -> Result<Option<Step>> {
                let visible = seen.visible;
                if seen.old != seen.new {
                    value = seen.new.clone();
                }
                hits.offer(visible, || (seen, value.clone()));
                if !hits.wants_more() {
                    return Ok(Some(visible));
                }
                let has_objects = value.as_object().is_some() || !subject.objects.is_empty();
                if hits.more > 0 || !has_objects {
                    roughly |= has_objects;
                    return Ok(None);
                }
                state.seek(visible)?;
                Ok((writes::contents(&state, &value)? != subject.objects).then_some(visible))
            };
            let mut unlisted = 0;
            let follower = Follower::new(timeline, &subject, progress)?;
            let restart = follower.follow(steps.clone(), Forward, wanted + 1, |seen, rest| {
                if let Some(end) = seen.into_iter().find_map(|seen| take(seen).transpose()) {
                    return ControlFlow::Break(end);
                }
                unlisted += rest;
                ControlFlow::Continue(())
            })?;
            hits.more += unlisted;
            let Some(step) = restart.transpose()?.filter(|_| hits.wants_more()) else { break };
            steps.start = Step(step.0 + 1);
        }
        let page = self.page(hits, |state, (seen, value)| {
            let write = within(seen.complete(timeline, progress)?, &value);
            Ok(PageRow {
                at: PlacedStep::at(state, write.line)?,
                what: watch.describe(state, &write)?,
            })
        })?;
        let is_in_heap = !is_local || value.as_object().is_some();
        Ok(History {
            expression: watch.expression.to_string(),
            page: Page { roughly, ..page },
            uncertain_from: timeline
                .process()
                .unchecked_from
                .filter(|&it| is_in_heap && it < steps.end),
        })
    }

    /// One past the last step at which a frame is on a stack.
    fn end_of(&self, frame: FrameId) -> Result<Step> {
        for chunk in (0..self.timeline.process().chunks.len()).rev() {
            if self.timeline.has_frame(chunk, frame)? {
                let mut end = self.timeline.chunk_steps(chunk).end;
                self.timeline.chunk(chunk)?.outline(|now, token| {
                    let is_exit = matches!(token, Token::Return { .. } | Token::Unwind { .. });
                    if is_exit && now.top().is_some_and(|top| top.frame == frame) {
                        end = Step(now.step.0 + 1);
                    }
                })?;
                return Ok(end);
            }
        }
        Ok(self.timeline.steps().end)
    }
}
