//! Turning a token into a pass, and knowing whether a pass still holds.
//!
//! Every listener comes through here. Whatever can end a pass early raises the epoch, so checking
//! one is a comparison until something changes.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ring::digest;
use tokio::sync::oneshot;
use worldkeep_schema::Identity;

use super::limiter::{Deed, Limiter};
use super::oidc::{Key, Oidc, Vouched};
use super::register::{FILE_NAME, Register, Subject};
use super::{AccessConfig, Caller, Place, Role};
use crate::limits::{REDUCER_RATES_MAX, TOKEN_BYTES_MAX};
use crate::ops::private::write_private;
use crate::server::health::{Health, lock};
use crate::server::identity::{Keys, OWNER, random, split_token};
use crate::server::{Refusal, ServerError};

/// Starts the tokens that `worldkeep token create` makes.
pub(super) const MADE_PREFIX: &str = "wkt1";

const NOT_OURS: Refusal = Refusal::Unauthenticated(
    "the token is not one that this server issued, or it has been revoked or has expired",
);
const REVOKED: Refusal = Refusal::Unauthenticated("the token has been revoked");
pub(super) const EXPIRED: Refusal = Refusal::Unauthenticated("the token has expired");

/// The wall clock, in microseconds since the Unix epoch.
pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

pub(super) fn sha256(secret: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, secret))
}

#[derive(Clone)]
enum Proof {
    Owner { salt: u64 },
    Made,
    Guest,
    Password,
    Oidc { issued: Option<i64>, key: Arc<Key> },
}

/// A caller whose token was good. Whoever keeps one asks [`Gate::check`] before each use.
#[derive(Clone)]
pub struct Pass {
    pub(super) caller: Caller,
    pub(super) address: IpAddr,
    proof: Proof,
    expires: Option<i64>,
    epoch: u64,
}

impl Pass {
    /// Who it is.
    pub fn caller(&self) -> Caller {
        self.caller
    }

    pub(in crate::server) fn address(&self) -> IpAddr {
        self.address
    }

    /// The studio's own tools are not held to rates meant for players.
    pub(in crate::server) fn is_limited(&self) -> bool {
        matches!(self.caller.role, Role::Player | Role::ReadOnly)
    }
}

/// A server's tokens, bans and limits.
pub struct Gate {
    pub(super) data: PathBuf,
    keys: Keys,
    register: Mutex<Arc<Register>>,
    /// Held from reading the register to replacing it, so that readers never wait for the disk.
    pub(super) changing: Mutex<()>,
    epoch: Arc<AtomicU64>,
    oidc: Option<Oidc>,
    pub(in crate::server) limiter: Limiter,
}

impl Gate {
    pub(in crate::server) fn open(
        data: &Path,
        config: &AccessConfig,
        health: &Arc<Health>,
    ) -> Result<Arc<Self>, ServerError> {
        if config.reducer_rates.len() > REDUCER_RATES_MAX {
            let why = format!("at most {REDUCER_RATES_MAX} reducers can have a rate of their own");
            return Err(ServerError::Setting(why));
        }
        let (path, epoch) = (data.join(FILE_NAME), Arc::default());
        let register = Register::read(&path).map_err(ServerError::file("read", &path))?;
        let (keys, is_key_new) = Keys::load_or_create(data)?;
        let register = match register {
            Some(register) => register,
            None => {
                if !is_key_new {
                    let path = path.display();
                    tracing::warn!("{path} is missing: nobody is banned, and admin.token is new");
                }
                let register = Register::new();
                register.write(&path).map_err(ServerError::file("write", &path))?;
                register
            }
        };
        let gate = Self {
            data: data.into(),
            keys,
            register: Mutex::new(register.into()),
            changing: Mutex::default(),
            oidc: Oidc::start(config, &epoch, health)?,
            epoch,
            limiter: Limiter::new(config),
        };
        gate.write_owner_token()?;
        Ok(gate.into())
    }

