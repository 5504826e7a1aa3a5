//! `worldkeep rcon`: a client for Worldkeep and for any other game that speaks Source RCON.

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use serde_json::json;
use worldkeep::ops::rcon::{Client, RconError};

use super::flags::password;
use crate::cli::remote::{one_line, printable};
use crate::cli::{Output, Reported};

/// Commands on which some servers exit without a word.
const LAST_WORDS: [&str; 5] = ["doexit", "shutdown", "stop", "quit", "exit"];

/// Send a command over RCON, to this or another game's server; with none, read them line by line
#[derive(clap::Args)]
pub struct Args {
    /// The server's RCON listener [default: WORLDKEEP_RCON, or 127.0.0.1:25575]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// A file whose first line is the password [default: WORLDKEEP_RCON_PASSWORD]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// How long to wait for each answer
    #[arg(long, default_value_t = 600, value_name = "SECONDS",
          value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// The command; its words are joined with spaces
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

impl Args {
    pub fn run(self, output: Output) -> Result<()> {
        let password = password(self.password_file.as_deref(), "--password-file")?;
        let address = self.address.or_else(|| std::env::var("WORLDKEEP_RCON").ok());
        let address = address.unwrap_or_else(|| "127.0.0.1:25575".into());
        let connected = Client::connect(&address, &password, Duration::from_secs(self.timeout));
        let mut client = connected
            .map_err(|why| anyhow::Error::msg(one_line(&why.to_string())))
            .with_context(|| format!("cannot log in to {address}"))?;
        if !self.command.is_empty() {
            return send(&mut client, &self.command.join(" "), output);
        }
        if stdin().is_terminal() {
            return shell(&mut client, output);
        }
        // A script stops at its first failure, so that no `shutdown` follows a `save` that failed.
        stdin().lines().try_for_each(|line| match line?.trim_start_matches('\u{feff}').trim() {
            "" => Ok(()),
            line => send(&mut client, line, output),
        })
    }
}

fn shell(client: &mut Client, output: Output) -> Result<()> {
    let mut editor = DefaultEditor::new()?;
    eprintln!("Type `help` for the server's commands. Ctrl-D leaves.");
    loop {
        let line = match editor.readline("rcon> ") {
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Interrupted) => continue,
            line => line?,
        };
        if line.trim().is_empty() {
            continue;
        }
        editor.add_history_entry(&line)?;
        match send(client, &line, output) {
            Err(error) if error.is::<Reported>() => output.fail(&error),
            sent => sent?,
        }
    }
}

/// Fails if the link does, or if the output is one of Worldkeep's errors.
fn send(client: &mut Client, command: &str, output: Output) -> Result<()> {
    let verb = command.split_whitespace().next().unwrap_or_default().trim_start_matches('/');
    let text = match client.command(command) {
        Err(RconError::Closed) if LAST_WORDS.contains(&&*verb.to_ascii_lowercase()) => {
            "the server closed the connection".into()
        }
        text => text?,
    };
    let Some(why) = text.strip_prefix("error: ") else {
        let lines = text.replace("\r\n", "\n");
        return output.print(&json!({ "output": text }), &printable(lines.trim_end_matches('\n')));
    };
    if output.json {
        output.print(&json!({ "error": why }), "")?;
    }
    bail!(Reported(printable(why)))
}
