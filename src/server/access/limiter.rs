//! Each limit by identity, reducer and address, and its refusal.
//!
//! All connections and requests of an identity draw on one account, whatever thread they are on.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use worldkeep_schema::Identity;

use super::accounts::{Account, Accounts};
use super::{AccessConfig, Limit, Network, Pass, Place, Rate};
use crate::limits::{
    CALL_UNIT_BYTES, RCON_FAILURES_PER_MINUTE_MAX, RCON_LOGINS_PER_ADDRESS_MAX, REFUSALS_PER_S_MAX,
};
use crate::server::Refusal;

// An identity's buckets. Those of the reducers follow.
const CALLS: usize = 0;
const QUERIES: usize = 1;
const REFUSALS: usize = 2;
const FIRST_REDUCER: usize = 3;

// The kinds of place.
const GAME_CONNECTION: usize = 0;
const QUERY: usize = 1;
const TCP_CONNECTION: usize = 1;
const LOGIN: usize = 2;

/// An address's bucket after those of its deeds.
const WRONG_PASSWORDS: usize = Deed::HttpRequest as usize + 1;
const WRONG_PASSWORD_RATE: Rate = Rate::new(RCON_FAILURES_PER_MINUTE_MAX, Duration::from_secs(60));

const REFUSAL_RATE: Rate = Rate::new(REFUSALS_PER_S_MAX, Duration::from_secs(1));

/// Nobody knows when a place will be free, so this is a guess.
const PLACE_RETRY: Duration = Duration::from_secs(1);

/// What an address does at a limited rate.
#[derive(Clone, Copy)]
pub(in crate::server) enum Deed {
    Connect,
    NewGuest,
    BadToken,
    HttpRequest,
}

/// Which of the reducers' rates a call comes under.
#[derive(Clone, Copy)]
pub(in crate::server) struct ReducerRate(u8);

/// A game connection's share in its identity's account.
pub(in crate::server) struct Allowance {
    place: Place,
    call_rate: Option<Rate>,
}

/// What becomes of a call on a game connection.
pub(in crate::server) enum Verdict {
    Run,
    Refuse(Refusal),
    /// Read nothing more for this long, and then ask again.
    Wait(Duration),
}

pub(in crate::server) struct Limiter {
    config: AccessConfig,
    reducer_rates: Vec<(String, Rate)>,
    identities: Accounts<Identity>,
    addresses: Accounts<Network>,
    started: Instant,
}

#[cold]
fn over(what: impl Display, limit: impl Display, flag: &str, retry_after: Duration) -> Refusal {
    let why = format!("too many {what}: the limit is {limit} (--{flag})");
    Refusal::Limited { why, retry_after }
}

/// The limit, if it holds this caller.
fn holding<T: Copy>(limit: Limit<T>, pass: &Pass) -> Option<T> {
    limit.at(pass.address).filter(|_| pass.is_limited())
}

impl Limiter {
    pub fn new(config: &AccessConfig) -> Self {
        Self {
            config: config.clone(),
            reducer_rates: config.reducer_rates.clone().into_iter().collect(),
            identities: Accounts::new(FIRST_REDUCER + config.reducer_rates.len()),
            addresses: Accounts::new(WRONG_PASSWORDS + 1),
            started: Instant::now(),
        }
    }

