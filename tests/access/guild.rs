//! A module with a table and a reducer for each level of access.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// One connection whose hook has run.
#[table(public)]
pub struct Visit {
    #[primary_key]
    connection: ConnectionId,
    who: Identity,
}

#[table]
pub struct Secret {
    text: String,
}

#[reducer(connect)]
fn arrive(ctx: &Context) -> Result<()> {
    ctx.db.visit().insert(Visit { connection: ctx.connection, who: ctx.sender }).map(drop)
}

#[reducer]
fn wave(_: &Context) {}

#[reducer]
fn confide(ctx: &Context, text: String) -> Result<()> {
    info!(ctx, "{text}");
    ensure!(!text.ends_with('!'), "do not shout {text}");
    ctx.db.secret().insert(Secret { text }).map(drop)
}

#[reducer(service)]
fn grant(_: &Context) {}

#[reducer(owner)]
fn reset(_: &Context) {}
