//! Subscriptions to a whole table, or to the events of an event table.

use worldkeep_net::wire::{Handle, Notice};
use worldkeep_schema::{TableId, put_bytes};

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
    pub views: usize,
    delta: Vec<u8>,
    event_count: u64,
    events: Vec<u8>,
    snapshot: Option<Vec<u8>>,
}

impl Feed {
    pub fn new(version: &Version, table: TableId) -> Self {
        let description = describe(version, &[table]);
        Self {
            description,
            views: 0,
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

pub(super) enum Progress {
    /// Waiting for room in a tick.
    Queued,
    /// Gets the feed's snapshot on this tick.
    Starting,
    Live,
    /// Not being served. This is what the client has.
    Behind(Box<Table>),
}

pub(super) struct TableView {
    pub table: TableId,
    pub progress: Progress,
    held_events: Vec<u8>,
    missed_events: u64,
}

impl TableView {
    pub fn new(table: TableId) -> Self {
        Self { table, progress: Progress::Queued, held_events: Vec::new(), missed_events: 0 }
    }

    pub fn pause(&mut self, version: &Version) {
        if matches!(self.progress, Progress::Live) {
            self.progress = Progress::Behind(Box::new(version.at(self.table).clone()));
        }
    }

    /// Keeps this tick's events for a client that is not being served, as far as there is room.
    pub fn hold(&mut self, feed: &Feed) {
        if self.missed_events > 0
            || self.held_events.len() + feed.events.len() > HELD_EVENT_BYTES_MAX
        {
            self.missed_events += feed.event_count;
        } else {
            self.held_events.extend_from_slice(&feed.events);
        }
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
        out.extend(std::mem::take(&mut self.held_events));
        if self.missed_events > 0 {
            Notice::EventsMissed(std::mem::take(&mut self.missed_events)).encode(out);
        }
        out.extend_from_slice(&feed.events);
    }
}
