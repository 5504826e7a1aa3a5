//! Budgets stop any statement, and no statement overflows a 2 MiB stack.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use worldkeep::limits::{
    PLAYER_SQL_BYTES_MAX, SQL_CHAIN_TOKENS_MAX, SQL_EXPRESSION_DEPTH_MAX, SQL_TABLES_MAX,
};
use worldkeep::query::{Budget, Context, ErrorKind, Statement};
use worldkeep_schema::{TableDef, Type};

use crate::world::{BY_ID, World, player, query, show, table};

fn numbers() -> World {
    let mut world = World::new([table("t", &[("id", Type::U32), ("s", Type::String)], &[BY_ID])]);
    world.insert(0, (0..3000u32).map(|id| (id, "a".repeat(if id == 0 { 4 << 20 } else { 1 }))));
    world
}

#[test]
fn endless_work_stops_at_the_deadline_or_when_cancelled() {
    let world = numbers();
    for sql in [
        "SELECT count(*) FROM t a, t b, t c, t d",
        "SELECT 1 FROM t a, t b, t c, t d WHERE a.id + b.id + c.id + d.id < 0",
        "SELECT a.id FROM t a, t b, t c, t d ORDER BY d.id DESC LIMIT 1",
        "SELECT s LIKE '%' || substr(s, 2000000) || 'b' FROM t",
        "SELECT (SELECT max((SELECT max((SELECT sum(d.id) FROM t d WHERE d.id <> c.id + b.id + a.id) + c.id) FROM t c) + b.id) FROM t b) FROM t a",
    ] {
        let mut context = world.context();
        let statement = Statement::prepare(sql, &context).unwrap();
        context.budget.deadline = Some(Instant::now() + Duration::from_millis(30));
        assert_eq!(statement.query(&context, &[]).unwrap_err().kind(), ErrorKind::Timeout, "{sql}");
        context.budget =
            Budget { cancel: Some(Arc::new(AtomicBool::new(true))), ..Budget::default() };
        assert_eq!(
            statement.query(&context, &[]).unwrap_err().kind(),
            ErrorKind::Cancelled,
            "{sql}"
        );
        assert_eq!(Statement::prepare(sql, &context).unwrap_err().kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn memory_and_results_are_bounded() {
    let world = numbers();
    let mut context = world.context();
    context.budget = Budget {
        memory_bytes: 50_000,
        result_rows: 100,
        result_bytes: 10_000,
        ..Budget::default()
    };
    crate::world::check(
        &context,
        "SELECT id FROM t ORDER BY -id => !of memory
        SELECT count(*) FROM t GROUP BY id => !of memory
        SELECT count(DISTINCT id) FROM t => !of memory
        SELECT count(*) FROM (SELECT DISTINCT id FROM t) d => !of memory
        SELECT count(*) FROM t a JOIN t b ON a.id + 1 = b.id + 2 => !of memory
        SELECT 1 IN (SELECT id FROM t) => !of memory
        INSERT INTO t SELECT id, '' FROM t => !of memory
        SELECT id FROM t => !100 rows
        SELECT id, id, id, id FROM t => !past the limit of 9.8 KiB
        SELECT id FROM t ORDER BY -id LIMIT 1 => 2999
        SELECT sum((SELECT count(DISTINCT b.id) FROM t b WHERE b.id < 50 AND b.id <> a.id)) FROM t a WHERE id < 100 => 4950",
    );
    world.check(
        "SELECT length(replace(s, 'a', s)) FROM t => !a text is past the limit
        SELECT length(s || s || s || s || s) FROM t => !a text is past the limit",
    );
}

fn on_small_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(2 << 20)
            .spawn_scoped(scope, work)
            .unwrap()
            .join()
            .unwrap()
    });
}

fn nest(open: &str, middle: &str, close: &str, levels: usize) -> String {
    format!("{}{middle}{}", open.repeat(levels), close.repeat(levels))
}

