//! A template worked out into the selects and paths that keep its views up to date.

use std::collections::BTreeMap;

use worldkeep_schema::{TableId, TableKind};

use super::Template;
use super::form::Form;
use super::paths::{self, DEPENDENT, Path, Wanted, is_indexed, sides};
use super::uses::{self, equal};
use crate::limits::{LIVE_ALTERNATIVES_MAX, LIVE_PLAN_WEIGHT_MAX, WINDOW_SPARE_ROWS};
use crate::query::Value;
use crate::query::error::Result;
use crate::query::plan::{Candidates, Expr, Region, Relation, Select, Sort, SourceId};
use crate::store::Version;

/// One table of the outermost FROM.
pub(super) struct Part {
    pub table: TableId,
    /// The leaves of its primary key.
    pub primary: Vec<usize>,
    /// The select without this table, to run with one of its rows current.
    pub rest: Select,
    /// This table under the conditions on it alone.
    pub alone: Select,
}

/// One use of a table, at any depth.
pub(super) struct Use {
    pub source: SourceId,
    pub table: TableId,
    /// Its position in FROM, if it is a root.
    pub root: Option<usize>,
    /// For each leaf, whether it can decide which matches there are, and whether it is read at all.
    pub leaves: Vec<(bool, bool)>,
    /// Its run in [`Standing::paths`].
    pub paths: std::ops::Range<usize>,
}

pub(crate) struct Standing {
    /// The select, made to be run for a few rows.
    pub(super) select: Select,
    /// The select, made to be run whole. If a view keeps only its first rows, it gives their slots.
    pub(super) whole: Select,
    pub(super) parts: Vec<Part>,
    pub(super) uses: Vec<Use>,
    pub(super) paths: Vec<Path>,
    pub(super) window: Option<(usize, usize)>,
    /// How many of its first matches a view keeps, if not all.
    pub(super) capacity: Option<usize>,
    /// Columns with no index that joins go through, and those that arguments are compared with.
    pub(super) wanted: [Vec<Wanted>; 2],
    pub form: Form,
    /// The event table, if the select is over one.
    pub events: Option<TableId>,
    /// Every table that it reads.
    pub tables: Vec<TableId>,
}

