//! Unary and binary operators.

use ttd_format::object::Kind;

use super::classes::ClassLookup;
use super::compare::is_set_like;
use super::evaluator::Evaluator;
use super::numbers::Number;
use super::term::{Container, Term};
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::{Operator, UnaryOp};

impl Evaluator<'_> {
    pub(super) fn unary(&mut self, operator: UnaryOp, operand: &Term) -> Result<Term> {
        let method = match operator {
            UnaryOp::USub => "__neg__",
            UnaryOp::Invert => "__invert__",
            _ => "__pos__",
        };
        Ok(match (operator, Number::of(&self.open(operand, &[method])?)) {
            (UnaryOp::USub, Some(Number::Float(number))) => (-number).into(),
            (UnaryOp::UAdd, Some(Number::Float(number))) => number.into(),
            (_, None | Some(Number::Float(_))) => {
                raise!(
                    TypeError,
                    "bad operand type for unary {}: '{}'",
                    operator.as_str(),
                    self.type_name(operand)?
                )
            }
            (UnaryOp::USub, Some(number)) => (-number.whole()?).into(),
            (UnaryOp::Invert, Some(number)) => (!number.whole()?).into(),
            (_, Some(number)) => number.whole()?.into(),
        })
    }

    pub(super) fn binary(&mut self, left: &Term, operator: Operator, right: &Term) -> Result<Term> {
        let one = self.open(left, &[operator.dunder()])?;
        if let (Term::Value(Value::Str(template)), Operator::Mod) = (&one, operator) {
            // A subclass of `str` is asked first.
            if let Some(id) = right.as_object()
                && self.state.object(id)?.kind == Kind::Scalar
                && let ClassLookup::Defined(..) =
                    self.search(&self.class_of(&*self.state.object(id)?)?, "__rmod__")?
            {
                self.open(right, &["__rmod__"])?;
            }
            return self.percent(super::text::utf8(template)?, right).map(Term::from);
        }
        let other = self.open(right, &[operator.reflected_dunder()])?;
        match self.combine(&one, operator, &other)? {
            Some(result) => Ok(result),
            None => raise!(
                TypeError,
                "unsupported operand type(s) for {}: '{}' and '{}'",
                operator.as_str(),
                self.type_name(left)?,
                self.type_name(right)?
            ),
        }
    }

    fn combine(&mut self, one: &Term, operator: Operator, other: &Term) -> Result<Option<Term>> {
        use Operator::{Add, BitAnd, BitOr, BitXor, Mod, Mult, Sub};
        let is_view = |term| is_set_like(term) && matches!(term, Term::View(..));
        Ok(Some(match (one, operator, other) {
            (Term::Value(Value::Bool(one)), BitAnd, Term::Value(Value::Bool(other))) => {
                (one & other).into()
            }
            (Term::Value(Value::Bool(one)), BitOr, Term::Value(Value::Bool(other))) => {
                (one | other).into()
            }
            (Term::Value(Value::Bool(one)), BitXor, Term::Value(Value::Bool(other))) => {
                (one ^ other).into()
            }
            _ if let (Some(one), Some(other)) = (Number::of(one), Number::of(other)) => {
                return self.arithmetic(&one, operator, &other);
            }
            (Term::Value(Value::Str(start)), Add, Term::Value(Value::Str(end)))
            | (Term::Value(Value::Bytes(start)), Add, Term::Value(Value::Bytes(end))) => {
                self.spend_on_text(start.len() + end.len())?;
                like(one, [&**start, end].concat())
            }
            (Term::Container(start), Add, Term::Container(end))
                if start.kind == end.kind && !start.is_hashed() =>
            {
                Term::sequence(start.kind, [self.items(one)?, self.items(other)?].concat())
            }
            (_, Mult, _) if is_repeatable(one) => self.repeat(one, other)?,
            (_, Mult, _) if is_repeatable(other) => self.repeat(other, one)?,
            (_, Sub | BitAnd | BitOr | BitXor, _)
                if is_set_like(one) && is_set_like(other) || is_view(one) || is_view(other) =>
            {
                self.in_any_order(|this| this.of_sets(one, operator, other))?
            }
            (
                Term::Container(Container { kind: Kind::Dict, .. }),
                BitOr,
                Term::Container(Container { kind: Kind::Dict, .. }),
            ) => {
                let pairs = [self.pairs_of_dict(one)?, self.pairs_of_dict(other)?];
                self.hashed(Kind::Dict, pairs.into_iter().flatten().flatten().collect())?
            }
            (Term::Value(Value::Bytes(_)), Mod, _) => {
                refuse!(Unsupported, "`%` is not supported for bytes")
            }
            (_, BitOr, _) if self.is_class(one)? || self.is_class(other)? => {
                refuse!(Unsupported, "a union of classes is not supported; use a tuple")
            }
            _ => return Ok(None),
        }))
    }

    fn repeat(&mut self, sequence: &Term, count: &Term) -> Result<Term> {
        let count = self.index(count)?.max(0) as usize;
        if let Term::Value(Value::Str(text) | Value::Bytes(text)) = sequence {
            self.spend_on_text(text.len().saturating_mul(count))?;
            return Ok(like(sequence, text.repeat(count)));
        }
        let items = self.items(sequence)?;
        let total = items.len().saturating_mul(count);
        self.spend(total as u64)?;
        let kind =
            if let Term::Container(container) = sequence { container.kind } else { Kind::List };
        Ok(Term::sequence(kind, items.into_iter().cycle().take(total).collect()))
    }

    /// Either side may be any iterable.
    pub(super) fn of_sets(&mut self, one: &Term, operator: Operator, other: &Term) -> Result<Term> {
        let is_frozen = matches!(one, Term::Container(set) if set.kind == Kind::FrozenSet)
            && !matches!(other, Term::View(..));
        let mut as_set = |term| self.items(term).and_then(|items| self.hashed(Kind::Set, items));
        let (one, other) = (as_set(one)?, as_set(other)?);
        let mut those = |of: &Term, against: &Term, inside: bool| {
            let mut kept = Vec::new();
            for item in self.items(of)? {
                if self.contains(against, &item)? == inside {
                    kept.push(item);
                }
            }
            Ok::<_, crate::error::Error>(kept)
        };
        let items = match operator {
            Operator::Sub => those(&one, &other, false)?,
            Operator::BitAnd => those(&one, &other, true)?,
            Operator::BitXor => [those(&one, &other, false)?, those(&other, &one, false)?].concat(),
            _ => [self.items(&one)?, self.items(&other)?].concat(),
        };
        self.hashed(if is_frozen { Kind::FrozenSet } else { Kind::Set }, items)
    }
}

fn is_repeatable(term: &Term) -> bool {
    matches!(
        term,
        Term::Value(Value::Str(_) | Value::Bytes(_))
            | Term::Container(Container { kind: Kind::List | Kind::Tuple, .. })
    )
}

/// A `str` or a `bytes`, whichever the model is.
fn like(model: &Term, content: Vec<u8>) -> Term {
    let make = if matches!(model, Term::Value(Value::Str(_))) { Value::Str } else { Value::Bytes };
    make(content.into()).into()
}
