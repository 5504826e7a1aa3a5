//! One WebSocket connection: its handshake, its input, its keep-alives and its end.
//!
//! Reliable input is held while the application has paused it. Once a window is held the socket is
//! not read, so TCP makes the peer wait.

use std::{
    io::{self, ErrorKind},
    mem,
    net::SocketAddr,
    time::Instant,
};

use tungstenite::protocol::frame::coding::Control;

use super::{
    Surroundings,
    frames::{self, End, Writer},
    handshake::Handshake,
    input::Input,
    stream::Stream,
};
use crate::transport::{
    Limits,
    framing::SendQueue,
    impairment::ImpairedStream,
    limits::{CLOSE_LINGER, UNRELIABLE_QUEUE_BYTES_MAX},
    protocol::{Changes, TIMED_OUT},
};

pub(super) struct Session {
    peer: SocketAddr,
    stream: Option<Stream>,
    /// The TLS state, if any, of a dialled connection that waits for its turn.
    undialled: Option<Option<Box<rustls::Connection>>>,
    input: Input,
    writer: Writer,
    /// The simulated link, towards this side and away from it.
    impaired: [ImpairedStream; 2],
    /// Why the socket gives nothing more.
    broken: Option<String>,
    /// Why it takes nothing more. It is still read, as the peer's goodbye may be waiting.
    write_error: Option<io::Error>,
    has_said_goodbye: bool,
    heard_at: Instant,
    sent_at: Instant,
    pinged_at: Instant,
    /// When an end that waits behind held messages is reported all the same.
    report_by: Option<Instant>,
    is_overdue: bool,
    /// After `abort`: the last bytes, until all are sent, and when to give up.
    draining: Option<(Option<SendQueue>, Instant)>,
    _place: Option<Box<dyn Send>>,
}

impl Session {
    fn new(now: Instant, peer: SocketAddr, handshake: Option<Handshake>, limits: &Limits) -> Self {
        let is_client = handshake.is_some();
        let input = Input::new(handshake, limits.message_bytes_max);
        Self {
            peer,
            stream: None,
            undialled: None,
            input,
            writer: Writer::new(is_client),
            impaired: Default::default(),
            broken: None,
            write_error: None,
            has_said_goodbye: false,
            heard_at: now,
            sent_at: now,
            pinged_at: now,
            report_by: None,
            is_overdue: false,
            draining: None,
            _place: None,
        }
    }

    pub fn dialled(
        now: Instant,
        peer: SocketAddr,
        handshake: Handshake,
        tls: Option<Box<rustls::Connection>>,
        limits: &Limits,
    ) -> Self {
        Self { undialled: Some(tls), ..Self::new(now, peer, Some(handshake), limits) }
    }

    pub fn accepted(now: Instant, upgraded: super::Upgraded, limits: &Limits) -> io::Result<Self> {
        let super::Upgraded { tcp, tls, read, peer, place } = upgraded;
        let mut stream = Stream::new(tcp, tls.map(|tls| Box::new(tls.into())))?;
        let mut session = Self::new(now, peer, None, limits);
        session.input.take(&read);
        if let Err(error) = stream.decrypt(&[], &mut |bytes| session.input.take(bytes)) {
            session.fail(error);
        }
        Ok(Self { stream: Some(stream), _place: Some(place), ..session })
    }

    pub fn push_message(&mut self, queue: &mut SendQueue, bytes: &[u8]) {
        self.writer.message(queue, frames::RELIABLE, bytes);
    }

    /// What is queued cannot be taken back, so it is the newest that is dropped.
    pub fn push_unreliable(&mut self, queue: &mut SendQueue, bytes: &[u8]) {
        if !self.is_blocked() && queue.waiting().len() < UNRELIABLE_QUEUE_BYTES_MAX {
            self.writer.message(queue, frames::UNRELIABLE, bytes);
        }
    }

    pub fn push_goodbye(&mut self, queue: &mut SendQueue, reason: &str) {
        if !mem::replace(&mut self.has_said_goodbye, true) {
            if !matches!(self.input.end, Some(End::Goodbye(_))) {
                self.writer.message(queue, frames::GOODBYE, reason.as_bytes());
            }
            self.writer.close(queue, reason);
        }
    }

