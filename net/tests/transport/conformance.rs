//! What both transports promise, in virtual time.

use std::collections::HashSet;

use worldkeep_net::transport::*;

use crate::{record::message, simulation::*};

over_both_transports!(
    reliable_messages_arrive_once_and_in_order,
    unreliable_messages_arrive_whole_and_at_most_once,
    reliable_comes_before_unreliable_within_a_packet,
    a_full_unreliable_queue_drops_its_oldest,
    a_tick_costs_one_packet_each_way,
    ticks_keep_flowing_under_loss,
    close_delivers_the_queue_and_then_the_reason,
    both_sides_may_close_at_once,
    close_reaches_a_peer_that_does_not_read,
    a_stale_id_does_not_reach_the_next_connection,
    keep_alives_hold_a_quiet_connection_and_silence_ends_it,
    a_handshake_that_nobody_answers_times_out,
    a_paused_reader_holds_the_sender_back,
    a_peer_that_falls_too_far_behind_is_dropped,
    an_oversized_message_costs_only_its_sender,
    a_full_server_refuses_until_someone_leaves,
    damaged_datagrams_do_not_disturb_other_connections,
);

fn limited(transport: Transport, limits: Limits) -> Simulation {
    Simulation::with(transport, limits, Certificate::generate())
}

fn reliable_messages_arrive_once_and_in_order(transport: Transport) {
    let sizes = [0, 1, 63, 64, 1_200, 1_350, 5_000, 20];
    let mut messages: Vec<_> = (0..200).map(|i| message(i, sizes[i % sizes.len()])).collect();
    messages.insert(100, message(0, Limits::server().message_bytes_max));
    for seed in 0..4 {
        let mut sim = Simulation::new(transport);
        sim.impair(hostile(seed));
        let (up, down) = sim.connect();
        for message in &messages {
            sim.client.endpoint.send_reliable(up, message);
            sim.server.endpoint.send_reliable(down, message);
            sim.run_for(ms(2));
        }
        let count = messages.len();
        sim.run_until(|s| s.server.seen.reliable.len().min(s.client.seen.reliable.len()) >= count);
        sim.run_for(ms(1_000));
        assert!(sim.server.seen.reliable == messages && sim.client.seen.reliable == messages);
    }
}

fn unreliable_messages_arrive_whole_and_at_most_once(transport: Transport) {
    let mut sim = Simulation::new(transport);
    sim.impair(hostile(1));
    let (_, down) = sim.connect();
    let mut unseen: HashSet<_> = (0..500).map(|i| message(i, UNRELIABLE_BYTES_MAX)).collect();
    for i in 0..500 {
        sim.server.endpoint.send_unreliable(down, &message(i, UNRELIABLE_BYTES_MAX));
        sim.run_for(ms(10));
    }
    sim.run_for(ms(1_000));
    assert!(sim.client.seen.unreliable.iter().all(|bytes| unseen.remove(bytes)));
    assert!((20..80).contains(&unseen.len()), "{} of 500 lost at 10%", unseen.len());
}

fn reliable_comes_before_unreliable_within_a_packet(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let (up, _) = sim.connect();
    sim.run_for(ms(1_000));
    sim.client.endpoint.send_unreliable(up, b"move");
    sim.client.endpoint.send_reliable(up, b"call");
    sim.flush();
    let (path, mut order) =
        (Path { socket: SOCKET, local_ip: None, peer: sim.client.addr }, vec![]);
    let (bytes, outbox) = (&sim.client.last_sent, &mut Outbox::default());
    sim.server.endpoint.handle_datagram(sim.now, transport, path, bytes, outbox, &mut |event| {
        order.push(matches!(event, Event::Reliable { .. }));
    });
    assert_eq!(order, [true, false]);
}

fn a_full_unreliable_queue_drops_its_oldest(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let (up, _) = sim.connect();
    (0..1_000).for_each(|i| sim.client.endpoint.send_unreliable(up, &message(i, 1_000)));
    sim.run_for(ms(1_000));
    let seen = &sim.server.seen.unreliable;
    assert!((32..=65).contains(&seen.len()));
    assert!(seen.iter().cloned().eq((1_000 - seen.len()..1_000).map(|i| message(i, 1_000))));
}

/// A game's traffic. The server's tick comes `phase_ms` after the client's.
fn play(sim: &mut Simulation, (up, down): (ConnId, ConnId), ticks: usize, phase_ms: u64) {
    for tick in 0..ticks {
        sim.client.endpoint.send_reliable(up, &message(tick, 20));
        sim.client.endpoint.send_unreliable(up, &message(tick, 12));
        sim.run_for(ms(phase_ms));
        sim.server.endpoint.send_reliable(down, &message(tick, 15));
        sim.server.endpoint.send_unreliable(down, &message(tick, 1_100));
        sim.server.endpoint.send_unreliable(down, &message(tick, 200));
        sim.run_for(ms(50 - phase_ms));
    }
}

