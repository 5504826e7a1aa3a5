//! A real hub, and real supervisors of the stand-in game.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;
use worldkeep_client::transport::Certificate;

use super::hub::Hub;
use crate::host::{Host, Supervisor, until};

/// In this order, so that the supervisor is dropped first and starts no new game.
struct Member(Supervisor, Host);

fn supervise(host: &Host, url: &str) -> Supervisor {
    host.supervise(&[
        "--fleet",
        url,
        "--fleet-token-file",
        "token",
        "--check",
        crate::restarts::CHECK,
    ])
}

fn join<const N: usize>(hub: &Hub, names: [&str; N]) -> [Member; N] {
    let members = names.map(|name| {
        let host = Host::new("minecraft");
        host.write("token", &hub.add(name));
        Member(supervise(&host, &hub.url), host)
    });
    for name in names {
        hub.until(name, "/status/phase", "running");
    }
    members
}

fn count(host: &Host, event: &str) -> usize {
    host.events().iter().filter(|it| *it == event).count()
}

#[test]
fn every_order_reaches_the_hosts_that_it_names() {
    let hub = Hub::start(&[]);
    let [Member(_a, a), Member(_b, b)] = &join(&hub, ["a", "b"]);
    let status = until("figures", || {
        Some(hub.ok(&["hosts"])["hosts"][1]["status"].take()).filter(|it| it["players"] == 3)
    });
    assert!(status["memory_bytes"].as_u64().unwrap() > 100_000);

    hub.ok(&["broadcast", "Hello, \"all\"", "--all"]);
    hub.ok(&["broadcast", "Hello, b", "b"]);
    assert_eq!([a, b].map(|host| count(host, "broadcast Hello, \"all\"")), [1, 1]);
    assert_eq!([a, b].map(|host| count(host, "broadcast Hello, b")), [0, 1]);

    hub.ok(&["set", "a", "--memory-limit", "3GB"]);
    hub.fails(&["set", "a", "--restart-every", "often"], "a: failed");
    let limits = ["a", "b"].map(|name| hub.host(name)["status"]["memory_limit_bytes"].take());
    assert_eq!(json!(limits), json!([3_000_000_000u64, null]));

    hub.ok(&["backup", "a"]);
    let backup = hub.ok(&["show", "a"])["status"]["backups"][0]["name"].take();
    assert_eq!(a.backup_names("good"), [backup.as_str().unwrap()]);
    hub.ok(&["restart", "a"]);
    hub.fails(&["restore", "a", "no-such-backup"], "a: failed");
    hub.ok(&["restore", "a", backup.as_str().unwrap()]);
    assert_eq!(a.starts().iter().map(|start| start.coins).collect::<Vec<_>>(), [1, 2, 2]);
    assert_eq!(b.starts().len(), 1);
}

#[test]
fn a_rolling_restart_takes_one_host_at_a_time_across_a_restart_of_the_hub() {
    let mut hub = Hub::start(&[]);
    let [Member(_a, a), Member(_b, b)] = &join(&hub, ["a", "b"]);
    a.tell("stall");
    let mut command = hub.command(&["restart", "--all"]);
    let mut command = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    a.event("save stalls", 1);
    hub.until("a", "/status/phase", "saving");
    assert_eq!(hub.host("b")["orders"], json!([]));

    hub.stop(Signal::KILL);
    fs::remove_file(a.path("stall")).unwrap();
    a.event("start", 2);
    b.logged("cannot report to the hub");
    assert_eq!(count(b, "save begins"), 0);
    hub.launch();
    assert!(command.wait().unwrap().success());
    for host in [a, b] {
        assert_eq!(host.starts().len(), 2);
        host.assert_nothing_lost();
    }
}

#[test]
fn a_rolling_restart_stops_at_a_bad_save_and_the_halted_host_can_be_restored() {
    let hub = Hub::start(&[]);
    let [Member(_a, a), Member(_b, b)] = &join(&hub, ["a", "b"]);
    hub.ok(&["backup", "a"]);
    a.tell("spoil");
    let failed = hub.fails(&["restart", "a", "b"], "stopped after 0 of 2 hosts: a: ");
    assert!(failed["rollout"]["outcome"].as_str().unwrap().contains("fails its check"), "{failed}");
    assert_eq!((hub.host("b")["orders"].take(), b.starts().len()), (json!([]), 1));

    a.tell("crash");
    let halted = hub.until("a", "/status/phase", "halted");
    assert_eq!(halted["status"]["alerts"][0]["kind"], "bad_save");
    _ = fs::remove_file(a.path("crash"));
    hub.ok(&["restore", "a", halted["status"]["backups"][0]["name"].as_str().unwrap()]);
    assert_eq!(hub.host("a")["status"]["phase"], "running");
    a.assert_nothing_lost();
}

