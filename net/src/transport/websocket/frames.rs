//! WebSocket frames in both directions, and the class byte that starts each message.
//!
//! tungstenite reads and writes the headers. Its own connection type is not used, because that
//! keeps buffers as large as the largest message, where an idle connection here keeps almost none.

use std::io::Cursor;

use tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};

use crate::transport::{
    REASON_BYTES_MAX, UNRELIABLE_BYTES_MAX,
    framing::{SendQueue, decode_reason, empty, over_limit},
    protocol::random,
};

pub(super) const RELIABLE: u8 = 0;
pub(super) const UNRELIABLE: u8 = 1;
pub(super) const GOODBYE: u8 = 2;

// RFC 6455 fixes these three.
const HEADER_BYTES_MAX: usize = 14;
const CONTROL_BYTES_MAX: usize = 125;
const NORMAL_CLOSURE: [u8; 2] = 1000u16.to_be_bytes();

/// Writes one side's frames.
pub(super) struct Writer {
    /// Only a client masks. It draws several masks at a time, since each draw is a system call.
    masks: Option<Vec<[u8; 4]>>,
}

impl Writer {
    pub fn new(is_client: bool) -> Self {
        Self { masks: is_client.then(Vec::new) }
    }

    pub fn message(&mut self, queue: &mut SendQueue, class: u8, bytes: &[u8]) {
        self.frame(queue, OpCode::Data(Data::Binary), &[class], bytes);
    }

    pub fn control(&mut self, queue: &mut SendQueue, kind: Control, bytes: &[u8]) {
        self.frame(queue, OpCode::Control(kind), &[], bytes);
    }

    /// The frame repeats as much of the reason as it can hold, for a browser's tools to show.
    pub fn close(&mut self, queue: &mut SendQueue, reason: &str) {
        let reason = &reason.as_bytes()[..reason.floor_char_boundary(CONTROL_BYTES_MAX - 2)];
        self.frame(queue, OpCode::Control(Control::Close), &NORMAL_CLOSURE, reason);
    }

    fn frame(&mut self, queue: &mut SendQueue, opcode: OpCode, head: &[u8], rest: &[u8]) {
        let mask = self.masks.as_mut().and_then(|masks| {
            if masks.is_empty() {
                masks.extend(random::<128>().as_chunks::<4>().0);
            }
            masks.pop()
        });
        let (length, out) = (head.len() + rest.len(), queue.tail());
        out.reserve(HEADER_BYTES_MAX + length);
        let header = FrameHeader { opcode, mask, ..FrameHeader::default() };
        header.format(length as u64, out).expect("a vector takes every write");
        let start = out.len();
        out.extend_from_slice(head);
        out.extend_from_slice(rest);
        apply_mask(&mut out[start..], mask);
    }
}

