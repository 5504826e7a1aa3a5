//! `world.json`: what an export holds beside its rows.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use worldkeep_schema::{ColumnId, Schema, TableKind, Timestamp, TxnId};

use super::error::{ExportError, Fault};
use super::json_output::PLAIN_INTEGER_MAX;
use super::lines::decoded;
use crate::limits::EXPORT_MANIFEST_BYTES_MAX;
use crate::store::Version;

const FORMAT_VERSION: u32 = 1;

/// A number, written as a string where a double would round it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
struct Count(u64);

impl From<Count> for serde_json::Value {
    fn from(Count(count): Count) -> Self {
        if u128::from(count) <= PLAIN_INTEGER_MAX { count.into() } else { count.to_string().into() }
    }
}

impl TryFrom<serde_json::Value> for Count {
    type Error = &'static str;

    fn try_from(json: serde_json::Value) -> Result<Self, Self::Error> {
        let count = json.as_u64().or_else(|| json.as_str()?.parse().ok());
        count.map(Self).ok_or("expected a whole number from 0 to 18446744073709551615")
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    format_version: u32,
    pub world: String,
    pub transaction: u64,
    time: Option<String>,
    /// The modules published and not rolled back, the present one last.
    pub modules: Vec<String>,
    /// The greatest number that each auto-increment column has held, by `table.column`.
    counters: BTreeMap<String, Count>,
    /// The rows that each table's file was written with.
    #[serde(default)]
    pub rows: BTreeMap<String, usize>,
    pub schema: Schema,
}

/// The counters of a world's durable tables, by `table.column`.
pub(super) fn counters(world: &Version) -> BTreeMap<String, u64> {
    let durable = world.tables().filter(|(_, table)| table.def().kind == TableKind::Durable);
    let of_tables = durable.flat_map(|(_, table)| {
        let name =
            |id: ColumnId| [&*table.def().name, &table.def().columns[id.index()].name].join(".");
        table.counters_by_column().map(move |(column, last)| (name(column), last))
    });
    of_tables.collect()
}

/// Raises a counter to at least `last`. False if the world has no such integer column.
pub(super) fn raise_counter(world: &mut Version, name: &str, last: u64) -> bool {
    let found = name.split_once('.').and_then(|(table, column)| {
        let (id, table) = world.tables().find(|(_, other)| other.def().name == table)?;
        let at = table.def().columns.iter().position(|c| c.name == column && c.ty.is_integer())?;
        Some((id, ColumnId(at as u16)))
    });
    let Some((id, column)) = found else { return false };
    let table = world.at_mut(id);
    let present = table.counters_by_column().find(|counter| counter.0 == column);
    table.set_counter(column, last.max(present.map_or(0, |counter| counter.1)));
    true
}

impl Manifest {
    pub fn new(name: &str, world: &Version, rows: BTreeMap<String, usize>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            world: name.into(),
            transaction: world.txn().0,
            time: jiff::Timestamp::from_microsecond(world.time().0).ok().map(|t| t.to_string()),
            modules: world.modules().to_vec(),
            counters: counters(world).into_iter().map(|(name, n)| (name, Count(n))).collect(),
            rows,
            schema: world.schema().clone(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, ExportError> {
        #[derive(Deserialize)]
        struct Head {
            format_version: u32,
        }

        let mut text = Vec::new();
        let mut file = decoded(path, None)?.take(EXPORT_MANIFEST_BYTES_MAX as u64 + 1);
        file.read_to_end(&mut text).map_err(ExportError::io("read", path))?;
        if text.len() > EXPORT_MANIFEST_BYTES_MAX {
            let why = format!("it is past the limit of {EXPORT_MANIFEST_BYTES_MAX} bytes");
            return Err(ExportError::of(path, why));
        }
        let refusal = |error: serde_json::Error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let why = format!("at character {}: {cause}", error.column());
            Fault::new(why).at(path, error.line() as u64)
        };
        let Head { format_version } = serde_json::from_slice(&text).map_err(refusal)?;
        if format_version != FORMAT_VERSION {
            let why = format!(
                "its format is version {format_version}, and this program reads {FORMAT_VERSION}; \
                 use the Worldkeep that wrote it"
            );
            return Err(ExportError::of(path, why));
        }
        serde_json::from_slice(&text).map_err(refusal)
    }

    pub fn counters(&self) -> impl Iterator<Item = (&str, u64)> {
        self.counters.iter().map(|(name, count)| (name.as_str(), count.0))
    }

    /// The exported world, with no rows.
    pub fn empty_world(&self) -> Result<Version, String> {
        let mut world = Version::new(self.schema.clone()).map_err(|why| why.to_string())?;
        world.set_modules(self.modules.clone());
        if i64::try_from(self.transaction).is_err() {
            return Err("`transaction` leaves no room for more".into());
        }
        world.txn = TxnId(self.transaction);
        let time = self.time.as_deref().map(str::parse::<jiff::Timestamp>).transpose();
        let time = time.map_err(|why| format!("`time`: {why}"))?;
        world.time = Timestamp(time.map_or(0, jiff::Timestamp::as_microsecond));
        Ok(world)
    }
}
