//! What enters and leaves an area, and when.

use worldkeep_client::{Change, Event, Focus};

use crate::link::Weather;
use crate::realm::CELL;
use crate::simulation::{ORIGIN, Simulation, area, following};

fn comings_and_goings(sim: &Simulation) -> usize {
    let is_one = |event: &&Event| {
        matches!(event, Event::Changed { change: Change::Entered | Change::Left, .. })
    };
    sim.players[0].events.iter().filter(is_one).count()
}

#[test]
fn a_subscriber_pacing_across_any_cell_edge_sees_nobody_come_and_go() {
    let mut sim = Simulation::with_one_player();
    (1..200).for_each(|id| sim.place(id, id as f32 - 60.0, 3.0));
    sim.subscribe(0, area(following(0), 30.0, 36.0));
    for edge in 0..10 {
        for lap in 0..12 {
            if lap == 3 {
                sim.settle();
                sim.forget();
            }
            sim.place(0, edge as f32 * CELL + if lap % 2 == 0 { 1.0 } else { -1.0 }, 0.0);
            sim.step();
        }
        assert_eq!(comings_and_goings(&sim), 0, "edge {edge}");
    }
}

#[test]
fn an_entity_pacing_across_any_cell_edge_does_not_come_and_go() {
    let mut sim = Simulation::with_one_player();
    let view = sim.subscribe(0, area(ORIGIN, 30.0, 36.0));
    let mut sightings = Vec::new();
    for edge in 0..10 {
        for lap in 0..12 {
            if lap == 2 {
                sim.forget();
            }
            sim.place(1, edge as f32 * CELL + if lap % 2 == 0 { 1.0 } else { -1.0 }, 0.0);
            sim.step();
        }
        assert_eq!(comings_and_goings(&sim), 0, "edge {edge}");
        sightings.push(sim.bodies(0, view).len());
    }
    assert_eq!((sightings[0], sightings[9]), (1, 0), "the edges span the end of sight");
}

#[test]
fn a_late_joiner_gets_the_nearest_first() {
    let mut sim = Simulation::with_one_player();
    let distance = |id: u32| (id as f32 * 8.0).sqrt();
    for id in 0..1000 {
        let (sin, cos) = (id as f32 * 2.4).sin_cos();
        sim.place(id, distance(id) * cos, distance(id) * sin);
    }
    let (view, mut ticks) = (sim.subscribe(0, area(ORIGIN, 100.0, 110.0)), 0);
    while !sim.players[0].events.contains(&Event::Ready(view)) {
        assert!(sim.step());
        ticks += 1;
        let held = sim.bodies(0, view);
        let farthest_held = distance(*held.last_key_value().unwrap().0);
        let nearest_missing = (0..1000).find(|id| !held.contains_key(id)).map_or(999.0, distance);
        assert!(farthest_held < nearest_missing + 2.2 * CELL);
    }
    assert!(ticks > 5, "the budget spreads the first rows over several ticks");
    assert_eq!(sim.bodies(0, view).len(), 1000);
}

#[test]
fn a_view_follows_its_avatar_between_spaces_and_is_empty_without_one() {
    let mut sim = Simulation::with_one_player();
    let focus = Focus::Sender { table: "avatar".into(), column: "identity".into() };
    let view = sim.subscribe(0, area(focus, 20.0, 24.0));
    let ids = |sim: &mut Simulation| {
        sim.settle();
        sim.bodies(0, view).into_keys().collect::<Vec<_>>()
    };
    for (id, space) in [(0u32, 0u32), (1, 0), (2, 7)] {
        sim.call("place", (id, space, 1f32, 1f32));
    }
    assert_eq!(ids(&mut sim), [0; 0]);
    sim.call("possess", (0u32, sim.players[0].who.identity));
    assert_eq!(ids(&mut sim), [0, 1]);
    sim.call("place", (0u32, 7u32, 1f32, 1f32));
    assert_eq!(ids(&mut sim), [0, 2]);
    sim.call("remove", (0u32,));
    assert_eq!(ids(&mut sim), [0; 0]);
}

#[test]
fn movement_goes_on_while_the_reliable_stream_is_stalled() {
    let mut sim = Simulation::with_one_player();
    sim.place(1, 1.0, 1.0);
    let view = sim.subscribe(0, area(ORIGIN, 30.0, 36.0));
    sim.settle();
    sim.players[0].down.stall_reliable_until(sim.tick + 10);
    sim.place(2, 2.0, 2.0);
    for x in [2.0, 3.0, 4.0] {
        sim.place(1, x, 1.0);
        sim.step();
        let held = sim.bodies(0, view);
        assert_eq!((held.len(), held[&1].x), (1, x));
    }
    sim.place(2, 5.0, 2.0);
    sim.settle();
}

#[test]
fn a_final_value_arrives_although_every_datagram_was_lost_for_a_while() {
    let mut sim = Simulation::with_one_player();
    sim.place(1, 1.0, 1.0);
    let view = sim.subscribe(0, area(ORIGIN, 30.0, 36.0));
    sim.settle();
    sim.players[0].down.weather.loss = 1.0;
    sim.place(1, 2.0, 1.0);
    (0..200).for_each(|_| _ = sim.step());
    assert_eq!(sim.bodies(0, view)[&1].x, 1.0);
    sim.players[0].down.weather = Weather::default();
    sim.settle();
    assert_eq!(sim.bodies(0, view)[&1].x, 2.0);
}
