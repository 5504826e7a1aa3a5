//! The plaza, linked as a library, has every table and reducer from each of its files.

use worldkeep_module::schema::{GridDef, Latest, TableKind, Trigger};

#[test]
fn the_schema_is_whole() {
    let schema = plaza::module().schema().clone();
    assert_eq!(schema.check(), Ok(()));
    let tables: Vec<_> = schema.tables.iter().map(|t| (&*t.name, t.public, t.kind)).collect();
    let expected = [
        ("clock", true, TableKind::Durable),
        ("odometer", false, TableKind::Durable),
        ("player", true, TableKind::Durable),
        ("position", true, TableKind::Durable),
        ("shout", true, TableKind::Event),
    ];
    assert_eq!(tables, expected);
    let reducers: Vec<_> = schema.reducers.iter().map(|r| (&*r.name, r.trigger)).collect();
    let expected = [
        ("advance_clock", Trigger::Tick { period_ms: 1000 }),
        ("join", Trigger::Call),
        ("leave", Trigger::Call),
        ("shout", Trigger::Call),
        ("start_clock", Trigger::Init),
        ("walk", Trigger::Call),
    ];
    assert_eq!(reducers, expected);
}

#[test]
fn positions_are_on_a_grid_and_travel_as_latest_values() {
    let schema = plaza::module().schema().clone();
    let position = &schema.tables[schema.table_id("position").unwrap().index()];
    let grid = GridDef { x: "x".into(), y: "y".into(), space: Some("space".into()), cell: 16.0 };
    assert_eq!(position.grid, Some(grid));
    let rounded = Some(Latest { quantum: Some(1.0 / 64.0) });
    let latest: Vec<_> = position.columns.iter().map(|column| column.latest).collect();
    assert_eq!(latest, [None, None, rounded, rounded]);
}
