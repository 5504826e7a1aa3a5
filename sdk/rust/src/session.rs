//! One connection's state, with no sockets or clock: `handle_*` takes input, `poll_*` gives output.
//!
//! A datagram is acknowledged only once it has taken full effect. The server sends again whatever
//! is not acknowledged, so the final value of everything arrives.

use std::any::TypeId;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use worldkeep_net::transport::{ConnId, Node};
use worldkeep_net::wire::{
    ARGS_BYTES_MAX, Ack, Block, DatagramHead, HANDLE_REST_TICKS, Notice, Request, Section, VERSION,
};
use worldkeep_schema::{Data, DecodeError, Reader};

use crate::reading::fields_of;
use crate::{CallId, Change, Error, Event, Identity, Query, Reply, TxnId, View, ViewId};

/// A reliable message is closed once it is this large, so the next call still fits the limit.
const MESSAGE_BYTES_SOFT: usize = 64 << 10;
/// How long an acknowledgement waits for a request to share a packet with.
const ACK_DELAY: Duration = Duration::from_millis(100);
/// Datagrams kept while the reliable stream catches up with them.
const EARLY_DATAGRAMS_MAX: usize = 32;

#[derive(Debug)]
enum Slot {
    Opening,
    Open(Box<View>),
}

/// The client's half of the protocol.
#[derive(Debug, Default)]
pub struct Session {
    welcome: Option<(Identity, String)>,
    /// For each reducer, its number for each type of arguments that it has been called with.
    reducers: HashMap<String, Vec<(TypeId, u32)>>,
    next_reducer: u32,
    next_call: u64,
    next_view: u32,
    views: Vec<(ViewId, Slot)>,
    reports_changes: bool,
    events: VecDeque<Event>,

    requests: Vec<u8>,
    full_messages: VecDeque<Vec<u8>>,
    scratch: Vec<u8>,

    txn: TxnId,
    /// The tick of the last update applied.
    tick: u32,
    /// The last tick at which the client knew of every entity that had entered or left.
    synced_tick: u32,
    last_sequence: u64,
    early: VecDeque<(DatagramHead, Vec<u8>)>,
    ack: Ack,
    ack_due: Option<Instant>,
    block: Block,
    latest_updates: u64,
}

impl Session {
    /// Starts by greeting `world`, as the token's identity or as a new guest. Calls and
    /// subscriptions may follow at once.
    pub fn new(world: &str, token: Option<&str>) -> Self {
        let mut session = Self::default();
        session.send(&Request::Hello {
            version: VERSION,
            world,
            token: token.unwrap_or(""),
            resume: None,
        });
        session
    }

    /// Who this client is, once welcomed.
    pub fn identity(&self) -> Option<Identity> {
        self.welcome.as_ref().map(|welcome| welcome.0)
    }

    /// The token to save for being this identity again, once welcomed.
    pub fn token(&self) -> Option<&str> {
        self.welcome.as_ref().map(|welcome| welcome.1.as_str())
    }

    /// The transaction of the last reliable update.
    pub fn txn(&self) -> TxnId {
        self.txn
    }

    /// How many entities' latest-class values have arrived in datagrams.
    pub fn latest_updates(&self) -> u64 {
        self.latest_updates
    }

    /// Turns [`Event::Changed`] on or off. It starts off, since a crowd makes thousands a second.
    pub fn report_changes(&mut self, on: bool) {
        self.reports_changes = on;
    }

