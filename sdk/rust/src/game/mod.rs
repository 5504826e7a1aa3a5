//! A replica on a real socket and the real clock, driven by a game loop.

mod address;
mod token;

use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use worldkeep_net::transport::{ConnId, Event, Impairment, Limits, Node};

pub use self::token::{TokenFile, TokenStore};
use crate::limits::{GOODBYE_WAIT, POLL_ROUNDS_MAX, PROGRESS_BYTES_MIN};
use crate::{Bindings, Error, LinkAction, Module, Replica, Status, Target};

/// The choices for a [`Game`].
#[must_use = "end it with `connect` or `connect_to`"]
pub struct GameBuilder<W> {
    world: String,
    token: Option<String>,
    store: Option<Box<dyn TokenStore>>,
    module: Option<Arc<dyn Module>>,
    bindings: PhantomData<W>,
}

impl<W: Bindings> GameBuilder<W> {
    /// Plays as this token's identity, whatever the store holds.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Plays as the identity in the store. If it has none, a new guest's token is saved there.
    pub fn token_store(self, store: impl TokenStore + 'static) -> Self {
        Self { store: Some(Box::new(store)), ..self }
    }

    /// Uses a [`TokenFile`] as the store.
    pub fn token_file(self, path: impl Into<PathBuf>) -> Self {
        self.token_store(TokenFile(path.into()))
    }

    /// Runs the module's predictable reducers ahead of the server: `predict(my_game::module())`.
    pub fn predict(self, module: Arc<dyn Module>) -> Self {
        Self { module: Some(module), ..self }
    }

    /// Starts connecting to an address, as [`Game::connect`] does.
    pub fn connect(self, address: &str) -> Result<Game<W>, Error> {
        self.start(address::resolve(address)?)
    }

    /// Starts connecting to a target, such as one that trusts the studio's own authority.
    pub fn connect_to(self, target: Target) -> Result<Game<W>, Error> {
        self.start(vec![target])
    }

    fn start(self, targets: Vec<Target>) -> Result<Game<W>, Error> {
        let Self { world, mut token, mut store, module, .. } = self;
        if let (None, Some(store)) = (&token, &mut store) {
            token = store.load().map_err(Error::TokenStore)?;
        }
        let (now, seed) = (Instant::now(), RandomState::new().hash_one(0));
        let mut replica = Replica::new(now, &world, token.as_deref(), seed);
        module.into_iter().for_each(|module| replica.predict_with(module));
        let mut node = Node::dialer(Limits::client())?;
        replica.poll_link(now);
        let conn = Some(node.connect(&targets[0])?);
        let store = store.filter(|_| token.is_none());
        Ok(Game { replica, node, targets, conn, was_welcomed: false, store, bytes_received: 0 })
    }
}

/// A game's connection to a world, which comes back by itself. It has all the methods of
/// [`Replica`]. Nothing is received except in a poll, which is needed at least every few seconds.
pub struct Game<W: Bindings> {
    replica: Replica<W>,
    node: Node,
    /// The first is in use. One that gives no welcome goes to the back.
    targets: Vec<Target>,
    conn: Option<ConnId>,
    was_welcomed: bool,
    /// Until a new guest's token is saved in it.
    store: Option<Box<dyn TokenStore>>,
    /// The node's count when the link last showed life.
    bytes_received: u64,
}

impl<W: Bindings> Game<W> {
    /// Starts connecting to `world` as a new guest. It waits only to look up the host's name, and
    /// subscriptions and calls may follow at once.
    ///
    /// The address is `quic://HOST:PORT#FINGERPRINT`, `ws://HOST:PORT`, `wss://HOST:PORT` with or
    /// without a fingerprint, or `laminar://HOST:PORT`.
    pub fn connect(address: &str, world: &str) -> Result<Self, Error> {
        Self::builder(world).connect(address)
    }

    /// The way to connect with a token or with prediction.
    pub fn builder(world: &str) -> GameBuilder<W> {
        let (token, store, module, bindings) = Default::default();
        GameBuilder { world: world.into(), token, store, module, bindings }
    }

    /// Sends what is queued, applies what has come and fires callbacks. It never waits.
    pub fn poll(&mut self) {
        self.poll_for(Duration::ZERO);
    }

    /// Like [`poll`](Self::poll), but first waits up to `timeout` for something to happen.
    pub fn poll_for(&mut self, timeout: Duration) {
        self.flush();
        let mut deadline =
            Instant::now().checked_add(timeout).into_iter().chain(self.next_timeout()).min();
        for _ in 0..POLL_ROUNDS_MAX {
            let received = self.node.traffic().bytes_received;
            if !self.receive(deadline) && self.node.traffic().bytes_received == received {
                break;
            }
            deadline = Some(Instant::now());
        }
        let (now, received) = (Instant::now(), self.node.traffic().bytes_received);
        if received - self.bytes_received >= PROGRESS_BYTES_MIN {
            self.bytes_received = received;
            self.replica.handle_progress(now);
        }
        if let Some(token) = self.replica.token()
            && let Some(Err(error)) = self.store.take().map(|mut store| store.save(token))
        {
            self.replica.report(Error::TokenStore(error));
        }
        self.replica.handle_timeout(now);
        self.flush();
    }

