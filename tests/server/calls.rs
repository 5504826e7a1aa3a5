//! Calls, identities and worlds.

use std::sync::Arc;
use std::time::Instant;

use worldkeep::log::{FileDisk, IoMode};
use worldkeep_client::{Client, Error};

use crate::players::*;
use crate::site::{Site, TRANSPORTS};
use crate::tally::{CALLS, Count, PERIOD_MS, TICKS};

fn count(site: &Site, id: u8) -> u64 {
    site.rows::<Count>("tally", "count").iter().find(|row| row.id == id).unwrap().value
}

#[test]
fn a_refused_call_names_its_cause_changes_nothing_and_keeps_the_connection() {
    for transport in TRANSPORTS {
        let site = Site::new("bank");
        site.seed("bank", 2);
        let client = &mut site.guest(transport, "bank");
        for (refused, cause) in [
            (call(client, "transfer", (0u32, 1u32, 101i64)), "too small for 101"),
            (call(client, "transfer", (0u32, 1u32)), "do not fit transfer(from: u32"),
            (call(client, "seed", (9u32, 9i64)), "only the owner may call `seed`"),
            (call(client, "rob", ()), "no reducer `rob`"),
        ] {
            assert_mentions(refused.unwrap_err(), cause);
        }
        let huge = client.call("transfer", &("x".repeat(600_000),));
        assert!(matches!(huge, Err(Error::ArgsTooLarge(_))));
        assert_eq!(commit(client, "transfer", (0u32, 1u32, 30i64)).0, 3);
        assert_eq!(site.rows::<(u32, i64)>("bank", "account"), [(0, 70), (1, 130)]);
    }
}

#[test]
fn ticks_run_unasked_never_ahead_of_their_rate_and_cannot_be_called() {
    let started = Instant::now();
    let site = Site::new("tally");
    for transport in TRANSPORTS {
        let token = site.server.owner_token();
        let mut owner = Client::connect(&site.target(transport), "tally", Some(&token)).unwrap();
        for reducer in ["beat", "start"] {
            assert_mentions(call(&mut owner, reducer, ()).unwrap_err(), "run by the server");
        }
    }
    wait_until(|| count(&site, TICKS) >= 25);
    let ticks = count(&site, TICKS);
    // Ticks fall on multiples of the period, so the first can come at once.
    assert!(ticks <= 1 + started.elapsed().as_millis() as u64 / PERIOD_MS);
    assert!(count(&site.restart(), TICKS) >= ticks, "init does not run again");
}

#[test]
fn a_token_outlives_a_restart_and_is_good_on_no_other_server() {
    for transport in TRANSPORTS {
        let site = Site::new("plaza");
        let mut client = site.guest(transport, "plaza");
        commit(&mut client, "join", ("Ada".to_owned(), 0f32, 0f32));
        let (identity, token) = (client.identity(), client.token().unwrap().to_owned());
        let fingerprint = site.server.addresses().fingerprint.clone();

        let stopping = std::thread::spawn(|| site.restart());
        assert_mentions(eventually(|| client.poll(ROUND).err()), "the server is stopping");
        let site = stopping.join().unwrap();
        assert_eq!(site.server.addresses().fingerprint, fingerprint);
        let mut client = Client::connect(&site.target(transport), "plaza", Some(&token)).unwrap();
        assert_eq!(client.identity(), identity);
        commit(&mut client, "walk", (1f32, 1f32));

        let other = Site::new("plaza");
        let refused = Client::connect(&other.target(transport), "plaza", Some(&token));
        assert_mentions(refused.err().unwrap(), "not one that this server issued");
    }
}

#[test]
fn players_on_several_shards_share_their_own_world_and_no_other() {
    let disk = Arc::new(FileDisk::new(IoMode::Auto).unwrap());
    let site = Site::with("bank", disk, |config| config.shards = 3.try_into().unwrap());
    site.server.publish("other", "bank").unwrap();
    let (worlds, mut players) = (["bank", "other"], Vec::new());
    worlds.iter().for_each(|world| site.seed(world, 2));
    for at in 0..16 {
        let mut client = site.guest(TRANSPORTS[at / 2 % 2], worlds[at % 2]);
        let (view, amount) = (watch(&mut client, "account"), 1 + at as i64 % 2);
        commit(&mut client, "transfer", (0u32, 1u32, amount));
        players.push((client, view, [(0, 100 - 8 * amount), (1, 100 + 8 * amount)]));
    }
    for (client, view, expected) in &mut players {
        eventually(|| {
            client.poll(ROUND).unwrap();
            (accounts(client, *view) == *expected).then_some(())
        });
    }
}

#[test]
fn a_burst_of_a_hundred_thousand_calls_all_succeed() {
    for transport in TRANSPORTS {
        let site = Site::new("tally");
        let mut client = site.guest(transport, "tally");
        // With no arguments, a flow-control window holds as many calls as it ever can.
        for subscribes in [false, true] {
            if subscribes {
                watch(&mut client, "count");
            }
            (0..100_000).for_each(|_| _ = client.call("bump", &()).unwrap());
            await_commits(&mut client, 100_000);
        }
        assert_eq!(count(&site, CALLS), 200_000);
    }
}
