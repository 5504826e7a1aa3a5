//! Choosing the order of a select's tables, and how each one's rows are found.
//!
//! Costs are in rows handled, from the tables' sizes and fixed guesses. A table under row rules
//! counts as having a fixed size, so that a route tells nothing of hidden rows.

use std::rc::Rc;

use super::Run;
use super::terms::{Seek, Term, Test};
use crate::query::error::Result;
use crate::query::plan::{Comparison, Expr, Region, Relation, Select, Sort, Source, SourceId};

const UNKNOWN_ROWS: f64 = 1000.0;
/// With more tables than this, only the likeliest one is tried as the first.
const TABLES_TRIED_FIRST_MAX: usize = 6;

pub(super) struct Route<'a> {
    /// The conditions that read none of the select's tables.
    pub before: Vec<&'a Expr>,
    pub steps: Vec<Step<'a>>,
    pub is_correlated: bool,
}

pub(super) struct Step<'a> {
    pub source: &'a Source,
    pub access: Access<'a>,
    pub terms: Vec<Term<'a>>,
    /// What a row must meet to be joined.
    pub conditions: Vec<&'a Expr>,
    /// After a left join, the parts of WHERE that can now be decided.
    pub after: Vec<&'a Expr>,
    /// Whether it is the only step of a select that is run once and to its end.
    pub is_alone: bool,
    /// The order that a LIMIT wants.
    pub order: &'a [Sort],
    /// For a virtual table, the columns that are read.
    pub wanted: Vec<bool>,
}

