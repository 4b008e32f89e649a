//! One run of a statement: the calls that it made, and what its expressions were worth.

use std::ops::RangeInclusive;
use std::rc::Rc;

use ttd_format::trace::{Directory, Summary};
use ttd_format::{FrameId, Step};

use crate::error::{Error, Result};
use crate::eval::{Evaluated, Expression};
use crate::search::Direction::{self, Backward, Forward};
use crate::search::{Criterion, Progress, find};
use crate::state::{Frame, State, ValuePlace};
use crate::store::{BareStep, Event, Value};
use crate::syntax::statements::{Form, Node, Source, Statement, StoreKind, Tree};

/// The steps at which one frame has control: its own, and those at which its callees leave.
#[derive(Clone, Copy)]
pub struct FrameSteps<'a> {
    pub frame: FrameId,
    pub progress: &'a Progress,
}

/// The test is dynamic, since each type of criterion gets its own copy of the search's inner loop.
struct FrameStepCriterion<'a>(FrameId, &'a (dyn Fn(&State, &Frame<'_>) -> bool + Sync));

impl Criterion for FrameStepCriterion<'_> {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        self.0 >= summary.first_frame || directory.frames.contains(self.0.0)
    }

    fn may_stop(&self, step: BareStep) -> bool {
        step.frame == self.0 || step.event.leaves()
    }

    fn matches(&self, state: &State) -> Result<bool> {
        let up = usize::from(state.frame_id() != self.0);
        if up == 1 && !state.event().leaves() {
            return Ok(false);
        }
        let frame = state.frame(up)?;
        Ok(frame.id == self.0 && self.1(state, &frame))
    }
}

/// The steps of a frame, and those at which it calls recorded code.
struct UnderFrameCriterion(FrameId);

impl Criterion for UnderFrameCriterion {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        self.0 >= summary.first_frame || directory.frames.contains(self.0.0)
    }

    fn may_stop(&self, step: BareStep) -> bool {
        step.frame == self.0 || step.event.enters()
    }

    fn matches(&self, state: &State) -> Result<bool> {
        Ok(state.frame_id() == self.0 || state.frame(1)?.id == self.0)
    }
}

impl FrameSteps<'_> {
    /// The nearest that is wanted. Going backward, `from` itself counts.
    pub fn nearest(
        self,
        from: &State,
        direction: Direction,
        wanted: impl Fn(&State, &Frame<'_>) -> bool + Sync,
    ) -> Result<Option<Rc<State>>> {
        let criterion = FrameStepCriterion(self.frame, &wanted);
        if direction == Backward && criterion.matches(from)? {
            return Ok(Some(from.fork().into()));
        }
        find(from, direction, &criterion, self.progress)?.map(|step| moved(from, step)).transpose()
    }

    /// The last before `from`.
    pub fn previous(self, from: &State) -> Result<Option<Rc<State>>> {
        let found =
            find(from, Backward, &FrameStepCriterion(self.frame, &|_, _| true), self.progress)?;
        found.map(|step| moved(from, step)).transpose()
    }

    /// The first step after `from` that is the frame's or enters a callee of its.
    pub fn next(self, from: &State) -> Result<Option<Rc<State>>> {
        let found = find(from, Forward, &UnderFrameCriterion(self.frame), self.progress)?;
        found.map(|step| moved(from, step)).transpose()
    }

    /// The frame's first step after `from` that is an exception or is not on these lines.
    pub fn leaving(self, from: &State, lines: &RangeInclusive<u32>) -> Result<Option<Rc<State>>> {
        self.nearest(from, Forward, |state, frame| {
            let ends = matches!(state.event(), Event::Raise | Event::Return);
            state.frame_id() == frame.id && (ends || is_outside(state, frame, lines))
        })
    }

    pub fn frame_in(self, state: &State) -> Result<Frame<'_>> {
        let found = state.frames().rfind(|it| !matches!(it, Ok(it) if it.id != self.frame));
        found.unwrap_or(Err(Error::Malformed("a frame is missing from its stack")))
    }
}

pub fn on_one_line(source: &str) -> String {
    Vec::from_iter(source.lines().map(str::trim)).join(" ")
}

pub fn moved(from: &State, step: Step) -> Result<Rc<State>> {
    let mut state = from.fork();
    state.seek(step)?;
    Ok(state.into())
}

/// Whether the frame starts, or starts a line other than these.
pub fn is_outside(state: &State, frame: &Frame<'_>, lines: &RangeInclusive<u32>) -> bool {
    state.frame_id() == frame.id
        && match state.event() {
            Event::Call => true,
            Event::Line => frame.line().is_some_and(|line| !lines.contains(&line)),
            _ => false,
        }
}

/// What the evaluator refuses is simply not known.
pub fn known<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(
            error @ (Error::Trace(_) | Error::Decode(_) | Error::Malformed(_) | Error::Interrupted),
        ) => Err(error),
        Err(_) => Ok(None),
    }
}

#[derive(Clone)]
pub struct Moment<'a> {
    pub steps: FrameSteps<'a>,
    pub source: Rc<Source>,
    /// Those of the statement. The user's own expression has none.
    pub lines: Option<RangeInclusive<u32>>,
    /// The last step before it had its effect.
    pub end: Rc<State>,
}

