//! Chests. One opens only for its owner and the owner's friends, at or above the health that the
//! owner has set. Its contents are visible only to those who have it open.

use worldkeep_module::prelude::*;

use crate::*;

/// The stacks that a chest holds.
pub const CHEST_SLOTS: u8 = 24;
/// The health that it takes to open a new chest.
pub const CHEST_HEALTH_NEEDED: u16 = 25;

/// A component of a building.
#[table(public, visible = "entity IN (SELECT chest FROM opened_chest WHERE identity = :sender)")]
pub struct Chest {
    #[primary_key]
    pub entity: u32,
    pub health_needed: u16,
    pub stacks: Vec<Stack>,
}

/// The chest that a player is looking into.
#[table]
pub struct OpenedChest {
    #[primary_key]
    pub identity: Identity,
    pub player: u32,
    #[index]
    pub chest: u32,
}

/// Shows the caller what is in a chest, until they close it or could no longer open it.
#[reducer]
fn open_chest(ctx: &Context, chest: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    lift_lid(ctx, &actor, chest)?;
    close_chest(ctx);
    ctx.db.opened_chest().insert(OpenedChest {
        identity: ctx.sender,
        player: actor.entity,
        chest,
    })?;
    Ok(())
}

#[reducer]
fn close_chest(ctx: &Context) {
    ctx.db.opened_chest().identity().delete(ctx.sender);
}

#[reducer]
fn deposit(ctx: &Context, chest: u32, item: u8, count: u32) -> Result<()> {
    let (actor, stack) = (Actor::of(ctx)?, Stack { item, count });
    let mut chest = lift_lid(ctx, &actor, chest)?;
    unstow(ctx, actor.entity, &[stack])?;
    ensure!(add(ctx, &mut chest.stacks, CHEST_SLOTS, stack)? == 0, "there is no room in the chest");
    ctx.db.chest().entity().update(&chest)
}

#[reducer]
fn withdraw(ctx: &Context, chest: u32, item: u8, count: u32) -> Result<()> {
    let (actor, stack) = (Actor::of(ctx)?, Stack { item, count });
    let mut chest = lift_lid(ctx, &actor, chest)?;
    remove(ctx, &mut chest.stacks, stack)?;
    stow(ctx, actor.entity, &[stack])?;
    ctx.db.chest().entity().update(&chest)
}

#[reducer]
fn set_chest_health(ctx: &Context, chest: u32, health_needed: u16) -> Result<()> {
    let (building, _) = find_chest(ctx, chest)?;
    ensure!(building.owner == sender(ctx)?.entity, "that is not your chest");
    ensure!(health_needed <= HEALTH_MAX, "nobody has more than {HEALTH_MAX} health");
    ctx.db.chest().entity().set_column(chest, Chest::HEALTH_NEEDED, health_needed)
}

fn find_chest(ctx: &Context, entity: u32) -> Result<(Building, Chest)> {
    let chest = ctx.db.chest().entity().find(entity).ok_or("there is no such chest")?;
    Ok((ctx.db.building().entity().get(entity)?, chest))
}

/// Every use of a chest checks all this again: having opened it earlier proves nothing.
fn lift_lid(ctx: &Context, actor: &Actor, entity: u32) -> Result<Chest> {
    let (building, chest) = find_chest(ctx, entity)?;
    actor.check_reach(building.place())?;
    ensure!(
        trusts(ctx, building.owner, actor.entity),
        "only its owner's friends may open this chest"
    );
    let needed = chest.health_needed;
    ensure!(health_of(ctx, actor.entity)? >= needed, "it takes {needed} health to lift the lid");
    Ok(chest)
}

pub(crate) fn close_chest_if_barred(ctx: &Context, identity: Identity) {
    let Some(opened) = ctx.db.opened_chest().identity().find(identity) else { return };
    let actor = whereabouts(ctx, opened.player).map(|place| Actor { entity: opened.player, place });
    if actor.and_then(|actor| lift_lid(ctx, &actor, opened.chest)).is_err() {
        ctx.db.opened_chest().identity().delete(identity);
    }
}

/// Done once a second, so that `walk` need not look.
pub(crate) fn close_unattended_chests(ctx: &Context) {
    for opened in ctx.db.opened_chest().iter() {
        close_chest_if_barred(ctx, opened.identity);
    }
}

pub(crate) fn add_chest(ctx: &Context, entity: u32) -> Result<()> {
    ctx.db.chest().insert(Chest { entity, health_needed: CHEST_HEALTH_NEEDED, stacks: vec![] })?;
    Ok(())
}

/// Gives what the building held, if it was a chest.
pub(crate) fn remove_chest(ctx: &Context, entity: u32) -> Vec<Stack> {
    let stacks = ctx.db.chest().entity().find_column(entity, Chest::STACKS);
    ctx.db.chest().entity().delete(entity);
    ctx.db.opened_chest().chest().filter(entity).delete();
    stacks.unwrap_or_default()
}
