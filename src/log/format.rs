//! The bytes and names of segments, as drawn in `docs/formats.md`. No I/O.
//!
//! A frame header verifies by itself, and only in its own log, segment and offset. Recovery can
//! therefore trust one that it finds beyond a hole, and no payload can pass for one.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::disk::Block;
use crate::limits::{BLOCK_BYTES, SEGMENT_BYTES_MAX, SEGMENT_BYTES_MIN};

const _: () = assert!(cfg!(target_endian = "little"), "headers are stored as they lie in memory");

pub(super) const VERSION: u32 = 1;
const SEGMENT_MAGIC: [u8; 8] = *b"WKEEPLOG";
const SUCCESSOR_MAGIC: [u8; 8] = *b"WKEEPNXT";

/// The successor mark has a block to itself, because it is written long after the header.
pub(super) const SUCCESSOR_OFFSET: u64 = BLOCK_BYTES as u64;
pub(super) const FRAMES_OFFSET: u64 = 2 * BLOCK_BYTES as u64;
pub(super) const FRAME_ALIGN: usize = 8;
pub(super) const FRAME_HEADER_BYTES: usize = size_of::<FrameHeader>();

/// An empty file whose presence says that the directory has held a segment.
pub(super) const STARTED_FILE: &str = "started";
/// The next segment, while it is being zeroed.
pub(super) const SPARE_FILE: &str = "spare";
const PACKED_SUFFIX: &str = ".zst";

/// What a segment's file name says. Orders by sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SegmentName {
    pub sequence: u64,
    pub first_txn: u64,
}

impl SegmentName {
    /// The name, and whether it is that of a packed segment.
    pub fn parse(text: &str) -> Option<(SegmentName, bool)> {
        let plain = text.strip_suffix(PACKED_SUFFIX).unwrap_or(text);
        let (sequence, first_txn) = plain.strip_suffix(".log")?.split_once('-')?;
        let name =
            SegmentName { sequence: sequence.parse().ok()?, first_txn: first_txn.parse().ok()? };
        let is_valid = name.file_name() == plain && (1..u64::MAX).contains(&name.sequence);
        is_valid.then_some((name, plain != text))
    }

    pub fn packed_file_name(self) -> String {
        self.file_name() + PACKED_SUFFIX
    }

    pub fn file_name(self) -> String {
        format!("{:010}-{:020}.log", self.sequence, self.first_txn)
    }
}

/// A place between two frames of a segment, with all that the next frame must agree with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor {
    pub offset: u64,
    /// The checksum of the frame before, or of the segment header.
    pub chain: u64,
    pub next_txn: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SegmentHeader {
    magic: [u8; 8],
    version: u32,
    reserved: u32,
    pub salt: u64,
    pub sequence: u64,
    pub first_txn: u64,
    /// The length to which the file was zeroed. It may grow, and never shrinks.
    pub zeroed_bytes: u64,
    previous_end: u64,
    previous_chain: u64,
    checksum: u64,
}

/// The start of one segment of one log. It is the segment's header, whose checksum follows from
/// every frame before it, so a snapshot that holds it fits no other history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(pub(super) SegmentHeader);

impl Mark {
    /// The segment's number.
    pub fn sequence(&self) -> u64 {
        self.0.sequence
    }

    /// The last transaction before it.
    pub fn last_txn(&self) -> u64 {
        self.0.first_txn.saturating_sub(1)
    }

    /// Tells this log from others, without giving its salt away.
    pub(crate) fn log_id(&self) -> u32 {
        xxh3_64(bytes_of(&self.0.salt)) as u32
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        bytes_of(&self.0)
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Mark> {
        SegmentHeader::read(bytes).ok().map(Mark)
    }
}

#[derive(Clone, Copy)]
pub(super) enum HeaderFault {
    Invalid,
    Newer(u32),
}

impl SegmentHeader {
    /// The header of a segment that takes over at `previous`, the end of the one before.
    pub fn new(salt: u64, sequence: u64, zeroed_bytes: u64, previous: Cursor) -> SegmentHeader {
        let mut header = SegmentHeader {
            magic: SEGMENT_MAGIC,
            version: VERSION,
            reserved: 0,
            salt,
            sequence,
            first_txn: previous.next_txn,
            zeroed_bytes,
            previous_end: previous.offset,
            previous_chain: previous.chain,
            checksum: 0,
        };
        header.checksum = xxh3_64(before_checksum(&header));
        header
    }

