//! Whatever a module passes to the host, the answer is a result and the world stays whole.

use std::ops::Bound::{self, Included, Unbounded};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;
use worldkeep::limits::{ERROR_BYTES_MAX, ROW_BYTES_MAX, TXN_BYTES_MAX};
use worldkeep::txn::Strategy;
use worldkeep_module::host::{Circle, Host, HostError, RowKey, Selection, SweepColumn, SweepSlice};
use worldkeep_module::prelude::*;
use worldkeep_schema::{ColumnId, IndexId, TableId, TableKind};

use crate::script::scripted;
use crate::world::{STRATEGIES, World, assert_fails, call, encoded_rows};

worldkeep_module::module!();

#[table(grid(x, y, cell = 4.0))]
struct Thing {
    #[primary_key]
    #[auto_increment]
    id: u32,
    #[unique]
    name: String,
    #[index]
    lit: bool,
    x: f32,
    y: f32,
}

const THINGS: TableId = TableId(0);
const BY_ID: IndexId = IndexId(0);
const BY_NAME: IndexId = IndexId(1);
const BY_LIT: IndexId = IndexId(2);
const FIRST: RowKey<'_> = RowKey { table: THINGS, index: BY_ID, key: &[1, 0, 0, 0] };

type Answer = std::result::Result<(), HostError>;
type Operation = fn(&mut dyn Host) -> Answer;

fn thing(id: u32, name: &str) -> Thing {
    Thing { id, name: name.into(), lit: true, x: 1.0, y: 1.0 }
}

/// A world of one thing, whose calls run `body` on their argument.
fn world_of(
    strategy: Strategy,
    body: impl Fn(&mut dyn Host, u64) -> Answer + Send + Sync + 'static,
) -> World {
    let tables = module().schema().tables.clone();
    let mut world = scripted(tables, strategy, move |host, args| match u64::from_bytes(args) {
        Ok(number) => body(host, number),
        Err(_) => host.insert(THINGS, &mut thing(1, "a").to_bytes()),
    });
    world.commit(&[call("script", ())]);
    world
}

#[track_caller]
fn assert_refused(cause: &str, operation: Operation) {
    for strategy in [Strategy::Serial, Strategy::Parallel] {
        // The call goes on to succeed, so no undo hides what the operation did.
        let expected = cause.to_owned();
        let mut world = world_of(strategy, move |host, _| {
            let why = operation(host).expect_err("the operation is refused").to_string();
            assert!(why.contains(&expected), "{why:?} lacks {expected:?}");
            Ok(())
        });
        assert_eq!(world.commit(&[call("script", 0u64)]).txn_count, 0);
        assert_eq!(world.rows::<Thing>("thing"), [thing(1, "a")]);
    }
}

fn get(host: &mut dyn Host, index: IndexId, key: &[u8]) -> Answer {
    host.get(RowKey { index, key, ..FIRST }, None, &mut Vec::new()).map(drop)
}

fn select(host: &mut dyn Host, selection: Selection<'_>) -> Answer {
    host.select(THINGS, selection, 9, &mut Vec::new()).map(drop)
}

fn from(index: IndexId, lower: Bound<&[u8]>) -> Selection<'_> {
    Selection::Range { index, lower, upper: Unbounded, descending: false }
}

fn circle(x: f32, radius: f32) -> Circle {
    Circle { space: 0, x, y: 0.0, radius }
}

fn sweep(host: &mut dyn Host, leaves: &[u16]) -> Answer {
    let columns: Vec<_> = leaves.iter().map(|&leaf| SweepColumn { leaf, write: true }).collect();
    host.sweep(THINGS, &columns, &|_| {})
}

#[test]
fn unknown_tables_columns_and_indexes_are_named() {
    assert_refused("no table number 9", |host| host.count(TableId(9)).map(drop));
    assert_refused("no column number 9", |host| host.set(FIRST, ColumnId(9), &[]).map(drop));
    assert_refused("index 2 is not a primary or unique key", |host| get(host, BY_LIT, &[1]));
    assert_refused("index 3 is not a primary or unique key", |host| get(host, IndexId(3), &[]));
    assert_refused("index 0 is not ordered", |host| select(host, from(BY_ID, Unbounded)));
}

