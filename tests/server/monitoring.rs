//! The metrics, the log and `top`, from the real program.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;
use worldkeep_client::Client;
use worldkeep_client::transport::Transport;

use crate::players::{ROUND, assert_mentions, call, commit, eventually, watch};
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};
use crate::scraping::{get, scrape};

fn now_s() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64()
}

#[test]
fn the_figures_move_by_what_happened() {
    let dir = tempfile::tempdir().unwrap();
    let server = Process::serve(dir.path());
    server.open_bank(dir.path(), 1000);
    let before = scrape(&server);
    let target = server.addresses.target(Transport::WebSocket).unwrap();
    let mut watcher = Client::connect(&target, "bank", None).unwrap();
    let mut player = server.connect("bank", None);
    watch(&mut watcher, "account");
    (0..7).for_each(|_| _ = commit(&mut player, "transfer", (0u32, 1u32, 1i64)));
    (0..2).for_each(|_| _ = call(&mut player, "transfer", (0u32, 1u32, 0i64)).unwrap_err());
    call(&mut player, "seed", (1u32, 1i64)).unwrap_err();
    assert_eq!(get(&server, "/v1/status", &[]).0, 401);
    assert!(Client::connect(&target, "nowhere", None).is_err());
    let after = eventually(|| {
        _ = (watcher.poll(ROUND), player.poll(ROUND));
        Some(scrape(&server)).filter(|now| {
            now["fanout_updates_total bank"] >= 2.0
                && now["refusals_total connection not_found"] == 1.0
        })
    });
    for (name, rise) in [
        ("calls_total bank", 9),
        ("call_failures_total bank", 2),
        ("transaction bank", 7),
        ("reducer_calls_total bank transfer", 9),
        ("reducer_failures_total bank transfer", 2),
        ("reducer_calls_total bank seed", 0),
        ("commit_seconds_count bank", 9),
        ("commit_seconds_bucket bank +Inf", 9),
        ("refusals_total call forbidden", 1),
        ("refusals_total request unauthenticated", 1),
        ("players quic", 1),
        ("players websocket", 1),
        ("players laminar", 0),
        ("log_queue_calls bank", 0),
    ] {
        assert_eq!(after[name] - before[name], f64::from(rise), "{name}");
    }
    let rise = |name: &str| after[name] - before[name];
    assert!(rise("fsync_seconds_count bank") >= 7.0 && rise("fsync_seconds_sum bank") > 0.0);
    assert!(rise("fanout_bytes_total bank") > 1000.0 && rise("fanout_seconds_count bank") > 0.0);
    assert!(rise("log_written_bytes_total bank") > 0.0 && rise("process_open_fds") >= 1.0);
    assert_eq!(after["table_rows bank account"], 1000.0);
    assert_eq!(after["table_row_bytes bank account"], 2.0 * 512.0 * 12.0);
    assert!(after["memory_used_bytes"] < after["memory_budget_bytes"]);
    drop(watcher);
    eventually(|| (scrape(&server)["players websocket"] == 0.0).then_some(()));
}

#[test]
fn the_times_of_the_last_snapshot_and_backup_outlive_the_process() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    server.open_bank(dir.path(), 2);
    assert!(!scrape(&server).contains_key("backup_age_seconds bank"));
    let began = now_s();
    for args in [&["save", "bank"][..], &["backup", "bank", "b.backup"]] {
        assert_eq!(server.run(dir.path(), Some(&owner), args).code, Some(0));
    }
    let (ended, before) = (now_s(), scrape(&server));
    drop(server);
    let after = scrape(&Process::serve(dir.path()));
    for what in ["snapshot", "backup"] {
        let [time, age] = ["timestamp", "age"].map(|it| format!("{what}_{it}_seconds bank"));
        // A file's time comes from a coarser clock.
        assert!((began - 0.1..ended).contains(&before[&time]), "{what}");
        assert_eq!(after[&time], before[&time]);
        assert!(after[&age] > before[&age] && after[&age] <= now_s() - before[&time]);
    }
}

