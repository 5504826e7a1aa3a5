//! Turning a step's terms into keys, ranges or cells, once their values are known.
//!
//! A look-up may find too many rows but never too few. Where a value cannot be computed, the whole
//! table is scanned, so that the error comes only if a visible row reaches that condition.

use std::ops::{Bound, ControlFlow};

use worldkeep_schema::{Reader, Type, key};

use super::Run;
use super::eval::{Question, unless_invalid};
use super::route::{Access, Step};
use super::terms::{Seek, Term, Test};
use crate::query::Value;
use crate::query::budget::Lease;
use crate::query::error::Result;
use crate::query::plan::{Candidates, Comparison, Expr, Stored};
use crate::query::value::Class;
use crate::query::value::number::float;
use crate::store::{CellRect, IndexRole, KeyRange, Table};

/// A row found through an index costs about as much as this many in a scan of pages.
const SCANNED_ROWS_PER_SOUGHT: usize = 32;
/// A range with no more rows than this is cheap either way.
const SOUGHT_ROWS_FREE: usize = 512;

pub(super) enum Lookup {
    Scan,
    Keys { index: usize, keys: Vec<Vec<u8>> },
    Ranges { index: usize, ranges: Vec<KeyRange>, descending: bool },
    Cells(Option<CellRect>),
}

/// The encoding of the one value of `column` that equals `value`.
pub(crate) fn key_of(column: &Stored, value: &Value) -> Option<Vec<u8>> {
    let stored = value
        .cast(&column.kind)
        .ok()
        .filter(|stored| !value.is_null() && stored.compare(value).is_eq())?;
    let mut bytes = Vec::new();
    stored.encode(&column.kind, column.options, &mut bytes).ok().map(|()| bytes)
}

/// `prefix`, then the ordered key of an encoded value that is not NULL.
fn extended(prefix: &[u8], column: &Stored, encoded: &[u8]) -> Vec<u8> {
    let (flags, value) = encoded.split_at(column.options);
    let (mut sortable, ty) = ([prefix, flags].concat(), column.kind.ty().expect("a stored type"));
    key::append(ty, &mut Reader::new(value), &mut sortable).expect("an encoded value is valid");
    sortable
}

/// The narrowest bounds that comparisons give.
#[derive(Clone)]
pub(super) struct Bounds(pub Bound<Value>, pub Bound<Value>);

impl Bounds {
    pub const ALL: Self = Self(Bound::Unbounded, Bound::Unbounded);

    pub fn narrow(&mut self, comparison: Comparison, value: Value) {
        use Comparison::{AtLeast, AtMost, Equal, Greater, Less};
        let new = if matches!(comparison, Less | Greater) {
            Bound::Excluded(value.clone())
        } else {
            Bound::Included(value.clone())
        };
        let lower =
            matches!(comparison, Equal | Greater | AtLeast).then_some((&mut self.0, Greater));
        let upper = matches!(comparison, Equal | Less | AtMost).then_some((&mut self.1, Less));
        for (bound, tighter) in lower.into_iter().chain(upper) {
            match bound {
                Bound::Included(old) | Bound::Excluded(old)
                    if !tighter.holds(value.compare(old)) => {}
                _ => bound.clone_from(&new),
            }
        }
    }
}

impl<'a> Run<'a> {
    /// Where to find the step's rows, and how many of its wanted sort keys they come in order of.
    #[inline(never)]
    pub(super) fn lookup(
        &mut self,
        step: &Step<'a>,
        table: &Table,
        lease: &mut Lease,
    ) -> Result<(Lookup, usize)> {
        let found = match &step.access {
            Access::Seek(seek) => unless_invalid(self.seek(step, seek, table, lease))?,
            Access::Grid(region) => {
                let (_, grid) = table.shape.grid().expect("the table has a grid");
                let area = unless_invalid(self.area(region))?;
                area.map(|area| (Lookup::Cells(area.map(|area| area.cells(grid.cell))), 0))
            }
            Access::Scan | Access::Hash { .. } => None,
        };
        // Whether keys are at home depends on hidden rows too, but it shows only in speed.
        let in_storage_order = step.order.first().is_some_and(|sort| match &sort.key {
            Expr::Stored(column) if column.source == step.source.id && !sort.descending => {
                table.leaf_in_storage_order().is_some_and(|leaf| column.leaves == (leaf..leaf + 1))
            }
            _ => false,
        });
        Ok(found.unwrap_or((Lookup::Scan, in_storage_order.into())))
    }

    /// The bounds that `terms` put on a column. Those that cannot be computed are left out.
    pub(super) fn bounds<'t>(&mut self, terms: impl Iterator<Item = &'t Term<'a>>) -> Result<Bounds>
    where
        'a: 't,
    {
        let mut bounds = Bounds::ALL;
        for term in terms {
            if let Test::Compare(comparison, other) = term.test
                && let Some(value) = self.try_eval(other)?.filter(|value| !value.is_null())
            {
                bounds.narrow(comparison, value);
            }
        }
        Ok(bounds)
    }

    fn allowed(&mut self, term: &Term<'a>) -> Result<Vec<Value>> {
        match term.test {
            Test::Compare(_, other) => self.eval_all([other]),
            Test::In(Candidates::Constants(values)) => Ok(values.clone()),
            Test::In(Candidates::List(list)) => self.eval_all(list),
            Test::In(Candidates::Query(select)) => {
                Ok(self.answer(select, Question::Set)?.set.iter().cloned().collect())
            }
            Test::Inside(_) => unreachable!("a region fixes no column"),
        }
    }

