//! Every bound of the transports, with its unit and its reason.

use std::time::Duration;

use super::Error;

/// The bounds that an application chooses. They hold for each node, so for each shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest inbound reliable message. A larger one costs its sender the connection.
    pub message_bytes_max: usize,
    /// The most reliable bytes queued for one peer. One that falls further behind is dropped.
    pub backlog_bytes_max: usize,
    /// How far a peer may send ahead of what was read, and so what a paused connection holds.
    /// laminar has a fixed window.
    pub window_bytes: usize,
    /// The most connections, those in their handshake included.
    pub connections_max: usize,
    /// The most of those that may use laminar, which takes 1.5 MB for each.
    pub laminar_connections_max: usize,
    /// The silence after which a peer counts as gone. Keep-alives go out well before it.
    pub idle_timeout: Duration,
    /// How long a handshake may take.
    pub handshake_timeout: Duration,
}

impl Limits {
    /// For many peers that are not trusted.
    pub fn server() -> Self {
        Self {
            message_bytes_max: 1 << 20,
            backlog_bytes_max: 128 << 20,
            window_bytes: 256 << 10,
            connections_max: 131_072,
            laminar_connections_max: 2_048,
            idle_timeout: Duration::from_secs(20),
            handshake_timeout: Duration::from_secs(10),
        }
    }

    /// For connections to a server, which may send large snapshots.
    pub fn client() -> Self {
        Self { message_bytes_max: 64 << 20, window_bytes: 1 << 20, ..Self::server() }
    }

    /// Four keep-alives in a row may be lost before a quiet connection ends.
    pub(super) fn keep_alive(&self) -> Duration {
        self.idle_timeout / 5
    }

    /// QUIC resends a lost keep-alive, so fewer do, and they are most of what an idle player costs.
    /// The server's would come later, so that the two sides do not both send one.
    pub(super) fn quic_keep_alive(&self, is_server: bool) -> Duration {
        self.keep_alive() * if is_server { 3 } else { 2 }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let timeouts = Duration::from_millis(10)..=Duration::from_secs(86_400);
        if !timeouts.contains(&self.idle_timeout) || !timeouts.contains(&self.handshake_timeout) {
            return Err(Error::Config("timeouts must be between 10 ms and one day".into()));
        }
        if !(4 << 10..=1 << 30).contains(&self.window_bytes) {
            return Err(Error::Config("window_bytes must be between 4 KiB and 1 GiB".into()));
        }
        Ok(())
    }
}

/// The largest unreliable message. It fits QUIC's smallest packet (1,200 bytes) with its headers.
pub const UNRELIABLE_BYTES_MAX: usize = 1_150;
/// Close reasons are cut to this length, so that they fit one packet.
pub const REASON_BYTES_MAX: usize = 512;
/// Unreliable bytes waiting for one peer. Beyond this the oldest are stale and are dropped.
pub const UNRELIABLE_QUEUE_BYTES_MAX: usize = 64 << 10;
/// The capacity that an emptied buffer keeps, so that a past burst costs an idle peer nothing.
pub const IDLE_BUFFER_BYTES_MAX: usize = 2 << 10;
/// How long `close` waits for the peer to read what was queued before it.
pub const CLOSE_LINGER: Duration = Duration::from_secs(2);
/// Closed connections that may still answer late packets, beyond `connections_max`.
pub const DRAINING_CONNECTIONS_MAX: usize = 1_024;
/// Handshakes that one node dials at a time. A server works through them in about 50 ms.
pub const DIALLED_HANDSHAKES_MAX: usize = 128;

/// Unfinished QUIC handshakes above which a client must first prove its address.
pub const QUIC_HANDSHAKES_UNPROVEN_MAX: usize = 128;
/// Unfinished QUIC handshakes above which new ones are ignored until their next attempt.
pub const QUIC_HANDSHAKES_MAX: usize = 4_096;
/// Unacknowledged stream bytes for one peer: 10 MB/s over a round trip of 100 ms.
pub const QUIC_SEND_WINDOW_BYTES: u64 = 1 << 20;
/// The congestion window's floor: 16 full packets, several ticks of a game's traffic.
pub const QUIC_CONGESTION_BYTES_MIN: u64 = 24_000;
/// Packets that may wait for one acknowledgement. Under half the floor, so bulk never stalls.
pub const QUIC_UNACKED_PACKETS_MAX: u32 = 6;
/// The acknowledgement delay agreed with the peer. quinn asks for no more on a short path.
pub const QUIC_ACK_DELAY: Duration = Duration::from_millis(25);
/// How late a quiet connection's timers run, so that acknowledgements ride on the next 50 ms tick.
pub const QUIC_TIMER_SLACK: Duration = Duration::from_millis(40);
/// Bytes sent in one round trip (at least one slack) from which timers run on time, for pacing.
pub const QUIC_BUSY_BYTES: usize = 6_000;
/// The round trip assumed before the first sample. A lost first packet is resent after three.
pub const QUIC_INITIAL_RTT: Duration = Duration::from_millis(100);
/// The gap between resets. A restarted shard turns away 10,000 old clients a second.
pub const QUIC_RESET_INTERVAL: Duration = Duration::from_micros(100);
/// Random loss can look like an MTU black hole, so the search starts again soon.
pub const QUIC_MTU_COOLDOWN: Duration = Duration::from_secs(5);

