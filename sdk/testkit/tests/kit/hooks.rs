//! Connecting and disconnecting.

use worldkeep_module::prelude::*;
use worldkeep_testkit::TestWorld;

use crate::{ADA, BO, logged, refusal};

worldkeep_module::module!();

#[table]
pub struct Visit {
    #[primary_key]
    connection: ConnectionId,
    visitor: Identity,
}

#[reducer(connect)]
fn arrive(ctx: &Context) -> Result<()> {
    ctx.db.visit().insert(Visit { connection: ctx.connection, visitor: ctx.sender })?;
    ensure!(ctx.sender != BO, "you are banned");
    Ok(())
}

#[reducer(disconnect)]
fn depart(ctx: &Context) {
    ctx.db.visit().connection().delete(ctx.connection);
}

#[reducer]
fn wave(ctx: &Context) {
    info!(ctx, "{}", ctx.connection.0);
}

#[test]
fn hooks_and_calls_see_their_own_connection() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.call(ADA, "wave", ())?;
    let (first, second) = (world.connect(ADA)?, world.connect(ADA)?);
    world.call(ADA, "wave", ())?;
    world.disconnect(second)?;
    world.call(ADA, "wave", ())?;
    assert_eq!(logged(&world), ["0", "2", "1"]);
    assert_eq!(world.rows::<Visit>(), [Visit { connection: first, visitor: ADA }]);
    assert_eq!(refusal(world.disconnect(second)), "connection 2 is not open");
    Ok(())
}

#[test]
fn a_failing_connect_hook_turns_the_player_away() {
    let mut world = TestWorld::new(module());
    assert_eq!(refusal(world.connect(BO)), "you are banned");
    assert_eq!(world.rows::<Visit>(), []);
}

#[test]
fn a_module_needs_no_hooks() -> Result<()> {
    let mut world = TestWorld::new(crate::timers::module());
    let connection = world.connect(BO)?;
    assert_eq!(world.disconnect(connection), Ok(()));
    Ok(())
}
