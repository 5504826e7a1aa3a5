//! Converting a value to another type.

use std::sync::Arc;

use worldkeep_schema::{Duration, Timestamp, Type, json};

use super::number::{float, signed, whole};
use super::{Class, Kind, Nested, Value, time};
use crate::query::QueryError;
use crate::query::error::{Result, excerpt, fault};

impl Kind {
    /// Whether [`Value::cast`] can succeed for values of this type.
    pub(crate) fn casts_to(&self, to: &Self) -> bool {
        match (self.class(), to.class()) {
            (Class::Text, _) | (_, Class::Text) => true,
            (Class::Int, other) | (other, Class::Int)
                if other == Class::Bool || other.is_time() =>
            {
                true
            }
            (Class::Identity, Class::Bytes) | (Class::Bytes, Class::Identity) => true,
            _ => self.compares_with(to),
        }
    }
}

impl Value {
    /// SQL's CAST. A float is rounded to the nearest integer, with ties going to the even one.
    pub(crate) fn cast(&self, to: &Kind) -> Result<Self> {
        let micros = |number: &i128| i64::try_from(*number).ok();
        let cast = match (self, to.class()) {
            (Self::Null, _) | (Self::Text(_), Class::Text) => Some(self.clone()),
            (_, Class::Text) => Some(self.to_string().as_str().into()),
            (Self::Text(text), _) => return Self::parse(text, to),
            (Self::Int(_) | Self::Huge(_), Class::Int) => {
                let fits = |(least, most): (i128, u128)| match signed(self) {
                    Some((true, size)) => size <= least.unsigned_abs(),
                    other => other.is_some_and(|(_, size)| size <= most),
                };
                to.limits().is_none_or(fits).then(|| self.clone())
            }
            (Self::F32(_) | Self::F64(_), Class::Int) => {
                whole(float(self).round_ties_even()).and_then(|number| number.cast(to).ok())
            }
            (Self::Bool(flag), Class::Int) => Some(Self::Int((*flag).into())),
            (Self::Timestamp(Timestamp(micros)) | Self::Duration(Duration(micros)), Class::Int) => {
                return Self::Int((*micros).into()).cast(to);
            }
            (Self::Int(_) | Self::Huge(_) | Self::F32(_) | Self::F64(_), Class::Float) => {
                let number = float(self);
                let cast =
                    if to.is(&Type::F32) { Self::F32(number as f32) } else { Self::F64(number) };
                (float(&cast).is_finite() == number.is_finite()).then_some(cast)
            }
            (Self::Int(number), Class::Bool) => Some(Self::Bool(*number != 0)),
            (Self::Int(number), Class::Timestamp) => {
                micros(number).map(Timestamp).map(Self::Timestamp)
            }
            (Self::Int(number), Class::Duration) => {
                micros(number).map(Duration).map(Self::Duration)
            }
            (Self::Identity(identity), Class::Bytes) => Some(Self::Bytes(identity.0.into())),
            (Self::Bytes(bytes), Class::Identity) => {
                (**bytes).try_into().ok().map(worldkeep_schema::Identity).map(Self::Identity)
            }
            (Self::Nested(nested), _) => to.is(&nested.ty).then(|| self.clone()),
            (Self::Bool(_), Class::Bool)
            | (Self::Bytes(_), Class::Bytes)
            | (Self::Identity(_), Class::Identity)
            | (Self::Timestamp(_), Class::Timestamp)
            | (Self::Duration(_), Class::Duration) => Some(self.clone()),
            _ => None,
        };
        cast.ok_or_else(|| self.misfit(to))
    }

    /// A cast that refuses to drop a fraction, for storing a value.
    pub(crate) fn assigned_to(&self, to: &Kind) -> Result<Self> {
        let is_float = matches!(self, Self::F32(_) | Self::F64(_));
        if is_float && to.class() == Class::Int && float(self).fract() != 0.0 {
            return Err(self.misfit(to));
        }
        self.cast(to)
    }

    /// A literal or parameter as the type that its place asks for. An integer need not be in that
    /// type's range, since it may only be compared.
    pub(crate) fn given_for(&self, to: &Kind) -> Result<Self> {
        self.assigned_to(if to.class() == Class::Int { &Kind::Integer } else { to })
    }

    fn misfit(&self, to: &Kind) -> QueryError {
        fault!(Value, "{} does not fit {to}", excerpt(&self.to_string()))
    }

    fn parse(given: &str, to: &Kind) -> Result<Self> {
        let text = given.trim();
        let digits = text.strip_prefix("\\x").or(text.strip_prefix("0x")).unwrap_or(text);
        let (parsed, form) = match (to.class(), to) {
            (Class::Int, _) => {
                let number = text.parse().map(Self::Int).or(text.parse().map(Self::Huge));
                (number.ok().map(|number| number.cast(to)).transpose()?, "a whole number")
            }
            (Class::Float, _) => {
                let number = match to.is(&Type::F32) {
                    true => text.parse().map(Self::F32),
                    false => text.parse().map(Self::F64),
                };
                let is_named = !text.contains(|c: char| c.is_ascii_digit());
                (
                    number.ok().filter(|number| is_named || float(number).is_finite()),
                    "a number in its range",
                )
            }
            (Class::Bool, _) => {
                let flag = match text.to_ascii_lowercase().as_str() {
                    "true" | "t" | "yes" | "on" | "1" => Some(true),
                    "false" | "f" | "no" | "off" | "0" => Some(false),
                    _ => None,
                };
                (flag.map(Self::Bool), "true or false")
            }
            (Class::Bytes, _) => (
                hex::decode(digits).ok().map(|bytes| Self::Bytes(bytes.into())),
                "pairs of hexadecimal digits",
            ),
            (Class::Identity, _) => {
                (digits.parse().ok().map(Self::Identity), "32 hexadecimal digits")
            }
            (Class::Timestamp, _) => (
                time::parse_timestamp(text).map(Self::Timestamp),
                "a time like 2030-01-31T12:00:00Z",
            ),
            (Class::Duration, _) => (
                time::parse_duration(text).map(Self::Duration),
                "a span like '1 hour 30 minutes', in weeks or less",
            ),
            (Class::Nested, Kind::Of(ty)) => return Self::parse_nested(text, ty),
            _ => (Some(given.into()), "text"),
        };
        parsed
            .ok_or_else(|| fault!(Value, "'{}' is not a valid {to}; write {form}", excerpt(given)))
    }

    fn parse_nested(text: &str, ty: &Arc<Type>) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            fault!(Value, "'{}' is not a valid {ty}: {why}", excerpt(text))
        };
        let json = match **ty {
            Type::Enum { .. } if !text.starts_with(['{', '"']) => text.into(),
            _ => serde_json::from_str(text)
                .map_err(|why| invalid(&format_args!("write it as JSON ({why})")))?,
        };
        let mut bytes = Vec::new();
        json::encode(ty, &json, &mut bytes).map_err(|why| invalid(&why))?;
        Ok(Self::Nested(Nested { ty: ty.clone(), bytes: bytes.into() }))
    }
}