    pub fn read(segment: &[u8]) -> Result<SegmentHeader, HeaderFault> {
        let header: SegmentHeader = read_at(segment, 0).ok_or(HeaderFault::Invalid)?;
        match (header.magic, header.version) {
            (SEGMENT_MAGIC, version) if version > VERSION => Err(HeaderFault::Newer(version)),
            (SEGMENT_MAGIC, VERSION) if header.checksum == xxh3_64(before_checksum(&header)) => {
                // A repair makes a file of this size.
                let fits = (SEGMENT_BYTES_MIN..=SEGMENT_BYTES_MAX).contains(&header.zeroed_bytes);
                if fits { Ok(header) } else { Err(HeaderFault::Invalid) }
            }
            _ => Err(HeaderFault::Invalid),
        }
    }

    /// Whether a header that claims a later format is one of this format with that field damaged.
    pub fn has_damaged_version(segment: &[u8]) -> bool {
        read_at(segment, 0).is_some_and(|header: SegmentHeader| {
            SegmentHeader::read(bytes_of(&SegmentHeader { version: VERSION, ..header })).is_ok()
        })
    }

    pub fn block(&self) -> Block {
        block_of(bytes_of(self))
    }

    pub fn name(&self) -> SegmentName {
        SegmentName { sequence: self.sequence, first_txn: self.first_txn }
    }

    /// Where the segment before this one ends.
    pub fn previous(&self) -> Cursor {
        Cursor { offset: self.previous_end, chain: self.previous_chain, next_txn: self.first_txn }
    }

    /// Where this segment's first frame goes.
    pub fn start(&self) -> Cursor {
        Cursor { offset: FRAMES_OFFSET, chain: self.checksum, next_txn: self.first_txn }
    }

    /// The block that says that the segment after this one exists.
    pub fn successor_block(&self) -> Block {
        block_of(bytes_of(&self.successor_mark()))
    }

    pub fn has_successor(&self, segment: &[u8]) -> bool {
        read_at(segment, SUCCESSOR_OFFSET) == Some(self.successor_mark())
    }

    fn successor_mark(&self) -> [u64; 2] {
        [u64::from_le_bytes(SUCCESSOR_MAGIC), self.checksum]
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FrameHeader {
    pub salt: u64,
    pub previous: u64,
    pub first_txn: u64,
    pub txn_count: u32,
    pub payload_bytes: u32,
    /// Everything in the segment before this offset was durable when the frame was written.
    pub durable_offset: u64,
    pub flags: u64,
    pub payload_checksum: u64,
    pub checksum: u64,
}

impl FrameHeader {
    /// The last frame of a write. The next frame begins a new block.
    pub const ENDS_WRITE: u64 = 1;
    /// The frame exists only to carry its `durable_offset`, and is not replayed.
    pub const SEAL: u64 = 2;

    /// The header at `offset`, if it was written there, to this segment of this log.
    pub fn read(segment: &[u8], salt: u64, sequence: u64, offset: u64) -> Option<FrameHeader> {
        if read_at::<u64>(segment, offset)? != salt {
            return None;
        }
        read_at::<FrameHeader>(segment, offset)
            .filter(|header| header.checksum == header.checksum_at(sequence, offset))
    }

    pub fn checksum_at(&self, sequence: u64, offset: u64) -> u64 {
        xxh3_64_with_seed(before_checksum(self), sequence.rotate_left(40) ^ offset)
    }

    /// The place after this frame, which lies at `offset`.
    pub fn after(&self, offset: u64) -> Cursor {
        let align = if self.flags & Self::ENDS_WRITE != 0 { BLOCK_BYTES } else { FRAME_ALIGN };
        let end = offset + FRAME_HEADER_BYTES as u64 + u64::from(self.payload_bytes);
        Cursor {
            offset: end.next_multiple_of(align as u64),
            chain: self.checksum,
            next_txn: self.first_txn.saturating_add(self.txn_count.into()),
        }
    }
}

pub(super) fn payload_checksum(salt: u64, payload: &[u8]) -> u64 {
    xxh3_64_with_seed(payload, salt)
}

/// Both headers end in a checksum of all that comes before it.
fn before_checksum<T: Pod>(header: &T) -> &[u8] {
    &bytes_of(header)[..size_of::<T>() - size_of::<u64>()]
}

fn read_at<T: Pod>(bytes: &[u8], offset: u64) -> Option<T> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..size_of::<T>()).map(pod_read_unaligned)
}

fn block_of(bytes: &[u8]) -> Block {
    let mut block = Block::zeroed();
    block.0[..bytes.len()].copy_from_slice(bytes);
    block
}
