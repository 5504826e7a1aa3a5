//! Putting up and pulling down buildings, and going in and out of houses.
//!
//! A building fills one tile. A house has a room inside, which is a space of its own with one chunk.

use worldkeep_module::prelude::*;

use crate::*;

/// The buildings that one player may have.
pub const BUILDINGS_MAX: usize = 100;
/// A room's floor runs from 0 to these.
pub const ROOM_WIDTH: i32 = 9;
pub const ROOM_DEPTH: i32 = 7;

/// A building, in the middle of its tile.
#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Building {
    #[primary_key]
    #[auto_increment]
    pub entity: u32,
    pub space: u32,
    pub x: f32,
    pub y: f32,
    pub kind: u8,
    #[index]
    pub owner: u32,
}

/// Where a player in a house stood before going in, and so comes out. Coming out anywhere else could
/// be a way through a wall.
#[table]
pub struct Doorstep {
    #[primary_key]
    pub entity: u32,
    pub place: Place,
}

impl Building {
    pub fn place(&self) -> Place {
        Place { space: self.space, x: self.x, y: self.y }
    }

    fn within_reach(ctx: &Context, actor: &Actor, entity: u32) -> Result<Self> {
        let building =
            ctx.db.building().entity().find(entity).ok_or("there is no such building")?;
        actor.check_reach(building.place())?;
        Ok(building)
    }
}

/// The tile of a room on which those who enter arrive.
pub fn door_of(house: u32) -> Tile {
    Tile { space: house, x: ROOM_WIDTH / 2, y: ROOM_DEPTH - 1 }
}

/// Builds on the tile at `x` and `y`, in the caller's space.
#[reducer]
fn build(ctx: &Context, kind: u8, x: i32, y: i32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    let plan = ctx.db.building_kind().id().find(kind).ok_or("there is no such kind of building")?;
    let tile = Tile { space: actor.place.space, x, y };
    if tile.space != OUTDOORS {
        ensure!(plan.fits_indoors, "a {} does not fit indoors", plan.name);
        ensure!(tile != door_of(tile.space), "keep the door clear");
    }
    ensure!(check_site(ctx, &actor, tile)?.ground != ground::WATER, "you cannot build on water");
    ensure!(!is_stood_on(ctx, tile), "someone is standing there");
    let owned = ctx.db.building().owner().filter(actor.entity).count();
    ensure!(owned < BUILDINGS_MAX, "you can have at most {BUILDINGS_MAX} buildings");
    spend(ctx, actor.entity, Flow::Built, &plan.cost)?;
    exert(ctx, actor.entity, "build")?;

    let (Place { space, x, y }, owner) = (tile.middle(), actor.entity);
    let building = ctx.db.building().insert(Building { entity: 0, space, x, y, kind, owner })?;
    change_land(ctx, tile, |land| land.is_blocked = true)?;
    match kind {
        structure::CHEST => add_chest(ctx, building.entity),
        structure::BANNER => stake_claim(ctx, &building),
        structure::HOUSE => add_room(ctx, building.entity),
        _ => Ok(()),
    }
}

/// Pulls down one's own building, or any in one's house or on one's claim. What a chest held falls
/// to the ground, so only its owner may pull down one that is not empty.
#[reducer]
fn demolish(ctx: &Context, building: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    let building = Building::within_reach(ctx, &actor, building)?;
    if building.owner != actor.entity {
        ensure!(landlord(ctx, building.place()) == Some(actor.entity), "that is not yours");
        let chest = ctx.db.chest().entity().find(building.entity);
        ensure!(chest.is_none_or(|it| it.stacks.is_empty()), "its owner must empty it first");
    }
    ensure!(furniture(ctx, building.entity).is_empty(), "clear out the house first");
    scatter(ctx, building.place(), raze(ctx, &building)?)
}

#[reducer]
fn enter_house(ctx: &Context, house: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    let building = Building::within_reach(ctx, &actor, house)?;
    ensure!(building.kind == structure::HOUSE, "that is not a house");
    check_right(ctx, actor.entity, building.place(), Right::Enter)?;
    ctx.db.doorstep().entity().delete(actor.entity);
    ctx.db.doorstep().insert(Doorstep { entity: actor.entity, place: actor.place })?;
    put(ctx, actor.entity, door_of(house).middle())
}

/// Goes out, from anywhere in the room, so that nobody can be walled in.
#[reducer]
fn exit_house(ctx: &Context) -> Result<()> {
    let actor = Actor::of(ctx)?;
    ensure!(actor.place.space != OUTDOORS, "you are not in a house");
    show_out(ctx, actor.entity)
}

fn show_out(ctx: &Context, player: u32) -> Result<()> {
    let place = ctx.db.doorstep().entity().get_column(player, Doorstep::PLACE)?;
    ctx.db.doorstep().entity().delete(player);
    put(ctx, player, place)
}

fn add_room(ctx: &Context, house: u32) -> Result<()> {
    ctx.db.chunk().insert(Chunk::new(Tile { space: house, x: 0, y: 0 }, |tile| {
        let is_floor = tile.x < ROOM_WIDTH && tile.y < ROOM_DEPTH;
        let ground = if is_floor { ground::FLOOR } else { ground::VOID };
        Land { ground, height: 1, is_blocked: false }
    })?)?;
    Ok(())
}

/// A circle of this radius around a room's corner covers it.
const ROOM_RADIUS: f32 = (ROOM_WIDTH + ROOM_DEPTH) as f32;

fn furniture(ctx: &Context, house: u32) -> Vec<Building> {
    ctx.db.building().within(house, 0.0, 0.0, ROOM_RADIUS).collect()
}

/// Removes a building and all that is in it, and gives the items that it held.
fn raze(ctx: &Context, building: &Building) -> Result<Vec<Stack>> {
    let entity = building.entity;
    let mut items = remove_chest(ctx, entity);
    if building.kind == structure::HOUSE {
        for piece in furniture(ctx, entity) {
            // A guest's things are not the host's to lose.
            let held = raze(ctx, &piece)?;
            match piece.owner == building.owner {
                true => items.extend(held),
                false => scatter(ctx, building.place(), held)?,
            }
        }
        for guest in ctx.db.position().within(entity, 0.0, 0.0, ROOM_RADIUS) {
            show_out(ctx, guest.entity)?;
        }
        ctx.db.chunk().id().delete(door_of(entity).chunk().ok_or(Obstacle::Edge)?);
    }
    ctx.db.claim().entity().delete(entity);
    ctx.db.building().entity().delete(entity);
    change_land(ctx, building.place().tile(), |land| land.is_blocked = false)?;
    Ok(items)
}

pub(crate) fn raze_all_of(ctx: &Context, owner: u32) -> Result<()> {
    ctx.db.doorstep().entity().delete(owner);
    // One at a time, since a house takes its furniture with it.
    while let Some(building) = ctx.db.building().owner().filter(owner).first() {
        record(ctx, owner, Flow::Abandoned, &raze(ctx, &building)?)?;
    }
    Ok(())
}
