//! A valid schema passes, and breaking any one rule is refused with that rule's message.

use worldkeep_schema::limits::{
    INDEXES_MAX, LATEST_LEAVES_MAX, LEAVES_MAX, NAME_BYTES_MAX, REDUCERS_MAX, TABLES_MAX,
    TYPE_DEPTH_MAX,
};
use worldkeep_schema::{
    ColumnDef, ColumnId, Field, GridDef, GridLeaves, IndexDef, IndexKind, Latest, Layout,
    ReducerDef, Schema, TableDef, TableKind, Trigger, Type, Variant,
};

fn floats(count: usize) -> Type {
    let fields = (0..count).map(|at| Field::new(&format!("f{at}"), Type::F32)).collect();
    Type::Struct { name: "Floats".into(), fields }
}

fn choice(names: &[&str]) -> Type {
    let variants = names.iter().map(|&name| Variant { name: name.into(), fields: Vec::new() });
    Type::Enum { name: "Choice".into(), variants: variants.collect() }
}

fn nested(depth: usize) -> Type {
    (0..depth).fold(Type::U8, |inner, _| Type::Vec(Box::new(inner)))
}

fn valid() -> Schema {
    let body = TableDef {
        name: "body".into(),
        columns: vec![
            ColumnDef { auto_increment: true, ..ColumnDef::new("id", Type::U32) },
            ColumnDef {
                latest: Some(Latest { quantum: Some(0.5) }),
                ..ColumnDef::new("at", floats(2))
            },
            ColumnDef::new("map", Type::U16),
            ColumnDef::new("extra", nested(TYPE_DEPTH_MAX)),
        ],
        indexes: vec![
            IndexDef { name: "id".into(), kind: IndexKind::Primary, columns: vec![ColumnId(0)] },
            IndexDef { name: "map".into(), kind: IndexKind::Ordered, columns: vec![ColumnId(2)] },
        ],
        grid: Some(GridDef {
            x: "at.f0".into(),
            y: "at.f1".into(),
            space: Some("map".into()),
            cell: 8.0,
        }),
        ..TableDef::default()
    };
    let params = vec![Field::new("force", Type::F32)];
    let push = ReducerDef { name: "push".into(), params, ..ReducerDef::default() };
    Schema { tables: vec![body], reducers: vec![push] }
}

#[track_caller]
fn refused(message: &str, change: impl FnOnce(&mut Schema)) {
    let mut schema = valid();
    change(&mut schema);
    let why = schema.check().expect_err("a rule is broken").to_string();
    assert!(why.contains(message), "{why:?} does not say {message:?}");
}

#[track_caller]
fn table_refused(message: &str, change: impl FnOnce(&mut TableDef)) {
    refused(message, |schema| change(&mut schema.tables[0]));
}

fn grid(table: &mut TableDef) -> &mut GridDef {
    table.grid.as_mut().unwrap()
}

#[test]
fn a_valid_schema_passes_and_survives_json() {
    assert_eq!(valid().check(), Ok(()));
    let text = serde_json::to_string(&valid()).unwrap();
    assert_eq!(serde_json::from_str::<Schema>(&text).unwrap(), valid());
    assert!(serde_json::from_str::<Schema>(&text.replace("public", "open")).is_err());
}

#[test]
fn struct_columns_flatten_into_leaves() {
    let table = &mut valid().tables[0];
    let layout = Layout::of(table);
    let paths: Vec<_> = layout.leaves.iter().map(|leaf| leaf.path.as_str()).collect();
    assert_eq!(paths, ["id", "at.f0", "at.f1", "map", "extra"]);
    assert_eq!(layout.columns, [0..1, 1..3, 3..4, 4..5]);
    assert_eq!(
        layout.grid(grid(table)),
        Some(GridLeaves { x: 1, y: 2, space: Some(3), cell: 8.0 })
    );
}

#[test]
fn names_are_well_formed_and_distinct() {
    for name in [String::new(), "a.b".into(), "a".repeat(NAME_BYTES_MAX + 1)] {
        table_refused("bytes of letters, digits and `_`", |t| t.name = name);
    }
    refused("table name `body` is used twice", |s| s.tables.push(s.tables[0].clone()));
    refused("reducer name `push` is used twice", |s| s.reducers.push(s.reducers[0].clone()));
    table_refused("table `body`: the column name `id` is used", |t| {
        t.columns[2].name = "id".into()
    });
    table_refused("index name `id` is used twice", |t| t.indexes[1].name = "id".into());
    table_refused("variant name `A` is used twice", |t| t.columns[3].ty = choice(&["A", "A"]));
    refused("field name `force` is used twice", |s| s.reducers[0].params.extend_from_within(..));
}

