//! A call that goes wrong fails alone: it changes nothing, says why, and the next call works.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use wasm_fixture::Body;
use worldkeep::runtime::WasmOptions;
use worldkeep::txn::Strategy;
use worldkeep_module::host::{
    Host, HostError, Invocation, RowKey, Selection, SweepColumn, SweepKernel,
};
use worldkeep_schema::{ColumnId, ConnectionId, Identity, IndexId, ReducerId, TableId, Timestamp};

use crate::text::{PLAIN, Text, invoke};
use crate::world::{FIXTURE, World, assert_has, call, load, patient};

/// For each of the fixture's ways to fail: the reason, and a frame of the backtrace.
const WAYS: [(&str, &str); 6] = [
    ("ran past its time limit of 1s", "misbehave"),
    ("panicked: the dragon has 3 heads", "misbehave"),
    ("trapped: wasm `unreachable`", "misbehave"),
    ("overflowed its stack", "recurse"),
    ("overflowed its stack", "recurse"),
    ("needed more than its memory limit of 256 MiB", "misbehave"),
];

fn fail_in_every_way(strategy: Strategy, failing: impl Fn(u8) -> crate::world::Call) {
    let options = WasmOptions { call_time: Duration::from_secs(1), ..patient() };
    let mut world = World::new(load(options, &FIXTURE), strategy);
    world.commit(&[call("spawn", 10_000u32)]);
    for (way, (reason, frame)) in (0u8..).zip(WAYS) {
        let before = world.rows::<Body>("body");
        let log = world.refuse(failing(way), reason);
        assert!(log.starts_with("Error the reducer "), "{log}");
        assert_has(&log, &format!("\n  in wasm_fixture::rules::{frame}"));
        assert!(world.rows::<Body>("body") == before, "way {way} left changes behind");
        world.commit(&[call("drift", (1f32, None::<(u32, u8)>))]);
        assert!(world.rows::<Body>("body").iter().all(|body| body.moves == way + 1));
    }
}

#[test]
fn a_failing_reducer_fails_its_call_alone() {
    for strategy in [Strategy::Serial, Strategy::Parallel] {
        fail_in_every_way(strategy, |way| call("fail", way));
    }
}

#[test]
fn a_failing_kernel_fails_its_call_alone() {
    for body in [0u32, 9_999] {
        fail_in_every_way(Strategy::Serial, |way| call("drift", (1f32, Some((body, way)))));
    }
}

#[test]
fn a_panic_is_logged_with_its_place_and_without_the_panic_machinery() {
    let mut world = World::new(load(patient(), &FIXTURE), Strategy::Serial);
    let log = world.refuse(call("fail", 1u8), "the dragon");
    let lines: Vec<_> = log.lines().collect();
    assert_has(lines[1], "  at tests/wasm/fixture/src/rules.rs:");
    assert_eq!(lines[2], "  in wasm_fixture::rules::misbehave", "{log}");
}

#[test]
fn an_owners_reducer_has_the_longer_time() {
    let [call_time, long_call_time] = [20, 90].map(Duration::from_millis);
    let module = load(WasmOptions { call_time, long_call_time, ..patient() }, &FIXTURE);
    let mut world = World::new(module, Strategy::Serial);
    world.refuse(call("fail", 0u8), "time limit of 20ms");
    world.refuse(call("spin_as_owner", ()), "time limit of 90ms");
}

#[test]
fn an_instance_is_kept_until_it_traps() {
    let mut world = World::new(load(patient(), &FIXTURE), Strategy::Serial);
    let count = || call("count_in_static", 1u8);
    let committed = world.run(&[count(), count(), call("fail", 1u8), count()]);
    let whys: Vec<_> = committed.outcomes.into_iter().map(Result::unwrap_err).collect();
    assert_eq!([&*whys[0], &*whys[1], &*whys[3]], ["call 0", "call 1", "call 0"]);
}

struct BrokenEngine;

type Answer<T> = Result<T, HostError>;

impl Host for BrokenEngine {
    fn get(&mut self, _: RowKey<'_>, _: Option<ColumnId>, _: &mut Vec<u8>) -> Answer<bool> {
        Ok(false)
    }
    fn insert(&mut self, _: TableId, _: &mut [u8]) -> Answer<()> {
        Ok(())
    }
    fn update(&mut self, _: TableId, _: IndexId, _: &[u8]) -> Answer<bool> {
        Ok(false)
    }
    fn set(&mut self, _: RowKey<'_>, _: ColumnId, _: &[u8]) -> Answer<bool> {
        Ok(false)
    }
    fn delete(&mut self, _: RowKey<'_>) -> Answer<bool> {
        Ok(false)
    }
    fn select(&mut self, _: TableId, _: Selection<'_>, _: u32, _: &mut Vec<u8>) -> Answer<u32> {
        Ok(0)
    }
    fn delete_where(&mut self, _: TableId, _: Selection<'_>, _: u32) -> Answer<u32> {
        Ok(0)
    }
    fn count(&mut self, _: TableId) -> Answer<u32> {
        panic!("the engine's own bug")
    }
    fn sweep(&mut self, _: TableId, _: &[SweepColumn], _: &SweepKernel<'_>) -> Answer<()> {
        Ok(())
    }
}

#[test]
fn a_panic_of_the_engine_passes_through_the_module() {
    let module = load(patient(), &Text { run: &invoke("count 0"), ..PLAIN }.wasm());
    let run = |reducer| {
        let (sender, connection) = (Identity::SERVER, ConnectionId::NONE);
        let (reducer, time) = (ReducerId(reducer), Timestamp(0));
        let call = Invocation { reducer, args: &[], sender, connection, time, seed: 0 };
        module.call(&call, &mut BrokenEngine)
    };
    let panic = catch_unwind(AssertUnwindSafe(|| run(1))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"the engine's own bug"));
    assert_eq!(run(0), Ok(()));
    assert_has(&run(2).unwrap_err(), "no reducer number 2");
}
