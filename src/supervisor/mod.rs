//! `worldkeep supervise`.
#![allow(dead_code)]

pub mod control;
