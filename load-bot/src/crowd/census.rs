//! What every cache must hold once traffic has stopped.
//!
//! The reference is the server's rows, read by a different path than the area views, and the
//! positions that the bots last sent. Players left over from earlier runs may be out of sight.

use foldhash::HashMap;
use worldkeep_client::Identity;

use super::plaza::{PlayerRow, PositionRow, Rows};
use crate::measure::Spot;

#[derive(Debug)]
struct Resident {
    space: u32,
    spot: Spot,
    player: PlayerRow,
}

#[derive(Debug)]
pub(super) struct Census {
    places: HashMap<u32, usize>,
    residents: Vec<Resident>,
    sight_m: f32,
    /// Bots that the server does not have where they last asked to be.
    pub misplaced: usize,
}

impl Census {
    pub fn new(
        positions: &[PositionRow],
        players: Vec<PlayerRow>,
        last_sent: impl Iterator<Item = (Identity, Spot)>,
        sight_m: f32,
    ) -> Self {
        let positions: HashMap<_, _> = positions.iter().map(|row| (row.0, row)).collect();
        let settle = |player: PlayerRow| {
            let &&(_, space, x, y) = positions.get(&player.0)?;
            Some(Resident { space, spot: Spot::at(x, y), player })
        };
        let residents: Vec<_> = players.into_iter().filter_map(settle).collect();
        let places = residents.iter().enumerate().map(|(at, one)| (one.player.0, at)).collect();
        let spots: HashMap<_, _> = residents.iter().map(|one| (one.player.1, one.spot)).collect();
        let misplaced = last_sent.filter(|(bot, spot)| spots.get(bot) != Some(spot)).count();
        Self { places, residents, sight_m, misplaced }
    }

    /// Whether the cache of a bot that stands at `focus` is right. `None` stands for an entity that
    /// lacks one of its rows.
    pub fn agrees(&self, cache: impl Iterator<Item = Option<Rows>>, focus: Spot) -> bool {
        // Every bot sees every other, so a misplaced one spoils all the caches.
        if self.misplaced > 0 {
            return false;
        }
        let mut held = vec![false; self.residents.len()];
        for rows in cache {
            let Some(((entity, space, x, y), player)) = rows else { return false };
            let Some(&place) = self.places.get(&entity) else { return false };
            let truth = &self.residents[place];
            let is_twice = std::mem::replace(&mut held[place], true);
            if is_twice
                || (space, Spot::at(x, y), &player) != (truth.space, truth.spot, &truth.player)
            {
                return false;
            }
        }
        let is_far = |one: &Resident| one.spot.distance_squared_m2(focus) > self.sight_m.powi(2);
        self.residents.iter().zip(held).all(|(one, is_held)| is_held || is_far(one))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(entity: u32, x: f32) -> Rows {
        ((entity, 0, x, 0.0), (entity, Identity([entity as u8; 16]), format!("bot-{entity}")))
    }

    /// Entities 1 and 2 are bots. 3 and 4 are left over, and 4 is out of sight.
    fn agrees(cache: &[Rows], second_sent_x: f32) -> bool {
        let server = [rows(1, 0.0), rows(2, 5.003), rows(3, 9.0), rows(4, 500.0)];
        let (positions, players): (Vec<_>, _) = server.into_iter().unzip();
        let sent = [(1, 0.0), (2, second_sent_x)];
        let sent = sent.into_iter().map(|(bot, x)| (Identity([bot; 16]), Spot::at(x, 0.0)));
        let census = Census::new(&positions, players, sent, 20.0);
        census.agrees(cache.iter().cloned().map(Some), Spot(0, 0))
    }

    fn right() -> Vec<Rows> {
        vec![rows(1, 0.0), rows(2, 5.0), rows(3, 9.0)]
    }

    #[test]
    fn a_cache_agrees_to_the_quantum_with_or_without_those_out_of_sight() {
        assert!(agrees(&right(), 5.003));
        assert!(agrees(&[right(), vec![rows(4, 500.0)]].concat(), 5.003));
    }

    #[test]
    fn each_kind_of_wrong_cache_is_caught() {
        type Fault = fn(&mut Vec<Rows>);
        let faults: [(&str, Fault); 6] = [
            ("one quantum off", |cache| cache[1].0.2 += 1.0 / 64.0),
            ("a wrong name", |cache| cache[1].1.2.clear()),
            ("a missing bot", |cache| drop(cache.remove(1))),
            ("a missing leftover in sight", |cache| drop(cache.remove(2))),
            ("a ghost", |cache| cache.push(rows(9, 1.0))),
            ("a duplicate", |cache| cache.push(rows(3, 9.0))),
        ];
        for (name, fault) in faults {
            let mut cache = right();
            fault(&mut cache);
            assert!(!agrees(&cache, 5.003), "{name}");
        }
    }

    #[test]
    fn a_server_that_lost_the_last_input_is_caught_though_the_cache_equals_it() {
        assert!(!agrees(&right(), 5.2));
    }
}
