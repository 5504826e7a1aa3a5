//! What expressions give, where SQLite is no guide.

use serde_json::json;

use crate::world::{heroes, query};

#[test]
fn integers_are_exact_or_an_error() {
    heroes().check(
        "SELECT gold - 1, gold / -3 FROM hero WHERE id = 1 => 340282366920938463463374607431768211454, -113427455640312821154458202477256070485
        SELECT gold + 1 FROM hero => !overflow
        SELECT sum(gold) FROM hero => !overflow
        SELECT -170141183460469231731687303715884105728 => -170141183460469231731687303715884105728
        SELECT -170141183460469231731687303715884105728 - 1 => !overflow
        SELECT 340282366920938463463374607431768211456 => !too large
        SELECT 7 / 2, -7 / 2, -7 % 2, 7 / 2.0, mod(7, 4), 1_000 => 3, -3, -1, 3.5, 3, 1000
        SELECT id / (id - 2) FROM hero => !division by zero
        SELECT 1.0 % 0 => !division by zero
        SELECT 1e308 * 10 => !overflow
        SELECT CASE WHEN id = 0 THEN 1 / 0 ELSE id END FROM hero => 1; 2; 3
        SELECT 9007199254740993 > 9007199254740992.0, 9007199254740992 = 9007199254740992.0 => true, true
        SELECT gold < 3.402823669209385e38, gold > 3.4e38 FROM hero WHERE id = 1 => true, true
        SELECT 2.5::int, 3.5::int, ' 12 '::u8, true::int, CAST(1 AS text) || 'a', 'inf'::f32 => 2, 4, 12, 1, 1a, inf
        SELECT 256::u8 => !256 does not fit u8
        SELECT name::int FROM hero => !'Ann' is not a valid i32",
    );
}

#[test]
fn functions_compute_what_the_manual_says() {
    heroes().check(
        r"SELECT abs(-3), abs(-2.5), sign(-9), round(2.5), round(1.256, 2), round(1250, -2) => 3, 2.5, -1, 3, 1.26, 1300
        SELECT floor(-1.5), ceil(1.2), trunc(-1.7), sqrt(16), power(2, 10), ln(1), exp(0) => -2, 2, -1, 4, 1024, 0, 1
        SELECT sqrt(-1) => !sqrt of -1
        SELECT upper(name), lower(name), length(name), substr(name, 2), substr(name, 0, 2) FROM hero WHERE id = 2 => BÓB, bób, 3, ób, B
        SELECT substring('hello' FROM 2 FOR 3), position('l' IN 'hello'), replace('aba', 'a', 'xy') => ell, 3, xybxy
        SELECT trim('  a '), trim(LEADING 'x' FROM 'xax'), rtrim('xax', 'x'), concat(1, NULL, 'b'), 'a' || NULL => a, ax, xa, 1b, NULL
        SELECT coalesce(NULL, 2, 1 / 0), nullif(1, 1), greatest(1, NULL, 2.5), least('b', 'a') => 2, NULL, 2.5, a
        SELECT id FROM hero WHERE name ILIKE 'BÓ_' OR name LIKE '%\%%' => 2; 3
        SELECT 'a_' LIKE 'a!_' ESCAPE '!', 'ab' LIKE 'a!_' ESCAPE '!', 'A' LIKE 'a' => true, false, false
        SELECT NULL IS NOT DISTINCT FROM NULL, 1 IS DISTINCT FROM NULL, NULL IS NOT TRUE => true, true, true
        SELECT count(*) FILTER (WHERE id > 1), min(name), max(rank), avg(id) FROM hero => 2, Ann, Duke, 2
        SELECT name, pos.x FROM hero GROUP BY id ORDER BY id DESC FETCH FIRST 1 ROW ONLY => c%t, -1
        SELECT home.x FROM hero ORDER BY 1 => 5; 7; NULL
        SELECT home.x FROM hero ORDER BY 1 DESC => NULL; 7; 5
        SELECT * FROM position JOIN (SELECT id AS x, name FROM hero) h USING (x) => 2, Bób",
    );
}

