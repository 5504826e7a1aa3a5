//! The names in an export's folder, and which file is which table's.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::error::ExportError;
use super::names;
use crate::history::WASM_PREFIX;

pub(super) const MANIFEST: &str = "world.json";

/// The subfolder for the engine's own tables and the modules.
pub(super) const ENGINE: &str = "engine";

/// The subfolder in which an export is written. While it is there, the folder is not an export.
pub(super) const UNFINISHED: &str = "export.unfinished";

/// The engine's tables, and the names of their files.
const ENGINE_TABLES: [(&str, &str); 2] = [("$timer", "timers"), ("$connection", "connections")];

/// How rows are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// JSON Lines: an object for each row.
    #[default]
    Json,
    /// CSV, for spreadsheets.
    Csv,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "csv" | "tsv" => Ok(Self::Csv),
            _ => Err("expected json or csv"),
        }
    }
}

impl Format {
    /// Where a table's file goes, within the folder.
    pub(super) fn file_of(self, table: &str) -> PathBuf {
        let extension = if self == Self::Json { "jsonl" } else { "csv" };
        match ENGINE_TABLES.iter().find(|(name, _)| *name == table) {
            Some((_, stem)) => format!("{ENGINE}/{stem}.{extension}").into(),
            None => format!("{table}.{extension}").into(),
        }
    }
}

/// Where a module's file goes, within the folder. A linked module has none.
pub(super) fn module_file(name: &str) -> Option<PathBuf> {
    let hash = name.strip_prefix(WASM_PREFIX).filter(|hash| hex::decode(hash).is_ok())?;
    Some(format!("{ENGINE}/{hash}.wasm").into())
}

pub(super) struct TableFile {
    pub path: PathBuf,
    pub format: Format,
}

/// The names in a folder, sorted.
pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>, ExportError> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(ExportError::io("list", folder))?;
    paths.sort();
    Ok(paths)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The files of a folder, but for those that editors and file browsers leave about.
pub(super) fn files(folder: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>, ExportError> {
    Ok(list(folder)?.into_iter().filter(|path| {
        let name = name_of(path).to_lowercase();
        !(path.is_dir()
            || [".", "~$", "#"].iter().any(|start| name.starts_with(start))
            || ["~", ".bak", ":zone.identifier"].iter().any(|end| name.ends_with(end))
            || matches!(&*name, "thumbs.db" | "desktop.ini"))
    }))
}

pub(super) fn is_manifest(path: &Path) -> bool {
    let name = name_of(path).to_lowercase();
    name.strip_suffix(".txt").unwrap_or(&name) == MANIFEST
}

/// The table's name and the format that a file's name gives.
pub(super) fn table_in(path: &Path) -> Option<(String, Format)> {
    let name = name_of(path);
    let (stem, extension) = name.rsplit_once('.')?;
    // Notepad adds `.txt` to a name, and Excel uses it for text with tabs.
    let (stem, extension) = match extension.eq_ignore_ascii_case("txt") {
        true => stem.rsplit_once('.').unwrap_or((stem, "csv")),
        false => (stem, extension),
    };
    Some((stem.into(), extension.parse().ok()?))
}

/// The file of each of `tables`, which end with the engine's. Every file must be some table's.
pub(super) fn table_files(
    folder: &Path,
    tables: &[&str],
) -> Result<Vec<Option<TableFile>>, ExportError> {
    let own = &tables[..tables.len() - ENGINE_TABLES.len()];
    let mut found = assign(files(folder)?.filter(|path| !is_manifest(path)), own)?;
    let engine = folder.join(ENGINE);
    let in_engine = engine.is_dir().then(|| files(&engine)).transpose()?.into_iter().flatten();
    let not_modules = in_engine.filter(|path| path.extension().is_none_or(|end| end != "wasm"));
    found.extend(assign(not_modules, &ENGINE_TABLES.map(|(_, stem)| stem))?);
    Ok(found)
}

fn assign(
    paths: impl Iterator<Item = PathBuf>,
    tables: &[&str],
) -> Result<Vec<Option<TableFile>>, ExportError> {
    let mut found: Vec<Option<TableFile>> = tables.iter().map(|_| None).collect();
    for path in paths {
        let refuse = |why: &str| Err(ExportError::of(&path, why));
        let Some((stem, format)) = table_in(&path) else {
            return refuse(
                "a table's file is named TABLE.jsonl or TABLE.csv; save this as one, or move it \
                 out of the folder",
            );
        };
        let Some(at) = names::find(tables.iter().copied(), &stem) else {
            return refuse(&names::unknown("durable table", tables.iter().copied(), &stem));
        };
        if let Some(other) = &found[at] {
            let (other, table) = (name_of(&other.path), tables[at]);
            return refuse(&format!("this and {other} are both for `{table}`; keep one"));
        }
        found[at] = Some(TableFile { path, format });
    }
    Ok(found)
}
