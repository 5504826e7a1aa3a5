//! What a select's conditions say about one of its tables, once the tables before it have a row,
//! and the index that can use that.

use std::ops::Range;

use crate::query::plan::{Candidates, Comparison, Expr, Region, Sort, SourceId, Stored};
use crate::query::value::Class;
use crate::store::{IndexRole, Table};

/// A condition that tests a column against something already known.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub condition: &'a Expr,
    pub column: &'a Expr,
    pub test: Test<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Test<'a> {
    Compare(Comparison, &'a Expr),
    In(&'a Candidates),
    /// The column is the grid's x.
    Inside(&'a Region),
}

impl<'a> Term<'a> {
    /// `is_pending` tells the sources that have no row yet, `source` among them.
    pub fn of(
        condition: &'a Expr,
        source: SourceId,
        is_pending: &impl Fn(SourceId) -> bool,
    ) -> Option<Self> {
        let (column, test) = match condition {
            Expr::Compare(comparison, sides) => match &**sides {
                [column, other] if column.source() == Some(source) => {
                    (column, Test::Compare(*comparison, other))
                }
                [other, column] => (column, Test::Compare(comparison.mirrored(), other)),
            },
            Expr::In(column, candidates) => (&**column, Test::In(candidates)),
            Expr::Spatial(spatial) => (&spatial.point[0], Test::Inside(&spatial.region)),
            _ => return None,
        };
        if column.source() != Some(source) {
            return None;
        }
        // All but the column's own expressions must be known.
        let own = match condition {
            Expr::Spatial(spatial) => &spatial.point[..],
            _ => std::slice::from_ref(column),
        };
        let mut is_known = true;
        condition.each_child(&mut |child| {
            is_known &= own.iter().any(|own| std::ptr::eq(own, child)) || !child.reads(is_pending);
        });
        is_known.then_some(Self { condition, column, test })
    }

    pub fn stored(&self) -> Option<&'a Stored> {
        if let Expr::Stored(column) = self.column { Some(column) } else { None }
    }

    pub fn is_on(&self, leaves: &Range<usize>) -> bool {
        self.stored().is_some_and(|column| column.leaves == *leaves)
    }

    /// How many keys it allows, at a guess, if it is one that fixes the column.
    fn keys(&self) -> Option<f64> {
        // Floats that are equal can differ in their bits.
        self.stored().filter(|column| column.kind.class() != Class::Float)?;
        match self.test {
            Test::Compare(Comparison::Equal, _) => Some(1.0),
            Test::In(Candidates::Constants(values)) => Some(values.len() as f64),
            Test::In(Candidates::List(list)) => Some(list.len() as f64),
            Test::In(Candidates::Query(_)) => Some(20.0),
            _ => None,
        }
    }

    pub fn is_bound(&self) -> bool {
        matches!(self.test, Test::Compare(comparison, _) if comparison != Comparison::NotEqual)
    }
}

/// A way through an index.
pub(super) struct Seek<'a> {
    pub index: usize,
    /// The terms that fix the index's first columns. At most one is an IN.
    pub fixed: Vec<Term<'a>>,
    /// The column after those, if it is bounded or ordered by.
    pub next: Option<&'a Stored>,
    /// How many of the wanted sort keys the rows come in order of.
    pub sorted: usize,
    pub descending: bool,
    /// The rows that it finds, at a guess.
    pub rows: f64,
}

impl<'a> Seek<'a> {
    /// The best way through one of the table's unique or ordered indexes, if any helps.
    pub fn best(
        table: &Table,
        len: f64,
        terms: &[Term<'a>],
        source: SourceId,
        order: &'a [Sort],
    ) -> Option<Self> {
        let seeks = (0..table.shape.indexes.len())
            .filter_map(|index| Self::through(table, index, len, terms, source, order));
        // An order is wanted only under a LIMIT, which then ends the scan early.
        let cost = |seek: &Self| {
            if seek.sorted > 0 {
                seek.rows.min(100.0) - 0.1 * seek.sorted as f64
            } else {
                seek.rows
            }
        };
        seeks.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    fn through(
        table: &Table,
        index: usize,
        len: f64,
        terms: &[Term<'a>],
        source: SourceId,
        order: &'a [Sort],
    ) -> Option<Self> {
        let shape = &table.shape.indexes[index];
        let starts = |leaves: &[usize], column: &Stored| {
            column.source == source
                && leaves.iter().copied().take(column.leaves.len()).eq(column.leaves.clone())
        };
        let (mut leaves, mut fixed, mut keys) = (&shape.leaves[..], Vec::<Term<'a>>::new(), 1.0);
        let is_list = |term: &Term<'_>| matches!(term.test, Test::In(_));
        loop {
            let usable = terms.iter().filter(|term| !is_list(term) || !fixed.iter().any(is_list));
            let usable = usable.filter_map(|term| {
                Some((term, term.stored().filter(|c| starts(leaves, c))?, term.keys()?))
            });
            let Some((term, column, count)) = usable.min_by(|a, b| a.2.total_cmp(&b.2)) else {
                break;
            };
            (leaves, keys) = (&leaves[column.leaves.len()..], keys * count);
            fixed.push(*term);
        }
        let mut seek = Self { index, fixed, next: None, sorted: 0, descending: false, rows: keys };
        match shape.role {
            IndexRole::Unique => return leaves.is_empty().then_some(seek),
            IndexRole::Grid(_) => return None,
            IndexRole::Ordered => {}
        }
        let bounded = terms.iter().filter(|term| term.is_bound()).filter_map(Term::stored);
        seek.next = { bounded }.find(|column| starts(leaves, column));
        seek.rows = if seek.fixed.is_empty() {
            len
        } else {
            keys * (1.0 + len.cbrt() / seek.fixed.len() as f64)
        };
        seek.rows /= if seek.next.is_some() { 1.5 } else { 1.0 };
        for sort in order.iter().take_while(|_| !seek.fixed.iter().any(is_list)) {
            let Expr::Stored(column) = &sort.key else { break };
            // An index has its NULLs first, and its floats are in order only as its next column.
            let is_float = column.kind.class() == Class::Float;
            let nulls_fit = column.options == 0 || sort.nulls_first != sort.descending;
            let fits = nulls_fit
                && sort.descending == order[0].descending
                && !(is_float && seek.sorted > 0);
            if !(fits && starts(leaves, column)) {
                break;
            }
            seek.next =
                seek.next.filter(|next| seek.sorted > 0 || *next == column).or(Some(column));
            (leaves, seek.sorted, seek.descending) =
                (&leaves[column.leaves.len()..], seek.sorted + 1, sort.descending);
            if is_float {
                break;
            }
        }
        (!seek.fixed.is_empty() || seek.next.is_some()).then_some(seek)
    }
}
