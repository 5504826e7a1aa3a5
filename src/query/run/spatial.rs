//! Regions of a grid. Distances are in `f32`, exactly as a reducer's own queries work them out.

use worldkeep_module::host::Circle;

use super::Run;
use super::lookup::key_of;
use crate::query::Value;
use crate::query::error::Result;
use crate::query::plan::{Expr, Region, Relation, Spatial};
use crate::query::value::number::float;
use crate::store::{CellRect, Point};

/// A region whose arguments are known.
#[derive(Clone, Copy)]
pub(crate) enum Area {
    Box { min: Point, max: Point },
    Circle(Circle),
}

impl Area {
    pub fn contains(self, Point { space, x, y }: Point) -> bool {
        match self {
            Self::Box { min, max } => {
                space == min.space && (min.x..=max.x).contains(&x) && (min.y..=max.y).contains(&y)
            }
            Self::Circle(circle) => {
                let (dx, dy) = (x - circle.x, y - circle.y);
                space == circle.space
                    && circle.radius >= 0.0
                    && dx * dx + dy * dy <= circle.radius * circle.radius
            }
        }
    }

    /// The cells of side `size` that hold every point inside.
    pub fn cells(self, size: f32) -> CellRect {
        match self {
            Self::Box { min, max } => CellRect { min: min.cell(size), max: max.cell(size) },
            // Once the square overflows, the test admits any distance.
            Self::Circle(Circle { space, radius, .. }) if (radius * radius).is_infinite() => {
                let corner = |at: f32| Point { space, x: at, y: at }.cell(size);
                CellRect { min: corner(f32::NEG_INFINITY), max: corner(f32::INFINITY) }
            }
            Self::Circle(circle) => CellRect::around(circle, size),
        }
    }
}

impl<'a> Run<'a> {
    #[inline(never)]
    pub(super) fn is_inside(&mut self, spatial: &'a Spatial) -> Result<Value> {
        let [x, y, space] = &spatial.point;
        let Some(point) = self.point(x, y, space)? else { return Ok(Value::Null) };
        Ok(self
            .area(&spatial.region)?
            .map_or(Value::Null, |area| Value::Bool(area.contains(point))))
    }

    /// `None` if an argument is NULL, or the centre is a row that the viewer cannot see.
    pub fn area(&mut self, region: &'a Region) -> Result<Option<Area>> {
        let (radius, centre) = match region {
            Region::Box([x0, y0, x1, y1], space) => {
                let corners = self.point(x0, y0, space)?.zip(self.point(x1, y1, space)?);
                return Ok(corners.map(|(min, max)| Area::Box { min, max }));
            }
            Region::Circle { radius, x, y, space } => (radius, self.point(x, y, space)?),
            Region::Near { radius, centre, primary, key } => {
                let Relation::Table(table) = centre.relation else {
                    unreachable!("a centre is stored")
                };
                let (table, key) = (self.table(table), key_of(primary, &self.eval(key)?));
                let row =
                    table.shape.primary.zip(key).and_then(|(index, key)| table.find(index, &key));
                self.set_row(centre.id, row);
                let is_seen = row.is_some() && self.admits(centre)?;
                (radius, row.filter(|_| is_seen).map(|row| table.point_of(row)))
            }
        };
        let circle = |(Point { space, x, y }, radius)| Area::Circle(Circle { space, x, y, radius });
        Ok(centre.zip(self.coordinate(radius)?).map(circle))
    }

    fn coordinate(&mut self, expr: &'a Expr) -> Result<Option<f32>> {
        self.eval(expr).map(|value| (!value.is_null()).then(|| float(&value) as f32))
    }

    pub fn point(&mut self, x: &'a Expr, y: &'a Expr, space: &'a Expr) -> Result<Option<Point>> {
        let space =
            if let Value::Int(space) = self.eval(space)? { space.try_into().ok() } else { None };
        let place = self.coordinate(x)?.zip(self.coordinate(y)?);
        Ok(place.zip(space).map(|((x, y), space)| Point { space, x, y }))
    }
}
