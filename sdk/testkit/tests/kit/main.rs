//! The test kit, and through it the parts of the SDK that need an engine.

mod calls;
mod hooks;
mod migrations;
mod timers;

use worldkeep_module::{Identity, Result};
use worldkeep_testkit::{TestWorld, player};

const ADA: Identity = player(1);
const BO: Identity = player(2);

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.expect_err("it is refused").to_string()
}

fn logged(world: &TestWorld) -> Vec<&str> {
    world.logs().iter().map(|line| line.text.as_str()).collect()
}
