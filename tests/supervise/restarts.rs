//! Planned restarts.

use std::process::Stdio;
use std::time::Duration;

use worldkeep::ops::rcon::Client;

use crate::host::{Host, until};
use crate::stand_in::PASSWORD;

pub const CHECK: &str = r#"tail -c 4 "$SAVE_DIR/Level.sav" | grep -q END"#;

#[test]
fn the_usual_script_of_save_then_exit_loses_the_world() {
    let host = Host::new("palworld-rcon");
    let run = |script: &dyn Fn(&mut Client)| {
        let [program, arguments @ ..] = Host::game_command();
        let mut game = host.command(program).args(arguments).stdout(Stdio::null()).spawn().unwrap();
        let connect =
            || Client::connect(&host.habits.address, PASSWORD, Duration::from_secs(60)).ok();
        let mut rcon = until("RCON", connect);
        assert_eq!(rcon.command("Save").unwrap(), "Complete Save");
        script(&mut rcon);
        _ = rcon.command("DoExit");
        game.wait().unwrap();
    };
    run(&|_| host.event("save ends", 1));
    // However long the script sleeps, some day the save takes longer.
    host.tell("stall");
    run(&|_| host.event("save stalls", 1));
    run(&|_| {});

    let starts = host.starts();
    assert_eq!(starts.iter().map(|start| start.coins).collect::<Vec<_>>(), [1, 2, 1]);
    assert!(starts[0].world == starts[1].world && starts[1].world != starts[2].world);
}

#[test]
fn twenty_supervised_restarts_of_a_leaking_game_lose_nothing() {
    // Its save begins only after the quiet period would have passed, and then takes longer than that.
    let host = Host::with("palworld-rcon", |it| (it.leak_mb_per_s, it.save_delay_ms) = (100, 120));
    let supervisor =
        host.supervise(&["--memory-limit", "30MB", "--quiet", "80ms", "--backup-keep", "3"]);
    host.event("start", 21);
    supervisor.stop();

    host.assert_nothing_lost();
    assert_eq!(host.saved_coins(), Some(host.starts().len() as u64));
    assert!(host.read("log").matches("of memory, and the limit is 28.6 MiB").count() >= 20);
    assert_eq!(host.backup_names("good").len(), 3);
    host.backups(&["--verify"]).unwrap();
}

#[test]
fn each_profile_counts_down_saves_waits_exits_and_starts_in_that_order() {
    let run = |(dialect, notice): (&str, &str)| {
        let host = Host::new(dialect);
        let supervisor = host.supervise(&["--countdown", "1s", "--check", CHECK]);
        assert_eq!(host.in_phase("running")["players"], 3, "{dialect}");
        host.order(&["restart"]).unwrap();

        let events: Vec<_> =
            host.events().into_iter().filter(|it| !it.starts_with("save-o")).collect();
        assert_eq!(events[1..5], [notice, "save begins", "save ends", "exit"], "{dialect}");
        let status = host.order(&["status"]).unwrap();
        assert_eq!((&status["phase"], &status["restarts"]), (&"running".into(), &1.into()));
        assert_eq!(status["backups"][0]["name"], host.backup_names("good")[0]);
        supervisor.stop();
        host.assert_nothing_lost();
        assert_eq!(host.saved_coins(), Some(2));
    };
    std::thread::scope(|scope| {
        scope.spawn(|| run(("palworld", "broadcast The server restarts in 1 second.")));
        scope.spawn(|| run(("palworld-rcon", "broadcast The_server_restarts_in_1_second.")));
        scope.spawn(|| run(("minecraft", "broadcast The server restarts in 1 second.")));
    });
}

#[test]
fn a_game_that_saves_on_term_gets_it_only_after_its_autosave_and_on_schedule() {
    let host = Host::new("signals");
    host.tell("stall");
    host.tell("autosave");
    let supervisor = host.supervise(&["--restart-every", "2s"]);
    host.event("save stalls", 1);
    host.in_phase("saving");
    // Far longer than the quiet period, with no change to the open file.
    std::thread::sleep(Duration::from_millis(600));
    std::fs::remove_file(host.path("stall")).unwrap();
    host.event("start", 3);
    host.in_phase("running");
    supervisor.stop();
    host.assert_nothing_lost();
    assert!(host.read("log").contains("it is restarted every 2s"));
}

