//! Coming back after a lost link, spoken in the protocol's own words.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use worldkeep::log::{FileDisk, IoMode};
use worldkeep_client::transport::{ConnId, Event, Limits, Node, Transport};
use worldkeep_net::wire::Receipt::{self, Committed, Failed, NotRun, Unknown};
use worldkeep_net::wire::{Notice, Reply, Request, Resume, VERSION};
use worldkeep_schema::{Data, Duration, Reader, Timestamp};

use crate::players::*;
use crate::site::Site;

#[derive(Default)]
struct Heard {
    token: String,
    key: Vec<u8>,
    time: Timestamp,
    receipts: Vec<Receipt>,
    outcomes: usize,
    pong: Option<(u64, Timestamp)>,
    rejected: Option<String>,
    closed: Option<String>,
}

struct Line {
    node: Node,
    conn: ConnId,
    heard: Heard,
}

impl Line {
    /// Says hello, and waits for the welcome or the end.
    fn open(site: &Site, world: &str, token: &str, resume: Option<Resume<'_>>) -> Self {
        Self::open_by(Transport::Quic, site, world, token, resume)
    }

    fn open_by(
        transport: Transport,
        site: &Site,
        world: &str,
        token: &str,
        resume: Option<Resume<'_>>,
    ) -> Self {
        let mut node = Node::dialer(Limits::client()).unwrap();
        let conn = node.connect(&site.target(transport)).unwrap();
        let mut line = Self { node, conn, heard: Heard::default() };
        line.send(&Request::Hello { version: VERSION, world, token, resume });
        line.send(&Request::Declare { name: "transfer", signature: "" });
        line.wait(|heard| !heard.key.is_empty() || heard.closed.is_some());
        line
    }

    /// What a client would say to take over from this line.
    fn resume(&self, first: u64, count: u32) -> Option<Resume<'_>> {
        Some(Resume { key: &self.heard.key, first, count, sent_after: self.heard.time })
    }

    fn send(&mut self, request: &Request<'_>) {
        let mut bytes = Vec::new();
        request.encode(&mut bytes);
        self.node.send_reliable(self.conn, &bytes);
    }

    fn transfer(&mut self, amount: i64, has_receipt: bool) {
        let args = &(0u32, 1u32, amount).to_bytes();
        self.send(&Request::Call { reducer: 0, args, reply: Reply::AtOnce, has_receipt });
    }

    fn wait(&mut self, is_done: impl Fn(&Heard) -> bool) {
        let Self { node, heard, .. } = self;
        eventually(|| {
            let on_event = |event: Event<'_>| match event {
                Event::Closed { reason, .. } => heard.closed = Some(reason),
                Event::Reliable { bytes, .. } => heard.read(Reader::new(bytes)),
                _ => {}
            };
            node.poll(Some(Instant::now() + ROUND), on_event).unwrap();
            is_done(heard).then_some(())
        });
    }
}

impl Heard {
    fn read(&mut self, mut message: Reader<'_>) {
        while !message.is_empty() {
            match Notice::decode(&mut message).unwrap() {
                Notice::Welcome { token, key, time, .. } => {
                    (self.token, self.key, self.time) = (token.into(), key.into(), time)
                }
                Notice::Receipts(_, all) => {
                    self.receipts = all.iter().map(|&it| it.into()).collect()
                }
                Notice::Pong(number, time) => self.pong = Some((number, time)),
                Notice::Rejected(why) => self.rejected = Some(why.into()),
                _ => self.outcomes += 1,
            }
        }
    }
}

fn bank(balance: i64) -> Site {
    let disk = Arc::new(FileDisk::new(IoMode::Auto).unwrap());
    let site = Site::with("bank", disk, |config| config.shards = NonZeroUsize::new(3).unwrap());
    let (target, token) = (site.target(Transport::Quic), site.server.owner_token());
    let mut owner = worldkeep_client::Client::connect(&target, "bank", Some(&token)).unwrap();
    commit(&mut owner, "seed", (2u32, balance));
    site
}

#[test]
fn a_client_learns_how_each_call_went_before_and_after_a_restart() {
    let site = bank(100);
    let mut old = Line::open(&site, "bank", "", None);
    for (amount, has_receipt) in [(1, true), (0, true), (1, false), (1, true), (0, true)] {
        old.transfer(amount, has_receipt);
    }
    old.wait(|heard| heard.outcomes == 5);
    let expected = [Committed, Failed, Committed, NotRun, NotRun];
    assert_eq!(
        Line::open(&site, "bank", &old.heard.token, old.resume(0, 5)).heard.receipts,
        expected
    );
    old.wait(|heard| heard.closed.is_some());
    assert_eq!(old.heard.rejected, None);

    let site = site.restart();
    let new = Line::open(&site, "bank", &old.heard.token, old.resume(1, 4));
    assert_eq!(new.heard.receipts, expected[1..]);
}

