//! Making, expiring, revoking and rotating tokens, and the file that keeps them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use worldkeep::server::Server;

use crate::players::*;
use crate::process::{Process, owner_token};
use crate::realm::{Realm, closing, config, send, text};

#[test]
fn revoking_closes_that_tokens_connections_and_no_others() {
    let realm = Realm::new();
    let mut bystander = realm.connect("");
    for token in
        [realm.guest(), realm.token("player"), realm.token("service"), realm.token("owner")]
    {
        let (mut idle, mut busy) = (realm.connect(&token), realm.connect(&token));
        let (gate, here) = (realm.server.gate(), [127, 0, 0, 1].into());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let mut pass = runtime.block_on(gate.sign_in(&token, here)).unwrap();
        assert_eq!(gate.check(&mut pass), Ok(()));

        realm.as_owner(&format!("DELETE /v1/tokens/{}", pass.caller().identity), Value::Null).ok();
        busy.call("confide", &("too late".to_owned(),)).unwrap();
        assert_mentions(closing(&mut busy), "revoked");
        assert_mentions(closing(&mut idle), "revoked");
        assert_mentions(gate.check(&mut pass).unwrap_err(), "revoked");
        realm.whoami(&token).refused(401, "revoked");
        realm.turns_away(&token, "revoked");
        commit(&mut bystander, "wave", ());
    }
    assert_eq!(realm.as_owner("GET /v1/worlds/guild", Value::Null).ok()["rows"]["secret"], 0);
}

#[test]
fn a_token_that_expires_takes_its_connection_with_it() {
    let realm = Realm::new();
    // On a busy machine a token may expire before it has been used.
    let (token, mut client) = eventually(|| {
        let made = realm.as_owner("POST /v1/tokens", json!({ "role": "admin", "expires": "1s" }));
        let token = text(&made.ok()["token"]);
        let client = realm.connect_by(worldkeep_client::transport::Transport::Quic, &token).ok()?;
        Some((token, client))
    });
    assert_mentions(closing(&mut client), "expired");
    realm.whoami(&token).refused(401, "expired");
    assert_eq!(realm.as_owner("GET /v1/tokens", Value::Null).ok(), json!([]));
}

#[test]
fn rotating_the_owners_token_signs_nobody_else_out() {
    let realm = Realm::new();
    let (old, guest, admin) = (realm.server.owner_token(), realm.guest(), realm.token("admin"));
    let (identity, mut owner, mut player) =
        (realm.identity(&old), realm.connect(&old), realm.connect(&guest));
    let new = realm.run(&old, "token rotate").stdout;
    assert_eq!(fs::read_to_string(realm.dir.path().join("admin.token")).unwrap(), new);
    assert_mentions(closing(&mut owner), "revoked");
    realm.whoami(&old).refused(401, "revoked");
    assert_eq!(realm.identity(new.trim()), identity);
    commit(&mut player, "wave", ());
    realm.whoami(&guest).ok();
    realm.whoami(&admin).ok();
}

#[test]
fn parts_of_two_tokens_do_not_make_a_third() {
    let realm = Realm::new();
    let tokens =
        [realm.server.owner_token(), realm.guest(), realm.token("admin"), realm.token("player")];
    let part = |of: usize, at| tokens[of].split('.').nth(at).unwrap();
    for choice in 0..64 {
        let mixed = [part(choice % 4, 0), part(choice / 4 % 4, 1), part(choice / 16, 2)].join(".");
        assert_eq!(realm.whoami(&mixed).status, if tokens.contains(&mixed) { 200 } else { 401 });
    }
}

