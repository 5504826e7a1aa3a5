//! The route that turns an HTTP connection into a game connection.
//!
//! Once the answer is out, the socket leaves this thread and its limits for a shard, which counts
//! it as it counts any other player's.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::server::TlsStream;
use worldkeep_net::transport::websocket::{self, Upgraded};

use super::Server;
use super::socket::Socket;
use super::visit::Visit;
use crate::limits::FILES_KEPT_FROM_WEBSOCKETS;
use crate::server::Refusal;
use crate::server::inbox::Delivery;
use crate::server::lifecycle::Shared;

struct Door {
    /// Each socket takes a file descriptor, and the logs must never go short of them.
    room: Arc<Semaphore>,
    files_max: u64,
    entered: AtomicUsize,
}

pub(super) fn routes() -> io::Result<Router<Arc<Shared>>> {
    let files_max = websocket::raise_open_files_limit()?;
    let sockets_max = files_max.saturating_sub(FILES_KEPT_FROM_WEBSOCKETS).max(files_max / 8);
    let room = Arc::new(Semaphore::new(sockets_max.min(u32::MAX.into()) as usize));
    let door = Arc::new(Door { room, files_max, entered: AtomicUsize::new(0) });
    let connect = async move |shared: Server, request: Request| door.open(shared.0, request);
    Ok(Router::new().route(websocket::PATH, get(connect)))
}

impl Door {
    fn open(&self, shared: Arc<Shared>, mut request: Request) -> Result<Response, Refusal> {
        let headers = websocket::answer(request.headers()).map_err(Refusal::Invalid)?;
        let upgrade = request.extensions_mut().remove::<OnUpgrade>();
        let upgrade =
            upgrade.ok_or_else(|| Refusal::Invalid("a WebSocket needs HTTP/1.1".into()))?;
        let place = self.room.clone().try_acquire_owned().map_err(|_| {
            Refusal::Unavailable(format!(
                "too many WebSockets for a server that may open {} files (ulimit -n)",
                self.files_max
            ))
        })?;
        let visit: &Arc<Visit> = request.extensions().get().expect("the listener adds it");
        let peer = SocketAddr::new(visit.address, 0);
        let shard = self.entered.fetch_add(1, Ordering::Relaxed) % shared.inboxes.len();
        tokio::spawn(async move {
            match detach(upgrade, peer, place).await {
                Ok(socket) => shared.inboxes[shard].deliver(Delivery::WebSocket(socket.into())),
                Err(why) => tracing::debug!("the WebSocket of {} failed: {why}", peer.ip()),
            }
        });
        Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
    }
}

async fn detach(
    upgrade: OnUpgrade,
    peer: SocketAddr,
    place: OwnedSemaphorePermit,
) -> io::Result<Upgraded> {
    let (socket, tls, read) = match upgrade.await.map_err(io::Error::other)?.downcast() {
        Ok(plain) => (TokioIo::<Socket>::into_inner(plain.io), None, plain.read_buf),
        Err(other) => {
            let secure = other.downcast::<TokioIo<TlsStream<Socket>>>();
            let secure = secure.expect("the listener makes two kinds of stream");
            let (socket, tls) = secure.io.into_inner().into_inner();
            (socket, Some(tls), secure.read_buf)
        }
    };
    Ok(Upgraded { tcp: socket.into_std()?, tls, read: read.into(), peer, place: Box::new(place) })
}
