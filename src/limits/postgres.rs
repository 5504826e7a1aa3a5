//! The bounds of the Postgres listener.
