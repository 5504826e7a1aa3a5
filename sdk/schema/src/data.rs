//! The bridge between Rust values and their encoding.

use crate::{
    Bytes, ConnectionId, DecodeError, Duration, Field, Identity, Reader, TimerId, Timestamp, Type,
    put_bytes, put_varint,
};

/// A Rust type that can be a column, a field or an argument.
///
/// Numbers are little-endian at their full width. Strings, bytes and vectors start with a LEB128
/// length. An option is a 0 or 1 byte and then its value. A struct is its fields in order, and an
/// enum is a `u16` tag and then its variant's fields.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a table or passed to a reducer",
    note = "put `#[derive(Data)]` on your own structs and enums; use `Vec` for collections and sized integers for `usize`"
)]
pub trait Data: Sized {
    /// The type as a schema describes it.
    fn data_type() -> Type;

    /// Appends the encoding.
    fn encode(&self, out: &mut Vec<u8>);

    /// Reads one value.
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;

    /// The encoding in a new vector.
    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode(&mut out);
        out
    }

    /// Reads a value that fills `bytes`.
    #[inline]
    fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(bytes);
        let value = Self::decode(&mut reader)?;
        reader.finish()?;
        Ok(value)
    }
}

macro_rules! scalar {
    ($rust:ty, $variant:ident, |$value:ident, $out:ident| $encode:expr, |$reader:ident| $decode:expr) => {
        impl Data for $rust {
            fn data_type() -> Type {
                Type::$variant
            }

            #[inline]
            fn encode(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $encode
            }

            #[inline]
            fn decode($reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                $decode
            }
        }
    };
}

macro_rules! numbers {
    ($($rust:ty => $variant:ident),*) => {$(
        scalar!($rust, $variant, |v, out| out.extend_from_slice(&v.to_le_bytes()), |r| r
            .array()
            .map(Self::from_le_bytes));
    )*};
}

numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, u128 => U128, f32 => F32, f64 => F64);
numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128);
scalar!(bool, Bool, |v, out| out.push(u8::from(*v)), |r| r.flag());
scalar!(String, String, |v, out| put_bytes(out, v.as_bytes()), |r| r.text().map(Self::from));
scalar!(Bytes, Bytes, |v, out| put_bytes(out, &v.0), |r| r.bytes().map(|b| Self(b.to_vec())));
scalar!(Identity, Identity, |v, out| out.extend_from_slice(&v.0), |r| r.array().map(Self));
scalar!(Timestamp, Timestamp, |v, out| v.0.encode(out), |r| i64::decode(r).map(Self));
scalar!(Duration, Duration, |v, out| v.0.encode(out), |r| i64::decode(r).map(Self));
scalar!(ConnectionId, U64, |v, out| v.0.encode(out), |r| u64::decode(r).map(Self));
scalar!(TimerId, U64, |v, out| v.0.encode(out), |r| u64::decode(r).map(Self));

impl<T: Data> Data for Option<T> {
    fn data_type() -> Type {
        Type::Option(Box::new(T::data_type()))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.is_some().encode(out);
        if let Some(value) = self {
            value.encode(out);
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.flag()?.then(|| T::decode(reader)).transpose()
    }
}

impl<T: Data> Data for Vec<T> {
    fn data_type() -> Type {
        Type::Vec(Box::new(T::data_type()))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_varint(out, self.len() as u64);
        self.iter().for_each(|item| item.encode(out));
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        (0..reader.count()?).map(|_| T::decode(reader)).collect()
    }
}

/// Tuples encode like structs, so one serves as an argument list or as a row.
macro_rules! tuples {
    ($(($($name:ident $position:tt),*))*) => {$(
        #[allow(unused_variables, reason = "the empty tuple reads and writes nothing")]
        impl<$($name: Data),*> Data for ($($name,)*) {
            fn data_type() -> Type {
                let fields = vec![$(Field::new(stringify!($position), $name::data_type())),*];
                Type::Struct { name: "Tuple".into(), fields }
            }

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$position.encode(out);)*
            }

            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Ok(($($name::decode(reader)?,)*))
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