impl Standing {
    pub fn new(template: &Template, version: &Version) -> Result<Self> {
        let (mut select, mut whole) = (template.select.clone(), template.select.clone());
        correlate(&mut select);
        let form = Form::new(&select, &template.kinds, version)?;
        let parts: Vec<_> =
            (0..select.sources.len()).map(|at| part(&select, at, version)).collect();
        let events = parts.first().map(|part| part.table);
        let events = events.filter(|&table| version.at(table).def().kind == TableKind::Event);
        let capacity = template.window.filter(|_| select.grouping.is_none()).and_then(|window| {
            window.0.checked_add(window.1)?.checked_mul(2)?.checked_add(WINDOW_SPARE_ROWS)
        });
        if let Some(capacity) = capacity {
            whole.outputs = whole.sources.iter().map(|source| Expr::Slot(source.id)).collect();
            let ties = whole.outputs.iter().cloned();
            whole.order.extend(ties.map(|key| Sort { key, descending: false, nulls_first: false }));
            whole.limit = Some(Expr::Const(Value::Int(capacity as i128)));
        }

        let cases_max = (LIVE_PLAN_WEIGHT_MAX / template.weight).clamp(2, LIVE_ALTERNATIVES_MAX);
        let (mut uses, mut paths, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for found in uses::find(&select) {
            let (source, table, start) = (found.source, found.table, paths.len());
            tables.push(table);
            // Only the place of its region carries over from one event to the next.
            let matters = |path: &Path| {
                events.is_none_or(|events| {
                    events == table || (found.is_in_region && path.way.root.is_none())
                })
            };
            paths
                .extend(paths::of(version, &select, &found, cases_max).into_iter().filter(matters));
            let root = select.sources.iter().position(|s| s.id == source && s.left_on.is_none());
            let mut leaves = vec![(false, false); version.at(table).shape.layout.leaves.len()];
            note_leaves(&select, version, (source, table), capacity.is_some(), &mut leaves);
            if form.is_whole_rows() && select.sources.iter().any(|own| own.id == source) {
                leaves.iter_mut().for_each(|leaf| leaf.1 = true);
            }
            if root.is_none() {
                leaves.iter_mut().for_each(|leaf| leaf.0 = leaf.1);
            }
            uses.push(Use { source, table, root, leaves, paths: start..paths.len() });
        }
        tables.sort_unstable();
        tables.dedup();
        let (window, wanted) = (template.window, wanted(&select, version));
        Ok(Self {
            select,
            whole,
            parts,
            uses,
            paths,
            window,
            capacity,
            wanted,
            form,
            events,
            tables,
        })
    }
}

fn part(select: &Select, at: usize, version: &Version) -> Part {
    let mut rest = Select::new(DEPENDENT, select.sources.clone());
    let mut alone = Select::new(select.id, vec![rest.sources.remove(at)]);
    let (id, table) = (alone.sources[0].id, alone.sources[0].table().expect("a stored table"));
    rest.filter.clone_from(&select.filter);
    let is_own =
        |condition: &&Expr| !condition.reads(|other| other != id) && !condition.is_nested();
    alone.filter.extend(select.filter.iter().filter(is_own).cloned());
    let shape = &version.at(table).shape;
    let primary = shape.primary.map_or(Vec::new(), |index| shape.indexes[index].leaves.clone());
    Part { table, primary, rest, alone }
}

/// Fills in [`Use::leaves`].
fn note_leaves(
    select: &Select,
    version: &Version,
    (source, table): (SourceId, TableId),
    order_decides: bool,
    leaves: &mut [(bool, bool)],
) {
    let shape = &version.at(table).shape;
    let mut note = |expr: &Expr, decides: bool| {
        expr.walk(&mut |part| {
            let read: Vec<usize> = match (part, shape.grid()) {
                (Expr::Stored(column), _) if column.source == source => {
                    column.leaves.clone().collect()
                }
                (_, Some((grid, _))) if part.centre().is_some_and(|centre| centre.id == source) => {
                    shape.indexes[grid].leaves.clone()
                }
                _ => return,
            };
            read.into_iter().for_each(|leaf| leaves[leaf] = (leaves[leaf].0 || decides, true));
        });
    };
    select.each_expr(&mut |expr| note(expr, false));
    let own = select.sources.iter().flat_map(|s| s.rules.iter().chain(s.left_on.iter().flatten()));
    let order = select.order.iter().filter(|_| order_decides).map(|sort| &sort.key);
    own.chain(&select.filter).chain(order).for_each(|expr| note(expr, true));
    // Another key in the same slot is another row.
    (0..leaves.len())
        .filter(|&leaf| shape.is_primary_leaf(leaf))
        .for_each(|leaf| leaves[leaf] = (true, true));
}

/// Fills in [`Standing::wanted`].
fn wanted(select: &Select, version: &Version) -> [Vec<Wanted>; 2] {
    let sources = select.all_sources();
    // The columns of each source that are equated with those of one other, or with arguments.
    let mut equated = BTreeMap::<_, Vec<_>>::new();
    select.walk(&mut |condition| {
        for (column, other) in sides(condition) {
            let mut partner = None;
            other.walk(&mut |part| partner = partner.or(part.source()));
            if let Expr::Stored(column) = column
                && partner != Some(column.source)
                && !matches!(other, Expr::Const(_))
            {
                equated.entry((column.source, partner)).or_default().push(column.leaves.clone());
            }
        }
        // Paths go from the centre of `near` to the row that names it.
        if let Expr::Spatial(spatial) = condition
            && let Region::Near { centre, key, .. } = &spatial.region
            && let Expr::Stored(column) =
                key.subquery().and_then(|select| select.outputs.first()).unwrap_or(key)
        {
            equated
                .entry((column.source, Some(centre.id)))
                .or_default()
                .push(column.leaves.clone());
        }
    });
    let mut wanted = [Vec::new(), Vec::new()];
    for ((id, partner), columns) in equated {
        let table = sources.iter().find(|source| source.id == id).and_then(|source| source.table());
        let keeps_rows = |table: &TableId| version.at(*table).def().kind != TableKind::Event;
        if let Some(table) = table.filter(keeps_rows).filter(|&t| !is_indexed(version, t, &columns))
        {
            wanted[usize::from(partner.is_none())].push((table, columns[0].clone()));
        }
    }
    wanted
}

/// Turns `x IN (SELECT y ...)` into `EXISTS (SELECT ... AND y = x)` wherever that means the same.
/// One row is then tested by a look-up, and a changed `y` leads to the rows with that `x`.
fn correlate(select: &mut Select) {
    let left = select.all_sources().into_iter().filter(|source| source.left_on.is_some());
    let left: Vec<_> = left.map(|source| source.id).collect();
    let is_never_null = |expr: &Expr| match expr {
        Expr::Stored(column) => column.options == 0 && !left.contains(&column.source),
        other => matches!(other, Expr::Parameter(_)),
    };
    correlate_conditions(select);
    select.walk_mut(&mut |expr| {
        if let Expr::In(sought, Candidates::Query(select)) = expr
            && is_never_null(sought)
            && is_never_null(&select.outputs[0])
        {
            correlate_condition(expr);
        }
        match expr {
            Expr::Exists(select) | Expr::Scalar(select) => correlate_conditions(select),
            Expr::In(_, Candidates::Query(select)) => correlate_conditions(select),
            _ => {}
        }
    });
}

fn correlate_conditions(select: &mut Select) {
    for source in &mut select.sources {
        if let Relation::Query(inner) = &mut source.relation {
            correlate_conditions(inner);
        }
        source
            .rules
            .iter_mut()
            .chain(source.left_on.iter_mut().flatten())
            .for_each(correlate_condition);
    }
    select.filter.iter_mut().for_each(correlate_condition);
}

/// For an expression of which it matters only whether it is true.
fn correlate_condition(expr: &mut Expr) {
    match expr {
        Expr::And(all) | Expr::Or(all) => all.iter_mut().for_each(correlate_condition),
        Expr::In(sought, Candidates::Query(select))
            if select.grouping.is_none() && select.limit.is_none() && select.offset.is_none() =>
        {
            let mut exists = Select::new(select.id, std::mem::take(&mut select.sources));
            exists.filter = std::mem::take(&mut select.filter);
            exists.filter.push(equal(select.outputs.swap_remove(0), (**sought).clone()));
            *expr = Expr::Exists(Box::new(exists));
        }
        _ => {}
    }
}
