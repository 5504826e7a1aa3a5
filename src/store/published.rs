//! A value that one thread replaces and any thread reads, with no lock on either side.
//!
//! A reader pins the epoch only while it clones the value, since a long pin would stall all
//! reclamation. This file depends on nothing else in the engine, so that `tests/loom` can compile
//! it against loom's atomics.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use crossbeam_epoch::{Atomic, Owned};

/// `T` should be cheap to clone: a counted reference, or a few of them.
pub(crate) struct Published<T: Clone + Send + Sync + 'static> {
    /// Never null.
    current: Atomic<T>,
}

impl<T: Clone + Send + Sync + 'static> Published<T> {
    pub fn new(value: T) -> Self {
        Self { current: Atomic::new(value) }
    }

    pub fn load(&self) -> T {
        let guard = crossbeam_epoch::pin();
        // SAFETY: the pointer is never null, and `store` frees it only after this guard is gone.
        unsafe { self.current.load(Ordering::Acquire, &guard).deref() }.clone()
    }

    pub fn store(&self, value: T) {
        let guard = crossbeam_epoch::pin();
        let old = self.current.swap(Owned::new(value), Ordering::AcqRel, &guard);
        // SAFETY: the swap unlinked `old`, so only readers that are pinned now can reach it.
        unsafe { guard.defer_destroy(old) };
        // A version can hold many pages, so it must not wait for this thread's bag to fill.
        guard.flush();
    }
}

impl<T: Clone + Send + Sync + 'static> Drop for Published<T> {
    fn drop(&mut self) {
        let current = std::mem::replace(&mut self.current, Atomic::null());
        // SAFETY: `&mut self` means that no reader is left, and the pointer is not null.
        drop(unsafe { current.into_owned() });
    }
}
