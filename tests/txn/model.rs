//! A database too simple to be wrong: one call at a time, no indexes, and a copy to undo with.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use worldkeep_module::host::{
    Host, HostError, Invocation, Module, RowKey, Selection, SweepColumn, SweepKernel, SweepSlice,
};
use worldkeep_schema::{
    ColumnId, Data, IndexId, IndexKind, Layout, Reader, Schema, TableId, TableKind, Timestamp, Type,
};

use crate::world::Call;

/// The encoding of each leaf.
type Row = Rc<Vec<Vec<u8>>>;

pub struct Model {
    schema: Schema,
    layouts: Vec<Layout>,
    /// Rows under numbers that mean nothing.
    tables: Vec<Rc<BTreeMap<u64, Row>>>,
    inserts: u64,
    pub events: Vec<Vec<u8>>,
}

#[repr(align(64))]
struct Aligned([u8; 16]);

/// The types that the random calls put in ordered indexes.
fn integer(ty: &Type, bytes: &[u8]) -> i64 {
    match ty {
        Type::U8 => bytes[0].into(),
        Type::I16 => i16::from_bytes(bytes).unwrap().into(),
        Type::U32 => u32::from_bytes(bytes).unwrap().into(),
        other => panic!("the model does not sort {other}"),
    }
}

impl Model {
    pub fn new(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            layouts: schema.tables.iter().map(Layout::of).collect(),
            tables: schema.tables.iter().map(|_| Rc::default()).collect(),
            inserts: 0,
            events: Vec::new(),
        }
    }

    pub fn run(&mut self, module: &dyn Module, call: &Call) -> Result<(), String> {
        let Call(reducer, sender, ref args) = *call;
        let reducer = self.schema.reducer_id(reducer).unwrap();
        let call = Invocation {
            reducer,
            args,
            sender,
            connection: Default::default(),
            time: Timestamp(0),
            seed: 0,
        };
        let (tables, events) = (self.tables.clone(), self.events.len());
        let result = catch_unwind(AssertUnwindSafe(|| module.call(&call, self)));
        let result = result.unwrap_or_else(|panic| {
            Err(format!("the reducer panicked: {}", panic.downcast_ref::<&str>().unwrap()))
        });
        if result.is_err() {
            self.tables = tables;
            self.events.truncate(events);
        }
        result
    }

    pub fn sorted_rows(&self, table: &str) -> Vec<Vec<u8>> {
        let rows = &self.tables[self.schema.table_id(table).unwrap().index()];
        let mut rows: Vec<_> = rows.values().map(|row| row.concat()).collect();
        rows.sort();
        rows
    }

    fn rows_mut(&mut self, table: TableId) -> &mut BTreeMap<u64, Row> {
        Rc::make_mut(&mut self.tables[table.index()])
    }

    fn split(&self, table: TableId, bytes: &[u8]) -> Row {
        let (mut reader, leaves) = (Reader::new(bytes), &self.layouts[table.index()].leaves);
        Rc::new(leaves.iter().map(|leaf| leaf.ty.take(&mut reader).unwrap().to_vec()).collect())
    }

    fn key_leaves(&self, table: TableId, index: IndexId) -> Vec<usize> {
        let columns = &self.schema.tables[table.index()].indexes[index.index()].columns;
        let layout = &self.layouts[table.index()];
        columns.iter().flat_map(|column| layout.columns[column.index()].clone()).collect()
    }

    fn key_of(&self, table: TableId, index: IndexId, row: &Row) -> Vec<u8> {
        self.key_leaves(table, index).iter().flat_map(|&leaf| row[leaf].clone()).collect()
    }

    fn find(&self, RowKey { table, index, key }: RowKey<'_>) -> Option<(u64, Row)> {
        let leaves = self.key_leaves(table, index);
        let has_key = |row: &Row| leaves.iter().flat_map(|&leaf| &row[leaf]).eq(key);
        let found = self.tables[table.index()].iter().find(|(_, row)| has_key(row));
        found.map(|(&number, row)| (number, row.clone()))
    }

    /// Adds or replaces a row, unless that would repeat a unique key or change a primary one.
    fn put(&mut self, table: TableId, number: u64, row: Row) -> Result<bool, HostError> {
        for (at, def) in self.schema.tables[table.index()].indexes.iter().enumerate() {
            let index = IndexId(at as u16);
            let key = &self.key_of(table, index, &row);
            let holder = || self.find(RowKey { table, index, key }).map(|found| found.0);
            let allowed = match def.kind {
                IndexKind::Ordered => true,
                IndexKind::Primary if self.tables[table.index()].contains_key(&number) => {
                    holder() == Some(number)
                }
                _ => holder().is_none_or(|holder| holder == number),
            };
            if !allowed {
                return Err(HostError("refused".into()));
            }
        }
        self.rows_mut(table).insert(number, row);
        Ok(true)
    }

    fn matching(&self, table: TableId, selection: Selection<'_>, limit: u32) -> Vec<u64> {
        let layout = &self.layouts[table.index()];
        let mut rows: Vec<_> = self.tables[table.index()].iter().collect();
        match selection {
            Selection::All => {}
            Selection::Equal(wanted) => rows.retain(|(_, row)| row.concat() == wanted),
            Selection::Range { index, lower, upper, descending } => {
                let leaves = self.key_leaves(table, index);
                let ty = |leaf: usize| &layout.leaves[leaf].ty;
                let key = |row: &Row| -> Vec<i64> {
                    leaves.iter().map(|&leaf| integer(ty(leaf), &row[leaf])).collect()
                };
                let compare = |row: &Row, bound: &[u8]| {
                    let mut reader = Reader::new(bound);
                    let orders = leaves.iter().map_while(|&leaf| {
                        let bound = integer(ty(leaf), ty(leaf).take(&mut reader).ok()?);
                        Some(integer(ty(leaf), &row[leaf]).cmp(&bound))
                    });
                    orders.fold(Ordering::Equal, Ordering::then)
                };
                let passes = |row, bound, side: Ordering| match bound {
                    Bound::Unbounded => true,
                    Bound::Included(bound) => compare(row, bound) != side.reverse(),
                    Bound::Excluded(bound) => compare(row, bound) == side,
                };
                rows.retain(|&(_, row)| {
                    passes(row, lower, Ordering::Greater) && passes(row, upper, Ordering::Less)
                });
                rows.sort_by_cached_key(|(_, row)| key(row));
                if descending {
                    rows.reverse();
                }
            }
            Selection::Within(circle) | Selection::Nearest(circle) => {
                let grid = self.schema.tables[table.index()].grid.as_ref().unwrap();
                let grid = layout.grid(grid).unwrap();
                let distance = |row: &Row| {
                    let dx = f32::from_bytes(&row[grid.x]).unwrap() - circle.x;
                    let dy = f32::from_bytes(&row[grid.y]).unwrap() - circle.y;
                    dx * dx + dy * dy
                };
                rows.retain(|(_, row)| {
                    grid.space.map_or(0, |leaf| row[leaf][0].into()) == circle.space
                        && distance(row) <= circle.radius * circle.radius
                });
                rows.sort_by(|a, b| distance(a.1).total_cmp(&distance(b.1)));
            }
        }
        rows.into_iter().take(limit as usize).map(|(&number, _)| number).collect()
    }
}

