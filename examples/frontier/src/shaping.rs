//! Raising, digging and paving the land.

use worldkeep_module::prelude::*;

use crate::*;

#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shaping {
    /// Takes one earth. Water becomes dirt.
    Raise,
    /// Gives one earth. The lowest ground fills with water.
    Dig,
    /// Takes one stone.
    Pave,
}

/// Changes the tile at `x` and `y`, for good.
#[reducer]
fn shape(ctx: &Context, how: Shaping, x: i32, y: i32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    ensure!(actor.place.space == OUTDOORS, "leave the floor as it is");
    let tile = Tile { space: OUTDOORS, x, y };
    let land = check_site(ctx, &actor, tile)?;
    let (ground, height) = match how {
        Shaping::Raise => {
            ensure!(land.height < HEIGHT_MAX, "the ground can go no higher");
            spend(ctx, actor.entity, Flow::Shaped, &[Stack { item: item::EARTH, count: 1 }])?;
            (ground::DIRT, land.height + 1)
        }
        Shaping::Dig => {
            ensure!(land.height > 0, "you cannot dig under water");
            ensure!(land.height > 1 || !is_stood_on(ctx, tile), "someone is standing there");
            earn(ctx, actor.entity, Flow::Dug, &[Stack { item: item::EARTH, count: 1 }])?;
            (if land.height == 1 { ground::WATER } else { ground::DIRT }, land.height - 1)
        }
        Shaping::Pave => {
            ensure!(land.ground != ground::WATER, "raise the ground out of the water first");
            ensure!(land.ground != ground::PAVED, "that is already paved");
            spend(ctx, actor.entity, Flow::Shaped, &[Stack { item: item::STONE, count: 1 }])?;
            (ground::PAVED, land.height)
        }
    };
    exert(ctx, actor.entity, "shape")?;
    change_land(ctx, tile, |land| (land.ground, land.height) = (ground, height))
}

/// The land at a tile, if it is bare and the actor may work on it.
pub(crate) fn check_site(ctx: &Context, actor: &Actor, tile: Tile) -> Result<Land> {
    actor.check_reach(tile.middle())?;
    ensure!(
        !tile.middle().is_in_town(),
        "the town square belongs to everyone; go a little further"
    );
    // They run to the edge of the land, so no ring of walls or ditches can shut the town in.
    let is_road = tile.space == OUTDOORS && [tile.x, tile.y].contains(&(TOWN as i32));
    ensure!(!is_road, "the roads out of town are kept clear");
    check_right(ctx, actor.entity, tile.middle(), Right::Build)?;
    let land = land_at(ctx, tile).filter(|land| land.ground != ground::VOID);
    let land = land.ok_or("there is no ground there")?;
    ensure!(!land.is_blocked, "something is already there");
    ensure!(!is_rooted(ctx, tile), "something will grow back there");
    Ok(land)
}

pub(crate) fn is_stood_on(ctx: &Context, tile: Tile) -> bool {
    let Place { space, x, y } = tile.middle();
    ctx.db.position().within(space, x, y, 1.0).any(|other| other.place().tile() == tile)
}
