//! What an operator can set about access.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use super::{Limit, Network, Rate};

/// An OIDC issuer whose users may play.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issuer {
    /// Exactly what its tokens have as `iss`.
    pub url: String,
    /// A token's `aud` must have one of these.
    pub audiences: Vec<String>,
}

/// Issuers, rates and TLS. Limits by identity hold players and read-only tokens.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AccessConfig {
    /// The issuers of OIDC tokens.
    pub issuers: Vec<Issuer>,
    /// A PEM file of the authorities to trust for issuers, in place of the public ones.
    pub issuer_ca: Option<PathBuf>,
    /// How often issuers' keys are fetched again.
    pub issuer_refresh: Duration,
    /// Whether the TCP listeners speak TLS, with the server's certificate.
    pub tls: bool,
    /// How long an HTTP connection may idle, stall, or take over a handshake or a request's head.
    pub http_timeout: Duration,
    /// Reverse proxies, whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<Network>,
    /// One identity's calls.
    pub call_rate: Limit<Rate>,
    /// One identity's calls of the reducers with these names, in any world.
    pub reducer_rates: BTreeMap<String, Rate>,
    /// One identity's queries.
    pub query_rate: Limit<Rate>,
    /// One identity's queries that run at once.
    pub queries_per_identity: Limit<NonZeroU32>,
    /// One identity's open game connections.
    pub connections_per_identity: Limit<NonZeroU32>,
    /// One address's new connections, of any kind.
    pub connect_rate: Limit<Rate>,
    /// One address's new guests.
    pub guest_rate: Limit<Rate>,
    /// One address's bad tokens.
    pub bad_token_rate: Limit<Rate>,
    /// One address's HTTP requests.
    pub http_rate: Limit<Rate>,
    /// One address's open game connections.
    pub connections_per_address: Limit<NonZeroU32>,
    /// One address's open TCP connections.
    pub tcp_per_address: Limit<NonZeroU32>,
}

impl Default for AccessConfig {
    /// An identity gets room for an input on every frame at 240 Hz, twice over. An address gets
    /// room for a campus behind one router.
    fn default() -> Self {
        let rate = |count, seconds| Limit::Remote(Rate::new(count, Duration::from_secs(seconds)));
        let most = |count| Limit::Remote(NonZeroU32::new(count).expect("not zero"));
        Self {
            issuers: Vec::new(),
            issuer_ca: None,
            issuer_refresh: Duration::from_secs(300),
            tls: false,
            http_timeout: Duration::from_secs(10),
            trusted_proxies: Vec::new(),
            call_rate: rate(500, 1),
            reducer_rates: BTreeMap::new(),
            query_rate: rate(20, 1),
            queries_per_identity: most(4),
            connections_per_identity: most(16),
            connect_rate: rate(3000, 60),
            guest_rate: rate(600, 60),
            bad_token_rate: rate(120, 60),
            http_rate: rate(500, 1),
            connections_per_address: most(1024),
            tcp_per_address: most(64),
        }
    }
}
