//! WebAssembly worlds, through the `worldkeep` program as an operator uses it.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Area, Client, Event, Focus, Query};
use worldkeep_module::Data;

use crate::players::{ROUND, assert_mentions, call, commit, eventually, outcome, watch};
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};

pub fn wasm(package: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-modules");
    let built = Ended::of(Command::new(script).arg(package));
    assert_eq!(built.code, Some(0), "{built:?}");
    built.stdout.trim().into()
}

/// A server with one world, `game`.
struct Operator {
    server: Process,
    dir: TempDir,
}

impl Operator {
    fn publishing(package: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let operator = Self { server: Process::serve(dir.path()), dir };
        operator.succeed(&["publish", "game", &wasm(package)]);
        operator
    }

    fn run(&self, args: &[&str]) -> Ended {
        self.server.run(self.dir.path(), Some(&owner_token(self.dir.path())), args)
    }

    #[track_caller]
    fn succeed(&self, args: &[&str]) -> String {
        let ended = self.run(args);
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.stdout
    }

    #[track_caller]
    fn fail(&self, args: &[&str]) -> String {
        let ended = self.run(args);
        assert_eq!(ended.code, Some(1), "{ended:?}");
        ended.stderr
    }

    fn after_a_crash(self) -> Self {
        drop(self.server);
        Self { server: Process::serve(self.dir.path()), dir: self.dir }
    }
}

/// Watches a table until its rows, sorted, satisfy `holds`.
fn await_rows<T: Data + Ord + 'static>(
    client: &mut Client,
    table: &str,
    holds: impl Fn(&[T]) -> bool,
) -> Vec<T> {
    let view = watch(client, table);
    eventually(|| {
        client.poll(ROUND).unwrap();
        let mut rows = client.view(view).unwrap().rows(table).unwrap();
        rows.sort();
        holds(&rows).then_some(rows)
    })
}

#[derive(Data, Debug, PartialEq)]
struct OldCircle {
    id: u32,
    x: f32,
    y: f32,
    radius: f32,
}

#[derive(Data)]
struct Hits {
    hits: u32,
}

#[test]
fn circles_keep_their_state_and_begin_to_collide_when_the_second_version_is_published_under_load() {
    let second = wasm("circles-v2");
    let operator = Operator::publishing("circles");
    operator.succeed(&["call", "game", "add_circles", "500"]);
    let focus = Focus::Point { space: 0, x: 512.0, y: 512.0 };
    let area = Area {
        table: "circle".into(),
        components: vec![],
        focus,
        enter_radius: 800.0,
        leave_radius: 800.0,
    };
    let mut players: Vec<_> = (0..8).map(|_| operator.server.connect("game", None)).collect();
    let view = players
        .iter_mut()
        .map(|player| player.subscribe(Query::Area(area.clone())))
        .last()
        .unwrap();
    let circles = |player: &Client| {
        let mut rows: Vec<OldCircle> = player.view(view).unwrap().rows("circle").unwrap();
        rows.sort_by_key(|circle| circle.id);
        rows
    };
    // Any disconnection or failed call fails the round.
    let mut unanswered = 0;
    let mut round = |players: &mut [Client], is_loaded: bool| {
        for player in players {
            if is_loaded && unanswered < 64 {
                player.call("add_circles", &(0u32,)).unwrap();
                unanswered += 1;
            }
            for event in player.poll(ROUND).unwrap() {
                assert!(
                    !matches!(event, Event::Failed { .. } | Event::Refused { .. }),
                    "{event:?}"
                );
                unanswered -= usize::from(matches!(event, Event::Committed { .. }));
            }
        }
        unanswered
    };
    eventually(|| {
        round(&mut players, true);
        players
            .iter()
            .all(|player| player.view(view).is_some_and(|view| view.is_ready()))
            .then_some(())
    });
    assert_mentions(
        players[0].view(view).unwrap().rows::<Hits>("circle").err().unwrap(),
        "no `hits`",
    );
    let before = circles(&players[0]);

    let token = owner_token(operator.dir.path());
    let mut publish =
        worldkeep(operator.dir.path(), &["publish", "game", &second, "--token", &token]);
    publish.env("WORLDKEEP_SERVER", &operator.server.addresses.http);
    let publisher = std::thread::spawn(move || Ended::of(&mut publish));
    eventually(|| {
        round(&mut players, true);
        assert!(players.iter().all(|player| player.view(view).unwrap().len() == 500));
        let have_collided = |player: &Client| {
            let rows = player.view(view).unwrap().rows::<Hits>("circle");
            rows.is_ok_and(|rows| rows.iter().any(|circle| circle.hits > 0))
        };
        (publisher.is_finished() && players.iter().all(have_collided)).then_some(())
    });
    eventually(|| (round(&mut players, false) == 0).then_some(()));
    assert_mentions(publisher.join().unwrap().stdout, "hits");

    let after = circles(&players[0]);
    let lasting = |rows: &[OldCircle]| {
        rows.iter().map(|circle| (circle.id, circle.radius)).collect::<Vec<_>>()
    };
    assert_eq!(lasting(&after), lasting(&before));
    assert_ne!(after, before);

    assert_mentions(operator.fail(&["rollback", "game"]), "--destroy-data");
    assert_mentions(operator.succeed(&["rollback", "game", "--dry-run"]), "(destroys data)");
    let operator = operator.after_a_crash();
    assert_mentions(operator.succeed(&["describe", "game"]), "hits: u32");
    operator.succeed(&["rollback", "game", "--destroy-data"]);
    let described = operator.succeed(&["describe", "game"]);
    assert!(described.contains("(public, 500 rows)") && !described.contains("hits"), "{described}");
}

