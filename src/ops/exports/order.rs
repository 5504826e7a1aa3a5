//! A table's rows in the order of a key.

use std::ops::Range;

use rayon::prelude::*;
use worldkeep_schema::{Reader, key};

use super::json_output::STORED;
use crate::store::{Row, RowId, Table};

/// Rows sorted by their keys, and by slot where those are equal.
pub(super) struct Sorted<'a> {
    table: &'a Table,
    keys: Vec<u8>,
    rows: Vec<(Range<usize>, RowId)>,
}

impl<'a> Sorted<'a> {
    /// `append_key` appends bytes that sort as the rows should.
    pub fn new(table: &'a Table, append_key: impl Fn(Row<'_>, &mut Vec<u8>)) -> Self {
        let (mut keys, mut rows) = (Vec::new(), Vec::with_capacity(table.len()));
        for row in table.rows() {
            let start = keys.len();
            append_key(row, &mut keys);
            rows.push((start..keys.len(), row.id));
        }
        rows.par_sort_unstable_by_key(|(key, id)| (&keys[key.clone()], *id));
        Self { table, keys, rows }
    }

    pub fn get(&self, at: usize) -> Option<(&[u8], Row<'a>)> {
        let (key, id) = self.rows.get(at)?;
        Some((&self.keys[key.clone()], self.table.row(*id)?))
    }
}

/// Appends bytes that sort as the values of a leaf do.
pub(super) fn append_leaf(table: &Table, row: Row<'_>, leaf: usize, out: &mut Vec<u8>) {
    let ty = &table.shape.layout.leaves[leaf].ty;
    key::append(ty, &mut Reader::new(row.leaf(leaf)), out).expect(STORED);
}

/// The leaves of the primary key, or none.
pub(super) fn key_leaves(table: &Table) -> &[usize] {
    table.shape.primary.map_or(&[], |index| &table.shape.indexes[index].leaves)
}

/// The rows in key order. Those that are stored so, or have no key, take no memory to give.
pub(super) fn by_primary_key(table: &Table) -> Box<dyn Iterator<Item = Row<'_>> + '_> {
    let append_key = |row: Row<'_>, out: &mut Vec<u8>| {
        key_leaves(table).iter().for_each(|&leaf| append_leaf(table, row, leaf, out));
    };
    let (mut key, mut last) = (Vec::new(), Vec::new());
    let is_sorted = table.rows().all(|row| {
        std::mem::swap(&mut key, &mut last);
        key.clear();
        append_key(row, &mut key);
        last <= key
    });
    if is_sorted {
        return Box::new(table.rows());
    }
    let sorted = Sorted::new(table, append_key);
    Box::new((0..).map_while(move |at| sorted.get(at).map(|(_, row)| row)))
}
