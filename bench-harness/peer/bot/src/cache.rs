//! One client's copy of the plaza's public tables, in arrays by entity so that it is cheap to keep.

use load_bot::Error;
use load_bot::crowd::venue::{PlayerRow, PositionRow, Rows};
use worldkeep_client::Identity;

use crate::protocol::{Reader, unreadable};

/// Far above the largest crowd. It bounds the arrays.
const ENTITY_MAX: u32 = 1 << 20;
/// No row is all zeros, since entities are numbered from 1.
const ABSENT: [u8; 16] = [0; 16];

#[derive(Default)]
pub struct Cache {
    /// Each row as it was sent.
    positions: Vec<[u8; 16]>,
    players: Vec<Option<PlayerRow>>,
    pub players_held: usize,
}

/// Half of one of the peer's identities, which is enough to tell players apart.
pub fn shortened(identity: [u8; 32]) -> Identity {
    Identity(*identity.first_chunk().expect("it is longer"))
}

fn column(row: &[u8; 16], at: usize) -> u32 {
    u32::from_le_bytes(row.as_chunks().0[at])
}

impl Cache {
    /// Tells `moved` each entity that has a new position.
    #[inline]
    pub fn apply(
        &mut self,
        table: &[u8],
        inserted: &[u8],
        deleted: &[u8],
        mut moved: impl FnMut(u32),
    ) -> Result<(), Error> {
        if table != b"position" {
            return self.add_players(inserted, deleted);
        }
        for row in deleted.as_chunks().0 {
            // The new row may have come first, in another part of the same transaction.
            match self.positions.get_mut(column(row, 0) as usize) {
                Some(held) if held == row => *held = ABSENT,
                _ => {}
            }
        }
        for row in inserted.as_chunks().0 {
            let entity = column(row, 0);
            self.make_room(entity)?;
            self.positions[entity as usize] = *row;
            moved(entity);
        }
        Ok(())
    }

    fn add_players(&mut self, inserted: &[u8], deleted: &[u8]) -> Result<(), Error> {
        if !deleted.is_empty() {
            return Err(unreadable("the removal of a player, though nobody leaves"));
        }
        let mut rows = Reader(inserted);
        while !rows.0.is_empty() {
            let player = (rows.u32()?, shortened(rows.array()?), rows.text()?.into());
            self.make_room(player.0)?;
            let slot = &mut self.players[player.0 as usize];
            self.players_held += usize::from(slot.replace(player).is_none());
        }
        Ok(())
    }

    #[inline]
    fn make_room(&mut self, entity: u32) -> Result<(), Error> {
        if entity as usize >= self.positions.len() {
            if entity > ENTITY_MAX {
                return Err(unreadable("an entity beyond any crowd"));
            }
            self.positions.resize(entity as usize + 1, ABSENT);
            self.players.resize(entity as usize + 1, None);
        }
        Ok(())
    }

    pub fn position(&self, entity: u32) -> Option<PositionRow> {
        let row = self.positions.get(entity as usize).filter(|row| **row != ABSENT)?;
        Some((
            entity,
            column(row, 1),
            f32::from_bits(column(row, 2)),
            f32::from_bits(column(row, 3)),
        ))
    }

    pub fn player(&self, entity: u32) -> Option<&PlayerRow> {
        self.players.get(entity as usize)?.as_ref()
    }

    /// `None` stands for an entity that has only one of its rows.
    pub fn entities(&self) -> impl Iterator<Item = Option<Rows>> {
        let rows = (0..self.positions.len() as u32).map(|at| (self.position(at), self.player(at)));
        rows.filter(|rows| *rows != (None, None)).map(|rows| rows.0.zip(rows.1.cloned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_survives_either_order_and_a_removal_leaves_nothing() {
        let at = |x: f32| [3, 0, x.to_bits(), 0].map(u32::to_le_bytes).concat();
        let mut cache = Cache::default();
        let mut x_after = |inserted: &[u8], deleted: &[u8]| {
            cache.apply(b"position", inserted, deleted, drop).unwrap();
            cache.position(3).map(|row| row.2)
        };
        assert_eq!(x_after(&at(1.0), &[]), Some(1.0));
        assert_eq!(x_after(&at(2.0), &at(1.0)), Some(2.0));
        assert_eq!(x_after(&at(3.0), &[]), Some(3.0));
        assert_eq!(x_after(&[], &at(2.0)), Some(3.0));
        assert_eq!(x_after(&[], &at(3.0)), None);
    }
}
