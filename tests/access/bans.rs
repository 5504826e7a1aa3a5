//! Bans of identities and of addresses.

use serde_json::{Value, json};
use worldkeep_client::transport::Transport;

use crate::players::*;
use crate::realm::{Realm, closing};

#[test]
fn a_banned_identity_is_told_why_until_the_ban_is_lifted() {
    let realm = Realm::new();
    let (cheat, admin) = (realm.guest(), realm.token("admin"));
    let (identity, mut bystander) = (realm.identity(&cheat), realm.connect(""));
    let mut clients = [Transport::Quic, Transport::Laminar, Transport::WebSocket]
        .map(|by| realm.connect_by(by, &cheat).unwrap());
    realm.run(&admin, &format!("ban {identity} --reason speed-hack --expires 7d"));
    for client in &mut clients {
        let why = closing(client);
        assert!(why.contains("identity is banned until 2") && why.ends_with("speed-hack"), "{why}");
    }
    realm.whoami(&cheat).refused(403, "speed-hack");
    realm.turns_away(&cheat, "speed-hack");
    commit(&mut bystander, "wave", ());
    let listed = realm.run(&admin, "bans --json").json();
    assert_eq!(
        (&listed[0]["target"], &listed[0]["by"]),
        (&json!(identity), &json!(realm.identity(&admin)))
    );
    realm.run(&admin, &format!("unban {identity}"));
    commit(&mut realm.connect(&cheat), "wave", ());
}

#[test]
fn a_banned_range_keeps_out_all_but_the_owner() {
    let realm = Realm::new();
    let (owner, admin, guest) = (realm.server.owner_token(), realm.token("admin"), realm.guest());
    let (mut boss, mut player) = (realm.connect(&owner), realm.connect(&guest));
    realm.as_owner("POST /v1/bans", json!({ "target": "127.0.1.0/24" })).ok();
    commit(&mut player, "wave", ());
    realm.send("POST /v1/bans", &admin, r#"{"target": "127.0.0.9/8"}"#).ok();
    assert_mentions(closing(&mut player), "address is banned");
    realm.turns_away("", "address is banned");
    realm.send("POST /v1/identity", "", "").refused(403, "address is banned");
    realm.whoami(&admin).refused(403, "address is banned");
    commit(&mut boss, "wave", ());
    commit(&mut realm.connect(&owner), "wave", ());
    assert_eq!(realm.run(&owner, "unban 127.0.0.0/8").stdout, "the ban of 127.0.0.0/8 is lifted\n");
    realm.whoami(&guest).ok();
}

#[test]
fn a_ban_ends_by_itself() {
    let realm = Realm::new();
    let guest = realm.guest();
    let ban = json!({ "target": realm.identity(&guest), "expires": "300ms" });
    let end = realm.as_owner("POST /v1/bans", ban).ok()["expires"].as_i64().unwrap();
    wait_until(|| realm.whoami(&guest).status == 200);
    assert!(jiff::Timestamp::now().as_microsecond() >= end);
    assert_eq!(realm.as_owner("GET /v1/bans", Value::Null).ok(), json!([]));
}

#[test]
fn only_the_owner_bans_an_identity_that_has_a_role() {
    let realm = Realm::new();
    let (admin, service) = (realm.token("admin"), realm.token("service"));
    let identity = realm.identity(&service);
    let ban = json!({ "target": identity });
    realm.send("POST /v1/bans", &admin, &ban.to_string()).refused(403, "only the owner");
    realm.as_owner("POST /v1/bans", ban).ok();
    realm.send(&format!("DELETE /v1/bans/{identity}"), &admin, "").refused(403, "only the owner");
    realm.whoami(&service).refused(403, "banned");
}

#[test]
fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    for is_trusted in [false, true] {
        let proxy = if is_trusted { "127.0.0.1" } else { "127.0.0.2" };
        let realm = Realm::with(|access| access.trusted_proxies = vec![proxy.parse().unwrap()]);
        realm.as_owner("POST /v1/bans", json!({ "target": "192.0.2.0/24" })).ok();
        for (hops, status) in [
            ("192.0.2.7", 403),
            ("192.0.2.7:4000, 127.0.0.1", 403),
            ("198.51.100.1, 192.0.2.7", 403),
            ("192.0.2.7, 198.51.100.1", 200),
            ("nobody", 400),
        ] {
            let answer = realm.send_for(hops, "POST /v1/identity", "");
            assert_eq!(answer.status, if is_trusted { status } else { 200 }, "{hops}");
        }
    }
}
