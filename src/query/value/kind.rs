//! The types of SQL expressions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use worldkeep_schema::{Type, Variant};

/// The type of an expression. Every type also holds NULL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// Only NULL.
    Null,
    /// A computed integer, from `i128::MIN` to `u128::MAX`.
    Integer,
    /// A column's type. It is never an `Option`.
    Of(Arc<Type>),
}

/// Types whose values share a representation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Null,
    Bool,
    Int,
    Float,
    Text,
    Bytes,
    Identity,
    Timestamp,
    Duration,
    Nested,
}

impl Class {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Float)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Timestamp | Self::Duration)
    }
}

/// A type without the `Option`s around it, and how many there were.
pub(crate) fn unwrapped(mut ty: &Type) -> (&Type, usize) {
    let mut options = 0;
    while let Type::Option(inner) = ty {
        (ty, options) = (inner, options + 1);
    }
    (ty, options)
}

impl From<Type> for Kind {
    fn from(ty: Type) -> Self {
        match ty {
            Type::Option(inner) => Self::from(*inner),
            ty => Self::Of(Arc::new(ty)),
        }
    }
}

impl Kind {
    pub(crate) fn text() -> Self {
        Type::String.into()
    }

    /// The column type, if it is one.
    pub fn ty(&self) -> Option<&Type> {
        if let Self::Of(ty) = self { Some(ty) } else { None }
    }

    pub(crate) fn is(&self, ty: &Type) -> bool {
        self.ty() == Some(ty)
    }

    pub(crate) fn variants(&self) -> Option<&[Variant]> {
        if let Type::Enum { variants, .. } = self.ty()? { Some(variants) } else { None }
    }

    pub(crate) fn class(&self) -> Class {
        match self {
            Self::Null => Class::Null,
            Self::Integer => Class::Int,
            Self::Of(ty) => match **ty {
                Type::Bool => Class::Bool,
                Type::F32 | Type::F64 => Class::Float,
                Type::String => Class::Text,
                Type::Bytes => Class::Bytes,
                Type::Identity => Class::Identity,
                Type::Timestamp => Class::Timestamp,
                Type::Duration => Class::Duration,
                _ if ty.is_integer() => Class::Int,
                _ => Class::Nested,
            },
        }
    }

    /// Whether values of the two types can be compared as they are.
    pub(crate) fn compares_with(&self, other: &Self) -> bool {
        match (self.class(), other.class()) {
            (Class::Null, _) | (_, Class::Null) => true,
            (Class::Nested, Class::Nested) => self == other,
            (a, b) => a == b || (a.is_number() && b.is_number()),
        }
    }

    /// The least and greatest value of a type that is stored as an integer.
    pub(crate) fn limits(&self) -> Option<(i128, u128)> {
        let (ty, class) = (self.ty()?, self.class());
        if class == Class::Bool {
            return Some((0, 1));
        }
        let spare =
            128 - 8 * ty.plain_width().filter(|_| class == Class::Int || class.is_time())?;
        Some(match ty.is_signed_integer() || class.is_time() {
            true => (i128::MIN >> spare, (i128::MAX >> spare) as u128),
            false => (0, u128::MAX >> spare),
        })
    }
}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty().map(std::mem::discriminant).hash(state);
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Integer => f.write_str("integer"),
            Self::Of(ty) => ty.fmt(f),
        }
    }
}
