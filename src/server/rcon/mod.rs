//! The Source RCON listener. `docs/rcon.md` is the manual.
//!
//! ```text
//! session (packets, login) -> command (text to a request) -> perform -> wording
//! ```

mod command;
mod perform;
mod session;
mod wording;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ring::hmac;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::timeout;

use super::identity::random;
use super::lifecycle::Shared;
use super::{Role, ServerError};
use crate::limits::{GOODBYE_MS, RCON_PASSWORD_BYTES_MAX, RCON_SESSIONS_MAX, RCON_SOCKETS_MAX};

/// The settings of the RCON listener.
#[derive(Clone)]
#[non_exhaustive]
pub struct RconConfig {
    /// The TCP address. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// It crosses the network in the clear.
    pub password: String,
    /// What those who know it may do: the role of an owner, an admin or a read-only token.
    pub role: Role,
}

impl RconConfig {
    /// With the role of an admin.
    pub fn new(listen: SocketAddr, password: impl Into<String>) -> Self {
        Self { listen, password: password.into(), role: Role::Admin }
    }

    fn check(&self) -> Result<(), String> {
        if self.password.trim().is_empty() || self.password.len() > RCON_PASSWORD_BYTES_MAX {
            return Err(format!(
                "the RCON password must have 1 to {RCON_PASSWORD_BYTES_MAX} bytes"
            ));
        }
        match self.role {
            Role::Owner | Role::Admin | Role::ReadOnly => Ok(()),
            _ => Err("RCON's role must be owner, admin or read-only".into()),
        }
    }
}

/// A password as a keyed hash, so that the time of a comparison tells nothing, not even its length.
struct Password(hmac::Key, hmac::Tag);

impl Password {
    fn new(text: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &random::<32>());
        let tag = hmac::sign(&key, text.as_bytes());
        Self(key, tag)
    }

    fn is(&self, guess: &[u8]) -> bool {
        hmac::verify(&self.0, guess, self.1.as_ref()).is_ok()
    }
}

/// What the connections share.
struct Lobby {
    shared: Arc<Shared>,
    password: Password,
    role: Role,
    sessions: Semaphore,
}

pub(super) struct Listener {
    pub address: SocketAddr,
    socket: std::net::TcpListener,
    config: RconConfig,
}

impl Listener {
    pub fn bind(config: RconConfig) -> Result<Self, ServerError> {
        config.check().map_err(ServerError::Setting)?;
        let failed = ServerError::io(format!("cannot listen for RCON on {}", config.listen));
        let bind = || {
            let socket = std::net::TcpListener::bind(config.listen)?;
            socket.set_nonblocking(true)?;
            // A session may idle for ever, so only this finds a peer that has vanished.
            rustix::net::sockopt::set_socket_keepalive(&socket, true)?;
            Ok(Self { address: socket.local_addr()?, socket, config })
        };
        bind().map_err(failed)
    }

    /// Serves until `stopped` fires or its sender is dropped.
    pub fn serve(self, shared: Arc<Shared>, stopped: oneshot::Receiver<()>) -> io::Result<()> {
        let Self { address, socket, config } = self;
        if !address.ip().to_canonical().is_loopback() {
            tracing::warn!(
                "RCON on {address} sends its password in the clear; keep it to a trusted network"
            );
        }
        let (password, sessions) =
            (Password::new(&config.password), Semaphore::new(RCON_SESSIONS_MAX));
        let lobby = Arc::new(Lobby { shared, password, role: config.role, sessions });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let closing = watch::Sender::new(());
        runtime.block_on(async {
            tokio::select! {
                () = accept(TcpListener::from_std(socket)?, lobby, &closing) => {}
                _ = stopped => closing.send_replace(()),
            }
            // Commands in progress may still be answered.
            _ = timeout(Duration::from_millis(GOODBYE_MS), closing.closed()).await;
            Ok(())
        })
    }
}

async fn accept(mut socket: TcpListener, lobby: Arc<Lobby>, closing: &watch::Sender<()>) {
    let room = Arc::new(Semaphore::new(RCON_SOCKETS_MAX));
    while let Ok(slot) = room.clone().acquire_owned().await {
        let (stream, peer) = axum::serve::Listener::accept(&mut socket).await;
        let (gate, address) = (&lobby.shared.gate, peer.ip());
        // The protocol has no way to say why before a login.
        let (Ok(place), Ok(on_probation)) =
            (gate.open_tcp(address), gate.limiter.open_login(address))
        else {
            continue;
        };
        let (lobby, closing) = (lobby.clone(), closing.subscribe());
        tokio::spawn(async move {
            session::attend(&lobby, (stream, address), on_probation, closing).await;
            drop((place, slot));
        });
    }
}
