//! The durable table of the `bodies` module.

use spacetimedb::{ReducerContext, Table, reducer, table};

#[table(accessor = body)]
pub struct Body {
    #[primary_key]
    #[index(direct)]
    id: u32,
    x: f32,
    y: f32,
    z: f32,
    dx: f32,
    dy: f32,
    dz: f32,
}

/// The harness checks the outcome against `velocity_of` in our own module.
#[reducer]
fn spawn(ctx: &ReducerContext, count: u64) {
    for id in 0..count as u32 {
        let [dx, dy, dz] = [7, 5, 3].map(|period| (id % period + 1) as f32);
        ctx.db.body().insert(Body { id, x: 0.0, y: 0.0, z: 0.0, dx, dy, dz: -dz });
    }
}

#[reducer]
fn step_bodies(ctx: &ReducerContext) {
    for body in ctx.db.body().iter() {
        let (x, y, z) = (body.x + body.dx, body.y + body.dy, body.z + body.dz);
        ctx.db.body().id().update(Body { x, y, z, ..body });
    }
}
