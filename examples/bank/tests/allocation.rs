//! A transfer allocates nothing once its thread is warm.

#![allow(unsafe_code, reason = "counting allocations takes a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use worldkeep_module::host::{
    Host, HostError, Invocation, RowKey, Selection, SweepColumn, SweepKernel,
};
use worldkeep_module::schema::{ColumnId, IndexId, TableId};
use worldkeep_module::{Data, Identity, Timestamp};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller meets the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System.alloc` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Says that every balance is 100, and refuses whatever a transfer has no need of.
struct FixedBalances;

type Answer<T> = Result<T, HostError>;

fn refuse<T>() -> Answer<T> {
    Err(HostError("a transfer only gets and sets balances".into()))
}

impl Host for FixedBalances {
    fn get(&mut self, _: RowKey<'_>, _: Option<ColumnId>, out: &mut Vec<u8>) -> Answer<bool> {
        100i64.encode(out);
        Ok(true)
    }

    fn set(&mut self, _: RowKey<'_>, _: ColumnId, _: &[u8]) -> Answer<bool> {
        Ok(true)
    }

    fn insert(&mut self, _: TableId, _: &mut [u8]) -> Answer<()> {
        refuse()
    }

    fn update(&mut self, _: TableId, _: IndexId, _: &[u8]) -> Answer<bool> {
        refuse()
    }

    fn delete(&mut self, _: RowKey<'_>) -> Answer<bool> {
        refuse()
    }

    fn select(&mut self, _: TableId, _: Selection<'_>, _: u32, _: &mut Vec<u8>) -> Answer<u32> {
        refuse()
    }

    fn delete_where(&mut self, _: TableId, _: Selection<'_>, _: u32) -> Answer<u32> {
        refuse()
    }

    fn count(&mut self, _: TableId) -> Answer<u32> {
        refuse()
    }

    fn sweep(&mut self, _: TableId, _: &[SweepColumn], _: &SweepKernel<'_>) -> Answer<()> {
        refuse()
    }
}

#[test]
fn a_warm_transfer_does_not_allocate() {
    let bank = bank::module();
    let call = Invocation {
        connection: Default::default(),
        reducer: bank.schema().reducer_id("transfer").unwrap(),
        args: &(1u32, 2u32, 30i64).to_bytes(),
        sender: Identity::SERVER,
        time: Timestamp(0),
        seed: 0,
    };
    let transfer = || bank.call(&call, &mut FixedBalances).unwrap();
    transfer();
    let warm = ALLOCATIONS.get();
    (0..100).for_each(|_| transfer());
    assert_eq!(ALLOCATIONS.get(), warm);
}
