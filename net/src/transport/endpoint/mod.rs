//! The life of every connection of one thread, over any protocol, with no UDP socket and no clock.
//!
//! Work follows activity: a connection is visited only when a datagram, a timer or the application
//! has touched it. One that was dialled or announced gets exactly one `Closed`, as its last event.

mod streams;

use std::{collections::VecDeque, mem, ops::ControlFlow, time::Instant};

use super::{
    Certificate, ConnId, Error, Event, Limits, Outbox, Path, SocketId, Target, Transport,
    dial_queue::DialQueue,
    framing::clip_reason,
    laminar::Laminar,
    limits::{CLOSE_LINGER, DRAINING_CONNECTIONS_MAX, UNRELIABLE_BYTES_MAX},
    protocol::Protocol,
    quic::Quic,
    slot::{Phase, Slot},
    timers::Timers,
    websocket::WebSockets,
};

struct Protocols {
    quic: Quic,
    laminar: Laminar,
    websocket: WebSockets,
}

impl Protocols {
    fn get(&mut self, transport: Transport) -> &mut dyn Protocol {
        match transport {
            Transport::Quic => &mut self.quic,
            Transport::Laminar => &mut self.laminar,
            Transport::WebSocket => &mut self.websocket,
        }
    }
}

/// The state machine inside a [`Node`](super::Node), for other drivers and for virtual time.
///
/// Methods named as on `Node` behave as they do there.
pub struct Endpoint {
    limits: Limits,
    protocols: Protocols,
    slots: Vec<Slot>,
    vacant: Vec<ConnId>,
    live_count: usize,
    dials: DialQueue,
    /// Connections that may have something to send.
    dirty: VecDeque<usize>,
    /// Connections that may have events, although no datagram has come.
    ready: Vec<usize>,
    timers: Timers,
}

impl Endpoint {
    /// An endpoint that accepts nothing yet.
    pub fn new(limits: Limits) -> Result<Self, Error> {
        limits.check()?;
        Ok(Self {
            limits,
            protocols: Protocols {
                quic: Quic::new(&limits),
                laminar: Laminar::new(&limits),
                websocket: WebSockets::new(&limits),
            },
            slots: Vec::new(),
            vacant: Vec::new(),
            live_count: 0,
            dials: DialQueue::default(),
            dirty: VecDeque::new(),
            ready: Vec::new(),
            timers: Timers::default(),
        })
    }

    /// Accepts QUIC on `socket`, as shard `shard` of `shards`. Call it before any connection.
    ///
    /// A successor with the same certificate, `port` and shards can end this endpoint's
    /// connections, so their clients learn of a restart at once.
    pub fn accept_quic(
        &mut self,
        socket: SocketId,
        certificate: &Certificate,
        port: u16,
        (shard, shards): (usize, usize),
    ) {
        assert!(self.slots.is_empty(), "listening starts before any connection");
        self.protocols.quic.listen(socket, certificate, port, (shard, shards));
    }

    /// Accepts laminar on `socket`.
    pub fn accept_laminar(&mut self, now: Instant, socket: SocketId) {
        self.protocols.laminar.listen(now, socket);
    }

    /// Starts a handshake from `socket`.
    pub fn connect(
        &mut self,
        now: Instant,
        socket: SocketId,
        target: &Target,
    ) -> Result<ConnId, Error> {
        let id = self.vacancy().ok_or(Error::Full)?;
        let path = Path { socket, local_ip: None, peer: target.addr() };
        if path.peer.port() == 0 || path.peer.ip().is_unspecified() {
            let problem = format!("cannot connect to {}: name one host and port", path.peer);
            return Err(Error::Config(problem));
        }
        match target {
            Target::Quic { trust, .. } => self.protocols.quic.connect(now, id.index(), path, trust),
            Target::Laminar { .. } => self.protocols.laminar.connect(now, id.index(), path),
            Target::WebSocket { addr, host, trust } => {
                self.protocols.websocket.connect(now, id.index(), (*addr, host), trust.as_ref())
            }
        }?;
        self.occupy(Slot::new(id, target.transport(), Phase::Queued));
        self.dials.push(now, id);
        Ok(id)
    }

