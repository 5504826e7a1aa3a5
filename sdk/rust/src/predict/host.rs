//! The cache as a reducer's database. It answers as the server would, or makes the call wait.
//!
//! A reducer can pass over an error, so the reason to wait is kept here, whatever it returns.

use std::rc::Rc;

use worldkeep_module::host::{Host, HostError, RowKey, Selection, SweepColumn, SweepKernel};
use worldkeep_schema::{
    ColumnId, DecodeError, Duration, Identity, IndexId, IndexKind, ReducerId, TableDef, TableId,
    TableKind, TimerId, Timestamp,
};

use super::proof::{Feeds, Proofs, distance_squared, point};
use super::{Bound, Linked, Wait, Writes};
use crate::cache::{Cache, RowId, Store, Stored};

type Answer<T> = Result<T, HostError>;

pub(super) struct Overlay<'a> {
    linked: &'a Linked,
    cache: &'a mut Cache,
    feeds: &'a Feeds,
    sender: Identity,
    writes: Writes,
    wait: Option<Wait>,
}

/// A table that the call may use.
#[derive(Clone, Copy)]
struct Open<'a> {
    id: usize,
    def: &'a TableDef,
    bound: &'a Bound,
}

impl Open<'_> {
    fn index(self, id: IndexId) -> Answer<usize> {
        self.bound.indexes.get(id.index()).copied().ok_or_else(|| refusal("there is no such index"))
    }
}

fn refusal(reason: &str) -> HostError {
    HostError(reason.into())
}

fn malformed(error: DecodeError) -> HostError {
    refusal(&error.to_string())
}

impl<'a> Overlay<'a> {
    pub fn new(
        linked: &'a Linked,
        cache: &'a mut Cache,
        feeds: &'a Feeds,
        sender: Identity,
    ) -> Self {
        Self { linked, cache, feeds, sender, writes: Writes::new(), wait: None }
    }

    /// Puts the cache back, and returns the rows that the call changed.
    pub fn undo(mut self) -> Result<Writes, Wait> {
        for ((table, id), (old, _)) in &self.writes {
            let bound = self.linked.tables[*table].as_ref().expect("it was written to");
            self.cache.stores[bound.table].show(id, old.clone());
        }
        self.writes.retain(|_, (old, new)| {
            old.as_ref().map(|row| &row.bytes) != new.as_ref().map(|row| &row.bytes)
        });
        self.wait.map_or(Ok(self.writes), Err)
    }

    fn wait<T>(&mut self, reason: impl Into<Wait>) -> Answer<T> {
        Err(refusal(self.wait.get_or_insert(reason.into())))
    }

