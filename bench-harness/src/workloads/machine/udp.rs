//! UDP on loopback, on one core, which sends a burst and then receives it. The two are timed apart.
//!
//! On loopback the sender also pays for delivery to the receiver's queue.

use std::io::{ErrorKind, IoSliceMut};
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use serde_json::{Value, json};

use crate::process;

/// As many as the server puts in one segmented send. They fit a socket's default buffer.
const BURST_PACKETS: usize = 40;
const BURSTS_IN_ROUND: usize = 4;
const MESSAGE_BYTES_MAX: usize = 64 << 10;
const ARRIVAL_WAIT: Duration = Duration::from_secs(2);

/// With `is_segmented`, a burst is one send (GSO), and is `null` where the kernel has none.
pub fn measure(bytes: usize, is_segmented: bool, time: Duration) -> Result<Value> {
    let (sender, receiver) = (UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?);
    let sending = UdpSocketState::new((&sender).into())?;
    let receiving = UdpSocketState::new((&receiver).into())?;
    if is_segmented && sending.max_gso_segments() < BURST_PACKETS {
        return Ok(Value::Null);
    }
    let burst = vec![7; bytes * BURST_PACKETS];
    let transmit = Transmit {
        destination: receiver.local_addr()?,
        ecn: None,
        contents: if is_segmented { &burst } else { &burst[..bytes] },
        segment_size: is_segmented.then_some(bytes),
        src_ip: None,
    };
    let mut room = vec![0; MESSAGE_BYTES_MAX * BURST_PACKETS];
    let mut buffers = Vec::from_iter(room.chunks_mut(MESSAGE_BYTES_MAX).map(IoSliceMut::new));
    let mut messages = [RecvMeta::default(); BURST_PACKETS];

    let (deadline, mut quickest) = (Instant::now() + time, [Duration::MAX; 2]);
    while quickest[0] == Duration::MAX || Instant::now() < deadline {
        process::fail_if_interrupted()?;
        let mut round = [Duration::ZERO; 2];
        for _ in 0..BURSTS_IN_ROUND {
            let started = Instant::now();
            for _ in 0..burst.len() / transmit.contents.len() {
                sending.try_send((&sender).into(), &transmit)?;
            }
            let (sent, mut arrived) = (Instant::now(), 0);
            while arrived < burst.len() {
                match receiving.recv((&receiver).into(), &mut buffers, &mut messages) {
                    Ok(count) => arrived += messages[..count].iter().map(|m| m.len).sum::<usize>(),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        ensure!(sent.elapsed() < ARRIVAL_WAIT, "loopback lost a datagram");
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            round = [round[0] + (sent - started), round[1] + sent.elapsed()];
            ensure!(arrived == burst.len(), "more arrived than was sent");
        }
        quickest = [0, 1].map(|side| quickest[side].min(round[side]));
    }
    ensure!(buffers[0][..bytes] == burst[..bytes], "a datagram did not arrive as it was sent");
    let [sent, received] =
        quickest.map(|time| (BURSTS_IN_ROUND * BURST_PACKETS) as f64 / time.as_secs_f64());
    Ok(json!({
        "packet_bytes": bytes,
        "packets_per_s": sent,
        "bytes_per_s": sent * bytes as f64,
        "received_packets_per_s": received,
    }))
}
