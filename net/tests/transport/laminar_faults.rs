//! One test for each fault of the laminar crate that the adapter covers.

use worldkeep_net::transport::*;

use crate::{record::message, simulation::*};

fn hello(session: u64, version: u8, cookie: &[u8]) -> Vec<u8> {
    [&[1][..], &session.to_le_bytes(), &[version], cookie].concat()
}

#[test]
fn a_lost_message_is_resent_promptly_amid_unreliable_traffic() {
    let mut sim = Simulation::new(Transport::Laminar);
    let (up, down) = sim.connect();
    sim.run_for(ms(100));
    sim.impair(Impairment { loss: 1.0, ..clean() });
    sim.client.endpoint.send_reliable(up, b"lost once");
    sim.flush();
    sim.impair(clean());
    for _ in 0..15 {
        sim.client.endpoint.send_unreliable(up, b"move");
        sim.server.endpoint.send_unreliable(down, b"state");
        sim.run_for(ms(10));
    }
    assert_eq!(sim.server.seen.reliable, [b"lost once"]);
}

#[test]
fn one_way_reliable_traffic_outlives_packet_512_and_the_sequence_wrap() {
    let mut sim = Simulation::new(Transport::Laminar);
    let (up, down) = sim.connect();
    sim.impair(Impairment { loss: 0.01, ..clean() });
    for i in 0..70_000 {
        sim.client.endpoint.send_reliable(up, &message(i, 4));
        if i % 50 == 0 {
            sim.server.endpoint.send_unreliable(down, b"state");
        }
        sim.run_for(ms(1));
    }
    sim.run_for(ms(2_000));
    assert!(sim.client.sent_count > 65_536);
    assert!(sim.server.seen.reliable.into_iter().eq((0..70_000).map(|i| message(i, 4))));
}

#[test]
fn large_messages_survive_reordering() {
    let mut sim = Simulation::new(Transport::Laminar);
    let (up, _) = sim.connect();
    sim.impair(Impairment { reorder: 0.5, jitter: ms(10), seed: 1, ..clean() });
    let messages = [2_000, 16_384, 70_000, 500_000].map(|length| message(length, length));
    messages.iter().for_each(|message| sim.client.endpoint.send_reliable(up, message));
    sim.run_until(|sim| sim.server.seen.reliable.len() == messages.len());
    assert!(sim.server.seen.reliable == messages);
}

#[test]
fn duplicates_are_never_delivered() {
    let mut sim = Simulation::new(Transport::Laminar);
    sim.impair(Impairment { duplicate: 1.0, ..clean() });
    let (up, _) = sim.connect();
    let messages: Vec<_> = (0..300).map(|i| message(i, 8)).collect();
    for message in &messages {
        sim.client.endpoint.send_reliable(up, message);
        sim.client.endpoint.send_unreliable(up, message);
        sim.run_for(ms(10));
    }
    assert_eq!(sim.server.seen.connected.len(), 1);
    assert_eq!(sim.server.seen.reliable, messages);
    assert_eq!(sim.server.seen.unreliable, messages);
}

#[test]
fn junk_sets_up_nothing_and_is_never_amplified() {
    let mut sim = Simulation::new(Transport::Laminar);
    for case in 0..5_000 {
        let mut junk = message(case, case % 60);
        if let Some(kind) = junk.first_mut() {
            *kind %= 7;
        }
        for bytes in [junk, hello(case as u64, 1, &message(case, 16))] {
            let answers = sim.inject(([127, 0, 0, 1], case as u16).into(), &bytes);
            assert!(answers.concat().len() <= bytes.len());
        }
    }
    assert_eq!(sim.server.endpoint.connection_count(), 0);
}

#[test]
fn a_cookie_is_good_for_one_address_and_session_and_a_short_time() {
    let mut sim = Simulation::new(Transport::Laminar);
    let (here, elsewhere) = (([127, 0, 0, 1], 7).into(), ([127, 0, 0, 1], 8).into());
    let stale = sim.inject(here, &hello(9, 1, &[0; 16])).remove(0).split_off(9);
    sim.run_for(ms(21_000));
    let cookie = sim.inject(here, &hello(9, 1, &stale)).remove(0).split_off(9);
    sim.inject(elsewhere, &hello(9, 1, &cookie));
    sim.inject(here, &hello(10, 1, &cookie));
    assert_eq!(sim.inject(here, &hello(9, 2, &cookie)), [[5, 9, 0, 0, 0, 0, 0, 0, 0, 2]]);
    assert_eq!(sim.server.endpoint.connection_count(), 0);
    sim.inject(here, &hello(9, 1, &cookie));
    assert_eq!(sim.server.seen.connected.len(), 1);
}

#[test]
fn a_peer_cannot_reach_the_unbounded_fragment_and_ordering_buffers() {
    // The packet type and the ordering, in the laminar header after the envelope and a length.
    for (offset, value) in [(17, 1), (19, 1), (19, 2)] {
        let mut sim = Simulation::new(Transport::Laminar);
        let (up, down) = sim.connect();
        sim.client.endpoint.send_reliable(up, b"plain");
        sim.flush();
        let mut bytes = sim.client.last_sent.clone();
        bytes[offset] = value;
        sim.inject(sim.client.addr, &bytes);
        assert_eq!(sim.server.seen.closed[&down], "malformed laminar packet");
    }
}

#[test]
fn a_peer_that_never_acknowledges_is_dropped() {
    let mut sim = Simulation::new(Transport::Laminar);
    let (up, down) = sim.connect();
    sim.client.endpoint.send_reliable(up, b"again");
    sim.flush();
    let bytes = sim.client.last_sent.clone();
    for _ in 0..70_000 {
        sim.inject(sim.client.addr, &bytes);
    }
    assert!(sim.server.seen.closed[&down].contains("acknowledges nothing"));
}

#[test]
fn laminar_sessions_have_a_limit_of_their_own() {
    let limits = Limits { laminar_connections_max: 1, ..Limits::server() };
    let mut sim = Simulation::with(Transport::Laminar, limits, Certificate::generate());
    sim.connect();
    assert!(sim.refusal().contains("the server is full"));
}
