//! Monsters, which wander, chase and attack.
//!
//! One sweep moves them all on each tick. Thinking costs more, so it is staggered: a calm monster
//! thinks every two seconds and a hunter four times a second, and each time it picks a velocity that
//! is safe until its next thought. These tables are transient, so none of this is logged. After a
//! restart each monster is missing at its first turn to think, and is born again from the seed.

use std::f32::consts::TAU;

use worldkeep_module::prelude::*;

use crate::generation::{Purpose, draw};
use crate::*;

/// The period of `run_monsters`.
const TICK_US: i64 = 50_000;
const TICK_S: f32 = TICK_US as f32 / 1e6;
/// Ticks between a calm monster's thoughts, and between a hunter's.
const CALM_TICKS: u32 = 40;
const HUNT_TICKS: u32 = 5;
/// Velocities are in sixteenths of a tile a second.
pub const VELOCITY_UNIT: f32 = 1.0 / 16.0;
const WANDER_SPEED: f32 = 1.0;
/// How often a calm thought is to stroll rather than stand.
const WANDER_CHANCE: f64 = 0.4;
/// A monster further than this from its lair strolls back.
const ROAM_RADIUS: f32 = 6.0;
/// A hunter gives up when its prey is this far from the lair.
pub const LEASH_RADIUS: f32 = 16.0;
pub const BITE_REACH: f32 = 1.4;
pub const BITE_EVERY: Duration = Duration::from_millis(1000);
pub const REBORN_AFTER: Duration = Duration::from_secs(15);
/// The first few monsters are slimes that live around town, for newcomers to find.
pub const TOWN_SLIMES: u32 = 12;
const TOWN_SLIME_RADII: (f32, f32) = (8.0, 16.0);
/// No other lair is this close to the middle of town.
const WILDS_RADIUS: f32 = 28.0;
/// The places tried for a lair. Each has about three chances in four of being dry and clear.
const LAIR_TRIES: i32 = 32;

/// All that changes from tick to tick is latest-class, so watchers get it in datagrams.
#[table(public, transient, grid(x, y, space = space, cell = 8.0))]
pub struct Monster {
    /// From 0 up to the world's number of monsters.
    #[primary_key]
    pub entity: u32,
    pub space: u32,
    pub kind: u8,
    #[latest(quantum = 1.0 / 32.0)]
    pub x: f32,
    #[latest(quantum = 1.0 / 32.0)]
    pub y: f32,
    /// In [`VELOCITY_UNIT`]s.
    #[latest]
    pub dx: i8,
    #[latest]
    pub dy: i8,
    #[latest]
    pub health: u16,
}

/// A monster's home. It outlasts the monster, to say when the next is born.
#[table(transient)]
pub struct Lair {
    #[primary_key]
    pub entity: u32,
    pub place: Place,
    pub empty_until: Timestamp,
}

/// A monster that is after a player.
#[table(transient)]
pub struct Hunt {
    #[primary_key]
    pub entity: u32,
    /// Its turn among the [`HUNT_TICKS`].
    #[index]
    pub turn: u8,
    pub prey: u32,
    pub bites_at: Timestamp,
}

/// Counts the ticks that ran. The clock would not do: if a tick were skipped, some monsters would
/// miss a thought and walk on past the ground that they had checked.
#[table(transient)]
pub struct Pulse {
    #[primary_key]
    pub id: u8,
    pub turn: u32,
    /// The period of the clock in which the last tick ran.
    pub period: i64,
    /// The periods in which none ran, since the server started. Their ticks came late or never.
    pub missed: u64,
}

impl Monster {
    pub fn place(&self) -> Place {
        Place { space: self.space, x: self.x, y: self.y }
    }
}

#[reducer(tick_ms = 50)]
fn run_monsters(ctx: &Context) -> Result<()> {
    let (world, turn) = (World::get(ctx)?, next_turn(ctx)?);
    let kinds: Vec<_> = ctx.db.monster_kind().iter().collect();
    let kind_of = |monster: &Monster| {
        kinds.iter().find(|kind| kind.id == monster.kind).ok_or("a monster is of no known kind")
    };
    for hunt in ctx.db.hunt().turn().filter((turn % HUNT_TICKS) as u8) {
        let monster = ctx.db.monster().entity().get(hunt.entity)?;
        chase(ctx, &monster, kind_of(&monster)?, hunt)?;
    }
    for entity in (turn..world.monsters).step_by(CALM_TICKS as usize) {
        match ctx.db.monster().entity().find(entity) {
            Some(monster) => idle(ctx, &monster, kind_of(&monster)?)?,
            None => give_birth(ctx, &world, &kinds, entity)?,
        }
    }
    let columns = (Monster::X.write(), Monster::Y.write(), Monster::DX.read(), Monster::DY.read());
    ctx.db.monster().sweep(columns, TICK_S * VELOCITY_UNIT, |scale, (xs, ys, dxs, dys)| {
        for (x, &dx) in xs.iter_mut().zip(dxs).chain(ys.iter_mut().zip(dys)) {
            *x += f32::from(dx) * scale;
        }
    })
}

