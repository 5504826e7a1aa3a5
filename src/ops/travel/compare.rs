//! Comparing a recorded world with a replayed one, by key, in the tables and fields that both have.
//!
//! Each side's changes are looked up in the other side's result, so the cost follows the changes.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use worldkeep_schema::{Conversion, Reader, TableId, TableKind};

use crate::ops::names::{column_sources, table_sources};
use crate::store::{IndexRole, Row, Shape, Table, Version};
use crate::txn::{Change, Values, leaves_of, next_json};

/// Positions in each pair.
pub(super) const RECORDED: usize = 0;
pub(super) const REPLAYED: usize = 1;

/// A value, or a whole row, that a replay did not reproduce.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The table, by its recorded name.
    pub table: String,
    /// The row's key, by field; null in a table that has none.
    pub key: Value,
    /// The field. With none, one side has the row and the other is null.
    pub field: Option<String>,
    /// What the log has.
    pub recorded: Value,
    /// What the replay gave.
    pub replayed: Value,
}

pub(super) struct LeafPair {
    pub at: [usize; 2],
    /// From each side's type to the other's.
    conversions: [Conversion; 2],
}

impl LeafPair {
    /// Appends a value of `side` in the other side's type. False if it does not fit.
    pub fn carry(&self, side: usize, row: Values<'_>, out: &mut Vec<u8>) -> bool {
        self.conversions[side].apply(&mut Reader::new(row.leaf(self.at[side])), out).is_ok()
    }
}

pub(super) struct TablePair {
    pub ids: [TableId; 2],
    shapes: [triomphe::Arc<Shape>; 2],
    pub leaves: Vec<LeafPair>,
    /// A unique index of each, over the same leaves.
    pub key: Option<[usize; 2]>,
}

/// The durable tables that two schemas share.
pub(super) struct Pairing {
    tables: Vec<TablePair>,
    /// For each side and each of its tables, the position in `tables`.
    positions: [Vec<Option<usize>>; 2],
}

impl Pairing {
    pub fn between(recorded: &Version, replayed: &Version) -> Self {
        let mut positions =
            [recorded, replayed].map(|version| vec![None; version.tables().count()]);
        let mut tables = Vec::new();
        for ((id, new), source) in replayed.tables().zip(table_sources(recorded, replayed, false)) {
            let Some(source) = source.map(|at| TableId(at as u16)) else { continue };
            let shapes = [recorded.at(source).shape.clone(), new.shape.clone()];
            if shapes.iter().any(|shape| shape.def.kind != TableKind::Durable) {
                continue;
            }
            let mut leaves = pair_leaves(&shapes[RECORDED], &shapes[REPLAYED]);
            if id == replayed.timers_id() && !have_same_params(recorded, replayed) {
                leaves.retain(|leaf| new.shape.layout.leaves[leaf.at[REPLAYED]].path != "args");
            }
            positions[RECORDED][source.index()] = Some(tables.len());
            positions[REPLAYED][id.index()] = Some(tables.len());
            let key = shared_key(&shapes, &leaves);
            tables.push(TablePair { ids: [source, id], shapes, leaves, key });
        }
        Self { tables, positions }
    }

    pub fn of(&self, side: usize, table: TableId) -> Option<&TablePair> {
        Some(&self.tables[self.positions[side][table.index()]?])
    }

    /// Where a recorded leaf is in the replayed world.
    pub fn place(&self, table: TableId, leaf: usize) -> Option<(TableId, usize)> {
        let pair = self.of(RECORDED, table)?;
        let leaf = pair.leaves.iter().find(|pair| pair.at[RECORDED] == leaf)?;
        Some((pair.ids[REPLAYED], leaf.at[REPLAYED]))
    }
}

