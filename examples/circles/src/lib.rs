//! Circles that bounce around a box and pass through each other.
//!
//! `worldkeep dev examples/circles` serves them with their page. Publish `examples/circles-v2` over
//! that world, and the same circles begin to collide.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// The box reaches from 0 to this along each axis.
pub const BOX_SIDE: f32 = 1024.0;
/// The most circles in the box.
pub const CIRCLES_MAX: u32 = 10_000;
/// The time from one step to the next.
pub const TICK_MS: u32 = 50;

const RADIUS_MIN: f32 = 2.0;
const RADIUS_MAX: f32 = 6.0;
/// A new circle's greatest speed along each axis, in units a second.
const SPEED_MAX: f32 = 60.0;

/// A circle. All that changes is `latest`, so it travels in datagrams and never queues up.
#[table(public, grid(x, y, cell = 16.0))]
pub struct Circle {
    /// Its number.
    #[primary_key]
    #[auto_increment]
    pub id: u32,
    /// The centre's first coordinate.
    #[latest(quantum = 1.0 / 16.0)]
    pub x: f32,
    /// The centre's second coordinate.
    #[latest(quantum = 1.0 / 16.0)]
    pub y: f32,
    /// The change in `x` each second.
    #[latest(quantum = 1.0 / 16.0)]
    pub vx: f32,
    /// The change in `y` each second.
    #[latest(quantum = 1.0 / 16.0)]
    pub vy: f32,
    /// Its size.
    pub radius: f32,
}

/// Adds `n` circles of random place, size and velocity.
#[reducer]
pub fn add_circles(ctx: &Context, n: u32) -> Result<()> {
    let room = CIRCLES_MAX.saturating_sub(ctx.db.circle().count());
    ensure!(n <= room, "the box holds {CIRCLES_MAX} circles, and has room for {room} more");
    let between = |low: f32, high: f32| low + ctx.rng.fraction() * (high - low);
    for _ in 0..n {
        let radius = between(RADIUS_MIN, RADIUS_MAX);
        ctx.db.circle().insert(Circle {
            id: 0,
            x: between(radius, BOX_SIDE - radius),
            y: between(radius, BOX_SIDE - radius),
            vx: between(-SPEED_MAX, SPEED_MAX),
            vy: between(-SPEED_MAX, SPEED_MAX),
            radius,
        })?;
    }
    Ok(())
}

#[reducer(tick_ms = TICK_MS)]
fn step(ctx: &Context) -> Result<()> {
    let columns = (
        (Circle::X.write(), Circle::VX.write()),
        (Circle::Y.write(), Circle::VY.write()),
        Circle::RADIUS.read(),
    );
    ctx.db.circle().sweep(columns, TICK_MS as f32 / 1000.0, |dt, ((xs, vxs), (ys, vys), radii)| {
        glide(dt, xs, vxs, radii);
        glide(dt, ys, vys, radii);
    })
}

/// Moves circles along one axis, and turns back those that reach a wall.
fn glide(dt: f32, places: &mut [f32], speeds: &mut [f32], radii: &[f32]) {
    for ((place, speed), &radius) in places.iter_mut().zip(speeds).zip(radii) {
        let free = *place + *speed * dt;
        *place = free.clamp(radius, BOX_SIDE - radius);
        if *place != free {
            *speed = -*speed;
        }
    }
}
