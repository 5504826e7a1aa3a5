//! A table as the text of its file, a row at a time.

use std::io::{self, Write};

use worldkeep_schema::{Field, Reader};

use super::json_output::write_fields;
use super::lines::too_long;
use super::{cells, order};
use crate::limits::{EXPORT_LINE_BYTES_MAX, SPREADSHEET_CELL_CHARS_MAX, SPREADSHEET_ROWS_MAX};
use crate::store::{Row, Table};

pub(super) fn columns_of(table: &Table) -> Vec<Field> {
    table.def().columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
}

/// What could not be read back is not written.
fn check_length(bytes: usize) -> io::Result<()> {
    if bytes > EXPORT_LINE_BYTES_MAX { Err(io::Error::other(too_long())) } else { Ok(()) }
}

pub(super) fn write_json_lines(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let (columns, mut encoded, mut line) = (columns_of(table), Vec::new(), String::new());
    order::by_primary_key(table).try_for_each(|row| {
        encoded.clear();
        row.encode(&mut encoded);
        line.clear();
        write_fields(&columns, &mut Reader::new(&encoded), &mut line);
        check_length(line.len())?;
        line.push('\n');
        out.write_all(line.as_bytes())
    })
}

/// Returns whether Excel can hold all that was written.
pub(super) fn write_csv(table: &Table, out: &mut dyn Write) -> io::Result<bool> {
    let leaves = &table.shape.layout.leaves;
    // Excel needs the mark to read UTF-8. Scripts trip on it, so ASCII goes without.
    if !is_ascii(table) {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(leaves.iter().map(|leaf| &leaf.path))?;
    let mut record = vec![String::new(); leaves.len()];
    let mut fits = table.len() < SPREADSHEET_ROWS_MAX;
    for row in order::by_primary_key(table) {
        for (at, cell) in record.iter_mut().enumerate() {
            cells::write(&leaves[at].ty, row.leaf(at), cell);
            fits &= cell.len() <= SPREADSHEET_CELL_CHARS_MAX
                || cell.encode_utf16().count() <= SPREADSHEET_CELL_CHARS_MAX;
        }
        if record.iter().all(String::is_empty) {
            record[0].push_str(cells::visibly_empty(&leaves[0].ty));
        }
        check_length(record.iter().map(|cell| cell.len() + cell.matches('"').count() + 3).sum())?;
        csv.write_record(&record)?;
    }
    csv.flush().map(|()| fits)
}

fn is_ascii(table: &Table) -> bool {
    let mut cell = String::new();
    table.shape.layout.leaves.iter().enumerate().all(|(at, leaf)| {
        let is_ascii = |row: Row<'_>| {
            cells::write(&leaf.ty, row.leaf(at), &mut cell);
            cell.is_ascii()
        };
        leaf.path.is_ascii() && (leaf.ty.plain_width().is_some() || table.rows().all(is_ascii))
    })
}
