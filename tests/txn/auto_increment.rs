//! Auto-increment numbers may have gaps, but none is given twice.

use std::collections::BTreeSet;

use worldkeep::txn::Strategy;
use worldkeep_module::prelude::*;

use crate::world::{STRATEGIES, World, assert_fails, call};

worldkeep_module::module!();

#[table]
struct Ticket {
    #[primary_key]
    #[auto_increment]
    id: u32,
    holder: String,
    /// In no index, so only the counter keeps these apart.
    #[auto_increment]
    serial: i64,
}

#[table(event)]
struct Issued {
    id: u32,
    serial: i64,
}

#[table]
struct Seat {
    #[auto_increment]
    number: i8,
}

#[reducer]
fn issue(ctx: &Context, id: u32, serial: i64) -> Result<()> {
    let Ticket { id, serial, .. } =
        ctx.db.ticket().insert(Ticket { id, holder: "someone".into(), serial })?;
    ctx.db.issued().insert(Issued { id, serial }).map(drop)
}

#[reducer]
fn renumber(ctx: &Context, id: u32, serial: i64) -> Result<()> {
    ctx.db.ticket().id().set_column(id, Ticket::SERIAL, serial)
}

#[reducer]
fn clear(ctx: &Context) {
    ctx.db.ticket().clear();
}

#[reducer]
fn issue_and_clear(ctx: &Context) -> Result<()> {
    issue(ctx, 0, 0)?;
    clear(ctx);
    Ok(())
}

#[reducer]
fn sit(ctx: &Context, number: i8, stays: bool) -> Result<()> {
    ctx.db.seat().insert(Seat { number })?;
    ensure!(stays, "left again");
    Ok(())
}

#[test]
fn no_number_is_given_twice_across_workers_deletes_and_restarts() {
    for strategy in STRATEGIES {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut world = World::new(module(), strategy);
        let (mut ids, mut serials) = (BTreeSet::from([0]), BTreeSet::from([0]));
        for _ in 0..12 {
            let mut calls = vec![call("issue", (0u32, 0i64)); rng.usize(1..700)];
            for reducer in ["clear", "issue_and_clear"] {
                calls.insert(rng.usize(..=calls.len()), call(reducer, ()));
            }
            calls.extend(rng.bool().then(|| call("issue_and_clear", ())));
            for (_, row) in world.commit(&calls).events.iter() {
                let Issued { id, serial } = Issued::from_bytes(row).unwrap();
                assert!(ids.insert(id) && serials.insert(serial), "{strategy:?}: {id}, {serial}");
            }
            if rng.bool() {
                world = world.restarted();
            }
        }
    }
}

#[test]
fn a_restart_keeps_the_counters_of_rows_that_are_gone() {
    let mut world = World::new(module(), Strategy::Serial);
    world.commit(&[call("issue", (40u32, 70i64)), call("issue", (7u32, -5i64)), call("clear", ())]);
    let mut world = world.restarted();
    world.commit(&[call("issue", (0u32, 0i64))]);
    assert_eq!(world.rows::<Ticket>("ticket").pop().map(|t| (t.id, t.serial)), Some((41, 71)));
}

#[test]
fn a_column_that_has_used_every_number_says_so() {
    for strategy in STRATEGIES {
        let mut world = World::new(module(), strategy);
        world.commit(&[call("sit", (126i8, true))]);
        world.commit(&[call("sit", (0i8, true))]);
        let outcomes = world.run(&[call("sit", (0i8, true))]).outcomes;
        assert_fails(&outcomes[0], "`number` has used every i8; widen it");
        assert_eq!(world.rows::<i8>("seat"), [126, 127]);
    }
}

#[test]
fn a_number_that_an_earlier_call_of_the_batch_chose_is_not_drawn() {
    for strategy in STRATEGIES {
        let mut world = World::new(module(), strategy);
        let serials = |world: &World| -> BTreeSet<_> {
            world.rows::<Ticket>("ticket").iter().map(|ticket| ticket.serial).collect()
        };
        world.commit(&[call("issue", (10u32, 1i64)), call("issue", (20u32, 0i64))]);
        assert_eq!(serials(&world).len(), 2, "{strategy:?}, after an insert");
        let next = serials(&world).last().unwrap() + 1;
        world.commit(&[call("renumber", (10u32, next)), call("issue", (30u32, 0i64))]);
        assert_eq!(serials(&world).len(), 3, "{strategy:?}, after an update");
    }
}

#[test]
fn numbers_drawn_by_failed_calls_do_not_exhaust_a_column() {
    for strategy in STRATEGIES {
        let mut calls = vec![call("sit", (0i8, false)); 400];
        calls.push(call("sit", (0i8, true)));
        let mut outcomes = World::new(module(), strategy).run(&calls).outcomes;
        assert_eq!(outcomes.pop().unwrap().err(), None, "{strategy:?}");
        outcomes.iter().for_each(|outcome| assert_fails(outcome, "left again"));
    }
}
