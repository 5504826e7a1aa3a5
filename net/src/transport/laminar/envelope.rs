//! The bytes of a laminar datagram: a kind, a session number and a body.
//!
//! Parsing allocates nothing. It admits only laminar's plain packets, so no peer can reach the
//! crate's fragment and ordering buffers, which have no bound.

use crate::transport::limits::LAMINAR_DATAGRAM_BYTES_MAX;

/// The version of these layouts and of the framing inside them.
pub(super) const VERSION: u8 = 1;

pub(super) type Cookie = [u8; 16];

const HELLO: u8 = 1;
const CHALLENGE: u8 = 2;
const DATA: u8 = 3;
const CLOSE: u8 = 4;
const REFUSAL: u8 = 5;

/// Why a server turned a hello down. One byte, so the answer is smaller than the question.
pub(super) const REFUSED_FULL: u8 = 1;
pub(super) const REFUSED_VERSION: u8 = 2;

pub(super) enum Body<'a> {
    Hello { version: u8, cookie: Cookie },
    Challenge { cookie: Cookie },
    Data { serial: u32, packets: &'a [u8] },
    Close { reason: &'a [u8] },
    Refusal { code: u8 },
}

pub(super) fn parse(datagram: &[u8]) -> Option<(u64, Body<'_>)> {
    if datagram.len() > LAMINAR_DATAGRAM_BYTES_MAX {
        return None;
    }
    let (&kind, rest) = datagram.split_first()?;
    let (session, rest) = rest.split_first_chunk()?;
    let body = match kind {
        HELLO => {
            let (&version, rest) = rest.split_first()?;
            Body::Hello { version, cookie: *rest.first_chunk()? }
        }
        CHALLENGE => Body::Challenge { cookie: rest.try_into().ok()? },
        DATA => {
            let (serial, packets) = rest.split_first_chunk()?;
            Body::Data { serial: u32::from_le_bytes(*serial), packets }
        }
        CLOSE => Body::Close { reason: rest },
        REFUSAL => Body::Refusal { code: *rest.first()? },
        _ => return None,
    };
    Some((u64::from_le_bytes(*session), body))
}

/// Replaces the contents of `out` with one datagram.
pub(super) fn write(out: &mut Vec<u8>, session: u64, body: Body<'_>) {
    let mut put = |kind: u8, first: &[u8], second: &[u8]| {
        out.clear();
        for part in [&[kind][..], &session.to_le_bytes(), first, second] {
            out.extend_from_slice(part);
        }
    };
    match body {
        Body::Hello { version, cookie } => put(HELLO, &[version], &cookie),
        Body::Challenge { cookie } => put(CHALLENGE, &cookie, &[]),
        Body::Data { serial, packets } => put(DATA, &serial.to_le_bytes(), packets),
        Body::Close { reason } => put(CLOSE, reason, &[]),
        Body::Refusal { code } => put(REFUSAL, &[code], &[]),
    }
}

/// Whether a data datagram has room for `packet`.
pub(super) fn fits(datagram: &[u8], packet: &[u8]) -> bool {
    datagram.len() + 2 + packet.len() <= LAMINAR_DATAGRAM_BYTES_MAX
}

pub(super) fn append_packet(datagram: &mut Vec<u8>, packet: &[u8]) {
    assert!(fits(datagram, packet));
    datagram.extend_from_slice(&(packet.len() as u16).to_le_bytes());
    datagram.extend_from_slice(packet);
}

/// Takes the next laminar packet off a data body, or returns `None` if it is malformed.
pub(super) fn take_packet<'a>(packets: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = packets.split_first_chunk()?;
    let (packet, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    *packets = rest;
    // After laminar's two version bytes: the packet type, the delivery and the ordering.
    matches!(packet, [_, _, 0, 0 | 1, 0, ..]).then_some(packet)
}
