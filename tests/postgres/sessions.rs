//! Both protocols, errors, transaction blocks, settings and cancelling.

use std::time::Duration;

use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::SecretKey;
use postgres::error::ErrorPosition;
use postgres::{IsolationLevel, NoTls};
use worldkeep::server::{PublishOptions, Source};

use crate::keep::{ENDLESS, lines, psql_at, refused};
use crate::players::{assert_mentions, wait_until};
use crate::process::Ended;
use crate::raw::Raw;
use crate::realm::Realm;

const TOTAL: &str = "SELECT sum(balance) FROM account";

#[test]
fn an_error_has_a_code_and_a_place_and_the_session_goes_on() {
    let realm = Realm::keep(|_| ());
    let text = "SELECT 'é'; SELECT version(),\n current_user, balanse FROM account; SELECT 3";
    let ended = realm.psql("bank", &realm.guest(), &[text, "SELECT 4 AS n"]);
    assert_eq!(ended.stdout, "?column?\né\n(1 row)\nn\n4\n(1 row)\n");
    let caret = "LINE 2:  current_user, balanse FROM account; SELECT 3\n                       ^\n";
    assert_mentions(ended.stderr, &format!("did you mean `balance`?\n{caret}"));

    let mut client = realm.owner("bank");
    let error = refused(client.prepare(" SELECT 1 FROM acount"), "42P01", "`account`");
    assert_eq!(error.position(), Some(&ErrorPosition::Original(16)));
    for (text, code, cause) in [
        ("SELECT 1 +", "42601", "expected"),
        ("SELECT 'open", "42601", "string"),
        ("SELECT 1; SELECT 2", "42601", "one statement"),
        ("SELECT nope()", "42883", "nope"),
        ("SELECT 1 / (id - 1) FROM account", "22012", "zero"),
        ("INSERT INTO account VALUES (1, 1)", "23505", "account"),
        ("COPY account TO STDOUT", "0A000", "COPY"),
        ("SET work_mem = 1", "42704", "work_mem"),
        ("SET TIME ZONE 'Asia/Tokyo'", "0A000", "UTC"),
        ("COMMIT AND CHAIN", "42601", "and"),
        ("DEALLOCATE nothing", "26000", "nothing"),
    ] {
        refused(client.execute(text, &[]), code, cause);
    }
    assert_eq!(lines(&mut client, TOTAL), ["300"]);
}

#[test]
fn what_drivers_send_on_their_own_is_answered() {
    let realm = Realm::keep(|_| ());
    let mut client = realm.sign_in("bank", &realm.guest()).unwrap();
    for (text, wanted) in [
        ("; -- nothing", &[][..]),
        (
            "SET extra_float_digits = 3; SET client_encoding TO 'utf-8'; SET DateStyle = ISO, MDY",
            &[],
        ),
        ("SET application_name = 'it''s'; SELECT current_setting('application_name')", &["it's"]),
        ("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL", &[""]),
        ("SHOW application_name; SHOW TRANSACTION ISOLATION LEVEL", &["", "read committed"]),
        ("DEALLOCATE ALL; DISCARD ALL", &[]),
        ("SELECT current_database(), current_schema, current_user", &["bank|public|player"]),
        ("SELECT 'version()' AS current_user", &["version()"]),
    ] {
        assert_eq!(lines(&mut client, text), wanted, "{text}");
    }
    let row = client.query_one("select pg_catalog.version()", &[]).unwrap();
    assert!(row.get::<_, &str>("version").starts_with("PostgreSQL 14.0 (Worldkeep "));
    assert_eq!(client.query_one("SHOW timezone", &[]).unwrap().get::<_, &str>("TimeZone"), "UTC");
}

#[test]
fn no_write_runs_where_a_client_could_expect_to_undo_it() {
    let realm = Realm::keep(|_| ());
    let (mut client, wipe) = (realm.owner("bank"), "DELETE FROM account");
    let mut block = client.transaction().unwrap();
    refused(block.execute(wipe, &[]), "25001", "commits by itself");
    refused(block.execute(TOTAL, &[]), "25P02", "ROLLBACK");
    block.rollback().unwrap();
    for script in [format!("BEGIN; {wipe}; COMMIT"), format!("/* first */ {wipe}; SELECT 1 / 0")] {
        refused(client.batch_execute(&script), "0A000", "nothing was run");
    }
    let serializable = client.build_transaction().isolation_level(IsolationLevel::Serializable);
    refused(serializable.start(), "0A000", "READ COMMITTED");
    client.batch_execute("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY").unwrap();
    refused(client.batch_execute(wipe), "25006", "read-only");
    assert_eq!(lines(&mut client, TOTAL), ["300"]);

    let mut raw = Raw::sign_in(realm.postgres(), "bank", &realm.server.owner_token());
    raw.parse("", "INSERT INTO account VALUES (3, 1)");
    for _ in 0..3 {
        raw.bind("", "").execute("", 0);
    }
    let answers = raw.sync();
    assert!(
        answers.starts_with("12C2E[") && answers.ends_with("stay committed: 1.  ]Z"),
        "{answers}"
    );
    assert_eq!(lines(&mut client, TOTAL), ["301"]);
}

