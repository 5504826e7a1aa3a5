//! The bots themselves, as a library and as the `load-bot` program beside this test.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use load_bot::{Cast, ServerInfo};
use serde_json::Value;
use worldkeep_client::transport::Transport;

use crate::quiet_server;

const SCENARIO: &str = "title = '<b>'
players = 11
ramp_seconds = 0.5
warmup_seconds = 0.5
seconds = 6
churn = { stay_seconds = 4, away_seconds = 0.2, newcomers = 0.3 }
link = { loss = 0.02, delay_ms = 20 }";

#[test]
fn two_processes_share_a_run_and_their_results_add_up() {
    let (server, folder) = (quiet_server(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("s.toml"), SCENARIO).unwrap();
    let start = |arguments: String| {
        let mut command = Command::new(
            std::env::current_exe().unwrap().parent().unwrap().with_file_name("load-bot"),
        );
        command.current_dir(&folder).env("WORLDKEEP_SERVER", format!("http://{}", server.quic));
        command.args(arguments.split(' ')).arg("--json").stdout(Stdio::piped());
        command.spawn().expect("`cargo test --workspace` builds load-bot")
    };
    let finish = |child: std::process::Child| -> Value {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let at = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 5;
    let hosts = [1, 2]
        .map(|n| start(format!("run s.toml --share {n}/2 --start-at {at} --results {n}.json")));
    let hosts = hosts.map(finish);
    let merged = finish(start("merge 1.json 2.json --html r.html".into()));

    for key in ["/players", "/visible_samples", "/behaviours/walk/committed", "/newcomers", "/left"]
    {
        let [one, other, sum] =
            [&hosts[0], &hosts[1], &merged].map(|it| it.pointer(key).unwrap().as_u64().unwrap());
        assert!(one > 0 && other > 0 && one + other == sum, "{key}: {one} + {other}, {sum}");
    }
    assert!(merged["returners"].as_u64() > Some(0));
    // A step crosses the slow link twice before anyone sees it.
    assert!(merged["visible_p50_ms"].as_f64() >= Some(40.0));
    assert_eq!(server.sql("SELECT count(*) FROM player")[0][0], merged["newcomers"]);
    let html = std::fs::read_to_string(folder.path().join("r.html")).unwrap();
    assert!(html.contains("<h1>&lt;b&gt;</h1>") && html.matches("<svg").count() == 6);
    assert!(!start("merge 1.json".into()).wait_with_output().unwrap().status.success());
    server.command(&["call", "frontier", "audit"]);
}

#[test]
fn bots_run_until_stopped_and_return_by_their_tokens() {
    let server = quiet_server();
    let info = ServerInfo::fetch(&format!("http://{}", server.quic), None).unwrap();
    let mut cast = Cast::new(info.target(Transport::Quic).unwrap());
    for visits in [(5, 0), (0, 5)] {
        let (stop, mut tokens) = (AtomicBool::new(false), Vec::new());
        let results = frontier_bots::populate(&cast, 5, None, &stop, |progress| {
            tokens = progress.tokens.to_vec();
            stop.store(!tokens.is_empty(), Ordering::Relaxed);
        });
        let summary = results.unwrap().summary();
        assert_eq!(((summary.newcomers, summary.returners), summary.faults()), (visits, vec![]));
        cast.tokens = tokens;
    }
    assert_eq!(server.sql("SELECT count(*) FROM player")[0][0], 5);
}
