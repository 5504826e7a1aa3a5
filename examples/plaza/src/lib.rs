//! A crowd of players walking in one square: the world of the crowd benchmark.

mod tables;

pub use tables::*;
use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// The longest name.
pub const NAME_BYTES_MAX: usize = 32;
/// The longest shout.
pub const SHOUT_BYTES_MAX: usize = 280;
/// How far the plaza reaches from the origin along each axis.
pub const COORDINATE_MAX: f32 = 100_000.0;
/// The longest step.
pub const STEP_MAX: f32 = 16.0;
/// The space that everyone is in.
pub const SPACE: u32 = 0;
/// The key of the only row in `clock`.
pub const CLOCK_ID: u8 = 0;

/// Enters the plaza at a point. A returning player keeps their name and odometer.
#[reducer]
pub fn join(ctx: &Context, name: String, x: f32, y: f32) -> Result<()> {
    ensure!(name.len() <= NAME_BYTES_MAX, "a name is at most {NAME_BYTES_MAX} bytes");
    check_point(x, y)?;
    if let Some(entity) = ctx.db.player().identity().find_column(ctx.sender, Player::ENTITY) {
        return ctx.db.position().entity().update(&Position { entity, space: SPACE, x, y });
    }
    let entity = ctx.db.player().insert(Player { entity: 0, identity: ctx.sender, name })?.entity;
    ctx.db.position().insert(Position { entity, space: SPACE, x, y })?;
    ctx.db.odometer().insert(Odometer { entity, steps: 0 })?;
    Ok(())
}

/// Takes one step, to a point.
#[reducer]
pub fn walk(ctx: &Context, x: f32, y: f32) -> Result<()> {
    check_point(x, y)?;
    let entity = sender_entity(ctx)?;
    let (positions, odometers) = (ctx.db.position().entity(), ctx.db.odometer().entity());
    let from = positions.get(entity)?;
    let (dx, dy) = (x - from.x, y - from.y);
    ensure!(dx * dx + dy * dy <= STEP_MAX * STEP_MAX, "a step is at most {STEP_MAX} long");
    positions.update(&Position { x, y, ..from })?;
    let steps = odometers.get_column(entity, Odometer::STEPS)?;
    odometers.set_column(entity, Odometer::STEPS, steps + 1)
}

/// Says something to everyone who listens.
#[reducer]
pub fn shout(ctx: &Context, text: String) -> Result<()> {
    ensure!(text.len() <= SHOUT_BYTES_MAX, "a shout is at most {SHOUT_BYTES_MAX} bytes");
    ctx.db.shout().insert(Shout { entity: sender_entity(ctx)?, text })?;
    Ok(())
}

/// Leaves for good, taking the player's rows along.
#[reducer]
pub fn leave(ctx: &Context) -> Result<()> {
    let entity = sender_entity(ctx)?;
    ctx.db.player().entity().delete(entity);
    ctx.db.position().entity().delete(entity);
    ctx.db.odometer().entity().delete(entity);
    Ok(())
}

#[reducer(init)]
fn start_clock(ctx: &Context) -> Result<()> {
    ctx.db.clock().insert(Clock { id: CLOCK_ID, seconds: 0 })?;
    Ok(())
}

#[reducer(tick_ms = 1000)]
fn advance_clock(ctx: &Context) -> Result<()> {
    let mut clock = ctx.db.clock().id().get(CLOCK_ID)?;
    clock.seconds += 1;
    ctx.db.clock().id().update(&clock)
}

/// Reads one column, so that a step does not pay for copying the player's name.
fn sender_entity(ctx: &Context) -> Result<u32> {
    let entity = ctx.db.player().identity().find_column(ctx.sender, Player::ENTITY);
    Ok(entity.ok_or("you are not in the plaza; call `join` first")?)
}

fn check_point(x: f32, y: f32) -> Result<()> {
    // NaN fails every comparison, so this refuses it too.
    ensure!(
        x.abs() <= COORDINATE_MAX && y.abs() <= COORDINATE_MAX,
        "coordinates must be finite and within {COORDINATE_MAX} of 0, not ({x}, {y})"
    );
    Ok(())
}
