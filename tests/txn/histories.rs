//! Random histories: every strategy equals the model, and the log equals the world.

use std::ops::Range;

use fastrand::Rng;
use worldkeep::txn::{Committed, Strategy};
use worldkeep_schema::Data;

use crate::model::Model;
use crate::random_calls::{DURABLE_TABLES, Setting, TRANSIENT_TABLE, module};
use crate::world::{Call, STRATEGIES, World, assert_same, call, encoded_rows};

/// Batches from one call to more than a window, on tables from a few rows to a few pages.
pub fn history(seed: u64, shows_order: bool) -> Vec<Vec<Call>> {
    let mut rng = Rng::with_seed(seed);
    let setting = Setting { units: [8, 24, 8, 60, 24, 1200][seed as usize % 6], shows_order };
    let mut batches = vec![vec![call("populate", (seed, setting))]];
    for _ in 0..60 {
        let calls = if rng.u8(..100) == 0 { 600 } else { rng.usize(1..24) };
        batches.push((0..calls).map(|_| call("act", (rng.u64(..), setting))).collect());
    }
    batches.push(vec![call("audit", setting)]);
    batches
}

/// Shown by the test harness if the test fails.
fn announced(seeds: Range<u64>) -> impl Iterator<Item = u64> {
    seeds.inspect(|seed| println!("seed {seed}"))
}

fn reports(committed: &Committed) -> Vec<String> {
    committed.events.iter().map(|(_, row)| String::from_bytes(row).unwrap()).collect()
}

fn tables() -> impl Iterator<Item = &'static str> {
    DURABLE_TABLES.into_iter().chain([TRANSIENT_TABLE])
}

#[test]
fn every_strategy_equals_a_naive_serial_model() {
    let module = module();
    for seed in announced(0..24) {
        let mut model = Model::new(module.schema());
        let mut worlds = STRATEGIES.map(|strategy| World::new(module.clone(), strategy));
        for (at, batch) in history(seed, false).iter().enumerate() {
            let outcomes: Vec<_> = batch.iter().map(|call| model.run(&*module, call)).collect();
            let seen: Vec<_> =
                model.events.drain(..).map(|row| String::from_bytes(&row).unwrap()).collect();
            let rows: Vec<_> = tables().map(|table| model.sorted_rows(table)).collect();
            for (world, strategy) in worlds.iter_mut().zip(STRATEGIES) {
                let context = format!("seed {seed}, batch {at}, {strategy:?}");
                let committed = world.run(batch);
                let got = committed.outcomes.iter().cloned();
                let got: Vec<_> = got.map(|got| got.map(drop).map_err(String::from)).collect();
                assert_same(&got, &outcomes, &context);
                assert_same(&reports(&committed), &seen, &context);
                for (table, expected) in tables().zip(&rows) {
                    let mut got = encoded_rows(world.executor.version(), table);
                    got.sort();
                    assert_same(&got, expected, &format!("{context}, table {table}"));
                }
            }
        }
        let [serial, parallel, _] = worlds.map(|world| world.executor.stats());
        assert_eq!((serial.speculated, parallel.speculated), (0, parallel.calls));
        let stood = parallel.speculated - parallel.aborted;
        assert!(stood > 50 && parallel.aborted > 50, "seed {seed}: {parallel:?}");
    }
}

#[test]
fn speculation_gives_the_same_row_order_as_the_serial_path() {
    for seed in announced(100..136) {
        let [mut serial, mut parallel] =
            [Strategy::Serial, Strategy::Parallel].map(|strategy| World::new(module(), strategy));
        for (at, batch) in history(seed, true).iter().enumerate() {
            let context = format!("seed {seed}, batch {at}");
            let (expected, got) = (serial.run(batch), parallel.run(batch));
            assert_same(&got.outcomes, &expected.outcomes, &context);
            assert_same(&reports(&got), &reports(&expected), &context);
        }
        for table in tables() {
            let [got, expected] =
                [&parallel, &serial].map(|world| encoded_rows(world.executor.version(), table));
            assert_same(&got, &expected, &format!("seed {seed}, table {table}"));
        }
    }
}

#[test]
fn replaying_the_frames_gives_the_same_durable_rows_and_indexes_and_no_transient_rows() {
    let mut transient_rows = 0;
    for seed in announced(200..212) {
        let mut world = World::new(module(), Strategy::Parallel);
        let history = history(seed, true);
        let (audit, batches) = history.split_last().unwrap();
        batches.iter().for_each(|batch| drop(world.run(batch)));
        let mut restarted = world.restarted();
        let (before, after) = (world.executor.version(), restarted.executor.version());
        assert_eq!(after.txn(), before.txn());
        for table in DURABLE_TABLES {
            assert_same(&encoded_rows(after, table), &encoded_rows(before, table), table);
        }
        transient_rows += encoded_rows(before, TRANSIENT_TABLE).len();
        assert!(encoded_rows(after, TRANSIENT_TABLE).is_empty());
        assert_same(&reports(&restarted.commit(audit)), &reports(&world.commit(audit)), "indexes");
    }
    assert!(transient_rows > 0);
}
