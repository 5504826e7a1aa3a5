//! The encoding of one change to one table, as the log stores it and as workers hand it to the
//! committer. `docs/formats.md` draws it.

use smallvec::SmallVec;
use worldkeep_schema::{DecodeError, Reader, TableId, put_bytes, put_varint};

use crate::store::{RowId, Shape, Swept, Table, Version, append_value};

/// Leaves and their new values.
pub(super) type Changes<'a> = SmallVec<[(usize, &'a [u8]); 8]>;

/// Follows a call's last effect.
pub(super) const END: u8 = 0;

const INSERT: u64 = 0;
const REMOVE: u64 = 1;
const SET: u64 = 2;
const PAGE: u64 = 3;

/// The values of a `Set`, checked and still encoded.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a>(&'a [u8]);

impl<'a> Settings<'a> {
    /// Each leaf and its new value.
    #[inline]
    pub fn iter(self, shape: &Shape) -> impl Iterator<Item = (usize, &'a [u8])> {
        let mut reader = Reader::new(self.0);
        std::iter::from_fn(move || read_setting(&mut reader, shape).ok())
    }

    #[inline]
    pub fn changes(self, shape: &Shape) -> Changes<'a> {
        self.iter(shape).collect()
    }
}

pub(super) enum Effect<'a> {
    Insert(RowId, &'a [u8]),
    Remove(RowId),
    Set(RowId, Settings<'a>),
    Page { chunk: usize, leaf: usize, bytes: &'a [u8] },
}

impl Effect<'_> {
    /// The number of the chunk that it changes.
    #[inline]
    pub fn chunk(&self) -> usize {
        match self {
            Self::Insert(id, _) | Self::Remove(id) | Self::Set(id, _) => id.chunk(),
            Self::Page { chunk, .. } => *chunk,
        }
    }
}

#[inline]
fn put_head(out: &mut Vec<u8>, table: TableId, kind: u64, place: u64) {
    put_varint(out, (u64::from(table.0) + 1) << 2 | kind);
    put_varint(out, place);
}

pub(super) fn put_insert(out: &mut Vec<u8>, table: TableId, id: RowId, parts: &[&[u8]]) {
    put_head(out, table, INSERT, id.0.into());
    parts.iter().for_each(|value| append_value(out, value));
}

pub(super) fn put_remove(out: &mut Vec<u8>, table: TableId, id: RowId) {
    put_head(out, table, REMOVE, id.0.into());
}

#[inline]
pub(super) fn put_set(out: &mut Vec<u8>, table: TableId, id: RowId, changes: &[(usize, &[u8])]) {
    put_head(out, table, SET, id.0.into());
    put_varint(out, changes.len() as u64);
    for &(leaf, value) in changes {
        put_varint(out, leaf as u64);
        append_value(out, value);
    }
}

/// What a sweep changed: whole pages, or single values where those take less.
pub(super) fn put_sweep(out: &mut Vec<u8>, id: TableId, table: &Table, swept: &Swept) {
    /// About what an effect takes, apart from a page's bytes.
    const EFFECT_BYTES: usize = 16;
    let pages = table.swept_pages(swept);
    let sizes = pages.iter().map(|page| page.bytes.len().min(page.row_count() * EFFECT_BYTES));
    out.reserve(sizes.map(|bytes| bytes + EFFECT_BYTES).sum());
    for page in pages {
        if page.row_count() * EFFECT_BYTES < page.bytes.len() {
            for row in page.rows().filter_map(|row| table.row(row)) {
                put_set(out, id, row.id, &[(page.leaf, row.leaf(page.leaf))]);
            }
            continue;
        }
        put_head(out, id, PAGE, page.chunk as u64);
        put_varint(out, page.leaf as u64);
        put_bytes(out, page.bytes);
        let copy_start = out.len() - page.bytes.len();
        page.blank_empty_slots(&mut out[copy_start..]);
    }
}

#[inline]
fn read_setting<'a>(
    reader: &mut Reader<'a>,
    shape: &Shape,
) -> Result<(usize, &'a [u8]), DecodeError> {
    let at: usize = reader.number()?;
    let leaf = shape.layout.leaves.get(at).ok_or(DecodeError::Invalid("column"))?;
    Ok((at, leaf.ty.take(reader)?))
}

/// Reads the next effect, checking its values against their types; `None` at [`END`].
#[inline(always)]
pub(super) fn read<'a>(
    reader: &mut Reader<'a>,
    version: &Version,
) -> Result<Option<(TableId, Effect<'a>)>, DecodeError> {
    let head = reader.varint()?;
    if head == u64::from(END) {
        return Ok(None);
    }
    let id = u16::try_from((head >> 2).wrapping_sub(1)).ok().map(TableId);
    let found = id.and_then(|id| Some((id, version.table(id)?)));
    let (id, table) = found.ok_or(DecodeError::Invalid("table number"))?;
    let place: u32 = reader.number()?;
    let effect = match head & 3 {
        INSERT => Effect::Insert(RowId(place), table.shape.take_row(reader)?),
        REMOVE => Effect::Remove(RowId(place)),
        SET => {
            let (count, start) = (reader.count()?, reader.rest());
            (0..count).try_for_each(|_| read_setting(reader, &table.shape).map(drop))?;
            Effect::Set(RowId(place), Settings(&start[..start.len() - reader.rest().len()]))
        }
        _ => match reader.number()? {
            // No sweep writes one, and a page would not raise its counter.
            leaf if table.shape.counted.contains(&leaf) => {
                return Err(DecodeError::Invalid("page: its column is auto-increment"));
            }
            leaf => Effect::Page { chunk: place as usize, leaf, bytes: reader.bytes()? },
        },
    };
    Ok(Some((id, effect)))
}
