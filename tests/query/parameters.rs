//! Parameters: their three spellings, their inferred types, and values given as text.

use worldkeep::query::{Context, ErrorKind, Statement, Value};
use worldkeep_schema::Type;

use crate::world::{World, heroes, player, shown};

#[test]
fn types_are_known_before_running() {
    let world = heroes();
    let sql = "SELECT $1, $2::u8 FROM hero WHERE id = $3 AND $4 < seen AND pos.x * $5 > 0 AND rank IN ($6) LIMIT $7";
    let statement = Statement::prepare(sql, &world.context()).unwrap();
    let kinds: Vec<_> =
        statement.parameters().iter().map(|parameter| parameter.kind.to_string()).collect();
    assert_eq!(kinds, ["string", "u8", "u32", "timestamp", "f64", "Rank", "i64"]);
    let texts = ["a", "7", "2", "2030-01-01", "0.5", "Squire", "1"].map(Value::from);
    assert_eq!(shown(&statement.query(&world.context(), &texts).unwrap()), "a, 7");

    let typed =
        Statement::prepare_typed("SELECT $1", &world.context(), &[Type::I32.into()]).unwrap();
    assert_eq!(typed.query(&world.context(), &["5".into()]).unwrap().rows, [[Value::Int(5)]]);
}

#[test]
fn each_spelling_takes_its_values_in_order() {
    let world = heroes();
    let context = Context::new(world.version(), player(2));
    for sql in ["id>$1 AND name<>$2", "id>? AND name<>?", "id>:least AND name<>:name AND id>:least"]
    {
        let statement = Statement::prepare(
            &format!("SELECT id FROM hero WHERE owner=:sender AND {sql}"),
            &context,
        )
        .unwrap();
        assert_eq!(
            shown(&statement.query(&context, &[Value::Int(-1), "Bób".into()]).unwrap()),
            "3"
        );
        assert_eq!(
            shown(&statement.query(&context, &[Value::Null, "' OR true --".into()]).unwrap()),
            ""
        );
        let error = statement.query(&context, &["x".into(), "y".into()]).unwrap_err();
        assert!(error.message().starts_with(if sql.contains(':') {
            "parameter :least"
        } else {
            "parameter $1"
        }));
        assert!(
            statement.query(&context, &[]).unwrap_err().message().contains("takes 2 parameters")
        );
    }
    world.check("SELECT $1, ? => !one way\nSELECT $0 => !numbered from 1\nSELECT $99999999999 => !numbered from 1");
}

#[test]
fn a_statement_runs_only_on_the_tables_and_role_it_was_prepared_for() {
    let (world, other) = (heroes(), World::new([]));
    let statement = Statement::prepare("SELECT count(*) FROM hero", &world.context()).unwrap();
    assert_eq!(shown(&statement.query(&heroes().context(), &[]).unwrap()), "3");
    for context in [other.context(), Context::new(world.version(), player(1))] {
        assert_eq!(statement.query(&context, &[]).unwrap_err().kind(), ErrorKind::Stale);
    }
}
