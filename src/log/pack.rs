//! Closed segments, compressed.
//!
//! A packed segment is a zstd file of the segment's bytes up to its end, so `zstd -d` opens it. The
//! version and the checksum are in skippable frames around the data.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};
use zstd::stream::read::{Decoder, Encoder};

use super::disk::Disk;
use super::draft::Draft;
use super::error::{Context, DiskError};
use super::format::{HeaderFault, SegmentName};
use crate::limits::{FRAME_BYTES_MAX, SEGMENT_BYTES_MAX, ZSTD_LEVEL};

const VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"WKEEPZST";
/// Starts a frame that zstd skips. Its length follows.
const SKIPPABLE: u32 = 0x184D_2A50;
const PIECE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    skippable: [u32; 2],
    magic: [u8; 8],
    version: u32,
    reserved: u32,
    plain_bytes: u64,
}

/// Writes `plain`, the bytes of segment `name` up to its end, into `dir`.
pub(super) fn write(
    disk: &dyn Disk,
    dir: &Path,
    name: SegmentName,
    plain: &[u8],
) -> Result<PathBuf, DiskError> {
    let (mut draft, mut sum) = (Draft::create(disk, dir)?, Xxh3::new());
    let mut put = |draft: &mut Draft<'_>, bytes: &[u8]| {
        sum.update(bytes);
        draft.put(bytes)
    };
    let skippable = [SKIPPABLE, size_of::<Head>() as u32 - 8];
    let plain_bytes = plain.len() as u64;
    let head = Head { skippable, magic: MAGIC, version: VERSION, reserved: 0, plain_bytes };
    put(&mut draft, bytes_of(&head))?;
    let mut packed = Encoder::with_buffer(plain, ZSTD_LEVEL).doing("compress a segment of", dir)?;
    let mut piece = vec![0; PIECE_BYTES];
    while let count @ 1.. = packed.read(&mut piece).doing("compress a segment of", dir)? {
        put(&mut draft, &piece[..count])?;
    }
    let padding = draft.padding_before(16);
    put(&mut draft, bytes_of(&[SKIPPABLE, padding as u32 + 8]))?;
    put(&mut draft, &vec![0; padding])?;
    draft.put(&sum.digest().to_le_bytes())?;
    draft.finish(&name.packed_file_name(), |file| {
        head_of(file).is_ok() && unpacks_to(file, plain).unwrap_or(false)
    })
}

fn head_of(file: &[u8]) -> Result<Head, HeaderFault> {
    let (body, sum) = file.split_last_chunk().ok_or(HeaderFault::Invalid)?;
    let head = body.get(..size_of::<Head>()).map(pod_read_unaligned::<Head>);
    let head = head.filter(|head| head.magic == MAGIC).ok_or(HeaderFault::Invalid)?;
    match head.version {
        _ if xxh3_64(body) != u64::from_le_bytes(*sum) => Err(HeaderFault::Invalid),
        VERSION => Ok(head),
        version => Err(HeaderFault::Newer(version)),
    }
}

fn unpacks_to(file: &[u8], plain: &[u8]) -> io::Result<bool> {
    let (mut unpacked, mut buffer) = (Decoder::with_buffer(file)?, vec![0; PIECE_BYTES]);
    for piece in plain.chunks(PIECE_BYTES) {
        unpacked.read_exact(&mut buffer[..piece.len()])?;
        if buffer[..piece.len()] != *piece {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The segment's bytes.
pub(super) fn read(file: &[u8]) -> Result<Vec<u8>, HeaderFault> {
    let bytes = head_of(file)?.plain_bytes;
    // One write may run past a segment's size by a group and a frame.
    if bytes > SEGMENT_BYTES_MAX + 2 * FRAME_BYTES_MAX as u64 {
        return Err(HeaderFault::Invalid);
    }
    // Memory follows what really unpacks, and not what the head claims.
    let mut plain = Vec::new();
    let count = Decoder::with_buffer(file).and_then(|d| d.take(bytes + 1).read_to_end(&mut plain));
    if count.is_ok_and(|count| count as u64 == bytes) {
        Ok(plain)
    } else {
        Err(HeaderFault::Invalid)
    }
}

/// As much of a damaged file as still unpacks. The frames in it have checksums of their own.
pub(super) fn read_remains(file: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    if let Ok(unpacked) = Decoder::with_buffer(file.get(size_of::<Head>()..).unwrap_or_default()) {
        // The error is expected, and what came before it is kept.
        let _ = unpacked.take(SEGMENT_BYTES_MAX).read_to_end(&mut plain);
    }
    plain
}