    fn now_ns(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn of_identity(&self, pass: &Pass) -> Arc<Account> {
        self.identities.get(pass.caller.identity, self.now_ns())
    }

    fn of_address(&self, address: IpAddr) -> Arc<Account> {
        self.addresses.get(Network::of_customer(address), self.now_ns())
    }

    pub fn is_proxy(&self, address: IpAddr) -> bool {
        self.config.trusted_proxies.iter().any(|proxies| proxies.contains(address))
    }

    /// Counts `count` deeds against an address. With none, it only asks if there is room.
    pub fn charge(&self, address: IpAddr, deed: Deed, count: u64) -> Result<(), Refusal> {
        let (limit, what, flag) = match deed {
            Deed::Connect => (self.config.connect_rate, "new connections", "connect-rate"),
            Deed::NewGuest => (self.config.guest_rate, "new guests", "guest-rate"),
            Deed::BadToken => (self.config.bad_token_rate, "bad tokens", "bad-token-rate"),
            Deed::HttpRequest => (self.config.http_rate, "requests", "http-rate"),
        };
        let Some(rate) = limit.at(address) else { return Ok(()) };
        (self.of_address(address).buckets[deed as usize].take(rate, count, self.now_ns()))
            .map_err(|wait| over(format_args!("{what} from this address"), rate, flag, wait))
    }

    pub fn open_game(&self, address: IpAddr) -> Result<Place, Refusal> {
        self.charge(address, Deed::Connect, 1)?;
        let most = self.config.connections_per_address.at(address);
        Place::take(self.of_address(address), GAME_CONNECTION, most).map_err(|most| {
            over("connections from this address", most, "connections-per-address", PLACE_RETRY)
        })
    }

    pub fn open_tcp(&self, address: IpAddr) -> Result<Place, Refusal> {
        let mut most = None;
        if !self.is_proxy(address) {
            self.charge(address, Deed::Connect, 1)?;
            most = self.config.tcp_per_address.at(address);
        }
        Place::take(self.of_address(address), TCP_CONNECTION, most).map_err(|most| {
            over("TCP connections from this address", most, "tcp-per-address", PLACE_RETRY)
        })
    }

    /// Counts an RCON connection that has yet to log in.
    pub fn open_login(&self, address: IpAddr) -> Result<Place, Refusal> {
        let most = RCON_LOGINS_PER_ADDRESS_MAX.try_into().ok();
        Place::take(self.of_address(address), LOGIN, most).map_err(|_| Refusal::Overloaded)
    }

    /// A password can be guessed, so after too many wrong ones even the right one is not looked at.
    /// That holds on loopback too, where a tunnel ends.
    pub fn try_password(
        &self,
        address: IpAddr,
        is_right: impl FnOnce() -> bool,
    ) -> Result<(), Refusal> {
        let account = self.of_address(address);
        let take = |count| {
            account.buckets[WRONG_PASSWORDS].take(WRONG_PASSWORD_RATE, count, self.now_ns())
        };
        take(0).map_err(|retry_after| {
            let seconds = retry_after.as_secs() + 1;
            let why = format!("too many wrong passwords from this address; wait {seconds} s");
            Refusal::Limited { why, retry_after }
        })?;
        if is_right() {
            return Ok(());
        }
        _ = take(1);
        Err(Refusal::Unauthenticated("the password is wrong"))
    }

    /// Counts a game connection against its identity.
    pub fn seat(&self, pass: &Pass) -> Result<Allowance, Refusal> {
        let most = holding(self.config.connections_per_identity, pass);
        let place = Place::take(self.of_identity(pass), GAME_CONNECTION, most).map_err(|most| {
            over("connections of this identity", most, "connections-per-identity", PLACE_RETRY)
        })?;
        Ok(Allowance { place, call_rate: holding(self.config.call_rate, pass) })
    }

    pub fn begin_query(&self, pass: &Pass) -> Result<Place, Refusal> {
        let most = holding(self.config.queries_per_identity, pass);
        let place = Place::take(self.of_identity(pass), QUERY, most)
            .map_err(|most| over("queries at once", most, "queries-per-identity", PLACE_RETRY))?;
        if let Some(rate) = holding(self.config.query_rate, pass) {
            (place.account.buckets[QUERIES].take(rate, 1, self.now_ns()))
                .map_err(|wait| over("queries", rate, "query-rate", wait))?;
        }
        Ok(place)
    }

    pub fn reducer_rate(&self, pass: &Pass, reducer: &str) -> Option<ReducerRate> {
        let at = self.reducer_rates.binary_search_by(|(name, _)| name.as_str().cmp(reducer)).ok();
        at.filter(|_| pass.is_limited()).map(|at| ReducerRate(at as u8))
    }

    /// A call over the identity's rate waits, which costs nothing. One over a reducer's rate is
    /// refused, since waiting would hold up the player's other calls.
    #[inline]
    pub fn judge_call(
        &self,
        Allowance { place: Place { account, .. }, call_rate }: &Allowance,
        reducer: Option<ReducerRate>,
        args_bytes: usize,
    ) -> Verdict {
        if let Some(Err(wait)) = call_rate.map(|rate| self.take_call(account, rate, args_bytes)) {
            return Verdict::Wait(wait);
        }
        match reducer.map(|reducer| self.take_reducer(account, reducer)) {
            Some(Err(refusal)) => (account.buckets[REFUSALS].take(REFUSAL_RATE, 1, self.now_ns()))
                .map_or_else(Verdict::Wait, |()| Verdict::Refuse(refusal)),
            _ => Verdict::Run,
        }
    }

    /// For a call that comes alone, as over HTTP.
    pub fn admit_call(&self, pass: &Pass, reducer: &str, args_bytes: usize) -> Result<(), Refusal> {
        if let Some(rate) = holding(self.config.call_rate, pass) {
            self.take_call(&self.of_identity(pass), rate, args_bytes)
                .map_err(|wait| over("calls", rate, "call-rate", wait))?;
        }
        let reducer = self.reducer_rate(pass, reducer);
        reducer.map_or(Ok(()), |reducer| self.take_reducer(&self.of_identity(pass), reducer))
    }

    fn take_call(&self, account: &Account, rate: Rate, args_bytes: usize) -> Result<(), Duration> {
        account.buckets[CALLS].take(rate, 1 + (args_bytes / CALL_UNIT_BYTES) as u64, self.now_ns())
    }

    fn take_reducer(&self, account: &Account, ReducerRate(at): ReducerRate) -> Result<(), Refusal> {
        let (name, rate) = &self.reducer_rates[usize::from(at)];
        (account.buckets[FIRST_REDUCER + usize::from(at)].take(*rate, 1, self.now_ns()))
            .map_err(|wait| over(format_args!("calls of `{name}`"), rate, "reducer-rate", wait))
    }
}