/// The largest laminar datagram. It fits Ethernet under IPv6 and a tunnel header.
pub const LAMINAR_DATAGRAM_BYTES_MAX: usize = 1_400;
/// Stream bytes in one laminar packet. A packet always fits a datagram, so none is fragmented.
pub const LAMINAR_CHUNK_BYTES_MAX: usize = 1_350;
/// Chunks that may be sent and not yet read. This is all the flow control laminar has.
pub const LAMINAR_WINDOW_CHUNKS: usize = 128;
/// Chunks that may wait for one acknowledgement: half of the 33 that laminar's header covers.
pub const LAMINAR_UNACKED_CHUNKS_MAX: u32 = 16;
/// How long an acknowledgement waits for a packet to ride on: a little over one 50 ms tick.
pub const LAMINAR_ACK_DELAY: Duration = Duration::from_millis(55);
/// Added to the measured round trip, for the scheduling delays of both hosts.
pub const LAMINAR_ROUND_TRIP_MARGIN: Duration = Duration::from_millis(2);
/// Chunks resent at the first timeout. Later timeouts resend two, as the peer may be paused.
pub const LAMINAR_RESEND_CHUNKS_MAX: usize = 16;
/// The longest wait between resends.
pub const LAMINAR_RESEND_DELAY_MAX: Duration = Duration::from_secs(1);
/// Packets that laminar may hold for a peer that sends but never acknowledges.
pub const LAMINAR_PACKETS_IN_FLIGHT_MAX: u16 = 4_096;
/// The wait between handshake attempts.
pub const LAMINAR_HELLO_INTERVAL: Duration = Duration::from_millis(100);
/// A cookie is good in the period of its making and in the next.
pub const LAMINAR_COOKIE_PERIOD: Duration = Duration::from_secs(10);
/// How long a closed session repeats its reason to late packets.
pub const LAMINAR_DRAIN: Duration = Duration::from_secs(1);

/// Bytes that the kernel holds unsent for one socket. Beyond them the backlog is ours to see.
pub const WEBSOCKET_UNSENT_BYTES_MAX: u32 = 16 << 10;
/// Bytes read from one socket in one poll.
pub const WEBSOCKET_READ_BYTES: usize = 64 << 10;
/// Sockets read in one poll, so that input cannot starve ticks.
pub const WEBSOCKET_POLL_SOCKETS_MAX: usize = 256;
/// The server's answer to the upgrade, with whatever headers a proxy adds.
pub const WEBSOCKET_ANSWER_BYTES_MAX: usize = 32 << 10;

/// One byte of a datagram chooses its shard.
pub const SHARDS_MAX: usize = 256;
/// Dialled connections on one socket. One tick of packets for all of them fits its buffer.
pub const SOCKET_CONNECTIONS_MAX: usize = 256;
/// The kernel buffer asked for in each direction. `net.core.rmem_max` and `wmem_max` cap it.
pub const SOCKET_BUFFER_BYTES: usize = 16 << 20;
/// Datagrams in one segmented send. Full ones stay under the 64 KiB of a UDP packet.
pub const SEGMENTS_MAX: usize = 40;
/// Messages in one `sendmmsg`.
pub const SEND_BATCH_MESSAGES: usize = 64;
/// Bytes gathered before a send, so that they are still in cache for it.
pub const SEND_BATCH_BYTES: usize = 256 << 10;
/// How long a send waits for room in the kernel before its datagrams count as lost.
pub const SEND_WAIT: Duration = Duration::from_millis(2);
/// Messages in one `recvmmsg`.
pub const RECEIVE_BATCH_MESSAGES: usize = 32;
/// Room for one received message, which the kernel may have joined from many datagrams.
pub const RECEIVE_MESSAGE_BYTES: usize = 64 << 10;
/// Receive calls in one poll, shared among the ready sockets, so that input cannot starve ticks.
pub const POLL_RECEIVE_CALLS_MAX: usize = 16;
/// Datagrams that a simulated link holds. More are lost, as in a router.
pub const IMPAIRED_DATAGRAMS_MAX: usize = 65_536;
/// How long a loss holds up a simulated stream: Linux's shortest retransmission timeout.
pub const IMPAIRED_STREAM_STALL: Duration = Duration::from_millis(200);
