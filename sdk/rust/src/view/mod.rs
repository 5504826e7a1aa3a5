//! The local copy of one subscription.
//!
//! Latest-class values change many times a second, so they are kept apart from the rows, and are
//! put into a row only when it is read.

mod definitions;
mod result;

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use worldkeep_net::wire::{AREA_LANES_MAX, Block, Lane};
use worldkeep_schema::{Data, DecodeError, Layout, Reader, TableDef, put_bytes};

pub(crate) use self::result::Columns;
use crate::latest::LatestValues;
use crate::reading::Readings;
use crate::{Change, Error, Handle};

/// The rows of one subscription, grouped into entities. Each row of a table or of a SQL
/// result is an entity.
#[derive(Debug)]
pub struct View {
    tables: Vec<TableDef>,
    layouts: Vec<Layout>,
    lanes: Vec<Lane>,
    places: HashMap<Handle, u32>,
    /// For each entity: its handle, and a length and a row for each table.
    entities: Vec<(Handle, Box<[u8]>)>,
    pub(crate) latest: LatestValues,
    readings: Readings,
    pub(crate) result: Columns,
    pub(crate) is_ready: bool,
    /// How many times the server has opened it.
    pub(crate) openings: u32,
}

/// One entity of a view.
#[derive(Debug, Clone, Copy)]
pub struct Entity<'a> {
    view: &'a View,
    place: usize,
}

impl Entity<'_> {
    /// The name that events give it.
    pub fn handle(self) -> Handle {
        self.view.entities[self.place].0
    }

    /// Its row in a table, if it has one, as a struct with some of its columns or a tuple of the
    /// first ones.
    pub fn row<T: Data + 'static>(self, table: &str) -> Result<Option<T>, Error> {
        let (view, at) = (self.view, self.view.table_position(table)?);
        self.row_bytes(table)?
            .map(|row| view.readings.read((at, &view.tables[at]), &row))
            .transpose()
    }

    /// Its encoded row in a table, if it has one.
    pub fn row_bytes(self, table: &str) -> Result<Option<Vec<u8>>, Error> {
        self.row_at(self.view.table_position(table)?)
    }

    pub(crate) fn row_at(self, table: usize) -> Result<Option<Vec<u8>>, Error> {
        let Self { view, place } = self;
        let stored = nth_row(&view.entities[place].1, table)?;
        if stored.is_empty() {
            return Ok(None);
        }
        let mut row = stored.to_vec();
        view.visit_lanes(table, stored, |lane, range| {
            let bits = view.latest.get(self.handle())[lane].to_le_bytes();
            row[range.clone()].copy_from_slice(&bits[..range.len()]);
        })?;
        Ok(Some(row))
    }
}

fn nth_row(rows: &[u8], table: usize) -> Result<&[u8], DecodeError> {
    let mut reader = Reader::new(rows);
    (0..table).try_for_each(|_| reader.bytes().map(drop))?;
    reader.bytes()
}

impl View {
    /// Whether all the first rows are there. An area fills over several ticks, nearest first.
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// The definitions of its tables.
    pub fn tables(&self) -> &[TableDef] {
        &self.tables
    }

    /// The number of entities.
    pub fn len(&self) -> usize {
        self.entities.len()
    }

    /// Whether there are no entities.
    pub fn is_empty(&self) -> bool {
        self.entities.is_empty()
    }

