//! The game client with no sockets or clock: `handle_*` takes input, `poll_*` gives output.

mod callbacks;
mod calls;
mod clock;
mod feed;
mod link;
mod state;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::callbacks::CallbackId;
use self::callbacks::{Callback, Topic};
pub use self::calls::{CallResult, Outcome, Ticket};
pub(crate) use self::feed::Feed;
use self::feed::Heading;
pub use self::feed::{News, Subscription};
pub use self::link::{LinkAction, Status};
pub(crate) use self::state::State;
use crate::bindings::Signature;
use crate::predict::{Predictor, Wait};
use crate::{Bindings, Data, Error, Identity, Module, Query, Session, Table, TableRow, Timestamp};

/// A world as one client has it: the cache, calls and subscriptions, through any number of
/// connections. [`Game`](crate::Game) has all these methods, and drives the last eight itself.
pub struct Replica<W: Bindings> {
    state: State,
    callbacks: BTreeMap<CallbackId, Callback<W>>,
    is_dispatching: bool,
}

impl<W: Bindings> Replica<W> {
    /// A client of `world`, as the token's identity or as a new guest. `seed` spreads its tries to
    /// reconnect, and should differ from other clients'.
    pub fn new(now: Instant, world: &str, token: Option<&str>, seed: u64) -> Self {
        let state = State::new(now, Session::new(world, token), W::shapes(), seed);
        Self { state, callbacks: BTreeMap::new(), is_dispatching: false }
    }

    /// Runs the module's predictable reducers ahead of the server from now on.
    pub fn predict_with(&mut self, module: Arc<dyn Module>) {
        self.state.rebase(|state| state.predictor = Predictor::new(module, &state.cache));
        self.dispatch();
    }

    /// How the client stands with its server.
    pub fn status(&self) -> &Status {
        &self.state.link.status
    }

    /// Who this client is, from the first welcome on.
    pub fn identity(&self) -> Option<Identity> {
        self.state.welcome.as_ref().map(|welcome| welcome.0)
    }

    /// The token for being this identity again, from the first welcome on.
    pub fn token(&self) -> Option<&str> {
        self.state.welcome.as_ref().map(|welcome| welcome.1.as_str())
    }

    /// The server's time at the last poll, from the first welcome on. It never goes back.
    pub fn server_time(&self) -> Option<Timestamp> {
        self.state.clock.time()
    }

    /// The quickest of the last round trips to the server.
    pub fn round_trip(&self) -> Option<Duration> {
        self.state.clock.round_trip()
    }

