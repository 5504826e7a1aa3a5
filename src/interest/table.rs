//! Subscriptions to a whole table, or to the events of an event table.

use worldkeep_net::wire::{Handle, Notice};
use worldkeep_schema::{TableId, put_bytes};

use super::accounts::Holders;
use super::entity::{describe, put_patch};
use crate::limits::{HELD_EVENT_BYTES_MAX, SCRATCH_BYTES_KEPT};
use crate::store::{RowChange, Table, Version};
use crate::txn::Events;

/// Appends the notices that turn a copy of `old` into a copy of `new`. A row's handle is its slot.
fn put_diff(out: &mut Vec<u8>, old: &Table, new: &Table) {
    let (mut row_bytes, mut scratch) = (Vec::new(), Vec::new());
    old.diff(new, |change| match change {
        RowChange::Removed(row) => Notice::Drop(Handle(row.id.0)).encode(out),
        RowChange::Updated { new, leaves } => {
            put_patch(out, (Handle(new.id.0), 0), new, leaves.iter().copied(), &mut scratch);
        }
        RowChange::Inserted(row) => {
            row_bytes.clear();
            row.encode(&mut row_bytes);
            scratch.clear();
            put_bytes(&mut scratch, &row_bytes);
            Notice::Put(Handle(row.id.0), &scratch).encode(out);
        }
    });
}

/// The bytes that all of a table's subscribers share on one tick.
pub(super) struct Feed {
    pub description: String,
    pub holders: Holders,
    delta: Vec<u8>,
    event_count: u64,
    events: Vec<u8>,
    snapshot: Option<Vec<u8>>,
}

impl Feed {
    pub fn new(version: &Version, table: TableId) -> Self {
        let description = describe([version.at(table).def()], false);
        Self {
            description,
            holders: Holders::default(),
            delta: Vec::new(),
            event_count: 0,
            events: Vec::new(),
            snapshot: None,
        }
    }

    pub fn advance(&mut self, table: TableId, old: &Version, new: &Version, events: &Events) {
        self.snapshot = None;
        for buffer in [&mut self.delta, &mut self.events] {
            buffer.clear();
            buffer.shrink_to(SCRATCH_BYTES_KEPT);
        }
        put_diff(&mut self.delta, old.at(table), new.at(table));
        self.event_count = 0;
        for (_, row) in events.iter().filter(|event| event.0 == table) {
            Notice::Event(row).encode(&mut self.events);
            self.event_count += 1;
        }
    }

    pub fn has_news(&self) -> bool {
        !self.delta.is_empty() || !self.events.is_empty()
    }

    /// Encodes every row, once for this tick, and returns the size.
    pub fn prepare_snapshot(&mut self, table: &Table) -> usize {
        let encode = || {
            let mut out = Vec::new();
            put_diff(&mut out, &Table::new(table.shape.clone()), table);
            out
        };
        self.snapshot.get_or_insert_with(encode).len()
    }
}

pub(super) enum Progress<Held> {
    /// Waiting for room in a tick.
    Queued,
    /// Gets its first rows on this tick.
    Starting,
    Live,
    /// Not being served. This tells what the client has.
    Behind(Held),
}

impl<Held> Progress<Held> {
    pub fn pause(&mut self, held: impl FnOnce() -> Held) {
        if matches!(self, Self::Live) {
            *self = Self::Behind(held());
        }
    }
}

/// The events of a client that is not being served, as far as there is room.
#[derive(Default)]
pub(super) struct HeldEvents {
    notices: Vec<u8>,
    missed: u64,
}

impl HeldEvents {
    pub fn hold(&mut self, notices: &[u8], count: u64) {
        if self.missed > 0 || self.notices.len() + notices.len() > HELD_EVENT_BYTES_MAX {
            self.missed += count;
        } else {
            self.notices.extend_from_slice(notices);
        }
    }

    pub fn release(&mut self, out: &mut Vec<u8>) {
        let Self { notices, missed } = std::mem::take(self);
        out.extend(notices);
        if missed > 0 {
            Notice::EventsMissed(missed).encode(out);
        }
    }
}

pub(super) struct TableView {
    pub table: TableId,
    pub progress: Progress<Box<Table>>,
    held: HeldEvents,
}

impl TableView {
    pub fn new(table: TableId) -> Self {
        Self { table, progress: Progress::Queued, held: HeldEvents::default() }
    }

    /// Keeps this tick's events for a client that is not being served.
    pub fn hold(&mut self, feed: &Feed) {
        self.held.hold(&feed.events, feed.event_count);
    }

    pub fn write(&mut self, version: &Version, feed: &Feed, out: &mut Vec<u8>) {
        match std::mem::replace(&mut self.progress, Progress::Live) {
            Progress::Queued => unreachable!("a queued view is not served"),
            Progress::Starting => {
                out.extend_from_slice(feed.snapshot.as_ref().expect("the snapshot is prepared"));
                Notice::Ready.encode(out);
            }
            Progress::Live => out.extend_from_slice(&feed.delta),
            Progress::Behind(held) => put_diff(out, &held, version.at(self.table)),
        }
        self.held.release(out);
        out.extend_from_slice(&feed.events);
    }
}
