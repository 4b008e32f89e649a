//! The line at which two flows part, and what each does next.

use std::rc::Rc;

use super::answer::{Does, Next, Parting, Point};
use crate::analysis::why::Chain;
use crate::analysis::why::moment::{Moment, is_outside};
use crate::error::Result;
use crate::render::Shown;
use crate::search::Direction::{Backward, Forward};
use crate::state::{Frame, State};
use crate::store::Event;
use crate::tools::diff::align::{
    Counterpart, FlowPosition, PartingPosition, Runs, both, is_hidden,
};

/// A parting, with the run of its deciding statement in each.
pub type DescribedParting<'a> = (Parting, Option<[Moment<'a>; 2]>);

/// An exception takes both flows through a `finally` block or to the end of a `with`, so that they
/// part only after that. The parting that is described is then the raise.
pub fn describe<'a>(
    runs: &Runs<'a>,
    chains: &mut [Chain<'a>; 2],
    parted_at: &PartingPosition,
) -> Result<DescribedParting<'a>> {
    let (parting, moments) = describe_at(runs, chains, parted_at)?;
    for (side, moment) in moments.iter().flatten().enumerate() {
        if raising_sides(&parting) == 0
            && may_be_cleaning_up(&parting, side)
            && let Some(raise) = moment.steps.nearest(&moment.end, Backward, is_own_raise)?
            && let Counterpart::Shared(positions) = runs.counterpart(side, &raise)?
        {
            let earlier = describe_at(runs, chains, &PartingPosition::after(positions))?;
            if raising_sides(&earlier.0) == 1 {
                return Ok(earlier);
            }
        }
    }
    Ok((parting, moments))
}

fn raising_sides(parting: &Parting) -> usize {
    parting.next.iter().filter(|it| it.does == Does::Raise).count()
}

/// Whether a side is at the end of a `with`, or goes on to unwind as after a `finally`.
fn may_be_cleaning_up(parting: &Parting, side: usize) -> bool {
    let line = parting.at[side].as_ref().and_then(|it| it.place.source.as_deref()).unwrap_or("");
    line.trim_start().trim_prefix("async ").starts_with("with ")
        || parting.next[side].does == Does::Unwind
}

fn is_own_raise(state: &State, frame: &Frame<'_>) -> bool {
    state.frame_id() == frame.id && is_failing(state)
}

fn describe_at<'a>(
    runs: &Runs<'a>,
    chains: &mut [Chain<'a>; 2],
    parted_at: &PartingPosition,
) -> Result<DescribedParting<'a>> {
    let [(ours, our_next), (theirs, their_next)] =
        both(|side| one_side(runs, &mut chains[side], side, parted_at.next[side]))?;
    let moments = ours.zip(theirs).map(<[_; 2]>::from);
    let at = both(|side| moments.as_ref().map(|it| point(&it[side])).transpose())?;
    let next = [our_next, their_next];
    Ok((Parting { at, is_edit: is_edit(&next), next }, moments))
}

/// Whether a run goes on to a statement that the other lacks, and no exception accounts for that.
fn is_edit(next: &[Next; 2]) -> bool {
    next.iter().any(|it| it.is_changed) && next.iter().all(|it| it.does != Does::Raise)
}

/// The step at which a statement starts.
pub fn start(moment: &Moment<'_>) -> Result<Rc<State>> {
    let (steps, end) = (moment.steps, &moment.end);
    let Some(lines) = &moment.lines else { return Ok(Rc::clone(end)) };
    let outside = steps.nearest(end, Backward, |state, frame| is_outside(state, frame, lines))?;
    let first = match outside.filter(|it| it.step() < end.step()) {
        Some(outside) => steps.nearest(&outside, Forward, |state, frame| {
            state.frame_id() == frame.id && state.event() == Event::Line
        })?,
        None => None,
    };
    Ok(first.filter(|it| it.step() <= end.step()).unwrap_or_else(|| Rc::clone(end)))
}

