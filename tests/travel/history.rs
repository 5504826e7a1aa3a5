//! `worldkeep history`.

use std::cell::Cell;
use std::path::Path;

use serde_json::{Value, json};
use worldkeep::ops::travel::{Question, RowName, history};
use worldkeep_schema::Data;

use crate::annals::{ALL, Annals, CALLER, contents, lock, offline, serve};
use crate::players::assert_mentions;
use crate::process::{Ended, worldkeep};

#[track_caller]
fn ask(dir: &Path, line: &str) -> Value {
    let ended = offline(dir, format!("history game --json {line}").trim_end());
    assert_eq!(ended.code, Some(0), "{ended:?}");
    ended.json()
}

fn column(answer: &Value, name: &str) -> Value {
    answer["transactions"].as_array().unwrap().iter().map(|told| told[name].clone()).collect()
}

#[test]
fn a_row_is_followed_through_deletes_sweeps_publishes_and_rewinds() {
    let mut annals = Annals::new();
    (1..60).for_each(|id| _ = annals.enlist(id + 10, &format!("extra {id}")));
    let born = annals.enlist(3, "Ada");
    let paid = annals.call("pay", (3u32, 5u32));
    annals.call("pay", (11u32, 5u32));
    let swept = annals.call("double", ());
    let gone = annals.call("dismiss", 3u32);
    let back = annals.enlist(3, "Bea");
    let migrated = annals.publish("second");
    let paid_again = annals.call("pay", (3u64, 1u64 << 40));
    let dir = annals.close();
    let dir = dir.path();
    let (files, before_rewind) = (contents(dir), ask(dir, "champion 3"));
    assert_eq!(contents(dir), files);
    let txns = [born, paid, swept, gone, back, migrated, paid_again];
    assert_eq!(column(&before_rewind, "txn"), json!(txns));
    assert_eq!(
        column(&before_rewind, "change"),
        json!(["insert", "update", "update", "delete", "insert", "update", "update"])
    );
    let told = &before_rewind["transactions"];
    assert_eq!(
        told[1],
        json!({
            "txn": paid, "time": "2026-01-01T00:01:02Z", "cause": "call", "caller": CALLER.to_string(),
            "reducer": "pay", "arguments": { "id": 3, "coins": 5 }, "table": "hero", "change": "update",
            "fields": [{ "field": "coins", "before": 10, "after": 15 }],
            "before": { "id": 3, "name": "Ada", "coins": 10 },
            "after": { "id": 3, "name": "Ada", "coins": 15 },
        })
    );
    assert_eq!(told[2]["fields"], json!([{ "field": "coins", "before": 15, "after": 30 }]));
    assert_eq!([&told[5]["module"], &told[5]["renamed_from"]], ["second", "hero"]);
    assert!(told[5]["fields"][0]["after"].as_u64().unwrap() > 0, "the migration gave it a rank");
    assert_eq!(
        told[5]["fields"][2],
        json!({ "field": "gold", "renamed_from": "coins", "before": 10, "after": 10 })
    );
    assert_eq!(before_rewind["row"]["gold"], (1u64 << 40) + 10);
    assert_eq!(ask(dir, "hero 3"), before_rewind, "a former name will do");

    assert_eq!(offline(dir, &format!("rewind game --to {paid}")).code, Some(0));
    let after_rewind = ask(dir, "hero 3 --limit 2");
    assert_eq!(column(&after_rewind, "txn"), json!([paid_again, paid_again + 1]));
    assert_eq!(after_rewind["transactions"][1]["reason"], format!("rewind to transaction {paid}"));
    assert_eq!(
        [&after_rewind["row"], &after_rewind["more"]],
        [&told[1]["after"], &json!("earlier")]
    );
    let middle = ask(dir, &format!("champion 3 --from {swept} --to {migrated}"));
    assert_eq!(column(&middle, "txn"), json!(txns[2..6]));
    let first_two = ask(dir, "hero 3 --from 2026-01-01T00:01:02Z --limit 2");
    assert_eq!(
        [column(&first_two, "txn"), first_two["more"].clone()],
        [json!([paid, swept]), json!("later")]
    );
}

#[test]
fn keys_may_be_composite_or_another_unique_index() {
    let mut annals = Annals::new();
    annals.call("befriend", (-4, "7".to_owned()));
    let bonded = annals.call("befriend", (-4, "007".to_owned()));
    annals.enlist(1, "Ada");
    let took = annals.call("rename", (1u32, "Queen".to_owned()));
    let gave_up = annals.call("rename", (1u32, "Ada".to_owned()));
    let heir = annals.enlist(2, "Queen");
    let migrated = annals.publish("second");
    let rolled_back = annals.publish("first");
    let dir = annals.close();
    let bond = ask(dir.path(), "bond -4 007");
    assert_eq!(column(&bond, "txn"), json!([bonded, migrated]));
    assert_eq!(column(&bond, "change"), json!(["insert", "delete"]));
    for line in ["hero Queen --by name", "champion Queen --by title"] {
        let queens = ask(dir.path(), line);
        assert_eq!(column(&queens, "txn"), json!([took, gave_up, heir, migrated, rolled_back]));
        let renamed = |from, to| json!([{ "field": "name", "before": from, "after": to }]);
        assert_eq!(column(&queens, "fields")[0], renamed("Ada", "Queen"));
        assert_eq!(column(&queens, "fields")[1], renamed("Queen", "Ada"));
    }
}

