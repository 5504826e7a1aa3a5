//! A table's definition, worked out once into what the hot paths need.

use smallvec::SmallVec;
use worldkeep_schema::{DecodeError, GridLeaves, IndexKind, Layout, Reader, TableDef, Type};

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
        let counted = (0..layout.leaves.len())
            .filter(|&leaf| def.columns[layout.leaves[leaf].column.index()].auto_increment)
            .collect();
        let storage = layout.leaves.iter().map(|leaf| Storage::of(&leaf.ty)).collect();
        Self {
            def: def.clone(),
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
