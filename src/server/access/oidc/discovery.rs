//! Fetching a configured issuer's keys: the only requests that a server makes.

use std::io::Read;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::Uri;

use super::Key;
use crate::limits::{OIDC_DOCUMENT_BYTES_MAX, OIDC_FETCH_MS, OIDC_KEYS_MAX};
use crate::server::access::rate::clip;
use crate::server::{ServerError, http_client};

pub(super) fn agent(ca: Option<&Path>) -> Result<Agent, ServerError> {
    let timeout = Some(Duration::from_millis(OIDC_FETCH_MS));
    Ok(http_client(ca)?.max_redirects(0).timeout_global(timeout).build().new_agent())
}

/// Refuses a URL that is neither https nor on loopback. Says whether it is on loopback.
pub(super) fn check_url(url: &str) -> Result<bool, String> {
    let uri: Uri = url.parse().map_err(|why| format!("{:?} is not a URL: {why}", clip(url)))?;
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    if uri.authority().is_some_and(|authority| authority.as_str().contains('@')) {
        return Err("a URL must not hold a user or a password".into());
    }
    match uri.scheme_str() {
        Some("https") => Ok(is_loopback),
        Some("http") if is_loopback => Ok(true),
        _ => Err(format!("{:?} must be https, unless it is on loopback", clip(url))),
    }
}

/// Keys may be on another host than their issuer, but a remote issuer cannot point at this one.
fn check_keys_url(issuer: &str, keys: &str) -> Result<(), String> {
    match (check_url(issuer)?, check_url(keys)?) {
        (false, true) => Err(format!("its jwks_uri, {:?}, is on loopback", clip(keys))),
        _ => Ok(()),
    }
}

fn get(agent: &Agent, url: &str) -> Result<Value, String> {
    let failed = |why: &dyn std::fmt::Display| format!("{}: {why}", clip(url));
    let mut response = agent.get(url).call().map_err(|why| failed(&why))?;
    if response.status() != 200 {
        return Err(failed(&response.status()));
    }
    let (body, mut bytes) = (response.body_mut().as_reader(), Vec::new());
    body.take(OIDC_DOCUMENT_BYTES_MAX + 1).read_to_end(&mut bytes).map_err(|why| failed(&why))?;
    if bytes.len() as u64 > OIDC_DOCUMENT_BYTES_MAX {
        return Err(failed(&format_args!("it is over {OIDC_DOCUMENT_BYTES_MAX} bytes")));
    }
    serde_json::from_slice(&bytes).map_err(|why| failed(&why))
}

pub(super) fn fetch_keys(agent: &Agent, issuer: &str) -> Result<Vec<Key>, String> {
    let base = issuer.trim_end_matches('/');
    let document = get(agent, &format!("{base}/.well-known/openid-configuration"))?;
    if document["issuer"] != issuer {
        let named = clip(document["issuer"].as_str().unwrap_or_default());
        return Err(format!("it calls itself {named:?}, which --oidc-issuer must match exactly"));
    }
    let url = document["jwks_uri"].as_str().ok_or("its discovery document has no jwks_uri")?;
    check_keys_url(issuer, url)?;
    let set = get(agent, url)?;
    let listed = set["keys"].as_array().ok_or("its key set has no list of keys")?;
    let keys: Vec<_> = listed.iter().filter_map(Key::from_jwk).collect();
    if keys.len() > OIDC_KEYS_MAX {
        return Err(format!("it has more than {OIDC_KEYS_MAX} keys"));
    }
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_loopback_are_fetched_from() {
        for (issuer, keys, is_allowed) in [
            ("https://id.example", "https://keys.example/jwks", true),
            ("http://[::1]:9", "http://localhost:9/jwks", true),
            ("https://id.example", "http://id.example/jwks", false),
            ("https://id.example", "http://127.0.0.1/jwks", false),
            ("https://id.example", "file:///jwks", false),
            ("http://localhost.example", "https://id.example/jwks", false),
            ("http://localhost@id.example", "https://id.example/jwks", false),
        ] {
            assert_eq!(check_keys_url(issuer, keys).is_ok(), is_allowed, "{issuer} {keys}");
        }
    }
}
