//! A value's three forms (its encoding, its key and its JSON) agree for every type.

mod conversions;
mod encoding;
mod json;
mod keys;
mod sample;
