//! From matches or groups to a select's rows: DISTINCT, ORDER BY, OFFSET and LIMIT.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use foldhash::HashSet;

use super::join::{Ranking, Visit};
use super::{Flow, Run, Stop};
use crate::query::Value;
use crate::query::budget::Lease;
use crate::query::error::{Result, fault};
use crate::query::plan::{Expr, Select, Sort};
use crate::query::value::row_bytes;

/// Takes each row of a select.
pub(crate) type Emit<'e, 'a> = &'e mut dyn FnMut(&mut Run<'a>, Vec<Value>) -> Flow;

impl Sort {
    /// The order of two values of this key.
    pub fn compare(&self, a: &Value, b: &Value) -> Ordering {
        let is_reversed =
            if a.is_null() || b.is_null() { self.nulls_first } else { self.descending };
        if is_reversed { b.compare(a) } else { a.compare(b) }
    }
}

/// The first key in which two rows differ, and how.
fn difference(order: &[Sort], a: &[Value], b: &[Value]) -> Option<(usize, Ordering)> {
    let keys = order.iter().zip(a.iter().zip(b));
    keys.map(|(sort, (a, b))| sort.compare(a, b)).enumerate().find(|key| key.1.is_ne())
}

/// A row waiting in a sort. Ties keep the order in which they came.
struct Ranked<'a> {
    order: &'a [Sort],
    keys: Vec<Value>,
    arrival: usize,
    row: Vec<Value>,
}

impl Ranked<'_> {
    fn bytes(&self) -> usize {
        size_of::<Self>() + row_bytes(&self.keys) + row_bytes(&self.row)
    }

    /// The work of moving it through a heap.
    fn steps(&self) -> usize {
        row_bytes(&self.keys) / 4
    }
}

impl Ord for Ranked<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        difference(self.order, &self.keys, &other.keys)
            .map_or(self.arrival.cmp(&other.arrival), |key| key.1)
    }
}

impl PartialOrd for Ranked<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.arrival == other.arrival
    }
}

impl Eq for Ranked<'_> {}

/// The rows that DISTINCT has let through.
struct Seen(HashSet<Vec<Value>>, Lease);

impl<'a> Run<'a> {
    /// Gives `emit` each row of a select, until it has enough.
    pub fn select(&mut self, select: &'a Select, emit: Emit<'_, 'a>) -> Flow {
        let mut skip = self.count(select.offset.as_ref())?.unwrap_or(0);
        let mut left = self.count(select.limit.as_ref())?.unwrap_or(usize::MAX);
        if left == 0 {
            return Ok(());
        }
        let mut seen = select.distinct.then(|| Seen(HashSet::default(), self.meter.lease()));
        let kept = left.saturating_add(skip);
        let mut pass = |run: &mut Self, row| {
            if skip > 0 {
                skip -= 1;
                return Ok(());
            }
            emit(run, row)?;
            left -= 1;
            if left == 0 { Err(Stop::Enough) } else { Ok(()) }
        };
        let flow = if select.order.is_empty() {
            self.each_result(select, &Ranking::default(), &mut |run| {
                run.outputs(select, &mut seen)?.map_or(Ok(()), |row| pass(run, row))
            })
        } else {
            let mut lease = self.meter.lease();
            self.first_in_order(select, kept, &mut seen, &mut lease)?
                .into_iter()
                .rev()
                .try_for_each(|row| pass(self, row))
        };
        // Reaching its own limit ends this select, and not the one that reads it.
        if left == 0 { Ok(()) } else { flow }
    }

    /// The value of LIMIT or OFFSET. NULL is none.
    pub fn count(&mut self, count: Option<&'a Expr>) -> Result<Option<usize>> {
        match count.map(|count| self.eval(count)).transpose()? {
            Some(Value::Int(..0)) => Err(fault!(Value, "LIMIT and OFFSET cannot be negative")),
            Some(Value::Int(count)) => Ok(Some(count.try_into().unwrap_or(usize::MAX))),
            Some(Value::Huge(_)) => Ok(Some(usize::MAX)),
            _ => Ok(None),
        }
    }

    fn each_result(&mut self, select: &'a Select, ranking: &Ranking, visit: Visit<'_, 'a>) -> Flow {
        match &select.grouping {
            Some(grouping) => self.each_group(select, grouping, visit),
            None => self.each_match_for(select, ranking, visit),
        }
    }

    /// The current result's values, unless DISTINCT drops it.
    fn outputs(
        &mut self,
        select: &'a Select,
        seen: &mut Option<Seen>,
    ) -> Result<Option<Vec<Value>>> {
        let row = self.eval_all(&select.outputs)?;
        if let Some(Seen(rows, lease)) = seen {
            if !rows.insert(row.iter().cloned().map(Value::canonical).collect()) {
                return Ok(None);
            }
            lease.grow(size_of::<Vec<Value>>() + row_bytes(&row))?;
        }
        Ok(Some(row))
    }

    /// The first `kept` rows in the select's order, from the last to the first. They go through a
    /// heap, which holds no more than that and, unlike a sort, can be stopped at any row.
    #[inline(never)]
    fn first_in_order(
        &mut self,
        select: &'a Select,
        kept: usize,
        seen: &mut Option<Seen>,
        lease: &mut Lease,
    ) -> Result<Vec<Vec<Value>>> {
        let (order, ranking) = (&select.order[..], Ranking::default());
        let (mut heap, mut keys, mut arrival) = (BinaryHeap::<Ranked<'a>>::new(), Vec::new(), 0);
        Stop::finish(self.each_result(select, &ranking, &mut |run| {
            let mut held = None;
            keys.clear();
            for sort in order {
                keys.push(run.held(&sort.key, &mut held)?);
            }
            if let Some(last) = heap.peek().filter(|_| heap.len() == kept) {
                match difference(order, &keys, &last.keys) {
                    Some((_, Ordering::Less)) => {}
                    // Rows come in the order of this key, so no later one can do better.
                    Some((key, _)) if key < ranking.sorted.get() => return Err(Stop::Enough),
                    None if ranking.sorted.get() == order.len() => return Err(Stop::Enough),
                    _ => return Ok(()),
                }
            }
            let Some(row) = run.outputs(select, seen)? else { return Ok(()) };
            arrival += 1;
            let ranked = Ranked { order, keys: keys.clone(), arrival, row };
            if heap.len() == kept {
                lease.shrink(heap.pop().map_or(0, |last| last.bytes()));
            }
            run.meter.step(ranked.steps())?;
            lease.grow(ranked.bytes())?;
            heap.push(ranked);
            if heap.len() == kept {
                ranking.cutoff.replace(heap.peek().map(|last| last.keys[0].clone()));
            }
            Ok(())
        }))?;
        let mut rows = Vec::with_capacity(heap.len());
        while let Some(last) = heap.pop() {
            self.meter.step(last.steps())?;
            rows.push(last.row);
        }
        Ok(rows)
    }
}
