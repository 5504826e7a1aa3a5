//! Following a route: every combination of rows that meets a select's conditions.

use std::cell::{Cell, RefCell};
use std::ops::{Bound, ControlFlow};
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::kernels::Kernel;
use super::lookup::{Bounds, Lookup};
use super::route::{Access, Step};
use super::{Current, Flow, Run, Stop};
use crate::query::budget::Lease;
use crate::query::error::{Result, fault};
use crate::query::plan::{Comparison, Expr, Relation, Select};
use crate::query::value::row_bytes;
use crate::query::{Kind, Scan, Value};
use crate::store::{Pages, Slots, Table};

/// What to do once every table has a row.
pub(crate) type Visit<'v, 'a> = &'v mut dyn FnMut(&mut Run<'a>) -> Flow;

/// What a sort under a LIMIT and the scan of its first table tell each other.
#[derive(Default)]
pub(super) struct Ranking {
    /// How many of the sort keys the rows come in order of.
    pub sorted: Cell<usize>,
    /// Once the sort is full, the first key of its last row.
    pub cutoff: RefCell<Option<Value>>,
}

impl Ranking {
    /// Drops the rows that would sort after the cutoff.
    fn kernel(&self, step: &Step<'_>) -> Option<Kernel> {
        let sort = step.order.first()?;
        let comparison = if sort.descending { Comparison::AtLeast } else { Comparison::AtMost };
        match &sort.key {
            Expr::Stored(column) if column.source == step.source.id => {
                Kernel::new(column, comparison, self.cutoff.borrow().as_ref()?)
            }
            _ => None,
        }
    }
}

/// One table's rows, by the values that a join compares.
pub(super) struct Hashed<'a> {
    rows: HashMap<Vec<Value>, SmallVec<[Current<'a>; 1]>>,
    /// The rows whose key could not be computed. The join tries each, and meets that failure only
    /// if nothing else rules the row out.
    doubtful: Vec<Current<'a>>,
    lease: Lease,
}