impl Host for Model {
    fn get(
        &mut self,
        key: RowKey<'_>,
        column: Option<ColumnId>,
        out: &mut Vec<u8>,
    ) -> Result<bool, HostError> {
        let Some((_, row)) = self.find(key) else { return Ok(false) };
        let columns = &self.layouts[key.table.index()].columns;
        out.extend(row[column.map_or(0..row.len(), |at| columns[at.index()].clone())].concat());
        Ok(true)
    }

    fn insert(&mut self, table: TableId, row: &mut [u8]) -> Result<(), HostError> {
        if self.schema.tables[table.index()].kind == TableKind::Event {
            self.events.push(row.to_vec());
            return Ok(());
        }
        self.inserts += 1;
        self.put(table, self.inserts, self.split(table, row)).map(drop)
    }

    fn update(&mut self, table: TableId, index: IndexId, row: &[u8]) -> Result<bool, HostError> {
        let row = self.split(table, row);
        let found = self.find(RowKey { table, index, key: &self.key_of(table, index, &row) });
        found.map_or(Ok(false), |(number, _)| self.put(table, number, row))
    }

    fn set(&mut self, key: RowKey<'_>, column: ColumnId, value: &[u8]) -> Result<bool, HostError> {
        let Some((number, row)) = self.find(key) else { return Ok(false) };
        let leaves = &self.layouts[key.table.index()].columns[column.index()];
        let row = [&row[..leaves.start].concat(), value, &row[leaves.end..].concat()].concat();
        self.put(key.table, number, self.split(key.table, &row))
    }

    fn delete(&mut self, key: RowKey<'_>) -> Result<bool, HostError> {
        Ok(self.find(key).and_then(|found| self.rows_mut(key.table).remove(&found.0)).is_some())
    }

    fn select(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let numbers = self.matching(table, selection, limit);
        out.extend(numbers.iter().flat_map(|number| self.tables[table.index()][number].concat()));
        Ok(numbers.len() as u32)
    }

    fn delete_where(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
    ) -> Result<u32, HostError> {
        let numbers = self.matching(table, selection, limit);
        self.rows_mut(table).retain(|number, _| !numbers.contains(number));
        Ok(numbers.len() as u32)
    }

    fn count(&mut self, table: TableId) -> Result<u32, HostError> {
        Ok(self.tables[table.index()].len() as u32)
    }

    /// Gives the kernel one row at a time.
    fn sweep(
        &mut self,
        table: TableId,
        columns: &[SweepColumn],
        kernel: &SweepKernel<'_>,
    ) -> Result<(), HostError> {
        for row in self.rows_mut(table).values_mut().map(Rc::make_mut) {
            let mut cells: Vec<_> = columns.iter().map(|_| Aligned([0; 16])).collect();
            let mut slices = Vec::new();
            for (cell, column) in cells.iter_mut().zip(columns) {
                let value = &row[usize::from(column.leaf)];
                let bytes = &mut cell.0[..value.len()];
                bytes.copy_from_slice(value);
                slices.push(SweepSlice::Write(bytes));
            }
            kernel(&mut slices);
            for (cell, column) in cells.iter().zip(columns) {
                let value = &mut row[usize::from(column.leaf)];
                *value = cell.0[..value.len()].to_vec();
            }
        }
        Ok(())
    }
}