    pub(super) fn register(&self) -> Arc<Register> {
        lock(&self.register).clone()
    }

    pub(super) fn replace_register(&self, register: Register) {
        let _freed_unlocked = std::mem::replace(&mut *lock(&self.register), register.into());
        self.epoch.fetch_add(1, Ordering::Release);
    }

    #[inline]
    pub(in crate::server) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub(in crate::server) fn owner_token(&self) -> String {
        self.keys.token(OWNER, self.register().owner_salt)
    }

    /// Sees that `admin.token` holds the owner's token.
    pub(super) fn write_owner_token(&self) -> Result<(), ServerError> {
        let (path, line) = (self.data.join("admin.token"), self.owner_token() + "\n");
        if std::fs::read_to_string(&path).is_ok_and(|text| text == line) {
            return Ok(());
        }
        write_private(&path, line.as_bytes()).map_err(ServerError::file("write", &path))
    }

    /// A new guest, and its token.
    pub(in crate::server) fn new_guest(&self, address: IpAddr) -> Result<(Pass, String), Refusal> {
        let identity = Role::Player.identity_from(random());
        let pass = self.issue(identity, address, Proof::Guest, None)?;
        self.limiter.charge(address, Deed::NewGuest, 1)?;
        Ok((pass, self.keys.token(identity, 0)))
    }

    /// The pass of whoever has given RCON's password. Its identity ends in those four letters.
    pub(in crate::server) fn rcon_pass(&self, role: Role, from: IpAddr) -> Result<Pass, Refusal> {
        let identity = role.identity_from(*b"\0\0\0\0\0\0\0\0\0\0\0\0rcon");
        self.issue(identity, from, Proof::Password, None)
    }

    pub(in crate::server) fn token_name(&self, identity: Identity) -> Option<String> {
        self.register().tokens.get(&Subject::Identity(identity))?.name.clone()
    }

    /// Checks a token of any kind that came from `address`. It never blocks, and needs no runtime.
    pub async fn sign_in(self: &Arc<Self>, token: &str, address: IpAddr) -> Result<Pass, Refusal> {
        let (reply, answer) = oneshot::channel();
        match self.begin_sign_in(token, address, move |result| _ = reply.send(result))? {
            Some(pass) => Ok(pass),
            None => answer.await.map_err(|_| Refusal::stopping())?,
        }
    }

    /// Answers at once for the server's own tokens. For an issuer's it gives `None`, and another
    /// thread calls `later`.
    pub(in crate::server) fn begin_sign_in(
        self: &Arc<Self>,
        token: &str,
        address: IpAddr,
        later: impl FnOnce(Result<Pass, Refusal>) + Send + 'static,
    ) -> Result<Option<Pass>, Refusal> {
        let token = token.trim();
        let Some(oidc) = self.oidc.as_ref().filter(|_| !token.starts_with("wk")) else {
            return self.counting_failure(address, self.own_pass(token, address)).map(Some);
        };
        if token.len() > TOKEN_BYTES_MAX {
            let refusal = Refusal::Unauthenticated("the token is too long");
            return self.counting_failure(address, Err(refusal)).map(Some);
        }
        // The server's own tokens are cheap to check and cannot be guessed, so a good one passes
        // whatever its neighbours have sent. These are not cheap.
        self.limiter.charge(address, Deed::BadToken, 0)?;
        let gate = self.clone();
        let issue = move |vouched: Result<Vouched, Refusal>| {
            let pass = vouched.and_then(|Vouched { identity, issued, expires, key }| {
                gate.issue(identity, address, Proof::Oidc { issued, key }, Some(expires))
            });
            later(gate.counting_failure(address, pass));
        };
        oidc.verify(token, Box::new(issue)).map(|()| None)
    }

    fn counting_failure<T>(&self, from: IpAddr, result: Result<T, Refusal>) -> Result<T, Refusal> {
        if let Err(Refusal::Unauthenticated(_)) = result {
            self.limiter.charge(from, Deed::BadToken, 1)?;
        }
        result
    }

