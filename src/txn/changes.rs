//! What a logged transaction did, for people: the call behind it, and the rows that it changed.
//!
//! Rows are worked out from the effects and the world before them, with nothing copied or decoded.
//! Only the net result counts: a row that ends as it began has not changed, and one that is deleted
//! and inserted again under its primary key is updated.

use foldhash::HashMap;
use serde_json::Value;
use smallvec::SmallVec;
use triomphe::Arc;
use worldkeep_schema::{
    Field, Reader, ReducerDef, ReducerId, Schema, TableDef, TableId, Timestamp, Trigger, TxnId,
    Type, json,
};

use super::effects::{self, Effect};
use super::{Act, Cause, Entry, Origin};
use crate::limits::PAGE_ROWS;
use crate::store::{Key, Parts, Row, RowId, Shape, Table, Version};

/// A transaction as people would name it. It borrows nothing, and decodes nothing until asked.
#[derive(Clone)]
#[non_exhaustive]
pub struct Description {
    /// Its number.
    pub txn: TxnId,
    /// Its time on the world's clock.
    pub time: Timestamp,
    /// `call`, `tick`, `timer`, `connect`, `disconnect`, `sql`, `publish`, `rollback` or `load`.
    pub cause: &'static str,
    /// Who called. A publish or a load has no caller.
    pub origin: Option<Origin>,
    /// A publish's module, a load's reason, or a statement's text.
    pub detail: Option<String>,
    reducer: Option<ReducerId>,
    pub(crate) args: Vec<u8>,
    schema: Arc<Schema>,
}

impl Description {
    /// The reducer, as it was declared at the time.
    pub fn reducer(&self) -> Option<&ReducerDef> {
        self.schema.reducers.get(self.reducer?.index())
    }

    /// The arguments as an object, by name; null if no reducer ran.
    pub fn arguments(&self) -> Value {
        let reader = &mut Reader::new(&self.args);
        let named = |Field { name, ty }: &Field| (name.clone(), next_json(ty, reader));
        self.reducer()
            .map_or(Value::Null, |def| Value::Object(def.params.iter().map(named).collect()))
    }
}

pub(crate) fn next_json(ty: &Type, reader: &mut Reader<'_>) -> Value {
    json::decode(ty, reader).unwrap_or_default()
}

/// A row's values on one side of a change.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub(crate) shape: &'a Shape,
    pub(crate) leaves: &'a [&'a [u8]],
}

impl<'a> Values<'a> {
    /// The encoded value of one leaf.
    pub fn leaf(self, leaf: usize) -> &'a [u8] {
        self.leaves[leaf]
    }

    /// The row as an object, by column name.
    pub fn to_json(self) -> Value {
        row_json(&self.shape.def, &self.leaves.concat())
    }
}

pub(crate) fn row_json(def: &TableDef, row: &[u8]) -> Value {
    let reader = &mut Reader::new(row);
    Value::Object(def.columns.iter().map(|c| (c.name.clone(), next_json(&c.ty, reader))).collect())
}

/// One changed row. An insert has nothing before, and a delete nothing after.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Change<'a> {
    /// Its table, which may be the engine's `$timer` or `$connection`.
    pub table: TableId,
    /// The row before the transaction.
    pub before: Option<Values<'a>>,
    /// The row after it.
    pub after: Option<Values<'a>>,
}

/// How many rows of one table a transaction changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangeCount {
    /// The table.
    pub table: TableId,
    /// New rows.
    pub inserted: u64,
    /// Rows with other values.
    pub updated: u64,
    /// Rows that are gone.
    pub deleted: u64,
}