/// Runs a visitor that reports a [`Flow`] inside one that can only break.
fn relay(flow: &mut Flow, next: Flow) -> ControlFlow<()> {
    *flow = next;
    if flow.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

impl<'a> Run<'a> {
    /// Calls `visit` for each combination of rows that FROM and WHERE give, with those rows current.
    pub fn each_match(&mut self, select: &'a Select, visit: Visit<'_, 'a>) -> Flow {
        self.each_match_for(select, &Ranking::default(), visit)
    }

    /// The rows of a page that kernels do not rule out, for a select of that one table.
    pub fn candidates(&mut self, select: &'a Select, pages: Pages<'_>) -> Result<Slots> {
        let step = &self.route(select)?.steps[0];
        let (kernels, _) = self.kernels(step, &step.conditions)?;
        self.passing(&kernels, pages)
    }

    pub(super) fn each_match_for(
        &mut self,
        select: &'a Select,
        ranking: &Ranking,
        visit: Visit<'_, 'a>,
    ) -> Flow {
        let route = self.route(select)?;
        if self.holds(route.before.iter().copied())? {
            self.steps(&route.steps, Some(ranking), visit)
        } else {
            Ok(())
        }
    }

    fn steps(
        &mut self,
        steps: &[Step<'a>],
        ranking: Option<&Ranking>,
        visit: Visit<'_, 'a>,
    ) -> Flow {
        let Some((step, later)) = steps.split_first() else { return visit(self) };
        let mut is_matched = false;
        let mut next = |run: &mut Self| match run.holds(step.after.iter().copied())? {
            true => run.steps(later, None, visit),
            false => Ok(()),
        };
        let mut matched = |run: &mut Self| {
            is_matched = true;
            next(run)
        };
        match &step.access {
            Access::Hash { local, keys } => self.probe(step, local, keys, &mut matched)?,
            _ => self.rows(step, &step.conditions, ranking, &mut matched)?,
        }
        if is_matched || step.source.left_on.is_none() {
            return Ok(());
        }
        self.set(step.source.id, Current::Absent);
        next(self)
    }

    /// Makes a row current, and visits it if the viewer may see it and it meets the conditions.
    #[inline]
    fn offer(
        &mut self,
        step: &Step<'a>,
        row: Current<'a>,
        conditions: &[&'a Expr],
        visit: Visit<'_, 'a>,
    ) -> Flow {
        self.meter.step(1)?;
        self.set(step.source.id, row);
        if self.admits(step.source)? && self.holds(conditions.iter().copied())? {
            visit(self)
        } else {
            Ok(())
        }
    }

    fn rows(
        &mut self,
        step: &Step<'a>,
        conditions: &[&'a Expr],
        ranking: Option<&Ranking>,
        visit: Visit<'_, 'a>,
    ) -> Flow {
        match &step.source.relation {
            Relation::Table(id) => {
                self.stored_rows(step, self.table(*id), conditions, ranking, visit)
            }
            Relation::Query(select) => self.select(select, &mut |run, row| {
                run.offer(step, Current::Computed(row.into()), conditions, visit)
            }),
            Relation::Virtual { name, columns } => {
                self.virtual_rows(step, name, columns, conditions, visit)
            }
        }
    }

    fn stored_rows(
        &mut self,
        step: &Step<'a>,
        table: &'a Table,
        conditions: &[&'a Expr],
        ranking: Option<&Ranking>,
        visit: Visit<'_, 'a>,
    ) -> Flow {
        let (mut lease, mut flow) = (self.meter.lease(), Ok(()));
        let (lookup, in_order) = self.lookup(step, table, &mut lease)?;
        ranking.inspect(|ranking| ranking.sorted.set(in_order));
        let mut offer = |run: &mut Self, row, conditions| {
            run.offer(step, Current::Stored(row), conditions, visit)
        };
        match lookup {
            Lookup::Scan => {
                let (kernels, rest) = self.kernels(step, conditions)?;
                for pages in table.pages() {
                    let mut slots = self.passing(&kernels, pages)?;
                    if let Some(kernel) = ranking.and_then(|ranking| ranking.kernel(step)) {
                        kernel.narrow(pages, &mut slots);
                    }
                    for row in pages.rows(slots) {
                        offer(self, row, &rest)?;
                    }
                }
            }
            Lookup::Keys { index, keys } => {
                for key in keys {
                    self.meter.step(1)?;
                    table.find(index, &key).map_or(Ok(()), |row| offer(self, row, conditions))?;
                }
            }
            Lookup::Ranges { index, ranges, descending } => {
                for range in ranges {
                    self.meter.step(4)?;
                    table.visit_range(index, &range, descending, |row| {
                        relay(&mut flow, offer(self, row, conditions))
                    });
                    std::mem::replace(&mut flow, Ok(()))?;
                }
            }
            Lookup::Cells(Some(cells)) => {
                table.visit_cells_until(cells, |row| relay(&mut flow, offer(self, row, conditions)))
            }
            Lookup::Cells(None) => {}
        }
        flow
    }

    #[inline(never)]
    fn virtual_rows(
        &mut self,
        step: &Step<'a>,
        name: &str,
        columns: &[Kind],
        conditions: &[&'a Expr],
        visit: Visit<'_, 'a>,
    ) -> Flow {
        let context = self.context;
        let table = context.virtual_tables.iter().find(|table| table.name() == name);
        let table = table.ok_or_else(|| fault!(UnknownTable, "there is no table `{name}`"))?;
        let mut bounds = Vec::new();
        for (at, kind) in columns.iter().enumerate() {
            let is_used = |condition| conditions.iter().any(|used| std::ptr::eq(*used, condition));
            let on_column =
                step.terms.iter().filter(|term| *term.column == Expr::Computed(step.source.id, at));
            let Bounds(lower, upper) =
                self.bounds(on_column.filter(|term| is_used(term.condition)))?;
            let typed = |bound: Bound<Value>| match &bound {
                Bound::Included(value) | Bound::Excluded(value)
                    if value.kind().class() == kind.class() =>
                {
                    bound
                }
                _ => Bound::Unbounded,
            };
            bounds.push((typed(lower), typed(upper)));
        }
        let (scan, mut flow) =
            (Scan { wanted: &step.wanted, bounds: &bounds, budget: &context.budget }, Ok(()));
        table.scan(&scan, &mut |row| {
            let next = match flow {
                Err(_) => return ControlFlow::Break(()),
                Ok(()) if row.len() != columns.len() => {
                    Err(fault!(Source, "a row of `{name}` has the wrong width").into())
                }
                Ok(()) => self.offer(step, Current::Computed(row.into()), conditions, visit),
            };
            relay(&mut flow, next)
        })?;
        flow
    }

    fn probe(
        &mut self,
        step: &Step<'a>,
        local: &[&'a Expr],
        keys: &[[&'a Expr; 2]],
        visit: Visit<'_, 'a>,
    ) -> Flow {
        let hashed = match self.hashed.get(&(step.source as *const _)) {
            Some(hashed) => hashed.clone(),
            None => self.gather(step, local, keys)?,
        };
        let mut try_row = |run: &mut Self, row: &Current<'a>| {
            run.meter.step(1)?;
            run.set(step.source.id, row.clone());
            if run.holds(step.conditions.iter().copied())? { visit(run) } else { Ok(()) }
        };
        match self.key(keys, 1)? {
            Some(key) => hashed
                .rows
                .get(&key)
                .into_iter()
                .flatten()
                .try_for_each(|row| try_row(self, row))?,
            None => hashed.rows.values().flatten().try_for_each(|row| try_row(self, row))?,
        }
        hashed.doubtful.iter().try_for_each(|row| try_row(self, row))
    }

    /// One side of a join's keys, unless it cannot be computed.
    fn key(&mut self, keys: &[[&'a Expr; 2]], side: usize) -> Result<Option<Vec<Value>>> {
        let values =
            super::eval::unless_invalid(self.eval_all(keys.iter().map(|pair| pair[side])))?;
        Ok(values.map(|values| values.into_iter().map(Value::canonical).collect()))
    }

    #[inline(never)]
    fn gather(
        &mut self,
        step: &Step<'a>,
        local: &[&'a Expr],
        keys: &[[&'a Expr; 2]],
    ) -> Result<Rc<Hashed<'a>>> {
        let mut hashed =
            Hashed { rows: HashMap::default(), doubtful: Vec::new(), lease: self.meter.lease() };
        Stop::finish(self.rows(step, local, None, &mut |run| {
            let row = run.current[step.source.id.0].clone();
            let held = if let Current::Computed(values) = &row { row_bytes(values) } else { 0 };
            match run.key(keys, 0)? {
                Some(key) if key.iter().any(Value::is_null) => return Ok(()),
                Some(key) => {
                    let key_bytes = 2 * row_bytes(&key);
                    let rows = hashed.rows.entry(key).or_default();
                    hashed.lease.grow(if rows.is_empty() { key_bytes } else { 0 })?;
                    rows.push(row);
                }
                None => hashed.doubtful.push(row),
            }
            Ok(hashed.lease.grow(held + 2 * size_of::<Current<'_>>())?)
        }))?;
        let hashed = Rc::new(hashed);
        self.hashed.insert(step.source, hashed.clone());
        Ok(hashed)
    }
}
