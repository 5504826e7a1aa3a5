//! A module with hooks, timers and faults, for the server's tests.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// One accepted connection, and how often its disconnect hook has run.
#[table(public)]
pub struct Visit {
    #[primary_key]
    connection: ConnectionId,
    departures: u32,
}

/// How often a timer has rung.
#[table(public)]
pub struct Bell {
    #[primary_key]
    id: u32,
    rings: u32,
}

/// While it has a row, nobody is let in.
#[table]
pub struct Notice {
    text: String,
}

/// Something that takes memory.
#[table]
pub struct Parcel {
    #[primary_key]
    id: u32,
    contents: String,
}

const PARCEL_BYTES: usize = 4000;

#[reducer]
fn stow(ctx: &Context, first: u32, count: u32) -> Result<()> {
    (first..first + count).try_for_each(|id| {
        ctx.db.parcel().insert(Parcel { id, contents: "a".repeat(PARCEL_BYTES) }).map(drop)
    })
}

#[reducer]
fn repack(ctx: &Context, id: u32) -> Result<()> {
    ctx.db.parcel().id().update(&Parcel { id, contents: "b".repeat(PARCEL_BYTES) })
}

#[reducer(connect)]
fn arrive(ctx: &Context) -> Result<()> {
    ctx.db.visit().insert(Visit { connection: ctx.connection, departures: 0 })?;
    ctx.db.notice().iter().first().map_or(Ok(()), |notice| Err(notice.text.into()))
}

#[reducer(disconnect)]
fn depart(ctx: &Context) -> Result<()> {
    let visit = ctx.db.visit().connection().get(ctx.connection)?;
    ctx.db.visit().connection().update(&Visit { departures: visit.departures + 1, ..visit })
}

#[reducer(owner)]
fn close(ctx: &Context, text: String) -> Result<()> {
    ctx.db.notice().insert(Notice { text }).map(drop)
}

#[reducer]
fn say(ctx: &Context, text: String) -> Result<()> {
    info!(ctx, "{text}");
    Ok(())
}

#[reducer]
fn check_in(ctx: &Context) -> Result<()> {
    ctx.db.visit().connection().get(ctx.connection).map(drop)
}

#[reducer]
fn set_bell(ctx: &Context, id: u32, delay_ms: i64) -> Result<()> {
    ctx.db.bell().insert(Bell { id, rings: 0 })?;
    ctx.after(Duration::from_millis(delay_ms), ring, (id,)).map(drop)
}

#[reducer(scheduled)]
fn ring(ctx: &Context, id: u32) -> Result<()> {
    let bell = ctx.db.bell().id().get(id)?;
    ctx.db.bell().id().update(&Bell { rings: bell.rings + 1, ..bell })
}

#[reducer]
fn spin(ctx: &Context) -> Result<()> {
    ctx.db.bell().clear();
    loop {
        std::hint::black_box(());
    }
}
