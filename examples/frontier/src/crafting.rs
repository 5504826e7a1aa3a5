//! Recipes that take time. The inputs are used up at the start, and a timer brings the result.

use worldkeep_module::prelude::*;

use crate::*;

/// What a player is making. It goes on while they walk, are offline or are dead.
#[table(public, visible = "identity = :sender")]
pub struct CraftJob {
    #[primary_key]
    pub entity: u32,
    #[unique]
    pub identity: Identity,
    pub output: Stack,
    pub started_at: Timestamp,
    pub done_at: Timestamp,
    pub timer: TimerId,
}

/// Starts on the recipe for an item.
#[reducer]
fn craft(ctx: &Context, item: u8) -> Result<()> {
    let Actor { entity, place } = Actor::of(ctx)?;
    let recipe = ctx.db.recipe().item().find(item).ok_or("there is no recipe for that")?;
    ensure!(ctx.db.craft_job().entity().find(entity).is_none(), "you are already making something");
    if let Some(station) = ctx.db.building_kind().id().find(recipe.station) {
        let mut near = ctx.db.building().within(place.space, place.x, place.y, REACH);
        ensure!(near.any(|it| it.kind == station.id), "you need a {} for that", station.name);
    }
    spend(ctx, entity, Flow::Worked, &recipe.inputs)?;
    let done_at = ctx.time + Duration::from_millis(recipe.millis.into());
    ctx.db.craft_job().insert(CraftJob {
        entity,
        identity: ctx.sender,
        output: Stack { item, count: recipe.makes },
        started_at: ctx.time,
        done_at,
        timer: ctx.at(done_at, finish_craft, (entity,))?,
    })?;
    Ok(())
}

/// A timer that fails is not tried again, so a full pack must not fail this: the rest falls down.
#[reducer(scheduled)]
fn finish_craft(ctx: &Context, entity: u32) -> Result<()> {
    let output = [ctx.db.craft_job().entity().get(entity)?.output];
    ctx.db.craft_job().entity().delete(entity);
    record(ctx, entity, Flow::Crafted, &output)?;
    scatter(ctx, whereabouts(ctx, entity)?, stow_some(ctx, entity, &output)?)
}

pub(crate) fn abandon_craft(ctx: &Context, entity: u32) {
    if let Some(job) = ctx.db.craft_job().entity().find(entity) {
        ctx.cancel(job.timer);
        ctx.db.craft_job().entity().delete(entity);
    }
}
