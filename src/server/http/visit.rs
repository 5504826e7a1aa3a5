//! What every request goes through before its route: whose address it is from, that address's
//! rate, and a watch on its body.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Request};
use futures::{StreamExt, stream};
use hyper::body::{Body as _, Incoming};
use tokio::time::{Instant, timeout_at};

use super::extract::bearer;
use crate::limits::HTTP_BODY_BYTES_PER_S_MIN;
use crate::server::access::Deed;
use crate::server::lifecycle::Shared;
use crate::server::{Gate, Pass, Refusal};

/// Goes with a request as an extension.
pub(super) struct Visit {
    pub address: IpAddr,
    /// Set once the token has been checked.
    pub pass: OnceLock<Pass>,
}

pub(super) fn admit(
    shared: &Shared,
    peer: IpAddr,
    mut request: Request<Incoming>,
) -> Result<Request<Body>, Refusal> {
    let (gate, headers) = (&shared.gate, request.headers());
    let address = client_address(gate, peer, headers)?;
    let pass = bearer(headers).and_then(|token| gate.own_pass(token, address).ok());
    if pass.as_ref().is_none_or(Pass::is_limited) {
        gate.limiter.charge(address, Deed::HttpRequest, 1)?;
    }
    let visit = Arc::new(Visit { address, pass: pass.map(OnceLock::from).unwrap_or_default() });
    request.extensions_mut().insert(visit.clone());
    Ok(request.map(|body| match body.is_end_stream() {
        true => Body::empty(),
        false => watched(Body::new(body), shared.http_timeout, gate.clone(), visit),
    }))
}

/// Each proxy adds its peer to the end of the list, and a client can write whatever comes before.
fn client_address(gate: &Gate, peer: IpAddr, headers: &HeaderMap) -> Result<IpAddr, Refusal> {
    let lines = headers.get_all("x-forwarded-for").into_iter();
    let mut hops = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    let mut address = peer;
    while gate.limiter.is_proxy(address)
        && let Some(hop) = hops.next_back()
    {
        let hop = str::from_utf8(hop).unwrap_or_default().trim();
        address = (hop
            .parse()
            .or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())))
        .map_err(|_| Refusal::Invalid("X-Forwarded-For must be a list of addresses".into()))?;
    }
    Ok(address)
}

/// The body fails if it stalls or trickles, or if its sender's token ended while it was arriving.
fn watched(body: Body, patience: Duration, gate: Arc<Gate>, visit: Arc<Visit>) -> Body {
    let start = (body.into_data_stream(), None, gate, visit);
    Body::from_stream(stream::try_unfold(start, move |(mut body, due, gate, visit)| async move {
        let stalled_at = Instant::now() + patience;
        let due: Instant = due.unwrap_or(stalled_at);
        let next = timeout_at(due.min(stalled_at), body.next()).await;
        let Some(bytes) = next.map_err(|_| "it came too slowly")?.transpose()? else {
            visit.pass.get().map(|pass| gate.check(&mut pass.clone())).transpose()?;
            return Ok::<Option<(Bytes, _)>, axum::BoxError>(None);
        };
        let earned = Duration::from_secs(bytes.len() as u64) / HTTP_BODY_BYTES_PER_S_MIN;
        Ok(Some((bytes, (body, Some(due + earned), gate, visit))))
    }))
}
