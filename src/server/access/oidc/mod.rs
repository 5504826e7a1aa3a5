//! Checking OIDC tokens against the configured issuers, on threads of their own.
//!
//! One thread checks signatures. Each issuer has another that fetches its keys, and only a token
//! that no known key has signed waits for it, so a slow issuer delays no token that is good.

mod discovery;
mod jwt;
mod keys;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use worldkeep_schema::Identity;

use self::jwt::Jwt;
pub(super) use self::keys::Key;
use super::{AccessConfig, Issuer};
use crate::limits::{OIDC_ISSUERS_MAX, OIDC_KEYS_STALE_S_MAX, OIDC_REFETCH_MS, OIDC_WAITING_MAX};
use crate::server::health::{Health, lock};
use crate::server::{Refusal, ServerError};

const REFETCH_GAP: Duration = Duration::from_millis(OIDC_REFETCH_MS);

/// What an issuer has signed. Times are microseconds since the Unix epoch.
pub(super) struct Vouched {
    pub identity: Identity,
    pub issued: Option<i64>,
    pub expires: i64,
    pub key: Arc<Key>,
}

type Reply = Box<dyn FnOnce(Result<Vouched, Refusal>) + Send>;

/// An issuer's keys as of the last fetch that worked.
#[derive(Clone, Default)]
struct KeySet {
    keys: Arc<[Arc<Key>]>,
    fetched: Option<Instant>,
}

impl KeySet {
    fn verify(&self, jwt: &Jwt) -> Result<Vouched, Refusal> {
        if self.fetched.is_none_or(|at| at.elapsed().as_secs() > OIDC_KEYS_STALE_S_MAX) {
            let why = "the issuer's keys cannot be fetched; the server's log says why";
            return Err(Refusal::Unavailable(why.into()));
        }
        jwt.vouched(&self.keys)
            .ok_or(Refusal::Unauthenticated("no key of its issuer has signed the token"))
    }
}

/// The threads end when this is dropped.
pub(super) struct Oidc(SyncSender<(String, Reply)>);

/// An issuer, as the thread that checks signatures knows it.
struct Trusted {
    issuer: Issuer,
    keys: Arc<Mutex<KeySet>>,
    doubts: SyncSender<(Jwt, Reply)>,
}

fn check_issuers(issuers: &[Issuer]) -> Result<(), String> {
    if issuers.len() > OIDC_ISSUERS_MAX {
        return Err(format!("there can be at most {OIDC_ISSUERS_MAX}"));
    }
    for (at, Issuer { url, audiences }) in issuers.iter().enumerate() {
        discovery::check_url(url)?;
        if url.contains(['?', '#', '\0']) {
            return Err(format!("{url:?} must have no query or fragment"));
        }
        if audiences.is_empty() || audiences.contains(&String::new()) {
            return Err(format!("{url} needs an audience"));
        }
        if issuers[..at].iter().any(|earlier| earlier.url == *url) {
            return Err(format!("{url} is given twice"));
        }
    }
    Ok(())
}

impl Oidc {
    /// `epoch` is raised whenever a key is withdrawn.
    pub fn start(
        config: &AccessConfig,
        epoch: &Arc<AtomicU64>,
        health: &Arc<Health>,
    ) -> Result<Option<Self>, ServerError> {
        if config.issuers.is_empty() {
            return Ok(None);
        }
        check_issuers(&config.issuers)
            .map_err(|why| ServerError::Setting(format!("OIDC issuers: {why}")))?;
        let (agent, mut all) = (discovery::agent(config.issuer_ca.as_deref())?, vec![]);
        for issuer in config.issuers.iter().cloned() {
            let ((doubts, waiting), keys) = (sync_channel(OIDC_WAITING_MAX), Arc::default());
            let fetcher = Fetcher {
                url: issuer.url.clone(),
                agent: agent.clone(),
                keys: Arc::clone(&keys),
                refresh: config.issuer_refresh,
                epoch: epoch.clone(),
            };
            health.spawn("oidc keys".into(), move || {
                fetcher.run(&waiting);
                Ok(())
            })?;
            all.push(Trusted { issuer, keys, doubts });
        }
        let (tokens, waiting) = sync_channel::<(String, Reply)>(OIDC_WAITING_MAX);
        health.spawn("oidc".into(), move || {
            waiting.into_iter().for_each(|(token, reply)| examine(&all, &token, reply));
            Ok(())
        })?;
        Ok(Some(Self(tokens)))
    }

