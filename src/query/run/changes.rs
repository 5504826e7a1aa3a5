//! Working out what a write would do, without doing it.

use std::sync::Arc;

use worldkeep_schema::{Reader, TableId};

use super::{Run, Stop};
use crate::limits::ROW_BYTES_MAX;
use crate::query::error::{Result, fault};
use crate::query::plan::{Insert, Inserted, Relation, Select, Target};
use crate::query::{Kind, Value};
use crate::store::{Row, Table};

/// What one INSERT, UPDATE or DELETE does to the version that it was worked out on.
///
/// Every value fits its column. Unique keys are not yet checked, and a 0 in an auto-increment
/// column of a new row still stands for the next number.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The table.
    pub table: TableId,
    /// The slots of the rows to delete.
    pub removed: Vec<u32>,
    /// Each row that an UPDATE matched.
    pub updated: Vec<RowUpdate>,
    /// The encoded rows to add.
    pub inserted: Vec<Vec<u8>>,
}

/// New values for one row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowUpdate {
    /// The row's slot.
    pub slot: u32,
    /// The position and encoded value of each leaf that changes, in order. There may be none, and
    /// none is in the primary key.
    pub leaves: Vec<(usize, Vec<u8>)>,
}

impl Changes {
    fn none(table: TableId) -> Self {
        Self { table, removed: Vec::new(), updated: Vec::new(), inserted: Vec::new() }
    }

    /// The number of rows that the statement concerns.
    pub fn row_count(&self) -> usize {
        self.removed.len() + self.updated.len() + self.inserted.len()
    }
}

impl Target {
    /// Writes `value` into a row's leaves.
    fn assign(&self, table: &Table, value: Value, leaves: &mut [Vec<u8>]) -> Result<()> {
        let (column, mut bytes) = (&self.column, Vec::new());
        let value = match self.fields.is_empty() {
            true => Ok(value),
            false => replaced(
                Value::decode(&column.kind, column.options, &leaves[column.leaves.start]),
                &self.fields,
                value,
            ),
        };
        (value.and_then(|value| value.encode(&column.kind, column.options, &mut bytes)))
            .map_err(|error| error.inside(format_args!("`{}`", self.name)))?;
        let mut reader = Reader::new(&bytes);
        for leaf in column.leaves.clone() {
            let ty = &table.shape.layout.leaves[leaf].ty;
            leaves[leaf] = ty.take(&mut reader).expect("an encoded value is valid").to_vec();
        }
        Ok(())
    }
}

/// `whole`, with `value` at the end of a path of fields.
fn replaced(whole: Value, path: &[(Arc<str>, Kind)], value: Value) -> Result<Value> {
    let Some(((name, kind), deeper)) = path.split_first() else { return Ok(value) };
    let Value::Nested(whole) = whole else {
        return Err(fault!(Value, "a field of NULL cannot be set; set the whole value"));
    };
    whole.with_field(name, kind, &replaced(whole.field(name, kind), deeper, value)?)
}

fn checked_size(bytes: usize) -> Result<usize> {
    if bytes > ROW_BYTES_MAX {
        return Err(fault!(Limit, "a row of {bytes} bytes is past the limit of {ROW_BYTES_MAX}"));
    }
    Ok(bytes)
}

impl<'a> Run<'a> {
    pub fn insert(&mut self, insert: &'a Insert) -> Result<Changes> {
        let Insert { table: id, defaults, targets, rows } = insert;
        let (table, mut changes, mut lease) =
            (self.context.version.at(*id), Changes::none(*id), self.meter.lease());
        let mut add = |values: Vec<Option<Value>>| {
            let mut leaves = defaults.clone();
            for (target, value) in targets.iter().zip(values) {
                value.map_or(Ok(()), |value| target.assign(table, value, &mut leaves))?;
            }
            let row = leaves.concat();
            lease
                .grow(2 * size_of_val(&row) + checked_size(row.len())?)
                .map(|()| changes.inserted.push(row))
        };
        match rows {
            Inserted::Values(rows) => {
                for row in rows {
                    self.meter.step(defaults.len())?;
                    let values = row
                        .iter()
                        .map(|expr| expr.as_ref().map(|expr| self.eval(expr)).transpose());
                    add(values.collect::<Result<_>>()?)?;
                }
            }
            Inserted::Query(select) => {
                Stop::finish(
                    self.select(select, &mut |_, row| {
                        Ok(add(row.into_iter().map(Some).collect())?)
                    }),
                )?;
            }
        }
        Ok(changes)
    }

    pub fn update(&mut self, select: &'a Select, targets: &[Target]) -> Result<Changes> {
        let mut written: Vec<_> =
            targets.iter().flat_map(|target| target.column.leaves.clone()).collect();
        written.sort_unstable();
        written.dedup();
        let mut leaves = vec![Vec::new(); written.last().map_or(0, |last| last + 1)];
        self.each_written(select, |run, row, changes| {
            let table = run.context.version.at(changes.table);
            written.iter().for_each(|&leaf| row.leaf(leaf).clone_into(&mut leaves[leaf]));
            for (target, value) in targets.iter().zip(run.eval_all(&select.outputs)?) {
                target.assign(table, value, &mut leaves)?;
            }
            let changed = written.iter().filter(|&&leaf| leaves[leaf] != row.leaf(leaf));
            let leaves: Vec<_> = changed.map(|&leaf| (leaf, leaves[leaf].clone())).collect();
            let before: usize =
                (0..table.shape.layout.leaves.len()).map(|leaf| row.leaf(leaf).len()).sum();
            let (old, new) = leaves.iter().fold((0, 0), |sums, (leaf, new)| {
                (sums.0 + row.leaf(*leaf).len(), sums.1 + new.len())
            });
            checked_size(before - old + new)?;
            let bytes = 2 * size_of::<RowUpdate>() + size_of_val(&leaves[..]) + new;
            changes.updated.push(RowUpdate { slot: row.id.0, leaves });
            Ok(bytes)
        })
    }

    pub fn delete(&mut self, select: &'a Select) -> Result<Changes> {
        self.each_written(select, |_, row, changes| {
            changes.removed.push(row.id.0);
            Ok(2 * size_of::<u32>())
        })
    }

    /// `note` adds one row's change, and says how much memory that takes.
    fn each_written(
        &mut self,
        select: &'a Select,
        mut note: impl FnMut(&mut Self, Row<'a>, &mut Changes) -> Result<usize>,
    ) -> Result<Changes> {
        let source = &select.sources[0];
        let Relation::Table(table) = source.relation else {
            unreachable!("only a stored table is written")
        };
        let (mut changes, mut lease) = (Changes::none(table), self.meter.lease());
        Stop::finish(self.each_match(select, &mut |run| {
            let row = run.row(source.id).expect("a match has its row");
            Ok(lease.grow(note(run, row, &mut changes)?)?)
        }))?;
        Ok(changes)
    }
}
