//! How two states of one table differ: by key, and then by the path to each value.
//!
//! Columns are matched by name, and one that only one side has is left to the schemas' diff. With
//! no primary key in common, a row is its own key, and so can only be added or removed.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::value::RawValue;
use worldkeep_schema::{Field, Leaf, Reader, Type};

use super::json_output::{STORED, read_variant, to_json, write_fields};
use super::order::{Sorted, append_leaf, key_leaves};
use super::rows_output::columns_of;
use crate::store::{Row, Table};

/// What became of a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

/// A row that was added or removed, or one value of a row that was changed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What became of the row.
    pub kind: ChangeKind,
    /// The changed row's primary key, as an object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Box<RawValue>>,
    /// The path to the changed value, such as `bag[2].count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The removed row, or the value before. A new item of a list has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<RawValue>>,
    /// The added row, or the value after. An item taken from a list has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Box<RawValue>>,
}

/// How a table differs. The counts are of rows, and are never cut short.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TableDiff {
    /// The table's name. Those of the engine's own start with `$`.
    pub table: String,
    /// Rows that only the second side has.
    pub added: usize,
    /// Rows that only the first side has.
    pub removed: usize,
    /// Rows that both have, with different values.
    pub changed: usize,
    /// The first changes, in key order.
    pub changes: Vec<Change>,
    /// Whether the limit has left changes out.
    pub truncated: bool,
}

fn raw(json: String) -> Box<RawValue> {
    RawValue::from_string(json).expect("values are written as valid JSON")
}

fn leaves(table: &Table) -> &[Leaf] {
    &table.shape.layout.leaves
}

/// A leaf that both sides have.
#[derive(Clone, Copy)]
struct Shared {
    /// Its position on each side.
    at: [usize; 2],
    /// If not, its values are compared as text, so that widening a column changes no row.
    is_same_type: bool,
}

struct Comparison<'a> {
    tables: [&'a Table; 2],
    shared: Vec<Shared>,
    limit: usize,
    found: TableDiff,
}

