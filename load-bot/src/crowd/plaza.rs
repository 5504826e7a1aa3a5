//! What the bots know of the `plaza` example, and how they move in it.

use std::f32::consts::{PI, SQRT_2, TAU};

use worldkeep_client::{Area, Focus, Identity, Query};

use crate::measure::{PERIOD, Spot};

const AREA_PER_PLAYER_M2: f32 = 10.0;
const SPEED_M_PER_S: f32 = 4.0;
/// The most that a heading changes in one step.
const TURN_RAD_MAX: f32 = 0.25;
/// A cell between the enter and leave radii.
const RADIUS_GAP_M: f32 = 16.0;

/// Entity, space, x and y.
pub type PositionRow = (u32, u32, f32, f32);
/// Entity, identity and name.
pub type PlayerRow = (u32, Identity, String);
/// One entity's rows.
pub type Rows = (PositionRow, PlayerRow);

/// The square that a crowd fills, with a corner at the origin.
#[derive(Debug, Clone, Copy)]
pub(super) struct Square {
    side_m: f32,
}

impl Square {
    pub fn holding(players: usize) -> Self {
        Self { side_m: (players as f32 * AREA_PER_PLAYER_M2).sqrt() }
    }

    /// Reaches from any corner to the opposite one.
    pub fn sight_m(self) -> f32 {
        self.side_m * SQRT_2 + 1.0
    }

    pub fn query(self) -> Query {
        Query::Area(Area {
            table: "position".into(),
            components: vec!["player".into()],
            focus: Focus::Sender { table: "player".into(), column: "identity".into() },
            enter_radius: self.sight_m(),
            leave_radius: self.sight_m() + RADIUS_GAP_M,
        })
    }
}

/// Wanders at a steady speed. It bounces off the edges, which keeps a crowd evenly spread.
#[derive(Debug, Clone)]
pub(super) struct Walker {
    pub x: f32,
    pub y: f32,
    heading_rad: f32,
    rng: fastrand::Rng,
}

impl Walker {
    /// The walkers of a whole crowd.
    pub fn crowd(players: usize, seed: u64) -> Vec<Self> {
        let (side_m, mut seeds) = (Square::holding(players).side_m, fastrand::Rng::with_seed(seed));
        let place = |mut rng: fastrand::Rng| {
            let (x, y, heading_rad) = (rng.f32() * side_m, rng.f32() * side_m, rng.f32() * TAU);
            Self { x, y, heading_rad, rng }
        };
        (0..players).map(|_| place(seeds.fork())).collect()
    }

    pub fn spot(&self) -> Spot {
        Spot::at(self.x, self.y)
    }

    /// Takes a whole step, even at an edge, so that every input changes the quantised position.
    pub fn step(&mut self, square: Square) {
        let stride_m = SPEED_M_PER_S * PERIOD.as_secs_f32();
        self.heading_rad += (self.rng.f32() * 2.0 - 1.0) * TURN_RAD_MAX;
        let (sin, cos) = self.heading_rad.sin_cos();
        let (mut dx, mut dy) = (cos * stride_m, sin * stride_m);
        if !(0.0..=square.side_m).contains(&(self.x + dx)) {
            (dx, self.heading_rad) = (-dx, PI - self.heading_rad);
        }
        if !(0.0..=square.side_m).contains(&(self.y + dy)) {
            (dy, self.heading_rad) = (-dy, -self.heading_rad);
        }
        (self.x, self.y) = (self.x + dx, self.y + dy);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_keeps_moving_inside_its_square_and_stays_evenly_spread() {
        let (square, mut walkers) = (Square::holding(1600), Walker::crowd(1600, 7));
        let mut counts = [[0; 4]; 4];
        for walker in &mut walkers {
            for _ in 0..2000 {
                let before = walker.spot();
                walker.step(square);
                assert_ne!(walker.spot(), before);
                assert!([walker.x, walker.y].iter().all(|at| (0.0..=square.side_m).contains(at)));
            }
            let quarter = |at: f32| (at / square.side_m * 4.0) as usize;
            counts[quarter(walker.x)][quarter(walker.y)] += 1;
        }
        assert!(counts.as_flattened().iter().all(|count| (65..135).contains(count)), "{counts:?}");
    }
}
