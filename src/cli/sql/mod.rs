//! `worldkeep sql`: one statement, a script, or a shell.

mod flags;
mod format;
mod shell;

use std::io::{IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ureq::http::Method;
use worldkeep::history::Moment;
use worldkeep::query::split;

pub use self::flags::Flags;
use self::format::Format;
use super::Output;
use super::remote::{Remote, escaped, world_path};

const SCRIPT_BYTES_MAX: u64 = 256 << 20;

/// Query a world, now or in its past; with no TEXT, read standard input or open a shell
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// One statement, or several with semicolons, each of which is its own transaction
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// Query the world as it was: a transaction, a time such as 2026-03-01T18:30:00Z, or "10m ago"
    #[arg(long, default_value = "latest", value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    at: Moment,
    /// The value of the next parameter, such as $1
    #[arg(
        long = "param",
        short,
        value_name = "VALUE",
        allow_hyphen_values = true,
        requires = "text"
    )]
    parameters: Vec<String>,
    /// How rows are printed
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

/// What a statement is sent to, and how its answer is shown.
struct Session {
    remote: Remote,
    world: String,
    at: Moment,
    format: Format,
}

impl Session {
    fn ask(&self, text: &str, parameters: &[String]) -> Result<Value> {
        let (at, types) = (escaped(&self.at.to_string()), self.format != Format::Json);
        let path = format!("{}/sql?at={at}&types={types}", world_path(&self.world));
        let body = json!({ "sql": text, "parameters": parameters });
        self.remote.request(Method::POST, &path, body.to_string().into())
    }
}

pub fn run(
    Args { world, text, at, parameters, format, remote }: Args,
    output: Output,
) -> Result<()> {
    let format = if output.json { Format::Json } else { format };
    let session = Session { remote: remote.signed_in()?, world, at, format };
    let script = match text {
        Some(text) => text,
        None if std::io::stdin().is_terminal() => return shell::run(session),
        None => read_script()?,
    };
    let statements = split(&script);
    ensure!(!statements.is_empty(), "there is no statement to run");
    let (count, mut answers) = (statements.len(), Vec::new());
    for (at, text) in statements.into_iter().enumerate() {
        let answer = session.ask(text, &parameters).map_err(|error| match count {
            1 => error,
            _ => error.context(format!(
                "statement {} of {count} failed, and those before it have run",
                at + 1
            )),
        })?;
        match format {
            Format::Json if count > 1 => answers.push(answer),
            _ => format.print(&answer)?,
        }
    }
    if answers.is_empty() { Ok(()) } else { format.print(&answers.into()) }
}

/// Standard input as text: UTF-8, or UTF-16 with its byte order mark.
fn read_script() -> Result<String> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut script = String::new();
    let mut input = decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(std::io::stdin())
        .take(SCRIPT_BYTES_MAX + 1);
    input.read_to_string(&mut script).context("cannot read the script; save it as UTF-8")?;
    ensure!(script.len() as u64 <= SCRIPT_BYTES_MAX, "a script may take {SCRIPT_BYTES_MAX} bytes");
    Ok(script)
}
