//! The Linux calls that the standard library lacks: epoll, eventfd and batched UDP.
//!
//! All of the transports' `unsafe` is here. No pointer outlives the call that it was made for.

use std::{
    fs::File,
    io,
    mem::{size_of, zeroed},
    net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6},
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
    ptr,
    time::Duration,
};

use libc::c_int;
use socket2::{SockAddr, Socket};

use super::{
    datagram::Run,
    limits::{RECEIVE_BATCH_MESSAGES, RECEIVE_MESSAGE_BYTES, SEND_BATCH_MESSAGES},
};

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(super) fn eventfd() -> io::Result<File> {
    // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it returns.
    unsafe {
        Ok(File::from_raw_fd(check(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK))?))
    }
}

/// Lets the process open as many files as its hard limit allows, and returns how many that is.
pub fn raise_open_files_limit() -> io::Result<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    check(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) })?;
    let raised = libc::rlimit { rlim_cur: limit.rlim_max, ..limit };
    // SAFETY: `raised` outlives the call.
    let is_raised = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0;
    Ok(if is_raised { raised.rlim_cur } else { limit.rlim_cur })
}

pub(super) fn set_option(
    socket: &Socket,
    level: c_int,
    name: c_int,
    value: c_int,
) -> io::Result<()> {
    let (value, length) = ((&raw const value).cast(), size_of::<c_int>() as _);
    // SAFETY: the pointer and the length describe the argument, which outlives the call.
    check(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, length) }).map(drop)
}

/// Makes a `SO_REUSEPORT` group choose a socket by the first byte of the connection's name,
/// modulo `shards`. That byte is at offset 6 under a QUIC long header, and otherwise at offset 1.
pub(super) fn steer_by_connection(socket: &Socket, shards: u32) -> io::Result<()> {
    use libc::{BPF_A, BPF_ABS, BPF_ALU, BPF_B, BPF_JMP, BPF_JSET, BPF_LD, BPF_MOD, BPF_RET};
    let step = |code: u32, k, jt| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut steps = [
        step(BPF_LD | BPF_B | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JSET, 0x80, 2),
        step(BPF_LD | BPF_B | BPF_ABS, 1, 0),
        step(BPF_JMP | libc::BPF_JA, 1, 0),
        step(BPF_LD | BPF_B | BPF_ABS, 6, 0),
        step(BPF_ALU | BPF_MOD, shards, 0),
        step(BPF_RET | BPF_A, 0, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (value, length) = ((&raw const program).cast(), size_of::<libc::sock_fprog>() as _);
    let (fd, name) = (socket.as_raw_fd(), libc::SO_ATTACH_REUSEPORT_CBPF);
    // SAFETY: `program` and `steps` outlive the call, and the kernel copies both.
    check(unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, name, value, length) }).map(drop)
}

/// Returns whether the socket had room within `timeout`.
pub(super) fn wait_writable(socket: &Socket, timeout: Duration) -> bool {
    let mut watch = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, as the count says.
    unsafe { libc::poll(&mut watch, 1, timeout.as_millis() as c_int) > 0 }
}

pub(super) struct Epoll {
    fd: OwnedFd,
    /// Whether the kernel has `epoll_pwait2`, which takes timeouts below a millisecond.
    precise: bool,
}

impl AsRawFd for Epoll {
    fn as_raw_fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }
}

