//! The rows that a logged transaction is said to change, against the tables before and after it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use worldkeep::store::Version;
use worldkeep::txn::{Entries, Entry, Strategy, Values};
use worldkeep_schema::{Layout, TableDef};

use crate::histories::history;
use crate::random_calls::{DURABLE_TABLES, module};
use crate::world::{World, call, encoded_rows};

fn each_entry(world: &World, mut visit: impl FnMut(Entry<'_>, &Version, &Version)) {
    let mut version = Version::empty();
    for frame in &world.frames {
        let mut entries = Entries::new(frame);
        while let Some(entry) = entries.next(&mut version).unwrap() {
            let before = version.clone();
            entry.apply(&mut version).unwrap();
            visit(entry, &before, &version);
        }
    }
}

fn encoded(def: &TableDef, values: Values<'_>) -> Vec<u8> {
    (0..Layout::of(def).leaves.len()).flat_map(|leaf| values.leaf(leaf).to_vec()).collect()
}

#[test]
fn the_changes_lead_from_each_table_before_to_the_table_after_and_name_each_key_once() {
    let (mut kinds, mut widest) = (BTreeSet::new(), 0);
    for seed in 0..3 {
        let mut world = World::new(module(), Strategy::Parallel);
        history(seed, true).iter().for_each(|batch| drop(world.run(batch)));
        each_entry(&world, |entry, before, after| {
            let Some(changes) = entry.changes(before) else { return };
            let context = format!("seed {seed}, transaction {}", entry.txn);
            let (mut balance, mut keys, mut seen) = (BTreeMap::new(), BTreeSet::new(), [0; 3]);
            changes.visit(|change| {
                let def = before.table(change.table).unwrap().def();
                let [old, new] = [change.before, change.after].map(|v| v.map(|v| encoded(def, v)));
                assert_ne!(old, new, "{context}");
                let kind = usize::from(old.is_some()) + usize::from(new.is_none());
                seen[kind] += 1;
                kinds.insert(kind);
                for (row, sign) in [(old, -1), (new, 1)] {
                    let Some(row) = row else { continue };
                    *balance.entry((def.name.clone(), row)).or_insert(0) += sign;
                }
                let Some(primary) = def.primary_key() else { return };
                let row = change.after.or(change.before).unwrap().to_json();
                let columns = def.indexes[primary.index()].columns.iter();
                let key: Vec<_> =
                    columns.map(|at| row[&def.columns[at.index()].name].to_string()).collect();
                assert!(keys.insert((change.table, key)), "{context}");
            });
            let counts = changes.counts();
            let counted = counts.iter().fold([0; 3], |[inserted, updated, deleted], count| {
                [inserted + count.inserted, updated + count.updated, deleted + count.deleted]
            });
            assert_eq!(counted, seen, "{context}");
            widest = widest.max(seen[1]);
            for table in DURABLE_TABLES {
                for (version, sign) in [(before, 1), (after, -1)] {
                    for row in encoded_rows(version, table) {
                        *balance.entry((table.to_string(), row)).or_insert(0) += sign;
                    }
                }
            }
            balance.retain(|(table, _), count| *count != 0 && !table.starts_with('$'));
            assert_eq!(balance, BTreeMap::new(), "{context}");
        });
    }
    assert!(kinds.len() == 3 && widest > 10, "{kinds:?}, at most {widest} updates at once");
}

#[test]
fn a_call_is_described_with_its_arguments_and_a_publish_is_marked() {
    let mut world = World::new(bank::module(), Strategy::Serial);
    world.commit(&[call("seed", (2u32, 10i64)), call("transfer", (0u32, 1u32, 3i64))]);
    let mut told = Vec::new();
    each_entry(&world, |entry, before, _| {
        let (said, mut rows) = (entry.describe(before), Vec::new());
        let changes = entry.changes(before).map(|changes| {
            changes.visit(|c| rows.push([c.before, c.after].map(|v| v.map(Values::to_json))));
            rows
        });
        let name = said.reducer().map(|def| def.name.clone()).or(said.detail.clone());
        told.push(json!([said.cause, name, said.arguments(), changes]));
    });
    let row = |id, balance| json!({ "id": id, "balance": balance });
    let (seed, transfer) =
        (json!({ "count": 2, "balance": 10 }), json!({ "from": 0, "to": 1, "amount": 3 }));
    let expected = [
        json!(["publish", "test", null, null]),
        json!(["call", "seed", seed, [[null, row(0, 10)], [null, row(1, 10)]]]),
        json!(["call", "transfer", transfer, [[row(0, 10), row(0, 7)], [row(1, 10), row(1, 13)]]]),
    ];
    assert_eq!(told, expected);
}
