//! Python's arithmetic.

use std::cmp::Ordering;
use std::sync::Arc;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};

use super::evaluator::Evaluator;
use super::term::Term;
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::Operator;

const MAX_BITS: u64 = 1 << 18;

#[derive(Clone)]
pub(super) enum Number {
    Small(i64),
    Big(Arc<BigInt>),
    Float(f64),
}

impl Number {
    pub fn of(term: &Term) -> Option<Self> {
        Some(match term {
            Term::Value(Value::Bool(truth)) => Self::Small((*truth).into()),
            Term::Value(Value::Int(number)) => Self::Small(*number),
            Term::Value(Value::BigInt(number)) => Self::Big(Arc::clone(number)),
            Term::Value(Value::Float(number)) => Self::Float(*number),
            _ => return None,
        })
    }

    /// Rounded towards zero.
    pub fn whole(&self) -> Result<BigInt> {
        match self {
            Self::Small(number) => Ok((*number).into()),
            Self::Big(number) => Ok(BigInt::clone(number)),
            Self::Float(number) => match BigInt::from_f64(*number) {
                Some(whole) => Ok(whole),
                None if number.is_nan() => {
                    raise!(ValueError, "cannot convert float NaN to integer")
                }
                None => raise!(OverflowError, "cannot convert float infinity to integer"),
            },
        }
    }

    pub fn float(&self) -> Result<f64> {
        match self {
            Self::Small(number) => Ok(*number as f64),
            Self::Float(number) => Ok(*number),
            Self::Big(number) => match number.to_f64().filter(|number| number.is_finite()) {
                Some(number) => Ok(number),
                None => raise!(OverflowError, "int too large to convert to float"),
            },
        }
    }

    /// Exact, even between an int and a float.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Small(one), Self::Small(other)) => Some(one.cmp(other)),
            (Self::Float(one), Self::Float(other)) => one.partial_cmp(other),
            (Self::Float(_), _) => other.order(self).map(Ordering::reverse),
            (_, Self::Float(float)) if !float.is_finite() => 0.0.partial_cmp(float),
            (_, Self::Float(float)) => Some(
                self.whole().ok()?.cmp(&other.whole().ok()?).then(0.0.partial_cmp(&float.fract())?),
            ),
            _ => Some(self.whole().ok()?.cmp(&other.whole().ok()?)),
        }
    }

    /// As `round`, to the even neighbour on a tie.
    pub fn round(&self, digits: Option<i64>) -> Result<Term> {
        let scale = |digits: i64| BigInt::from(10).pow(digits.unsigned_abs() as u32);
        Ok(match (self, digits) {
            (Self::Float(number), None) => Self::Float(number.round_ties_even()).whole()?.into(),
            (Self::Float(number), Some(digits)) if digits > 400 || !number.is_finite() => {
                (*number).into()
            }
            (Self::Float(number), Some(digits @ 0..)) => {
                format!("{number:.0$}", digits as usize).parse().unwrap_or(*number).into()
            }
            (Self::Float(number), Some(digits)) => {
                // Any fraction, however small, only breaks a tie.
                let doubled = self.whole()?.abs() * 2 + u8::from(number.fract() != 0.0);
                let rounded: BigInt =
                    nearest_multiple(&doubled, &(scale(digits.max(-400)) * 2)) / 2;
                Self::Big(rounded.into()).float()?.copysign(*number).into()
            }
            (_, None | Some(0..)) => self.whole()?.into(),
            (_, Some(digits)) => {
                let whole = self.whole()?;
                nearest_multiple(&whole, &scale(digits.max(-1 - whole.bits() as i64))).into()
            }
        })
    }
}

fn nearest_multiple(number: &BigInt, unit: &BigInt) -> BigInt {
    let (quotient, remainder) = number.div_mod_floor(unit);
    let order = (remainder * 2_u8).cmp(unit);
    let up = order.is_gt() || order.is_eq() && quotient.is_odd();
    (quotient + u8::from(up)) * unit
}

