//! Datagrams of latest-class values, and their acknowledgements.
//!
//! Values are absolute, never differences from an earlier one, so any datagram can be lost. A block
//! holds some entities of one cell column by column, each column as offsets from its least value in
//! as few bits as they need. A block says nothing about its receiver, so all can share its bytes.

use worldkeep_schema::{DecodeError, Layout, Reader, Type, put_signed, put_varint};
use worldkeep_simd::{dequantise, pack, quantise_one, span, unpack};

use super::{BLOCK_ENTITIES_MAX, Handle, ViewId};

/// How a latest-class value becomes the 32-bit step that is sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LaneKind {
    /// An `f32`, in multiples of this quantum.
    Quantised(f32),
    /// A signed integer, extended.
    Signed,
    /// A `bool`. Any step but 0 is true.
    Flag,
    /// Anything else, by its bits.
    Bits,
}

/// One latest-class value of an area's entities.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lane {
    /// The table's position in the view.
    pub table: usize,
    /// The leaf in that table.
    pub leaf: usize,
    /// The value's size in a row.
    pub width: usize,
    /// How it is sent.
    pub kind: LaneKind,
}

impl Lane {
    /// The lanes of an area over these tables, in the order that masks number them.
    pub fn of<'a>(tables: impl IntoIterator<Item = &'a Layout>) -> Vec<Self> {
        let mut lanes = Vec::new();
        for (table, layout) in tables.into_iter().enumerate() {
            for (at, leaf) in layout.leaves.iter().enumerate() {
                let Some(latest) = leaf.latest else { continue };
                let kind = match (latest.quantum, &leaf.ty) {
                    (Some(quantum), _) => LaneKind::Quantised(quantum),
                    (None, Type::I8 | Type::I16) => LaneKind::Signed,
                    (None, Type::Bool) => LaneKind::Flag,
                    (None, _) => LaneKind::Bits,
                };
                lanes.push(Self {
                    table,
                    leaf: at,
                    width: leaf.ty.plain_width().unwrap_or(1),
                    kind,
                });
            }
        }
        lanes
    }

    /// An encoded value as a step.
    #[inline]
    pub fn step(&self, value: &[u8]) -> i32 {
        let bits = value.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
        let spare = 32 - 8 * self.width as u32;
        match self.kind {
            LaneKind::Quantised(quantum) => quantise_one(f32::from_bits(bits), quantum),
            LaneKind::Signed => (bits << spare) as i32 >> spare,
            LaneKind::Flag | LaneKind::Bits => bits as i32,
        }
    }

    /// The value that a step stands for. Its encoding is the first `width` bytes.
    #[inline]
    pub fn value(&self, step: i32) -> [u8; 4] {
        match self.kind {
            LaneKind::Quantised(quantum) => dequantise(step, quantum).to_le_bytes(),
            LaneKind::Flag => [(step != 0).into(), 0, 0, 0],
            LaneKind::Signed | LaneKind::Bits => step.to_le_bytes(),
        }
    }
}

/// The start of a server's datagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DatagramHead {
    /// Counts the connection's datagrams from 1.
    pub sequence: u64,
    /// The tick whose values it holds.
    pub tick: u32,
    /// The tick of the last update that put or dropped an entity. Until the client has applied
    /// that update it must not acknowledge this datagram.
    pub needs_tick: u32,
}

impl DatagramHead {
    /// The most that a head and the first view marker take.
    pub const BYTES_MAX: usize = 31;

    /// Appends the encoding.
    pub fn encode(self, out: &mut Vec<u8>) {
        put_varint(out, self.sequence);
        put_varint(out, self.tick.into());
        put_varint(out, (self.tick - self.needs_tick).into());
    }

    /// Reads a head.
    pub fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (sequence, tick): (u64, u32) = (reader.varint()?, reader.number()?);
        let needs_tick = tick.checked_sub(reader.number()?).ok_or(DecodeError::Invalid("tick"))?;
        Ok(Self { sequence, tick, needs_tick })
    }
}

