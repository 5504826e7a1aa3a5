//! The admin routes: players, broadcasts, kicks, saves, backups and shutdowns.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use worldkeep::ops::{BackupSchedule, backup};
use worldkeep_client::Client;
use worldkeep_client::transport::Transport;
use worldkeep_schema::{ConnectionId, Identity};

use crate::operator::{announcements, rejection, site};
use crate::players::{assert_mentions, wait_until};
use crate::site::TRANSPORTS;

#[test]
fn players_are_listed_page_by_page_and_by_world() {
    let site = site(|_| ());
    site.server.publish("bank", "bank").unwrap();
    let clients: Vec<_> = (0..7).map(|at| site.guest(TRANSPORTS[at % 3], "lobby")).collect();
    let _banker = site.guest(Transport::Quic, "bank");
    let (mut after, mut listed) = (Some(0), Vec::new());
    while let Some(last) = after {
        let page = site.ask(&format!("GET /v1/players?world=lobby&limit=2&after={last}"), "");
        assert_eq!(page["count"], 7);
        listed.extend(page["players"].as_array().unwrap().clone());
        after = page["next"].as_u64();
    }
    let identities = clients.iter().map(|client| json!(client.identity().unwrap().to_string()));
    assert!(listed.iter().map(|who| who["identity"].clone()).eq(identities), "{listed:?}");
    assert_eq!([&listed[0]["address"], &listed[0]["role"]], ["127.0.0.1", "player"]);
    let counted = site.ask("GET /v1/players?limit=0", "");
    assert_eq!(counted, json!({ "count": 8, "players": [], "next": null }));
    assert_eq!(site.ask("GET /v1/info", "")["players"], 8);
}

