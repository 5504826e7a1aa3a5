//! Moving bodies, in a durable table and in a transient one. The feature `mass` adds a column.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// A position or a velocity.
#[derive(Data, Debug, Clone, Copy, PartialEq)]
pub struct Vector {
    /// The first part.
    pub x: f32,
    /// The second.
    pub y: f32,
    /// The third.
    pub z: f32,
}

/// A body that is saved.
#[cfg(not(feature = "mass"))]
#[table]
pub struct Body {
    #[primary_key]
    id: u32,
    position: Vector,
    velocity: Vector,
}

/// A body that is saved.
#[cfg(feature = "mass")]
#[table]
pub struct Body {
    #[primary_key]
    id: u32,
    position: Vector,
    velocity: Vector,
    #[default(2.5)]
    mass: f32,
}

/// A body that is not saved.
#[table(transient)]
pub struct Ghost {
    #[primary_key]
    id: u32,
    position: Vector,
    velocity: Vector,
}

/// The velocity of each body and ghost. Its parts are small whole numbers, so sums are exact.
pub fn velocity_of(id: u32) -> Vector {
    Vector { x: (id % 7 + 1) as f32, y: (id % 5 + 1) as f32, z: -((id % 3 + 1) as f32) }
}

#[reducer(owner)]
fn spawn(ctx: &Context, count: u32) -> Result<()> {
    let position = Vector { x: 0.0, y: 0.0, z: 0.0 };
    let first = ctx.db.body().count();
    for id in first..first + count {
        let velocity = velocity_of(id);
        ctx.db.ghost().insert(Ghost { id, position, velocity })?;
        ctx.db.body().insert(Body {
            id,
            position,
            velocity,
            #[cfg(feature = "mass")]
            mass: 1.0,
        })?;
    }
    Ok(())
}

/// Adds each velocity to its position.
pub fn advance(positions: &mut [f32], velocities: &[f32]) {
    positions.iter_mut().zip(velocities).for_each(|(position, velocity)| *position += velocity);
}

macro_rules! step {
    ($table:expr, $row:ident) => {{
        let x = (field!($row, position.x).write(), field!($row, velocity.x).read());
        let y = (field!($row, position.y).write(), field!($row, velocity.y).read());
        let z = (field!($row, position.z).write(), field!($row, velocity.z).read());
        $table.sweep((x, y, z), (), |(), (x, y, z)| {
            [x, y, z]
                .into_iter()
                .for_each(|(positions, velocities)| advance(positions, velocities));
        })
    }};
}

#[reducer]
fn step_bodies(ctx: &Context) -> Result<()> {
    step!(ctx.db.body(), Body)
}

#[reducer]
fn step_ghosts(ctx: &Context) -> Result<()> {
    step!(ctx.db.ghost(), Ghost)
}
