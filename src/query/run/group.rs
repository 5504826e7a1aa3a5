//! GROUP BY and the aggregates.

use foldhash::{HashMap, HashSet};
use worldkeep_schema::Duration;

use super::join::Visit;
use super::kernels::{Kernel, Lanes};
use super::lookup::Lookup;
use super::route::Access;
use super::{Current, Flow, Run, Stop};
use crate::query::Value;
use crate::query::budget::Lease;
use crate::query::error::Result;
use crate::query::plan::{Aggregate, Comparison, Expr, Fold, Grouping, Relation, Select};
use crate::query::value::number::{Arithmetic, float, overflow};
use crate::query::value::{Class, row_bytes};
use crate::store::{Pages, Slots};

/// One aggregate's state in one group.
#[derive(Clone)]
struct Tally {
    count: u64,
    /// The sum, or the extreme so far.
    value: Value,
    #[allow(
        clippy::box_collection,
        reason = "most tallies have none, and there is one for each group"
    )]
    seen: Option<Box<HashSet<Value>>>,
}

struct Group {
    keys: Vec<Value>,
    tallies: Vec<Tally>,
}

impl Group {
    fn new(grouping: &Grouping, keys: Vec<Value>) -> Self {
        Self {
            keys,
            tallies: vec![
                Tally { count: 0, value: Value::Null, seen: None };
                grouping.aggregates.len()
            ],
        }
    }
}

impl Tally {
    /// Takes in one value, or the sum or extreme of `count` of them.
    #[inline]
    fn add(
        &mut self,
        aggregate: &Aggregate,
        value: Value,
        count: u64,
        lease: &mut Lease,
    ) -> Result<()> {
        if value.is_null() {
            return Ok(());
        }
        if aggregate.distinct {
            if !self.seen.get_or_insert_default().insert(value.clone().canonical()) {
                return Ok(());
            }
            lease.grow(4 * size_of::<Value>() + value.heap_bytes())?;
        }
        self.count += count;
        match (aggregate.fold, &self.value) {
            (Fold::Count, _) => {}
            (Fold::Sum | Fold::Average, Value::Null) => {
                self.value =
                    if let Value::F32(number) = value { Value::F64(number.into()) } else { value };
            }
            (Fold::Sum | Fold::Average, sum) => self.value = Arithmetic::Add.apply(sum, &value)?,
            (fold, best) => {
                if best.is_null() || beats(fold).holds(value.compare(best)) {
                    lease.shrink(best.heap_bytes());
                    lease.grow(value.heap_bytes())?;
                    self.value = value;
                }
            }
        }
        Ok(())
    }

    /// Takes in the rows of a page, of which there is at least one.
    fn add_page(
        &mut self,
        aggregate: &Aggregate,
        pages: Pages<'_>,
        mut slots: Slots,
        lease: &mut Lease,
    ) -> Result<()> {
        let count = slots.iter().map(|word| u64::from(word.count_ones())).sum();
        let (Expr::Stored(column), false) = (&aggregate.of, aggregate.fold == Fold::Count) else {
            self.count += count;
            return Ok(());
        };
        let lanes = Lanes::of(column).expect("the column suits the kernels");
        if matches!(aggregate.fold, Fold::Min | Fold::Max) {
            // Few values beat the best of the pages before, and only those are read one by one.
            if let Some(kernel) =
                Kernel::new(column, beats(aggregate.fold), &self.value).filter(|_| self.count > 0)
            {
                kernel.narrow(pages, &mut slots);
            }
            return pages
                .rows(slots)
                .try_for_each(|row| self.add(aggregate, column.read(row), 1, lease));
        }
        if lanes.is_float {
            let sum = lanes.add_floats(
                pages,
                &slots,
                if self.count == 0 { -0.0 } else { float(&self.value) },
            );
            if !sum.is_finite() {
                // Only row by row can an overflow be told from a stored infinity.
                return pages
                    .rows(slots)
                    .try_for_each(|row| self.add(aggregate, column.read(row), 1, lease));
            }
            (self.value, self.count) = (Value::F64(sum), self.count + count);
            return Ok(());
        }
        let sum = match lanes.sum(pages, &slots) {
            sum if column.kind.class() == Class::Int => Value::Int(sum),
            sum => Value::Duration(Duration(sum.try_into().map_err(|_| overflow())?)),
        };
        self.add(aggregate, sum, count, lease)
    }

    fn finish(self, fold: Fold) -> Result<Value> {
        match fold {
            Fold::Count => Ok(Value::Int(self.count.into())),
            Fold::Average if self.count > 0 => {
                Arithmetic::Divide.apply(&self.value, &Value::F64(self.count as f64))
            }
            _ => Ok(self.value),
        }
    }
}

