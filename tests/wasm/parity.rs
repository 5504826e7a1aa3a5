//! A module does the same in the sandbox as when it is linked.

use std::sync::Arc;

use wasm_fixture::Body;
use worldkeep::txn::{Batch, Cause, Committed, Executor, Origin, Publish, Strategy};
use worldkeep_module::host::Module;
use worldkeep_schema::{ConnectionId, Data, Identity, Timestamp};

use crate::world::{BANK, Call, FIXTURE, PLAZA, World, assert_has, call, load, log_of, patient};

/// Runs the batches both ways under both strategies, and returns the last sandboxed results.
fn compare(linked: Arc<dyn Module>, wasm: &[u8], batches: &[Vec<Call>]) -> (World, Vec<Committed>) {
    let sandboxed = load(patient(), wasm);
    assert_eq!(sandboxed.schema(), linked.schema());
    let [_, last] = [Strategy::Serial, Strategy::Parallel].map(|strategy| {
        let mut expected = World::new(linked.clone(), strategy);
        let mut world = World::new(sandboxed.clone(), strategy);
        let results = batches.iter().enumerate().map(|(at, batch)| {
            let (got, expected) = (world.run(batch), expected.run(batch));
            assert_eq!(got.outcomes, expected.outcomes, "{strategy:?}, batch {at}");
            assert_eq!(log_of(&got), log_of(&expected), "{strategy:?}, batch {at}");
            assert!(got.frame == expected.frame, "{strategy:?}, the frame of batch {at}");
            assert!(
                got.events.iter().eq(expected.events.iter()),
                "{strategy:?}, the events of batch {at}"
            );
            got
        });
        let results = results.collect();
        (world, results)
    });
    last
}

fn assert_mixed(committed: &Committed) {
    let failed = committed.outcomes.iter().filter(|outcome| outcome.is_err()).count();
    assert!(0 < failed && failed < committed.outcomes.len(), "{failed} calls failed");
}

#[test]
fn the_bank_gives_the_same_outcomes_and_frames() {
    let mut rng = fastrand::Rng::with_seed(11);
    let mut transfer = || call("transfer", (rng.u32(..310), rng.u32(..310), rng.i64(-2..70)));
    let mut batches = vec![vec![call("seed", (300u32, 50i64)), call("transfer", 1u8)]];
    batches.extend((0..4).map(|_| (0..1000).map(|_| transfer()).collect()));
    compare(bank::module(), &BANK, &batches).1.iter().for_each(assert_mixed);
}

#[test]
fn the_plaza_gives_the_same_outcomes_frames_and_events() {
    let mut rng = fastrand::Rng::with_seed(12);
    // Joins get a batch each, since the numbers that parallel inserts draw depend on timing.
    let join = |id| Call("join", Identity([id; 16]), (format!("é{id}"), 0f32, 0f32).to_bytes());
    let mut batches: Vec<_> = (0..30).map(|id| vec![join(id)]).collect();
    let mut act = || {
        let (reducer, args) = match rng.u8(..200) {
            0 => ("leave", Vec::new()),
            1..30 => ("shout", "a".repeat(rng.usize(..400)).to_bytes()),
            30 => ("shout", "a".repeat(100_000).to_bytes()),
            _ => ("walk", (rng.f32() * 20.0, rng.f32() * 20.0).to_bytes()),
        };
        Call(reducer, Identity([rng.u8(..32); 16]), args)
    };
    batches.extend((0..4).map(|_| (0..500).map(|_| act()).collect()));
    let (_, results) = compare(plaza::module(), &PLAZA, &batches);
    results[30..].iter().for_each(assert_mixed);
    assert!(results[30].events.iter().count() > 0);
}

#[test]
fn table_and_timer_operations_give_the_same_answers() {
    let batches = [vec![call("use_tables", ())], vec![call("use_timers", ())]];
    let (_, results) = compare(wasm_fixture::module(), &FIXTURE, &batches);
    let (tables, timers) = (log_of(&results[0]), log_of(&results[1]));
    assert_has(&tables[6], "a row with id = 1 already exists");
    assert_has(tables.last().unwrap(), "Ok(3)");
    assert_has(&timers[1], "Ok(TimerId(2))");
    assert_has(&timers[4], "(Ok(true), Ok(false))");
}

#[test]
fn sweeps_change_the_same_rows() {
    let drift = call("drift", (0.5f32, None::<(u32, u8)>));
    let batches =
        [vec![call("spawn", 20_000u32)], vec![drift.clone(), call("sweep_keys", ()), drift]];
    let (world, results) = compare(wasm_fixture::module(), &FIXTURE, &batches);
    assert_has(results[1].outcomes[1].as_ref().unwrap_err(), "cannot sweep `id`");
    let bodies = world.rows::<Body>("body");
    assert!(bodies.len() > 18_000 && bodies.iter().all(|it| (it.x, it.moves) == (it.speed, 2)));
}

#[test]
fn a_call_arrives_whole_and_may_log_and_time() {
    let [linked, sandboxed] = [wasm_fixture::module(), load(patient(), &FIXTURE)].map(|module| {
        let (sender, connection) = (Identity(*b"0123456789abcdef"), ConnectionId(u64::MAX - 1));
        let origin = Origin { sender, connection, cause: Cause::Request };
        let mut batch = Batch::default();
        (batch.time, batch.seed) = (Timestamp(1 << 55), 99);
        batch.push_from(origin, module.schema().reducer_id("echo"), &[1, 2, 3]);
        log_of(&World::new(module, Strategy::Serial).executor.run(&batch))
    });
    assert_eq!(sandboxed[..4], linked[..4]);
    assert_has(&sandboxed[3], "ConnectionId(18446744073709551614)");
    assert_has(&sandboxed[4], "Info echoing took ");
}

#[test]
fn a_migration_reads_the_same_earlier_rows() {
    let checked = worldkeep::runtime::WasmOptions { catch_state: true, ..patient() };
    let modules = [wasm_fixture::module(), load(patient(), &FIXTURE), load(checked, &FIXTURE)];
    let [linked, sandboxed, checked] = modules.map(|module| {
        let mut world = World::new(wasm_fixture::earlier_module(), Strategy::Serial);
        world.executor = Executor::empty(Strategy::Serial);
        let publish = |world: &mut World, name: &str, module| {
            let (is_rollback, may_destroy_data) = (false, false);
            let publish = Publish { module, name: name.into(), is_rollback, may_destroy_data };
            world.executor.publish(&publish, Timestamp(1), 1).unwrap().0
        };
        publish(&mut world, "first", wasm_fixture::earlier_module());
        world.commit(&[call("spawn", 30u32)]);
        log_of(&publish(&mut world, "second", module))
    });
    assert_eq!((&sandboxed, &checked), (&linked, &linked));
    for (line, part) in sandboxed.iter().zip(["Ok(20)", "(Ok(8), 30)", "Ok(0)", "no such table"]) {
        assert_has(line, part);
    }
    assert_eq!(sandboxed.len(), 4);
}
