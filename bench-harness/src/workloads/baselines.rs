//! The same work in SQLite and in plain arrays: in this process, in memory, on one thread, with no
//! network and nothing durable. Each checks its own outcome.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bodies::{Vector, velocity_of};
use load_bot::transfer::{digest_term, draw_pairs};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{median, records};
use crate::process;

const TIME_EACH: Duration = Duration::from_secs(2);
const PAIRS: usize = 1 << 20;
/// Transfers between readings of the clock.
const ROUND_PAIRS: usize = 4096;
const OPENING_BALANCE: i64 = 1_000_000_000_000;
const AMOUNT: i64 = 7;
const SWEEPS: u32 = 3;

/// A database with the one table that `create` makes, and `insert` run for each of `rows`.
fn sqlite<P: rusqlite::Params>(
    [create, insert]: [&str; 2],
    mut rows: impl Iterator<Item = P>,
) -> Result<Connection> {
    let db = Connection::open_in_memory()?;
    db.execute_batch(&format!("{create}; BEGIN"))?;
    let mut statement = db.prepare(insert)?;
    rows.try_for_each(|row| {
        statement.execute(row)?;
        process::fail_if_interrupted()
    })?;
    drop(statement);
    db.execute_batch("COMMIT")?;
    Ok(db)
}

/// The rows of the `records` module, as its key and its three other columns.
fn record_rows(args: records::Args) -> impl Iterator<Item = [u64; 4]> {
    (0..args.rows).map(move |number| {
        let [kind, amount, noise] = ::records::values_of(number);
        [if args.random_keys { noise } else { number }, kind, amount, noise]
    })
}

pub fn sqlite_with_records(args: records::Args) -> Result<Connection> {
    let statements = [
        "CREATE TABLE record (id INTEGER PRIMARY KEY, kind INTEGER, amount INTEGER, noise INTEGER)",
        "INSERT INTO record VALUES (?, ?, ?, ?)",
    ];
    sqlite(statements, record_rows(args).map(|row| row.map(u64::cast_signed)))
}

/// SQLite counts for its pages, in which small numbers are packed. The array has no index.
pub fn memory(args: records::Args) -> Result<Value> {
    let array_bytes = size_of_val(black_box(&Vec::from_iter(record_rows(args))[..]));
    let db = sqlite_with_records(args)?;
    let number = |sql| db.query_row(sql, [], |row| row.get::<_, i64>(0)).map(|it| it as f64);
    let rows = args.rows as f64;
    ensure!(number("SELECT count(*) FROM record")? == rows, "SQLite lost a row");
    let sqlite_bytes = number("PRAGMA page_count")? * number("PRAGMA page_size")?;
    Ok(json!({
        "sqlite": { "bytes_per_row": sqlite_bytes / rows },
        "plain_array": { "bytes_per_row": array_bytes as f64 / rows },
    }))
}

/// Runs transfers for a while. Returns their rate, and the digest that the balances must then have.
fn time_transfers(
    pairs: &[(u32, u32)],
    mut transfer: impl FnMut(u32, u32) -> Result<()>,
) -> Result<(f64, u64)> {
    let (mut time, mut count, mut digest) = (Duration::ZERO, 0, 0u64);
    let deadline = Instant::now() + TIME_EACH;
    for round in pairs.chunks(ROUND_PAIRS).cycle().take_while(|_| Instant::now() < deadline) {
        process::fail_if_interrupted()?;
        let started = Instant::now();
        round.iter().try_for_each(|&(from, to)| transfer(from, to))?;
        (time, count) = (time + started.elapsed(), count + round.len());
        let terms = round.iter().flat_map(|it| [(it.0, -AMOUNT), (it.1, AMOUNT)]);
        digest = terms.map(|(id, change)| digest_term(id, change)).fold(digest, u64::wrapping_add);
    }
    Ok((count as f64 / time.as_secs_f64(), digest))
}

fn digest_of(balances: Vec<i64>) -> u64 {
    let terms = (0..).zip(balances).map(|(id, balance)| digest_term(id, balance - OPENING_BALANCE));
    terms.fold(0, u64::wrapping_add)
}

/// SQLite has prepared statements, and a transaction for each transfer.
pub fn transfer(accounts: u32, zipf: f64) -> Result<Value> {
    let pairs = draw_pairs(accounts, zipf, PAIRS, 1)?;
    let mut balances = vec![OPENING_BALANCE; accounts as usize];
    let (array_tps, digest) = time_transfers(&pairs, |from, to| {
        ensure!(balances[from as usize] >= AMOUNT, "an account ran dry");
        balances[from as usize] -= AMOUNT;
        balances[to as usize] += AMOUNT;
        Ok(())
    })?;
    ensure!(digest_of(balances) == digest, "the array's balances are wrong");

    let statements = [
        "CREATE TABLE account (id INTEGER PRIMARY KEY, balance INTEGER)",
        "INSERT INTO account VALUES (?, ?)",
    ];
    let db = sqlite(statements, (0..accounts).map(|id| (id, OPENING_BALANCE)))?;
    let (mut begin, mut commit) = (db.prepare("BEGIN")?, db.prepare("COMMIT")?);
    let mut add =
        db.prepare("UPDATE account SET balance = balance + ?2 WHERE id = ?1 AND balance >= -?2")?;
    let (sqlite_tps, digest) = time_transfers(&pairs, |from, to| {
        begin.execute([])?;
        ensure!(
            add.execute((from, -AMOUNT))? + add.execute((to, AMOUNT))? == 2,
            "a transfer failed"
        );
        Ok(commit.execute([]).map(drop)?)
    })?;
    let mut all = db.prepare("SELECT balance FROM account ORDER BY id")?;
    let balances = all.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    ensure!(digest_of(balances) == digest, "SQLite's balances are wrong");
    Ok(json!({ "sqlite": { "tps": sqlite_tps }, "plain_array": { "tps": array_tps } }))
}

/// SQLite runs one `UPDATE`. The workload has timed the array, between its own rounds.
pub fn sweep(bodies: u32, plain_array_ms: f64) -> Result<Value> {
    let statements = [
        "CREATE TABLE body (id INTEGER PRIMARY KEY, x REAL, y REAL, z REAL, u REAL, v REAL, w REAL)",
        "INSERT INTO body VALUES (?, 0, 0, 0, ?, ?, ?)",
    ];
    let row = |id| {
        let Vector { x, y, z } = velocity_of(id);
        (id, x, y, z)
    };
    let (db, mut ms) = (sqlite(statements, (0..bodies).map(row))?, Vec::new());
    for _ in 0..SWEEPS {
        let started = Instant::now();
        db.execute("UPDATE body SET x = x + u, y = y + v, z = z + w", [])?;
        ms.push(started.elapsed().as_secs_f64() * 1e3);
    }
    let moved = "SELECT count(*) FROM body WHERE x = u * ?1 AND y = v * ?1 AND z = w * ?1";
    let moved: u32 = db.query_row(moved, [SWEEPS], |row| row.get(0))?;
    ensure!(moved == bodies, "SQLite moved {moved} of {bodies} bodies");
    Ok(
        json!({ "sqlite": { "ms": median(ms.into_iter()) }, "plain_array": { "ms": plain_array_ms } }),
    )
}