#[test]
fn every_kind_of_nesting_is_run_or_refused() {
    let mut world = World::new([table("t", &[("id", Type::U32), ("s", Type::String)], &[BY_ID])]);
    world.write("INSERT INTO t VALUES (1, 'a')");
    let shapes = [
        ("SELECT @", "(", "1", ")"),
        ("SELECT @", "- ", "1", ""),
        ("SELECT @", "NOT ", "true", ""),
        ("SELECT @", "abs(", "1", ")"),
        ("SELECT @", "CAST(", "1", " AS int)"),
        ("SELECT @", "CASE WHEN true THEN ", "1", " END"),
        ("SELECT @", "position(", "1", ")"),
        ("SELECT @", "INTERVAL ", "'1s'", ""),
        ("SELECT @", "(SELECT ", "1", ")"),
        ("SELECT @", "1 IN (SELECT 1 WHERE ", "true", ")"),
        ("SELECT @", "(", "true", " BETWEEN false AND true)"),
        ("@", "(", "SELECT 1", ")"),
        ("@", "SELECT * FROM (", "SELECT 1", ") s"),
        ("SELECT 1 FROM @", "(", "t", ")"),
        ("SELECT 1 FROM @", "t JOIN ", "t", " ON true"),
        ("@", "", "SELECT 1, 1", " UNION SELECT 1, 1"),
        ("SELECT @ FROM t", "", "id", " + 1"),
        ("SELECT abs(@) FROM t", "", "id", " + 1"),
        ("SELECT id FROM t WHERE (@) IN (1) ORDER BY 1", "", "id", " + 1"),
        ("SELECT (@).a[1] FROM t", "", "id", " + 1"),
        ("SELECT @ FROM t syntax error", "", "id", " + 1"),
        ("SELECT @ FROM t", "", "id", " !"),
        ("SELECT @ FROM t", "", "id", " NOTNULL"),
        ("SELECT @ FROM t", "", "id", "::int"),
        ("SELECT @ FROM t", "", "id", "::map<int, int>"),
        ("SELECT @ FROM t", "", "id", "[1]"),
        ("SELECT 1::@", "", "int", "[]"),
        ("SELECT 1::@", "array<", "int", "> "),
        ("UPDATE t SET s = @ WHERE id = 1", "", "s", " || s"),
    ];
    on_small_stack(|| {
        for (frame, open, middle, close) in shapes {
            let near_limits = [
                SQL_EXPRESSION_DEPTH_MAX - 3,
                SQL_CHAIN_TOKENS_MAX / 2 - 10,
                SQL_CHAIN_TOKENS_MAX - 10,
            ];
            for levels in (1..42).chain(near_limits) {
                let _ = query(
                    &world.context(),
                    &frame.replace('@', &nest(open, middle, close, levels)),
                );
            }
            let error = world.error(&frame.replace('@', &nest(open, middle, close, 30_000)));
            assert!(
                matches!(error.kind(), ErrorKind::Limit | ErrorKind::Syntax),
                "{open}{middle}{close}: {error}"
            );
        }
    });
}

#[test]
fn the_largest_statement_under_the_largest_rule_fits_the_stack() {
    let joins = |count: usize| {
        (1..count)
            .map(|at| format!(" JOIN t t{at} ON t{at}.id = t{}.id", at - 1))
            .collect::<String>()
    };
    let deep = |levels| {
        nest(
            "(SELECT ",
            &format!("t31.id{}", " + 0".repeat(SQL_EXPRESSION_DEPTH_MAX - 25)),
            ")",
            levels,
        )
    };
    let sql = format!("SELECT t0.* FROM t t0{} WHERE {} = 1", joins(SQL_TABLES_MAX), deep(17));
    let def =
        TableDef { row_rules: vec![sql.clone()], ..table("t", &[("id", Type::U32)], &[BY_ID]) };
    let mut world = World::new([def]);
    world.insert(0, [1u32]);
    on_small_stack(|| {
        let context = Context::new(world.version(), player(1));
        assert_eq!(show(&context, &sql), "1");
        let innermost =
            format!("(SELECT id FROM t){}", " + 0".repeat(SQL_EXPRESSION_DEPTH_MAX - 25));
        assert_eq!(
            show(&context, &format!("SELECT {}", nest("(SELECT ", &innermost, ")", 17))),
            "1"
        );
    });
    assert!(
        world
            .error(&format!("SELECT 1 FROM t t0{}", joins(SQL_TABLES_MAX + 1)))
            .message()
            .contains("tables")
    );
}

#[test]
fn long_flat_statements_run_and_oversized_ones_are_refused() {
    let world = numbers();
    let listed = |count, item: fn(usize) -> String, joiner| {
        (0..count).map(item).collect::<Vec<_>>().join(joiner)
    };
    assert_eq!(
        world.show(&format!(
            "SELECT count(*) FROM t WHERE {}",
            listed(1000, |n| format!("id = {n}"), " OR ")
        )),
        "1000"
    );
    let long =
        format!("SELECT count(*) FROM t WHERE id IN ({})", listed(20_000, |n| n.to_string(), ","));
    assert_eq!(world.show(&long), "3000");
    let error = query(&Context::new(world.version(), player(1)), &long).unwrap_err();
    assert!(error.message().contains(&PLAYER_SQL_BYTES_MAX.to_string()), "{error}");
    assert!(
        world
            .error(&format!("SELECT {} FROM t", listed(3000, |_| "*".into(), ",")))
            .message()
            .contains("columns")
    );
}
