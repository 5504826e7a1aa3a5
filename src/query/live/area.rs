//! The selects that the grid manager can serve, and the entity that an area follows.

use std::ops::Range;

use worldkeep_schema::{TableId, TableKind, Type};

use super::Asked;
use crate::query::bind::visible_rows;
use crate::query::plan::{Comparison, Expr, Region, Select, Source, Stored};
use crate::query::run::{Area, Run, key_of};
use crate::query::value::Class;
use crate::query::{Context, Value, Viewer};
use crate::store::{IndexRole, Key, Point, Row, Version};

/// Enough for any rule that reads only its own row.
const GUARD_STEPS: usize = 1 << 16;

/// The rules of a followed row's table, which read nothing but that row.
pub(crate) struct Guard(Viewer, Select);

impl Guard {
    /// `None` if the rules cannot be decided from a row alone.
    pub fn of(version: &Version, table: TableId, viewer: Viewer) -> Option<Box<Self>> {
        let visible = visible_rows(version.schema(), table, viewer).ok()?;
        let is_simple = !visible.sources[0].rules.iter().any(Expr::is_nested);
        is_simple.then(|| Box::new(Self(viewer, visible)))
    }

    fn admits(&self, version: &Version, row: Row<'_>) -> bool {
        let (context, source) = (Context::new(version, self.0), &self.1.sources[0]);
        let mut run = Run::new(&context, &[], &[]);
        run.refuel(GUARD_STEPS);
        run.set_row(source.id, Some(row));
        run.admits(source).unwrap_or(false)
    }
}

/// The entity of `grid` whose primary key is in the row of `table` that has a unique key.
pub(crate) struct Follow {
    pub grid: TableId,
    pub table: TableId,
    pub index: usize,
    pub key: Vec<u8>,
    /// The leaves of that row that hold the entity's key.
    pub entity: Vec<usize>,
    pub guard: Option<Box<Guard>>,
}

impl Follow {
    /// Whether it finds the same place as another in every version.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.grid, self.table, self.index) == (other.grid, other.table, other.index)
            && (&self.key, &self.entity) == (&other.key, &other.entity)
            && self.guard.is_none()
            && other.guard.is_none()
    }

    /// `None` while the entity is absent or hidden.
    pub fn locate(&self, version: &Version) -> Option<Point> {
        let (row, grid) =
            (version.at(self.table).find(self.index, &self.key)?, version.at(self.grid));
        if self.guard.as_ref().is_some_and(|guard| !guard.admits(version, row)) {
            return None;
        }
        let mut id = Key::new();
        self.entity.iter().for_each(|&leaf| id.extend_from_slice(row.leaf(leaf)));
        Some(grid.point_of(grid.find(grid.shape.primary?, &id)?))
    }
}

/// Where a select looks.
pub(crate) enum Spot {
    Fixed(Area),
    Near { radius: f32, follow: Follow },
}

/// The sides of an equality whose first is a column.
fn column_equals(condition: &Expr) -> Option<(&Stored, &Expr)> {
    let Expr::Compare(Comparison::Equal, sides) = condition else { return None };
    match &**sides {
        [Expr::Stored(column), other] | [other, Expr::Stored(column)] => Some((column, other)),
        _ => None,
    }
}

