//! Queries over HTTP, now and in the past.

use std::time::Duration;

use serde_json::json;

use crate::players::eventually;
use crate::realm::Realm;

const ENDLESS: &str =
    "SELECT count(*) FROM account a, account b, account c WHERE a.id + b.id < c.balance";

#[test]
fn a_query_gives_columns_and_rows_and_takes_parameters_by_place_or_name() {
    let realm = Realm::market(|_| ());
    let answer = realm.sql_as(
        &realm.guest(),
        "bank",
        "\u{feff}SELECT id, balance AS b FROM account WHERE id > 0 ORDER BY id;\r\n",
    );
    assert_eq!(answer.headers["worldkeep-txn"], "2");
    assert_eq!(answer.ok(), json!({ "columns": ["id", "b"], "rows": [[1, 100], [2, 100]] }));
    for (sql, parameters) in [
        ("SELECT id FROM account WHERE id = $1", json!(["2"])),
        ("SELECT id FROM account WHERE id = :who", json!({ "who": 2 })),
    ] {
        assert_eq!(
            realm.rows("bank", &json!({ "sql": sql, "parameters": parameters }).to_string()),
            json!([[2]])
        );
    }
    let text =
        json!({ "sql": "SELECT $1", "parameters": ["'; DELETE FROM account; --"] }).to_string();
    assert_eq!(realm.rows("bank", &text), json!([["'; DELETE FROM account; --"]]));
}

