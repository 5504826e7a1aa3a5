//! Cells of a spatial index, and finding the keys in a rectangle of them.
//!
//! A cell's key sorts by space, then x, then y, so each column of a rectangle is one run of keys.

use std::ops::ControlFlow;

use worldkeep_module::host::Circle;
use worldkeep_schema::GridLeaves;

use super::KeySet;
use super::shape::as_u64;

const KEY_BYTES: usize = 16;

/// Where a row is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Point {
    pub space: u64,
    pub x: f32,
    pub y: f32,
}

impl Point {
    #[inline]
    pub fn read<'a>(grid: &GridLeaves, value: impl Fn(usize) -> &'a [u8]) -> Self {
        let float = |leaf| f32::from_le_bytes(value(leaf).try_into().expect("an f32 coordinate"));
        let space = grid.space.and_then(|leaf| as_u64(value(leaf))).unwrap_or(0);
        Self { space, x: float(grid.x), y: float(grid.y) }
    }

    /// Coordinates past the last cell fall in it, and NaN falls in cell 0.
    #[inline]
    pub fn cell(self, size: f32) -> Cell {
        let step = |coordinate: f32| (coordinate / size).floor() as i32;
        Cell { space: self.space, x: step(self.x), y: step(self.y) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub space: u64,
    pub x: i32,
    pub y: i32,
}

impl Cell {
    #[inline]
    pub fn key(self) -> [u8; KEY_BYTES] {
        let sortable = |step: i32| u128::from((step ^ i32::MIN) as u32);
        (u128::from(self.space) << 64 | sortable(self.x) << 32 | sortable(self.y)).to_be_bytes()
    }

    fn from_key(key: &[u8]) -> Self {
        let bits = u128::from_be_bytes(*key.first_chunk().expect("a grid key"));
        let step = |bits: u128| bits as u32 as i32 ^ i32::MIN;
        Self { space: (bits >> 64) as u64, x: step(bits >> 32), y: step(bits) }
    }
}

/// The cells from `min` to `max`, both included, in one space.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CellRect {
    pub min: Cell,
    pub max: Cell,
}

impl CellRect {
    /// The cells that a circle may touch.
    pub fn around(circle: Circle, size: f32) -> Self {
        let Circle { space, x, y, radius } = circle;
        // A little wider, so that rounding cannot hide a row that the distance test accepts.
        let reach = radius * (1.0 + 4.0 * f32::EPSILON);
        let min = Point { space, x: (x - reach).next_down(), y: (y - reach).next_down() };
        let max = Point { space, x: (x + reach).next_up(), y: (y + reach).next_up() };
        Self { min: min.cell(size), max: max.cell(size) }
    }

    /// Visits the keys that start with one of these cells. Empty columns are skipped by seeking,
    /// so the cost follows the keys and not the area.
    pub fn visit<B>(
        self,
        keys: &KeySet,
        mut visit: impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let Self { min, max } = self;
        let mut column = Some(min.x);
        while let Some(x) = column.take().filter(|&x| x <= max.x) {
            let stop = keys.visit(&Cell { x, ..min }.key(), None, false, |key| {
                let cell = Cell::from_key(key);
                if cell.space != min.space || cell.x > max.x {
                    return ControlFlow::Break(None);
                }
                if (min.y..=max.y).contains(&cell.y) {
                    return visit(key).map_break(Some);
                }
                column = if cell.y < min.y { Some(cell.x) } else { cell.x.checked_add(1) };
                ControlFlow::Break(None)
            });
            if let ControlFlow::Break(Some(value)) = stop {
                return ControlFlow::Break(value);
            }
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn random_cell(rng: &mut Rng) -> Cell {
        let [x, y] = [(); 2].map(|()| match rng.u8(..10) {
            0 => i32::MIN,
            1 => i32::MAX,
            _ => rng.i32(-8..8),
        });
        Cell { space: [0, 1, u64::MAX][rng.usize(..3)], x, y }
    }

    fn contains(CellRect { min, max }: CellRect, Cell { space, x, y }: Cell) -> bool {
        space == min.space && (min.x..=max.x).contains(&x) && (min.y..=max.y).contains(&y)
    }

    #[test]
    fn a_rectangle_visits_what_a_filter_finds_in_key_order() {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let mut cells: Vec<_> = (0..seed * seed).map(|_| random_cell(&mut rng)).collect();
            let mut keys = KeySet::default();
            for (row, cell) in cells.iter().enumerate() {
                keys.insert(&[&cell.key()[..], &row.to_be_bytes()].concat());
            }
            cells.sort_by_key(|cell| (cell.space, cell.x, cell.y));
            for _ in 0..200 {
                let min = random_cell(&mut rng);
                let rect =
                    CellRect { min, max: Cell { space: min.space, ..random_cell(&mut rng) } };
                let expected: Vec<_> = cells.iter().filter(|cell| contains(rect, **cell)).collect();
                let mut got = Vec::new();
                let _ = rect.visit(&keys, |key| {
                    got.push(Cell::from_key(key));
                    ControlFlow::<()>::Continue(())
                });
                let first = rect.visit(&keys, |key| ControlFlow::Break(Cell::from_key(key)));
                assert_eq!(got.iter().collect::<Vec<_>>(), expected, "seed {seed}, {rect:?}");
                assert_eq!(first.break_value().as_ref(), got.first(), "seed {seed}, {rect:?}");
            }
        }
    }

    #[test]
    fn rounding_hides_no_point_on_a_circles_edge() {
        let mut rng = Rng::with_seed(0);
        for _ in 0..20_000 {
            let size = [0.1, 1.0, 7.3, 32.0][rng.usize(..4)];
            let (edge, radius) = (rng.i32(-900..900) as f32 * size, rng.f32() * 500.0);
            let x = if rng.bool() { edge + radius } else { edge - radius };
            let rect = CellRect::around(Circle { space: 0, x, y: 0.0, radius }, size);
            for at in [edge - radius * 1e-8, edge.next_down(), edge, edge.next_up()] {
                let cell = Point { space: 0, x: at, y: 0.0 }.cell(size);
                let inside = (at - x) * (at - x) <= radius * radius;
                assert!(!inside || contains(rect, cell), "{at} from {x}, radius {radius}");
            }
        }
    }
}
