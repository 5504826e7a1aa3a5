//! What QUIC does when addresses change, lie or outlive their server.

use worldkeep_net::transport::*;

use crate::simulation::*;

#[test]
fn a_client_survives_a_new_port() {
    let mut sim = Simulation::new(Transport::Quic);
    let (up, down) = sim.connect();
    sim.run_for(ms(1_000));
    sim.client.addr.set_port(3);
    sim.client.endpoint.send_reliable(up, b"moved");
    sim.server.endpoint.send_reliable(down, b"found you");
    sim.run_for(ms(2_000));
    assert_eq!(sim.server.seen.reliable, [b"moved"]);
    assert_eq!(sim.client.seen.reliable, [b"found you"]);
}

#[test]
fn handshakes_that_never_finish_are_bounded_and_do_not_lock_clients_out() {
    let mut sim = Simulation::new(Transport::Quic);
    for port in 100..400 {
        let mut deaf = Simulation::with(Transport::Quic, Limits::server(), sim.certificate.clone());
        deaf.dial();
        deaf.flush();
        sim.inject(([127, 0, 0, 1], port).into(), &deaf.client.last_sent);
    }
    assert_eq!(sim.server.endpoint.connection_count(), 128);
    sim.connect();
    sim.run_until(|sim| sim.server.endpoint.connection_count() == 1);
    assert!(sim.server.seen.closed.is_empty(), "unannounced connections end in silence");
}

#[test]
fn a_restarted_server_ends_old_connections_at_once() {
    let mut sim = Simulation::new(Transport::Quic);
    let (up, _) = sim.connect();
    sim.run_for(ms(1_000));
    sim.server =
        Simulation::with(Transport::Quic, Limits::server(), sim.certificate.clone()).server;
    sim.client.endpoint.send_reliable(up, &[0; 20]);
    sim.run_for(ms(100));
    assert!(sim.client.seen.closed[&up].starts_with("reset"));
}

#[test]
fn a_crowd_dials_a_few_at_a_time_and_a_dead_server_fails_it_together() {
    let mut sim = Simulation::new(Transport::Quic);
    sim.impair(Impairment { loss: 1.0, ..clean() });
    let crowd: Vec<_> = (0..400).map(|_| sim.dial()).collect();
    sim.flush();
    assert_eq!(sim.client.sent_count, 128);
    sim.client.endpoint.close(sim.now, crowd[300], "tired of waiting");
    let took = sim.run_until(|sim| sim.client.seen.closed.len() == crowd.len());
    assert!(took < Limits::client().handshake_timeout + ms(100));
    assert_eq!(sim.client.seen.closed[&crowd[300]], "tired of waiting");
    sim.impair(clean());
    sim.connect();
}