#[test]
fn a_call_that_is_told_as_not_run_never_runs_however_it_races_the_hello() {
    let (site, mut committed) = (bank(1_000_000), 0);
    let mut old = Line::open(&site, "bank", "", None);
    for round in 0..40 {
        (0..200).for_each(|_| old.transfer(1, true));
        // Some rounds leave their calls unsent until the new line is up.
        if round % 4 != 0 {
            old.node.flush().unwrap();
        }
        let new = Line::open(&site, "bank", &old.heard.token, old.resume(0, 200));
        committed += new.heard.receipts.iter().filter(|&&it| it == Committed).count() as i64;
        old.wait(|heard| heard.closed.is_some());
        old = new;
    }
    old.transfer(1, false);
    old.wait(|heard| heard.outcomes == 1);
    assert!((1..=30 * 200).contains(&committed));
    assert_eq!(site.rows::<(u32, i64)>("bank", "account")[1].1, 1_000_001 + committed);
}

#[test]
fn a_connection_whose_welcome_was_lost_is_closed_before_the_next_is_welcomed() {
    let site = bank(100);
    let old = Line::open(&site, "bank", "", None);
    let mut unheard = Line::open(&site, "bank", &old.heard.token, old.resume(0, 0));
    let new = Line::open(&site, "bank", &old.heard.token, old.resume(0, 0));
    unheard.wait(|heard| heard.closed.is_some());
    assert_mentions(unheard.heard.closed.unwrap(), "connected again");
    assert_eq!(new.heard.closed, None);
}

#[test]
fn a_connection_that_gets_its_predecessors_slot_does_not_close_itself() {
    let site = Site::new("bank");
    let mut old = Line::open_by(Transport::WebSocket, &site, "bank", "", None);
    for _ in 0..20 {
        let Line { node, heard, .. } = old;
        drop(node);
        let resume = Some(Resume { key: &heard.key, first: 0, count: 0, sent_after: heard.time });
        old = Line::open_by(Transport::WebSocket, &site, "bank", &heard.token, resume);
        assert_eq!(old.heard.closed, None);
    }
}

#[test]
fn the_key_of_another_player_closes_nothing_and_tells_nothing() {
    let site = bank(100);
    let mut other = Line::open(&site, "bank", "", None);
    other.transfer(1, true);
    other.wait(|heard| heard.outcomes == 1);
    assert_eq!(Line::open(&site, "bank", "", other.resume(0, 2)).heard.receipts, [Unknown; 2]);
    other.send(&Request::Ping(7));
    other.wait(|heard| heard.pong.is_some());
    assert!(other.heard.pong.is_some_and(|(number, time)| number == 7 && time > other.heard.time));
}

#[test]
fn what_is_too_old_to_know_is_unknown_and_never_to_be_sent_again() {
    let site = bank(100);
    let mut old = Line::open(&site, "bank", "", None);
    let sent_after = old.heard.time - Duration::from_secs(3_601);
    let long_ago = old.resume(0, 1).map(|resume| Resume { sent_after, ..resume });
    let mut new = Line::open(&site, "bank", &old.heard.token, long_ago);
    assert_eq!(new.heard.receipts, [Unknown]);

    (0..256).for_each(|_| new.transfer(0, true));
    new.transfer(1, true);
    new.wait(|heard| heard.outcomes == 257);
    old = Line::open(&site, "bank", &new.heard.token, new.resume(0, 2));
    assert_eq!(old.heard.receipts, [Unknown, Failed]);
}

#[test]
fn only_an_end_that_another_try_would_meet_too_is_a_rejection() {
    let site = bank(100);
    let made_up = Some(Resume { key: &[1], first: 0, count: 0, sent_after: Timestamp(0) });
    for (world, token, resume, cause) in [
        ("nowhere", "", None, "no world"),
        ("bank", "nonsense", None, "token"),
        ("bank", "", made_up, "from no welcome"),
    ] {
        assert_mentions(Line::open(&site, world, token, resume).heard.rejected.unwrap(), cause);
    }
    let mut line = Line::open(&site, "bank", "", None);
    site.server.stop().unwrap();
    line.wait(|heard| heard.closed.is_some());
    assert_eq!(line.heard.rejected, None);
}
