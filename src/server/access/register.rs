//! The file of tokens, revocations and bans. It is replaced whole, so a crash leaves one version.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs, io};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use worldkeep_schema::Identity;
use xxhash_rust::xxh3::xxh3_64;

use super::rate::clip;
use super::{Network, Role};
use crate::ops::private::write_private;
use crate::server::identity::random;

pub(super) const FILE_NAME: &str = "access.json";
const VERSION: u32 = 1;

/// Whom an entry is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) enum Subject {
    Identity(Identity),
    Addresses(Network),
}

impl Subject {
    pub fn covers(self, identity: Identity, address: IpAddr) -> bool {
        match self {
            Self::Identity(own) => own == identity,
            Self::Addresses(network) => network.contains(address),
        }
    }
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let identity = text.trim().parse().map(Self::Identity);
        identity.or_else(|_| text.parse().map(Self::Addresses)).map_err(|_: String| {
            format!(
                "{:?} is not an identity, an address or a range such as 192.0.2.0/24",
                clip(text)
            )
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Identity(identity) => identity.fmt(f),
            Self::Addresses(network) => network.fmt(f),
        }
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// When an entry began and ends, in microseconds since the Unix epoch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Term {
    pub created: i64,
    pub expires: Option<i64>,
}

impl Term {
    pub fn holds_at(self, now: i64) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    pub role: Role,
    pub name: Option<String>,
    /// Of the secret, which is not kept.
    pub sha256: String,
    #[serde(flatten)]
    pub term: Term,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ban {
    pub reason: Option<String>,
    pub by: Subject,
    #[serde(flatten)]
    pub term: Term,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Register {
    /// Goes into the owner's token, so a new one ends that token and no other. It is random and not
    /// a count, so that losing this file brings no old token back.
    pub owner_salt: u64,
    pub tokens: BTreeMap<Subject, Token>,
    /// Players, and when their tokens were revoked.
    pub revoked: BTreeMap<Subject, i64>,
    pub bans: BTreeMap<Subject, Ban>,
    /// The sizes of the banned ranges: an address takes one look-up for each.
    #[serde(skip)]
    prefixes: BTreeSet<u8>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    version: u32,
    #[serde(default)]
    xxh3: &'a str,
    #[serde(borrow)]
    access: Option<&'a serde_json::value::RawValue>,
}

fn checksum(json: &str) -> String {
    format!("{:016x}", xxh3_64(json.as_bytes()))
}

impl Register {
    pub fn new() -> Self {
        let (tokens, revoked, bans, prefixes) = Default::default();
        Self { owner_salt: u64::from_le_bytes(random()), tokens, revoked, bans, prefixes }
    }

    /// `None` if there is no file.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let damaged = |why: &dyn fmt::Display| {
            io::Error::other(format!(
                "it is damaged ({why}); restore it, or remove it to drop every made token, \
                 revocation and ban"
            ))
        };
        let Envelope { version, xxh3, access } =
            serde_json::from_slice(&bytes).map_err(|why| damaged(&why))?;
        if version != VERSION {
            return Err(io::Error::other(format!(
                "it has format {version}, and this Worldkeep reads format {VERSION}"
            )));
        }
        let json = access.map(|raw| raw.get()).filter(|json| checksum(json) == xxh3);
        let json = json.ok_or_else(|| damaged(&"the checksum does not match"))?;
        let mut register: Self = serde_json::from_str(json).map_err(|why| damaged(&why))?;
        register.index_bans();
        Ok(Some(register))
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let raw = serde_json::value::to_raw_value(self)?;
        let envelope =
            Envelope { version: VERSION, xxh3: &checksum(raw.get()), access: Some(&raw) };
        write_private(path, &serde_json::to_vec(&envelope)?)
    }

    pub fn len(&self) -> usize {
        self.tokens.len() + self.revoked.len() + self.bans.len()
    }

    pub fn drop_expired(&mut self, now: i64) {
        self.tokens.retain(|_, token| token.term.holds_at(now));
        self.bans.retain(|_, ban| ban.term.holds_at(now));
    }

    pub fn index_bans(&mut self) {
        let prefix = |subject: &Subject| match subject {
            Subject::Addresses(network) => Some(network.prefix_bits),
            Subject::Identity(_) => None,
        };
        self.prefixes = self.bans.keys().filter_map(prefix).collect();
    }

    pub fn ban_on(&self, identity: Identity, address: IpAddr, now: i64) -> Option<(Subject, &Ban)> {
        let ranges = self.prefixes.iter().map(|&bits| Network::around(address, bits));
        (std::iter::once(Subject::Identity(identity)).chain(ranges.map(Subject::Addresses)))
            .filter_map(|subject| Some((subject, self.bans.get(&subject)?)))
            .find(|(_, ban)| ban.term.holds_at(now))
    }
}
