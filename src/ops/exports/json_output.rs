//! Stored values as JSON that loses nothing, stays on one line and is safe to print.

use std::fmt::Write;

use worldkeep_schema::{Data, Field, Reader, Type, Variant};

use super::scalars;

/// Readers that hold every number in a double keep integers exact up to here.
pub(super) const PLAIN_INTEGER_MAX: u128 = 1 << 53;

/// Why reading cannot fail: the store checks values as they are written.
pub(super) const STORED: &str = "a stored value fits its type";

/// Whether editors, spreadsheets or terminals would act on a character, drop it or hide it.
pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn push_escaped(c: char, out: &mut String) {
    match c {
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        _ if is_unprintable(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
        _ => out.push(c),
    }
}

/// A message with its unprintable characters escaped.
pub(super) fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| push_escaped(c, &mut out));
    out
}

pub(super) fn write_text(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        out.extend(matches!(c, '"' | '\\').then_some('\\'));
        push_escaped(c, out);
    }
    out.push('"');
}

pub(super) fn read_variant<'v>(variants: &'v [Variant], reader: &mut Reader<'_>) -> &'v Variant {
    &variants[usize::from(u16::decode(reader).expect(STORED))]
}

/// One encoded value.
pub(super) fn to_json(ty: &Type, value: &[u8]) -> String {
    let mut out = String::new();
    write_value(ty, &mut Reader::new(value), &mut out);
    out
}

/// Appends the next value of `reader`.
pub(super) fn write_value(ty: &Type, reader: &mut Reader<'_>, out: &mut String) {
    match ty {
        Type::Bool => out.push_str(if reader.flag().expect(STORED) { "true" } else { "false" }),
        Type::String => write_text(reader.text().expect(STORED), out),
        Type::Bytes => write_text(&hex::encode(reader.bytes().expect(STORED)), out),
        Type::Identity => write_text(&hex::encode(ty.take(reader).expect(STORED)), out),
        Type::Option(inner) => match (reader.flag().expect(STORED), &**inner) {
            (false, _) => out.push_str("null"),
            (true, Type::Option(_)) => {
                out.push_str("{\"Some\":");
                write_value(inner, reader, out);
                out.push('}');
            }
            (true, _) => write_value(inner, reader, out),
        },
        Type::Vec(item) => {
            out.push('[');
            for at in 0..reader.count().expect(STORED) {
                out.extend((at > 0).then_some(','));
                write_value(item, reader, out);
            }
            out.push(']');
        }
        Type::Struct { fields, .. } => write_fields(fields, reader, out),
        Type::Enum { variants, .. } => match read_variant(variants, reader) {
            Variant { name, fields } if fields.is_empty() => write_text(name, out),
            Variant { name, fields } => {
                out.extend(["{\"", name, "\":"]);
                write_fields(fields, reader, out);
                out.push('}');
            }
        },
        number => {
            let (start, value) = (out.len(), number.take(reader).expect(STORED));
            let is_plain = if scalars::is_float(number) {
                scalars::write_float(value, out)
            } else {
                scalars::write_whole(number, value, out) <= PLAIN_INTEGER_MAX
            };
            if !is_plain {
                out.insert(start, '"');
                out.push('"');
            }
        }
    }
}

/// Appends an object. A schema's names need no escapes.
pub(super) fn write_fields(fields: &[Field], reader: &mut Reader<'_>, out: &mut String) {
    out.push('{');
    for (at, field) in fields.iter().enumerate() {
        out.extend([if at > 0 { ",\"" } else { "\"" }, &field.name, "\":"]);
        write_value(&field.ty, reader, out);
    }
    out.push('}');
}
