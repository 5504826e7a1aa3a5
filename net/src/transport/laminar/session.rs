//! The life of one laminar session: handshake, keep-alive, idle timeout and close.
//!
//! laminar's large state exists only while the session is open.

use std::{mem, time::Instant};

use super::{
    channel::Channel,
    envelope::{self, Body, Cookie, REFUSED_FULL, VERSION},
};
use crate::transport::{
    Limits, Outbox, Path,
    framing::{SendQueue, decode_reason},
    limits::{LAMINAR_DRAIN, LAMINAR_HELLO_INTERVAL},
    protocol::{Changes, SERVER_FULL, TIMED_OUT},
};

enum State {
    Dialling {
        cookie: Cookie,
        hello_at: Instant,
    },
    Open(Box<Channel>),
    /// With a reason, this side closed, and repeats it whenever `announce` is set.
    Closed {
        until: Instant,
        reason: Option<String>,
        announce: bool,
    },
}

pub(super) struct Session {
    pub path: Path,
    pub number: u64,
    pub changes: Changes,
    state: State,
    heard_at: Instant,
    pinged_at: Instant,
}

impl Session {
    pub fn dial(now: Instant, path: Path, number: u64) -> Self {
        let state = State::Dialling { cookie: Cookie::default(), hello_at: now };
        Self { path, number, changes: Changes::default(), state, heard_at: now, pinged_at: now }
    }

    pub fn accept(now: Instant, path: Path, number: u64) -> Self {
        let mut session = Self::dial(now, path, number);
        session.open(now);
        session
    }

    pub fn channel(&mut self) -> Option<&mut Channel> {
        match &mut self.state {
            State::Open(channel) => Some(channel),
            _ => None,
        }
    }

    pub fn receive(&mut self, now: Instant, body: Body<'_>, outbox: &mut Outbox) {
        if let (State::Dialling { .. }, Body::Data { .. }) = (&self.state, &body) {
            self.open(now);
        }
        match (&mut self.state, body) {
            (State::Dialling { cookie, hello_at }, Body::Challenge { cookie: given })
                if *cookie != given =>
            {
                (*cookie, *hello_at) = (given, now);
            }
            (State::Dialling { .. }, Body::Refusal { code }) => {
                let other = "refused: the server speaks another version of the laminar transport";
                self.lose(now, if code == REFUSED_FULL { SERVER_FULL } else { other }.into());
            }
            // Any data tells the client that it is accepted.
            (State::Open(channel), Body::Hello { .. }) => channel.ping(),
            (State::Open(channel), Body::Data { serial, packets }) => {
                self.heard_at = now;
                match channel.receive(now, serial, packets) {
                    Err(reason) => self.changes.lost = Some(reason.into()),
                    Ok(()) if channel.is_ack_overdue() => {
                        let address = (self.path, self.number);
                        channel.transmit(now, address, &mut SendQueue::default(), outbox);
                    }
                    Ok(()) => {}
                }
            }
            (State::Closed { announce, .. }, Body::Hello { .. } | Body::Data { .. }) => {
                *announce = true;
            }
            (State::Dialling { .. } | State::Open(_), Body::Close { reason }) => {
                self.lose(now, decode_reason(reason));
            }
            _ => {}
        }
    }

    pub fn handle_timeout(&mut self, now: Instant, limits: &Limits) {
        let ping_at = self.ping_at(limits);
        let State::Open(channel) = &mut self.state else { return };
        if now >= self.heard_at + limits.idle_timeout {
            self.changes.lost = Some(TIMED_OUT.into());
        } else if now >= ping_at {
            self.pinged_at = now;
            channel.ping();
        }
        channel.handle_timeout(now);
    }

    pub fn poll_transmit(
        &mut self,
        now: Instant,
        limits: &Limits,
        queue: &mut SendQueue,
        outbox: &mut Outbox,
    ) -> Option<Instant> {
        let quiet_at = self.ping_at(limits).min(self.heard_at + limits.idle_timeout);
        let mut send = |body: Body<'_>| {
            let mut datagram = Vec::new();
            envelope::write(&mut datagram, self.number, body);
            outbox.push(self.path, &datagram);
        };
        match &mut self.state {
            State::Dialling { cookie, hello_at } => {
                if *hello_at <= now {
                    send(Body::Hello { version: VERSION, cookie: *cookie });
                    *hello_at = now + LAMINAR_HELLO_INTERVAL;
                }
                Some(*hello_at)
            }
            State::Open(channel) => {
                channel.transmit(now, (self.path, self.number), queue, outbox);
                Some(channel.next_timeout().map_or(quiet_at, |at| at.min(quiet_at)))
            }
            State::Closed { until, reason, announce } => {
                if let (true, Some(reason)) = (mem::take(announce), reason) {
                    send(Body::Close { reason: reason.as_bytes() });
                }
                (now < *until).then_some(*until)
            }
        }
    }

    pub fn abort(&mut self, now: Instant, reason: &str) {
        if !matches!(self.state, State::Closed { .. }) {
            let (until, reason) = (now + LAMINAR_DRAIN, Some(reason.to_owned()));
            self.state = State::Closed { until, reason, announce: true };
        }
    }

    fn open(&mut self, now: Instant) {
        let mut channel = Box::new(Channel::new(now, self.path));
        channel.ping();
        self.state = State::Open(channel);
        self.changes.connected = Some(self.path.peer);
    }

    fn lose(&mut self, now: Instant, reason: String) {
        self.state = State::Closed { until: now + LAMINAR_DRAIN, reason: None, announce: false };
        self.changes.lost = Some(reason);
    }

    /// An unanswered ping is repeated sooner, so that loss alone does not end a quiet session.
    fn ping_at(&self, limits: &Limits) -> Instant {
        (self.heard_at + limits.keep_alive()).max(self.pinged_at + limits.keep_alive() / 4)
    }
}
