//! Carrying a world's rows over to a new schema.
//!
//! Replay runs this again with the transient tables empty, so what reaches a durable table may
//! depend only on the two schemas and the durable rows. Rows keep their slots, because later frames
//! name them by slot. Commits wait meanwhile, so whatever has not changed is shared, not copied.

mod columns;
mod counters;
mod indexes;
mod names;
mod reducers;
mod rows;
mod tables;

use serde::Serialize;
use worldkeep_schema::{Schema, SchemaError, TableId, TableKind};

use self::names::{Direction, Named};
use super::trie::Trie;
use super::{Table, Version};

/// One thing that a migration does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// What it does, for an operator to read.
    pub text: String,
    /// Whether saved values are lost by it.
    pub destroys_data: bool,
}

/// Why a world cannot take a schema.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MigrationError {
    /// The schema breaks a rule.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// A change cannot be made; the text names it and says what to do.
    #[error("{0}")]
    Impossible(String),
}

/// A migration under way.
struct Migration {
    direction: Direction,
    /// Whether a migration reducer runs afterwards, and can fill in what is not automatic.
    has_reducer: bool,
    steps: Vec<Step>,
}

impl Migration {
    fn note(&mut self, text: String) {
        self.note_loss(text, false);
    }

    fn note_loss(&mut self, text: String, destroys_data: bool) {
        self.steps.push(Step { text, destroys_data });
    }

    /// The schema's tables in order, each with the rows of the table that it continues.
    fn carry_tables(&mut self, world: &Version, schema: &Schema) -> Result<Vec<Table>, String> {
        let [old, new] = [world.schema(), schema].map(|schema| {
            schema.tables.iter().map(|t| Named::new(&t.name, &t.renamed_from)).collect::<Vec<_>>()
        });
        let pairs = names::pair("table", &old, &new, self.direction)?;
        let table_at = |at: usize| world.at(TableId(at as u16));
        pairs.dropped().for_each(|at| self.drop_table(table_at(at)));
        let each = schema.tables.iter().zip(&pairs.sources).map(|(def, source)| match *source {
            Some(at) => self.carry_table(table_at(at), def),
            None => Ok(self.add_table(def)),
        });
        each.collect()
    }
}

impl Version {
    /// This world under another schema, and the steps that took it there.
    pub fn migrate(&self, schema: &Schema) -> Result<(Self, Vec<Step>), MigrationError> {
        self.carry_to(schema, Direction::Forward)
    }

    /// Like [`migrate`](Self::migrate), for the schema that the world had before its present one.
    /// Exactly the renames of that publish are undone, and no migration reducer is to run.
    pub fn migrate_back(&self, schema: &Schema) -> Result<(Self, Vec<Step>), MigrationError> {
        self.carry_to(schema, Direction::Back)
    }

    fn carry_to(
        &self,
        schema: &Schema,
        direction: Direction,
    ) -> Result<(Self, Vec<Step>), MigrationError> {
        if self.schema() == schema {
            return Ok((self.clone(), Vec::new()));
        }
        schema.check()?;
        let mut to_run = Vec::new();
        if direction == Direction::Forward && self.module().is_some() {
            to_run.extend(self.migrations_new_in(schema).map(|id| &schema.reducers[id.index()]));
            to_run.sort_by_key(|def| &def.name);
        }
        let mut migration =
            Migration { direction, has_reducer: !to_run.is_empty(), steps: Vec::new() };
        let mut carried =
            migration.carry_tables(self, schema).map_err(MigrationError::Impossible)?;
        let mut timers = self.at(self.timers_id()).clone();
        migration.carry_reducers(self.schema(), schema, &mut timers);
        to_run.iter().for_each(|def| migration.note(format!("run migration `{}`", def.name)));
        carried.push(timers);
        carried.extend([self.connections_id(), self.receipts_id()].map(|id| self.at(id).clone()));

        let mut tables = Trie::default();
        for (at, table) in carried.into_iter().enumerate() {
            tables.get_or_insert(at, || table);
        }
        Ok((self.with_schema(schema.clone(), tables), migration.steps))
    }

    /// Empties the transient tables. Replay needs this for one that was durable until now.
    pub(crate) fn forget_transient_rows(&mut self) {
        for id in (0..self.schema().tables.len()).map(|at| TableId(at as u16)) {
            let old = self.at(id);
            if old.def().kind == TableKind::Transient && !old.is_empty() {
                let mut empty = Table::new(old.shape.clone());
                old.counters_by_column().for_each(|(at, last)| empty.set_counter(at, last));
                *self.at_mut(id) = empty;
            }
        }
    }
}

/// A number of things, such as `1 row` or `2 rows`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
