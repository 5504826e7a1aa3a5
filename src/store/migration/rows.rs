//! Building a changed table's chunks from the old ones, in parallel. Every row keeps its slot.
//!
//! Of several values that do not fit, the one in the lowest slot is reported, whatever the threads do.

use std::ops::Range;

use rayon::prelude::*;
use worldkeep_schema::{Conversion, ConvertError, Leaf, Reader, json};

use super::columns::{Plan, Source};
use crate::limits::{MIGRATION_VALUE_CHARS_SHOWN, SWEEP_CHUNKS_PER_JOB_MIN};
use crate::store::chunk::{Chunk, Column};
use crate::store::{Row, RowId, Shape, Table};

/// Gives `new`, which is empty, the rows of `old`. Its indexes are left empty.
pub(super) fn carry(old: &Table, new: &mut Table, plan: &Plan) -> Result<(), String> {
    (new.full, new.len) = (old.full.clone(), old.len);
    let keeps = |(at, source): (usize, &Source)| matches!(source, Source::Keep(was) if *was == at);
    if plan.sources.len() == old.shape.storage.len() && plan.sources.iter().enumerate().all(keeps) {
        new.chunks = old.chunks.clone();
        return Ok(());
    }
    for source in &plan.sources {
        let Source::Number(leaf) = *source else { continue };
        let Leaf { path, ty, .. } = &new.shape.layout.leaves[leaf];
        let bits = 8 * new.shape.storage[leaf].width() - usize::from(ty.is_signed_integer());
        if (old.len() as u64) >> bits.min(63) > 0 {
            return Err(format!("column `{path}`: {ty} cannot number {} rows; widen it", old.len));
        }
    }
    let mut rows_before = 0;
    let jobs: Vec<_> = (old.chunks.iter())
        .map(|(at, chunk)| {
            let job = Job { old, new: &new.shape, at, chunk, rows_before };
            rows_before += chunk.live.count();
            job
        })
        .collect();
    let built: Vec<_> = (jobs.par_iter().with_min_len(SWEEP_CHUNKS_PER_JOB_MIN))
        .map(|job| (job.at, job.build(plan)))
        .collect();
    for (at, chunk) in built {
        let chunk = chunk?;
        new.chunks.get_or_insert(at, || chunk);
    }
    Ok(())
}

/// One chunk to carry over.
struct Job<'a> {
    old: &'a Table,
    new: &'a Shape,
    at: usize,
    chunk: &'a Chunk,
    rows_before: usize,
}

impl Job<'_> {
    fn build(&self, plan: &Plan) -> Result<Chunk, String> {
        let mut columns = Vec::with_capacity(self.new.storage.len());
        for source in &plan.sources {
            match source {
                Source::Keep(leaf) => columns.push(self.chunk.columns[*leaf].clone()),
                Source::Fill(column) => columns.push(column.clone()),
                Source::Number(leaf) => columns.push(self.numbered(*leaf)),
                Source::Convert { from, to, conversion } => {
                    columns.extend(self.new.storage[to.clone()].iter().copied().map(Column::new));
                    self.convert(from, conversion, to, &mut columns[to.clone()])?;
                }
            }
        }
        Ok(Chunk { live: self.chunk.live, columns: columns.into() })
    }

    fn numbered(&self, leaf: usize) -> Column {
        let mut column = Column::new(self.new.storage[leaf]);
        for (number, slot) in (self.rows_before as u128 + 1..).zip(self.chunk.live.slots()) {
            column.set(slot, &number.to_le_bytes()[..column.storage.width()]);
        }
        column
    }

    fn convert(
        &self,
        from: &Range<usize>,
        conversion: &Conversion,
        to: &Range<usize>,
        columns: &mut [Column],
    ) -> Result<(), String> {
        let (mut was, mut is) = (Vec::new(), Vec::new());
        for slot in self.chunk.live.slots() {
            let row = Row { id: RowId::new(self.at, slot), chunk: self.chunk };
            was.clear();
            is.clear();
            row.encode_leaves(from.clone(), &mut was);
            (conversion.apply(&mut Reader::new(&was), &mut is))
                .map_err(|why| self.misfit(row, from, to, &why))?;
            let mut reader = Reader::new(&is);
            for (column, leaf) in columns.iter_mut().zip(&self.new.layout.leaves[to.clone()]) {
                column.set(slot, leaf.ty.take(&mut reader).expect("a converted value"));
            }
        }
        Ok(())
    }

    #[cold]
    fn misfit(
        &self,
        row: Row<'_>,
        from: &Range<usize>,
        to: &Range<usize>,
        why: &ConvertError,
    ) -> String {
        let old = &self.old.shape;
        let column = &self.new.def.columns[self.new.layout.leaves[to.start].column.index()].name;
        let which = match old.primary {
            Some(index) => describe(old, row, old.indexes[index].leaves.iter().copied()),
            None => format!("slot {}", row.id.0),
        };
        let value = describe(old, row, from.clone());
        format!("column `{column}`: the row with {which} has {value}: {why}; change that row first")
    }
}

/// Some of a row's values, such as `id = 7, name = "Ada"`.
pub(super) fn describe(shape: &Shape, row: Row<'_>, leaves: impl Iterator<Item = usize>) -> String {
    let each = leaves.map(|at| {
        let Leaf { path, ty, .. } = &shape.layout.leaves[at];
        let text = json::decode(ty, &mut Reader::new(row.leaf(at))).unwrap_or_default().to_string();
        let shown: String = text.chars().take(MIGRATION_VALUE_CHARS_SHOWN).collect();
        format!("{path} = {shown}{}", if shown.len() < text.len() { "..." } else { "" })
    });
    each.collect::<Vec<_>>().join(", ")
}
