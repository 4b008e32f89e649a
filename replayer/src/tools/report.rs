//! What a bug report says of a run: how it failed, where, with which values, and after what.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use ttd_format::Step;
use ttd_format::object::Kind;
use ttd_format::trace::Trace;
use ttd_redact::Shareable;

use super::share::{Identity, Privacy, SharedCopy, failing_process};
use crate::analysis::info::{Info, Process};
use crate::error::Result;
use crate::eval::held_attribute;
use crate::motion::StopReason;
use crate::render::{Named, Shown};
use crate::search::{Progress, landmarks};
use crate::session::{Session, StackEntry, Stop};
use crate::state::{Frame, State, Variable, View};
use crate::store::{Timeline, Value, output};

const STEPS: u64 = 20;
const OUTPUT_LINES: usize = 40;
/// How many of the innermost frames have values, and how many each has.
const FRAMES_WITH_VALUES: usize = 6;
const VALUES: usize = 10;
/// The lines of a statement that are searched for names.
const STATEMENT_LINES: u32 = 10;

/// All of its text is as in a shared copy.
pub struct Report {
    pub process: Process,
    /// Of the original.
    pub steps: u64,
    /// At the failure, or else at the last step. Outermost first.
    pub stack: Vec<(StackEntry, Vec<Named>)>,
    /// Those that lead up to there.
    pub last_steps: Vec<Stop>,
    /// The last lines of stdout and stderr together.
    pub output: Vec<String>,
}

impl Report {
    /// Of the process with this number, else the first that failed.
    pub fn of(trace: &Shareable, process: Option<u32>, identity: &Identity) -> Result<Self> {
        let original = &failing_process(trace.trace(), process)?;
        let crash = landmarks::crash(original, &Progress::default())?;
        let last = crash.unwrap_or(original.last_step());
        let first = Step(last.0.saturating_sub(STEPS - 1)).max(original.steps().start);
        // A path that rendering has cut short could not be recognised, so clean it before.
        let copy = SharedCopy::to_read(original, first, last, identity)?;
        let trace = Arc::new(Trace::from_bytes(copy.bytes)?);
        let position = original.trace().processes().iter();
        let number = position.take_while(|info| info.id != original.process().id).count();
        let timeline = Timeline::new(&trace, Some(number as u32))?;

        let mut state = State::new(&timeline, first)?;
        let mut last_steps = Vec::new();
        for step in first.0..=last.0 {
            state.seek(Step(step))?;
            last_steps.push(Stop::at(&state, StopReason::Arrived)?);
        }
        Ok(Self {
            process: Info::of(&trace)?.processes.swap_remove(number),
            steps: timeline.process().process.shared.as_ref().map_or(0, |shared| shared.end.0),
            stack: stack(&state)?,
            last_steps,
            output: last_output(original, &Privacy::new(original.trace(), identity)?)?,
        })
    }
}

fn stack(state: &State) -> Result<Vec<(StackEntry, Vec<Named>)>> {
    let mut session = Session::open(state.timeline())?;
    let frames = session.seek(state.step(), 0)?.stack()?;
    let mut stack = Vec::from_iter(frames.into_iter().map(|entry| (entry, Vec::new())));
    let recorded = stack.iter_mut().rev().filter(|it| matches!(it.0, StackEntry::Recorded { .. }));
    for (up, (_, values)) in recorded.take(FRAMES_WITH_VALUES).enumerate() {
        *values = relevant_values(&state.frame(up)?, up == 0)?;
    }
    Ok(stack)
}

/// What the frame's statement names, then its arguments, and for the innermost its other locals.
fn relevant_values(frame: &Frame<'_>, is_innermost: bool) -> Result<Vec<Named>> {
    let mut variables = named_in_statement(frame)?;
    variables.extend(frame.arguments()?.variables);
    if is_innermost {
        variables.extend(frame.locals()?.variables);
    }
    let mut values = Vec::<Named>::new();
    for variable in variables {
        let is_wanted = values.len() < VALUES
            && !variable.name.starts_with("__")
            && values.iter().all(|known| known.name != variable.name);
        if is_wanted && is_data(frame.state(), &variable.value)? {
            let value = Shown::brief(frame.state(), &variable.value)?.through(&variable);
            values.push(Named { name: variable.name, value });
        }
    }
    Ok(values)
}

/// Each variable, followed through as many of its attributes as were recorded.
fn named_in_statement(frame: &Frame<'_>) -> Result<Vec<Variable>> {
    static DOTTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.]+").expect("valid"));
    let position = frame.position();
    let (Some(source), Some(line @ 1..)) = (frame.source()?, position.line) else {
        return Ok(Vec::new());
    };
    let more = position.end_line.unwrap_or(line).saturating_sub(line).min(STATEMENT_LINES);
    let lines = source.lines().skip(line as usize - 1).take(more as usize + 1);
    let mut variables = Vec::new();
    for dotted in lines.flat_map(|text| DOTTED.find_iter(text)).take(10 * VALUES) {
        let mut names = dotted.as_str().split('.');
        let Some(mut variable) = frame.lookup(names.next().unwrap_or_default())? else { continue };
        for name in names {
            let View::Object(view) = frame.state().view(&variable.value)? else { break };
            let Some((value, uncertain)) = held_attribute(frame.state(), &view, name)? else {
                break;
            };
            let uncertain = variable.uncertain || uncertain;
            variable = Variable { name: format!("{}.{name}", variable.name), value, uncertain };
        }
        variables.push(variable);
    }
    Ok(variables)
}

/// Modules, classes and functions say nothing that the source does not.
fn is_data(state: &State, value: &Value) -> Result<bool> {
    let View::Object(view) = state.view(value)? else { return Ok(true) };
    let is_function = matches!(&*view.type_name(), "function" | "builtin_function_or_method");
    Ok(!is_function && !matches!(view.kind(), Kind::Module | Kind::Class))
}

fn last_output(timeline: &Timeline, privacy: &Privacy) -> Result<Vec<String>> {
    let (mut pieces, mut line_ends) = (Vec::new(), 0);
    for chunk in (0..timeline.process().chunks.len()).rev() {
        for (_, _, text) in output::writes(timeline, chunk)?.into_iter().rev() {
            line_ends += memchr::memchr_iter(b'\n', &text).count();
            pieces.push(text);
        }
        if line_ends > OUTPUT_LINES {
            break;
        }
    }
    pieces.reverse();
    let text = privacy.text(&String::from_utf8_lossy(&pieces.concat()));
    let mut lines = Vec::from_iter(text.lines().rev().take(OUTPUT_LINES).map(String::from));
    lines.reverse();
    Ok(lines)
}
