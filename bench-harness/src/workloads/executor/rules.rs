//! The module that the executor workload runs: a bank whose reducers can also compute.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// An account.
#[table]
pub struct Account {
    /// Its number.
    #[primary_key]
    pub id: u32,
    /// What it holds.
    pub balance: i64,
    /// Computed from every earlier value, so it differs if calls take effect in another order.
    pub memo: u64,
}

/// Arithmetic in which each round needs the one before, so its time follows `rounds`.
#[inline(never)]
pub fn churn(start: u64, rounds: u32) -> u64 {
    let round = |value: u64, _| (value ^ value >> 29 ^ 1).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (0..rounds).fold(start, round)
}

#[reducer]
fn seed(ctx: &Context, count: u32, balance: i64) -> Result<()> {
    for id in 0..count {
        ctx.db.account().insert(Account { id, balance, memo: id.into() })?;
    }
    Ok(())
}

#[reducer]
fn compute(ctx: &Context, id: u32, rounds: u32) -> Result<()> {
    let accounts = ctx.db.account().id();
    let memo = accounts.get_column(id, Account::MEMO)?;
    accounts.set_column(id, Account::MEMO, churn(memo, rounds))
}

#[reducer]
fn transfer(ctx: &Context, from: u32, to: u32, amount: i64) -> Result<()> {
    pay(ctx, from, to, amount)
}

#[reducer]
fn compute_and_transfer(ctx: &Context, from: u32, to: u32, rounds: u32) -> Result<()> {
    let accounts = ctx.db.account().id();
    let memo =
        accounts.get_column(from, Account::MEMO)? ^ accounts.get_column(to, Account::MEMO)?;
    let memo = churn(memo, rounds);
    accounts.set_column(from, Account::MEMO, memo)?;
    pay(ctx, from, to, (memo % 100 + 1) as i64)
}

fn pay(ctx: &Context, from: u32, to: u32, amount: i64) -> Result<()> {
    let accounts = ctx.db.account().id();
    let source = accounts.get_column(from, Account::BALANCE)?;
    let target = accounts.get_column(to, Account::BALANCE)?;
    ensure!(source >= amount, "the balance of account {from} is too small");
    accounts.set_column(from, Account::BALANCE, source - amount)?;
    accounts.set_column(to, Account::BALANCE, target + amount)
}
