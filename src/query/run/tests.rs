//! The parts of a run that only the engine itself can reach.

use worldkeep_schema::{ColumnDef, Data, Identity, Schema, TableDef, TableId, Type};

use super::{Run, Stop};
use crate::query::bind::visible_rows;
use crate::query::{Context, ErrorKind, Statement, Value, Viewer};
use crate::store::Version;

const TABLE: TableId = TableId(0);
const PLAYER: Viewer = Viewer { identity: Identity([1; 16]), sees_all: false };

fn version(numbers: &[i32]) -> Version {
    let (columns, row_rules) = (vec![ColumnDef::new("n", Type::I32)], vec!["n <> 3".into()]);
    let def =
        TableDef { name: "t".into(), public: true, columns, row_rules, ..TableDef::default() };
    let mut version = Version::new(Schema { tables: vec![def], reducers: Vec::new() }).unwrap();
    for number in numbers {
        let (table, bytes) = (version.at_mut(TABLE), number.to_bytes());
        table.insert(table.slot_for(&[&bytes]), &[&bytes]);
    }
    version
}

#[test]
fn a_run_stops_when_its_fuel_is_spent_and_goes_on_with_more() {
    let version = version(&(0..100).collect::<Vec<_>>());
    let context = Context::new(&version, PLAYER);
    let statement = Statement::prepare("SELECT n FROM t", &context).unwrap();
    let (mut run, select) = (Run::new(&context, &[], &[]), statement.select().unwrap());
    let mut count = |fuel| {
        let mut rows = 0;
        run.refuel(fuel);
        let flow = run.select(select, &mut |_, _| {
            rows += 1;
            Ok(())
        });
        Stop::finish(flow).map(|()| rows).map_err(|error| error.kind())
    };
    assert_eq!((count(100), count(10_000)), (Err(ErrorKind::Timeout), Ok(99)));
}

#[test]
fn a_tables_rules_can_be_asked_row_by_row() {
    let version = version(&[2, 3]);
    let (context, select) =
        (Context::new(&version, PLAYER), visible_rows(version.schema(), TABLE, PLAYER).unwrap());
    let (mut run, source) = (Run::new(&context, &[], &[]), &select.sources[0]);
    let admitted = version.at(TABLE).rows().map(|row| {
        run.set_row(source.id, Some(row));
        run.admits(source).unwrap()
    });
    assert_eq!(admitted.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn plans_are_equal_whatever_their_spelling_and_constants_can_be_lifted() {
    use crate::query::plan::Expr;
    let version = version(&[]);
    let plan = |sql| {
        Statement::prepare(sql, &Context::new(&version, Viewer::SERVER))
            .unwrap()
            .select()
            .unwrap()
            .clone()
    };
    let mut literal = plan("SELECT n FROM t WHERE n = 7");
    assert_eq!(literal, plan("select X.N as m from T x where (n = 3 + 4)"));
    assert_ne!(literal, plan("SELECT n FROM t WHERE n = 7.0"));
    literal.filter[0].walk_mut(&mut |expr| {
        if *expr == Expr::Const(Value::Int(7)) {
            *expr = Expr::Parameter(0);
        }
    });
    assert_eq!(literal, plan("SELECT n FROM t WHERE n = $1"));
}