fn a_tick_costs_one_packet_each_way(transport: Transport) {
    for (phase_ms, delay_ms) in [(1, 0), (15, 5), (25, 5), (49, 0), (10, 20), (40, 40)] {
        let mut sim = Simulation::new(transport);
        sim.impair(Impairment { delay: ms(delay_ms), ..clean() });
        let conns = sim.connect();
        play(&mut sim, conns, 40, phase_ms);
        (sim.client.sent_count, sim.server.sent_count) = (0, 0);
        play(&mut sim, conns, 100, phase_ms);
        let counts = [sim.client.sent_count, sim.server.sent_count];
        assert!(counts.iter().all(|n| *n <= 105), "{counts:?} at {phase_ms} and {delay_ms} ms");
    }
}

fn ticks_keep_flowing_under_loss(transport: Transport) {
    for (loss, least) in [(0.05, 1_080), (0.1, 1_000)] {
        let mut sim = Simulation::new(transport);
        sim.impair(Impairment { loss, delay: ms(40), seed: 3, ..clean() });
        let conns = sim.connect();
        for second in 1..=30 {
            play(&mut sim, conns, 20, 20);
            let delivered = sim.client.seen.reliable.len().min(sim.server.seen.reliable.len());
            assert!(delivered + 20 >= second * 20, "over a second behind at {second} s");
        }
        assert!(sim.client.seen.unreliable.len() >= least, "of 1,200 at a loss of {loss}");
    }
}

fn close_delivers_the_queue_and_then_the_reason(transport: Transport) {
    for seed in 0..8 {
        let mut sim = Simulation::new(transport);
        sim.impair(hostile(seed));
        let (up, down) = sim.connect();
        sim.server.endpoint.send_reliable(down, &message(1, 5_000));
        sim.server.endpoint.close(sim.now, down, "banned for a day");
        sim.server.endpoint.close(sim.now, down, "ignored");
        sim.server.endpoint.send_reliable(down, b"ignored");
        sim.run_until(|s| {
            s.client.endpoint.connection_count() + s.server.endpoint.connection_count() == 0
        });
        assert_eq!(sim.client.seen.reliable, [message(1, 5_000)]);
        assert_eq!(sim.client.seen.closed[&up], "banned for a day");
        assert_eq!(sim.server.seen.closed[&down], "banned for a day");
    }
}

fn both_sides_may_close_at_once(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let (up, down) = sim.connect();
    sim.client.endpoint.close(sim.now, up, "quit");
    sim.server.endpoint.close(sim.now, down, "restart");
    sim.run_for(ms(100));
    assert_eq!(sim.client.seen.closed[&up], "quit");
    assert_eq!(sim.server.seen.closed[&down], "restart");
}

fn close_reaches_a_peer_that_does_not_read(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let (up, down) = sim.connect();
    sim.client.endpoint.pause_reading(up, true);
    sim.server.endpoint.send_reliable(down, &vec![0; 4 << 20]);
    sim.server.endpoint.close(sim.now, down, &"€".repeat(1_000));
    sim.run_until(|sim| sim.client.seen.closed.contains_key(&up));
    assert_eq!(sim.client.seen.closed[&up], "€".repeat(REASON_BYTES_MAX / 3));
}

fn a_stale_id_does_not_reach_the_next_connection(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let old = sim.dial();
    sim.client.endpoint.close(sim.now, old, "changed my mind");
    sim.run_for(ms(30_000));
    assert_eq!(sim.client.seen.closed[&old], "changed my mind");
    let (new, _) = sim.connect();
    assert!(new != old && new.index() == old.index() && ConnId::from_bits(new.to_bits()) == new);
    for conn in [old, ConnId::from_bits(u64::MAX)] {
        sim.client.endpoint.send_reliable(conn, b"stale");
        sim.client.endpoint.send_unreliable(conn, b"stale");
        sim.client.endpoint.close(sim.now, conn, "stale");
    }
    sim.client.endpoint.send_reliable(new, b"fresh");
    sim.run_for(ms(1_000));
    assert_eq!(sim.server.seen.reliable, [b"fresh"]);
    assert!(sim.server.seen.unreliable.is_empty() && sim.client.seen.closed.len() == 1);
}

fn keep_alives_hold_a_quiet_connection_and_silence_ends_it(transport: Transport) {
    let mut sim = Simulation::new(transport);
    sim.impair(hostile(5));
    let (up, down) = sim.connect();
    sim.run_for(ms(600_000));
    assert!(sim.client.seen.closed.is_empty() && sim.server.seen.closed.is_empty());
    assert!(sim.server.sent_count < 400, "{} packets in ten minutes", sim.server.sent_count);
    sim.impair(Impairment { loss: 1.0, ..clean() });
    let took = sim.run_until(|s| s.client.seen.closed.len() + s.server.seen.closed.len() == 2);
    // QUIC counts the timeout from the first keep-alive that gets no answer.
    let latest = if transport == Transport::Quic { ms(33_000) } else { ms(26_000) };
    assert!((ms(14_000)..latest).contains(&took), "{took:?}");
    assert!(sim.client.seen.closed[&up].starts_with("timed out"));
    assert!(sim.server.seen.closed[&down].starts_with("timed out"));
}

