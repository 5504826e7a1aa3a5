//! When a commit becomes known, relative to its sync.

use std::sync::Arc;
use std::time::Duration;

use worldkeep::server::{Durability, Server};
use worldkeep_client::transport::Transport::Quic;
use worldkeep_client::{Client, Event, Reply};

use crate::gated_disk::{Gate, Opener, Syncs};
use crate::players::*;
use crate::site::{Site, config, rows};
use crate::tally::Count;

/// An amount whose bytes can be found in the log.
const AMOUNT: i64 = 0x0123_4567_89ab_cdef;
const TRANSFER: (u32, u32, i64) = (0, 1, AMOUNT);
const OPENING: i64 = 2 * AMOUNT + 1;

/// A bank whose log is sealed, so that the next sync is the next call's.
fn bank(durability: Durability) -> (Site, Arc<Gate>) {
    let gate = Arc::new(Gate::default());
    let Site { server, dir } = Site::new("bank");
    let (target, token) = (server.addresses().target(Quic).unwrap(), server.owner_token());
    commit(&mut Client::connect(&target, "bank", Some(&token)).unwrap(), "seed", (2u32, OPENING));
    server.stop().unwrap();
    let mut config = config(dir.path());
    config.durability = durability;
    (Site { server: Server::start_on(config, gate.disk()).unwrap(), dir }, gate)
}

#[test]
fn nobody_learns_of_a_commit_before_its_sync() {
    let (site, gate) = bank(Durability::Sync);
    let (_opener, world) = (Opener(gate.clone()), site.server.world("bank").unwrap());
    let [mut caller, mut watcher] = [(); 2].map(|()| site.guest(Quic, "bank"));
    let view = watch(&mut watcher, "account");
    gate.set(Syncs::Wait);
    caller.call_with("transfer", &TRANSFER, Reply::AtOnce).unwrap();
    // This one fails only because of the first, so its refusal would give the first away.
    let refused = caller.call("transfer", &(0u32, 1u32, OPENING)).unwrap();
    eventually(|| {
        assert_eq!(caller.poll(ROUND).unwrap(), []);
        gate.has_written(&AMOUNT.to_le_bytes()).then_some(())
    });
    let (ticks, before) = (world.stats().ticks, [(0, OPENING), (1, OPENING)]);
    eventually(|| {
        assert_eq!((caller.poll(ROUND).unwrap(), watcher.poll(ROUND).unwrap()), (vec![], vec![]));
        (world.stats().ticks > ticks + 20).then_some(())
    });
    let late_view = watch(&mut watcher, "account");
    assert_eq!([view, late_view].map(|view| accounts(&watcher, view)), [before; 2]);
    assert_eq!(rows::<(u32, i64)>(&world, "account"), before);

    gate.set(Syncs::Pass);
    assert_mentions(outcome(&mut caller, refused).unwrap_err(), "too small");
    assert!(gate.has_synced(&AMOUNT.to_le_bytes()));
    eventually(|| {
        watcher.poll(ROUND).unwrap();
        (accounts(&watcher, view) == [(0, OPENING - AMOUNT), (1, OPENING + AMOUNT)]).then_some(())
    });
}

#[test]
fn async_durability_acknowledges_a_written_call_before_its_sync() {
    let (site, gate) = bank(Durability::Async { window: Duration::from_secs(60) });
    let (_opener, mut caller) = (Opener(gate.clone()), site.guest(Quic, "bank"));
    gate.set(Syncs::Wait);
    commit(&mut caller, "transfer", TRANSFER);
    assert!(gate.has_written(&AMOUNT.to_le_bytes()) && !gate.has_synced(&AMOUNT.to_le_bytes()));
}

#[test]
fn async_durability_acknowledges_no_more_than_a_window_ahead_of_the_disk() {
    let (gate, window) = (Arc::new(Gate::default()), Duration::from_millis(100));
    let site = Site::with("tally", gate.disk(), |c| c.durability = Durability::Async { window });
    let (_opener, world) = (Opener(gate.clone()), site.server.world("tally").unwrap());
    let beats = || rows::<Count>(&world, "count")[1].value;
    // The module's tick keeps the log from going idle, so only the window can bring a sync about.
    let syncs = world.stats().syncs;
    wait_until(|| world.stats().syncs > syncs + 3);
    gate.set(Syncs::Wait);
    let (before, ticks) = (beats(), world.stats().ticks);
    wait_until(|| world.stats().ticks > ticks + 100);
    // Five beats in the window, and up to twenty made up at once after a stall, on either side.
    assert!(beats() - before <= 45, "{} beats in a second", beats() - before);
}

#[test]
fn a_failed_sync_acknowledges_nothing_and_stops_the_server_with_the_cause() {
    let (site, gate) = bank(Durability::Sync);
    let world = site.server.world("bank").unwrap();
    let mut caller = site.guest(Quic, "bank");
    let view = watch(&mut caller, "account");
    gate.set(Syncs::Fail);
    caller.call_with("transfer", &TRANSFER, Reply::AtOnce).unwrap();
    let Site { server, dir: _dir } = site;
    let serving = std::thread::spawn(move || server.wait());
    eventually(|| {
        let events = caller.poll(ROUND);
        assert!(!events.iter().flatten().any(|event| matches!(event, Event::Committed { .. })));
        events.err()
    });
    let failure = serving.join().unwrap().unwrap_err().to_string();
    assert_mentions(&failure, "world `bank` cannot be saved");
    assert_mentions(&failure, "The disk is full");
    assert_eq!(accounts(&caller, view), [(0, OPENING), (1, OPENING)]);
    assert_eq!(rows::<(u32, i64)>(&world, "account"), [(0, OPENING), (1, OPENING)]);
}
