//! A supervisor that is itself killed.

use rustix::process::Signal;
use serde_json::Value;

use crate::host::{Host, is_alive, signal, until};

#[test]
fn the_next_supervisor_takes_over_the_running_server_and_a_second_is_refused() {
    let host = Host::new("palworld");
    let first = host.supervise(&[]);
    host.in_phase("running");
    assert_eq!(host.supervise(&[]).wait(), 1);
    assert!(host.read("log").contains("another supervisor is running"));
    assert_eq!(host.supervise(&["--backup-dir", "other"]).wait(), 75);
    assert!(host.read("log").contains("which another supervisor started"));
    drop(first);
    assert!(host.backups(&["--accept"]).unwrap_err().contains("still running"));

    let second = host.supervise(&[]);
    assert_eq!(host.in_phase("running")["alerts"][0]["kind"], "taken_over");
    assert_eq!(host.starts().len(), 1);
    host.order(&["restart"]).unwrap();
    second.stop();
    assert_eq!(host.saved_coins(), Some(2));
    host.assert_nothing_lost();
}

#[test]
fn a_restart_that_is_cut_off_in_the_save_is_finished_without_breaking_it() {
    let host = Host::new("palworld");
    host.tell("stall");
    let first = host.supervise(&["--restart-every", "1s"]);
    host.event("save stalls", 1);
    drop(first);

    let second = host.supervise(&[]);
    host.in_phase("saving");
    std::fs::remove_file(host.path("stall")).unwrap();
    host.event("start", 2);
    host.in_phase("running");
    second.stop();
    host.assert_nothing_lost();
}

#[test]
fn a_server_that_has_been_asked_to_exit_is_not_asked_again() {
    let host = Host::new("signals");
    host.tell("stall");
    let first = host.supervise(&["--restart-every", "1s"]);
    host.event("save stalls", 1);
    drop(first);

    let second = host.supervise(&[]);
    host.in_phase("stopping");
    std::fs::remove_file(host.path("stall")).unwrap();
    host.event("start", 2);
    host.in_phase("running");
    second.stop();
    assert_eq!(host.read("events").matches("TERM").count(), 2);
    host.assert_nothing_lost();
}

#[test]
fn kills_at_any_moment_of_the_cycle_lose_nothing_and_never_start_two_servers() {
    let seed = 0x5eed;
    let (host, mut random) =
        (Host::with("palworld", |it| it.save_ms = 100), fastrand::Rng::with_seed(seed));
    let flags = ["--memory-limit", "1MB", "--quiet", "50ms", "--exit-timeout", "1s"];
    let cues = [
        "restarting the",
        "asking for a save",
        "save is finished",
        "asking the server",
        "backed up",
        "started the",
    ];
    for cue in cues.iter().cycle().take(12) {
        let before = host.read("log").matches(cue).count();
        let supervisor = host.supervise(&flags);
        until(cue, || (host.read("log").matches(cue).count() > before).then_some(()));
        std::thread::sleep(std::time::Duration::from_millis(random.u64(0..30)));
        drop(supervisor);
        assert!(
            host.starts().iter().filter(|start| is_alive(start.pid)).count() <= 1,
            "seed {seed}"
        );
    }
    let last = host.supervise(&[]);
    host.in_phase("running");
    last.stop();
    host.assert_nothing_lost();
    host.backups(&["--verify"]).unwrap();
}

#[test]
fn a_restore_that_was_cut_off_is_finished_before_the_server_starts() {
    let host = Host::new("palworld");
    let supervisor = host.supervise(&[]);
    host.in_phase("running");
    supervisor.stop();
    edit_state(&host, |state| state["restoring"] = host.backup_names("good")[0].clone().into());
    host.write("save/Level.sav", "half");

    let supervisor = host.supervise(&[]);
    host.in_phase("running");
    supervisor.stop();
    assert_eq!(host.saved_coins(), Some(2));
    host.assert_nothing_lost();
}

#[test]
fn a_restore_that_is_cut_off_in_its_countdown_still_happens() {
    let host = Host::new("palworld");
    let first = host.supervise(&[]);
    host.in_phase("running");
    first.stop();
    let second = host.supervise(&["--countdown", "1h"]);
    host.in_phase("running");
    std::thread::scope(|scope| {
        scope.spawn(|| host.backups(&["--restore", "latest"]).unwrap_err());
        host.in_phase("counting_down");
        drop(second);
    });

    let third = host.supervise(&[]);
    host.event("start", 3);
    assert_eq!(host.starts().iter().map(|start| start.coins).collect::<Vec<_>>(), [1, 2, 2]);
    host.in_phase("running");
    third.stop();
}

#[test]
fn a_stranger_that_has_come_by_the_servers_number_is_left_alone() {
    let host = Host::new("palworld");
    let first = host.supervise(&[]);
    host.in_phase("running");
    drop(first);
    signal(host.starts()[0].pid, Signal::KILL);
    until("the game's end", || (!is_alive(host.starts()[0].pid)).then_some(()));
    let mut stranger = host.command("sleep").arg("300").spawn().unwrap();
    edit_state(&host, |state| {
        state["run"]["processes"]["first"]["pid"] = stranger.id().into();
        state["run"]["step"] = "restarting".into();
    });

    let second = host.supervise(&[]);
    host.in_phase("running");
    second.stop();
    assert_eq!((host.starts().len(), stranger.try_wait().unwrap()), (2, None));
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
}

fn edit_state(host: &Host, change: impl FnOnce(&mut Value)) {
    let path = "save-backups/.supervisor/state.json";
    let mut state = serde_json::from_str(&host.read(path)).unwrap();
    change(&mut state);
    host.write(path, &state.to_string());
}
