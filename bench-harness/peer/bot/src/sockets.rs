//! One thread's WebSocket connections, on one epoll. Losing any of them is an error.
//!
//! A client's queued messages go out in one frame and one system call. What arrives is read into a
//! buffer that all share, so that a large crowd does not cost the server its processor's cache.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::time::Duration;

use load_bot::Error;
use rustix::buffer::spare_capacity;
use rustix::event::epoll;
use worldkeep_client::transport::Traffic;

use crate::inflate::Inflater;
use crate::protocol::{self, unreadable};

const READ_BYTES: usize = 256 << 10;
/// The most sockets read in one poll, so that the caller's inputs stay on schedule.
const READY_MAX: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

// The first byte of a frame: whether it ends its message, and its kind.
const FINAL: u8 = 0x80;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;

/// A database, and how it is to send.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub database: String,
    /// `None`, `Brotli` or `Gzip`.
    pub compression: &'static str,
}

struct Connection {
    stream: TcpStream,
    is_upgraded: bool,
    /// Messages for the next frame.
    queued: Vec<u8>,
    /// Frames that the socket has not taken yet.
    unsent: Vec<u8>,
    /// The start of a frame.
    unparsed: Vec<u8>,
    /// The start of a message.
    fragments: Vec<u8>,
}

pub struct Sockets {
    pub traffic: Traffic,
    epoll: OwnedFd,
    ready: Vec<epoll::Event>,
    connections: Vec<Connection>,
    /// Those with something unsent.
    blocked: Vec<usize>,
    scratch: Vec<u8>,
    spare_fragments: Vec<u8>,
    inflater: Inflater,
}

fn broken(cause: impl Into<io::Error>) -> Error {
    Error::Foreign(format!("a connection to the peer failed: {}", cause.into()))
}