#[test]
fn a_revoked_host_says_so_once_and_carries_on_until_it_has_a_new_token() {
    let hub = Hub::start(&[]);
    let [Member(_a, a), _b] = &join(&hub, ["a", "b"]);
    hub.ok(&["revoke", "a"]);
    a.logged("refuses this host");
    hub.fails(&["broadcast", "hello", "a"], "is revoked");
    assert_eq!(hub.ok(&["broadcast", "hello", "--all"])["orders"][0]["host"], "b");
    a.write("token", "wkh1.wrong");
    a.tell("crash");
    a.event("start", 2);
    hub.ok(&["backup", "b"]);

    a.write("token", &hub.add("a"));
    hub.until("a", "/status/alerts/0/kind", "crash");
    assert_eq!(
        (a.read("log").matches("refuses this host").count(), count(a, "broadcast hello")),
        (1, 0)
    );
}

#[test]
fn an_order_that_a_killed_supervisor_had_begun_is_reported_as_interrupted() {
    let hub = Hub::start(&[]);
    let [Member(first, a)] = join(&hub, ["a"]);
    a.tell("stall");
    hub.give("a", json!({ "do": "backup" }));
    a.event("save stalls", 1);
    drop(first);
    fs::remove_file(a.path("stall")).unwrap();
    let _second = supervise(&a, &hub.url);
    let host = hub.until("a", "/orders/0/state", "interrupted");
    assert_eq!(host["orders"][0]["outcome"], "the supervisor stopped in the middle of it");
    hub.ok(&["broadcast", "next", "a"]);
    assert_eq!(count(&a, "save begins"), 1);
}

#[test]
fn a_hub_that_is_restored_or_made_afresh_repeats_no_order_and_loses_none() {
    let mut hub = Hub::start(&[]);
    let a = Host::new("minecraft");
    a.write("token", &hub.add("a"));
    let say = |hub: &Hub, text| hub.ok(&["broadcast", text, "a"]);
    hub.give("a", json!({ "do": "set_thresholds", "thresholds": { "restart_every": "5h" } }));
    let file = a.path("hub.backup").display().to_string();
    a.run(&["backup", "fleet", &file, "--server", &hub.url, "--token", &hub.token()]).unwrap();
    let _supervisor = supervise(&a, &hub.url);
    hub.until("a", "/status/phase", "running");
    hub.ok(&["set", "a", "--restart-every", "9h"]);

    hub.stop(Signal::TERM);
    a.run(&[
        "restore",
        "fleet",
        &file,
        "--force",
        "--data",
        hub.dir().join("hub").to_str().unwrap(),
    ])
    .unwrap();
    hub.launch();
    say(&hub, "restored");
    assert_eq!(hub.host("a")["status"]["thresholds"]["restart_every"], "9h");

    hub.stop(Signal::KILL);
    fs::remove_dir_all(hub.dir().join("hub")).unwrap();
    hub.launch();
    a.write("token", &hub.add("a"));
    say(&hub, "afresh");
    assert_eq!(["broadcast restored", "broadcast afresh"].map(|it| count(&a, it)), [1, 1]);
}

#[test]
fn with_tls_a_host_reports_only_to_a_hub_that_it_trusts() {
    let [trusting, wary] = [(); 2].map(|()| Host::new("minecraft"));
    Certificate::load_or_create(trusting.dir.path()).unwrap();
    let pem = trusting.path("certificate.pem").display().to_string();
    let hub = Hub::start_at("127.0.0.1:0", &["--cert", &pem, "--key", &pem]);
    let url = hub.url.replace("127.0.0.1", "localhost");
    let fleet = |args: &[&str]| hub.ok(&[args, &["--hub", &url, "--ca", &pem]].concat());
    for (host, name) in [(&trusting, "trusting"), (&wary, "wary")] {
        host.write("token", fleet(&["add", name])["token"].as_str().unwrap());
    }
    let _wary = supervise(&wary, &url);
    let _trusting =
        trusting.supervise(&["--fleet", &url, "--fleet-token-file", "token", "--fleet-ca", &pem]);
    fleet(&["set", "trusting", "--countdown", "5s"]);
    wary.logged("--fleet-ca trusts a private certificate");
    assert_eq!(fleet(&["show", "wary"])["link"], "new");
}
