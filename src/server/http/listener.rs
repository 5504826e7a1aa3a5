//! Accepting HTTP connections, with bounds on their number and on the time that each may waste.
//!
//! The accept loop only counts. Handshakes and requests happen in each connection's own task.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::IntoResponse;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::timeout;

use super::socket::Socket;
use super::visit;
use crate::limits::{
    GOODBYE_MS, HTTP_CONNECTIONS_MAX, HTTP_HEAD_BYTES_MAX, HTTP_REFUSED_CONNECTIONS_MAX,
};
use crate::server::Refusal;
use crate::server::lifecycle::Shared;
use crate::server::metrics::{Asked, Ground};

/// Serves until `stopped` fires or its sender is dropped.
pub(super) async fn run(
    listener: std::net::TcpListener,
    routes: Router,
    shared: Arc<Shared>,
    mut stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut listener = TcpListener::from_std(listener)?;
    let [room, room_to_refuse] =
        [HTTP_CONNECTIONS_MAX, HTTP_REFUSED_CONNECTIONS_MAX].map(|n| Arc::new(Semaphore::new(n)));
    let closing = watch::Sender::new(());
    loop {
        let next = async {
            let slot = room.clone().acquire_owned().await.expect("the semaphore stays open");
            (slot, Listener::accept(&mut listener).await)
        };
        let (slot, (stream, peer)) = tokio::select! {
            next = next => next,
            _ = &mut stopped => break,
        };
        let (places, refusal) = match shared.gate.open_tcp(peer.ip()) {
            Ok(place) => ((slot, Some(place)), None),
            Err(refusal) => match room_to_refuse.clone().try_acquire_owned() {
                Ok(slot) => ((slot, None), Some(refusal)),
                Err(_) => continue,
            },
        };
        let (routes, shared, closing) = (routes.clone(), shared.clone(), closing.subscribe());
        let client = Client { address: peer.ip(), refusal, routes, shared, closing };
        _ = stream.set_nodelay(true);
        tokio::spawn(client.serve(stream, places));
    }
    drop(listener);
    closing.send_replace(());
    // Answers on their way may finish, but a client that dawdles does not hold the server up.
    _ = timeout(Duration::from_millis(GOODBYE_MS), closing.closed()).await;
    Ok(())
}

struct Client {
    address: IpAddr,
    /// The answer to its first and only request, if its address has too many connections.
    refusal: Option<Refusal>,
    routes: Router,
    shared: Arc<Shared>,
    closing: watch::Receiver<()>,
}

impl Client {
    async fn serve(self, stream: TcpStream, places: impl Send + 'static) {
        let patience = self.shared.http_timeout;
        let socket = Socket::new(stream, patience, Box::new(places));
        let Some(tls) = &self.shared.tls else { return self.converse(socket).await };
        match timeout(patience, tls.accept(socket)).await {
            Ok(Ok(socket)) => self.converse(socket).await,
            Ok(Err(why)) => tracing::debug!(address = %self.address, "TLS failed: {why}"),
            Err(_) => tracing::debug!(address = %self.address, "TLS timed out"),
        }
    }

    async fn converse(self, io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self { address, refusal, routes, shared, mut closing } = self;
        let mut builder = http1::Builder::new();
        // This timer also runs between requests, and so ends idle connections.
        builder.timer(TokioTimer::new()).header_read_timeout(shared.http_timeout);
        builder.max_buf_size(HTTP_HEAD_BYTES_MAX);
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(move |request| {
            let answer = match &refusal {
                None => visit::admit(&shared, address, request).map(|request| routes.call(request)),
                Some(refusal) => Err(refusal.clone()),
            };
            let (is_last, shared) = (refusal.is_some(), shared.clone());
            let count = move |response: &axum::response::Response| {
                if let Some(&ground) = response.extensions().get::<Ground>() {
                    shared.metrics.refusals.count(Asked::Request, ground, 1);
                }
            };
            async move {
                let mut response = match answer {
                    Ok(answer) => return answer.await.inspect(count),
                    Err(refusal) => refusal.into_response(),
                };
                count(&response);
                let close =
                    is_last.then(|| (header::CONNECTION, HeaderValue::from_static("close")));
                response.headers_mut().extend(close);
                Ok(response)
            }
        });
        let mut connection =
            pin!(builder.serve_connection(TokioIo::new(io), service).with_upgrades());
        tokio::select! {
            _ = connection.as_mut() => return,
            _ = closing.changed() => connection.as_mut().graceful_shutdown(),
        }
        _ = connection.await;
    }
}
