//! Which cells a view holds: those within some reach of an anchor point.
//!
//! An entity stays in its cell until it is a margin outside, so cells count as that much larger.

use crate::limits::CELL_MARGIN;
use crate::store::{Cell, Point};

/// An upright rectangle.
#[derive(Debug, Clone, Copy)]
pub(super) struct Bounds {
    pub min: [f32; 2],
    pub max: [f32; 2],
}

impl Bounds {
    /// Infinitely far from everything.
    pub const EMPTY: Self = Self { min: [f32::INFINITY; 2], max: [f32::NEG_INFINITY; 2] };

    /// Where the members of a cell can be.
    #[inline]
    pub fn of_cell(cell: Cell, size: f32) -> Self {
        let corner = [cell.x as f32, cell.y as f32];
        Self {
            min: corner.map(|step| (step - CELL_MARGIN) * size),
            max: corner.map(|step| (step + 1.0 + CELL_MARGIN) * size),
        }
    }

    pub fn contains(self, Point { x, y, .. }: Point) -> bool {
        (self.min[0]..=self.max[0]).contains(&x) && (self.min[1]..=self.max[1]).contains(&y)
    }

    #[inline]
    pub fn distance_squared(self, Point { x, y, .. }: Point) -> f32 {
        // Plain comparisons, since `f32::max` pays for NaN handling that these values do not need.
        let greater = |a: f32, b: f32| if a > b { a } else { b };
        let dx = greater(greater(self.min[0] - x, x - self.max[0]), 0.0);
        let dy = greater(greater(self.min[1] - y, y - self.max[1]), 0.0);
        dx * dx + dy * dy
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Sight {
    pub anchor: Point,
    /// Negative when nothing is seen.
    pub reach_squared: f32,
    pub cell_size: f32,
    /// Reach is measured from a box around the anchor that extends this far each way.
    pub extent: [f32; 2],
}

impl Sight {
    pub fn blind(cell_size: f32, extent: [f32; 2]) -> Self {
        Self { anchor: Point { space: 0, x: 0.0, y: 0.0 }, reach_squared: -1.0, cell_size, extent }
    }

    #[inline]
    pub fn distance_squared(&self, cell: Cell) -> f32 {
        let (Bounds { min, max }, [x, y]) = (Bounds::of_cell(cell, self.cell_size), self.extent);
        Bounds { min: [min[0] - x, min[1] - y], max: [max[0] + x, max[1] + y] }
            .distance_squared(self.anchor)
    }

    #[inline]
    pub fn sees(&self, cell: Cell) -> bool {
        cell.space == self.anchor.space && self.distance_squared(cell) <= self.reach_squared
    }
}
