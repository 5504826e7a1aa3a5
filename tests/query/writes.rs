//! INSERT, UPDATE and DELETE as plain changes.

use worldkeep::query::{RowUpdate, Statement, Value};
use worldkeep_schema::Data;

use crate::world::heroes;

#[test]
fn an_insert_fills_in_defaults_and_leaves_counting_to_the_transaction() {
    let mut world = heroes();
    world.write("INSERT INTO hero (name, pos.y, pos.x, weapon, rank, path, owner, seen) VALUES ('Dee', 2, 1, 'Fist', 'Duke', '[]', :sender, 5)");
    world.check("SELECT id, pos.x, home, gold, seen FROM hero WHERE name = 'Dee' => 4, 1, NULL, 7, 1970-01-01T00:00:00.000005Z");

    let statement =
        Statement::prepare("INSERT INTO position VALUES (?), (? + 1)", &world.context()).unwrap();
    let changes = statement.changes(&world.context(), &["-3".into(), Value::Int(4)]).unwrap();
    assert_eq!(changes.inserted, [(-3i8).to_bytes(), 5i8.to_bytes()]);
    assert!(statement.changes(&world.context(), &[Value::Int(128), Value::Int(0)]).is_err());
    assert!(statement.query(&world.context(), &[Value::Int(1), Value::Int(0)]).is_err());
}

#[test]
fn an_update_gives_only_the_leaves_that_change() {
    let mut world = heroes();
    let changes =
        world.changes("UPDATE hero SET pos = '[3, 9]', name = name WHERE id = 2").unwrap();
    assert_eq!(changes.updated, [RowUpdate { slot: 2, leaves: vec![(3, 9f32.to_bytes())] }]);
    world.write("UPDATE hero h SET pos.x = h.pos.y, pos.y = pos.x, home.x = 0.1, home.y = home.x, weapon.damage = 40, gold = DEFAULT WHERE id = 2");
    world.check("SELECT pos.x, pos.y, home.x, home.y, weapon.range, weapon.damage, gold FROM hero WHERE id = 2 => 4, 3, 0.1, 5, 9.5, 40, 7");
    assert_eq!(world.changes("DELETE FROM hero WHERE home IS NOT NULL").unwrap().removed, [2, 3]);
}

#[test]
fn a_value_that_does_not_fit_its_column_is_refused() {
    heroes().check(
        r#"INSERT INTO position VALUES (1), (128) => !`x`: 128 does not fit i8 (line 1, column 35)
        INSERT INTO position VALUES (1.5) => !1.5 does not fit i8
        INSERT INTO position VALUES (NULL) => !i8 cannot be NULL
        INSERT INTO position VALUES (1, 2) => !1 columns to fill, but 2 values
        INSERT INTO position VALUES (DEFAULT) => !`x` has no default
        INSERT INTO position SELECT name FROM hero => !`x` is i8, but the value is string
        INSERT INTO position SELECT gold FROM hero => !does not fit i8
        INSERT INTO hero (name, pos.x) VALUES ('a', 1) => !`pos.y` has no default
        INSERT INTO hero (nam) VALUES ('a') => !did you mean `name`?
        UPDATE hero SET pos = '{"x": 1}' => !expected 2 values
        UPDATE hero SET rank = 'King' => !one of Squire, Knight, Duke
        UPDATE hero SET pos = home, pos.x = 1 => !given twice
        UPDATE hero SET home.x = 1 => !a field of NULL cannot be set
        UPDATE hero SET weapon.damage = 1 => !this variant has no `damage`
        UPDATE hero SET pos.x = 1e300 => !does not fit f32
        UPDATE hero SET id = id + 1 => !primary key
        UPDATE hero SET gold = gold - 8 => !`gold`: -1 does not fit u128"#,
    );
}