    fn def(&self, table: TableId) -> Answer<&'a TableDef> {
        let tables = &self.linked.module.schema().tables;
        tables.get(table.index()).ok_or_else(|| refusal("there is no such table"))
    }

    fn open(&mut self, table: TableId) -> Answer<Open<'a>> {
        let (id, def) = (table.index(), self.def(table)?);
        match &self.linked.tables[id] {
            _ if !def.public => self.wait(format!("it uses the private table `{}`", def.name)),
            Some(bound) if self.cache.stores[bound.table].is_as_generated => {
                Ok(Open { id, def, bound })
            }
            _ => self.wait(format!(
                "the table `{}` differs between the module, the generated code and the world",
                def.name
            )),
        }
    }

    fn store(&self, table: Open<'_>) -> &Store {
        &self.cache.stores[table.bound.table]
    }

    fn require(&mut self, table: Open<'_>, proof: impl FnOnce(&Proofs<'_>) -> bool) -> Answer<()> {
        let (feeds, cache, sender) = (self.feeds, &*self.cache, self.sender);
        match proof(&Proofs { feeds, cache, bound: table.bound, sender }) {
            true => Ok(()),
            false => self.wait(format!(
                "it depends on rows of `{}` that no ready subscription covers",
                table.def.name
            )),
        }
    }

    fn find(&mut self, table: Open<'_>, index: usize, key: Vec<u8>) -> Answer<Option<Rc<Stored>>> {
        let row = self.store(table).matching(index, key.clone()).next().cloned();
        let is_deleted = self.store(table).shape.primary() == Some(index)
            && self.writes.contains_key(&(table.id, key[..].into()));
        if row.is_none() && !is_deleted {
            self.require(table, |proofs| proofs.knows_key(index, &key))?;
        }
        Ok(row)
    }

    fn find_by(&mut self, row: RowKey<'_>) -> Answer<Option<(Open<'a>, Rc<Stored>)>> {
        let table = self.open(row.table)?;
        let index = table.index(row.index)?;
        let key = self.store(table).shape.key_from(index, row.key).map_err(malformed)?;
        Ok(self.find(table, index, key)?.map(|row| (table, row)))
    }

    fn column(
        &self,
        table: Open<'_>,
        id: ColumnId,
        row: &Stored,
    ) -> Answer<std::ops::Range<usize>> {
        match id.index() < table.def.columns.len() {
            true => Ok(self.store(table).shape.column(id.index(), row)),
            false => Err(refusal("there is no such column")),
        }
    }

    fn write(&mut self, table: Open<'_>, id: RowId, row: Option<Rc<Stored>>) {
        let old = self.cache.stores[table.bound.table].show(&id, row.clone());
        self.writes.entry((table.id, id)).or_insert((old, None)).1 = row;
    }

    fn remove(&mut self, table: Open<'_>, row: &Stored) {
        self.write(table, self.store(table).shape.id_of(row), None);
    }

    /// Adds or replaces a row, if it takes no other's unique key.
    fn put(&mut self, table: Open<'_>, old: Option<&Stored>, new: Rc<Stored>) -> Answer<()> {
        for (def, &index) in table.def.indexes.iter().zip(&table.bound.indexes) {
            let shape = &self.store(table).shape;
            let key = shape.key_of(index, &new);
            if def.kind == IndexKind::Ordered
                || old.is_some_and(|old| shape.key_of(index, old) == key)
            {
                continue;
            }
            if old.is_some() && def.kind == IndexKind::Primary {
                return Err(refusal("a primary key cannot be changed"));
            }
            if self.find(table, index, key)?.is_some() {
                let (table, index) = (&table.def.name, &def.name);
                return Err(refusal(&format!("`{table}` already has a row with that `{index}`")));
            }
        }
        let id = self.store(table).shape.id_of(&new);
        if self.store(table).shape.primary().is_none() {
            self.require(table, |proofs| proofs.has_every_row())?;
            old.into_iter().for_each(|old| self.remove(table, old));
            if self.store(table).shown(&id).is_some() {
                return self.wait(format!("it makes two equal rows in `{}`", table.def.name));
            }
        }
        self.write(table, id, Some(new));
        Ok(())
    }

    fn read(&self, table: Open<'_>, row: Vec<u8>) -> Answer<Rc<Stored>> {
        self.store(table).shape.read(row).map_err(malformed)
    }

    fn rows(
        &mut self,
        table: Open<'_>,
        selection: Selection<'_>,
        limit: u32,
    ) -> Answer<Vec<Rc<Stored>>> {
        self.require(table, |proofs| match selection {
            Selection::Within(circle) | Selection::Nearest(circle) => proofs.knows_circle(circle),
            _ => proofs.has_every_row(),
        })?;
        let store = self.store(table);
        let rows: Box<dyn Iterator<Item = &Rc<Stored>>> = match selection {
            Selection::All => Box::new(store.rows()),
            Selection::Equal(bytes) => {
                Box::new(store.rows().filter(move |row| *row.bytes == *bytes))
            }
            Selection::Range { index, lower, upper, descending } => {
                let index = table.index(index)?;
                let [lower, upper] = [lower, upper].map(|bound| {
                    use std::ops::Bound::{Excluded, Included, Unbounded};
                    match bound {
                        Included(values) => store.shape.key_from(index, values).map(Included),
                        Excluded(values) => store.shape.key_from(index, values).map(Excluded),
                        Unbounded => Ok(Unbounded),
                    }
                });
                let rows =
                    store.range(index, (lower.map_err(malformed)?, upper.map_err(malformed)?));
                if descending { Box::new(rows.rev()) } else { Box::new(rows) }
            }
            Selection::Within(circle) | Selection::Nearest(circle) => {
                let grid = table.bound.grid.ok_or_else(|| refusal("the table has no grid"))?;
                let inside = store.rows().filter_map(|row| {
                    let squared = distance_squared(point(&store.shape, grid, row), circle)?;
                    let radius = circle.radius;
                    (radius >= 0.0 && squared <= radius * radius).then_some((squared, row))
                });
                let mut inside: Vec<_> = inside.collect();
                if matches!(selection, Selection::Nearest(_)) {
                    inside.sort_by(|a, b| a.0.total_cmp(&b.0));
                }
                Box::new(inside.into_iter().map(|(_, row)| row))
            }
        };
        Ok(rows.take(limit as usize).cloned().collect())
    }
}