    /// Takes one datagram, whatever it holds. Any direct answer goes to `outbox`.
    pub fn handle_datagram(
        &mut self,
        now: Instant,
        transport: Transport,
        path: Path,
        bytes: &[u8],
        outbox: &mut Outbox,
        on_event: &mut dyn FnMut(Event<'_>),
    ) {
        let vacancy = self.vacancy();
        let protocol = self.protocols.get(transport);
        let touched =
            protocol.handle_datagram(now, path, bytes, vacancy.map(ConnId::index), outbox);
        let Some(index) = touched else { return };
        if let Some(id) = vacancy.filter(|id| id.index() == index) {
            let until = now + self.limits.handshake_timeout;
            self.occupy(Slot::new(id, transport, Phase::Handshake { until }));
        }
        self.deliver(now, index, on_event);
    }

    /// Runs the timers that are due, and reports events that were waiting.
    pub fn handle_timeout(&mut self, now: Instant, on_event: &mut dyn FnMut(Event<'_>)) {
        while let Some(index) = self.timers.pop_due(now) {
            self.protocols.get(self.slots[index].transport).handle_timeout(now, index);
            self.deliver(now, index, on_event);
        }
        while let Some(index) = self.ready.pop() {
            if mem::take(&mut self.slots[index].in_ready) {
                self.deliver(now, index, on_event);
            }
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). Ask after `poll_transmit` is done.
    pub fn next_timeout(&mut self, now: Instant) -> Option<Instant> {
        if self.ready.is_empty() { self.timers.next() } else { Some(now) }
    }

    /// Adds about one batch to `outbox`. Returns true if there is more: empty it and call again.
    pub fn poll_transmit(&mut self, now: Instant, outbox: &mut Outbox) -> bool {
        self.start_dials();
        while !outbox.is_full() {
            let Some(index) = self.dirty.pop_front() else { break };
            let slot = &mut self.slots[index];
            slot.in_dirty = false;
            if matches!(slot.phase, Phase::Queued) {
                continue;
            }
            let protocol = self.protocols.get(slot.transport);
            match (protocol.poll_transmit(now, index, &mut slot.queue, outbox), &slot.phase) {
                (Some(due), Phase::Handshake { until } | Phase::Lingering { until, .. }) => {
                    self.timers.set(index, due.min(*until));
                }
                (Some(due), _) => self.timers.set(index, due),
                (None, Phase::Draining) => self.vacate(index),
                (None, _) => self.mark_ready(index),
            }
        }
        !self.dirty.is_empty()
    }

    /// Queues a reliable message.
    pub fn send_reliable(&mut self, conn: ConnId, bytes: &[u8]) {
        let backlog_max = self.limits.backlog_bytes_max;
        let Some(slot) = self.usable(conn) else { return };
        if slot.queue.waiting().len() + bytes.len() > backlog_max {
            let reason = format!("too slow: over {backlog_max} bytes were waiting to be sent");
            slot.phase = Phase::Condemned { reason };
            self.mark_ready(conn.index());
        } else {
            let Slot { transport, queue, .. } = &mut self.slots[conn.index()];
            self.protocols.get(*transport).send_reliable(conn.index(), queue, bytes);
            self.mark_dirty(conn.index());
        }
    }

    /// Queues an unreliable message.
    pub fn send_unreliable(&mut self, conn: ConnId, bytes: &[u8]) {
        assert!(bytes.len() <= UNRELIABLE_BYTES_MAX, "an unreliable message fits one packet");
        if let Some(&mut Slot { phase: Phase::Open, transport, .. }) = self.usable(conn) {
            let queue = &mut self.slots[conn.index()].queue;
            self.protocols.get(transport).send_unreliable(conn.index(), queue, bytes);
            self.mark_dirty(conn.index());
        }
    }

    /// Reliable bytes that flow control has not let out yet.
    pub fn backlog_bytes(&self, conn: ConnId) -> usize {
        let slot = self.slots.get(conn.index()).filter(|slot| slot.id == conn);
        slot.map_or(0, |slot| slot.queue.waiting().len())
    }

    /// What a connection runs over.
    pub fn transport_of(&self, conn: ConnId) -> Option<Transport> {
        self.slots.get(conn.index()).filter(|slot| slot.id == conn).map(|slot| slot.transport)
    }

    /// Stops or resumes the delivery of reliable messages.
    pub fn pause_reading(&mut self, conn: ConnId, paused: bool) {
        let Some(slot) = self.usable(conn) else { return };
        if mem::replace(&mut slot.paused, paused) && !paused {
            self.mark_ready(conn.index());
        }
    }

    /// Ends a connection after the reliable messages already queued.
    pub fn close(&mut self, now: Instant, conn: ConnId, reason: &str) {
        let Some(_) = self.usable(conn) else { return };
        let slot = &mut self.slots[conn.index()];
        let reason = clip_reason(reason).to_owned();
        slot.paused = false;
        slot.phase = if matches!(slot.phase, Phase::Open) {
            self.protocols.get(slot.transport).send_goodbye(conn.index(), &mut slot.queue, &reason);
            Phase::Lingering { until: now + CLOSE_LINGER, reason }
        } else {
            Phase::Condemned { reason }
        };
        self.mark_dirty(conn.index());
        self.mark_ready(conn.index());
    }

    /// Ends every connection at once, with no events. One being closed keeps its own reason.
    pub fn abort_all(&mut self, now: Instant, reason: &str) {
        for index in 0..self.slots.len() {
            if !matches!(self.slots[index].phase, Phase::Vacant | Phase::Draining) {
                self.end(now, index, clip_reason(reason).to_owned(), &mut |_| {});
                self.mark_dirty(index);
            }
        }
    }

    /// The connections that hold memory, those in their handshake or just closed included.
    pub fn connection_count(&self) -> usize {
        self.slots.iter().filter(|slot| !matches!(slot.phase, Phase::Vacant)).count()
    }

    fn start_dials(&mut self) {
        while let Some((conn, since)) = self.dials.pop() {
            let until = since + self.limits.handshake_timeout;
            match self.usable(conn) {
                Some(slot) => {
                    (slot.phase, slot.dialling) = (Phase::Handshake { until }, true);
                    self.mark_dirty(conn.index());
                }
                None => self.dials.finish(None),
            }
        }
    }

    fn deliver(&mut self, now: Instant, index: usize, on_event: &mut dyn FnMut(Event<'_>)) {
        self.mark_dirty(index);
        let slot = &mut self.slots[index];
        let (conn, protocol) = (slot.id, self.protocols.get(slot.transport));
        let changes = protocol.poll_changes(index);
        if let (Some(peer), Phase::Handshake { .. }) = (changes.connected, &slot.phase) {
            (slot.phase, slot.known) = (Phase::Open, true);
            if mem::take(&mut slot.dialling) {
                self.dials.finish(Some(now));
            }
            on_event(Event::Connected { conn, peer });
        }

        let open = matches!(slot.phase, Phase::Open);
        let mut stream_end = None;
        if !slot.paused && (open || matches!(slot.phase, Phase::Lingering { .. })) {
            protocol.read_stream(index, &mut |input| {
                let read = slot.reader.read(input, self.limits.message_bytes_max, |bytes| {
                    if open {
                        on_event(Event::Reliable { conn, bytes });
                    }
                });
                stream_end = read.err();
                if stream_end.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        }
        protocol.read_unreliable(index, &mut |bytes| {
            if open {
                on_event(Event::Unreliable { conn, bytes });
            }
        });

        let reason = stream_end.or(changes.lost).or_else(|| match &slot.phase {
            Phase::Handshake { until } if *until <= now => {
                Some("timed out: no handshake; check the address, port and transport".into())
            }
            Phase::Lingering { until, reason } if *until <= now => Some(reason.clone()),
            Phase::Condemned { reason } => Some(reason.clone()),
            _ => None,
        });
        if let Some(reason) = reason {
            self.end(now, index, reason, on_event);
        }
    }

    fn end(
        &mut self,
        now: Instant,
        index: usize,
        reason: String,
        on_event: &mut dyn FnMut(Event<'_>),
    ) {
        let slot = &mut self.slots[index];
        let reason = match mem::replace(&mut slot.phase, Phase::Draining) {
            Phase::Draining => return,
            Phase::Lingering { reason, .. } | Phase::Condemned { reason } => reason,
            _ => reason,
        };
        self.live_count -= 1;
        if mem::take(&mut slot.dialling) {
            self.dials.finish(None);
        }
        slot.reader = Default::default();
        let unsent = mem::take(&mut slot.queue);
        self.protocols.get(slot.transport).abort(now, index, unsent, clip_reason(&reason));
        if slot.known {
            on_event(Event::Closed { conn: slot.id, reason });
        }
    }

    /// The id of the next connection, if the limits allow one.
    fn vacancy(&self) -> Option<ConnId> {
        if self.live_count >= self.limits.connections_max {
            return None;
        }
        self.vacant.last().copied().or_else(|| {
            let room = self.limits.connections_max.saturating_add(DRAINING_CONNECTIONS_MAX);
            let index = u32::try_from(self.slots.len()).ok()?;
            (self.slots.len() < room).then_some(ConnId { index, generation: 0 })
        })
    }

    fn occupy(&mut self, slot: Slot) {
        let index = slot.id.index();
        match self.vacant.pop() {
            Some(_) => self.slots[index] = slot,
            None => self.slots.push(slot),
        }
        self.live_count += 1;
    }

    fn vacate(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        (slot.phase, slot.in_ready) = (Phase::Vacant, false);
        self.protocols.get(slot.transport).remove(index);
        self.timers.cancel(index);
        // A slot that has used up its generations is retired, so that no id comes twice.
        if let Some(generation) = slot.id.generation.checked_add(1) {
            self.vacant.push(ConnId { generation, ..slot.id });
        }
    }

    fn usable(&mut self, conn: ConnId) -> Option<&mut Slot> {
        self.slots.get_mut(conn.index()).filter(|slot| slot.id == conn && slot.is_usable())
    }

    fn mark_dirty(&mut self, index: usize) {
        if !mem::replace(&mut self.slots[index].in_dirty, true) {
            self.dirty.push_back(index);
        }
    }

    fn mark_ready(&mut self, index: usize) {
        if !mem::replace(&mut self.slots[index].in_ready, true) {
            self.ready.push(index);
        }
    }
}
