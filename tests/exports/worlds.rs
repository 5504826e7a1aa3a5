//! Worlds of any schema, filled as a module would fill them.

use std::path::Path;
use std::sync::Arc;

use worldkeep::ops::exports::{
    Contents, ExportError, ExportOptions, Folder, Format, ReadOptions, export,
};
use worldkeep::store::Version;
use worldkeep::txn::{Batch, Executor, Strategy, apply_frame, schema_frame};
use worldkeep_module::host::{Host, Invocation, Module};
use worldkeep_schema::{
    ColumnDef, ColumnId, Identity, IndexDef, IndexKind, ReducerDef, Schema, TableDef, Type,
};

pub const FORMATS: [Format; 2] = [Format::Json, Format::Csv];

struct Filler<F>(Schema, F);

impl<F: Fn(&mut dyn Host) + Send + Sync> Module for Filler<F> {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, _: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        self.1(host);
        Ok(())
    }
}

/// A world after one call that runs `fill`.
pub fn world(mut schema: Schema, fill: impl Fn(&mut dyn Host) + Send + Sync + 'static) -> Version {
    schema.reducers.push(ReducerDef { name: "fill".into(), ..ReducerDef::default() });
    let (mut version, mut batch) = (Version::empty(), Batch::default());
    apply_frame(&mut version, &schema_frame("test", &schema)).unwrap();
    batch.push(schema.reducer_id("fill").unwrap(), Identity::SERVER, &[]);
    let mut executor = Executor::new(version, Arc::new(Filler(schema, fill)), Strategy::Serial);
    executor.run(&batch).outcomes[0].as_ref().unwrap();
    executor.version().clone()
}

pub fn index(kind: IndexKind, columns: &[u16]) -> IndexDef {
    let columns = columns.iter().copied().map(ColumnId).collect();
    IndexDef { name: format!("{kind:?}"), kind, columns }
}

/// A table whose first column is its primary key if it is named `id`.
pub fn table(name: &str, columns: &[(&str, Type)]) -> TableDef {
    TableDef {
        name: name.into(),
        columns: columns.iter().map(|(name, ty)| ColumnDef::new(name, ty.clone())).collect(),
        indexes: Vec::from_iter((columns[0].0 == "id").then(|| index(IndexKind::Primary, &[0]))),
        ..TableDef::default()
    }
}

/// The encoded rows of every table, the engine's too, sorted.
pub fn all_rows(world: &Version) -> Vec<Vec<Vec<u8>>> {
    let tables = world.tables().map(|(_, table)| {
        let mut rows = vec![Vec::new(); table.len()];
        table.rows().zip(&mut rows).for_each(|(row, bytes)| row.encode(bytes));
        rows.sort();
        rows
    });
    tables.collect()
}

pub fn exported(world: &Version, format: Format) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    export("shop", world, &[], dir.path(), ExportOptions { format, force: false }).unwrap();
    dir
}

/// The world that a folder makes by itself.
pub fn read_alone(folder: &Path) -> Result<Contents, ExportError> {
    let folder = Folder::open(folder)?;
    folder.read(&folder.empty_world()?.unwrap(), &ReadOptions::default())
}

/// `base` after importing a folder of these files.
pub fn import(
    base: &Version,
    files: &[(&str, &[u8])],
    options: &ReadOptions,
) -> Result<Contents, ExportError> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("engine")).unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(dir.path().join(name), bytes).unwrap());
    Folder::open(dir.path())?.read(base, options)
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{text:?} lacks {part:?}"));
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, ExportError>, parts: &[&str]) {
    let Err(error) = result else { panic!("accepted, where {parts:?} was expected") };
    assert_mentions(&error.to_string(), parts);
}
