//! `rewind` and `fork`, through the real program.

use worldkeep::history::format_time;

use crate::operator::{OPENING, Operator};
use crate::players::assert_mentions;

fn after_moving(amount: i64) -> [i64; 2] {
    [OPENING - amount, OPENING + amount]
}

#[test]
fn a_rewind_goes_to_a_number_or_a_time_and_can_be_undone() {
    let mut operator = Operator::with_bank(2, "");
    operator.ok("call bank transfer 0 1 1");
    operator.ok("call bank transfer 0 1 10");
    let time = format_time(operator.world("bank").time());
    operator.ok("call bank transfer 0 1 100");
    assert_mentions(operator.refusal("rewind bank --to 3 --data data"), "stop the server");
    operator.stop();
    assert_mentions(operator.refusal("rewind bank --to 99 --data data"), "the latest is 5");
    assert_mentions(
        operator.refusal("rewind bank --to 2001-01-01T00:00:00Z --data data"),
        "before the history",
    );

    let undo = operator.ok("rewind bank --to 3 --data data")["undo_txn"].clone();
    operator.start("");
    operator.ok("call bank transfer 0 1 1000");
    assert_eq!(operator.balances("bank"), after_moving(1001));
    operator.kill();
    for (to, moved) in [(time, 11), (undo.to_string(), 111), ("7".into(), 1001)] {
        operator.ok(&format!("rewind bank --to {to} --data data"));
        assert_eq!(operator.balances("bank"), after_moving(moved), "{to}");
    }
    operator.ok("verify --data data --deep");
}

#[test]
fn a_fork_is_a_world_of_its_own_and_takes_another_module() {
    let mut operator = Operator::new();
    operator.start("");
    operator.write_wasm("1.wasm", 1);
    operator.write_wasm("2.wasm", 2);
    operator.ok("publish game 1.wasm");
    (0..3).for_each(|_| drop(operator.ok("call game run")));
    assert_eq!(operator.ok("fork game now")["from_txn"], 4);
    assert_eq!(operator.ok("fork game then --at 2")["from_txn"], 2);
    assert_mentions(operator.refusal("fork game now"), "already");
    assert_mentions(operator.refusal("fork game never --at 99"), "no transaction 99");
    operator.kill();
    assert_eq!(operator.ok("fork game offline --at 3 --data data")["from_txn"], 3);
    assert_mentions(operator.refusal("fork game now --data data"), "already");

    operator.start("");
    for (fork, things) in [("now", &[1, 1, 1, 2][..]), ("then", &[1, 2]), ("offline", &[1, 1, 2])] {
        operator.ok(&format!("publish {fork} 2.wasm"));
        operator.ok(&format!("call {fork} run"));
        assert_eq!(operator.things(fork), things);
    }
    operator.ok("call game run");
    assert_eq!(operator.things("game"), [1; 4]);
    operator.stop();
    operator.ok("verify --data data --deep");
}