#[test]
fn nested_values_can_be_reached_and_compared() {
    heroes().check(
        r#"SELECT h.pos.x, pos.y, home.x, home IS NULL FROM hero h WHERE id < 3 => 0.1, 2, NULL, true; 3, 4, 5, false
        SELECT id FROM hero WHERE pos.x = 0.1 => 1
        SELECT id FROM hero WHERE pos.x IN (0.1, -1) AND pos.x BETWEEN -1 AND 0.1 ORDER BY id => 1; 3
        SELECT id FROM hero WHERE pos = '[3, 4]' => 2
        SELECT id FROM hero WHERE weapon = 'Bow' OR weapon IN ('Fist') => 1; 2
        SELECT id FROM hero WHERE weapon = '{"Spell": ["zap"]}' => 3
        SELECT weapon.damage, weapon.Sword.damage, weapon.bow.range, weapon.0, variant(weapon) FROM hero WHERE id > 1 => 3, NULL, 9.5, NULL, Bow; NULL, NULL, NULL, zap, Spell
        SELECT rank FROM hero WHERE rank >= 'Knight' ORDER BY rank LIMIT 5 => Knight; Duke
        SELECT id FROM hero WHERE rank LIKE 'K%' OR 'Duke' IN (SELECT rank FROM hero h WHERE h.id = hero.id) => 1; 3
        SELECT length(path), path[1].x, hero.path[2], path[0] FROM hero WHERE id < 3 => 0, NULL, NULL, NULL; 2, 1, {"x":3.0,"y":4.0}, NULL
        SELECT id FROM hero WHERE badge = 'c0ff' AND owner = '02020202020202020202020202020202' => 2
        SELECT id FROM hero WHERE weapon = 'Swrod' => !did you mean `Sword`?"#,
    );
}

#[test]
fn time_follows_the_utc_calendar() {
    heroes().check(
        "SELECT id FROM hero WHERE seen > '2030-01-31T13:34:56+01:00' AND seen < '2030-02-02' => 1; 2
        SELECT date_trunc('hour', seen), date_trunc('week', seen), date_trunc('quarter', seen) FROM hero WHERE id = 3 => 2030-05-05T23:00:00Z, 2030-04-29T00:00:00Z, 2030-04-01T00:00:00Z
        SELECT extract(year FROM seen), extract(dow FROM seen), extract(second FROM seen), date_part('minute', seen) FROM hero WHERE id = 1 => 2030, 4, 56.5, 34
        SELECT seen + INTERVAL '1 day 2 hours', seen - '30m', seen - TIMESTAMP '2030-01-31' FROM hero WHERE id = 2 => 2030-02-02T02:00:00Z, 2030-01-31T23:30:00Z, 24h
        SELECT extract(epoch FROM INTERVAL '2' MINUTE * 1.5), to_timestamp(1.5), -INTERVAL '1s' < '0s' => 180, 1970-01-01T00:00:01.5Z, true
        SELECT date_trunc('day', TIMESTAMP '1969-12-31T23:00:00Z'), now() = current_timestamp => 1969-12-31T00:00:00Z, true
        SELECT INTERVAL '1 month' => !in weeks or less
        SELECT seen + seen FROM hero => !cannot add timestamp and timestamp",
    );
}

#[test]
fn reserved_words_and_any_case_serve_as_names() {
    heroes().check(
        r#"SELECT from, to, time, user, floor, interval + 1, value, top, level FROM user WHERE from = 1 ORDER BY from => 1, 2, 3, 4, 5, 7, 7, 8, 9
        SELECT top, user.from, "from", sum(from) FROM USER GROUP BY top, from => 8, 1, 1, 1
        SELECT DISTINCT from FROM user WHERE to>from AND time=-from*-3 => 1
        SELECT Position.X FROM public.position WHERE position.x<0 => -1
        SELECT "level" FROM user => !did you mean `Level`?"#,
    );
}

#[test]
fn results_are_named_typed_and_given_as_json() {
    let world = heroes();
    let sql =
        "SELECT ID, pos.x, home, weapon, gold, seen, badge AS b, id + 1 FROM hero WHERE id = 2";
    let rows = query(&world.context(), sql).unwrap();
    let kinds: Vec<_> = rows.columns.iter().map(|column| column.kind.to_string()).collect();
    assert_eq!(kinds, ["u32", "f32", "Point", "Weapon", "u128", "timestamp", "bytes", "i64"]);
    let expected = json!({
        "columns": ["id", "x", "home", "weapon", "gold", "seen", "b", "?column?"],
        "rows": [[2, 3.0, {"x": 5.0, "y": 6.0}, {"Bow": {"range": 9.5, "damage": 3}}, "10", 1896134400000000i64, "c0ff", 3]],
    });
    assert_eq!(rows.to_json(), expected);
    let totals = query(
        &world.context(),
        "SELECT count(*), sum(id), sum(id) * 10000000000000000000, min(abs(pos.x)) FROM hero",
    );
    assert_eq!(totals.unwrap().to_json()["rows"], json!([[3, 6, "60000000000000000000", 0.1]]));
}
