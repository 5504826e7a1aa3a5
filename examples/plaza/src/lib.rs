//! A crowd of players walking in one square.
