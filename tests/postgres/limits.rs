//! Each bound on a connection, and what a malformed message gets.

use std::time::Duration;

use pgwire::messages::extendedquery::{Bind, Parse};
use pgwire::messages::simplequery::Query;

use crate::keep::{ENDLESS, lines, refused};
use crate::players::{assert_mentions, eventually, wait_until};
use crate::raw::Raw;
use crate::realm::Realm;

#[test]
fn a_message_is_refused_by_its_length_before_its_body_comes() {
    let realm = Realm::keep(|_| ());
    let (at, owner) = (realm.postgres(), realm.server.owner_token());
    let head = |sort: &[u8], length: u32| [sort, &length.to_be_bytes()].concat();
    assert_mentions(Raw::open(at).write(&head(b"", 20_000)).answers(), "limit is 17408");
    assert_mentions(Raw::open(at).start_up("bank").write(&head(b"p", 20_000)).answers(), "17408");
    for (token, message, cause) in [
        (&realm.guest(), head(b"Q", 200_000), "limit is 131072"),
        (&owner, head(b"Q", 2 << 20), "limit is 1572864"),
        (&owner, head(b"B", u32::MAX), "limit is 33554432"),
        (&owner, head(b"Q", 3), "too short"),
        (&owner, head(b"B", 4), "not valid"),
        (&owner, head(b"?", 4), "not valid"),
    ] {
        assert_mentions(Raw::sign_in(at, "bank", token).write(&message).answers(), cause);
    }
    let mut raw = Raw::sign_in(at, "bank", &owner);
    assert_mentions(raw.write(b"Q\0\0\0\x0fSELECT '\xff'\0").answers(), "not UTF-8");
    assert_eq!(raw.send(Query::new("SELECT 1".into())).answers(), "TDCZ");
}

#[test]
fn random_bytes_as_a_parameter_of_any_type_get_an_answer() {
    let realm = Realm::keep(|_| ());
    let mut raw = Raw::sign_in(realm.postgres(), "bank", &realm.guest());
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(seed), 0);
    for oid in [0, 16, 17, 20, 21, 23, 26, 114, 700, 701, 1007, 1082, 1184, 1186, 1700, 2950, 3802]
    {
        raw.send(Parse::new(None, "SELECT $1".into(), vec![oid]));
        assert_eq!(raw.sync(), "1Z");
        for _ in 0..40 {
            let length = random.choice([0, 1, 2, 4, 8, 10, 16]).unwrap();
            let bytes =
                (0..length).map(|_| random.choice([0, 0, 1, b'1', 0x7f, 0x80, 0xff]).unwrap());
            let values = vec![Some(bytes.collect())];
            raw.send(Bind::new(None, None, vec![random.i16(0..2)], values, vec![random.i16(0..2)]));
            let answers = raw.execute("", 0).sync();
            assert!(answers.ends_with('Z') && !answers.contains("bug"), "{oid}: {answers}");
            accepted += usize::from(answers == "2DCZ");
        }
    }
    assert!(accepted > 50, "{accepted}");
}

#[test]
fn statements_portals_and_their_bytes_are_bounded() {
    let realm = Realm::large(|config| config.queries.player_time = Duration::from_secs(60));
    let mut raw = Raw::sign_in(realm.postgres(), "bank", &realm.guest());
    (0..=1024).for_each(|n| _ = raw.parse(&format!("s{n}"), "SHOW jit"));
    let answers = raw.sync();
    assert!(answers.starts_with(&format!("{}E[", "1".repeat(1024))), "{answers}");
    assert_mentions(answers, "limit of 1024 prepared statements");
    assert_mentions(raw.parse("s0", "SHOW jit").sync(), "exists already");
    (0..=64).for_each(|n| _ = raw.bind(&format!("p{n}"), "s0"));
    assert_mentions(raw.sync(), "limit of 64 portals");
    assert_mentions(raw.execute("p0", 0).sync(), "no portal `p0`");

    assert_eq!(raw.send(Query::new("DISCARD ALL".into())).answers(), "CZ");
    let long = format!("SHOW jit -- {}", "x".repeat(100_000));
    (0..90).for_each(|n| _ = raw.parse(&format!("s{n}"), &long));
    assert_mentions(raw.sync(), "past the limit of 8.0 MiB");

    assert_eq!(raw.send(Query::new("DEALLOCATE ALL".into())).answers(), "CZ");
    raw.parse("", &format!("SELECT '{}' FROM account", "x".repeat(500)));
    let answers = raw.bind("a", "").execute("a", 1).bind("b", "").execute("b", 1).sync();
    assert!(answers.starts_with("12Ds2DE[") && answers.contains("8.0 MiB"), "{answers}");
}

#[test]
fn players_cannot_take_every_connection() {
    let realm = Realm::keep(|_| ());
    let (guest, admin) = (realm.guest(), realm.token("admin"));
    let open = |token: &str, count| -> Vec<_> {
        (0..count).map(|_| eventually(|| realm.sign_in("bank", token).ok())).collect()
    };
    let mut players = open(&guest, 96);
    refused(realm.sign_in("bank", &guest), "53300", "of players: the limit is 96");
    let _staff = open(&admin, 32);
    refused(realm.sign_in("bank", &admin), "53300", "the limit is 128");
    players.pop();
    assert_eq!(lines(&mut open(&guest, 1)[0], "SELECT 1"), ["1"]);
}

#[test]
fn an_address_and_an_identity_are_held_to_their_limits() {
    let realm = Realm::keep(|config| {
        config.access.tcp_per_address = "3".parse().unwrap();
        config.access.query_rate = "2/h".parse().unwrap();
    });
    let guest = realm.guest();
    let mut clients = [(); 3].map(|()| eventually(|| realm.sign_in("bank", &guest).ok()));
    refused(realm.sign_in("bank", &guest), "53300", "--tcp-per-address");
    assert_eq!(lines(&mut clients[0], "SELECT 1; SELECT 2"), ["1", "2"]);
    refused(clients[1].batch_execute("SELECT 3"), "53400", "--query-rate");
}

#[test]
fn a_client_that_never_signs_in_or_stops_reading_loses_its_place() {
    let realm = Realm::large(|config| {
        config.access.http_timeout = Duration::from_secs(2);
        config.access.tcp_per_address = "2".parse().unwrap();
    });
    let (at, owner) = (realm.postgres(), realm.server.owner_token());
    let _other = eventually(|| realm.sign_in("bank", &owner).ok());
    assert_mentions(Raw::open(at).write(&[0, 0]).answers(), "signing in took too long");
    let mut stalled = eventually(|| Raw::try_sign_in(at, "bank", &owner));
    stalled.send(Query::new(format!("SELECT '{}' FROM account", "x".repeat(4000))));
    wait_until(|| realm.sign_in("bank", &owner).is_ok());
    assert!(stalled.answers().len() < 10_000);
}

#[test]
fn a_query_ends_with_its_connection() {
    let realm = Realm::large(|config| {
        config.queries.staff_time = Duration::from_secs(600);
        config.access.queries_per_identity = "1".parse().unwrap();
    });
    let token = realm.token("read-only");
    let mut other = realm.sign_in("bank", &token).unwrap();
    let mut raw = Raw::sign_in(realm.postgres(), "bank", &token);
    // Whichever of these comes while the other connection is idle runs for good.
    (0..100).for_each(|_| _ = raw.send(Query::new(ENDLESS.into())));
    wait_until(|| other.batch_execute("SELECT 1").is_err());
    drop(raw);
    wait_until(|| other.batch_execute("SELECT 1").is_ok());
}