    /// The pass for a token that this server issued.
    pub(in crate::server) fn own_pass(&self, token: &str, from: IpAddr) -> Result<Pass, Refusal> {
        let (prefix, identity, secret) = split_token(token).ok_or(NOT_OURS)?;
        let register = self.register();
        if prefix == MADE_PREFIX {
            // The time that comparing hashes takes says nothing about a secret.
            let made = register.tokens.get(&Subject::Identity(identity));
            let made = made.filter(|made| made.sha256 == sha256(&secret)).ok_or(NOT_OURS)?;
            return self.issue(identity, from, Proof::Made, made.term.expires);
        }
        let (proof, salt) = match identity {
            OWNER => (Proof::Owner { salt: register.owner_salt }, register.owner_salt),
            _ if Role::of(identity) == Role::Player => (Proof::Guest, 0),
            _ => return Err(NOT_OURS),
        };
        match self.keys.is_genuine(prefix, identity, salt, &secret) {
            true => self.issue(identity, from, proof, None),
            false => Err(NOT_OURS),
        }
    }

    fn issue(
        &self,
        identity: Identity,
        address: IpAddr,
        proof: Proof,
        expires: Option<i64>,
    ) -> Result<Pass, Refusal> {
        let mut pass = Pass { caller: Caller::of(identity), address, proof, expires, epoch: 0 };
        self.examine(&mut pass).map(|()| pass)
    }

    /// Refuses a pass that has expired, been revoked or been banned. While nothing has changed this
    /// is one atomic load, and a look at the clock if the token can expire.
    #[inline]
    pub fn check(&self, pass: &mut Pass) -> Result<(), Refusal> {
        if pass.epoch == self.epoch() && pass.expires.is_none_or(|expires| now() < expires) {
            return Ok(());
        }
        self.examine(pass)
    }

    fn examine(&self, pass: &mut Pass) -> Result<(), Refusal> {
        // The epoch is read first, so a change that this misses is seen by the next check.
        let (epoch, register, now) = (self.epoch(), self.register(), now());
        let subject = Subject::Identity(pass.caller.identity);
        if pass.expires.is_some_and(|expires| expires <= now) {
            return Err(EXPIRED);
        }
        let stands = match &pass.proof {
            Proof::Owner { salt } => *salt == register.owner_salt,
            Proof::Made => register.tokens.contains_key(&subject),
            Proof::Password => true,
            Proof::Guest => !register.revoked.contains_key(&subject),
            Proof::Oidc { key, .. } if key.is_withdrawn() => {
                return Err(Refusal::Unauthenticated("the issuer has withdrawn the token's key"));
            }
            Proof::Oidc { issued, .. } => {
                register.revoked.get(&subject).is_none_or(|at| *issued > Some(*at))
            }
        };
        if !stands {
            return Err(REVOKED);
        }
        if pass.caller.role != Role::Owner
            && let Some((subject, ban)) = register.ban_on(pass.caller.identity, pass.address, now)
        {
            let what = if let Subject::Identity(_) = subject { "identity" } else { "address" };
            let until = ban.term.expires.and_then(|at| jiff::Timestamp::from_microsecond(at).ok());
            let until = until.map(|time| format!(" until {time:.0}")).unwrap_or_default();
            let reason = ban.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            return Err(Refusal::Forbidden(format!("this {what} is banned{until}{reason}")));
        }
        pass.epoch = epoch;
        Ok(())
    }

    /// Counts a query against its identity's rate. Keep the place for as long as the query runs.
    pub fn begin_query(&self, pass: &Pass) -> Result<Place, Refusal> {
        self.limiter.begin_query(pass)
    }

    /// Counts a new TCP connection against its address. Keep the place for as long as it is open.
    pub fn open_tcp(&self, address: IpAddr) -> Result<Place, Refusal> {
        self.limiter.open_tcp(address)
    }
}
