//! What each connection's subscriptions may spend on a tick, and which connections have news.
//!
//! Work is counted in the SQL engine's steps and not in time, so a busy host refuses nobody. Work
//! that is shared is paid by one of those who share it.

use slab::Slab;
use smallvec::SmallVec;

use super::Work;
use super::roster::Seat;
use crate::limits::{
    CROWDED_SHARE_PARTS, OPENING_SHARES_PER_TICK, SHARERS_PER_SHARE, TRUSTED_STEPS_FACTOR,
    UPKEEP_SHARES_PER_TICK,
};

pub(super) type AccountId = u32;

struct Account {
    seat: Seat,
    /// Its steps for a tick.
    share: usize,
    /// The tick that the next two are of.
    tick: u32,
    upkeep_spent: usize,
    /// Steps left for planning and evaluating afresh. A debt is paid off on later ticks.
    credit: isize,
}

/// The accounts that hold something, in order, each with how many times.
#[derive(Default)]
pub(super) struct Holders(SmallVec<[(AccountId, u32); 1]>);

impl Holders {
    pub fn add(&mut self, account: AccountId) {
        match self.0.binary_search_by_key(&account, |holder| holder.0) {
            Ok(at) => self.0[at].1 += 1,
            Err(at) => self.0.insert(at, (account, 1)),
        }
    }

    pub fn remove(&mut self, account: AccountId) {
        let at = self.0.binary_search_by_key(&account, |holder| holder.0).expect("it is a holder");
        self.0[at].1 -= 1;
        if self.0[at].1 == 0 {
            self.0.remove(at);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = AccountId> {
        self.0.iter().map(|holder| holder.0)
    }
}

pub(super) struct Accounts {
    accounts: Slab<Account>,
    /// A player's steps for a tick.
    pub share: usize,
    pub tick: u32,
    upkeep_spent: usize,
    opening_spent: usize,
    /// The sessions that something has happened for, some more than once.
    pub woken: Vec<Seat>,
    pub work: Work,
}

impl Accounts {
    pub fn new(share: usize) -> Self {
        let (accounts, woken, work) = Default::default();
        Self { accounts, share, tick: 0, upkeep_spent: 0, opening_spent: 0, woken, work }
    }

    pub fn open(&mut self, seat: Seat, is_trusted: bool) -> AccountId {
        let share = self.share * if is_trusted { TRUSTED_STEPS_FACTOR } else { 1 };
        let (tick, credit) = (self.tick, share as isize / 2);
        self.accounts.insert(Account { seat, share, tick, upkeep_spent: 0, credit }) as AccountId
    }

    pub fn close(&mut self, id: AccountId) {
        self.accounts.remove(id as usize);
    }

    pub fn begin(&mut self, tick: u32) {
        (self.tick, self.upkeep_spent, self.opening_spent) = (tick, 0, 0);
    }

    /// An account, with what the ticks since it was last used have given it.
    fn current(&mut self, id: AccountId) -> &mut Account {
        let account = &mut self.accounts[id as usize];
        let ticks = self.tick - std::mem::replace(&mut account.tick, self.tick);
        if ticks > 0 {
            let refill = account.share as isize / 2;
            account.credit = refill.min(account.credit + refill * ticks as isize);
            account.upkeep_spent = 0;
        }
        account
    }

    pub fn seat(&self, id: AccountId) -> Seat {
        self.accounts[id as usize].seat
    }

    pub fn wake(&mut self, holders: &Holders) {
        self.woken.extend(holders.iter().map(|id| self.accounts[id as usize].seat));
    }

    /// Who pays for some shared upkeep, and the steps that it may take.
    pub fn for_upkeep(&mut self, holders: &Holders) -> (AccountId, usize) {
        let most = self.share * UPKEEP_SHARES_PER_TICK;
        let parts = if self.upkeep_spent > most { CROWDED_SHARE_PARTS } else { 1 };
        let mut best = (holders.0[0].0, 0);
        for id in holders.iter() {
            let &mut Account { share, upkeep_spent, .. } = self.current(id);
            let left = (share / parts).saturating_sub(upkeep_spent);
            best = if left > best.1 { (id, left) } else { best };
            if upkeep_spent < share / parts / 2 {
                break;
            }
        }
        let shared = most.min((holders.0.len() - 1) * self.share / SHARERS_PER_SHARE);
        (best.0, best.1 + shared / parts)
    }

    pub fn charge_upkeep(&mut self, id: AccountId, steps: usize) {
        self.current(id).upkeep_spent += steps;
        self.upkeep_spent += steps;
        self.work.steps += steps as u64;
    }

    /// Who pays to go on with an evaluation, if anyone can on this tick. Half of the tick's steps
    /// are left for new views.
    pub fn for_evaluation(&mut self, holders: &Holders) -> Option<AccountId> {
        let has_room = self.opening_spent < self.share * OPENING_SHARES_PER_TICK / 2;
        has_room.then(|| holders.iter().find(|&id| self.credit(id) > 0))?
    }

    /// The steps for one turn at an evaluation.
    pub fn turn(&self, id: AccountId) -> usize {
        self.accounts[id as usize].share / 2
    }

    pub fn credit(&mut self, id: AccountId) -> isize {
        self.current(id).credit
    }

    /// Whether a new view can be planned or started on this tick.
    pub fn may_open(&mut self, id: AccountId) -> bool {
        self.opening_spent < self.share * OPENING_SHARES_PER_TICK && self.is_solvent(id)
    }

    pub fn is_solvent(&mut self, id: AccountId) -> bool {
        self.credit(id) > -(self.turn(id) as isize)
    }

    pub fn charge_opening(&mut self, id: AccountId, steps: usize) {
        self.current(id).credit -= steps as isize;
        self.opening_spent += steps;
        self.work.steps += steps as u64;
    }
}
