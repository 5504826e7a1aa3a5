//! Accepting the hub's connections, with bounds on their number and on the time that each may idle.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit, setrlimit};
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use worldkeep::server::Gate;
use worldkeep_net::transport::Certificate;

use crate::fleet::limits::{
    CONNECTION_AGE_MAX, CONNECTIONS_MAX, EXCHANGE_TIME_MAX, HEAD_BYTES_MAX,
};

pub fn tls(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let certificate =
        SingleCertAndKey::from(Certificate::from_pem_files(chain, key)?.certified_key());
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, a documented limit")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(Arc::new(config.with_cert_resolver(Arc::new(certificate))).into())
}

/// Serves until it is dropped. Each request has its peer's [`IpAddr`] as an extension.
pub async fn run(
    socket: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
    gate: &Gate,
) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let mut socket = TcpListener::from_std(socket)?;
    let room = Arc::new(Semaphore::new(connections_allowed()));
    loop {
        let slot = room.clone().acquire_owned().await.expect("the semaphore stays open");
        let (stream, peer) = Listener::accept(&mut socket).await;
        let Ok(place) = gate.open_tcp(peer.ip()) else { continue };
        _ = stream.set_nodelay(true);
        let (tls, routes) = (tls.clone(), routes.clone());
        tokio::spawn(async move {
            let _held = (slot, place);
            let Some(tls) = tls else { return converse(stream, routes, peer.ip()).await };
            if let Ok(Ok(stream)) = timeout(EXCHANGE_TIME_MAX, tls.accept(stream)).await {
                converse(stream, routes, peer.ip()).await;
            }
        });
    }
}

/// Connections get half of the process's files at most, so the world can always open its own.
fn connections_allowed() -> usize {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    _ = setrlimit(Resource::Nofile, limit);
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files / 2).min(CONNECTIONS_MAX.into()) as usize
}

async fn converse(io: impl AsyncRead + AsyncWrite + Unpin, routes: Router, peer: IpAddr) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(EXCHANGE_TIME_MAX);
    let routes = TowerToHyperService::new(routes.layer(Extension(peer)));
    builder.max_buf_size(HEAD_BYTES_MAX);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(io), routes));
    if timeout(CONNECTION_AGE_MAX, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        _ = timeout(EXCHANGE_TIME_MAX, connection).await;
    }
}
