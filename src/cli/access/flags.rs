//! The flags of `worldkeep serve` that are about access.
//!
//! A list may be given by repeating its flag or with commas, since a variable and a line of
//! `worldkeep.toml` each hold one value.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::value_parser;
use worldkeep::server::{AccessConfig, Issuer, Limit, Rate};

const LIMITS: &str = "Limits (a RATE is 2/s, 600/m, 5/10s or off; the defaults spare loopback)";

#[derive(clap::Args)]
#[group(id = "access")]
pub struct Flags {
    /// Speak TLS on the TCP listeners, with --cert and --key
    #[arg(long, env = "WORLDKEEP_TLS", help_heading = "Access",
          value_parser = clap::builder::BoolishValueParser::new())]
    tls: bool,
    /// Let in the users of these OIDC issuers
    #[arg(long, env = "WORLDKEEP_OIDC_ISSUER", value_name = "URL,..", help_heading = "Access")]
    oidc_issuer: Vec<String>,
    /// The audience of their tokens: one for all issuers, one for each, or several for one
    #[arg(long, env = "WORLDKEEP_OIDC_AUDIENCE", value_name = "NAME,..", help_heading = "Access")]
    oidc_audience: Vec<String>,
    /// PEM certificates to trust for issuers [default: the public authorities]
    #[arg(long, env = "WORLDKEEP_OIDC_CA", value_name = "FILE", help_heading = "Access")]
    oidc_ca: Option<PathBuf>,
    /// How often issuers' keys are fetched again [default: 300]
    #[arg(long, env = "WORLDKEEP_OIDC_REFRESH_S", value_name = "S", help_heading = "Access",
          value_parser = value_parser!(u64).range(1..=43_200))]
    oidc_refresh_s: Option<u64>,
    /// Believe the X-Forwarded-For of reverse proxies at these addresses or ranges
    #[arg(long, env = "WORLDKEEP_TRUSTED_PROXY", value_name = "ADDR,..", help_heading = "Access")]
    trusted_proxy: Vec<String>,
    /// How long an HTTP connection may idle or stall [default: 10000]
    #[arg(long, env = "WORLDKEEP_HTTP_TIMEOUT_MS", value_name = "MS", help_heading = "Access",
          value_parser = value_parser!(u64).range(10..=3_600_000))]
    http_timeout_ms: Option<u64>,
    /// An identity's calls [default: 500/s]
    #[arg(long, env = "WORLDKEEP_CALL_RATE", value_name = "RATE", help_heading = LIMITS)]
    call_rate: Option<Limit<Rate>>,
    /// An identity's calls of one reducer, such as chat=2/s
    #[arg(long, env = "WORLDKEEP_REDUCER_RATE", value_name = "NAME=RATE,..", help_heading = LIMITS)]
    reducer_rate: Vec<String>,
    /// An identity's queries [default: 20/s]
    #[arg(long, env = "WORLDKEEP_QUERY_RATE", value_name = "RATE", help_heading = LIMITS)]
    query_rate: Option<Limit<Rate>>,
    /// An identity's queries at once [default: 4]
    #[arg(long, env = "WORLDKEEP_QUERIES_PER_IDENTITY", value_name = "N|off", help_heading = LIMITS)]
    queries_per_identity: Option<Limit<NonZeroU32>>,
    /// An identity's open game connections [default: 16]
    #[arg(long, env = "WORLDKEEP_CONNECTIONS_PER_IDENTITY", value_name = "N|off", help_heading = LIMITS)]
    connections_per_identity: Option<Limit<NonZeroU32>>,
    /// An address's new connections [default: 3000/m]
    #[arg(long, env = "WORLDKEEP_CONNECT_RATE", value_name = "RATE", help_heading = LIMITS)]
    connect_rate: Option<Limit<Rate>>,
    /// An address's new guests [default: 600/m]
    #[arg(long, env = "WORLDKEEP_GUEST_RATE", value_name = "RATE", help_heading = LIMITS)]
    guest_rate: Option<Limit<Rate>>,
    /// An address's bad tokens [default: 120/m]
    #[arg(long, env = "WORLDKEEP_BAD_TOKEN_RATE", value_name = "RATE", help_heading = LIMITS)]
    bad_token_rate: Option<Limit<Rate>>,
    /// An address's HTTP requests [default: 500/s]
    #[arg(long, env = "WORLDKEEP_HTTP_RATE", value_name = "RATE", help_heading = LIMITS)]
    http_rate: Option<Limit<Rate>>,
    /// An address's open game connections [default: 1024]
    #[arg(long, env = "WORLDKEEP_CONNECTIONS_PER_ADDRESS", value_name = "N|off", help_heading = LIMITS)]
    connections_per_address: Option<Limit<NonZeroU32>>,
    /// An address's open TCP connections [default: 64]
    #[arg(long, env = "WORLDKEEP_TCP_PER_ADDRESS", value_name = "N|off", help_heading = LIMITS)]
    tcp_per_address: Option<Limit<NonZeroU32>>,
}

