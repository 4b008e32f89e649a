//! The steps of a run that stand out: its crash and its marks.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;
use ttd_format::meta::Fatal;
use ttd_format::{ObjectId, Step, Token};

use super::{Direction, Progress, scan};
use crate::error::Result;
use crate::state::State;
use crate::store::{Event, ProcessEnd, Timeline, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mark {
    pub step: Step,
    /// `None` for a call of `breakpoint()`.
    pub name: Option<String>,
}

/// The marks that the program left, in order.
pub fn marks(timeline: &Timeline) -> Result<Vec<Mark>> {
    let mut marks = Vec::new();
    for index in (0..timeline.process().chunks.len()).filter(|&i| timeline.summary(i).marks > 0) {
        let (chunk, mut found) = (timeline.chunk(index)?, Vec::new());
        chunk.visit(|token, next_step, cursor| {
            found.extend((token == Token::Mark).then_some((next_step, cursor)));
        })?;
        for (next_step, cursor) in found {
            let name = chunk.read(cursor)?.1.first().and_then(Value::as_name).map(Into::into);
            marks.push(Mark { step: Step(next_step.0.saturating_sub(1)), name });
        }
    }
    marks.retain(|mark| timeline.chunk_of(mark.step).is_ok());
    Ok(marks)
}

/// The nearest step on one side of `from` that the program marked.
pub fn nearest_mark(timeline: &Timeline, from: Step, direction: Direction) -> Result<Option<Step>> {
    let mut steps = marked_steps(timeline);
    let is_beyond = |step: &Result<Step>| match (step, direction) {
        (Ok(step), Direction::Forward) => *step > from,
        (Ok(step), Direction::Backward) => *step < from,
        (Err(_), _) => true,
    };
    if direction == Direction::Forward { steps.find(is_beyond) } else { steps.rfind(is_beyond) }
        .transpose()
}

/// The steps of [`marks`], from directories alone.
pub fn marked_steps(timeline: &Timeline) -> impl DoubleEndedIterator<Item = Result<Step>> {
    (0..timeline.process().chunks.len())
        .filter(|&chunk| timeline.summary(chunk).marks > 0)
        .flat_map(|chunk| match timeline.directory(chunk) {
            Ok(directory) => directory.marks.iter().copied().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
        .filter(|step| step.as_ref().map_or(true, |&step| timeline.chunk_of(step).is_ok()))
}

/// The raise of the uncaught exception in the innermost recorded frame, or the last step of a run
/// that died.
pub fn crash(timeline: &Arc<Timeline>, progress: &Progress) -> Result<Option<Step>> {
    let process = timeline.process();
    if let Some(shared) = &process.process.shared {
        return Ok(shared.crash.filter(|crash| timeline.steps().contains(crash)));
    }
    Ok(match (timeline.end(), process.uncaught) {
        _ if timeline.steps().is_empty() => None,
        (ProcessEnd::Uncaught { .. }, Some(exception)) => {
            origin(timeline, exception, progress)?.or(Some(timeline.last_step()))
        }
        (ProcessEnd::Crashed { .. } | ProcessEnd::Killed { .. }, _) => Some(fatal_step(timeline)),
        _ => None,
    })
}

/// The last step of the thread that crashed, where that is known, or else of any.
fn fatal_step(timeline: &Timeline) -> Step {
    let step = timeline.process().fatal.as_ref().and_then(|fatal| fatal.scene.step);
    step.filter(|step| timeline.steps().contains(step)).unwrap_or(timeline.last_step())
}

/// The signal that the running thread crashed with after this step.
pub fn fatal_signal(state: &State) -> Option<&Fatal> {
    let timeline = state.timeline();
    timeline.process().fatal.as_ref().filter(|_| state.step() == fatal_step(timeline))
}

/// The C function that the running frame was calling when the recording ended after this step.
pub fn unfinished_native_call(state: &State) -> Result<Option<String>> {
    let timeline = state.timeline();
    let mut callee = None;
    if state.step() != fatal_step(timeline) || state.event().leaves() {
        return Ok(callee);
    }
    for index in state.chunk.index..timeline.process().chunks.len() {
        let (chunk, mut strand, mut latest) = (timeline.chunk(index)?, None, None);
        chunk.visit(|token, next_step, cursor| match token {
            Token::Strand { strand: id, .. } => strand = Some(id),
            Token::Native if next_step > state.step() && strand == Some(state.strand()) => {
                latest = Some(cursor);
            }
            _ => {}
        })?;
        if let Some(cursor) = latest {
            callee = chunk.read(cursor)?.1.first().and_then(Value::as_name).map(Into::into);
        }
    }
    Ok(callee)
}

/// The raise that began the exception's last propagation.
///
/// A raise carries on the one before if that one's frame unwound in between. The frame may run
/// `finally` blocks first, and a task's exception may wait in the event loop after.
pub fn origin(
    timeline: &Arc<Timeline>,
    exception: ObjectId,
    progress: &Progress,
) -> Result<Option<Step>> {
    let mut span: Option<Range<Step>> = None;
    for chunk in 0..timeline.process().chunks.len() {
        let summary = timeline.summary(chunk);
        if summary.raises > 0 && exception < summary.new_objects.end {
            for raise in &timeline.directory(chunk)?.raises {
                if raise.exception == Some(exception) {
                    let end = Step(raise.step.0.saturating_add(1));
                    span.get_or_insert(raise.step..end).end = end;
                }
            }
        }
    }
    let visit = |_, steps: Range<Step>| {
        let (mut state, mut events) = (State::new(timeline, steps.start)?, Vec::new());
        for step in (steps.start.0..steps.end.0).map(Step) {
            state.seek(step)?;
            let event = state.event();
            if event == Event::Unwind
                || (event == Event::Raise && state.operand()? == Some(Value::Object(exception)))
            {
                events.push((step, event, state.frame_id()));
            }
        }
        Ok(events)
    };
    let (mut origin, mut unwound) = (None, FxHashSet::default());
    scan(timeline, span.unwrap_or_default(), Direction::Backward, progress, visit, |events| {
        for (step, event, frame) in events.into_iter().rev() {
            if event == Event::Unwind {
                unwound.insert(frame);
            } else if origin.is_none() || unwound.contains(&frame) {
                origin = Some(step);
                unwound.clear();
            } else {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(origin)
}
