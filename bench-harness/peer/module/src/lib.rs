//! The benchmarks' four worlds as one SpacetimeDB module. A run uses one and leaves the rest empty.
//!
//! The reducers that the harness calls itself take only `u64`, so that `peer-bot call` needs no
//! schema. Anyone may call them.

mod bank;
mod bodies;
mod plaza;
mod records;

type Outcome = Result<(), String>;

fn require(holds: bool, rule: &str) -> Outcome {
    if holds { Ok(()) } else { Err(rule.into()) }
}
