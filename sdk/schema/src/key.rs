//! Keys whose byte order is their values' order.
//!
//! No key is a prefix of another of the same type, so keys of several columns can be joined.

use crate::types::read_variant;
use crate::{DecodeError, Field, Reader, Type};

/// Reads one value of type `ty` and appends its key. Floats sort in IEEE 754 total order.
pub fn append(ty: &Type, reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Result<(), DecodeError> {
    match ty {
        Type::Bool | Type::Identity => out.extend_from_slice(ty.take(reader)?),
        Type::String => append_escaped(reader.text()?.as_bytes(), out),
        Type::Bytes => append_escaped(reader.bytes()?, out),
        Type::Option(inner) => {
            let present = reader.flag()?;
            out.push(present.into());
            if present {
                append(inner, reader, out)?;
            }
        }
        Type::Vec(item) => {
            for _ in 0..reader.count()? {
                out.push(1);
                append(item, reader, out)?;
            }
            out.push(0);
        }
        Type::Struct { fields, .. } => append_fields(fields, reader, out)?,
        Type::Enum { variants, .. } => {
            let (tag, variant) = read_variant(variants, reader)?;
            out.extend_from_slice(&tag.to_be_bytes());
            append_fields(&variant.fields, reader, out)?;
        }
        number => {
            let start = out.len();
            out.extend(number.take(reader)?.iter().rev());
            let key = &mut out[start..];
            match number {
                Type::U8 | Type::U16 | Type::U32 | Type::U64 | Type::U128 => {}
                Type::F32 | Type::F64 if key[0] >= 0x80 => key.iter_mut().for_each(|b| *b = !*b),
                _ => key[0] ^= 0x80,
            }
        }
    }
    Ok(())
}

fn append_fields(
    fields: &[Field],
    reader: &mut Reader<'_>,
    out: &mut Vec<u8>,
) -> Result<(), DecodeError> {
    fields.iter().try_for_each(|field| append(&field.ty, reader, out))
}

fn append_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        out.push(byte);
        if byte == 0 {
            out.push(0xff);
        }
    }
    out.extend_from_slice(&[0, 0]);
}
