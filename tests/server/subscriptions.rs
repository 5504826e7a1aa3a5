//! Caches over real transports.

use std::time::Duration;

use plaza::Position;
use worldkeep_client::transport::{Impairment, Limits, Node};
use worldkeep_client::{Area, Client, Event, Focus, Query, ViewId};

use crate::players::*;
use crate::site::{Site, TRANSPORTS};

pub fn by_entity(mut rows: Vec<Position>) -> Vec<Position> {
    rows.sort_by_key(|row| row.entity);
    rows
}

pub fn join(client: &mut Client) -> ViewId {
    client.call("join", &("Ada".to_owned(), 0f32, 0f32)).unwrap();
    client.subscribe(Query::Area(Area {
        table: "position".into(),
        components: vec!["player".into()],
        focus: Focus::Sender { table: "player".into(), column: "identity".into() },
        enter_radius: 200.0,
        leave_radius: 220.0,
    }))
}

#[test]
fn an_outcome_comes_with_the_update_that_shows_it() {
    for transport in TRANSPORTS {
        let site = Site::new("bank");
        site.seed("bank", 2);
        let mut client = site.guest(transport, "bank");
        let view = watch(&mut client, "account");
        for moved in 1..=20 {
            let txn = commit(&mut client, "transfer", (0u32, 1u32, 1i64));
            assert_eq!(accounts(&client, view), [(0, 100 - moved), (1, 100 + moved)]);
            assert_eq!(client.txn(), txn);
        }
    }
}

#[test]
fn caches_converge_at_ten_percent_loss() {
    const STEPS: u64 = 40;
    for transport in TRANSPORTS {
        let site = Site::new("plaza");
        let connect = |seed| {
            let mut node = Node::dialer(Limits::client()).unwrap();
            let (loss, duplicate, reorder, delay) = (0.1, 0.05, 0.1, Duration::from_millis(2));
            node.impair(Impairment { loss, duplicate, reorder, delay, jitter: delay, seed });
            let client = Client::connect_on(node, &site.target(transport), "plaza", None);
            let mut client = client.unwrap();
            (join(&mut client), client)
        };
        let mut players: Vec<_> = (0..4).map(connect).collect();
        for step in 1..=STEPS {
            for (at, (_, client)) in players.iter_mut().enumerate() {
                // Whole quanta, so that the wire rounds nothing.
                client.call("walk", &(step as f32 * 0.75, (at * step as usize) as f32)).unwrap();
                client.poll(ROUND).unwrap();
            }
        }
        eventually(|| {
            let odometers = site.rows::<(u32, u64)>("plaza", "odometer");
            let mut is_done = odometers.iter().map(|row| row.1).sum::<u64>() == 4 * STEPS;
            let stored = by_entity(site.rows("plaza", "position"));
            for (view, client) in &mut players {
                client.poll(ROUND).unwrap();
                let held = client.view(*view).map(|view| view.rows("position").unwrap());
                is_done &= held.is_some_and(|held| by_entity(held) == stored);
            }
            is_done.then_some(())
        });
    }
}

#[test]
fn a_client_that_stops_reading_stays_connected_and_converges() {
    const SHOUTS: u64 = 20_000;
    for transport in TRANSPORTS {
        let site = Site::new("plaza");
        let [mut slow, mut loud] = [(); 2].map(|()| site.guest(transport, "plaza"));
        let (positions, _) = (watch(&mut slow, "position"), watch(&mut slow, "shout"));
        watch(&mut loud, "clock");
        commit(&mut loud, "join", ("Bo".to_owned(), 0f32, 0f32));
        slow.pause_reading(true);
        for round in 0..SHOUTS / 400 {
            (0..400).for_each(|_| _ = loud.call("shout", &("a".repeat(280),)).unwrap());
            loud.call("walk", &(round as f32, 0f32)).unwrap();
            await_commits(&mut loud, 401);
            slow.poll(ROUND).unwrap();
        }
        slow.pause_reading(false);
        let (stored, mut heard, mut missed) = (site.rows::<Position>("plaza", "position"), 0, 0);
        eventually(|| {
            for event in slow.poll(ROUND).unwrap() {
                match event {
                    Event::Emitted { .. } => heard += 1,
                    Event::EventsMissed { count, .. } => missed += count,
                    other => panic!("{other:?}"),
                }
            }
            (heard + missed == SHOUTS).then_some(())
        });
        assert!(missed > 0, "the server queues only so much");
        assert_eq!(slow.view(positions).unwrap().rows::<Position>("position").unwrap(), stored);
    }
}
