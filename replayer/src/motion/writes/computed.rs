//! Follows an expression through a chunk, evaluating it only when something that it read changes.

use std::sync::Arc;

use ttd_format::{FrameId, ObjectId, Token};

use super::tracker::Tracker;
use crate::error::Result;
use crate::eval::Expression;
use crate::render::BRIEF;
use crate::state::{Frame, State, ValuePlace};
use crate::store::{Chunk, Running, Timeline, Value};

pub(super) fn track(
    timeline: &Arc<Timeline>,
    chunk: &Chunk,
    expression: &Expression,
    id: FrameId,
    tracker: &mut Tracker,
) -> Result<()> {
    // Tokens with no object call for a look whatever was read.
    let mut touches = Vec::new();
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
            _ => return,
        };
        touches.push((now.step, now.top(), object));
    })?;
    let mut state = State::new(timeline, chunk.steps.start)?;
    let (names, mut reads, mut looked_at) = (expression.names(), None::<Vec<ObjectId>>, None);
    for (step, by, object) in touches.into_iter().filter(|touch| touch.0 < chunk.steps.end) {
        let is_unread = |id| reads.as_ref().is_none_or(|it| it.binary_search(&id).is_err());
        if looked_at == Some(step) || object.is_some_and(is_unread) {
            continue;
        }
        looked_at = Some(step);
        state.seek(step)?;
        let Some(frame) = state.frame_with(id)? else { continue };
        let (value, read) = evaluate(expression, &names, &frame)?;
        reads = Some(read);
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
    Ok(())
}

/// The rendering, which is unbound if the expression fails, and the objects that it rests on.
fn evaluate(
    expression: &Expression,
    names: &[String],
    frame: &Frame<'_>,
) -> Result<(Value, Vec<ObjectId>)> {
    let (value, mut reads) = match expression.evaluate(frame) {
        Ok(result) => {
            let text = result.render(frame.state(), BRIEF)?;
            (Value::Str(text.into_bytes().into()), result.reads)
        }
        Err(error) if error.is_about_question() => (Value::Unbound, Vec::new()),
        Err(error) => return Err(error),
    };
    for name in names {
        let Some(place) = frame.binding(name)?.map(|binding| binding.place(name)) else { continue };
        if let ValuePlace::Cell(id) | ValuePlace::Key { dict: id, .. } = place {
            reads.push(id);
        }
        if !value.is_bound() {
            // What a failed evaluation read is not known, so anything that it could reach counts.
            let reached = place.read(frame.state())?.unwrap_or_default();
            reads.extend(super::contents(frame.state(), &reached)?);
        }
    }
    if !value.is_bound() {
        reads.extend(frame.globals_id());
    }
    reads.sort_unstable();
    Ok((value, reads))
}
