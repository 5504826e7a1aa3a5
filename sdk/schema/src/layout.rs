//! A table's columns flattened into leaves: the units that are stored, compared and sent.
//!
//! A struct's encoding is its fields in order, so a row is also its leaves in order.

use std::ops::Range;

use crate::{ColumnId, GridDef, Latest, TableDef, Type};

/// A value that is not a struct, at some path inside a column.
#[derive(Debug, Clone, PartialEq)]
pub struct Leaf {
    /// The column's name and the fields below it, joined by dots.
    pub path: String,
    /// The type.
    pub ty: Type,
    /// The column it is part of.
    pub column: ColumnId,
    /// The column's latest-class setting.
    pub latest: Option<Latest>,
}

/// The leaves that a grid reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GridLeaves {
    /// The first coordinate.
    pub x: usize,
    /// The second coordinate.
    pub y: usize,
    /// The space id.
    pub space: Option<usize>,
    /// The side of a cell.
    pub cell: f32,
}

/// The leaves of a table.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    /// The leaves, in the order of a row's encoding.
    pub leaves: Vec<Leaf>,
    /// For each column, its leaves.
    pub columns: Vec<Range<usize>>,
}

impl Layout {
    /// Flattens a table.
    pub fn of(table: &TableDef) -> Self {
        let mut leaves = Vec::new();
        let mut columns = Vec::new();
        for (at, column) in table.columns.iter().enumerate() {
            let start = leaves.len();
            flatten(column.name.clone(), &column.ty, &mut |path, ty| {
                let (ty, latest) = (ty.clone(), column.latest);
                leaves.push(Leaf { path, ty, column: ColumnId(at as u16), latest });
            });
            columns.push(start..leaves.len());
        }
        Self { leaves, columns }
    }

    /// The position of the leaf at `path`.
    pub fn find(&self, path: &str) -> Option<usize> {
        self.leaves.iter().position(|leaf| leaf.path == path)
    }

    /// Resolves a grid's paths; `None` if one is not a leaf.
    pub fn grid(&self, grid: &GridDef) -> Option<GridLeaves> {
        let space = match &grid.space {
            Some(path) => Some(self.find(path)?),
            None => None,
        };
        Some(GridLeaves { x: self.find(&grid.x)?, y: self.find(&grid.y)?, space, cell: grid.cell })
    }
}

fn flatten(path: String, ty: &Type, visit: &mut impl FnMut(String, &Type)) {
    match ty {
        Type::Struct { fields, .. } => {
            for field in fields {
                flatten(format!("{path}.{}", field.name), &field.ty, visit);
            }
        }
        leaf => visit(path, leaf),
    }
}
