//! Reading the past of a running world, from its live segment and from versions kept in memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use worldkeep::history::Moment;
use worldkeep::log::{FileDisk, IoMode};
use worldkeep::server::{PublishOptions, Source};
use worldkeep::store::Version;
use worldkeep_client::transport::Transport;
use worldkeep_schema::{Timestamp, TxnId};

use crate::console::get;
use crate::players::*;
use crate::site::Site;

fn balances(version: &Version) -> Vec<(u32, i64)> {
    let rows = version.table_named("account").into_iter().flat_map(|table| table.rows());
    rows.map(|row| row.decode().unwrap()).collect()
}

fn segments(site: &Site) -> usize {
    let names = std::fs::read_dir(site.dir.path().join("worlds/bank/log")).unwrap();
    names.filter(|it| it.as_ref().unwrap().file_name().to_str().unwrap().contains(".log")).count()
}

#[test]
fn moments_in_any_order_give_the_states_that_were_seen() {
    let seed = std::env::var("SEED").map_or(fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let (mut random, site) = (fastrand::Rng::with_seed(seed), Site::new("bank"));
    let world = site.server.world("bank").unwrap();
    let (mut player, mut seen) = (site.guest(Transport::Quic, "bank"), BTreeMap::new());
    let note = |seen: &mut BTreeMap<TxnId, (Timestamp, _)>| {
        let version = world.version();
        seen.insert(version.txn(), (version.time(), balances(&version)));
    };
    // With few rows every hop goes in parallel, and with many most go row by row.
    for accounts in [3, 2000] {
        site.seed("bank", accounts);
        note(&mut seen);
        // A sync takes a block, so these fill the first segments.
        for _ in 0..400 {
            let from = random.u32(..accounts);
            if call(&mut player, "transfer", (from, (from + 1) % accounts, 1i64)).is_ok() {
                note(&mut seen);
            }
            if random.u16(..300) == 0 {
                world.save().unwrap();
            }
            for _ in 0..random.u8(..3) {
                let (&txn, (time, expected)) = seen.iter().nth(random.usize(..seen.len())).unwrap();
                let moment = if random.bool() { Moment::Txn(txn) } else { Moment::Time(*time) };
                let then = world.version_at(moment).unwrap();
                assert!(then.txn() == txn && balances(&then) == *expected, "{moment}");
            }
        }
        for module in ["plaza", "bank"] {
            let options = PublishOptions { dry_run: false, destroy_data: true };
            site.server.publish_with("bank", Source::Linked(module), options).unwrap();
            note(&mut seen);
        }
    }
}

#[test]
fn the_present_is_read_while_it_is_written_and_no_segment_is_started_for_that() {
    let site = Site::new("bank");
    site.seed("bank", 2);
    let (world, is_done) = (site.server.world("bank").unwrap(), AtomicBool::new(false));
    let (mut player, before) = (site.guest(Transport::Quic, "bank"), segments(&site));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..50 {
                commit(&mut player, "transfer", (0u32, 1u32, 1i64));
            }
            is_done.store(true, Ordering::Relaxed);
        });
        let mut is_last = false;
        while !std::mem::replace(&mut is_last, is_done.load(Ordering::Relaxed)) {
            let now = world.version();
            let read = world.version_at(Moment::Txn(now.txn())).unwrap();
            assert_eq!(balances(&read), balances(&now));
        }
    });
    assert_eq!(segments(&site), before);
}

#[test]
fn the_span_is_what_can_be_read_and_shrinks_with_retention() {
    let disk = Arc::new(FileDisk::new(IoMode::Auto).unwrap());
    let site = Site::with("bank", disk, |config| {
        config.saving.retention.age = Some(Duration::ZERO);
    });
    site.seed("bank", 2);
    let (world, mut player) =
        (site.server.world("bank").unwrap(), site.guest(Transport::Quic, "bank"));
    let span = || get(&site.server, "/v1/worlds/bank/span");
    assert_eq!([&span()["from"]["txn"], &span()["to"]["txn"]], [1, 2]);
    world.version_at(Moment::Txn(TxnId(2))).unwrap();

    wait_until(|| {
        for (from, to) in [(0u32, 1u32), (1, 0)] {
            commit(&mut player, "transfer", (from, to, 1i64));
        }
        world.save().unwrap();
        span()["from"]["txn"].as_u64() > Some(2)
    });
    eventually(|| {
        let (from, oldest) = (&span()["from"], world.version_at(Moment::Oldest).unwrap());
        (from["txn"] == oldest.txn().0 && from["time"] == oldest.time().0).then_some(())
    });
    let refusal = world.version_at(Moment::Txn(TxnId(2))).err().unwrap();
    assert_mentions(refusal, "before the history that is kept");
}
