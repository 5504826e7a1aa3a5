//! Clients that fall behind.

use worldkeep_client::{CallId, Data, Event, Query, TxnId, ViewId};

use crate::realm::{Bell, Look};
use crate::simulation::{ORIGIN, Simulation, area};

#[test]
fn a_paused_client_costs_no_output_and_is_caught_up_by_one_diff() {
    let mut sim = Simulation::with_one_player();
    (0..100).for_each(|id| sim.place(id, id as f32 / 4.0, 0.0));
    let views = [area(ORIGIN, 30.0, 36.0), Query::Table("body".into())];
    let views = views.map(|query| sim.subscribe(0, query));
    sim.settle();
    sim.forget();
    sim.set_paused(0, true);
    sim.call("remove", (1u32,));
    sim.interest.handle_outcome(sim.players[0].id, CallId(0), &Ok(TxnId(1)));
    for tick in 0..300 {
        sim.call("pay", (0u32, 1i64));
        sim.place(2, tick as f32 / 64.0, 0.0);
        sim.call("remove", (100 + tick,));
        sim.place(101 + tick, 5.0, 5.0);
        assert!(!sim.step());
    }
    sim.set_paused(0, false);
    sim.step();
    for view in views {
        let held = sim.bodies(0, view);
        assert_eq!((held.len(), held[&0].gold), (100, 300));
    }
    assert!(sim.players[0].events.contains(&Event::Committed { call: CallId(0), txn: TxnId(1) }));
    sim.settle();
    let sent = &sim.players[0].sent;
    assert_eq!(sent.iter().filter(|(_, reliable)| *reliable).count(), 1);
    assert!(sent.iter().map(|(bytes, _)| bytes.len()).sum::<usize>() < 300, "{sent:?}");
}

#[test]
fn each_event_is_delivered_in_order_or_counted_as_missed() {
    let mut sim = Simulation::with_one_player();
    sim.subscribe(0, Query::Table("bell".into()));
    sim.settle();
    sim.forget();
    for number in 0..600u32 {
        sim.set_paused(0, (50..550).contains(&number));
        sim.call("ring", (number, "x".repeat(1000)));
        sim.step();
    }
    let (mut next, mut gaps) = (0, 0);
    for event in &sim.players[0].events {
        match event {
            Event::Emitted { row, .. } => {
                assert_eq!(u64::from(Bell::from_bytes(row).unwrap().number), next);
                next += 1;
            }
            Event::EventsMissed { count, .. } => (next, gaps) = (next + count, gaps + 1),
            other => panic!("{other:?}"),
        }
    }
    assert_eq!((next, gaps), (600, 1));
}

#[test]
fn a_client_closed_for_too_large_an_update_is_never_served_again() {
    let mut sim = Simulation::with_one_player();
    (0..70).for_each(|_| _ = sim.subscribe(0, Query::Table("look".into())));
    sim.step();
    let name = "x".repeat(1 << 20);
    sim.call("dress", (Look { id: 0, name, tilt: 0, crouched: false, glow: 0.0, colour: 0 },));
    sim.subscribe(0, Query::Table("vault".into()));
    sim.step();
    assert!(sim.players[0].closed.as_ref().unwrap().contains("subscribe to less"));
    // The network thread may report on the backlog before it hears of the close.
    sim.set_paused(0, false);
    assert!(!sim.step());
}

#[test]
fn a_paused_client_cannot_pile_up_answers_without_bound() {
    let mut sim = Simulation::with_one_player();
    sim.subscribe(0, Query::Table("vault".into()));
    sim.step();
    sim.set_paused(0, true);
    let (id, who) = (sim.players[0].id, sim.players[0].who);
    let absent = Query::Table("x".into());
    (0..2_000_000).for_each(|view| sim.interest.subscribe(id, who, ViewId(1 + view), &absent));
    sim.step();
    assert!(sim.players[0].closed.is_some());
}