#[test]
fn through_a_proxy_the_metrics_need_a_token_unless_they_are_public() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    let bearer = |role| {
        let made =
            server.run(dir.path(), Some(&owner), &["token", "create", "--role", role, "--json"]);
        format!("Bearer {}", made.json()["token"].as_str().unwrap())
    };
    let (reader, service) = (bearer("read-only"), bearer("service"));
    let forwarded = ("X-Forwarded-For", "192.0.2.1");
    for proxied in [forwarded, ("Forwarded", "for=192.0.2.1"), ("Host", "game.example")] {
        let (status, body) = get(&server, "/metrics", &[proxied]);
        assert_eq!(status, 401);
        assert_mentions(body, "--public-metrics");
        assert_eq!(get(&server, "/metrics", &[proxied, ("Authorization", &service)]).0, 403);
        assert_eq!(get(&server, "/metrics", &[proxied, ("Authorization", &reader)]).0, 200);
    }
    drop(server);
    let server = Process::start(worldkeep(dir.path(), &SERVE).arg("--public-metrics")).unwrap();
    assert_eq!(get(&server, "/metrics", &[forwarded]).0, 200);
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn each_event_is_one_line_with_fields_whatever_text_it_holds() {
    let name = "a\nERROR forged\u{2028}\u{1b}[2J\u{9b}";
    for format in ["text", "json"] {
        let dir = tempfile::tempdir().unwrap();
        let mut serve = worldkeep(dir.path(), &SERVE);
        serve.env("WORLDKEEP_LOG_FORMAT", format).args(["--log", "debug", "--backup-dir", name]);
        let server = Process::start(&mut serve).unwrap();
        server.open_bank(dir.path(), 2);
        let log = eventually(|| {
            std::thread::sleep(ROUND);
            Some(server.stderr()).filter(|log| log.contains("forged") && log.ends_with('\n'))
        });
        assert!(!log.contains(['\u{2028}', '\u{1b}', '\u{9b}']), "{log}");
        assert!(!log.contains("\nERROR"), "{log}");
        if format == "text" {
            assert_mentions(log, r#"event="backup" world="bank""#);
            continue;
        }
        let events = json_lines(&log);
        let event = |name: &str| events.iter().find(|it| it["event"] == name).expect(name);
        assert_eq!(event("serving")["address"], server.addresses.http);
        assert_eq!(event("opened")["txn"], 1);
        let backup = event("backup");
        assert!(backup["message"].as_str().unwrap().contains(name));
        assert!(backup["world"] == "bank" && backup["bytes"].as_u64() > Some(0), "{backup}");
    }
}

#[test]
fn a_fatal_error_is_json_too() {
    let dir = tempfile::tempdir().unwrap();
    for (flag, value, code, cause) in [
        ("--memory-budget", "1MB", 1, "too small"),
        ("--memory-budget", "lots", 2, "not an amount of memory"),
        ("--config", "missing.toml", 1, "missing.toml"),
    ] {
        let mut serve = worldkeep(dir.path(), &SERVE);
        let ended = Ended::of(serve.args(["--log-format", "json", flag, value]));
        let last = json_lines(&ended.stderr).pop().unwrap();
        assert_eq!((ended.code, last["event"].as_str()), (Some(code), Some("fatal")));
        assert_mentions(&last["message"], cause);
    }
}

#[test]
fn top_prints_one_sample_when_it_is_not_on_a_terminal() {
    let dir = tempfile::tempdir().unwrap();
    let server = Process::serve(dir.path());
    server.open_bank(dir.path(), 1000);
    let mut player = server.connect("bank", None);
    let [json, text] = [&["top", "--json"][..], &["top"]].map(|args| {
        std::thread::scope(|scope| {
            let top = scope.spawn(|| server.run(dir.path(), None, args));
            while !top.is_finished() {
                commit(&mut player, "transfer", (0u32, 1u32, 1i64));
            }
            top.join().unwrap()
        })
    });
    let sample = json.json();
    assert_eq!(
        (&sample["players"]["quic"], &sample["tables"][0]["rows"]),
        (&1.into(), &1000.into())
    );
    assert!(sample["reducers"].to_string().contains("transfer"), "{sample}");
    assert!(sample["worlds"][0]["calls_per_s"].is_number(), "{sample}");
    for part in ["players 1 ", "COMMIT MS", "bank.transfer", "bank.account", "never"] {
        assert_mentions(&text.stdout, part);
    }
    assert!(!text.stdout.contains('\u{1b}'));
}
