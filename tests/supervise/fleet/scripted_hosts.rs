//! The hub against hosts that say just what the test wants, when it wants.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::hub::{Ended, Hub};

const REPORT: &str = "/v1/fleet/report";

struct Host(String);

impl Host {
    fn send(&self, hub: &Hub, run: &str, status: Value, order: Value) -> (u16, Value) {
        let report = json!({ "version": 1, "run": run, "status": status, "order": order });
        hub.request(&self.0, "POST", REPORT, &report)
    }

    /// It says that it is busy, so the hub answers at once.
    fn report(&self, hub: &Hub, run: &str, status: Value) -> u16 {
        self.send(hub, run, status, json!({ "key": "other" })).0
    }

    /// The order that it is sent.
    fn take(&self, hub: &Hub, run: &str) -> Value {
        self.send(hub, run, json!({ "phase": "running" }), Value::Null).1["order"].take()
    }

    fn finish(&self, hub: &Hub, taken: &Value, phase: &str) -> Value {
        let order = json!({ "key": taken["key"], "ending": { "done": "as ordered" } });
        self.send(hub, "run", json!({ "phase": phase }), order).1["order"].take()
    }
}

fn backup() -> Value {
    json!({ "do": "backup" })
}

#[test]
fn each_token_opens_only_its_own_routes() {
    let hub = Hub::start(&[]);
    let (a, b) = (Host(hub.add("a")), Host(hub.add("b")));
    let [admin, viewer, player] = ["admin", "read-only", "player"].map(|role| {
        let args = ["token", "create", "--role", role, "--name", &format!("the {role}")];
        let mut command = hub.worldkeep(&args);
        Ended::of(command.args(["--server", &hub.url, "--token", &hub.token()]))
            .stdout
            .trim()
            .to_owned()
    });
    let routes = [
        "GET /v1/fleet",
        "GET /v1/fleet/hosts/a",
        "GET /v1/fleet/batches/x",
        "GET /v1/fleet/rollouts/x",
        "GET /v1/whoami",
        "POST /v1/fleet/hosts",
        "DELETE /v1/fleet/hosts/b",
        "DELETE /v1/fleet/hosts/b/token",
        "POST /v1/fleet/orders",
        "DELETE /v1/fleet/orders/1",
        "POST /v1/fleet/rollout",
        "DELETE /v1/fleet/rollout",
        "POST /v1/tokens",
        "DELETE /v1/tokens/x",
        "POST /v1/owner-token",
    ];
    for route in routes {
        let (method, path) = route.split_once(' ').unwrap();
        let status = |token: &str| hub.request(token, method, path, &Value::Null).0;
        assert_eq!([status(&a.0), status("none"), status(&player)], [401, 401, 403], "{route}");
        assert_eq!(status(&viewer) == 403, method != "GET", "{route}");
    }
    for path in ["/v1/tokens", "/v1/worlds/fleet/backup"] {
        let statuses = [&a.0, &viewer].map(|token| hub.request(token, "GET", path, &Value::Null).0);
        assert_eq!(statuses, [401, 403], "{path}");
    }
    assert_eq!(Host(hub.token()).report(&hub, "run", json!({})), 401);

    let order = json!({ "hosts": ["b"], "order": backup() });
    let batch = hub.request(&admin, "POST", "/v1/fleet/orders", &order).1["batch"].take();
    assert_eq!(a.finish(&hub, &json!({ "key": batch }), "running"), Value::Null);
    let order = &hub.host("b")["orders"][0];
    assert_eq!([&order["state"], &order["by"]], ["waiting", "the admin"]);
    assert_eq!(b.take(&hub, "run"), json!({ "key": batch, "order": backup() }));
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let hub = Hub::start(&[]);
    let a = Host(hub.add("a"));
    hub.fails(&["add", "a"], "revoke it first");
    hub.fails(&["add", "../b"], "a host's name is");
    hub.fails(&["show", "b"], "there is no host `b`");
    hub.fails(&["backup", "a", "b"], "there is no host `b`");
    hub.fails(&["backup", "--all"], "no host is online");
    hub.fails(&["broadcast", "hello\nstop", "a"], "must be one line");
    hub.fails(&["restore", "a", "../../save"], "not by a path");
    hub.fails(&["cancel"], "no rolling restart");
    assert_eq!(hub.host("a")["orders"], json!([]));
    let (status, answer) = hub.request(&a.0, "POST", REPORT, &json!({ "version": 2 }));
    assert!(status == 400 && answer["error"].as_str().unwrap().contains("version 2"), "{answer}");
    assert_eq!(a.report(&hub, "run", json!({ "profile": "x".repeat(512 << 10) })), 400);

    let runs = ["first", "second", "first", "second"];
    assert_eq!(runs.map(|run| a.report(&hub, run, json!({}))), [200, 200, 409, 200]);
}

#[test]
fn what_a_host_reports_is_bounded_and_stays_text() {
    let hub = Hub::start(&[]);
    let text = "\u{1b}[2J\n\u{202e}";
    let alert = json!({ "time_ms": i64::MAX, "kind": text, "text": text.repeat(200) });
    let backup = json!({ "time_ms": i64::MIN, "name": text, "bytes": u64::MAX });
    let status = json!({ "halted_for": text, "alerts": vec![alert; 60], "backups": [backup] });
    assert_eq!(Host(hub.add("a")).report(&hub, "run", status), 200);
    let alerts = hub.host("a")["status"]["alerts"].take();
    assert_eq!(alerts.as_array().unwrap().len(), 50);
    assert!(alerts[0]["text"].as_str().unwrap().len() <= 1000);
    for args in [&["hosts"][..], &["show", "a"]] {
        let printed = Ended::of(&mut hub.command(args)).stdout;
        assert!(printed.contains(r"\u{1b}[2J\n\u{202e}"), "{printed}");
        assert!(!printed.contains(['\u{1b}', '\u{202e}']), "{printed}");
    }
}

