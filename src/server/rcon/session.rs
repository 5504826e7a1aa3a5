//! One RCON connection: its login, and then each command in turn.
//!
//! Clients find the end of a response in three ways, and all work: a packet under the full size, an
//! empty command, or an empty response packet, which is sent back once.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use super::{Lobby, perform, wording};
use crate::limits::{
    GOODBYE_MS, RCON_COMMAND_BYTES_MAX, RCON_PASSWORD_BYTES_MAX, RCON_PIECE_BYTES,
    RCON_SESSIONS_MAX,
};
use crate::ops::rcon::Packet;
use crate::server::audit::{Actor, Via};
use crate::server::{Pass, Place, Refusal};

/// The id of a refused login.
const REFUSED: i32 = -1;

/// A method gives `None` when the connection is to end.
struct Session<'a> {
    lobby: &'a Lobby,
    stream: TcpStream,
    address: IpAddr,
    input: Vec<u8>,
    closing: watch::Receiver<()>,
}

pub(super) async fn attend(
    lobby: &Lobby,
    (stream, address): (TcpStream, IpAddr),
    on_probation: Place,
    closing: watch::Receiver<()>,
) {
    _ = stream.set_nodelay(true);
    let mut session = Session { lobby, stream, address, input: Vec::new(), closing };
    let (mut on_probation, mut seat) = (Some(on_probation), None);
    let login = async {
        let first = session.receive(RCON_PASSWORD_BYTES_MAX).await.ok()??;
        let verdict = session.judge(&first).and_then(|pass| {
            let full =
                |_| Refusal::Unavailable(format!("{RCON_SESSIONS_MAX} are logged in already"));
            seat = Some(lobby.sessions.try_acquire().map_err(full)?);
            Ok(pass)
        });
        session.answer_login(first.id, verdict).await
    };
    if let Ok(Some(pass)) = timeout(lobby.shared.http_timeout, login).await {
        on_probation.take();
        session.converse(pass).await;
    }
    drop(seat);
    // To close with input unread would reset the link, and could take the last answer with it.
    let linger = async {
        session.stream.shutdown().await?;
        tokio::io::copy(&mut session.stream, &mut tokio::io::sink()).await
    };
    if !session.closing.has_changed().unwrap_or(true) {
        _ = timeout(Duration::from_millis(GOODBYE_MS), linger).await;
    }
}

impl Session<'_> {
    /// Checks a packet that should be a login, and puts a failure on record.
    fn judge(&self, packet: &Packet) -> Result<Pass, Refusal> {
        let Lobby { shared, password, role, .. } = self.lobby;
        let is_right = || packet.kind == Packet::LOGIN && password.is(&packet.body);
        let verdict = (shared.gate.limiter.try_password(self.address, is_right))
            .and_then(|()| shared.gate.rcon_pass(*role, self.address));
        if let Err(why) = &verdict {
            let stranger = Actor::stranger(self.address, Via::Rcon);
            shared.admin.audit.note_refusal(stranger.did("login", json!({}), Err(why.to_string())));
        }
        verdict
    }

    async fn answer_login(&mut self, id: i32, verdict: Result<Pass, Refusal>) -> Option<Pass> {
        let (id, why) = match &verdict {
            Ok(_) => (id, String::new()),
            Err(Refusal::Unauthenticated(_)) => (REFUSED, String::new()),
            Err(why) => (REFUSED, why.to_string()),
        };
        self.send(&Packet::new(id, Packet::LOGIN_REPLY, why).encode()).await?;
        verdict.ok()
    }

    async fn converse(&mut self, mut pass: Pass) -> Option<()> {
        let shared = &self.lobby.shared;
        loop {
            let packet = match self.receive(RCON_COMMAND_BYTES_MAX).await {
                Ok(packet) => packet?,
                Err((id, why)) => return self.respond(id, wording::error(&why)).await,
            };
            match packet.kind {
                Packet::LOGIN => pass = self.answer_login(packet.id, self.judge(&packet)).await?,
                Packet::RESPONSE => self.respond(packet.id, String::new()).await?,
                Packet::COMMAND => {
                    if let Err(why) = shared.gate.check(&mut pass) {
                        return self.respond(packet.id, wording::error(&why)).await;
                    }
                    let output = perform::run(shared, &pass, &packet.body).await;
                    self.respond(packet.id, output).await?;
                }
                other => self.respond(packet.id, format!("Unknown request {other:x}")).await?,
            }
        }
    }

    /// An error has the id, if that has come, of a packet that cannot be taken.
    async fn receive(&mut self, body_bytes_max: usize) -> Result<Option<Packet>, (i32, Refusal)> {
        let mut buffer = [0; RCON_PIECE_BYTES];
        loop {
            match Packet::take(&mut self.input, body_bytes_max) {
                Ok(None) => {}
                Ok(packet) => return Ok(packet),
                Err(why) => {
                    let id = self.input.as_chunks().0.get(1).copied().map_or(0, i32::from_le_bytes);
                    return Err((id, Refusal::Invalid(why.to_string())));
                }
            }
            let mut closing = self.closing.clone();
            tokio::select! {
                read = self.stream.read(&mut buffer) => match read {
                    Ok(read @ 1..) => self.input.extend(&buffer[..read]),
                    _ => return Ok(None),
                },
                _ = closing.changed() => return Ok(None),
            }
        }
    }

    async fn respond(&mut self, id: i32, mut text: String) -> Option<()> {
        if text.is_empty() {
            return self.send(&Packet::new(id, Packet::RESPONSE, "").encode()).await;
        }
        if text.len().is_multiple_of(RCON_PIECE_BYTES) {
            text.push('\n');
        }
        for piece in text.as_bytes().chunks(RCON_PIECE_BYTES) {
            self.send(&Packet::new(id, Packet::RESPONSE, piece).encode()).await?;
        }
        Some(())
    }

    async fn send(&mut self, bytes: &[u8]) -> Option<()> {
        timeout(self.lobby.shared.http_timeout, self.stream.write_all(bytes)).await.ok()?.ok()
    }
}
