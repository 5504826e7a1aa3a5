//! Each limit by identity, by reducer and by address.
//!
//! Most rates here are by the hour, so that nothing is earned back while a test runs.

use std::time::Instant;

use serde_json::Value;
use worldkeep::limits::REFUSALS_PER_S_MAX;
use worldkeep::server::Refusal;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Event};

use crate::players::*;
use crate::realm::Realm;

const WAVE: &str = "POST /v1/worlds/guild/call/wave";

/// Polls once, and counts the calls that were committed and refused.
fn tally(client: &mut Client, counts: &mut [u32; 2]) {
    for event in client.poll(ROUND).unwrap() {
        counts[0] += u32::from(matches!(event, Event::Committed { .. }));
        counts[1] += u32::from(matches!(event, Event::Failed { .. }));
    }
}

#[test]
fn an_identity_has_one_allowance_however_it_connects() {
    let realm = Realm::with(|access| access.call_rate = "5/h".parse().unwrap());
    let token = realm.guest();
    for _ in 0..4 {
        commit(&mut realm.connect(&token), "wave", ());
    }
    realm.send(WAVE, &token, "").ok();
    let refused = realm.send(WAVE, &token, "");
    refused.refused(429, "the limit is 5/h (--call-rate)");
    let retry_s: u32 = refused.headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((1..=720).contains(&retry_s));
    realm.send(WAVE, &realm.guest(), "").ok();
    let mut service = realm.connect(&realm.token("service"));
    (0..20).for_each(|_| _ = commit(&mut service, "wave", ()));

    let (bulky, long) = (realm.guest(), Value::from(vec!["x".repeat(20_000)]).to_string());
    realm.send("POST /v1/worlds/guild/call/confide", &bulky, &long).ok();
    realm.send(WAVE, &bulky, "").refused(429, "--call-rate");
}

#[test]
fn calls_over_the_rate_wait_and_run_in_order() {
    for transport in [Transport::Quic, Transport::Laminar, Transport::WebSocket] {
        let realm = Realm::with(|access| access.call_rate = "100/100ms".parse().unwrap());
        let (started, mut client) = (Instant::now(), realm.connect_by(transport, "").unwrap());
        let texts: Vec<_> = (0..600).map(|n| (n.to_string(),)).collect();
        texts.iter().for_each(|text| _ = client.call("confide", text).unwrap());
        await_commits(&mut client, texts.len());
        assert!(started.elapsed().as_millis() >= 500, "the rate allows no less");
        let logs = realm.as_owner("GET /v1/worlds/guild/logs", Value::Null).ok();
        let ran = logs.as_array().unwrap().iter().map(|line| line["text"].as_str().unwrap());
        assert!(ran.eq(texts.iter().map(|text| &text.0)));
    }
}

#[test]
fn a_flood_is_left_unread_while_others_play() {
    let realm = Realm::with(|access| access.call_rate = "40/h".parse().unwrap());
    let (token, mut counts) = (realm.guest(), [0; 2]);
    let mut flooders =
        [Transport::Quic, Transport::Laminar].map(|by| realm.connect_by(by, &token).unwrap());
    // This is more than the server would keep for a connection that it went on reading.
    for flooder in &mut flooders {
        let text = ("x".repeat(1000),);
        (0..6000).for_each(|_| _ = flooder.call("confide", &text).unwrap());
    }
    eventually(|| {
        flooders.iter_mut().for_each(|flooder| tally(flooder, &mut counts));
        (counts[0] >= 40).then_some(())
    });
    let mut bystander = realm.connect("");
    for _ in 0..40 {
        commit(&mut bystander, "wave", ());
        flooders.iter_mut().for_each(|flooder| tally(flooder, &mut counts));
    }
    assert_eq!(counts, [40, 0]);
}

