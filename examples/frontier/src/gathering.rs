//! Chopping, mining and picking, and how what was taken grows back.

use worldkeep_module::prelude::*;

use crate::*;

/// A tree, rock or bush, in the middle of its tile. It blocks the tile while anything remains.
#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Resource {
    /// The number of its tile, counted row by row.
    #[primary_key]
    pub entity: u32,
    pub space: u32,
    pub x: f32,
    pub y: f32,
    pub kind: u8,
    pub remaining: u8,
}

/// A felled tree. Players cannot see this table; the agent, which is a service, can.
#[table]
pub struct Stump {
    #[primary_key]
    pub entity: u32,
    /// When the agent should regrow it.
    pub due: Timestamp,
}

impl Resource {
    pub(crate) fn new(tile: Tile, kind: &ResourceKind) -> Self {
        let Place { space, x, y } = tile.middle();
        Self { entity: Self::entity_at(tile), space, x, y, kind: kind.id, remaining: kind.amount }
    }

    fn entity_at(tile: Tile) -> u32 {
        (tile.y * WORLD_TILES + tile.x) as u32
    }

    pub fn place(&self) -> Place {
        Place { space: self.space, x: self.x, y: self.y }
    }
}

/// One stroke at a resource.
#[reducer]
fn gather(ctx: &Context, resource: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    let mut target = ctx.db.resource().entity().find(resource).ok_or("nothing grows there")?;
    let kind = ctx.db.resource_kind().id().get(target.kind)?;
    actor.check_reach(target.place())?;
    ensure!(target.remaining > 0, "nothing is left of that {}", kind.name);
    check_right(ctx, actor.entity, target.place(), Right::Gather)?;

    let taken = exert(ctx, actor.entity, "gather")?.harvest.min(target.remaining.into());
    earn(ctx, actor.entity, Flow::Gathered, &[Stack { item: kind.item, count: taken.into() }])?;
    target.remaining -= taken as u8;
    ctx.db.resource().entity().update(&target)?;
    if target.remaining > 0 {
        return Ok(());
    }
    let due = ctx.time + Duration::from_secs(kind.regrow_s.into());
    if kind.is_tree {
        ctx.db.stump().insert(Stump { entity: resource, due })?;
    } else {
        ctx.at(due, replenish, (resource,))?;
    }
    change_land(ctx, target.place().tile(), |land| land.is_blocked = false)
}

/// Makes a stump a tree again. The agent decides when.
#[reducer(service)]
fn regrow_tree(ctx: &Context, tree: u32) -> Result<()> {
    ensure!(ctx.db.stump().entity().delete(tree), "there is no stump {tree}");
    replenish(ctx, tree)
}

#[reducer(scheduled)]
fn replenish(ctx: &Context, entity: u32) -> Result<()> {
    let resource = ctx.db.resource().entity().get(entity)?;
    let amount = ctx.db.resource_kind().id().get_column(resource.kind, ResourceKind::AMOUNT)?;
    ctx.db.resource().entity().set_column(entity, Resource::REMAINING, amount)?;
    change_land(ctx, resource.place().tile(), |land| land.is_blocked = true)
}

/// Whether a tile of the land belongs to a resource, even a spent one.
pub(crate) fn is_rooted(ctx: &Context, tile: Tile) -> bool {
    tile.space == OUTDOORS && ctx.db.resource().entity().find(Resource::entity_at(tile)).is_some()
}
