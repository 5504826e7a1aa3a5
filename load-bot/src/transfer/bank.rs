//! What transfers need of a server, so that the benchmarks' peer is driven and timed by the same
//! code as Worldkeep. It serves bench-harness, and may change in any release.

use std::ops::Range;
use std::time::{Duration, Instant};

use worldkeep_client::{CallId, Event, Reply, Session, Target};

use super::Config;
use crate::Error;
use crate::swarm::Swarm;

/// From, to and amount.
pub type Transfer = (u32, u32, i64);

/// A server with a bank.
pub trait Bank: Sync + Sized {
    /// The connections of one thread, which is to run the clients in `share`.
    fn clients(config: &Config<Self>, share: Range<usize>) -> Result<impl Clients, Error>;

    /// Where watchers connect.
    fn watched(&self) -> Result<&Target, Error> {
        Err(Error::Config("only a Worldkeep server can have watchers".into()))
    }
}

/// One thread's connections. `at` is a client's place in the order that they were dialled.
pub trait Clients {
    /// Connects the next client.
    fn dial(&mut self) -> Result<(), Error>;

    /// Makes a client's next call. Its calls are numbered from 0.
    fn transfer(&mut self, at: usize, transfer: Transfer) -> Result<(), Error>;

    /// Sends a client's calls together, no later than the next poll.
    fn send(&mut self, at: usize, now: Instant) -> Result<(), Error>;

    /// Waits up to `wait`, and tells `heard` which client learned what, and when.
    fn poll(
        &mut self,
        now: Instant,
        wait: Duration,
        heard: impl FnMut(usize, Instant, News) -> Result<(), Error>,
    ) -> Result<(), Error>;
}

/// What a client can learn.
pub enum News {
    /// It may make calls.
    Welcomed,
    /// A call is durable, or was refused.
    Answered(CallId, Result<(), String>),
}

impl Bank for Target {
    fn clients(config: &Config, share: Range<usize>) -> Result<impl Clients, Error> {
        Ok(Sessions { config, swarm: Swarm::new(share, config.loss, config.seed)? })
    }

    fn watched(&self) -> Result<&Target, Error> {
        Ok(self)
    }
}

struct Sessions<'a> {
    config: &'a Config,
    swarm: Swarm,
}

impl Clients for Sessions<'_> {
    fn dial(&mut self) -> Result<(), Error> {
        self.swarm.dial(&self.config.target, Session::new(&self.config.world, None))
    }

    #[inline]
    fn transfer(&mut self, at: usize, transfer: Transfer) -> Result<(), Error> {
        self.swarm.sessions[at].call_with("transfer", &transfer, Reply::AtOnce)?;
        Ok(())
    }

    fn send(&mut self, at: usize, now: Instant) -> Result<(), Error> {
        self.swarm.send(at, now);
        Ok(())
    }

    fn poll(
        &mut self,
        now: Instant,
        wait: Duration,
        mut heard: impl FnMut(usize, Instant, News) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let hear = |at, session: &mut Session| {
            let now = Instant::now();
            while let Some(event) = session.poll_event() {
                let news = match event {
                    Event::Welcomed => News::Welcomed,
                    Event::Committed { call, .. } => News::Answered(call, Ok(())),
                    Event::Failed { call, reason } => News::Answered(call, Err(reason)),
                    _ => continue,
                };
                heard(at, now, news)?;
            }
            Ok(())
        };
        self.swarm.poll(now, wait, hear).map(drop)
    }
}
