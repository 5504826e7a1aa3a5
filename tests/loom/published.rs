//! Publishing and reclaiming versions, under the interleavings and reorderings that loom explores.

#[cfg(not(crossbeam_loom))]
compile_error!("run `cargo test` inside tests/loom, with RUSTFLAGS unset");

#[path = "../../src/store/published.rs"]
mod published;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use loom::cell::UnsafeCell;
use loom::thread;
use published::Published;

const DROPPED: u32 = u32::MAX;

/// Whether any run reclaimed a value while its writer was still at work.
static RECLAIMED: AtomicBool = AtomicBool::new(false);

/// Loom fails a run in which reading the cell is not ordered after its making and before its drop.
struct Value {
    number: UnsafeCell<u32>,
    dropped: Arc<AtomicBool>,
}

// SAFETY: the cell is written only before it is shared and in `drop`, which is what loom checks.
unsafe impl Sync for Value {}

impl Value {
    fn new(number: u32) -> Self {
        Self { number: UnsafeCell::new(number), dropped: Arc::default() }
    }

    fn number(&self) -> u32 {
        // SAFETY: loom checks the access before it runs the closure.
        self.number.with(|number| unsafe { *number })
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        let number = self.number();
        assert_ne!(number, DROPPED, "a reader reached a dropped value");
        Self::new(number)
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        // SAFETY: loom checks the access before it runs the closure.
        self.number.with_mut(|number| unsafe { *number = DROPPED });
        self.dropped.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_reader_racing_with_stores_sees_only_whole_live_values_in_order() {
    // Enough for the epoch to advance past the first value.
    const STORES: u32 = 3;
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.max_branches = 10_000;
    model.check(|| {
        let first = Value::new(0);
        let first_dropped = first.dropped.clone();
        let published = Arc::new(Published::new(first));
        let (for_reader, for_writer) = (published.clone(), published.clone());
        let reader = thread::spawn(move || [(); 2].map(|()| for_reader.load().number()));
        let writer = thread::spawn(move || {
            (1..=STORES).for_each(|number| for_writer.store(Value::new(number)));
            RECLAIMED.fetch_or(first_dropped.load(Ordering::Relaxed), Ordering::Relaxed);
        });
        let [earlier, later] = reader.join().unwrap();
        writer.join().unwrap();
        assert!(earlier <= later && later <= STORES, "read {earlier} and then {later}");
    });
    assert!(RECLAIMED.load(Ordering::Relaxed), "no run got as far as reclaiming");
}

/// Pinning has a fence, which would hide a swap that does not release. Pinning again has none.
#[test]
fn a_value_stored_by_a_thread_that_is_already_pinned_arrives_whole() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let published = Arc::new(Published::new(Value::new(0)));
        let (for_reader, for_writer) = (published.clone(), published.clone());
        let reader = thread::spawn(move || for_reader.load().number());
        let writer = thread::spawn(move || {
            let _pinned = crossbeam_epoch::pin();
            for_writer.store(Value::new(1));
        });
        assert!(reader.join().unwrap() <= 1);
        writer.join().unwrap();
    });
}
