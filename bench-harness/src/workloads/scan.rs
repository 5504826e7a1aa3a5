//! SQL over 10,000,000 rows, beside in-memory SQLite with the same rows. Both use one thread. Ours is
//! timed as a whole request over HTTP, and SQLite in process.

use std::time::Instant;

use anyhow::Result;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::records::{self, Args, WORLD};
use super::{baselines, median};
use crate::report::Report;
use crate::{Options, process};

/// A name, a query whose values are all integers, and how often each side runs it.
const QUERIES: [(&str, &str, usize); 3] = [
    ("filter_sum", "SELECT sum(amount) FROM record WHERE kind < 500", 5),
    ("computed_filter", "SELECT count(*) FROM record WHERE kind + amount < 400000", 1),
    ("group_by", "SELECT kind, sum(amount) FROM record GROUP BY kind ORDER BY kind", 1),
];

fn ask_sqlite(db: &Connection, text: &str) -> Result<Value> {
    let mut query = db.prepare(text)?;
    let columns = query.column_count();
    let rows = query.query_map([], |row| (0..columns).map(|at| row.get(at)).collect())?;
    Ok(json!(rows.collect::<Result<Vec<Vec<i64>>, _>>()?))
}

fn timed(samples: &mut Vec<f64>, ask: impl FnOnce() -> Result<Value>) -> Result<Value> {
    process::fail_if_interrupted()?;
    let started = Instant::now();
    ask().inspect(|_| samples.push(started.elapsed().as_secs_f64() * 1e3))
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let server = records::start(options, &[])?;
    args.fill(&server)?;
    let (db, mut report) = (baselines::sqlite_with_records(*args)?, Report::default());
    let route = format!("/v1/worlds/{WORLD}/sql");
    for (name, text, rounds) in QUERIES {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            let got = timed(&mut ours, || {
                Ok(server.request("POST", &route, text.as_bytes())?["rows"].take())
            })?;
            let expected = timed(&mut theirs, || ask_sqlite(&db, text))?;
            report.check(got == expected, format!("`{text}` does not give what SQLite does"));
        }
        let [ms, sqlite_ms] = [ours, theirs].map(|samples| median(samples.into_iter()));
        report
            .set(name, json!({ "ms": ms, "sqlite_ms": sqlite_ms, "times_sqlite": sqlite_ms / ms }));
    }
    report.set("rows", args.rows);
    report.set("sqlite_version", rusqlite::version());
    Ok(report)
}
