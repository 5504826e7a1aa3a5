//! A module that counts calls and ticks.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

pub const CALLS: u8 = 0;
pub const TICKS: u8 = 1;
pub const PERIOD_MS: u64 = 20;

#[table(public)]
pub struct Count {
    #[primary_key]
    pub id: u8,
    pub value: u64,
}

fn raise(ctx: &Context, id: u8) -> Result<()> {
    let value = ctx.db.count().id().get_column(id, Count::VALUE)?;
    ctx.db.count().id().set_column(id, Count::VALUE, value + 1)
}

#[reducer(init)]
fn start(ctx: &Context) -> Result<()> {
    ctx.db.count().insert(Count { id: CALLS, value: 0 })?;
    ctx.db.count().insert(Count { id: TICKS, value: 0 }).map(drop)
}

#[reducer]
fn bump(ctx: &Context) -> Result<()> {
    raise(ctx, CALLS)
}

#[reducer(tick_ms = 20)]
fn beat(ctx: &Context) -> Result<()> {
    raise(ctx, TICKS)
}
