//! Counts and delays. One tally covers the measured window, and another feeds the live figures.

use std::ops::Range;
use std::time::Duration;

use worldkeep_client::transport::Traffic;

use super::Latency;

/// IPv4 and UDP headers.
const HEADER_BYTES: u64 = 28;
/// A slower commit is left out of the input rate, so that a growing backlog cannot pass for speed.
const COMMIT_DELAY_MAX: Duration = Duration::from_secs(1);

/// What some clients sent and received.
#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Flow {
    client_seconds: f64,
    updates: u64,
    payload_bytes_down: u64,
    wire_bytes_down: u64,
    wire_bytes_up: u64,
}

impl Flow {
    pub fn new(client_seconds: f64, updates: u64, traffic: Traffic) -> Self {
        Self {
            client_seconds,
            updates,
            payload_bytes_down: traffic.bytes_received,
            wire_bytes_down: traffic.bytes_received + traffic.datagrams_received * HEADER_BYTES,
            wire_bytes_up: traffic.bytes_sent + traffic.datagrams_sent * HEADER_BYTES,
        }
    }

    /// Adds what happened between two readings.
    pub fn add_between(&mut self, earlier: Self, later: Self) {
        self.client_seconds += later.client_seconds - earlier.client_seconds;
        self.updates += later.updates - earlier.updates;
        self.payload_bytes_down += later.payload_bytes_down - earlier.payload_bytes_down;
        self.wire_bytes_down += later.wire_bytes_down - earlier.wire_bytes_down;
        self.wire_bytes_up += later.wire_bytes_up - earlier.wire_bytes_up;
    }
}

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub commit: Latency,
    pub committed_in_time: u64,
    pub visible: Latency,
    /// From a call with a receipt being due to its outcome.
    pub action: Latency,
    pub near_updates: u64,
    pub near_pair_seconds: f64,
    pub flow: Flow,
}

impl Tally {
    /// One that is an eighth of the size, and rounds delays up by as much as 1%.
    pub fn coarse() -> Self {
        let [commit, visible, action] = [(); 3].map(|()| Latency::coarse());
        let (committed_in_time, near_updates, near_pair_seconds, flow) = Default::default();
        Self { commit, committed_in_time, visible, action, near_updates, near_pair_seconds, flow }
    }

    pub fn note_commit(&mut self, delay: Duration) {
        self.commit.record(delay);
        self.committed_in_time += u64::from(delay <= COMMIT_DELAY_MAX);
    }

    pub fn add(&mut self, other: &Self) {
        self.commit.add(&other.commit);
        self.committed_in_time += other.committed_in_time;
        self.visible.add(&other.visible);
        self.action.add(&other.action);
        self.near_updates += other.near_updates;
        self.near_pair_seconds += other.near_pair_seconds;
        self.flow.add_between(Flow::default(), other.flow);
    }

    /// The time that the flow covers, in a crowd of `players`.
    pub fn seconds(&self, players: usize) -> f64 {
        self.flow.client_seconds / players as f64
    }

    pub fn figures(&self, seconds: f64) -> Figures {
        let flow = self.flow;
        let kbit_per_client = |bytes| bytes as f64 * 8e-3 / flow.client_seconds;
        Figures {
            inputs_per_s: self.committed_in_time as f64 / seconds,
            commit_p50_ms: self.commit.percentile_ms(50.0),
            commit_p99_ms: self.commit.percentile_ms(99.0),
            visible_p50_ms: self.visible.percentile_ms(50.0),
            visible_p99_ms: self.visible.percentile_ms(99.0),
            visible_max_ms: self.visible.percentile_ms(100.0),
            near_hz: self.near_updates as f64 / self.near_pair_seconds,
            updates_per_s: flow.updates as f64 / seconds,
            bytes_per_update: flow.payload_bytes_down as f64 / flow.updates as f64,
            kbit_per_client: kbit_per_client(flow.wire_bytes_down),
            upload_kbit_per_client: kbit_per_client(flow.wire_bytes_up),
        }
    }
}

/// One thread's two tallies.
#[derive(Debug, Default)]
pub(crate) struct Tallies {
    /// The measured rounds.
    pub window: Range<u32>,
    pub measured: Tally,
    pub live: Tally,
}

impl Tallies {
    /// Notes something that belongs to `round`, whenever it happened.
    pub fn note(&mut self, round: u32, note: impl Fn(&mut Tally)) {
        note(&mut self.live);
        if self.window.contains(&round) {
            note(&mut self.measured);
        }
    }
}

/// Rates and delays over a span of time. A figure with no samples is not finite: `null` in JSON.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub struct Figures {
    /// Inputs that were acknowledged as durable within a second of being due.
    pub inputs_per_s: f64,
    /// From an input being due to its acknowledgement, which comes with the next update.
    pub commit_p50_ms: f64,
    /// The same at the 99th percentile.
    pub commit_p99_ms: f64,
    /// From an input being due until an observer that has the mover among its nearest 50 holds
    /// that position or a later one.
    pub visible_p50_ms: f64,
    /// The same at the 99th percentile.
    pub visible_p99_ms: f64,
    /// The same at worst.
    pub visible_max_ms: f64,
    /// How often each of an observer's nearest 50 moves in its cache.
    pub near_hz: f64,
    /// Entity updates that all clients received in datagrams.
    pub updates_per_s: f64,
    /// All UDP payload received, acknowledgements and encryption included, over those updates.
    pub bytes_per_update: f64,
    /// The mean download in a second, with 28 bytes of headers for each datagram.
    pub kbit_per_client: f64,
    /// The mean upload, counted in the same way.
    pub upload_kbit_per_client: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_commit_counts_in_the_latency_and_not_in_the_rate() {
        let mut tallies = Tallies { window: 10..20, ..Tallies::default() };
        for (round, delay_ms) in [(9, 9000), (10, 1), (19, 3000), (20, 1)] {
            tallies.note(round, |tally| tally.note_commit(Duration::from_millis(delay_ms)));
        }
        let figures = tallies.measured.figures(1.0);
        assert_eq!(figures.inputs_per_s, 1.0);
        assert!((3000.0..3004.0).contains(&figures.commit_p99_ms));
        assert!(figures.visible_p99_ms.is_nan());
    }

    #[test]
    fn bandwidth_counts_headers_and_bytes_per_update_does_not() {
        let traffic = Traffic { datagrams_received: 10, bytes_received: 720, ..Traffic::default() };
        let figures = Tally { flow: Flow::new(2.0, 90, traffic), ..Tally::default() }.figures(1.0);
        assert_eq!((figures.bytes_per_update, figures.kbit_per_client), (8.0, 4.0));
    }
}
