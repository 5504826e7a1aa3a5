//! Reads all of a world that a decoder has accepted, and checks that the engine could run on it.

use std::ops::ControlFlow;

use worldkeep_schema::{Data, Reader};

use crate::store::{CellRect, IndexRole, KeyRange, Table, Version};
use crate::txn::counters;

/// Everything in a world, for comparing with another. Panics on a value that is not of its type,
/// or a row that an index has lost.
pub fn contents(world: &Version) -> Vec<u8> {
    let mut out = (world.txn().0, world.time(), world.modules().to_vec()).to_bytes();
    (counters(world, true), counters(world, false)).encode(&mut out);
    for (id, table) in world.tables() {
        assert_eq!(table.rows().count(), table.len());
        for row in table.rows() {
            (id.0, row.id.0).encode(&mut out);
            for (at, leaf) in table.shape.layout.leaves.iter().enumerate() {
                assert_eq!(leaf.ty.take(&mut Reader::new(row.leaf(at))), Ok(row.leaf(at)));
            }
            row.encode(&mut out);
        }
        (0..table.shape.indexes.len()).for_each(|index| check_index(table, index));
    }
    out
}

fn check_index(table: &Table, index: usize) {
    match table.shape.indexes[index].role {
        IndexRole::Unique => {
            for row in table.rows() {
                let key = table.key_of(index, row);
                assert_eq!(table.find(index, &key).map(|row| table.key_of(index, row)), Some(key));
            }
        }
        IndexRole::Ordered => {
            let mut keys = Vec::new();
            table.visit_range(index, &KeyRange::default(), false, |row| {
                keys.push(table.key_of(index, row));
                ControlFlow::Continue(())
            });
            assert!(keys.len() == table.len() && keys.is_sorted());
        }
        IndexRole::Grid(grid) => {
            let cells = table.rows().map(|row| table.point_of(row).cell(grid.cell));
            let mut found = 0;
            for cell in cells.collect::<foldhash::HashSet<_>>() {
                table.visit_cells(CellRect { min: cell, max: cell }, |_| found += 1);
            }
            assert_eq!(found, table.len());
        }
    }
}
