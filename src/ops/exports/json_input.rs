//! JSON as encoded values.
//!
//! The parser only splits objects and arrays into the text of their parts. So a number is read
//! from its own digits whatever its size, a repeated key is seen, and the type bounds the depth.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::{SmallVec, smallvec};
use worldkeep_schema::{Data, Field, Type, Variant, put_varint};

use super::error::{Fault, excerpt};
use super::{names, scalars};
use crate::limits::ROW_BYTES_MAX;

/// Gives `visit` the key, if any, and the text of each part of an object or array.
struct Splitter<'f, F> {
    visit: F,
    fault: &'f mut Option<Fault>,
}

impl<'a, F: FnMut(&str, &'a str) -> Result<(), Fault>> Splitter<'_, F> {
    fn give<E: Error>(&mut self, key: &str, value: &'a RawValue) -> Result<(), E> {
        *self.fault = (self.visit)(key, value.get()).err();
        if self.fault.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }
}

impl<'a, F: FnMut(&str, &'a str) -> Result<(), Fault>> Visitor<'a> for Splitter<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.give("", item)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<(), A::Error> {
        #[derive(serde::Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Key(key), value)) = entries.next_entry()? {
            self.give(&key, value)?;
        }
        Ok(())
    }
}

fn each_part<'a>(
    json: &'a str,
    visit: impl FnMut(&str, &'a str) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (mut parser, mut fault) = (serde_json::Deserializer::from_str(json), None);
    let result = parser.deserialize_any(Splitter { visit, fault: &mut fault });
    (result.and_then(|()| parser.end())).map_err(|why| fault.unwrap_or_else(|| syntax(json, &why)))
}

fn syntax(json: &str, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let place = json.char_indices().take_while(|(at, _)| *at < error.column()).count();
    let hint = if json.contains(['“', '”']) {
        "; JSON needs straight quotes"
    } else if matches!(json.as_bytes().get(error.column().wrapping_sub(1)), Some(b'N' | b'I')) {
        "; JSON has null, and \"NaN\" and \"inf\" need quotes"
    } else if error.is_eof() {
        "; a row must be whole, and on one line"
    } else {
        ""
    };
    Fault::new(format_args!("not valid JSON at character {place}: {cause}{hint}"))
}

/// The text of a JSON string.
pub(super) fn read_text(json: &str) -> Result<Cow<'_, str>, Fault> {
    let borrowed = serde_json::from_str(json).map(Cow::Borrowed);
    borrowed.or_else(|_| serde_json::from_str(json).map(Cow::Owned)).map_err(|e| syntax(json, &e))
}

/// Appends the encoding of a line's object.
pub(super) fn read_row(columns: &[Field], line: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    if !line.trim_start().starts_with('{') {
        return Err(Fault::expected("one JSON object on each line", line));
    }
    read_fields("column", columns, line, out)
}

fn read_fields(what: &str, fields: &[Field], json: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    let names = fields.iter().map(|field| field.name.as_str());
    let mut values: SmallVec<[Option<&str>; 16]> = smallvec![None; fields.len()];
    let (is_array, mut next) = (json.starts_with('['), 0);
    if !is_array && !json.trim_start().starts_with('{') {
        return Err(Fault::expected("an object", json));
    }
    each_part(json, |key, value| {
        let at = match fields.get(next) {
            Some(field) if is_array || field.name == key => next,
            None if is_array => return Err(Fault::expected(format_args!("{next} values"), json)),
            _ => names::find(names.clone(), key)
                .ok_or_else(|| Fault::new(names::unknown(what, names.clone(), key)))?,
        };
        next = at + 1;
        match values[at].replace(value) {
            Some(_) => Err(Fault::new("it is given twice").inside(&fields[at].name)),
            None => Ok(()),
        }
    })?;
    fields.iter().zip(values).try_for_each(|(field, value)| {
        let value = value.ok_or_else(|| Fault::new("it is missing"));
        value.and_then(|json| read_value(&field.ty, json, out)).map_err(|f| f.inside(&field.name))
    })
}

/// Appends the encoding of `json`, which has no space around it.
pub(super) fn read_value(ty: &Type, json: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    match ty {
        Type::Option(_) if json == "null" => {
            out.push(0);
            Ok(())
        }
        Type::Option(inner) => {
            out.push(1);
            if !matches!(**inner, Type::Option(_)) {
                return read_value(inner, json, out);
            }
            match only_entry(json)? {
                Some((key, value)) if key == "Some" => read_value(inner, value, out),
                _ => Err(Fault::expected("null or {\"Some\":...}", json)),
            }
        }
        Type::Vec(item) if json.starts_with('[') => read_items(item, json, out),
        Type::Vec(_) => Err(Fault::expected("a list such as [] or [1,2]", json)),
        Type::Struct { fields, .. } => read_fields("field", fields, json, out),
        Type::Enum { name, variants } if json.starts_with('"') => {
            read_variant((name, variants), &read_text(json)?, "{}", out)
        }
        Type::Enum { name, variants } => match only_entry(json)? {
            Some((key, fields)) => read_variant((name, variants), &key, fields, out),
            None => Err(Fault::expected("\"Name\" or {\"Name\":{...}}", json)),
        },
        _ if json.starts_with('"') => scalars::read(ty, &read_text(json)?, out),
        Type::String | Type::Bytes | Type::Identity => Err(Fault::expected("text in quotes", json)),
        _ => scalars::read(ty, json, out),
    }
}

fn read_items(item: &Type, json: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    let (start, mut count) = (out.len(), 0);
    each_part(json, |_, json| {
        read_value(item, json, out).map_err(|fault| fault.inside(&format!("[{count}]")))?;
        count += 1;
        check_row_size(out.len())
    })?;
    let end = out.len();
    put_varint(out, count);
    let count_bytes = out.len() - end;
    out[start..].rotate_right(count_bytes);
    Ok(())
}

pub(super) fn check_row_size(bytes: usize) -> Result<(), Fault> {
    if bytes > ROW_BYTES_MAX {
        return Err(Fault::new(format_args!("the row is past the limit of {ROW_BYTES_MAX} bytes")));
    }
    Ok(())
}

/// The key and value of an object that has one of each.
fn only_entry(json: &str) -> Result<Option<(String, &str)>, Fault> {
    let mut entry = None;
    if json.starts_with('{') {
        each_part(json, |key, value| match entry.replace((key.into(), value)) {
            Some(_) => Err(Fault::new(format_args!("`{}` has more than one key", excerpt(json)))),
            None => Ok(()),
        })?;
    }
    Ok(entry)
}

/// Appends the variant named `given`, with its fields.
pub(super) fn read_variant(
    (enum_name, variants): (&str, &[Variant]),
    given: &str,
    fields: &str,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let names = variants.iter().map(|variant| variant.name.as_str());
    let tag = names::find(names.clone(), given)
        .ok_or_else(|| Fault::new(names::unknown(enum_name, names, given)))?;
    (tag as u16).encode(out);
    let variant = &variants[tag];
    read_fields("field", &variant.fields, fields, out).map_err(|fault| fault.inside(&variant.name))
}
