//! Turning any text into a name that both Cargo and the server accept.

use anyhow::{Result, ensure};
use worldkeep::limits::WORLD_NAME_BYTES_MAX;

/// Rust's keywords and built-in crates, Cargo's own directories, and the SDK's packages.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield alloc core proc-macro std test build deps examples incremental \
    worldkeep-macros worldkeep-module worldkeep-schema worldkeep-simd worldkeep-testkit";

/// A name for a new package that also serves for its world.
pub fn package_name(text: &str) -> Result<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_ascii_lowercase();
    ensure!(
        name.contains(|c: char| c.is_ascii_alphanumeric()),
        "a world's name needs an ASCII letter or a digit, and {text:?} has none; give one with `--name`"
    );
    let is_reserved = RESERVED.split(' ').any(|word| word == name.replace('_', "-"));
    if is_reserved || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert_str(0, "world-");
    }
    name.truncate(WORLD_NAME_BYTES_MAX);
    Ok(name)
}

/// The world of a package, whose name may have capitals or letters beyond ASCII.
pub fn world_name(package: &str) -> String {
    let allowed =
        |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
    package.chars().map(allowed).take(WORLD_NAME_BYTES_MAX).collect()
}