#[test]
fn an_order_is_sent_again_only_to_the_run_that_it_was_first_sent_to() {
    let mut hub = Hub::start(&[]);
    let a = Host(hub.add("a"));
    hub.give("a", backup());
    hub.give("a", json!({ "do": "restart" }));
    let first = a.take(&hub, "run");
    hub.stop(Signal::KILL);
    hub.launch();
    assert_eq!((&first["order"], &a.take(&hub, "run")), (&backup(), &first));
    assert_eq!(a.take(&hub, "next run")["order"]["do"], "restart");
    assert_eq!(hub.host("a")["orders"][1]["state"], "interrupted");
}

#[test]
fn hosts_are_listed_with_their_numbers_in_order() {
    let hub = Hub::start(&[]);
    let names = ["eu-2", "eu-10", "us-1"];
    names.iter().rev().for_each(|name| _ = hub.add(name));
    let hosts = hub.ok(&["hosts"])["hosts"].take();
    assert_eq!([0, 1, 2].map(|at| hosts[at]["name"].clone()), names);
}

#[test]
fn an_order_for_an_absent_host_expires() {
    let hub = Hub::start(&["--order-ttl", "1s"]);
    let [a, _] = ["a", "b"].map(|name| Host(hub.add(name)));
    hub.fails(&["backup", "a"], "a: expired");
    hub.fails(&["restart", "a", "b"], "after 0 of 2 hosts: a: the host did not take it");
    assert_eq!([a.take(&hub, "run"), hub.host("b")["orders"].take()], [Value::Null, json!([])]);
}

#[test]
fn orders_are_bounded_and_heartbeats_are_not_logged() {
    let mut hub = Hub::start(&[]);
    let a = Host(hub.add("a"));
    for _ in 0..4 {
        (0..10).for_each(|_| hub.give("a", backup()));
        hub.fails(&["backup", "a"], "already has 10 orders");
        for order in &hub.host("a")["orders"].as_array().unwrap()[..10] {
            hub.ask("DELETE", &format!("/orders/{}", order["id"]), Value::Null);
        }
    }
    assert_eq!(hub.host("a")["orders"].as_array().unwrap().len(), 30);
    let mut transactions = || {
        hub.stop(Signal::TERM);
        let verified = Ended::of(&mut hub.worldkeep(&["verify", "--data", "hub", "--json"]));
        assert_eq!(verified.code, Some(0), "{verified:?}");
        hub.launch();
        let known = hub.host("a");
        (0..200).for_each(|at| _ = a.report(&hub, "run", json!({ "memory_bytes": at })));
        (verified.json()["worlds"]["fleet"]["txn"].as_u64().unwrap(), known)
    };
    let ((before, _), (after, known)) = (transactions(), transactions());
    assert!(after - before < 10, "{before} to {after}");
    assert_eq!(
        [&known["link"], &known["status"]["memory_bytes"]],
        [&json!("offline"), &json!(199)]
    );
}

#[test]
fn a_rolling_restart_waits_for_health_and_can_be_cancelled() {
    let hub = Hub::start(&[]);
    let [a, b] = ["a", "b"].map(|name| Host(hub.add(name)));
    let both = json!({ "hosts": ["a", "b"] });
    let start = || hub.request(&hub.token(), "POST", "/v1/fleet/rollout", &both).1;
    start();
    assert!(start()["error"].as_str().unwrap().contains("under way"));
    a.finish(&hub, &a.take(&hub, "run"), "backing_off");
    assert_eq!(hub.rollout()["outcome"], "a: it restarted, but is no longer healthy");

    start();
    let taken = a.take(&hub, "run");
    assert_eq!(hub.ok(&["cancel"])["outcome"], "cancelled by owner");
    assert!(start()["error"].as_str().unwrap().contains("`a` is still restarting"));
    a.finish(&hub, &taken, "running");
    assert_eq!([&hub.rollout()["done"], &hub.host("b")["orders"]], [&json!(1), &json!([])]);

    hub.ask("POST", "/rollout", json!({ "hosts": ["b", "a"] }));
    b.take(&hub, "run");
    hub.ok(&["remove", "b"]);
    assert_eq!(hub.rollout()["outcome"], "b: the host's token was revoked");
    assert_eq!(hub.host("a")["orders"].as_array().unwrap().len(), 2);
}

#[test]
fn the_hub_keeps_apart_from_a_game_server_and_holds_no_token() {
    let mut hub = Hub::start(&[]);
    let token = hub.add("a");
    hub.stop(Signal::TERM);
    let run = |args: &[&str]| Ended::of(&mut hub.worldkeep(args));
    run(&["export", "fleet", "out", "--data", "hub"]);
    let hosts = fs::read_to_string(hub.dir().join("out/host.jsonl")).unwrap();
    assert!(hosts.contains("token_sha256") && !hosts.contains(&token[5..]), "{hosts}");

    for folder in ["game", "worldkeep-fleet"] {
        fs::create_dir_all(hub.dir().join(folder).join("worlds/bank")).unwrap();
    }
    fs::write(hub.dir().join("worldkeep.toml"), "data = 'game'\ncert = 'none'").unwrap();
    for serve in [&["fleet"][..], &["fleet", "serve"]] {
        let mut command = hub.worldkeep(serve);
        let ended =
            Ended::of(command.args(["--listen", "127.0.0.1:0"]).env("WORLDKEEP_DATA", "game"));
        assert!(ended.stderr.contains("worldkeep-fleet holds the world `bank`"), "{ended:?}");
    }
}