#[test]
fn a_refusal_names_its_cause() {
    let realm = Realm::market(|_| ());
    for (world, text, status, cause) in [
        ("bank", "SELECT balanse FROM account", 400, "SELECT balanse FROM account\n         ^"),
        ("bank", "SELECT balanse FROM account", 400, "`balance`"),
        ("bank", "SELECT 1 UNION SELECT 2", 400, "UNION"),
        ("bank", "DELETE FROM account; SELECT 1", 400, "statement"),
        ("bank", "SELECT 1 / (id - 1) FROM account", 422, "zero"),
        ("bank", r#"{"text": "SELECT 1"}"#, 400, "\"sql\""),
        ("bank", r#"{"sql": "SELECT :a", "parameters": {}}"#, 400, "`a` has no value"),
        ("bank?at=yesterday", "SELECT 1", 400, "not a transaction number"),
        ("bank?at=9", "SELECT 1", 404, "the latest is 2"),
        ("bank", &format!("SELECT 1 AS {}", "n".repeat(300)), 400, "256 bytes"),
        (
            "bank",
            &json!({ "sql": "SELECT 1", "parameters": vec![json!({}); 70_000] }).to_string(),
            400,
            "objects",
        ),
        (
            "bank",
            "UPDATE account SET balance = (SELECT count(*) FROM commit_log)",
            400,
            "cannot read the commit log",
        ),
        ("nowhere", "SELECT 1", 404, "no world"),
    ] {
        realm.sql(world, text).refused(status, cause);
    }
    assert_eq!(realm.rows("bank", "SELECT count(*) FROM account"), json!([[3]]));
}

#[test]
fn the_past_is_read_by_transaction_or_by_time() {
    let realm = Realm::market(|_| ());
    (1..=3).for_each(|amount| realm.call("bank/call/transfer", json!([0, 1, amount])));
    let balance_at =
        |at: &str| realm.rows(&format!("bank?at={at}"), "SELECT balance FROM account WHERE id = 0");
    assert_eq!(
        ["1", "2", "3", "4", "latest"].map(balance_at),
        [json!([]), json!([[100]]), json!([[99]]), json!([[97]]), json!([[94]])]
    );
    let micros =
        realm.rows("bank", "SELECT time FROM commit_log WHERE txn = 4")[0][0].as_i64().unwrap();
    let time = |micros| worldkeep::history::format_time(worldkeep_schema::Timestamp(micros));
    assert_eq!(
        [micros - 1, micros].map(|micros| balance_at(&time(micros))),
        [json!([[99]]), json!([[97]])]
    );
}

#[test]
fn players_and_services_see_neither_the_past_nor_the_log() {
    let realm = Realm::market(|_| ());
    realm.call("guild/call/confide", json!(["the password"]));
    for token in [realm.guest(), realm.token("service")] {
        realm.sql_as(&token, "guild?at=1", "SELECT 1").refused(403, "the past");
        for table in ["commit_log", "calls.confide", "changes.secret", "commit_lg"] {
            let answer = realm.sql_as(&token, "guild", &format!("SELECT * FROM {table}"));
            answer.refused(400, "table");
            assert!(!answer.body.to_string().contains("did you mean `commit_log`"), "{answer:?}");
        }
    }
    realm.sql_as(&realm.guest(), "guild", "SELECT * FROM secret").refused(400, "secret");
    let seen = realm
        .sql_as(&realm.token("read-only"), "guild", "SELECT args.text FROM calls.confide")
        .ok();
    assert_eq!(seen["rows"], json!([["the password"]]));
}

#[test]
fn a_players_query_ends_at_its_limits() {
    let realm = Realm::market(|config| {
        config.queries.player_time = Duration::from_millis(50);
        config.queries.player_memory_bytes = 1 << 16;
    });
    realm.sql("bank", "DELETE FROM account").ok();
    realm.call("bank/call/seed", json!([20_000, 1]));
    let guest = realm.guest();
    realm.sql_as(&guest, "bank", ENDLESS).refused(422, "time limit");
    // On a busy machine the time can run out first.
    eventually(|| {
        realm
            .sql_as(&guest, "bank", "SELECT * FROM account")
            .body
            .to_string()
            .contains("64.0 KiB")
            .then_some(())
    });
    assert_eq!(realm.rows("bank", "SELECT * FROM account").as_array().unwrap().len(), 20_000);
}

#[test]
fn a_result_is_measured_as_the_json_that_it_becomes() {
    let realm = Realm::market(|config| {
        (config.queries.player_time, config.queries.player_memory_bytes) =
            (Duration::from_secs(60), 1 << 16);
    });
    let thrice = |text: &str| format!("SELECT '{}' FROM account", text.repeat(10_000));
    realm.sql_as(&realm.guest(), "bank", &thrice("a")).ok();
    realm.sql_as(&realm.guest(), "bank", &thrice("\u{1}")).refused(400, "64.0 KiB");
}

#[test]
fn a_query_holds_up_neither_commits_nor_staff_and_ends_when_its_caller_leaves() {
    use std::io::Write;

    let realm = Realm::market(|config| {
        config.queries.player_time = Duration::from_secs(3600);
        config.access.queries_per_identity = "1".parse().unwrap();
    });
    realm.sql("bank", "DELETE FROM account").ok();
    realm.call("bank/call/seed", json!([20_000, 1]));
    let (guest, length) = (realm.guest(), ENDLESS.len());
    let is_refused = || realm.sql_as(&guest, "bank", "SELECT 1").status == 429;
    // The probe can take the one place first, so the endless query is sent until it has it.
    let socket = eventually(|| {
        let mut socket = std::net::TcpStream::connect(realm.server.addresses().quic).unwrap();
        let head = format!(
            "POST /v1/worlds/bank/sql HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {guest}"
        );
        write!(socket, "{head}\r\nContent-Length: {length}\r\n\r\n{ENDLESS}").unwrap();
        realm.call("bank/call/transfer", json!([0, 0, 1]));
        is_refused().then_some(socket)
    });
    realm.call("bank/call/transfer", json!([0, 1, 1]));
    assert_eq!(realm.rows("bank", "SELECT max(balance) FROM account"), json!([[2]]));
    assert!(is_refused());
    drop(socket);
    eventually(|| (!is_refused()).then_some(()));
}
