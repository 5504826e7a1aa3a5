//! The views that share one plan, and working on them within what their subscribers may spend.
//!
//! A view tries the cheapest way first: the marked rows, then its whole query, then that query a
//! slice on each tick while its subscribers wait. If even that falls behind, it is refused.

use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;
use worldkeep_schema::{Layout, TableId};

use super::member::{Member, Members, Shift};
use super::sheet::Pen;
use crate::interest::accounts::{AccountId, Accounts, Holders};
use crate::interest::entity::describe;
use crate::limits::{
    EVALUATION_RESTARTS_MAX, EVALUATION_SHARES_MAX, LIVE_VIEW_BYTES_MAX, SIDE_INDEX_VIEWS_MIN,
};
use crate::query::live::{Changed, Finder, Indexes, Kept, Mark, Standing, Template, Upkeep};
use crate::query::run::Run;
use crate::query::{Context, ErrorKind, QueryError, Value, Viewer};
use crate::store::{Table, Version};

/// The least that looking at a marked row takes.
const STEPS_PER_MARK: usize = 8;
/// Memory for each unit of a template's weight: its selects, paths and buckets.
const BYTES_PER_WEIGHT: usize = 256;

const TOO_SLOW: &str =
    "the query takes too long to evaluate; narrow it, or index what it filters by";
pub(in crate::interest) const TOO_BUSY: &str =
    "keeping the view up to date takes more work than a subscriber may use; narrow the query";

pub(in crate::interest) struct Family {
    pub(super) template: Arc<Template>,
    pub plan: Standing,
    pub description: String,
    layouts: Vec<Layout>,
    /// Each member's arguments, under the member's id.
    arguments: Slab<Arc<[Value]>>,
    ids: HashMap<Arc<[Value]>, u32>,
    pub(super) members: Members,
    pub(super) holders: Holders,
}

fn context(version: &Version) -> Context<'_> {
    // Rules and `:sender` are in the plan and its arguments, so the viewer is not looked at.
    let mut context = Context::new(version, Viewer::SERVER);
    context.budget.memory_bytes = LIVE_VIEW_BYTES_MAX;
    context
}

fn is_spent(error: &QueryError) -> bool {
    error.kind() == ErrorKind::Timeout
}

/// A family with a run on one version.
struct Bench<'a, 'b> {
    plan: &'a Standing,
    layouts: &'a [Layout],
    arguments: &'a Slab<Arc<[Value]>>,
    members: &'b mut Members,
    run: Run<'a>,
}

