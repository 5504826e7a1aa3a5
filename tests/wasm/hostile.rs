//! Modules that do not keep to the ABI.

use std::time::Duration;

use worldkeep::limits::{ERROR_BYTES_MAX, LOG_LINE_BYTES_MAX};
use worldkeep::runtime::WasmOptions;
use worldkeep::txn::Strategy;
use worldkeep_schema::Bytes;

use crate::text::{PLAIN, Text, invoke};
use crate::world::{World, assert_has, call, load, patient};

const WILD: [(u32, u32); 5] =
    [(65_536, 1), (65_535, 2), (1, u32::MAX), (u32::MAX, 2), (u32::MAX, 0)];

fn world(text: Text<'_>) -> World {
    let options = WasmOptions { memory_bytes_max: 1 << 17, cache_dir: None, ..patient() };
    World::new(load(options, &text.wasm()), Strategy::Serial)
}

fn running(code: &str) -> World {
    world(Text { run: code, ..PLAIN })
}

#[test]
fn every_range_of_every_import_is_checked() {
    for import in [
        "get 0 0 @0 @1 -1 0 0",
        "get 0 0 0 4 -1 @0 @1",
        "insert 0 @0 @1",
        "update 0 0 @0 @1",
        "set 0 0 @0 @1 1 0 4",
        "set 0 0 0 4 1 @0 @1",
        "delete 0 0 @0 @1",
        "select 0 0 1 @0 @1",
        "sweep 0 0 0 0 @0 @1",
        "schedule 0 @0 @1 0 0 0",
        "read_previous @0 @1 0 0 0 1 0 0",
        "read_previous 0 0 @0 @1 0 1 0 0",
        "read_previous 0 0 0 0 0 1 @0 @1",
        "log 0 @0 @1",
        "end_span 0 @0 @1",
        "take @0 @1",
        "reply @0 @1",
        "panic @0 @1 0 0",
        "panic 0 0 @0 @1",
    ] {
        let mut world = running(&invoke(import));
        for range in WILD {
            world.refuse(call("run", range), "are outside its memory");
        }
        let at_the_edge = world.run(&[call("run", (65_532u32, 4u32))]).outcomes.remove(0);
        assert_eq!(at_the_edge.is_ok(), !import.starts_with("panic"), "{import}: {at_the_edge:?}");
    }
}

#[test]
fn every_pointer_to_a_record_is_checked() {
    for import in [
        "select 0 @0 1 0 0",
        "delete_where 0 @0 1",
        "sweep 0 @0 1 0 0 0",
        "read_previous 0 0 0 0 @0 1 0 0",
    ] {
        let mut world = running(&invoke(import));
        for at in [65_533, 65_536, u32::MAX] {
            world.refuse(call("run", at), "are outside its memory");
        }
        world.commit(&[call("run", 1u32)]);
    }
}

#[test]
fn the_contents_of_a_selection_are_checked() {
    for import in ["select 0 8240 1 0 0", "delete_where 0 8240 1"] {
        let mut world = running(&invoke(import));
        let (zero, range) = ((0u32, 0u32, 0u32), (2u32, 0u32, 0u32));
        for (at, len) in WILD {
            let wild = (1u32, at, len);
            for selection in [(wild, zero, zero), (range, wild, zero), (range, zero, (2, at, len))]
            {
                world.refuse(call("run", selection), "are outside its memory");
            }
        }
        world.refuse(call("run", ((5u32, 0u32, 0u32), zero, zero)), "no kind of selection");
        world.refuse(call("run", (range, (3u32, 0u32, 0u32), zero)), "no kind of bound");
        world.commit(&[call("run", (zero, zero, zero))]);
    }
}

#[test]
fn numbers_with_no_meaning_stop_the_call() {
    for (code, cause) in [
        (invoke("count 65536"), "too large for an id"),
        (invoke("get 0 0 0 4 -2 0 0"), "too large for an id"),
        (invoke("log 4 0 0"), "no level"),
        (invoke("sweep 0 0 1073741824 0 0 0"), "columns in a sweep"),
        ("(drop (memory.grow (i32.const 2)))".into(), "memory limit of 0.125 MiB"),
        ("(drop (table.grow (ref.null func) (i32.const 2000000)))".into(), "table entries"),
    ] {
        let mut world = world(Text { run: &code, fields: "(table 1 funcref)", ..PLAIN });
        world.refuse(call("run", ()), cause);
        world.commit(&[call("rest", ())]);
    }
}

#[test]
fn a_kernel_reaches_no_table_and_changes_no_column_it_only_reads() {
    let run = [invoke("insert 0 8240 8"), invoke("sweep 0 8248 1 0 0 0")].concat();
    let mut meddler = world(Text { run: &run, kernel: &invoke("count 0"), ..PLAIN });
    meddler.refuse(call("run", (1u32, 5u32, 1u16, 0u16)), "only a reducer may use the database");

    let kernel = "(i32.store (i32.load offset=12 (local.get 1)) (i32.const 9))";
    let mut writer = world(Text { run: &run, kernel, ..PLAIN });
    writer.commit(&[call("run", (1u32, 5u32, 1u16, 0u16))]);
    assert_eq!(writer.rows::<(u32, u32)>("thing"), [(1, 5)]);
    writer.commit(&[call("run", (2u32, 5u32, 1u16, 1u16))]);
    assert_eq!(writer.rows::<(u32, u32)>("thing"), [(1, 9), (2, 5)]);
}

#[test]
fn an_answer_larger_than_the_memory_fails_the_call() {
    let fill = format!(
        "(loop (i32.store (i32.const 64) (local.tee $n (i32.add (local.get $n) (i32.const 1))))
            {} (br_if 0 (i32.lt_u (local.get $n) (i32.const 20000)))) {}",
        invoke("insert 0 64 8"),
        invoke("select 0 0 @0 0 0"),
    );
    let mut world = running(&fill);
    world.refuse(call("run", u32::MAX), "memory limit");
    world.commit(&[call("run", 16_384u32)]);
}

#[test]
fn arguments_that_the_inbox_cannot_hold_fail_the_call() {
    let mut world = running("");
    world.refuse(call("rest", Bytes(vec![0; 60_000])), "are outside its memory");
    world.commit(&[call("rest", Bytes(vec![0; 50_000]))]);
}

#[test]
fn long_or_broken_text_is_cut_and_mended() {
    let broken = "(memory.fill (i32.const 0) (i32.const 255) (i32.const 65536))";
    let run =
        [broken, &invoke("log 1 0 65536"), &invoke("reply 0 65536"), "(return (i32.const 7))"];
    let committed = running(&run.concat()).run(&[call("run", ())]);
    let (why, line) = (committed.outcomes[0].as_ref().unwrap_err(), &committed.logs[0].text);
    assert!(why.len() <= ERROR_BYTES_MAX && line.len() <= LOG_LINE_BYTES_MAX);
    assert_has(why, "\u{fffd}");
    assert_has(line, "\u{fffd}");
}

#[test]
fn time_spent_in_the_engine_counts() {
    let run = format!("(loop {} (br 0))", invoke("count 0"));
    let options = WasmOptions { call_time: Duration::from_millis(30), ..patient() };
    let mut world =
        World::new(load(options, &Text { run: &run, ..PLAIN }.wasm()), Strategy::Serial);
    world.refuse(call("run", ()), "time limit");
}
