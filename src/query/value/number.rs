//! Arithmetic that is exact or an error, and the order of numbers of different types.

use std::cmp::Ordering;

use worldkeep_schema::{Duration, Timestamp};

use super::Value;
use crate::query::QueryError;
use crate::query::error::{Result, fault};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

pub fn overflow() -> QueryError {
    fault!(Value, "overflow: the result is too large for its type")
}

/// An integer's sign (true if negative) and size.
pub fn signed(value: &Value) -> Option<(bool, u128)> {
    match *value {
        Value::Int(number) => Some((number < 0, number.unsigned_abs())),
        Value::Huge(number) => Some((false, number)),
        _ => None,
    }
}

pub fn from_signed(negative: bool, size: u128) -> Option<Value> {
    if negative { 0i128.checked_sub_unsigned(size).map(Value::Int) } else { Some(size.into()) }
}

/// The nearest float to a number. Anything else is NaN.
pub fn float(value: &Value) -> f64 {
    match *value {
        Value::Int(number) => number as f64,
        Value::Huge(number) => number as f64,
        Value::F32(number) => number.into(),
        Value::F64(number) => number,
        _ => f64::NAN,
    }
}

/// The integer that equals a float, if there is one.
pub fn whole(number: f64) -> Option<Value> {
    let fits = number.fract() == 0.0 && number < u128::MAX as f64 && number >= i128::MIN as f64;
    fits.then(|| from_signed(number < 0.0, number.abs() as u128))?
}

pub fn compare(a: &Value, b: &Value) -> Ordering {
    let (x, y) = (float(a), float(b));
    let rough = x.partial_cmp(&y).unwrap_or_else(|| x.is_nan().cmp(&y.is_nan()));
    if rough.is_ne() || x.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64 {
        return rough;
    }
    // Both are whole and have one sign, but rounding may have made them equal.
    let size = |value| signed(value).or_else(|| signed(&whole(x)?)).map(|(_, size)| size);
    match (size(a), size(b)) {
        (Some(a), Some(b)) if x < 0.0 => b.cmp(&a),
        (Some(a), Some(b)) => a.cmp(&b),
        (a, b) => a.is_none().cmp(&b.is_none()),
    }
}

impl Arithmetic {
    /// Neither value may be NULL.
    pub fn apply(self, a: &Value, b: &Value) -> Result<Value> {
        if let (Self::Add, Value::Int(a), Value::Int(b)) = (self, a, b)
            && let Some(sum) = a.checked_add(*b)
        {
            return Ok(Value::Int(sum));
        }
        if matches!(self, Self::Divide | Self::Remainder) && float(b) == 0.0 {
            return Err(fault!(Value, "division by zero"));
        }
        let micros = |number: i64| Value::Int(number.into());
        let time = |a: &Value, b: &Value| {
            let number = match self.apply(a, b)? {
                Value::F64(number) => whole(number.round()),
                number => Some(number),
            };
            let Some(Value::Int(number)) = number else { return Err(overflow()) };
            i64::try_from(number).map_err(|_| overflow())
        };
        let (moment, span) =
            (|at| Value::Timestamp(Timestamp(at)), |at| Value::Duration(Duration(at)));
        match (a, b) {
            (Value::Timestamp(a), Value::Timestamp(b)) => {
                time(&micros(a.0), &micros(b.0)).map(span)
            }
            (Value::Duration(a), Value::Duration(b)) => time(&micros(a.0), &micros(b.0)).map(span),
            (Value::Timestamp(Timestamp(a)), Value::Duration(Duration(b)))
            | (Value::Duration(Duration(a)), Value::Timestamp(Timestamp(b))) => {
                time(&micros(*a), &micros(*b)).map(moment)
            }
            (Value::Duration(a), factor) | (factor, Value::Duration(a)) => {
                time(&micros(a.0), factor).map(span)
            }
            _ => match (signed(a), signed(b)) {
                (Some(a), Some(b)) => self.on_integers(a, b).ok_or_else(overflow),
                _ => self.on_floats(float(a), float(b)),
            },
        }
    }

    fn on_integers(self, a: (bool, u128), b: (bool, u128)) -> Option<Value> {
        match self {
            Self::Add if a.0 == b.0 => from_signed(a.0, a.1.checked_add(b.1)?),
            Self::Add => from_signed(if a.1 > b.1 { a.0 } else { b.0 }, a.1.abs_diff(b.1)),
            Self::Subtract => Self::Add.on_integers(a, (!b.0, b.1)),
            Self::Multiply => from_signed(a.0 != b.0, a.1.checked_mul(b.1)?),
            Self::Divide => from_signed(a.0 != b.0, a.1 / b.1),
            Self::Remainder => from_signed(a.0, a.1 % b.1),
        }
    }

    fn on_floats(self, a: f64, b: f64) -> Result<Value> {
        let result = match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
        };
        let overflowed = result.is_infinite() && a.is_finite() && b.is_finite();
        if overflowed { Err(overflow()) } else { Ok(Value::F64(result)) }
    }
}
