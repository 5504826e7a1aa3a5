//! The interactive shell: line editing, history, and a few commands of its own.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use worldkeep::history::Moment;
use worldkeep::query::{is_complete, split};

use super::{Format, Session};
use crate::cli::{Output, describe};

const HISTORY_ENTRIES_MAX: usize = 1000;
const HELP: &str = "\
End a statement with a semicolon. Ctrl-C drops the one being typed.
  \\d                      the tables and reducers
  \\at TXN_OR_TIME|latest  query the past, or the present again
  \\format table|json|csv  how rows are printed
  \\q                      quit";

fn history_file() -> Option<PathBuf> {
    let named = std::env::var_os("WORLDKEEP_SQL_HISTORY").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".worldkeep_history")))
}

pub fn run(mut session: Session) -> Result<()> {
    // A wrong world or token is better found now than after typing a statement.
    session.ask("SELECT 1", &[])?;
    let config = Config::builder().max_history_size(HISTORY_ENTRIES_MAX)?.build();
    let (mut editor, history, mut typed) =
        (DefaultEditor::with_config(config)?, history_file(), String::new());
    // History is a convenience, so a file that cannot be read or written is no reason to stop.
    history.iter().for_each(|file| _ = editor.load_history(file));
    eprintln!("Type \\? for help.");
    loop {
        let at =
            if session.at == Moment::Latest { String::new() } else { format!("@{}", session.at) };
        let prompt = format!("{}{at}{} ", session.world, if typed.is_empty() { '>' } else { '|' });
        match editor.readline(&prompt) {
            Ok(line) => typed += &(line + "\n"),
            Err(ReadlineError::Interrupted) => typed.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        let is_command = typed.trim_start().starts_with('\\');
        if ["\\q", "quit", "exit"].contains(&typed.trim().trim_end_matches(';')) {
            return Ok(());
        }
        if !is_command && !is_complete(&typed) {
            continue;
        }
        let entry = std::mem::take(&mut typed);
        editor.add_history_entry(entry.trim())?;
        history.iter().for_each(|file| _ = editor.append_history(file));
        let outcome = if is_command {
            command(&mut session, entry.trim())
        } else {
            statements(&session, &entry)
        };
        if let Err(error) = outcome {
            eprintln!("error: {error:#}");
        }
    }
}

fn statements(session: &Session, script: &str) -> Result<()> {
    split(script).into_iter().try_for_each(|text| {
        let started = Instant::now();
        let (answer, took) = (session.ask(text, &[])?, started.elapsed());
        session.format.print(&answer).map(|()| eprintln!("{took:.1?}"))
    })
}

fn command(session: &mut Session, line: &str) -> Result<()> {
    let line = line.trim_end_matches(';');
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match name {
        "\\?" | "\\h" | "\\help" => eprintln!("{HELP}"),
        "\\d" | "\\dt" => describe::show(&session.remote, &session.world, Output { json: false })?,
        "\\at" => session.at = rest.trim().trim_matches(['"', '\'']).parse()?,
        "\\format" => {
            let format = Format::from_str(rest.trim(), true);
            session.format = format.map_err(|_| anyhow!("the formats are table, json and csv"))?;
        }
        _ => bail!("there is no command {name}; \\? lists them"),
    }
    Ok(())
}