/// A timer's arguments are bytes, which mean the same only while its reducer's parameters do.
fn have_same_params(recorded: &Version, replayed: &Version) -> bool {
    let (old, new) = (recorded.schema(), replayed.schema());
    old.triggered_by(worldkeep_schema::Trigger::Scheduled).all(|id| {
        let was = &old.reducers[id.index()];
        new.reducer_id(&was.name).is_none_or(|id| new.reducers[id.index()].params == was.params)
    })
}

fn pair_leaves(old: &Shape, new: &Shape) -> Vec<LeafPair> {
    let sources = column_sources(&old.def, &new.def, false);
    let pair = |(at, leaf): (usize, &worldkeep_schema::Leaf)| {
        let (column, source) = (leaf.column.index(), sources[leaf.column.index()]?);
        let inside = &leaf.path[new.def.columns[column].name.len()..];
        let from = old.layout.find(&format!("{}{inside}", old.def.columns[source].name))?;
        let was = &old.layout.leaves[from].ty;
        let [forth, back] =
            [(was, &leaf.ty), (&leaf.ty, was)].map(|t| Conversion::between(t.0, t.1));
        Some(LeafPair { at: [from, at], conversions: [forth.ok()?, back.ok()?] })
    };
    new.layout.leaves.iter().enumerate().filter_map(pair).collect()
}

fn shared_key(shapes: &[triomphe::Arc<Shape>; 2], leaves: &[LeafPair]) -> Option<[usize; 2]> {
    let [old, new] = shapes.each_ref().map(|shape| &shape.indexes);
    let candidates = shapes[RECORDED].primary.into_iter().chain(0..old.len());
    candidates.filter(|&at| old[at].role == IndexRole::Unique).find_map(|at| {
        let carried =
            |leaf| Some(leaves.iter().find(|pair| pair.at[RECORDED] == leaf)?.at[REPLAYED]);
        let wanted: Vec<_> = old[at].leaves.iter().copied().map(carried).collect::<Option<_>>()?;
        let twin = new.iter().position(|index| {
            index.role == IndexRole::Unique
                && index.leaves.len() == wanted.len()
                && wanted.iter().all(|leaf| index.leaves.contains(leaf))
        });
        Some([at, twin?])
    })
}

fn leaf_json(shape: &Shape, leaf: usize, value: &[u8]) -> Value {
    next_json(&shape.layout.leaves[leaf].ty, &mut Reader::new(value))
}

/// The search for the first difference in one transaction.
pub(super) struct Comparison<'a> {
    pairing: &'a Pairing,
    found: Option<Difference>,
    /// Rows with no key, in the replayed types: how many more the recorded side gained.
    surplus: BTreeMap<(usize, Vec<u8>), i64>,
    scratch: Vec<u8>,
}

impl<'a> Comparison<'a> {
    pub fn new(pairing: &'a Pairing) -> Self {
        Self { pairing, found: None, surplus: BTreeMap::new(), scratch: Vec::new() }
    }

    /// Checks a change on `side` against `other`, the other side's world after the transaction.
    pub fn check(&mut self, side: usize, change: Change<'_>, other: &Version) {
        let position = self.pairing.positions[side][change.table.index()];
        let (Some(position), None) = (position, &self.found) else { return };
        let pair = &self.pairing.tables[position];
        if let Some(key) = pair.key {
            self.found = pair.difference((side, key), change, other, &mut self.scratch);
            return;
        }
        for (row, gain) in [(change.before, -1), (change.after, 1)] {
            let (Some(row), mut shared) = (row, Vec::new()) else { continue };
            pair.leaves.iter().for_each(|leaf| match side {
                RECORDED => _ = leaf.carry(side, row, &mut shared),
                _ => shared.extend_from_slice(row.leaf(leaf.at[side])),
            });
            *self.surplus.entry((position, shared)).or_default() += [gain, -gain][side];
        }
    }

