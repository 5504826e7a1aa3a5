//! The bounds of SQL. Together, those on nesting keep any statement within a 2 MiB stack.

/// A statement from someone who sees every table: room for an INSERT of some 20,000 rows.
pub const SQL_BYTES_MAX: usize = 1 << 20;

/// A statement from a player. Its syntax tree can be 200 times as large.
pub const PLAYER_SQL_BYTES_MAX: usize = 64 << 10;

/// Levels of brackets, prefix operators and subqueries that the parser enters. A subquery takes two.
pub const SQL_NESTING_MAX: usize = 40;

/// Tokens with no comma between them, which allows 1,000 conditions joined by OR. The parser makes
/// such a chain into a tree as deep as it is long, and dropping that tree recurses.
pub const SQL_CHAIN_TOKENS_MAX: usize = 4096;

/// Levels in a bound expression. A chain of AND or of OR is one level.
pub const SQL_EXPRESSION_DEPTH_MAX: usize = 200;

/// Expression nodes that binding may repeat, as it does the operand of BETWEEN or an alias.
pub const SQL_REPEATED_NODES_MAX: usize = 100_000;

/// Tables and subqueries in the FROM clauses of a statement, or of a row rule.
pub const SQL_TABLES_MAX: usize = 32;

/// A name or an alias. `*` can repeat one for every column of a result.
pub const SQL_NAME_BYTES_MAX: usize = 256;

/// Columns in a result, and keys in GROUP BY or ORDER BY: two of the widest tables.
pub const SQL_COLUMNS_MAX: usize = 4096;

/// Parameters in a statement, which is what the Postgres protocol can carry.
pub const SQL_PARAMETERS_MAX: usize = 65_535;

/// A text that a statement computes. No row could store a longer one.
pub const SQL_TEXT_VALUE_BYTES_MAX: usize = 16 << 20;

/// Steps of work (a row, an operator, 16 bytes of text) between looks at the clock and the cancel
/// flag: about a tenth of a millisecond.
pub const SQL_STEPS_PER_CHECK: usize = 4096;

/// What a statement may hold in joins, groups and sorts, unless its caller says otherwise.
pub const SQL_MEMORY_BYTES_DEFAULT: usize = 256 << 20;

/// The least that the subqueries of row rules may hold, apart from the statement's own memory.
pub const SQL_RULE_MEMORY_BYTES: usize = 256 << 20;

/// Rows in a result, unless the caller says otherwise.
pub const SQL_RESULT_ROWS_DEFAULT: usize = 1_000_000;

/// A result's size in memory, unless the caller says otherwise.
pub const SQL_RESULT_BYTES_DEFAULT: usize = 256 << 20;

/// A value or a line of SQL in an error is cut to this length, which is enough to recognise it.
pub const SQL_ERROR_CHARS_SHOWN: usize = 100;
