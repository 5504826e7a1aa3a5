//! Running a function over whole column pages, in parallel, and writing whole pages back.

use rayon::prelude::*;
use smallvec::SmallVec;
use triomphe::Arc;
use worldkeep_module::host::{SweepColumn, SweepKernel, SweepSlice};

use super::chunk::{Chunk, Column, Mask};
use super::page::Page;
use super::{Key, Row, RowId, Table};
use crate::limits::SWEEP_CHUNKS_PER_JOB_MIN;

/// For each chunk in order, the slots that a sweep changed in each of some leaves.
pub(crate) struct Swept {
    leaves: Vec<usize>,
    changed: Vec<SmallVec<[Mask; 3]>>,
}

/// What a sweep changed in one page.
pub(crate) struct PageChange<'a> {
    pub leaf: usize,
    pub chunk: usize,
    /// The page up to its last live row.
    pub bytes: &'a [u8],
    live: Mask,
    changed: Mask,
}

impl PageChange<'_> {
    pub fn row_count(&self) -> usize {
        self.changed.count()
    }

    /// Zeroes the empty slots in a copy of `bytes`. They hold what is left of deleted rows and of
    /// calls that were undone.
    pub fn blank_empty_slots(&self, copy: &mut [u8]) {
        let end = self.live.end();
        let width = copy.len() / end;
        let empty = Mask(self.live.0.map(|word| !word)).slots();
        empty.take_while(|&slot| slot < end).for_each(|slot| copy[slot * width..][..width].fill(0));
    }

    pub fn rows(&self) -> impl Iterator<Item = RowId> {
        self.changed.slots().map(|slot| RowId::new(self.chunk, slot))
    }
}

impl Table {
    /// Runs `kernel` over every live row. The columns must be distinct plain leaves, and the written
    /// ones in no unique index. `before` is a clone of this table, from which index entries are found.
    ///
    /// The result says what changed in the indexed leaves, or in all if `is_logged`. That is found
    /// while each page is in the cache.
    pub(crate) fn sweep(
        &mut self,
        before: &Self,
        (columns, kernel): (&[SweepColumn], &SweepKernel<'_>),
        is_logged: bool,
    ) -> Swept {
        let written = columns.iter().filter(|column| column.write).map(|c| usize::from(c.leaf));
        let is_wanted = |&leaf: &usize| is_logged || self.shape.indexes_of_leaf[leaf] != 0;
        let leaves: Vec<usize> = written.clone().filter(is_wanted).collect();
        let chunks = self.chunks.items_mut().into_par_iter().with_min_len(SWEEP_CHUNKS_PER_JOB_MIN);
        let changed = chunks.map(|chunk| {
            let old = (!leaves.is_empty()).then(|| chunk.clone());
            let new = Arc::make_mut(chunk);
            sweep_chunk(new, columns, kernel);
            let Some(old) = old else { return SmallVec::new() };
            leaves.iter().map(|&at| old.columns[at].changed(&new.columns[at], new.live)).collect()
        });
        let swept = Swept { changed: changed.collect(), leaves };
        for index in self.each_index(self.indexes_reading(written)) {
            for (id, old) in self.moved_keys(before, &swept, index) {
                self.move_in_index(index, old, id);
            }
        }
        swept
    }

    /// The rows whose key in `index` is not what it was, with the old key.
    fn moved_keys(&self, before: &Self, swept: &Swept, index: usize) -> Vec<(RowId, Key)> {
        let pairs: Vec<_> = before.chunks.iter().zip(self.chunks.iter()).collect();
        (pairs.into_par_iter().zip(&swept.changed).with_min_len(SWEEP_CHUNKS_PER_JOB_MIN))
            .flat_map_iter(|(((at, old), (_, new)), masks)| {
                let changed = (swept.leaves.iter().zip(masks))
                    .filter(|(leaf, _)| self.shape.indexes[index].leaves.contains(leaf))
                    .fold(Mask::default(), |all, (_, &one)| all.combine(one, |a, b| a | b));
                changed.slots().filter_map(move |slot| {
                    let id = RowId::new(at, slot);
                    let key = self.key_of(index, Row { id, chunk: old });
                    (key != self.key_of(index, Row { id, chunk: new })).then_some((id, key))
                })
            })
            .collect()
    }

    /// The pages that this table's last sweep changed.
    pub(crate) fn swept_pages(&self, swept: &Swept) -> Vec<PageChange<'_>> {
        let mut pages = Vec::with_capacity(swept.changed.len() * swept.leaves.len());
        for ((chunk, Chunk { live, columns }), masks) in self.chunks.iter().zip(&swept.changed) {
            let leaves = swept.leaves.iter().zip(masks);
            for (&leaf, &changed) in leaves.filter(|(_, mask)| **mask != Mask::default()) {
                let column = &columns[leaf];
                let bytes = &column.page.bytes()[..live.end() * column.storage.width()];
                pages.push(PageChange { leaf, chunk, bytes, live: *live, changed });
            }
        }
        pages
    }

