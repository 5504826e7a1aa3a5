//! The values of one chunk's column that have no small fixed size.
//!
//! Values are appended to pages, so a write copies at most the open page. The column's own page
//! holds a [`Span`] for each row.

use bytemuck::{Pod, Zeroable};
use triomphe::Arc;

use crate::limits::HEAP_PAGE_BYTES;

/// Where a value is. The zero span is no value.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Span {
    page: u16,
    offset: u16,
    len: u32,
}

#[derive(Clone, Default)]
pub(super) struct Heap {
    pages: Vec<Arc<Vec<u8>>>,
    live_bytes: usize,
    dead_bytes: usize,
}

impl Heap {
    pub fn memory_bytes(&self) -> usize {
        self.pages.iter().map(|page| page.capacity()).sum()
    }

    /// Points every span at one copy of `value`. Each counts as live, since each is freed alone.
    pub fn repeating(spans: &mut [Span], value: &[u8]) -> Self {
        let mut heap = Self::default();
        spans.fill(heap.push(value));
        heap.live_bytes *= spans.len();
        heap
    }

    #[inline]
    pub fn get(&self, span: Span) -> &[u8] {
        &self.pages[usize::from(span.page)][span.offset.into()..][..span.len as usize]
    }

    /// Points `spans[row]` at a copy of `value`, or at nothing if `value` is empty.
    pub fn replace(&mut self, spans: &mut [Span], row: usize, value: &[u8]) {
        let freed = std::mem::replace(&mut spans[row], Span::zeroed()).len as usize;
        self.live_bytes -= freed;
        self.dead_bytes += freed;
        // A chunk's rows alone fill at most one page each, so compacting always frees page numbers.
        let mostly_dead = self.dead_bytes > self.live_bytes.max(HEAP_PAGE_BYTES);
        if mostly_dead || self.pages.len() == usize::from(u16::MAX) {
            let old = std::mem::take(self);
            for span in spans.iter_mut().filter(|span| span.len > 0) {
                *span = self.push(old.get(*span));
            }
        }
        if !value.is_empty() {
            spans[row] = self.push(value);
        }
    }

    fn push(&mut self, value: &[u8]) -> Span {
        if self.pages.last().is_none_or(|open| open.len() + value.len() > HEAP_PAGE_BYTES) {
            self.pages.push(Arc::default());
        }
        let page = self.pages.len() - 1;
        let open = Arc::make_mut(&mut self.pages[page]);
        let span = Span { page: page as u16, offset: open.len() as u16, len: value.len() as u32 };
        if open.spare_capacity_mut().len() < value.len() {
            let doubled = (2 * open.len()).min(HEAP_PAGE_BYTES) - open.len();
            open.reserve_exact(doubled.max(value.len()));
        }
        open.extend_from_slice(value);
        self.live_bytes += value.len();
        span
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewriting_keeps_every_value_and_memory_follows_the_live_bytes() {
        for (seed, rows, bytes_max) in [(0, 1, 40), (1, 512, 40), (2, 64, 3000), (3, 8, 20_000)] {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut heap, mut spans) = (Heap::default(), vec![Span::zeroed(); rows]);
            let (mut twin, mut kept) = (vec![Vec::new(); rows], Vec::new());
            for step in 0..10_000 {
                // Values shrink at the end, and memory must follow them down.
                let len = rng.usize(..if step < 8000 { bytes_max } else { 3 });
                let row = rng.usize(..rows);
                twin[row].resize(len, 0);
                rng.fill(&mut twin[row]);
                heap.replace(&mut spans, row, &twin[row]);
                let live: usize = twin.iter().map(Vec::len).sum();
                let held: usize = heap.pages.iter().map(|page| page.capacity()).sum();
                assert!(held <= 4 * (live + HEAP_PAGE_BYTES), "seed {seed}: {held} for {live}");
                kept.extend((step % 999 == 0).then(|| (heap.clone(), spans.clone(), twin.clone())));
            }
            for (heap, spans, twin) in kept {
                for (span, value) in spans.into_iter().zip(twin) {
                    let stored = if span.len == 0 { &[] } else { heap.get(span) };
                    assert!(stored == value, "seed {seed}");
                }
            }
        }
    }
}