fn a_handshake_that_nobody_answers_times_out(transport: Transport) {
    let mut sim = Simulation::new(transport);
    sim.impair(Impairment { loss: 1.0, ..clean() });
    assert!(sim.refusal().contains("no handshake"));
}

fn a_paused_reader_holds_the_sender_back(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let (up, down) = sim.connect();
    sim.server.endpoint.pause_reading(down, true);
    let messages: Vec<_> = (0..10_000).map(|i| message(i, 60)).collect();
    for message in &messages {
        sim.client.endpoint.send_reliable(up, message);
        sim.run_for(ms(1));
    }
    sim.client.endpoint.send_unreliable(up, b"still heard");
    sim.run_for(ms(60_000));
    assert!(sim.server.seen.reliable.is_empty());
    assert_eq!(sim.server.seen.unreliable, [b"still heard"]);
    assert!(sim.client.endpoint.backlog_bytes(up) >= 600_000 - Limits::server().window_bytes);
    sim.server.endpoint.pause_reading(down, false);
    sim.run_until(|sim| sim.server.seen.reliable.len() == messages.len());
    assert!(sim.server.seen.reliable == messages);
    assert_eq!(sim.client.endpoint.backlog_bytes(up), 0);
}

fn a_peer_that_falls_too_far_behind_is_dropped(transport: Transport) {
    let mut sim = limited(transport, Limits { backlog_bytes_max: 100_000, ..Limits::server() });
    let (up, down) = sim.connect();
    sim.client.endpoint.pause_reading(up, true);
    for _ in 0..200 {
        sim.server.endpoint.send_reliable(down, &[0; 10_000]);
        sim.run_for(ms(20));
    }
    assert!(sim.server.seen.closed[&down].starts_with("too slow"));
    assert!(sim.client.seen.closed[&up].starts_with("too slow"));
}

fn an_oversized_message_costs_only_its_sender(transport: Transport) {
    let mut sim = limited(transport, Limits { message_bytes_max: 1_000, ..Limits::server() });
    let ((greedy, _), (modest, _)) = (sim.connect(), sim.connect());
    sim.client.endpoint.send_reliable(greedy, &[1; 1_001]);
    sim.run_until(|sim| sim.client.seen.closed.contains_key(&greedy));
    assert!(sim.client.seen.closed[&greedy].contains("1001 bytes is over the limit of 1000"));
    sim.client.endpoint.send_reliable(modest, &[2; 1_000]);
    sim.run_for(ms(1_000));
    assert_eq!(sim.server.seen.reliable, [[2; 1_000]]);
    assert_eq!(sim.server.seen.closed.len(), 1);
}

fn a_full_server_refuses_until_someone_leaves(transport: Transport) {
    let mut sim = limited(transport, Limits { connections_max: 2, ..Limits::server() });
    let ((first, _), _) = (sim.connect(), sim.connect());
    assert!(sim.refusal().contains("the server is full"));
    sim.client.endpoint.close(sim.now, first, "bye");
    sim.run_until(|sim| sim.server.seen.closed.len() == 1);
    sim.connect();
    assert_eq!(sim.server.seen.connected.len(), 3);
}

fn damaged_datagrams_do_not_disturb_other_connections(transport: Transport) {
    let mut sim = Simulation::new(transport);
    let (bystander, _) = sim.connect();
    for round in 0..20 {
        let (victim, _) = sim.connect();
        sim.run_for(ms(1_000));
        sim.client.endpoint.send_reliable(victim, &message(round, 30));
        sim.flush();
        let genuine = sim.client.last_sent.clone();
        for case in 0..200 {
            let (noise, mut bytes) = (message(round * 200 + case, 3), genuine.clone());
            bytes[usize::from(noise[0]) % genuine.len()] = noise[1];
            if case % 50 == 49 {
                bytes.truncate(usize::from(noise[2]) % genuine.len());
            }
            sim.inject(sim.client.addr, &bytes);
            sim.inject(sim.client.addr, &message(case, case * 7));
            sim.flush();
        }
    }
    sim.client.endpoint.send_reliable(bystander, b"unharmed");
    sim.run_until(|sim| sim.server.seen.reliable.iter().any(|bytes| bytes == b"unharmed"));
    assert!(!sim.client.seen.closed.contains_key(&bystander));
    assert_eq!(sim.server.seen.connected.len(), 21);
}
