//! The commit log as tables.

use serde_json::json;

use crate::realm::Realm;

#[test]
fn gold_traded_per_hour_is_one_query() {
    let realm = Realm::market(|_| ());
    let guest = realm.guest();
    for amount in [5, 500, 7] {
        realm.send(
            "POST /v1/worlds/bank/call/transfer",
            &guest,
            &json!([0, 1, amount]).to_string(),
        );
    }
    let hours = realm.rows(
        "bank",
        "SELECT date_trunc('hour', time), sum(args.amount) FROM calls.transfer GROUP BY 1",
    );
    assert_eq!(
        hours.as_array().unwrap().iter().map(|row| row[1].as_i64().unwrap()).sum::<i64>(),
        12
    );
    let changes = json!({ "account": [
        { "old": { "id": 0, "balance": 100 }, "new": { "id": 0, "balance": 95 } },
        { "old": { "id": 1, "balance": 100 }, "new": { "id": 1, "balance": 105 } },
    ] });
    assert_eq!(
        realm.rows(
            "bank",
            "SELECT caller, reducer, arguments, updated, changes FROM commit_log WHERE txn = 3"
        ),
        json!([[
            realm.identity(&guest),
            "transfer",
            r#"{"amount":5,"from":0,"to":1}"#,
            2,
            changes.to_string()
        ]])
    );
    assert_eq!(
        realm.rows("bank", "SELECT txn, cause, detail, inserted FROM commit_log WHERE txn < 3"),
        json!([[1, "publish", "bank", null], [2, "call", null, 3]])
    );
    assert_eq!(
        realm.rows(
            "bank",
            "SELECT txn, kind, new.balance - old.balance FROM changes.account WHERE new.id = 1"
        ),
        json!([[2, "insert", null], [3, "update", 5], [4, "update", 7]])
    );
    assert_eq!(realm.rows("bank?at=3", "SELECT max(txn) FROM commit_log"), json!([[3]]));
}

#[test]
fn bounds_on_txn_and_time_leave_out_nothing_that_matches() {
    let realm = Realm::market(|_| ());
    for round in 0..12 {
        realm.call("bank/call/transfer", json!([0, 1, 1]));
        (round % 5 == 0).then(|| realm.server.world("bank").unwrap().save().unwrap());
    }
    let time = realm.rows("bank", "SELECT time FROM commit_log WHERE txn = 9")[0][0].take();
    for (condition, first, last) in [
        ("txn >= 8".into(), 8, 14),
        ("txn > 8 AND txn < 12".into(), 9, 11),
        ("txn BETWEEN -5 AND 4".into(), 1, 4),
        (format!("time >= {time}"), 9, 14),
        (format!("time < {time} AND time > '2001-01-01'"), 1, 8),
    ] {
        let text = format!("SELECT min(txn), max(txn), count(*) FROM commit_log WHERE {condition}");
        assert_eq!(
            realm.rows("bank", &text),
            json!([[first, last, last - first + 1]]),
            "{condition}"
        );
    }
    assert_eq!(realm.rows("bank", "SELECT txn FROM commit_log WHERE txn > 99"), json!([]));
    assert_eq!(realm.rows("bank", "SELECT txn FROM commit_log LIMIT 1"), json!([[1]]));
}

#[test]
fn calls_and_rows_from_before_a_publish_take_the_present_types() {
    let realm = Realm::market(|_| ());
    realm.server.publish("game", "first").unwrap();
    realm.call("game/call/earn", json!([1, 10]));
    realm.server.publish("game", "second").unwrap();
    realm.call("game/call/earn", json!([1, 5, 2]));
    assert_eq!(
        realm.rows("game", "SELECT txn, args.coins, args.tax FROM calls.earn"),
        json!([[2, 10, null], [4, 5, 2]])
    );
    assert_eq!(
        realm.rows("game", "SELECT txn, new.gold FROM changes.purse"),
        json!([[2, 10], [4, 13]])
    );
}