/// Appends a marker: the blocks that follow belong to this view, as last opened. `openings` counts
/// its [`Notice::Opened`](super::Notice::Opened)s.
pub fn put_view(out: &mut Vec<u8>, view: ViewId, openings: u32) {
    out.push(0);
    put_varint(out, view.0.into());
    put_varint(out, openings.into());
}

/// Appends a block. `columns` gives the handles' bits, then the steps of each lane in `lanes`.
pub fn put_block<'a>(out: &mut Vec<u8>, lanes: u64, columns: impl Iterator<Item = &'a [i32]>) {
    for (at, column) in columns.enumerate() {
        if at == 0 {
            assert!((1..=BLOCK_ENTITIES_MAX).contains(&column.len()), "a block's size");
            put_varint(out, column.len() as u64);
            put_varint(out, lanes);
        }
        let (base, bits) = span(column);
        put_signed(out, base.into());
        // One entity's offset is always 0.
        if column.len() > 1 {
            out.push(bits as u8);
            pack(column, base, bits, out);
        }
    }
}

/// What follows a datagram's head.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    /// The blocks that follow belong to this view, once it has been opened this many times.
    View(ViewId, u32),
    /// A block, now in the [`Block`] that read it.
    Block,
}

/// A decoded block. One serves for any number of reads.
#[derive(Debug, Default)]
pub struct Block {
    len: usize,
    lanes: u64,
    columns: Vec<i32>,
}

impl Block {
    /// Reads the next section of a datagram.
    #[inline]
    pub fn read(&mut self, reader: &mut Reader<'_>) -> Result<Section, DecodeError> {
        let len = match reader.number()? {
            0 => return Ok(Section::View(ViewId(reader.number()?), reader.number()?)),
            len @ 1..=BLOCK_ENTITIES_MAX => len,
            _ => return Err(DecodeError::Invalid("size of block")),
        };
        (self.len, self.lanes) = (len, reader.varint()?);
        let values = len * (1 + self.lanes.count_ones() as usize);
        self.columns.resize(self.columns.len().max(values), 0);
        for column in self.columns[..values].chunks_exact_mut(len) {
            let base = reader.signed()? as i32;
            column[0] = base;
            if len > 1 {
                let bits = reader.byte()?.into();
                let used = unpack(reader.rest(), base, bits, column);
                reader.take(used.ok_or(DecodeError::Invalid("packed column"))?)?;
            }
        }
        Ok(Section::Block)
    }

    /// The entities.
    #[inline]
    pub fn handles(&self) -> impl ExactSizeIterator<Item = Handle> {
        self.columns[..self.len].iter().map(|&bits| Handle(bits as u32))
    }

    /// Each lane that the block holds, with a step for each entity.
    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = (usize, &[i32])> {
        let mut rest = self.lanes;
        self.columns[self.len..].chunks_exact(self.len.max(1)).map_while(move |steps| {
            let lane = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some((lane, steps))
        })
    }
}

/// Which of the last 64 datagrams a client has applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ack {
    /// The highest sequence number applied.
    pub newest: u64,
    /// Bit `i` is set if `newest - i` was not applied. Mostly 0, so mostly one byte.
    pub missing: u64,
}

impl Ack {
    /// Adds a datagram, unless a newer one has been added.
    pub fn add(&mut self, sequence: u64) {
        if sequence <= self.newest {
            return;
        }
        let gap = (sequence - self.newest).min(64) as u32;
        let skipped = !u64::MAX.unbounded_shl(gap) & !1;
        *self = Self { newest: sequence, missing: self.missing.unbounded_shl(gap) | skipped };
    }

    /// Whether a datagram is known to have been applied.
    pub fn covers(self, sequence: u64) -> bool {
        self.newest
            .checked_sub(sequence)
            .is_some_and(|age| age < 64 && self.missing >> age & 1 == 0)
    }

    /// Appends the encoding.
    pub fn encode(self, out: &mut Vec<u8>) {
        put_varint(out, self.newest);
        put_varint(out, self.missing);
    }

    /// Reads a client's datagram.
    pub fn decode(datagram: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(datagram);
        let ack = Self { newest: reader.varint()?, missing: reader.varint()? };
        reader.finish().map(|()| ack)
    }
}