impl Epoll {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it returns.
        let fd = unsafe { OwnedFd::from_raw_fd(check(libc::epoll_create1(libc::EPOLL_CLOEXEC))?) };
        Ok(Self { fd, precise: true })
    }

    pub fn add(&self, source: &impl AsRawFd, events: c_int, token: u64) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_ADD, source, events, token)
    }

    pub fn control(
        &self,
        operation: c_int,
        source: &impl AsRawFd,
        events: c_int,
        token: u64,
    ) -> io::Result<()> {
        let mut event = libc::epoll_event { events: events as u32, u64: token };
        let (epoll, source) = (self.fd.as_raw_fd(), source.as_raw_fd());
        // SAFETY: `event` outlives the call.
        check(unsafe { libc::epoll_ctl(epoll, operation, source, &mut event) }).map(drop)
    }

    /// Replaces `tokens` with those of up to `MOST` ready sources. A signal ends the wait early.
    pub fn wait<const MOST: usize>(
        &mut self,
        timeout: Duration,
        tokens: &mut Vec<u64>,
    ) -> io::Result<()> {
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; MOST];
        let (fd, list, room) = (self.fd.as_raw_fd(), events.as_mut_ptr(), events.len() as c_int);
        let timeout = timeout.min(Duration::from_secs(3_600));
        let result = if self.precise {
            let time = [timeout.as_secs() as i64, timeout.subsec_nanos().into()];
            let no_mask = ptr::null::<libc::sigset_t>();
            // SAFETY: `list` has `room` entries, and `time` has the layout of a kernel timespec.
            unsafe {
                libc::syscall(libc::SYS_epoll_pwait2, fd, list, room, &time, no_mask, 0usize) as _
            }
        } else {
            let millis = timeout.as_nanos().div_ceil(1_000_000) as c_int;
            // SAFETY: `list` has `room` entries.
            unsafe { libc::epoll_wait(fd, list, room, millis) }
        };
        tokens.clear();
        match check(result) {
            Ok(count) => tokens.extend(events[..count as usize].iter().map(|event| event.u64)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) if self.precise => self.precise = false,
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Room for a packet-info and a segment-size control message, aligned as they need.
type Control = [u64; 10];

/// Sends the first of `runs`, up to a batch, and returns how many. An error is about the first.
pub(super) fn send_batch(socket: &Socket, bytes: &[u8], runs: &[Run]) -> io::Result<usize> {
    struct Parts {
        address: SockAddr,
        data: libc::iovec,
        control: Control,
    }
    let mut parts: Vec<Parts> = (runs.iter().take(SEND_BATCH_MESSAGES))
        .map(|run| {
            let data = &bytes[run.range.clone()];
            let data =
                libc::iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
            Parts { address: run.path.peer.into(), data, control: Control::default() }
        })
        .collect();
    let mut headers = Vec::with_capacity(parts.len());
    for (parts, run) in parts.iter_mut().zip(runs) {
        // SAFETY: all zeroes is a valid `mmsghdr`: null pointers and empty lengths.
        let mut header: libc::mmsghdr = unsafe { zeroed() };
        header.msg_hdr.msg_name = parts.address.as_ptr().cast_mut().cast();
        header.msg_hdr.msg_namelen = parts.address.len();
        header.msg_hdr.msg_iov = &mut parts.data;
        header.msg_hdr.msg_iovlen = 1;
        header.msg_hdr.msg_controllen = write_controls(&mut parts.control, run) as _;
        header.msg_hdr.msg_control = parts.control.as_mut_ptr().cast();
        headers.push(header);
    }
    let (list, count) = (headers.as_mut_ptr(), headers.len() as _);
    // SAFETY: each header points into `parts` and `bytes`, which stay in place during the call.
    check(unsafe { libc::sendmmsg(socket.as_raw_fd(), list, count, 0) }).map(|sent| sent as usize)
}

/// Returns the bytes used.
fn write_controls(control: &mut Control, run: &Run) -> usize {
    let mut used = 0;
    if run.range.len() > run.segment_bytes {
        let size = run.segment_bytes as u16;
        used = write_control(control, used, (libc::SOL_UDP, libc::UDP_SEGMENT), size);
    }
    match run.path.local_ip {
        None => used,
        Some(IpAddr::V4(ip)) => {
            let ip = libc::in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
            let info = libc::in_pktinfo { ipi_ifindex: 0, ipi_spec_dst: ip, ipi_addr: ip };
            write_control(control, used, (libc::IPPROTO_IP, libc::IP_PKTINFO), info)
        }
        Some(IpAddr::V6(ip)) => {
            let ipi6_addr = libc::in6_addr { s6_addr: ip.octets() };
            let info = libc::in6_pktinfo { ipi6_addr, ipi6_ifindex: 0 };
            write_control(control, used, (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO), info)
        }
    }
}

fn write_control<T>(control: &mut Control, at: usize, kind: (c_int, c_int), value: T) -> usize {
    // SAFETY: `at` is zero or an earlier result, so it is aligned for a header, and the assertion
    // keeps the header and its value inside `control`.
    unsafe {
        let end = at + libc::CMSG_SPACE(size_of::<T>() as u32) as usize;
        assert!(end <= size_of::<Control>());
        let header = control.as_mut_ptr().byte_add(at).cast::<libc::cmsghdr>();
        ((*header).cmsg_level, (*header).cmsg_type) = kind;
        (*header).cmsg_len = libc::CMSG_LEN(size_of::<T>() as u32) as _;
        libc::CMSG_DATA(header).cast::<T>().write_unaligned(value);
        end
    }
}

/// Datagrams from one peer, laid end to end. All but the last are `segment_bytes` long.
pub(super) struct Arrival {
    pub peer: SocketAddr,
    pub local_ip: Option<IpAddr>,
    pub segment_bytes: usize,
    length: usize,
}

/// The messages of the last receive call.
pub(super) struct Inbox {
    bytes: Vec<u8>,
    arrivals: Vec<Arrival>,
}

impl Inbox {
    /// Not a power of two, so that the messages of a batch fall into different cache sets.
    const STRIDE_BYTES: usize = RECEIVE_MESSAGE_BYTES + 1_536;

    pub fn new() -> Self {
        Self { bytes: vec![0; RECEIVE_BATCH_MESSAGES * Self::STRIDE_BYTES], arrivals: Vec::new() }
    }

    pub fn arrivals(&self) -> impl Iterator<Item = (&Arrival, &[u8])> {
        let buffers = self.bytes.chunks(Self::STRIDE_BYTES);
        self.arrivals
            .iter()
            .zip(buffers)
            .map(|(arrival, bytes)| (arrival, &bytes[..arrival.length]))
    }

    /// Reads up to a batch from an IPv4 or IPv6 socket, and returns how many messages came.
    pub fn receive(&mut self, socket: &Socket) -> io::Result<usize> {
        const BATCH: usize = RECEIVE_BATCH_MESSAGES;
        type Parts = (libc::sockaddr_in6, libc::iovec, Control);
        self.arrivals.clear();
        // SAFETY: these are C structs of integers and pointers, for which all zeroes is valid.
        let (mut headers, mut parts): ([libc::mmsghdr; BATCH], [Parts; BATCH]) =
            unsafe { zeroed() };
        let buffers = self.bytes.chunks_mut(Self::STRIDE_BYTES);
        for ((header, parts), buffer) in headers.iter_mut().zip(&mut parts).zip(buffers) {
            parts.1 = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
            header.msg_hdr.msg_name = (&raw mut parts.0).cast();
            header.msg_hdr.msg_namelen = size_of::<libc::sockaddr_in6>() as _;
            header.msg_hdr.msg_iov = &mut parts.1;
            header.msg_hdr.msg_iovlen = 1;
            header.msg_hdr.msg_control = parts.2.as_mut_ptr().cast();
            header.msg_hdr.msg_controllen = size_of::<Control>() as _;
        }
        let (fd, list) = (socket.as_raw_fd(), headers.as_mut_ptr());
        // SAFETY: each header points to buffers of the stated lengths, which outlive the call.
        let count = check(unsafe { libc::recvmmsg(fd, list, BATCH as _, 0, ptr::null_mut()) })?;
        for (header, parts) in headers.iter().zip(&parts).take(count as usize) {
            let length = header.msg_len as usize;
            let peer = read_address(&parts.0);
            let mut arrival = Arrival { peer, local_ip: None, segment_bytes: length, length };
            // SAFETY: the kernel has just filled the header, and `parts` is still in place.
            unsafe { read_controls(&header.msg_hdr, &mut arrival) };
            arrival.segment_bytes = arrival.segment_bytes.max(1);
            self.arrivals.push(arrival);
        }
        Ok(self.arrivals.len())
    }
}

fn read_address(name: &libc::sockaddr_in6) -> SocketAddr {
    let port = u16::from_be(name.sin6_port);
    if c_int::from(name.sin6_family) == libc::AF_INET {
        // A `sockaddr_in` keeps its address where a `sockaddr_in6` keeps its flow label.
        (Ipv4Addr::from(name.sin6_flowinfo.to_ne_bytes()), port).into()
    } else {
        SocketAddrV6::new(name.sin6_addr.s6_addr.into(), port, 0, name.sin6_scope_id).into()
    }
}

/// # Safety
///
/// The control buffer of `header` must be alive and as the kernel left it.
unsafe fn read_controls(header: &libc::msghdr, arrival: &mut Arrival) {
    // SAFETY: the macros stay inside the buffer, and each kind of message holds the type read.
    // `Control` has room for all that the sockets ask for, so none is cut short.
    unsafe {
        let mut control = libc::CMSG_FIRSTHDR(header);
        while !control.is_null() {
            let data = libc::CMSG_DATA(control);
            match ((*control).cmsg_level, (*control).cmsg_type) {
                (libc::SOL_UDP, libc::UDP_GRO) => {
                    arrival.segment_bytes = data.cast::<c_int>().read_unaligned() as usize;
                }
                (libc::IPPROTO_IP, libc::IP_PKTINFO) => {
                    let info = data.cast::<libc::in_pktinfo>().read_unaligned();
                    arrival.local_ip = Some(info.ipi_spec_dst.s_addr.to_ne_bytes().into());
                }
                (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
                    let info = data.cast::<libc::in6_pktinfo>().read_unaligned();
                    arrival.local_ip = Some(info.ipi6_addr.s6_addr.into());
                }
                _ => {}
            }
            control = libc::CMSG_NXTHDR(header, control);
        }
    }
}
