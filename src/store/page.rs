//! A run of bytes aligned to a cache line, shared between versions until it is written.
//!
//! The reference count lives in its own allocation. Beside the bytes it would push a 4 KiB page
//! into the allocator's next size class, which wastes a quarter.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable};
use triomphe::Arc;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Frees the lines when the last page that points at them is dropped.
struct Owner {
    lines: NonNull<[Line]>,
    /// See [`Page::stamp`]; 0 since the last write.
    stamp: AtomicU64,
}

static NEXT_STAMP: AtomicU64 = AtomicU64::new(1);

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::leak` in `Page::from_lines`, and no page is left.
        drop(unsafe { Box::from_raw(self.lines.as_ptr()) });
    }
}

#[derive(Clone)]
pub(super) struct Page {
    /// The owner's pointer again, so that a read does not touch the owner's cache line.
    lines: NonNull<[Line]>,
    owner: Arc<Owner>,
}

// SAFETY: a page acts as an `Arc<[Line]>`: shared bytes are only read, and writing needs `&mut`
// and the only reference.
unsafe impl Send for Page {}
// SAFETY: as for `Send`.
unsafe impl Sync for Page {}

impl Page {
    /// At least `bytes` zero bytes.
    pub fn zeroed(bytes: usize) -> Self {
        Self::from_lines(vec![Line::zeroed(); bytes.div_ceil(size_of::<Line>())].into())
    }

    /// At least `bytes` bytes: `start`, and then zeros.
    pub fn starting_with(start: &[u8], bytes: usize) -> Self {
        let count = bytes.div_ceil(size_of::<Line>());
        let ((whole, rest), mut lines) = (start.as_chunks(), Vec::with_capacity(count));
        lines.extend(whole.iter().map(|&line| Line(line)));
        lines.resize(count, Line::zeroed());
        bytemuck::must_cast_slice_mut(&mut lines[whole.len()..])[..rest.len()]
            .copy_from_slice(rest);
        Self::from_lines(lines.into())
    }

    fn from_lines(lines: Box<[Line]>) -> Self {
        let lines = NonNull::from(Box::leak(lines));
        Self { lines, owner: Arc::new(Owner { lines, stamp: AtomicU64::new(0) }) }
    }

    fn lines(&self) -> &[Line] {
        // SAFETY: `owner` keeps the lines alive, and a writer would need `&mut` to the only page.
        unsafe { self.lines.as_ref() }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::must_cast_slice(self.lines())
    }

    /// The bytes, after copying them if another version can see them.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if !self.owner.is_unique() {
            self.unshare();
        }
        self.owner.stamp.store(0, Ordering::Relaxed);
        // SAFETY: this is the only page that points at the lines, and it is borrowed mutably.
        // `is_unique` loads with acquire, so reads through dropped clones have finished.
        bytemuck::must_cast_slice_mut(unsafe { self.lines.as_mut() })
    }

    #[inline(never)]
    fn unshare(&mut self) {
        *self = Self::from_lines(self.lines().into());
    }

    /// A number that no other page has, and that this one keeps until it is written.
    pub fn stamp(&self) -> u64 {
        let draw = |old| (old == 0).then(|| NEXT_STAMP.fetch_add(1, Ordering::Relaxed));
        // Whichever thread's number is stored, it stays while this reference lives.
        _ = self.owner.stamp.fetch_update(Ordering::Relaxed, Ordering::Relaxed, draw);
        self.owner.stamp.load(Ordering::Relaxed)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self.lines.as_ptr(), other.lines.as_ptr())
    }
}