#[test]
fn counts_stay_within_their_limits() {
    let past = |what| format!("{what} names are past the limit");
    refused(&past("table"), |s| s.tables.resize(TABLES_MAX + 1, TableDef::default()));
    refused(&past("reducer"), |s| s.reducers.resize(REDUCERS_MAX + 1, ReducerDef::default()));
    table_refused(&past("index"), |t| t.indexes.resize(INDEXES_MAX + 1, t.indexes[1].clone()));
    table_refused("it flattens to", |t| t.columns[3].ty = floats(LEAVES_MAX));
    table_refused("latest values; the limit", |t| t.columns[1].ty = floats(LATEST_LEAVES_MAX + 1));
    table_refused("types nest deeper", |t| t.columns[3].ty = nested(TYPE_DEPTH_MAX + 1));
}

#[test]
fn nothing_is_empty() {
    table_refused("at least one column", |t| t.columns.clear());
    table_refused("column `extra`: the struct `Floats` needs", |t| t.columns[3].ty = floats(0));
    table_refused("at least one variant", |t| t.columns[3].ty = choice(&[]));
}

#[test]
fn indexes_name_real_columns_once() {
    table_refused("more than one primary key", |t| t.indexes[1].kind = IndexKind::Primary);
    table_refused("names no column", |t| t.indexes[1].columns.clear());
    table_refused("names column 4, which is not there", |t| t.indexes[1].columns[0] = ColumnId(4));
    table_refused("names `map` twice", |t| t.indexes[1].columns.push(ColumnId(2)));
}

#[test]
fn only_integers_auto_increment() {
    table_refused("column `at` must be an integer", |t| t.columns[1].auto_increment = true);
}

#[test]
fn an_event_table_has_nothing_that_needs_kept_rows() {
    table_refused("cannot auto-increment", |t| t.kind = TableKind::Event);
    table_refused("cannot have an index", |t| {
        (t.kind, t.columns[0].auto_increment) = (TableKind::Event, false);
    });
}

#[test]
fn row_rules_are_few_and_short_and_need_a_public_table() {
    let cases = [
        ("but is private", false, vec!["true".into()]),
        ("17 row rules", true, vec!["true".into(); 17]),
        ("4097 bytes", true, vec![" ".repeat(4097)]),
    ];
    for (cause, public, rules) in cases {
        table_refused(cause, |t| (t.public, t.row_rules) = (public, rules));
    }
}

#[test]
fn latest_values_are_small_and_not_the_primary_key() {
    table_refused("`id` cannot be latest", |t| t.columns[0].latest = Some(Latest::default()));
    table_refused("latest value `at` is f64", |t| t.columns[1].ty = Type::F64);
    table_refused("has a quantum, so it must be f32", |t| t.columns[1].ty = Type::I32);
    for quantum in [0.0, -1.0, f32::NAN, f32::INFINITY].map(Some) {
        table_refused("must be above 0", |t| t.columns[1].latest = Some(Latest { quantum }));
    }
}

#[test]
fn a_grid_has_a_cell_two_floats_and_an_unsigned_space() {
    for cell in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        table_refused("cell size must be above 0", |t| grid(t).cell = cell);
    }
    table_refused("coordinate `at` must name an f32", |t| grid(t).x = "at".into());
    table_refused("coordinate `id` must name an f32", |t| grid(t).y = "id".into());
    table_refused("space `map` must name an unsigned", |t| t.columns[2].ty = Type::I16);
}

#[test]
fn reducers_that_the_server_calls_take_no_arguments_and_have_a_period() {
    for trigger in [Trigger::Init, Trigger::Tick { period_ms: 50 }] {
        refused("reducer `push`: the server calls it", |s| s.reducers[0].trigger = trigger);
    }
    refused("period must be 1 ms or more", |s| {
        s.reducers[0].params.clear();
        s.reducers[0].trigger = Trigger::Tick { period_ms: 0 };
    });
}

#[test]
fn durations_add_and_subtract_without_wrapping() {
    use worldkeep_schema::Duration;
    assert_eq!(Duration(5) + Duration(2) - Duration(10), Duration(-3));
    assert_eq!(Duration(i64::MAX) + Duration(1), Duration(i64::MAX));
}
