//! Carrying one table over: whether its rows come along, and then its rows, indexes and counters.
//!
//! Rows of a transient table were never logged, so they never enter a durable one.

use triomphe::Arc;
use worldkeep_schema::{TableDef, TableKind};

use super::columns::Plan;
use super::names::{self, Named};
use super::{Migration, counted, counters, indexes, rows};
use crate::store::{Shape, Table};

/// Whether a restart would find rows in it.
pub(super) fn has_saved_rows(table: &Table) -> bool {
    table.def().kind == TableKind::Durable && !table.is_empty()
}

impl Migration {
    pub(super) fn add_table(&mut self, def: &TableDef) -> Table {
        self.note(format!("add table `{}`", def.name));
        Table::new(Arc::new(Shape::new(def)))
    }

    pub(super) fn drop_table(&mut self, old: &Table) {
        let text = format!("drop table `{}` ({})", old.def().name, counted(old.len(), "row"));
        self.note_loss(text, has_saved_rows(old));
    }

    pub(super) fn carry_table(&mut self, old: &Table, def: &TableDef) -> Result<Table, String> {
        if old.def() == def {
            return Ok(old.clone());
        }
        self.change_table(old, def).map_err(|why| format!("table `{}`: {why}", def.name))
    }

    fn change_table(&mut self, old: &Table, def: &TableDef) -> Result<Table, String> {
        let (was, name) = (old.def(), &def.name);
        if was.name != *name {
            self.note(format!("rename table `{}` to `{name}`", was.name));
        }
        if was.public != def.public {
            let audience = if def.public { "public" } else { "private" };
            self.note(format!("make table `{name}` {audience}"));
        }
        let only_in = |one: &TableDef, other: &TableDef| -> Vec<String> {
            one.row_rules.iter().filter(|rule| !other.row_rules.contains(rule)).cloned().collect()
        };
        for rule in only_in(def, was) {
            self.note(format!("add row rule `{rule}` to table `{name}`"));
        }
        for rule in only_in(was, def) {
            self.note(format!("drop row rule `{rule}` from table `{name}`"));
        }
        let keeps_rows = self.change_kind(old, def);
        let [old_names, new_names] = [was, def].map(|def| {
            def.columns.iter().map(|c| Named::new(&c.name, &c.renamed_from)).collect::<Vec<_>>()
        });
        let pairs = names::pair("column", &old_names, &new_names, self.direction)?;
        let mut new = Table::new(Arc::new(Shape::new(def)));
        let plan = self.plan_columns(old, &new.shape, &pairs, keeps_rows)?;
        self.list_index_changes(was, def, &pairs);
        if keeps_rows && !old.is_empty() {
            match self.with_rows(old, new.clone(), &plan)? {
                Some(filled) => new = filled,
                None => self.note_loss(
                    format!(
                        "empty table `{name}` ({}) for the module's migration to fill, since a \
                         unique key cannot start at its default",
                        counted(old.len(), "row")
                    ),
                    has_saved_rows(old),
                ),
            }
        }
        counters::carry(old, &mut new, &pairs);
        Ok(new)
    }

    /// Notes a change of kind, and says whether rows come along.
    fn change_kind(&mut self, old: &Table, def: &TableDef) -> bool {
        use TableKind::{Durable, Event, Transient};
        let (keeps_rows, kind, effect) = match (old.def().kind, def.kind) {
            (was, is) if was == is => return is != Event,
            (Durable, Transient) => (true, "transient", "kept until the next restart"),
            (_, Transient) => (false, "transient", "dropped"),
            (_, Durable) => (false, "durable", "dropped, as at a restart"),
            (_, Event) => (false, "an event table", "dropped"),
        };
        let mut text = format!("make table `{}` {kind}", def.name);
        if !old.is_empty() {
            text += &format!(" ({} {effect})", counted(old.len(), "row"));
        }
        self.note_loss(text, has_saved_rows(old));
        keeps_rows
    }

    /// `new` with the rows of `old`; `None` if only the module's migration can give them keys.
    fn with_rows(&self, old: &Table, mut new: Table, plan: &Plan) -> Result<Option<Table>, String> {
        if plan.resets_unique_key {
            return Ok(None);
        }
        rows::carry(old, &mut new, plan)?;
        let Err(duplicate) = indexes::carry(old, &mut new, plan) else { return Ok(Some(new)) };
        let leaves = &new.shape.indexes[duplicate.index].leaves;
        let has_default = leaves.iter().any(|leaf| plan.filled.contains(leaf));
        if has_default && self.has_reducer {
            return Ok(None);
        }
        let remedy = match has_default {
            true => "write a migration reducer that inserts the rows with their keys",
            false => "remove the duplicates first",
        };
        let (name, key) = (&new.def().indexes[duplicate.index].name, duplicate.key);
        Err(format!("index `{name}` cannot be unique, since several rows have {key}; {remedy}"))
    }
}
