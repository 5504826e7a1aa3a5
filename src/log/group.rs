//! The frames that wait for the next write, laid out as they will lie on disk.
//!
//! A payload is copied and hashed once, when it is appended. Headers are finished only when the
//! write's segment and offset are known. A write is whole blocks, padded with zeros.

use bytemuck::{Zeroable, cast_slice_mut, from_bytes_mut};

use super::Frame;
use super::disk::Block;
use super::format::{Cursor, FRAME_ALIGN, FRAME_HEADER_BYTES, FrameHeader, payload_checksum};
use crate::limits::{BLOCK_BYTES, GROUP_BYTES_MAX};

#[derive(Default)]
pub(super) struct Group {
    /// Kept from write to write. Only the first `used` bytes mean anything.
    blocks: Vec<Block>,
    used: usize,
}

impl Group {
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// The length of the write, with its padding.
    pub fn bytes(&self) -> usize {
        self.used.next_multiple_of(BLOCK_BYTES)
    }

    pub fn push(&mut self, salt: u64, frame: Frame<'_>, flags: u64) {
        let header = FrameHeader {
            salt,
            first_txn: frame.first_txn,
            txn_count: frame.txn_count,
            payload_bytes: frame.payload.len().try_into().expect("at most FRAME_BYTES_MAX"),
            flags,
            payload_checksum: payload_checksum(salt, frame.payload),
            ..FrameHeader::zeroed()
        };
        let start = self.used;
        self.used += FRAME_HEADER_BYTES + frame.payload.len().next_multiple_of(FRAME_ALIGN);
        if self.blocks.len() < self.bytes() / BLOCK_BYTES {
            self.blocks.resize(self.bytes() / BLOCK_BYTES, Block::zeroed());
        }
        *self.header_at(start) = header;
        let body = &mut cast_slice_mut(&mut self.blocks)[start + FRAME_HEADER_BYTES..self.used];
        let (payload, padding) = body.split_at_mut(frame.payload.len());
        payload.copy_from_slice(frame.payload);
        padding.fill(0);
    }

    /// Chains the frames on from `start`. Returns the blocks to write there, and the place after.
    pub fn finish(&mut self, sequence: u64, start: Cursor, durable: u64) -> (&[Block], Cursor) {
        assert!(start.offset.is_multiple_of(BLOCK_BYTES as u64), "a write begins a new block");
        let (used, bytes) = (self.used, self.bytes());
        let end = start.offset + used as u64;
        let mut cursor = start;
        while cursor.offset < end {
            let header = self.header_at((cursor.offset - start.offset) as usize);
            assert_eq!(header.first_txn, cursor.next_txn, "transactions have no gaps");
            if header.after(cursor.offset).offset == end {
                header.flags |= FrameHeader::ENDS_WRITE;
            }
            header.previous = cursor.chain;
            header.durable_offset = durable;
            header.checksum = header.checksum_at(sequence, cursor.offset);
            cursor = header.after(cursor.offset);
        }
        cast_slice_mut::<_, u8>(&mut self.blocks)[used..bytes].fill(0);
        (&self.blocks[..bytes / BLOCK_BYTES], cursor)
    }

    /// Empties the group, and gives back the memory that an outsize frame took.
    pub fn clear(&mut self) {
        self.used = 0;
        if self.blocks.len() * BLOCK_BYTES > 2 * GROUP_BYTES_MAX {
            self.blocks = Vec::new();
        }
    }

    fn header_at(&mut self, offset: usize) -> &mut FrameHeader {
        from_bytes_mut(&mut cast_slice_mut(&mut self.blocks)[offset..offset + FRAME_HEADER_BYTES])
    }
}
