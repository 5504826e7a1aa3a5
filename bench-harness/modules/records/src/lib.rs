//! Rows of 32 bytes whose values follow from their number, so that they can be checked in place.

mod values;

pub use values::values_of;
use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// A row.
#[table(public)]
pub struct Record {
    #[primary_key]
    id: u64,
    /// From 0 to 999.
    kind: u64,
    /// From 0 to 999,999, plus one for each touch.
    amount: u64,
    /// Incompressible.
    noise: u64,
}

fn record(number: u64, is_dense: bool) -> Record {
    let [kind, amount, noise] = values_of(number);
    Record { id: if is_dense { number } else { noise }, kind, amount, noise }
}

#[reducer(owner)]
fn fill(ctx: &Context, first: u64, count: u64, is_dense: bool) -> Result<()> {
    for number in first..first + count {
        ctx.db.record().insert(record(number, is_dense))?;
    }
    Ok(())
}

/// Changes every column but the key in each `stride`th of the first `count` rows.
#[reducer(owner)]
fn touch(ctx: &Context, count: u64, stride: u64, is_dense: bool) -> Result<()> {
    for number in (0..count).step_by(stride as usize) {
        ctx.db.record().id().update(&touched(record(number, is_dense)))?;
    }
    Ok(())
}

fn touched(row: Record) -> Record {
    Record { kind: (row.kind + 1) % 1000, amount: row.amount + 1, noise: !row.noise, ..row }
}

/// Fails unless there are `count` rows, with each `stride`th touched once (none for 0). It looks up
/// every 7th by its key, and every touched one.
#[reducer(owner)]
fn audit(ctx: &Context, count: u64, stride: u64, is_dense: bool) -> Result<()> {
    ensure!(u64::from(ctx.db.record().count()) == count, "there are not {count} rows");
    let is_touched = |number: u64| stride > 0 && number.is_multiple_of(stride);
    for number in (0..count).filter(|&number| number.is_multiple_of(7) || is_touched(number)) {
        let fresh = record(number, is_dense);
        let row = ctx.db.record().id().get(fresh.id)?;
        ensure!(
            row == if is_touched(number) { touched(fresh) } else { fresh },
            "row {number} is wrong"
        );
    }
    Ok(())
}
