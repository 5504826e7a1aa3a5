//! A module with every kind of lane, a component table, an event table and a private table.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

pub const CELL: f32 = 8.0;
pub const QUANTUM: f32 = 1.0 / 64.0;
/// What the vault and all bodies hold between them.
pub const GOLD: i64 = 1_000_000;

#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Body {
    #[primary_key]
    pub id: u32,
    pub space: u32,
    #[latest(quantum = 1.0 / 64.0)]
    pub x: f32,
    #[latest(quantum = 1.0 / 64.0)]
    pub y: f32,
    #[latest]
    pub facing: i16,
    pub gold: i64,
}

#[table(public)]
pub struct Look {
    #[primary_key]
    pub id: u32,
    pub name: String,
    #[latest]
    pub tilt: i8,
    #[latest]
    pub crouched: bool,
    #[latest]
    pub glow: f32,
    #[latest]
    pub colour: u32,
}

#[table(public)]
pub struct Avatar {
    #[primary_key]
    pub id: u32,
    #[unique]
    pub identity: Identity,
}

#[table(public)]
pub struct Vault {
    #[primary_key]
    pub id: u8,
    pub gold: i64,
}

#[table(public, event)]
pub struct Bell {
    pub number: u32,
    pub text: String,
}

#[table]
pub struct Secret {
    #[primary_key]
    pub id: u32,
    #[unique]
    pub identity: Identity,
}

#[reducer]
fn found(ctx: &Context) -> Result<()> {
    ctx.db.secret().insert(Secret { id: 0, identity: ctx.sender })?;
    ctx.db.vault().insert(Vault { id: 0, gold: GOLD }).map(drop)
}

#[reducer]
fn place(ctx: &Context, id: u32, space: u32, x: f32, y: f32) -> Result<()> {
    match ctx.db.body().id().find(id) {
        Some(body) => ctx.db.body().id().update(&Body { space, x, y, ..body }),
        None => ctx.db.body().insert(Body { id, space, x, y, facing: 0, gold: 0 }).map(drop),
    }
}

#[reducer]
fn turn(ctx: &Context, id: u32, facing: i16) -> Result<()> {
    ctx.db.body().id().set_column(id, Body::FACING, facing)
}

#[reducer]
fn pay(ctx: &Context, id: u32, amount: i64) -> Result<()> {
    let (body, vault) = (ctx.db.body().id().get(id)?, ctx.db.vault().id().get(0)?);
    ctx.db.body().id().set_column(id, Body::GOLD, body.gold + amount)?;
    ctx.db.vault().id().set_column(0, Vault::GOLD, vault.gold - amount)
}

#[reducer]
fn remove(ctx: &Context, id: u32) -> Result<()> {
    pay(ctx, id, -ctx.db.body().id().get(id)?.gold)?;
    ctx.db.body().id().delete(id);
    Ok(())
}

#[reducer]
fn dress(ctx: &Context, look: Look) -> Result<()> {
    match ctx.db.look().id().find(look.id) {
        Some(_) => ctx.db.look().id().update(&look),
        None => ctx.db.look().insert(look).map(drop),
    }
}

#[reducer]
fn undress(ctx: &Context, id: u32) {
    ctx.db.look().id().delete(id);
}

#[reducer]
fn possess(ctx: &Context, id: u32, identity: Identity) -> Result<()> {
    ctx.db.avatar().identity().delete(identity);
    ctx.db.avatar().insert(Avatar { id, identity }).map(drop)
}

#[reducer]
fn ring(ctx: &Context, number: u32, text: String) -> Result<()> {
    ctx.db.bell().insert(Bell { number, text }).map(drop)
}
