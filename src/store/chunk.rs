//! A run of [`PAGE_ROWS`] row slots: one page for each leaf, and which slots hold a row.

use triomphe::Arc;

use super::heap::{Heap, Span};
use super::page::Page;
use super::shape::{Shape, Storage};
use crate::limits::PAGE_ROWS;

/// One bit for each slot of a chunk.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Mask(pub [u64; PAGE_ROWS / 64]);

impl Mask {
    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }

    #[inline]
    pub fn flip(&mut self, slot: usize) {
        self.0[slot / 64] ^= 1 << (slot % 64);
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// One past the highest set slot.
    pub fn end(&self) -> usize {
        let last = self.0.iter().rposition(|&word| word != 0);
        last.map_or(0, |at| at * 64 + 64 - self.0[at].leading_zeros() as usize)
    }

    pub fn first_clear(&self) -> Option<usize> {
        let at = self.0.iter().position(|&word| word != u64::MAX)?;
        Some(at * 64 + self.0[at].trailing_ones() as usize)
    }

    pub fn combine(self, other: Self, op: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|at| op(self.0[at], other.0[at])))
    }

    pub fn slots(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(at, mut word)| {
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
                word &= word - 1;
                Some(at * 64 + bit)
            })
        })
    }
}

/// One leaf's values for a chunk.
#[derive(Clone)]
pub(super) struct Column {
    pub page: Page,
    pub storage: Storage,
    heap: Option<Arc<Heap>>,
}

impl Column {
    pub fn new(storage: Storage) -> Self {
        Self::of_page(storage, Page::zeroed(PAGE_ROWS * storage.width()))
    }

    /// A column that has nothing in a heap.
    pub fn of_page(storage: Storage, page: Page) -> Self {
        Self { page, storage, heap: None }
    }

    /// A column with `value` in every slot, for any number of chunks to share.
    pub fn filled(storage: Storage, value: &[u8]) -> Self {
        let mut column = Self::new(storage);
        if storage == Storage::Heap {
            let spans = bytemuck::cast_slice_mut(column.page.bytes_mut());
            column.heap = Some(Arc::new(Heap::repeating(spans, value)));
        } else {
            (0..PAGE_ROWS).for_each(|slot| column.set(slot, value));
        }
        column
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> &[u8] {
        let width = self.storage.width();
        let stored = &self.page.bytes()[slot * width..][..width];
        if let Storage::Fixed(_) = self.storage { stored } else { self.value_in(stored) }
    }

    /// The value that a slot's bytes stand for.
    fn value_in<'a>(&'a self, stored: &'a [u8]) -> &'a [u8] {
        let width = stored.len();
        match self.storage {
            Storage::Fixed(_) => stored,
            Storage::Padded(_) => &stored[..stored[width - 1].into()],
            Storage::Heap => {
                self.heap.as_ref().expect("a row has a value").get(*bytemuck::from_bytes(stored))
            }
        }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, value: &[u8]) {
        // The common widths are spelled out so that they compile to one store, not a call.
        if self.storage == Storage::Fixed(8) {
            self.page.bytes_mut()[slot * 8..][..8].copy_from_slice(value);
        } else if self.storage == Storage::Fixed(4) {
            self.page.bytes_mut()[slot * 4..][..4].copy_from_slice(value);
        } else {
            self.set_any(slot, value);
        }
    }

    fn set_any(&mut self, slot: usize, value: &[u8]) {
        let width = self.storage.width();
        let page = self.page.bytes_mut();
        match self.storage {
            Storage::Fixed(_) => page[slot * width..][..width].copy_from_slice(value),
            Storage::Padded(_) => {
                let stored = &mut page[slot * width..][..width];
                stored.fill(0);
                stored[..value.len()].copy_from_slice(value);
                stored[width - 1] = value.len() as u8;
            }
            Storage::Heap => {
                let spans: &mut [Span] = bytemuck::cast_slice_mut(page);
                Arc::make_mut(self.heap.get_or_insert_default()).replace(spans, slot, value);
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.page.bytes().len() + self.heap.as_ref().map_or(0, |heap| heap.memory_bytes())
    }

    /// Which of the slots in `among` hold different values in the two columns.
    pub fn changed(&self, new: &Self, among: Mask) -> Mask {
        let mut changed = Mask::default();
        if self.page.is_same(&new.page) {
            return changed;
        }
        if self.storage == Storage::Heap {
            for slot in among.slots() {
                let (old, new) = (self.get(slot), new.get(slot));
                if !std::ptr::eq(old, new) && old != new {
                    changed.flip(slot);
                }
            }
            return changed;
        }
        let width = self.storage.width();
        let bytes = among.end() * width;
        let (old, new) = (&self.page.bytes()[..bytes], &new.page.bytes()[..bytes]);
        worldkeep_simd::diff(old, new, width, &mut changed.0);
        changed.combine(among, |a, b| a & b)
    }
}

#[derive(Clone)]
pub(crate) struct Chunk {
    pub(super) live: Mask,
    pub(super) columns: Box<[Column]>,
}

impl Chunk {
    pub fn new(shape: &Shape) -> Self {
        let columns = shape.storage.iter().copied().map(Column::new).collect();
        Self { live: Mask::default(), columns }
    }

    /// Empties a slot. Fixed values stay as they are, so their pages need not be copied.
    pub fn clear(&mut self, slot: usize) {
        self.live.flip(slot);
        for column in self.columns.iter_mut().filter(|column| column.storage == Storage::Heap) {
            column.set(slot, &[]);
        }
    }
}
