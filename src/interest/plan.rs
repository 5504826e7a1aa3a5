//! Checking a query against the schema and the subscriber's rights.

use worldkeep_net::wire::{AREA_LANES_MAX, Area, Focus, Lane};
use worldkeep_schema::{Reader, TableId, TableKind, Type};

use super::Subscriber;
use super::ruled::has_rules;
use crate::limits::AREA_RADIUS_CELLS_MAX;
use crate::query::live::{Follow, Guard, Spot};
use crate::query::run;
use crate::store::{IndexRole, Point, Table, Version};

/// Where an area is centred.
pub(super) enum Centre {
    Fixed(Point),
    Follow(Follow),
}

impl Centre {
    /// `None` while the entity is absent, hidden or nowhere.
    pub fn locate(&self, version: &Version) -> Option<Point> {
        let point = match self {
            Self::Fixed(point) => *point,
            Self::Follow(follow) => follow.locate(version)?,
        };
        (point.x.is_finite() && point.y.is_finite()).then_some(point)
    }
}

pub(super) struct AreaPlan {
    /// The grid's table, then the components in schema order.
    pub tables: Vec<TableId>,
    pub centre: Centre,
    pub enter_radius: f32,
    pub leave_radius: f32,
    /// Half the sides of a box around the centre, from which the radii are measured.
    pub extent: [f32; 2],
}

fn lanes(version: &Version, tables: &[TableId]) -> usize {
    Lane::of(tables.iter().map(|&id| &version.at(id).shape.layout)).len()
}

impl AreaPlan {
    /// Whether the centre is fixed, or follows from the rows of one of the area's own entities.
    pub fn holds_its_centre(&self, version: &Version) -> bool {
        let Centre::Follow(follow) = &self.centre else { return true };
        let shape = &version.at(follow.table).shape;
        follow.guard.is_none()
            && follow.grid == self.tables[0]
            && self.tables.contains(&follow.table)
            && shape.primary.is_some_and(|index| shape.indexes[index].leaves == follow.entity)
    }

    /// The area that holds a select's region; `None` if that is past an area's limits.
    pub fn of_select(version: &Version, mut tables: Vec<TableId>, spot: Spot) -> Option<Self> {
        let cell = version.at(tables[0]).shape.grid()?.1.cell;
        let (centre, enter_radius, leave_radius, extent) = match spot {
            Spot::Near { radius, follow } => {
                (Centre::Follow(follow), radius, radius + cell, [0.0; 2])
            }
            Spot::Fixed(run::Area::Circle(circle)) => {
                let point = Point { space: circle.space, x: circle.x, y: circle.y };
                (Centre::Fixed(point), circle.radius, circle.radius, [0.0; 2])
            }
            Spot::Fixed(run::Area::Box { min, max }) => {
                let point = Point { x: min.x.midpoint(max.x), y: min.y.midpoint(max.y), ..min };
                // A little more than half, so that rounding leaves no edge out.
                let half = |from: f32, to: f32| match from <= to {
                    true => (to - from) / 2.0 + (from.abs() + to.abs() + cell) * 4.0 * f32::EPSILON,
                    false => f32::NAN,
                };
                (Centre::Fixed(point), 0.0, 0.0, [half(min.x, max.x), half(min.y, max.y)])
            }
        };
        // Far out, an `f32` no longer tells cells apart.
        let is_on_the_grid = |at: f32| at.abs() < cell / f32::EPSILON;
        let fits = [enter_radius, leave_radius, extent[0], extent[1]]
            .iter()
            .all(|length| (0.0..=AREA_RADIUS_CELLS_MAX * cell).contains(length))
            && !matches!(centre, Centre::Fixed(at) if !is_on_the_grid(at.x) || !is_on_the_grid(at.y))
            && lanes(version, &tables) <= AREA_LANES_MAX;
        tables[1..].sort_unstable();
        fits.then_some(Self { tables, centre, enter_radius, leave_radius, extent })
    }
}

/// Private tables are refused like missing ones, so that players cannot learn their names.
pub(super) fn readable<'v>(
    version: &'v Version,
    name: &str,
    who: Subscriber,
) -> Result<(TableId, &'v Table), String> {
    // A client built before a table was renamed still knows it by its former name.
    let schema = version.schema();
    let renamed = || schema.tables.iter().position(|def| def.renamed_from.as_deref() == Some(name));
    let id = schema.table_id(name).or_else(|| renamed().map(|at| TableId(at as u16)));
    let found = id.map(|id| (id, version.at(id)));
    (found.filter(|(_, table)| table.def().public || who.is_owner))
        .ok_or_else(|| format!("there is no public table `{name:.128}`"))
}

