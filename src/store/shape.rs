//! A table's definition, worked out once into what the hot paths need.

use smallvec::SmallVec;
use worldkeep_schema::{
    ColumnId, DecodeError, GridLeaves, IndexKind, Layout, Reader, TableDef, Type,
};

use super::heap::Span;
use crate::limits::INLINE_VALUE_BYTES_MAX;

/// A row as one slice for each leaf.
pub(crate) type Parts<'a> = SmallVec<[&'a [u8]; 16]>;

/// A row's key in one index.
pub(crate) type Key = SmallVec<[u8; 48]>;

/// How a leaf's values lie in its page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    /// Every value has this size.
    Fixed(u8),
    /// Values are shorter than this, and the last byte holds their length.
    Padded(u8),
    /// The page holds spans into a heap.
    Heap,
}

impl Storage {
    fn of(ty: &Type) -> Self {
        match ty.width_range() {
            Some((_, most)) if most > INLINE_VALUE_BYTES_MAX => Self::Heap,
            Some((least, most)) if least == most => Self::Fixed(most as u8),
            Some((_, most)) => Self::Padded(most as u8 + 1),
            None => Self::Heap,
        }
    }

    #[inline]
    pub fn width(self) -> usize {
        match self {
            Self::Fixed(width) | Self::Padded(width) => width.into(),
            Self::Heap => size_of::<Span>(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum IndexRole {
    /// Primary or unique. Keys are the values' own encodings.
    Unique,
    /// Keys sort as their values do.
    Ordered,
    /// Keys are cells.
    Grid(GridLeaves),
}

#[derive(Debug)]
pub(crate) struct IndexShape {
    pub role: IndexRole,
    pub leaves: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Shape {
    pub def: TableDef,
    pub layout: Layout,
    pub(super) storage: Vec<Storage>,
    /// The size of every row, if all leaves are plain, so that any bytes of that size are a row.
    plain_row_bytes: Option<usize>,
    /// The declared indexes, then the grid if there is one.
    pub indexes: Vec<IndexShape>,
    /// For each leaf, a bit for each index that reads it.
    pub indexes_of_leaf: Vec<u64>,
    /// The position of the primary key in `indexes`.
    pub primary: Option<usize>,
    /// The primary key's leaf, when the key is one integer. Such a row is put in the slot with its
    /// key's number if it can be, and then needs no index entry.
    pub(super) home_leaf: Option<usize>,
    /// The auto-increment leaves.
    pub counted: Vec<usize>,
    /// For each column that is a free leaf, that leaf and its width.
    free_leaves: Vec<Option<(u16, u8)>>,
}

impl Shape {
    /// `def` must have passed its check.
    pub fn new(def: &TableDef) -> Self {
        let layout = Layout::of(def);
        let mut indexes: Vec<_> = (def.indexes.iter())
            .map(|index| IndexShape {
                role: match index.kind {
                    IndexKind::Primary | IndexKind::Unique => IndexRole::Unique,
                    IndexKind::Ordered => IndexRole::Ordered,
                },
                leaves: index
                    .columns
                    .iter()
                    .flat_map(|c| layout.columns[c.index()].clone())
                    .collect(),
            })
            .collect();
        if let Some(grid) = def.grid.as_ref().and_then(|grid| layout.grid(grid)) {
            let leaves = [grid.x, grid.y].into_iter().chain(grid.space).collect();
            indexes.push(IndexShape { role: IndexRole::Grid(grid), leaves });
        }
        let mut indexes_of_leaf = vec![0; layout.leaves.len()];
        for (at, index) in indexes.iter().enumerate() {
            index.leaves.iter().for_each(|&leaf| indexes_of_leaf[leaf] |= 1 << at);
        }
        let primary = def.primary_key().map(|id| id.index());
        let home_leaf = match primary.map(|at| indexes[at].leaves.as_slice()) {
            Some(&[leaf]) if layout.leaves[leaf].ty.is_integer() => Some(leaf),
            _ => None,
        };
        let counted: Vec<_> = (0..layout.leaves.len())
            .filter(|&leaf| def.columns[layout.leaves[leaf].column.index()].auto_increment)
            .collect();
        let storage = layout.leaves.iter().map(|leaf| Storage::of(&leaf.ty)).collect();
        let free_leaf = |leaves: &std::ops::Range<usize>| {
            let leaf = (leaves.len() == 1).then_some(leaves.start)?;
            let width = layout.leaves[leaf].ty.plain_width()?;
            (indexes_of_leaf[leaf] == 0 && !counted.contains(&leaf))
                .then_some((leaf as u16, width as u8))
        };
        Self {
            free_leaves: layout.columns.iter().map(free_leaf).collect(),
            def: def.clone(),
            plain_row_bytes: layout.leaves.iter().map(|leaf| leaf.ty.plain_width()).sum(),
            layout,
            storage,
            indexes,
            indexes_of_leaf,
            primary,
            home_leaf,
            counted,
        }
    }

    /// The grid's position in `indexes`, and its leaves.
    pub fn grid(&self) -> Option<(usize, GridLeaves)> {
        match self.indexes.last()?.role {
            IndexRole::Grid(grid) => Some((self.indexes.len() - 1, grid)),
            _ => None,
        }
    }

    /// A column's leaf, if it is one plain value of `bytes` that no index or counter reads. Any such
    /// bytes may then be written, and nothing else changes.
    #[inline]
    pub fn free_leaf(&self, column: ColumnId, bytes: usize) -> Option<usize> {
        let (leaf, width) = (*self.free_leaves.get(column.index())?)?;
        (usize::from(width) == bytes).then_some(leaf.into())
    }

    pub fn is_primary_leaf(&self, leaf: usize) -> bool {
        self.primary.is_some_and(|at| self.indexes_of_leaf[leaf] >> at & 1 == 1)
    }

    /// Checks and reads the next row.
    #[inline]
    pub fn read_row<'a>(
        &self,
        reader: &mut Reader<'a>,
        parts: &mut Parts<'a>,
    ) -> Result<(), DecodeError> {
        for leaf in &self.layout.leaves {
            parts.push(leaf.ty.take(reader)?);
        }
        Ok(())
    }

    /// Checks the next row, and gives its bytes.
    #[inline]
    pub fn take_row<'a>(&self, reader: &mut Reader<'a>) -> Result<&'a [u8], DecodeError> {
        if let Some(bytes) = self.plain_row_bytes {
            return reader.take(bytes);
        }
        let start = reader.rest();
        self.layout.leaves.iter().try_for_each(|leaf| leaf.ty.take(reader).map(drop))?;
        Ok(&start[..start.len() - reader.rest().len()])
    }

    /// The values of a row that has been checked.
    #[inline]
    pub fn values<'a>(&self, row: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = Reader::new(row);
        self.storage.iter().zip(&self.layout.leaves).map(move |(storage, leaf)| {
            let value = match *storage {
                Storage::Fixed(width) => reader.take(width.into()),
                _ => leaf.ty.take(&mut reader),
            };
            value.expect("the row has been checked")
        })
    }

    /// Checks that `key` is one value for each leaf of `index`.
    pub fn check_key(&self, index: usize, key: &[u8]) -> Result<(), DecodeError> {
        let mut reader = Reader::new(key);
        for &leaf in &self.indexes[index].leaves {
            self.layout.leaves[leaf].ty.take(&mut reader)?;
        }
        reader.finish()
    }

    /// The key in `index` of a row whose leaves `value` gives. The values must be valid.
    #[inline]
    pub fn key<'a>(&self, index: usize, value: impl Fn(usize) -> &'a [u8]) -> Key {
        let IndexShape { role, leaves } = &self.indexes[index];
        let mut key = Key::new();
        match role {
            IndexRole::Unique => leaves.iter().for_each(|&leaf| key.extend_from_slice(value(leaf))),
            IndexRole::Ordered => {
                let mut sortable = Vec::with_capacity(key.inline_size());
                for &leaf in leaves {
                    let (ty, reader) =
                        (&self.layout.leaves[leaf].ty, &mut Reader::new(value(leaf)));
                    worldkeep_schema::key::append(ty, reader, &mut sortable)
                        .expect("a valid value");
                }
                key.extend_from_slice(&sortable);
            }
            IndexRole::Grid(grid) => {
                key.extend_from_slice(&super::Point::read(grid, value).cell(grid.cell).key());
            }
        }
        key
    }
}

/// The leaves in which a value of this type is stored.
pub(crate) fn leaf_count(ty: &Type) -> usize {
    match ty {
        Type::Struct { fields, .. } => fields.iter().map(|field| leaf_count(&field.ty)).sum(),
        _ => 1,
    }
}

/// An integer of type `ty`, if it is one that an auto-increment counter could reach.
#[inline]
pub(super) fn as_count(ty: &Type, value: &[u8]) -> Option<u64> {
    let negative = ty.is_signed_integer() && value[value.len() - 1] >= 0x80;
    as_u64(value).filter(|_| !negative)
}

/// A little-endian integer of any width as a `u64`, if it fits one unsigned.
#[inline]
pub(super) fn as_u64(bytes: &[u8]) -> Option<u64> {
    match *bytes {
        [a] => Some(a.into()),
        [a, b] => Some(u16::from_le_bytes([a, b]).into()),
        [a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        [a, b, c, d, e, f, g, h] => Some(u64::from_le_bytes([a, b, c, d, e, f, g, h])),
        _ => u128::from_le_bytes(bytes.try_into().ok()?).try_into().ok(),
    }
}
