//! Blows, death and coming back to life.

use worldkeep_module::prelude::*;

use crate::*;

/// Players cannot hurt each other this close to the middle of town, or indoors.
pub const TRUCE_RADIUS: f32 = 16.0;

/// Players and monsters are numbered apart.
#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fighter {
    Player(u32),
    Monster(u32),
}

/// A blow, at the place of its victim.
#[table(public, event, grid(x, y, space = space, cell = 16.0))]
pub struct Hit {
    pub space: u32,
    pub x: f32,
    pub y: f32,
    pub attacker: Fighter,
    pub victim: Fighter,
    pub damage: u16,
    pub is_fatal: bool,
}

#[reducer]
fn attack_monster(ctx: &Context, monster: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    let target = ctx.db.monster().entity().find(monster).ok_or("that monster is gone")?;
    let damage = swing(ctx, &actor, target.place())?;
    let blow = Blow { attacker: Fighter::Player(actor.entity), at: target.place(), damage };
    match blow.land(ctx, Fighter::Monster(monster), target.health)? {
        0 => slay_monster(ctx, &target),
        health => provoke_monster(ctx, Monster { health, ..target }, actor.entity),
    }
}

#[reducer]
fn attack_player(ctx: &Context, player: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    ensure!(player != actor.entity, "you cannot attack yourself");
    let at = ctx.db.position().entity().find(player).ok_or("that player is not here")?.place();
    ensure!(health_of(ctx, player)? > 0, "they are already dead");
    let is_wild = |it: Place| it.space == OUTDOORS && it.distance_from_town() > TRUCE_RADIUS;
    ensure!(is_wild(at) && is_wild(actor.place), "players cannot fight indoors or near town");
    let damage = swing(ctx, &actor, at)?;
    wound_player(ctx, player, Blow { attacker: Fighter::Player(actor.entity), at, damage })
}

/// Comes back to life in town.
#[reducer]
fn respawn(ctx: &Context) -> Result<()> {
    let entity = ctx.db.walker().identity().find(ctx.sender).ok_or(NOT_JOINED)?.entity;
    ensure!(health_of(ctx, entity)? == 0, "you are not dead");
    set_health(ctx, entity, HEALTH_MAX)?;
    put(ctx, entity, place_in_town(ctx))?;
    refresh_stats(ctx, entity)
}

/// Pays for an attack, and gives its damage.
fn swing(ctx: &Context, actor: &Actor, target: Place) -> Result<u16> {
    actor.check_reach(target)?;
    ensure!(can_strike(ctx, actor.place, target), "something is in the way");
    Ok(exert(ctx, actor.entity, "attack")?.attack)
}

/// Walls, trees and cliffs stop blows. The way back is tried too, since a line's first tile is not
/// checked, and standing in a tree that has grown back must not be a shield.
pub(crate) fn can_strike(ctx: &Context, one: Place, other: Place) -> bool {
    check_way(ctx, one, other).is_ok() || check_way(ctx, other, one).is_ok()
}

pub(crate) struct Blow {
    pub attacker: Fighter,
    pub at: Place,
    pub damage: u16,
}

impl Blow {
    /// Shows the blow to those nearby, and gives the health that it leaves.
    fn land(self, ctx: &Context, victim: Fighter, health: u16) -> Result<u16> {
        let Self { attacker, at: Place { space, x, y }, damage } = self;
        let is_fatal = damage >= health;
        ctx.db.hit().insert(Hit { space, x, y, attacker, victim, damage, is_fatal })?;
        Ok(health.saturating_sub(damage))
    }
}

/// A player who dies drops their pack, and keeps what they wear.
pub(crate) fn wound_player(ctx: &Context, entity: u32, blow: Blow) -> Result<()> {
    let (vitals, at) = (ctx.db.vitals().entity().get(entity)?, blow.at);
    let blow = Blow { damage: blow.damage.saturating_sub(vitals.defence).max(1), ..blow };
    let health = blow.land(ctx, Fighter::Player(entity), health_of(ctx, entity)?)?;
    set_health(ctx, entity, health)?;
    if health > 0 {
        return Ok(());
    }
    interrupt(ctx, vitals.identity);
    let pack = pack_of(ctx, entity)?;
    unstow(ctx, entity, &pack)?;
    scatter(ctx, at, pack)?;
    refresh_stats(ctx, entity)
}
