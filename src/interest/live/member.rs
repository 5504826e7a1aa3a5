//! The views of a family: what each holds, the count of their memory, and refusing one.

use slab::Slab;

use super::sheet::Sheet;
use crate::interest::accounts::{Accounts, Holders};
use crate::query::live::{Buffers, Finder, Kept, Places};
use crate::store::Version;

/// One query with its arguments, whoever subscribes to it.
pub(in crate::interest) struct Member {
    pub(super) kept: Kept,
    pub sheet: Sheet,
    pub(super) holders: Holders,
    pub(super) places: Places,
    /// Why it is refused. It then holds nothing and is in no bucket.
    pub failure: Option<Box<str>>,
    /// Whether it was current at the end of the last tick.
    pub(super) is_followed: bool,
    /// Whether it has yet to be current for the first time.
    pub(super) is_new: bool,
    /// The steps and fresh starts since it was last current.
    pub(super) spent: usize,
    pub(super) restarts: u8,
    /// Its memory, as last added to the total.
    pub(super) bytes: usize,
}

impl Member {
    /// Whether its sheet is its result on this tick.
    pub fn is_current(&self) -> bool {
        self.failure.is_none() && self.kept.is_current()
    }
}

/// What work on a family draws on and leaves behind.
pub(super) struct Shift<'s> {
    pub version: &'s Version,
    pub accounts: &'s mut Accounts,
    /// The memory of all views.
    pub bytes: &'s mut usize,
    /// Members that have fallen behind, and those with large notices.
    pub behind: Vec<u32>,
    pub bulky: Vec<u32>,
}

/// The part of a family that changes while a run borrows the rest.
pub(super) struct Members {
    pub slab: Slab<Member>,
    pub finder: Finder,
    pub buffers: Buffers,
    pub scratch: Vec<u8>,
}

impl Members {
    /// After work on a member: counts its memory, and wakes its subscribers if it has news.
    pub fn account_for(&mut self, id: u32, shift: &mut Shift<'_>) {
        let member = &mut self.slab[id as usize];
        let bytes = member.kept.bytes() + member.sheet.bytes();
        *shift.bytes = *shift.bytes + bytes - std::mem::replace(&mut member.bytes, bytes);
        if !member.is_current() || !member.sheet.notices(shift.accounts.tick).0.is_empty() {
            shift.accounts.wake(&member.holders);
        }
        shift.bulky.extend(member.sheet.is_bulky().then_some(id));
    }

    pub fn fail(&mut self, id: u32, why: &str, shift: &mut Shift<'_>) {
        let member = &mut self.slab[id as usize];
        self.finder.remove(id, &mut member.places);
        (member.kept, member.sheet, member.failure) =
            (Kept::default(), Sheet::default(), Some(why.into()));
        self.account_for(id, shift);
    }
}
