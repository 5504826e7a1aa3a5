//! One thread's clients on one node. Losing any of them ends the run with the reason.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use worldkeep_client::transport::{ConnId, Event, Impairment, Limits, Node};
use worldkeep_client::{Session, Target};

use crate::Error;
use crate::error::require;

/// The gap between connections over all threads, so that handshakes never flood the server.
const RAMP_GAP: Duration = Duration::from_millis(2);
/// The thread sleeps this long between bursts. Being woken for each packet would cost the server
/// more than the bots; the price is up to one slice in each direction, which counts as latency.
const SLICE: Duration = Duration::from_millis(1);
/// A poll that gave this many messages has probably left more behind.
const BUSY_MESSAGES: usize = 32;
/// The most turns between polls, so that catching up after a stall does not overflow the sockets.
pub(crate) const BURST_TURNS_MAX: usize = 256;
/// More threads than any one host has use for.
const THREADS_MAX: usize = 256;
/// The longest measured window or warm-up: 30 days.
pub(crate) const SECONDS_MAX: f64 = 30.0 * 86_400.0;

/// Checks the settings that all workloads have.
pub(crate) fn check_settings(
    threads: usize,
    loss: f64,
    warmup_seconds: f64,
    seconds: Option<f64>,
) -> Result<(), Error> {
    require((1..=THREADS_MAX).contains(&threads), format!("use 1 to {THREADS_MAX} threads"))?;
    require((0.0..1.0).contains(&loss), "loss is a share from 0 to below 1, such as 0.05")?;
    require((0.0..=SECONDS_MAX).contains(&warmup_seconds), "the warm-up is 0 s to 30 days")?;
    let in_range = |seconds| (0.1..=SECONDS_MAX).contains(&seconds);
    require(seconds.is_none_or(in_range), "a run lasts from 0.1 s to 30 days")
}

/// How long `clients` take to dial.
pub(crate) fn ramp_time(clients: usize) -> Duration {
    RAMP_GAP * clients as u32
}

/// The clients of `share`, after the first `dialled`, whose turn has come `elapsed` into the run.
pub(crate) fn due_to_dial(
    share: Range<usize>,
    dialled: usize,
    elapsed: Duration,
) -> impl Iterator<Item = usize> {
    share.skip(dialled).take_while(move |&number| ramp_time(number) <= elapsed)
}

/// Sleeps out the slice that began at `start`, unless its turns or messages have left more behind.
pub(crate) fn rest_if_idle(start: Instant, turns: usize, messages: usize) {
    if messages < BUSY_MESSAGES && turns < BURST_TURNS_MAX {
        std::thread::sleep(SLICE.saturating_sub(start.elapsed()));
    }
}

/// Divides `clients` among at most `threads`, leaving none of those empty.
fn shares(clients: usize, threads: usize) -> impl Iterator<Item = Range<usize>> {
    let threads = threads.min(clients);
    (0..threads).map(move |at| at * clients / threads..(at + 1) * clients / threads)
}

/// Runs `play` for each share of the clients on a thread of its own, and `lead` on this one.
///
/// `is_over` is set once the leader returns, or any thread fails or panics. A thread's error is
/// returned before the leader's, since it is the cause.
pub(crate) fn run_threads<T: Send>(
    clients: usize,
    threads: usize,
    is_over: &AtomicBool,
    play: impl Fn(Range<usize>) -> Result<T, Error> + Sync,
    lead: impl FnOnce() -> Result<(), Error>,
) -> Result<Vec<T>, Error> {
    struct EndOnDrop<'a>(&'a AtomicBool);
    impl Drop for EndOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let play = &|share| {
        let _end = EndOnDrop(is_over);
        play(share)
    };
    std::thread::scope(|scope| {
        let end = EndOnDrop(is_over);
        let spawn = |share| scope.spawn(move || play(share));
        let handles: Vec<_> = shares(clients, threads).map(spawn).collect();
        let led = lead();
        drop(end);
        let joined = handles.into_iter().map(|handle| handle.join());
        let outcomes = joined.map(|end| end.unwrap_or_else(|why| std::panic::resume_unwind(why)));
        let outcomes = outcomes.collect::<Result<_, _>>()?;
        led.map(|()| outcomes)
    })
}

/// Clients are numbered from 0 in the order that they were dialled.
pub(crate) struct Swarm {
    pub node: Node,
    pub sessions: Vec<Session>,
    /// The size of all messages so far.
    pub received_bytes: u64,
    /// If set, a client that is lost before its welcome is listed here, and does not end the run,
    /// provided that the server has answered some other.
    pub unanswered: Option<Vec<usize>>,
    conns: Vec<ConnId>,
    clients_by_conn: Vec<usize>,
    /// The numbers that this thread's clients have in the whole run.
    share: Range<usize>,
}

