//! INSERT, UPDATE and DELETE as transactions.

use serde_json::json;
use worldkeep_client::Client;
use worldkeep_client::transport::Transport;

use crate::players::{ROUND, accounts, eventually, watch};
use crate::realm::Realm;

#[test]
fn a_write_is_a_logged_transaction_that_subscribers_see() {
    let realm = Realm::market(|_| ());
    let mut client =
        Client::connect(&realm.server.addresses().target(Transport::Quic).unwrap(), "bank", None)
            .unwrap();
    let view = watch(&mut client, "account");
    for (text, changed, txn) in [
        ("UPDATE account SET balance = balance * 2 WHERE id > 0", 2, 3),
        ("DELETE FROM account WHERE id = 9", 0, 3),
        ("DELETE FROM account WHERE id = 1", 1, 4),
        (r#"{"sql": "INSERT INTO account VALUES (7, $1)", "parameters": [5]}"#, 1, 5),
    ] {
        assert_eq!(
            realm.sql("bank", text).ok(),
            json!({ "columns": [], "rows": [], "changed": changed, "txn": txn })
        );
    }
    eventually(|| {
        client.poll(ROUND).unwrap();
        (accounts(&client, view) == [(0, 100), (2, 200), (7, 5)]).then_some(())
    });
    let realm = realm.restart();
    for world in ["bank", "bank?at=5"] {
        assert_eq!(
            realm.rows(world, "SELECT * FROM account ORDER BY id"),
            json!([[0, 100], [2, 200], [7, 5]])
        );
    }
    assert_eq!(
        realm
            .rows("bank", "SELECT cause, detail, inserted, deleted FROM commit_log WHERE txn >= 4"),
        json!([
            ["sql", "DELETE FROM account WHERE id = 1", 0, 1],
            ["sql", "INSERT INTO account VALUES (7, $1)\n-- [5]", 1, 0]
        ])
    );
}

#[test]
fn a_write_that_breaks_a_key_changes_nothing() {
    let realm = Realm::market(|_| ());
    realm.sql("market", "INSERT INTO stall (name, rent) VALUES ('fish', 1), ('figs', 2)").ok();
    for (text, cause) in [
        ("INSERT INTO stall (name, rent) VALUES ('eggs', 3), ('fish', 4)", "fish"),
        ("INSERT INTO stall VALUES (9, 'eggs', 3), (1, 'ale', 4)", "id"),
        ("UPDATE stall SET name = 'same', rent = 0", "same"),
        ("UPDATE stall SET rent = 10 / (rent - 2)", "zero"),
    ] {
        realm.sql("market", text).refused(422, cause);
    }
    realm.sql("market?at=1", "DELETE FROM stall").refused(400, "the past cannot be changed");
    realm.sql("market", "INSERT INTO stall (name, rent) VALUES ('eggs', 3)").ok();
    let expected = json!([[1, "fish", 1], [2, "figs", 2], [3, "eggs", 3]]);
    assert_eq!(realm.rows("market", "SELECT * FROM stall ORDER BY id"), expected);
    assert_eq!(realm.rows("market?at=3", "SELECT * FROM stall ORDER BY id"), expected);
}

#[test]
fn writes_and_calls_at_once_lose_no_update() {
    let realm = Realm::market(|_| ());
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope
                .spawn(|| (0..20).for_each(|_| realm.call("bank/call/transfer", json!([0, 1, 1]))));
            scope.spawn(|| {
                (0..20).for_each(|_| {
                    drop(realm.sql("bank", "UPDATE account SET balance = balance + 10").ok())
                })
            });
        }
    });
    assert_eq!(
        realm.rows("bank", "SELECT balance FROM account ORDER BY id"),
        json!([[460], [540], [500]])
    );
}
