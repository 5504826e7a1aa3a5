//! RCON packets, to and from bytes.
//!
//! A packet is three little-endian `i32` (size, id, type), the body, and two zero bytes. The size
//! counts everything after itself.

const HEAD_BYTES: usize = 12;
const END: [u8; 2] = [0, 0];
/// The size of a packet with no body.
const SIZE_EMPTY: usize = 10;

/// One packet, in either direction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packet {
    /// Chosen by the client and repeated in the answer. A refused login has -1.
    pub id: i32,
    /// One of the constants of this type, if the sender keeps to the protocol.
    pub kind: i32,
    /// Text, though a long response may be split inside a character.
    pub body: Vec<u8>,
}

/// Bytes that are not a packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a packet claims a size of {size} bytes, which is not from {SIZE_EMPTY} to {size_max}")]
pub struct BadPacket {
    size: i32,
    size_max: usize,
}

impl Packet {
    /// From the client: the password.
    pub const LOGIN: i32 = 3;
    /// From the server: whether the password was right.
    pub const LOGIN_REPLY: i32 = 2;
    /// From the client: a command.
    pub const COMMAND: i32 = 2;
    /// From the server: a command's output. From the client: a marker to send back.
    pub const RESPONSE: i32 = 0;

    /// A packet with this body.
    pub fn new(id: i32, kind: i32, body: impl Into<Vec<u8>>) -> Self {
        Self { id, kind, body: body.into() }
    }

    /// Its bytes.
    pub fn encode(&self) -> Vec<u8> {
        let size = i32::try_from(self.body.len() + SIZE_EMPTY).unwrap_or(i32::MAX);
        let head = [size, self.id, self.kind].map(i32::to_le_bytes);
        [head.as_flattened(), &self.body, &END].concat()
    }

    /// Removes the first packet from `input`, or gives `None` if it has not all come. A body over
    /// `body_bytes_max` is refused by its size alone.
    pub fn take(input: &mut Vec<u8>, body_bytes_max: usize) -> Result<Option<Self>, BadPacket> {
        let length = stated_length(input, body_bytes_max)?;
        Ok(length.filter(|&length| length <= input.len()).map(|length| Self::cut(input, length)))
    }

    /// Like [`take`](Self::take), for a server whose size may be too large or too small when the
    /// text is not ASCII, as Palworld's is. Such a packet ends at its two zero bytes.
    pub(crate) fn take_reply(
        input: &mut Vec<u8>,
        body_bytes_max: usize,
    ) -> Result<Option<Self>, BadPacket> {
        let Some(length) = stated_length(input, body_bytes_max)? else { return Ok(None) };
        let body = input.get(HEAD_BYTES..).unwrap_or_default();
        let ends_as_stated = input.get(..length).is_some_and(|packet| packet.ends_with(&END));
        if ends_as_stated || body.is_ascii() || body.len() > body_bytes_max {
            return Self::take(input, body_bytes_max);
        }
        let end = body.windows(END.len()).position(|pair| pair == END);
        Ok(end.map(|end| Self::cut(input, HEAD_BYTES + end + END.len())))
    }

    /// What has come of a packet from Palworld that it cut short, zero bytes and all.
    pub(crate) fn take_stump(input: &mut Vec<u8>) -> Option<Self> {
        is_stump(input).then(|| Self::cut(input, input.len()))
    }

    fn cut(input: &mut Vec<u8>, length: usize) -> Self {
        let mut body = &input[HEAD_BYTES..length];
        // Some senders count or write only one of the zero bytes.
        for _ in END {
            body = body.strip_suffix(&[0]).unwrap_or(body);
        }
        let [id, kind] = [1, 2].map(|index| field(input, index).expect("the head has come"));
        let packet = Self::new(id, kind, body);
        input.drain(..length);
        packet
    }
}

/// Whether `input` starts a packet that may never get to its stated size.
pub(super) fn is_stump(input: &[u8]) -> bool {
    field(input, 1) == Some(0) && input.get(HEAD_BYTES..).is_some_and(|body| !body.is_ascii())
}

fn field(input: &[u8], index: usize) -> Option<i32> {
    input.as_chunks().0.get(index).copied().map(i32::from_le_bytes)
}

/// The first packet's length, size field included, once that field has come.
fn stated_length(input: &[u8], body_bytes_max: usize) -> Result<Option<usize>, BadPacket> {
    let Some(size) = field(input, 0) else { return Ok(None) };
    let size_max = body_bytes_max.saturating_add(SIZE_EMPTY);
    match usize::try_from(size) {
        Ok(size) if (SIZE_EMPTY..=size_max).contains(&size) => Ok(Some(size + size_of::<i32>())),
        _ => Err(BadPacket { size, size_max }),
    }
}
