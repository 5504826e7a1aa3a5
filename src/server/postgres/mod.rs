//! The Postgres listener, for `psql` and drivers. `docs/postgres.md` is the manual.
//!
//! ```text
//! wire -> greeting -> session, extended -> command -> block, settings
//!                                       -> statement -> dialect -> the engine, with catalog
//! ```
//!
//! pgwire encodes and decodes the messages. Its own connection loop is not used, since it buffers
//! messages of up to 1 GiB and has no bound on statements or on a client that stops reading.

mod block;
mod cancel;
mod catalog;
mod command;
mod dialect;
mod extended;
mod failure;
mod greeting;
mod lexer;
mod parameters;
mod results;
mod session;
mod settings;
mod statement;
mod types;
mod wire;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::{sleep, timeout};

use self::cancel::Cancels;
use self::failure::{Failure, code};
use self::wire::Wire;
use super::lifecycle::Shared;
use super::{Pass, Refusal, ServerError, yield_to_play};
use crate::limits::{
    GOODBYE_MS, POSTGRES_PASS_CHECK_MS, POSTGRES_PLAYER_SESSIONS_MAX, POSTGRES_REFUSED_SOCKETS_MAX,
    POSTGRES_SESSIONS_MAX, POSTGRES_SOCKETS_MAX,
};

/// What the connections share.
struct Hall {
    shared: Arc<Shared>,
    sessions: Arc<Semaphore>,
    player_sessions: Arc<Semaphore>,
    cancels: Arc<Cancels>,
}

pub(super) struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    runtime: Runtime,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self, ServerError> {
        let bind = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            // A session may idle for ever, so only this finds a peer that has vanished.
            socket.set_keepalive(true)?;
            socket.bind(address)?;
            let socket = runtime.block_on(async { socket.listen(POSTGRES_SOCKETS_MAX as u32) })?;
            Ok(Self { address: socket.local_addr()?, socket, runtime })
        };
        bind().map_err(ServerError::io(format!("cannot listen for Postgres on {address}")))
    }

    /// Serves until `stopped` fires or its sender is dropped.
    pub fn serve(self, shared: Arc<Shared>, stopped: oneshot::Receiver<()>) {
        if shared.tls.is_none() && !self.address.ip().to_canonical().is_loopback() {
            tracing::warn!(
                "Postgres on {} is not encrypted, so tokens cross the network in the clear; add --tls",
                self.address
            );
        }
        yield_to_play();
        let hall = Hall {
            shared,
            sessions: Semaphore::new(POSTGRES_SESSIONS_MAX).into(),
            player_sessions: Semaphore::new(POSTGRES_PLAYER_SESSIONS_MAX).into(),
            cancels: Arc::default(),
        };
        self.runtime.block_on(accept(self.socket, hall.into(), stopped));
    }
}

async fn accept(mut socket: TcpListener, hall: Arc<Hall>, mut stopped: oneshot::Receiver<()>) {
    let [room, room_to_refuse] =
        [POSTGRES_SOCKETS_MAX, POSTGRES_REFUSED_SOCKETS_MAX].map(|n| Arc::new(Semaphore::new(n)));
    let closing = watch::Sender::new(());
    loop {
        let next = async {
            let slot = room.clone().acquire_owned().await.expect("the semaphore stays open");
            (slot, axum::serve::Listener::accept(&mut socket).await)
        };
        let (slot, (stream, peer)) = tokio::select! {
            next = next => next,
            _ = &mut stopped => break,
        };
        let place = hall.shared.gate.open_tcp(peer.ip());
        let slot =
            if place.is_ok() { Ok(slot) } else { room_to_refuse.clone().try_acquire_owned() };
        let Ok(slot) = slot else { continue };
        let (hall, closing) = (hall.clone(), closing.subscribe());
        tokio::spawn(async move {
            attend(&hall, stream, peer.ip(), place.as_ref().err(), closing).await;
            drop((place, slot));
        });
    }
    drop(socket);
    closing.send_replace(());
    // Answers on their way may finish, but a client that dawdles does not hold the server up.
    _ = timeout(Duration::from_millis(GOODBYE_MS), closing.closed()).await;
}

/// One connection, from its first byte to the reason for its end.
async fn attend(
    hall: &Hall,
    stream: TcpStream,
    address: IpAddr,
    refusal: Option<&Refusal>,
    closing: watch::Receiver<()>,
) {
    let patience = hall.shared.http_timeout;
    let mut wire = Wire::new(stream, patience, closing);
    let ending = match timeout(patience, greeting::greet(hall, &mut wire, address, refusal)).await {
        Ok(Ok(Some(guest))) => {
            let pass = guest.pass.clone();
            tokio::select! {
                ended = session::run(&hall.shared, &mut wire, guest) => ended.err(),
                failure = lapse(&hall.shared, pass) => Some(failure),
            }
        }
        Ok(ended) => ended.err(),
        Err(_) => Some(Failure::new(code::PROTOCOL, "signing in took too long")),
    };
    _ = timeout(Duration::from_millis(GOODBYE_MS), wire.close(ending)).await;
}

/// Waits until the pass is revoked, expires or is banned.
async fn lapse(shared: &Shared, mut pass: Pass) -> Failure {
    loop {
        sleep(Duration::from_millis(POSTGRES_PASS_CHECK_MS)).await;
        if let Err(refusal) = shared.gate.check(&mut pass) {
            return Failure::turned_away(refusal);
        }
    }
}
