//! Process trees, signals and input.

use std::io::Write;

use rustix::process::Signal;

use crate::host::{Host, is_alive, signal, until};

fn game_line() -> String {
    Host::game_command().map(|word| format!("'{word}'")).join(" ")
}

fn pid_in(host: &Host, file: &str) -> u32 {
    until(file, || host.read(file).trim().parse().ok())
}

#[test]
fn a_game_behind_a_start_script_is_measured_and_stopped_safely() {
    // The shell neither passes TERM on nor waits when it gets it.
    let host = Host::with("signals", |it| it.leak_mb_per_s = 50);
    let flags = ["--save-dir", "save", "--quiet", "100ms", "--memory-limit", "60MB"];
    let supervisor =
        host.supervise_command(&flags, &["sh", "-c", &format!("{}; true", game_line())]);
    host.event("start", 3);
    supervisor.stop();
    host.assert_nothing_lost();
    assert!(host.starts().iter().all(|start| !is_alive(start.pid)));
}

#[test]
fn a_game_that_crashes_in_its_last_save_behind_a_script_is_not_started_on_it() {
    let host = Host::new("signals");
    let flags = ["--save-dir", "save", "--quiet", "100ms"];
    let supervisor =
        host.supervise_command(&flags, &["sh", "-c", &format!("{}; true", game_line())]);
    host.event("start", 1);
    host.order(&["restart"]).unwrap();
    host.event("start", 2);
    host.tell("crash in mid-write");
    assert!(host.order(&["restart"]).unwrap_err().contains("has shrunk"));
    assert_eq!((supervisor.wait(), host.starts().len()), (75, 2));
}

#[test]
fn a_script_that_passes_term_on_is_not_seconded() {
    let host = Host::new("signals");
    let game = "trap 'echo TERM >> heard; n=20' TERM; n=3000; touch up; while [ $((n-=1)) -gt 0 ]; do sleep 0.1; done";
    host.write("game.sh", game);
    let script = "trap 'kill $!' TERM; sh game.sh & wait";
    let supervisor = host.supervise_command(&["--state-dir", "state"], &["sh", "-c", script]);
    until("the game", || host.path("up").exists().then_some(()));
    supervisor.stop();
    assert_eq!(host.read("heard"), "TERM\n");
}

#[test]
fn a_game_that_its_script_leaves_as_a_daemon_is_followed() {
    let host = Host::new("signals");
    let script = format!("setsid {} &", game_line());
    let flags =
        ["--save-dir", "save", "--quiet", "100ms", "--backoff", "0", "--health", "test -e events"];
    let supervisor = host.supervise_command(&flags, &["sh", "-c", &script]);
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    host.event("start", 2);
    host.assert_nothing_lost();
    host.tell("crash");
    host.event("start", 3);
    supervisor.stop();
    assert!(host.starts().iter().all(|start| !is_alive(start.pid)));
}

#[test]
fn orphans_are_reaped_and_none_outlives_the_server() {
    let host = Host::new("signals");
    let script = "(sh -c 'echo $$ > brief' &); (setsid sh -c 'echo $$ > lasting; exec sleep 300' &); exec sleep 300";
    let mut bystander = host.command("sleep").arg("300").spawn().unwrap();
    let supervisor = host.supervise_command(&["--state-dir", "state"], &["sh", "-c", script]);
    let [brief, lasting] = ["brief", "lasting"].map(|file| pid_in(&host, file));
    until("the zombie to go", || {
        (!std::fs::exists(format!("/proc/{brief}")).unwrap()).then_some(())
    });
    assert!(is_alive(lasting));

    supervisor.stop();
    assert!(!is_alive(lasting) && is_alive(bystander.id()));
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn signals_are_forwarded_but_wait_for_a_save() {
    let host = Host::new("signals");
    let supervisor = host.supervise(&[]);
    host.event("start", 1);
    host.tell("stall");
    signal(supervisor.child.id(), Signal::USR1);
    host.event("save stalls", 1);
    for sent in [Signal::HUP, Signal::HUP] {
        signal(supervisor.child.id(), sent);
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    std::fs::remove_file(host.path("stall")).unwrap();
    host.event("HUP", 1);

    // Nor does a second Ctrl-C hurry a save.
    host.tell("stall");
    signal(supervisor.child.id(), Signal::INT);
    host.event("save stalls", 2);
    signal(supervisor.child.id(), Signal::INT);
    host.logged("stopping already");
    std::fs::remove_file(host.path("stall")).unwrap();
    assert_eq!(supervisor.wait(), 0);
    host.assert_nothing_lost();
    assert_eq!((host.saved_coins(), host.backup_names("good").len()), (Some(1), 1));
}

#[test]
fn a_console_game_gets_its_orders_and_the_operators_typing_as_lines() {
    let host = Host::new("signals");
    host.write(
        "console.toml",
        "[actions]\nbroadcast = { stdin = 'say {text}' }\nexit = { stdin = 'stop' }",
    );
    let script = r#"while read -r line; do printf '%s\n' "$line" >> heard; [ "$line" = stop ] && exit; done"#;
    let mut supervisor = host.supervise_command(
        &["--profile", "console.toml", "--save-dir", "save", "--quiet", "0"],
        &["sh", "-c", script],
    );
    host.in_phase("running");
    // The end of the supervisor's own input is not passed on.
    writeln!(supervisor.child.stdin.take().unwrap(), "time set day").unwrap();
    until("the typing", || host.read("heard").contains("day").then_some(()));
    host.order(&["broadcast", "hi;\nstop {seconds}"]).unwrap();
    supervisor.stop();
    assert_eq!(
        host.read("heard"),
        "time set day\nsay hi, stop {seconds}\nsay The server is shutting down.\nstop\n"
    );
}

#[test]
fn a_memory_limit_can_be_a_share_of_the_host() {
    let host = Host::new("signals");
    let supervisor = host.supervise(&["--memory-limit", "50%"]);
    let (status, all) =
        (host.in_phase("running"), worldkeep::ops::host::memory_available_bytes().unwrap());
    assert!(status["memory_limit_bytes"].as_u64().unwrap().abs_diff(all / 2) < 1000);
    assert!((1 << 20..all / 2).contains(&status["memory_bytes"].as_u64().unwrap()));
    supervisor.stop();
}
