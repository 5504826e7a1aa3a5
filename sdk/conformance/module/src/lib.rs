//! The world that every client SDK is tested against: a shop, a field to walk in, and records of
//! what the server has run.

mod names;
mod samples;

use worldkeep_module::prelude::*;

worldkeep_module::module!();

const PRICE: u32 = 10;
/// The walker that moves by itself, while it exists.
const DRIFTER: u32 = 100;
const DRIFT_END: f32 = 60.0;

#[cfg(not(feature = "next"))]
#[table(public, index(name = by_owner_level, columns = [owner, level]))]
struct Item {
    #[primary_key]
    id: u32,
    #[unique]
    name: String,
    owner: u32,
    level: i32,
}

/// The new column is in the middle, where a client that goes by position would trip on it.
#[cfg(feature = "next")]
#[table(public, index(name = by_owner_level, columns = [owner, level]))]
struct Item {
    #[primary_key]
    id: u32,
    #[default(7)]
    weight: u16,
    #[unique]
    name: String,
    owner: u32,
    level: i32,
}

/// Also a component of `walker`.
#[table(public)]
struct Purse {
    #[primary_key]
    owner: u32,
    gold: u32,
}

/// It has no key.
#[table(public)]
struct Tag {
    text: String,
}

#[table(public, grid(x, y, cell = 32.0))]
struct Walker {
    #[primary_key]
    entity: u32,
    #[latest(quantum = 1.0 / 64.0)]
    x: f32,
    #[latest(quantum = 1.0 / 64.0)]
    y: f32,
}

#[table(public, event)]
struct Shout {
    text: String,
}

#[table(public, visible = "reader = :sender AND text <> 'a rule that clients never see'")]
struct Letter {
    #[primary_key]
    id: u32,
    reader: Identity,
    text: String,
}

#[table]
struct Secret {
    #[primary_key]
    name: String,
    value: f32,
}

/// Each `note` that has run, in order.
#[table]
struct Ledger {
    #[primary_key]
    position: u64,
    text: String,
}

/// Each connection that was let in.
#[table]
struct Visit {
    #[primary_key]
    connection: ConnectionId,
    who: Identity,
    goodbyes: u32,
}

#[reducer(init)]
fn furnish(ctx: &Context) -> Result<()> {
    for (id, name, owner, level) in
        [(1, "axe", 1, 5), (2, "bow", 1, -3), (3, "cap", 2, 5), (4, "dart", 1, 5)]
    {
        ctx.db.item().insert(item(id, name.into(), owner, level))?;
    }
    for (owner, gold) in [(1, 25), (2, 5)] {
        ctx.db.purse().insert(Purse { owner, gold })?;
    }
    for (entity, x) in [(1, 0.0), (2, 500.0)] {
        ctx.db.walker().insert(Walker { entity, x, y: 0.0 })?;
    }
    ctx.db.secret().insert(Secret { name: "dash".into(), value: 8.0 })?;
    samples::insert(ctx)?;
    names::insert(ctx)
}

fn item(id: u32, name: String, owner: u32, level: i32) -> Item {
    Item {
        id,
        #[cfg(feature = "next")]
        weight: 9,
        name,
        owner,
        level,
    }
}

#[reducer(connect)]
fn arrive(ctx: &Context) -> Result<()> {
    ensure!(ctx.db.secret().name().find("closed").is_none(), "the gate is closed");
    ctx.db.visit().insert(Visit { connection: ctx.connection, who: ctx.sender, goodbyes: 0 })?;
    Ok(())
}

#[reducer(disconnect)]
fn depart(ctx: &Context) -> Result<()> {
    let visits = ctx.db.visit().connection();
    let visit = visits.get(ctx.connection)?;
    visits.update(&Visit { goodbyes: visit.goodbyes + 1, ..visit })
}

/// Changes two tables and emits an event.
#[reducer]
fn buy(ctx: &Context, owner: u32, id: u32, name: String) -> Result<()> {
    ctx.db.shout().insert(Shout { text: format!("sold {name}") })?;
    ctx.db.item().insert(item(id, name, owner, 1))?;
    let gold = ctx.db.purse().owner().get(owner)?.gold;
    ensure!(gold >= PRICE, "not enough gold: {gold} of {PRICE}");
    ctx.db.purse().owner().set_column(owner, Purse::GOLD, gold - PRICE)
}

/// Shows in the ledger how often it has run.
#[reducer]
fn note(ctx: &Context, text: String) -> Result<()> {
    ensure!(!text.starts_with("bad"), "will not note {text}");
    ctx.db.ledger().insert(Ledger { position: ctx.db.ledger().count() as u64, text })?;
    Ok(())
}

#[reducer(predictable)]
fn walk(ctx: &Context, entity: u32, dx: f32) -> Result<()> {
    ensure!(ctx.db.purse().owner().get(entity)?.gold > 0, "too poor to walk");
    ctx.db.shout().insert(Shout { text: "step".into() })?;
    advance(ctx, entity, dx)
}

/// Reads a private table, so a client has to wait for it.
#[reducer(predictable)]
fn dash(ctx: &Context, entity: u32) -> Result<()> {
    let length = ctx.db.secret().name().find("dash").map_or(1.0, |secret| secret.value);
    advance(ctx, entity, length)
}

#[reducer(tick_ms = 100)]
fn drift(ctx: &Context) -> Result<()> {
    match ctx.db.walker().entity().find(DRIFTER) {
        Some(walker) if walker.x < DRIFT_END => advance(ctx, DRIFTER, 2.0),
        _ => Ok(()),
    }
}

fn advance(ctx: &Context, entity: u32, dx: f32) -> Result<()> {
    let walker = ctx.db.walker().entity().get(entity)?;
    ctx.db.walker().entity().update(&Walker { x: walker.x + dx, ..walker })
}
