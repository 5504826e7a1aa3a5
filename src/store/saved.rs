//! A chunk's pages as a snapshot holds them, and telling which have changed since the last.

use super::Table;
use super::chunk::{Chunk, Column, Mask};
use super::page::Page;
use super::shape::{Shape, Storage};
use crate::limits::PAGE_ROWS;
use worldkeep_schema::{Reader, Type};

impl Table {
    /// The chunks that hold rows, in order, each with its number.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = (usize, &Chunk)> {
        self.chunks.iter()
    }
}

impl Chunk {
    /// The slots that hold a row.
    pub(crate) fn live(&self) -> Mask {
        self.live
    }

    /// For each leaf, a number that stays the same for as long as its page is not written, and that
    /// no other page has. Comparing these finds the dirty pages without keeping old ones alive.
    pub(crate) fn stamps(&self) -> impl Iterator<Item = u64> {
        self.columns.iter().map(|column| column.page.stamp())
    }

    /// Appends the page of a leaf, up to the last row. Nothing of a deleted row is in it.
    pub(crate) fn save_page(&self, leaf: usize, out: &mut Vec<u8>) {
        let (column, end) = (&self.columns[leaf], self.live.end());
        if column.storage == Storage::Heap {
            for slot in 0..end {
                let value = if self.live.has(slot) { column.get(slot) } else { &[] };
                worldkeep_schema::put_bytes(out, value);
            }
            return;
        }
        let (start, width) = (out.len(), column.storage.width());
        out.extend_from_slice(&column.page.bytes()[..end * width]);
        for slot in Mask(self.live.0.map(|word| !word)).slots().take_while(|&slot| slot < end) {
            out[start + slot * width..][..width].fill(0);
        }
    }

    /// A chunk from one saved page for each leaf; `None` if a row's value is not of its type.
    pub(crate) fn load<'a>(
        shape: &Shape,
        live: Mask,
        pages: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Option<Self> {
        if pages.len() != shape.storage.len() || live == Mask::default() {
            return None;
        }
        let leaves = shape.storage.iter().zip(&shape.layout.leaves).zip(pages);
        let columns =
            leaves.map(|((&storage, leaf), page)| load_page(storage, &leaf.ty, live, page));
        Some(Self { live, columns: columns.collect::<Option<_>>()? })
    }
}

fn is_value(ty: &Type, bytes: &[u8]) -> bool {
    ty.take(&mut Reader::new(bytes)).is_ok_and(|value| value.len() == bytes.len())
}

fn load_page(storage: Storage, ty: &Type, live: Mask, saved: &[u8]) -> Option<Column> {
    if storage == Storage::Heap {
        let (mut column, mut reader) = (Column::new(storage), Reader::new(saved));
        for slot in 0..live.end() {
            let value = reader.bytes().ok()?;
            if live.has(slot) {
                is_value(ty, value).then(|| column.set(slot, value))?;
            }
        }
        return Some(column);
    }
    let width = storage.width();
    if !(live.end() * width..=PAGE_ROWS * width).contains(&saved.len()) {
        return None;
    }
    let is_sound = |slot: usize| match (storage, &saved[slot * width..][..width]) {
        (Storage::Padded(_), [value @ .., len]) => {
            value.get(..usize::from(*len)).is_some_and(|value| is_value(ty, value))
        }
        (_, value) => is_value(ty, value),
    };
    (ty.plain_width().is_some() || live.slots().all(is_sound))
        .then(|| Column::of_page(storage, Page::starting_with(saved, PAGE_ROWS * width)))
}
