//! Reading a folder into a new version of a world. Nothing that is stored is touched.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::error::ExportError;
use super::folder::{self, Format, MANIFEST, TableFile, UNFINISHED};
use super::json_output::printable;
use super::manifest::{Manifest, counters, raise_counter};
use super::rows_input::{self, ReadOptions};
use super::{order, timers};
use crate::history::wasm_name;
use crate::limits::{SPREADSHEET_ROWS_MAX, WASM_BYTES_MAX};
use crate::store::{Row, Table, Version};

/// An export, perhaps edited, or a folder of table files that someone has made.
pub struct Folder {
    path: PathBuf,
    manifest: Option<Manifest>,
}

/// A world as a folder gives it.
#[non_exhaustive]
pub struct Contents {
    /// The world.
    pub version: Version,
    /// The tables that have no file.
    pub absent: Vec<String>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl From<Version> for Contents {
    fn from(version: Version) -> Self {
        Self { version, absent: Vec::new(), notes: Vec::new() }
    }
}

impl Folder {
    /// Reads the folder's `world.json`, if it has one.
    pub fn open(path: &Path) -> Result<Self, ExportError> {
        if path.is_file() {
            return Err(ExportError::of(path, "it is a file; give the folder that holds it"));
        }
        if path.join(UNFINISHED).exists() {
            let why = "the export into this folder did not finish; export again, with --force";
            return Err(ExportError::of(path, why));
        }
        let mut manifests = folder::files(path)?.filter(|file| folder::is_manifest(file));
        let manifest = manifests.next().map(|file| Manifest::read(&file)).transpose()?;
        match manifests.next() {
            Some(second) => Err(ExportError::of(&second, "it is a second world.json; keep one")),
            None => Ok(Self { path: path.into(), manifest }),
        }
    }

    /// The name of the world that was exported, if `world.json` is there.
    pub fn world_name(&self) -> Option<&str> {
        self.manifest.as_ref().map(|manifest| manifest.world.as_str())
    }

    /// The exported world with no rows, if `world.json` is there.
    pub fn empty_world(&self) -> Result<Option<Version>, ExportError> {
        let world = self.manifest.as_ref().map(Manifest::empty_world).transpose();
        world.map_err(|why| ExportError::of(&self.path.join(MANIFEST), why))
    }

    /// The names and checked bytes of the WebAssembly modules that `world.json` lists. Only the
    /// present one has to be there.
    pub fn modules(&self) -> Result<Vec<(String, Vec<u8>)>, ExportError> {
        let names = self.manifest.iter().flat_map(|manifest| &manifest.modules);
        let present = names.clone().last();
        let files = (names.filter_map(|name| Some((name, folder::module_file(name)?))))
            .filter(|(name, file)| Some(*name) == present || self.path.join(file).exists());
        let read = |(name, file): (&String, PathBuf)| {
            let (path, mut wasm) = (self.path.join(file), Vec::new());
            std::fs::File::open(&path)
                .and_then(|file| file.take(WASM_BYTES_MAX as u64).read_to_end(&mut wasm))
                .map_err(ExportError::io("read", &path))?;
            match *name == wasm_name(&wasm) {
                true => Ok((name.clone(), wasm)),
                false => Err(ExportError::of(&path, "it is not the module that was exported")),
            }
        };
        files.map(read).collect()
    }

    /// `base`, with the rows of each table that has a file replaced by those of the file.
    pub fn read(&self, base: &Version, options: &ReadOptions) -> Result<Contents, ExportError> {
        let tables = timers::exported_tables(base);
        let names: Vec<_> = tables.iter().map(|(_, table)| table.def().name.as_str()).collect();
        let files = folder::table_files(&self.path, &names)?;
        if files.iter().all(Option::is_none) {
            return Err(ExportError::of(&self.path, "it holds no TABLE.jsonl or TABLE.csv file"));
        }
        let Contents { mut version, mut absent, mut notes } = base.clone().into();
        for ((id, old), file) in tables.iter().zip(files) {
            let Some(file) = file else {
                absent.push(old.def().name.clone());
                continue;
            };
            let is_timers = *id == base.timers_id();
            let check = |row: &[&[u8]]| if is_timers { timers::check(old, row) } else { Ok(()) };
            let new = rows_input::read(&file, old, options, &mut notes, check)?;
            self.check_not_cut(&file, &new)?;
            // A table that has not changed keeps the order in which reducers scan it.
            if !has_same_rows(old, &new) {
                *version.at_mut(*id) = if is_timers { timers::stored(base, &new) } else { new };
            }
        }
        for (name, last) in counters(base) {
            raise_counter(&mut version, &name, last);
        }
        for (name, last) in self.manifest.iter().flat_map(Manifest::counters) {
            if !raise_counter(&mut version, name, last) {
                notes.push(format!("{MANIFEST}: the counter `{name}` is for no column"));
            }
        }
        Ok(Contents { version, absent, notes: notes.iter().map(|note| printable(note)).collect() })
    }

    fn check_not_cut(&self, file: &TableFile, table: &Table) -> Result<(), ExportError> {
        let exported = self.manifest.as_ref().and_then(|m| m.rows.get(&table.def().name).copied());
        let is_one_sheet = file.format == Format::Csv && table.len() + 1 == SPREADSHEET_ROWS_MAX;
        let Some(exported) = exported.filter(|&rows| is_one_sheet && rows > table.len()) else {
            return Ok(());
        };
        let why = format!(
            "it was exported with {exported} rows and now has the {} that Excel keeps; export \
             again, and edit it in a text editor",
            table.len()
        );
        Err(ExportError::of(&file.path, why))
    }
}

fn has_same_rows(old: &Table, new: &Table) -> bool {
    let leaves = old.shape.layout.leaves.len();
    let same = |(a, b): (Row<'_>, Row<'_>)| (0..leaves).all(|leaf| a.leaf(leaf) == b.leaf(leaf));
    old.len() == new.len() && order::by_primary_key(old).zip(order::by_primary_key(new)).all(same)
}
