//! A version, once cloned, never changes.

use worldkeep::txn::Strategy;

use crate::histories::history;
use crate::random_calls::{DURABLE_TABLES, module};
use crate::world::{World, encoded_rows};

#[test]
fn old_versions_are_unchanged_by_later_writes_sweeps_and_undos() {
    for (seed, strategy) in [(5, Strategy::Serial), (11, Strategy::Parallel), (0, Strategy::Serial)]
    {
        let mut world = World::new(module(), strategy);
        let mut kept = Vec::new();
        for batch in history(seed, true) {
            world.run(&batch);
            let version = world.executor.version().clone();
            kept.push((DURABLE_TABLES.map(|table| encoded_rows(&version, table)), version));
        }
        for (at, (rows, version)) in kept.iter().enumerate() {
            let now = DURABLE_TABLES.map(|table| encoded_rows(version, table));
            assert!(now == *rows, "seed {seed}: the version after batch {at} changed");
        }
    }
}
