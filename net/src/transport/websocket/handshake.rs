//! The HTTP exchange that opens a WebSocket: a client's request, and each side's checks.

use tungstenite::{
    handshake::{
        client::{Response, generate_key},
        derive_accept_key,
        machine::TryParse,
    },
    http::{HeaderMap, StatusCode, header, uri::Authority},
};

use crate::transport::{
    Error,
    framing::{SendQueue, decode_reason},
    limits::WEBSOCKET_ANSWER_BYTES_MAX,
};

/// The route that clients ask for.
pub const PATH: &str = "/v1/connect";
/// Names the version of the framing.
pub const SUBPROTOCOL: &str = "worldkeep.1";

/// The headers of the 101 answer to a request with these headers, or what is wrong with it.
pub fn answer(request: &HeaderMap) -> Result<HeaderMap, String> {
    let list = |name| {
        let lines = request.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
        lines.flat_map(|line| line.split(',')).map(str::trim)
    };
    let has = |name, word| list(name).any(|item| item.eq_ignore_ascii_case(word));
    if !has(header::CONNECTION, "upgrade") || !has(header::UPGRADE, "websocket") {
        return Err(format!(
            "this route is a WebSocket: open it with the subprotocol `{SUBPROTOCOL}`, and let any \
             proxy pass the Upgrade and Connection headers"
        ));
    }
    let key = request.get(header::SEC_WEBSOCKET_KEY).filter(|key| key.len() == 24);
    let Some(key) = key.filter(|_| has(header::SEC_WEBSOCKET_VERSION, "13")) else {
        return Err("send Sec-WebSocket-Version: 13 and a Sec-WebSocket-Key of 16 bytes".into());
    };
    if !list(header::SEC_WEBSOCKET_PROTOCOL).any(|offered| offered == SUBPROTOCOL) {
        return Err(format!("this server speaks only the subprotocol `{SUBPROTOCOL}`"));
    }
    let headers = [
        (header::CONNECTION, "Upgrade"),
        (header::UPGRADE, "websocket"),
        (header::SEC_WEBSOCKET_ACCEPT, &derive_accept_key(key.as_bytes())),
        (header::SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL),
    ];
    Ok(headers.into_iter().map(|(name, text)| (name, text.parse().expect("it is ASCII"))).collect())
}

/// A client's side of the exchange.
pub(super) struct Handshake {
    pub request: SendQueue,
    accept_key: String,
    received: Vec<u8>,
}

impl Handshake {
    pub fn new(host: &str) -> Result<Self, Error> {
        if host.parse::<Authority>().is_err() {
            return Err(Error::Config(format!("{host:?} is not a host, or a host and a port")));
        }
        let (key, mut request) = (generate_key(), SendQueue::default());
        *request.tail() = format!(
            "GET {PATH} HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\
             Sec-WebSocket-Protocol: {SUBPROTOCOL}\r\n\r\n"
        )
        .into();
        Ok(Self { request, accept_key: derive_accept_key(key.as_bytes()), received: Vec::new() })
    }

    /// Once the server has agreed, returns the bytes that followed its answer.
    pub fn read(&mut self, input: &[u8]) -> Result<Option<Vec<u8>>, String> {
        const STRANGE: &str = "the answer is not a Worldkeep server's; check the port and TLS";
        self.received.extend_from_slice(input);
        let has_room = self.received.len() < WEBSOCKET_ANSWER_BYTES_MAX;
        let (length, answer) = match Response::try_parse(&self.received) {
            Ok(Some(parsed)) => parsed,
            Ok(None) if has_room => return Ok(None),
            _ => return Err(STRANGE.into()),
        };
        let rest = &self.received[length..];
        let value = |name| answer.headers().get(name).and_then(|value| value.to_str().ok());
        if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            let promised = value(header::CONTENT_LENGTH).and_then(|text| text.parse().ok());
            if has_room && promised.is_some_and(|promised| rest.len() < promised) {
                return Ok(None);
            }
            return Err(format!("refused: HTTP {} {}", answer.status(), decode_reason(rest)));
        }
        let agrees = value(header::SEC_WEBSOCKET_ACCEPT) == Some(&self.accept_key)
            && value(header::SEC_WEBSOCKET_PROTOCOL) == Some(SUBPROTOCOL);
        if agrees { Ok(Some(rest.to_vec())) } else { Err(STRANGE.into()) }
    }
}
