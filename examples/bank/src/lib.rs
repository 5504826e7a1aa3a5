//! Accounts and transfers: the smallest useful Worldkeep module.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

/// An account. Transfers keep the sum of all balances the same, and none goes below zero.
#[table(public)]
pub struct Account {
    /// The account's number.
    #[primary_key]
    pub id: u32,
    /// What it holds.
    pub balance: i64,
}

/// Opens accounts 0 to `count - 1`, each holding `balance`.
#[reducer(owner)]
pub fn seed(ctx: &Context, count: u32, balance: i64) -> Result<()> {
    ensure!(balance >= 0, "the opening balance must be 0 or more, not {balance}");
    let accounts = ctx.db.account();
    let existing = accounts.count();
    ensure!(existing == 0, "the bank is already seeded, with {existing} accounts");
    for id in 0..count {
        accounts.insert(Account { id, balance })?;
    }
    Ok(())
}

/// Moves `amount` between two accounts. A valid transfer to the same account changes nothing.
#[reducer]
pub fn transfer(ctx: &Context, from: u32, to: u32, amount: i64) -> Result<()> {
    ensure!(amount >= 1, "the amount must be 1 or more, not {amount}");
    let accounts = ctx.db.account().id();
    let source = accounts.get_column(from, Account::BALANCE)?;
    let target = accounts.get_column(to, Account::BALANCE)?;
    ensure!(source >= amount, "the balance of account {from} is {source}, too small for {amount}");
    if from == to {
        return Ok(());
    }
    let Some(target) = target.checked_add(amount) else {
        bail!("the balance of account {to} would overflow");
    };
    accounts.set_column(from, Account::BALANCE, source - amount)?;
    accounts.set_column(to, Account::BALANCE, target)
}
