//! What one view keeps, and bringing that up to the version that a run reads.
//!
//! Looking at a row again is harmless, so a first evaluation that is too large for one tick is made
//! a few rows at a time, on whichever version is current, while changes are applied as usual. Any
//! step may run out of fuel, and leaves the state fit to go on from or to start again.

use bytesize::ByteSize;
use worldkeep_schema::Reader;

use super::Standing;
use super::finder::Held;
use super::form::Line;
use super::groups::Groups;
use super::matches::{ABSENT, Matches, Tuple, name};
use super::window::Window;
use crate::limits::{LIVE_ROWS_MAX, LIVE_VIEW_BYTES_MAX};
use crate::query::error::{Result, fault};
use crate::query::run::{Run, Stop};
use crate::query::{ErrorKind, Value};
use crate::store::{Row, RowId};

/// The steps that storing or dropping a match counts as.
const MATCH_STEPS: usize = 16;

/// Takes a result's rows, each under an id that is its own until it is removed.
pub(crate) trait Sink {
    /// Adds or replaces a row, which may be unchanged: a length and a row for each table of the form.
    fn set(&mut self, id: u32, rows: &[u8]);
    /// Removes a row, if it is there.
    fn remove(&mut self, id: u32);
    /// Passes on an event.
    fn emit(&mut self, row: &[u8]);
    /// The memory that the rows take.
    fn bytes(&self) -> usize;
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    /// It must be evaluated afresh.
    #[default]
    Due,
    /// The rows of this root have been looked at, up to this one.
    Filling(usize, RowId),
    /// Matches from before the evaluation have been dropped, up to this id.
    Sweeping(u32),
    /// Its matches are right, and some are still to be shown.
    Showing,
    Current,
}

#[derive(Default)]
pub(crate) struct Kept {
    stage: Stage,
    /// The round in which the last evaluation afresh began.
    first_round: u64,
    matches: Matches,
    groups: Option<Box<Groups>>,
    window: Option<Box<Window>>,
}

impl Kept {
    pub fn new(plan: &Standing) -> Self {
        let groups = plan.select.grouping.as_ref().map(|grouping| Groups::new(grouping).into());
        Self { groups, window: plan.window.map(|_| Box::default()), ..Self::default() }
    }

    /// Whether the sink holds the result.
    pub fn is_current(&self) -> bool {
        self.stage == Stage::Current
    }

    /// Whether it waits to be evaluated afresh, and so has no use for marks.
    pub fn is_due(&self) -> bool {
        self.stage == Stage::Due
    }

    pub fn restart(&mut self) {
        self.stage = Stage::Due;
    }

    pub fn bytes(&self) -> usize {
        let groups = self.groups.as_ref().map_or(0, |groups| groups.bytes);
        self.matches.bytes() + groups + self.window.as_ref().map_or(0, |window| window.bytes)
    }
}

/// Buffers that the views of a plan use in turn.
#[derive(Default)]
pub(crate) struct Buffers {
    line: Line,
    stale: Vec<u32>,
}

/// One view while it is worked on. The runs given to it are bound to the view's arguments.
pub(crate) struct Upkeep<'a, 'k> {
    pub plan: &'a Standing,
    pub kept: &'k mut Kept,
    pub sink: &'k mut dyn Sink,
    pub held: &'k mut Held,
    pub buffers: &'k mut Buffers,
}

