//! How often things are sent, and how many bytes that takes.

use worldkeep::interest::Policy;
use worldkeep::limits::{BUDGET_BURST_TICKS, DATAGRAM_OVERHEAD_BYTES};
use worldkeep_client::{Query, ViewId};
use worldkeep_net::wire::{Block, DatagramHead, Notice, Section};
use worldkeep_schema::Reader;

use crate::link::Weather;
use crate::realm::QUANTUM;
use crate::simulation::{Simulation, area, following};

const TICKS: u32 = 160;

/// Bodies on a spiral, so that a lower id is nearer body 0.
fn place_crowd(sim: &mut Simulation, count: u32, shift: f32) {
    for id in 0..count {
        let (radius, (sin, cos)) = ((id as f32 * 8.0).sqrt(), (id as f32 * 2.4).sin_cos());
        sim.place(id, radius * cos + shift, radius * sin);
    }
}

fn crowd(policy: Policy, count: u32) -> (Simulation, ViewId) {
    let mut sim = Simulation::new(policy, 0);
    sim.connect(Weather::default());
    place_crowd(&mut sim, count, 0.0);
    let view = sim.subscribe(0, area(following(0), 100.0, 110.0));
    sim.settle();
    sim.forget();
    (sim, view)
}

/// Moves the crowd a quantum on each tick, and counts the ticks on which each body is seen to move.
fn updates_while_moving(sim: &mut Simulation, view: ViewId, count: u32) -> Vec<u32> {
    let (mut updates, mut before) = (vec![0; count as usize], sim.bodies(0, view));
    for tick in 1..=TICKS {
        place_crowd(sim, count, tick as f32 * 1.01 * QUANTUM);
        sim.step();
        let after = sim.bodies(0, view);
        (0..count).for_each(|id| updates[id as usize] += u32::from(after[&id] != before[&id]));
        before = after;
    }
    updates
}

fn bytes_charged(sim: &Simulation) -> usize {
    let overhead = |reliable| if reliable { 0 } else { DATAGRAM_OVERHEAD_BYTES };
    sim.players[0].sent.iter().map(|(bytes, reliable)| bytes.len() + overhead(*reliable)).sum()
}

#[test]
fn the_nearest_update_on_every_tick_and_the_farthest_in_each_far_period() {
    let policy = Policy::default();
    let (mut sim, view) = crowd(policy, 1000);
    let updates = updates_while_moving(&mut sim, view, 1000);
    assert_eq!(updates[..50], [TICKS; 50]);
    // A body that changes cell may wait out the phases of both.
    assert!(updates.iter().all(|&count| count + 1 >= TICKS / policy.far_period), "{updates:?}");
    assert!(updates[999] < TICKS / policy.middle_period);
    assert!(bytes_charged(&sim) <= (policy.bytes_per_s * TICKS / 20) as usize);
    sim.settle();
}

#[test]
fn a_tight_budget_holds_and_starves_nobody() {
    let policy = Policy { bytes_per_s: 6_000, ..Policy::default() };
    let (mut sim, view) = crowd(policy, 1000);
    let updates = updates_while_moving(&mut sim, view, 1000);
    // Beyond the saved-up burst, the last cell sent may overshoot.
    let allowed = (i64::from(TICKS) + BUDGET_BURST_TICKS + 1) * 6_000 / 20;
    assert!(bytes_charged(&sim) as i64 <= allowed, "{} bytes", bytes_charged(&sim));
    assert!(updates.iter().all(|&count| count >= 2), "{updates:?}");
    assert!(updates[0] > updates[999]);
    sim.settle();
}

#[test]
fn only_changed_columns_are_sent() {
    let (mut sim, _) = crowd(Policy::default(), 10);
    sim.call("pay", (3u32, 7i64));
    sim.call("turn", (3u32, -2i16));
    sim.settle();
    let [(update, true), (datagram, false)] = &sim.players[0].sent[..] else {
        panic!("{:?}", sim.players[0].sent)
    };
    let mut reader = Reader::new(update);
    let notices: Vec<_> = std::iter::from_fn(|| Notice::decode(&mut reader).ok()).collect();
    let gold = [5, 7, 0, 0, 0, 0, 0, 0, 0];
    assert!(matches!(notices[..], [_, _, Notice::Patch { changes, .. }] if changes == gold));

    let (mut reader, mut block) = (Reader::new(datagram), Block::default());
    DatagramHead::decode(&mut reader).unwrap();
    while block.read(&mut reader).unwrap() != Section::Block {}
    assert_eq!(block.lanes().collect::<Vec<_>>(), [(2, &[-2][..])]);
    assert!(reader.is_empty());
}

#[test]
fn an_idle_world_a_move_within_a_quantum_and_a_change_out_of_sight_send_nothing() {
    let (mut sim, _) = crowd(Policy::default(), 10);
    sim.subscribe(0, Query::Table("vault".into()));
    sim.settle();
    sim.forget();
    sim.place(0, QUANTUM * 0.4, 0.0);
    sim.place(99, 500.0, 0.0);
    sim.call("place", (98u32, 1u32, 0f32, 0f32));
    sim.settle();
    assert_eq!(sim.players[0].sent, []);
}

#[test]
fn bodies_with_no_position_do_not_slow_their_neighbours() {
    let (mut sim, view) = crowd(Policy::default(), 10);
    (100..200).for_each(|id| sim.place(id, f32::NAN, 1.0));
    assert_eq!(updates_while_moving(&mut sim, view, 10), [TICKS; 10]);
}

#[test]
fn resending_ends_on_a_link_slower_than_the_timeout() {
    let (mut sim, _) = crowd(Policy::default(), 10);
    let satellite = Weather { delay_ticks: 10, ..Weather::default() };
    (sim.players[0].down.weather, sim.players[0].up.weather) = (satellite, satellite);
    sim.place(0, 1.0, 1.0);
    sim.settle();
    assert!(sim.players[0].sent.len() < 10);
}

#[test]
fn an_area_where_nothing_changes_costs_a_tick_nothing() {
    let (mut sim, view) = crowd(Policy::default(), 20);
    sim.place(100, 5000.0, 5000.0);
    (0..20).for_each(|_| _ = sim.step());
    let before = sim.interest.work().sessions;
    for step in 0..20 {
        sim.place(100, 5000.0 + step as f32, 5000.0);
        sim.step();
    }
    assert_eq!(sim.interest.work().sessions, before);

    // The focus itself leaves, for where that body is.
    sim.place(0, 5000.0, 5000.0);
    sim.settle();
    assert_eq!(Vec::from_iter(sim.bodies(0, view).into_keys()), [0, 100]);
}
