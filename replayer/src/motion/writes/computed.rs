//! Follows an expression through a chunk, evaluating it only when something that it read changes.

use std::sync::Arc;

use ttd_format::{FrameId, ObjectId, Step, Token};

use super::contents::Contents;
use super::tracker::Tracker;
use crate::error::{Error, Refusal, Result};
use crate::eval::Expression;
use crate::render::BRIEF;
use crate::search::gaps::GapCause;
use crate::state::{Frame, State, ValuePlace};
use crate::store::{Chunk, Running, Timeline, Value};

/// What an expression came to at one step.
#[derive(Default)]
struct Basis {
    since: Step,
    /// Sorted.
    reads: Vec<ObjectId>,
    /// The objects that its rendering may show.
    shown: Contents,
    obstacle: Option<GapCause>,
}

impl Basis {
    fn rests_on(&self, object: ObjectId) -> bool {
        self.reads.binary_search(&object).is_ok() || self.shown.objects.contains(&object)
    }

    fn note_until(&self, step: Step, tracker: &mut Tracker) {
        let steps = self.since..step;
        tracker.notes.consult(&self.reads, &steps);
        tracker.notes.follow(&self.shown, &steps);
        self.obstacle.into_iter().for_each(|cause| tracker.notes.obstruct(cause, steps.clone()));
    }
}

pub(super) fn track(
    timeline: &Arc<Timeline>,
    chunk: &Chunk,
    expression: &Expression,
    id: FrameId,
    tracker: &mut Tracker,
) -> Result<()> {
    // Tokens with no object call for a look whatever was read.
    let (mut touches, mut end) = (Vec::new(), chunk.steps.end);
    chunk.outline(|now, token| {
        let is_running = || now.top().is_some_and(|top| top.frame == id);
        let object = match token {
            Token::Set { object, .. }
            | Token::Splice { object, .. }
            | Token::Snapshot { object, .. } => Some(object),
            Token::Strand { .. } => None,
            Token::Local { .. }
            | Token::LocalAdd { .. }
            | Token::Call { .. }
            | Token::Resume { .. }
            | Token::Push { .. }
                if is_running() =>
            {
                None
            }
            Token::Return { .. } | Token::Unwind { .. } if is_running() => {
                return end = Step(now.step.0 + 1);
            }
            _ => return,
        };
        touches.push((now.step, now.top(), object));
    })?;
    let mut state = State::new(timeline, chunk.steps.start)?;
    let (names, mut basis, mut looked_at) = (expression.names(), None::<Basis>, None);
    for (step, by, object) in touches.into_iter().filter(|touch| touch.0 < chunk.steps.end) {
        let is_unread = |id| basis.as_ref().is_none_or(|it| !it.rests_on(id));
        if looked_at == Some(step) || object.is_some_and(is_unread) {
            continue;
        }
        looked_at = Some(step);
        state.seek(step)?;
        let Some(frame) = state.frame_with(id)? else { continue };
        let (value, next) = evaluate(expression, &names, &frame)?;
        // Most evaluations rest on the same as the one before.
        let is_alike = |it: &Basis| {
            (&it.reads, &it.shown, it.obstacle) == (&next.reads, &next.shown, next.obstacle)
        };
        if !basis.as_ref().is_some_and(is_alike)
            && let Some(earlier) = basis.replace(next)
        {
            earlier.note_until(step, tracker);
        }
        if tracker.is_described
            || (state.event() == crate::store::Event::Call && state.frame_id() == id)
        {
            tracker.is_described = true;
            tracker.see(step, by, object, Some(value));
        } else {
            tracker.describe(
                step,
                Some(Running { frame: id, code: frame.code.id, line: None }),
                value,
            );
        }
    }
    basis.into_iter().for_each(|basis| basis.note_until(end, tracker));
    Ok(())
}

/// The rendering, which is unbound if the expression fails, and what it rests on.
fn evaluate(
    expression: &Expression,
    names: &[String],
    frame: &Frame<'_>,
) -> Result<(Value, Basis)> {
    let state = frame.state();
    let mut basis = Basis { since: state.step(), ..Basis::default() };
    let value = match expression.evaluate(frame) {
        Ok(result) => {
            let text = result.render(state, BRIEF)?;
            if text.len() > BRIEF / 2 && text != result.render(state, 2 * BRIEF)? {
                basis.obstacle = Some(GapCause::Limit);
            }
            // No object takes less than a character.
            basis.shown = Contents::nearest(state, result.objects(BRIEF), BRIEF)?;
            basis.reads = result.reads;
            Value::Str(text.into_bytes().into())
        }
        Err(error) if error.is_about_question() => {
            basis.obstacle = obstacle(&error);
            Value::Unbound
        }
        Err(error) => return Err(error),
    };
    for name in names {
        let Some(place) = frame.binding(name)?.map(|binding| binding.place(name)) else { continue };
        if let ValuePlace::Cell(id) | ValuePlace::Key { dict: id, .. } = place {
            basis.reads.push(id);
        }
        if !value.is_bound() {
            // What a failed evaluation read is not known, so anything that it could reach counts.
            let reached = place.read(state)?.unwrap_or_default();
            basis.reads.extend(Contents::of(state, &reached)?.objects);
        }
    }
    if !value.is_bound() {
        basis.reads.extend(frame.globals_id());
    }
    basis.reads.sort_unstable();
    Ok((value, basis))
}

/// `None` if Python would have had no value either.
fn obstacle(error: &Error) -> Option<GapCause> {
    let Error::Refused(refusal, _) = error else { return None };
    match refusal {
        Refusal::Invalid | Refusal::NotFound | Refusal::Exhausted => None,
        Refusal::NotRecorded => Some(GapCause::Omitted),
        Refusal::Uncertain => Some(GapCause::Uncertain),
        Refusal::Redacted => Some(GapCause::Redacted),
        Refusal::NeedsCode | Refusal::Unsupported => Some(GapCause::NeedsCode),
        Refusal::Limit => Some(GapCause::Limit),
    }
}
