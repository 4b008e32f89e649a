//! Python expressions over recorded values.
//!
//! The answer is Python's, or else a refusal that names what stands in the way: the program's own
//! code, content that was not recorded, or a limit.

mod attributes;
mod builtins;
pub(crate) mod children;
mod classes;
mod compare;
pub(crate) mod display;
mod evaluator;
mod format;
mod iterate;
mod keys;
mod lookup;
mod methods;
mod numbers;
mod operators;
pub(crate) mod path;
mod prefilter;
mod strings;
mod subclasses;
mod subscript;
mod term;
mod text;

use std::fmt;
use std::sync::Arc;

use ttd_format::ObjectId;

use crate::error::{Error, Refusal, Result};
use crate::render::{Shown, annotation};
use crate::state::{Frame, Marks, ObjectView, State, ValuePlace};
use crate::store::Value;
use crate::syntax::{self, ConversionFlag, Expr};
use children::Children;
use evaluator::Evaluator;
pub(crate) use prefilter::Prefilter;
use term::Names;
pub(crate) use term::{Container, Side, Term};

#[derive(Clone, Debug)]
pub struct Expression {
    text: Arc<str>,
    tree: Arc<Expr>,
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Expression {}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        Ok(Self { text: text.into(), tree: Arc::new(syntax::parse_expression(text)?) })
    }

    /// Fails with [`Error::Raised`] where Python would raise, or with [`Refusal::Uncertain`] if
    /// that rests on an uncertain value.
    pub fn evaluate(&self, frame: &Frame<'_>) -> Result<Evaluated> {
        let mut evaluator = Evaluator::new(frame.state(), Some(*frame));
        let term = match &*self.tree {
            tree @ Expr::Joined(_) => {
                evaluator.f_string(tree, &Names::default(), true).map(Term::from)
            }
            tree => evaluator.evaluate(tree, &Names::default()),
        };
        let uncertain = evaluator.uncertain || evaluator.rests_on_order;
        let (term, mut reads) = (term.map_err(|error| doubted(error, uncertain))?, evaluator.reads);
        reads.sort_unstable();
        reads.dedup();
        Ok(Evaluated { marks: Marks::doubted(uncertain), reads, term })
    }

    /// As [`Self::evaluate`], with further variables that hide the frame's.
    pub(crate) fn evaluate_with(
        &self,
        frame: &Frame<'_>,
        variables: &[(String, Value)],
    ) -> Result<Evaluated> {
        let mut evaluator = Evaluator::new(frame.state(), Some(*frame));
        let names = Names::default().inner();
        variables.iter().for_each(|(name, value)| names.set(name, value.into()));
        let term = evaluator.evaluate(&self.tree, &names)?;
        Ok(Evaluated::of(term, evaluator.uncertain))
    }

    /// `None` if it is not simple enough for one.
    pub(crate) fn prefilter(&self, code: &ttd_format::meta::Code) -> Option<Prefilter> {
        Prefilter::new(&self.tree, code)
    }

    /// The names that it looks up in a frame, built-ins included.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.tree.free_names(&[], &mut names);
        names
    }

    /// Where a name, attribute or item lives now, or would if it were set.
    pub fn place(&self, frame: &Frame<'_>) -> Result<Option<ValuePlace>> {
        let mut evaluator = Evaluator::new(frame.state(), Some(*frame));
        self.place_by(&mut evaluator, frame).map_err(|error| doubted(error, evaluator.uncertain))
    }

    fn place_by(
        &self,
        evaluator: &mut Evaluator<'_>,
        frame: &Frame<'_>,
    ) -> Result<Option<ValuePlace>> {
        let names = Names::default();
        match &*self.tree {
            Expr::Name(name) => {
                let name = evaluator.mangled(name);
                Ok(frame.binding(&name)?.map(|binding| binding.place(&name)))
            }
            Expr::Attribute(owner, name) => {
                let owner = evaluator.evaluate(owner, &names)?;
                Ok(evaluator.attribute(&owner, &evaluator.mangled(name))?.1)
            }
            Expr::Subscript(owner, key) => {
                let (owner, key) =
                    (evaluator.evaluate(owner, &names)?, evaluator.evaluate(key, &names)?);
                evaluator.item_place(&owner, &key)
            }
            _ => Ok(None),
        }
    }
}

