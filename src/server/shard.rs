//! A network thread: it owns some connections, and moves batches between them and the worlds.
//!
//! It never waits for a world. Back-pressure goes to the one connection that causes it: its
//! requests stop being read, or its updates pause.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use slab::Slab;
use worldkeep_net::transport::{self, ConnId, Event, Node};
use worldkeep_net::wire::{CallId, Notice};
use worldkeep_schema::Identity;

use super::World;
use super::connection::{Connection, Connections, Desk, Fault, Key};
use super::inbox::Delivery;
use super::lifecycle::Shared;
use super::metrics::Asked;
use super::staged::Staged;
use super::world::{Control, Ticket};
use crate::interest::{Message, Parcel};
use crate::limits::{
    BACKLOG_CHECK_MS, BACKLOG_PAUSE_BYTES, BACKLOG_STOP_READING_BYTES, CALLS_IN_FLIGHT_PAUSE,
    FLUSH_EVERY_CONNECTIONS, GOODBYE_MS, HELLO_TIMEOUT_MS, PATROL_MS, PATROL_ROUND_CONNECTIONS_MAX,
};
use crate::txn::Outcome;

/// The capacity that a connection's buffer keeps between rounds.
const IDLE_OUT_BYTES_MAX: usize = 1024;

/// The walk over all connections that finds those whose token has ended or who have been banned.
struct Patrol {
    /// The gate's epoch when the last walk began.
    epoch: u64,
    /// The next slot to look at.
    at: usize,
    due: Instant,
}

pub(super) struct Shard {
    index: u16,
    node: Node,
    shared: Arc<Shared>,
    connections: Connections,
    staged: Slab<Staged>,
    congested: Vec<ConnId>,
    hello_deadlines: VecDeque<(Instant, ConnId)>,
    /// Connections over their rate, and when each may go on.
    throttled: BinaryHeap<Reverse<(Instant, ConnId)>>,
    patrol: Patrol,
}

impl Shard {
    pub fn new(index: u16, node: Node, shared: Arc<Shared>) -> Self {
        let (connections, staged, congested, hello_deadlines, throttled) = Default::default();
        let patrol = Patrol { epoch: 0, at: 0, due: Instant::now() };
        Self {
            index,
            node,
            shared,
            connections,
            staged,
            congested,
            hello_deadlines,
            throttled,
            patrol,
        }
    }

    pub fn run(mut self) -> Result<(), transport::Error> {
        loop {
            self.receive()?;
            self.patrol();
            self.end_throttles();
            self.hand_over();
            for delivery in self.shared.inboxes[usize::from(self.index)].take() {
                match delivery {
                    Delivery::Outcomes(outcomes) => self.answer(&outcomes),
                    Delivery::SignedIn(id, pass) => {
                        self.visit(id, |connection, desk| connection.handle_signed_in(desk, *pass))
                    }
                    Delivery::Supersede { old, who, new } => self.supersede(old, who, new),
                    Delivery::Superseded(id) => self.visit(id, Connection::handle_superseded),
                    Delivery::WebSocket(socket) => {
                        if let Err(why) = self.node.adopt(*socket) {
                            tracing::debug!("a WebSocket was turned away: {why}");
                        }
                    }
                    Delivery::Errand(errand) => {
                        let open = self.connections.slots.iter_mut().flatten();
                        for id in errand.run(open, &self.staged) {
                            self.connections.touch(id);
                        }
                    }
                    Delivery::Deleted(world) => self.evict(&world),
                    Delivery::Parcel(parcel, _) => self.send_parcel(&parcel)?,
                    Delivery::Stop(reason) => return self.say_goodbye(&reason),
                }
            }
            self.settle()?;
            if self.staged.iter().any(|(_, staged)| !staged.is_empty()) {
                self.node.waker().wake();
            }
        }
    }