    fn seek(
        &mut self,
        step: &Step<'a>,
        seek: &Seek<'a>,
        table: &Table,
        lease: &mut Lease,
    ) -> Result<(Lookup, usize)> {
        let (index, mut keys) = (seek.index, vec![Vec::new()]);
        let is_unique = table.shape.indexes[index].role == IndexRole::Unique;
        for term in &seek.fixed {
            let (column, mut longer) =
                (term.stored().expect("an index is over stored columns"), Vec::new());
            let allowed = self.allowed(term)?;
            self.meter.step(allowed.len())?;
            for encoded in allowed.iter().filter_map(|value| key_of(column, value)) {
                for key in &keys {
                    self.meter.step(8 + (key.len() + encoded.len()) / 16)?;
                    lease.grow(size_of::<KeyRange>() + 2 * (key.len() + encoded.len()))?;
                    longer.push(if is_unique {
                        [&key[..], &encoded].concat()
                    } else {
                        extended(key, column, &encoded)
                    });
                }
            }
            keys = longer;
        }
        if keys.len() > 1 {
            let mut ordered = std::collections::BTreeSet::new();
            for key in keys {
                self.meter.step(16)?;
                ordered.insert(key);
            }
            keys = ordered.into_iter().collect();
        }
        if is_unique {
            return Ok((Lookup::Keys { index, keys }, 0));
        }
        let bounds = match seek.next {
            Some(next) => self.bounds(step.terms.iter().filter(|term| term.is_on(&next.leaves)))?,
            None => Bounds::ALL,
        };
        let (mut ranges, mut sorted) = (Vec::new(), seek.sorted);
        for prefix in keys {
            self.meter.step(16)?;
            let whole = || Bound::Included(prefix.clone());
            ranges.push(match seek.next {
                Some(next) if !has_negative_nan(table, index, &prefix, next) => {
                    let edge = |bound, zero| edge(&prefix, next, bound, zero).unwrap_or_else(whole);
                    KeyRange::of_prefixes(edge(&bounds.0, -0.0), edge(&bounds.1, 0.0))
                }
                _ => {
                    sorted = 0;
                    KeyRange::of_prefixes(whole(), whole())
                }
            });
        }
        if step.is_alone
            && step.source.rules.is_empty()
            && self.is_wide(table, index, &ranges)?
            && step.scans_exactly(seek)
        {
            return Ok((Lookup::Scan, 0));
        }
        Ok((Lookup::Ranges { index, ranges, descending: seek.descending }, sorted))
    }

    /// Whether the ranges hold so much of the table that scanning its pages is quicker.
    fn is_wide(&mut self, table: &Table, index: usize, ranges: &[KeyRange]) -> Result<bool> {
        let (most, mut rows, mut spent) =
            (SOUGHT_ROWS_FREE.max(table.len() / SCANNED_ROWS_PER_SOUGHT), 0, Ok(()));
        for range in ranges {
            table.visit_range(index, range, false, |_| {
                (rows, spent) = (rows + 1, self.meter.step(1));
                if rows > most || spent.is_err() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            spent.clone()?;
        }
        Ok(rows > most)
    }
}

impl<'a> Step<'a> {
    /// Whether the scan's kernels can test all that a seek does.
    fn scans_exactly(&self, seek: &Seek<'a>) -> bool {
        let bounded =
            self.terms.iter().filter(|term| seek.next.is_some_and(|next| term.is_on(&next.leaves)));
        seek.fixed.iter().chain(bounded).all(|term| term.suits_kernel())
    }
}

/// One end of a range. A value that the column cannot hold is rounded, and the end then included.
/// `zero` is the one of the two zeros that lies further out.
fn edge(prefix: &[u8], column: &Stored, bound: &Bound<Value>, zero: f64) -> Option<Bound<Vec<u8>>> {
    let (Bound::Included(value) | Bound::Excluded(value)) = bound else { return None };
    let is_float = column.kind.class() == Class::Float;
    let stored =
        value.cast(&column.kind).ok().filter(|stored| !is_float || !float(stored).is_nan())?;
    let is_exact = stored.compare(value).is_eq();
    let (mut encoded, is_zero) = (Vec::new(), is_float && float(&stored) == 0.0);
    if is_zero { Value::F64(zero) } else { stored }
        .encode(&column.kind, column.options, &mut encoded)
        .ok()?;
    let key = extended(prefix, column, &encoded);
    let is_open = is_exact && !is_zero && matches!(bound, Bound::Excluded(_));
    Some(if is_open { Bound::Excluded(key) } else { Bound::Included(key) })
}

/// An index puts a NaN whose sign bit is set before all numbers, and SQL puts it after them.
fn has_negative_nan(table: &Table, index: usize, prefix: &[u8], column: &Stored) -> bool {
    if !matches!(column.kind.ty(), Some(Type::F32 | Type::F64)) {
        return false;
    }
    let least = edge(prefix, column, &Bound::Excluded(Value::F64(f64::NEG_INFINITY)), 0.0);
    let present = Bound::Included([prefix, &vec![1; column.options]].concat());
    let (range, mut found) =
        (KeyRange::of_prefixes(present, least.expect("a float holds -inf")), false);
    table.visit_range(index, &range, false, |_| {
        found = true;
        ControlFlow::Break(())
    });
    found
}