fn beats(fold: Fold) -> Comparison {
    if fold == Fold::Min { Comparison::Less } else { Comparison::Greater }
}

impl Grouping {
    /// Whether there is one group, and each aggregate can take a page at a time.
    pub(super) fn suits_pages(&self, select: &Select) -> bool {
        let suits = |aggregate: &Aggregate| match &aggregate.of {
            _ if aggregate.distinct => false,
            Expr::Const(value) => aggregate.fold == Fold::Count && !value.is_null(),
            Expr::Stored(column) => column.source > select.id && Lanes::of(column).is_some(),
            _ => false,
        };
        let is_plain = matches!(&select.sources[..], [only] if only.rules.is_empty() && only.left_on.is_none());
        is_plain && self.keys.is_empty() && self.aggregates.iter().all(suits)
    }
}

impl<'a> Run<'a> {
    /// Calls `visit` for each group that HAVING lets through, in the order of their first rows.
    pub(super) fn each_group(
        &mut self,
        select: &'a Select,
        grouping: &'a Grouping,
        visit: Visit<'_, 'a>,
    ) -> Flow {
        let mut lease = self.meter.lease();
        let groups = match self.one_group_by_pages(select, grouping, &mut lease)? {
            Some(group) => vec![group],
            None => self.groups(select, grouping, &mut lease)?,
        };
        for Group { keys, tallies } in groups {
            let results = tallies
                .into_iter()
                .zip(&grouping.aggregates)
                .map(|(tally, of)| tally.finish(of.fold));
            let values = results.chain(keys.into_iter().map(Ok)).collect::<Result<_>>()?;
            self.meter.step(1 + grouping.aggregates.len())?;
            self.set(select.id, Current::Computed(values));
            if self.holds(&grouping.having)? {
                visit(self)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn groups(
        &mut self,
        select: &'a Select,
        grouping: &'a Grouping,
        lease: &mut Lease,
    ) -> Result<Vec<Group>> {
        let (mut positions, mut key) = (HashMap::<Vec<Value>, usize>::default(), Vec::new());
        let mut groups =
            Vec::from_iter(grouping.keys.is_empty().then(|| Group::new(grouping, Vec::new())));
        Stop::finish(self.each_match(select, &mut |run| {
            let mut held = None;
            key.clear();
            for expr in &grouping.keys {
                key.push(run.held(expr, &mut held)?.canonical());
            }
            let at = match if key.is_empty() { Some(0) } else { positions.get(&key).copied() } {
                Some(at) => at,
                None => {
                    lease.grow(
                        3 * row_bytes(&key) + size_of::<Tally>() * (1 + grouping.aggregates.len()),
                    )?;
                    positions.insert(key.clone(), groups.len());
                    groups.push(Group::new(grouping, run.eval_all(&grouping.keys)?));
                    groups.len() - 1
                }
            };
            for (tally, aggregate) in groups[at].tallies.iter_mut().zip(&grouping.aggregates) {
                tally.add(aggregate, run.eval(&aggregate.of)?, 1, lease)?;
            }
            Ok(())
        }))?;
        Ok(groups)
    }

    /// The whole table as one group, if kernels can decide every condition and aggregate.
    #[inline(never)]
    fn one_group_by_pages(
        &mut self,
        select: &'a Select,
        grouping: &'a Grouping,
        lease: &mut Lease,
    ) -> Result<Option<Group>> {
        let route = self.route(select)?;
        let ([step], true) =
            (&route.steps[..], grouping.suits_pages(select) && route.before.is_empty())
        else {
            return Ok(None);
        };
        let Relation::Table(id) = step.source.relation else {
            return Ok(None);
        };
        let table = self.table(id);
        if matches!(step.access, Access::Hash { .. })
            || !step.terms.iter().all(|term| term.suits_kernel())
            || !matches!(self.lookup(step, table, &mut self.meter.lease())?.0, Lookup::Scan)
        {
            return Ok(None);
        }
        let (kernels, rest) = self.kernels(step, &step.conditions)?;
        if !rest.is_empty() {
            return Ok(None);
        }
        let mut group = Group::new(grouping, Vec::new());
        for pages in table.pages() {
            let slots = self.passing(&kernels, pages)?;
            if slots != Slots::default() {
                self.meter.step(32 * grouping.aggregates.len())?;
                for (tally, aggregate) in group.tallies.iter_mut().zip(&grouping.aggregates) {
                    tally.add_page(aggregate, pages, slots, lease)?;
                }
            }
        }
        Ok(Some(group))
    }
}
