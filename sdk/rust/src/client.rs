//! One connection on its own socket, driven by a game loop.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use worldkeep_net::transport::{self, ConnId, Limits, Node, Target};

use crate::limits::GOODBYE_WAIT;
use crate::{Error, Event, Session};

/// A connection to a world. It has all the methods of [`Session`]; nothing is sent or received
/// except in [`poll`](Self::poll), which must be called at least every few seconds.
pub struct Client {
    node: Node,
    conn: ConnId,
    session: Session,
    closed: Option<String>,
    /// Announcements that came with the welcome, for the first poll to return.
    early: Vec<Event>,
}

impl Client {
    /// Connects to `world`, as the token's identity or as a new guest, and waits to be welcomed.
    pub fn connect(target: &Target, world: &str, token: Option<&str>) -> Result<Self, Error> {
        Self::connect_on(Node::dialer(Limits::client())?, target, world, token)
    }

    /// Like [`connect`](Self::connect), on a node with its own limits or a simulated link.
    pub fn connect_on(
        mut node: Node,
        target: &Target,
        world: &str,
        token: Option<&str>,
    ) -> Result<Self, Error> {
        let conn = node.connect(target)?;
        let mut client = Self {
            node,
            conn,
            session: Session::new(world, token),
            closed: None,
            early: Vec::new(),
        };
        while client.identity().is_none() {
            client.early = client.poll(Duration::from_secs(1))?;
            client.early.retain(|event| matches!(event, Event::Announced(_)));
        }
        Ok(client)
    }

    /// Sends what is queued, waits up to `timeout` for input, applies it and returns the events.
    pub fn poll(&mut self, timeout: Duration) -> Result<Vec<Event>, Error> {
        if !self.early.is_empty() {
            return Ok(std::mem::take(&mut self.early));
        }
        if let Some(reason) = &self.closed {
            return Err(Error::Closed(reason.clone()));
        }
        let Self { node, conn, session, closed, .. } = self;
        let now = Instant::now();
        session.send_on(now, node, *conn);
        let deadline = now.checked_add(timeout).into_iter().chain(session.next_timeout()).min();
        let mut handled = Ok(());
        node.poll(deadline, |event| match event {
            _ if handled.is_err() => {}
            transport::Event::Reliable { bytes, .. } => {
                handled = session.handle_reliable(now, bytes)
            }
            transport::Event::Unreliable { bytes, .. } => {
                handled = session.handle_unreliable(now, bytes)
            }
            transport::Event::Closed { reason, .. } => *closed = Some(reason),
            transport::Event::Connected { .. } => {}
        })?;
        if let Err(error) = &handled {
            node.close(*conn, closed.insert(error.to_string()));
        }
        handled.map(|()| std::iter::from_fn(|| session.poll_event()).collect())
    }

    /// Stops or resumes taking reliable messages. The server catches a paused client up later.
    pub fn pause_reading(&mut self, paused: bool) {
        self.node.pause_reading(self.conn, paused);
    }
}

impl Deref for Client {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let now = Instant::now();
        self.session.send_on(now, &mut self.node, self.conn);
        self.node.close(self.conn, "the client left");
        let deadline = now + GOODBYE_WAIT;
        while self.closed.is_none() && Instant::now() < deadline {
            if self.poll(deadline.saturating_duration_since(Instant::now())).is_err() {
                return;
            }
        }
    }
}