impl Moment<'_> {
    /// The node's text on one line.
    pub fn label(&self, node: &Node) -> String {
        on_one_line(self.source.text(node))
    }

    /// The frame's own latest step.
    pub fn own_step(&self) -> Result<Rc<State>> {
        let own = |state: &State, frame: &Frame<'_>| state.frame_id() == frame.id;
        let found = self.lines.as_ref().map(|_| self.steps.nearest(&self.end, Backward, own));
        Ok(found.transpose()?.flatten().unwrap_or_else(|| Rc::clone(&self.end)))
    }

    /// The latest step of the statement at which the node was still to be worked out.
    pub fn before(&self, node: &Node) -> Result<Rc<State>> {
        let Some(lines) = &self.lines else { return Ok(Rc::clone(&self.end)) };
        let limit = self.source.coordinates(node.span.end);
        // A condition and an assigned value are worked out before what stands to their left.
        let [earlier, later] = self.source.around(*lines.start(), node);
        let earlier = earlier.into_iter().filter(|it| it.span.start >= node.span.end);
        let later = later.into_iter().filter(|it| it.span.end <= node.span.start);
        let end_of = |it: &Tree| self.source.coordinates(it.span.end);
        let (early_ends, late_ends) =
            (Vec::from_iter(earlier.map(end_of)), Vec::from_iter(later.map(end_of)));
        let found = self.steps.nearest(&self.end, Backward, |state, frame| {
            let position = frame.position();
            let is_earlier = position.end_line.zip(position.end_column).is_some_and(|end| {
                if end <= limit { !late_ends.contains(&end) } else { early_ends.contains(&end) }
            });
            let is_over = state.frame_id() == frame.id && state.event().leaves();
            is_outside(state, frame, lines) || (is_earlier && !is_over)
        })?;
        let found = match found {
            Some(state) if is_outside(&state, &self.steps.frame_in(&state)?, lines) => {
                self.steps.nearest(&state, Forward, |state, frame| {
                    state.frame_id() == frame.id && state.event() == Event::Line
                })?
            }
            found => found,
        };
        Ok(found.filter(|it| it.step() <= self.end.step()).unwrap_or_else(|| Rc::clone(&self.end)))
    }

    /// The step at which recorded code last gave something back to the node's own instruction.
    pub fn callee(&self, node: &Node) -> Result<Option<Rc<State>>> {
        let can_call =
            !matches!(node.form, Form::Name | Form::Literal | Form::Sequence | Form::Dict);
        let Some(lines) = self.lines.as_ref().filter(|_| can_call) else { return Ok(None) };
        let [start, end] =
            [node.span.start, node.span.end].map(|at| Some(self.source.coordinates(at)));
        // On several lines, an attribute or a method call starts at its name.
        let may_start_later = matches!(node.form, Form::Call(_) | Form::Attribute(_));
        let found = self.steps.nearest(&self.end, Backward, |state, frame| {
            let at = frame.position();
            let from = at.line.zip(at.column);
            let is_here = at.end_line.zip(at.end_column) == end
                && (from == start || (may_start_later && from > start));
            is_outside(state, frame, lines) || (is_here && state.frame_id() != frame.id)
        })?;
        Ok(found.filter(|it| it.frame_id() != self.steps.frame && it.event() != Event::Unwind))
    }

    /// Whether the node is worth just what the callee that leaves at `exit` gives.
    pub fn is_result(&self, node: &Node, exit: &State) -> Result<bool> {
        let (callee, caller) = (exit.top()?, exit.frame(1)?);
        let name = short_name(&callee);
        if exit.event() != Event::Return || !is_direct(&callee, &caller)? {
            return Ok(false);
        }
        Ok(match &node.form {
            Form::Await => callee.is_resumable(),
            Form::Call(_) => {
                !callee.is_resumable()
                    && self.calls(&node.children[0], &callee)?
                    && !matches!(name, "__init__" | "__new__")
            }
            Form::Attribute(attribute) => {
                name == attribute || matches!(name, "__getattr__" | "__getattribute__" | "__get__")
            }
            Form::Item => matches!(name, "__getitem__" | "__missing__"),
            _ => false,
        })
    }

    /// Whether calling `function` runs the callee itself, not C code that calls back.
    pub fn calls(&self, function: &Node, callee: &Frame<'_>) -> Result<bool> {
        let name = short_name(callee);
        if self.source.text(function).rsplit('.').next() == Some(name) {
            return Ok(true);
        }
        let Some(value) = self.value(function)? else { return Ok(false) };
        let view = self.end.view(&value)?;
        Ok(matches!(&*view.type_name(), "function" | "method")
            || matches!(name, "__init__" | "__new__" | "__call__"))
    }

    fn expression(&self, node: &Node) -> Result<Option<Expression>> {
        known(Expression::parse(&format!("({}\n)", self.source.text(node))))
    }

    /// The statements on its first line.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.source.statements_on(self.lines.as_ref().map_or(0, |lines| *lines.start()))
    }

    /// Whether the statement ends with an exception out of this recorded function.
    pub fn has_unwound(&self, function: &Node) -> Result<bool> {
        let step = self.end.step();
        if self.end.event() != Event::Raise || step == self.end.timeline().steps().start {
            return Ok(false);
        }
        let before = moved(&self.end, Step(step.0 - 1))?;
        Ok(before.event() == Event::Unwind && self.calls(function, &before.top()?)?)
    }

    pub fn evaluate_in(&self, node: &Node, state: &State) -> Result<Option<Evaluated>> {
        let Some(expression) = self.expression(node)? else { return Ok(None) };
        known(expression.evaluate(&self.steps.frame_in(state)?))
    }

    pub fn place_in(&self, node: &Node, state: &State) -> Result<Option<ValuePlace>> {
        let Some(expression) = self.expression(node)? else { return Ok(None) };
        Ok(known(expression.place(&self.steps.frame_in(state)?))?.flatten())
    }

    pub fn evaluate(&self, node: &Node) -> Result<Option<Evaluated>> {
        if self.reads_fresh_name(node) {
            return Ok(None);
        }
        let time = self.read_time(node)?;
        let mut evaluated = self.evaluate_in(node, &time.state)?;
        evaluated.iter_mut().for_each(|it| it.marks.uncertain |= !time.is_sure);
        Ok(evaluated)
    }

    /// Whether [`Self::value`] may not be what the statement read.
    pub fn is_uncertain(&self, node: &Node) -> Result<bool> {
        Ok(self.callee(node)?.is_none()
            && self.evaluate(node)?.is_some_and(|it| it.marks.uncertain))
    }

    pub fn value(&self, node: &Node) -> Result<Option<Value>> {
        match self.callee(node)? {
            Some(exit) if self.is_result(node, &exit)? => exit.operand(),
            Some(_) => Ok(None),
            None => Ok(self.evaluate(node)?.and_then(|it| it.recorded().cloned())),
        }
    }

    /// Whether it reads something that its own line stored just before, with no step in between.
    pub fn reads_fresh_name(&self, node: &Node) -> bool {
        self.lines.is_some() && reads_store_on_own_line(&self.source, node)
    }
}

