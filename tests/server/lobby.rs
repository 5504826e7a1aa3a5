//! A module that keeps notes, and a record of who has left.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

#[table(public)]
pub struct Departure {
    #[primary_key]
    pub connection: ConnectionId,
    pub who: Identity,
}

#[table(public)]
pub struct Note {
    #[primary_key]
    pub id: u64,
    pub text: String,
    pub pinned: bool,
    pub tags: Vec<u8>,
}

#[reducer(disconnect)]
fn leave(ctx: &Context) -> Result<()> {
    ctx.db.departure().insert(Departure { connection: ctx.connection, who: ctx.sender }).map(drop)
}

#[reducer(owner)]
fn jot(ctx: &Context, id: u64, text: String, pinned: bool, tags: Vec<u8>) -> Result<()> {
    ctx.db.note().insert(Note { id, text, pinned, tags }).map(drop)
}
