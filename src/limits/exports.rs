//! The bounds of exports and imports.

/// One row as text. The largest row fits even if every byte of it needs a six-byte escape.
pub const EXPORT_LINE_BYTES_MAX: usize = 256 << 20;

/// The size of an export's `world.json`. The schema of a large game takes about a megabyte.
pub const EXPORT_MANIFEST_BYTES_MAX: usize = 256 << 20;

/// Lines in which a CSV file's header is looked for. People put a title or a few notes above it.
pub const CSV_HEADER_LINES_MAX: usize = 50;

/// Cells in a CSV row: as many as a spreadsheet has columns, and eight times what a table can have.
pub const CSV_CELLS_MAX: usize = 16_384;

/// The rows of an Excel sheet, header included. It drops the rest of a longer file.
pub const SPREADSHEET_ROWS_MAX: usize = 1 << 20;

/// The UTF-16 units in an Excel cell. It breaks a longer one.
pub const SPREADSHEET_CELL_CHARS_MAX: usize = 32_767;

/// A value in an error or in a line of a diff is cut to this length, which is enough to know it.
pub const EXPORT_VALUE_CHARS_SHOWN: usize = 120;

/// The changes that a diff lists for each table unless asked for more: about a screen.
pub const DIFF_LINES_PER_TABLE: usize = 50;
