//! Every use of a table in a select, with what must be true for one of its rows to matter.
//!
//! A premise holds the conditions of the use's own select and of those around it. Whenever a
//! changed row alters the result, the premise of that row or of another changed row holds in the
//! old version or in the new one.

use worldkeep_schema::TableId;

use crate::query::plan::{
    Candidates, Comparison, Expr, Region, Relation, Select, Source, SourceId,
};

/// Rows of these tables exist that meet these conditions.
#[derive(Clone, Default)]
pub(super) struct Premise {
    pub tables: Vec<(SourceId, TableId)>,
    pub conditions: Vec<Expr>,
    /// Left-joined tables, each with what holds if it has a row.
    pub optional: Vec<(SourceId, TableId, Vec<Expr>)>,
}

pub(super) struct Found {
    pub source: SourceId,
    pub table: TableId,
    pub premise: Premise,
    /// Whether it is in the arguments of a region.
    pub is_in_region: bool,
}

pub(super) fn equal(a: Expr, b: Expr) -> Expr {
    Expr::Compare(Comparison::Equal, Box::new([a, b]))
}

/// What holds of any row that a source gives.
fn own_conditions(source: &Source) -> Vec<Expr> {
    let rules = (!source.rules.is_empty()).then(|| Expr::Or(source.rules.clone()));
    source.left_on.iter().flatten().cloned().chain(rules).collect()
}

/// What holds of any match of a select.
fn conditions(select: &Select) -> Vec<Expr> {
    let inner = select.sources.iter().filter(|source| source.left_on.is_none());
    inner.flat_map(own_conditions).chain(select.filter.iter().cloned()).collect()
}

/// A condition on a left-joined table says nothing of a row that is joined, as with IS NULL.
fn is_about_inner(select: &Select, condition: &Expr) -> bool {
    let is_left = |id| select.sources.iter().any(|s| s.id == id && s.left_on.is_some());
    !condition.reads(is_left)
}

impl Premise {
    fn add_tables(&mut self, select: &Select) {
        for source in &select.sources {
            match (source.table(), &source.left_on) {
                (Some(table), None) => self.tables.push((source.id, table)),
                (Some(table), _) => self.optional.push((source.id, table, own_conditions(source))),
                (None, _) => {}
            }
        }
    }

    /// Adds that a subquery has a row, and returns the conditions that come with that. `None` if
    /// nothing follows from it, or a copy of the subquery is here already.
    pub fn assume(&mut self, select: &Select) -> Option<Vec<Expr>> {
        let is_known = |source: &Source| self.tables.iter().any(|table| table.0 == source.id);
        if select.grouping.is_some() || select.sources.iter().any(is_known) {
            return None;
        }
        self.add_tables(select);
        Some(conditions(select).into_iter().filter(|c| is_about_inner(select, c)).collect())
    }
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    is_in_region: bool,
}

pub(super) fn find(select: &Select) -> Vec<Found> {
    let mut search = Search::default();
    search.select(select, &Premise::default());
    search.found
}

impl Search {
    /// Searches each condition under the others that are `usable`, and returns the premise of all.
    fn conditions(
        &mut self,
        mut premise: Premise,
        all: Vec<Expr>,
        usable: impl Fn(&Expr) -> bool,
    ) -> Premise {
        for (at, condition) in all.iter().enumerate().filter(|(_, c)| c.is_nested()) {
            let (mut under, others) = (premise.clone(), all[..at].iter().chain(&all[at + 1..]));
            under.conditions.extend(others.filter(|other| usable(other)).cloned());
            self.expr(condition, &under);
        }
        premise.conditions.extend(all.into_iter().filter(usable));
        premise
    }

    fn note(&mut self, source: &Source, premise: Premise) {
        if let Some(table) = source.table() {
            let (source, is_in_region) = (source.id, self.is_in_region);
            self.found.push(Found { source, table, premise, is_in_region });
        }
    }

    /// A table that may have no row, with what holds if it has one.
    fn optional(&mut self, source: &Source, conditions: Vec<Expr>, outer: &Premise) {
        let mut premise = outer.clone();
        premise.optional.retain(|table| table.0 != source.id);
        premise.tables.extend(source.table().map(|table| (source.id, table)));
        let premise = self.conditions(premise, conditions, |_| true);
        self.note(source, premise);
    }

    fn select(&mut self, select: &Select, outer: &Premise) {
        let mut own = outer.clone();
        own.add_tables(select);
        let own = self.conditions(own, conditions(select), |c| is_about_inner(select, c));
        for source in &select.sources {
            if let Relation::Query(inner) = &source.relation {
                self.select(inner, outer);
            }
            match source.left_on {
                Some(_) => self.optional(source, own_conditions(source), &own),
                None => self.note(source, own.clone()),
            }
        }
        let mut results: Vec<_> = select.outputs.iter().collect();
        results.extend(select.order.iter().map(|sort| &sort.key));
        if let Some(grouping) = &select.grouping {
            // A group can have no rows at all.
            results.drain(..).chain(&grouping.having).for_each(|expr| self.expr(expr, outer));
            results.extend(grouping.aggregates.iter().map(|a| &a.of).chain(&grouping.keys));
        }
        results.into_iter().for_each(|expr| self.expr(expr, &own));
        select.limit.iter().chain(&select.offset).for_each(|expr| self.expr(expr, outer));
    }

    fn expr(&mut self, expr: &Expr, premise: &Premise) {
        match expr {
            Expr::Exists(select) | Expr::Scalar(select) => self.select(select, premise),
            Expr::In(sought, Candidates::Query(select)) => {
                self.expr(sought, premise);
                self.select(select, premise);
            }
            Expr::Spatial(spatial) => {
                let was_in_region = std::mem::replace(&mut self.is_in_region, true);
                if let Region::Near { radius, centre, primary, key } = &spatial.region {
                    let mut own = premise.clone();
                    own.conditions.push(equal(Expr::Stored(primary.clone()), key.clone()));
                    self.optional(centre, own_conditions(centre), &own);
                    [radius, key].into_iter().for_each(|argument| self.expr(argument, premise));
                } else {
                    expr.each_child(&mut |child| self.expr(child, premise));
                }
                self.is_in_region = was_in_region;
            }
            _ => expr.each_child(&mut |child| self.expr(child, premise)),
        }
    }
}