/// The rows that one call changed.
#[derive(Clone, Copy)]
pub struct Changes<'a> {
    pub(super) before: &'a Version,
    effects: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Names the transaction. `before` is the world before it; for a call, the one after will do.
    pub fn describe(&self, before: &Version) -> Description {
        let (cause, call, detail) = match self.act {
            Act::Publish { module, is_rollback: true } => ("rollback", None, Some(module)),
            Act::Publish { module, .. } => ("publish", None, Some(module)),
            Act::Load { reason } => ("load", None, Some(reason)),
            Act::Call(call) => {
                let def = call.reducer.and_then(|id| before.schema().reducers.get(id.index()));
                let cause = match (call.origin.cause, def.map(|def| def.trigger)) {
                    (Cause::Request, Some(Trigger::Tick { .. })) => "tick",
                    (Cause::Request, None) => "sql",
                    (Cause::Request | Cause::Receipted(_), _) => "call",
                    (Cause::Timer(_), _) => "timer",
                    (Cause::Connect, _) => "connect",
                    (Cause::Disconnect, _) => "disconnect",
                };
                (cause, Some(call), str::from_utf8(call.args).ok().filter(|_| cause == "sql"))
            }
        };
        Description {
            txn: self.txn,
            time: self.time,
            cause,
            origin: call.map(|call| call.origin),
            detail: detail.map(String::from),
            reducer: call.and_then(|call| call.reducer),
            args: call.map_or(Vec::new(), |call| call.args.into()),
            schema: before.shared_schema().clone(),
        }
    }

    /// The rows that it changes in `before`, the world before it. `None` for a publish or a load,
    /// which change what the tables are.
    pub fn changes<'b>(&self, before: &'b Version) -> Option<Changes<'b>>
    where
        'a: 'b,
    {
        matches!(self.act, Act::Call(_)).then(|| Changes::new(before, self.body))
    }
}

/// Where an effect lands, and where it is. The pages of a chunk sort before its rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    table: TableId,
    chunk: usize,
    slot: Option<u16>,
    offset: usize,
    is_removal: bool,
}

impl<'a> Changes<'a> {
    pub(super) fn new(before: &'a Version, effects: &'a [u8]) -> Self {
        Self { before, effects }
    }

    /// Each effect with its offset. They were checked when the entry was read. A receipt is left
    /// out, since it tells nothing that the call's being there does not.
    pub(super) fn effects(self) -> impl Iterator<Item = (usize, TableId, Effect<'a>)> {
        let mut reader = Reader::new(self.effects);
        std::iter::from_fn(move || {
            let offset = self.effects.len() - reader.rest().len();
            let (table, effect) = effects::read(&mut reader, self.before).ok()??;
            Some((offset, table, effect))
        })
        .filter(move |effect| effect.1 != self.before.receipts_id())
    }

    /// For each write, its table and a bit for each index in which it moves a row that stays.
    /// A sweep costs one item for each page, not for each row.
    pub(crate) fn writes(self) -> impl Iterator<Item = (TableId, u64)> {
        self.effects().map(move |(_, table, effect)| match effect {
            Effect::Set(_, settings) => {
                let rows = self.before.at(table);
                (table, rows.indexes_reading(settings.iter(&rows.shape).map(|leaf| leaf.0)))
            }
            _ => (table, 0),
        })
    }

    /// The number of changed rows in each table that has any, in table order.
    pub fn counts(self) -> Vec<ChangeCount> {
        let mut counts: Vec<ChangeCount> = Vec::new();
        self.visit(|Change { table, before, after }| {
            if counts.last().is_none_or(|count| count.table != table) {
                counts.push(ChangeCount { table, inserted: 0, updated: 0, deleted: 0 });
            }
            let count = counts.last_mut().expect("the table has a count");
            match (before, after) {
                (None, _) => count.inserted += 1,
                (_, None) => count.deleted += 1,
                _ => count.updated += 1,
            }
        });
        counts
    }

