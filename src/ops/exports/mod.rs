//! Worlds as text: export, import and diff.
