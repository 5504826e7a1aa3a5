//! Byte buffers that a thread reuses from call to call, so that a warm call allocates nothing.
//!
//! A buffer is owned while in use and returns when dropped, so neither a panic nor a second call
//! on the same thread can find one half used.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// Buffers kept by a thread: a call holds two, and so does each open selection.
const SPARE_BUFFERS_MAX: usize = 16;
/// The largest buffer worth keeping, so that one big scan does not hold its memory for good.
const SPARE_BYTES_MAX: usize = 1 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Scratch(Vec<u8>);

impl Scratch {
    /// An empty buffer.
    #[inline]
    pub(crate) fn take() -> Self {
        Self(SPARE.with_borrow_mut(Vec::pop).unwrap_or_default())
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        let mut buffer = std::mem::take(&mut self.0);
        buffer.clear();
        SPARE.with_borrow_mut(|spare| {
            if spare.len() < SPARE_BUFFERS_MAX && buffer.capacity() <= SPARE_BYTES_MAX {
                spare.push(buffer);
            }
        });
    }
}

impl Deref for Scratch {
    type Target = Vec<u8>;

    #[inline]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