impl<'a> Bench<'a, '_> {
    /// Runs `work` on a member with `fuel` steps. Returns its outcome and the steps that it took.
    fn work<T>(
        &mut self,
        (id, tick): (u32, u32),
        fuel: usize,
        work: impl FnOnce(&mut Upkeep<'a, '_>, &mut Run<'a>) -> Result<T, QueryError>,
    ) -> (Result<T, QueryError>, usize) {
        let Self { plan, layouts, arguments, members, run } = self;
        let Members { slab, finder, buffers, scratch } = members;
        let (Member { kept, sheet, places, is_followed, .. }, arguments) =
            (&mut slab[id as usize], &arguments[id as usize]);
        run.rebind(arguments);
        run.refuel(fuel);
        let placed =
            if kept.is_due() { finder.place((plan, arguments), run, id, places) } else { Ok(()) };
        let sink = &mut Pen { sheet, layouts, tick, is_followed: *is_followed, scratch };
        let mut upkeep = Upkeep { plan, kept, sink, held: &mut finder.held, buffers };
        (placed.and_then(|()| work(&mut upkeep, run)), fuel - run.fuel())
    }

    /// Like [`work`](Self::work), out of the member's steps for upkeep.
    fn upkeep(
        &mut self,
        id: u32,
        accounts: &mut Accounts,
        work: impl FnOnce(&mut Upkeep<'a, '_>, &mut Run<'a>) -> Result<(), QueryError>,
    ) -> Result<(), QueryError> {
        let (payer, fuel) = accounts.for_upkeep(&self.members.slab[id as usize].holders);
        let (outcome, steps) = self.work((id, accounts.tick), fuel, work);
        accounts.charge_upkeep(payer, steps);
        accounts.work.evaluations += 1;
        outcome
    }

    fn apply(&mut self, id: u32, marks: &[Mark], shift: &mut Shift<'_>) {
        let member = &mut self.members.slab[id as usize];
        if member.kept.is_due() {
            return;
        }
        let (was_current, (_, fuel)) =
            (member.kept.is_current(), shift.accounts.for_upkeep(&member.holders));
        // A mark for everything sorts first.
        if marks[0].is_none() || marks.len() * STEPS_PER_MARK > fuel {
            member.kept.restart();
        }
        let outcome = match member.kept.is_due() && !was_current {
            true => Ok(()),
            false => self.upkeep(id, shift.accounts, |view, run| {
                let rows = if view.kept.is_due() { &[] } else { marks };
                for &(root, row) in rows.iter().flatten() {
                    view.refresh(run, root.into(), row)?;
                }
                if was_current { view.advance(run).map(drop) } else { Ok(()) }
            }),
        };
        let member = &mut self.members.slab[id as usize];
        match outcome {
            Err(error) if !is_spent(&error) => {
                return self.members.fail(id, error.message(), shift);
            }
            Err(_) => member.kept.restart(),
            Ok(()) if was_current && !member.kept.is_current() => member.kept.restart(),
            Ok(()) => {}
        }
        if member.kept.is_due() {
            member.restarts += 1;
            if member.restarts > EVALUATION_RESTARTS_MAX {
                return self.members.fail(id, TOO_BUSY, shift);
            }
            shift.behind.extend(was_current.then_some(id));
        }
        self.members.account_for(id, shift);
    }
}

/// Calls `visit` for each view that has marks, with all of them in order.
fn each_marked(
    (marks, runs): (Vec<Mark>, Vec<(u32, std::ops::Range<usize>)>),
    mut visit: impl FnMut(u32, &[Mark]),
) {
    let mut merged = Vec::new();
    for runs in runs.chunk_by(|a, b| a.0 == b.0) {
        if let [(id, only)] = runs {
            visit(*id, &marks[only.clone()]);
            continue;
        }
        merged.clear();
        runs.iter().for_each(|run| merged.extend_from_slice(&marks[run.1.clone()]));
        merged.sort();
        merged.dedup();
        visit(runs[0].0, &merged);
    }
}

impl Family {
    pub(super) fn new(template: Arc<Template>, version: &Version) -> Result<Self, QueryError> {
        let plan = Standing::new(&template, version)?;
        let (slab, buffers, scratch) = Default::default();
        Ok(Self {
            description: describe(&plan.form.tables, false),
            layouts: plan.form.tables.iter().map(Layout::of).collect(),
            arguments: Slab::new(),
            ids: HashMap::default(),
            members: Members { slab, finder: Finder::new(&plan), buffers, scratch },
            holders: Holders::default(),
            template,
            plan,
        })
    }

    /// The memory that its plan takes, and that each member takes before it has rows.
    pub(super) fn plan_bytes(&self) -> usize {
        self.template.weight * BYTES_PER_WEIGHT + 4 * self.description.len()
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.members.finder.held.bytes()
    }

    /// Adds a subscriber to the member with these arguments. True if that member is new.
    pub(super) fn join(&mut self, arguments: Vec<Value>, account: AccountId) -> (u32, bool) {
        let slab = &mut self.members.slab;
        let found = self.ids.get(&arguments[..]).copied();
        let found = found.filter(|&id| slab[id as usize].failure.is_none());
        let id = found.unwrap_or_else(|| {
            let (sheet, holders, places, failure, is_followed, spent, restarts, bytes) =
                Default::default();
            let (kept, is_new) = (Kept::new(&self.plan), true);
            let id = slab.insert(Member {
                kept,
                sheet,
                holders,
                places,
                failure,
                is_followed,
                is_new,
                spent,
                restarts,
                bytes,
            });
            assert_eq!(self.arguments.insert(arguments.into()), id, "the slabs change together");
            self.ids.insert(self.arguments[id].clone(), id as u32);
            id as u32
        });
        slab[id as usize].holders.add(account);
        self.holders.add(account);
        (id, found.is_none())
    }

    /// Takes a subscriber from a member. If it was the last, returns the member's memory.
    pub(super) fn leave(&mut self, id: u32, account: AccountId) -> Option<usize> {
        let Members { slab, finder, .. } = &mut self.members;
        self.holders.remove(account);
        slab[id as usize].holders.remove(account);
        let mut member = slab[id as usize].holders.is_empty().then(|| slab.remove(id as usize))?;
        finder.remove(id, &mut member.places);
        let arguments = self.arguments.remove(id as usize);
        if self.ids.get(&arguments) == Some(&id) {
            self.ids.remove(&arguments);
        }
        Some(member.bytes)
    }

    /// The members that have not been refused.
    fn standing(&self) -> Vec<u32> {
        let standing = self.members.slab.iter().filter(|(_, member)| member.failure.is_none());
        standing.map(|(id, _)| id as u32).collect()
    }

    fn bench<'a>(
        &'a mut self,
        context: &'a Context<'a>,
        stand_ins: &'a [(TableId, Table)],
    ) -> Bench<'a, 'a> {
        let Self { plan, layouts, arguments, members, .. } = self;
        Bench { plan, layouts, arguments, members, run: Run::new(context, &[], stand_ins) }
    }

    /// Brings the members from `old` to the shift's version, as far as their steps go.
    pub(super) fn advance(
        &mut self,
        (old, changed): (&Version, &Changed<'_>),
        stand_ins: [&[(TableId, Table)]; 2],
        shift: &mut Shift<'_>,
    ) {
        let contexts = [old, shift.version].map(context);
        let (payer, fuel) = shift.accounts.for_upkeep(&self.holders);
        let mut left = fuel;
        let found = [false, true].into_iter().try_for_each(|is_new| {
            let at = usize::from(is_new);
            let mut run = Run::new(&contexts[at], &[], stand_ins[at]);
            run.refuel(left);
            let found = self.members.finder.find(&self.plan, &mut run, changed, is_new);
            left = run.fuel();
            found
        });
        shift.accounts.charge_upkeep(payer, fuel - left);
        let mut marks = self.members.finder.take_marks();
        if found.is_err() {
            marks = (vec![None], self.standing().into_iter().map(|id| (id, 0..1)).collect());
        }
        let mut bench = self.bench(&contexts[1], stand_ins[1]);
        each_marked(marks, |id, marks| bench.apply(id, marks, shift));
    }

    /// Gives a member that is not current one turn, which `payer` pays for.
    pub(super) fn evaluate(
        &mut self,
        id: u32,
        payer: AccountId,
        indexes: &mut Indexes,
        shift: &mut Shift<'_>,
    ) {
        let (turn, context) = (shift.accounts.turn(payer), context(shift.version));
        let (for_keys, mut left) = (self.members.slab.len() >= SIDE_INDEX_VIEWS_MIN, turn);
        let is_ready = !self.members.slab[id as usize].is_new
            || indexes.build(&self.plan, for_keys, shift.version, &mut left);
        let (outcome, steps) = match is_ready {
            true => (self.bench(&context, &indexes.stand_ins)).work(
                (id, shift.accounts.tick),
                turn,
                |view, run| view.advance(run),
            ),
            false => (Ok(true), 0),
        };
        shift.accounts.charge_opening(payer, steps + turn - left);
        shift.accounts.work.evaluations += 1;
        let member = &mut self.members.slab[id as usize];
        member.spent += steps + turn - left;
        match outcome {
            Err(error) if !is_spent(&error) => {
                return self.members.fail(id, error.message(), shift);
            }
            Ok(_) if member.is_current() => {
                (member.is_new, member.spent, member.restarts) = (false, 0, 0)
            }
            Ok(true) if member.spent < 2 * turn * EVALUATION_SHARES_MAX => {}
            _ => return self.members.fail(id, TOO_SLOW, shift),
        }
        self.members.account_for(id, shift);
    }

    /// Passes each row of `events` to the members that admit it. Events cannot wait, so a member
    /// that has no steps for them is refused.
    pub(super) fn deliver(
        &mut self,
        events: &Table,
        stand_ins: &[(TableId, Table)],
        shift: &mut Shift<'_>,
    ) {
        let context = context(shift.version);
        let (payer, fuel) = shift.accounts.for_upkeep(&self.holders);
        let mut run = Run::new(&context, &[], stand_ins);
        run.refuel(fuel);
        let found = self.members.finder.find_events(&self.plan, &mut run, events.rows());
        shift.accounts.charge_upkeep(payer, fuel - run.fuel());
        drop(run);
        let marks = self.members.finder.take_marks();
        if found.is_err() {
            return self
                .standing()
                .into_iter()
                .for_each(|id| self.members.fail(id, TOO_BUSY, shift));
        }
        let mut bench = self.bench(&context, stand_ins);
        each_marked(marks, |id, marks| {
            if !bench.members.slab[id as usize].is_current() {
                return;
            }
            let rows = marks.iter().flatten().filter_map(|mark| events.row(mark.1));
            match bench.upkeep(id, shift.accounts, |view, run| {
                { rows }.try_for_each(|row| view.offer(run, row))
            }) {
                Ok(()) => bench.members.account_for(id, shift),
                Err(error) if is_spent(&error) => bench.members.fail(id, TOO_BUSY, shift),
                Err(error) => bench.members.fail(id, error.message(), shift),
            }
        });
    }
}
