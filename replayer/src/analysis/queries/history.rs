//! `history`: every value that an expression had.

use std::ops::ControlFlow;

use serde::Serialize;
use ttd_format::{FrameId, Step, Token};

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::motion::writes::watch::{ValueChange, Watch, within};
use crate::motion::writes::{Contents, Follower, Seen, Source};
use crate::search::Direction::Forward;
use crate::search::gaps::Gaps;
use crate::state::{Frame, PlacedStep, State, ValuePlace};
use crate::store::Value;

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
        let is_of_frame = is_local || matches!(watch.source, Source::Computed(..));
        if is_of_frame {
            steps.end = self.end_of(frame.id)?;
        }
        let mut state = State::new(timeline, timeline.steps().start)?;
        let mut value = Value::Unbound;
        if steps.start > state.step() && !steps.is_empty() {
            state.seek(Step(steps.start.0 - 1))?;
            value = watch.value(&state, progress)?;
        }
        let (mut hits, mut roughly) = (self.hits(), false);
        let wanted = self.window.limit + self.window.skip as usize;
        let mut searched = steps.clone();
        // The scan starts again whenever the value comes to be made of other objects.
        loop {
            let contents = Contents::of(&state, &value)?;
            let subject = watch.subject(&contents);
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
                let is_opaque = contents.has_omissions || matches!(value, Value::Foreign(_));
                if hits.more > 0 || !(has_objects || is_opaque) {
                    roughly |= has_objects;
                    return Ok(None);
                }
                state.seek(visible)?;
                Ok((Contents::of(&state, &value)? != contents).then_some(visible))
            };
            let mut unlisted = 0;
            let follower = Follower::new(timeline, &subject, progress);
            let restart = follower.follow(steps.clone(), Forward, wanted + 1, |seen, rest| {
                if let Some(end) = seen.into_iter().find_map(|seen| take(seen).transpose()) {
                    return ControlFlow::Break(end);
                }
                unlisted += rest;
                ControlFlow::Continue(())
            })?;
            hits.more += unlisted;
            let restart = restart.transpose()?;
            let since = Step(steps.start.0.saturating_sub(1));
            watch.cover(&contents, &(since..restart.unwrap_or(steps.end)));
            let Some(step) = restart else { break };
            if !hits.wants_more() {
                searched.end = step;
                break;
            }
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
        let mut span = self.window.from..Step(u64::MAX);
        if is_of_frame {
            // A frame that the trace holds from its call, or to its end, lacks nothing there.
            let has_call = frame.id >= timeline.summary(0).first_frame;
            span.start = if has_call { searched.start } else { span.start };
            span.end = if steps.end < timeline.steps().end { steps.end } else { span.end };
        }
        let mut gaps = Gaps::not_held(timeline, span);
        gaps.join(watch.gaps(&state, searched, progress)?);
        Ok(History {
            expression: watch.expression.to_string(),
            page: Page { roughly, gaps, ..page },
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