    /// Reads the socket once, if there is room for what it may give.
    pub fn receive(&mut self, now: Instant, around: &mut Surroundings) {
        let wants_input = self.wants_input(&around.limits);
        let Some(stream) = self.stream.as_mut().filter(|_| wants_input) else { return };
        let (input, link, fate) = (&mut self.input, &mut self.impaired[0], &mut around.fate);
        let read = stream.read(&mut around.scratch, &mut around.traffic, &mut |bytes| match link
            .is_bypassed(fate)
        {
            true => input.take(bytes),
            false => link.push(now, fate, bytes),
        });
        match read {
            Ok(1..) if self.impaired[0].is_empty() => self.heard_at = now,
            Ok(_) => {}
            Err(error) => self.fail(error),
        }
    }

    pub fn handle_timeout(&mut self, now: Instant, around: &mut Surroundings) {
        while let bytes @ [_, ..] = self.impaired[0].arrived(now, &mut around.fate) {
            let count = bytes.len();
            self.input.take(bytes);
            self.impaired[0].advance(count);
            self.heard_at = now;
        }
        self.is_overdue = self.report_by.is_some_and(|at| at <= now);
        if self.is_holding_a_window(&around.limits) && !self.is_blocked() {
            // The silence is this side's doing.
            self.heard_at = now;
        }
        if self.input.handshake.is_none() && now >= self.heard_at + around.limits.idle_timeout {
            // A busy node may not have come to this socket yet.
            self.receive(now, around);
            if self.heard_at < now {
                self.input.end.get_or_insert_with(|| End::Fault(TIMED_OUT.into()));
            }
        }
    }

    /// Sends what it can, and returns when to look again. `None` means that it has ended.
    pub fn transmit(
        &mut self,
        now: Instant,
        token: u64,
        queue: &mut SendQueue,
        around: &mut Surroundings,
    ) -> Option<Instant> {
        if let Some(tls) = self.undialled.take() {
            match Stream::dial(self.peer, tls) {
                Ok(stream) => self.stream = Some(stream),
                Err(error) => self.fail(error),
            }
        }
        let due = match self.draining.take() {
            Some((rest, until)) => self.drain(now, rest, until, around),
            None => self.converse(now, queue, around),
        }?;
        let wants_input = self.wants_input(&around.limits);
        if let Err(error) = self.stream.as_mut()?.watch(around.epoll(), token, wants_input) {
            self.fail(error);
            return None;
        }
        // Bytes that have crossed the simulated link wait for the socket, not for a time.
        let outbound = self.impaired[1].next_arrival().filter(|_| !self.is_blocked());
        [Some(due), self.impaired[0].next_arrival(), outbound].into_iter().flatten().min()
    }

    pub fn poll_changes(&mut self) -> Changes {
        let may_report = self.input.reliable.waiting().is_empty() || self.is_overdue;
        Changes {
            connected: mem::take(&mut self.input.has_opened).then_some(self.peer),
            lost: self.end().filter(|_| may_report).cloned(),
        }
    }

    pub fn read_reliable(&mut self, read: impl FnOnce(&[u8])) {
        let held = &mut self.input.reliable;
        read(held.waiting());
        held.advance(held.waiting().len());
    }

    pub fn read_unreliable(&mut self, read: &mut dyn FnMut(&[u8])) {
        self.input.read_unreliable(read);
    }

    /// A reason cannot overtake what is queued, so a peer that is far behind goes without.
    pub fn abort(&mut self, now: Instant, mut queue: SendQueue, reason: &str) {
        if self.input.handshake.is_some() || queue.waiting().len() > UNRELIABLE_QUEUE_BYTES_MAX {
            (self.stream, self.undialled) = (None, None);
        } else {
            self.push_goodbye(&mut queue, reason);
        }
        self.input.end.get_or_insert(End::Fault(String::new()));
        self.input.reliable = SendQueue::default();
        self.draining = Some((Some(queue), now + CLOSE_LINGER));
    }

