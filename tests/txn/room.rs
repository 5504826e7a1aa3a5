//! Calls held to a room in memory, on the serial and the parallel path.

use serde_json::json;
use worldkeep::limits::TIMER_RETRY_MS;
use worldkeep::runtime::Scheduler;
use worldkeep::txn::{Cause, Origin, Room, Strategy};
use worldkeep_module::host::{Host, HostError, RowKey, Selection, SweepColumn, SweepSlice};
use worldkeep_schema::{
    ColumnId, ConnectionId, Data, Duration, Identity, IndexId, ReducerId, TableId, Timestamp,
    Trigger, Type,
};

use crate::stage::{Release, Stage, table};

const PATHS: [Strategy; 2] = [Strategy::Serial, Strategy::Parallel];
const NOTE: TableId = TableId(0);
const FULL: Room = Room { growth_bytes: 0, call_bytes: 64 << 10 };

fn notes() -> Release {
    Release::of([table(
        "note",
        &[("id primary", Type::U32), ("n", Type::U64), ("text", Type::String)],
    )])
}

fn add(host: &mut dyn Host, id: u32, bytes: usize) -> Result<(), HostError> {
    host.insert(NOTE, &mut (id, 0u64, "x".repeat(bytes)).to_bytes())
}

fn key(id: &[u8]) -> RowKey<'_> {
    RowKey { table: NOTE, index: IndexId(0), key: id }
}

fn rewrite(host: &mut dyn Host, id: u32, bytes: usize) -> Result<(), HostError> {
    host.set(key(&id.to_bytes()), ColumnId(2), &"y".repeat(bytes).to_bytes()).map(drop)
}

fn remove(host: &mut dyn Host, id: u32) -> Result<(), HostError> {
    host.delete(key(&id.to_bytes())).map(drop)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Box<str>>, cause: &str) {
    let why = outcome.unwrap_err();
    assert!(why.starts_with("the server is short of memory") && why.contains(cause), "{why}");
}

#[test]
fn with_no_room_only_growth_is_refused() {
    for path in PATHS {
        let mut stage = Stage::on(path, &notes());
        stage.call(|host| (0..3).try_for_each(|id| add(host, id, 100))).unwrap();
        stage.executor.set_room(FULL);
        let before = stage.rows("note");
        assert_refused(stage.call(|host| rewrite(host, 0, 9).and(add(host, 3, 200))), "grow");
        assert_refused(stage.call(|host| rewrite(host, 0, 101)), "grow");
        assert_eq!(stage.rows("note"), before);
        stage.call(|host| rewrite(host, 0, 100)).unwrap();
        stage.call(|host| add(host, 3, 100).and(remove(host, 1))).unwrap();
        stage.call(|host| remove(host, 2)).unwrap();
        assert_eq!((stage.rows("note").len(), stage.executor.stats().out_of_room), (2, 2));
        stage.checked_replay();
    }
}

#[test]
fn a_huge_call_delete_or_sweep_is_stopped_early_even_if_it_ignores_errors() {
    for path in PATHS {
        let mut stage = Stage::on(path, &notes());
        stage.call(|host| (0..5000).try_for_each(|id| add(host, id, 10))).unwrap();
        let before = stage.rows("note");
        stage.executor.set_room(Room { growth_bytes: 1 << 30, ..FULL });
        let flood = stage.call(|host| {
            let added = (5000..6000).filter(|&id| add(host, id, 1000).is_ok()).count();
            assert!(added < 64, "{added}");
            Ok(())
        });
        assert_refused(flood, "Split it");
        assert_refused(stage.call(|host| host.delete_where(NOTE, Selection::All, 5000)), "Split");
        let sweep = |host: &mut dyn Host| {
            host.sweep(NOTE, &[SweepColumn { leaf: 1, write: true }], &|slices| {
                let SweepSlice::Write(bytes) = &mut slices[0] else { unreachable!() };
                bytes.fill(1);
            })
        };
        assert_refused(stage.call(sweep), "Split it");
        assert_eq!(stage.rows("note"), before);
        stage.executor.set_room(Room { call_bytes: 1 << 20, ..FULL });
        stage.call(sweep).unwrap();
    }
}

#[test]
fn both_paths_refuse_the_same_calls() {
    for seed in 0..40 {
        let [serial, parallel] = PATHS.map(|path| {
            let (mut rng, mut stage) = (fastrand::Rng::with_seed(seed), Stage::on(path, &notes()));
            stage.executor.set_room(Room { growth_bytes: rng.usize(..8000), call_bytes: 2500 });
            let mut batch = stage.batch();
            for _ in 0..200 {
                let step = |_| (rng.u8(..4), rng.u32(..150), rng.usize(..400));
                let steps: [_; 2] = std::array::from_fn(step);
                stage.add_script(&mut batch, move |host| {
                    steps.iter().try_for_each(|&(kind, id, bytes)| match kind {
                        0 => remove(host, id),
                        1 => rewrite(host, id, bytes),
                        _ => add(host, id, bytes),
                    })
                });
            }
            let outcomes = stage.run(&batch).outcomes;
            assert!(stage.executor.stats().out_of_room > 0, "seed {seed}");
            (outcomes, stage.rows("note"), stage.executor.room())
        });
        assert!(serial == parallel, "seed {seed}");
    }
}

#[test]
fn a_timer_waits_for_room_and_a_disconnect_hook_needs_none() {
    for path in PATHS {
        let release = notes().with("ring", Trigger::Scheduled, |host, _| add(host, 1, 500)).with(
            "leave",
            Trigger::Disconnect,
            |host, _| add(host, 2, 100_000),
        );
        let mut stage = Stage::on(path, &release);
        for period in [None, Some(Duration::from_millis(60_000))] {
            stage.call(move |host| host.schedule(ReducerId(1), &[], Timestamp(0), period)).unwrap();
        }
        let mut scheduler = Scheduler::new(stage.version().schema(), stage.now);
        let mut run_due = |stage: &mut Stage| {
            let mut batch = stage.batch();
            scheduler.add_due(stage.version(), &mut batch);
            (stage.run(&batch).outcomes, scheduler.next_due(stage.version()).unwrap().0 / 1000)
        };
        stage.executor.set_room(FULL);
        let (outcomes, next_ms) = run_due(&mut stage);
        assert_eq!((outcomes.len(), next_ms), (2, TIMER_RETRY_MS));
        outcomes.into_iter().for_each(|outcome| assert_refused(outcome, "grow"));

        let mut batch = stage.batch();
        for (cause, hook) in [(Cause::Connect, None), (Cause::Disconnect, Some(ReducerId(2)))] {
            let origin = Origin { sender: Identity::SERVER, connection: ConnectionId(7), cause };
            batch.push_from(origin, hook, &[]);
        }
        assert!(stage.run(&batch).outcomes.iter().all(Result::is_ok));

        stage.restart();
        stage.now = Timestamp(TIMER_RETRY_MS * 1000);
        assert_eq!(run_due(&mut stage).1, 60_000);
        let ids: Vec<_> = stage.rows("note").iter().map(|row| row[0].clone()).collect();
        assert_eq!(ids, [json!(1), json!(2)]);
    }
}
