//! Looking back: the history of a row, and running recorded calls again.
