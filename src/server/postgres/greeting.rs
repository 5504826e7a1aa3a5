//! From a new connection to a signed-in client: TLS, the start-up message and the password.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Buf;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{
    Authentication, GssEncRequest, MESSAGE_TYPE_BYTE_PASSWORD_MESSAGE_FAMILY,
    NegotiateProtocolVersion, Password, SslRequest, Startup,
};
use pgwire::messages::{DecodeContext, Message};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Hall;
use super::cancel::Cancellable;
use super::failure::{Failure, Result, code};
use super::settings::Settings;
use super::wire::Wire;
use crate::limits::{
    POSTGRES_GREETING_BYTES_MAX, POSTGRES_PLAYER_SESSIONS_MAX, POSTGRES_SESSIONS_MAX,
};
use crate::server::{Pass, Refusal, Role};

/// A client that has signed in.
pub(super) struct Guest {
    pub pass: Pass,
    pub world: String,
    pub settings: Settings,
    pub cancel: Cancellable,
    _seats: (Option<OwnedSemaphorePermit>, OwnedSemaphorePermit),
}

/// Gives nothing if the client came only to cancel, which it may do even if its address is refused.
pub(super) async fn greet(
    hall: &Hall,
    wire: &mut Wire,
    address: IpAddr,
    refusal: Option<&Refusal>,
) -> Result<Option<Guest>> {
    let Some(startup) = start_up(hall, wire).await? else { return Ok(None) };
    if let Some(refusal) = refusal {
        return Err(Failure::turned_away(refusal.clone()));
    }
    let extensions = startup.parameters.keys().filter(|name| name.starts_with("_pq_."));
    let extensions: Vec<_> = extensions.cloned().collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions)).await?;
    }
    let token = password(wire).await?;
    let pass = hall.shared.gate.sign_in(&token, address).await.map_err(Failure::turned_away)?;
    let role = pass.caller().role;

    let named = |key| startup.parameters.get(key).filter(|name| !name.is_empty());
    let world = named("database").or(named("user")).cloned().unwrap_or_default();
    hall.shared.worlds.get(&world).map_err(|refusal| {
        Failure::turned_away(refusal).with_hint("The database's name is that of a world.")
    })?;
    let settings = Settings::at_start(&startup.parameters, role)?;
    let player_seat = (role == Role::Player)
        .then(|| seat(&hall.player_sessions, POSTGRES_PLAYER_SESSIONS_MAX, " of players"));
    let _seats = (player_seat.transpose()?, seat(&hall.sessions, POSTGRES_SESSIONS_MAX, "")?);
    wire.send(Authentication::Ok).await?;
    Ok(Some(Guest { pass, world, settings, cancel: hall.cancels.enrol(), _seats }))
}

fn seat(seats: &Arc<Semaphore>, most: usize, whose: &str) -> Result<OwnedSemaphorePermit> {
    seats.clone().try_acquire_owned().map_err(|_| {
        let why = format!("too many Postgres connections{whose}: the limit is {most}");
        Failure::new(code::TOO_MANY_CONNECTIONS, why)
    })
}

async fn start_up(hall: &Hall, wire: &mut Wire) -> Result<Option<Startup>> {
    let (context, tls) = (DecodeContext::default(), hall.shared.tls.as_ref());
    let (mut asked_for_tls, mut asked_for_gss) = (false, false);
    loop {
        let mut message = wire.receive(0, |_| POSTGRES_GREETING_BYTES_MAX).await?;
        if !asked_for_tls && SslRequest::is_ssl_request_packet(&message) {
            asked_for_tls = true;
            if let Some(acceptor) = tls {
                wire.start_tls(acceptor).await?;
                continue;
            }
        } else if !asked_for_gss && GssEncRequest::is_gss_enc_request_packet(&message) {
            asked_for_gss = true;
        } else if CancelRequest::is_cancel_request_packet(&message) {
            // Before version 17, libpq sends this unencrypted whatever the session uses.
            if let Some(request) = CancelRequest::decode(&mut message, &context)?
                && let Some(secret) = request.secret_key.as_i32()
            {
                hall.cancels.cancel((request.pid, secret));
            }
            return Ok(None);
        } else if tls.is_some() && !asked_for_tls {
            let why = "this server requires TLS; connect with sslmode=require or stricter";
            return Err(Failure::new(code::TURNED_AWAY, why));
        } else {
            return Ok(Startup::decode(&mut message, &context)?);
        }
        wire.send_bytes(b"N").await?;
        wire.flush().await?;
    }
}

/// The server keeps no token from which it could answer a challenge, so it asks for the token itself.
async fn password(wire: &mut Wire) -> Result<String> {
    wire.send(Authentication::CleartextPassword).await?;
    wire.flush().await?;
    let mut message = wire.receive(1, |_| POSTGRES_GREETING_BYTES_MAX).await?;
    if message.get_u8() != MESSAGE_TYPE_BYTE_PASSWORD_MESSAGE_FAMILY {
        return Err(Failure::new(code::PROTOCOL, "expected a password, which is a token"));
    }
    // `decode` would refuse the longest OIDC tokens.
    let length = message.get_u32() as usize;
    Ok(Password::decode_body(&mut message, length, &DecodeContext::default())?.password)
}
