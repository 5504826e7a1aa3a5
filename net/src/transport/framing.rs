//! Cuts a connection's byte stream into reliable messages and a final goodbye.
//!
//! A frame is a LEB128 header, `length << 1 | is_goodbye`, and then its bytes. The reader checks a
//! length before it keeps anything, and holds only bytes that have really arrived.

use super::limits::{IDLE_BUFFER_BYTES_MAX, REASON_BYTES_MAX};

/// Five header bytes describe 16 GiB, more than any limit.
const HEADER_BITS_MAX: u32 = 35;

/// Framed bytes that the protocol has not taken yet.
#[derive(Default)]
pub(super) struct SendQueue {
    bytes: Vec<u8>,
    taken: usize,
}

impl SendQueue {
    pub fn push_message(&mut self, bytes: &[u8]) {
        self.push(bytes, false);
    }

    pub fn push_goodbye(&mut self, reason: &str) {
        self.push(reason.as_bytes(), true);
    }

    fn push(&mut self, bytes: &[u8], goodbye: bool) {
        self.bytes.reserve(bytes.len() + 5);
        let mut header = (bytes.len() as u64) << 1 | u64::from(goodbye);
        while header >= 0x80 {
            self.bytes.push(header as u8 | 0x80);
            header >>= 7;
        }
        self.bytes.push(header as u8);
        self.bytes.extend_from_slice(bytes);
    }

    /// For a protocol with frames of its own to append them to.
    pub fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub fn waiting(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    pub fn advance(&mut self, count: usize) {
        self.taken += count;
        if self.taken == self.bytes.len() {
            empty(&mut self.bytes);
            self.taken = 0;
        } else if self.taken > self.bytes.len() / 2 {
            self.bytes.drain(..self.taken);
            self.taken = 0;
        }
    }
}

/// Finds frames in stream bytes, however those were split.
#[derive(Default)]
pub(super) struct FrameReader {
    header: u64,
    header_bits: u32,
    in_body: bool,
    partial: Vec<u8>,
}

impl FrameReader {
    /// Calls `on_message` for each message that `input` completes. An error is the reason to end
    /// the connection: the peer's goodbye, or what it did wrong.
    pub fn read(
        &mut self,
        mut input: &[u8],
        message_bytes_max: usize,
        mut on_message: impl FnMut(&[u8]),
    ) -> Result<(), String> {
        loop {
            while !self.in_body {
                let Some(&byte) = input.split_off_first() else { return Ok(()) };
                self.read_header_byte(byte, message_bytes_max)?;
            }
            let missing = (self.header >> 1) as usize - self.partial.len();
            let Some(mut body) = input.split_off(..missing) else {
                self.partial.extend_from_slice(input);
                return Ok(());
            };
            if !self.partial.is_empty() {
                self.partial.extend_from_slice(body);
                body = &self.partial;
            }
            if self.header & 1 == 1 {
                return Err(decode_reason(body));
            }
            on_message(body);
            empty(&mut self.partial);
            (self.header, self.header_bits, self.in_body) = (0, 0, false);
        }
    }

    fn read_header_byte(&mut self, byte: u8, message_bytes_max: usize) -> Result<(), String> {
        self.header |= u64::from(byte & 0x7f) << self.header_bits;
        self.header_bits += 7;
        self.in_body = byte < 0x80;
        let length = self.header >> 1;
        if !self.in_body {
            if self.header_bits >= HEADER_BITS_MAX {
                return Err("malformed frame: its header is too long".into());
            }
        } else if self.header & 1 == 1 {
            if length > REASON_BYTES_MAX as u64 {
                return Err("malformed frame: its close reason is too long".into());
            }
        } else if length > message_bytes_max as u64 {
            return Err(over_limit(length, message_bytes_max));
        }
        Ok(())
    }
}

/// Makes a reason short enough to send.
pub(super) fn clip_reason(reason: &str) -> &str {
    &reason[..reason.floor_char_boundary(REASON_BYTES_MAX)]
}

/// Makes a peer's reason safe to log or print.
pub(super) fn decode_reason(bytes: &[u8]) -> String {
    clip_reason(&String::from_utf8_lossy(bytes)).replace(char::is_control, " ")
}

pub(super) fn over_limit(length: u64, bytes_max: usize) -> String {
    format!("a message of {length} bytes is over the limit of {bytes_max}")
}

pub(super) fn empty(buffer: &mut Vec<u8>) {
    if buffer.capacity() > IDLE_BUFFER_BYTES_MAX {
        *buffer = Vec::new();
    } else {
        buffer.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_every_split() {
        let messages = [0, 1, 63, 64, 300, 0].map(|length| vec![length as u8; length]);
        let mut queue = SendQueue::default();
        messages.iter().for_each(|message| queue.push_message(message));
        queue.push_goodbye("so\nlong");
        for piece_bytes in 1..=queue.waiting().len() {
            let (mut reader, mut found) = (FrameReader::default(), Vec::new());
            let end = queue
                .waiting()
                .chunks(piece_bytes)
                .try_for_each(|piece| reader.read(piece, 300, |bytes| found.push(bytes.to_vec())));
            assert_eq!(found, messages);
            assert_eq!(end, Err("so long".into()));
        }
    }

    #[test]
    fn bad_headers_are_refused_before_any_body() {
        let refusal = |input: &[u8]| {
            FrameReader::default().read(input, 100, |_| panic!("no message")).unwrap_err()
        };
        assert!(refusal(&[0x80; 5]).contains("header is too long"));
        assert!(refusal(&[0xff, 0x7f]).contains("reason is too long"));
        assert!(refusal(&[0xca, 0x01]).contains("101 bytes is over the limit of 100"));
    }
}
