//! A non-blocking TCP socket, with or without TLS, and its place in an epoll set.

use std::{
    io::{self, BufRead, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
};

use socket2::{Domain, SockRef, Socket, Type};

use crate::transport::{
    Traffic,
    limits::WEBSOCKET_UNSENT_BYTES_MAX,
    syscall::{self, Epoll},
};

pub(super) struct Stream {
    tcp: TcpStream,
    tls: Option<Box<rustls::Connection>>,
    /// Whether the kernel took less than the last write offered.
    pub is_blocked: bool,
    /// The events that epoll reports.
    watched: libc::c_int,
}

impl Stream {
    pub fn new(tcp: TcpStream, tls: Option<Box<rustls::Connection>>) -> io::Result<Self> {
        tcp.set_nonblocking(true)?;
        tcp.set_nodelay(true)?;
        // Without it the kernel hides megabytes of stale updates. That is slower, but still right.
        let _ = SockRef::from(&tcp).set_tcp_notsent_lowat(WEBSOCKET_UNSENT_BYTES_MAX);
        Ok(Self { tcp, tls, is_blocked: false, watched: 0 })
    }

    /// Writes block until the server has answered, and fail if it has not.
    pub fn dial(addr: SocketAddr, tls: Option<Box<rustls::Connection>>) -> io::Result<Self> {
        let open = || Socket::new(Domain::for_address(addr), Type::STREAM.nonblocking(), None);
        let socket = open().or_else(|error| match error.raw_os_error() {
            Some(libc::EMFILE) => syscall::raise_open_files_limit().and_then(|_| open()),
            _ => Err(error),
        })?;
        match socket.connect(&addr.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
            _ => Self::new(socket.into(), tls),
        }
    }

    /// A socket that waits for nothing leaves the set, which would otherwise report its errors.
    pub fn watch(&mut self, epoll: &Epoll, token: u64, wants_input: bool) -> io::Result<()> {
        let wanted = if wants_input { libc::EPOLLIN } else { 0 }
            | if self.is_blocked { libc::EPOLLOUT } else { 0 };
        let operation = match (std::mem::replace(&mut self.watched, wanted), wanted) {
            (watched, _) if watched == wanted => return Ok(()),
            (0, _) => libc::EPOLL_CTL_ADD,
            (_, 0) => libc::EPOLL_CTL_DEL,
            _ => libc::EPOLL_CTL_MOD,
        };
        epoll.control(operation, &self.tcp, wanted, token)
    }

    /// Reads the socket once, and returns how many bytes came. The peer's end is an error.
    pub fn read(
        &mut self,
        scratch: &mut [u8],
        traffic: &mut Traffic,
        on_bytes: &mut dyn FnMut(&[u8]),
    ) -> io::Result<usize> {
        traffic.receive_calls += 1;
        let count = match self.tcp.read(scratch) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            result => or_nothing(result)?,
        };
        traffic.bytes_received += count as u64;
        self.decrypt(&scratch[..count], on_bytes).map(|()| count)
    }

    /// Hands over the plain text of `input`, after any that TLS already holds.
    pub fn decrypt(&mut self, mut input: &[u8], on_bytes: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let Some(tls) = &mut self.tls else {
            on_bytes(input);
            return Ok(());
        };
        loop {
            let state = tls.process_new_packets().map_err(io::Error::other)?;
            let mut reader = tls.reader();
            while let Ok(bytes @ [_, ..]) = reader.fill_buf() {
                let count = bytes.len();
                on_bytes(bytes);
                reader.consume(count);
            }
            if state.peer_has_closed() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if input.is_empty() {
                return Ok(());
            }
            tls.read_tls(&mut input)?;
        }
    }

    /// Returns how much of `bytes` was taken. With none, it sends what TLS still holds.
    pub fn write(&mut self, bytes: &[u8], traffic: &mut Traffic) -> io::Result<usize> {
        let mut counted = |result| {
            traffic.send_calls += 1;
            or_nothing(result).inspect(|count| traffic.bytes_sent += *count as u64)
        };
        let Some(tls) = &mut self.tls else {
            let count = if bytes.is_empty() { 0 } else { counted(self.tcp.write(bytes))? };
            self.is_blocked = count < bytes.len();
            return Ok(count);
        };
        let mut taken = 0;
        loop {
            while tls.wants_write() {
                if counted(tls.write_tls(&mut Quiet(&self.tcp)))? == 0 {
                    self.is_blocked = true;
                    return Ok(taken);
                }
            }
            self.is_blocked = false;
            match if taken < bytes.len() { tls.writer().write(&bytes[taken..])? } else { 0 } {
                0 => return Ok(taken),
                count => taken += count,
            }
        }
    }

    /// Ends this direction. The other stays open, as closing on unread input would send a reset,
    /// which can overtake the goodbye.
    pub fn finish(&mut self, traffic: &mut Traffic) {
        self.tls.iter_mut().for_each(|tls| tls.send_close_notify());
        let _ = self.write(&[], traffic);
        let _ = self.tcp.shutdown(Shutdown::Write);
        self.is_blocked = false;
    }
}

fn or_nothing(result: io::Result<usize>) -> io::Result<usize> {
    result.or_else(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(0),
        _ => Err(error),
    })
}

/// Vectored writes that raise no SIGPIPE, which would end a game that does not ignore it.
struct Quiet<'a>(&'a TcpStream);

impl Write for Quiet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn write_vectored(&mut self, parts: &[io::IoSlice<'_>]) -> io::Result<usize> {
        SockRef::from(self.0).send_vectored_with_flags(parts, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
