//! `worldkeep replay` on WebAssembly worlds that a real server has run.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Area, Client, Focus, Query};

use crate::annals::{contents, offline};
use crate::players::{
    ROUND, accounts, assert_mentions, call, commit, eventually, wait_until, watch,
};
use crate::process::{Ended, Process, owner_token, worldkeep};

fn wasm(package: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-modules");
    Ended::of(Command::new(script).arg(package)).stdout.trim().into()
}

#[track_caller]
fn operate(server: &Process, dir: &Path, args: &[&str]) -> Value {
    let ended = server.run(dir, Some(&owner_token(dir)), &[args, &["--json"]].concat());
    assert_eq!(ended.code, Some(0), "{ended:?}");
    ended.json()
}

fn listen(dir: &Path, world: &str, flags: &[&str]) -> Process {
    let args = ["replay", world, "--data", "data", "--listen", "127.0.0.1:0", "--json"];
    Process::start(worldkeep(dir, &args).args(flags)).unwrap()
}

#[test]
fn circles_replay_as_recorded_diverge_once_they_collide_and_can_be_watched_in_an_area() {
    let (dir, second) = (tempfile::tempdir().unwrap(), wasm("circles-v2"));
    let (dir, server) = (dir.path(), Process::serve(dir.path()));
    let txn = || operate(&server, dir, &["describe", "game"])["txn"].as_u64().unwrap();
    operate(&server, dir, &["publish", "game", &wasm("circles")]);
    operate(&server, dir, &["call", "game", "add_circles", "1000"]);
    wait_until(|| txn() > 5);
    operate(&server, dir, &["publish", "game", &second]);
    let published_by = txn();
    wait_until(|| txn() > published_by + 3);
    assert!(server.terminate().success());
    let files = contents(dir);

    let same = offline(dir, "replay game");
    assert_eq!(same.code, Some(0), "{same:?}");
    assert_mentions(same.stdout, "replayed transactions 1 to ");
    let other = offline(dir, &format!("replay game --module {second}"));
    assert_eq!(other.code, Some(1), "{other:?}");
    assert_mentions(&other.stdout, "tick step()\n    table     circle\n    key       id: ");
    assert_mentions(&other.stdout, "field     v");
    assert_mentions(other.stderr, "the replay diverges at transaction 3");
    let later =
        offline(dir, &format!("replay game --module {second} --from {} --json", published_by + 1));
    assert_eq!((later.code, &later.json()["divergence"]), (Some(0), &Value::Null));

    let show = listen(dir, "game", &["--to", "5", "--wait", "--hold"]);
    let mut client = show.connect("game", None);
    let view = client.subscribe(Query::Area(Area {
        table: "circle".into(),
        components: vec![],
        focus: Focus::Point { space: 0, x: 512.0, y: 512.0 },
        enter_radius: 800.0,
        leave_radius: 800.0,
    }));
    eventually(|| {
        client.poll(ROUND).unwrap();
        client.view(view).filter(|view| view.len() == 1000).map(drop)
    });
    show.terminate();
    assert_eq!(contents(dir), files);
}

#[test]
fn a_served_replay_keeps_the_directorys_tokens_and_bans_and_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, server) = (dir.path(), Process::serve(dir.path()));
    server.open_bank(dir, 2);
    let (mut teller, outlaw) = (server.connect("bank", None), server.connect("bank", None));
    (0..10).for_each(|_| _ = commit(&mut teller, "transfer", (0u32, 1u32, 1i64)));
    let [token, banned] = [&teller, &outlaw].map(|client| client.token().unwrap().to_owned());
    operate(&server, dir, &["ban", &outlaw.identity().unwrap().to_string()]);
    assert_mentions(offline(dir, "replay bank").stderr, "stop the server first");
    assert!(server.terminate().success());
    let files = contents(dir);

    let show = listen(dir, "bank", &["--from", "3", "--speed", "max", "--wait"]);
    let target = show.addresses.target(Transport::Quic).unwrap();
    assert_mentions(
        Client::connect(&target, "bank", Some(&banned)).map(drop).unwrap_err(),
        "banned",
    );
    let mut client = show.connect("bank", Some(&token));
    assert_eq!(client.identity(), teller.identity());
    assert_mentions(
        call(&mut client, "transfer", (0u32, 1u32, 1i64)).unwrap_err(),
        "this is a replay",
    );
    for line in [
        "call bank transfer 0 1 1",
        "delete bank --yes",
        "token rotate",
        "save bank",
        "publish new --example bank",
    ] {
        let ended = show.run(dir, Some(&owner_token(dir)), &Vec::from_iter(line.split(' ')));
        assert_mentions(ended.stderr, "this is a replay");
    }
    let sql = |text| show.run(dir, Some(&owner_token(dir)), &["sql", "bank", text, "--json"]);
    assert_mentions(sql("DELETE FROM account WHERE id = 0").stderr, "this is a replay");
    assert_eq!(sql("SELECT balance FROM account WHERE id = 0").json()["rows"][0][0], 1_000_000);
    assert_eq!(operate(&show, dir, &["describe", "bank"])["txn"], 2, "it waits for a subscriber");
    let view = watch(&mut client, "account");
    eventually(|| client.poll(ROUND).err());
    assert_eq!(accounts(&client, view), [(0, 999_990), (1, 1_000_010)]);
    drop(show);
    assert_eq!(contents(dir), files);

    for (flags, cause) in [
        ("--speed 0", "a speed is a number above 0"),
        ("--module data/admin.token", "not a WebAssembly module"),
        ("--from 99", "the latest is 12"),
    ] {
        let ended = offline(dir, &format!("replay bank {flags}"));
        assert_ne!(ended.code, Some(0));
        assert_mentions(ended.stderr, cause);
    }
}
