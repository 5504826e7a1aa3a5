//! A blocking RCON client that suits Source servers, Minecraft, Palworld and Worldkeep.
//!
//! The protocol does not mark the end of a response. So once the first packet of one has come,
//! and no sooner because Minecraft takes one packet per read, the client sends an empty packet.
//! Whatever answers that comes after the response. Palworld answers no such thing, but it sends
//! each response whole and with id 0.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::packet::{BadPacket, Packet, is_stump};
use crate::limits::{
    RCON_PIECE_BYTES, RCON_QUIET_MS, RCON_REPLY_BYTES_MAX, RCON_REPLY_PACKET_BYTES_MAX,
};

const QUIET: Duration = Duration::from_millis(RCON_QUIET_MS);

/// Why a login or a command failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RconError {
    /// The server did not take the password.
    #[error("the RCON password is wrong")]
    WrongPassword,
    /// The server turned the login down for a reason of its own.
    #[error("the server refused the login: {0}")]
    Refused(String),
    /// The link was dropped after the command was sent and before a reply, so it may have run.
    #[error("the server closed the connection without answering")]
    Closed,
    /// No answer came in time. A command may still run.
    #[error("the server did not answer in time")]
    TimedOut,
    /// What came back is not RCON.
    #[error("the server does not speak RCON: {0}")]
    Protocol(#[from] BadPacket),
    /// The response is over the limit.
    #[error("the response is longer than {RCON_REPLY_BYTES_MAX} bytes")]
    TooLong,
    /// There is no connection, so the command was not sent.
    #[error("no connection to the server: {0}")]
    Io(io::Error),
}

/// A connection that has logged in.
#[derive(Debug)]
pub struct Client {
    stream: TcpStream,
    timeout: Duration,
    input: Vec<u8>,
    last_id: i32,
}

impl Client {
    /// Connects to `host:port` and logs in. `timeout` bounds this, and then each command.
    pub fn connect(address: &str, password: &str, timeout: Duration) -> Result<Self, RconError> {
        // An `Instant` cannot be moved on by any amount.
        let timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        let deadline = Instant::now() + timeout;
        let stream = dial(address, deadline)?;
        stream.set_nodelay(true).map_err(RconError::Io)?;
        let mut client = Self { stream, timeout, input: Vec::new(), last_id: 0 };
        client.send(Packet::LOGIN, password, deadline)?;
        loop {
            let reply = client.receive(deadline).map_err(|error| match error {
                RconError::Closed => RconError::Refused("it closed the connection".into()),
                other => other,
            })?;
            match (reply.kind, reply.id) {
                (Packet::LOGIN_REPLY, -1) if reply.body.is_empty() => {
                    return Err(RconError::WrongPassword);
                }
                (Packet::LOGIN_REPLY, -1) => return Err(RconError::Refused(text(&reply.body))),
                (Packet::LOGIN_REPLY, _) => return Ok(client),
                // Source sends an empty response first.
                _ => {}
            }
        }
    }

    /// Runs a command and gives its whole output.
    pub fn command(&mut self, command: &str) -> Result<String, RconError> {
        let deadline = Instant::now() + self.timeout;
        self.drop_stale(deadline)?;
        let id = self.send(Packet::COMMAND, command, deadline)?;
        let mut output = loop {
            let first = self.receive(deadline)?;
            match first.id {
                0 => return Ok(text(&first.body)),
                -1 if first.kind == Packet::LOGIN_REPLY => return Err(RconError::WrongPassword),
                other if other == id => break first.body,
                _ => {}
            }
        };
        // A server that exits on this command may be gone already.
        let Ok(marker) = self.send(Packet::RESPONSE, "", deadline) else {
            return Ok(text(&output));
        };
        let mut piece_bytes = output.len();
        loop {
            // A response is split near the size of a piece, so a short packet is likely its last.
            let may_be_whole = piece_bytes < RCON_PIECE_BYTES / 2;
            let until = if may_be_whole { deadline.min(Instant::now() + QUIET) } else { deadline };
            match self.receive(until) {
                Ok(packet) if packet.id == marker => break,
                Ok(packet) if packet.id == id => {
                    piece_bytes = packet.body.len();
                    output.extend(packet.body);
                }
                Ok(_) => {}
                Err(RconError::Closed) => break,
                Err(RconError::TimedOut) if may_be_whole || piece_bytes > RCON_PIECE_BYTES => break,
                Err(error) => return Err(error),
            }
            if output.len() > RCON_REPLY_BYTES_MAX {
                return Err(RconError::TooLong);
            }
        }
        Ok(text(&output))
    }

    /// Drops late answers to earlier commands, and finds out whether the link is already dead.
    fn drop_stale(&mut self, deadline: Instant) -> Result<(), RconError> {
        self.stream.set_nonblocking(true).map_err(RconError::Io)?;
        let dropped = loop {
            match self.fill() {
                Ok(()) if Instant::now() > deadline => break Err(RconError::TimedOut),
                Ok(()) => {}
                Err(RconError::TimedOut) => break Ok(()),
                Err(_) => break Err(RconError::Io(ErrorKind::ConnectionReset.into())),
            }
            while Packet::take_reply(&mut self.input, RCON_REPLY_PACKET_BYTES_MAX)?.is_some() {}
        };
        self.stream.set_nonblocking(false).map_err(RconError::Io)?;
        dropped
    }

    /// Sends a packet in one write, and gives its id.
    fn send(&mut self, kind: i32, body: &str, deadline: Instant) -> Result<i32, RconError> {
        self.last_id = self.last_id % i32::MAX + 1;
        let bytes = Packet::new(self.last_id, kind, body).encode();
        self.stream.set_write_timeout(Some(time_left(deadline)?)).map_err(RconError::Io)?;
        self.stream.write_all(&bytes).map_err(unsent)?;
        Ok(self.last_id)
    }

    fn receive(&mut self, deadline: Instant) -> Result<Packet, RconError> {
        loop {
            let left = time_left(deadline)?;
            if let Some(packet) = Packet::take_reply(&mut self.input, RCON_REPLY_PACKET_BYTES_MAX)?
            {
                return Ok(packet);
            }
            let wait = if is_stump(&self.input) { left.min(QUIET) } else { left };
            self.stream.set_read_timeout(Some(wait)).map_err(|_| RconError::Closed)?;
            if let Err(error) = self.fill() {
                return Packet::take_stump(&mut self.input).ok_or(error);
            }
        }
    }

    fn fill(&mut self) -> Result<(), RconError> {
        let mut buffer = [0; 1 << 16];
        match self.stream.read(&mut buffer) {
            Ok(0) => return Err(RconError::Closed),
            Ok(read) => self.input.extend_from_slice(&buffer[..read]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if is_timeout(&error) => return Err(RconError::TimedOut),
            Err(_) => return Err(RconError::Closed),
        }
        Ok(())
    }
}

fn dial(address: &str, deadline: Instant) -> Result<TcpStream, RconError> {
    let mut failure = io::Error::new(ErrorKind::NotFound, "the name has no address");
    for address in address.to_socket_addrs().map_err(RconError::Io)? {
        match TcpStream::connect_timeout(&address, time_left(deadline)?) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(unsent(failure))
}

fn time_left(deadline: Instant) -> Result<Duration, RconError> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(RconError::TimedOut) } else { Ok(left) }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn unsent(error: io::Error) -> RconError {
    if is_timeout(&error) { RconError::TimedOut } else { RconError::Io(error) }
}

fn text(body: &[u8]) -> String {
    String::from_utf8_lossy(body).into_owned()
}