#[test]
fn malformed_rows_and_values_are_refused() {
    assert_refused("`id`: the data ends", |host| host.insert(THINGS, &mut [1]));
    assert_refused("`name`: invalid UTF-8", |host| host.insert(THINGS, &mut [2, 0, 0, 0, 1, 255]));
    assert_refused("`lit`: invalid flag", |host| host.set(FIRST, ColumnId(2), &[2]).map(drop));
    assert_refused("1 unexpected bytes", |host| host.set(FIRST, ColumnId(2), &[0, 0]).map(drop));
    assert_refused("the limit is", |host| host.insert(THINGS, &mut vec![0; ROW_BYTES_MAX + 1]));
}

#[test]
fn malformed_selections_and_sweeps_are_refused() {
    assert_refused("bound: invalid flag", |host| select(host, from(BY_LIT, Included(&[7]))));
    assert_refused("not a circle", |host| select(host, Selection::Within(circle(f32::NAN, 1.0))));
    assert_refused("not a circle", |host| select(host, Selection::Nearest(circle(0.0, f32::NAN))));
    assert_refused("not a circle", |host| select(host, Selection::Nearest(circle(0.0, -1.0))));
    assert_refused("no stored column number 9", |host| sweep(host, &[9]));
    assert_refused("`name`: it is not a number", |host| sweep(host, &[1]));
    assert_refused("`x`: it is named twice", |host| sweep(host, &[3, 3]));
    assert_refused("may only read", |host| sweep(host, &[0]));
}

#[test]
fn keys_cannot_repeat_and_primary_keys_cannot_change() {
    assert_refused("name = \"a\" already exists", |host| {
        host.insert(THINGS, &mut thing(2, "a").to_bytes())
    });
    assert_refused("primary key cannot change", |host| {
        host.update(THINGS, BY_NAME, &thing(2, "a").to_bytes()).map(drop)
    });
}

#[test]
fn a_long_error_is_cut_between_characters() {
    let mut world = world_of(Strategy::Serial, |_, _| Err(HostError("€".repeat(9000).into())));
    let outcome = world.run(&[call("script", 0u64)]).outcomes.remove(0);
    assert_fails(&outcome, "€");
    assert_eq!(outcome.unwrap_err().len(), ERROR_BYTES_MAX / 3 * 3);
}

fn random_operation(host: &mut dyn Host, rng: &mut Rng) -> Answer {
    let floats = [0.0, -3.0, 1e-40, 1e30, f32::MIN, f32::INFINITY, f32::NAN];
    let [x, y, radius] = [(); 3].map(|()| floats[rng.usize(..floats.len())]);
    let row = Thing { x, y, ..thing(rng.u32(..9), &rng.lowercase().to_string()) };
    let [mut first, second] = [(); 2].map(|()| {
        let mut bytes = match rng.u8(..5) {
            0 => row.id.to_bytes(),
            1 => row.name.to_bytes(),
            2 => x.to_bytes(),
            _ => row.to_bytes(),
        };
        if rng.u8(..3) == 0 {
            bytes.resize(rng.usize(..=bytes.len() + 1), rng.u8(..));
        }
        bytes
    });
    let (table, index) = (TableId(rng.u16(..9) / 8), IndexId(rng.u16(..5)));
    let (key, column) = (RowKey { table, index, key: &first }, ColumnId(rng.u16(..6)));
    let circle = Circle { space: rng.u64(..2), x, y, radius };
    let selection = match rng.u8(..4) {
        0 => Selection::Equal(&first),
        1 => from(index, Bound::Excluded(&first)),
        2 => Selection::Within(circle),
        _ => Selection::Nearest(circle),
    };
    match rng.u8(..8) {
        0 => host.get(key, rng.bool().then_some(column), &mut Vec::new()).map(drop),
        1 => host.update(table, index, &first).map(drop),
        2 => host.set(key, column, &second).map(drop),
        3 => host.delete(key).map(drop),
        4 => select(host, selection),
        5 => host.delete_where(table, selection, rng.u32(..3)).map(drop),
        6 => sweep(host, &[rng.u16(..6), rng.u16(..6)][..rng.usize(..3)]),
        _ => host.insert(table, &mut first),
    }
}

