//! From a premise to the small queries that lead a changed row to the views that it concerns.
//!
//! A path follows equalities from the row to a root and to the columns that are compared with
//! arguments. It ignores rules and whatever else it cannot use, so it only ever finds too much.

use std::ops::Range;

use worldkeep_schema::TableId;

use super::template::SENDER;
use super::uses::{Found, Premise, equal};
use crate::query::plan::{
    Candidates, Comparison, Expr, Function, Relation, Select, Source, SourceId, Spatial,
};
use crate::store::{IndexRole, Version};

/// A column that should have an index.
pub(super) type Wanted = (TableId, Range<usize>);

/// The id of a select that runs with rows of other tables already current.
pub(super) const DEPENDENT: SourceId = SourceId(usize::MAX);

#[derive(PartialEq)]
pub(super) struct Way {
    /// The rows that go with the changed one.
    pub select: Select,
    /// The root that it reaches, by position in FROM. With none, a whole view is marked.
    pub root: Option<usize>,
    /// What a view's arguments must equal.
    pub keys: Vec<Expr>,
    /// A point that a view's region must hold, and the side of its table's cells.
    pub region: Option<(Spatial, f32)>,
}

pub(super) struct Path {
    pub way: Way,
    /// Which arguments the keys are compared with. Any one of these lists will do.
    pub arguments: Vec<Vec<usize>>,
}

impl Way {
    /// Whether it leads from a root's own row to every view.
    pub fn is_direct(&self) -> bool {
        let Self { select, root, keys, region } = self;
        let is_bare = select.sources.is_empty() && select.filter.is_empty();
        is_bare && root.is_some() && keys.is_empty() && region.is_none()
    }
}

/// Whether it needs no arguments, is cheap and cannot fail. A path reads hidden rows too.
fn is_plain(expr: &Expr) -> bool {
    use Function::{Field, IsNull, Not, Payload, Variant};
    !expr.any(|part| {
        !matches!(
            part,
            Expr::Const(_)
                | Expr::Stored(_)
                | Expr::Compare(..)
                | Expr::And(_)
                | Expr::Or(_)
                | Expr::In(_, Candidates::Constants(_))
                | Expr::Call(IsNull | Not | Variant | Field(..) | Payload(..), _)
        )
    })
}

fn sources_read(expr: &Expr) -> Vec<SourceId> {
    let mut read = Vec::new();
    expr.walk(&mut |part| read.extend(part.source()));
    read
}

/// The sides of an equality, either way round.
pub(super) fn sides(condition: &Expr) -> impl Iterator<Item = (&Expr, &Expr)> {
    let sides = match condition {
        Expr::Compare(Comparison::Equal, sides) => Some(&**sides),
        _ => None,
    };
    sides.into_iter().flat_map(|[a, b]| [(a, b), (b, a)])
}

/// Whether a region is the same for every row that is tested against it.
fn is_closed(condition: &Expr, spatial: &Spatial) -> bool {
    let mut probe = Select::new(DEPENDENT, Vec::new());
    probe.filter.push(condition.clone());
    let own: Vec<_> = probe.all_sources().iter().map(|source| source.id).collect();
    let mut is_closed = true;
    condition.each_child(&mut |child| {
        is_closed &= spatial.point.iter().any(|part| std::ptr::eq(part, child))
            || !child.reads(|id| !own.contains(&id));
    });
    is_closed
}

/// Splits a premise into cases, one of which holds, that have no AND, OR or EXISTS left to use.
/// `spare` is how many more cases there may be.
fn split(mut case: Premise, mut pending: Vec<Expr>, spare: &mut usize, cases: &mut Vec<Premise>) {
    while let Some(condition) = pending.pop() {
        let has_arguments = condition.any(|part| matches!(part, Expr::Parameter(_)));
        let scalar = sides(&condition).find_map(|(other, side)| match side {
            Expr::Scalar(select) => Some((other.clone(), select.clone())),
            _ => None,
        });
        let branches = match (condition, scalar) {
            (Expr::And(all), _) => {
                pending.extend(all);
                continue;
            }
            (Expr::Or(mut only), _) if only.len() == 1 => {
                pending.append(&mut only);
                continue;
            }
            (Expr::Exists(select), _) => {
                pending.extend(case.assume(&select).into_iter().flatten());
                continue;
            }
            (_, Some((other, mut select))) => {
                if let Some(conditions) = case.assume(&select) {
                    pending.extend(conditions);
                    pending.push(equal(other, select.outputs.swap_remove(0)));
                }
                continue;
            }
            (Expr::Or(branches), _) if has_arguments => branches,
            (Expr::In(sought, Candidates::List(items)), _) if is_plain(&sought) => {
                items.into_iter().map(|item| equal((*sought).clone(), item)).collect()
            }
            (other, _) => {
                case.conditions.push(other);
                continue;
            }
        };
        if let Some(left) = branches.len().checked_sub(1).and_then(|more| spare.checked_sub(more)) {
            *spare = left;
            for branch in branches {
                let pending = pending.iter().cloned().chain([branch]).collect();
                split(case.clone(), pending, spare, cases);
            }
            return;
        }
    }
    // An equality is never true of a row that a left join did not find.
    while let Some(at) = case.optional.iter().position(|table| {
        case.conditions.iter().flat_map(sides).any(|(side, _)| side.source() == Some(table.0))
    }) {
        let (id, table, conditions) = case.optional.swap_remove(at);
        case.tables.push((id, table));
        case.conditions.extend(conditions);
    }
    cases.push(case);
}

