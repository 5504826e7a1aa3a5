//! Replaying the editions of a linked module.

use serde_json::{Value, json};
use worldkeep::history::Moment;
use worldkeep::ops::travel::Span;
use worldkeep::server::{PublishOptions, Source};
use worldkeep_client::Client;
use worldkeep_client::transport::Transport;
use worldkeep_schema::{Data, TxnId};

use crate::annals::{ALL, Annals, lock, offline, replay, replay_watched, serve};
use crate::game::{first, greedy, second};
use crate::players::{assert_mentions, commit, wait_until};
use crate::process::{Ended, worldkeep};

#[track_caller]
fn assert_faithful(report: &Value, first: u64, last: u64) {
    assert_eq!(report["divergence"], Value::Null);
    assert_eq!([&report["first_txn"], &report["last_txn"]], [first, last]);
    assert_eq!(report["transactions"], last - first + 1);
}

fn from(txn: u64) -> Span {
    Span { from: Some(Moment::Txn(TxnId(txn))), ..ALL }
}

#[test]
fn speculation_timers_random_numbers_publishes_and_rewinds_give_no_false_divergence() {
    let (mut annals, seed) = (Annals::new(), 11);
    let mut rng = fastrand::Rng::with_seed(seed);
    println!("seed {seed}");
    for _ in 0..8 {
        annals.run((0..200).map(|_| match rng.u8(..20) {
            0..=3 => ("dismiss", rng.u32(..300).to_bytes()),
            4..=8 => ("pay", (rng.u32(..300), 7u32).to_bytes()),
            _ => ("recruit", (rng.u32(..900).to_string(), rng.u8(..4) > 0).to_bytes()),
        }));
        annals.call("double", ());
    }
    let heroes = annals.executor.version().table_named("hero").unwrap().rows();
    let greatest = heroes.map(|row| row.decode::<first::Hero>().unwrap().id).max().unwrap();
    let last_of_first = annals.run([]);
    annals.publish("second");
    annals.call("enlist", (0u64, "Zed".to_owned()));
    annals.publish("first");
    let last = annals.call("recruit", ("Yan".to_owned(), true));
    let dir = annals.close();
    let listed =
        offline(dir.path(), &format!("history game --to {last_of_first} --limit 9999 --json"));
    let listed = listed.json()["transactions"].take();
    let count =
        |name, value| listed.as_array().unwrap().iter().filter(|t| t[name] == value).count();
    assert!(greatest as usize > count("reducer", "recruit") + 50, "the numbers have gaps");
    assert!(count("cause", "timer") > 100);
    assert_faithful(&replay(dir.path(), ALL, None), 1, last);
    assert_faithful(&replay(dir.path(), from(500), None), 500, last);
    // With another edition that acts the same on these calls.
    let before_publish = Span { to: Moment::Txn(TxnId(last_of_first)), ..ALL };
    assert_faithful(&replay(dir.path(), before_publish, Some(greedy::module())), 1, last_of_first);

    assert_eq!(offline(dir.path(), "rewind game --to 700").code, Some(0));
    let server = serve(dir.path());
    let target = server.addresses().target(Transport::Quic).unwrap();
    let mut player = Client::connect(&target, "game", None).unwrap();
    let recruited = commit(&mut player, "recruit", ("Xia".to_owned(), true));
    let world = server.world("game").unwrap();
    wait_until(|| world.version().txn() > recruited);
    drop(player);
    let options = PublishOptions { dry_run: false, destroy_data: true };
    server.publish_with("game", Source::Linked("second"), options).unwrap();
    server.stop().unwrap();
    assert_faithful(&replay(dir.path(), ALL, None), 1, world.version().txn().0);
}

#[test]
fn a_changed_rule_diverges_at_the_first_call_that_it_touches() {
    let mut annals = Annals::new();
    annals.enlist(4, "Ada");
    annals.call("pay", (4u32, 99u32));
    let taxed = annals.call("pay", (4u32, 100u32));
    annals.enlist(5, "Bea");
    let refused = annals.call("pay", (5u32, 1000u32));
    let last = annals.call("pay", (5u32, 1u32));
    let dir = annals.close();
    let report = replay(dir.path(), ALL, Some(greedy::module()));
    let first = &report["divergence"];
    assert_eq!([&first["txn"], &report["last_txn"]], [taxed, taxed]);
    assert_eq!(
        [&first["reducer"], &first["arguments"]],
        [&json!("pay"), &json!({ "id": 4, "coins": 100 })]
    );
    assert_eq!(
        first["difference"],
        json!({ "table": "hero", "key": { "id": 4 }, "field": "coins", "recorded": 209, "replayed": 208 })
    );
    assert_eq!([&first["failure"], &first["doubts"]], [&json!(null), &json!([])]);

    let later = replay(dir.path(), from(taxed + 1), Some(greedy::module()))["divergence"].take();
    assert_eq!([&later["txn"], &later["failure"]], [&json!(refused), &json!("too much")]);
    let all = replay_watched(&lock(dir.path()), (ALL, Some(greedy::module()), true), |_| ());
    assert_eq!([&all["diverged"], &all["last_txn"], &all["divergence"]["txn"]], [3, last, taxed]);
}

