//! Transfers at full speed. After a crash the balances must be those that were acknowledged.

use anyhow::Result;
use load_bot::transfer::digest_term;
use serde_json::{Value, json};

use crate::Options;
use crate::bot::{self, Link};
use crate::peer::{Kit, Peer};
use crate::report::Report;
use crate::server::Server;

/// Ten billion of the largest transfers, so that not even the hottest account runs dry.
const OPENING_BALANCE: i64 = 1_000_000_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// The number of accounts.
    #[arg(long, default_value_t = 100_000)]
    pub accounts: u32,
    /// The skew of the choice of accounts; 0 is uniform.
    #[arg(long, default_value_t = 0.0)]
    pub zipf: f64,
    #[command(flatten)]
    pub link: Link,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    run_with(args, &[], options, |_| Ok(()))
}

/// Likewise, with more flags for the bot. `meanwhile` runs at the start of the measured window.
pub fn run_with(
    args: &Args,
    flags: &[&str],
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    let mut server = Server::start(options, "bank", args.link.transport)?;
    server.call("seed", &json!([args.accounts, OPENING_BALANCE]))?;
    let workload =
        ["transfer", &format!("--accounts={}", args.accounts), &format!("--zipf={}", args.zipf)];
    let mut report =
        bot::drive(&server, &[&workload, flags].concat(), &args.link, options, meanwhile)?;
    add_cost(&mut report)?;
    report.set("accounts", args.accounts);
    report.set("restart_seconds", server.crash_and_restart()?.as_secs_f64());
    check_balances(&mut report, args.accounts, &server.rows("account")?)?;
    Ok(report)
}

pub fn run_on_peer(args: &Args, kit: &Kit, options: &Options) -> Result<Report> {
    let mut peer = Peer::start(kit, options)?;
    peer.call("seed", &[args.accounts.into(), OPENING_BALANCE as u64])?;
    let workload =
        ["transfer", &format!("--accounts={}", args.accounts), &format!("--zipf={}", args.zipf)];
    let mut report = peer.drive(&workload, &args.link, options)?;
    add_cost(&mut report)?;
    if let Some(seconds) = peer.crash_and_restart()? {
        report.set("restart_seconds", seconds);
    }
    check_balances(&mut report, args.accounts, &peer.rows("SELECT id, balance FROM account")?)?;
    report.set("mode", "a transaction for each transfer, with a direct index");
    Ok(peer.described(report))
}

fn add_cost(report: &mut Report) -> Result<()> {
    let tps = report.get("tps", Value::as_f64)?;
    report.check(tps > 0.0, "no transfer was committed in the window");
    if let Ok(cores) = report.get("server_cores", Value::as_f64) {
        report.set("server_us_per_txn", cores * 1e6 / tps);
    }
    Ok(())
}

fn check_balances(report: &mut Report, accounts: u32, rows: &[(u32, i64)]) -> Result<()> {
    let acknowledged = u64::from_str_radix(report.get("digest", Value::as_str)?, 16)?;
    let count = rows.len();
    report.check(count == accounts as usize, format!("{count} of {accounts} accounts survived"));
    let changes = rows.iter().map(|&(id, balance)| (id, balance.wrapping_sub(OPENING_BALANCE)));
    let surplus: i128 = changes.clone().map(|(_, change)| i128::from(change)).sum();
    report.check(surplus == 0, format!("the total of all balances changed by {surplus}"));
    let digest = changes.map(|(id, change)| digest_term(id, change)).fold(0, u64::wrapping_add);
    report
        .check(digest == acknowledged, "the balances are not those of the acknowledged transfers");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_transfer_is_caught_though_money_is_conserved() {
        let faults = |changes: &[i64]| {
            let digest = digest_term(0, -7).wrapping_add(digest_term(1, 7));
            let mut report = Report::default();
            report.set("digest", format!("{digest:x}"));
            let rows: Vec<_> = (0..).zip(changes.iter().map(|by| OPENING_BALANCE + by)).collect();
            check_balances(&mut report, 3, &rows).unwrap();
            report.faults.len()
        };
        assert_eq!(faults(&[-7, 7, 0]), 0);
        assert_eq!(faults(&[0, 0, 0]), 1, "lost");
        assert_eq!(faults(&[-7, 0, 7]), 1, "paid to the wrong account");
        assert_eq!(faults(&[-7, 0, 0]), 2, "half applied");
        assert_eq!(faults(&[-7, 7]), 1, "an account is gone");
    }
}
