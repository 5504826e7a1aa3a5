//! The console's files, and the routes behind its figures, backups and time slider.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{Request, Response};
use worldkeep::log::{FileDisk, IoMode};
use worldkeep::ops::BackupSchedule;
use worldkeep::server::{PublishOptions, Server, Source};
use worldkeep_client::transport::Transport;

use crate::players::*;
use crate::site::{Site, config};
use crate::tally;

fn fetch(server: &Server, path: &str, token: &str) -> Response<Vec<u8>> {
    let request = Request::get(server.addresses().http.clone() + path)
        .header("Authorization", format!("Bearer {token}"));
    let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build();
    let response = config.new_agent().run(request.body(()).unwrap()).unwrap();
    response.map(|mut body| body.read_to_vec().unwrap())
}

#[track_caller]
pub fn get(server: &Server, path: &str) -> Value {
    let response = fetch(server, path, &server.owner_token());
    let answer = serde_json::from_slice(response.body()).unwrap();
    assert_eq!(response.status(), 200, "{path}: {answer}");
    answer
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn the_files_need_no_token_and_come_with_a_strict_policy() {
    let site = Site::new("bank");
    let (http, token) = (&site.server.addresses().http, site.server.owner_token());
    assert_eq!(site.server.console_address(), format!("{http}/console/#token={token}"));
    for (path, kind) in [
        ("/console", "text/html"),
        ("/console/", "text/html"),
        ("/console/console.css", "text/css"),
        ("/console/console.js", "text/javascript"),
    ] {
        let response = fetch(&site.server, path, "");
        let header = |name| response.headers()[name].to_str().unwrap();
        assert_eq!(response.status(), 200, "{path}");
        assert_mentions(header("content-type"), kind);
        assert_mentions(header("content-security-policy"), "default-src 'none'");
        assert!(!header("content-security-policy").contains("unsafe"));
    }
    assert_eq!(fetch(&site.server, "/console/admin.token", "").status(), 404);
}

#[test]
fn the_seconds_add_up_to_what_happened() {
    let site = Site::new("bank");
    site.seed("bank", 10);
    let mut player = site.guest(Transport::Quic, "bank");
    watch(&mut player, "account");
    (0..20).for_each(|_| _ = commit(&mut player, "transfer", (0u32, 1u32, 1i64)));
    (0..3).for_each(|_| _ = call(&mut player, "transfer", (0u32, 1u32, 999i64)).unwrap_err());

    let sum = |figures: &Value, key: &str| -> u64 {
        figures["seconds"].as_array().unwrap().iter().map(|second| number(&second[key])).sum()
    };
    let figures = eventually(|| {
        let figures = get(&site.server, "/v1/worlds/bank/figures");
        let is_whole = sum(&figures, "failed") == 3 && sum(&figures, "sent_bytes") > 23 * 3;
        is_whole.then_some(figures)
    });
    assert_eq!([sum(&figures, "transactions"), sum(&figures, "calls")], [21, 24]);
    assert!(sum(&figures, "received_bytes") > 20 * 16, "{figures}");
    let seconds = figures["seconds"].as_array().unwrap();
    let busy = seconds.iter().find(|second| number(&second["transactions"]) > 0).unwrap();
    assert!(number(&busy["memory_bytes"]) > 1 << 20);
    for spread in [&busy["commit_us"], &busy["sync_us"]] {
        let [p50, p99, max] = ["p50", "p99", "max"].map(|key| number(&spread[key]));
        assert!(0 < p50 && p50 <= p99 && p99 <= max, "{spread}");
    }

    let transfer = named(&figures["reducers"], "transfer");
    assert_eq!([&transfer["calls"], &transfer["failed"]], [23, 3]);
    assert!((1..=number(&transfer["time_us"])).contains(&number(&transfer["slowest_us"])));
    assert_eq!(named(&figures["reducers"], "seed")["calls"], 1);

    let last = &seconds[seconds.len() - 1]["time"];
    let later = get(&site.server, &format!("/v1/worlds/bank/figures?after={last}"));
    assert!(later["seconds"].as_array().unwrap().iter().all(|s| number(&s["time"]) > number(last)));
}

#[test]
fn each_world_counts_its_own_players() {
    let site = Site::new("bank");
    let (bank, tally) = (site.server.world("bank").unwrap(), site.server.publish("t", "tally"));
    let players = || [&bank, tally.as_ref().unwrap()].map(|world| world.stats().players);
    let mut all = ["bank", "bank", "t"].map(|world| Some(site.guest(Transport::Quic, world)));
    wait_until(|| players() == [2, 1]);
    all[0] = None;
    wait_until(|| players() == [1, 1]);
}

#[test]
fn a_publish_keeps_the_figures_of_the_reducers_that_it_keeps() {
    let site = Site::with("tally", Arc::new(FileDisk::new(IoMode::Auto).unwrap()), |config| {
        config.modules = config.modules.clone().with("tally-again", tally::module());
    });
    commit(&mut site.guest(Transport::Quic, "tally"), "bump", ());
    let after_publishing = |module| {
        let options = PublishOptions { dry_run: false, destroy_data: true };
        site.server.publish_with("tally", Source::Linked(module), options).unwrap();
        get(&site.server, "/v1/worlds/tally/figures")["reducers"].clone()
    };
    assert_eq!(named(&after_publishing("tally-again"), "bump")["calls"], 1);
    let reducers = after_publishing("bank");
    assert!(reducers.as_array().unwrap().iter().all(|it| it["calls"] == 0), "{reducers}");
}

#[test]
fn memory_is_given_by_table() {
    let site = Site::new("bank");
    site.seed("bank", 100_000);
    let memory = get(&site.server, "/v1/worlds/bank/memory");
    let account = named(&memory["tables"], "account");
    // Twelve bytes a row, and dense keys need no index.
    assert!((1_200_000..1_210_000).contains(&number(&account["row_bytes"])), "{account}");
    assert_eq!([&account["rows"], &account["index_bytes"]], [100_000, 0]);
    assert!(number(&memory["process_bytes"]) > 1_200_000);

    site.server.publish("plaza", "plaza").unwrap();
    commit(&mut site.guest(Transport::Quic, "plaza"), "join", ("Ada".to_owned(), 0f32, 0f32));
    let tables = &get(&site.server, "/v1/worlds/plaza/memory")["tables"];
    assert!(["player", "position"].iter().all(|t| number(&named(tables, t)["index_bytes"]) > 0));
}

#[test]
fn scheduled_backups_are_listed_and_only_those_can_be_fetched() {
    let plain = Site::new("bank");
    let listing = get(&plain.server, "/v1/worlds/bank/backups");
    assert_eq!([&listing["schedule"], &listing["backups"]], [&json!(null), &json!([])]);

    let (data, backups) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (mut config, dir) = (config(data.path()), backups.path().to_owned());
    let (every, keep) = (Duration::from_secs(3600), 2.try_into().unwrap());
    config.saving.backups = Some(BackupSchedule { dir, every, keep });
    let server = Server::start(config).unwrap();
    server.publish("bank", "bank").unwrap();
    let listing = eventually(|| {
        Some(get(&server, "/v1/worlds/bank/backups")).filter(|it| it["backups"] != json!([]))
    });
    assert_eq!(listing["schedule"]["every_s"], 3600);
    let file = listing["backups"][0]["file"].as_str().unwrap();
    let fetch_as =
        |token: &str, file: &str| fetch(&server, &format!("/v1/worlds/bank/backups/{file}"), token);
    let (owner, on_disk) = (server.owner_token(), backups.path().join("bank").join(file));
    assert_eq!(*fetch_as(&owner, file).body(), std::fs::read(&on_disk).unwrap());
    assert_eq!(listing["backups"][0]["bytes"], on_disk.metadata().unwrap().len());

    std::fs::write(backups.path().join("bank/notes.txt"), "private").unwrap();
    for other in ["notes.txt", &format!("..%2Fbank%2F{file}")] {
        assert_eq!(fetch_as(&owner, other).status(), 404, "{other}");
    }
    let guest = Site { server, dir: data };
    let token = guest.guest(Transport::Quic, "bank").token().unwrap().to_owned();
    let path = format!("/v1/worlds/bank/backups/{file}");
    assert_eq!(fetch(&guest.server, &path, &token).status(), 403);
}
