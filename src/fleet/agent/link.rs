//! One exchange with the hub, bounded in time and size. The token goes nowhere else.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use ureq::http::{StatusCode, Uri};
use worldkeep::server::http_client;

use super::{Flags, TOKEN_VARIABLE};
use crate::cli::secret;
use crate::fleet::limits::{
    ANSWER_BYTES_MAX, EXCHANGE_TIME_MAX, SENTENCE_BYTES_MAX, WORD_BYTES_MAX,
};
use crate::fleet::protocol::{self, Answer, Given, REPORT_PATH, Report, check_line, clipped};

pub enum Trouble {
    /// There is no answer.
    Away(String),
    /// The answer is an error, or makes no sense.
    Odd(String),
    /// The hub does not take the token.
    Refused(String),
}

pub struct Link {
    http: ureq::Agent,
    hub: String,
    token: String,
    token_file: Option<PathBuf>,
}

impl Link {
    pub fn new(url: &str, flags: &Flags) -> Result<Self> {
        let hub = url.trim().trim_end_matches('/').to_owned();
        check_url(&hub, flags.fleet_plain_http)?;
        let token = read_token(flags.fleet_token_file.as_deref())?;
        let config = http_client(flags.fleet_ca.as_deref())?.max_redirects(0);
        let http = config.timeout_global(Some(EXCHANGE_TIME_MAX)).build().new_agent();
        Ok(Self { http, hub, token, token_file: flags.fleet_token_file.clone() })
    }

    /// Whether the file held another token than the one in use.
    pub fn take_new_token(&mut self) -> bool {
        let read = self.token_file.as_deref().and_then(|path| read_token(Some(path)).ok());
        read.is_some_and(|token| std::mem::replace(&mut self.token, token) != self.token)
    }

    pub fn exchange(&self, report: &Report) -> Result<Option<Given>, Trouble> {
        let away = |why: ureq::Error| Trouble::Away(why.to_string());
        let request = self.http.post(format!("{}{REPORT_PATH}", self.hub));
        let request = request.header("Authorization", format!("Bearer {}", self.token));
        let body = serde_json::to_vec(report).expect("a report is plain data");
        let mut response = request.content_type("application/json").send(body).map_err(away)?;
        let body = response.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_vec();
        let (status, body) = (response.status(), body.map_err(away)?);
        if status != StatusCode::OK {
            let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
            let why = answer["error"].as_str().map_or(format!("it answered {status}"), Into::into);
            let is_refused = status == StatusCode::UNAUTHORIZED;
            return Err(if is_refused { Trouble::Refused(why) } else { Trouble::Odd(why) });
        }
        let Answer { order, .. } = protocol::read(&body).map_err(Trouble::Odd)?;
        if let Some(Given { key, .. }) = &order {
            check_line("an order's key", key, WORD_BYTES_MAX).map_err(Trouble::Odd)?;
        }
        Ok(order)
    }

    /// Logs how things now stand. The hub's words are quoted, so that they stay text.
    pub fn announce(&self, trouble: Option<&Trouble>) {
        let (hub, short) = (&self.hub, |why: &String| clipped(why.clone(), SENTENCE_BYTES_MAX));
        match trouble {
            None => tracing::info!("reporting to the hub at {hub}"),
            Some(Trouble::Refused(why)) => {
                tracing::warn!(
                    "the hub at {hub} refuses this host: {:?}; carrying on alone",
                    short(why)
                );
            }
            Some(Trouble::Away(why) | Trouble::Odd(why)) => {
                let is_unknown = why.contains("UnknownIssuer");
                let hint =
                    if is_unknown { " (--fleet-ca trusts a private certificate)" } else { "" };
                let why = short(why);
                tracing::warn!(
                    "cannot report to the hub at {hub}: {why:?}{hint}; carrying on alone"
                );
            }
        }
    }
}

fn check_url(url: &str, may_be_plain: bool) -> Result<()> {
    let uri = url.parse::<Uri>().ok().filter(|uri| uri.query().is_none());
    let parts = uri.as_ref().and_then(|uri| uri.scheme_str().zip(uri.host()));
    let Some((scheme @ ("http" | "https"), host)) = parts else {
        bail!("--fleet takes a URL such as https://hub.example.com:7800, not {url:?}");
    };
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let is_loopback = address.map_or(host.eq_ignore_ascii_case("localhost"), |ip| ip.is_loopback());
    ensure!(
        scheme == "https" || is_loopback || may_be_plain,
        "plain HTTP would show this host's token to the network; use an https:// hub, or pass --fleet-plain-http"
    );
    Ok(())
}

fn read_token(file: Option<&Path>) -> Result<String> {
    let text = secret::read(file, TOKEN_VARIABLE).context("cannot read the host's token")?;
    let text = text.with_context(|| {
        format!("--fleet needs the token from `worldkeep fleet add`, in {TOKEN_VARIABLE} or --fleet-token-file")
    })?;
    let token = text.trim();
    let is_token = token.len() <= WORD_BYTES_MAX && token.bytes().all(|it| it.is_ascii_graphic());
    ensure!(is_token, "the host's token is not one from `worldkeep fleet add`");
    Ok(token.into())
}

#[cfg(test)]
mod tests {
    use super::check_url;

    #[test]
    fn plain_http_is_for_loopback_unless_it_is_asked_for() {
        for url in ["http://127.0.0.1:1", "http://[::1]:1", "http://LocalHost", "https://a.test/b"]
        {
            assert!(check_url(url, false).is_ok(), "{url}");
        }
        for url in ["http://a.test", "http://127.0.0.1.a.test", "http://localhost@a.test"] {
            assert!(check_url(url, false).is_err() && check_url(url, true).is_ok(), "{url}");
        }
        for url in ["", "a.test:7800", "ftp://a.test", "https://a.test/?b"] {
            assert!(check_url(url, true).is_err(), "{url}");
        }
    }
}
