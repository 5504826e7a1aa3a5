//! The bytes of a snapshot file, as drawn in `docs/formats.md`. No I/O.
//!
//! The trailer's checksum covers the root, and the root holds a checksum of each page and of the
//! root before it.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use smallvec::SmallVec;
use worldkeep_schema::{Data, DecodeError, Reader, Timestamp, put_bytes, put_varint};
use xxhash_rust::xxh3::xxh3_64;

use crate::log::Mark;
use crate::store::{Mask, Version};
use crate::txn::counters;

const VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"WKEEPSNP";
const FULL: Mask = Mask([u64::MAX; _]);

/// How a file begins. The magic and the version keep their place in every format.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Head {
    magic: [u8; 8],
    version: u32,
    reserved: u32,
}

pub(super) const HEAD: Head = Head { magic: MAGIC, version: VERSION, reserved: 0 };

/// How a file ends.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Trailer {
    pub root_offset: u64,
    pub root_bytes: u64,
    pub root_checksum: u64,
}

/// A page in some snapshot's file.
#[derive(Clone, Copy)]
pub(super) struct PageRef<'a> {
    pub bytes: &'a [u8],
    checksum: u64,
    pub offset: usize,
    /// Its file's position in the chain.
    pub file: usize,
}

impl PageRef<'_> {
    pub fn verify(&self) -> Result<(), String> {
        match xxh3_64(self.bytes) == self.checksum {
            true => Ok(()),
            false => Err(format!("the page at offset {} does not verify", self.offset)),
        }
    }
}

/// A chunk that differs from the snapshot before. A page that is `None` is the one from there.
#[derive(Clone)]
pub(super) struct ChunkRef<'a> {
    pub live: Mask,
    pub pages: SmallVec<[Option<PageRef<'a>>; 4]>,
}

/// For each chunk that differs, its number and what it is now; `None` if it is gone.
pub(super) type TableChanges<'a> = Vec<(u32, Option<ChunkRef<'a>>)>;

/// A file whose root has verified. Its pages have not been looked at.
pub(super) struct Root<'a> {
    pub checksum: u64,
    /// The checksum of the root before; 0 in a full snapshot.
    pub parent: u64,
    pub mark: Mark,
    pub time: Timestamp,
    pub schema: &'a [u8],
    pub modules: Vec<String>,
    /// The durable tables' counters, and then the others'.
    pub counters: &'a [u8],
    pub tables: Vec<TableChanges<'a>>,
    /// From the root's end to the trailer.
    padding: &'a [u8],
}

/// Starts a root. A list of changes follows for each table.
pub(super) fn put_world(root: &mut Vec<u8>, version: &Version, mark: &Mark, parent: u64) {
    put_bytes(root, mark.as_bytes());
    (parent, version.time(), version.modules().to_vec()).encode(root);
    put_bytes(root, &serde_json::to_vec(version.schema()).expect("a schema is plain data"));
    put_bytes(root, &(counters(version, true), counters(version, false)).to_bytes());
}

/// Ends a table's list.
pub(super) fn put_end(root: &mut Vec<u8>) {
    root.push(0);
}

pub(super) fn put_gone(root: &mut Vec<u8>, chunk: usize) {
    put_varint(root, chunk as u64 + 1);
    root.push(0);
}

/// Starts a chunk. One [`put_page`] follows for each leaf.
pub(super) fn put_chunk(root: &mut Vec<u8>, chunk: usize, live: Mask, leaves: usize) {
    put_varint(root, chunk as u64 + 1);
    put_varint(root, leaves as u64);
    root.push((live != FULL).into());
    if live != FULL {
        root.extend_from_slice(bytes_of(&live.0));
    }
}

/// Notes the next page of the file, or with `None`, that the snapshot before has this one.
pub(super) fn put_page(root: &mut Vec<u8>, page: Option<&[u8]>) {
    put_varint(root, page.map_or(0, |page| page.len() as u64 + 1));
    if let Some(page) = page {
        xxh3_64(page).encode(root);
    }
}

