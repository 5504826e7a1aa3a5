//! The SQL views that are kept exactly. Equal queries are one member, and members that differ only
//! in their constants are one family. A tick works only on the families whose tables changed.

mod family;
mod member;
mod sheet;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;
use worldkeep_schema::{Reader, TableId};

use self::family::Family;
pub(super) use self::family::TOO_BUSY;
use self::member::{Member, Shift};
pub(super) use self::view::LiveView;
use super::accounts::{AccountId, Accounts};
use crate::limits::LIVE_BYTES_MAX;
use crate::query::QueryError;
use crate::query::live::{Asked, Changed, Indexes, Template};
use crate::store::{Parts, RowId, Table, Version};
use crate::txn::Events;

/// The steps that working out a plan counts as, for each unit of its weight.
const STEPS_PER_WEIGHT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MemberId {
    family: usize,
    member: u32,
}

#[derive(Default)]
pub(super) struct Live {
    families: Slab<Family>,
    ids: HashMap<Arc<Template>, usize>,
    /// The families that read each table.
    readers: HashMap<TableId, BTreeSet<usize>>,
    indexes: Indexes,
    /// The members that are not current.
    behind: BTreeSet<MemberId>,
    /// Those whose notices are to be freed.
    bulky: Vec<MemberId>,
    bytes: usize,
}

impl Live {
    pub fn family(&self, id: MemberId) -> &Family {
        &self.families[id.family]
    }

    pub fn member(&self, id: MemberId) -> &Member {
        &self.family(id).members.slab[id.member as usize]
    }

    /// The memory that a view counts as for each who holds it.
    pub fn bytes_of(&self, id: MemberId) -> usize {
        self.member(id).bytes + self.family(id).plan_bytes() + self.family(id).held_bytes()
    }

