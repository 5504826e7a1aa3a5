//! The traffic of one established session, through a laminar `VirtualConnection`.
//!
//! laminar numbers the packets, acknowledges them selectively and says which were lost. Around it
//! are what it lacks: a resend timer, acknowledgements when there is no data, order and a window.

use std::{
    collections::VecDeque,
    mem,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use laminar::{
    Config, Connection, ConnectionMessenger, DeliveryGuarantee, Packet, SocketEvent,
    VirtualConnection,
};

use super::{
    envelope::{self, Body},
    window::{ReceiveWindow, SendWindow, SerialWindow},
};
use crate::transport::{Outbox, Path, framing::SendQueue, limits::*};

/// The sender lacks the chunk that it names as next, and holds later ones.
const FLAG_GAP: u8 = 1;
/// The sender wants an answer, to know that the session is alive.
const FLAG_PING: u8 = 2;
/// The sender has heard the receiver's clock, so its echo means something.
const FLAG_ECHO: u8 = 4;
/// What a queued unreliable message costs beyond its bytes.
const QUEUE_ENTRY_BYTES: usize = 32;

/// The payload of a reliable laminar packet. With no bytes it only acknowledges.
struct Segment<'a> {
    flags: u8,
    /// The sender's clock, which wraps.
    clock_ms: u16,
    /// The sender's idea of the receiver's clock, which is behind by one round trip on arrival.
    /// Unlike the time to a confirmation, that is not blurred by resends and delayed answers.
    echo_ms: u16,
    next: u32,
    number: u32,
    bytes: &'a [u8],
}

impl<'a> Segment<'a> {
    fn parse(payload: &'a [u8]) -> Option<Self> {
        let (&[flags, c0, c1, e0, e1], rest) = payload.split_first_chunk()?;
        let (next, rest) = rest.split_first_chunk()?;
        let (number, bytes) = rest.split_first_chunk()?;
        Some(Self {
            flags,
            clock_ms: u16::from_le_bytes([c0, c1]),
            echo_ms: u16::from_le_bytes([e0, e1]),
            next: u32::from_le_bytes(*next),
            number: u32::from_le_bytes(*number),
            bytes,
        })
    }

    fn to_packet(&self, path: Path) -> Packet {
        let (next, number) = (self.next.to_le_bytes(), self.number.to_le_bytes());
        let (clock, echo) = (self.clock_ms.to_le_bytes(), self.echo_ms.to_le_bytes());
        let payload = [&[self.flags][..], &clock, &echo, &next, &number, self.bytes].concat();
        Packet::reliable_unordered(path.peer, payload)
    }
}

/// Stands in for laminar's socket, and packs its packets into datagrams.
struct Packer<'a> {
    config: &'a Config,
    path: Path,
    session: u64,
    serial: &'a mut u32,
    datagram: Vec<u8>,
    outbox: &'a mut Outbox,
}

impl Packer<'_> {
    fn finish_datagram(&mut self) {
        if !self.datagram.is_empty() {
            self.outbox.push(self.path, &self.datagram);
            self.datagram.clear();
        }
    }
}

impl ConnectionMessenger<SocketEvent> for Packer<'_> {
    fn config(&self) -> &Config {
        self.config
    }

    /// Sending raises only laminar's own `Connect`, which the handshake has made redundant.
    fn send_event(&mut self, _: &std::net::SocketAddr, _: SocketEvent) {}

    fn send_packet(&mut self, _: &std::net::SocketAddr, packet: &[u8]) {
        if !envelope::fits(&self.datagram, packet) {
            self.finish_datagram();
        }
        if self.datagram.is_empty() {
            *self.serial = self.serial.wrapping_add(1);
            let body = Body::Data { serial: *self.serial, packets: &[] };
            envelope::write(&mut self.datagram, self.session, body);
        }
        envelope::append_packet(&mut self.datagram, packet);
    }
}

pub(super) struct Channel {
    config: Config,
    connection: VirtualConnection,
    sending: SendWindow,
    receiving: ReceiveWindow,
    serial: u32,
    serials_seen: SerialWindow,
    unreliable_out: VecDeque<Vec<u8>>,
    unreliable_out_bytes: usize,
    unreliable_in: Vec<Packet>,
    opened_at: Instant,
    /// The peer's clock in its last segment, less this side's when that arrived.
    peer_offset_ms: Option<u16>,
    ack_at: Option<Instant>,
    unacked_count: u32,
    /// Whether a read has moved the window since the last acknowledgement.
    window_moved: bool,
    ping: bool,
}

impl Channel {
    pub fn new(now: Instant, path: Path) -> Self {
        let config = Config {
            fragment_size: LAMINAR_DATAGRAM_BYTES_MAX as u16,
            fragment_reassembly_buffer_size: 1,
            ..Config::default()
        };
        Self {
            connection: VirtualConnection::new(path.peer, &config, now),
            config,
            sending: SendWindow::new(),
            receiving: ReceiveWindow::default(),
            serial: 0,
            serials_seen: SerialWindow::default(),
            unreliable_out: VecDeque::new(),
            unreliable_out_bytes: 0,
            unreliable_in: Vec::new(),
            opened_at: now,
            peer_offset_ms: None,
            ack_at: None,
            unacked_count: 0,
            window_moved: false,
            ping: false,
        }
    }

