//! The bounds of SQL.