#[test]
fn the_disconnect_hook_runs_once_for_each_player_who_left_or_was_online_in_a_crash() {
    let operator = Operator::publishing("lobby");
    drop(operator.server.connect("game", None));
    let mut online: Vec<_> = (0..10).map(|_| operator.server.connect("game", None)).collect();
    commit(&mut online[0], "check_in", ());
    await_rows(&mut online[0], "visit", |rows: &[(u64, u32)]| rows[0].1 == 1);

    let operator = operator.after_a_crash().after_a_crash();
    let visits =
        await_rows(&mut operator.server.connect("game", None), "visit", |_: &[(u64, u32)]| true);
    assert_eq!(
        visits.iter().map(|visit| visit.1).collect::<Vec<_>>(),
        [[1; 11].as_slice(), &[0]].concat()
    );
}

#[test]
fn a_player_whom_the_connect_hook_refuses_gets_the_reason_and_leaves_no_trace() {
    let operator = Operator::publishing("lobby");
    let mut inside = operator.server.connect("game", None);
    operator.succeed(&["call", "game", "close", "closed for repairs"]);
    let target = operator.server.addresses.target(Transport::Quic).unwrap();
    assert_mentions(Client::connect(&target, "game", None).err().unwrap(), "closed for repairs");
    assert_eq!(await_rows(&mut inside, "visit", |_: &[(u64, u32)]| true).len(), 1);
    assert_eq!(operator.succeed(&["logs", "game"]), "");
}

#[test]
fn a_timer_survives_a_crash_and_fires_once_and_no_client_can_call_its_reducer() {
    let operator = Operator::publishing("lobby");
    for (id, delay_ms) in [("1", "0"), ("2", "1500"), ("3", "3600000")] {
        operator.succeed(&["call", "game", "set_bell", id, delay_ms]);
    }
    assert_mentions(operator.fail(&["call", "game", "ring", "3"]), "run by the server");
    let operator = operator.after_a_crash();
    await_rows(&mut operator.server.connect("game", None), "bell", |rows: &[(u32, u32)]| {
        rows[1].1 > 0
    });
    let operator = operator.after_a_crash();
    let bells =
        await_rows(&mut operator.server.connect("game", None), "bell", |_: &[(u32, u32)]| true);
    assert_eq!(bells, [(1, 1), (2, 1), (3, 0)]);
}