#[test]
fn a_reducers_rate_refuses_only_that_reducer_and_not_without_end() {
    let realm = Realm::with(|access| {
        _ = access.reducer_rates.insert("wave".into(), "2/h".parse().unwrap())
    });
    let (started, token) = (Instant::now(), realm.guest());
    let mut client = realm.connect(&token);
    commit(&mut client, "wave", ());
    realm.send(WAVE, &token, "").ok();
    let cause = "calls of `wave`: the limit is 2/h (--reducer-rate)";
    assert_mentions(call(&mut client, "wave", ()).unwrap_err(), cause);
    realm.send(WAVE, &token, "").refused(429, cause);
    commit(&mut client, "confide", (String::new(),));
    commit(&mut realm.connect(""), "wave", ());

    (0..100_000).for_each(|_| _ = client.call("wave", &()).unwrap());
    let mut counts = [0; 2];
    eventually(|| {
        tally(&mut client, &mut counts);
        (counts[1] > REFUSALS_PER_S_MAX + 10).then_some(())
    });
    let most = f64::from(REFUSALS_PER_S_MAX) * (1.0 + started.elapsed().as_secs_f64());
    assert!(counts[0] == 0 && f64::from(counts[1]) <= most, "{counts:?}");
}

#[test]
fn queries_have_their_own_rate_and_a_cap_at_once() {
    let realm = Realm::with(|access| {
        access.query_rate = "3/h".parse().unwrap();
        access.queries_per_identity = "2".parse().unwrap();
    });
    let (gate, token) = (realm.server.gate(), realm.guest());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let sign_in = |token| runtime.block_on(gate.sign_in(token, [127, 0, 0, 1].into())).unwrap();
    let begin = || gate.begin_query(&sign_in(&token));
    let running = [begin().unwrap(), begin().unwrap()];
    assert_mentions(begin().map(drop).unwrap_err(), "--queries-per-identity");
    drop(running);
    drop(begin().unwrap());
    assert!(matches!(begin(), Err(Refusal::Limited { why, .. }) if why.contains("--query-rate")));
    realm.send(WAVE, &token, "").ok();
}

#[test]
fn open_connections_are_capped_by_identity_and_by_address() {
    let realm = Realm::with(|access| {
        access.connections_per_identity = "2".parse().unwrap();
        access.connections_per_address = "4".parse().unwrap();
    });
    let token = realm.guest();
    let (first, _second) = (realm.connect(&token), realm.connect(&token));
    realm.turns_away(&token, "the limit is 2 (--connections-per-identity)");
    let admitted = |token| eventually(|| realm.connect_by(Transport::Quic, token).ok());
    let _others = [admitted(""), admitted("")];
    realm.turns_away("", "the limit is 4 (--connections-per-address)");
    drop(first);
    admitted(&token);
}

#[test]
fn an_address_has_a_rate_for_connections_guests_bad_tokens_and_requests() {
    let two = "2/h".parse().unwrap();
    let realm = Realm::with(|access| access.connect_rate = two);
    realm.connect(&realm.guest());
    realm.turns_away("", "--connect-rate");
    realm.send("GET /health", "", "").refused(429, "--connect-rate");

    let realm = Realm::with(|access| (access.guest_rate, access.bad_token_rate) = (two, two));
    let (token, _) = (realm.guest(), realm.connect(""));
    realm.turns_away("", "--guest-rate");
    realm.send("POST /v1/identity", "", "").refused(429, "--guest-rate");
    realm.whoami("wrong").refused(401, "not one that this server issued");
    realm.turns_away("wrong", "not one that this server issued");
    realm.whoami("wrong").refused(429, "--bad-token-rate");
    realm.turns_away("wrong", "--bad-token-rate");
    realm.connect(&token);

    let realm = Realm::with(|access| access.http_rate = two);
    let token = realm.guest();
    realm.whoami(&token).ok();
    realm.whoami(&token).refused(429, "--http-rate");
    realm.whoami(&realm.server.owner_token()).ok();
}

#[test]
fn the_defaults_hold_each_remote_address_apart_and_spare_loopback() {
    let realm = Realm::with(|access| access.trusted_proxies = vec!["127.0.0.1".parse().unwrap()]);
    let status = |address: &str| realm.send_for(address, "GET /v1/whoami", "wrong").status;
    let tries = (1..2000).find(|host| status(&format!("2001:db8::{host}")) == 429).unwrap();
    assert!(tries > 120, "{tries}");
    assert_eq!(status("2001:db8:1::1"), 401);
    assert!((0..2 * tries).all(|_| status("") == 401));
}