    /// Queues a token. `reply` is called unless this fails.
    pub fn verify(&self, token: &str, reply: Reply) -> Result<(), Refusal> {
        self.0.try_send((token.into(), reply)).map_err(|_| Refusal::Overloaded)
    }
}

fn examine(all: &[Trusted], token: &str, reply: Reply) {
    let claimed = Jwt::parse(token).and_then(|jwt| {
        let trusted = (all.iter().find(|trusted| trusted.issuer.url == jwt.issuer())).ok_or(
            Refusal::Unauthenticated("the token's issuer is not one that this server trusts"),
        )?;
        jwt.check_claims(&trusted.issuer.audiences).map(|()| (jwt, trusted))
    });
    let (jwt, trusted) = match claimed {
        Ok(claimed) => claimed,
        Err(refusal) => return reply(Err(refusal)),
    };
    let keys = lock(&trusted.keys).clone();
    if let Ok(vouched) = keys.verify(&jwt) {
        return reply(Ok(vouched));
    }
    if let Err(TrySendError::Full((_, reply)) | TrySendError::Disconnected((_, reply))) =
        trusted.doubts.try_send((jwt, reply))
    {
        reply(Err(Refusal::Overloaded));
    }
}

struct Fetcher {
    url: String,
    agent: ureq::Agent,
    keys: Arc<Mutex<KeySet>>,
    refresh: Duration,
    epoch: Arc<AtomicU64>,
}

impl Fetcher {
    fn run(&self, doubts: &Receiver<(Jwt, Reply)>) {
        let (mut due, mut may_refetch_at) = (Instant::now(), Instant::now());
        loop {
            if due <= Instant::now() {
                due = self.fetch();
            }
            let (jwt, reply) =
                match doubts.recv_timeout(due.saturating_duration_since(Instant::now())) {
                    Ok(doubt) => doubt,
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
            // The keys may have changed while it waited.
            let mut result = self.known().verify(&jwt);
            if result.is_err() && may_refetch_at <= Instant::now() {
                due = self.fetch();
                may_refetch_at = Instant::now() + REFETCH_GAP;
                result = self.known().verify(&jwt);
            }
            reply(result);
        }
    }

    fn known(&self) -> KeySet {
        lock(&self.keys).clone()
    }

    /// Returns when to fetch next.
    fn fetch(&self) -> Instant {
        let fresh = match discovery::fetch_keys(&self.agent, &self.url) {
            Ok(fresh) => fresh,
            Err(why) => {
                tracing::warn!(issuer = %self.url, "cannot fetch the keys of {}: {why}", self.url);
                return Instant::now() + self.refresh.min(REFETCH_GAP);
            }
        };
        // A key that stays is the same object, since passes hold it to learn of its withdrawal.
        let old = self.known().keys;
        let kept = |key: Key| old.iter().find(|o| o.is_same(&key)).cloned().unwrap_or(key.into());
        let keys: Arc<[_]> = fresh.into_iter().map(kept).collect();
        *lock(&self.keys) = KeySet { keys: keys.clone(), fetched: Some(Instant::now()) };
        for gone in old.iter().filter(|old| !keys.iter().any(|key| key.is_same(old))) {
            gone.withdraw();
            self.epoch.fetch_add(1, Ordering::Release);
        }
        Instant::now() + self.refresh.min(Duration::from_secs(OIDC_KEYS_STALE_S_MAX / 2))
    }
}