impl Sockets {
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            traffic: Traffic::default(),
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC).map_err(broken)?,
            ready: Vec::with_capacity(READY_MAX),
            connections: Vec::new(),
            blocked: Vec::new(),
            scratch: vec![0; READ_BYTES],
            spare_fragments: Vec::new(),
            inflater: Inflater::default(),
        })
    }

    /// Connects a new guest, and returns its number. Its messages wait until it is accepted.
    pub fn dial(&mut self, endpoint: &Endpoint) -> Result<usize, Error> {
        let (Endpoint { address, database, compression }, at) = (endpoint, self.connections.len());
        let request = format!(
            "GET /v1/database/{database}/subscribe?confirmed=true&compression={compression} HTTP/1.1\r\n\
             Host: {address}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
             Sec-WebSocket-Protocol: {}\r\n\r\n",
            protocol::NAME
        );
        let connect = || {
            let mut stream = TcpStream::connect_timeout(address, CONNECT_TIMEOUT)?;
            stream.set_nodelay(true)?;
            stream.write_all(request.as_bytes())?;
            stream.set_nonblocking(true)?;
            let data = epoll::EventData::new_u64(at as u64);
            epoll::add(&self.epoll, &stream, data, epoll::EventFlags::IN)?;
            io::Result::Ok(stream)
        };
        let stream = connect().map_err(broken)?;
        let (is_upgraded, queued, unsent, unparsed, fragments) = Default::default();
        self.connections.push(Connection {
            stream,
            is_upgraded,
            queued,
            unsent,
            unparsed,
            fragments,
        });
        Ok(at)
    }

    /// Where to append a client's messages.
    pub fn queue(&mut self, at: usize) -> &mut Vec<u8> {
        &mut self.connections[at].queued
    }

    /// Sends what a client has queued.
    pub fn send(&mut self, at: usize) -> Result<(), Error> {
        let connection = &mut self.connections[at];
        if connection.is_upgraded && !connection.queued.is_empty() {
            put_frame(&mut connection.unsent, BINARY, &connection.queued);
            connection.queued.clear();
        }
        if connection.unsent.is_empty() {
            return Ok(());
        }
        let sent = or_nothing(connection.stream.write(&connection.unsent))?.unwrap_or(0);
        self.traffic.bytes_sent += sent as u64;
        connection.unsent.drain(..sent);
        if !connection.unsent.is_empty() && !self.blocked.contains(&at) {
            self.blocked.push(at);
        }
        Ok(())
    }

    /// Waits up to `wait`, and gives `hear` each payload with its client's number and queue. What
    /// it queues is sent at once. Returns the number of sockets that had something.
    pub fn poll(
        &mut self,
        wait: Duration,
        mut hear: impl FnMut(usize, &[u8], &mut Vec<u8>) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        std::mem::take(&mut self.blocked).into_iter().try_for_each(|at| self.send(at))?;
        self.ready.clear();
        let wait = wait.try_into().expect("the wait is short");
        let waited = epoll::wait(&self.epoll, spare_capacity(&mut self.ready), Some(&wait));
        or_nothing(waited.map_err(Into::into))?;
        for place in 0..self.ready.len() {
            let at = { self.ready[place].data }.u64() as usize;
            self.receive(at, |payload, queue| hear(at, payload, queue))?;
            self.send(at)?;
        }
        Ok(self.ready.len())
    }

    fn receive(
        &mut self,
        at: usize,
        mut hear: impl FnMut(&[u8], &mut Vec<u8>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Connection { stream, is_upgraded, queued, unsent, unparsed, fragments } =
            &mut self.connections[at];
        let fresh = match or_nothing(stream.read(&mut self.scratch))? {
            Some(0) => return Err(broken(ErrorKind::UnexpectedEof)),
            Some(len) => &self.scratch[..len],
            None => return Ok(()),
        };
        self.traffic.bytes_received += fresh.len() as u64;
        let mut joined = std::mem::take(unparsed);
        let mut rest = fresh;
        if !joined.is_empty() {
            joined.extend_from_slice(fresh);
            rest = &joined;
        }
        *is_upgraded = *is_upgraded || take_upgrade(&mut rest)?;
        if fragments.is_empty() {
            *fragments = std::mem::take(&mut self.spare_fragments);
        }
        while *is_upgraded && let Some((first, body)) = take_frame(&mut rest) {
            match first & 0x0f {
                PING => put_frame(unsent, PONG, body),
                PONG => {}
                CLOSE => {
                    let reason = String::from_utf8_lossy(body.get(2..).unwrap_or_default());
                    return Err(Error::Foreign(format!(
                        "the peer closed a connection: {reason:?}"
                    )));
                }
                _ if first & FINAL == 0 => fragments.extend_from_slice(body),
                _ if fragments.is_empty() => hear(self.inflater.payload(body)?, queued)?,
                _ => {
                    fragments.extend_from_slice(body);
                    hear(self.inflater.payload(fragments)?, queued)?;
                    fragments.clear();
                }
            }
        }
        if fragments.is_empty() {
            self.spare_fragments = std::mem::take(fragments);
        }
        // A long frame stays where it is while the rest of it comes.
        *unparsed = if rest.len() == joined.len() && rest.len() > fresh.len() {
            joined
        } else {
            rest.to_vec()
        };
        Ok(())
    }
}

fn or_nothing(result: io::Result<usize>) -> Result<Option<usize>, Error> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        other => other.map(Some).map_err(broken),
    }
}

/// Takes the head of the HTTP answer off `bytes`, if all of it is there.
fn take_upgrade(bytes: &mut &[u8]) -> Result<bool, Error> {
    let Some(end) = bytes.windows(4).position(|four| four == b"\r\n\r\n") else { return Ok(false) };
    if !bytes.starts_with(b"HTTP/1.1 101") {
        return Err(unreadable(&format!("{:?}", String::from_utf8_lossy(bytes))));
    }
    *bytes = &bytes[end + 4..];
    Ok(true)
}

/// Takes a server's frame off `bytes`, if all of it is there. Returns its first byte and its body.
fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&[first, short_len], mut rest) = bytes.split_first_chunk()?;
    let len = match short_len {
        126 => u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?).into(),
        127 => u64::from_be_bytes(rest.split_off(..8)?.try_into().ok()?) as usize,
        len => len.into(),
    };
    let body = rest.split_off(..len)?;
    *bytes = rest;
    Some((first, body))
}

/// The mask is zero, which leaves the body as it is. Masks guard proxies, and loopback has none.
fn put_frame(out: &mut Vec<u8>, kind: u8, body: &[u8]) {
    const MASKED: u8 = 0x80;
    out.push(FINAL | kind);
    match body.len() {
        len @ ..126 => out.push(MASKED | len as u8),
        len @ ..65_536 => out.extend([MASKED | 126].into_iter().chain((len as u16).to_be_bytes())),
        len => out.extend([MASKED | 127].into_iter().chain((len as u64).to_be_bytes())),
    }
    out.extend([0; 4]);
    out.extend_from_slice(body);
}
