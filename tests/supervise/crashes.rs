//! Servers that crash, hang or leave.

use crate::host::{Host, Webhook};

#[test]
fn a_crash_loop_backs_off_then_halts_with_an_alert() {
    let (host, hook) = (Host::new("signals"), Webhook::new());
    let flags = [
        "--backoff",
        "20ms",
        "--crash-limit",
        "4",
        "--webhook",
        &hook.url,
        "--name",
        "<!here> eu-1",
    ];
    let game = ["sh", "-c", "echo \"run$WORLDKEEP_WEBHOOK\" >> runs; exit 7"];
    assert_eq!(host.supervise_command(&flags, &game).wait(), 75);

    assert_eq!(host.read("runs"), "run\n".repeat(4));
    let alerts = hook.alerts();
    let messages: Vec<_> = alerts.iter().map(|alert| alert["message"].as_str().unwrap()).collect();
    let pauses = ["20ms", "40ms", "80ms"]
        .map(|it| format!("the server exited with status 7; it starts again in {it}"));
    assert_eq!(messages[..3], pauses);
    assert_eq!((alerts.len(), &alerts[3]["kind"]), (4, &"crash_loop".into()));
    assert!(alerts[3]["text"].as_str().unwrap().starts_with("&lt;!here&gt; eu-1: crash loop"));
    assert!(!host.read("log").contains("secret"));
}

#[test]
fn a_crash_between_saves_starts_again_on_the_last_save() {
    let host = Host::new("palworld");
    let supervisor = host.supervise(&[]);
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    host.tell("autosave");
    host.event("save ends", 2);
    host.tell("crash");
    host.event("start", 3);
    host.in_phase("running");
    assert_eq!([host.backup_names("good").len(), host.backup_names("crash").len()], [1, 1]);
    supervisor.stop();
    host.assert_nothing_lost();
}

#[test]
fn a_crash_in_mid_write_halts_before_the_game_can_replace_its_world() {
    let (host, hook) = (Host::new("palworld"), Webhook::new());
    let supervisor = host.supervise(&["--webhook", &hook.url]);
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    // Four fifths of the file are there, and no check command is given.
    host.tell("crash in mid-write");
    host.tell("autosave");
    assert_eq!(supervisor.wait(), 75);

    let (torn, last) = (host.read("save/Level.sav"), hook.alerts().pop().unwrap());
    assert_eq!(last["kind"], "bad_save");
    assert!(last["message"].as_str().unwrap().contains("Level.sav, that has shrunk"), "{last}");
    assert_eq!(host.supervise(&[]).wait(), 75);
    assert_eq!((host.starts().len(), host.read("save/Level.sav")), (2, torn));
    assert_eq!(host.backup_names("rejected").len(), 1);

    host.backups(&["--restore", "latest"]).unwrap();
    let supervisor = host.supervise(&[]);
    host.in_phase("running");
    supervisor.stop();
    let starts = host.starts();
    assert_eq!((&starts[2].world, starts[2].coins), (&starts[0].world, 2));
}

#[test]
fn a_server_that_stops_answering_is_restarted() {
    let host = Host::new("palworld-rcon");
    let _supervisor = host.supervise(&["--unhealthy-after", "500ms", "--exit-timeout", "2s"]);
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    host.tell("hang");
    host.event("start", 3);
    host.in_phase("running");
    assert!(host.read("log").contains("failed its health check for 500ms"));
    assert_eq!(host.starts()[2].world, host.starts()[0].world);
}

#[test]
fn a_server_that_never_becomes_healthy_is_a_crash_loop_that_names_the_cause() {
    let host = Host::new("signals");
    let flags = [
        "--health",
        "echo no port; false",
        "--start-timeout",
        "200ms",
        "--crash-limit",
        "2",
        "--backoff",
        "0",
    ];
    assert_eq!(host.supervise_command(&flags, &["sleep", "300"]).wait(), 75);
    assert!(
        host.read("log")
            .contains("2 times in a row, and last did not become healthy within 200ms (no port")
    );
}

#[test]
fn a_server_that_leaves_with_status_0_is_backed_up_and_started_again_only_on_request() {
    let host = Host::new("signals");
    let game = ["sh", "-c", "mkdir -p save; echo run >> save/runs"];
    assert_eq!(host.supervise_command(&["--save-dir", "save"], &game).wait(), 0);
    assert_eq!((host.read("save/runs"), host.backup_names("good").len()), ("run\n".into(), 1));

    let flags = ["--save-dir", "save", "--restart-on-exit", "--crash-limit", "2", "--backoff", "0"];
    assert_eq!(host.supervise_command(&flags, &game).wait(), 75);
    assert_eq!(host.read("save/runs"), "run\n".repeat(3));
}

#[test]
fn a_program_that_is_not_there_is_named() {
    let host = Host::new("signals");
    assert_eq!(host.supervise_command(&[], &["./PalServer.sh"]).wait(), 75);
    assert!(host.read("log").contains("cannot run `./PalServer.sh`: No such file"));
}