fn items(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().flat_map(|value| value.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

fn issuers(urls: Vec<&str>, audiences: Vec<&str>) -> Result<Vec<Issuer>> {
    ensure!(
        urls.is_empty() == audiences.is_empty(),
        "--oidc-issuer and --oidc-audience go together"
    );
    let is_paired = urls.len() == audiences.len();
    ensure!(
        is_paired || urls.len() == 1 || audiences.len() == 1,
        "give one --oidc-audience for all the issuers, or one for each"
    );
    let issuer = |(at, url): (usize, &str)| {
        let own = if is_paired { &audiences[at..=at] } else { &audiences };
        Issuer { url: url.into(), audiences: own.iter().map(|&name| name.into()).collect() }
    };
    Ok(urls.into_iter().enumerate().map(issuer).collect())
}

impl Flags {
    pub fn into_config(self) -> Result<AccessConfig> {
        let mut config = AccessConfig::default();
        (config.tls, config.issuer_ca) = (self.tls, self.oidc_ca);
        config.issuers =
            issuers(items(&self.oidc_issuer).collect(), items(&self.oidc_audience).collect())?;
        config.issuer_refresh =
            self.oidc_refresh_s.map_or(config.issuer_refresh, Duration::from_secs);
        config.http_timeout =
            self.http_timeout_ms.map_or(config.http_timeout, Duration::from_millis);
        for proxy in items(&self.trusted_proxy) {
            let network = proxy.parse().map_err(|why| anyhow!("--trusted-proxy: {why}"))?;
            config.trusted_proxies.push(network);
        }
        for item in items(&self.reducer_rate) {
            let (name, rate) = (item.split_once('=').filter(|(name, _)| !name.is_empty()))
                .with_context(|| format!("--reducer-rate: {item:?} is not like chat=2/s"))?;
            let rate = rate.parse().map_err(|why| anyhow!("--reducer-rate: {why}"))?;
            let is_new = config.reducer_rates.insert(name.trim().into(), rate).is_none();
            ensure!(is_new, "--reducer-rate: {name:?} is given twice");
        }
        for (limit, flag) in [
            (&mut config.call_rate, self.call_rate),
            (&mut config.query_rate, self.query_rate),
            (&mut config.connect_rate, self.connect_rate),
            (&mut config.guest_rate, self.guest_rate),
            (&mut config.bad_token_rate, self.bad_token_rate),
            (&mut config.http_rate, self.http_rate),
        ] {
            *limit = flag.unwrap_or(*limit);
        }
        for (limit, flag) in [
            (&mut config.queries_per_identity, self.queries_per_identity),
            (&mut config.connections_per_identity, self.connections_per_identity),
            (&mut config.connections_per_address, self.connections_per_address),
            (&mut config.tcp_per_address, self.tcp_per_address),
        ] {
            *limit = flag.unwrap_or(*limit);
        }
        Ok(config)
    }
}