    pub fn has_any_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    /// Does some work on a family, and notes what that leaves to do.
    fn shift(
        &mut self,
        family: usize,
        (version, accounts): (&Version, &mut Accounts),
        work: impl FnOnce(&mut Family, &mut Indexes, &mut Shift<'_>),
    ) {
        let (behind, bulky) = Default::default();
        let mut shift = Shift { version, accounts, bytes: &mut self.bytes, behind, bulky };
        work(&mut self.families[family], &mut self.indexes, &mut shift);
        self.behind.extend(shift.behind.into_iter().map(|member| MemberId { family, member }));
        self.bulky.extend(shift.bulky.into_iter().map(|member| MemberId { family, member }));
    }

    /// Subscribes an account to a query, and gives a new query its first turn.
    pub fn open(
        &mut self,
        asked: Asked<'_>,
        account: AccountId,
        version: &Version,
        accounts: &mut Accounts,
    ) -> Result<MemberId, QueryError> {
        let (template, arguments) = asked.into_template()?;
        let family = match self.ids.get(&template) {
            Some(&family) => family,
            None => {
                accounts.charge_opening(account, STEPS_PER_WEIGHT * template.weight);
                let family = Family::new(Arc::new(template), version)?;
                let id = self.families.vacant_key();
                self.indexes.acquire(&family.plan);
                family
                    .plan
                    .tables
                    .iter()
                    .for_each(|&table| _ = self.readers.entry(table).or_default().insert(id));
                self.ids.insert(family.template.clone(), id);
                self.families.insert(family)
            }
        };
        let (member, is_new) = self.families[family].join(arguments, account);
        let id = MemberId { family, member };
        if is_new {
            self.bytes += self.families[family].plan_bytes();
            self.behind.insert(id);
            self.evaluate(id, account, version, accounts);
        }
        Ok(id)
    }

    pub fn close(&mut self, id: MemberId, account: AccountId) {
        let family = &mut self.families[id.family];
        if let Some(bytes) = family.leave(id.member, account) {
            self.bytes -= bytes + family.plan_bytes();
            self.behind.remove(&id);
        }
        if family.holders.is_empty() {
            let family = self.families.remove(id.family);
            self.ids.remove(&family.template);
            self.indexes.release(&family.plan);
            for table in &family.plan.tables {
                let readers = self.readers.get_mut(table).expect("it reads the table");
                readers.remove(&id.family);
                if readers.is_empty() {
                    self.readers.remove(table);
                }
            }
        }
    }

    fn evaluate(
        &mut self,
        id: MemberId,
        payer: AccountId,
        version: &Version,
        accounts: &mut Accounts,
    ) {
        self.shift(id.family, (version, accounts), |family, indexes, shift| {
            family.evaluate(id.member, payer, indexes, shift);
        });
        let member = &mut self.families[id.family].members.slab[id.member as usize];
        if member.is_current() || member.failure.is_some() {
            member.is_followed = true;
            self.behind.remove(&id);
        }
    }

    fn fail(&mut self, id: MemberId, why: &str, version: &Version, accounts: &mut Accounts) {
        self.shift(id.family, (version, accounts), |family, _, shift| {
            family.members.fail(id.member, why, shift);
        });
        self.behind.remove(&id);
    }

    /// Moves on to `new`, in which every table that is read has the definition that it had in `old`.
    pub fn advance(&mut self, old: &Version, new: &Version, accounts: &mut Accounts) {
        for MemberId { family, member } in self.bulky.drain(..) {
            let family = self.families.get_mut(family);
            if let Some(member) =
                family.and_then(|family| family.members.slab.get_mut(member as usize))
            {
                member.sheet.free_notices();
            }
        }
        let (mut changed, mut concerned) = (Changed::default(), BTreeSet::<usize>::new());
        for (&table, readers) in &self.readers {
            old.at(table)
                .diff_chunks(new.at(table), |chunk| changed.entry(table).or_default().push(chunk));
            concerned.extend(changed.contains_key(&table).then_some(readers).into_iter().flatten());
        }
        let before = self.indexes.follow(new, &changed, 2 * accounts.share);
        for family in concerned {
            self.shift(family, (new, accounts), |family, indexes, shift| {
                family.advance((old, &changed), [&before, &indexes.stand_ins], shift);
            });
        }
        self.catch_up(new, accounts);
        self.shed(new, accounts);
    }

    /// Gives the members that are behind a turn each, those that have had least first.
    fn catch_up(&mut self, version: &Version, accounts: &mut Accounts) {
        let mut behind: Vec<_> = self.behind.iter().copied().collect();
        behind.sort_by_key(|&id| self.member(id).spent);
        for id in behind {
            if self.member(id).failure.is_some() {
                self.behind.remove(&id);
                continue;
            }
            if let Some(payer) = accounts.for_evaluation(&self.member(id).holders) {
                self.evaluate(id, payer, version, accounts);
            }
            let family = &mut self.families[id.family];
            let member = &mut family.members.slab[id.member as usize];
            // Its subscribers now wait, and are later caught up from the sheet. Events would be lost.
            if self.behind.contains(&id)
                && std::mem::take(&mut member.is_followed)
                && family.plan.events.is_some()
            {
                self.fail(id, TOO_BUSY, version, accounts);
            }
        }
    }

    /// Refuses the largest views, until the rest fit.
    fn shed(&mut self, version: &Version, accounts: &mut Accounts) {
        let Some(mut excess) = self.bytes.checked_sub(LIVE_BYTES_MAX) else { return };
        let members = self.families.iter().flat_map(|(family, own)| {
            let size = move |member: &Member| member.bytes + own.plan_bytes();
            own.members
                .slab
                .iter()
                .map(move |(at, member)| (size(member), MemberId { family, member: at as u32 }))
        });
        let mut members: Vec<_> = members.collect();
        members.sort_unstable();
        while let Some((bytes, id)) = members.pop().filter(|_| excess > 0) {
            excess = excess.saturating_sub(bytes);
            let why =
                "the server's memory for subscriptions is full, and this is among the largest";
            self.fail(id, why, version, accounts);
        }
    }

    /// Passes this tick's events to the views that admit them.
    pub fn deliver(&mut self, version: &Version, events: &Events, accounts: &mut Accounts) {
        if self.readers.is_empty() {
            return;
        }
        let mut tables = HashMap::<TableId, Table>::default();
        for (id, row) in events.iter().filter(|event| self.readers.contains_key(&event.0)) {
            let table =
                tables.entry(id).or_insert_with(|| Table::new(version.at(id).shape.clone()));
            let mut parts = Parts::new();
            table.shape.read_row(&mut Reader::new(row), &mut parts).expect("an event is valid");
            table.insert(RowId(table.len() as u32), &parts);
        }
        for (id, table) in &tables {
            for family in self.readers[id].clone() {
                self.shift(family, (version, accounts), |family, indexes, shift| {
                    family.deliver(table, &indexes.stand_ins, shift);
                });
            }
        }
    }
}
