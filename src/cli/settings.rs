//! `worldkeep.toml`: defaults for flags. The command line wins over the environment, and that over
//! the file.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Command;
use toml::Value;

use crate::toml_file::read;

pub const PATH_VARIABLE: &str = "WORLDKEEP_CONFIG";
pub const DEFAULT_PATH: &str = "worldkeep.toml";
/// What a project's file says about its clients. These are not defaults for flags.
pub const PROJECT_KEYS: [&str; 3] = ["generate", "client-wasm", "client_wasm"];

/// Makes each of the file's values the default of the flags with its name.
pub fn apply(command: Command, args: impl Iterator<Item = OsString>) -> Result<Command> {
    let named = path_argument(args).or_else(|| std::env::var_os(PATH_VARIABLE)).map(PathBuf::from);
    let Some(path) =
        named.or_else(|| Some(PathBuf::from(DEFAULT_PATH)).filter(|path| path.exists()))
    else {
        return Ok(command);
    };
    let in_file = || format!("in {}", path.display());
    let settings = read(&path).with_context(in_file)?;
    settings
        .into_iter()
        .filter(|(key, _)| !PROJECT_KEYS.contains(&key.as_str()))
        .try_fold(command, |command, (key, value)| set(command, &key, value).with_context(in_file))
}

/// The file must be known before the arguments can be parsed, since it changes their defaults.
fn path_argument(args: impl Iterator<Item = OsString>) -> Option<OsString> {
    let mut args = args.take_while(|arg| arg != "--");
    while let Some(arg) = args.next() {
        if arg == "--config" {
            return args.next();
        }
        if let Some(path) = arg.to_str().and_then(|arg| arg.strip_prefix("--config=")) {
            return Some(path.into());
        }
    }
    None
}

fn set(command: Command, key: &str, value: Value) -> Result<Command> {
    let flag = key.to_lowercase().replace('_', "-");
    let text = match value {
        Value::String(text) => text,
        Value::Table(_) | Value::Array(_) => {
            bail!("`{key}` must be a line such as `listen = \"127.0.0.1:7700\"`")
        }
        scalar => scalar.to_string(),
    };
    // The flags that the environment can set are those that the file can.
    let is_setting = |arg: &clap::Arg| arg.get_env().is_some_and(|name| name != PATH_VARIABLE);
    let commands = command.get_subcommands().chain([&command]);
    let mut known: Vec<_> = commands
        .flat_map(Command::get_arguments)
        .filter(|arg| is_setting(arg))
        .filter_map(clap::Arg::get_long)
        .collect();
    if !known.contains(&flag.as_str()) {
        known.sort_unstable();
        known.dedup();
        bail!("`{key}` is not a setting; the settings are {}", known.join(", "));
    }
    let with_default = |arg: clap::Arg| match arg.get_long() == Some(&flag) && is_setting(&arg) {
        true => arg.default_value(text.clone()).hide_default_value(flag == "token"),
        false => arg,
    };
    Ok(command.mut_args(with_default).mut_subcommands(|command| command.mut_args(with_default)))
}
