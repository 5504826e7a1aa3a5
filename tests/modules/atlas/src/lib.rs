//! Each kind of grid table and of argument, for the console to show.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

#[derive(Data, Clone, Debug, PartialEq)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Data, Clone, Debug, PartialEq)]
enum Weapon {
    Fist,
    Bow { range: u8 },
}

#[table(grid(at.x, at.y, space = floor, cell = 10.0))]
struct Body {
    #[primary_key]
    entity: u64,
    floor: u32,
    at: Point,
}

#[table]
struct Hero {
    #[primary_key]
    entity: u64,
    name: String,
}

#[table(transient, grid(x, y, cell = 1.0))]
struct Pebble {
    #[primary_key]
    #[auto_increment]
    id: u32,
    x: f32,
    y: f32,
}

#[table(event, grid(x, y, cell = 10.0))]
struct Cry {
    x: f32,
    y: f32,
    text: String,
}

#[table]
struct Parcel {
    #[primary_key]
    id: u8,
    big: u64,
    least: i128,
    ratio: f32,
    flag: bool,
    text: String,
    blob: Bytes,
    who: Identity,
    moment: Timestamp,
    span: Duration,
    maybe: Option<i16>,
    path: Vec<Point>,
    weapon: Weapon,
}

#[reducer]
fn arrive(ctx: &Context, entity: u64, name: String, floor: u32, at: Point) -> Result<()> {
    ensure!(!name.starts_with('!'), "{name} is not welcome");
    info!(ctx, "{name} arrived");
    ctx.db.hero().insert(Hero { entity, name })?;
    ctx.db.body().insert(Body { entity, floor, at }).map(drop)
}

#[reducer]
fn travel(ctx: &Context, entity: u64, at: Point) -> Result<()> {
    ctx.db.body().entity().update(&Body { at, ..ctx.db.body().entity().get(entity)? })
}

/// Lays pebbles in a square, ten to each unit of length.
#[reducer]
fn scatter(ctx: &Context, side: u32) -> Result<()> {
    for at in 0..side * side {
        let [x, y] = [at % side, at / side].map(|step| (step as f32 + 0.5) / 10.0);
        ctx.db.pebble().insert(Pebble { id: 0, x, y })?;
    }
    Ok(())
}

#[reducer]
fn cry(ctx: &Context, text: String) -> Result<()> {
    warn!(ctx, "someone cried {text}");
    ctx.db.cry().insert(Cry { x: 0.0, y: 0.0, text }).map(drop)
}

#[reducer]
fn post(ctx: &Context, parcel: Parcel) -> Result<()> {
    ctx.db.parcel().insert(parcel).map(drop)
}