fn apply_mask(bytes: &mut [u8], mask: Option<[u8; 4]>) {
    let Some(mask) = mask else { return };
    let (words, rest) = bytes.as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

/// Something whole that the peer has sent.
pub(super) enum Incoming<'a> {
    Reliable(&'a [u8]),
    Unreliable(&'a [u8]),
    Ping(&'a [u8]),
}

/// Why nothing more is read.
pub(super) enum End {
    /// The peer's own reason.
    Goodbye(String),
    /// What the peer did wrong.
    Fault(String),
}

fn malformed(problem: impl std::fmt::Display) -> End {
    End::Fault(format!("malformed WebSocket frame: {problem}"))
}

/// Finds messages in stream bytes, however those were split. It checks a length before it keeps
/// anything, and holds only bytes that have really arrived.
pub(super) struct Reader {
    expects_masks: bool,
    message_bytes_max: usize,
    header: Vec<u8>,
    /// The frame being read, and the part of `body` that it will fill.
    frame: Option<(FrameHeader, std::ops::Range<usize>)>,
    /// The fragments of the message so far, and then any control frame that interrupts it.
    body: Vec<u8>,
    in_message: bool,
}

impl Reader {
    pub fn new(is_client: bool, message_bytes_max: usize) -> Self {
        let (header, frame, body, in_message) = Default::default();
        Self { expects_masks: !is_client, message_bytes_max, header, frame, body, in_message }
    }

    pub fn read(
        &mut self,
        mut input: &[u8],
        mut on_whole: impl FnMut(Incoming<'_>),
    ) -> Result<(), End> {
        loop {
            if self.frame.is_none() {
                self.read_header(&mut input)?;
            }
            let Some((header, place)) = &self.frame else { return Ok(()) };
            let (part, rest) = input.split_at(input.len().min(place.end - self.body.len()));
            self.body.extend_from_slice(part);
            input = rest;
            if self.body.len() < place.end {
                return Ok(());
            }
            let payload = &mut self.body[place.start..];
            apply_mask(payload, header.mask);
            match header.opcode {
                OpCode::Control(Control::Close) => return Err(closed_by(payload)),
                OpCode::Control(kind) => {
                    if kind == Control::Ping {
                        on_whole(Incoming::Ping(payload));
                    }
                    self.body.truncate(place.start);
                }
                OpCode::Data(_) if header.is_final => {
                    on_whole(classify(&self.body, self.message_bytes_max)?);
                    empty(&mut self.body);
                    self.in_message = false;
                }
                OpCode::Data(_) => self.in_message = true,
            }
            self.frame = None;
        }
    }

    fn read_header(&mut self, input: &mut &[u8]) -> Result<(), End> {
        let held = self.header.len();
        self.header.extend_from_slice(&input[..input.len().min(HEADER_BYTES_MAX - held)]);
        let mut cursor = Cursor::new(&self.header);
        let Some((header, length)) = FrameHeader::parse(&mut cursor).map_err(malformed)? else {
            return Ok(());
        };
        *input = &input[cursor.position() as usize - held..];
        self.header.clear();
        self.check(&header, length)?;
        self.frame = Some((header, self.body.len()..self.body.len() + length as usize));
        Ok(())
    }

    fn check(&self, header: &FrameHeader, length: u64) -> Result<(), End> {
        if header.rsv1 || header.rsv2 || header.rsv3 {
            return Err(malformed("a reserved bit is set, and no extension was agreed"));
        }
        if header.mask.is_some() != self.expects_masks {
            return Err(malformed("a client must mask its frames, and a server must not"));
        }
        match (header.opcode, self.in_message) {
            (OpCode::Control(_), _) if header.is_final && length <= CONTROL_BYTES_MAX as u64 => {
                Ok(())
            }
            (OpCode::Control(_), _) => Err(malformed("a control frame is split or too long")),
            (OpCode::Data(Data::Text), _) => Err(malformed("messages must be binary, not text")),
            (OpCode::Data(Data::Binary), false) | (OpCode::Data(Data::Continue), true) => {
                let length = length.saturating_add(self.body.len() as u64).saturating_sub(1);
                match length > self.message_bytes_max.max(UNRELIABLE_BYTES_MAX) as u64 {
                    true => Err(End::Fault(over_limit(length, self.message_bytes_max))),
                    false => Ok(()),
                }
            }
            (OpCode::Data(_), _) => Err(malformed("fragments are out of order")),
        }
    }
}

fn classify(message: &[u8], message_bytes_max: usize) -> Result<Incoming<'_>, End> {
    let Some((&class, bytes)) = message.split_first() else {
        return Err(malformed("a message is empty, and must start with its class"));
    };
    let (whole, bytes_max) = match class {
        RELIABLE => (Incoming::Reliable(bytes), message_bytes_max),
        UNRELIABLE => (Incoming::Unreliable(bytes), UNRELIABLE_BYTES_MAX),
        GOODBYE if bytes.len() > REASON_BYTES_MAX => {
            return Err(malformed("its close reason is too long"));
        }
        GOODBYE => return Err(End::Goodbye(decode_reason(bytes))),
        _ => return Err(malformed(format_args!("there is no message class {class}"))),
    };
    match bytes.len() > bytes_max {
        true => Err(End::Fault(over_limit(bytes.len() as u64, bytes_max))),
        false => Ok(whole),
    }
}

/// A close frame with no goodbye before it, as when a browser leaves the page.
fn closed_by(payload: &[u8]) -> End {
    End::Goodbye(match payload {
        [_, _, reason @ ..] if !reason.is_empty() => decode_reason(reason),
        _ => "the peer closed the connection".into(),
    })
}
