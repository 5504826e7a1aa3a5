//! What a world keeps on disk: snapshots, recovery, retention and its past.