/// Whether an index finds a table's rows by some of these columns.
pub(super) fn is_indexed(version: &Version, table: TableId, columns: &[Range<usize>]) -> bool {
    version.at(table).shape.indexes.iter().any(|index| match index.role {
        IndexRole::Unique => {
            index.leaves.iter().all(|leaf| columns.iter().any(|c| c.contains(leaf)))
        }
        IndexRole::Ordered => {
            columns.iter().any(|c| index.leaves.iter().copied().take(c.len()).eq(c.clone()))
        }
        IndexRole::Grid(_) => false,
    })
}

/// A table that equalities lead to, and the positions of those that it is reached from.
struct Stop {
    id: SourceId,
    table: TableId,
    from: Vec<usize>,
    is_needed: bool,
}

/// The tables of a case that can be reached from the first, nearest first.
fn reachable(case: &Premise, id: SourceId, table: TableId) -> Vec<Stop> {
    let mut stops = vec![Stop { id, table, from: Vec::new(), is_needed: true }];
    loop {
        let known = stops.len();
        for (column, value) in case.conditions.iter().flat_map(sides) {
            let position = |id: &SourceId| stops[..known].iter().position(|stop| stop.id == *id);
            let from: Option<Vec<_>> = sources_read(value).iter().map(position).collect();
            let to = case.tables.iter().find(|table| column.source() == Some(table.0));
            if let (Some(&(id, table)), Some(from)) = (to, from.filter(|from| !from.is_empty()))
                && is_plain(value)
                && stops.iter().all(|stop| stop.id != id)
            {
                stops.push(Stop { id, table, from, is_needed: false });
            }
        }
        if stops.len() == known {
            return stops;
        }
    }
}

fn path(version: &Version, top: &Select, found: &Found, case: &Premise) -> (Way, Vec<usize>) {
    let mut stops = reachable(case, found.source, found.table);
    let root = stops.iter_mut().find_map(|stop| {
        let at = top.sources.iter().position(|s| s.id == stop.id && s.left_on.is_none())?;
        stop.is_needed = true;
        Some(at)
    });
    let (mut keys, mut arguments, mut region) = (Vec::new(), Vec::new(), None);
    for stop in &mut stops {
        let (shape, mut is_narrow) = (&version.at(stop.table).shape, false);
        let is_unique = |key: &Expr| {
            let Expr::Stored(column) = key else { return false };
            let mut unique = shape.indexes.iter().filter(|index| index.role == IndexRole::Unique);
            unique.any(|index| index.leaves.iter().copied().eq(column.leaves.clone()))
        };
        for condition in &case.conditions {
            for (key, other) in sides(condition) {
                if let &Expr::Parameter(at) = other
                    && is_plain(key)
                    && key.reads(|id| id == stop.id)
                    && !key.reads(|id| id != stop.id)
                {
                    keys.push(key.clone());
                    arguments.push(at);
                    (stop.is_needed, is_narrow) =
                        (true, is_narrow || at == SENDER || is_unique(key));
                }
            }
            if let (Expr::Spatial(spatial), Some((_, grid))) = (condition, shape.grid())
                && spatial.point[0].source() == Some(stop.id)
                && region.is_none()
                && is_closed(condition, spatial)
            {
                region = Some(((**spatial).clone(), grid.cell));
                (stop.is_needed, is_narrow) = (true, true);
            }
        }
        // Keys further off would cost look-ups, and tell few views apart.
        if is_narrow {
            break;
        }
    }
    for at in (0..stops.len()).rev() {
        if stops[at].is_needed {
            std::mem::take(&mut stops[at].from)
                .iter()
                .for_each(|&from| stops[from].is_needed = true);
        }
    }
    stops.retain(|stop| stop.is_needed);
    let source = |stop: &Stop| Source {
        id: stop.id,
        relation: Relation::Table(stop.table),
        rules: Vec::new(),
        left_on: None,
    };
    let mut select = Select::new(DEPENDENT, stops[1..].iter().map(source).collect());
    let is_usable = |condition: &&Expr| {
        is_plain(condition) && !condition.reads(|id| stops.iter().all(|stop| stop.id != id))
    };
    select.filter.extend(case.conditions.iter().filter(is_usable).cloned());
    (Way { select, root, keys, region }, arguments)
}

/// The paths of one use of a table in `top`, from at most `cases_max` cases.
pub(super) fn of(version: &Version, top: &Select, found: &Found, cases_max: usize) -> Vec<Path> {
    let (mut premise, mut cases) = (found.premise.clone(), Vec::new());
    let pending = std::mem::take(&mut premise.conditions).into_iter().rev().collect();
    split(premise, pending, &mut (cases_max - 1), &mut cases);
    let mut paths = Vec::<Path>::new();
    for (way, arguments) in cases.iter().map(|case| path(version, top, found, case)) {
        match paths.iter_mut().find(|path| path.way == way) {
            Some(path) if path.arguments.contains(&arguments) => {}
            Some(path) => path.arguments.push(arguments),
            None => paths.push(Path { way, arguments: vec![arguments] }),
        }
    }
    paths
}