fn key_types(table: &Table, index: usize) -> impl Iterator<Item = &Type> {
    table.shape.indexes[index].leaves.iter().map(|&leaf| &table.shape.layout.leaves[leaf].ty)
}

fn primary(table: &Table) -> Result<usize, String> {
    table.shape.primary.ok_or_else(|| format!("table `{}` has no primary key", table.def().name))
}

fn check_same_key(grid: &Table, other: &Table) -> Result<(), String> {
    if key_types(grid, primary(grid)?).eq(key_types(other, primary(other)?)) {
        return Ok(());
    }
    let (other, grid) = (&other.def().name, &grid.def().name);
    Err(format!("the primary key of `{other}` is not of the same type as that of `{grid}`"))
}

/// The plan, and whether a grid can serve it: no rule may hide any of what its watchers share.
pub(super) fn plan_area(
    version: &Version,
    area: &Area,
    who: Subscriber,
) -> Result<(AreaPlan, bool), String> {
    let (id, table) = readable(version, &area.table, who)?;
    let (_, grid) =
        table.shape.grid().ok_or_else(|| format!("table `{}` has no grid", area.table))?;
    let Area { enter_radius, leave_radius, .. } = *area;
    let most = AREA_RADIUS_CELLS_MAX * grid.cell;
    if !(0.0 <= enter_radius && enter_radius <= leave_radius && leave_radius <= most) {
        return Err(format!(
            "the radii must satisfy 0 <= enter <= leave <= {most}, \
             not enter {enter_radius} and leave {leave_radius}"
        ));
    }
    let mut tables = vec![id];
    for name in &area.components {
        let (id, component) = readable(version, name, who)?;
        check_same_key(table, component)?;
        if tables.contains(&id) {
            return Err(format!("table `{name}` is named twice"));
        }
        tables.push(id);
    }
    tables[1..].sort_unstable();
    if lanes(version, &tables) > AREA_LANES_MAX {
        return Err(format!("an area's tables may hold {AREA_LANES_MAX} latest values in all"));
    }
    let mut centre = plan_centre(version, id, &area.focus, who)?;
    let mut is_shared = table.def().kind != TableKind::Event
        && !tables.iter().any(|&id| has_rules(version, id, who));
    if let Centre::Follow(follow) = &mut centre
        && has_rules(version, follow.table, who)
    {
        follow.guard = Guard::of(version, follow.table, who.viewer());
        is_shared &= follow.guard.is_some();
    }
    let extent = [0.0; 2];
    Ok((AreaPlan { tables, centre, enter_radius, leave_radius, extent }, is_shared))
}

fn plan_centre(
    version: &Version,
    id: TableId,
    focus: &Focus,
    who: Subscriber,
) -> Result<Centre, String> {
    let grid = version.at(id);
    let follow = |table: TableId, index, key| {
        let entity = version.at(table).shape.indexes[primary(version.at(table))?].leaves.clone();
        Ok(Centre::Follow(Follow { grid: id, table, index, key, entity, guard: None }))
    };
    match focus {
        &Focus::Point { space, x, y } if x.is_finite() && y.is_finite() => {
            Ok(Centre::Fixed(Point { space, x, y }))
        }
        Focus::Entity(key) => {
            let (index, mut reader) = (primary(grid)?, Reader::new(key));
            (key_types(grid, index).try_for_each(|ty| ty.take(&mut reader).map(drop)))
                .and_then(|()| reader.finish())
                .map_err(|why| format!("the focus is not a key of `{}`: {why}", grid.def().name))?;
            follow(id, index, key.clone())
        }
        Focus::Sender { table: name, column } => {
            let (id, table) = readable(version, name, who)?;
            check_same_key(grid, table)?;
            let layout = &table.shape.layout;
            let leaf = layout.find(column).filter(|&leaf| layout.leaves[leaf].ty == Type::Identity);
            let index = (table.shape.indexes.iter())
                .position(|index| {
                    index.role == IndexRole::Unique && index.leaves == leaf.as_slice()
                })
                .ok_or_else(|| format!("`{name}` has no unique identity column `{column:.128}`"))?;
            follow(id, index, who.identity.0.into())
        }
        _ => Err("the focus must be a finite point or an entity".into()),
    }
}
