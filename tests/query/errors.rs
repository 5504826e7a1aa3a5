//! What is refused, and how the refusal reads.

use worldkeep::query::{ErrorKind, is_complete, split};

use crate::world::heroes;

#[test]
fn an_error_points_at_its_place_and_offers_the_near_name() {
    let sql = "SELECT id,\n\t'é', nmae\nFROM hero";
    let expected = "there is no column `nmae`; did you mean `name`? (line 2, column 7)\n   'é', nmae\n        ^";
    assert_eq!(heroes().error(sql).render(sql), expected);
    heroes().check(
        "SELECT * FROM heor => !no table `heor`; did you mean `hero`? (line 1, column 15)
        SELECT h.pos.z FROM hero h => !Point: there is no field `z`
        SELECT cuont(*) FROM hero => !did you mean `count`? (line 1, column 8)
        SELECT id FROM hero a, hero b => !`id` is ambiguous
        SELECT 1 FROM hero, hero => !in FROM twice
        SELECT name, count(*) FROM hero => !`name` must be in GROUP BY or inside an aggregate (line 1, column 8)
        SELECT 1 FROM hero WHERE sum(id) > 1 => !cannot be in WHERE (line 1, column 26)
        SELECT max(sum(id)) FROM hero => !another aggregate
        SELECT count(*) AS n FROM hero GROUP BY n => !cannot be in GROUP BY
        SELECT 1 FROM hero WHERE name = id => !string and u32 do not go together
        SELECT 1 FROM hero WHERE id => !expected bool, found u32 (line 1, column 26)
        SELECT 1 FROM hero WHERE owner = 'ab' => !32 hexadecimal digits
        SELECT id FROM hero ORDER BY 2 => !no column 2
        SELECT DISTINCT id FROM hero ORDER BY name => !with DISTINCT
        SELECT (SELECT id FROM hero) => !more than one row
        SELECT 1 IN (SELECT id, name FROM hero) => !one column, not 2
        SELECT lower() => !takes 1 argument, not 0
        SELECT 1 LIMIT -1 => !negative
        SELECT 1 FROM hero WHERE => !found the end (line 1, column 25)
        SELECT 'a => !(line 1, column 8)
        SELECT 1; SELECT 2 => !one statement at a time
        SELECT 1O0 => !runs into a name
        SELCT 1 => !found SELCT",
    );
}

#[test]
fn unsupported_sql_is_refused_by_name() {
    let world = heroes();
    for (sql, name) in [
        ("SELECT 1 UNION SELECT 2", "UNION"),
        ("WITH a AS (SELECT 1) SELECT * FROM a", "WITH"),
        ("SELECT DISTINCT ON (id) id FROM hero", "DISTINCT ON"),
        ("SELECT sum(id) OVER () FROM hero", "OVER"),
        ("SELECT * FROM hero FOR UPDATE", "FOR UPDATE"),
        ("SELECT * INTO copy FROM hero", "INTO"),
        ("SELECT * FROM hero TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT 1 FROM hero RIGHT JOIN user ON true", "RIGHT JOIN"),
        ("SELECT 1 FROM hero FULL JOIN user ON true", "FULL OUTER JOIN"),
        ("SELECT 1 FROM hero NATURAL JOIN user", "NATURAL"),
        ("SELECT 1 FROM hero, LATERAL (SELECT id) l", "LATERAL"),
        ("SELECT 1 FROM hero GROUP BY ROLLUP (id)", "ROLLUP"),
        ("SELECT max(id ORDER BY name) FROM hero", "ORDER BY"),
        ("SELECT id FROM hero ORDER BY id FETCH FIRST 1 ROW WITH TIES", "WITH TIES"),
        ("SELECT 'a' SIMILAR TO 'b'", "SIMILAR TO"),
        ("SELECT 'a' COLLATE c", "COLLATE"),
        ("SELECT 1 = ANY (SELECT 1)", "ANY"),
        ("SELECT 1 & 2", "operator &"),
        ("SELECT 1::numeric", "NUMERIC"),
        ("SELECT 'abc'::varchar(2)", "length"),
        ("EXPLAIN ANALYZE SELECT 1", "EXPLAIN ANALYZE"),
        ("DROP TABLE hero", "DROP"),
        ("BEGIN", "BEGIN"),
        ("INSERT INTO position VALUES (1) ON CONFLICT DO NOTHING", "ON CONFLICT"),
        ("DELETE FROM position RETURNING x", "RETURNING"),
        ("DELETE FROM position LIMIT 1", "LIMIT"),
        ("UPDATE position SET x = 1 FROM hero", "FROM"),
    ] {
        let error = world.error(sql);
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains(name),
            "{sql}: {error}"
        );
        assert!(error.place().is_some(), "{sql}: {error}");
    }
}

#[test]
fn an_error_carries_no_control_character() {
    let sql = "SELECT \"\u{1b}[2J\" FROM hero";
    assert!(!heroes().error(sql).render(sql).contains('\u{1b}'));
}

#[test]
fn damaged_statements_never_panic() {
    let world = heroes();
    let whole = [
        "SELECT h . name , path [ 1 ] . x , count ( DISTINCT rank ) , CASE weapon WHEN 'Bow' THEN 1.5 ELSE - gold END FROM hero h LEFT JOIN position p ON x = id GROUP BY id HAVING sum ( x ) > 0 ORDER BY 1 DESC LIMIT 2",
        "SELECT round ( id , - 40 ) , substr ( name , gold , 2 ) , seen - INTERVAL '1h' * id , abs ( NULL ) , badge :: text || owner , nullif ( pos , home ) FROM hero WHERE rank IN ( SELECT rank FROM hero ) AND seen BETWEEN 0 AND now ( )",
        "UPDATE hero SET home . x = id , name = rank , badge = DEFAULT WHERE EXISTS ( SELECT * FROM user WHERE from < id )",
        "INSERT INTO position ( x ) SELECT length ( path ) FROM ( SELECT * FROM hero ) s",
    ]
    .map(|sql| sql.split(' ').collect::<Vec<_>>());
    let (words, context) = (whole.concat(), world.context());
    for seed in 0..30_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut sql = whole[rng.usize(..whole.len())].clone();
        for _ in 0..rng.u8(1..3) {
            let (at, word) = (rng.usize(..sql.len()), words[rng.usize(..words.len())]);
            match rng.u8(..4) {
                0 => drop(sql.remove(at)),
                1 => sql.insert(at, word),
                _ => sql[at] = word,
            }
        }
        let sql = sql.join(" ");
        let run = || match worldkeep::query::Statement::prepare(&sql, &context) {
            Ok(statement) if statement.is_write() => statement.changes(&context, &[]).err(),
            Ok(statement) => statement.query(&context, &[]).map(|rows| rows.to_json()).err(),
            Err(error) => Some(error),
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            run().inspect(|error| drop(error.render(&sql)))
        }));
        assert!(
            outcome.is_ok_and(|error| error.is_none_or(|error| error.kind() != ErrorKind::Source)),
            "seed {seed}: {sql}"
        );
    }
}

#[test]
fn a_script_splits_at_its_own_semicolons() {
    let script = "SELECT 'é;';; -- one; two\nSELECT \"a;\" /* ; */;\n-- the end";
    assert_eq!(split(script), ["SELECT 'é;'", "-- one; two\nSELECT \"a;\" /* ; */"]);
    assert_eq!(split("SELECT 1; SELECT 'a; b"), ["SELECT 1", "SELECT 'a; b"]);
    assert!(is_complete(script) && !is_complete("SELECT 1; SELECT 2") && !is_complete("SELECT ';"));
}
