//! Writing a world to a folder.

use std::collections::BTreeMap;
use std::path::Path;

use super::error::ExportError;
use super::folder::{Format, MANIFEST, module_file};
use super::json_output::printable;
use super::manifest::Manifest;
use super::rows_output::{write_csv, write_json_lines};
use super::staging::Staging;
use super::timers::exported_tables;
use crate::limits::{SPREADSHEET_CELL_CHARS_MAX, SPREADSHEET_ROWS_MAX};
use crate::store::Version;

/// How to export.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExportOptions {
    /// The format of the tables' files.
    pub format: Format,
    /// Whether a folder that is not empty may be used.
    pub force: bool,
}

/// What an export wrote.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The rows of each table. The names of the engine's own start with `$`.
    pub rows: BTreeMap<String, usize>,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// Writes `world`, whose name is `name`, and the files of its `modules` to `folder`.
pub fn export(
    name: &str,
    world: &Version,
    modules: &[(String, Vec<u8>)],
    folder: &Path,
    options: ExportOptions,
) -> Result<Exported, ExportError> {
    let staging = Staging::begin(folder, options.force)?;
    let (mut rows, mut notes) = (BTreeMap::new(), Vec::new());
    for (_, table) in exported_tables(world) {
        let file = options.format.file_of(&table.def().name);
        let is_safe_to_edit = staging.write(&file, |out| match options.format {
            Format::Json => write_json_lines(&table, out).map(|()| true),
            Format::Csv => write_csv(&table, out),
        })?;
        if !is_safe_to_edit {
            notes.push(format!(
                "do not save {} from Excel, which keeps only {SPREADSHEET_ROWS_MAX} rows, and \
                 {SPREADSHEET_CELL_CHARS_MAX} characters of a cell",
                file.display()
            ));
        }
        rows.insert(table.def().name.clone(), table.len());
    }
    let files = modules.iter().filter_map(|(name, wasm)| Some((module_file(name)?, wasm)));
    for (file, wasm) in files.collect::<BTreeMap<_, _>>() {
        staging.write(&file, |out| out.write_all(wasm))?;
    }
    let manifest = Manifest::new(name, world, rows);
    staging.write(Path::new(MANIFEST), |out| {
        serde_json::to_writer_pretty(&mut *out, &manifest)?;
        out.write_all(b"\n")
    })?;
    notes.extend(staging.finish()?.map(|place| {
        printable(&format!("files that were not an export's are now in {}", place.display()))
    }));
    Ok(Exported { rows: manifest.rows, notes })
}
