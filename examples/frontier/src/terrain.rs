//! The land, in chunks of tiles, and whether a straight line across it can be walked.
//!
//! A chunk holds all that movement depends on, so checking a step reads one row.

use std::fmt;

use worldkeep_module::prelude::*;

use crate::*;

/// The space of the open air. A house's inside is the space with the house's entity as its number.
pub const OUTDOORS: u32 = 0;
/// Tiles along the side of a chunk.
pub const CHUNK_TILES: i32 = 16;
/// The rings of chunks around town in a whole world.
pub const RINGS_MAX: u8 = 32;
/// Chunks along the side of a whole world.
pub const WORLD_CHUNKS: i32 = 2 * RINGS_MAX as i32;
/// Tiles along the side of a whole world.
pub const WORLD_TILES: i32 = WORLD_CHUNKS * CHUNK_TILES;
/// The highest ground.
pub const HEIGHT_MAX: u8 = 15;
/// The greatest difference in height that can be walked, up or down.
pub const CLIMB_MAX: u8 = 1;
const TILES_IN_CHUNK: usize = (CHUNK_TILES * CHUNK_TILES) as usize;

/// A square of land. `x` and `y` are its middle.
#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Chunk {
    /// See [`Tile::chunk`].
    #[primary_key]
    pub id: u32,
    pub space: u32,
    pub x: f32,
    pub y: f32,
    /// A byte for each tile, row by row: its height times 16, plus its ground.
    pub tiles: Bytes,
    /// A bit for each tile, lowest first, set where a resource or a building stands. It changes far
    /// more often than `tiles`, and only changed columns are sent.
    pub blocked: Bytes,
}

/// A point in a space. One unit is the side of a tile.
#[derive(Data, Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub space: u32,
    pub x: f32,
    pub y: f32,
}

/// The unit square whose least corner is at `x` and `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub space: u32,
    pub x: i32,
    pub y: i32,
}

/// What a tile is like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Land {
    pub ground: u8,
    pub height: u8,
    pub is_blocked: bool,
}

/// Why a line cannot be walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Edge,
    Water,
    Cliff,
    Blocked,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Edge => "you can go no further that way",
            Self::Water => "you cannot swim",
            Self::Cliff => "that is too steep",
            Self::Blocked => "something is in the way",
        })
    }
}

impl std::error::Error for Obstacle {}

impl Place {
    pub fn tile(self) -> Tile {
        Tile { space: self.space, x: self.x.floor() as i32, y: self.y.floor() as i32 }
    }

    /// Infinite between two spaces.
    pub fn distance(self, other: Self) -> f32 {
        let (dx, dy) = (other.x - self.x, other.y - self.y);
        if self.space == other.space { (dx * dx + dy * dy).sqrt() } else { f32::INFINITY }
    }

    pub fn distance_from_town(self) -> f32 {
        self.distance(Self { space: OUTDOORS, x: TOWN, y: TOWN })
    }

    pub fn is_in_town(self) -> bool {
        self.distance_from_town() <= TOWN_RADIUS
    }
}

impl Tile {
    pub fn middle(self) -> Place {
        Place { space: self.space, x: self.x as f32 + 0.5, y: self.y as f32 + 0.5 }
    }

    /// The id of its chunk: row by row outdoors, and then one for each house.
    pub fn chunk(self) -> Option<u32> {
        let side = if self.space == OUTDOORS { WORLD_TILES } else { CHUNK_TILES };
        if !(0..side).contains(&self.x) || !(0..side).contains(&self.y) {
            return None;
        }
        match self.space {
            OUTDOORS => Some((self.y / CHUNK_TILES * WORLD_CHUNKS + self.x / CHUNK_TILES) as u32),
            house => house.checked_add((WORLD_CHUNKS * WORLD_CHUNKS) as u32),
        }
    }

    fn index(self) -> usize {
        (self.y.rem_euclid(CHUNK_TILES) * CHUNK_TILES + self.x.rem_euclid(CHUNK_TILES)) as usize
    }
}

impl Land {
    /// Why nobody can stand here.
    pub fn obstacle(self) -> Option<Obstacle> {
        match self.ground {
            ground::VOID => Some(Obstacle::Edge),
            ground::WATER => Some(Obstacle::Water),
            _ => self.is_blocked.then_some(Obstacle::Blocked),
        }
    }
}