#[test]
fn bad_requests_name_their_cause_and_change_nothing() {
    let realm = Realm::new();
    realm.as_owner("POST /v1/tokens", json!({ "role": "service", "name": "shop/eu 1" })).ok();
    let (path, owner) =
        (realm.dir.path().join("access.json"), realm.identity(&realm.server.owner_token()));
    let before = fs::read(&path).unwrap();
    let (create, ban) = ("POST /v1/tokens", "POST /v1/bans");
    for (line, body, status, cause) in [
        (create, json!({ "role": "king" }), 400, "read-only"),
        (create, json!({ "role": "admin", "expire": "1d" }), 400, "expires"),
        (create, json!({ "role": "admin", "expires": "30" }), 400, "such as 90s"),
        (create, json!({ "role": "admin", "expires": "-1d" }), 400, "such as 90s"),
        (create, json!({ "role": "admin", "expires": "7000000d" }), 400, "too long"),
        (create, json!({ "role": "admin", "name": "a\u{1b}[2J" }), 400, "one line"),
        (create, json!({ "role": "admin", "name": owner }), 400, "cannot be an identity"),
        (create, json!({ "role": "admin", "name": "shop/eu 1" }), 409, "already"),
        ("DELETE /v1/tokens/shop", Value::Null, 404, "no token"),
        (&format!("DELETE /v1/tokens/{owner}"), Value::Null, 409, "token rotate"),
        (ban, json!({ "target": "192.0.2.0/33" }), 400, "not an identity, an address"),
        (ban, json!({ "target": "192.0.2.1", "reason": "x".repeat(401) }), 400, "400 bytes"),
        (ban, json!({ "target": owner }), 409, "cannot be banned"),
        ("DELETE /v1/bans/192.0.2.0/24", Value::Null, 404, "no ban"),
    ] {
        realm.as_owner(line, body).refused(status, cause);
    }
    assert_eq!(fs::read(&path).unwrap(), before);
    realm.as_owner("DELETE /v1/tokens/shop%2Feu%201", Value::Null).ok();
}

#[test]
fn a_change_that_cannot_be_saved_is_refused_and_has_no_effect() {
    let realm = Realm::new();
    let guest = realm.guest();
    fs::create_dir(realm.dir.path().join("access.new")).unwrap();
    let ban = json!({ "target": realm.identity(&guest) });
    realm.as_owner("POST /v1/bans", ban).refused(503, "access.json");
    realm.whoami(&guest).ok();
}

#[test]
fn what_was_acknowledged_outlives_a_kill_and_no_secret_is_on_the_disk() {
    let temp = tempfile::tempdir().unwrap();
    let (dir, server) = (temp.path(), Process::serve(temp.path()));
    let first_owner = owner_token(dir);
    let run = |line: &str| {
        let ended = server.run(dir, Some(&owner_token(dir)), &Vec::from_iter(line.split(' ')));
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.stdout.trim().to_owned()
    };
    let kept = run("token create --role read-only --name charts --expires 30d");
    let revoked = run("token create --role admin --name temp");
    let [banned, dropped] =
        [(); 2].map(|()| send(&server.addresses.http, "POST /v1/identity", "", "", "").ok());
    run("token revoke temp");
    run(&format!("token revoke {}", text(&dropped["identity"])));
    run(&format!("ban {} --reason cheating", text(&banned["identity"])));
    let (listed, second_owner) = (run("token list"), run("token rotate"));
    assert!(listed.contains("read-only  until 2") && listed.ends_with("charts"), "{listed}");
    drop(server);

    let server = Process::serve(dir);
    let [banned, dropped] = [banned, dropped].map(|guest| text(&guest["token"]));
    let status =
        |token: &String| send(&server.addresses.http, "GET /v1/whoami", token, "", "").status;
    let tokens = [&kept, &second_owner, &revoked, &dropped, &first_owner, &banned];
    assert_eq!(tokens.map(status), [200, 200, 401, 401, 401, 403]);
    let path = dir.join("data/access.json");
    let saved = fs::read_to_string(&path).unwrap();
    assert!(tokens.iter().all(|token| !saved.contains(token.rsplit('.').next().unwrap())));
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_damaged_file_stops_the_start_and_a_lost_one_revives_no_owner() {
    let realm = Realm::new();
    let (leaked, path) = (realm.server.owner_token(), realm.dir.path().join("access.json"));
    realm.as_owner("POST /v1/bans", json!({ "target": "192.0.2.1" })).ok();
    realm.as_owner("POST /v1/owner-token", Value::Null).ok();
    let (guest, Realm { server, dir }) = (realm.guest(), realm);
    server.stop().unwrap();
    let good = fs::read_to_string(&path).unwrap();
    for (bad, cause) in [
        (String::new(), "damaged (EOF"),
        (good[..good.len() / 2].into(), "damaged (EOF"),
        (good.replace("192.0.2.1", "192.0.2.2"), "checksum"),
        (good.replace("\"version\":1", "\"version\":2"), "format 2"),
    ] {
        fs::write(&path, &bad).unwrap();
        let why = Server::start(config(dir.path())).map(drop).unwrap_err().to_string();
        assert!(why.contains("access.json") && why.contains(cause), "{why}");
        assert_eq!(fs::read_to_string(&path).unwrap(), bad);
    }
    fs::remove_file(&path).unwrap();
    let realm = Realm { server: Server::start(config(dir.path())).unwrap(), dir };
    assert_eq!([leaked, guest].map(|token| realm.whoami(&token).status), [401, 200]);
}
