//! One connection's state, with no sockets or clock: `handle_*` takes input, `poll_*` gives output.

mod input;
mod receipts;

use std::any::TypeId;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use worldkeep_net::transport::{ConnId, Node};
use worldkeep_net::wire::{ARGS_BYTES_MAX, Ack, Block, DatagramHead, Request, VERSION};
use worldkeep_schema::{Data, Field, Timestamp};

use self::receipts::Window;
use crate::reading::fields_of;
use crate::{CallId, Error, Event, Identity, Query, Reply, TxnId, View, ViewId};

/// A reliable message is closed once it is this large, so the next call still fits the limit.
const MESSAGE_BYTES_SOFT: usize = 64 << 10;

#[derive(Debug)]
enum Slot {
    Opening,
    Open(Box<View>),
}

/// The client's half of the protocol.
#[derive(Default)]
pub struct Session {
    world: String,
    /// The token of the hello, and then that of the welcome.
    token: String,
    identity: Option<Identity>,
    tick_ms: u32,
    told_time: Timestamp,
    receipts: Window,
    /// The last welcomed connection's receipts, until the server has answered for them.
    earlier: Option<Window>,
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

/// Leaves out the token, and the requests that may hold it.
impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = f.debug_struct("Session");
        shown.field("world", &self.world).field("identity", &self.identity).field("txn", &self.txn);
        shown.finish_non_exhaustive()
    }
}

impl Session {
    /// Starts by greeting `world`, as the token's identity or as a new guest. Calls and
    /// subscriptions may follow at once.
    pub fn new(world: &str, token: Option<&str>) -> Self {
        Self::greeting(world, token.unwrap_or(""), None)
    }

    /// The session for a new connection that takes over from this one, as the same identity.
    /// [`Event::Receipts`] follows its welcome, if any connection before it was welcomed. Views
    /// and the numbering of calls start afresh.
    pub fn again(&self) -> Self {
        let own = self.identity.map(|_| &self.receipts);
        let earlier = self.earlier.as_ref().or(own).cloned();
        Self {
            reports_changes: self.reports_changes,
            ..Self::greeting(&self.world, &self.token, earlier)
        }
    }

    fn greeting(world: &str, token: &str, earlier: Option<Window>) -> Self {
        let mut session = Self { world: world.into(), token: token.into(), ..Self::default() };
        let resume = earlier.as_ref().map(Window::question);
        session.send(&Request::Hello { version: VERSION, world, token, resume });
        Self { earlier, ..session }
    }

    /// Who this client is, once welcomed.
    pub fn identity(&self) -> Option<Identity> {
        self.identity
    }

    /// The token to save for being this identity again, once welcomed.
    pub fn token(&self) -> Option<&str> {
        self.identity.map(|_| self.token.as_str())
    }

    /// The time between the server's updates, once welcomed.
    pub fn tick_length(&self) -> Option<Duration> {
        self.identity.map(|_| Duration::from_millis(self.tick_ms.into()))
    }

    /// The last time that the server told, in its welcome or a pong.
    pub fn told_time(&self) -> Option<Timestamp> {
        self.identity.map(|_| self.told_time)
    }

    /// The transaction of the last reliable update.
    pub fn txn(&self) -> TxnId {
        self.txn
    }

    /// The newest tick that an update or a datagram has brought.
    pub(crate) fn newest_tick(&self) -> u32 {
        self.synced_tick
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
        self.call_typed(reducer, args, reply, false)
    }

    /// Like [`call_with`](Self::call_with), but if the connection is lost, the session from
    /// [`again`](Self::again) learns how the call went. The server logs each one that succeeds.
    /// It is an error unless [`has_room_for_receipt`](Self::has_room_for_receipt).
    pub fn call_with_receipt<A: Data + 'static>(
        &mut self,
        reducer: &str,
        args: &A,
        reply: Reply,
    ) -> Result<CallId, Error> {
        if !self.has_room_for_receipt() {
            return Err(Error::NoRoomForReceipt);
        }
        self.call_typed(reducer, args, reply, true)
    }

    /// Whether the client is welcomed, and has made fewer than 256 calls with receipts from the
    /// oldest unanswered one on.
    pub fn has_room_for_receipt(&self) -> bool {
        self.identity.is_some() && self.receipts.has_room()
    }

    #[inline]
    fn call_typed<A: Data + 'static>(
        &mut self,
        reducer: &str,
        args: &A,
        reply: Reply,
        has_receipt: bool,
    ) -> Result<CallId, Error> {
        let mut encoded = std::mem::take(&mut self.scratch);
        encoded.clear();
        args.encode(&mut encoded);
        if encoded.len() > ARGS_BYTES_MAX {
            return Err(Error::ArgsTooLarge(encoded.len()));
        }
        let number = self.reducer_number(reducer, TypeId::of::<A>(), fields_of::<A>);
        let call = self.call_encoded(number, &encoded, reply, has_receipt);
        self.scratch = encoded;
        Ok(call)
    }

    /// The number of a reducer as called with one type of arguments, declared if need be.
    #[inline]
    pub(crate) fn reducer_number(
        &mut self,
        name: &str,
        args: TypeId,
        fields: fn() -> Vec<Field>,
    ) -> u32 {
        let known = self.reducers.get(name).and_then(|all| all.iter().find(|one| one.0 == args));
        known.map(|one| one.1).unwrap_or_else(|| self.declare(name, args, &fields()))
    }

    #[inline]
    pub(crate) fn call_encoded(
        &mut self,
        reducer: u32,
        args: &[u8],
        reply: Reply,
        has_receipt: bool,
    ) -> CallId {
        let call = CallId(self.next_call);
        self.next_call += 1;
        self.send(&Request::Call { reducer, args, reply, has_receipt });
        if has_receipt {
            self.receipts.push(call, self.told_time);
        }
        call
    }

    #[cold]
    fn declare(&mut self, name: &str, args: TypeId, fields: &[Field]) -> u32 {
        let signature = &serde_json::to_string(fields).expect("a type is plain data");
        self.send(&Request::Declare { name, signature });
        self.reducers.entry(name.into()).or_default().push((args, self.next_reducer));
        self.next_reducer += 1;
        self.next_reducer - 1
    }

    /// Asks for the server's time. [`Event::Pong`] follows, with the same number.
    pub fn ping(&mut self, number: u64) {
        self.send(&Request::Ping(number));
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
}
