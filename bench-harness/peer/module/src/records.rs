//! The `records` module, with the same rows. Dense keys and random ones each have a table, since
//! the best index differs.

#[path = "../../../modules/records/src/values.rs"]
mod values;

use spacetimedb::{ReducerContext, Table, reducer, table};

use self::values::values_of;
use crate::{Outcome, require};

/// The key, the kind, the amount and the noise.
type Row = [u64; 4];

#[table(accessor = dense, public)]
pub struct Dense {
    #[primary_key]
    #[index(direct)]
    id: u64,
    kind: u64,
    amount: u64,
    noise: u64,
}

#[table(accessor = sparse, public)]
pub struct Sparse {
    #[primary_key]
    id: u64,
    kind: u64,
    amount: u64,
    noise: u64,
}

fn record(number: u64, is_dense: u64, is_touched: bool) -> Row {
    let [kind, amount, noise] = values_of(number);
    let id = if is_dense == 1 { number } else { noise };
    if is_touched { [id, (kind + 1) % 1000, amount + 1, !noise] } else { [id, kind, amount, noise] }
}

#[reducer]
fn fill(ctx: &ReducerContext, first: u64, count: u64, is_dense: u64) {
    for number in first..first + count {
        let [id, kind, amount, noise] = record(number, is_dense, false);
        match is_dense {
            1 => _ = ctx.db.dense().insert(Dense { id, kind, amount, noise }),
            _ => _ = ctx.db.sparse().insert(Sparse { id, kind, amount, noise }),
        }
    }
}

#[reducer]
fn touch(ctx: &ReducerContext, count: u64, stride: u64, is_dense: u64) {
    for number in (0..count).step_by(stride as usize) {
        let [id, kind, amount, noise] = record(number, is_dense, true);
        match is_dense {
            1 => _ = ctx.db.dense().id().update(Dense { id, kind, amount, noise }),
            _ => _ = ctx.db.sparse().id().update(Sparse { id, kind, amount, noise }),
        }
    }
}

/// Checks the count, every 7th row and every touched one, as our own module does.
#[reducer]
fn audit(ctx: &ReducerContext, count: u64, stride: u64, is_dense: u64) -> Outcome {
    require(ctx.db.dense().count() + ctx.db.sparse().count() == count, "the count is wrong")?;
    for number in 0..count {
        let is_touched = stride > 0 && number.is_multiple_of(stride);
        if is_touched || number.is_multiple_of(7) {
            let row = record(number, is_dense, is_touched);
            let held = match is_dense {
                1 => ctx.db.dense().id().find(row[0]).map(|r| [r.id, r.kind, r.amount, r.noise]),
                _ => ctx.db.sparse().id().find(row[0]).map(|r| [r.id, r.kind, r.amount, r.noise]),
            };
            if held != Some(row) {
                return Err(format!("row {number} is wrong"));
            }
        }
    }
    Ok(())
}