impl<'a> Root<'a> {
    /// `file` is the position in their chain that the pages are to be labelled with.
    pub fn read(bytes: &'a [u8], file: usize) -> Result<Self, String> {
        let Some(body) =
            bytes.len().checked_sub(size_of::<Trailer>()).filter(|&n| n > size_of::<Head>())
        else {
            return Err(format!("it has only {} bytes", bytes.len()));
        };
        match pod_read_unaligned::<Head>(&bytes[..size_of::<Head>()]) {
            HEAD => {}
            Head { magic: MAGIC, version, .. } if version > VERSION => {
                return Err(format!(
                    "it has format {version}, and this release reads up to {VERSION}"
                ));
            }
            _ => return Err("the header at offset 0 does not verify".into()),
        }
        let Trailer { root_offset, root_bytes, root_checksum } = pod_read_unaligned(&bytes[body..]);
        let split = || {
            let (pages, rest) = bytes[..body].split_at_checked(root_offset.try_into().ok()?)?;
            let (root, padding) = rest.split_at_checked(root_bytes.try_into().ok()?)?;
            (xxh3_64(root) == root_checksum).then_some((pages, root, padding))
        };
        let broken =
            || format!("the root that the trailer at offset {body} points to does not verify");
        let (pages, root, padding) = split().ok_or_else(broken)?;
        let mut pages = Pages { bytes: pages, next: size_of::<Head>(), file };
        Self::decode(&mut Reader::new(root), &mut pages, root_checksum, padding)
            .map_err(|why| format!("the root at offset {root_offset} is malformed: {why}"))
    }

    fn decode(
        reader: &mut Reader<'a>,
        pages: &mut Pages<'a>,
        checksum: u64,
        padding: &'a [u8],
    ) -> Result<Self, DecodeError> {
        let mark = Mark::from_bytes(reader.bytes()?).ok_or(DecodeError::Invalid("mark"))?;
        let (parent, time, modules) = Data::decode(reader)?;
        let (schema, counters, mut tables) = (reader.bytes()?, reader.bytes()?, Vec::new());
        while !reader.is_empty() {
            let mut changes = Vec::new();
            while let Some(chunk) = reader.number::<u32>()?.checked_sub(1) {
                changes.push((chunk, read_chunk(reader, pages)?));
            }
            tables.push(changes);
        }
        Ok(Self { checksum, parent, mark, time, schema, modules, counters, tables, padding })
    }

    /// Checks the rest of the file: every page, whether a later snapshot has replaced it or not.
    pub fn verify_pages(&self) -> Result<(), String> {
        let chunks = self.tables.iter().flatten().filter_map(|(_, chunk)| chunk.as_ref());
        chunks.flat_map(|chunk| chunk.pages.iter().flatten()).try_for_each(PageRef::verify)?;
        match self.padding.iter().all(|&byte| byte == 0) {
            true => Ok(()),
            false => Err("the padding before its trailer is not zeros".into()),
        }
    }
}

/// A file up to its root, and how far the pages listed so far reach.
struct Pages<'a> {
    bytes: &'a [u8],
    next: usize,
    file: usize,
}

fn read_chunk<'a>(
    reader: &mut Reader<'a>,
    from: &mut Pages<'a>,
) -> Result<Option<ChunkRef<'a>>, DecodeError> {
    let leaves @ 1.. = reader.count()? else { return Ok(None) };
    let live = match reader.flag()? {
        true => Mask(pod_read_unaligned(reader.take(size_of::<Mask>())?)),
        false => FULL,
    };
    let mut read_page = |_| {
        let Some(length) = reader.number::<usize>()?.checked_sub(1) else { return Ok(None) };
        let bytes = from.bytes.get(from.next..).and_then(|rest| rest.get(..length));
        let (bytes, offset) = (bytes.ok_or(DecodeError::Invalid("page length"))?, from.next);
        from.next += length;
        Ok(Some(PageRef { bytes, checksum: u64::decode(reader)?, offset, file: from.file }))
    };
    Ok(Some(ChunkRef { live, pages: (0..leaves).map(&mut read_page).collect::<Result<_, _>>()? }))
}
