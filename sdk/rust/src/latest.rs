//! The latest-class values of a view's entities, which change many times a second.
//!
//! A server hands out handles densely, so a record's place is its handle's low bits unless another
//! is there. An update then touches one cache line, and hashes nothing.

use foldhash::HashMap;
use worldkeep_net::wire::{BLOCK_ENTITIES_MAX, Block, Handle, Lane};
use worldkeep_schema::DecodeError;

/// A record's words: whether it is in use and its handle, its tick, then each lane's bits.
const KEY: usize = 0;
const TICK: usize = 1;
const LANES: usize = 2;

#[derive(Debug)]
pub(crate) struct LatestValues {
    stride: usize,
    /// A power of two: the records that handles map to. Displaced ones follow them.
    homes: usize,
    words: Vec<u32>,
    /// The end of the last home that has held a record.
    used_words: usize,
    displaced: HashMap<Handle, usize>,
    free: Vec<usize>,
    len: usize,
}

/// Never 0, which marks an empty home. The two greatest handles share a key and not a home.
fn key(handle: Handle) -> u32 {
    handle.0.saturating_add(1)
}

impl LatestValues {
    pub fn new(lanes: usize) -> Self {
        Self::with_homes(LANES + lanes, 2)
    }

    fn with_homes(stride: usize, homes: usize) -> Self {
        let (displaced, free) = Default::default();
        Self {
            stride,
            homes,
            words: vec![0; homes * stride],
            used_words: 0,
            displaced,
            free,
            len: 0,
        }
    }

    #[inline]
    fn home(&self, handle: Handle) -> usize {
        (handle.0 as usize & (self.homes - 1)) * self.stride
    }

    #[inline]
    fn find(&self, handle: Handle) -> Option<usize> {
        let home = self.home(handle);
        if self.words[home + KEY] == key(handle) {
            Some(home)
        } else {
            self.displaced.get(&handle).copied()
        }
    }

    /// The bits of each lane of an entity that is there.
    pub fn get(&self, handle: Handle) -> &[u32] {
        &self.words[self.find(handle).expect("the entity has a record")..][LANES..self.stride]
    }

    /// The tick of an entity's values, if it has any.
    pub fn tick(&self, handle: Handle) -> Option<u32> {
        self.find(handle).map(|at| self.words[at + TICK])
    }

    pub fn put(&mut self, handle: Handle, tick: u32, lanes: &[u32]) {
        let at = self.find(handle).unwrap_or_else(|| self.add(handle));
        (self.words[at + KEY], self.words[at + TICK]) = (key(handle), tick);
        self.words[at..][LANES..self.stride].copy_from_slice(lanes);
    }

    fn add(&mut self, handle: Handle) -> usize {
        if self.len == self.homes {
            self.grow();
        }
        self.len += 1;
        let home = self.home(handle);
        if self.words[home + KEY] == 0 {
            self.used_words = self.used_words.max(home + self.stride);
            return home;
        }
        let at = self.free.pop().unwrap_or(self.words.len());
        self.words.resize(self.words.len().max(at + self.stride), 0);
        self.displaced.insert(handle, at);
        at
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::replace(self, Self::with_homes(self.stride, 2 * self.homes));
        let homes = (0..old.homes).map(|home| (home, old.words[home * old.stride + KEY]));
        let at_home = homes.filter(|home| home.1 != 0).map(|(home, key)| {
            // The low bit tells apart the two handles that share a key.
            (Handle((key - 1) | (home as u32 & 1)), home * old.stride)
        });
        for (handle, at) in at_home.chain(old.displaced.iter().map(|(handle, at)| (*handle, *at))) {
            self.put(handle, old.words[at + TICK], &old.words[at..][LANES..old.stride]);
        }
    }

    pub fn remove(&mut self, handle: Handle) {
        let Some(at) = self.find(handle) else { return };
        self.words[at + KEY] = 0;
        self.free.extend(self.displaced.remove(&handle));
        self.len -= 1;
    }

    /// Pulls the records into the cache in order, if a datagram of this size will touch most of them.
    /// That is several times faster than missing on each in turn.
    pub fn warm_for(&self, datagram_bytes: usize) {
        let used = &self.words[..self.used_words];
        if size_of_val(used) <= 48 * datagram_bytes {
            std::hint::black_box(used.iter().step_by(16).fold(0, |all, word| all | word));
        }
    }

    /// Applies a block to the entities that are here and hold nothing newer.
    #[inline]
    pub fn apply(
        &mut self,
        (block, tick): (&Block, u32),
        lanes: &[Lane],
        mut changed: Option<impl FnMut(Handle)>,
    ) -> Result<(), DecodeError> {
        const SKIP: u32 = u32::MAX;
        let (mut places, mut differs) = ([SKIP; BLOCK_ENTITIES_MAX], [false; BLOCK_ENTITIES_MAX]);
        let places = &mut places[..block.handles().len()];
        for (place, handle) in places.iter_mut().zip(block.handles()) {
            if let Some(at) = self.find(handle).filter(|at| self.words[at + TICK] <= tick) {
                (self.words[at + TICK], *place) = (tick, at as u32);
            }
        }
        for (number, steps) in block.lanes() {
            let lane = *lanes.get(number).ok_or(DecodeError::Invalid("lane"))?;
            let mask = u32::MAX >> (32 - 8 * lane.width);
            for ((&place, &step), differs) in places.iter().zip(steps).zip(&mut differs) {
                if place != SKIP {
                    let bits = u32::from_le_bytes(lane.value(step)) & mask;
                    *differs |=
                        std::mem::replace(&mut self.words[place as usize + LANES + number], bits)
                            != bits;
                }
            }
        }
        if let Some(changed) = &mut changed {
            block
                .handles()
                .zip(differs)
                .filter(|entity| entity.1)
                .for_each(|entity| changed(entity.0));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_holds_what_a_map_would_through_collisions_growth_and_the_greatest_handles() {
        let (mut values, mut model) = (LatestValues::new(1), BTreeMap::new());
        for step in 0..20_000u32 {
            let mixed = step.wrapping_mul(0x9e37_79b9) >> 16;
            let handle =
                Handle([mixed % 300, (mixed % 40) << 8, u32::MAX - mixed % 3][step as usize % 3]);
            if mixed % 5 < 2 {
                values.remove(handle);
                model.remove(&handle);
            } else {
                values.put(handle, 0, &[step]);
                model.insert(handle, step);
            }
            assert_eq!(values.find(handle).is_some(), model.contains_key(&handle), "step {step}");
        }
        assert_eq!(values.len, model.len());
        assert!(model.iter().all(|(handle, step)| values.get(*handle) == [*step]));
    }
}
