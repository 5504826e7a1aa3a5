//! Bounds on schemas and values. The engine's own bounds are in its `limits` folder.

/// Tables in a world. A large commercial MMO has about 350.
pub const TABLES_MAX: usize = 4096;
/// Reducers in a world. The same game has about 680.
pub const REDUCERS_MAX: usize = 16_384;
/// Stored columns in a table, once nested structs are flattened.
pub const LEAVES_MAX: usize = 2048;
/// Indexes on a table; every write to an indexed column pays for each.
pub const INDEXES_MAX: usize = 32;
/// Levels of nesting in a type, which bounds every recursion over a value.
pub const TYPE_DEPTH_MAX: usize = 24;
/// Bytes in the name of a table, column, index, reducer or field.
pub const NAME_BYTES_MAX: usize = 128;
/// Latest-class values in a table, so that a change mask fits one word.
pub const LATEST_LEAVES_MAX: usize = 32;
/// Row rules on a table. A player's every read of a row may try each.
pub const ROW_RULES_MAX: usize = 16;
/// Bytes in a row rule, which is parsed again for each query that reads its table.
pub const ROW_RULE_BYTES_MAX: usize = 4096;
