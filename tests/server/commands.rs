//! The command line and its settings.

use std::fs;

use plaza::Player;
use serde_json::json;

use crate::players::{assert_mentions, watch};
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};

#[test]
fn publish_and_call_report_on_the_right_stream_with_the_right_exit_code() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    let run = |token, line: &str| server.run(dir.path(), token, &Vec::from_iter(line.split(' ')));
    let owner = Some(owner.as_str());
    let created = "world `b` is created, and runs `bank`\n  add table `account`\n  \
                   add reducer `seed`\n  add reducer `transfer`\n";
    for (token, line, stdout) in [
        (owner, "publish b --example bank", created),
        (owner, "publish b --example bank", "world `b` already runs `bank`\n"),
        (owner, "call b seed 2 9007199254740993", "committed at transaction 2\n"),
        (None, "call b transfer 0 1 9007199254740993 --json", "{\"txn\":3}\n"),
    ] {
        let ended = run(token, line);
        assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (Some(0), stdout, ""));
    }
    for (line, cause) in [
        ("publish c --example bank", "needs the owner's token"),
        ("call b seed 2 2", "only the owner may call `seed`"),
        ("call b transfer 0 1 1", "the balance of account 0 is 0"),
        ("call b transfer 0 1 -5", "1 or more, not -5"),
        ("call b transfer 0 1 lots", "amount"),
        ("call b/c transfer", "no world `b/c`"),
    ] {
        let ended = run(None, line);
        assert_eq!((ended.code, &*ended.stdout), (Some(1), ""), "{line}");
        assert_mentions(ended.stderr, cause);
        assert_mentions(&run(None, &format!("{line} --json")).json()["error"], cause);
    }
    assert_eq!(run(None, "call b").code, Some(2));
}

#[test]
fn text_arguments_stay_text() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    server.run(dir.path(), Some(&owner), &["publish", "p", "--example", "plaza"]);
    let names = ["007", "1e3", "null", "true", "[1]", "\"quoted\"", "", "Zoë 山", "--json"];
    for name in names {
        let ended = server.run(dir.path(), None, &["call", "p", "join", "--", name, "-1.5", "2"]);
        assert_mentions(ended.stdout, "committed");
    }
    let mut client = server.connect("p", None);
    let view = watch(&mut client, "player");
    let mut players: Vec<Player> = client.view(view).unwrap().rows("player").unwrap();
    players.sort_by_key(|player| player.entity);
    assert_eq!(Vec::from_iter(players.iter().map(|player| &player.name)), names);
}

#[test]
fn a_flag_wins_over_the_environment_and_that_over_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let file = "\u{feff}# From Notepad\r\ndata = \"file\"\r\ntick_ms = 20\r\nlog = \"error\"\r\n\
                durability = \"async\"\r\nlaminar = \"127.0.0.1:0\"\r\n";
    fs::write(dir.path().join("worldkeep.toml"), file).unwrap();
    for (environment, flag, winner) in
        [(None, None, "file"), (Some("env"), None, "env"), (Some("env"), Some("flag"), "flag")]
    {
        let mut command = worldkeep(dir.path(), &["serve", "--listen", "127.0.0.1:0", "--json"]);
        command.envs(environment.map(|data| ("WORLDKEEP_DATA", data)));
        let server = Process::start(command.args(flag.map(|data| format!("--data={data}"))));
        let server = server.unwrap();
        assert!(dir.path().join(winner).join("admin.token").exists(), "{winner}");
        assert!(server.addresses.laminar.is_some());
        assert_eq!(server.stderr(), "", "the warning about async is below the file's level");
    }
}

#[test]
fn a_bad_settings_file_is_named_with_what_is_wrong_in_it() {
    let dir = tempfile::tempdir().unwrap();
    for (contents, cause) in [
        (&b"lisen = \"x\""[..], "`lisen` is not a setting; the settings are"),
        (b"[server]\nshards = 1", "`server` must be a line such as"),
        (b"shards = ", "line 1"),
        (b"Version = 1\nlisen = 1", "`lisen` is not a setting"),
        (b"lisen = 1\nversion = 2", "its format is version 2, and this Worldkeep reads 1"),
        (b"\xff\xfes\0", "not UTF-8"),
    ] {
        fs::write(dir.path().join("worldkeep.toml"), contents).unwrap();
        let ended = Process::start(&mut worldkeep(dir.path(), &SERVE)).err().unwrap();
        assert_eq!(ended.code, Some(1));
        assert_mentions(&ended.stderr, "in worldkeep.toml");
        assert_mentions(&ended.stderr, cause);
    }
    assert!(!dir.path().join("data").exists());
}

#[test]
fn a_second_demo_finds_what_the_first_left() {
    let dir = tempfile::tempdir().unwrap();
    let args = ["demo", "--players", "20", "--seconds", "1", "--data", "data", "--json"];
    let [first, second] = [(); 2].map(|()| {
        let ended = Ended::of(&mut worldkeep(dir.path(), &args));
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.json()
    });
    assert_eq!((&first["found"]["players"], &first["left"]["players"]), (&json!(0), &json!(20)));
    assert_eq!(second["found"]["players"], 20);
    assert!(second["found"]["txn"].as_u64() >= first["left"]["txn"].as_u64());
    assert_eq!(second["left"]["players"], 20, "the bots return as themselves");
}