    /// Visits each changed row, table by table, with a table's deletes last.
    pub fn visit(self, mut visit: impl FnMut(Change<'_>)) {
        let place = |(offset, table, effect): (_, _, Effect<'_>)| {
            let slot = match effect {
                Effect::Insert(id, _) | Effect::Remove(id) | Effect::Set(id, _) => Some(id.slot()),
                Effect::Page { .. } => None,
            };
            let (slot, is_removal) =
                (slot.map(|at| at as u16), matches!(effect, Effect::Remove(_)));
            Place { table, chunk: effect.chunk(), slot, offset, is_removal }
        };
        let mut places: SmallVec<[Place; 8]> = self.effects().map(place).collect();
        places.sort_unstable();
        for places in places.chunk_by(|a, b| a.table == b.table) {
            self.visit_table(places, &mut visit);
        }
    }

    fn visit_table(self, places: &[Place], visit: &mut impl FnMut(Change<'_>)) {
        let (id, table) = (places[0].table, self.before.at(places[0].table));
        let shape = &*table.shape;
        let mut report = |before: Option<Row<'_>>, after: Option<&[&[u8]]>| {
            let before = before.map(|row| leaves_of(shape, row));
            if before.as_deref() != after {
                let before = before.as_deref().map(|leaves| Values { shape, leaves });
                visit(Change {
                    table: id,
                    before,
                    after: after.map(|leaves| Values { shape, leaves }),
                });
            }
        };
        let mut removed = Removed::gather(table, places);
        for places in places.chunk_by(|a, b| a.chunk == b.chunk) {
            let (pages, mut rows) = places.split_at(places.partition_point(|p| p.slot.is_none()));
            let mut next = if pages.is_empty() { rows[0].slot } else { Some(0) };
            let pages: Vec<_> = pages.iter().map(|page| (page.offset, self.read(page))).collect();
            while let Some(slot) = next {
                let (own, later) = rows.split_at(rows.partition_point(|p| p.slot == next));
                let old = table.row(RowId::new(places[0].chunk, slot.into()));
                if let Some(new) = self.final_values(shape, (old, slot.into()), own, &pages) {
                    let stays = old.filter(|_| !own.iter().any(|place| place.is_removal));
                    report(stays.or_else(|| removed.take(shape, &new)), Some(&new));
                }
                rows = later;
                next = match pages.is_empty() {
                    true => rows.first().and_then(|place| place.slot),
                    false => Some(slot + 1).filter(|&next| usize::from(next) < PAGE_ROWS),
                };
            }
        }
        removed.rows.into_iter().flatten().for_each(|row| report(Some(row), None));
    }

    fn read(self, place: &Place) -> Effect<'a> {
        let read = effects::read(&mut Reader::new(&self.effects[place.offset..]), self.before);
        read.ok().flatten().expect("this effect has been read before").1
    }

    /// What a slot holds after its own effects and its chunk's pages, taken in the log's order.
    fn final_values(
        self,
        shape: &Shape,
        (old, slot): (Option<Row<'a>>, usize),
        own: &[Place],
        pages: &[(usize, Effect<'a>)],
    ) -> Option<Parts<'a>> {
        let mut row = old.map(|row| leaves_of(shape, row));
        let (mut own, mut pages) = (own.iter().peekable(), pages.iter().peekable());
        loop {
            let until = own.peek().map_or(usize::MAX, |place| place.offset);
            while let Some((_, page)) = pages.next_if(|page| page.0 < until) {
                if let (Some(row), &Effect::Page { leaf, bytes, .. }) = (&mut row, page)
                    && let Some(width) =
                        shape.layout.leaves.get(leaf).and_then(|l| l.ty.plain_width())
                    && let Some(value) = bytes.get(slot * width..(slot + 1) * width)
                {
                    row[leaf] = value;
                }
            }
            let Some(place) = own.next() else { return row };
            match (self.read(place), &mut row) {
                (Effect::Insert(_, new), _) => row = Some(shape.values(new).collect()),
                (Effect::Set(_, set), Some(row)) => set.iter(shape).for_each(|l| row[l.0] = l.1),
                _ => row = None,
            }
        }
    }
}

pub(crate) fn leaves_of<'a>(shape: &Shape, row: Row<'a>) -> Parts<'a> {
    (0..shape.layout.leaves.len()).map(|leaf| row.leaf(leaf)).collect()
}

/// The rows that were there before a call and that it removed, unless their keys have come back.
struct Removed<'a> {
    rows: Vec<Option<Row<'a>>>,
    by_key: HashMap<Key, usize>,
}

impl<'a> Removed<'a> {
    fn gather(table: &'a Table, places: &[Place]) -> Self {
        let removals = places.iter().filter(|place| place.is_removal);
        let mut ids: Vec<_> = removals
            .filter_map(|place| Some(RowId::new(place.chunk, place.slot?.into())))
            .collect();
        ids.dedup();
        let rows: Vec<_> = ids.into_iter().map(|id| table.row(id)).collect();
        let keyed = |(at, row): (usize, &Option<Row<'_>>)| {
            Some((table.key_of(table.shape.primary?, (*row)?), at))
        };
        Self { by_key: rows.iter().enumerate().filter_map(keyed).collect(), rows }
    }

    fn take(&mut self, shape: &Shape, new: &[&[u8]]) -> Option<Row<'a>> {
        let primary = shape.primary.filter(|_| !self.by_key.is_empty())?;
        self.rows[*self.by_key.get(&shape.key(primary, |leaf| new[leaf]))?].take()
    }
}