impl Evaluator<'_> {
    /// `None` if numbers like these lack the operator.
    pub(super) fn arithmetic(
        &mut self,
        left: &Number,
        operator: Operator,
        right: &Number,
    ) -> Result<Option<Term>> {
        use Operator::{Add, Div, FloorDiv, Mod, Mult, Sub};
        let is_zero = matches!(right, Number::Small(0) | Number::Float(0.0));
        if is_zero && matches!(operator, Div | FloorDiv | Mod) {
            if matches!(right, Number::Float(_)) || matches!(left, Number::Float(_)) {
                left.float()?;
            }
            raise!(ZeroDivisionError, "division by zero");
        }
        match (left, right) {
            (Number::Float(_), _) | (_, Number::Float(_)) => {
                return Ok(of_floats(left, operator, right)?.map(Term::from));
            }
            (&Number::Small(one), &Number::Small(other)) => {
                let quick = match operator {
                    Add => one.checked_add(other),
                    Sub => one.checked_sub(other),
                    Mult => one.checked_mul(other),
                    FloorDiv if other > 0 => Some(one.div_euclid(other)),
                    Mod if other > 0 => Some(one.rem_euclid(other)),
                    _ => None,
                };
                if let Some(result) = quick {
                    return Ok(Some(result.into()));
                }
            }
            _ => {}
        }
        if operator == Operator::Pow && right.whole()?.is_negative() {
            return Ok(of_floats(left, operator, right)?.map(Term::from));
        }
        self.of_integers(left.whole()?, operator, right.whole()?)
    }

    fn of_integers(
        &mut self,
        one: BigInt,
        operator: Operator,
        other: BigInt,
    ) -> Result<Option<Term>> {
        let count = other.to_u64().unwrap_or(u64::MAX);
        if matches!(operator, Operator::LShift | Operator::RShift) && other.is_negative() {
            raise!(ValueError, "negative shift count");
        }
        let bits = match operator {
            Operator::Pow if one.bits() > 1 => (one.bits() - 1).saturating_mul(count),
            Operator::LShift if !one.is_zero() => one.bits().saturating_add(count),
            _ => one.bits() + other.bits(),
        };
        if bits > MAX_BITS {
            refuse!(Limit, "the result would have more than {MAX_BITS} bits");
        }
        self.spend(bits / 64 + (bits / 1024).pow(2))?;
        Ok(Some(
            match operator {
                Operator::Add => one + other,
                Operator::Sub => one - other,
                Operator::Mult => one * other,
                Operator::FloorDiv => one.div_floor(&other),
                Operator::Mod => one.mod_floor(&other),
                Operator::Div => {
                    return quotient(&one, &other).map(|quotient| Some(quotient.into()));
                }
                // Only 0, 1 and -1 get here with a large exponent.
                Operator::Pow => one.pow(if count > MAX_BITS {
                    2 + u32::from(other.is_odd())
                } else {
                    count as u32
                }),
                Operator::LShift => one << count.min(MAX_BITS),
                Operator::RShift => one >> count.min(MAX_BITS),
                Operator::BitAnd => one & other,
                Operator::BitOr => one | other,
                Operator::BitXor => one ^ other,
                Operator::MatMult => return Ok(None),
            }
            .into(),
        ))
    }
}

/// Rounded once, from the exact quotient.
fn quotient(one: &BigInt, other: &BigInt) -> Result<f64> {
    let sign = if one.is_negative() == other.is_negative() { 1.0 } else { -1.0 };
    let (one, other) = (one.abs(), other.abs());
    let scaled = |exponent: i64| (&one << (-exponent).max(0), &other << exponent.max(0));
    let estimate = one.bits() as i64 - other.bits() as i64;
    let (top, bottom) = scaled(estimate);
    // The weight of the result's last bit.
    let exponent = (estimate + i64::from(top >= bottom) - 53).max(-1074);
    let (top, bottom) = scaled(exponent);
    let mantissa = (nearest_multiple(&top, &bottom) / bottom).to_f64().unwrap_or_default();
    let half = (exponent / 2) as i32;
    let result = mantissa * 2_f64.powi(half) * 2_f64.powi(exponent as i32 - half);
    if !result.is_finite() {
        raise!(OverflowError, "integer division result too large for a float");
    }
    Ok(sign * result)
}

fn of_floats(left: &Number, operator: Operator, right: &Number) -> Result<Option<f64>> {
    use Operator::{Add, Div, FloorDiv, Mod, Mult, Pow, Sub};
    if !matches!(operator, Add | Sub | Mult | Div | FloorDiv | Mod | Pow) {
        return Ok(None);
    }
    let (one, other) = (left.float()?, right.float()?);
    let remainder = one % other;
    let wraps = remainder != 0.0 && (remainder < 0.0) != (other < 0.0);
    Ok(Some(match operator {
        Add => one + other,
        Sub => one - other,
        Mult => one * other,
        Div => one / other,
        Mod if remainder == 0.0 => 0_f64.copysign(other),
        Mod => remainder + if wraps { other } else { 0.0 },
        FloorDiv => match (one - remainder) / other - f64::from(u8::from(wraps)) {
            0.0 => 0_f64.copysign(one / other),
            near => near.floor() + f64::from(u8::from(near - near.floor() > 0.5)),
        },
        _ => match one.powf(other) {
            power if power.is_finite() || !one.is_finite() || !other.is_finite() => power,
            _ if one == 0.0 => raise!(ZeroDivisionError, "zero to a negative power"),
            power if power.is_nan() => refuse!(Unsupported, "complex numbers are not supported"),
            _ => raise!(OverflowError, "the result is too large for a float"),
        },
    }))
}