impl Chunk {
    /// The chunk whose first tile is `corner`, with `land_at` asked about each of its tiles.
    pub(crate) fn new(corner: Tile, mut land_at: impl FnMut(Tile) -> Land) -> Result<Self> {
        let mut chunk = Self {
            id: corner.chunk().ok_or(Obstacle::Edge)?,
            space: corner.space,
            x: (corner.x + CHUNK_TILES / 2) as f32,
            y: (corner.y + CHUNK_TILES / 2) as f32,
            tiles: Bytes(vec![0; TILES_IN_CHUNK]),
            blocked: Bytes(vec![0; TILES_IN_CHUNK / 8]),
        };
        for y in corner.y..corner.y + CHUNK_TILES {
            for x in corner.x..corner.x + CHUNK_TILES {
                let tile = Tile { x, y, ..corner };
                chunk.set_land(tile, land_at(tile));
            }
        }
        Ok(chunk)
    }

    /// The land at one of its own tiles.
    pub fn land(&self, tile: Tile) -> Land {
        let at = tile.index();
        let (byte, bit) = (self.tiles.0[at], self.blocked.0[at / 8] >> (at % 8) & 1);
        Land { ground: byte % 16, height: byte / 16, is_blocked: bit == 1 }
    }

    pub fn set_land(&mut self, tile: Tile, land: Land) {
        let at = tile.index();
        self.tiles.0[at] = land.height * 16 + land.ground;
        self.blocked.0[at / 8] &= !(1 << (at % 8));
        self.blocked.0[at / 8] |= u8::from(land.is_blocked) << (at % 8);
    }
}

/// Checks each tile that the line enters, however briefly, so no step is long enough to jump a wall
/// or thin enough to slip between two that meet at a corner. The first tile is not checked: someone
/// on whom a tree has grown can walk out of it.
pub fn check_line(
    from: Place,
    to: Place,
    mut land_at: impl FnMut(Tile) -> Option<Land>,
) -> Result<(), Obstacle> {
    let (mut tile, last) = (from.tile(), Place { space: from.space, ..to }.tile());
    if tile == last {
        return Ok(());
    }
    // The share of the line that is behind when it leaves a tile along one axis.
    let leaves_at = |at: i32, last: i32, from: f32, to: f32| match at == last {
        true => f32::INFINITY,
        false => ((at + i32::from(last > at)) as f32 - from) / (to - from),
    };
    let mut height = land_at(tile).ok_or(Obstacle::Edge)?.height;
    while tile != last {
        let is_across = tile.y == last.y
            || leaves_at(tile.x, last.x, from.x, to.x) < leaves_at(tile.y, last.y, from.y, to.y);
        match is_across {
            true => tile.x += if last.x > tile.x { 1 } else { -1 },
            false => tile.y += if last.y > tile.y { 1 } else { -1 },
        }
        let land = land_at(tile).ok_or(Obstacle::Edge)?;
        land.obstacle().map_or(Ok(()), Err)?;
        if land.height.abs_diff(height) > CLIMB_MAX {
            return Err(Obstacle::Cliff);
        }
        height = land.height;
    }
    Ok(())
}

/// [`check_line`] against the tables. It reads a chunk again only on crossing into another.
pub(crate) fn check_way(ctx: &Context, from: Place, to: Place) -> Result<(), Obstacle> {
    let mut chunk: Option<Chunk> = None;
    check_line(from, to, |tile| {
        let id = tile.chunk()?;
        if chunk.as_ref().is_none_or(|chunk| chunk.id != id) {
            chunk = ctx.db.chunk().id().find(id);
        }
        Some(chunk.as_ref()?.land(tile))
    })
}

fn chunk_at(ctx: &Context, tile: Tile) -> Option<Chunk> {
    ctx.db.chunk().id().find(tile.chunk()?)
}

/// `None` past the edge of the land.
pub(crate) fn land_at(ctx: &Context, tile: Tile) -> Option<Land> {
    Some(chunk_at(ctx, tile)?.land(tile))
}

pub(crate) fn change_land(ctx: &Context, tile: Tile, change: impl FnOnce(&mut Land)) -> Result<()> {
    let mut chunk = chunk_at(ctx, tile).ok_or(Obstacle::Edge)?;
    let mut land = chunk.land(tile);
    change(&mut land);
    chunk.set_land(tile, land);
    ctx.db.chunk().id().update(&chunk)
}
