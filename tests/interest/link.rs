//! One direction of a connection, with time counted in ticks.

use std::collections::BTreeMap;
use std::time::Instant;

use fastrand::Rng;
use worldkeep::interest::{Interest, SessionId, Subscriber};
use worldkeep_client::Session;
use worldkeep_net::wire::{Ack, Request};
use worldkeep_schema::Reader;

/// What a link does to messages. The default delivers them all at once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weather {
    /// The share of datagrams that is lost. Half as many arrive twice.
    pub loss: f64,
    pub delay_ticks: u32,
    /// The most that is added to the delay. A reliable message may wait three times as long.
    pub jitter_ticks: u32,
}

pub struct Link {
    pub weather: Weather,
    rng: Rng,
    /// By arrival and then by serial number: each message, and whether it is reliable.
    in_flight: BTreeMap<(u32, u64), (Vec<u8>, bool)>,
    serial: u64,
    last_reliable_arrival: u32,
}

impl Link {
    pub fn new(weather: Weather, seed: u64) -> Self {
        let (rng, in_flight) = (Rng::with_seed(seed), BTreeMap::new());
        Self { weather, rng, in_flight, serial: 0, last_reliable_arrival: 0 }
    }

    pub fn send(&mut self, tick: u32, bytes: &[u8], reliable: bool) {
        let Weather { loss, delay_ticks, jitter_ticks } = self.weather;
        let copies = match self.rng.f64() {
            _ if reliable => 1,
            draw if draw < loss => 0,
            draw if draw < 1.5 * loss => 2,
            _ => 1,
        };
        for _ in 0..copies {
            let jitter = self.rng.u32(..=if reliable { 3 * jitter_ticks } else { jitter_ticks });
            let mut arrival = tick + delay_ticks + jitter;
            if reliable {
                arrival = arrival.max(self.last_reliable_arrival);
                self.last_reliable_arrival = arrival;
            }
            self.serial += 1;
            self.in_flight.insert((arrival, self.serial), (bytes.into(), reliable));
        }
    }

    /// Holds back the reliable messages sent before `tick`, so that datagrams overtake them.
    pub fn stall_reliable_until(&mut self, tick: u32) {
        self.last_reliable_arrival = self.last_reliable_arrival.max(tick);
    }

    pub fn receive(&mut self, tick: u32) -> Option<(Vec<u8>, bool)> {
        self.in_flight.first_entry().filter(|next| next.key().0 <= tick).map(|next| next.remove())
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }
}

/// Sends what a client has to say up its link, and gives the server what has arrived.
pub fn carry_requests(
    (session, up): (&mut Session, &mut Link),
    (interest, id, who): (&mut Interest, SessionId, Subscriber),
    (tick, now): (u32, Instant),
) {
    session.poll_output(now, |bytes, reliable| up.send(tick, bytes, reliable));
    while let Some((bytes, reliable)) = up.receive(tick) {
        if !reliable {
            interest.handle_ack(id, Ack::decode(&bytes).unwrap());
            continue;
        }
        let mut reader = Reader::new(&bytes);
        while !reader.is_empty() {
            match Request::decode(&mut reader).unwrap() {
                Request::Subscribe(view, query) => interest.subscribe(id, who, view, &query),
                Request::Unsubscribe(view) => interest.unsubscribe(id, view),
                other => assert!(matches!(other, Request::Hello { .. })),
            }
        }
    }
}

/// Gives a client what has come down its link, up to a reliable message. True if there was one.
pub fn carry_update(session: &mut Session, down: &mut Link, (tick, now): (u32, Instant)) -> bool {
    while let Some((bytes, reliable)) = down.receive(tick) {
        if reliable {
            session.handle_reliable(now, &bytes).unwrap();
            return true;
        }
        session.handle_unreliable(now, &bytes).unwrap();
    }
    false
}
