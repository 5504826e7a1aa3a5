//! A select without its constants. What cannot be kept up to date is refused here.

use foldhash::HashSet;
use worldkeep_schema::TableKind;

use super::Asked;
use crate::limits::{LIVE_ALTERNATIVES_MAX, LIVE_PLAN_WEIGHT_MAX};
use crate::query::error::{Result, fault};
use crate::query::plan::{Candidates, Expr, Grouping, Select, Source};
use crate::query::run::Run;
use crate::query::{Context, Kind, QueryError, Value};

/// The argument that holds `:sender`. It is NULL if the select has no use for it.
pub(super) const SENDER: usize = 0;

/// What views that differ only in their arguments have in common.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Template {
    /// It has no DISTINCT, LIMIT or OFFSET.
    pub(super) select: Select,
    pub(super) kinds: Vec<Kind>,
    /// The rows to skip and then to show, if either is given.
    pub(super) window: Option<(usize, usize)>,
    /// See [`LIVE_PLAN_WEIGHT_MAX`].
    pub weight: usize,
}

fn refusal(what: &str) -> QueryError {
    fault!(Unsupported, "{what} is not supported in a subscription")
}

pub(super) fn nodes(select: &Select) -> usize {
    let mut nodes = 1;
    select.walk(&mut |expr| {
        nodes += 1 + match expr {
            Expr::In(_, Candidates::Constants(values)) => values.len() / 4,
            Expr::Const(value) => value.heap_bytes() / 64,
            _ => 0,
        };
    });
    nodes
}

impl Asked<'_> {
    /// The template, and the arguments that make this select of it.
    pub fn into_template(self) -> Result<(Template, Vec<Value>)> {
        self.check()?;
        let weight = self.nodes() * self.select.all_sources().len().max(1);
        if weight > LIVE_PLAN_WEIGHT_MAX {
            return Err(fault!(Limit, "the query is too large to keep up to date; split it up"));
        }
        let Self { version, viewer, mut select, columns } = self;
        let (offset, limit) = (select.offset.take(), select.limit.take());
        let context = Context::new(version, viewer);
        let count = |count: &Option<Expr>| match count {
            None | Some(Expr::Const(_)) => Run::new(&context, &[], &[]).count(count.as_ref()),
            Some(_) => Err(refusal("a LIMIT or OFFSET other than a number or a parameter")),
        };
        let window = match (count(&offset)?, count(&limit)?) {
            (None | Some(0), None) => None,
            (offset, limit) => Some((offset.unwrap_or(0), limit.unwrap_or(usize::MAX))),
        };
        if std::mem::take(&mut select.distinct) {
            group_by_outputs(&mut select);
        }
        let arguments = lift(&mut select, Value::Identity(viewer.identity));
        let kinds = columns.into_iter().map(|column| column.kind).collect();
        Ok((Template { select, kinds, window, weight }, arguments))
    }

    fn check(&self) -> Result<()> {
        let select = &self.select;
        let is_event = |source: &&Source| {
            source.table().is_some_and(|id| self.version.at(id).def().kind == TableKind::Event)
        };
        let events = select.all_sources().into_iter().filter(is_event).count();
        let is_of_events = matches!(&select.sources[..], [only] if is_event(&only));
        let mut reads_clock = false;
        select.walk(&mut |expr| reads_clock |= *expr == Expr::Now);
        let is_grouped = select.grouping.is_some();
        let having = select.grouping.iter().flat_map(|grouping| &grouping.having);
        let order = select.order.iter().map(|sort| &sort.key);
        let refused = [
            (reads_clock, "now()"),
            (select.sources.iter().any(|source| source.table().is_none()), "a subquery in FROM"),
            (select.distinct && is_grouped, "DISTINCT beside GROUP BY or an aggregate"),
            (
                is_grouped && select.outputs.iter().chain(having).chain(order).any(Expr::is_nested),
                "a subquery or near() after GROUP BY or beside an aggregate",
            ),
            (events > usize::from(is_of_events), "an event table in a join or a subquery"),
            (
                is_of_events && (is_grouped || select.distinct || !self.is_unranked()),
                "an aggregate, DISTINCT, ORDER BY or LIMIT over an event table",
            ),
        ];
        refused.iter().find(|case| case.0).map_or(Ok(()), |case| Err(refusal(case.1)))
    }
}

/// DISTINCT, as the grouping that it is.
fn group_by_outputs(select: &mut Select) {
    let keys = std::mem::take(&mut select.outputs);
    select.outputs = (0..keys.len()).map(|at| Expr::Computed(select.id, at)).collect();
    for sort in &mut select.order {
        let at = keys.iter().position(|key| *key == sort.key);
        sort.key = Expr::Computed(select.id, at.expect("DISTINCT sorts by what it selects"));
    }
    select.grouping = Some(Grouping { aggregates: Vec::new(), keys, having: Vec::new() });
}

/// Replaces constants by parameters, and returns their values, none NULL but perhaps [`SENDER`].
/// Those of rules stay, since they are the same for everyone and so can rule a changed row out.
fn lift(select: &mut Select, sender: Value) -> Vec<Value> {
    let mut fixed = HashSet::<*const Expr>::default();
    for rule in select.all_sources().into_iter().flat_map(|source| &source.rules) {
        rule.walk(&mut |expr| _ = fixed.insert(expr));
    }
    select.walk(&mut |expr| {
        if let Expr::Spatial(spatial) = expr {
            fixed.insert(&spatial.point[2]);
        }
    });
    let mut arguments = vec![Value::Null];
    select.walk_mut(&mut |expr| {
        let is_free = !fixed.contains(&std::ptr::from_ref(expr));
        match expr {
            Expr::Sender => (arguments[SENDER], *expr) = (sender.clone(), Expr::Parameter(SENDER)),
            Expr::Const(value) if is_free && !value.is_null() => {
                arguments.push(value.clone());
                *expr = Expr::Parameter(arguments.len() - 1);
            }
            Expr::In(_, candidates) if is_free => match candidates {
                Candidates::Constants(values) if values.len() <= LIVE_ALTERNATIVES_MAX => {
                    *candidates = Candidates::List(values.drain(..).map(Expr::Const).collect());
                }
                _ => {}
            },
            _ => {}
        }
    });
    arguments
}
