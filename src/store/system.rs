//! Tables that the engine keeps in every world, after the module's own. They are logged like any
//! other, and no module or client can name them.

use worldkeep_schema::{
    Bytes, ColumnDef, ColumnId, Duration, IndexDef, IndexId, IndexKind, TableDef, TimerId,
    Timestamp, Type,
};

/// A timer: its id, when it is next due, its period or 0, its reducer's name and the arguments.
pub(crate) type TimerRow = (TimerId, Timestamp, Duration, String, Bytes);

/// The primary key of each table.
pub(crate) const BY_ID: IndexId = IndexId(0);
/// The timers in the order they are due.
pub(crate) const BY_DUE: IndexId = IndexId(1);
/// The receipts in the order they were last written.
pub(crate) const BY_TOUCHED: IndexId = IndexId(1);

/// The timers, the connections whose disconnect hook is still to run, and the receipts for calls.
pub(super) fn definitions() -> [TableDef; 3] {
    let index = |name: &str, kind, column| IndexDef {
        name: name.into(),
        kind,
        columns: vec![ColumnId(column)],
    };
    let timers = TableDef {
        name: "$timer".into(),
        columns: vec![
            ColumnDef { auto_increment: true, ..ColumnDef::new("id", Type::U64) },
            ColumnDef::new("due", Type::Timestamp),
            ColumnDef::new("period", Type::Duration),
            ColumnDef::new("reducer", Type::String),
            ColumnDef::new("args", Type::Bytes),
        ],
        indexes: vec![index("id", IndexKind::Primary, 0), index("due", IndexKind::Ordered, 1)],
        ..TableDef::default()
    };
    let connections = TableDef {
        name: "$connection".into(),
        columns: vec![ColumnDef::new("id", Type::U64), ColumnDef::new("identity", Type::Identity)],
        indexes: vec![index("id", IndexKind::Primary, 0)],
        ..TableDef::default()
    };
    let receipts = TableDef {
        name: "$receipt".into(),
        columns: vec![
            ColumnDef::new("connection", Type::U64),
            ColumnDef::new("identity", Type::Identity),
            ColumnDef::new("touched", Type::Timestamp),
            ColumnDef::new("next", Type::U64),
            ColumnDef::new("failed_low", Type::U128),
            ColumnDef::new("failed_high", Type::U128),
        ],
        indexes: vec![
            index("connection", IndexKind::Primary, 0),
            index("touched", IndexKind::Ordered, 2),
        ],
        ..TableDef::default()
    };
    [timers, connections, receipts]
}
