//! RCON packets, as the listener reads them and as the more forgiving client does.

use super::{Target, Verdict};
use crate::ops::rcon::{BadPacket, Packet};

/// A stream of packets.
pub const RCON: Target = Target { name: "rcon", decode, seeds };

const BODY_BYTES_MAX: usize = 256;

/// The packets, and how many bytes are left over.
fn read(input: &[u8], piece_bytes: usize) -> Result<(Vec<Packet>, usize), BadPacket> {
    let (mut held, mut packets) = (Vec::new(), Vec::new());
    for piece in input.chunks(piece_bytes) {
        held.extend(piece);
        while let Some(packet) = Packet::take(&mut held, BODY_BYTES_MAX)? {
            // Its two last bytes stay if they are not zeros.
            assert!(packet.body.len() <= BODY_BYTES_MAX + 2);
            packets.push(packet);
        }
    }
    Ok((packets, held.len()))
}

fn decode(input: &[u8]) -> Verdict {
    let mut held = input.to_vec();
    while let Ok(Some(_)) = Packet::take_reply(&mut held, BODY_BYTES_MAX) {}
    Packet::take_stump(&mut held);
    let whole = read(input, usize::MAX);
    assert_eq!(whole, read(input, 3));
    if whole?.1 == 0 { Ok(()) } else { Err("the last packet is cut short".into()) }
}

fn seeds() -> Vec<Vec<u8>> {
    let packets = [
        Packet::new(1, Packet::LOGIN, "secret"),
        Packet::new(2, Packet::COMMAND, "players"),
        Packet::new(3, Packet::RESPONSE, ""),
        Packet::new(0, Packet::RESPONSE, "Zoë"),
    ];
    let encoded = packets.map(|packet| packet.encode());
    encoded.iter().cloned().chain([encoded.concat()]).collect()
}
