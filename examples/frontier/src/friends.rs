//! Whom a player trusts. Friendship goes one way: it opens the owner's things to the friend.

use worldkeep_module::prelude::*;

use crate::*;

/// The friends that one player may name.
pub const FRIENDS_MAX: usize = 100;

#[table(public, visible = "identity = :sender", primary_key(name = pair, columns = [owner, friend]))]
pub struct Friendship {
    pub owner: u32,
    #[index]
    pub friend: u32,
    /// The owner's.
    #[index]
    pub identity: Identity,
}

#[reducer]
fn befriend(ctx: &Context, player: u32) -> Result<()> {
    let Player { entity: owner, identity } = sender(ctx)?;
    ensure!(ctx.db.player().entity().find(player).is_some(), "there is no such player");
    ensure!(!trusts(ctx, owner, player), "you are already friends");
    let friends = ctx.db.friendship().identity().filter(identity).count();
    ensure!(friends < FRIENDS_MAX, "you can have at most {FRIENDS_MAX} friends");
    ctx.db.friendship().insert(Friendship { owner, friend: player, identity })?;
    Ok(())
}

#[reducer]
fn unfriend(ctx: &Context, player: u32) -> Result<()> {
    let owner = sender(ctx)?.entity;
    ensure!(ctx.db.friendship().pair().delete((owner, player)), "that is not one of your friends");
    close_chest_if_barred(ctx, ctx.db.player().entity().get(player)?.identity);
    Ok(())
}

/// Whether `other` is the owner, or the owner's friend.
pub(crate) fn trusts(ctx: &Context, owner: u32, other: u32) -> bool {
    owner == other || ctx.db.friendship().pair().find((owner, other)).is_some()
}

pub(crate) fn forget_friendships(ctx: &Context, player: &Player) {
    ctx.db.friendship().identity().filter(player.identity).delete();
    ctx.db.friendship().friend().filter(player.entity).delete();
}
