//! Choosing which cells' latest-class values a subscriber gets on this tick.
//!
//! The cells that hold its nearest neighbours are due on every tick, the rest in turn. When the
//! budget does not cover all that is due, near cells go first, except that no cell starves.

use super::Policy;
use super::area::{AreaView, Watch};
use super::grid::Grid;
use crate::store::Point;

/// A cell that has waited this many times the far period goes before the near ones.
const STARVED_PERIODS: u32 = 4;

/// A cell whose values should go out now.
#[derive(Clone, Copy)]
pub(super) struct Due {
    /// Positions in the session's views and the view's watches.
    pub view: u32,
    pub watch: u32,
    pub urgency: u32,
}

/// Buffers that one job of the fan-out reuses for all its sessions.
#[derive(Default)]
pub(super) struct Scratch {
    pub due: Vec<Due>,
    cell_distances: Vec<f32>,
    distances: Vec<f32>,
}

impl AreaView {
    /// Makes a cell's values after `since_tick` due again.
    pub fn owe(&mut self, cell: u32, since_tick: u32) {
        if let Ok(at) = self.watches.binary_search_by_key(&cell, |watch| watch.cell) {
            let sent_tick = &mut self.watches[at].sent_tick;
            *sent_tick = since_tick.min(*sent_tick);
            self.is_owed = true;
        }
    }

    /// Adds the cells that are due to `scratch.due`.
    pub fn collect_due(
        &mut self,
        view: usize,
        grid: &Grid,
        tick: u32,
        policy: &Policy,
        scratch: &mut Scratch,
    ) {
        let Some(focus) = self.focus else { return };
        scratch.cell_distances.clear();
        let bounds = self.watches.iter().map(|watch| grid.cell(watch.cell).bounds);
        scratch.cell_distances.extend(bounds.map(|bounds| bounds.distance_squared(focus)));
        self.near_squared = self.find_near(grid, focus, policy.near_count, scratch);
        self.is_owed = false;
        let scanned_tick = std::mem::replace(&mut self.scanned_tick, tick);
        for (at, (Watch { cell, sent_tick }, &distance)) in
            self.watches.iter_mut().zip(&scratch.cell_distances).enumerate()
        {
            let cell = grid.cell(*cell);
            if cell.latest_tick <= *sent_tick {
                *sent_tick = tick;
                continue;
            }
            // Ticks on which the view was skipped had no changes in them.
            if *sent_tick == scanned_tick {
                *sent_tick = tick - 1;
            }
            self.is_owed = true;
            let period = match distance {
                near if near <= self.near_squared => 1,
                middle if middle <= 4.0 * self.near_squared => policy.middle_period,
                _ => policy.far_period,
            };
            let age = tick - *sent_tick;
            if age >= period
                || cell.hurried_tick == tick
                || tick.wrapping_add(cell.phase) & (period - 1) == 0
            {
                let class = if age >= STARVED_PERIODS * policy.far_period {
                    2
                } else {
                    u32::from(period == 1)
                };
                let urgency = class << 24 | (age.min(1 << 16) * 16 / period);
                scratch.due.push(Due { view: view as u32, watch: at as u32, urgency });
            }
        }
    }

    /// The squared distance within which lie the focus's own entity and `count` others.
    fn find_near(&self, grid: &Grid, focus: Point, count: usize, scratch: &mut Scratch) -> f32 {
        let Scratch { cell_distances, distances, .. } = scratch;
        distances.clear();
        // Crowds change slowly, so a little beyond the last answer nearly always holds enough.
        let last = if self.near_squared.is_finite() { self.near_squared } else { 0.0 };
        let (mut searched, mut reach) =
            (-1.0, (1.2 * last).max(grid.cell_size * grid.cell_size / 16.0));
        loop {
            let mut is_exhausted = true;
            for (watch, &distance) in self.watches.iter().zip(&*cell_distances) {
                if distance > reach {
                    is_exhausted &= distance == f32::INFINITY;
                } else if distance > searched {
                    let cell = grid.cell(watch.cell);
                    worldkeep_simd::distance_squared(
                        &cell.xs, &cell.ys, focus.x, focus.y, distances,
                    );
                }
            }
            if is_exhausted && distances.len() <= count {
                return f32::INFINITY;
            }
            if is_exhausted || worldkeep_simd::count_below(distances, reach) > count {
                // No distance is negative, so they sort as their bits do, and NaN sorts last.
                let bits: &mut [u32] = bytemuck::cast_slice_mut(distances);
                // NaN means that too few have a position, and `min` turns it into infinity.
                return f32::from_bits(*bits.select_nth_unstable(count).1).min(f32::INFINITY);
            }
            (searched, reach) = (reach, 4.0 * reach);
        }
    }
}