    /// Calls a reducer with a tuple of its arguments. The outcome comes as an event, with the
    /// update that shows its effects.
    #[inline]
    pub fn call<A: Data + 'static>(&mut self, reducer: &str, args: &A) -> Result<CallId, Error> {
        self.call_with(reducer, args, Reply::WithUpdate)
    }

    /// Like [`call`](Self::call), with a choice of when the outcome comes.
    pub fn call_with<A: Data + 'static>(
        &mut self,
        reducer: &str,
        args: &A,
        reply: Reply,
    ) -> Result<CallId, Error> {
        let mut encoded = std::mem::take(&mut self.scratch);
        encoded.clear();
        args.encode(&mut encoded);
        if encoded.len() > ARGS_BYTES_MAX {
            return Err(Error::ArgsTooLarge(encoded.len()));
        }
        let known = self
            .reducers
            .get(reducer)
            .and_then(|all| all.iter().find(|one| one.0 == TypeId::of::<A>()));
        let number = known.map(|one| one.1).unwrap_or_else(|| self.declare::<A>(reducer));
        self.send(&Request::Call { reducer: number, args: &encoded, reply, has_receipt: false });
        self.scratch = encoded;
        self.next_call += 1;
        Ok(CallId(self.next_call - 1))
    }

    #[cold]
    fn declare<A: Data + 'static>(&mut self, name: &str) -> u32 {
        let signature = &serde_json::to_string(&fields_of::<A>()).expect("a type is plain data");
        self.send(&Request::Declare { name, signature });
        self.reducers.entry(name.into()).or_default().push((TypeId::of::<A>(), self.next_reducer));
        self.next_reducer += 1;
        self.next_reducer - 1
    }

    /// Opens a view. [`Event::Ready`] or [`Event::Refused`] follows.
    pub fn subscribe(&mut self, query: Query) -> ViewId {
        let id = ViewId(self.next_view);
        self.next_view += 1;
        // The server would close the connection over it.
        if let Err(why) = query.check() {
            self.events.push_back(Event::Refused { view: id, reason: why.to_string() });
            return id;
        }
        self.views.push((id, Slot::Opening));
        self.send(&Request::Subscribe(id, query.into()));
        id
    }

    /// Closes a view and forgets its rows.
    pub fn unsubscribe(&mut self, id: ViewId) {
        self.views.retain(|view| view.0 != id);
        self.send(&Request::Unsubscribe(id));
    }

    /// A view, once the server has opened it.
    pub fn view(&self, id: ViewId) -> Option<&View> {
        match self.views.iter().find(|view| view.0 == id)? {
            (_, Slot::Open(view)) => Some(view),
            (_, Slot::Opening) => None,
        }
    }

    /// The next event.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// When [`poll_output`](Self::poll_output) next has something to send of its own accord.
    pub fn next_timeout(&self) -> Option<Instant> {
        self.ack_due
    }

    /// Gives `send` each message that is ready, and whether it is reliable.
    pub fn poll_output(&mut self, now: Instant, mut send: impl FnMut(&[u8], bool)) {
        let has_requests = !self.requests.is_empty();
        self.full_messages.drain(..).for_each(|message| send(&message, true));
        if has_requests {
            send(&self.requests, true);
            self.requests.clear();
        }
        if self.ack_due.take_if(|due| has_requests || *due <= now).is_some() {
            self.scratch.clear();
            self.ack.encode(&mut self.scratch);
            send(&self.scratch, false);
        }
    }

    /// Queues on `node` each message that is ready.
    pub fn send_on(&mut self, now: Instant, node: &mut Node, conn: ConnId) {
        self.poll_output(now, |bytes, reliable| match reliable {
            true => node.send_reliable(conn, bytes),
            false => node.send_unreliable(conn, bytes),
        });
    }

    #[inline]
    fn send(&mut self, request: &Request<'_>) {
        if self.requests.len() >= MESSAGE_BYTES_SOFT {
            self.full_messages.push_back(std::mem::take(&mut self.requests));
        }
        request.encode(&mut self.requests);
    }

    fn position(&self, id: ViewId) -> Option<usize> {
        self.views.iter().position(|view| view.0 == id)
    }

    /// Applies a reliable message. After an error the connection must be closed.
    pub fn handle_reliable(&mut self, now: Instant, message: &[u8]) -> Result<(), Error> {
        let mut reader = Reader::new(message);
        // `None` also after an unsubscribe, when the server's notices are still on their way.
        let mut current = None;
        while !reader.is_empty() {
            match Notice::decode(&mut reader)? {
                Notice::Committed(call, txn) => {
                    self.events.push_back(Event::Committed { call, txn })
                }
                Notice::Failed(call, why) => {
                    self.events.push_back(Event::Failed { call, reason: why.into() })
                }
                Notice::Update { tick, txn } => (self.tick, self.txn) = (tick, txn),
                Notice::In(id) => current = self.position(id),
                Notice::Welcome { identity, token, .. } => {
                    self.welcome = Some((identity, token.into()));
                    self.events.push_back(Event::Welcomed);
                }
                Notice::Opened(id, tables) => {
                    let Some(slot) = self.position(id).map(|at| &mut self.views[at].1) else {
                        continue;
                    };
                    *slot = Slot::Open(
                        match slot {
                            Slot::Opening => View::new(tables, 1)?,
                            Slot::Open(old) => {
                                self.events.push_back(Event::Reopened(id));
                                View::new(tables, old.openings + 1)?
                            }
                        }
                        .into(),
                    );
                }
                Notice::Refused(view, why) => {
                    current = None;
                    self.views.retain(|slot| slot.0 != view);
                    self.events.push_back(Event::Refused { view, reason: why.into() });
                }
                Notice::Rejected(_) => {}
                notice => current.map_or(Ok(()), |at| self.apply_to_view(at, notice))?,
            }
        }
        self.synced_tick = self.synced_tick.max(self.tick);
        // An update may have overwritten what an early datagram brought, so they all go in again.
        for (head, body) in std::mem::take(&mut self.early) {
            self.apply_datagram(now, head, &body)?;
        }
        Ok(())
    }

    fn apply_to_view(&mut self, at: usize, notice: Notice<'_>) -> Result<(), DecodeError> {
        let (id, Slot::Open(view)) = &mut self.views[at] else {
            return Err(DecodeError::Invalid("view"));
        };
        let changed = |handle, change| {
            self.reports_changes.then_some(Event::Changed { view: *id, handle, change })
        };
        let event = match notice {
            Notice::Put(handle, rows) => changed(handle, view.put(handle, rows, self.tick)?),
            Notice::Patch { handle, table, changes } => {
                view.patch(handle, table as usize, changes)?;
                changed(handle, Change::Updated)
            }
            Notice::Drop(handle) if view.remove(handle) => changed(handle, Change::Left),
            Notice::Event(row) => Some(Event::Emitted { view: *id, row: row.into() }),
            Notice::EventsMissed(count) => Some(Event::EventsMissed { view: *id, count }),
            Notice::Columns(json) => {
                view.set_columns(json)?;
                None
            }
            Notice::Ready => {
                view.is_ready = true;
                Some(Event::Ready(*id))
            }
            _ => None,
        };
        self.events.extend(event);
        Ok(())
    }

    /// Applies a datagram. After an error the connection must be closed.
    pub fn handle_unreliable(&mut self, now: Instant, datagram: &[u8]) -> Result<(), Error> {
        let mut reader = Reader::new(datagram);
        let head = DatagramHead::decode(&mut reader)?;
        // A late one could undo a newer value. Unacknowledged, it counts as lost.
        if head.sequence > self.last_sequence {
            self.last_sequence = head.sequence;
            self.apply_datagram(now, head, reader.rest())?;
        }
        Ok(())
    }

    fn apply_datagram(
        &mut self,
        now: Instant,
        head: DatagramHead,
        body: &[u8],
    ) -> Result<(), DecodeError> {
        if head.needs_tick <= self.tick {
            self.synced_tick = self.synced_tick.max(head.tick);
            self.ack.add(head.sequence);
            self.ack_due.get_or_insert(now + ACK_DELAY);
        } else {
            if self.early.len() == EARLY_DATAGRAMS_MAX {
                self.early.pop_front();
            }
            self.early.push_back((head, body.into()));
            if head.tick.saturating_sub(self.synced_tick) >= HANDLE_REST_TICKS {
                return Ok(());
            }
        }
        let (mut reader, mut current) = (Reader::new(body), None);
        while !reader.is_empty() {
            if let Section::View(id, openings) = self.block.read(&mut reader)? {
                let view = self.view(id).filter(|view| view.openings == openings);
                current = view.and_then(|view| {
                    view.latest.warm_for(body.len());
                    self.position(id)
                });
            } else if let Some((id, Slot::Open(view))) = current.map(|at| &mut self.views[at]) {
                self.latest_updates += self.block.handles().len() as u64;
                let (events, change) = (&mut self.events, Change::Latest);
                let report =
                    |handle| events.push_back(Event::Changed { view: *id, handle, change });
                view.apply(&self.block, head.tick, self.reports_changes.then_some(report))?;
            }
        }
        Ok(())
    }
}
