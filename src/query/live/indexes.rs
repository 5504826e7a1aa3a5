//! Indexes that standing queries need and the module did not declare, shared by all who want them.
//!
//! One that is too large or changes too fast is done without, and its queries scan instead.

use std::collections::BTreeMap;

use worldkeep_schema::TableId;

use super::paths::Wanted;
use super::{Changed, Standing};
use crate::limits::{SIDE_INDEX_BYTES_MAX, SIDE_INDEX_ROWS_MAX};
use crate::store::{SideIndex, Table, Version};

/// Bytes of entries that a step of work adds or removes.
const BYTES_PER_STEP: usize = 2;
/// Times in a row that changes may outrun an index before it is given up.
const SETBACKS_MAX: u8 = 3;

struct Side {
    index: SideIndex,
    users: usize,
    /// Whether some view has asked for it to be built.
    is_needed: bool,
    setbacks: u8,
}

impl Side {
    fn is_worth_building(&self, table: &Table, total_bytes: usize) -> bool {
        !self.index.is_complete()
            && self.setbacks < SETBACKS_MAX
            && table.len() <= SIDE_INDEX_ROWS_MAX
            && total_bytes < SIDE_INDEX_BYTES_MAX
    }
}

#[derive(Default)]
pub(crate) struct Indexes {
    sides: BTreeMap<(TableId, usize, usize), Side>,
    /// The current version's tables that have complete side indexes.
    pub stand_ins: Vec<(TableId, Table)>,
}

fn key((table, leaves): &Wanted) -> (TableId, usize, usize) {
    (*table, leaves.start, leaves.end)
}

impl Indexes {
    pub fn acquire(&mut self, plan: &Standing) {
        for wanted in plan.wanted.iter().flatten() {
            let index = SideIndex::new(wanted.1.clone());
            let side = Side { index, users: 0, is_needed: false, setbacks: 0 };
            self.sides.entry(key(wanted)).or_insert(side).users += 1;
        }
    }

    pub fn release(&mut self, plan: &Standing) {
        for key in plan.wanted.iter().flatten().map(key) {
            self.sides.entry(key).and_modify(|side| side.users -= 1);
        }
        self.sides.retain(|_, side| side.users > 0);
        self.stand_ins.retain(|(table, _)| self.sides.keys().any(|key| key.0 == *table));
    }

    fn bytes(&self) -> usize {
        self.sides.values().map(|side| side.index.bytes).sum()
    }

    /// Builds what a plan's joins need, and with `for_keys` what its arguments do, as far as `steps`
    /// allow. Takes those spent from `steps`, and says whether all is done that will be.
    pub fn build(
        &mut self,
        plan: &Standing,
        for_keys: bool,
        version: &Version,
        steps: &mut usize,
    ) -> bool {
        for wanted in plan.wanted[..=usize::from(for_keys)].iter().flatten() {
            let (table, total_bytes) = (version.at(wanted.0), self.bytes());
            let side = self.sides.get_mut(&key(wanted)).expect("the plan has acquired it");
            side.is_needed = true;
            if side.is_worth_building(table, total_bytes) {
                let bytes = side.index.extend(table, *steps * BYTES_PER_STEP);
                *steps = steps.saturating_sub(bytes / BYTES_PER_STEP);
                if !side.index.is_complete() {
                    return false;
                }
                self.renew_stand_ins(version);
            }
        }
        true
    }

    /// Moves on to `version` within `steps`, and returns the stand-ins of the version before.
    pub fn follow(
        &mut self,
        version: &Version,
        changed: &Changed<'_>,
        steps: usize,
    ) -> Vec<(TableId, Table)> {
        let (mut left, total_bytes) = (steps * BYTES_PER_STEP, self.bytes());
        let count = self.sides.len();
        for (at, (&(id, start, end), side)) in self.sides.iter_mut().enumerate() {
            let (table, changes) =
                (version.at(id), changed.get(&id).map_or(&[][..], Vec::as_slice));
            // A busy index leaves those after it at least half of what there is.
            let most = if at + 1 == count { left } else { left / 2 };
            let followed = side.index.follow(table, changes, most);
            left = left.saturating_sub(followed.unwrap_or(most));
            if followed.is_none() {
                side.setbacks = side.setbacks.saturating_add(1);
            } else if side.index.bytes > SIDE_INDEX_BYTES_MAX / 2 {
                (side.index, side.setbacks) = (SideIndex::new(start..end), SETBACKS_MAX);
            } else if side.index.is_complete() {
                side.setbacks = 0;
            } else if side.is_needed && side.is_worth_building(table, total_bytes) {
                left = left.saturating_sub(side.index.extend(table, left / 4));
            }
        }
        self.renew_stand_ins(version)
    }

    fn renew_stand_ins(&mut self, version: &Version) -> Vec<(TableId, Table)> {
        let complete: Vec<_> =
            self.sides.iter().filter(|(_, side)| side.index.is_complete()).collect();
        let stand_in = |same: &[(&(TableId, usize, usize), &Side)]| {
            let (id, sides) =
                (same[0].0.0, same.iter().map(|side| &side.1.index).collect::<Vec<_>>());
            let last = self.stand_ins.iter().find(|last| last.0 == id).map(|last| &last.1);
            (id, version.at(id).with_side_indexes(&sides, last))
        };
        let new = complete.chunk_by(|a, b| a.0.0 == b.0.0).map(stand_in).collect();
        std::mem::replace(&mut self.stand_ins, new)
    }
}
