//! Tokens from an issuer on loopback.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ring::hmac;
use serde_json::{Value, json};
use worldkeep::limits::OIDC_REFETCH_MS;
use worldkeep::server::{AccessConfig, Issuer};
use worldkeep_client::transport::Transport;

use crate::issuer::*;
use crate::players::*;
use crate::realm::{Realm, closing, send};

fn trusting(issuers: &[&LocalIssuer], adjust: impl FnOnce(&mut AccessConfig)) -> Realm {
    Realm::with(|access| {
        let trusted = |issuer: &&LocalIssuer| Issuer {
            url: issuer.url.clone(),
            audiences: vec!["game".into()],
        };
        access.issuers = issuers.iter().map(trusted).collect();
        adjust(access);
    })
}

#[test]
fn each_algorithm_signs_in_the_same_player_over_http_and_udp() {
    let signers = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
        .map(|algorithm| Signer::new(algorithm, algorithm));
    let issuer = LocalIssuer::new(&signers.each_ref());
    let (realm, mut identities) = (trusting(&[&issuer], |_| ()), BTreeSet::new());
    let claims =
        changed(issuer.claims("ada"), &json!({ "aud": ["shop", "game"], "role": "owner" }));
    for signer in &signers {
        let token = signer.token(&claims);
        assert_eq!(realm.whoami(&token).ok()["role"], "player");
        identities.insert(realm.identity(&signer.token_with(&json!({ "kid": null }), &claims)));
        let mut client = realm.connect(&token);
        commit(&mut client, "wave", ());
        assert_eq!(client.token(), Some(&*token), "it must get no token that lasts longer");
        identities.insert(client.identity().unwrap().to_string());
    }
    assert_eq!(identities.len(), 1);
}

#[test]
fn an_identity_follows_the_issuer_and_the_subject_and_not_the_server() {
    let [key, other_key] = [(); 2].map(|()| Signer::new("ES256", "k"));
    let (issuer, other) = (LocalIssuer::new(&[&key]), LocalIssuer::new(&[&other_key]));
    let [realm, elsewhere] = [(); 2].map(|()| trusting(&[&issuer, &other], |_| ()));
    let tokens = [
        key.token(&issuer.claims("ada")),
        key.token(&issuer.claims("bob")),
        other_key.token(&other.claims("ada")),
    ];
    let identities = tokens.each_ref().map(|token| realm.identity(token));
    assert_eq!(identities, tokens.each_ref().map(|token| elsewhere.identity(token)));
    assert_eq!(BTreeSet::from(identities).len(), 3);
    realm.whoami(&other_key.token(&issuer.claims("ada"))).refused(401, "no key of its issuer");
}

#[test]
fn each_flaw_in_a_token_is_refused_by_name() {
    let (key, stranger) = (Signer::new("ES256", "k"), Signer::new("ES256", "k"));
    let (mut rsa, mut cipher) = (Signer::new("PS256", "r"), Signer::new("EdDSA", "e"));
    (rsa.jwk["alg"], cipher.jwk["use"]) = ("RS256".into(), "enc".into());
    let (issuer, untrusted) =
        (LocalIssuer::new(&[&key, &rsa, &cipher]), LocalIssuer::new(&[&stranger]));
    let (realm, good) = (trusting(&[&issuer], |_| ()), issuer.claims("ada"));
    let claiming = |changes| key.token(&changed(good.clone(), &changes));
    let headed = |changes| key.token_with(&changes, &good);
    let unsigned = |token: String| token.rsplit_once('.').unwrap().0.to_owned() + ".";
    let mut mac = Signer::new("ES256", "k");
    let secret = hmac::Key::new(hmac::HMAC_SHA256, key.jwk.to_string().as_bytes());
    mac.sign = Box::new(move |message| hmac::sign(&secret, message).as_ref().into());
    let signature = key.token(&good).rsplit('.').next().unwrap().to_owned();
    let pointing = json!({ "jku": untrusted.url.clone() + KEYS, "jwk": stranger.jwk });
    for (token, cause) in [
        ("a.b.c".into(), "nor a signed JWT"),
        (base64("[".repeat(9000)) + ".e30.", "nor a signed JWT"),
        (claiming(json!({ "pad": "x".repeat(20_000) })), "too long"),
        (unsigned(headed(json!({ "alg": "none" }))), "algorithm"),
        (mac.token_with(&json!({ "alg": "HS256" }), &good), "algorithm"),
        (headed(json!({ "crit": ["b64"] })), "critical"),
        (headed(json!({ "alg": "RS256" })), "no key"),
        (headed(json!({ "kid": "other" })), "no key"),
        (unsigned(key.token(&good)), "no key"),
        (unsigned(claiming(json!({ "sub": "bob" }))) + &signature, "no key"),
        (rsa.token(&good), "no key"),
        (cipher.token(&good), "no key"),
        (stranger.token_with(&pointing, &good), "no key"),
        (stranger.token(&untrusted.claims("ada")), "not one that this server trusts"),
        (claiming(json!({ "aud": ["shop"] })), "another audience"),
        (claiming(json!({ "exp": now_s() - 1.0 })), "expired"),
        (claiming(json!({ "nbf": now_s() + 3000.0 })), "not valid yet"),
        (claiming(json!({ "exp": null })), "lack"),
        (claiming(json!({ "aud": null })), "lack"),
        (claiming(json!({ "sub": "" })), "lack"),
    ] {
        realm.whoami(&token).refused(401, cause);
        realm.turns_away(&token, cause);
    }
    realm.whoami(&claiming(json!({ "nbf": now_s() + 5.0, "exp": 1e300 }))).ok();
    assert_eq!(untrusted.requests(DISCOVERY) + untrusted.requests(KEYS), 0);
}

