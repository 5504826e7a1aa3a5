//! A parameter's bytes as a value. What becomes text here, the engine reads as the type it needs.

use pgwire::api::Type as Pg;
use worldkeep_schema::{Duration, Timestamp, Type};

use super::failure::{Failure, Result, code};
use super::types::{DAY_MICROS, EPOCH_MICROS, NUMERIC_NEGATIVE};
use crate::limits::POSTGRES_NUMERIC_WEIGHT_MAX;
use crate::query::Value;

pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|why| Failure::new("22021", format_args!("the text is not UTF-8: {why}")))
}

pub(super) fn decode(oid: u32, is_binary: bool, bytes: &[u8]) -> Result<Value> {
    let ty = Pg::from_oid(oid).unwrap_or(Pg::ANY);
    let is_text =
        matches!(ty, Pg::TEXT | Pg::VARCHAR | Pg::BPCHAR | Pg::NAME | Pg::JSON | Pg::UNKNOWN);
    if is_binary && !is_text {
        return binary(&ty, bytes);
    }
    let text = utf8(bytes)?;
    Ok(match ty {
        Pg::NUMERIC => without_trailing_zeros(text).into(),
        Pg::UUID => text.replace('-', "").as_str().into(),
        Pg::INTERVAL => signed_interval(text).map_or_else(|| text.into(), micros),
        // The engine would read it as hexadecimal, where Postgres takes the characters themselves.
        Pg::BYTEA if !text.contains('\\') => Value::Bytes(bytes.into()),
        _ => text.into(),
    })
}

fn micros(count: i64) -> Value {
    Value::Duration(Duration(count))
}

fn binary(ty: &Pg, bytes: &[u8]) -> Result<Value> {
    let int4 = || bytes.try_into().ok().map(i32::from_be_bytes);
    let int8 = || bytes.try_into().ok().map(i64::from_be_bytes);
    let moment = |micros: i64| Some(Value::Timestamp(Timestamp(micros.checked_add(EPOCH_MICROS)?)));
    let value = match *ty {
        Pg::BOOL => bytes.try_into().ok().map(|[flag]: [u8; 1]| Value::Bool(flag != 0)),
        Pg::INT2 => bytes.try_into().ok().map(|two| Value::Int(i16::from_be_bytes(two).into())),
        Pg::INT4 => int4().map(|number| Value::Int(number.into())),
        Pg::OID => int4().map(|number| Value::Int(number.cast_unsigned().into())),
        Pg::INT8 => int8().map(|number| Value::Int(number.into())),
        Pg::FLOAT4 => bytes.try_into().ok().map(f32::from_be_bytes).map(Value::F32),
        Pg::FLOAT8 => bytes.try_into().ok().map(f64::from_be_bytes).map(Value::F64),
        Pg::NUMERIC => numeric(bytes).map(|text| without_trailing_zeros(&text).into()),
        Pg::BYTEA => Some(Value::Bytes(bytes.into())),
        Pg::UUID => (bytes.len() == 16).then(|| hex::encode(bytes).as_str().into()),
        Pg::JSONB => bytes.strip_prefix(&[1]).map(utf8).transpose()?.map(Value::from),
        Pg::TIMESTAMPTZ | Pg::TIMESTAMP => int8().and_then(moment),
        Pg::DATE => int4().and_then(|days| moment(DAY_MICROS.checked_mul(days.into())?)),
        Pg::INTERVAL if bytes.len() == 16 && bytes[12..] != [0; 4] => {
            return Err(Failure::new(code::BAD_VALUE, "months have no fixed length; give days"));
        }
        Pg::INTERVAL => interval(bytes).map(micros),
        _ => {
            let why = format!("the type {ty} is not supported in binary; send it as text");
            return Err(Failure::new(code::UNSUPPORTED, why));
        }
    };
    value.ok_or_else(|| Failure::new("22P03", format_args!("it is not a binary {ty} in range")))
}

fn interval(bytes: &[u8]) -> Option<i64> {
    let (time, rest) = <&[u8; 16]>::try_from(bytes).ok()?.split_first_chunk()?;
    let days = i32::from_be_bytes(*rest.first_chunk()?);
    DAY_MICROS.checked_mul(days.into())?.checked_add(i64::from_be_bytes(*time))
}

/// The microseconds in such as `-1 days 86399 seconds`, as drivers write a second below zero. In
/// Postgres each part has its own sign, where the engine takes the first as that of the whole.
pub(super) fn signed_interval(text: &str) -> Option<i64> {
    let (days, rest) = text.split_once(" day")?;
    let rest = rest.trim_start_matches(['s', ',', ' ']);
    let is_one_part = !rest.trim_end_matches(char::is_alphabetic).trim_end().contains(' ');
    match Value::from(rest).cast(&Type::Duration.into()) {
        Ok(Value::Duration(Duration(time))) if is_one_part && !rest.ends_with("ago") => {
            DAY_MICROS.checked_mul(days.trim().parse().ok()?)?.checked_add(time)
        }
        _ => None,
    }
}

/// So that `5.00` will do for an integer.
fn without_trailing_zeros(number: &str) -> &str {
    match number.contains('.') && !number.contains(['e', 'E']) {
        true => number.trim_end_matches('0').trim_end_matches('.'),
        false => number,
    }
}

fn numeric(bytes: &[u8]) -> Option<String> {
    let (words, []) = bytes.as_chunks() else { return None };
    let words: Vec<_> = words.iter().map(|word| u16::from_be_bytes(*word)).collect();
    let (&[count, weight, sign, _scale], digits) = words.split_first_chunk()?;
    match sign {
        0 | NUMERIC_NEGATIVE => {}
        0xc000 => return Some("NaN".into()),
        0xd000 => return Some("inf".into()),
        0xf000 => return Some("-inf".into()),
        _ => return None,
    };
    let (first, most) = (i32::from(weight.cast_signed()), i32::from(POSTGRES_NUMERIC_WEIGHT_MAX));
    let last = first + 1 - i32::from(count);
    if digits.len() != usize::from(count) || first > most || last < -most {
        return None;
    }
    let mut text = String::new();
    for power in (last.min(0)..=first.max(0)).rev() {
        let digit = usize::try_from(first - power).ok().and_then(|at| digits.get(at)).unwrap_or(&0);
        if *digit > 9999 {
            return None;
        }
        text += &format!("{digit:04}{}", if power == 0 { "." } else { "" });
    }
    let sign = if sign == 0 { "" } else { "-" };
    let size = text.trim_start_matches('0');
    Some(format!("{sign}{}{size}", if size.starts_with('.') { "0" } else { "" }))
}