#[test]
fn the_past_is_a_setting_that_blocks_and_savepoints_undo() {
    let realm = Realm::keep(|_| ());
    let mut client = realm.owner("bank");
    client.batch_execute("UPDATE account SET balance = 1").unwrap();
    for (before, total) in [
        ("SET worldkeep.at = '2'", "300"),
        ("RESET worldkeep.at", "3"),
        ("BEGIN; SET LOCAL worldkeep.at = 2", "300"),
        ("COMMIT", "3"),
        ("BEGIN; SET worldkeep.at = 2; ROLLBACK", "3"),
        ("BEGIN; SET worldkeep.at = 2; SAVEPOINT a; RESET ALL; ROLLBACK TO a; COMMIT", "300"),
    ] {
        assert_eq!(lines(&mut client, &format!("{before}; {TOTAL}")), [total], "{before}");
    }
    refused(client.batch_execute("DELETE FROM account"), "22023", "past cannot be changed");
    refused(client.batch_execute("SET worldkeep.at = 'then'"), "22023", "not a transaction");
    let mut psql = psql_at(realm.postgres(), "bank", &realm.token("admin"), &[TOTAL]);
    let ended = Ended::of(psql.env("PGOPTIONS", "-c worldkeep.at=2"));
    assert_eq!(ended.stdout, "sum\n300\n(1 row)\n");
}

#[test]
fn a_portal_gives_its_rows_in_parts_from_one_version() {
    let realm = Realm::keep(|_| ());
    let mut client = realm.owner("bank");
    let mut block = client.transaction().unwrap();
    let portal = block.bind("SELECT id FROM account WHERE id >= $1 ORDER BY id", &[&0i64]).unwrap();
    for wanted in [&[0, 1][..], &[2], &[]] {
        let rows = block.query_portal(&portal, 2).unwrap();
        assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i64>>(), wanted);
        realm.owner("bank").batch_execute("DELETE FROM account").unwrap();
    }
}

#[test]
fn a_prepared_statement_follows_a_publish_unless_its_columns_change() {
    let realm = Realm::keep(|_| ());
    realm.server.publish("game", "first").unwrap();
    let mut client = realm.owner("game");
    client.batch_execute("INSERT INTO purse VALUES (1, 5, 'mine')").unwrap();
    let [note, all, coins] = ["note", "*", "coins"]
        .map(|it| client.prepare(&format!("SELECT {it} FROM purse")).unwrap());
    realm.server.publish_with("game", Source::Linked("second"), PublishOptions::default()).unwrap();
    assert_eq!(client.query_one(&note, &[]).unwrap().get::<_, &str>(0), "mine");
    refused(client.query(&all, &[]), "0A000", "cached plan must not change result type");
    refused(client.query(&coins, &[]), "42703", "coins");
}

#[test]
fn a_query_stops_when_cancelled_with_its_key_or_timed_out() {
    let realm = Realm::large(|config| config.queries.staff_time = Duration::from_secs(600));
    let mut client = realm.owner("bank");
    let (token, process) = (client.cancel_token(), lines(&mut client, "SELECT pg_backend_pid()"));
    std::thread::scope(|scope| {
        let running = scope.spawn(|| refused(client.batch_execute(ENDLESS), "57014", "cancelled"));
        wait_until(|| token.cancel_query(NoTls).is_ok() && running.is_finished());
    });
    client.batch_execute("SET statement_timeout = '300ms'").unwrap();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| refused(client.batch_execute(ENDLESS), "57014", "time limit"));
        let wrong = || CancelRequest::new(process[0].parse().unwrap(), SecretKey::I32(0));
        wait_until(|| {
            assert_eq!(Raw::open(realm.postgres()).send(wrong()).answers(), "");
            running.is_finished()
        });
    });
    assert_eq!(lines(&mut client, &format!("RESET ALL; {TOTAL}")), ["1000000"]);
}
