//! Seeded random queries and writes agree with SQLite.

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use worldkeep::query::Value;

use crate::generator::{Generator, TABLES};
use crate::world::{World, query};

fn twins(generator: &mut Generator) -> (World, Connection) {
    let mut world = World::new((0..TABLES).map(|at| generator.table(at)).collect::<Vec<_>>());
    let sqlite = Connection::open_in_memory().unwrap();
    sqlite.execute_batch("PRAGMA case_sensitive_like = true").unwrap();
    for at in 0..TABLES {
        let create = format!(
            "CREATE TABLE t{at} (id INTEGER, a INTEGER, b INTEGER, f REAL, s TEXT, u INTEGER)"
        );
        sqlite.execute(&create, []).unwrap();
        let ids: Vec<_> =
            (0..generator.rng.u32(..30)).filter(|_| generator.rng.u8(..5) > 0).collect();
        let rows: Vec<_> = ids.into_iter().map(|id| generator.row(id)).collect();
        if !rows.is_empty() {
            let insert = format!("INSERT INTO t{at} VALUES {}", rows.join(", "));
            assert_eq!(world.write(&insert), sqlite.execute(&insert, []).unwrap());
        }
    }
    (world, sqlite)
}

/// Returns the number of rows.
#[track_caller]
fn assert_agree(
    world: &World,
    sqlite: &Connection,
    sql: &str,
    is_ordered: bool,
    seed: u64,
) -> usize {
    let float = |number: f64| format!("{:.9}f", number + 0.0);
    let ours =
        query(&world.context(), sql).unwrap_or_else(|error| panic!("seed {seed}: {sql}\n{error}"));
    let show = |value: &Value| match value {
        Value::F32(number) => float((*number).into()),
        Value::F64(number) => float(*number),
        other => other.to_string(),
    };
    let mut ours: Vec<Vec<_>> =
        ours.rows.iter().map(|row| row.iter().map(show).collect()).collect();
    let mut statement = sqlite.prepare(sql).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let width = statement.column_count();
    let theirs = statement.query_map([], |row| {
        let show = |at| match row.get_ref_unwrap(at) {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => float(number),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
            _ => "NULL".into(),
        };
        Ok((0..width).map(show).collect())
    });
    let mut theirs: Vec<Vec<_>> = theirs.unwrap().map(Result::unwrap).collect();
    if !is_ordered {
        ours.sort();
        theirs.sort();
    }
    assert_eq!(ours, theirs, "seed {seed}: {sql}\n{}", world.show(&format!("EXPLAIN {sql}")));
    ours.len()
}

#[test]
fn random_queries_agree_with_sqlite() {
    let (mut with_rows, mut routes) = (0, String::new());
    for seed in 0..200 {
        let mut generator = Generator::new(seed);
        let (world, sqlite) = twins(&mut generator);
        for _ in 0..60 {
            let (sql, is_ordered) = generator.query();
            with_rows += assert_agree(&world, &sqlite, &sql, is_ordered, seed).min(1);
            routes += &world.show(&format!("EXPLAIN {sql}"));
        }
    }
    assert!(with_rows > 5000, "only {with_rows} queries gave rows");
    for route in [
        "left join: hash",
        "join: look up",
        "in order",
        "gather",
        "aggregate column-wise",
        "for each row",
    ] {
        assert!(routes.matches(route).count() > 20, "few queries took the route `{route}`");
    }
}

#[test]
fn random_writes_agree_with_sqlite() {
    for seed in 0..150 {
        let mut generator = Generator::new(seed);
        let (mut world, sqlite) = twins(&mut generator);
        for round in 1..6 {
            let condition = generator.alone("t0", |generator| generator.condition(1));
            let sql = match generator.rng.u8(..4) {
                0 => format!("DELETE FROM t0 WHERE {condition}"),
                1 => format!(
                    "INSERT INTO t1 (u, id, a, f) SELECT u + {round}000, id + {round}00, a, f * 2 FROM t0 WHERE {condition}"
                ),
                _ => {
                    // SQLite would show a subquery the rows that it has already updated.
                    let [b, test] = [Generator::integer, Generator::condition]
                        .map(|make| generator.alone("t0", |g| make(g, 0)));
                    format!("UPDATE t0 SET b = {b}, a = -a, s = s || 'a' WHERE {test}")
                }
            };
            assert_eq!(world.write(&sql), sqlite.execute(&sql, []).unwrap(), "seed {seed}: {sql}");
            for table in ["t0", "t1"] {
                assert_agree(&world, &sqlite, &format!("SELECT * FROM {table}"), false, seed);
            }
        }
    }
}