fn next_turn(ctx: &Context) -> Result<u32> {
    let period = ctx.time.0 / TICK_US;
    let Some(last) = ctx.db.pulse().id().find(0) else {
        return Ok(ctx.db.pulse().insert(Pulse { id: 0, turn: 0, period, missed: 0 })?.turn);
    };
    let turn = (last.turn + 1) % CALM_TICKS;
    let missed = last.missed + (period - last.period - 1).max(0) as u64;
    ctx.db.pulse().id().update(&Pulse { turn, period, missed, ..last })?;
    Ok(turn)
}

/// A calm monster looks for prey, strolls, or stands.
fn idle(ctx: &Context, monster: &Monster, kind: &MonsterKind) -> Result<()> {
    if ctx.db.hunt().entity().find(monster.entity).is_some() {
        return Ok(());
    }
    if kind.sight > 0.0 {
        let mut seen = ctx.db.position().nearest(OUTDOORS, monster.x, monster.y, kind.sight, 3);
        if let Some(prey) = seen.find(|prey| is_fair_game(ctx, monster, prey)) {
            return provoke_monster(ctx, monster.clone(), prey.entity);
        }
    }
    if !ctx.rng.chance(WANDER_CHANCE) {
        return set_velocity(ctx, monster, (0, 0));
    }
    let lair = ctx.db.lair().entity().get_column(monster.entity, Lair::PLACE)?;
    let heading = match monster.place().distance(lair) > ROAM_RADIUS {
        true => heading_to(monster, lair) + ctx.rng.fraction() * 2.0 - 1.0,
        false => ctx.rng.fraction() * TAU,
    };
    let velocity = clear_run(ctx, monster, heading, WANDER_SPEED, CALM_TICKS);
    set_velocity(ctx, monster, velocity.unwrap_or_default())
}

/// A hunter gives up, bites, or runs at its prey, veering round what is in the way.
fn chase(ctx: &Context, monster: &Monster, kind: &MonsterKind, hunt: Hunt) -> Result<()> {
    let prey = ctx.db.position().entity().find(hunt.prey);
    let Some(at) = prey.filter(|prey| is_fair_game(ctx, monster, prey)).map(|it| it.place()) else {
        ctx.db.hunt().entity().delete(hunt.entity);
        return set_velocity(ctx, monster, (0, 0));
    };
    if monster.place().distance(at) > BITE_REACH || !can_strike(ctx, monster.place(), at) {
        let heading = heading_to(monster, at);
        let run = |veer: f32| clear_run(ctx, monster, heading + veer, kind.speed, HUNT_TICKS);
        let velocity = [0.0, 0.8, -0.8, 1.6, -1.6].into_iter().find_map(run);
        return set_velocity(ctx, monster, velocity.unwrap_or_default());
    }
    if ctx.time >= hunt.bites_at {
        ctx.db.hunt().entity().update(&Hunt { bites_at: ctx.time + BITE_EVERY, ..hunt })?;
        let attacker = Fighter::Monster(monster.entity);
        wound_player(ctx, hunt.prey, Blow { attacker, at, damage: kind.damage })?;
    }
    set_velocity(ctx, monster, (0, 0))
}

fn is_fair_game(ctx: &Context, monster: &Monster, prey: &Position) -> bool {
    let lair = ctx.db.lair().entity().find_column(monster.entity, Lair::PLACE);
    lair.is_some_and(|lair| lair.distance(prey.place()) <= LEASH_RADIUS)
        && !prey.place().is_in_town()
        && health_of(ctx, prey.entity).is_ok_and(|points| points > 0)
}

fn heading_to(monster: &Monster, goal: Place) -> f32 {
    (goal.y - monster.y).atan2(goal.x - monster.x)
}

