//! A result's rows as messages, in Postgres's text and binary forms.

use std::fmt::Write;

use bytes::{BufMut, Bytes, BytesMut};
use jiff::tz::Offset;
use pgwire::messages::Message;
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use worldkeep_schema::{Duration, Timestamp};

use super::failure::{Failure, Result, code};
use super::types::{DAY_MICROS, EPOCH_MICROS, NUMERIC_NEGATIVE, PgType};
use crate::query::{Column, Rows, Value};

/// A result's columns as the client is told them.
pub(super) type Heading = Vec<(String, PgType)>;

pub(super) fn heading(columns: &[Column]) -> Heading {
    columns.iter().map(|column| (column.name.clone(), PgType::of(&column.kind))).collect()
}

/// Which of a list of values are binary. The default is that none is.
#[derive(Clone, Default)]
pub(super) struct Formats(Vec<i16>);

impl Formats {
    pub fn new(codes: Vec<i16>, values: usize) -> Result<Self> {
        if codes.len() > 1 && codes.len() != values || codes.iter().any(|c| !matches!(c, 0 | 1)) {
            let why = format!("give the format 0 or 1, once or for each of the {values} values");
            return Err(Failure::new(code::PROTOCOL, why));
        }
        Ok(Self(codes))
    }

    pub fn is_binary(&self, at: usize) -> bool {
        self.0.get(at).or(self.0.first()) == Some(&1)
    }
}

pub(super) fn describe(heading: &Heading, formats: &Formats) -> RowDescription {
    let field = |(at, (name, ty)): (usize, &(String, PgType))| {
        let format = formats.is_binary(at).into();
        FieldDescription::new(name.clone(), 0, 0, ty.oid(), ty.facts().size, -1, format)
    };
    RowDescription::new(heading.iter().enumerate().map(field).collect())
}

/// One message for each row.
pub(super) fn encode(rows: Rows, formats: &Formats, bytes_max: usize) -> Result<Bytes> {
    let Rows { columns, rows } = rows;
    let types: Vec<_> = columns.iter().map(|column| PgType::of(&column.kind)).collect();
    let (mut all, mut message) = (BytesMut::new(), DataRow::default());
    message.field_count = columns.len() as i16;
    for row in rows {
        let out = &mut message.data;
        out.clear();
        for (at, value) in row.iter().enumerate() {
            out.put_i32(-1);
            if value.is_null() {
                continue;
            }
            let start = out.len();
            match types[at] {
                PgType::Json => put_display(out, value.to_json(&columns[at].kind)),
                ty if formats.is_binary(at) => put_binary(out, ty, value).ok_or_else(|| {
                    Failure::new("22003", format_args!("{value} does not fit {}", ty.facts().title))
                })?,
                _ => put_text(out, value),
            }
            let length = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            if all.len() + out.len() > bytes_max {
                let most = bytesize::ByteSize(bytes_max as u64);
                let why = format!("the result is past the limit of {most} as sent; add a LIMIT");
                return Err(Failure::new(code::LIMIT, why));
            }
        }
        message.encode(&mut all)?;
    }
    Ok(all.freeze())
}

fn put_display(out: &mut BytesMut, value: impl std::fmt::Display) {
    write!(out, "{value}").expect("memory takes any text");
}

fn put_text(out: &mut BytesMut, value: &Value) {
    let infinity = |is_below: bool| if is_below { "-Infinity" } else { "Infinity" };
    match value {
        Value::Bool(flag) => out.put_u8(if *flag { b't' } else { b'f' }),
        Value::F32(number) if number.is_infinite() => put_display(out, infinity(*number < 0.0)),
        Value::F64(number) if number.is_infinite() => put_display(out, infinity(*number < 0.0)),
        // Clients written in C would drop the rest without a word.
        Value::Text(text) if text.contains('\0') => {
            put_display(out, text.replace('\0', "\u{fffd}"))
        }
        Value::Bytes(_) => put_display(out, format_args!("\\x{value}")),
        Value::Timestamp(Timestamp(micros)) => put_display(out, timestamp_text(*micros)),
        Value::Duration(Duration(micros)) => {
            let sign = if *micros < 0 { "-" } else { "" };
            put_display(out, format_args!("{sign}{}", clock_text(micros.unsigned_abs())));
        }
        other => put_display(out, other),
    }
}

fn clock_text(micros: u64) -> String {
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let text = format!("{hours:02}:{minutes:02}:{seconds:02}.{fraction:06}");
    text.trim_end_matches('0').trim_end_matches('.').into()
}

fn timestamp_text(micros: i64) -> String {
    // The calendar repeats every 400 years, which takes any moment into jiff's range.
    const CYCLE_MICROS: i64 = 146_097 * DAY_MICROS;
    let moment = jiff::Timestamp::from_microsecond(micros.rem_euclid(CYCLE_MICROS));
    let date = Offset::UTC.to_datetime(moment.expect("it is before 2370")).date();
    let year = i64::from(date.year()) + 400 * micros.div_euclid(CYCLE_MICROS);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    let clock = clock_text(micros.rem_euclid(DAY_MICROS) as u64);
    format!("{year:04}-{:02}-{:02} {clock}+00{era}", date.month(), date.day())
}

/// Fails for an integer outside its column's type, as a parameter that is selected can be.
fn put_binary(out: &mut BytesMut, ty: PgType, value: &Value) -> Option<()> {
    match (ty, value) {
        (PgType::Text, _) => put_display(out, value),
        (PgType::Bool, Value::Bool(flag)) => out.put_u8((*flag).into()),
        (PgType::Int2, Value::Int(number)) => out.put_i16((*number).try_into().ok()?),
        (PgType::Int4, Value::Int(number)) => out.put_i32((*number).try_into().ok()?),
        (PgType::Int8, Value::Int(number)) => out.put_i64((*number).try_into().ok()?),
        (PgType::Numeric, Value::Int(number)) => {
            put_numeric(out, *number < 0, number.unsigned_abs())
        }
        (PgType::Numeric, Value::Huge(number)) => put_numeric(out, false, *number),
        (PgType::Float4, Value::F32(number)) => out.put_f32(*number),
        (PgType::Float8, Value::F32(number)) => out.put_f64((*number).into()),
        (PgType::Float8, Value::F64(number)) => out.put_f64(*number),
        (PgType::Bytea, Value::Bytes(bytes)) => out.put_slice(bytes),
        (PgType::Timestamptz, Value::Timestamp(Timestamp(micros))) => {
            out.put_i64(micros.saturating_sub(EPOCH_MICROS));
        }
        (PgType::Interval, Value::Duration(Duration(micros))) => {
            out.put_i64(*micros);
            // No days and no months.
            out.put_bytes(0, 8);
        }
        _ => return None,
    }
    Some(())
}

/// The count of digits, the weight of the first, the sign, the scale, and digits in base 10,000.
fn put_numeric(out: &mut BytesMut, is_negative: bool, size: u128) {
    let rests = std::iter::successors(Some(size), |rest| Some(rest / 10_000));
    let digits: Vec<_> =
        rests.take_while(|&rest| rest > 0).map(|rest| (rest % 10_000) as u16).collect();
    let (count, sign) = (digits.len() as u16, if is_negative { NUMERIC_NEGATIVE } else { 0 });
    for word in
        [count, count.saturating_sub(1), sign, 0].into_iter().chain(digits.into_iter().rev())
    {
        out.put_u16(word);
    }
}