    /// Every entity, in no set order.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        (0..self.len()).map(|place| Entity { view: self, place })
    }

    /// One entity.
    pub fn entity(&self, handle: Handle) -> Option<Entity<'_>> {
        self.places.get(&handle).map(|&place| Entity { view: self, place: place as usize })
    }

    /// Every row of one table, in no set order.
    pub fn rows<T: Data + 'static>(&self, table: &str) -> Result<Vec<T>, Error> {
        self.table_position(table)?;
        self.entities().filter_map(|entity| entity.row(table).transpose()).collect()
    }

    /// Reads the row of an [`Event::Emitted`](crate::Event::Emitted).
    pub fn event<T: Data + 'static>(&self, row: &[u8]) -> Result<T, Error> {
        self.read_result(row)
    }

    pub(crate) fn new(tables_json: &str, openings: u32) -> Result<Self, DecodeError> {
        let tables = definitions::read(tables_json).filter(|tables| {
            !tables.is_empty() && tables.iter().all(|table| table.check().is_ok())
        });
        let tables = tables.ok_or(DecodeError::Invalid("table definitions"))?;
        let layouts: Vec<_> = tables.iter().map(Layout::of).collect();
        let lanes = Lane::of(&layouts);
        if lanes.len() > AREA_LANES_MAX {
            return Err(DecodeError::Invalid("area: too many latest values"));
        }
        let ((places, entities, readings), latest) =
            (Default::default(), LatestValues::new(lanes.len()));
        Ok(Self {
            result: Columns::of_tables(&tables),
            tables,
            layouts,
            lanes,
            places,
            entities,
            latest,
            readings,
            is_ready: false,
            openings,
        })
    }

    fn table_position(&self, name: &str) -> Result<usize, Error> {
        let position = self.tables.iter().position(|table| table.name == name);
        let was_named = |table: &TableDef| table.renamed_from.as_deref() == Some(name);
        let position = position.or_else(|| self.tables.iter().position(was_named));
        position.ok_or_else(|| Error::NoSuchTable(name.into()))
    }

    /// Checks a row, and visits each of its lanes with the place of its bytes.
    fn visit_lanes(
        &self,
        table: usize,
        row: &[u8],
        mut visit: impl FnMut(usize, std::ops::Range<usize>),
    ) -> Result<(), DecodeError> {
        let mut reader = Reader::new(row);
        let mut lanes = self.lanes.iter().enumerate().filter(|(_, l)| l.table == table).peekable();
        for (at, leaf) in self.layouts[table].leaves.iter().enumerate() {
            let start = row.len() - reader.rest().len();
            let width = leaf.ty.take(&mut reader)?.len();
            if let Some((lane, _)) = lanes.next_if(|(_, lane)| lane.leaf == at) {
                visit(lane, start..start + width);
            }
        }
        reader.finish()
    }

    pub(crate) fn put(
        &mut self,
        handle: Handle,
        rows: &[u8],
        tick: u32,
    ) -> Result<Change, DecodeError> {
        let mut latest = [0; AREA_LANES_MAX];
        let mut reader = Reader::new(rows);
        for table in 0..self.tables.len() {
            let row = reader.bytes()?;
            if !row.is_empty() {
                self.visit_lanes(table, row, |lane, range| {
                    let mut bits = [0; 4];
                    bits[..range.len()].copy_from_slice(&row[range]);
                    latest[lane] = u32::from_le_bytes(bits);
                })?;
            }
        }
        reader.finish()?;
        if !self.lanes.is_empty() {
            self.latest.put(handle, tick, &latest[..self.lanes.len()]);
        }
        match self.places.entry(handle) {
            Entry::Occupied(place) => {
                self.entities[*place.get() as usize].1 = rows.into();
                Ok(Change::Updated)
            }
            Entry::Vacant(place) => {
                place.insert(self.entities.len() as u32);
                self.entities.push((handle, rows.into()));
                Ok(Change::Entered)
            }
        }
    }

    /// `changes` is in leaf order.
    pub(crate) fn patch(
        &mut self,
        handle: Handle,
        table: usize,
        changes: &[u8],
    ) -> Result<(), DecodeError> {
        let place = *self.places.get(&handle).ok_or(DecodeError::Invalid("handle"))? as usize;
        let layout = self.layouts.get(table).ok_or(DecodeError::Invalid("table position"))?;
        let mut rows = Reader::new(&self.entities[place].1);
        let mut patched = Vec::with_capacity(rows.rest().len());
        (0..table).try_for_each(|_| rows.bytes().map(|row| put_bytes(&mut patched, row)))?;

        let (mut old, mut changes) = (Reader::new(rows.bytes()?), Reader::new(changes));
        let mut row = Vec::with_capacity(old.rest().len());
        let mut next = changes.number::<usize>().ok();
        for (at, leaf) in layout.leaves.iter().enumerate() {
            let mut value = leaf.ty.take(&mut old)?;
            if next == Some(at) {
                value = leaf.ty.take(&mut changes)?;
                next = changes.number().ok();
            }
            row.extend_from_slice(value);
        }
        if next.is_some() {
            return Err(DecodeError::Invalid("column in a patch"));
        }
        put_bytes(&mut patched, &row);
        patched.extend_from_slice(rows.rest());
        self.entities[place].1 = patched.into();
        Ok(())
    }

    pub(crate) fn remove(&mut self, handle: Handle) -> bool {
        let Some(place) = self.places.remove(&handle) else { return false };
        self.entities.swap_remove(place as usize);
        self.latest.remove(handle);
        if let Some((moved, _)) = self.entities.get(place as usize) {
            self.places.insert(*moved, place);
        }
        true
    }

    #[inline]
    pub(crate) fn apply(
        &mut self,
        block: &Block,
        tick: u32,
        changed: Option<impl FnMut(Handle)>,
    ) -> Result<(), DecodeError> {
        self.latest.apply((block, tick), &self.lanes, changed)
    }
}
