//! The audit log: what is in it, what never is, and its files.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use worldkeep::ops::rcon;

use crate::operator::{PASSWORD, PATIENCE, site};
use crate::players::assert_mentions;
use crate::site::Site;

fn files(site: &Site) -> Vec<PathBuf> {
    let entries = fs::read_dir(site.dir.path().join("audit")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn column(entries: &[Value], field: &str) -> Value {
    entries.iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn every_privileged_action_is_on_record_whichever_way_it_came() {
    let site = site(|config| config.postgres = Some(config.listen));
    let steps = [
        ("publish", "PUT /v1/worlds/b?example=plaza", ""),
        ("publish", "PUT /v1/worlds/b?example=bank&destroy_data=true", ""),
        ("call", "POST /v1/worlds/b/call/seed", "[2, 10]"),
        ("", "POST /v1/worlds/b/sql", "SELECT 1"),
        ("sql", "POST /v1/worlds/b/sql", "DELETE FROM account WHERE id = 0"),
        ("save", "POST /v1/worlds/b/save", ""),
        ("download-backup", "GET /v1/worlds/b/backup", ""),
        ("fork", "POST /v1/worlds/b/fork?name=c", ""),
        ("rollback", "POST /v1/worlds/b/rollback?destroy_data=true", ""),
        ("delete", "DELETE /v1/worlds/b", ""),
        ("create-token", "POST /v1/tokens", r#"{"role": "admin", "name": "ada"}"#),
        ("revoke-token", "DELETE /v1/tokens/ada", ""),
        ("rotate-owner-token", "POST /v1/owner-token", ""),
        ("ban", "POST /v1/bans", r#"{"target": "192.0.2.0/24", "reason": "spam"}"#),
        ("unban", "DELETE /v1/bans/192.0.2.0%2F24", ""),
        ("", "GET /v1/players", ""),
        ("broadcast", "POST /v1/broadcast", r#"{"text": "hi"}"#),
        ("kick", "POST /v1/kick", r#"{"target": "::1"}"#),
        ("save", "POST /v1/save", ""),
        ("backup", "POST /v1/backup", ""),
        ("shutdown", "POST /v1/shutdown", r#"{"seconds": 9000}"#),
        ("cancel-shutdown", "DELETE /v1/shutdown", ""),
    ];
    steps.iter().for_each(|(_, line, body)| _ = site.ask(line, body));
    let entries = site.audit("");
    let actions = steps.iter().map(|step| step.0).filter(|action| !action.is_empty());
    assert_eq!(column(&entries, "action"), actions.collect::<Value>());
    assert_eq!(column(&entries, "seq"), (1..=entries.len()).collect::<Value>());
    let mut ban = site.audit("action=ban").remove(0);
    assert!(ban["time"].take().as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    let expected = json!({
        "v": 1, "seq": 13, "time": null, "who": format!("{:032}", 1), "role": "owner",
        "via": "http", "address": "127.0.0.1", "action": "ban", "outcome": "ok",
        "arguments": { "target": "192.0.2.0/24", "reason": "spam" },
    });
    assert_eq!(ban, expected);
    assert_eq!(site.audit("action=unban")[0]["arguments"]["target"], "192.0.2.0/24");

    let (port, token) =
        (site.server.addresses().postgres.unwrap().port(), site.server.owner_token());
    let place = format!("host=127.0.0.1 port={port} dbname=c user=x password={token}");
    let mut db = postgres::Client::connect(&place, postgres::NoTls).unwrap();
    db.simple_query("UPDATE account SET balance = 1").unwrap();
    let mut rcon = site.rcon();
    ["info", "sql c DELETE FROM account"].iter().for_each(|it| _ = rcon.command(it).unwrap());
    let entries = site.audit("limit=3");
    assert_eq!(column(&entries, "via"), json!(["postgres", "rcon", "rcon"]));
    assert_eq!(column(&entries, "outcome"), json!(["ok", "ok", "failed"]));
    assert_eq!(entries[0]["result"]["changed"], 1);
    assert_mentions(&entries[2]["error"], "only the owner");
}

#[test]
fn an_entry_is_bounded_names_its_token_and_holds_no_secret() {
    let site = site(|_| ());
    let made = site.ask("POST /v1/tokens", r#"{"role": "admin", "name": "ada"}"#);
    let (admin, owner) = (made["token"].as_str().unwrap(), site.server.owner_token());
    assert_eq!(site.send(admin, "DELETE /v1/worlds/lobby", "").0, 403);
    let refused = site.audit("limit=1").remove(0);
    assert_eq!([&refused["name"], &refused["outcome"]], ["ada", "failed"]);
    assert_eq!(refused["who"], site.audit("action=create-token")[0]["result"]["identity"]);

    assert_eq!(site.send(&owner, &format!("DELETE /v1/tokens/{admin}"), "").0, 404);
    assert_eq!(site.send(&owner, "POST /v1/kick", r#"{"password": "hunter2"}"#).0, 400);
    site.ask("POST /v1/worlds/lobby/call/jot", r#"[1, "hunter2", true, []]"#);
    let mut rcon = site.rcon();
    let (pasted, long) =
        (format!("say use {PASSWORD} or {owner}!"), "say \n".to_owned() + &"é".repeat(2000));
    for line in [&pasted, &long, "hunter2", "call jot 2 hunter2 true []"] {
        rcon.command(line).unwrap();
    }
    assert!(rcon::Client::connect(&site.rcon_address(), "hunter2", PATIENCE).is_err());
    let said = site.audit("action=broadcast");
    assert_eq!(said[0]["arguments"]["text"], "use [hidden] or [hidden]!");
    assert_eq!(said[1]["arguments"]["text"], "é".repeat(512) + "...");
    let text = fs::read_to_string(&files(&site)[0]).unwrap();
    assert_eq!(text.lines().count(), 9, "{text}");
    for secret in [&admin[40..60], &owner[40..60], PASSWORD, "hunter2"] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

#[test]
fn failed_logins_cannot_flush_the_log() {
    let site = site(|_| ());
    for _ in 0..30 {
        assert!(rcon::Client::connect(&site.rcon_address(), "guess", PATIENCE).is_err());
    }
    site.ask("POST /v1/save", "");
    let entries = site.audit("");
    let skipped: u64 = entries.iter().filter_map(|entry| entry["skipped"].as_u64()).sum();
    assert_eq!((entries.len(), skipped), (21, 10));
    assert_eq!([&entries[0]["action"], &entries[0]["error"]], ["login", "the password is wrong"]);
    assert!(entries[0]["who"].is_null());
}

#[test]
fn the_log_goes_on_after_a_torn_line_and_is_rotated() {
    let mut site = Site::new("bank");
    let add_to_newest = |site: &Site, bytes: &[u8]| {
        let newest = files(site).pop().unwrap();
        OpenOptions::new().append(true).open(newest).unwrap().write_all(bytes).unwrap();
    };
    site.ask("POST /v1/save", "");
    add_to_newest(&site, br#"{"v":1,"seq":2,"time":"20"#);
    assert_eq!(column(&site.audit(""), "seq"), json!([1]));
    site = site.restart();
    site.ask("POST /v1/save", "");
    assert_eq!(column(&site.audit(""), "seq"), json!([1, 2]));

    // Files 3 to 33 with an entry each, the last of which is full.
    for seq in 3..=33 {
        let line = format!("{}\n", json!({ "v": 1, "seq": seq, "action": "old" }));
        fs::write(site.dir.path().join(format!("audit/{seq:012}.jsonl")), line).unwrap();
    }
    add_to_newest(&site, &vec![0; 4 << 20]);
    site = site.restart();
    site.ask("POST /v1/save", "");
    let kept = files(&site);
    assert_eq!(kept.len(), 32);
    assert!(kept[0].ends_with("000000000003.jsonl") && kept[31].ends_with("000000000034.jsonl"));
    for (parameters, numbers) in [
        ("limit=3", json!([32, 33, 34])),
        ("limit=2&before=10", json!([8, 9])),
        ("limit=2&after=0", json!([3, 4])),
        ("after=5&before=8", json!([6, 7])),
        ("action=save", json!([34])),
    ] {
        assert_eq!(column(&site.audit(parameters), "seq"), numbers, "{parameters}");
    }
}

#[test]
fn a_log_that_cannot_be_written_stops_no_action_and_counts_the_loss() {
    let site = Site::new("bank");
    let obstacle = site.dir.path().join("audit");
    fs::write(&obstacle, "").unwrap();
    site.ask("POST /v1/save", "");
    fs::remove_file(obstacle).unwrap();
    site.ask("POST /v1/save", "");
    assert_eq!(column(&site.audit(""), "skipped"), json!([1]));
}
