//! Equality, order and identity.

use std::cmp::Ordering;
use std::sync::Arc;

use ttd_format::object::Kind;

use super::builtins::is_among;
use super::evaluator::Evaluator;
use super::numbers::Number;
use super::term::{Container, Side, Storage, Term};
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::CmpOp;

pub(super) fn is_set_like(term: &Term) -> bool {
    matches!(
        term,
        Term::Container(Container { kind: Kind::Set | Kind::FrozenSet, .. })
            | Term::View(Side::Keys | Side::Items, _)
    )
}

impl Evaluator<'_> {
    pub(super) fn compare(&mut self, left: &Term, operator: CmpOp, right: &Term) -> Result<bool> {
        match operator {
            CmpOp::Eq => self.equal(left, right),
            CmpOp::NotEq => {
                let is_opaque = |term: &Term| matches!(term, Term::Value(Value::Described(_)));
                for term in [left, right].into_iter().filter(|term| !is_opaque(term)) {
                    self.open(term, &["__eq__", "__ne__"])?;
                }
                self.equal(left, right).map(|equal| !equal)
            }
            CmpOp::Is => self.identical(left, right),
            CmpOp::IsNot => self.identical(left, right).map(|identical| !identical),
            CmpOp::In => self.contains(right, left),
            CmpOp::NotIn => self.contains(right, left).map(|contains| !contains),
            _ => self.nested(|this| this.ordered(left, operator, right)),
        }
    }

    fn identical(&mut self, left: &Term, right: &Term) -> Result<bool> {
        if let (Some(left), Some(right)) = (left.as_object(), right.as_object()) {
            return Ok(left == right);
        }
        for term in [left, right] {
            if let Term::Value(value) = term
                && !self.state.view(value)?.has_known_type()
            {
                refuse!(NotRecorded, "the answer depends on a value that was not recorded");
            }
        }
        if self.type_name(left)? != self.type_name(right)? {
            return Ok(false);
        }
        Ok(match (self.open(left, &[])?, self.open(right, &[])?) {
            (Term::Class(one), Term::Class(other)) => one == other,
            (Term::Class(_), _) | (_, Term::Class(_)) => false,
            (
                Term::Value(one @ (Value::None | Value::Bool(_) | Value::Int(-5..=256))),
                Term::Value(other),
            ) => one == other,
            (Term::Value(one), Term::Value(other)) if one != other && !is_nan(left) => false,
            (Term::Container(one), Term::Container(other))
                if !matches!(one.kind, Kind::Tuple | Kind::FrozenSet) =>
            {
                is_shared(&one, &other)
            }
            _ => refuse!(
                NotRecorded,
                "the identity of a {} is not recorded; use `==`",
                self.type_name(left)?
            ),
        })
    }

    /// Equality as containers test it, to which an object is equal to itself.
    pub(super) fn same(&mut self, left: &Term, right: &Term) -> Result<bool> {
        if is_nan(left) && is_nan(right) {
            refuse!(NotRecorded, "a nan is found by its identity, which was not recorded");
        }
        Ok(left.as_object().is_some_and(|id| Some(id) == right.as_object())
            || self.equal(left, right)?)
    }

    fn equal(&mut self, left: &Term, right: &Term) -> Result<bool> {
        // Of the types that are logged by their `repr`, only these can equal a `str`.
        let reads_text = |class| is_among("str_ bytes_ datetime64 timedelta64", class);
        if let (Term::Value(Value::Described(it)), Term::Value(other)) = (left, right)
            && (*other == Value::None || matches!(other, Value::Str(_)) && !reads_text(&it.class))
        {
            return Ok(false);
        }
        let (left, right) = (self.open(left, &["__eq__"])?, self.open(right, &["__eq__"])?);
        if let (Some(left), Some(right)) = (Number::of(&left), Number::of(&right)) {
            return Ok(left.order(&right) == Some(Ordering::Equal));
        }
        if is_set_like(&left) && is_set_like(&right) {
            return Ok(
                self.length(&left)? == self.length(&right)? && self.is_subset(&left, &right)?
            );
        }
        Ok(match (&left, &right) {
            (Term::Value(one), Term::Value(other)) => one == other,
            (Term::Class(one), Term::Class(other)) => one == other,
            (Term::Range(one), Term::Range(other)) => {
                let length = one.length();
                length == other.length()
                    && (0..length.min(2)).all(|index| one.at(index) == other.at(index))
            }
            (Term::Container(one), Term::Container(other)) if one.kind == other.kind => {
                one.length()? == other.length()?
                    && self.nested(|this| match one.kind {
                        Kind::Dict => this.has_entries(one, other),
                        _ => Ok(this.first_difference(&left, &right)?.is_none()),
                    })?
            }
            (Term::Value(_) | Term::Class(_) | Term::Range(_) | Term::Container(_), _)
            | (_, Term::Value(_) | Term::Class(_) | Term::Range(_) | Term::Container(_)) => false,
            _ => refuse!(Unsupported, "comparing a {} is not supported", self.type_name(&left)?),
        })
    }

    fn has_entries(&mut self, dict: &Container, other: &Container) -> Result<bool> {
        for slot in dict.occupied() {
            self.spend(1)?;
            match self.find(other, &dict.slot(slot))? {
                Some(found) if self.same(&dict.slot(slot + 1), &other.slot(found + 1))? => {}
                _ => return Ok(false),
            }
        }
        dict.require_whole().map(|()| true)
    }

    fn first_difference(&mut self, left: &Term, right: &Term) -> Result<Option<(Term, Term)>> {
        let (left, right) = (self.iterate(left)?, self.iterate(right)?);
        while let Some(one) = left.next(self)?
            && let Some(other) = right.next(self)?
        {
            if !self.same(&one, &other)? {
                return Ok(Some((one, other)));
            }
        }
        Ok(None)
    }

    pub(super) fn is_subset(&mut self, part: &Term, whole: &Term) -> Result<bool> {
        let items = self.iterate(part)?;
        self.in_any_order(|this| {
            while let Some(item) = items.next(this)? {
                if !this.contains(whole, &item)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    fn ordered(&mut self, left: &Term, operator: CmpOp, right: &Term) -> Result<bool> {
        let (method, reflected, holds): (_, _, fn(Ordering) -> bool) = match operator {
            CmpOp::Lt => ("__lt__", "__gt__", Ordering::is_lt),
            CmpOp::LtE => ("__le__", "__ge__", Ordering::is_le),
            CmpOp::Gt => ("__gt__", "__lt__", Ordering::is_gt),
            _ => ("__ge__", "__le__", Ordering::is_ge),
        };
        let (one, other) = (self.open(left, &[method])?, self.open(right, &[reflected])?);
        if let (Some(one), Some(other)) = (Number::of(&one), Number::of(&other)) {
            return Ok(one.order(&other).is_some_and(holds));
        }
        if is_set_like(&one) && is_set_like(&other) {
            let order = self.length(&one)?.cmp(&self.length(&other)?);
            let (part, whole) = if order.is_le() { (&one, &other) } else { (&other, &one) };
            return Ok(holds(order) && self.is_subset(part, whole)?);
        }
        match (&one, &other) {
            (Term::Value(Value::Str(one)), Term::Value(Value::Str(other)))
            | (Term::Value(Value::Bytes(one)), Term::Value(Value::Bytes(other))) => {
                Ok(holds(one.cmp(other)))
            }
            (Term::Container(first), Term::Container(second))
                if first.kind == second.kind && !first.is_hashed() =>
            {
                match self.first_difference(&one, &other)? {
                    Some((one, other)) => self.compare(&one, operator, &other),
                    None => Ok(holds(first.length()?.cmp(&second.length()?))),
                }
            }
            _ => raise!(
                TypeError,
                "'{}' not supported between instances of '{}' and '{}'",
                operator.as_str(),
                self.type_name(left)?,
                self.type_name(right)?
            ),
        }
    }

    /// A stable merge sort by the first of each pair, since a comparison may fail.
    pub(super) fn sort(&mut self, mut pairs: Vec<(Term, Term)>) -> Result<Vec<(Term, Term)>> {
        if pairs.len() < 2 {
            return Ok(pairs);
        }
        let later = pairs.split_off(pairs.len() / 2);
        let mut earlier = self.sort(pairs)?.into_iter().peekable();
        let mut merged = Vec::new();
        for pair in self.sort(later)? {
            while let Some(next) = earlier.peek() {
                if [&pair.0, &next.0].into_iter().any(|key| is_nan(key) || is_set_like(key)) {
                    refuse!(Unsupported, "nans and sets have no total order to sort by");
                }
                if self.compare(&pair.0, CmpOp::Lt, &next.0)? {
                    break;
                }
                merged.extend(earlier.next());
            }
            merged.push(pair);
        }
        merged.extend(earlier);
        Ok(merged)
    }
}

fn is_nan(term: &Term) -> bool {
    matches!(term, Term::Value(Value::Float(number)) if number.is_nan())
}

fn is_shared(one: &Container, other: &Container) -> bool {
    matches!((&one.store, &other.store), (Storage::Computed(one), Storage::Computed(other)) if Arc::ptr_eq(one, other))
}