pub(super) enum Access<'a> {
    Scan,
    Seek(Seek<'a>),
    Grid(&'a Region),
    /// The rows that meet `local` are gathered once, under their side of each pair of `keys`.
    Hash {
        local: Vec<&'a Expr>,
        keys: Vec<[&'a Expr; 2]>,
    },
}

/// A condition, with a bit for each of the select's tables that it reads.
#[derive(Clone, Copy)]
struct Condition<'a> {
    expr: &'a Expr,
    reads: u64,
}

struct Planner<'r, 'a> {
    run: &'r mut Run<'a>,
    select: &'a Select,
    is_correlated: bool,
    filter: Vec<Condition<'a>>,
    /// For each table, the others that its left join reads.
    needs: Vec<u64>,
    /// The size of the select, which each look at its conditions costs.
    nodes: usize,
}

impl<'a> Run<'a> {
    #[inline(never)]
    pub(super) fn route(&mut self, select: &'a Select) -> Result<Rc<Route<'a>>> {
        if let Some(route) = self.routes.get(&(select as *const _)) {
            return Ok(route.clone());
        }
        let reads = |expr: &Expr| {
            let mut bits = 0;
            expr.walk(&mut |expr| {
                let at = expr
                    .source()
                    .and_then(|id| select.sources.iter().position(|source| source.id == id));
                bits |= at.map_or(0, |at| 1u64 << at);
            });
            bits
        };
        let filter: Vec<_> =
            select.filter.iter().map(|expr| Condition { expr, reads: reads(expr) }).collect();
        let before =
            filter.iter().filter(|condition| condition.reads == 0).map(|c| c.expr).collect();
        let needs = select.sources.iter().enumerate().map(|(at, source)| {
            source.left_on.iter().flatten().fold(0, |bits, expr| bits | reads(expr)) & !(1 << at)
        });
        let (is_correlated, mut nodes) = (select.is_correlated(), 0);
        select.each_expr(&mut |expr| expr.walk(&mut |_| nodes += 1));
        let mut planner =
            Planner { run: self, select, is_correlated, filter, needs: needs.collect(), nodes };
        let route = Rc::new(Route { before, steps: planner.cheapest()?, is_correlated });
        self.routes.insert(select, route.clone());
        Ok(route)
    }
}

impl<'a> Planner<'_, 'a> {
    fn cheapest(&mut self) -> Result<Vec<Step<'a>>> {
        let count = self.select.sources.len();
        let mut best = self.greedy(None)?;
        for first in (0..count).filter(|_| (2..=TABLES_TRIED_FIRST_MAX).contains(&count)) {
            if self.needs[first] == 0 {
                let other = self.greedy(Some(first))?;
                best = if other.0 < best.0 { other } else { best };
            }
        }
        Ok(best.1)
    }

    /// Keeps adding the table that multiplies the rows least.
    fn greedy(&mut self, first: Option<usize>) -> Result<(f64, Vec<Step<'a>>)> {
        let count = self.select.sources.len();
        let (mut steps, mut placed, mut rows, mut total) = (Vec::new(), 0u64, 1.0, 0.0);
        while steps.len() < count {
            self.run.meter.step(self.nodes)?;
            let is_ready = |at: &usize| match first {
                Some(first) if placed == 0 => *at == first,
                _ => placed >> at & 1 == 0 && self.needs[*at] & !placed == 0,
            };
            let options = (0..count).filter(is_ready).map(|at| (at, self.step(at, placed, rows)));
            let (at, (step, fan_out, cost)) = options
                .min_by(|a, b| a.1.1.total_cmp(&b.1.1))
                .expect("the first table left is ready");
            (placed, rows, total) =
                (placed | 1 << at, rows * fan_out, total + cost + rows * fan_out);
            steps.push(step);
        }
        Ok((total, steps))
    }

    /// Table `at` as the next step, the rows that it gives for each that reaches it, and its cost.
    fn step(&self, at: usize, placed: u64, rows_in: f64) -> (Step<'a>, f64, f64) {
        let select = self.select;
        let source = &select.sources[at];
        let decided =
            self.filter.iter().filter(|c| c.reads & !placed == 1 << at).map(|c| c.expr).collect();
        let (conditions, after): (Vec<_>, _) = match &source.left_on {
            Some(on) => (on.iter().collect(), decided),
            None => (decided, Vec::new()),
        };
        // A lone rule holds of every visible row, so an index can use it too.
        let implied = if let [rule] = &source.rules[..] { rule.conjuncts() } else { &[] };
        let terms = conditions.iter().copied().chain(implied);
        let terms: Vec<_> =
            terms.filter_map(|expr| Term::of(expr, source.id, &|id| id == source.id)).collect();

        let is_limited = select.limit.is_some() && select.grouping.is_none();
        let order = if placed == 0 && is_limited && source.left_on.is_none() {
            &select.order[..]
        } else {
            &[]
        };
        let is_repeated = placed != 0 || self.is_correlated;
        let is_alone = !is_repeated && !is_limited && select.sources.len() == 1;
        let (table, len) = match source.relation {
            Relation::Table(id) => {
                let table = self.run.table(id);
                (
                    Some(table),
                    if source.rules.is_empty() { table.len() as f64 } else { UNKNOWN_ROWS },
                )
            }
            _ => (None, UNKNOWN_ROWS),
        };
        let region = terms.iter().find_map(|term| {
            if let Test::Inside(region) = term.test { Some(region) } else { None }
        });
        let seek = table.and_then(|table| Seek::best(table, len, &terms, source.id, order));
        let hash = is_repeated.then(|| self.hash(source, &conditions)).flatten();
        let has_keys = matches!(&hash, Some(Access::Hash { keys, .. }) if !keys.is_empty());
        let is_narrow = seek.as_ref().is_some_and(|seek| !seek.fixed.is_empty());
        let passing = len / 3f64.powi(conditions.len().min(4) as i32);
        let (access, found, cost) = match (seek, region.filter(|_| table.is_some()), hash) {
            (Some(seek), region, _) if is_narrow || (region.is_none() && !has_keys) => {
                let found = if seek.sorted > 0 { seek.rows.min(100.0) } else { seek.rows };
                (Access::Seek(seek), found.min(passing.max(1.0)), rows_in * (2.0 + found))
            }
            (_, Some(region), _) => {
                (Access::Grid(region), len.sqrt(), rows_in * (4.0 + len.sqrt()))
            }
            (_, _, Some(hash)) if has_keys => (hash, passing.min(2.0), 4.0 * len + rows_in),
            (_, _, Some(hash)) if !matches!(source.relation, Relation::Table(_)) => {
                (hash, passing, len + rows_in * len)
            }
            _ => (Access::Scan, passing, rows_in * len / 2.0),
        };
        let found = if source.left_on.is_some() { found.max(1.0) } else { found };
        let step = Step {
            source,
            access,
            terms,
            conditions,
            after,
            is_alone,
            order,
            wanted: self.wanted(source),
        };
        (step, found, cost)
    }

    /// A hash table of the source's rows, unless they depend on an outer row.
    fn hash(&self, source: &'a Source, conditions: &[&'a Expr]) -> Option<Access<'a>> {
        if matches!(&source.relation, Relation::Query(inner) if inner.is_correlated()) {
            return None;
        }
        let is_other = |id: SourceId| {
            id != source.id
                && (id < self.select.id || self.select.sources.iter().any(|other| other.id == id))
        };
        let is_key =
            |own: &Expr, other: &Expr| !own.reads(is_other) && !other.reads(|id| id == source.id);
        let (mut local, mut keys) = (Vec::new(), Vec::new());
        for &condition in conditions {
            match condition {
                _ if !condition.reads(is_other) => local.push(condition),
                Expr::Compare(Comparison::Equal, sides) => match &**sides {
                    [own, other] | [other, own] if is_key(own, other) => keys.push([own, other]),
                    _ => {}
                },
                _ => {}
            }
        }
        Some(Access::Hash { local, keys })
    }

    fn wanted(&self, source: &Source) -> Vec<bool> {
        let Relation::Virtual { columns, .. } = &source.relation else { return Vec::new() };
        let mut wanted = vec![false; columns.len()];
        self.select.each_expr(&mut |expr| {
            expr.walk(&mut |expr| match *expr {
                Expr::Computed(id, at) if id == source.id => wanted[at] = true,
                _ => {}
            });
        });
        wanted
    }
}