pub fn point(moment: &Moment<'_>) -> Result<Point> {
    Point::of(&moment.steps.frame_in(&*moment.own_step()?)?)
}

/// The frame that has control after a step.
pub fn frame_after(state: &State) -> Result<Option<Frame<'_>>> {
    let mut frames = state.frames().rev().skip(state.event().leaves().into());
    frames.find(|frame| !matches!(frame, Ok(frame) if is_hidden(frame.code))).transpose()
}

/// The statement that is running at `from`, taken as far as it goes.
pub fn whole_statement<'a>(
    chain: &mut Chain<'a>,
    frame: &Frame<'_>,
    from: &State,
) -> Result<Moment<'a>> {
    let mut moment = chain.moment(frame.id, from.fork().into())?;
    if let Some(lines) = &moment.lines
        && !(from.frame_id() == frame.id && (from.event().leaves() || from.event() == Event::Raise))
        && let Some(after) = moment.steps.leaving(from, lines)?
        && let Some(end) = moment.steps.previous(&after)?.filter(|it| it.step() > from.step())
    {
        moment.end = end;
    }
    Ok(moment)
}

fn one_side<'a>(
    runs: &Runs<'a>,
    chain: &mut Chain<'a>,
    side: usize,
    position: FlowPosition,
) -> Result<(Option<Moment<'a>>, Next)> {
    let path = &runs.paths[side];
    let after = path.state(position)?;
    let before = position
        .transition
        .checked_sub(1)
        .map(|transition| path.state(FlowPosition { transition, ..position }));
    let before = before.transpose()?.flatten();
    let (mut moment, mut raise) = (None, None);
    if let Some(before) = &before
        && let Some(frame) = frame_after(before)?
    {
        let steps = chain.steps(frame.id);
        let limit = after.as_ref().map_or(runs.timeline(side).steps().end, State::step);
        let found = steps.nearest(before, Forward, |state, frame| {
            state.step() >= limit || is_own_raise(state, frame)
        })?;
        raise = found.filter(|it| it.step() < limit);
        let end = match (&raise, &after) {
            (Some(raise), _) => Some(Rc::clone(raise)),
            (None, Some(after)) => steps.previous(after)?,
            (None, None) => None,
        };
        moment = Some(chain.moment(frame.id, end.unwrap_or_else(|| before.fork().into()))?);
    }
    let Some(state) = raise.as_deref().or(after.as_ref()) else {
        return Ok((moment, Next { does: Does::End, at: None, value: None, is_changed: false }));
    };
    let does = match state.event() {
        Event::Line => Does::Line,
        Event::Call | Event::Resume => Does::Call,
        Event::Return => Does::Return,
        Event::Yield => Does::Yield,
        Event::Unwind => Does::Unwind,
        Event::Raise => Does::Raise,
    };
    let is_changed = does == Does::Line
        && path
            .transition(position)?
            .is_some_and(|it| runs.paths[1 - side].symbols.extent(it.1).is_none());
    let value = state.operand()?.map(|value| Shown::brief(state, &value)).transpose()?;
    Ok((moment, Next { does, at: Some(Point::of(&state.top()?)?), value, is_changed }))
}

/// Whether the step raises something other than the end of an iteration or an `await`.
fn is_failing(state: &State) -> bool {
    let is_routine = || {
        let raised = state.view(&state.operand().ok()??).ok()?;
        Some(matches!(&*raised.type_name(), "StopIteration" | "StopAsyncIteration"))
    };
    state.event() == Event::Raise && is_routine() != Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_statement_is_an_edit_unless_the_other_run_raises() {
        let next = |does, is_changed| Next { does, at: None, value: None, is_changed };
        assert!(is_edit(&[next(Does::Return, false), next(Does::Line, true)]));
        assert!(!is_edit(&[next(Does::Raise, false), next(Does::Line, true)]));
        assert!(!is_edit(&[next(Does::Return, false), next(Does::Line, false)]));
    }
}