    /// Takes the body of a data datagram. An error is the reason to end the session.
    pub fn receive(
        &mut self,
        now: Instant,
        serial: u32,
        mut body: &[u8],
    ) -> Result<(), &'static str> {
        const MALFORMED: &str = "malformed laminar packet";
        let new = self.serials_seen.insert(serial);
        while !body.is_empty() {
            let packet = envelope::take_packet(&mut body).ok_or(MALFORMED)?;
            for (packet, _) in self.connection.process_incoming(packet, now).or(Err(MALFORMED))? {
                if packet.delivery_guarantee() == DeliveryGuarantee::Reliable {
                    self.receive_segment(now, &Segment::parse(packet.payload()).ok_or(MALFORMED)?);
                } else if new {
                    self.unreliable_in.push(packet);
                }
            }
        }
        if self.connection.packets_in_flight() > LAMINAR_PACKETS_IN_FLIGHT_MAX {
            return Err("protocol violation: the peer acknowledges nothing");
        }
        Ok(())
    }

    fn receive_segment(&mut self, now: Instant, segment: &Segment<'_>) {
        let clock_ms = self.clock_ms(now);
        self.peer_offset_ms = Some(segment.clock_ms.wrapping_sub(clock_ms));
        if segment.flags & FLAG_ECHO != 0 {
            let sample_ms = clock_ms.wrapping_sub(segment.echo_ms).cast_signed().max(0);
            self.sending.note_round_trip(Duration::from_millis(sample_ms as u64));
        }
        self.sending.confirm(now, segment.next, segment.flags & FLAG_GAP != 0);
        let mut urgent = segment.flags & FLAG_PING != 0;
        if !segment.bytes.is_empty() {
            urgent |= !self.receiving.insert(segment.number, segment.bytes);
            self.unacked_count += 1;
            self.ack_at.get_or_insert(now + LAMINAR_ACK_DELAY);
        }
        if urgent || self.is_ack_overdue() {
            self.ack_at = Some(now);
        }
    }

    fn clock_ms(&self, now: Instant) -> u16 {
        now.saturating_duration_since(self.opened_at).as_millis() as u16
    }

    /// Whether more input would push packets out of the reach of laminar's acknowledgement header.
    pub fn is_ack_overdue(&self) -> bool {
        self.unacked_count >= LAMINAR_UNACKED_CHUNKS_MAX
    }

    pub fn read_stream(&mut self, read: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        while let Some(bytes) = self.receiving.pop() {
            self.window_moved = true;
            if read(&bytes).is_break() {
                break;
            }
        }
    }

    pub fn read_unreliable(&mut self, read: &mut dyn FnMut(&[u8])) {
        self.unreliable_in.drain(..).for_each(|packet| read(packet.payload()));
    }

    pub fn send_unreliable(&mut self, bytes: &[u8]) {
        self.unreliable_out_bytes += bytes.len() + QUEUE_ENTRY_BYTES;
        self.unreliable_out.push_back(bytes.to_vec());
        while self.unreliable_out_bytes > UNRELIABLE_QUEUE_BYTES_MAX
            && let Some(oldest) = self.unreliable_out.pop_front()
        {
            self.unreliable_out_bytes -= oldest.len() + QUEUE_ENTRY_BYTES;
        }
    }

    pub fn ping(&mut self) {
        self.ping = true;
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        self.sending.handle_timeout(now);
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.ack_at.into_iter().chain(self.sending.resend_at()).min()
    }

    pub fn transmit(
        &mut self,
        now: Instant,
        (path, session): (Path, u64),
        queue: &mut SendQueue,
        outbox: &mut Outbox,
    ) {
        for lost in self.connection.gather_dropped_packets() {
            if let Some(segment) = Segment::parse(&lost.payload).filter(|s| !s.bytes.is_empty()) {
                self.sending.report_lost(now, segment.number);
            }
        }
        while self.sending.has_room() && !queue.waiting().is_empty() {
            let count = queue.waiting().len().min(LAMINAR_CHUNK_BYTES_MAX);
            self.sending.push(now, &queue.waiting()[..count]);
            queue.advance(count);
        }
        if mem::take(&mut self.window_moved) {
            self.ack_at.get_or_insert(now + LAMINAR_ACK_DELAY);
        }

        let (ping, clock_ms) = (mem::take(&mut self.ping), self.clock_ms(now));
        let flags = (u8::from(self.receiving.has_gap()) * FLAG_GAP)
            | (u8::from(ping) * FLAG_PING)
            | (u8::from(self.peer_offset_ms.is_some()) * FLAG_ECHO);
        let echo_ms = clock_ms.wrapping_add(self.peer_offset_ms.unwrap_or(0));
        let ack =
            Segment { flags, clock_ms, echo_ms, next: self.receiving.next, number: 0, bytes: &[] };

        let (config, serial) = (&self.config, &mut self.serial);
        let mut packer = Packer { config, path, session, serial, datagram: Vec::new(), outbox };
        let mut acked = false;
        for (number, bytes) in self.sending.take_queued(now) {
            let packet = Segment { number, bytes, ..ack }.to_packet(path);
            self.connection.process_event(&mut packer, packet, now);
            acked = true;
        }
        let ack_due = self.ack_at.is_some_and(|at| at <= now || !self.unreliable_out.is_empty());
        if !acked && (ping || ack_due) {
            self.connection.process_event(&mut packer, ack.to_packet(path), now);
            acked = true;
        }
        if acked {
            (self.ack_at, self.unacked_count) = (None, 0);
        }
        for bytes in self.unreliable_out.drain(..) {
            self.connection.process_event(&mut packer, Packet::unreliable(path.peer, bytes), now);
        }
        self.unreliable_out_bytes = 0;
        packer.finish_datagram();
    }
}
