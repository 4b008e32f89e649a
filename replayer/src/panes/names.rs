//! What variables and the children of values are called, and the Python that selects each.

use std::ops::Range;

use crate::error::Result;
use crate::eval::children::{Children, Label};
use crate::eval::{Evaluated, Term, display};
use crate::render::annotation;
use crate::state::{ChildGroup, Frame, Marks, Scope, State, View};
use crate::store::Value;
use crate::syntax::{self, Expr};

pub(super) const KEY_BUDGET: usize = 40;

/// A variable, or something inside a value.
pub(super) struct NamedChild {
    pub name: String,
    /// What selects it, after its parent's expression, if anything does.
    pub selector: Option<String>,
    pub value: Evaluated,
}

impl Frame<'_> {
    /// Leaves out the dunder names that Python puts in every module and class.
    pub(crate) fn listed_locals(&self) -> Result<Scope> {
        let scope = self.locals()?;
        Ok(if self.is_function() { scope } else { without_dunders(scope) })
    }
}

fn without_dunders(mut scope: Scope) -> Scope {
    scope.variables.retain(|variable| !variable.is_dunder());
    scope
}

/// What to say after the variables of a scope that has these marks.
pub fn other_variables(marks: Marks) -> Option<String> {
    (!marks.is_exact()).then(|| format!("There may be other variables:{}", annotation(marks)))
}

pub(super) fn locals(frame: &Frame<'_>) -> Result<(Vec<NamedChild>, Marks)> {
    Ok(variables(frame.listed_locals()?, |_| true))
}

/// No expression reaches a global that a local hides.
pub(super) fn globals(frame: &Frame<'_>) -> Result<(Vec<NamedChild>, Marks)> {
    Ok(variables(without_dunders(frame.globals()?), |name| !frame.declares(name)))
}

fn variables(scope: Scope, is_reachable: impl Fn(&str) -> bool) -> (Vec<NamedChild>, Marks) {
    let children = scope.variables.into_iter().map(|it| NamedChild {
        selector: (is_name(&it.name) && is_reachable(&it.name)).then(|| it.name.clone()),
        name: it.name,
        value: Evaluated::of(it.value.into(), it.uncertain),
    });
    (children.collect(), scope.marks)
}

/// Some of a value's items or entries, then attributes.
pub(super) fn children(
    state: &State,
    of: &Children,
    mut range: Range<usize>,
) -> Result<Vec<NamedChild>> {
    let mut page = Vec::new();
    for part in ChildGroup::ALL {
        page.extend(of.page(state, part, range.clone())?);
        let count = of.count(part);
        range = range.start.saturating_sub(count)..range.end.saturating_sub(count);
    }
    let child = |(label, value)| {
        let (name, selector) = match label {
            Label::Index(index) => (format!("[{index}]"), Some(format!("[{index}]"))),
            Label::Position(coordinates) => (format!("{coordinates:?}"), None),
            Label::Unordered => (String::new(), None),
            Label::Key(key) => (
                format!("[{}]", display::render(state, &key, KEY_BUDGET, usize::MAX)?),
                literal(state, &key)?.map(|key| format!("[{key}]")),
            ),
            Label::Attribute(name) => (name.clone(), is_name(&name).then(|| format!(".{name}"))),
            Label::Hidden(name) => (name, None),
            Label::Fact(name) => (name.into(), None),
        };
        Ok(NamedChild { name, selector, value })
    };
    page.into_iter().map(child).collect()
}

/// Whether it means itself in any expression. Inside a class, a private name is mangled.
fn is_name(text: &str) -> bool {
    let is_private = text.starts_with("__") && !text.ends_with("__");
    !is_private
        && matches!(&syntax::parse_expression(text), Ok(Expr::Name(name)) if **name == *text)
}

/// A key as Python source, if it is a scalar or a tuple of scalars that reads back as itself.
fn literal(state: &State, key: &Term) -> Result<Option<String>> {
    let Term::Value(key) = key else { return Ok(None) };
    let reads_back = |value: &Value| match value {
        Value::None | Value::Bool(_) | Value::Int(_) | Value::BigInt(_) => true,
        Value::Float(number) => number.is_finite(),
        Value::Str(_) | Value::Bytes(_) => !value.is_redacted(),
        _ => false,
    };
    let view = state.view(key)?;
    let is_literal = view.marks().is_exact()
        && match &view {
            View::Plain(value, _) => reads_back(value),
            View::Object(view) => view.type_name() == "tuple" && view.items().all(reads_back),
        };
    is_literal.then(|| state.render(key, usize::MAX)).transpose()
}