    /// Applies a [`PageChange`]. False if it does not fit this table.
    pub(crate) fn write_page(&mut self, leaf: usize, chunk: usize, bytes: &[u8]) -> bool {
        let width = self.shape.layout.leaves.get(leaf).and_then(|leaf| leaf.ty.plain_width());
        let live = self.chunks.get(chunk).map(|chunk| chunk.live);
        let Some((width, live)) = width.zip(live).filter(|(w, l)| w * l.end() == bytes.len())
        else {
            return false;
        };
        if self.shape.indexes_of_leaf[leaf] == 0 {
            let page = self.chunks.get_mut(chunk).columns[leaf].page.bytes_mut();
            page[..bytes.len()].copy_from_slice(bytes);
        } else {
            for slot in live.slots() {
                self.set(RowId::new(chunk, slot), &[(leaf, &bytes[slot * width..][..width])]);
            }
        }
        true
    }
}

fn sweep_chunk(chunk: &mut Chunk, wanted: &[SweepColumn], kernel: &SweepKernel<'_>) {
    let (live, rows) = (chunk.live, chunk.live.count());
    let mut columns: SmallVec<[Option<&mut Column>; 16]> = wanted.iter().map(|_| None).collect();
    for (leaf, column) in chunk.columns.iter_mut().enumerate() {
        if let Some(at) = wanted.iter().position(|wanted| usize::from(wanted.leaf) == leaf) {
            columns[at] = Some(column);
        }
    }
    let mut columns: SmallVec<[&mut Column; 16]> = columns.into_iter().flatten().collect();
    if live.end() == rows {
        let pages = columns.iter_mut().map(|column| (column.storage.width(), &mut column.page));
        return run_kernel(pages, wanted, rows, kernel);
    }
    // The kernel must not see empty slots, so the live rows are packed together and put back.
    let mut packed: SmallVec<[(usize, Page); 8]> = SmallVec::new();
    for column in &columns {
        let width = column.storage.width();
        let mut page = Page::zeroed(rows * width);
        for (value, slot) in page.bytes_mut().chunks_exact_mut(width).zip(live.slots()) {
            value.copy_from_slice(column.get(slot));
        }
        packed.push((width, page));
    }
    run_kernel(packed.iter_mut().map(|(width, page)| (*width, page)), wanted, rows, kernel);
    for ((column, (width, page)), wanted) in columns.iter_mut().zip(&packed).zip(wanted) {
        if wanted.write {
            let values = page.bytes().chunks_exact(*width).zip(live.slots());
            values.for_each(|(value, slot)| column.set(slot, value));
        }
    }
}

fn run_kernel<'a>(
    pages: impl Iterator<Item = (usize, &'a mut Page)>,
    wanted: &[SweepColumn],
    rows: usize,
    kernel: &SweepKernel<'_>,
) {
    let mut slices: SmallVec<[SweepSlice<'_>; 16]> = (pages.zip(wanted))
        .map(|((width, page), wanted)| match wanted.write {
            true => SweepSlice::Write(&mut page.bytes_mut()[..rows * width]),
            false => SweepSlice::Read(&page.bytes()[..rows * width]),
        })
        .collect();
    kernel(&mut slices);
}
