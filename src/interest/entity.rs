//! An entity as subscribers get it: its row in a grid's table and its rows in component tables.

use worldkeep_net::wire::{Handle, Lane, LaneKind, Notice};
use worldkeep_schema::{TableDef, TableId, put_bytes, put_varint};

use crate::store::{Row, Version};

/// Appends a patch of some leaves of a row; nothing if there are none.
pub(super) fn put_patch(
    out: &mut Vec<u8>,
    (handle, table): (Handle, usize),
    row: Row<'_>,
    leaves: impl Iterator<Item = usize>,
    scratch: &mut Vec<u8>,
) {
    scratch.clear();
    for leaf in leaves {
        put_varint(scratch, leaf as u64);
        scratch.extend_from_slice(row.leaf(leaf));
    }
    if !scratch.is_empty() {
        Notice::Patch { handle, table: table as u32, changes: scratch }.encode(out);
    }
}

/// The definitions of a view's tables, as a client is sent them: without their row rules, and with
/// latest-class columns only if datagrams will carry those.
pub(super) fn describe<'a>(
    tables: impl IntoIterator<Item = &'a TableDef>,
    has_datagrams: bool,
) -> String {
    let mut defs: Vec<_> = tables.into_iter().cloned().collect();
    for def in &mut defs {
        def.row_rules.clear();
        def.columns.iter_mut().filter(|_| !has_datagrams).for_each(|column| column.latest = None);
    }
    serde_json::to_string(&defs).expect("a definition is plain data")
}

/// The tables that make up one kind of entity.
pub(super) struct Composition {
    /// The grid's table first.
    pub tables: Vec<TableId>,
    pub lanes: Vec<Lane>,
    pub description: String,
}

impl Composition {
    pub fn new(version: &Version, tables: Vec<TableId>) -> Self {
        let lanes = Lane::of(tables.iter().map(|&id| &version.at(id).shape.layout));
        let description = describe(tables.iter().map(|&id| version.at(id).def()), true);
        Self { description, tables, lanes }
    }

    /// The row in table `to` of the entity that has `row` in table `from`.
    pub fn related<'v>(
        &self,
        version: &'v Version,
        row: Row<'v>,
        from: usize,
        to: usize,
    ) -> Option<Row<'v>> {
        if from == to {
            return Some(row);
        }
        let (from, to) = (version.at(self.tables[from]), version.at(self.tables[to]));
        to.find(to.shape.primary?, &from.key_of(from.shape.primary?, row))
    }

    /// Appends one row with its latest-class values rounded, as a datagram would leave them.
    pub fn encode_row(&self, version: &Version, table: usize, row: Row<'_>, out: &mut Vec<u8>) {
        let mut next = 0;
        for lane in self.lanes.iter().filter(|lane| lane.table == table) {
            row.encode_leaves(next..lane.leaf, out);
            out.extend_from_slice(&lane.value(lane.step(row.leaf(lane.leaf)))[..lane.width]);
            next = lane.leaf + 1;
        }
        row.encode_leaves(next..version.at(self.tables[table]).shape.layout.leaves.len(), out);
    }

    /// Appends the notice that gives a client the whole entity.
    pub fn put(&self, version: &Version, handle: Handle, anchor: Row<'_>, out: &mut Vec<u8>) {
        let (mut rows, mut one) = (Vec::new(), Vec::new());
        for table in 0..self.tables.len() {
            one.clear();
            if let Some(row) = self.related(version, anchor, 0, table) {
                self.encode_row(version, table, row, &mut one);
            }
            put_bytes(&mut rows, &one);
        }
        Notice::Put(handle, &rows).encode(out);
    }

    /// For each lane, the step of each entity; 0 where it has no row in the lane's table.
    pub fn steps(&self, version: &Version, anchors: &[Row<'_>]) -> Vec<Vec<i32>> {
        let steps_of = |lane: &Lane| {
            let values = anchors.iter().map(|&anchor| {
                self.related(version, anchor, 0, lane.table)
                    .map_or(&[0; 4][..], |row| row.leaf(lane.leaf))
            });
            let LaneKind::Quantised(quantum) = lane.kind else {
                return values.map(|value| lane.step(value)).collect();
            };
            let floats: Vec<f32> = values.map(bytemuck::pod_read_unaligned).collect();
            let mut steps = vec![0; floats.len()];
            worldkeep_simd::quantise(&floats, quantum, &mut steps);
            steps
        };
        self.lanes.iter().map(steps_of).collect()
    }
}
