//! `GET /metrics`. It names private tables, so only this host reads it without a token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;

use super::Server;
use super::extract::Allowed;
use super::visit::Visit;
use crate::server::Refusal;
use crate::server::access::to;

/// A proxy on this host is a peer on loopback, whether or not it is a trusted one.
const PROXY_HEADERS: [&str; 4] = ["forwarded", "x-forwarded-for", "x-real-ip", "via"];

/// Whether a request began on this host. One that names another host was passed on, or came from a
/// page whose name has been pointed here.
fn is_local(address: IpAddr, headers: &HeaderMap) -> bool {
    let is_own_name = |host: Authority| {
        let host = host.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
    };
    let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
    address.to_canonical().is_loopback()
        && !PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
        && host.is_none_or(|host| host.is_ok_and(is_own_name))
}

pub(super) async fn scrape(
    State(shared): Server,
    Extension(visit): Extension<Arc<Visit>>,
    headers: HeaderMap,
    allowed: Result<Allowed<to::ReadEverything>, Refusal>,
) -> Result<impl IntoResponse, Refusal> {
    if !shared.metrics.is_public && !is_local(visit.address, &headers) {
        allowed.map_err(|refusal| match headers.contains_key(header::AUTHORIZATION) {
            true => refusal,
            false => Refusal::Unauthenticated(
                "from another host or through a proxy, send `Authorization: Bearer TOKEN` with a \
                 read-only token, or serve with --public-metrics",
            ),
        })?;
    }
    let format = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((format, shared.scrape().await?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_local() {
        let is_local = |address: &str| is_local(address.parse().unwrap(), &HeaderMap::new());
        let addresses = ["127.0.0.1", "::1", "::ffff:127.0.0.1", "192.0.2.1", "2001:db8::1"];
        assert_eq!(addresses.map(is_local), [true, true, true, false, false]);
    }
}