    fn receive(&mut self) -> Result<(), transport::Error> {
        let now = Instant::now();
        while let Some((_, id)) =
            self.hello_deadlines.pop_front_if(|(deadline, _)| *deadline <= now)
        {
            if self.connections.get(id).is_some_and(|connection| connection.world().is_none()) {
                self.node.close(id, "no hello came in time");
            }
        }
        let has_work = !self.congested.is_empty();
        let recheck = has_work.then(|| now + Duration::from_millis(BACKLOG_CHECK_MS));
        let hello = self.hello_deadlines.front().map(|hello| hello.0);
        let throttle = self.throttled.peek().map(|Reverse((until, _))| *until);
        let patrol = (!self.connections.slots.is_empty()).then_some(self.patrol.due);
        let deadline = [recheck, hello, throttle, patrol].into_iter().flatten().min();
        let Self { connections, hello_deadlines, .. } = self;
        let mut desk =
            Desk { shard: self.index, shared: &self.shared, staged: &mut self.staged, now };
        let mut arrivals = Vec::new();
        self.node.poll(deadline, |event| match event {
            Event::Reliable { conn, bytes } => {
                let Some(connection) = connections.touch(conn) else { return };
                connection.handle_reliable(&mut desk, bytes);
                count(desk.staged, connection, (bytes.len(), 0));
            }
            Event::Unreliable { conn, bytes } => {
                let Some(connection) = connections.touch(conn) else { return };
                connection.handle_unreliable(&mut desk, bytes);
                count(desk.staged, connection, (bytes.len(), 0));
            }
            Event::Connected { conn, peer } => {
                connections
                    .slots
                    .resize_with(connections.slots.len().max(conn.index() + 1), || None);
                connections.slots[conn.index()] =
                    Some(Connection::new(conn, peer.ip(), &desk.shared.gate));
                connections.touch(conn);
                arrivals.push(conn);
                hello_deadlines
                    .push_back((Instant::now() + Duration::from_millis(HELLO_TIMEOUT_MS), conn));
                desk.shared.players.fetch_add(1, Ordering::Relaxed);
            }
            Event::Closed { conn, reason } => {
                if let Some(connection) = connections.take_if(conn, |_| true) {
                    tracing::debug!(event = "disconnected", ?reason, "a connection ended");
                    connection.handle_closed(&mut desk);
                }
            }
        })?;
        for id in arrivals {
            let Some(connection) = self.connections.get(id) else { continue };
            connection.transport = self.node.transport_of(id);
            connection.transport.inspect(|&it| self.shared.metrics.note_connections(it, 1));
        }
        Ok(())
    }

