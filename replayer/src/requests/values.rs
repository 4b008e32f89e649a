//! Values that a program can ask more about, by sending back their handles.

use serde::{Deserialize, Serialize};
use ttd_format::{ObjectId, Step};

use crate::analysis::queries::{Outcome, Rows};
use crate::commands::Reply;
use crate::error::{Error, Result, check_size, refuse};
use crate::eval::children::{Children, Label};
use crate::eval::{Evaluated, Expression, Term};
use crate::render::access::{Datum, Handle, Root};
use crate::render::{BRIEF, Named, Shown, plain};
use crate::session::{PRETTY_BUDGET, PRETTY_WIDTH, Session};
use crate::state::{ChildGroup, Frame, Marks, Scope, State, Variable};
use crate::store::Value;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Look {
    Locals,
    Globals,
    /// One variable, which spares rendering the others.
    Local(String),
    Global(String),
    /// What the step returns, yields or raises.
    Operand,
    Expression(String),
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Looked {
    Value(Option<Shown>),
    Scope {
        variables: Vec<Named>,
        #[serde(flatten)]
        marks: Marks,
    },
    Failed {
        error: String,
    },
}

#[derive(Serialize)]
pub(super) struct ChildPage {
    /// How many the part has in the trace.
    count: usize,
    /// The part in which `value[…]` looks.
    subscripted: Option<ChildGroup>,
    children: Vec<Shown>,
}

impl Session {
    pub(super) fn look_at(&mut self, steps: &[Step], up: usize, at: &Look) -> Result<Vec<Looked>> {
        let expression =
            if let Look::Expression(text) = at { Some(Expression::parse(text)?) } else { None };
        let mut size = 0;
        let look = |&step: &Step| {
            let looked = self.seek(step, up).and_then(|session| match &expression {
                Some(expression) => evaluate(&session.frame()?, up, expression),
                None => read(&session.frame()?, at),
            });
            size += match &looked {
                Ok(Looked::Scope { variables, .. }) => variables.len() * BRIEF,
                _ => BRIEF,
            };
            check_size(size, "these values")?;
            Ok(looked.unwrap_or_else(|error| Looked::Failed { error: error.to_string() }))
        };
        steps.iter().map(look).collect()
    }

    /// Also goes to the handle's step.
    pub(super) fn resolve(&mut self, handle: &Handle) -> Result<Term> {
        let state = self.seek(Step(handle.step), 0)?.state();
        let mut term = match handle.root {
            Root::Object(id) => Value::Object(ObjectId(id)).into(),
            Root::Text { buffer, length } => {
                Value::Long { buffer: ObjectId(buffer), length }.into()
            }
            Root::Expression { up, ref text } => {
                Expression::parse(text)?.evaluate(&state.frame(up)?)?.term
            }
        };
        for &(part, index) in &handle.path {
            let children = Children::of(state, &Evaluated::of(term, false))?;
            let child = flat_page(state, &children, part, index, 1)?.pop();
            let Some(child) = child else { refuse!(NotFound, "the handle names no value") };
            term = child.term;
        }
        Ok(term)
    }

    pub(super) fn whole_text(&mut self, handle: &Handle) -> Result<String> {
        let value = Evaluated::of(self.resolve(handle)?, handle.uncertain);
        Ok(value.shown(self.state(), PRETTY_BUDGET, PRETTY_WIDTH)?.text)
    }

    pub(super) fn children(
        &mut self,
        handle: &Handle,
        part: ChildGroup,
        skip: usize,
        limit: usize,
    ) -> Result<ChildPage> {
        let (parent, state) =
            (Evaluated::of(self.resolve(handle)?, handle.uncertain), self.state());
        if let (Term::Range(_) | Term::Iterator(_), ChildGroup::Items) = (parent.term(), part) {
            refuse!(
                Unsupported,
                "its items are not worked out; put `list(…)` around the expression"
            )
        }
        let children = Children::of(state, &parent)?;
        let page = flat_page(state, &children, part, skip, limit)?;
        check_size(page.len() * BRIEF, "these values")?;
        let show = |(offset, child)| {
            show(state, child, || {
                let path = handle.path.iter().copied().chain([(part, skip + offset)]).collect();
                (handle.root.clone(), path)
            })
        };
        Ok(ChildPage {
            count: children.count(part) * width(part),
            subscripted: children.subscripted(),
            children: page.iter().enumerate().map(show).collect::<Result<_>>()?,
        })
    }
}

fn evaluate(frame: &Frame<'_>, up: usize, expression: &Expression) -> Result<Looked> {
    let way = || (Root::Expression { up, text: expression.to_string() }, Vec::new());
    Ok(Looked::Value(Some(show(frame.state(), &expression.evaluate(frame)?, way)?)))
}

fn read(frame: &Frame<'_>, at: &Look) -> Result<Looked> {
    let state = frame.state();
    let variable = |variable: &Variable| {
        Ok::<_, Error>(opened(Shown::brief(state, &variable.value)?.through(variable), state))
    };
    let scope = |scope: Scope| {
        let named = |it: &Variable| Ok(Named { name: it.name.clone(), value: variable(it)? });
        let variables = scope.variables.iter().map(named).collect::<Result<_>>()?;
        Ok(Looked::Scope { variables, marks: scope.marks })
    };
    let value = match at {
        Look::Locals => return scope(frame.locals()?),
        Look::Globals => return scope(frame.globals()?),
        Look::Local(name) => frame.locals()?.get(name).map(variable),
        Look::Global(name) => frame.globals()?.get(name).map(variable),
        _ => state.operand()?.map(|value| Ok(opened(Shown::brief(state, &value)?, state))),
    };
    value.transpose().map(Looked::Value)
}

/// `way` leads to the value, in case it is a computed one.
fn show(
    state: &State,
    value: &Evaluated,
    way: impl FnOnce() -> (Root, Vec<(ChildGroup, usize)>),
) -> Result<Shown> {
    let mut shown = opened(value.shown(state, BRIEF, usize::MAX)?, state);
    if value.recorded().is_none() {
        let ((root, path), uncertain) = (way(), shown.marks.uncertain);
        shown.access.handle = Some(Handle { step: state.step().0, root, path, uncertain });
    }
    Ok(shown)
}

fn opened(mut shown: Shown, state: &State) -> Shown {
    open(&mut shown, state);
    shown
}

/// Gives a recorded value its handle, or its data.
fn open(shown: &mut Shown, state: &State) {
    let Some((Step(step), value)) = shown.access.recorded.take() else { return };
    let root = match value {
        Value::Object(id) => Root::Object(id.0),
        Value::Long { buffer, length } => Root::Text { buffer: buffer.0, length },
        _ => {
            let may_be_cut = shown.text.len() >= BRIEF;
            shown.access.whole = may_be_cut.then(|| {
                crate::text::inert(&plain(&value, state.timeline().unicode()))
                    + &crate::render::annotation(shown.marks)
            });
            shown.access.data = Datum::scalar(&value);
            return;
        }
    };
    let uncertain = shown.marks.uncertain && !shown.access.has_only_own_doubt;
    shown.access.handle = Some(Handle { step, root, path: Vec::new(), uncertain });
}

/// Opens each value in the answer to `why` or to a question about the whole run.
pub(super) fn with_access(mut reply: Reply, state: &State) -> Reply {
    let mut open = |shown: &mut Shown| open(shown, state);
    match &mut reply {
        Reply::Why { links } => links.iter_mut().flat_map(|link| &mut link.value).for_each(open),
        Reply::Rows(Rows::History(history)) => {
            for row in &mut history.page.rows {
                row.what.old.iter_mut().chain(&mut row.what.new).for_each(&mut open);
            }
        }
        Reply::Rows(Rows::Calls(page)) => {
            for row in &mut page.rows {
                row.what.arguments.iter_mut().for_each(|argument| open(&mut argument.value));
                if let Outcome::Returned { value, .. }
                | Outcome::Raised { value: Some(value), .. } = &mut row.what.outcome
                {
                    open(value);
                }
            }
        }
        Reply::Rows(Rows::Exceptions(page)) => {
            page.rows.iter_mut().for_each(|row| open(&mut row.what.exception));
        }
        _ => {}
    }
    reply
}

/// Entries and attributes are listed as key, value, key, value…
fn width(part: ChildGroup) -> usize {
    if matches!(part, ChildGroup::Items) { 1 } else { 2 }
}

fn flat_page(
    state: &State,
    children: &Children,
    part: ChildGroup,
    skip: usize,
    limit: usize,
) -> Result<Vec<Evaluated>> {
    let width = width(part);
    let page =
        children.page(state, part, skip / width..skip.saturating_add(limit).div_ceil(width))?;
    let flat = page.into_iter().flat_map(|(label, value)| {
        let key = match label {
            Label::Key(key) => Some(key),
            Label::Attribute(name) | Label::Hidden(name) => Some(name.into()),
            Label::Fact(name) => Some(name.into()),
            Label::Index(_) | Label::Position(_) | Label::Unordered => None,
        };
        key.map(|key| Evaluated::of(key, value.marks.uncertain)).into_iter().chain([value])
    });
    Ok(flat.skip(skip % width).take(limit).collect())
}