    /// The cached tables: `game.db().player().identity().find(me)`.
    pub fn db(&self) -> W::Db<'_> {
        W::db(&self.state.cache)
    }

    /// A cached table by its row type, for generic code.
    pub fn table<T: TableRow>(&self) -> Table<'_, T> {
        self.state.cache.table()
    }

    /// Calls a reducer: `game.call().buy(item)`. It runs at most once and after earlier calls,
    /// whatever happens to the link or the server.
    pub fn call(&mut self) -> W::Reducers<'_> {
        W::reducers(Caller { replica: self, is_input: false })
    }

    /// Makes a call that is not worth repeating: `game.input().walk(dx, dy)`. It costs the server
    /// less, fails while the link is down, and is unknown if the link is lost under it.
    pub fn input(&mut self) -> W::Reducers<'_> {
        W::reducers(Caller { replica: self, is_input: true })
    }

    /// Subscribes to a table, an area or a SELECT, until [`unsubscribe`](Self::unsubscribe).
    pub fn subscribe(&mut self, query: impl Into<Query>) -> Subscription {
        self.state.subscribe(query.into(), None)
    }

    /// Ends a subscription and its callbacks. Rows that no other holds leave the cache at once.
    pub fn unsubscribe(&mut self, subscription: Subscription) {
        self.forget(Topic::Subscription(subscription));
        self.state.rebase(|state| state.remove_feed(subscription));
        self.dispatch();
    }

    /// Whether a subscription's first rows are all there. A lost link does not change that.
    pub fn is_ready(&self, subscription: Subscription) -> bool {
        self.state.feeds.get(&subscription).is_some_and(|feed| feed.is_ready)
    }

    /// Why the server refused a subscription, if it did.
    pub fn refusal(&self, subscription: Subscription) -> Option<&str> {
        self.state.feeds.get(&subscription).filter(|feed| feed.has_ended)?.refusal.as_deref()
    }

    /// The rows of a SELECT, in its order, without predictions. A tuple takes the first columns,
    /// and a struct made with [`data!`](crate::data) takes them by name.
    pub fn results<T: Data + 'static>(&self, subscription: Subscription) -> Result<Vec<T>, Error> {
        self.read_results(subscription, Heading::read)
    }

    /// The same rows, as a JSON value for each column.
    pub fn result_values(&self, subscription: Subscription) -> Result<Vec<Vec<Value>>, Error> {
        self.read_results(subscription, |heading, row| heading.columns.values_of(row))
    }

    fn read_results<T>(
        &self,
        subscription: Subscription,
        read: impl Fn(&Heading, &[u8]) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let feed = self.state.feeds.get(&subscription);
        let feed =
            feed.filter(|feed| matches!(feed.query, Query::Sql { .. })).ok_or(Error::NoResults)?;
        let Some(heading) = &feed.heading else { return Ok(Vec::new()) };
        feed.in_order().map(|row| read(heading, row)).collect()
    }

    /// Leaves the world for good. Calls under way are unknown, and the cache stays as it is.
    pub fn close(&mut self) {
        self.state.end(Status::Closed);
        if !self.is_dispatching {
            self.handle_timeout(self.state.now);
        }
    }

    /// Moves the clocks on, and does what is due. Call it once a frame, after the frame's input.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.state.advance(now);
        self.dispatch();
    }

    /// Applies a reliable message.
    pub fn handle_reliable(&mut self, now: Instant, message: &[u8]) {
        self.handle(now, |session| session.handle_reliable(now, message));
    }

    /// Applies a datagram.
    pub fn handle_unreliable(&mut self, now: Instant, datagram: &[u8]) {
        self.handle(now, |session| session.handle_unreliable(now, datagram));
    }

    fn handle(&mut self, now: Instant, apply: impl FnOnce(&mut Session) -> Result<(), Error>) {
        if self.state.link.is_open() {
            let handled = apply(&mut self.state.session);
            self.state.absorb(now, handled);
            self.dispatch();
        }
    }

    /// Takes note that part of a long message has come, so that the link is not silent.
    pub fn handle_progress(&mut self, now: Instant) {
        self.state.link.hear(now);
    }

    /// Takes note that the connection has ended, or could not be made.
    pub fn handle_closed(&mut self, now: Instant, reason: &str) {
        self.state.now = self.state.now.max(now);
        self.state.lose_link(reason);
        self.dispatch();
    }

    /// Gives `send` each message that is ready for the connection, and whether it is reliable.
    pub fn poll_output(&mut self, now: Instant, send: impl FnMut(&[u8], bool)) {
        let State { link, clock, session, .. } = &mut self.state;
        if link.can_send() {
            clock.poll_ping(now).into_iter().for_each(|number| session.ping(number));
            session.poll_output(now, send);
        }
    }

    /// The next thing to do about the connection. Take the output first.
    pub fn poll_link(&mut self, now: Instant) -> Option<LinkAction> {
        self.state.link.poll_action(now)
    }

    /// When there is next something to do, if no input comes first.
    pub fn next_timeout(&self) -> Option<Instant> {
        let State { link, clock, session, deferred, now, .. } = &self.state;
        let ack = session.next_timeout().filter(|_| link.can_send());
        let results = (!deferred.is_empty()).then_some(*now);
        [link.next_timeout(), clock.ping_due, ack, results].into_iter().flatten().min()
    }
}

/// What generated reducer methods call through.
pub struct Caller<'a, W: Bindings> {
    replica: &'a mut Replica<W>,
    is_input: bool,
}

impl<'a, W: Bindings> Caller<'a, W> {
    /// Makes the call.
    pub fn invoke(self, signature: Signature, encode: impl FnOnce(&mut Vec<u8>)) -> Call<'a, W> {
        let (replica, mut args) = (self.replica, Vec::new());
        encode(&mut args);
        let (ticket, prediction) = replica.state.call(signature, args, self.is_input);
        replica.dispatch();
        Call { replica, ticket, prediction }
    }
}

/// A call that has been made. It goes ahead whether or not this is kept.
pub struct Call<'a, W: Bindings> {
    replica: &'a mut Replica<W>,
    ticket: Ticket,
    prediction: Result<(), Wait>,
}

impl<W: Bindings> Call<'_, W> {
    /// The name that [`Replica::on_result`] will give it.
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// Why it was not predicted and waits for the server; `None` if the cache already shows it.
    pub fn waits_because(&self) -> Option<&str> {
        self.prediction.as_ref().err().map(|why| &**why)
    }

    /// Calls back once with how it went.
    pub fn then(self, callback: impl FnOnce(&mut Replica<W>, &Outcome) + 'static) -> Ticket {
        self.replica.on_outcome(self.ticket, callback);
        self.ticket
    }
}