impl Asked<'_> {
    /// The tables of FROM and the region, if the select is an area of entities and no more.
    pub fn as_area(&self) -> Option<(Vec<TableId>, Spot)> {
        let (select, tables) = (&self.select, self.whole_tables()?);
        let (grid, components) = select.sources.split_first()?;
        let (mut regions, mut joins) = (Vec::new(), Vec::new());
        for condition in &select.filter {
            match condition {
                Expr::Spatial(spatial) => regions.push(spatial),
                other => joins.push(other),
            }
        }
        let [spatial] = regions[..] else { return None };
        let is_joined = |component: &Source| match component.left_on.as_deref() {
            Some([on]) => self.joins_by_key(on, [grid, component]),
            Some(_) => false,
            None => joins.iter().any(|on| self.joins_by_key(on, [grid, component])),
        };
        let is_area = self.is_unranked()
            && self.version.at(tables[0]).def().kind != TableKind::Event
            && spatial.point[0].source() == Some(grid.id)
            && select.sources.iter().all(|source| source.rules.is_empty())
            && (1..tables.len()).all(|at| !tables[..at].contains(&tables[at]))
            && joins.len() == components.iter().filter(|source| source.left_on.is_none()).count()
            && components.iter().all(is_joined);
        is_area.then(|| self.spot(&spatial.region)).flatten().map(|spot| (tables, spot))
    }

    /// The unique index of a table that is over exactly these leaves.
    fn unique_index(&self, source: &Source, leaves: &Range<usize>) -> Option<usize> {
        self.version.at(source.table()?).shape.indexes.iter().position(|index| {
            index.role == IndexRole::Unique && index.leaves.iter().copied().eq(leaves.clone())
        })
    }

    fn joins_by_key(&self, condition: &Expr, sources: [&Source; 2]) -> bool {
        let Some((a, Expr::Stored(b))) = column_equals(condition) else { return false };
        let is_primary = |source: &Source| {
            let shape = &self.version.at(source.table().expect("a whole table")).shape;
            let column = [a, b].into_iter().find(|column| column.source == source.id);
            column.zip(shape.primary).is_some_and(|(column, primary)| {
                shape.indexes[primary].leaves.iter().copied().eq(column.leaves.clone())
            })
        };
        is_same_key(a, b) && sources.into_iter().all(is_primary)
    }

    fn constant(&self, expr: &Expr) -> Option<Value> {
        let context = Context::new(self.version, self.viewer);
        let is_constant = matches!(expr, Expr::Const(_) | Expr::Sender);
        is_constant.then(|| Run::new(&context, &[], &[]).eval(expr).ok())?
    }

    fn spot(&self, region: &Region) -> Option<Spot> {
        let arguments = match region {
            Region::Box(corners, space) => corners.iter().chain([space]).collect(),
            Region::Circle { radius, x, y, space } => vec![radius, x, y, space],
            Region::Near { radius, centre, primary, key } => {
                let Value::F32(radius) = self.constant(radius)?.cast(&Type::F32.into()).ok()?
                else {
                    return None;
                };
                return Some(Spot::Near { radius, follow: self.follow(centre, primary, key)? });
            }
        };
        arguments.into_iter().try_for_each(|argument| self.constant(argument).map(drop))?;
        let context = Context::new(self.version, self.viewer);
        Run::new(&context, &[], &[]).area(region).ok()?.map(Spot::Fixed)
    }

    fn follow(&self, centre: &Source, primary: &Stored, key: &Expr) -> Option<Follow> {
        let (source, (sought, value), entity) = match key {
            Expr::Scalar(select) => {
                let ([source], [condition], [Expr::Stored(entity)], None, None, None) = (
                    &select.sources[..],
                    &select.filter[..],
                    &select.outputs[..],
                    &select.grouping,
                    &select.limit,
                    &select.offset,
                ) else {
                    return None;
                };
                (source, column_equals(condition)?, entity)
            }
            _ => (centre, (primary, key), primary),
        };
        let fits = centre.rules.is_empty()
            && is_same_key(entity, primary)
            && is_same_key(sought, sought)
            && [sought, entity].iter().all(|column| column.source == source.id);
        Some(Follow {
            grid: centre.table().filter(|_| fits)?,
            table: source.table()?,
            index: self.unique_index(source, &sought.leaves)?,
            key: key_of(sought, &self.constant(value)?)?,
            entity: entity.leaves.clone().collect(),
            guard: match source.rules.is_empty() {
                true => None,
                false => Some(Guard::of(self.version, source.table()?, self.viewer)?),
            },
        })
    }
}

/// Whether values of two columns are equal in SQL exactly when their bytes are.
fn is_same_key(a: &Stored, b: &Stored) -> bool {
    a.kind == b.kind && a.options + b.options == 0 && a.kind.class() != Class::Float
}