/// A failure that rests on an uncertain value has that value's mark.
fn doubted(error: Error, uncertain: bool) -> Error {
    match error {
        Error::Raised(..) | Error::Refused(Refusal::NotFound, _) if uncertain => Error::Refused(
            Refusal::Uncertain,
            format!("{error}{}", annotation(Marks::doubted(true))),
        ),
        _ => error,
    }
}

/// What an object holds under a name, if that is its attribute, and whether it is uncertain.
pub(crate) fn held_attribute(
    state: &State,
    view: &ObjectView,
    name: &str,
) -> Result<Option<(Value, bool)>> {
    let Some(value) = view.attr(name) else { return Ok(None) };
    let is_hidden = Evaluator::new(state, None).is_hidden(view, name)?;
    let uncertain = state.is_attribute_uncertain(view, name)?;
    Ok((!is_hidden).then(|| (value.clone(), uncertain)))
}

/// The value of an expression at one step. Its methods take the state at that step.
#[derive(Clone)]
pub struct Evaluated {
    /// Those of what it rests on. A recorded object that it holds has marks of its own.
    pub marks: Marks,
    /// Every recorded object that was consulted.
    pub reads: Vec<ObjectId>,
    pub(crate) term: Term,
}

impl fmt::Debug for Evaluated {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Evaluated").field("recorded", &self.recorded()).finish_non_exhaustive()
    }
}

impl Evaluated {
    pub(crate) fn of(term: Term, uncertain: bool) -> Self {
        Self { marks: Marks::doubted(uncertain), reads: Vec::new(), term }
    }

    pub(crate) fn term(&self) -> &Term {
        &self.term
    }

    /// The value, if it is a recorded one or a scalar.
    pub fn recorded(&self) -> Option<&Value> {
        if let Term::Value(value) = &self.term { Some(value) } else { None }
    }

    pub fn truth(&self, state: &State) -> Result<bool> {
        Evaluator::new(state, None).truth(&self.term)
    }

    /// With the marks of all that it rests on.
    pub fn marked_truth(&self, state: &State) -> Result<(bool, Marks)> {
        let mut evaluator = Evaluator::new(state, None);
        let truth = evaluator.truth(&self.term)?;
        Ok((truth, self.marks.or(Marks::doubted(evaluator.uncertain))))
    }

    /// The recorded objects that it is or holds, among its first `limit` parts.
    pub(crate) fn objects(&self, limit: usize) -> Vec<ObjectId> {
        let (mut parts, mut objects) = (vec![self.term.clone()], Vec::new());
        for next in 0..limit {
            let Some(part) = parts.get(next).cloned() else { break };
            let container = match part {
                Term::Container(container) | Term::View(_, container) => container,
                _ => {
                    objects.extend(part.as_object());
                    continue;
                }
            };
            match Term::Container(container.clone()).as_object() {
                Some(id) => objects.push(id),
                None => {
                    parts.extend((0..container.slots().min(limit)).map(|it| container.slot(it)))
                }
            }
        }
        objects
    }

    /// One line of about `width` characters at most, with its marks.
    pub fn render(&self, state: &State, width: usize) -> Result<String> {
        self.shown(state, width, usize::MAX).map(|shown| shown.text)
    }

    /// See [`State::render_pretty`].
    pub fn shown(&self, state: &State, budget: usize, width: usize) -> Result<Shown> {
        let mut shown = match self.recorded() {
            Some(value) => Shown::new(state, value, budget, width)?,
            None => Shown {
                type_name: Evaluator::new(state, None).type_name(&self.term)?,
                id: None,
                text: display::render(state, &self.term, budget, width)?,
                marks: Marks {
                    omitted: Children::of(state, self)?.marks.omitted,
                    ..Marks::default()
                },
                access: Default::default(),
            },
        };
        if self.marks.uncertain {
            shown.doubt();
        }
        Ok(shown)
    }

    /// As `print` would write it, with any control characters; and the marks of all that it rests on.
    pub fn to_str(&self, state: &State) -> Result<(String, Marks)> {
        let mut evaluator = Evaluator::new(state, None);
        let text = evaluator.text(&self.term, ConversionFlag::Str, true)?;
        Ok((text, self.marks.or(Marks::doubted(evaluator.uncertain))))
    }
}
