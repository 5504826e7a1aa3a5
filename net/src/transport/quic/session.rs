//! One QUIC connection: a one-way stream from each side, and datagram frames.
//!
//! quinn delays an acknowledgement by at most 25 ms on a short path, so half of all 50 ms ticks
//! would cost an extra packet. A quiet connection therefore runs its timers late, and early only
//! when it has data to send anyway. A busy one keeps them exact, because pacing depends on them.

use std::{mem, ops::ControlFlow, time::Instant};

use bytes::Bytes;
use quinn_proto::{
    Connection, ConnectionError, ConnectionHandle, Dir, Event, ReadError, StreamEvent, StreamId,
    TransportErrorCode,
};

use crate::transport::{
    Outbox, Path, SocketId,
    framing::{SendQueue, decode_reason},
    limits::{QUIC_BUSY_BYTES, QUIC_TIMER_SLACK, SEGMENTS_MAX},
    protocol::{Changes, SERVER_FULL, TIMED_OUT},
};

const STREAM_ENDED: &str = "protocol violation: the stream ended without a goodbye";

pub(super) struct Session {
    pub handle: ConnectionHandle,
    pub connection: Connection,
    /// Whether this counts among a server's unfinished handshakes.
    pub accepting: bool,
    socket: SocketId,
    outbound: Option<StreamId>,
    inbound: Option<StreamId>,
    readable: bool,
    stream_ended: bool,
    has_new_data: bool,
    period_end: Instant,
    period_bytes: usize,
    busy_until: Instant,
}

impl Session {
    pub fn new(
        now: Instant,
        socket: SocketId,
        (handle, connection): (ConnectionHandle, Connection),
    ) -> Self {
        Self {
            handle,
            accepting: connection.side().is_server(),
            connection,
            socket,
            outbound: None,
            inbound: None,
            readable: false,
            stream_ended: false,
            has_new_data: false,
            period_end: now,
            period_bytes: 0,
            busy_until: now,
        }
    }

    pub fn poll_changes(&mut self) -> Changes {
        let mut changes = Changes::default();
        while let Some(event) = self.connection.poll() {
            match event {
                Event::Connected => {
                    changes.connected = Some(self.connection.remote_address());
                    self.outbound = self.connection.streams().open(Dir::Uni);
                    self.stream_ended |= self.outbound.is_none();
                }
                Event::Stream(StreamEvent::Opened { .. }) => {
                    self.inbound = self.inbound.or(self.connection.streams().accept(Dir::Uni));
                    self.readable = true;
                }
                Event::Stream(StreamEvent::Readable { .. }) => self.readable = true,
                Event::Stream(StreamEvent::Stopped { .. }) => self.stream_ended = true,
                Event::ConnectionLost { reason } => changes.lost = Some(describe(reason)),
                _ => {}
            }
        }
        if mem::take(&mut self.stream_ended) {
            changes.lost.get_or_insert_with(|| STREAM_ENDED.into());
        }
        changes
    }

    pub fn read_stream(&mut self, read: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        let (true, Some(id)) = (mem::take(&mut self.readable), self.inbound) else { return };
        let mut stream = self.connection.recv_stream(id);
        let Ok(mut chunks) = stream.read(true) else { return };
        self.stream_ended = loop {
            match chunks.next(usize::MAX) {
                Ok(Some(chunk)) if read(&chunk.bytes).is_continue() => {}
                Ok(Some(_)) | Err(ReadError::Blocked) => break false,
                Ok(None) | Err(ReadError::Reset(_)) => break true,
            }
        };
        // The endpoint polls for transmits after every read, whatever this says.
        let _ = chunks.finalize();
    }

    pub fn send_unreliable(&mut self, bytes: &[u8]) {
        // Fails only if the peer takes no datagrams of this size, and then the message is lost.
        let queued = self.connection.datagrams().send(Bytes::copy_from_slice(bytes), true);
        self.has_new_data |= queued.is_ok();
    }

    pub fn poll_transmit(
        &mut self,
        now: Instant,
        queue: &mut SendQueue,
        scratch: &mut Vec<u8>,
        outbox: &mut Outbox,
    ) -> Option<Instant> {
        if let (Some(id), false) = (self.outbound, queue.waiting().is_empty())
            && let Ok(count) = self.connection.send_stream(id).write(queue.waiting())
        {
            queue.advance(count);
            self.has_new_data = true;
        }
        if mem::take(&mut self.has_new_data) {
            self.connection.handle_timeout(now);
        }
        loop {
            scratch.clear();
            let Some(sent) = self.connection.poll_transmit(now, SEGMENTS_MAX, scratch) else {
                break;
            };
            let path = Path { socket: self.socket, local_ip: sent.src_ip, peer: sent.destination };
            outbox.push_run(path, &scratch[..sent.size], sent.segment_size.unwrap_or(sent.size));
            self.count_sent(now, sent.size);
        }

        if self.connection.is_drained() {
            return None;
        }
        if self.stream_ended {
            return Some(now);
        }
        let due = self.connection.poll_timeout()?;
        let exact = now < self.busy_until || self.connection.is_handshaking();
        Some(if exact { due } else { due + QUIC_TIMER_SLACK })
    }

    fn count_sent(&mut self, now: Instant, bytes: usize) {
        let period = self.connection.rtt().clamp(QUIC_TIMER_SLACK, 25 * QUIC_TIMER_SLACK);
        if now >= self.period_end {
            (self.period_end, self.period_bytes) = (now + period, 0);
        }
        self.period_bytes += bytes;
        if self.period_bytes >= QUIC_BUSY_BYTES {
            self.busy_until = self.period_end + period;
        }
    }
}

fn describe(error: ConnectionError) -> String {
    match error {
        ConnectionError::ApplicationClosed(close) => decode_reason(&close.reason),
        ConnectionError::ConnectionClosed(close)
            if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
        {
            SERVER_FULL.into()
        }
        ConnectionError::TimedOut => TIMED_OUT.into(),
        ConnectionError::Reset => "reset: the peer no longer knows this connection".into(),
        other => decode_reason(other.to_string().replace("unexpected error: ", "").as_bytes()),
    }
}