impl Host for Overlay<'_> {
    fn get(
        &mut self,
        row: RowKey<'_>,
        column: Option<ColumnId>,
        out: &mut Vec<u8>,
    ) -> Answer<bool> {
        let Some((table, row)) = self.find_by(row)? else { return Ok(false) };
        let part = column.map_or(Ok(0..row.bytes.len()), |id| self.column(table, id, &row))?;
        out.extend_from_slice(&row.bytes[part]);
        Ok(true)
    }

    fn insert(&mut self, table: TableId, row: &mut [u8]) -> Answer<()> {
        if self.def(table)?.kind == TableKind::Event {
            return Ok(());
        }
        let table = self.open(table)?;
        let new = self.read(table, row.into())?;
        let shape = &self.store(table).shape;
        let is_zero = |at| new.bytes[shape.column(at, &new)].iter().all(|&byte| byte == 0);
        if table.def.columns.iter().enumerate().any(|(at, it)| it.auto_increment && is_zero(at)) {
            return self.wait("it draws an auto-increment number");
        }
        self.put(table, None, new)
    }

    fn update(&mut self, table: TableId, index: IndexId, row: &[u8]) -> Answer<bool> {
        let table = self.open(table)?;
        let (index, new) = (table.index(index)?, self.read(table, row.into())?);
        let key = self.store(table).shape.key_of(index, &new);
        let Some(old) = self.find(table, index, key)? else { return Ok(false) };
        self.put(table, Some(&old), new).map(|()| true)
    }

    fn set(&mut self, row: RowKey<'_>, column: ColumnId, value: &[u8]) -> Answer<bool> {
        let Some((table, old)) = self.find_by(row)? else { return Ok(false) };
        let part = self.column(table, column, &old)?;
        let new =
            self.read(table, [&old.bytes[..part.start], value, &old.bytes[part.end..]].concat())?;
        self.put(table, Some(&old), new).map(|()| true)
    }

    fn delete(&mut self, row: RowKey<'_>) -> Answer<bool> {
        Ok(self.find_by(row)?.map(|(table, row)| self.remove(table, &row)).is_some())
    }

    fn select(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Answer<u32> {
        let table = self.open(table)?;
        let rows = self.rows(table, selection, limit)?;
        rows.iter().for_each(|row| out.extend_from_slice(&row.bytes));
        Ok(rows.len() as u32)
    }

    fn delete_where(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
    ) -> Answer<u32> {
        let table = self.open(table)?;
        let rows = self.rows(table, selection, limit)?;
        rows.iter().for_each(|row| self.remove(table, row));
        Ok(rows.len() as u32)
    }

    fn count(&mut self, table: TableId) -> Answer<u32> {
        let table = self.open(table)?;
        self.require(table, |proofs| proofs.has_every_row())?;
        Ok(self.store(table).rows().len() as u32)
    }

    fn sweep(&mut self, _: TableId, _: &[SweepColumn], _: &SweepKernel<'_>) -> Answer<()> {
        self.wait("it sweeps")
    }

    fn schedule(
        &mut self,
        _: ReducerId,
        _: &[u8],
        _: Timestamp,
        _: Option<Duration>,
    ) -> Answer<TimerId> {
        self.wait("it sets a timer")
    }

    fn cancel(&mut self, _: TimerId) -> Answer<bool> {
        self.wait("it cancels a timer")
    }
}
