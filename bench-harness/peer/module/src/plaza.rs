//! The `plaza` example, with the same public rows and the same checks of a step.
//!
//! All that a step needs is in one private row, so it costs one lookup and one update. After
//! `start_ticks`, one transaction each tick makes those rows public; `walk_in_public` does so itself.

use std::time::Duration;

use spacetimedb::{Identity, ReducerContext, ScheduleAt, Table, reducer, table};

use crate::{Outcome, require};

const TICK: Duration = Duration::from_millis(50);
const COORDINATE_MAX: f32 = 100_000.0;
const STEP_MAX: f32 = 16.0;

#[table(accessor = player, public)]
pub struct Player {
    #[primary_key]
    #[auto_inc]
    #[index(direct)]
    entity: u32,
    identity: Identity,
    name: String,
}

#[table(accessor = position, public)]
pub struct Position {
    #[primary_key]
    #[index(direct)]
    entity: u32,
    space: u32,
    x: f32,
    y: f32,
}

#[table(accessor = walker)]
pub struct Walker {
    #[primary_key]
    #[index(hash)]
    identity: Identity,
    entity: u32,
    x: f32,
    y: f32,
    steps: u64,
}

impl Walker {
    fn position(&self) -> Position {
        Position { entity: self.entity, space: 0, x: self.x, y: self.y }
    }
}

#[table(accessor = ticker, scheduled(tick))]
pub struct Ticker {
    #[primary_key]
    #[auto_inc]
    scheduled_id: u64,
    scheduled_at: ScheduleAt,
}

#[reducer]
fn join(ctx: &ReducerContext, name: String, x: f32, y: f32) {
    let identity = ctx.sender();
    let entity = ctx.db.player().insert(Player { entity: 0, identity, name }).entity;
    let walker = ctx.db.walker().insert(Walker { identity, entity, x, y, steps: 0 });
    ctx.db.position().insert(walker.position());
}

fn step(ctx: &ReducerContext, x: f32, y: f32) -> Result<Walker, String> {
    require(x.abs() <= COORDINATE_MAX && y.abs() <= COORDINATE_MAX, "that is off the plaza")?;
    let walkers = ctx.db.walker().identity();
    let from = walkers.find(ctx.sender()).ok_or("call `join` first")?;
    let (dx, dy) = (x - from.x, y - from.y);
    require(dx * dx + dy * dy <= STEP_MAX * STEP_MAX, "the step is too long")?;
    Ok(walkers.update(Walker { x, y, steps: from.steps + 1, ..from }))
}

#[reducer]
fn walk(ctx: &ReducerContext, x: f32, y: f32) -> Outcome {
    step(ctx, x, y).map(drop)
}

#[reducer]
fn walk_in_public(ctx: &ReducerContext, x: f32, y: f32) -> Outcome {
    ctx.db.position().entity().update(step(ctx, x, y)?.position());
    Ok(())
}

#[reducer]
fn start_ticks(ctx: &ReducerContext) {
    ctx.db.ticker().insert(Ticker { scheduled_id: 0, scheduled_at: TICK.into() });
}

/// Everyone walks in every tick, so finding out who has not would cost more than it saved.
#[reducer]
fn tick(ctx: &ReducerContext, _ticker: Ticker) {
    for walker in ctx.db.walker().iter() {
        ctx.db.position().entity().update(walker.position());
    }
}
