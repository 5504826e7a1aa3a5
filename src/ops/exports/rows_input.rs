//! A table's file as a table, held to the constraints that a reducer's writes are held to.

use std::path::Path;

use encoding_rs::Encoding;
use worldkeep_schema::{IndexKind, Reader};

use super::error::{ExportError, Fault, excerpt};
use super::folder::{Format, TableFile};
use super::json_output::to_json;
use super::lines::Lines;
use super::numerals::DecimalMark;
use super::rows_output::columns_of;
use super::{csv_input, json_input};
use crate::limits::ROWS_MAX;
use crate::store::{Parts, Table};

/// What a CSV file may not say about itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct ReadOptions {
    /// The encoding of files that have no byte-order mark, if it is not UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// The decimal mark, where the numbers leave it in doubt.
    pub decimal: Option<DecimalMark>,
}

/// A table like `model`, with the rows of `file`. Each must pass `check` too.
pub(super) fn read(
    file: &TableFile,
    model: &Table,
    options: &ReadOptions,
    notes: &mut Vec<String>,
    check: impl Fn(&[&[u8]]) -> Result<(), Fault>,
) -> Result<Table, ExportError> {
    let (shape, mut table) = (&model.shape, Table::new(model.shape.clone()));
    let mut line_of_slot = Vec::new();
    let take = |line: u64, row: &[u8]| {
        json_input::check_row_size(row.len())?;
        if table.len() >= ROWS_MAX {
            return Err(Fault::new(format_args!("a table holds at most {ROWS_MAX} rows")));
        }
        let mut parts = Parts::new();
        shape.read_row(&mut Reader::new(row), &mut parts).expect("a row that was just encoded");
        check(&parts)?;
        check_keys(&table, &parts, &line_of_slot)?;
        let id = table.slot_for(&parts);
        table.insert(id, &parts);
        line_of_slot.resize(line_of_slot.len().max(id.0 as usize + 1), 0);
        line_of_slot[id.0 as usize] = line;
        Ok(())
    };
    match file.format {
        Format::Json => read_json_lines(&file.path, model, take)?,
        Format::Csv => csv_input::read(&file.path, &shape.layout.leaves, options, notes, take)?,
    }
    Ok(table)
}

fn check_keys(table: &Table, parts: &[&[u8]], line_of_slot: &[u64]) -> Result<(), Fault> {
    for (at, index) in table.def().indexes.iter().enumerate() {
        let kind = match index.kind {
            IndexKind::Primary => "primary",
            IndexKind::Unique => "unique",
            IndexKind::Ordered => continue,
        };
        let Some(other) = table.find(at, &table.shape.key(at, |leaf| parts[leaf])) else {
            continue;
        };
        let key = table.shape.indexes[at].leaves.iter().map(|&at| {
            let leaf = &table.shape.layout.leaves[at];
            format!("{} = {}", leaf.path, excerpt(&to_json(&leaf.ty, parts[at])))
        });
        let (key, line) = (key.collect::<Vec<_>>().join(", "), line_of_slot[other.id.0 as usize]);
        let fault = Fault::new(format_args!("duplicate {kind} key: line {line} also has {key}"));
        return Err(fault.inside(&table.def().columns[index.columns[0].index()].name));
    }
    Ok(())
}

fn read_json_lines(
    path: &Path,
    model: &Table,
    mut take: impl FnMut(u64, &[u8]) -> Result<(), Fault>,
) -> Result<(), ExportError> {
    let (columns, mut lines, mut row) = (columns_of(model), Lines::open(path, None)?, Vec::new());
    let mut number = 0;
    while let Some(line) = lines.next()? {
        number += 1;
        // People who are used to JSON arrays put a comma after each object.
        let line = line.trim_end().strip_suffix(',').unwrap_or(line.trim_end());
        if !line.is_empty() {
            row.clear();
            (json_input::read_row(&columns, line, &mut row).and_then(|()| take(number, &row)))
                .map_err(|fault| fault.at(path, number))?;
        }
    }
    Ok(())
}
