//! The types a column or argument can have, and how to check bytes against one.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{DecodeError, Reader};

/// The type of a column, field or argument.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant is the type of the same name")]
pub enum Type {
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    String,
    Bytes,
    Identity,
    Timestamp,
    Duration,
    Option(Box<Type>),
    Vec(Box<Type>),
    Struct { name: String, fields: Vec<Field> },
    Enum { name: String, variants: Vec<Variant> },
}

/// A named part of a struct, variant or argument list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// The name; `0`, `1` and so on for tuple fields.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub ty: Type,
}

impl Field {
    /// A field of the given name and type.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

/// One case of an enum. Its tag is its position, as a little-endian `u16`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    /// The name.
    pub name: String,
    /// The data it carries, if any.
    #[serde(default)]
    pub fields: Vec<Field>,
}

impl Type {
    /// The width of a scalar for which every bit pattern is a value.
    #[inline]
    pub fn plain_width(&self) -> Option<usize> {
        match self {
            Self::U8 | Self::I8 => Some(1),
            Self::U16 | Self::I16 => Some(2),
            Self::U32 | Self::I32 | Self::F32 => Some(4),
            Self::U64 | Self::I64 | Self::F64 | Self::Timestamp | Self::Duration => Some(8),
            Self::U128 | Self::I128 | Self::Identity => Some(16),
            _ => None,
        }
    }

    /// Whether this is one of the ten integer types.
    pub fn is_integer(&self) -> bool {
        self.is_signed_integer()
            || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::U128)
    }

    /// Whether this is one of the five signed integer types.
    pub fn is_signed_integer(&self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    /// The least and greatest encoded size; `None` if there is no greatest.
    pub fn width_range(&self) -> Option<(usize, usize)> {
        fn sum(fields: &[Field]) -> Option<(usize, usize)> {
            fields.iter().try_fold((0, 0), |(least, most), field| {
                field.ty.width_range().map(|range| (least + range.0, most + range.1))
            })
        }
        match self {
            Self::Bool => Some((1, 1)),
            Self::Option(inner) => Some((1, 1 + inner.width_range()?.1)),
            Self::Struct { fields, .. } => sum(fields),
            Self::Enum { variants, .. } => {
                variants.iter().try_fold((usize::MAX, 0), |(least, most), variant| {
                    sum(&variant.fields)
                        .map(|range| (least.min(2 + range.0), most.max(2 + range.1)))
                })
            }
            other => other.plain_width().map(|width| (width, width)),
        }
    }

    /// The encoding of the type's zero: 0, empty, absent, or the first variant with zeros in it.
    pub fn zero(&self) -> Vec<u8> {
        let of_fields =
            |fields: &[Field]| fields.iter().flat_map(|field| field.ty.zero()).collect();
        match self {
            Self::Struct { fields, .. } => of_fields(fields),
            Self::Enum { variants, .. } => {
                [vec![0, 0], variants.first().map_or(Vec::new(), |v| of_fields(&v.fields))].concat()
            }
            other => vec![0; other.plain_width().unwrap_or(1)],
        }
    }

    /// Checks the next value in `reader` against this type, and returns its bytes.
    #[inline]
    pub fn take<'a>(&self, reader: &mut Reader<'a>) -> Result<&'a [u8], DecodeError> {
        if let Some(width) = self.plain_width() {
            return reader.take(width);
        }
        let start = reader.rest();
        self.skip_compound(reader)?;
        Ok(&start[..start.len() - reader.rest().len()])
    }

    fn skip_compound(&self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        match self {
            Self::Bool => reader.flag().map(drop),
            Self::String => reader.text().map(drop),
            Self::Bytes => reader.bytes().map(drop),
            Self::Option(inner) if reader.flag()? => inner.take(reader).map(drop),
            Self::Option(_) => Ok(()),
            Self::Vec(item) => {
                let count = reader.count()?;
                match item.plain_width() {
                    Some(width) => reader.take(count.saturating_mul(width)).map(drop),
                    None => (0..count).try_for_each(|_| item.take(reader).map(drop)),
                }
            }
            Self::Struct { fields, .. } => Self::skip_fields(fields, reader),
            Self::Enum { variants, .. } => {
                Self::skip_fields(&read_variant(variants, reader)?.1.fields, reader)
            }
            plain => plain.take(reader).map(drop),
        }
    }

    /// Checks the rules that a schema's types must meet, which bound the work of reading a value.
    pub fn check(&self) -> Result<(), crate::SchemaError> {
        crate::check::check_type(self, 0).map_err(crate::SchemaError)
    }

    /// Checks one value for each field in turn.
    #[inline]
    pub fn skip_fields(fields: &[Field], reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        fields.iter().try_for_each(|field| field.ty.take(reader).map(drop))
    }
}

pub(crate) fn read_variant<'v>(
    variants: &'v [Variant],
    reader: &mut Reader<'_>,
) -> Result<(u16, &'v Variant), DecodeError> {
    let tag = u16::from_le_bytes(reader.array()?);
    let variant = variants.get(usize::from(tag)).ok_or(DecodeError::Invalid("enum tag"))?;
    Ok((tag, variant))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Vec(item) => write!(f, "Vec<{item}>"),
            Self::Struct { name, .. } | Self::Enum { name, .. } => f.write_str(name),
            scalar => f.write_str(&format!("{scalar:?}").to_lowercase()),
        }
    }
}
