//! The bounds of exports and imports.
