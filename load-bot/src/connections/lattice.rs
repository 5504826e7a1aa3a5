//! Where spread-out players stand in the `plaza`, and so what each of them must see.
//!
//! Each circles the middle of a cell of the plaza's grid, so nobody enters or leaves a view. Those
//! cells form a square lattice.

use worldkeep_client::{Area, Focus, Query};

use crate::Error;
use crate::measure::Spot;

const PITCH_M: f32 = 64.0;
const CIRCLE_M: f32 = 0.5;
const CELL_M: f32 = 16.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Lattice {
    players: usize,
    columns: usize,
    sight_m: f32,
}

impl Lattice {
    pub fn new(players: usize, neighbours: usize) -> Result<Self, Error> {
        // Each falls short of the next ring by more than the margin that the server adds.
        let sight_m = match neighbours {
            0 => 16.0,
            4 => 65.0,
            8 => 92.0,
            _ => return Err(Error::Config("a player has 0, 4 or 8 neighbours".into())),
        };
        Ok(Self { players, columns: players.isqrt(), sight_m })
    }

    pub fn query(self) -> Query {
        Query::Area(Area {
            table: "position".into(),
            components: vec!["player".into()],
            focus: Focus::Sender { table: "player".into(), column: "identity".into() },
            enter_radius: self.sight_m,
            leave_radius: self.sight_m + CELL_M / 4.0,
        })
    }

    /// Where a player is after `steps`.
    pub fn point(self, player: usize, steps: u32) -> (f32, f32) {
        let (sin, cos) = f64::from(steps).sin_cos();
        let along = |home: usize, offset: f64| {
            home as f32 * PITCH_M + CELL_M / 2.0 + offset as f32 * CIRCLE_M
        };
        (along(player % self.columns, cos), along(player / self.columns, sin))
    }

    /// Whether `held` has everyone in sight and nobody but neighbours, each after its `steps`.
    pub fn agrees(self, player: usize, mut held: Vec<Spot>, steps: impl Fn(usize) -> u32) -> bool {
        let around = |at: usize| at.saturating_sub(1)..=at + 1;
        let (row, column) = (player / self.columns, player % self.columns);
        let spot = |other| {
            let (x, y) = self.point(other, steps(other));
            Spot::at(x, y)
        };
        let mut ring = around(row)
            .flat_map(|row| around(column).map(move |column| (row, column)))
            .filter(|home| home.1 < self.columns)
            .map(|(row, column)| row * self.columns + column)
            .filter(|&other| other < self.players)
            .map(spot);
        let is_far = |other: Spot| other.distance_squared_m2(spot(player)) > self.sight_m.powi(2);
        let is_complete = ring.all(|other| {
            let place = held.iter().position(|&it| it == other);
            place.map(|place| held.swap_remove(place)).is_some() || is_far(other)
        });
        is_complete && held.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_is_right_only_with_every_neighbour_at_its_last_step() {
        let agrees = |neighbours, player, held: &[(usize, u32)]| {
            let lattice = Lattice::new(10, neighbours).unwrap();
            let points = held.iter().map(|&(other, steps)| lattice.point(other, steps));
            lattice.agrees(player, points.map(|(x, y)| Spot::at(x, y)).collect(), |_| 2)
        };
        assert!(agrees(0, 4, &[(4, 2)]));
        assert!(agrees(4, 4, &[7, 5, 4, 3, 1].map(|at| (at, 2))));
        assert!(agrees(8, 9, &[(9, 2), (6, 2), (7, 2)]));
        assert!(!agrees(8, 9, &[(9, 2), (6, 2), (7, 1)]), "stale");
        assert!(!agrees(8, 9, &[(9, 2), (6, 2)]), "missing");
        assert!(!agrees(4, 9, &[(9, 2), (6, 2), (0, 2)]), "a stranger");
    }
}