impl Swarm {
    pub fn new(share: Range<usize>, loss: f64, seed: u64) -> Result<Self, Error> {
        let limits = Limits { laminar_connections_max: share.len(), ..Limits::client() };
        let mut node = Node::dialer(limits)?;
        let seed = seed.wrapping_add(share.start as u64);
        node.impair(Impairment { loss, seed, ..Impairment::default() });
        let (sessions, received_bytes, conns, clients_by_conn) = Default::default();
        Ok(Self { node, sessions, received_bytes, unanswered: None, conns, clients_by_conn, share })
    }

    /// Dials the clients whose turn has come, `elapsed` into the run. `greet` gets each one's
    /// number in the whole run.
    pub fn ramp(
        &mut self,
        target: &Target,
        elapsed: Duration,
        mut greet: impl FnMut(usize) -> Result<Session, Error>,
    ) -> Result<(), Error> {
        due_to_dial(self.share.clone(), self.conns.len(), elapsed)
            .try_for_each(|number| self.dial(target, greet(number)?))
    }

    /// Dials the next client.
    pub fn dial(&mut self, target: &Target, session: Session) -> Result<(), Error> {
        let conn = self.connect(target, self.conns.len())?;
        self.conns.push(conn);
        self.sessions.push(session);
        self.send(self.conns.len() - 1, Instant::now());
        Ok(())
    }

    /// Starts an unanswered client afresh.
    pub fn redial(
        &mut self,
        client: usize,
        target: &Target,
        session: Session,
    ) -> Result<(), Error> {
        (self.conns[client], self.sessions[client]) = (self.connect(target, client)?, session);
        self.send(client, Instant::now());
        Ok(())
    }

    fn connect(&mut self, target: &Target, client: usize) -> Result<ConnId, Error> {
        let conn = self.node.connect(target)?;
        self.clients_by_conn.resize(self.clients_by_conn.len().max(conn.index() + 1), 0);
        self.clients_by_conn[conn.index()] = client;
        Ok(conn)
    }

    /// Queues what a client has to say. The next poll sends it.
    pub fn send(&mut self, client: usize, now: Instant) {
        self.sessions[client].send_on(now, &mut self.node, self.conns[client]);
    }

    /// Sends, waits up to `wait`, and calls `heard` after each message. Returns how many came.
    pub fn poll(
        &mut self,
        now: Instant,
        wait: Duration,
        mut heard: impl FnMut(usize, &mut Session) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let (mut messages, mut outcome) = (0, Ok(()));
        let mut handle = |event: Event<'_>| {
            let (conn, bytes, is_reliable) = match event {
                Event::Connected { .. } => return Ok(()),
                Event::Closed { conn, reason } => {
                    let client = self.clients_by_conn[conn.index()];
                    let may_retry =
                        self.received_bytes > 0 && self.sessions[client].identity().is_none();
                    let clients = self.unanswered.as_mut().filter(|_| may_retry);
                    clients.ok_or(worldkeep_client::Error::Closed(reason))?.push(client);
                    return Ok(());
                }
                Event::Reliable { conn, bytes } => (conn, bytes, true),
                Event::Unreliable { conn, bytes } => (conn, bytes, false),
            };
            let client = self.clients_by_conn[conn.index()];
            let session = &mut self.sessions[client];
            match is_reliable {
                true => session.handle_reliable(now, bytes)?,
                false => session.handle_unreliable(now, bytes)?,
            }
            messages += 1;
            self.received_bytes += bytes.len() as u64;
            heard(client, session)
        };
        self.node.poll(Some(now + wait), |event| {
            if outcome.is_ok() {
                outcome = handle(event);
            }
        })?;
        outcome.map(|()| messages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_client_is_in_one_share_and_no_share_is_empty() {
        assert_eq!(shares(10, 3).collect::<Vec<_>>(), [0..3, 3..6, 6..10]);
        assert_eq!(shares(2, 8).collect::<Vec<_>>(), [0..1, 1..2]);
    }

    #[test]
    fn settings_out_of_range_are_refused() {
        assert!(check_settings(1, 0.05, 0.0, None).is_ok());
        assert!(check_settings(0, 0.0, 1.0, Some(1.0)).is_err());
        assert!(check_settings(1, 5.0, 1.0, Some(1.0)).is_err());
        assert!(check_settings(1, 0.0, -1.0, Some(1.0)).is_err());
        assert!(check_settings(1, 0.0, 1.0, Some(f64::NAN)).is_err());
    }
}
