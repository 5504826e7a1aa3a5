//! The bounds of snapshots, retention and backups.
