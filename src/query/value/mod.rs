//! The values that SQL computes with, their order, and how they are shown.
//!
//! `==` on values is sameness, so that plans can be compared. SQL's own order, in which `1` equals
//! `1.0`, is [`Value::compare`].

mod cast;
mod kind;
pub(crate) mod number;
mod stored;
pub(crate) mod time;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use worldkeep_schema::{Duration, Identity, Timestamp, Type};

pub use kind::Kind;
pub(crate) use kind::{Class, unwrapped};
pub use stored::Nested;

/// One value.
#[derive(Debug, Clone)]
pub enum Value {
    /// NULL, which is also an absent `Option`.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// An integer above `i128::MAX`.
    Huge(u128),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// Text.
    Text(Arc<str>),
    /// A byte string.
    Bytes(Arc<[u8]>),
    /// An identity.
    Identity(Identity),
    /// A moment.
    Timestamp(Timestamp),
    /// A span of time.
    Duration(Duration),
    /// A struct, enum or vector.
    Nested(Nested),
}

impl Value {
    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The type that a literal with this value has.
    pub fn kind(&self) -> Kind {
        Kind::from(match self {
            Self::Null => return Kind::Null,
            Self::Bool(_) => Type::Bool,
            Self::Int(number) if i64::try_from(*number).is_ok() => Type::I64,
            Self::Int(_) | Self::Huge(_) => return Kind::Integer,
            Self::F32(_) => Type::F32,
            Self::F64(_) => Type::F64,
            Self::Text(_) => Type::String,
            Self::Bytes(_) => Type::Bytes,
            Self::Identity(_) => Type::Identity,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Duration(_) => Type::Duration,
            Self::Nested(nested) => return Kind::Of(nested.ty.clone()),
        })
    }

    /// The value as JSON, in the conventions of [`worldkeep_schema::json`] for its column's type.
    /// A computed integer is a number if it fits 64 bits, and otherwise a string.
    pub fn to_json(&self, kind: &Kind) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) if !matches!(kind.ty(), Some(Type::I128 | Type::U128)) => {
                let fitted = serde_json::Number::from_i128(*number);
                fitted.map_or_else(|| number.to_string().into(), Into::into)
            }
            // Through text, so that 0.1 is not shown as 0.10000000149011612.
            Self::F32(number) => {
                Self::F64(number.to_string().parse().unwrap_or(f64::NAN)).to_json(kind)
            }
            Self::F64(number) if number.is_finite() => (*number).into(),
            Self::Timestamp(Timestamp(micros)) | Self::Duration(Duration(micros)) => {
                (*micros).into()
            }
            Self::Nested(nested) => nested.to_json(),
            other => other.to_string().into(),
        }
    }

    /// A parameter given as JSON. An array or object becomes its text, which is read as the
    /// parameter's type when the statement runs.
    pub fn from_json(json: &serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(flag) => Self::Bool(*flag),
            serde_json::Value::Number(number) => (number.as_i128().map(Self::Int))
                .or(number.as_f64().map(Self::F64))
                .unwrap_or(Self::Null),
            serde_json::Value::String(text) => text.as_str().into(),
            nested => nested.to_string().as_str().into(),
        }
    }

    /// SQL's order. Numbers compare exactly whatever their types, NaN equals itself and is above
    /// every number, and NULL equals itself and is above everything.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Null, _) | (_, Self::Null) => self.is_null().cmp(&other.is_null()),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Identity(a), Self::Identity(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Duration(a), Self::Duration(b)) => a.cmp(b),
            (Self::Nested(a), Self::Nested(b)) => a.sort_key().cmp(&b.sort_key()),
            _ => number::compare(self, other),
        }
    }

    /// A form in which values that compare equal are the same, for use as a hash key.
    pub(crate) fn canonical(self) -> Self {
        match self {
            Self::F32(number) => Self::F64(number.into()).canonical(),
            Self::F64(number) if number.is_nan() => Self::F64(f64::NAN),
            Self::F64(number) => number::whole(number).unwrap_or(self),
            other => other,
        }
    }

    /// What the value holds outside itself.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        const COUNTS: usize = 2 * size_of::<usize>();
        match self {
            Self::Text(text) => COUNTS + text.len(),
            Self::Bytes(bytes) | Self::Nested(Nested { bytes, .. }) => COUNTS + bytes.len(),
            _ => 0,
        }
    }

    /// All that tells this value from others of its variant.
    fn bits(&self) -> (u128, &[u8]) {
        match self {
            Self::Null => (0, &[]),
            Self::Bool(flag) => ((*flag).into(), &[]),
            Self::Int(number) => (*number as u128, &[]),
            Self::Huge(number) => (*number, &[]),
            Self::F32(number) => (number.to_bits().into(), &[]),
            Self::F64(number) => (number.to_bits().into(), &[]),
            Self::Text(text) => (0, text.as_bytes()),
            Self::Bytes(bytes) | Self::Nested(Nested { bytes, .. }) => (0, bytes),
            Self::Identity(identity) => (u128::from_le_bytes(identity.0), &[]),
            Self::Timestamp(Timestamp(micros)) | Self::Duration(Duration(micros)) => {
                (*micros as u128, &[])
            }
        }
    }
}

/// What a row of values takes in memory.
pub(crate) fn row_bytes(row: &[Value]) -> usize {
    size_of::<Vec<Value>>() + size_of_val(row) + row.iter().map(Value::heap_bytes).sum::<usize>()
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Nested(a), Self::Nested(b)) => a == b,
            _ => {
                std::mem::discriminant(self) == std::mem::discriminant(other)
                    && self.bits() == other.bits()
            }
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.bits() {
            (number, []) => state.write_u128(number),
            (_, bytes) => bytes.hash(state),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<u128> for Value {
    fn from(number: u128) -> Self {
        i128::try_from(number).map_or(Self::Huge(number), Self::Int)
    }
}

/// The text that a cast gives, which reads back as the same value.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_long = |size: f64| size != 0.0 && !(1e-5..1e16).contains(&size.abs());
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Huge(number) => number.fmt(f),
            Self::F32(number) if is_long((*number).into()) => write!(f, "{number:e}"),
            Self::F32(number) => number.fmt(f),
            Self::F64(number) if is_long(*number) => write!(f, "{number:e}"),
            Self::F64(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes) => hex::encode(bytes).fmt(f),
            Self::Identity(identity) => identity.fmt(f),
            Self::Timestamp(Timestamp(micros)) => {
                match jiff::Timestamp::from_microsecond(*micros) {
                    Ok(moment) => moment.fmt(f),
                    Err(_) => micros.fmt(f),
                }
            }
            Self::Duration(Duration(micros)) => {
                write!(f, "{:#}", jiff::SignedDuration::from_micros(*micros))
            }
            Self::Nested(nested) => match nested.to_json() {
                serde_json::Value::String(variant) => variant.fmt(f),
                json => json.fmt(f),
            },
        }
    }
}