#[test]
fn a_broadcast_reaches_its_worlds_players_on_every_transport() {
    let site = site(|_| ());
    site.server.publish("bank", "bank").unwrap();
    let mut clients = TRANSPORTS.map(|transport| site.guest(transport, "lobby"));
    let mut banker = site.guest(Transport::Quic, "bank");
    let only_lobby = r#"{"text": "héllo\nlobby", "world": "lobby"}"#;
    assert_eq!(site.ask("POST /v1/broadcast", only_lobby)["players"], 3);
    assert_eq!(site.ask("POST /v1/broadcast", r#"{"text": "all"}"#)["players"], 4);
    for client in &mut clients {
        let heard = announcements(client, 2).into_iter().map(|it| (it.text, it.restart_in));
        assert!(heard.eq([("héllo\nlobby".into(), None), ("all".into(), None)]));
    }
    assert_eq!(announcements(&mut banker, 1)[0].text, "all");
}

#[test]
fn whoever_joins_during_a_countdown_is_warned_until_it_is_cancelled() {
    let site = site(|_| ());
    for (line, body) in [
        ("POST /v1/broadcast", r#"{"text": "soon", "restart_in_s": 3000}"#),
        ("POST /v1/shutdown", r#"{"text": "soon", "seconds": 3000}"#),
    ] {
        site.ask(line, body);
        let mut late = site.guest(Transport::WebSocket, "lobby");
        let warning = announcements(&mut late, 1).remove(0);
        assert_eq!(warning.text, "soon");
        assert!((2000..=3000).contains(&warning.restart_in.unwrap().as_secs()), "{warning:?}");
        for is_cancelled in [true, false] {
            assert_eq!(site.ask("DELETE /v1/shutdown", "")["cancelled"], is_cancelled);
        }
        let relief = announcements(&mut late, 1).remove(0);
        assert_eq!((&*relief.text, relief.restart_in), ("The shutdown has been cancelled.", None));
        let mut later = site.guest(Transport::Quic, "lobby");
        site.ask("POST /v1/broadcast", r#"{"text": "first"}"#);
        assert_eq!(announcements(&mut later, 1)[0].text, "first");
    }
}

#[test]
fn a_shutdown_replaces_the_one_before_and_counts_down_and_stops_the_server() {
    let site = site(|_| ());
    let mut client = site.guest(Transport::Quic, "lobby");
    site.ask("POST /v1/shutdown", r#"{"seconds": 4, "text": "first"}"#);
    site.ask("POST /v1/shutdown", r#"{"seconds": 6, "text": "second"}"#);
    assert_eq!(site.ask("GET /v1/info", "")["shutdown"]["text"], "second");
    let heard = announcements(&mut client, 3);
    assert!(heard.iter().map(|it| &it.text).eq(["first", "second", "second"]), "{heard:?}");
    assert!(heard[2].restart_in.unwrap() <= Duration::from_secs(5));
    site.server.wait().unwrap();
}

#[test]
fn a_kicked_player_is_told_not_to_return_and_the_hook_runs() {
    let site = site(|_| ());
    let mut kicked = BTreeSet::new();
    let _bystander = site.guest(Transport::Quic, "lobby");
    for transport in TRANSPORTS {
        let mut client = site.guest(transport, "lobby");
        let who = client.identity().unwrap();
        let body = json!({ "target": who.to_string(), "reason": "be kind" }).to_string();
        assert_eq!(site.ask("POST /v1/kick", &body)["kicked"], 1);
        assert_eq!(rejection(&mut client), "kicked by an operator: be kind");
        assert_eq!(site.ask("POST /v1/kick", &body)["kicked"], 0);
        kicked.insert(who);
    }
    wait_until(|| {
        let left = site.rows::<(ConnectionId, Identity)>("lobby", "departure");
        left.iter().map(|row| row.1).collect::<BTreeSet<_>>() == kicked
    });
    assert_eq!(site.ask("GET /v1/players", "")["count"], 1);
}

#[test]
fn an_admin_cannot_kick_the_owner_even_by_address() {
    let site = site(|_| ());
    let admin = site.ask("POST /v1/tokens", r#"{"role": "admin"}"#)["token"].take();
    let (target, token) = (site.target(Transport::Quic), site.server.owner_token());
    let owner = Client::connect(&target, "lobby", Some(&token)).unwrap();
    let _guest = site.guest(Transport::Quic, "lobby");
    let kick = |target: &str| {
        site.send(
            admin.as_str().unwrap(),
            "POST /v1/kick",
            &json!({ "target": target }).to_string(),
        )
    };
    assert_eq!(kick(&owner.identity().unwrap().to_string()).0, 403);
    assert_eq!(kick("127.0.0.0/8").1["kicked"], 1);
    assert_eq!(site.ask("GET /v1/players", "")["players"][0]["role"], "owner");
}

#[test]
fn save_and_backup_cover_every_world() {
    let elsewhere = tempfile::tempdir().unwrap();
    let (dir, every) = (elsewhere.path().to_owned(), Duration::from_secs(3600));
    for schedule in [None, Some(BackupSchedule { dir, every, keep: 3.try_into().unwrap() })] {
        let site = site(|config| config.saving.backups = schedule.clone());
        site.server.publish("bank", "bank").unwrap();
        site.seed("bank", 10);
        let (saved, copied) = (site.ask("POST /v1/save", ""), site.ask("POST /v1/backup", " \n"));
        let folder = schedule.map_or_else(|| site.dir.path().join("backups"), |it| it.dir);
        for name in ["bank", "lobby"] {
            let txn = site.server.world(name).unwrap().version().txn().0;
            assert_eq!(saved["worlds"][name]["txn"], txn);
            let file = Path::new(copied["worlds"][name]["file"].as_str().unwrap());
            assert_eq!(file.parent().unwrap(), folder.join(name));
            assert_eq!(backup::read(file).unwrap().label.txn, txn);
        }
    }
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_does_nothing() {
    let site = site(|_| ());
    std::fs::write(site.dir.path().join("backups"), "in the way").unwrap();
    let long = json!({ "text": "x".repeat(4097) }).to_string();
    for (line, body, status, cause) in [
        ("POST /v1/broadcast", "", 400, "needs a `text`"),
        ("POST /v1/broadcast", "hello", 400, "the body"),
        ("POST /v1/broadcast", &long, 400, "the limit is 4096"),
        ("POST /v1/broadcast", r#"{"text": "a", "world": "x"}"#, 404, "no world `x`"),
        ("POST /v1/broadcast", r#"{"text": "a", "restart_in_s": -1}"#, 400, "from 0 to"),
        ("POST /v1/shutdown", r#"{"seconds": 1e300}"#, 400, "from 0 to"),
        ("POST /v1/shutdown", r#"{"second": 60}"#, 400, "unknown field `second`"),
        ("POST /v1/kick", r#"{"target": "Ada"}"#, 400, "not an identity"),
        ("POST /v1/kick", r#"{"target": "::1", "reason": "a\nb"}"#, 400, "one line"),
        ("POST /v1/backup", r#"{"path": "here"}"#, 400, "unknown field `path`"),
        ("POST /v1/backup", "", 503, "`lobby`: cannot create"),
        ("GET /v1/players?limit=10001", "", 400, "at most"),
        ("GET /v1/audit?limit=10001", "", 400, "at most"),
    ] {
        let (given, answer) = site.send(&site.server.owner_token(), line, body);
        assert_eq!(given, status, "{line} {body}: {answer}");
        assert_mentions(&answer["error"], cause);
    }
    assert!(site.ask("GET /v1/info", "")["shutdown"].is_null());
}
