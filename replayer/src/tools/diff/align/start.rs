//! Where to start comparing runs whose oldest steps were dropped.

use std::ops::ControlFlow;

use ttd_format::{Step, Value as Raw};

use super::symbols::{Symbols, is_hidden, name};
use crate::error::Result;
use crate::search::Direction::Forward;
use crate::search::{Progress, scan};
use crate::state::State;
use crate::store::{Event, Value};

/// How far from the same step number a matching step is looked for.
const WINDOW: u64 = 1 << 20;
/// The steps at a trace's start among which one that starts a line is looked for.
const OPENING: u64 = 1000;
/// The innermost frames that are compared.
const FRAMES: usize = 8;

/// The first line of one trace, and the step of the other that is most like it.
pub fn common_start(symbols: &[Symbols; 2], progress: &Progress) -> Result<Option<[Step; 2]>> {
    let steps = symbols.each_ref().map(|it| it.timeline.steps());
    if steps.iter().all(|steps| steps.start.0 == 0) {
        return Ok(Some([Step(0); 2]));
    }
    let late = usize::from(steps[1].start >= steps[0].start);
    let usual = match_opening(symbols, late, progress)?;
    // A run that took fewer steps early on starts later in the program, at a lower number.
    let other = match usual {
        Some((0, _)) => None,
        _ if steps[1 - late].start.0 == 0 => None,
        _ => match_opening(symbols, 1 - late, progress)?,
    };
    Ok(usual.into_iter().chain(other).min_by_key(|it| it.0).map(|it| it.1))
}

/// For the first line of side `late`, the other's step in the same calls and statement, with the
/// most equal variables, and the nearest in number. It comes with how many variables are not equal.
fn match_opening(
    symbols: &[Symbols; 2],
    late: usize,
    progress: &Progress,
) -> Result<Option<(usize, [Step; 2])>> {
    let steps = symbols.each_ref().map(|it| it.timeline.steps());
    let (ours, theirs) = (&symbols[late], &symbols[1 - late]);
    let mut state = State::new(&ours.timeline, steps[late].start)?;
    let last = ours.timeline.last_step().min(Step(state.step().0 + OPENING));
    while state.step() < last && (state.event() != Event::Line || is_hidden(state.top()?.code)) {
        state.seek(Step(state.step().0 + 1))?;
    }
    let statement = ours.function(state.code_id())?.statement(state.top()?.at).symbol;
    let (wanted, number) = (inner_frames(&state)?, state.step().0);
    let middle = number.min(steps[1 - late].end.0);
    let visit = |_, steps: std::ops::Range<Step>| {
        let (mut state, mut best) = (State::new(&theirs.timeline, steps.start)?, None);
        let mut function = (state.code_id(), theirs.function(state.code_id())?);
        for step in steps.start.0..steps.end.0 {
            state.seek(Step(step))?;
            let Some(at) = state.line_start() else { continue };
            if function.0 != state.code_id() {
                function = (state.code_id(), theirs.function(state.code_id())?);
            }
            if function.1.statement(at).symbol == statement {
                let distance = std::cmp::Reverse(step.abs_diff(number));
                best = best
                    .max(equal_variables(&state, &wanted)?.map(|equal| (equal, distance, step)));
            }
        }
        Ok(best)
    };
    let (window, mut best) = (Step(middle.saturating_sub(WINDOW))..Step(middle + WINDOW), None);
    scan(&theirs.timeline, window, Forward, progress, visit, |found| {
        best = best.max(found);
        ControlFlow::<()>::Continue(())
    })?;
    let count = wanted.iter().flat_map(|it| &it.1).flatten().count();
    Ok(best.map(|(equal, _, step)| {
        // The step after, since only a statement's first line is sure to be a transition in both.
        let mut start = [Step(step + 1); 2];
        start[late] = Step(number + 1);
        (count - equal, start)
    }))
}

/// The innermost functions, each with its variables that are plain values.
type InnerFrames = Vec<((String, String), Vec<Option<Value>>)>;

fn inner_frames(state: &State) -> Result<InnerFrames> {
    let frames = state.machine.strand.stack.iter().rev().take(FRAMES).map(|frame| {
        let (module, function) = name(state.timeline().code(frame.code)?);
        let values = frame.variables.iter().map(|&raw| plain(state, raw));
        Ok(((module.into(), function.into()), values.collect::<Result<_>>()?))
    });
    frames.collect()
}

fn plain(state: &State, raw: Raw) -> Result<Option<Value>> {
    matches!(raw, Raw::Int(_) | Raw::Str(_)).then(|| state.chunk.resolve(raw)).transpose()
}

/// How many variables are as wanted, if the functions are.
fn equal_variables(state: &State, wanted: &InnerFrames) -> Result<Option<usize>> {
    let mut equal = 0;
    for (frame, (function, values)) in state.machine.strand.stack.iter().rev().zip(wanted) {
        if name(state.timeline().code(frame.code)?) != (&function.0, &function.1) {
            return Ok(None);
        }
        for (&raw, value) in frame.variables.iter().zip(values) {
            equal += usize::from(value.is_some() && plain(state, raw)? == *value);
        }
    }
    Ok(Some(equal))
}
