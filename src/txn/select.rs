//! Finding the rows of a [`Selection`], and noting the reads that keep phantoms out.

use std::ops::{Bound, ControlFlow};

use worldkeep_module::host::{Circle, HostError, Selection};
use worldkeep_schema::{Reader, TableId, key};

use super::checks::refuse;
use super::conflicts::{ALL_LEAVES, Target, leaf_bits};
use super::tracking::Tracking;
use crate::store::{CellRect, IndexRole, KeyRange, Parts, Row, Table};

pub(super) fn select<'t>(
    tracking: &mut Tracking<'_>,
    id: TableId,
    table: &'t Table,
    selection: Selection<'_>,
    limit: usize,
) -> Result<Vec<Row<'t>>, HostError> {
    // Ties are in slot order, and the slots of this run's own rows depend on other inserts.
    if matches!(tracking, Tracking::Reads(log, _) if !log.own_rows.is_empty()) {
        tracking.read(id, false, || Target::Membership);
    }
    let mut rows = match selection {
        Selection::All => {
            tracking.read(id, false, || Target::Table);
            return Ok(table.rows().take(limit).collect());
        }
        Selection::Equal(wanted) => {
            let (mut reader, mut parts) = (Reader::new(wanted), Parts::new());
            let read = table.shape.read_row(&mut reader, &mut parts);
            read.and_then(|()| reader.finish()).map_err(|why| refuse(table, why))?;
            tracking.read(id, false, || Target::Table);
            let equal = |row: &Row<'_>| (0..parts.len()).all(|leaf| row.leaf(leaf) == parts[leaf]);
            return Ok(table.rows().filter(equal).take(limit).collect());
        }
        Selection::Range { index, lower, upper, descending } => {
            let index = index.index();
            let range =
                KeyRange::of_prefixes(bound(table, index, lower)?, bound(table, index, upper)?);
            let mut rows = Vec::new();
            table.visit_range(index, &range, descending, |row| {
                rows.push(row);
                if rows.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            tracking.read(id, false, || Target::Range(index, Box::new(range)));
            rows
        }
        Selection::Within(circle) => {
            within(tracking, id, table, circle)?.into_iter().map(|found| found.1).collect()
        }
        Selection::Nearest(circle) => {
            nearest(tracking, id, table, circle, limit)?.into_iter().map(|found| found.1).collect()
        }
    };
    rows.truncate(limit);
    rows.iter().for_each(|row| tracking.read(id, false, || Target::Row(row.id, ALL_LEAVES)));
    Ok(rows)
}

/// Turns values for an index's first columns into a prefix of its keys.
fn bound(table: &Table, index: usize, bound: Bound<&[u8]>) -> Result<Bound<Vec<u8>>, HostError> {
    let shape = table.shape.indexes.get(index).filter(|shape| shape.role == IndexRole::Ordered);
    let shape = shape.ok_or_else(|| refuse(table, format_args!("index {index} is not ordered")))?;
    let (Bound::Included(values) | Bound::Excluded(values)) = bound else {
        return Ok(Bound::Unbounded);
    };
    let (mut reader, mut prefix) = (Reader::new(values), Vec::new());
    let malformed = |why| refuse(table, format_args!("a range's bound: {why}"));
    for &leaf in &shape.leaves {
        if !reader.is_empty() {
            let ty = &table.shape.layout.leaves[leaf].ty;
            key::append(ty, &mut reader, &mut prefix).map_err(malformed)?;
        }
    }
    reader.finish().map_err(malformed)?;
    Ok(bound.map(|_| prefix))
}

/// The rows in a circle, each with its squared distance.
fn within<'t>(
    tracking: &mut Tracking<'_>,
    id: TableId,
    table: &'t Table,
    circle: Circle,
) -> Result<Vec<(f32, Row<'t>)>, HostError> {
    let (index, grid) = table.shape.grid().ok_or_else(|| refuse(table, "it has no grid"))?;
    let Circle { x, y, radius, .. } = circle;
    if !(x.is_finite() && y.is_finite() && radius >= 0.0) {
        return Err(refuse(table, format_args!("({x}, {y}) with radius {radius} is not a circle")));
    }
    let rect = CellRect::around(circle, grid.cell);
    tracking.read(id, false, || Target::Cells(index, Box::new(rect)));
    let (mut rows, mut xs, mut ys) = (Vec::new(), Vec::new(), Vec::new());
    table.visit_cells(rect, |row| {
        // A move inside a cell changes no key, so each candidate's position is a read of its own.
        tracking.read(id, false, || Target::Row(row.id, leaf_bits([grid.x, grid.y])));
        let point = table.point_of(row);
        rows.push(row);
        xs.push(point.x);
        ys.push(point.y);
    });
    let mut distances = Vec::with_capacity(rows.len());
    worldkeep_simd::distance_squared(&xs, &ys, x, y, &mut distances);
    Ok(distances.into_iter().zip(rows).filter(|found| found.0 <= radius * radius).collect())
}

/// Searches ever larger circles, so that the cost and the read set follow `limit`, not the radius.
fn nearest<'t>(
    tracking: &mut Tracking<'_>,
    id: TableId,
    table: &'t Table,
    circle: Circle,
    limit: usize,
) -> Result<Vec<(f32, Row<'t>)>, HostError> {
    let mut reach = table.shape.grid().map_or(circle.radius, |(_, grid)| grid.cell);
    loop {
        let is_last = circle.radius.is_nan() || reach >= circle.radius;
        let radius = if is_last { circle.radius } else { reach };
        let mut found = within(tracking, id, table, Circle { radius, ..circle })?;
        if is_last || found.len() >= limit {
            found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.id.cmp(&b.1.id)));
            return Ok(found);
        }
        reach *= 3.0;
    }
}
