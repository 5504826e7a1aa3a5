//! Printing the server's answer to a statement. Players' text stays text, in a terminal and in a
//! spreadsheet.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Result;
use serde_json::Value;
use worldkeep::history::format_time;
use worldkeep_schema::Timestamp;

use crate::cli::remote::one_line;

/// A column is padded to its widest cell, but one long value does not widen every line.
const COLUMN_CHARS_PADDED_MAX: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// {"columns": [names], "rows": [[values]]}
    Json,
    /// A header and rows; text that a spreadsheet would run gets a leading apostrophe
    Csv,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A value as text; `None` for NULL.
fn text_of(value: &Value, ty: &Value) -> Option<String> {
    Some(match (value, ty.as_str(), value.as_i64()) {
        (Value::Null, ..) => return None,
        (_, Some("timestamp"), Some(micros)) => format_time(Timestamp(micros)),
        (_, Some("duration"), Some(micros)) => {
            format!("{:#}", jiff::SignedDuration::from_micros(micros))
        }
        (Value::String(text), ..) => text.clone(),
        _ => value.to_string(),
    })
}

impl Format {
    pub fn print(self, answer: &Value) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        let written = match (self, answer["changed"].as_u64()) {
            (Self::Json, _) => writeln!(out, "{answer}"),
            (_, Some(rows)) => {
                writeln!(out, "{} changed, at transaction {}", counted(rows), answer["txn"])
            }
            (Self::Table, _) => write_table(&mut out, answer),
            (Self::Csv, _) => write_csv(&mut out, answer),
        };
        match written.and_then(|()| out.flush()) {
            // As with `| head`, the reader has all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

fn counted(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

fn write_table(out: &mut impl Write, answer: &Value) -> io::Result<()> {
    let (types, rows) = (list(&answer["types"]), list(&answer["rows"]));
    let cell =
        |value: &Value, ty: &Value| one_line(text_of(value, ty).as_deref().unwrap_or("NULL"));
    let cells =
        |row: &Value| list(row).iter().zip(types).map(|(value, ty)| cell(value, ty)).collect();
    let lines: Vec<Vec<String>> =
        std::iter::once(&answer["columns"]).chain(rows).map(cells).collect();
    let column = |at: usize| {
        let widest = lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0);
        let is_number = |row: &Value| row[at].is_number() && types[at] != "timestamp";
        (widest.min(COLUMN_CHARS_PADDED_MAX), rows.iter().any(is_number))
    };
    let layout: Vec<_> = (0..types.len()).map(column).collect();
    for (at, line) in lines.iter().enumerate() {
        let padded = line.iter().zip(&layout).map(|(text, &(width, is_number))| match is_number {
            true => format!("{text:>width$}"),
            false => format!("{text:<width$}"),
        });
        writeln!(out, "{}", padded.collect::<Vec<_>>().join(" | ").trim_end())?;
        if at == 0 {
            writeln!(
                out,
                "{}",
                layout.iter().map(|column| "-".repeat(column.0)).collect::<Vec<_>>().join("-+-")
            )?;
        }
    }
    writeln!(out, "({})", counted(rows.len() as u64))
}

fn defused(text: &str) -> String {
    let is_number = text.starts_with('-') && text.parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula =
        text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula && !is_number { format!("'{text}") } else { text.into() }
}

fn write_csv(out: &mut impl Write, answer: &Value) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    for row in std::iter::once(&answer["columns"]).chain(list(&answer["rows"])) {
        let cell = |(value, ty)| {
            // Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
            let text = text_of(value, ty).unwrap_or_default();
            text.split(';').map(defused).collect::<Vec<_>>().join(";")
        };
        csv.write_record(list(row).iter().zip(list(&answer["types"])).map(cell)).map_err(
            |error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            },
        )?;
    }
    csv.flush()
}
