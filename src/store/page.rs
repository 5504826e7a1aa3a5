//! A run of bytes aligned to a cache line, shared between versions until it is written.
//!
//! The reference count lives in its own allocation. Beside the bytes it would push a 4 KiB page
//! into the allocator's next size class, which wastes a quarter.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use triomphe::Arc;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Frees the lines when the last page that points at them is dropped.
struct Owner(NonNull<[Line]>);

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::leak` in `Page::from_lines`, and no page is left.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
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

    fn from_lines(lines: Box<[Line]>) -> Self {
        let lines = NonNull::from(Box::leak(lines));
        Self { lines, owner: Arc::new(Owner(lines)) }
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
        // SAFETY: this is the only page that points at the lines, and it is borrowed mutably.
        // `is_unique` loads with acquire, so reads through dropped clones have finished.
        bytemuck::must_cast_slice_mut(unsafe { self.lines.as_mut() })
    }

    #[inline(never)]
    fn unshare(&mut self) {
        *self = Self::from_lines(self.lines().into());
    }

    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self.lines.as_ptr(), other.lines.as_ptr())
    }
}