    fn visit(&mut self, id: ConnId, act: impl FnOnce(&mut Connection, &mut Desk<'_>)) {
        let (shared, staged) = (&*self.shared, &mut self.staged);
        if let Some(connection) = self.connections.touch(id) {
            act(connection, &mut Desk { shard: self.index, shared, staged, now: Instant::now() });
        }
    }

    fn patrol(&mut self) {
        let (gate, patrol, now) = (&self.shared.gate, &mut self.patrol, Instant::now());
        if patrol.at == 0 {
            let epoch = gate.epoch();
            if std::mem::replace(&mut patrol.epoch, epoch) == epoch && now < patrol.due {
                return;
            }
        }
        let count = self.connections.slots.len();
        let end = count.min(patrol.at + PATROL_ROUND_CONNECTIONS_MAX);
        for connection in self.connections.slots[patrol.at..end].iter_mut().flatten() {
            if connection.expel_if_barred(gate) {
                close_for_fault(&mut self.node, connection);
            }
        }
        (patrol.at, patrol.due) =
            if end < count { (end, now) } else { (0, now + Duration::from_millis(PATROL_MS)) };
    }

    fn end_throttles(&mut self) {
        while let Some(&Reverse((until, id))) = self.throttled.peek()
            && until <= Instant::now()
        {
            self.throttled.pop();
            self.visit(id, Connection::end_throttle);
        }
    }

    fn hand_over(&mut self) {
        let mut refused = Vec::new();
        for (_, staged) in &mut self.staged {
            if let Some(calls) = staged.hand_over() {
                if self.node.is_behind() {
                    staged.world.precedence.ask();
                }
                refused.push(calls);
            }
        }
        self.staged.retain(|_, staged| staged.players > 0);
        for (tickets, refusal) in &refused {
            let reason = refusal.to_string();
            self.shared.metrics.refusals.count(Asked::Call, refusal.ground(), tickets.len());
            for ticket in tickets {
                if let Ticket::Player { conn, call, .. } = ticket
                    && let Some(connection) = self.connections.touch(*conn)
                {
                    connection.handle_refusal(*call, refusal, &reason);
                }
            }
        }
    }

    fn supersede(&mut self, old: Key, who: Identity, (shard, new): (u16, ConnId)) {
        if let Some(connection) = self.connections.take_if(old.conn, |c| c.is(old.connection, who))
        {
            self.node.close(connection.id, "the client has connected again");
            let (shared, staged) = (&*self.shared, &mut self.staged);
            connection.handle_closed(&mut Desk {
                shard: self.index,
                shared,
                staged,
                now: Instant::now(),
            });
        }
        self.hand_over();
        self.shared.inboxes[usize::from(shard)].deliver(Delivery::Superseded(new));
    }

    fn answer(&mut self, outcomes: &[(ConnId, CallId, Outcome)]) {
        let now = Instant::now();
        let mut desk =
            Desk { shard: self.index, shared: &self.shared, staged: &mut self.staged, now };
        for (id, call, outcome) in outcomes {
            if let Some(connection) = self.connections.touch(*id) {
                connection.handle_outcome(&mut desk, *call, outcome);
            }
        }
    }

    fn evict(&mut self, world: &Arc<World>) {
        for connection in self.connections.slots.iter_mut().flatten() {
            if connection.world().is_some_and(|key| Arc::ptr_eq(&self.staged[key].world, world)) {
                send_waiting(&mut self.node, connection);
                connection.fault = Some("the world has been deleted".into());
                close_for_fault(&mut self.node, connection);
            }
        }
    }

    fn send_parcel(&mut self, parcel: &Parcel) -> Result<(), transport::Error> {
        let (mut last, mut served, mut sent_bytes) = (None, 0, 0);
        for (key, message) in parcel.messages() {
            let id = ConnId::from_bits(key);
            if last.replace(id) != Some(id) {
                served += 1;
                if served % FLUSH_EVERY_CONNECTIONS == 0 {
                    self.node.flush()?;
                }
            }
            match message {
                Message::Datagram(bytes) => {
                    sent_bytes += bytes.len();
                    self.node.send_unreliable(id, bytes)
                }
                Message::Close(reason) => self.node.close(id, reason),
                Message::Reliable { bytes, outcomes } => {
                    let Some(connection) = self.connections.touch(id) else { continue };
                    connection.in_flight -= outcomes;
                    sent_bytes += connection.out.len() + bytes.len();
                    // The welcome may still be waiting, and must come first.
                    send_waiting(&mut self.node, connection);
                    self.node.send_reliable(id, bytes);
                }
            }
        }
        // A parcel is all of one world.
        if let Some(connection) = last.and_then(|id| self.connections.get(id)) {
            count(&mut self.staged, connection, (0, sent_bytes));
            if let Some(world) = connection.world() {
                let traffic = &mut self.staged[world].traffic;
                traffic.updates += served;
                traffic.update_bytes += sent_bytes;
            }
        }
        Ok(())
    }

    /// Sends what connections have gathered, and applies back-pressure to those that need it.
    fn settle(&mut self) -> Result<(), transport::Error> {
        for id in self.congested.drain(..) {
            self.connections.touch(id);
        }
        let mut dirty = std::mem::take(&mut self.connections.dirty);
        for &id in &dirty {
            let Some(connection) = self.connections.get(id) else { continue };
            connection.is_dirty = false;
            count(&mut self.staged, connection, (0, connection.out.len()));
            send_waiting(&mut self.node, connection);
            close_for_fault(&mut self.node, connection);
        }
        self.node.flush()?;
        for id in dirty.drain(..) {
            let Some(connection) = self.connections.get(id) else { continue };
            let backlog = self.node.backlog_bytes(id);
            let is_congested =
                backlog > if connection.is_congested { 0 } else { BACKLOG_PAUSE_BYTES };
            if std::mem::replace(&mut connection.is_congested, is_congested) != is_congested {
                connection.tell(self.index, &mut self.staged, Control::Paused(is_congested));
            }
            self.congested.extend(is_congested.then_some(id));
            if let Some(until) = connection.throttled_until()
                && !std::mem::replace(&mut connection.is_throttled, true)
            {
                self.throttled.push(Reverse((until, id)));
            }
            let must_wait = connection.is_waiting()
                || connection.in_flight >= CALLS_IN_FLIGHT_PAUSE
                || backlog > BACKLOG_STOP_READING_BYTES;
            if std::mem::replace(&mut connection.is_reading_paused, must_wait) != must_wait {
                self.node.pause_reading(id, must_wait);
            }
        }
        self.connections.dirty = dirty;
        Ok(())
    }

    fn say_goodbye(mut self, reason: &str) -> Result<(), transport::Error> {
        self.settle()?;
        let mut open = 0;
        for connection in self.connections.slots.iter().flatten() {
            self.node.close(connection.id, reason);
            open += 1;
        }
        let deadline = Instant::now() + Duration::from_millis(GOODBYE_MS);
        while open > 0 && Instant::now() < deadline {
            self.node.poll(Some(deadline), |event| {
                open -= i32::from(matches!(event, Event::Closed { .. }))
            })?;
        }
        self.node.flush()
    }
}

/// Adds bytes received and sent to the figures of a connection's world.
#[inline]
fn count(staged: &mut Slab<Staged>, connection: &Connection, (received, sent): (usize, usize)) {
    if let Some(world) = connection.world() {
        staged[world].traffic.received_bytes += received;
        staged[world].traffic.sent_bytes += sent;
    }
}

fn close_for_fault(node: &mut Node, connection: &Connection) {
    if let Some(Fault { reason, is_final, .. }) = &connection.fault {
        if *is_final {
            let mut notice = Vec::new();
            Notice::Rejected(reason).encode(&mut notice);
            node.send_reliable(connection.id, &notice);
        }
        node.close(connection.id, reason);
    }
}

fn send_waiting(node: &mut Node, connection: &mut Connection) {
    if !connection.out.is_empty() {
        node.send_reliable(connection.id, &connection.out);
        connection.out.clear();
        connection.out.shrink_to(IDLE_OUT_BYTES_MAX);
    }
}
