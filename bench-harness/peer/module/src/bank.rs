//! The `bank` example, with the same rules.

use spacetimedb::{ReducerContext, Table, reducer, table};

use crate::{Outcome, require};

#[table(accessor = account, public)]
pub struct Account {
    #[primary_key]
    #[index(direct)]
    id: u32,
    balance: i64,
}

#[reducer]
fn seed(ctx: &ReducerContext, count: u64, balance: u64) {
    for id in 0..count as u32 {
        ctx.db.account().insert(Account { id, balance: balance as i64 });
    }
}

#[reducer]
fn transfer(ctx: &ReducerContext, from: u32, to: u32, amount: i64) -> Outcome {
    require(amount >= 1, "the amount must be 1 or more")?;
    let accounts = ctx.db.account().id();
    let source = accounts.find(from).ok_or("there is no such account")?.balance;
    let target = accounts.find(to).ok_or("there is no such account")?.balance;
    require(source >= amount, "the balance is too small")?;
    if from != to {
        let target = target.checked_add(amount).ok_or("the balance would overflow")?;
        accounts.update(Account { id: from, balance: source - amount });
        accounts.update(Account { id: to, balance: target });
    }
    Ok(())
}