#[test]
fn a_new_key_is_fetched_on_sight_but_not_for_every_stranger() {
    let [old, new] = ["old", "new"].map(|id| Signer::new("EdDSA", id));
    let issuer = LocalIssuer::new(&[&old]);
    let (started, realm, claims) =
        (Instant::now(), trusting(&[&issuer], |_| ()), issuer.claims("ada"));
    let mut client = realm.connect(&old.token(&claims));
    issuer.offer(&[&old, &new]);
    assert_eq!(realm.identity(&new.token(&claims)), client.identity().unwrap().to_string());
    for id in 0..50 {
        realm
            .whoami(&new.token_with(&json!({ "kid": id.to_string() }), &claims))
            .refused(401, "no key");
    }
    assert!(
        issuer.requests(KEYS) as u64 <= 2 + started.elapsed().as_millis() as u64 / OIDC_REFETCH_MS
    );
    commit(&mut client, "wave", ());
}

#[test]
fn a_withdrawn_key_stops_working_but_an_outage_withdraws_nothing() {
    let [old, new] = ["old", "new"].map(|id| Signer::new("EdDSA", id));
    let issuer = LocalIssuer::new(&[&old, &new]);
    let realm = trusting(&[&issuer], |access| access.issuer_refresh = Duration::from_millis(50));
    let [by_old, by_new] = [&old, &new].map(|key| key.token(&issuer.claims("ada")));
    let (mut leaving, mut staying) = (realm.connect(&by_old), realm.connect(&by_new));
    issuer.serve(KEYS, "500 Oops", "");
    let before = issuer.requests(KEYS);
    wait_until(|| issuer.requests(KEYS) > before + 1);
    realm.whoami(&by_old).ok();
    issuer.offer(&[&new]);
    assert_mentions(closing(&mut leaving), "withdrawn");
    realm.whoami(&by_old).refused(401, "no key");
    commit(&mut staying, "wave", ());
}

#[test]
fn a_stalled_issuer_holds_up_only_the_token_that_needs_it() {
    let [old, new] = ["old", "new"].map(|id| Signer::new("EdDSA", id));
    let issuer = LocalIssuer::new(&[&old]);
    let realm = trusting(&[&issuer], |_| ());
    let [by_old, by_new] = [&old, &new].map(|key| key.token(&issuer.claims("ada")));
    realm.whoami(&by_old).ok();
    let (stall, base) = (issuer.stall.lock().unwrap(), realm.server.addresses().http.clone());
    let waiting = std::thread::spawn(move || send(&base, "GET /v1/whoami", &by_new, "", ""));
    wait_until(|| issuer.requests(DISCOVERY) == 2);
    commit(&mut realm.connect(&by_old), "wave", ());
    realm.whoami(&by_old).ok();
    issuer.offer(&[&old, &new]);
    drop(stall);
    // Had they waited for the fetch, it would have timed out, and this token been refused.
    waiting.join().unwrap().ok();
}

#[test]
fn an_issuer_that_misbehaves_lets_nobody_in() {
    let key = Signer::new("EdDSA", "k");
    let elsewhere = LocalIssuer::new(&[&key]);
    let redirect = format!("302 Found\r\nlocation: {}{KEYS}", elsewhere.url);
    let misnamed = json!({ "issuer": elsewhere.url, "jwks_uri": elsewhere.url.clone() + KEYS });
    let huge = json!({ "keys": [key.jwk], "pad": "x".repeat(1 << 20) });
    for (path, status, body) in [
        (KEYS, &*redirect, Value::Null),
        (KEYS, "200 OK", huge),
        (KEYS, "200 OK", json!([1])),
        (DISCOVERY, "200 OK", misnamed),
    ] {
        let issuer = LocalIssuer::new(&[&key]);
        issuer.serve(path, status, &body.to_string());
        let realm = trusting(&[&issuer], |_| ());
        realm.whoami(&key.token(&issuer.claims("ada"))).refused(503, "cannot be fetched");
        realm.whoami(&realm.guest()).ok();
    }
    assert_eq!(elsewhere.requests(KEYS), 0);
}

#[test]
fn expiry_revocation_and_bans_end_a_players_connection() {
    let key = Signer::new("EdDSA", "k");
    let issuer = LocalIssuer::new(&[&key]);
    let realm = trusting(&[&issuer], |_| ());
    let brief = || key.token(&changed(issuer.claims("ada"), &json!({ "exp": now_s() + 1.0 })));
    let mut client = eventually(|| realm.connect_by(Transport::Laminar, &brief()).ok());
    assert_mentions(closing(&mut client), "expired");

    let token = key.token(&issuer.claims("ada"));
    let (mut client, identity) = (realm.connect(&token), realm.identity(&token));
    realm.as_owner(&format!("DELETE /v1/tokens/{identity}"), Value::Null).ok();
    assert_mentions(closing(&mut client), "revoked");
    realm.whoami(&token).refused(401, "revoked");

    let mut client = realm.connect(&key.token(&issuer.claims("ada")));
    realm.as_owner("POST /v1/bans", json!({ "target": identity })).ok();
    assert_mentions(closing(&mut client), "banned");
    realm.turns_away(&key.token(&issuer.claims("ada")), "banned");
}
