//! Which calls conflict, and what snapshot isolation gives up.

use worldkeep::txn::Strategy;
use worldkeep_module::prelude::*;

use crate::world::{World, assert_fails, call};

worldkeep_module::module!();

#[table]
struct Guard {
    #[primary_key]
    id: u32,
    #[unique]
    post: u32,
    on_duty: bool,
    gold: u32,
}

#[reducer(snapshot)]
fn hire(ctx: &Context, id: u32, post: u32) -> Result<()> {
    ctx.db.guard().insert(Guard { id, post, on_duty: true, gold: 0 }).map(drop)
}

#[reducer(snapshot)]
fn dismiss(ctx: &Context, id: u32) {
    ctx.db.guard().id().delete(id);
}

#[reducer(snapshot)]
fn reassign(ctx: &Context, id: u32, post: u32) -> Result<()> {
    ctx.db.guard().id().set_column(id, Guard::POST, post)
}

#[reducer(snapshot)]
fn pay(ctx: &Context, id: u32) -> Result<()> {
    let gold = ctx.db.guard().id().get_column(id, Guard::GOLD)?;
    ctx.db.guard().id().set_column(id, Guard::GOLD, gold + 1)
}

#[reducer]
fn rest(ctx: &Context, id: u32, cover: u32) -> Result<()> {
    ensure!(ctx.db.guard().id().get_column(cover, Guard::ON_DUTY)?, "nobody would be on duty");
    ctx.db.guard().id().set_column(id, Guard::ON_DUTY, false)
}

#[reducer(snapshot)]
fn rest_on_snapshot(ctx: &Context, id: u32, cover: u32) -> Result<()> {
    rest(ctx, id, cover)
}

#[table]
struct Visitor {
    #[index]
    gate: u8,
    name: u8,
}

#[reducer]
fn arrive(ctx: &Context, gate: u8, name: u8) -> Result<()> {
    ctx.db.visitor().insert(Visitor { gate, name }).map(drop)
}

#[reducer]
fn admit_one(ctx: &Context, gate: u8) {
    ctx.db.visitor().gate().filter(gate).limit(1).delete();
}

#[reducer]
fn arrive_and_admit_one(ctx: &Context, gate: u8, name: u8) -> Result<()> {
    arrive(ctx, gate, name)?;
    admit_one(ctx, gate);
    Ok(())
}

fn two_guards() -> World {
    let mut world = World::new(module(), Strategy::Parallel);
    world.commit(&[call("hire", (0u32, 0u32)), call("hire", (1u32, 1u32))]);
    world
}

#[test]
fn calls_on_different_columns_of_one_row_do_not_conflict() {
    let mut world = two_guards();
    world.commit(&[call("pay", 0u32), call("rest", (0u32, 1u32)), call("reassign", (0u32, 7u32))]);
    assert_eq!(world.executor.stats().aborted, 0);
    assert_eq!(world.rows::<Guard>("guard")[0], Guard { id: 0, post: 7, on_duty: false, gold: 1 });
}

#[test]
fn serializable_calls_cannot_skew() {
    let committed = two_guards().run(&[call("rest", (0u32, 1u32)), call("rest", (1u32, 0u32))]);
    assert!(committed.outcomes[0].is_ok());
    assert_fails(&committed.outcomes[1], "nobody would be on duty");
}

#[test]
fn snapshot_isolation_allows_write_skew() {
    let mut world = two_guards();
    world.commit(&[(0u32, 1u32), (1, 0)].map(|args| call("rest_on_snapshot", args)));
    assert!(world.rows::<Guard>("guard").iter().all(|guard| !guard.on_duty));
}

#[test]
fn snapshot_isolation_loses_no_update() {
    let mut world = two_guards();
    world.commit(&vec![call("pay", 1u32); 700]);
    assert_eq!(world.rows::<Guard>("guard")[1].gold, 700);
}

#[test]
fn snapshot_isolation_repeats_no_key() {
    let outcomes = two_guards()
        .run(&[
            call("hire", (2u32, 2u32)),
            call("hire", (2u32, 3u32)),
            call("hire", (3u32, 2u32)),
            call("reassign", (0u32, 2u32)),
        ])
        .outcomes;
    assert!(outcomes[0].is_ok());
    assert_fails(&outcomes[1], "id = 2 already exists");
    assert_fails(&outcomes[2], "post = 2 already exists");
    assert_fails(&outcomes[3], "post = 2 already exists");
}

#[test]
fn snapshot_isolation_does_not_write_to_the_row_that_took_a_deleted_rows_place() {
    let mut world = two_guards();
    let calls = [call("dismiss", 0u32), call("hire", (9999u32, 5u32)), call("pay", 0u32)];
    assert_fails(&world.run(&calls).outcomes[2], "guard");
    assert_eq!(
        world.rows::<Guard>("guard")[0],
        Guard { id: 9999, post: 5, on_duty: true, gold: 0 }
    );
}

#[test]
fn a_call_that_failed_on_stale_data_runs_again() {
    let mut world = two_guards();
    world.commit(&[call("hire", (2u32, 2u32)), call("rest_on_snapshot", (0u32, 2u32))]);
    assert_eq!(world.executor.stats().aborted, 1);
}

#[test]
fn a_tie_with_a_calls_own_row_falls_as_on_the_serial_path() {
    for strategy in [Strategy::Serial, Strategy::Parallel] {
        let mut world = World::new(module(), strategy);
        world.commit(&[call("arrive", (0u8, 1u8)), call("arrive", (1u8, 2u8))]);
        world.commit(&[call("admit_one", 0u8)]);
        // The first call takes the free slot, which puts the second's row after its rival.
        world.commit(&[call("arrive", (9u8, 3u8)), call("arrive_and_admit_one", (1u8, 4u8))]);
        assert_eq!(world.rows::<(u8, u8)>("visitor"), [(9, 3), (1, 4)], "{strategy:?}");
    }
}