#[test]
fn a_daily_restart_comes_at_its_time() {
    let host = Host::new("signals");
    let at = jiff::ZonedDateTime::now().checked_add(jiff::Span::new().seconds(5)).unwrap();
    let times = format!(
        "{},{}",
        at.strftime("%T"),
        at.checked_sub(jiff::Span::new().hours(2)).unwrap().strftime("%R")
    );
    let supervisor = host.supervise(&["--restart-at", &times, "--save-signal", "sigusr1"]);
    host.event("start", 2);
    assert!(jiff::Timestamp::now().as_second() >= at.timestamp().as_second());
    host.in_phase("running");
    supervisor.stop();
    assert_eq!(host.starts().len(), 2);
    host.assert_nothing_lost();
}

#[test]
fn a_save_that_never_finishes_calls_the_restart_off() {
    let host = Host::new("palworld");
    let _supervisor = host.supervise(&["--save-timeout", "2s"]);
    host.in_phase("running");
    host.tell("stall");
    let error = host.order(&["restart"]).unwrap_err();
    assert!(
        error.contains("called off") && error.contains("Level.sav is open for writing"),
        "{error}"
    );
    assert_eq!(host.events().last().unwrap(), "broadcast The restart is called off.");
    assert!(!host.read("events").contains("exit") && !host.read("events").contains("TERM"));

    std::fs::remove_file(host.path("stall")).unwrap();
    until("a restart", || host.order(&["restart"]).ok());
    host.assert_nothing_lost();
}

#[test]
fn a_save_that_fails_its_check_leaves_the_only_sound_world_running() {
    let host = Host::new("palworld");
    let _supervisor = host.supervise(&["--check", CHECK]);
    host.in_phase("running");
    host.tell("spoil");
    let error = host.order(&["restart"]).unwrap_err();
    assert!(error.contains("called off") && error.contains("fails its check"), "{error}");
    assert_eq!(host.read("events").matches("save ends").count(), 3);

    std::fs::remove_file(host.path("spoil")).unwrap();
    host.order(&["restart"]).unwrap();
    assert_eq!(host.starts().len(), 2);
    host.assert_nothing_lost();
}

#[test]
fn a_save_that_comes_out_short_calls_the_restart_off() {
    let host = Host::new("palworld");
    let _supervisor = host.supervise(&[]);
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    host.tell("disk full");
    assert!(host.order(&["restart"]).unwrap_err().contains("has shrunk"));

    std::fs::remove_file(host.path("disk full")).unwrap();
    host.order(&["restart"]).unwrap();
    assert_eq!(host.starts().len(), 3);
    host.assert_nothing_lost();
}

#[test]
fn term_and_then_kill_come_only_after_their_limits_and_not_in_a_save() {
    let host = Host::with("palworld", |it| (it.ignores_exit, it.ignores_term) = (true, true));
    let supervisor = host.supervise(&["--exit-timeout", "3s", "--term-timeout", "300ms"]);
    host.in_phase("running");
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(host.order(&["restart"]).unwrap_err().contains("had to be killed")));
        host.event("exit", 1);
        host.tell("stall");
        host.tell("autosave");
        host.event("save stalls", 1);
        std::thread::sleep(Duration::from_millis(3500));
        std::fs::remove_file(host.path("stall")).unwrap();
    });
    host.event("start", 2);
    let events = host.events();
    assert_eq!(events[3..8], ["exit", "save begins", "save stalls", "save ends", "TERM"]);
    assert!(host.read("log").contains("sending KILL"));
    host.assert_nothing_lost();
    drop(supervisor);
}

#[test]
fn a_file_that_is_always_open_is_named_and_can_be_excused() {
    let host = Host::new("signals");
    let game = ["sh", "-c", "mkdir -p save; echo up >> runs; exec sleep 300 3>> save/world.db"];
    let flags = ["--save-dir", "save", "--quiet", "50ms", "--save-timeout", "500ms"];
    let supervisor = host.supervise_command(&flags, &game);
    host.in_phase("running");
    assert!(host.order(&["restart"]).unwrap_err().contains("world.db is open for writing"));
    // It has not changed through the whole limit, so a stop goes ahead.
    supervisor.stop();

    let supervisor =
        host.supervise_command(&[&flags[..4], &["--stays-open", "*.db"]].concat(), &game);
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    supervisor.stop();
    assert_eq!(host.read("runs"), "up\n".repeat(3));
}
