//! `catch_state` names a reducer that keeps state outside tables, and changes nothing else.

use worldkeep::runtime::WasmOptions;
use worldkeep::txn::Strategy;

use crate::world::{BANK, Call, FIXTURE, World, assert_has, call, load, log_of, patient};

fn world(wasm: &[u8], catch_state: bool) -> World {
    World::new(load(WasmOptions { catch_state, ..patient() }, wasm), Strategy::Serial)
}

#[test]
fn a_static_counter_is_caught_wherever_it_shows() {
    let differences = ["operation 1 (`insert`) differed", "another result", "another parameter"];
    for (way, difference) in (0u8..).zip(differences) {
        let calls = [call("count_in_static", way), call("count_in_static", way)];
        let (checked, plain) =
            (world(&FIXTURE, true).run(&calls), world(&FIXTURE, false).run(&calls));
        let [warning] = &log_of(&checked)[..] else { panic!("{:?}", log_of(&checked)) };
        assert_has(warning, "Warn reducer `count_in_static` depends on state outside tables");
        assert_has(warning, difference);
        assert_eq!((checked.outcomes, plain.logs.len()), (plain.outcomes, 0));
    }
}

#[test]
fn honest_modules_run_as_they_do_unchecked() {
    let transfer = |at| call("transfer", (at % 7u32, at % 5u32, i64::from(at)));
    let bank: Vec<Call> =
        [call("seed", (6u32, 20i64))].into_iter().chain((0..30).map(transfer)).collect();
    let fixture = vec![
        call("spawn", 600u32),
        call("use_tables", ()),
        call("use_timers", ()),
        call("drift", (1f32, None::<(u32, u8)>)),
        call("sweep_keys", ()),
        call("fail", 1u8),
        call("use_tables", ()),
    ];
    for (wasm, calls) in [(&*BANK, bank), (&*FIXTURE, fixture)] {
        let (checked, plain) = (world(wasm, true).run(&calls), world(wasm, false).run(&calls));
        assert_eq!(log_of(&checked), log_of(&plain));
        assert_eq!((checked.outcomes, checked.frame), (plain.outcomes, plain.frame));
    }
}