impl<'a> Upkeep<'a, '_> {
    /// Calls `visit` for each match that has `row` for the root at `position`.
    fn each_match(
        &mut self,
        run: &mut Run<'a>,
        (position, row): (usize, Row<'a>),
        visit: fn(&mut Self, &mut Run<'a>) -> Result<()>,
    ) -> Result<()> {
        let (source, rest) = (&self.plan.select.sources[position], &self.plan.parts[position].rest);
        run.set_row(source.id, Some(row));
        if !run.admits(source)? {
            Ok(())
        } else if !rest.sources.is_empty() {
            Stop::finish(run.each_match(rest, &mut |run| Ok(visit(self, run)?)))
        } else if run.holds(&rest.filter)? {
            visit(self, run)
        } else {
            Ok(())
        }
    }

    /// Passes on an event, if the view admits it.
    pub fn offer(&mut self, run: &mut Run<'a>, event: Row<'a>) -> Result<()> {
        run.spend(4)?;
        self.each_match(run, (0, event), |Self { plan, sink, buffers, .. }, run| {
            plan.form.encode(run, &plan.select, &mut buffers.line, 0)?;
            sink.emit(Reader::new(&buffers.line.rows).bytes().expect("a line has a row"));
            Ok(())
        })
    }

    /// Looks again at the matches that have a slot of the root at `position`.
    pub fn refresh(&mut self, run: &mut Run<'a>, position: usize, id: RowId) -> Result<()> {
        let row = run.table(self.plan.parts[position].table).row(id);
        self.kept.matches.round += 1;
        self.buffers.stale.clear();
        self.kept.matches.with_row(position, id, &mut self.buffers.stale);
        run.spend(4 + self.buffers.stale.len())?;
        if let Some(row) = row {
            self.each_match(run, (position, row), |view, run| {
                view.take_match(run).and_then(|()| view.trim())
            })?;
        }
        while let Some(id) = self.buffers.stale.pop() {
            self.drop_if_older(run, id, self.kept.matches.round)?;
        }
        if self.kept.is_current() {
            self.kept.stage = Stage::Showing;
        }
        Ok(())
    }

    fn take_match(&mut self, run: &mut Run<'a>) -> Result<()> {
        let (plan, line) = (self.plan, &mut self.buffers.line);
        let select = &plan.select;
        let rows = || select.sources.iter().map(|source| run.row(source.id));
        let names = rows()
            .zip(&plan.parts)
            .map(|(row, part)| row.map_or(ABSENT, |row| name(row, &part.primary)));
        let tuple: Tuple = names.collect();
        let Kept { matches, groups, window, .. } = &mut *self.kept;
        let mut sort_bytes = 0;
        if groups.is_none() {
            line.rank(run, &select.order)?;
            sort_bytes = line.rank.len();
            if let Some(window) = window {
                line.rank.extend(tuple.iter().flat_map(|name| name.to_be_bytes()));
                if window.is_past_cutoff(&line.rank) {
                    return Ok(());
                }
            }
        }
        run.spend(MATCH_STEPS)?;
        for (position, source) in select.sources.iter().enumerate() {
            run.row(source.id).inspect(|row| self.held.note(position, row.id));
        }
        let id = matches.confirm(tuple);
        match groups.as_mut().zip(select.grouping.as_ref()) {
            Some((groups, grouping)) => groups.set(grouping, run, id)?,
            None => self.put_line(run, id, sort_bytes)?,
        }
        self.check_size()
    }

    /// Passes on the current result. Past `sort_bytes`, its rank holds what breaks ties.
    fn put_line(&mut self, run: &mut Run<'a>, id: u32, sort_bytes: usize) -> Result<()> {
        let line = &mut self.buffers.line;
        self.plan.form.encode(run, &self.plan.select, line, sort_bytes)?;
        match &mut self.kept.window {
            Some(window) => window.set(id, &line.rank, &line.rows),
            None => self.sink.set(id, &line.rows),
        }
        Ok(())
    }

    fn drop_line(&mut self, id: u32) {
        self.kept.window.iter_mut().for_each(|window| window.remove(id));
        self.sink.remove(id);
    }

    fn drop_match(&mut self, id: u32) -> Result<()> {
        self.kept.matches.remove(id);
        match self.kept.groups.as_mut().zip(self.plan.select.grouping.as_ref()) {
            Some((groups, grouping)) => return groups.remove(grouping, id),
            None => self.drop_line(id),
        }
        Ok(())
    }

    fn drop_if_older(&mut self, run: &mut Run<'a>, id: u32, round: u64) -> Result<()> {
        if !self.kept.matches.is_older(id, round) {
            return Ok(());
        }
        run.spend(MATCH_STEPS)?;
        self.drop_match(id)
    }

    fn check_size(&self) -> Result<()> {
        if self.kept.matches.len() > LIVE_ROWS_MAX {
            return Err(fault!(Limit, "the view reads more than {LIVE_ROWS_MAX} rows; narrow it"));
        }
        if self.kept.bytes() + self.sink.bytes() > LIVE_VIEW_BYTES_MAX {
            let most = ByteSize(LIVE_VIEW_BYTES_MAX as u64);
            return Err(fault!(Limit, "the view needs more than its {most} of memory; narrow it"));
        }
        Ok(())
    }

    /// Drops the matches past a window's capacity.
    fn trim(&mut self) -> Result<()> {
        let Some(capacity) = self.plan.capacity else { return Ok(()) };
        while let Some(window) = self.kept.window.as_mut().filter(|window| window.len() > capacity)
        {
            let (_, last) = window.last().expect("the window is full");
            window.remove(last);
            window.cutoff = window.last().map(|last| last.0.into());
            self.drop_match(last)?;
        }
        Ok(())
    }

    /// Works until the view is current or the fuel is spent. False if a single step needs more fuel
    /// than there was, so that trying again with as much would be no use.
    pub fn advance(&mut self, run: &mut Run<'a>) -> Result<bool> {
        let (before, dirty) = (self.kept.stage, self.dirty_groups());
        match self.finish(run) {
            Err(error) if error.kind() == ErrorKind::Timeout => {
                Ok(self.kept.stage != before || self.dirty_groups() != dirty)
            }
            other => other.map(|()| true),
        }
    }

    fn dirty_groups(&self) -> usize {
        self.kept.groups.as_ref().map_or(0, |groups| groups.dirty.len())
    }

    fn finish(&mut self, run: &mut Run<'a>) -> Result<()> {
        loop {
            self.kept.stage = match self.kept.stage {
                Stage::Due => self.evaluate(run)?,
                Stage::Filling(position, next) => self.fill(run, position, next)?,
                Stage::Sweeping(next) => self.sweep(run, next)?,
                Stage::Showing => self.show(run)?,
                Stage::Current => return Ok(()),
            };
        }
    }

    /// Tries the whole query at once, which lets it use its indexes.
    fn evaluate(&mut self, run: &mut Run<'a>) -> Result<Stage> {
        let plan = self.plan;
        if plan.events.is_some() {
            return Ok(Stage::Current);
        }
        self.kept.matches.round += 1;
        self.kept.first_round = self.kept.matches.round;
        self.kept.window.iter_mut().for_each(|window| window.cutoff = None);
        let roots = (0..plan.parts.len()).filter(|&at| plan.select.sources[at].left_on.is_none());
        if let Some(largest) = roots.max_by_key(|&at| run.table(plan.parts[at].table).len()) {
            self.kept.stage = Stage::Filling(largest, RowId(0));
        }
        let Some(capacity) = plan.capacity else {
            Stop::finish(run.each_match(&plan.whole, &mut |run| Ok(self.take_match(run)?)))?;
            return Ok(Stage::Sweeping(0));
        };
        let mut count = 0;
        Stop::finish(run.select(&plan.whole, &mut |run, slots| {
            for ((slot, part), source) in slots.iter().zip(&plan.parts).zip(&plan.select.sources) {
                let slot =
                    if let Value::Int(slot) = slot { Some(RowId(*slot as u32)) } else { None };
                run.set_row(source.id, slot.and_then(|slot| run.table(part.table).row(slot)));
            }
            count += 1;
            Ok(self.take_match(run)?)
        }))?;
        if let Some(window) = self.kept.window.as_mut().filter(|_| count == capacity) {
            window.cutoff = Some(self.buffers.line.rank[..].into());
        }
        Ok(Stage::Sweeping(0))
    }

    fn fill(&mut self, run: &mut Run<'a>, position: usize, next: RowId) -> Result<Stage> {
        let part = &self.plan.parts[position];
        for pages in run.table(part.table).pages() {
            let first = pages.rows(pages.live()).next().expect("a page has a row").id;
            if first.chunk() < next.chunk() {
                continue;
            }
            self.kept.stage = Stage::Filling(position, first.max(next));
            for row in pages.rows(run.candidates(&part.alone, pages)?).filter(|row| row.id >= next)
            {
                self.kept.stage = Stage::Filling(position, row.id);
                self.refresh(run, position, row.id)?;
            }
        }
        Ok(Stage::Sweeping(0))
    }

    fn sweep(&mut self, run: &mut Run<'a>, next: u32) -> Result<Stage> {
        for id in next..self.kept.matches.end() as u32 {
            self.kept.stage = Stage::Sweeping(id);
            run.spend(1)?;
            self.drop_if_older(run, id, self.kept.first_round)?;
        }
        Ok(Stage::Showing)
    }

    fn show(&mut self, run: &mut Run<'a>) -> Result<Stage> {
        let select = &self.plan.select;
        while let Some((groups, grouping)) = self.kept.groups.as_mut().zip(select.grouping.as_ref())
            && let Some(&id) = groups.dirty.last()
        {
            run.spend(MATCH_STEPS)?;
            let exists =
                groups.values(grouping, run, id)?.map(|values| run.set_group(select.id, values));
            if exists.is_some() && run.holds(&grouping.having)? {
                self.buffers.line.rank(run, &select.order)?;
                let sort_bytes = self.buffers.line.rank.len();
                self.buffers.line.rank.extend(id.to_be_bytes());
                self.put_line(run, id, sort_bytes)?;
            } else {
                self.drop_line(id);
            }
            self.kept.groups.iter_mut().for_each(|groups| groups.settle_last(grouping));
            self.check_size()?;
        }
        if let Some((window, (offset, limit))) = self.kept.window.as_mut().zip(self.plan.window) {
            let needed = offset.saturating_add(limit);
            if window.cutoff.is_some() && window.len() < needed {
                return Ok(Stage::Due);
            }
            if window.is_dirty {
                run.spend(4 * needed.min(window.len()))?;
                window.show((offset, limit), self.sink);
                self.check_size()?;
            }
        }
        Ok(Stage::Current)
    }
}