pub fn reads_store_on_own_line(source: &Source, node: &Node) -> bool {
    let is_fresh = |statement: &Statement| {
        let is_own = statement.roots.iter().any(|root| root.span.contains(&node.span.start));
        statement.stores.iter().any(|store| {
            let is_earlier = match store.kind {
                StoreKind::Comprehension => !store.value.span.contains(&node.span.start),
                StoreKind::Walrus => store.value.span.end <= node.span.start,
                _ => !is_own && store.target.span.end <= node.span.start,
            };
            is_earlier && mentions(source, node, source.text(&store.target))
        })
    };
    !matches!(node.form, Form::Scope(_))
        && source.statements_on(source.line(node.span.start)).any(is_fresh)
}

/// Whether `text` is an expression within the node, other than a name that the node binds.
pub fn mentions(source: &Source, node: &Node, text: &str) -> bool {
    match &node.form {
        Form::Scope(bound) if bound.iter().any(|name| name == text) => false,
        _ => source.text(node) == text || node.children.iter().any(|it| mentions(source, it, text)),
    }
}

pub fn short_name<'a>(frame: &Frame<'a>) -> &'a str {
    frame.code.qualname.rsplit('.').next().unwrap_or_default()
}

pub fn is_direct(callee: &Frame<'_>, caller: &Frame<'_>) -> Result<bool> {
    Ok(callee.unrecorded_callers()?.is_empty() && caller.native_callee()?.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks about the last `x` on the line.
    fn is_fresh(line: &str) -> bool {
        let source = Source::parse(line);
        let nodes = source.nodes_on(1).into_iter().filter(|it| source.text(it) == "x");
        reads_store_on_own_line(&source, nodes.max_by_key(|it| it.span.start).unwrap())
    }

    #[test]
    fn no_step_shows_a_name_that_its_own_line_has_just_stored() {
        for line in ["x = f(); y = x", "y = (x := f()) + x", "y = [1 for x in a if x]"] {
            assert!(is_fresh(line), "{line}");
        }
    }

    #[test]
    fn a_name_that_is_read_before_it_is_stored_is_not_fresh() {
        for line in ["x = x + 1", "y = (x := x + 1)", "y = [1 for x in x]", "z = 1; y = x"] {
            assert!(!is_fresh(line), "{line}");
        }
    }

    #[test]
    fn a_comprehension_does_not_mention_its_own_variable() {
        let source = Source::parse("[x * rate for x in prices]");
        let found =
            ["x", "rate", "price"].map(|it| mentions(&source, &source.statements[0].roots[0], it));
        assert_eq!(found, [false, true, false]);
    }

    #[test]
    fn an_interruption_is_not_taken_for_an_unknown_value() {
        std::assert_matches!(known(Expression::parse("1 +").map(drop)), Ok(None));
        std::assert_matches!(known::<()>(Err(Error::Interrupted)), Err(Error::Interrupted));
    }
}