#[test]
fn an_endless_loop_fails_its_call_alone_and_the_log_shows_where_and_keeps_text_inert() {
    let operator = Operator::publishing("lobby");
    let mut player = operator.server.connect("game", None);
    commit(&mut player, "set_bell", (1u32, 3_600_000i64));
    let (spin, _) = (player.call("spin", &()).unwrap(), player.call("check_in", &()).unwrap());
    assert_mentions(outcome(&mut player, spin).unwrap_err(), "time");
    call(&mut player, "say", ("\x1b[2Jwiped\n00:00:00.000Z error forged: line".to_string(),))
        .unwrap();
    assert_eq!(await_rows(&mut player, "bell", |_: &[(u32, u32)]| true), [(1, 0)]);

    let log = operator.succeed(&["logs", "game"]);
    assert_mentions(&log, "lobby::spin");
    assert_mentions(&log, "say: \\u{1b}[2Jwiped\n    00:00:00.000Z error forged");
    let entries: Value = operator.run(&["logs", "game", "--json"]).json();
    assert_eq!((&entries[0]["level"], &entries[1]["reducer"]), (&"error".into(), &"say".into()));
    let guest = operator.server.run(operator.dir.path(), None, &["logs", "game"]);
    assert_mentions(guest.stderr, "owner's token");
}

#[test]
fn a_queue_of_endless_loops_is_shed_and_other_players_get_their_turn() {
    let operator = Operator::publishing("lobby");
    let [mut spinner, mut other] = [(); 2].map(|()| operator.server.connect("game", None));
    (0..1000).for_each(|_| _ = spinner.call("spin", &()).unwrap());
    let (mut answered, mut shed) = (0, 0);
    eventually(|| {
        other.poll(ROUND).unwrap();
        for event in spinner.poll(ROUND).unwrap() {
            answered += 1;
            shed += usize::from(
                matches!(event, Event::Failed { reason, .. } if reason.starts_with("not run")),
            );
        }
        (answered == 1000).then_some(())
    });
    assert!(shed > 900, "{shed}");
    commit(&mut other, "check_in", ());
}

#[test]
fn a_bad_module_is_refused_and_a_damaged_stored_one_stops_the_start() {
    let operator = Operator::publishing("lobby");
    let junk = operator.dir.path().join("junk.wasm");
    std::fs::write(&junk, "not a module").unwrap();
    assert_mentions(operator.fail(&["publish", "game", junk.to_str().unwrap()]), "WebAssembly");
    assert_mentions(operator.succeed(&["publish", "game", &wasm("lobby")]), "already runs");

    let Operator { server, dir } = operator;
    drop(server);
    let stored = std::fs::read_dir(dir.path().join("data/worlds/game/modules")).unwrap();
    let stored = stored.map(|entry| entry.unwrap().path()).next().unwrap();
    std::fs::copy(wasm("bank"), &stored).unwrap();
    assert_mentions(
        Process::start(&mut worldkeep(dir.path(), &SERVE)).err().unwrap().stderr,
        "is damaged",
    );
}

#[test]
fn deleting_a_world_disconnects_its_players_and_keeps_its_files() {
    let operator = Operator::publishing("lobby");
    operator.succeed(&["publish", "other", "--example", "bank"]);
    let mut player = operator.server.connect("game", None);
    assert_mentions(operator.fail(&["delete", "game"]), "--yes");
    let moved_to = operator.run(&["delete", "game", "--yes", "--json"]).json()["moved_to"].clone();
    assert_mentions(eventually(|| player.poll(ROUND).err()), "deleted");
    assert!(operator.dir.path().join(moved_to.as_str().unwrap()).join("log").is_dir());

    operator.succeed(&["publish", "game", "--example", "plaza"]);
    let worlds = operator.after_a_crash().run(&["list", "--json"]).json();
    assert_eq!((&worlds[0]["module"], &worlds[1]["world"]), (&"plaza".into(), &"other".into()));
}

#[test]
fn completions_name_the_commands() {
    let script = Ended::of(&mut worldkeep(&std::env::temp_dir(), &["completions", "bash"])).stdout;
    assert!(script.contains("rollback") && script.contains("--destroy-data"), "{script}");
}
