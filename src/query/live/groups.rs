//! GROUP BY, DISTINCT and aggregates, over matches that come and go.
//!
//! Counts and exact sums are adjusted. The others keep their values in order, each with its count.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use slab::Slab;

use crate::query::Value;
use crate::query::error::Result;
use crate::query::plan::{Aggregate, Fold, Grouping};
use crate::query::run::Run;
use crate::query::value::number::{Arithmetic, float};
use crate::query::value::row_bytes;

/// A value in SQL's order.
struct Sorted(Value);

impl Ord for Sorted {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(&other.0)
    }
}

impl PartialOrd for Sorted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Sorted {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Sorted {}

#[derive(Default)]
struct Tally {
    count: i64,
    /// The sum of the values that are not floats. Taking a float out again would leave its rounding.
    sum: Option<Value>,
    values: BTreeMap<Sorted, i64>,
}

impl Tally {
    /// Takes in a value, with `sign` 1, or takes it out, with -1.
    fn adjust(&mut self, aggregate: &Aggregate, value: &Value, sign: i64) -> Result<()> {
        if value.is_null() {
            return Ok(());
        }
        let is_sum = matches!(aggregate.fold, Fold::Sum | Fold::Average);
        let is_float = matches!(value, Value::F32(_) | Value::F64(_));
        if aggregate.distinct
            || matches!(aggregate.fold, Fold::Min | Fold::Max)
            || is_sum && is_float
        {
            let count = self.values.entry(Sorted(value.clone())).or_default();
            *count += sign;
            let is_first_or_last = *count == sign.max(0);
            if *count == 0 {
                self.values.remove(&Sorted(value.clone()));
            }
            if aggregate.distinct && !is_first_or_last {
                return Ok(());
            }
        }
        self.count += sign;
        if is_sum && !is_float {
            let step = if sign > 0 { Arithmetic::Add } else { Arithmetic::Subtract };
            self.sum = match &self.sum {
                _ if self.count == 0 => None,
                Some(sum) => Some(step.apply(sum, value)?),
                None => Some(value.clone()),
            };
        }
        Ok(())
    }

    fn result(&self, aggregate: &Aggregate, run: &mut Run<'_>) -> Result<Value> {
        let value = |entry: Option<(&Sorted, _)>| entry.map_or(Value::Null, |(v, _)| v.0.clone());
        let sum = match (aggregate.fold, &self.sum) {
            (Fold::Count, _) => return Ok(Value::Int(self.count.into())),
            (Fold::Min, _) => return Ok(value(self.values.first_key_value())),
            (Fold::Max, _) => return Ok(value(self.values.last_key_value())),
            _ if self.count == 0 => return Ok(Value::Null),
            (_, Some(sum)) => sum.clone(),
            (_, None) => {
                run.spend(self.values.len())?;
                let times = |count: i64| if aggregate.distinct { 1.0 } else { count as f64 };
                Value::F64(self.values.iter().map(|(v, &count)| float(&v.0) * times(count)).sum())
            }
        };
        match aggregate.fold {
            Fold::Average => Arithmetic::Divide.apply(&sum, &Value::F64(self.count as f64)),
            _ => Ok(sum),
        }
    }
}

struct Group {
    keys: Vec<Value>,
    matches: i64,
    tallies: Vec<Tally>,
    is_dirty: bool,
}

#[derive(Default)]
pub(super) struct Groups {
    groups: Slab<Group>,
    ids: HashMap<Vec<Value>, u32>,
    /// Each match's group, and what it gave each aggregate.
    inputs: HashMap<u32, (u32, Box<[Value]>)>,
    /// The groups that have changed since they were last shown.
    pub dirty: Vec<u32>,
    pub bytes: usize,
}

fn canonical(keys: &[Value]) -> Vec<Value> {
    keys.iter().cloned().map(Value::canonical).collect()
}

fn group_bytes(grouping: &Grouping, keys: &[Value]) -> usize {
    size_of::<Group>() + 2 * row_bytes(keys) + grouping.aggregates.len() * 512
}

impl Groups {
    pub fn new(grouping: &Grouping) -> Self {
        let mut groups = Self::default();
        if grouping.keys.is_empty() {
            groups.group(grouping, Vec::new());
        }
        groups
    }

    fn group(&mut self, grouping: &Grouping, keys: Vec<Value>) -> u32 {
        *self.ids.entry(canonical(&keys)).or_insert_with(|| {
            self.bytes += group_bytes(grouping, &keys);
            let tallies = grouping.aggregates.iter().map(|_| Tally::default()).collect();
            let id = self.groups.insert(Group { keys, matches: 0, tallies, is_dirty: true }) as u32;
            self.dirty.push(id);
            id
        })
    }

    fn adjust(
        &mut self,
        grouping: &Grouping,
        (id, inputs): &(u32, Box<[Value]>),
        sign: i64,
    ) -> Result<()> {
        let group = &mut self.groups[*id as usize];
        group.matches += sign;
        if !std::mem::replace(&mut group.is_dirty, true) {
            self.dirty.push(*id);
        }
        self.bytes = self.bytes.wrapping_add_signed(sign as isize * 2 * row_bytes(inputs) as isize);
        let tallies = group.tallies.iter_mut().zip(&grouping.aggregates).zip(inputs);
        { tallies }.try_for_each(|((tally, aggregate), value)| tally.adjust(aggregate, value, sign))
    }

    /// Takes in the current match, in place of what it gave before.
    pub fn set<'a>(&mut self, grouping: &'a Grouping, run: &mut Run<'a>, id: u32) -> Result<()> {
        let keys = grouping.keys.iter().map(|key| run.eval(key)).collect::<Result<_>>()?;
        let inputs =
            grouping.aggregates.iter().map(|of| run.eval(&of.of)).collect::<Result<_>>()?;
        run.spend(8 + 4 * grouping.aggregates.len())?;
        let new = (self.group(grouping, keys), inputs);
        if self.inputs.get(&id) != Some(&new) {
            self.remove(grouping, id)?;
            self.adjust(grouping, &new, 1)?;
            self.inputs.insert(id, new);
        }
        Ok(())
    }

    pub fn remove(&mut self, grouping: &Grouping, id: u32) -> Result<()> {
        self.inputs.remove(&id).map_or(Ok(()), |old| self.adjust(grouping, &old, -1))
    }

    /// A group's aggregates and then its keys; `None` if it has lost its last match.
    pub fn values(
        &self,
        grouping: &Grouping,
        run: &mut Run<'_>,
        id: u32,
    ) -> Result<Option<Rc<[Value]>>> {
        let group = &self.groups[id as usize];
        if group.matches == 0 && !grouping.keys.is_empty() {
            return Ok(None);
        }
        let tallies = group.tallies.iter().zip(&grouping.aggregates);
        let results = tallies.map(|(tally, aggregate)| tally.result(aggregate, run));
        results.chain(group.keys.iter().cloned().map(Ok)).collect::<Result<_>>().map(Some)
    }

    /// Notes that the last of the dirty groups has been shown.
    pub fn settle_last(&mut self, grouping: &Grouping) {
        let id = self.dirty.pop().expect("a group is dirty") as usize;
        self.groups[id].is_dirty = false;
        if self.groups[id].matches == 0 && !grouping.keys.is_empty() {
            let keys = self.groups.remove(id).keys;
            self.bytes -= group_bytes(grouping, &keys);
            self.ids.remove(&canonical(&keys));
        }
    }
}
