//! Values to and from the encoding of rows, and the parts of nested values.
//!
//! Bytes that get here came from the store or from `json::encode`, so they are valid.

use std::sync::Arc;

use worldkeep_schema::{
    Data, Duration, Field, Identity, Reader, Timestamp, Type, Variant, json, key, put_bytes,
};

use super::{Kind, Value, unwrapped};
use crate::query::error::{Result, fault};

const VALID: &str = "a stored value is valid";

/// A struct, enum or vector, in its stored encoding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Nested {
    pub(super) ty: Arc<Type>,
    pub(super) bytes: Arc<[u8]>,
}

impl Value {
    /// Reads a value of type `kind` that is wrapped in `options` levels of `Option`.
    #[inline]
    pub(crate) fn decode(kind: &Kind, options: usize, bytes: &[u8]) -> Self {
        fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect(VALID)
        }
        let Kind::Of(ty) = kind else { return Self::Null };
        if options > 0 && bytes.iter().take(options).any(|&flag| flag == 0) {
            return Self::Null;
        }
        let bytes = &bytes[options..];
        match **ty {
            Type::Bool => Self::Bool(bytes[0] != 0),
            Type::U8 => Self::Int(bytes[0].into()),
            Type::U16 => Self::Int(u16::from_le_bytes(array(bytes)).into()),
            Type::U32 => Self::Int(u32::from_le_bytes(array(bytes)).into()),
            Type::U64 => Self::Int(u64::from_le_bytes(array(bytes)).into()),
            Type::U128 => u128::from_le_bytes(array(bytes)).into(),
            Type::I8 => Self::Int((bytes[0] as i8).into()),
            Type::I16 => Self::Int(i16::from_le_bytes(array(bytes)).into()),
            Type::I32 => Self::Int(i32::from_le_bytes(array(bytes)).into()),
            Type::I64 => Self::Int(i64::from_le_bytes(array(bytes)).into()),
            Type::I128 => Self::Int(i128::from_le_bytes(array(bytes))),
            Type::F32 => Self::F32(f32::from_le_bytes(array(bytes))),
            Type::F64 => Self::F64(f64::from_le_bytes(array(bytes))),
            Type::String => Reader::new(bytes).text().expect(VALID).into(),
            Type::Bytes => Self::Bytes(Reader::new(bytes).bytes().expect(VALID).into()),
            Type::Identity => Self::Identity(Identity(array(bytes))),
            Type::Timestamp => Self::Timestamp(Timestamp(i64::from_le_bytes(array(bytes)))),
            Type::Duration => Self::Duration(Duration(i64::from_le_bytes(array(bytes)))),
            _ => Self::Nested(Nested { ty: ty.clone(), bytes: bytes.into() }),
        }
    }

    /// The inverse of [`decode`](Self::decode). Fails if the value does not fit the type.
    pub(crate) fn encode(&self, kind: &Kind, options: usize, out: &mut Vec<u8>) -> Result<()> {
        let value = self.assigned_to(kind)?;
        let width = kind.ty().and_then(Type::plain_width).unwrap_or(0);
        out.extend(std::iter::repeat_n(1, if value.is_null() { 0 } else { options }));
        match value {
            Self::Null if options == 0 => return Err(fault!(Value, "{kind} cannot be NULL")),
            Self::Null => out.push(0),
            Self::Bool(flag) => flag.encode(out),
            Self::Int(number) => out.extend_from_slice(&number.to_le_bytes()[..width]),
            Self::Huge(number) => number.encode(out),
            Self::F32(number) => number.encode(out),
            Self::F64(number) => number.encode(out),
            Self::Text(text) => put_bytes(out, text.as_bytes()),
            Self::Bytes(bytes) => put_bytes(out, &bytes),
            Self::Identity(identity) => identity.encode(out),
            Self::Timestamp(Timestamp(micros)) | Self::Duration(Duration(micros)) => {
                micros.encode(out)
            }
            Self::Nested(nested) => out.extend_from_slice(&nested.bytes),
        }
        Ok(())
    }
}

impl Nested {
    /// The type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The encoding.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        json::decode(&self.ty, &mut Reader::new(&self.bytes)).expect(VALID)
    }

    pub(super) fn sort_key(&self) -> Vec<u8> {
        let mut sortable = Vec::new();
        key::append(&self.ty, &mut Reader::new(&self.bytes), &mut sortable).expect(VALID);
        sortable
    }

    /// An enum's variant.
    pub(crate) fn variant(&self) -> Option<&Variant> {
        let Type::Enum { variants, .. } = &*self.ty else { return None };
        variants.get(usize::from(u16::from_le_bytes(*self.bytes.first_chunk()?)))
    }

    /// An enum's fields as the struct `kind`, or NULL if it is not the variant `name`.
    pub(crate) fn payload(&self, name: &str, kind: &Kind) -> Value {
        match self.variant() {
            Some(variant) if variant.name == name => Value::decode(kind, 0, &self.bytes[2..]),
            _ => Value::Null,
        }
    }

    /// A field of the struct or of the enum's variant, and where its bytes are.
    fn find(&self, name: &str) -> Option<(&Field, std::ops::Range<usize>)> {
        let (fields, mut start) = match &*self.ty {
            Type::Struct { fields, .. } => (fields, 0),
            _ => (&self.variant()?.fields, 2),
        };
        fields.iter().find_map(|field| {
            let len = field.ty.take(&mut Reader::new(&self.bytes[start..])).expect(VALID).len();
            start += len;
            (field.name == name).then(|| (field, start - len..start))
        })
    }

    /// The field `name`, of type `kind`, or NULL if this variant has none.
    pub(crate) fn field(&self, name: &str, kind: &Kind) -> Value {
        let read =
            |(field, at): (&Field, _)| Value::decode(kind, unwrapped(&field.ty).1, &self.bytes[at]);
        self.find(name).map_or(Value::Null, read)
    }

    /// A copy in which the field `name`, of type `kind`, is `value`.
    pub(crate) fn with_field(&self, name: &str, kind: &Kind, value: &Value) -> Result<Value> {
        let (field, at) =
            self.find(name).ok_or_else(|| fault!(Value, "this variant has no `{name}`"))?;
        let mut bytes = self.bytes[..at.start].to_vec();
        value.encode(kind, unwrapped(&field.ty).1, &mut bytes)?;
        bytes.extend_from_slice(&self.bytes[at.end..]);
        Ok(Value::Nested(Self { ty: self.ty.clone(), bytes: bytes.into() }))
    }

    /// A vector's length.
    pub(crate) fn count(&self) -> usize {
        Reader::new(&self.bytes).count().expect(VALID)
    }

    /// A vector's item, of type `kind`, counted from 0, or NULL if it has none there.
    pub(crate) fn item(&self, at: usize, kind: &Kind) -> Value {
        let Type::Vec(item) = &*self.ty else { return Value::Null };
        let mut reader = Reader::new(&self.bytes);
        let items = (0..reader.count().expect(VALID)).map(|_| item.take(&mut reader).expect(VALID));
        { items }.nth(at).map_or(Value::Null, |bytes| Value::decode(kind, unwrapped(item).1, bytes))
    }
}
