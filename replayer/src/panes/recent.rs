//! What a frame did lately: its previous step, and the values that its lines set.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use ttd_format::Step;

use super::variables::differs;
use crate::error::Result;
use crate::eval::held_attribute;
use crate::render::Shown;
use crate::state::{Frame, State, Variable, View};
use crate::store::Event;
use crate::syntax::highlight::HighlightedLine;

/// How many of the chunks in which the frame ran are read.
const CHUNKS: usize = 3;
/// How many of the lines that ran last get values.
const LINES: usize = 48;
const BUDGET: usize = 60;

#[derive(Default)]
pub struct Recent {
    /// The frame's latest step before the present one.
    pub previous: Option<Step>,
    call: Option<Step>,
    /// The latest finished run of some lines: its step, and the frame's next one.
    runs: Vec<(Step, Step)>,
}

impl Recent {
    /// `frame` is one of `state`'s.
    pub fn of(state: &State, frame: &Frame<'_>) -> Result<Self> {
        let (timeline, now) = (state.timeline(), state.step());
        let mut chunks = Vec::new();
        for (chunk, steps) in timeline.chunks_in(timeline.steps().start..Step(now.0 + 1)).rev() {
            let began_here = frame.id >= timeline.summary(chunk).first_frame;
            if began_here || timeline.directory(chunk)?.frames.contains(frame.id.0) {
                chunks.push(steps);
            }
            if began_here || chunks.len() == CHUNKS {
                break;
            }
        }
        let (mut recent, mut runs, mut running) = (Self::default(), FxHashMap::default(), None);
        for steps in chunks.into_iter().rev() {
            let mut walker = State::new(timeline, steps.start)?;
            for step in (steps.start.0..steps.end.0).map(Step) {
                walker.seek(step)?;
                if walker.frame_id() != frame.id {
                    continue;
                }
                let event = walker.event();
                if step < now {
                    recent.previous = Some(step);
                }
                match event {
                    Event::Call => recent.call = Some(step),
                    // A line goes on after its `yield` or `await`.
                    Event::Yield | Event::Resume => continue,
                    _ => {}
                }
                if let Some((at, start)) = running.filter(|_| event != Event::Raise) {
                    runs.insert(at, (start, step));
                }
                running = walker.line_start().map(|at| (at, step));
            }
        }
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_key(|&(_, steps)| steps);
        let by_line = runs.into_iter().map(|(at, steps)| (frame.code.position(at).line, steps));
        recent.runs = FxHashMap::from_iter(by_line).into_values().collect();
        recent.runs.sort();
        recent.runs.drain(..recent.runs.len().saturating_sub(LINES));
        Ok(recent)
    }

    /// By line, `name = value` for what the line set or changed, as its latest run left it.
    ///
    /// It moves the two states, which a caller keeps for the sake of their caches.
    pub fn values(
        &self,
        source: &[HighlightedLine],
        [before, after]: &mut [State; 2],
    ) -> Result<BTreeMap<u32, Vec<String>>> {
        let mut values = BTreeMap::<u32, Vec<String>>::new();
        let show = |state: &State, variable: &Variable| {
            let shown = Shown::new(state, &variable.value, BUDGET, usize::MAX)?.through(variable);
            Ok(format!("{} = {}", variable.name, shown.text))
        };
        if let Some(call) = self.call {
            after.seek(call)?;
            let frame = after.top()?;
            let arguments = frame.arguments()?.variables;
            let shown =
                arguments.iter().filter(|it| !it.name.starts_with('.')).map(|it| show(after, it));
            values.insert(frame.code.first_line, shown.collect::<Result<_>>()?);
        }
        for &(start, end) in &self.runs {
            before.seek(start)?;
            after.seek(end)?;
            let Some(number @ 1..) = before.top()?.line() else { continue };
            let Some(line) = source.get(number as usize - 1) else { continue };
            let mut shown = Vec::new();
            for (index, (path, rest)) in line.dotted_names().into_iter().enumerate() {
                let Some(new) = follow(after, &path)? else { continue };
                let is_target = index == 0 && rest.starts_with(" = ");
                let is_set = match follow(before, &path)? {
                    Some(old) if !is_target => differs((before, &old.value), (after, &new.value))?,
                    _ => true,
                };
                if is_set
                    && let text = show(after, &new)?
                    && !shown.contains(&text)
                {
                    shown.push(text);
                }
            }
            if !shown.is_empty() {
                values.insert(number, shown);
            }
        }
        Ok(values)
    }
}

/// The longest start of a dotted name that the running frame's variables and their attributes hold.
fn follow(state: &State, path: &[&str]) -> Result<Option<Variable>> {
    let Some(mut found) = state.top()?.lookup(path[0])? else { return Ok(None) };
    for name in &path[1..] {
        let View::Object(object) = state.view(&found.value)? else { break };
        let Some((value, uncertain)) = held_attribute(state, &object, name)? else { break };
        let uncertain = found.uncertain || uncertain;
        found = Variable { name: format!("{}.{name}", found.name), value, uncertain };
    }
    Ok(Some(found))
}
