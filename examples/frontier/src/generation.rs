//! Makes the land from the seed. A tile depends on nothing but the seed and its coordinates, so the
//! order in which chunks are made does not show.

use worldkeep_module::prelude::*;

use crate::*;

/// Out to here the land is level meadow, whatever the seed.
const MEADOW_RADIUS: f32 = 22.0;
/// Beyond the meadow, the wild land fades in over this distance.
const FADE_TILES: f32 = 28.0;
/// Nothing grows this close to the middle of town.
const CLEARING_RADIUS: f32 = TOWN_RADIUS + 1.5;
const POND: Place = Place { space: OUTDOORS, x: TOWN + 11.0, y: TOWN - 7.0 };
const POND_RADIUS: f32 = 3.2;
/// Elevation and moisture run from 0 to 1.
const MEADOW_ELEVATION: f32 = 0.37;
const MEADOW_MOISTURE: f32 = 0.5;
const SEA_BELOW: f32 = 0.27;
const BEACH_BELOW: f32 = 0.3;
const ROCK_ABOVE: f32 = 0.66;
const SNOW_ABOVE: f32 = 0.76;
const DESERT_BELOW: f32 = 0.32;
const FOREST_ABOVE: f32 = 0.56;
/// The elevation that one step of height stands for.
const TERRACE: f32 = 0.11;

/// What a draw is for, so that no two uses of the seed agree.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Elevation,
    Moisture,
    Growth,
    Lair,
}

/// A number from 0 up to 1 that depends only on the arguments.
pub(crate) fn draw(seed: u32, purpose: Purpose, a: i32, b: i32) -> f32 {
    let stream = worldkeep_module::Rng::new(u64::from(seed) << 8 | purpose as u64).bits();
    let point = u64::from(a.cast_unsigned()) << 32 | u64::from(b.cast_unsigned());
    worldkeep_module::Rng::new(stream ^ point).fraction()
}

fn blend(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

/// Value noise, with features of about 64, 24 and 9 tiles.
fn noise(seed: u32, purpose: Purpose, at: Place) -> f32 {
    let octave = |tiles: u32| {
        let (x, y) = (at.x / tiles as f32, at.y / tiles as f32);
        let corner = |dx, dy| draw(seed ^ tiles, purpose, x as i32 + dx, y as i32 + dy);
        let ease = |share: f32| share * share * (3.0 - 2.0 * share);
        let (across, down) = (ease(x - x as i32 as f32), ease(y - y as i32 as f32));
        let row = |dy| blend(corner(0, dy), corner(1, dy), across);
        blend(row(0), row(1), down)
    };
    0.62 * octave(64) + 0.28 * octave(24) + 0.1 * octave(9)
}

fn natural_land(seed: u32, at: Place) -> Land {
    let wildness = ((at.distance_from_town() - MEADOW_RADIUS) / FADE_TILES).clamp(0.0, 1.0);
    let elevation = blend(MEADOW_ELEVATION, noise(seed, Purpose::Elevation, at), wildness);
    let moisture = blend(MEADOW_MOISTURE, noise(seed, Purpose::Moisture, at), wildness);
    let ground = match elevation {
        _ if at.is_in_town() => ground::PAVED,
        _ if at.distance(POND) < POND_RADIUS => ground::WATER,
        _ if at.distance(POND) < POND_RADIUS + 1.0 => ground::SAND,
        ..SEA_BELOW => ground::WATER,
        ..BEACH_BELOW => ground::SAND,
        SNOW_ABOVE.. => ground::SNOW,
        ROCK_ABOVE.. => ground::ROCK,
        _ if moisture < DESERT_BELOW => ground::SAND,
        _ if moisture > FOREST_ABOVE => ground::FOREST,
        _ => ground::GRASS,
    };
    let height = match ground {
        ground::WATER => 0,
        _ => 1 + ((elevation - SEA_BELOW) / TERRACE) as u8,
    };
    Land { ground, height, is_blocked: false }
}

fn growth(kinds: &[ResourceKind], seed: u32, tile: Tile, ground: u8) -> Option<&ResourceKind> {
    if tile.middle().distance_from_town() < CLEARING_RADIUS {
        return None;
    }
    let mut roll = (draw(seed, Purpose::Growth, tile.x, tile.y) * 1000.0) as i32;
    kinds.iter().find(|kind| {
        let habitat = kind.habitats.iter().find(|habitat| habitat.ground == ground);
        roll -= habitat.map_or(0, |habitat| i32::from(habitat.per_thousand));
        roll < 0
    })
}

/// Makes a square ring of chunks. The first ring is the four that meet in the middle of town.
pub(crate) fn make_ring(ctx: &Context, seed: u32, ring: u8) -> Result<()> {
    let kinds: Vec<_> = ctx.db.resource_kind().iter().collect();
    let (first, last) = (i32::from(RINGS_MAX - ring), i32::from(RINGS_MAX + ring - 1));
    for y in first..=last {
        for x in (first..=last).filter(|&x| x == first || x == last || y == first || y == last) {
            let corner = Tile { space: OUTDOORS, x: x * CHUNK_TILES, y: y * CHUNK_TILES };
            let mut growing = Vec::new();
            ctx.db.chunk().insert(Chunk::new(corner, |tile| {
                let land = natural_land(seed, tile.middle());
                let kind = growth(&kinds, seed, tile, land.ground);
                growing.extend(kind.map(|kind| Resource::new(tile, kind)));
                Land { is_blocked: kind.is_some(), ..land }
            })?)?;
            for resource in growing {
                ctx.db.resource().insert(resource)?;
            }
        }
    }
    Ok(())
}