#[test]
fn another_schema_is_compared_by_name_and_key_in_what_both_have() {
    let mut annals = Annals::new();
    annals.enlist(900_000, "Ada");
    annals.enlist(2, "Bea");
    annals.enlist(0, "Cy");
    let paid = annals.call("pay", (900_000u32, 5u32));
    let dismissed = annals.call("dismiss", 2u32);
    let dir = annals.close();
    let until_paid = Span { to: Moment::Txn(TxnId(paid)), ..from(3) };
    assert_faithful(&replay(dir.path(), until_paid, Some(second::module())), 3, paid);
    let first = replay(dir.path(), ALL, Some(second::module()))["divergence"].take();
    assert_eq!(first["txn"], dismissed);
    assert_eq!(first["failure"], "the module has no reducer `dismiss`");
    let kept = json!({ "id": 2, "title": "Bea", "gold": 10, "rank": 0 });
    assert_eq!(
        [&first["difference"]["recorded"], &first["difference"]["replayed"]],
        [&json!(null), &kept]
    );
}

#[test]
fn a_divergence_that_the_log_cannot_account_for_says_so() {
    let mut annals = Annals::new();
    annals.call("brood", ());
    let confessed = annals.call("confess", ());
    annals.enlist(1, "Ada");
    annals.enlist(2, "Bea");
    let envied = annals.run([("pay", (1u32, 50u32).to_bytes()), ("envy", (2u32, 1u32).to_bytes())]);
    let last = annals.call("pay", (2u32, 1u32));
    let dir = annals.close();
    let first = replay(dir.path(), ALL, None)["divergence"].take();
    assert_eq!(
        [&first["txn"], &first["difference"]["table"]],
        [&json!(confessed), &json!("diary")]
    );
    assert_eq!(first["difference"]["replayed"], json!({ "line": "0 moods" }));
    assert_mentions(&first["doubts"], "it reads `mood`, which is not durable");
    let second = replay(dir.path(), from(confessed + 1), None)["divergence"].take();
    assert_eq!([&second["txn"], &second["difference"]["recorded"]], [envied, 11]);
    assert_mentions(&second["doubts"], "`envy` has snapshot isolation");
    // After each, the recorded rows are taken up again, so no third follows from them.
    let all = replay_watched(&lock(dir.path()), (ALL, None, true), |_| ());
    assert_eq!([&all["diverged"], &all["last_txn"]], [2, last]);
}

#[test]
fn the_rows_that_sql_wrote_reach_a_replay_under_any_module() {
    let mut annals = Annals::new();
    annals.enlist(1, "Ada");
    annals.enlist(2, "Bea");
    let dir = annals.close();
    let server = serve(dir.path());
    let run = |args: &[&str]| {
        let mut command = worldkeep(dir.path(), args);
        command.args(["--server", &server.addresses().http, "--token", &server.owner_token()]);
        let ended = Ended::of(&mut command);
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.stdout
    };
    let raise = "UPDATE hero SET coins = 70 WHERE id = 1";
    for text in [
        raise,
        "DELETE FROM hero WHERE id = 2",
        "INSERT INTO hero (id, name, coins) VALUES (3, 'Cy', 5)",
        "INSERT INTO diary (line) VALUES ('a'), ('a'), ('b')",
        "DELETE FROM diary WHERE line = 'a'",
    ] {
        run(&["sql", "game", text]);
    }
    for call in [["pay", "1", "1"], ["enlist", "2", "Bea"], ["pay", "3", "1"]] {
        run(&[&["call", "game"], &call[..]].concat());
    }
    assert_mentions(run(&["history", "game", "hero", "1"]), &format!("sql \"{raise}\" by "));
    server.stop().unwrap();
    for module in [None, Some(greedy::module()), Some(second::module())] {
        let mut lines = Vec::new();
        let report = replay_watched(&lock(dir.path()), (ALL, module, false), |scene| {
            lines.push(scene.version.table_named("diary").unwrap().len());
        });
        assert_faithful(&report, 1, 11);
        assert_eq!(lines[lines.len() - 5..], [4, 2, 2, 2, 2]);
    }
}
