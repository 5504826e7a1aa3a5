//! What each function computes. Binding has checked the number and types of its arguments.

use std::fmt::Write;

use worldkeep_schema::Duration;

use super::Fuel;
use crate::limits::SQL_TEXT_VALUE_BYTES_MAX;
use crate::query::Value::{self, Bool, Int, Nested, Null, Text};
use crate::query::error::{Result, fault};
use crate::query::plan::Function as F;
use crate::query::value::number::{self, float, from_signed, overflow, signed};
use crate::query::value::time;

pub(super) fn apply(function: &F, args: &[Value], meter: &mut Fuel<'_>) -> Result<Value> {
    let present = || args.iter().filter(|arg| !arg.is_null());
    Ok(match (function, args) {
        (F::IsNull, [value]) => Bool(value.is_null()),
        (F::Same, [a, b]) => Bool(a.compare(b).is_eq()),
        (F::NullIf, [a, b]) if a.compare(b).is_eq() => Null,
        (F::NullIf, [a, _]) => a.clone(),
        (F::Extreme(order), _) => present()
            .reduce(|best, next| if next.compare(best) == *order { next } else { best })
            .cloned()
            .unwrap_or(Null),
        (F::ConcatPresent, _) => concat(present())?,
        _ if args.iter().any(Value::is_null) => Null,
        (F::Arithmetic(op), [a, b]) => op.apply(a, b)?,
        (F::Not, [Bool(flag)]) => Bool(!flag),
        (F::Cast(kind), [value]) => {
            let cast = value.cast(kind)?;
            check_length(cast.heap_bytes().saturating_sub(Value::from("").heap_bytes()))?;
            cast
        }
        (F::Concat, _) => concat(present())?,
        (F::Field(name, kind), [Nested(nested)]) => nested.field(name, kind),
        (F::Payload(name, kind), [Nested(nested)]) => nested.payload(name, kind),
        (F::Variant, [Nested(nested)]) => {
            nested.variant().map_or(Null, |variant| variant.name.as_str().into())
        }
        (F::Item(kind), [Nested(nested), at]) => {
            usize::try_from(count(at) - 1).map_or(Null, |at| nested.item(at, kind))
        }
        (F::Length, [Nested(nested)]) => Int(nested.count() as i128),
        (F::Length, [Value::Bytes(bytes)]) => Int(bytes.len() as i128),
        (F::StartOf(unit), [Value::Timestamp(moment)]) => time::truncate(unit, *moment)?,
        (F::Extract(part), [value]) => time::extract(part, value)?,
        (_, [Text(text), rest @ ..]) => of_text(function, text, rest, meter)?,
        _ => of_number(function, &args[0], args.get(1))?,
    })
}

/// An integer argument, brought into a range where adding two cannot overflow.
fn count(value: &Value) -> i128 {
    if let Int(number) = value {
        (*number).clamp(i64::MIN.into(), i64::MAX.into())
    } else {
        i64::MAX.into()
    }
}

fn check_length(bytes: usize) -> Result<()> {
    if bytes > SQL_TEXT_VALUE_BYTES_MAX {
        return Err(fault!(Value, "a text is past the limit of {SQL_TEXT_VALUE_BYTES_MAX} bytes"));
    }
    Ok(())
}

fn concat<'v>(parts: impl Iterator<Item = &'v Value>) -> Result<Value> {
    let mut text = String::new();
    for part in parts {
        write!(text, "{part}").expect("a string takes any text");
        check_length(text.len())?;
    }
    Ok(text.as_str().into())
}

