//! Rules out, at a few nanoseconds each, the steps at which a simple condition is false.
//!
//! A conditional breakpoint may be met millions of times. The prefilter knows only plain variables,
//! attributes and comparisons of scalars. At any doubt it leaves the step to the evaluator.

use std::cmp::Ordering;

use ttd_format::ObjectId;
use ttd_format::meta::Code;
use ttd_format::object::{Kind, class, field};
use ttd_format::roles::Role;

use super::evaluator::Evaluator;
use crate::state::{FieldLayout, State};
use crate::store::{SLOTS, Value};
use crate::syntax::{CmpOp, Expr, Operator, UnaryOp};

/// A condition, compiled for one code.
pub(crate) enum Prefilter {
    Constant(Value),
    Slot(usize),
    /// A cell, a global, or a name in a module or class body.
    Name(String),
    Attribute(Box<Self>, String),
    Not(Box<Self>),
    Negative(Box<Self>),
    Binary(Box<[Self; 2]>, Operator),
    Logical {
        stops_at: bool,
        operands: Vec<Self>,
    },
    Compare(Box<Self>, Vec<(CmpOp, Self)>),
}

impl Prefilter {
    pub(super) fn new(tree: &Expr, code: &Code) -> Option<Self> {
        let one = |tree: &Expr| Self::new(tree, code);
        let boxed = |tree: &Expr| one(tree).map(Box::new);
        Some(match tree {
            // These may be mangled, or special.
            Expr::Name(name) | Expr::Attribute(_, name) if name.starts_with("__") => return None,
            Expr::Constant(value) if !value.is_redacted() => Self::Constant(value.clone()),
            Expr::Name(name) => {
                let mut named = code.slots.iter().enumerate().filter(|(_, it)| it.name == *name);
                match (named.next(), named.next()) {
                    (Some((index, slot)), None) if !slot.cell => Self::Slot(index),
                    _ => Self::Name(name.clone()),
                }
            }
            Expr::Attribute(owner, name) => Self::Attribute(boxed(owner)?, name.clone()),
            Expr::Unary(UnaryOp::Not, operand) => Self::Not(boxed(operand)?),
            Expr::Unary(UnaryOp::USub, operand) => Self::Negative(boxed(operand)?),
            Expr::Binary(left, operator, right) => {
                Self::Binary(Box::new([one(left)?, one(right)?]), *operator)
            }
            Expr::Logical { stops_at, operands } => Self::Logical {
                stops_at: *stops_at,
                operands: operands.iter().map(one).collect::<Option<_>>()?,
            },
            Expr::Compare(first, rest) => {
                let rest = rest.iter().map(|(operator, next)| Some((*operator, one(next)?)));
                Self::Compare(boxed(first)?, rest.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The running frame must be of the code that it was compiled for.
    pub fn rules_out(&self, state: &State) -> bool {
        self.test(state) == Some(false)
    }

    fn test(&self, state: &State) -> Option<bool> {
        match self {
            Self::Not(operand) => operand.test(state).map(|truth| !truth),
            Self::Logical { stops_at, operands } => {
                for operand in operands {
                    if operand.test(state)? == *stops_at {
                        return Some(*stops_at);
                    }
                }
                Some(!stops_at)
            }
            Self::Compare(first, rest) => {
                let mut left = first.value(state)?;
                for (operator, right) in rest {
                    let right = right.value(state)?;
                    if !compare(&left, *operator, &right)? {
                        return Some(false);
                    }
                    left = right;
                }
                Some(true)
            }
            _ => match self.value(state)? {
                Value::None => Some(false),
                Value::Bool(truth) => Some(truth),
                Value::Int(number) => Some(number != 0),
                _ => None,
            },
        }
    }

    #[inline(always)]
    fn value(&self, state: &State) -> Option<Value> {
        use ttd_format::Value as Raw;
        match self {
            &Self::Constant(Value::Int(number)) => Some(Value::Int(number)),
            Self::Slot(index) => match *state.running().variables.get(SLOTS + index)? {
                Raw::Int(number) => Some(Value::Int(number)),
                Raw::Object(id) => Some(Value::Object(id)),
                raw => state.chunk.resolve(raw).ok(),
            },
            _ => self.derived_value(state),
        }
    }

    fn derived_value(&self, state: &State) -> Option<Value> {
        let integer = |operand: &Self| match operand.value(state)? {
            Value::Int(number) => Some(number),
            _ => None,
        };
        match self {
            Self::Constant(value) => Some(value.clone()),
            Self::Name(name) => {
                let binding = state.top().ok()?.binding(name).ok()??;
                (!binding.marks.uncertain).then_some(binding.value)
            }
            Self::Attribute(owner, name) => {
                attribute(state, owner.value(state)?.as_object()?, name)
            }
            Self::Negative(operand) => integer(operand)?.checked_neg().map(Value::Int),
            Self::Binary(operands, operator) => {
                let (left, right) = (integer(&operands[0])?, integer(&operands[1])?);
                let result = match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Sub => left.checked_sub(right),
                    Operator::Mult => left.checked_mul(right),
                    Operator::Mod if right > 0 => Some(left.rem_euclid(right)),
                    Operator::FloorDiv if right > 0 => Some(left.div_euclid(right)),
                    Operator::BitAnd => Some(left & right),
                    _ => None,
                };
                result.map(Value::Int)
            }
            Self::Slot(_) | Self::Not(_) | Self::Logical { .. } | Self::Compare(..) => None,
        }
    }
}

#[inline(always)]
fn compare(left: &Value, operator: CmpOp, right: &Value) -> Option<bool> {
    let exact = |number: i64| (number.unsigned_abs() < 1 << 53).then_some(number as f64);
    let order = match (left, right) {
        (Value::Int(left), Value::Int(right)) => left.cmp(right),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right)?,
        (Value::Float(left), &Value::Int(right)) => left.partial_cmp(&exact(right)?)?,
        (&Value::Int(left), Value::Float(right)) => exact(left)?.partial_cmp(right)?,
        (Value::Str(one), Value::Str(other)) if !left.is_redacted() && !right.is_redacted() => {
            one.cmp(other)
        }
        (Value::None | Value::Int(_) | Value::Float(_) | Value::Object(_), Value::None) => {
            return match operator {
                CmpOp::Is => Some(*left == Value::None),
                CmpOp::IsNot => Some(*left != Value::None),
                _ => None,
            };
        }
        _ => return None,
    };
    Some(match operator {
        CmpOp::Eq => order == Ordering::Equal,
        CmpOp::NotEq => order != Ordering::Equal,
        CmpOp::Lt => order.is_lt(),
        CmpOp::LtE => order.is_le(),
        CmpOp::Gt => order.is_gt(),
        CmpOp::GtE => order.is_ge(),
        _ => return None,
    })
}

fn attribute(state: &State, owner: ObjectId, name: &str) -> Option<Value> {
    if state.is_uncertain(owner, true).ok()? {
        return None;
    }
    let peek = |index| state.heap.borrow().peek(owner, state.step())?.field(index);
    let off_the_tokens = || peek(field_of(state, peek(field::CLASS)?.as_object()?, name)?);
    off_the_tokens().or_else(|| {
        let owner = state.object(owner).ok().filter(|owner| owner.kind == Kind::Instance)?;
        let class = owner.field(field::CLASS).as_object()?;
        Some(owner.field(field_of(state, class, name)?).clone())
    })
}

fn field_of(state: &State, class: ObjectId, name: &str) -> Option<usize> {
    let mut layouts = state.layouts.borrow_mut();
    if let Some(known) = layouts.iter().find(|it| it.class == class && it.name == name) {
        return known.field;
    }
    let field = plain_field(state, class, name);
    layouts.push(FieldLayout { class, name: name.into(), field });
    field
}

/// The field, if no class has a say in the attribute and none changes in this chunk.
fn plain_field(state: &State, id: ObjectId, name: &str) -> Option<usize> {
    let mut evaluator = Evaluator::new(state, None);
    let class = evaluator.class(id).ok()?;
    let (hook, lookup) = (evaluator.own_lookup(&class).ok()?, evaluator.lookup(&class, name).ok()?);
    let role = lookup.found.map(|(_, it)| evaluator.role(&it, name)).transpose().ok()?;
    let is_plain = hook.found.is_none()
        && hook.unknown.or(lookup.unknown).is_none()
        && matches!(role, None | Some(Role::Value | Role::Method | Role::Slot));
    let bases = evaluator.mro(&class).ok()?;
    let read = bases.iter().map(|base| &base.id).chain([&id]).chain(&evaluator.reads);
    let is_steady = !state.timeline().touches_any(state.chunk.index, read).ok()?;
    let key = Value::Str(name.as_bytes().into());
    let position = class.object.items.iter().skip(class::NAMES).position(|it| *it == key)?;
    (is_plain && is_steady).then_some(field::ATTRIBUTES + position)
}