#[test]
fn random_input_never_panics_and_leaves_a_world_that_replays() {
    for strategy in STRATEGIES {
        let mut world = world_of(strategy, |host, seed| {
            random_operation(host, &mut Rng::with_seed(seed)).or(Ok(()))
        });
        for first in (0..20_000u64).step_by(50) {
            let calls: Vec<_> = (first..first + 50).map(|seed| call("script", seed)).collect();
            for (seed, outcome) in (first..).zip(world.run(&calls).outcomes) {
                assert!(outcome.is_ok(), "seed {seed}, {strategy:?}: {outcome:?}");
            }
        }
        assert!(world.executor.version().txn().0 > 100);
        let [got, expected] = [&world.restarted(), &world]
            .map(|world| encoded_rows(world.executor.version(), "thing"));
        assert_eq!(got, expected);
    }
}

#[test]
fn a_refused_insert_leaves_the_callers_row_as_it_was() {
    assert_refused("already exists", |host| {
        let mut row = thing(0, "a").to_bytes();
        let answer = host.insert(THINGS, &mut row);
        assert_eq!(row, thing(0, "a").to_bytes());
        answer
    });
}

#[test]
fn malformed_keys_are_refused_rather_than_not_found() {
    assert_refused("a key: the data ends", |host| get(host, BY_ID, &[1]));
    assert_refused("a key: invalid UTF-8", |host| get(host, BY_NAME, &[1, 255]));
    assert_refused("a key: 4 unexpected bytes", |host| {
        host.delete(RowKey { key: &1u64.to_le_bytes(), ..FIRST }).map(drop)
    });
    assert_refused("a key: the data ends", |host| {
        host.set(RowKey { key: &[], ..FIRST }, ColumnId(2), &[0]).map(drop)
    });
    assert_refused("1 unexpected bytes", |host| {
        let row = (thing(1, "a"), 0u8).to_bytes();
        host.delete_where(THINGS, Selection::Equal(&row), 1).map(drop)
    });
}

#[test]
fn a_sweep_whose_panic_the_reducer_catches_has_changed_nothing() {
    let mut world = world_of(Strategy::Serial, |host, _| {
        // This fills the empty slot, so that the kernel works on the table's own page.
        host.insert(THINGS, &mut thing(9999, "b").to_bytes())?;
        let kernel = |slices: &mut [SweepSlice<'_>]| {
            let [SweepSlice::Write(xs)] = slices else { return };
            xs.fill(0x44);
            resume_unwind(Box::new(()));
        };
        let sweep = || host.sweep(THINGS, &[SweepColumn { leaf: 3, write: true }], &kernel);
        assert!(catch_unwind(AssertUnwindSafe(sweep)).is_err());
        Ok(())
    });
    world.commit(&[call("script", 0u64)]);
    assert_eq!(world.rows::<Thing>("thing"), [thing(9999, "b"), thing(1, "a")]);
}

#[test]
#[ignore = "needs about 2 GB of memory"]
fn the_limit_on_a_calls_size_is_the_same_for_every_strategy() {
    for kind in [TableKind::Durable, TableKind::Transient] {
        for strategy in [Strategy::Serial, Strategy::Parallel] {
            let mut tables = module().schema().tables.clone();
            tables[0].kind = kind;
            tables[0].indexes.clear();
            let mut world = scripted(tables, strategy, |host, _| {
                let mut row = thing(1, &"a".repeat(1 << 20)).to_bytes();
                (0..=TXN_BYTES_MAX >> 20).try_for_each(|_| host.insert(THINGS, &mut row))
            });
            let outcome = world.run(&[call("script", ())]).outcomes.remove(0);
            match kind {
                TableKind::Durable => assert_fails(&outcome, "split it into several"),
                _ => assert_eq!(outcome.err(), None, "{strategy:?}"),
            }
        }
    }
}