/// Compares two tables, and lists up to `limit` changes.
pub(super) fn compare(before: &Table, after: &Table, limit: usize) -> TableDiff {
    let shared = leaves(after).iter().enumerate().filter_map(|(new, leaf)| {
        let old = before.shape.layout.find(&leaf.path)?;
        Some(Shared { at: [old, new], is_same_type: leaves(before)[old].ty == leaf.ty })
    });
    let found = TableDiff { table: after.def().name.clone(), ..TableDiff::default() };
    let mut this = Comparison { tables: [before, after], shared: shared.collect(), limit, found };
    let key = this.shared_key();
    let [old_rows, new_rows] = [0, 1].map(|side| this.sorted(side, &key));
    let (mut old_at, mut new_at) = (0, 0);
    loop {
        let (old, new) = (old_rows.get(old_at), new_rows.get(new_at));
        let order = match (old, new) {
            (None, None) => return this.found,
            (Some((old_key, _)), Some((new_key, _))) => old_key.cmp(new_key),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        match (old.filter(|_| order.is_le()), new.filter(|_| order.is_ge())) {
            (Some((_, old)), Some((_, new))) => this.compare_rows(old, new),
            (Some((_, old)), None) => this.note_row(ChangeKind::Removed, old),
            (None, new) => this.note_row(ChangeKind::Added, new.expect("one side has a row").1),
        }
        old_at += usize::from(order.is_le());
        new_at += usize::from(order.is_ge());
    }
}

impl<'a> Comparison<'a> {
    /// The primary key if both sides have the same, or else every shared leaf.
    fn shared_key(&self) -> Vec<Shared> {
        let [old, new] = self.tables.map(key_leaves);
        let pair = |(&old, &new)| self.shared.iter().find(|leaf| leaf.at == [old, new]).copied();
        let key: Option<Vec<_>> = old.iter().zip(new).map(pair).collect();
        key.filter(|_| !old.is_empty() && old.len() == new.len()).unwrap_or(self.shared.clone())
    }

    fn sorted(&self, side: usize, key: &[Shared]) -> Sorted<'a> {
        let table = self.tables[side];
        Sorted::new(table, |row, out| {
            for leaf in key {
                let at = leaf.at[side];
                if leaf.is_same_type {
                    append_leaf(table, row, at, out);
                } else {
                    // The length first, so that 9 comes before 10.
                    let json = to_json(&leaves(table)[at].ty, row.leaf(at));
                    out.extend(json.len().to_be_bytes().into_iter().chain(json.bytes()));
                }
            }
        })
    }

    fn has_room(&mut self) -> bool {
        self.found.truncated = self.found.changes.len() >= self.limit;
        !self.found.truncated
    }

    fn note_row(&mut self, kind: ChangeKind, row: Row<'_>) {
        let is_added = kind == ChangeKind::Added;
        *(if is_added { &mut self.found.added } else { &mut self.found.removed }) += 1;
        if self.has_room() {
            let (mut encoded, mut json) = (Vec::new(), String::new());
            row.encode(&mut encoded);
            let columns = columns_of(self.tables[usize::from(is_added)]);
            write_fields(&columns, &mut Reader::new(&encoded), &mut json);
            let row = Some(raw(json));
            let (before, after) = if is_added { (None, row) } else { (row, None) };
            self.found.changes.push(Change { kind, key: None, field: None, before, after });
        }
    }

    fn compare_rows(&mut self, old: Row<'_>, new: Row<'_>) {
        let [old_leaves, new_leaves] = self.tables.map(leaves);
        let mut is_changed = false;
        for index in 0..self.shared.len() {
            let Shared { at: [old_at, new_at], is_same_type } = self.shared[index];
            let (before, after) = (old.leaf(old_at), new.leaf(new_at));
            let (old_ty, Leaf { path, ty, .. }) = (&old_leaves[old_at].ty, &new_leaves[new_at]);
            if is_same_type && before != after {
                is_changed = true;
                self.compare_values(new, path, ty, [before, after]);
            } else if !is_same_type && to_json(old_ty, before) != to_json(ty, after) {
                is_changed = true;
                self.note_value(new, path, [Some((old_ty, before)), Some((ty, after))]);
            }
        }
        self.found.changed += usize::from(is_changed);
    }

    fn compare_values(&mut self, row: Row<'_>, path: &str, ty: &Type, [old, new]: [&[u8]; 2]) {
        if old == new || !self.has_room() {
            return;
        }
        match ty {
            Type::Option(inner) if old[0] == new[0] => {
                self.compare_values(row, path, inner, [&old[1..], &new[1..]]);
            }
            Type::Struct { fields, .. } => self.compare_fields(row, path, fields, [old, new]),
            Type::Enum { variants, .. } if old[..2] == new[..2] => {
                let variant = read_variant(variants, &mut Reader::new(old));
                let path = format!("{path}.{}", variant.name);
                self.compare_fields(row, &path, &variant.fields, [&old[2..], &new[2..]]);
            }
            Type::Vec(item) => self.compare_items(row, path, item, [old, new]),
            _ => self.note_value(row, path, [Some((ty, old)), Some((ty, new))]),
        }
    }

    fn compare_fields(&mut self, row: Row<'_>, path: &str, fields: &[Field], values: [&[u8]; 2]) {
        let mut readers = values.map(Reader::new);
        for Field { name, ty } in fields {
            let values = readers.each_mut().map(|reader| ty.take(reader).expect(STORED));
            self.compare_values(row, &format!("{path}.{name}"), ty, values);
        }
    }

    /// Items that end both lists are left out, so that one put in or taken out is one change.
    fn compare_items(&mut self, row: Row<'_>, path: &str, item: &Type, lists: [&[u8]; 2]) {
        let [mut old, mut new] = lists.map(|list| {
            let mut reader = Reader::new(list);
            let count = reader.count().expect(STORED);
            (0..count).map(|_| item.take(&mut reader).expect(STORED)).collect::<Vec<_>>()
        });
        while old.last().is_some() && old.last() == new.last() {
            old.pop();
            new.pop();
        }
        for at in 0..old.len().max(new.len()) {
            match [old.get(at).copied(), new.get(at).copied()] {
                _ if self.found.truncated => return,
                [old, new] if old == new => {}
                [Some(old), Some(new)] => {
                    self.compare_values(row, &format!("{path}[{at}]"), item, [old, new]);
                }
                one => {
                    self.note_value(row, &format!("{path}[{at}]"), one.map(|v| Some((item, v?))))
                }
            }
        }
    }

    fn note_value(&mut self, row: Row<'_>, path: &str, values: [Option<(&Type, &[u8])>; 2]) {
        if !self.has_room() {
            return;
        }
        let key = key_leaves(self.tables[1]).iter().map(|&at| {
            let leaf = &leaves(self.tables[1])[at];
            format!("\"{}\":{}", leaf.path, to_json(&leaf.ty, row.leaf(at)))
        });
        let key = Some(raw(format!("{{{}}}", key.collect::<Vec<_>>().join(","))));
        let [before, after] = values.map(|value| value.map(|(ty, bytes)| raw(to_json(ty, bytes))));
        let field = Some(path.into());
        self.found.changes.push(Change { kind: ChangeKind::Changed, key, field, before, after });
    }
}
