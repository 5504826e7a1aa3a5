//! One SQL view's rows as its subscribers have them, and this tick's notices, which they share.
//!
//! Each handle keeps the tick of its last change, so a subscriber that is behind needs only a tick.

use worldkeep_net::wire::{Handle, Notice};
use worldkeep_schema::{Layout, Reader, put_varint};

use crate::query::live::Sink;

/// Notices past this size are freed once they are sent.
const NOTICE_BYTES_KEPT: usize = 1024;

#[derive(Default)]
struct Slot {
    /// Empty while the handle is not in use.
    rows: Box<[u8]>,
    changed_tick: u32,
    /// When the handle was given to this row.
    born_tick: u32,
}

#[derive(Default)]
pub(in crate::interest) struct Sheet {
    slots: Vec<Slot>,
    row_bytes: usize,
    /// Changes or events, of `notices_tick`.
    notices: Vec<u8>,
    notices_tick: u32,
    event_count: u64,
}

impl Sheet {
    pub fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot>() + self.row_bytes
    }

    /// The notices of a tick, and how many of them are events.
    pub fn notices(&self, tick: u32) -> (&[u8], u64) {
        if self.notices_tick == tick { (&self.notices, self.event_count) } else { (&[], 0) }
    }

    pub fn is_bulky(&self) -> bool {
        self.notices.capacity() > NOTICE_BYTES_KEPT
    }

    pub fn free_notices(&mut self) {
        (self.notices, self.event_count) = (Vec::new(), 0);
    }

    /// Appends a put for each row.
    pub fn put_all(&self, out: &mut Vec<u8>) {
        let used = self.slots.iter().zip(0..).filter(|(slot, _)| !slot.rows.is_empty());
        used.for_each(|(slot, handle)| Notice::Put(Handle(handle), &slot.rows).encode(out));
    }

    /// Appends what brings a copy from `tick` up to date.
    pub fn put_since(&self, tick: u32, out: &mut Vec<u8>) {
        for (slot, handle) in
            self.slots.iter().zip(0..).filter(|(slot, _)| slot.changed_tick > tick)
        {
            if slot.rows.is_empty() || slot.born_tick > tick {
                Notice::Drop(Handle(handle)).encode(out);
            }
            if !slot.rows.is_empty() {
                Notice::Put(Handle(handle), &slot.rows).encode(out);
            }
        }
    }
}

/// A sheet on the tick in which it is changed.
pub(super) struct Pen<'a> {
    pub sheet: &'a mut Sheet,
    pub layouts: &'a [Layout],
    pub tick: u32,
    /// Whether anyone has the last tick's rows, and so a use for notices.
    pub is_followed: bool,
    pub scratch: &'a mut Vec<u8>,
}

impl Pen<'_> {
    fn begin(&mut self) {
        if std::mem::replace(&mut self.sheet.notices_tick, self.tick) != self.tick {
            self.sheet.notices.clear();
            self.sheet.event_count = 0;
        }
    }
}

/// Appends a patch for each row that differs. `None` if a row has come or gone.
fn put_patches(
    out: &mut Vec<u8>,
    (handle, layouts): (Handle, &[Layout]),
    entities: [&[u8]; 2],
    changes: &mut Vec<u8>,
) -> Option<()> {
    let [mut old, mut new] = entities.map(Reader::new);
    for (layout, table) in layouts.iter().zip(0..) {
        let rows = [old.bytes().ok()?, new.bytes().ok()?];
        if rows[0] == rows[1] {
            continue;
        }
        let [mut old, mut new] = rows.map(Reader::new);
        changes.clear();
        for (leaf, at) in layout.leaves.iter().zip(0..) {
            let (was, is) = (leaf.ty.take(&mut old).ok()?, leaf.ty.take(&mut new).ok()?);
            if was != is {
                put_varint(changes, at);
                changes.extend_from_slice(is);
            }
        }
        Notice::Patch { handle, table, changes }.encode(out);
    }
    Some(())
}

impl Sink for Pen<'_> {
    fn set(&mut self, id: u32, rows: &[u8]) {
        let slots = &mut self.sheet.slots;
        slots.resize_with(slots.len().max(id as usize + 1), Slot::default);
        if *slots[id as usize].rows == *rows {
            return;
        }
        self.begin();
        let Sheet { slots, notices, row_bytes, .. } = self.sheet;
        let (slot, handle, start) = (&mut slots[id as usize], Handle(id), notices.len());
        if self.is_followed
            && put_patches(notices, (handle, self.layouts), [&slot.rows, rows], self.scratch)
                .is_none()
        {
            notices.truncate(start);
            Notice::Put(handle, rows).encode(notices);
        }
        slot.changed_tick = self.tick;
        if slot.rows.len() == rows.len() {
            return slot.rows.copy_from_slice(rows);
        }
        if slot.rows.is_empty() {
            slot.born_tick = self.tick;
        }
        *row_bytes = *row_bytes + rows.len() - slot.rows.len();
        slot.rows = rows.into();
    }

    fn remove(&mut self, id: u32) {
        let slot = self.sheet.slots.get_mut(id as usize);
        let Some(slot) = slot.filter(|slot| !slot.rows.is_empty()) else { return };
        slot.changed_tick = self.tick;
        self.sheet.row_bytes -= std::mem::take(&mut slot.rows).len();
        self.begin();
        if self.is_followed {
            Notice::Drop(Handle(id)).encode(&mut self.sheet.notices);
        }
    }

    fn emit(&mut self, row: &[u8]) {
        self.begin();
        Notice::Event(row).encode(&mut self.sheet.notices);
        self.sheet.event_count += 1;
    }

    fn bytes(&self) -> usize {
        self.sheet.bytes()
    }
}