/// The velocity for a heading, if it can be kept for so many ticks.
fn clear_run(
    ctx: &Context,
    monster: &Monster,
    heading: f32,
    speed: f32,
    ticks: u32,
) -> Option<(i8, i8)> {
    let units = |share: f32| (share * speed / VELOCITY_UNIT) as i8;
    let (dx, dy) = (units(heading.cos()), units(heading.sin()));
    // A tick further than it will go, for what the sweep's sums lose to rounding.
    let run = |units: i8| f32::from(units) * VELOCITY_UNIT * TICK_S * (ticks + 1) as f32;
    let end = Place { space: OUTDOORS, x: monster.x + run(dx), y: monster.y + run(dy) };
    (!end.is_in_town() && check_way(ctx, monster.place(), end).is_ok()).then_some((dx, dy))
}

fn set_velocity(ctx: &Context, monster: &Monster, (dx, dy): (i8, i8)) -> Result<()> {
    if (dx, dy) == (monster.dx, monster.dy) {
        return Ok(());
    }
    ctx.db.monster().entity().update(&Monster { dx, dy, ..*monster })
}

fn give_birth(ctx: &Context, world: &World, kinds: &[MonsterKind], entity: u32) -> Result<()> {
    if ctx.db.lair().entity().find(entity).is_some_and(|lair| ctx.time < lair.empty_until) {
        return Ok(());
    }
    let Some((place, kind)) = find_lair(ctx, world, kinds, entity) else { return Ok(()) };
    ctx.db.lair().entity().delete(entity);
    ctx.db.lair().insert(Lair { entity, place, empty_until: ctx.time })?;
    let (Place { space, x, y }, health) = (place, kind.health);
    ctx.db.monster().insert(Monster {
        entity,
        space,
        kind: kind.id,
        x,
        y,
        dx: 0,
        dy: 0,
        health,
    })?;
    Ok(())
}

/// The first clear place among those that the seed gives a monster, and what lives on such ground.
/// There is none while that part of the land is still to be made.
fn find_lair<'k>(
    ctx: &Context,
    world: &World,
    kinds: &'k [MonsterKind],
    entity: u32,
) -> Option<(Place, &'k MonsterKind)> {
    let is_town_slime = entity < TOWN_SLIMES;
    for attempt in 0..LAIR_TRIES {
        let share = |which| draw(world.seed, Purpose::Lair, entity as i32, 2 * attempt + which);
        let (dx, dy) = if is_town_slime {
            let ((near, far), angle) = (TOWN_SLIME_RADII, share(0) * TAU);
            let radius = near + (far - near) * share(1);
            (radius * angle.cos(), radius * angle.sin())
        } else {
            let side = (2 * i32::from(world.rings) * CHUNK_TILES - 1) as f32;
            ((share(0) - 0.5) * side, (share(1) - 0.5) * side)
        };
        let tile = Place { space: OUTDOORS, x: TOWN + dx, y: TOWN + dy }.tile();
        let land = land_at(ctx, tile)?;
        let kind = kinds.iter().find(|kind| kind.grounds.contains(&land.ground));
        let kind = kind.filter(|kind| match is_town_slime {
            true => kind.id == species::SLIME,
            false => tile.middle().distance_from_town() > WILDS_RADIUS,
        });
        if let (Some(kind), None) = (kind, land.obstacle()) {
            return Some((tile.middle(), kind));
        }
    }
    None
}

/// Stores a monster, stopped, and sets it on a player unless it is already after one.
pub(crate) fn provoke_monster(ctx: &Context, monster: Monster, prey: u32) -> Result<()> {
    let entity = monster.entity;
    if ctx.db.hunt().entity().find(entity).is_some() {
        return ctx.db.monster().entity().update(&monster);
    }
    let turn = (entity % HUNT_TICKS) as u8;
    ctx.db.hunt().insert(Hunt { entity, turn, prey, bites_at: ctx.time })?;
    ctx.db.monster().entity().update(&Monster { dx: 0, dy: 0, ..monster })
}

pub(crate) fn slay_monster(ctx: &Context, monster: &Monster) -> Result<()> {
    let entity = monster.entity;
    let loot = ctx.db.monster_kind().id().get_column(monster.kind, MonsterKind::LOOT)?;
    record(ctx, entity, Flow::Slain, &loot)?;
    scatter(ctx, monster.place(), loot)?;
    ctx.db.monster().entity().delete(entity);
    ctx.db.hunt().entity().delete(entity);
    ctx.db.lair().entity().set_column(entity, Lair::EMPTY_UNTIL, ctx.time + REBORN_AFTER)
}

pub(crate) fn remove_monster(ctx: &Context, entity: u32) {
    ctx.db.monster().entity().delete(entity);
    ctx.db.hunt().entity().delete(entity);
    ctx.db.lair().entity().delete(entity);
}
