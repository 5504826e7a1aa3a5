//! Planning where each leaf of a changed table gets its values, from the two definitions alone.
//!
//! A struct is planned field by field, so changing one field leaves the others' pages shared.

use std::ops::Range;

use worldkeep_schema::{ColumnDef, Conversion, Reader, Type};

use super::names::{Direction, Pairs};
use super::tables::has_saved_rows;
use super::{Migration, counted};
use crate::store::chunk::Column;
use crate::store::{IndexRole, Shape, Table, leaf_count};

/// Where the next leaves of the new table come from.
pub(super) enum Source {
    /// One leaf shares the pages of this old leaf.
    Keep(usize),
    /// One leaf shares this page in every chunk.
    Fill(Column),
    /// This new leaf numbers the rows from 1, in slot order.
    Number(usize),
    /// Old leaves, which together are one value, become new ones.
    Convert { from: Range<usize>, to: Range<usize>, conversion: Conversion },
}

#[derive(Default)]
pub(super) struct Plan {
    pub sources: Vec<Source>,
    /// For each new leaf, the old leaf whose values have the same bytes.
    pub same_as: Vec<Option<usize>>,
    /// The new leaves that hold one value in every row.
    pub filled: Vec<usize>,
    /// Whether a column that is left to the module's migration is in a unique key.
    pub resets_unique_key: bool,
}

impl Plan {
    fn start_column(&mut self, new: &Shape, column: &ColumnDef) {
        if !column.auto_increment {
            return self.fill(new, &column.default.clone().unwrap_or_else(|| column.ty.zero()));
        }
        self.sources.push(Source::Number(self.same_as.len()));
        self.same_as.push(None);
    }

    /// Gives every row `value` in as many of the next leaves as it covers.
    fn fill(&mut self, new: &Shape, value: &[u8]) {
        let mut reader = Reader::new(value);
        while !reader.is_empty() {
            let leaf = self.same_as.len();
            let part = new.layout.leaves[leaf].ty.take(&mut reader).expect("a checked default");
            self.sources.push(Source::Fill(Column::filled(new.storage[leaf], part)));
            self.same_as.push(None);
            self.filled.push(leaf);
        }
    }

    /// Carries the value that starts at old leaf `first`. The types must be convertible.
    fn carry(&mut self, (old, new): (&Shape, &Shape), first: usize, from: &Type, to: &Type) {
        if let (Type::Struct { fields: from, .. }, Type::Struct { fields: to, .. }) = (from, to) {
            for (field, source) in to.iter().zip(Conversion::field_sources(from, to)) {
                let Some(source) = source else {
                    self.fill(new, &field.ty.zero());
                    continue;
                };
                let before: usize = from[..source].iter().map(|f| leaf_count(&f.ty)).sum();
                self.carry((old, new), first + before, &from[source].ty, &field.ty);
            }
            return;
        }
        let conversion = Conversion::between(from, to).expect("the whole column converts");
        let (next, is_same) = (self.same_as.len(), conversion.is_identity());
        let (from, to) = (first..first + leaf_count(from), next..next + leaf_count(to));
        self.same_as.resize(to.end, is_same.then_some(first));
        self.sources.push(match is_same && old.storage[first] == new.storage[next] {
            true => Source::Keep(first),
            false => Source::Convert { from, to, conversion },
        });
    }
}

impl Migration {
    /// Lists the changes to the columns. Unless the table `keeps_rows`, any type may become any.
    pub(super) fn plan_columns(
        &mut self,
        old: &Table,
        new: &Shape,
        pairs: &Pairs,
        keeps_rows: bool,
    ) -> Result<Plan, String> {
        let (table, at_stake) = (&new.def.name, keeps_rows && has_saved_rows(old));
        let rows = counted(old.len(), "row");
        for at in pairs.dropped() {
            let name = &old.def().columns[at].name;
            self.note_loss(format!("drop column `{table}.{name}` ({rows})"), at_stake);
        }
        let mut plan = Plan::default();
        for (at, (column, source)) in new.def.columns.iter().zip(&pairs.sources).enumerate() {
            let (path, to) = (format!("{table}.{}", column.name), &column.ty);
            let Some(source) = *source else {
                let numbered = if column.auto_increment { ", numbering the rows" } else { "" };
                self.note(format!("add column `{path}` ({to}){numbered}"));
                plan.start_column(new, column);
                continue;
            };
            let was = &old.def().columns[source];
            self.list_setting_changes(table, was, column);
            let from = &was.ty;
            match Conversion::between(from, to) {
                Ok(conversion) => {
                    self.list_type_changes(&path, (from, to), &conversion, at_stake);
                    plan.carry((&old.shape, new), old.shape.layout.columns[source].start, from, to);
                }
                Err(_) if !keeps_rows => {
                    self.note(format!("change column `{path}` from {from} to {to}"));
                    plan.start_column(new, column);
                }
                Err(why) if self.has_reducer => {
                    let text = format!(
                        "reset column `{path}` ({rows}) for the module's migration to fill: {why}"
                    );
                    self.note_loss(text, at_stake);
                    plan.start_column(new, column);
                    let keys = new.indexes.iter().filter(|index| index.role == IndexRole::Unique);
                    plan.resets_unique_key |= (keys.flat_map(|index| &index.leaves))
                        .any(|leaf| new.layout.columns[at].contains(leaf));
                }
                Err(why) => {
                    let remedy = match self.direction {
                        Direction::Forward => "write a migration reducer that fills it",
                        Direction::Back => {
                            "a rollback runs no migration reducer, so publish a module with one"
                        }
                    };
                    return Err(format!("column `{}`: {why}; {remedy}", column.name));
                }
            }
        }
        if !pairs.sources.iter().flatten().is_sorted() {
            self.note(format!("reorder the columns of `{table}`"));
        }
        Ok(plan)
    }

    fn list_setting_changes(&mut self, table: &str, was: &ColumnDef, is: &ColumnDef) {
        let name = &is.name;
        if was.name != *name {
            self.note(format!("rename column `{table}.{}` to `{name}`", was.name));
        }
        if was.auto_increment != is.auto_increment {
            let state = if is.auto_increment { "on" } else { "off" };
            self.note(format!("turn auto-increment {state} for `{table}.{name}`"));
        }
        if was.latest != is.latest {
            let class = match is.latest.map(|latest| latest.quantum) {
                None => "exact".into(),
                Some(None) => "latest".into(),
                Some(Some(quantum)) => format!("latest, in steps of {quantum}"),
            };
            self.note(format!("send `{table}.{name}` as {class}"));
        }
    }

    fn list_type_changes(
        &mut self,
        path: &str,
        (from, to): (&Type, &Type),
        conversion: &Conversion,
        at_stake: bool,
    ) {
        if from == to {
            return;
        }
        let checked = if conversion.may_fail { ", checking that each value fits" } else { "" };
        self.note(match from.to_string() == to.to_string() {
            true => format!("change column `{path}` to the new {to}{checked}"),
            false => format!("change column `{path}` from {from} to {to}{checked}"),
        });
        for field in &conversion.added {
            self.note(format!("add field `{path}.{}` ({})", field.name, field.ty));
        }
        for field in &conversion.dropped {
            self.note_loss(format!("drop field `{path}.{field}`"), at_stake);
        }
    }
}