    /// Checks every row of both worlds.
    pub fn check_all(&mut self, worlds: [&Version; 2]) {
        for (side, world) in worlds.into_iter().enumerate() {
            for id in self.pairing.tables.iter().map(|pair| pair.ids[side]) {
                let shape = &*world.at(id).shape;
                for leaves in world.at(id).rows().map(|row| leaves_of(shape, row)) {
                    let after = Some(Values { shape, leaves: &leaves });
                    self.check(side, Change { table: id, before: None, after }, worlds[1 - side]);
                }
            }
        }
    }

    pub fn finish(self) -> Option<Difference> {
        self.found.or_else(|| {
            let ((position, row), surplus) = self.surplus.into_iter().find(|row| row.1 != 0)?;
            let (pair, reader) = (&self.pairing.tables[position], &mut Reader::new(&row));
            let leaves =
                pair.leaves.iter().map(|l| &pair.shapes[REPLAYED].layout.leaves[l.at[REPLAYED]]);
            let row = leaves.map(|leaf| (leaf.path.clone(), next_json(&leaf.ty, reader))).collect();
            let side = if surplus > 0 { RECORDED } else { REPLAYED };
            Some(pair.describe(side, Value::Null, None, [Value::Object(row), Value::Null]))
        })
    }
}

impl TablePair {
    /// The row of `other`, the other side's table, that has the key of `row`.
    pub fn twin<'a>(
        &self,
        side: usize,
        row: Values<'_>,
        other: &'a Table,
        scratch: &mut Vec<u8>,
    ) -> Option<Row<'a>> {
        let (far, index) = (1 - side, self.key?[1 - side]);
        scratch.clear();
        let fits = other.shape.indexes[index].leaves.iter().all(|&leaf| {
            let pair = self.leaves.iter().find(|pair| pair.at[far] == leaf);
            pair.is_some_and(|pair| pair.carry(side, row, scratch))
        });
        fits.then(|| other.find(index, scratch))?
    }

    fn difference(
        &self,
        (side, key): (usize, [usize; 2]),
        Change { before, after, .. }: Change<'_>,
        other: &Version,
        scratch: &mut Vec<u8>,
    ) -> Option<Difference> {
        let (far, row) = (1 - side, after.or(before)?);
        let (own, table) = (&*self.shapes[side], other.at(self.ids[far]));
        let twin = self.twin(side, row, table, scratch);
        let (field, values) = match (after, twin) {
            (None, None) => return None,
            (Some(after), None) => (None, [after.to_json(), Value::Null]),
            (None, Some(twin)) => {
                let twin = Values { shape: &table.shape, leaves: &leaves_of(&table.shape, twin) };
                (None, [Value::Null, twin.to_json()])
            }
            (Some(after), Some(twin)) => {
                let leaf = self.leaves.iter().find(|leaf| {
                    scratch.clear();
                    before.is_none_or(|old| old.leaf(leaf.at[side]) != after.leaf(leaf.at[side]))
                        && !(leaf.carry(side, after, scratch) && scratch == twin.leaf(leaf.at[far]))
                })?;
                let (near, far) = (leaf.at[side], leaf.at[far]);
                let values = [
                    leaf_json(own, near, after.leaf(near)),
                    leaf_json(&table.shape, far, twin.leaf(far)),
                ];
                (Some(self.shapes[RECORDED].layout.leaves[leaf.at[RECORDED]].path.clone()), values)
            }
        };
        let part =
            |&at: &usize| (own.layout.leaves[at].path.clone(), leaf_json(own, at, row.leaf(at)));
        let key = Value::Object(own.indexes[key[side]].leaves.iter().map(part).collect());
        Some(self.describe(side, key, field, values))
    }

    /// `values` starts with that of `side`.
    fn describe(
        &self,
        side: usize,
        key: Value,
        field: Option<String>,
        mut values: [Value; 2],
    ) -> Difference {
        values.rotate_left(side);
        let ([recorded, replayed], table) = (values, self.shapes[RECORDED].def.name.clone());
        Difference { table, key, field, recorded, replayed }
    }
}
