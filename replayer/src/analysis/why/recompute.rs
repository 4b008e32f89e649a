//! Works a value out again from the inputs that are shown for it.

use std::ops::Range;
use std::rc::Rc;

use ttd_format::object::Kind;

use super::Chain;
use super::changes::heap_state;
use super::moment::{Moment, known};
use super::sought::{Sought, kind};
use crate::error::{Error, Result};
use crate::eval::{Evaluated, Expression};
use crate::state::{State, View};
use crate::store::Value;
use crate::syntax::statements::{Form, Node, Store, Tree};

pub const INPUTS_DISAGREE: &str =
    "these inputs do not give this value, so one of them changed while the line ran";

/// The characters by which containers are compared.
const COMPARED_WIDTH: usize = 2000;
/// A C library's `pow` may round otherwise than ours.
const FLOAT_TOLERANCE: f64 = 1e-12;

/// An expression with a name in the place of each input.
struct Formula<'m, 'a> {
    moment: &'m Moment<'a>,
    inputs: &'m [Tree],
}

impl Formula<'_, '_> {
    fn name(index: usize) -> String {
        format!("_ttd_input_{index}")
    }

    fn of(&self, node: &Node) -> String {
        let (mut text, mut holes) = (self.moment.source.text(node).to_owned(), Vec::new());
        self.find_holes(node, &mut holes);
        holes.sort_by_key(|(span, _)| span.start);
        for (span, index) in holes.into_iter().rev() {
            let within = span.start - node.span.start..span.end - node.span.start;
            text.replace_range(within, &Self::name(index));
        }
        format!("({text}\n)")
    }

    fn find_holes(&self, node: &Node, holes: &mut Vec<(Range<usize>, usize)>) {
        let source = &self.moment.source;
        // An input that is read again with the same value is listed once.
        let is_input =
            |it: &Tree| it.span.start <= node.span.start && source.text(it) == source.text(node);
        match (self.inputs.iter().rposition(is_input), &node.form) {
            (Some(index), _) => holes.push((node.span.clone(), index)),
            (None, Form::Scope(bound))
                if self
                    .inputs
                    .iter()
                    .any(|it| bound.iter().any(|name| name == source.text(it))) => {}
            (None, _) => node.children.iter().for_each(|it| self.find_holes(it, holes)),
        }
    }
}

impl<'a> Chain<'a> {
    /// Whether the node is known not to give the sought value from these inputs.
    pub(super) fn disagrees(
        &self,
        moment: &Moment<'a>,
        node: &Node,
        inputs: &[Tree],
        sought: &Sought,
    ) -> Result<bool> {
        // `f"{x=}"` spells its input out.
        let spells_input =
            node.contains(&|it| it.form == Form::Other && moment.source.text(it).contains("=}"));
        let formula = Formula { moment, inputs };
        // The order of a set that is made on the way is not known.
        Ok(!spells_input
            && !moment.source.forms_set(node)
            && self.gives_another_value(&formula, &formula.of(node), sought)?)
    }

    /// As [`Self::disagrees`], for an augmented assignment and the inputs of its right side.
    pub(super) fn update_disagrees(
        &self,
        moment: &Moment<'a>,
        store: &Store,
        inputs: &[Tree],
        sought: &Sought,
    ) -> Result<bool> {
        let between = moment.source.between(&store.target, &store.value);
        let Some((operator, _)) = between.split_once('=') else { return Ok(false) };
        let inputs = [&[Rc::clone(&store.target)], inputs].concat();
        let formula = Formula { moment, inputs: &inputs };
        let text = format!("{}{operator}{}", formula.of(&store.target), formula.of(&store.value));
        // An object is updated in place, which its operator does not do.
        let is_object = matches!(sought.value, Some(Value::Object(_)));
        Ok(!is_object && self.gives_another_value(&formula, &text, sought)?)
    }

    fn gives_another_value(
        &self,
        &Formula { moment, inputs }: &Formula<'_, 'a>,
        text: &str,
        sought: &Sought,
    ) -> Result<bool> {
        let (Some(result), [], [_, ..]) = (&sought.value, &sought.path[..], inputs) else {
            return Ok(false);
        };
        let Some(expression) = known(Expression::parse(text))? else { return Ok(false) };
        let (mut values, mut states) = (Vec::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate() {
            let Some(value) = moment.value(input)? else { return Ok(false) };
            if matches!(kind(&value, &moment.end)?, Some(Kind::Set | Kind::FrozenSet)) {
                return Ok(false);
            } else if value.as_object().is_some() {
                states.push(moment.read_time(input)?.state);
            }
            values.push((Formula::name(index), value));
        }
        // One evaluation sees all objects at one step, so that of any input will do.
        states.dedup_by_key(|it| heap_state(it).step());
        if states.is_empty() {
            states.push(Rc::clone(&moment.end));
        }
        for state in states {
            let agrees = match expression.evaluate_with(&moment.steps.frame_in(&state)?, &values) {
                Err(Error::Raised(..)) => false,
                evaluated => match known(evaluated)? {
                    Some(evaluated) => self.may_be(&evaluated, result, moment, &state)?,
                    None => true,
                },
            };
            if agrees {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn may_be(
        &self,
        evaluated: &Evaluated,
        result: &Value,
        moment: &Moment<'a>,
        state: &State,
    ) -> Result<bool> {
        let Value::Object(id) = *result else {
            return evaluated.recorded().map_or(Ok(true), |it| scalars_agree(it, result, state));
        };
        // A new container may change, so only its first snapshot tells what the line made.
        let first = self.first_sight(Rc::clone(&moment.end), id)?;
        let view = first.view(result)?;
        let ours = evaluated.shown(&first, COMPARED_WIDTH, usize::MAX)?;
        let is_comparable = evaluated.recorded().is_none()
            && matches!(&*view.type_name(), "list" | "tuple" | "dict")
            && ours.type_name == view.type_name()
            && self
                .steps(moment.steps.frame)
                .next(&moment.end)?
                .is_some_and(|it| it.step() == first.step());
        let theirs = first.rendering(result, COMPARED_WIDTH)?;
        let is_whole = theirs.marks.is_exact() && theirs.text.len() < COMPARED_WIDTH / 2;
        Ok(!is_comparable || !is_whole || ours.text == theirs.text)
    }
}

/// True as well of values that are not whole, or that the evaluator cannot make.
fn scalars_agree(ours: &Value, theirs: &Value, state: &State) -> Result<bool> {
    let (View::Plain(ours, our_marks), View::Plain(theirs, their_marks)) =
        (state.view(ours)?, state.view(theirs)?)
    else {
        return Ok(true);
    };
    Ok(match (&ours, &theirs) {
        _ if !our_marks.or(their_marks).is_exact() => true,
        (Value::Described(_), _) | (_, Value::Described(_)) => true,
        (Value::Float(ours), Value::Float(theirs)) => {
            (ours.is_nan() && theirs.is_nan())
                || ours == theirs
                || (ours - theirs).abs() <= FLOAT_TOLERANCE * theirs.abs()
        }
        _ => ours == theirs,
    })
}
