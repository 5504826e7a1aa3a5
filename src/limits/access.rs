//! The bounds of tokens and rates.