    /// Polls until `is_done`, as a loading screen or a tool would. It is an error if the time runs
    /// out, or the client is turned away or closed.
    pub fn wait_until(
        &mut self,
        timeout: Duration,
        mut is_done: impl FnMut(&mut Replica<W>) -> bool,
    ) -> Result<(), Error> {
        let start = Instant::now();
        while !is_done(&mut self.replica) {
            match (self.status(), timeout.checked_sub(start.elapsed())) {
                (Status::Rejected(reason), _) => return Err(Error::Rejected(reason.clone())),
                (Status::Closed, _) => {
                    return Err(Error::Closed("the game closed the client".into()));
                }
                (status, None) => return Err(Error::TimedOut(status.clone())),
                (_, Some(left)) => self.poll_for(left),
            }
        }
        Ok(())
    }

    /// Sends what is queued now, and not at the next poll. Use it after a frame's inputs.
    pub fn flush(&mut self) {
        let now = Instant::now();
        loop {
            if let Some(conn) = self.conn {
                self.replica.poll_output(now, |bytes, is_reliable| match is_reliable {
                    true => self.node.send_reliable(conn, bytes),
                    false => self.node.send_unreliable(conn, bytes),
                });
            }
            match self.replica.poll_link(now) {
                Some(LinkAction::Open) => self.open(now),
                Some(LinkAction::Close) => {
                    self.conn
                        .take()
                        .into_iter()
                        .for_each(|conn| self.node.close(conn, "the client left"));
                }
                None => break,
            }
        }
        if let Err(error) = self.node.flush() {
            self.replica.handle_closed(now, &error.to_string());
        }
    }

    /// Passes QUIC and laminar through a simulated link, to try a game under delay and loss.
    pub fn impair(&mut self, impairment: Impairment) {
        self.node.impair(impairment);
    }

    fn open(&mut self, now: Instant) {
        if !std::mem::take(&mut self.was_welcomed) {
            self.targets.rotate_left(1);
        }
        match self.node.connect(&self.targets[0]) {
            Ok(conn) => self.conn = Some(conn),
            Err(error) => self.replica.handle_closed(now, &error.to_string()),
        }
    }

    /// Says whether anything came.
    fn receive(&mut self, deadline: Option<Instant>) -> bool {
        let (replica, own, mut has_come) = (&mut self.replica, self.conn, false);
        let polled = self.node.poll(deadline, |event| {
            let now = Instant::now();
            match event {
                Event::Reliable { conn, bytes } if Some(conn) == own => {
                    replica.handle_reliable(now, bytes)
                }
                Event::Unreliable { conn, bytes } if Some(conn) == own => {
                    replica.handle_unreliable(now, bytes)
                }
                Event::Closed { conn, reason } if Some(conn) == own => {
                    replica.handle_closed(now, &reason)
                }
                _ => {}
            }
            self.was_welcomed |= *replica.status() == Status::Connected;
            has_come = true;
        });
        if has_come {
            self.bytes_received = self.node.traffic().bytes_received;
        }
        if let Err(error) = polled {
            self.replica.handle_closed(Instant::now(), &error.to_string());
        }
        has_come
    }
}

impl<W: Bindings> Deref for Game<W> {
    type Target = Replica<W>;

    fn deref(&self) -> &Replica<W> {
        &self.replica
    }
}

impl<W: Bindings> DerefMut for Game<W> {
    fn deref_mut(&mut self) -> &mut Replica<W> {
        &mut self.replica
    }
}

/// Sends what is queued and says goodbye, with no callbacks. [`Replica::close`] first gives results.
impl<W: Bindings> Drop for Game<W> {
    fn drop(&mut self) {
        let Some(conn) = self.conn else { return };
        let (node, now) = (&mut self.node, Instant::now());
        self.replica.poll_output(now, |bytes, is_reliable| {
            if is_reliable {
                node.send_reliable(conn, bytes);
            }
        });
        node.close(conn, "the client left");
        let (deadline, mut is_closed) = (now + GOODBYE_WAIT, false);
        while !is_closed && Instant::now() < deadline {
            let polled = node.poll(Some(deadline), |event| {
                is_closed |= matches!(event, Event::Closed { conn: closed, .. } if closed == conn);
            });
            is_closed |= polled.is_err();
        }
    }
}
