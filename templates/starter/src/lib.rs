//! Players join when they connect, walk about, and go offline when they leave.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// The longest step.
const STEP_MAX: f32 = 5.0;
/// How far the field reaches from its centre, along each axis.
const REACH: f32 = 100.0;
/// The longest name.
const NAME_MAX: usize = 24;

/// Someone who has been here. Clients subscribe to the whole table, or to the players near them.
#[table(public, grid(x, y, cell = 32.0))]
pub struct Player {
    #[primary_key]
    #[auto_increment]
    id: u32,
    #[unique]
    identity: Identity,
    name: String,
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
        None => {
            let id = players.insert(newcomer(ctx))?.id;
            players.id().set_column(id, Player::NAME, format!("Player {id}"))?;
            id
        }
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
///
/// It is predictable, so a client also runs this very code and shows the step at once.
#[reducer(predictable)]
fn walk(ctx: &Context, dx: f32, dy: f32) -> Result<()> {
    ensure!(dx.hypot(dy) <= STEP_MAX, "a step is at most {STEP_MAX} long");
    let mut player = ctx.db.player().identity().get(ctx.sender)?;
    player.x = (player.x + dx).clamp(-REACH, REACH);
    player.y = (player.y + dy).clamp(-REACH, REACH);
    ctx.db.player().id().update(&player)
}

/// Changes the name that others see.
#[reducer]
fn rename(ctx: &Context, name: String) -> Result<()> {
    let name = name.trim().to_string();
    ensure!(
        (1..=NAME_MAX).contains(&name.chars().count()),
        "a name has 1 to {NAME_MAX} characters"
    );
    ctx.db.player().identity().set_column(ctx.sender, Player::NAME, name)
}

fn newcomer(ctx: &Context) -> Player {
    let near_centre = || (ctx.rng.fraction() - 0.5) * REACH;
    Player {
        // 0 asks the table for an unused number.
        id: 0,
        identity: ctx.sender,
        name: String::new(),
        online: false,
        x: near_centre(),
        y: near_centre(),
    }
}

#[cfg(test)]
mod tests {
    use worldkeep_testkit::{TestWorld, player};

    use super::*;

    #[test]
    fn a_player_comes_back_where_they_left() -> Result<()> {
        let (mut world, ada) = (TestWorld::new(module()), player(1));
        let connection = world.connect(ada)?;
        let Player { x, y, .. } = world.rows::<Player>()[0];
        world.call(ada, "walk", (3.0f32, 4.0f32))?;
        assert!(world.call(ada, "walk", (50.0f32, 0.0f32)).is_err());

        world.disconnect(connection)?;
        assert!(!world.rows::<Player>()[0].online);

        world.connect(ada)?;
        let found = world.read(move |db| db.player().identity().get(ada))?;
        assert_eq!((found.online, found.x, found.y), (true, x + 3.0, y + 4.0));
        Ok(())
    }
}