    fn converse(
        &mut self,
        now: Instant,
        queue: &mut SendQueue,
        around: &mut Surroundings,
    ) -> Option<Instant> {
        if self.end().is_some() {
            self.write(now, &mut SendQueue::default(), around);
            let is_holding = !self.input.reliable.waiting().is_empty();
            return is_holding.then(|| *self.report_by.get_or_insert(now + CLOSE_LINGER));
        }
        if let Some(mut handshake) = self.input.handshake.take() {
            self.write(now, &mut handshake.request, around);
            self.input.handshake = Some(handshake);
            return Some(now + around.limits.handshake_timeout);
        }
        // Silence either way brings a ping: a peer that reads slowly sees the other's too late.
        let ping_at = |session: &Self| {
            session.heard_at.min(session.sent_at).max(session.pinged_at)
                + around.limits.keep_alive()
        };
        let may_speak = !self.has_said_goodbye && !self.is_blocked();
        if let Some(ping) = self.input.ping.take_if(|_| may_speak) {
            self.writer.control(queue, Control::Pong, &ping);
        }
        if ping_at(self) <= now {
            self.pinged_at = now;
            if may_speak {
                self.writer.control(queue, Control::Ping, &[]);
            }
        }
        let due = ping_at(self).min(self.heard_at + around.limits.idle_timeout);
        self.write(now, queue, around);
        Some(due)
    }

    fn drain(
        &mut self,
        now: Instant,
        mut rest: Option<SendQueue>,
        until: Instant,
        around: &mut Surroundings,
    ) -> Option<Instant> {
        if let Some(queue) = &mut rest {
            self.write(now, queue, around);
            if queue.waiting().is_empty() && self.impaired[1].is_empty() && !self.is_blocked() {
                self.stream.as_mut()?.finish(&mut around.traffic);
                rest = None;
            }
        }
        let is_done = rest.is_none() && self.broken.is_some() || until <= now;
        self.draining = Some((rest, until));
        (!is_done).then_some(until)
    }

    fn write(&mut self, now: Instant, queue: &mut SendQueue, around: &mut Surroundings) {
        let Some(stream) = &mut self.stream else { return };
        let (link, traffic) = (&mut self.impaired[1], &mut around.traffic);
        let (was_blocked, sent_before) = (stream.is_blocked, traffic.bytes_sent);
        let written = if link.is_bypassed(&around.fate) {
            stream.write(queue.waiting(), traffic).map(|count| queue.advance(count))
        } else {
            if link.held_bytes() < around.limits.window_bytes {
                link.push(now, &mut around.fate, queue.waiting());
                queue.advance(queue.waiting().len());
            }
            let arrived = link.arrived(now, &mut around.fate);
            stream.write(arrived, traffic).map(|count| link.advance(count))
        };
        if traffic.bytes_sent > sent_before {
            self.sent_at = now;
            if was_blocked {
                // Only the peer can have made room.
                self.heard_at = now;
            }
        }
        if let Err(error) = written {
            stream.is_blocked = false;
            (*queue, *link) = Default::default();
            self.write_error.get_or_insert(error);
        }
    }

    fn fail(&mut self, error: io::Error) {
        let error = self.write_error.take().unwrap_or(error);
        let stage = match self.input.handshake {
            Some(_) => format!("cannot connect to {}", self.peer),
            None => "the connection was lost".into(),
        };
        self.broken.get_or_insert(match error.kind() {
            ErrorKind::UnexpectedEof => format!("{stage}: the peer closed its socket"),
            _ => format!("{stage}: {error}"),
        });
    }

    /// The reason, once nothing more will be read.
    fn end(&self) -> Option<&String> {
        match &self.input.end {
            Some(End::Goodbye(reason) | End::Fault(reason)) => Some(reason),
            None => self.broken.as_ref().filter(|_| self.impaired[0].is_empty()),
        }
    }

    fn is_blocked(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.is_blocked)
    }

    fn is_holding_a_window(&self, limits: &Limits) -> bool {
        self.input.reliable.waiting().len() >= limits.window_bytes
    }

    fn wants_input(&self, limits: &Limits) -> bool {
        self.broken.is_none()
            && !self.is_holding_a_window(limits)
            && self.impaired[0].held_bytes() < limits.window_bytes
    }
}
