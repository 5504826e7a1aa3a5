//! Values as JSON, for HTTP and the command line.
//!
//! Integers may be given as numbers or as decimal strings, and 128-bit ones are written as
//! strings. Bytes and identities are hexadecimal. Timestamps and durations are microseconds. A
//! struct is an object, or an array in field order. An enum is `"Name"` or `{"Name": fields}`.

use std::str::FromStr;

use serde_json::{Map, Value};

use crate::types::read_variant;
use crate::{Data, DecodeError, Field, Identity, Reader, Type, Variant, put_bytes, put_varint};

/// Why JSON does not fit a type.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

impl JsonError {
    fn inside(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }

    fn expected(what: impl std::fmt::Display, found: &Value) -> Self {
        let text = found.to_string();
        let shown: String = text.chars().take(60).collect();
        let more = if shown.len() < text.len() { "..." } else { "" };
        Self(format!("expected {what}, found {shown}{more}"))
    }
}

/// Appends the encoding of one value for each field, given as an array or an object.
pub fn encode_fields(fields: &[Field], json: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    let listed = || {
        let each: Vec<_> = fields.iter().map(|f| format!("{}: {}", f.name, f.ty)).collect();
        format!("{} values ({})", fields.len(), each.join(", "))
    };
    let fits = match json {
        Value::Array(items) => items.len() == fields.len(),
        Value::Object(items) => {
            items.len() == fields.len() && fields.iter().all(|f| items.contains_key(&f.name))
        }
        _ => false,
    };
    if !fits {
        return Err(JsonError::expected(listed(), json));
    }
    fields.iter().enumerate().try_for_each(|(at, field)| {
        let item = json.get(at).unwrap_or_else(|| &json[&field.name]);
        encode(&field.ty, item, out).map_err(|error| error.inside(format!("`{}`", field.name)))
    })
}

/// Appends the encoding of `json` as a value of type `ty`.
pub fn encode(ty: &Type, json: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    let done = match (ty, json) {
        (Type::Bool, Value::Bool(value)) => {
            value.encode(out);
            Some(())
        }
        (Type::U8, _) => parsed::<u8>(json, out),
        (Type::U16, _) => parsed::<u16>(json, out),
        (Type::U32, _) => parsed::<u32>(json, out),
        (Type::U64, _) => parsed::<u64>(json, out),
        (Type::U128, _) => parsed::<u128>(json, out),
        (Type::I8, _) => parsed::<i8>(json, out),
        (Type::I16, _) => parsed::<i16>(json, out),
        (Type::I32, _) => parsed::<i32>(json, out),
        (Type::I64 | Type::Timestamp | Type::Duration, _) => parsed::<i64>(json, out),
        (Type::I128, _) => parsed::<i128>(json, out),
        (Type::F32, _) => parsed::<f32>(json, out),
        (Type::F64, _) => parsed::<f64>(json, out),
        (Type::Identity, _) => parsed::<Identity>(json, out),
        (Type::String, _) => json.as_str().map(|text| put_bytes(out, text.as_bytes())),
        (Type::Bytes, Value::String(hex)) => from_hex(hex).map(|bytes| put_bytes(out, &bytes)),
        (Type::Option(inner), _) => {
            out.push((!json.is_null()).into());
            return if json.is_null() { Ok(()) } else { encode(inner, json, out) };
        }
        (Type::Vec(item), Value::Array(items)) => {
            put_varint(out, items.len() as u64);
            return items.iter().enumerate().try_for_each(|(at, json)| {
                encode(item, json, out).map_err(|error| error.inside(format!("item {at}")))
            });
        }
        (Type::Struct { fields, .. }, _) => return encode_fields(fields, json, out),
        (Type::Enum { variants, .. }, _) => return encode_variant(variants, json, out),
        _ => None,
    };
    done.ok_or_else(|| JsonError::expected(ty, json))
}

fn parsed<T: FromStr + Data>(json: &Value, out: &mut Vec<u8>) -> Option<()> {
    let value: T = match json {
        Value::Number(number) => number.to_string().parse().ok()?,
        Value::String(text) => text.parse().ok()?,
        _ => return None,
    };
    value.encode(out);
    Some(())
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let pair = |pair: &[u8]| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8);
    hex.as_bytes().chunks(2).map(pair).collect()
}

fn encode_variant(variants: &[Variant], json: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    let nothing = Value::Array(Vec::new());
    let named = match json {
        Value::String(name) => Some((name, &nothing)),
        Value::Object(entries) if entries.len() == 1 => entries.iter().next(),
        _ => None,
    };
    let found = named.and_then(|(name, data)| {
        variants.iter().position(|variant| variant.name == *name).map(|tag| (tag, data))
    });
    let Some((tag, data)) = found else {
        let names: Vec<_> = variants.iter().map(|variant| variant.name.as_str()).collect();
        return Err(JsonError::expected(format!("one of {}", names.join(", ")), json));
    };
    (tag as u16).encode(out);
    encode_fields(&variants[tag].fields, data, out).map_err(|e| e.inside(&variants[tag].name))
}

/// Reads one value of type `ty` as JSON. Floats that JSON lacks become `"NaN"`, `"inf"`, `"-inf"`.
pub fn decode(ty: &Type, reader: &mut Reader<'_>) -> Result<Value, DecodeError> {
    let float =
        |value: f64| if value.is_finite() { value.into() } else { value.to_string().into() };
    Ok(match ty {
        Type::Bool => reader.flag()?.into(),
        Type::U8 => u8::decode(reader)?.into(),
        Type::U16 => u16::decode(reader)?.into(),
        Type::U32 => u32::decode(reader)?.into(),
        Type::U64 => u64::decode(reader)?.into(),
        Type::U128 => u128::decode(reader)?.to_string().into(),
        Type::I8 => i8::decode(reader)?.into(),
        Type::I16 => i16::decode(reader)?.into(),
        Type::I32 => i32::decode(reader)?.into(),
        Type::I64 | Type::Timestamp | Type::Duration => i64::decode(reader)?.into(),
        Type::I128 => i128::decode(reader)?.to_string().into(),
        // Through text, so that 0.1 is not shown as 0.10000000149011612.
        Type::F32 => float(f32::decode(reader)?.to_string().parse().unwrap_or(f64::NAN)),
        Type::F64 => float(f64::decode(reader)?),
        Type::String => reader.text()?.into(),
        Type::Bytes => {
            reader.bytes()?.iter().map(|b| format!("{b:02x}")).collect::<String>().into()
        }
        Type::Identity => Identity::decode(reader)?.to_string().into(),
        Type::Option(inner) if reader.flag()? => decode(inner, reader)?,
        Type::Option(_) => Value::Null,
        Type::Vec(item) => {
            (0..reader.count()?).map(|_| decode(item, reader)).collect::<Result<_, _>>()?
        }
        Type::Struct { fields, .. } => decode_fields(fields, reader)?,
        Type::Enum { variants, .. } => match read_variant(variants, reader)?.1 {
            Variant { name, fields } if fields.is_empty() => name.as_str().into(),
            Variant { name, fields } => {
                Map::from_iter([(name.clone(), decode_fields(fields, reader)?)]).into()
            }
        },
    })
}

fn decode_fields(fields: &[Field], reader: &mut Reader<'_>) -> Result<Value, DecodeError> {
    fields.iter().map(|field| Ok((field.name.clone(), decode(&field.ty, reader)?))).collect()
}
