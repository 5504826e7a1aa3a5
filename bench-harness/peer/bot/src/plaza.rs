//! A crowd on the peer. Every player subscribes to all of `position` and `player`.

use std::ops::Range;
use std::time::{Duration, Instant};

use load_bot::Error;
use load_bot::crowd::Config;
use load_bot::crowd::venue::{Listener, PlayerRow, Players, PositionRow, Rows, Sight, Venue};
use worldkeep_client::Identity;
use worldkeep_client::transport::Traffic;

use crate::cache::{Cache, shortened};
use crate::protocol::{self, Said};
use crate::sockets::{Endpoint, Sockets};

const QUERIES: [&str; 2] = ["SELECT * FROM position", "SELECT * FROM player"];
/// The request that joins. Any other is the input of the round with its number.
const JOIN: u32 = u32::MAX;
const FETCH_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Plaza {
    pub endpoint: Endpoint,
    /// The one that takes a step.
    pub reducer: String,
}

impl Venue for Plaza {
    fn players(config: &Config<Self>, _: Range<usize>) -> Result<impl Players, Error> {
        Ok(Crowd { plaza: &config.target, sockets: Sockets::new()?, bots: Vec::new(), updates: 0 })
    }

    /// The first rows of a new subscription, which owe nothing to the stream of changes.
    fn tables(&self, _: &str) -> Result<(Vec<PositionRow>, Vec<PlayerRow>), Error> {
        let (mut sockets, mut cache, mut is_ready) = (Sockets::new()?, Cache::default(), false);
        let (at, deadline) = (sockets.dial(&self.endpoint)?, Instant::now() + FETCH_TIMEOUT);
        protocol::put_subscribe(sockets.queue(at), &QUERIES);
        while !is_ready {
            if Instant::now() > deadline {
                return Err(Error::TimedOut("reading the plaza's tables".into()));
            }
            sockets.poll(Duration::from_millis(100), |_, payload, _| {
                protocol::read(payload, |said| {
                    is_ready |= said == Said::Subscribed;
                    let Said::Rows { table, inserted, deleted } = said else { return Ok(()) };
                    cache.apply(table, inserted, deleted, drop)
                })
            })?;
        }
        Ok(cache.entities().flatten().unzip())
    }
}

#[derive(Default)]
struct Bot {
    cache: Cache,
    welcome: Option<(Identity, String)>,
    rounds: u32,
    is_subscribed: bool,
    is_watched: bool,
}

struct Crowd<'a> {
    plaza: &'a Plaza,
    sockets: Sockets,
    bots: Vec<Bot>,
    updates: u64,
}

impl Players for Crowd<'_> {
    fn join(&mut self, _: usize, name: String, x: f32, y: f32) -> Result<(), Error> {
        let (at, mut text) = (self.sockets.dial(&self.plaza.endpoint)?, Vec::new());
        protocol::put_bytes(&mut text, name.as_bytes());
        let args = [&text[..], &x.to_le_bytes(), &y.to_le_bytes()];
        protocol::put_call(self.sockets.queue(at), JOIN, "join", &args);
        self.bots.push(Bot::default());
        Ok(())
    }

    fn walk(&mut self, at: usize, x: f32, y: f32) -> Result<(), Error> {
        let (bot, args) = (&mut self.bots[at], [&x.to_le_bytes()[..], &y.to_le_bytes()]);
        protocol::put_call(self.sockets.queue(at), bot.rounds, &self.plaza.reducer, &args);
        bot.rounds += 1;
        Ok(())
    }

    fn send(&mut self, at: usize, _: Instant) -> Result<(), Error> {
        self.sockets.send(at)
    }

    fn watch(&mut self, at: usize) {
        self.bots[at].is_watched = true;
    }

    fn poll(&mut self, _: Instant, listener: &mut impl Listener) -> Result<usize, Error> {
        let mut seen = Vec::new();
        self.sockets.poll(Duration::ZERO, |at, payload, queue| {
            let bot = &mut self.bots[at];
            protocol::read(payload, |said| {
                match said {
                    Said::Rows { table, inserted, deleted } => {
                        bot.cache.apply(table, inserted, deleted, |entity| {
                            self.updates += 1;
                            if bot.is_watched {
                                seen.push(entity);
                            }
                        })?;
                    }
                    Said::Welcome { identity, token } => {
                        bot.welcome = Some((shortened(identity), token.into()));
                    }
                    Said::Subscribed => bot.is_subscribed = true,
                    Said::Answer { request: JOIN, outcome } => {
                        let welcome = bot.welcome.take().ok_or("it had sent no welcome".into());
                        let (identity, token) = outcome
                            .and(welcome)
                            .map_err(|reason| Error::Refused { what: "`join`".into(), reason })?;
                        listener.joined(at, identity, &token);
                        protocol::put_subscribe(queue, &QUERIES);
                    }
                    Said::Answer { request, outcome } => {
                        listener.answered(at, request, outcome, Instant::now());
                    }
                }
                Ok(())
            })?;
            if !seen.is_empty() {
                let now = Instant::now();
                seen.drain(..).for_each(|entity| listener.saw(at, Seen(&bot.cache, entity), now));
            }
            Ok(())
        })
    }

    fn cache(&self, at: usize) -> Option<(usize, impl Iterator<Item = Option<Rows>>)> {
        let bot = &self.bots[at];
        bot.is_subscribed.then(|| (bot.cache.players_held, bot.cache.entities()))
    }

    fn received(&self) -> (u64, Traffic) {
        (self.updates, self.sockets.traffic)
    }
}

/// An entity in a cache.
struct Seen<'a>(&'a Cache, u32);

impl Sight for Seen<'_> {
    fn key(&self) -> u32 {
        self.1
    }

    fn renews_key(&self) -> bool {
        false
    }

    fn identity(&self) -> Option<Identity> {
        self.0.player(self.1).map(|player| player.1)
    }

    fn position(&self) -> Option<PositionRow> {
        self.0.position(self.1)
    }
}
