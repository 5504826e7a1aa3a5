//! The real program, filled up against a small memory budget.

use std::fs;
use std::thread::JoinHandle;

use serde_json::Value;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Event, Query};

use crate::players::{ROUND, assert_mentions, call, commit, eventually};
use crate::process::{Process, SERVE, owner_token, worldkeep};
use crate::sandboxed::wasm;
use crate::scraping::{get, scrape};

const BUDGET_BYTES: u64 = 200_000_000;
/// What `docs/monitoring.md` allows above the budget.
const MARGIN_BYTES: u64 = 40_000_000;
const SHORT: &str = "the server is short of memory";

/// Follows a process until it is gone, and gives the most that it had resident. The kernel's own
/// peak would count the files that saving maps for a moment.
fn follow_peak_bytes(server: &Process) -> JoinHandle<u64> {
    let path = format!("/proc/{}/status", server.id());
    let read = move || {
        std::thread::sleep(ROUND);
        let status = fs::read_to_string(&path).ok()?;
        let kib = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            line.trim().trim_end_matches(" kB").parse::<u64>().ok()
        };
        Some((kib("RssAnon:")? + kib("RssShmem:")?) << 10)
    };
    std::thread::spawn(move || std::iter::from_fn(read).max().unwrap())
}

#[test]
fn a_full_server_refuses_growth_keeps_playing_and_recovers() {
    let dir = tempfile::tempdir().unwrap();
    let serve = |budget: &str| {
        Process::start(worldkeep(dir.path(), &SERVE).args(["--memory-budget", budget])).unwrap()
    };
    let (server, token) = (serve(&format!("{BUDGET_BYTES}B")), owner_token(dir.path()));
    let run = |server: &Process, args: &[&str]| server.run(dir.path(), Some(&token), args);
    let ask = |server: &Process, query: &str| {
        let ended = run(server, &["sql", "game", query, "--json"]);
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.json()["rows"][0][0].to_string().trim_matches('"').parse().unwrap_or(0u32)
    };
    assert_eq!(run(&server, &["publish", "game", &wasm("lobby")]).code, Some(0));
    let peak = follow_peak_bytes(&server);
    let health = || serde_json::from_str::<Value>(&get(&server, "/health", &[]).1).unwrap();
    let [mut player, leaver] = [(); 2].map(|()| server.connect("game", None));

    // One call that would take twice the budget.
    assert_mentions(call(&mut player, "stow", (0u32, 100_000u32)).unwrap_err(), SHORT);
    let mut stowed = 0u32;
    eventually(|| {
        assert!(stowed < 100_000, "nothing is refused");
        match call(&mut player, "stow", (stowed, 100u32)) {
            Ok(_) => stowed += 100,
            Err(why) => assert_mentions(why, SHORT),
        }
        // The allocator's own swings may still bring it back from the first refusals.
        let is_filled = u64::from(stowed) * 4000 > BUDGET_BYTES / 2;
        let is_refused = |player| call(player, "stow", (1_000_000u32, 3000u32)).is_err();
        (is_filled && health()["memory"] == "full" && is_refused(&mut player)).then_some(())
    });
    assert_eq!((get(&server, "/health", &[]).0, &health()["status"]), (200, &"degraded".into()));
    assert_mentions(&health()["cause"], "budget");

    commit(&mut player, "repack", 7u32);
    let target = server.addresses.target(Transport::Quic).unwrap();
    assert_mentions(Client::connect(&target, "game", None).err().unwrap(), "new players");
    let _operator = server.connect("game", Some(&token));
    let view = player.subscribe(Query::Table("bell".into()));
    let is_refusal = |event: &Event| matches!(event, Event::Refused { view: of, reason } if *of == view && reason.contains(SHORT));
    eventually(|| player.poll(ROUND).unwrap().iter().any(is_refusal).then_some(()));
    drop(leaver);
    for args in [
        &["fork", "game", "copy"][..],
        &["publish", "bank", "--example", "bank"],
        &["sql", "game", "SELECT * FROM parcel"],
        &["sql", "game", "SELECT COUNT(*) FROM parcel", "--at", "2"],
        &["sql", "game", "DELETE FROM parcel"],
    ] {
        assert_mentions(run(&server, args).stderr, SHORT);
        _ = player.poll(ROUND);
    }
    let metrics = scrape(&server);
    assert_eq!(metrics["memory_state normal"], 0.0);
    assert_eq!(metrics["refusals_total subscription memory"], 1.0);
    assert!(metrics["call_memory_refusals_total game"] >= 3.0);
    assert_eq!(ask(&server, "SELECT COUNT(*) FROM parcel"), stowed);

    let freed = stowed / 2000 * 1000;
    for end in (500..=freed).step_by(500) {
        ask(&server, &format!("DELETE FROM parcel WHERE id < {end}"));
        _ = player.poll(ROUND);
    }
    eventually(|| {
        _ = player.poll(ROUND);
        (health()["status"] == "ok").then_some(())
    });
    commit(&mut server.connect("game", None), "stow", (stowed, 100u32));
    eventually(|| (ask(&server, "SELECT SUM(departures) FROM visit") >= 2).then_some(()));
    assert_mentions(server.stderr(), "memory is at its budget");
    assert_mentions(server.stderr(), "within its budget again");

    // Recovery goes past any budget, and finds all that was acknowledged.
    drop(server);
    let peak = peak.join().unwrap();
    println!("{stowed} parcels; a peak of {peak} bytes");
    assert!(peak < BUDGET_BYTES + MARGIN_BYTES, "{peak}");
    let server = serve("32MB");
    assert_eq!(ask(&server, "SELECT COUNT(*) FROM parcel"), stowed - freed + 100);
    assert_mentions(get(&server, "/health", &[]).1, "full");
}
