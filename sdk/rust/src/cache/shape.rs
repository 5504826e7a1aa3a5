//! A table as the generated code knows it, and rows in that form.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::rc::Rc;

use worldkeep_schema::{
    ColumnDef, ColumnId, DecodeError, IndexDef, Layout, Reader, TableDef, TableKind, Type, key,
};

use crate::reading::fields_of;
use crate::{EventRow, Row, TableRow};

/// Bytes that tell a row from the others, and sort as its primary key does.
pub(crate) type RowId = Rc<[u8]>;

/// A row, both encoded and as its Rust type. The bytes are always valid.
#[derive(Debug)]
pub(crate) struct Stored<V: ?Sized = dyn Any> {
    pub bytes: Box<[u8]>,
    value: V,
}

impl Stored {
    pub fn value<T: Row>(&self) -> &T {
        self.value.downcast_ref().expect("a table holds rows of its own type")
    }
}

/// The columns and indexes of one generated row type.
#[derive(Debug)]
pub struct Shape {
    pub(crate) def: TableDef,
    pub(crate) layout: Layout,
    pub(crate) rust_type: TypeId,
    read: fn(Vec<u8>) -> Result<Rc<Stored>, DecodeError>,
}

impl Shape {
    /// That of a table whose rows are kept.
    pub fn of_table<T: TableRow>() -> Self {
        Self::of::<T>(TableKind::Durable)
    }

    /// That of an event table.
    pub fn of_event<T: EventRow>() -> Self {
        Self::of::<T>(TableKind::Event)
    }

    fn of<T: Row>(kind: TableKind) -> Self {
        let columns: Vec<_> = fields_of::<T>()
            .into_iter()
            .map(|field| ColumnDef::new(&field.name, field.ty))
            .collect();
        let id = |name: &&str| {
            let at = columns.iter().position(|column| column.name == *name);
            ColumnId(at.expect("a generated index names columns of its table") as u16)
        };
        let indexes = T::INDEXES.iter().map(|&(name, kind, names)| IndexDef {
            name: name.into(),
            kind,
            columns: names.iter().map(id).collect(),
        });
        let (name, indexes) = (T::TABLE.into(), indexes.collect());
        let def = TableDef { name, kind, columns, indexes, ..TableDef::default() };
        let read = |bytes: Vec<u8>| {
            let value = T::from_bytes(&bytes)?;
            Ok(Rc::new(Stored { bytes: bytes.into(), value }) as Rc<Stored>)
        };
        Self { layout: Layout::of(&def), def, rust_type: TypeId::of::<T>(), read }
    }

    pub(crate) fn read(&self, bytes: Vec<u8>) -> Result<Rc<Stored>, DecodeError> {
        (self.read)(bytes)
    }

    /// Whether another definition has the same name and columns.
    pub(crate) fn matches(&self, other: &TableDef) -> bool {
        fn columns(def: &TableDef) -> impl Iterator<Item = (&String, &Type)> {
            def.columns.iter().map(|column| (&column.name, &column.ty))
        }
        self.def.name == other.name && columns(&self.def).eq(columns(other))
    }

    pub(crate) fn primary(&self) -> Option<usize> {
        self.def.primary_key().map(|id| id.index())
    }

    pub(crate) fn id_of(&self, row: &Stored) -> RowId {
        match self.primary() {
            Some(index) => self.key_of(index, row).into(),
            None => row.bytes[..].into(),
        }
    }

    /// A row's key in an index, as bytes that sort.
    pub(crate) fn key_of(&self, index: usize, row: &Stored) -> Vec<u8> {
        let mut out = Vec::new();
        for id in &self.def.indexes[index].columns {
            let mut value = Reader::new(&row.bytes[self.column(id.index(), row)]);
            key::append(&self.def.columns[id.index()].ty, &mut value, &mut out).expect(VALID);
        }
        out
    }

    /// The same from the values of the index's first columns.
    pub(crate) fn key_from(&self, index: usize, values: &[u8]) -> Result<Vec<u8>, DecodeError> {
        let (mut reader, mut out) = (Reader::new(values), Vec::new());
        for id in &self.def.indexes[index].columns {
            if !reader.is_empty() {
                key::append(&self.def.columns[id.index()].ty, &mut reader, &mut out)?;
            }
        }
        reader.finish().map(|()| out)
    }

    /// Where a column's bytes are.
    pub(crate) fn column(&self, at: usize, row: &Stored) -> Range<usize> {
        place(self.def.columns.iter().map(|column| &column.ty), at, &row.bytes)
    }

    /// Where a leaf's bytes are.
    pub(crate) fn leaf(&self, at: usize, row: &Stored) -> Range<usize> {
        place(self.layout.leaves.iter().map(|leaf| &leaf.ty), at, &row.bytes)
    }

    /// The value of an `f32` leaf.
    pub(crate) fn float(&self, at: usize, row: &Stored) -> f32 {
        f32::from_le_bytes(row.bytes[self.leaf(at, row)].try_into().expect("the leaf is an f32"))
    }

    /// The value of a grid's space leaf, or 0 if it has none.
    pub(crate) fn space(&self, at: Option<usize>, row: &Stored) -> u64 {
        let bytes = at.map_or(&[][..], |at| &row.bytes[self.leaf(at, row)]);
        bytes.iter().rev().fold(0, |space, &byte| space << 8 | u64::from(byte))
    }
}

const VALID: &str = "a stored row has been decoded";

fn place<'a>(types: impl Iterator<Item = &'a Type>, at: usize, row: &[u8]) -> Range<usize> {
    let mut reader = Reader::new(row);
    let widths = types.take(at + 1).map(|ty| ty.take(&mut reader).expect(VALID).len());
    widths.fold(0..0, |last, width| last.end..last.end + width)
}
