//! Opens UDP sockets and moves batches of datagrams through them.
//!
//! A datagram that the kernel refuses counts as lost: one unreachable peer never fails a node.

use std::{io, net::SocketAddr, sync::Arc};

use socket2::{Domain, Socket, Type};

use super::{
    Error, Transport,
    datagram::Run,
    limits::{SEND_WAIT, SOCKET_BUFFER_BYTES},
    syscall::{self, Inbox, set_option},
};

/// What a node has sent and received. Bytes are UDP or TCP payload; a WebSocket has no datagrams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Datagrams that the kernel took.
    pub datagrams_sent: u64,
    /// Datagrams that the kernel gave.
    pub datagrams_received: u64,
    /// The bytes sent.
    pub bytes_sent: u64,
    /// The bytes received.
    pub bytes_received: u64,
    /// System calls that sent.
    pub send_calls: u64,
    /// System calls that received.
    pub receive_calls: u64,
}

pub(super) struct UdpSocket {
    /// Every shard keeps the whole group open, since closing one socket would renumber the rest.
    group: Arc<[Socket]>,
    shard: usize,
    pub addr: SocketAddr,
    pub transport: Transport,
    /// Whether the kernel takes a run of datagrams as one message (GSO).
    segments: bool,
}

impl UdpSocket {
    /// Binds `shards` sockets to one address that nobody else holds.
    pub fn bind(transport: Transport, addr: SocketAddr, shards: usize) -> Result<Vec<Self>, Error> {
        let (addr, group) =
            bind_group(addr, shards).map_err(|cause| Error::Bind { addr, cause })?;
        let segments = set_option(&group[0], libc::SOL_UDP, libc::UDP_SEGMENT, 0).is_ok();
        let shard = |shard| Self { group: group.clone(), shard, addr, transport, segments };
        Ok((0..shards).map(shard).collect())
    }

    pub fn socket(&self) -> &Socket {
        &self.group[self.shard]
    }

    pub fn send(&mut self, bytes: &[u8], mut runs: &[Run], traffic: &mut Traffic) {
        if !self.segments && runs.iter().any(|run| run.range.len() > run.segment_bytes) {
            return self.send(bytes, &split(runs), traffic);
        }
        let mut waited = false;
        while let Some(first) = runs.first() {
            traffic.send_calls += 1;
            match syscall::send_batch(self.socket(), bytes, runs) {
                Ok(count) => {
                    for run in &runs[..count] {
                        traffic.datagrams_sent +=
                            run.range.len().div_ceil(run.segment_bytes) as u64;
                        traffic.bytes_sent += run.range.len() as u64;
                    }
                    runs = &runs[count..];
                }
                Err(error) => match error.raw_os_error() {
                    Some(libc::EINTR) => {}
                    Some(libc::EAGAIN) => {
                        if waited || !syscall::wait_writable(self.socket(), SEND_WAIT) {
                            return;
                        }
                        waited = true;
                    }
                    // The device or the route cannot segment. Only EIO says that none can.
                    Some(code @ (libc::EIO | libc::EINVAL | libc::EMSGSIZE))
                        if first.range.len() > first.segment_bytes =>
                    {
                        self.segments &= code != libc::EIO;
                        self.send(bytes, &split(&runs[..1]), traffic);
                        runs = &runs[1..];
                    }
                    _ => runs = &runs[1..],
                },
            }
        }
    }

    /// Fills `inbox`, and returns how many messages it holds.
    pub fn receive(&self, inbox: &mut Inbox, traffic: &mut Traffic) -> io::Result<usize> {
        traffic.receive_calls += 1;
        let count = inbox.receive(self.socket()).or_else(|error| match error.raw_os_error() {
            Some(libc::EAGAIN | libc::EINTR | libc::ENOMEM) => Ok(0),
            _ => Err(error),
        })?;
        for (arrival, bytes) in inbox.arrivals() {
            traffic.datagrams_received += bytes.len().div_ceil(arrival.segment_bytes) as u64;
            traffic.bytes_received += bytes.len() as u64;
        }
        Ok(count)
    }
}

fn split(runs: &[Run]) -> Vec<Run> {
    let singles = runs.iter().flat_map(|run| {
        run.range.clone().step_by(run.segment_bytes).map(|start| Run {
            range: start..run.range.end.min(start + run.segment_bytes),
            ..run.clone()
        })
    });
    singles.collect()
}

fn bind_group(addr: SocketAddr, shards: usize) -> io::Result<(SocketAddr, Arc<[Socket]>)> {
    // The first socket binds before it offers to share, so it fails if anyone holds the port.
    let first = open(addr)?;
    first.bind(&addr.into())?;
    let addr = first.local_addr()?.as_socket().expect("an IP socket has an IP address");
    let mut group = vec![first];
    if shards == 1 {
        // Optional, and wrong for shards: joined datagrams may belong to several connections.
        let _ = set_option(&group[0], libc::SOL_UDP, libc::UDP_GRO, 1);
    } else {
        group[0].set_reuse_port(true)?;
        for _ in 1..shards {
            let socket = open(addr)?;
            socket.set_reuse_port(true)?;
            socket.bind(&addr.into())?;
            group.push(socket);
        }
        // Without this the kernel steers by address, which serves every client that keeps its own.
        let _ = syscall::steer_by_connection(&group[0], shards as u32);
    }
    Ok((addr, group.into()))
}

fn open(addr: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(addr), Type::DGRAM.nonblocking(), None)?;
    socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
    socket.set_send_buffer_size(SOCKET_BUFFER_BYTES)?;
    // MTU probes must be dropped, not fragmented. Where this is refused they merely find too much.
    let _ = set_option(&socket, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::IP_PMTUDISC_PROBE);
    let (level, packet_info) = if addr.is_ipv6() {
        socket.set_only_v6(false)?;
        let level = libc::IPPROTO_IPV6;
        let _ = set_option(&socket, level, libc::IPV6_MTU_DISCOVER, libc::IPV6_PMTUDISC_PROBE);
        (level, libc::IPV6_RECVPKTINFO)
    } else {
        (libc::IPPROTO_IP, libc::IP_PKTINFO)
    };
    if addr.ip().is_unspecified() {
        set_option(&socket, level, packet_info, 1)?;
    }
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::{Outbox, Path, SocketId};

    #[test]
    fn a_run_arrives_as_the_same_datagrams_with_and_without_segmentation() {
        for segments in [true, false] {
            let loopback = "127.0.0.1:0".parse().unwrap();
            let receiver = std::net::UdpSocket::bind(loopback).unwrap();
            receiver.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
            let mut sender = UdpSocket::bind(Transport::Quic, loopback, 1).unwrap().remove(0);
            sender.segments &= segments;
            let peer = receiver.local_addr().unwrap();
            let (mut outbox, mut traffic) = (Outbox::default(), Traffic::default());
            outbox.push_run(Path { socket: SocketId(0), local_ip: None, peer }, b"aaabbbc", 3);
            sender.send(&outbox.bytes, &outbox.runs, &mut traffic);
            for expected in [&b"aaa"[..], b"bbb", b"c"] {
                let mut buffer = [0; 16];
                let length = receiver.recv(&mut buffer).unwrap();
                assert_eq!(&buffer[..length], expected);
            }
            assert_eq!((traffic.datagrams_sent, traffic.bytes_sent), (3, 7));
        }
    }
}
