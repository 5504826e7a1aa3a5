//! Checking a query against the schema and the subscriber's rights.

use worldkeep_net::wire::{AREA_LANES_MAX, Area, Focus, Lane};
use worldkeep_schema::{Reader, TableId, Type};

use super::Subscriber;
use crate::limits::AREA_RADIUS_CELLS_MAX;
use crate::store::{IndexRole, Point, Table, Version};

/// Where an area is centred.
pub(super) enum Centre {
    Fixed(Point),
    /// The entity whose id is the primary key of the row with this unique key.
    Follow {
        table: TableId,
        index: usize,
        key: Vec<u8>,
    },
}

impl Centre {
    /// `None` while the entity is absent or nowhere.
    pub fn locate(&self, version: &Version, grid_table: TableId) -> Option<Point> {
        let point = match self {
            Self::Fixed(point) => *point,
            Self::Follow { table, index, key } => {
                let (source, grid) = (version.at(*table), version.at(grid_table));
                let id = source.key_of(source.shape.primary?, source.find(*index, key)?);
                grid.point_of(grid.find(grid.shape.primary?, &id)?)
            }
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

pub(super) fn plan_area(
    version: &Version,
    area: &Area,
    who: Subscriber,
) -> Result<AreaPlan, String> {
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
    if Lane::of(tables.iter().map(|&id| &version.at(id).shape.layout)).len() > AREA_LANES_MAX {
        return Err(format!("an area's tables may hold {AREA_LANES_MAX} latest values in all"));
    }
    let centre = plan_centre(version, id, &area.focus, who)?;
    Ok(AreaPlan { tables, centre, enter_radius, leave_radius })
}

fn plan_centre(
    version: &Version,
    id: TableId,
    focus: &Focus,
    who: Subscriber,
) -> Result<Centre, String> {
    let grid = version.at(id);
    match focus {
        &Focus::Point { space, x, y } if x.is_finite() && y.is_finite() => {
            Ok(Centre::Fixed(Point { space, x, y }))
        }
        Focus::Entity(key) => {
            let (index, mut reader) = (primary(grid)?, Reader::new(key));
            (key_types(grid, index).try_for_each(|ty| ty.take(&mut reader).map(drop)))
                .and_then(|()| reader.finish())
                .map_err(|why| format!("the focus is not a key of `{}`: {why}", grid.def().name))?;
            Ok(Centre::Follow { table: id, index, key: key.clone() })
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
            Ok(Centre::Follow { table: id, index, key: who.identity.0.into() })
        }
        _ => Err("the focus must be a finite point or an entity".into()),
    }
}
