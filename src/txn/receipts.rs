//! Which calls of each connection have committed, so that a client who never heard can ask.
//!
//! A receipt is written in its call's own transaction, so no crash can part the two. Only a call
//! that succeeds writes one: the numbers that it passes over are those of calls that failed.

use std::ops::Bound;

use worldkeep_module::host::{Host, Invocation, Selection};
use worldkeep_schema::{ConnectionId, Data, Duration, Identity, Timestamp};

use super::checks::split_row;
use super::transaction::Transaction;
use crate::limits::{RECEIPT_KEPT_MS, RECEIPT_TOUCH_MS};
use crate::store::{BY_ID, BY_TOUCHED, Parts, Version};

/// How many of a connection's newest calls are remembered.
pub(crate) const WINDOW_CALLS: u64 = 2 * u128::BITS as u64;
/// Old rows removed for each new one. More than one, so that the table shrinks after a rush.
const EXPIRIES_PER_ROW: u32 = 2;

type Row = (ConnectionId, Identity, Timestamp, u64, u128, u128);

/// What is known of one connection's calls.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Receipts {
    /// One past the last that committed.
    pub next: u64,
    /// A ring, with the bit of each failed call set.
    failed: [u128; 2],
}

fn place(number: u64) -> (usize, u128) {
    ((number / 128 % 2) as usize, 1 << (number % 128))
}

impl Receipts {
    /// Those of `connection` and whose they are, if it has committed a call lately.
    pub fn of(version: &Version, connection: ConnectionId) -> Option<(Identity, Self)> {
        let table = version.at(version.receipts_id());
        let row = table.find(BY_ID.index(), &connection.to_bytes())?;
        let (_, sender, _, next, low, high) = row.decode::<Row>().expect("a receipt's row");
        Some((sender, Self { next, failed: [low, high] }))
    }

    /// Whether a call before `next` failed; `None` if it is out of the window.
    pub fn has_failed(&self, number: u64) -> Option<bool> {
        let (half, bit) = place(number);
        (self.next - number <= WINDOW_CALLS).then(|| self.failed[half] & bit != 0)
    }

    fn add(&mut self, number: u64) {
        for passed in self.next.max(number.saturating_sub(WINDOW_CALLS))..number {
            let (half, bit) = place(passed);
            self.failed[half] |= bit;
        }
        let (half, bit) = place(number);
        self.failed[half] &= !bit;
        self.next = number.saturating_add(1);
    }
}

impl Transaction<'_> {
    /// Records that a call has succeeded. Only the committer does this, so calls never conflict on it.
    pub(super) fn write_receipt(&mut self, number: u64, call: &Invocation<'_>) {
        let (id, key) = (self.version.receipts_id(), call.connection.0.to_le_bytes());
        let table = self.version.at(id);
        let Some(row) = table.find(BY_ID.index(), &key) else {
            return self.write_first_receipt(number, call);
        };
        let wide = |leaf| u128::from_bytes(row.leaf(leaf)).expect("a receipt's ring");
        let touched = Timestamp::from_bytes(row.leaf(2)).expect("a receipt's time");
        let next = u64::from_bytes(row.leaf(3)).expect("a receipt's number");
        let (row, old) = (row.id, Receipts { next, failed: [wide(4), wide(5)] });
        let mut new = old;
        new.add(number);
        let (time, next) = (call.time.0.to_le_bytes(), new.next.to_le_bytes());
        let is_stale = call.time - touched >= Duration::from_millis(RECEIPT_TOUCH_MS);
        let [low, high] = new.failed.map(u128::to_le_bytes);
        let changes: smallvec::SmallVec<[(usize, &[u8]); 4]> = [
            is_stale.then_some((2, &time[..])),
            Some((3, &next[..])),
            (new.failed[0] != old.failed[0]).then_some((4, &low[..])),
            (new.failed[1] != old.failed[1]).then_some((5, &high[..])),
        ]
        .into_iter()
        .flatten()
        .collect();
        self.set_leaves(id, row, &changes);
    }

    #[cold]
    fn write_first_receipt(&mut self, number: u64, call: &Invocation<'_>) {
        let (table, mut receipts) = (self.version.receipts_id(), Receipts::default());
        receipts.add(number);
        let Receipts { next, failed: [low, high] } = receipts;
        let row: Row = (call.connection, call.sender, call.time, next, low, high);
        let oldest = call.time - Duration::from_millis(RECEIPT_KEPT_MS + RECEIPT_TOUCH_MS);
        let (lower, upper) = (Bound::Unbounded, Bound::Excluded(&oldest.to_bytes()[..]));
        let expired = Selection::Range { index: BY_TOUCHED, lower, upper, descending: false };
        // A call that has only just kept within its size leaves no room for the checked operations.
        self.as_system(|this| this.delete_where(table, expired, EXPIRIES_PER_ROW)).ok();
        let (row, mut parts) = (row.to_bytes(), Parts::new());
        split_row(self.version.at(table), &row, &mut parts).expect("a receipt's row");
        self.put_row(table, &parts);
    }
}