#[test]
fn with_no_table_the_newest_transactions_are_listed_and_the_server_gives_the_same() {
    let mut annals = Annals::new();
    annals.run((1..=50u32).map(|id| ("enlist", (id, format!("{id} &key=?/")).to_bytes())));
    let last = annals.call("double", ());
    let dir = annals.close();
    let dir = dir.path();
    let newest = ask(dir, "");
    assert_eq!(column(&newest, "txn"), json!(Vec::from_iter(last - 19..=last)));
    assert_eq!(newest["more"], "earlier");
    assert_eq!(newest["kept_from"], json!({ "txn": 1, "time": "2026-01-01T00:00:01Z" }));
    assert_eq!(
        newest["transactions"][19]["changes"],
        json!([{ "table": "hero", "inserted": 0, "updated": 50, "deleted": 0 }])
    );
    let oldest = ask(dir, "--to 2");
    assert_eq!(
        [column(&oldest, "cause"), oldest["more"].clone()],
        [json!(["publish", "call"]), json!(null)]
    );
    assert_eq!(column(&ask(dir, "--from 30 --limit 2"), "txn"), json!([30, 31]));

    let row = ask(dir, "hero 9");
    assert_eq!(offline(dir, "fork game copy --at 40").code, Some(0));
    let server = serve(dir);
    let online = |args: &[&str]| {
        let mut command = worldkeep(dir, args);
        command.args([
            "--json",
            "--server",
            &server.addresses().http,
            "--token",
            &server.owner_token(),
        ]);
        Ended::of(&mut command).json()
    };
    assert_eq!(online(&["history", "game"]), newest);
    assert_eq!(online(&["history", "game", "hero", "9 &key=?/", "--by", "name"]), row);
    assert_mentions(&online(&["history", "game", "hero", "x"])["error"], "expected u32");
    let copy = online(&["history", "copy", "--from", "1"]);
    assert_eq!(
        [column(&copy, "cause"), copy["kept_from"]["txn"].clone()],
        [json!(["load"]), json!(41)]
    );
    assert_mentions(
        &online(&["history", "copy", "--to", "5"])["error"],
        "starts at transaction 41",
    );
}

#[test]
fn text_is_safe_for_a_terminal_and_mistakes_are_named() {
    let mut annals = Annals::new();
    annals.enlist(1, "\u{1b}[2J\u{9b}\n9  fake\u{202e}");
    annals.call("pay", (1u32, 2u32));
    let dir = annals.close();
    let text = offline(dir.path(), "history game hero 1").stdout;
    assert!(text.is_ascii() && !text.contains('\u{1b}') && text.lines().count() == 5, "{text}");
    let paid = format!("3  2026-01-01T00:00:03.000000Z  pay(coins: 2, id: 1) by {CALLER}");
    assert_mentions(
        &text,
        &format!("{paid}\n    coins: 10 -> 12\nhistory is kept from transaction 1"),
    );
    assert_mentions(
        offline(dir.path(), "history game").stdout,
        &format!("{paid}  [hero: 1 updated]"),
    );
    assert_mentions(offline(dir.path(), "history game hero 2").stdout, "no row has had this key");
    for (line, cause) in [
        ("heroes 1", "there is no table `heroes`"),
        ("hero", "the key of `hero` is (id: u32)"),
        ("bond 1", "(side: i32, with: string)"),
        ("hero -1", "expected u32"),
        ("hero 1 --by coins", "has no unique key `coins`; it has: id, name"),
        ("diary 1", "has no primary key"),
        ("mood 1", "is not durable"),
        ("--limit 0", "the limit must be 1 to"),
        ("--from 3 --to 2", "is after"),
        ("--to 9", "the latest is 3"),
    ] {
        let ended = offline(dir.path(), &format!("history game {line}"));
        assert_eq!(ended.code, Some(1), "{line}: {ended:?}");
        assert_mentions(ended.stderr, cause);
    }
}

#[test]
fn an_answer_that_runs_out_of_time_or_room_says_so() {
    let mut annals = Annals::new();
    annals.enlist(1, "Ada");
    annals.run(vec![("pay", (1u32, 1u32).to_bytes()); 300]);
    annals.enlist(2, &"x".repeat(200_000));
    annals.run(vec![("pay", (2u32, 1u32).to_bytes()); 40]);
    let dir = annals.close();
    let (data, asked) = (lock(dir.path()), Cell::new(0));
    let question = |key: &str| {
        let row = RowName { table: "hero".into(), key: vec![key.into()], by: None };
        Question { row: Some(row), span: ALL, limit: 1000 }
    };
    let past = data.world("game").unwrap().past();
    let answer = history(&past, &question("1"), &|| asked.replace(asked.get() + 1) < 2).unwrap();
    let stopped_at = answer["stopped_at"].as_u64().unwrap();
    assert!(stopped_at < 300);
    assert_eq!(column(&answer, "txn"), json!(Vec::from_iter(2..stopped_at)));
    let answer = history(&past, &question("2"), &|| true).unwrap();
    assert_eq!(
        (answer["transactions"].as_array().unwrap().len(), &answer["more"]),
        (20, &json!("earlier"))
    );
}
