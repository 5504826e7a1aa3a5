//! Players join when they connect, walk about, and go offline when they leave.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// The longest step.
const STEP_MAX: f32 = 5.0;

/// Someone who has been here. Clients subscribe to the whole table, or to the players near them.
#[table(public, grid(x, y, cell = 32.0))]
pub struct Player {
    #[primary_key]
    #[auto_increment]
    id: u32,
    #[unique]
    identity: Identity,
    online: bool,
    #[latest(quantum = 0.02)]
    x: f32,
    #[latest(quantum = 0.02)]
    y: f32,
}

/// An open connection, of which a player may have several. Clients cannot see this table.
#[table]
pub struct Session {
    #[primary_key]
    connection: ConnectionId,
    #[index]
    player: u32,
}

#[reducer(connect)]
fn join(ctx: &Context) -> Result<()> {
    let players = ctx.db.player();
    let id = match players.identity().find(ctx.sender) {
        Some(known) => known.id,
        None => players.insert(newcomer(ctx.sender))?.id,
    };
    ctx.db.session().insert(Session { connection: ctx.connection, player: id })?;
    info!(ctx, "player {id} is here");
    players.id().set_column(id, Player::ONLINE, true)
}

#[reducer(disconnect)]
fn leave(ctx: &Context) -> Result<()> {
    let sessions = ctx.db.session();
    let id = sessions.connection().get(ctx.connection)?.player;
    sessions.connection().delete(ctx.connection);
    let online = sessions.player().filter(id).first().is_some();
    ctx.db.player().id().set_column(id, Player::ONLINE, online)
}

/// Takes one step. An error undoes the whole call, and the caller gets its text.
#[reducer]
fn walk(ctx: &Context, dx: f32, dy: f32) -> Result<()> {
    ensure!(dx.hypot(dy) <= STEP_MAX, "a step is at most {STEP_MAX} long");
    let mut player = ctx.db.player().identity().get(ctx.sender)?;
    player.x += dx;
    player.y += dy;
    ctx.db.player().id().update(&player)
}

fn newcomer(identity: Identity) -> Player {
    // An id of 0 asks the table for an unused one.
    Player { id: 0, identity, online: false, x: 0.0, y: 0.0 }
}

#[cfg(test)]
mod tests {
    use worldkeep_testkit::{TestWorld, player};

    use super::*;

    #[test]
    fn a_player_comes_back_where_they_left() -> Result<()> {
        let (mut world, ada) = (TestWorld::new(module()), player(1));
        let connection = world.connect(ada)?;
        world.call(ada, "walk", (3.0f32, 4.0f32))?;
        assert!(world.call(ada, "walk", (50.0f32, 0.0f32)).is_err());

        world.disconnect(connection)?;
        assert!(!world.rows::<Player>()[0].online);

        world.connect(ada)?;
        let found = world.read(move |db| db.player().identity().get(ada))?;
        assert_eq!((found.online, found.x, found.y), (true, 3.0, 4.0));
        Ok(())
    }
}