fn of_number(function: &F, value: &Value, second: Option<&Value>) -> Result<Value> {
    let (x, integer, digits) = (float(value), signed(value), second.map_or(0, count));
    let result = match (function, value, integer) {
        (F::Sign, ..) => return Ok(Int(number::compare(value, &Int(0)) as i128)),
        (F::Abs, _, Some((_, size))) => return Ok(size.into()),
        (F::Abs, Value::F32(number), _) => return Ok(Value::F32(number.abs())),
        (F::Abs, Value::Duration(span), _) => {
            return span.0.checked_abs().map(Duration).map(Value::Duration).ok_or_else(overflow);
        }
        (F::Round, _, Some((negative, size))) if digits < 0 => {
            let Some(step) = 10u128.checked_pow((-digits).min(99) as u32) else {
                return Ok(Int(0));
            };
            let rounded = (size / step + u128::from(size % step >= step / 2)).checked_mul(step);
            return rounded.and_then(|size| from_signed(negative, size)).ok_or_else(overflow);
        }
        (F::Round | F::Floor | F::Ceil | F::Truncate, _, Some(_)) => return Ok(value.clone()),
        (F::Round, ..) => match 10f64.powi(digits.abs().min(308) as i32) {
            scale if digits < 0 => (x / scale).round() * scale,
            scale if (x * scale).abs() < 1.0 / f64::EPSILON => (x * scale).round() / scale,
            _ => x,
        },
        (F::Abs, ..) => x.abs(),
        (F::Floor, ..) => x.floor(),
        (F::Ceil, ..) => x.ceil(),
        (F::Truncate, ..) => x.trunc(),
        (F::Sqrt, ..) => x.sqrt(),
        (F::Power, ..) => x.powf(second.map_or(1.0, float)),
        (F::Ln, ..) => x.ln(),
        (F::Exp, ..) => x.exp(),
        _ => return Err(mismatch(function)),
    };
    if !result.is_finite() && x.is_finite() && second.is_none_or(|second| float(second).is_finite())
    {
        let name = format!("{function:?}").to_lowercase();
        return Err(fault!(Value, "{name} of {value} has no finite result"));
    }
    Ok(Value::F64(result))
}

/// Only a virtual table that breaks its own column types can cause this.
fn mismatch(function: &F) -> crate::query::QueryError {
    fault!(Source, "{function:?} was given a value of the wrong type")
}

fn of_text(function: &F, text: &str, rest: &[Value], meter: &mut Fuel<'_>) -> Result<Value> {
    Ok(match (function, rest) {
        (F::Length, _) => Int(text.chars().count() as i128),
        (F::Lower, _) => text.to_lowercase().as_str().into(),
        (F::Upper, _) => text.to_uppercase().as_str().into(),
        (F::Like { fold_case, escape }, [Text(pattern)]) => {
            Bool(like(text, pattern, *fold_case, *escape, meter)?)
        }
        (F::Position, [Text(sought)]) => {
            Int(text.find(&**sought).map_or(0, |at| text[..at].chars().count() as i128 + 1))
        }
        (F::Replace, [Text(old), _]) if old.is_empty() => text.into(),
        (F::Replace, [Text(old), Text(new)]) => {
            let found = text.matches(&**old).count();
            check_length(
                (text.len() - found * old.len()).saturating_add(found.saturating_mul(new.len())),
            )?;
            text.replace(&**old, new).as_str().into()
        }
        (F::Trim { start, end }, _) => {
            let set: foldhash::HashSet<char> =
                if let [Text(set)] = rest { set } else { " " }.chars().collect();
            let text = text.trim_start_matches(|c| *start && set.contains(&c));
            text.trim_end_matches(|c| *end && set.contains(&c)).into()
        }
        (F::Substring, [from, length @ ..]) => {
            let (first, length) = (count(from) - 1, length.first().map(count));
            if length.is_some_and(|length| length < 0) {
                return Err(fault!(Value, "a substring cannot have a negative length"));
            }
            let offset = |characters: i128| {
                text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(at, _)| at)
            };
            text[offset(first)..length.map_or(text.len(), |length| offset(first + length))].into()
        }
        _ => return Err(mismatch(function)),
    })
}

/// Matches greedily, going back only to the last `%`. The work is at most the product of the two
/// lengths, and it is metered.
fn like(
    text: &str,
    pattern: &str,
    fold_case: bool,
    escape: Option<char>,
    meter: &mut Fuel<'_>,
) -> Result<bool> {
    let same = |a: char, b: char| a == b || (fold_case && a.to_lowercase().eq(b.to_lowercase()));
    let (mut text, mut pattern, mut retry) = (text.chars(), pattern.chars(), None);
    loop {
        meter.step(1)?;
        let matched = match pattern.next() {
            Some(mark) if Some(mark) == escape => {
                let literal = pattern.next().ok_or_else(|| {
                    fault!(Value, "a LIKE pattern ends with its escape character")
                })?;
                text.next().is_some_and(|next| same(next, literal))
            }
            Some('%') if pattern.as_str().is_empty() => return Ok(true),
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some(wanted) => text.next().is_some_and(|next| wanted == '_' || same(next, wanted)),
            None if text.as_str().is_empty() => return Ok(true),
            None => false,
        };
        if !matched {
            let Some((later, after)) = &mut retry else { return Ok(false) };
            if later.next().is_none() {
                return Ok(false);
            }
            (text, pattern) = (later.clone(), after.clone());
        }
    }
}
