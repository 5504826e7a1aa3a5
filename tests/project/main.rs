//! `worldkeep new`, `build`, `generate` and `dev`, run as a user would, outside the checkout.

mod build;
mod client_build;
mod dev;
mod generate;
mod new;
mod pages;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// The program, in `dir`, with nothing from the environment to choose a toolchain.
fn worldkeep(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_worldkeep"));
    command.current_dir(dir).args(args).env_remove("WORLDKEEP_WASM_TOOLCHAIN");
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
fn success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

#[track_caller]
fn json(command: &mut Command) -> Value {
    serde_json::from_str(&success(command.arg("--json"))).unwrap()
}

/// Checks that a command fails, and says this on standard error.
#[track_caller]
fn assert_fails(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && stderr.contains(expected), "{stderr}");
}
