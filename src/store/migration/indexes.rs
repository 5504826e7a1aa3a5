//! Giving a changed table its indexes. One whose entries would be the same is shared, whatever its
//! name; the others are built anew.

use rayon::prelude::*;
use worldkeep_schema::{IndexDef, IndexKind, TableDef};

use super::Migration;
use super::columns::Plan;
use super::names::Pairs;
use super::rows::describe;
use crate::store::table::Index;
use crate::store::{IndexRole, Row, Shape, Table};

/// A key that several rows have in a unique index.
pub(super) struct Duplicate {
    pub index: usize,
    pub key: String,
}

/// Indexes the rows of `new`, which `plan` has made from those of `old`.
pub(super) fn carry(old: &Table, new: &mut Table, plan: &Plan) -> Result<(), Duplicate> {
    for index in 0..new.indexes.len() {
        let same = |&was: &usize| has_same_entries((&old.shape, was), (&new.shape, index), plan);
        if let Some(was) = (0..old.indexes.len()).find(same) {
            new.indexes[index] = old.indexes[was].clone();
        } else {
            new.reindex(index);
            check_unique(new, index)?;
        }
    }
    Ok(())
}

fn has_same_entries((old, was): (&Shape, usize), (new, is): (&Shape, usize), plan: &Plan) -> bool {
    let same_role = match (old.indexes[was].role, new.indexes[is].role) {
        (IndexRole::Grid(old), IndexRole::Grid(new)) => old.cell == new.cell,
        (old, new) => old == new,
    };
    let sources = new.indexes[is].leaves.iter().map(|&leaf| plan.same_as[leaf]);
    same_role
        && old.home_leaf_of(was).is_some() == new.home_leaf_of(is).is_some()
        && sources.eq(old.indexes[was].leaves.iter().copied().map(Some))
}

fn check_unique(table: &Table, index: usize) -> Result<(), Duplicate> {
    // With nothing hashed, every row is in the slot of its key.
    if !matches!(&table.indexes[index], Index::Hash(hashed) if !hashed.is_empty()) {
        return Ok(());
    }
    // A key finds one row, so any other row that has it does not find itself.
    let is_hidden = |row: &Row<'_>| {
        table.find(index, &table.key_of(index, *row)).is_none_or(|found| found.id != row.id)
    };
    let Some(row) = table.rows_in_parallel().find_first(is_hidden) else { return Ok(()) };
    let leaves = table.shape.indexes[index].leaves.iter().copied();
    Err(Duplicate { index, key: describe(&table.shape, row, leaves) })
}

impl Migration {
    pub(super) fn list_index_changes(&mut self, was: &TableDef, is: &TableDef, columns: &Pairs) {
        let table = &is.name;
        let is_same = |old: &IndexDef, new: &IndexDef| {
            let sources = new.columns.iter().map(|id| columns.sources[id.index()]);
            old.kind == new.kind && sources.eq(old.columns.iter().map(|id| Some(id.index())))
        };
        let mut gone: Vec<_> = (was.indexes.iter())
            .filter(|old| is.indexes.iter().all(|new| new.name != old.name))
            .collect();
        for new in &is.indexes {
            let (name, shown) = (&new.name, describe_index(is, new));
            if let Some(old) = was.indexes.iter().find(|old| old.name == *name) {
                if !is_same(old, new) {
                    self.note(format!("change index `{table}.{name}` to {shown}"));
                }
            } else if let Some(at) = gone.iter().position(|old| is_same(old, new)) {
                self.note(format!("rename index `{table}.{}` to `{name}`", gone.remove(at).name));
            } else {
                self.note(format!("add index `{table}.{name}`, {shown}"));
            }
        }
        gone.iter().for_each(|old| self.note(format!("drop index `{table}.{}`", old.name)));
        let verb = match (&was.grid, &is.grid) {
            (old, new) if old == new => return,
            (None, _) => "add",
            (_, None) => "drop",
            _ => "change",
        };
        self.note(format!("{verb} the grid of `{table}`"));
    }
}

fn describe_index(table: &TableDef, index: &IndexDef) -> String {
    let kind = match index.kind {
        IndexKind::Primary => "the primary key",
        IndexKind::Unique => "unique",
        IndexKind::Ordered => "ordered",
    };
    let names: Vec<_> = index.columns.iter().map(|id| &*table.columns[id.index()].name).collect();
    format!("{kind} on ({})", names.join(", "))
}
