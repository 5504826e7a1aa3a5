//! The command line. Results go to standard output, progress and errors to standard error.

mod access;
mod admin;
mod build;
mod call;
mod completions;
mod delete;
mod demo;
mod describe;
mod dev;
mod doctor;
mod exports;
mod fleet;
mod generate;
mod list;
mod logging;
mod logs;
mod new;
mod placement;
mod project;
mod publish;
mod remote;
mod rollback;
mod saves;
pub mod secret;
mod serve;
mod settings;
mod signals;
mod sql;
mod subscribe;
mod supervise;
mod top;
mod travel;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::{Value, json};
use tracing::Level;

/// The status of a supervisor that an init system should not start again.
const HALTED: u8 = 75;

/// A database and game server in one process, for persistent multiplayer worlds.
#[derive(Parser)]
#[command(name = "worldkeep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result, or the error, as one JSON value
    #[arg(long, global = true)]
    json: bool,
    /// A file of defaults for flags [default: worldkeep.toml, if it is there]
    #[arg(long, global = true, env = settings::PATH_VARIABLE, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How much to log: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "WORLDKEEP_LOG",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log: Level,
    /// How to log: lines of text, or one JSON object on each line
    #[arg(long, global = true, env = logging::FORMAT_VARIABLE, default_value = "text",
          value_name = "FORMAT", ignore_case = true)]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    New(new::Args),
    Build(build::Args),
    Generate(generate::Args),
    Serve(serve::Args),
    Dev(dev::Args),
    Doctor(doctor::Args),
    Publish(publish::Args),
    Rollback(rollback::Args),
    Call(call::Args),
    Subscribe(subscribe::Args),
    Describe(describe::Args),
    Logs(logs::Args),
    List(list::Args),
    Top(top::Args),
    Delete(delete::Args),
    Sql(sql::Args),
    Fleet(fleet::Args),
    #[command(flatten)]
    Saves(saves::Command),
    #[command(flatten)]
    Travel(travel::Command),
    #[command(flatten)]
    Exports(exports::Command),
    #[command(flatten)]
    Access(access::Command),
    #[command(flatten)]
    Supervise(supervise::Command),
    #[command(flatten)]
    Admin(admin::Command),
    Completions(completions::Args),
}

/// How results are printed.
#[derive(Clone, Copy)]
struct Output {
    json: bool,
}

impl Output {
    fn print(self, value: &Value, text: &str) -> Result<()> {
        let mut stdout = std::io::stdout();
        if self.json { writeln!(stdout, "{value}") } else { writeln!(stdout, "{text}") }?;
        Ok(stdout.flush()?)
    }

    fn fail(self, error: &anyhow::Error) {
        if !logging::report_as_json(&format!("{error:#}")) {
            eprintln!("error: {error:#}");
        }
        if self.json && !error.is::<Reported>() {
            _ = self.print(&json!({ "error": format!("{error:#}") }), "");
        }
    }
}

/// A failure whose result has been printed already.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Reported(String);

pub fn run() -> ExitCode {
    let mut output = Output { json: std::env::args_os().any(|arg| arg == "--json") };
    let result = settings::apply(Cli::command(), std::env::args_os()).and_then(|command| {
        let matches = command.try_get_matches().unwrap_or_else(|error| {
            if error.use_stderr() && logging::report_as_json(error.to_string().trim_end()) {
                std::process::exit(error.exit_code());
            }
            error.exit()
        });
        let cli = Cli::from_arg_matches(&matches)?;
        output.json = cli.json;
        logging::start(cli.log, cli.log_format);
        match cli.command {
            Command::Demo(args) => demo::run(&args, output),
            Command::New(args) => new::run(&args, output),
            Command::Build(args) => build::run(&args, output),
            Command::Generate(args) => generate::run(&args, output),
            Command::Serve(args) => serve::run(args, output),
            Command::Publish(args) => publish::run(&args, output),
            Command::Dev(args) => dev::run(args, output),
            Command::Doctor(args) => doctor::run(args, output),
            Command::Rollback(args) => rollback::run(&args, output),
            Command::Call(args) => call::run(&args, output),
            Command::Subscribe(args) => subscribe::run(&args),
            Command::Describe(args) => describe::run(&args, output),
            Command::Logs(args) => logs::run(&args, output),
            Command::List(args) => list::run(&args, output),
            Command::Top(args) => top::run(args, output),
            Command::Delete(args) => delete::run(&args, output),
            Command::Sql(args) => sql::run(args, output),
            Command::Fleet(args) => fleet::run(args, output),
            Command::Saves(command) => saves::run(command, output),
            Command::Travel(command) => travel::run(command, output),
            Command::Exports(command) => exports::run(command, output),
            Command::Access(command) => access::run(command, output),
            Command::Supervise(command) => supervise::run(command, output),
            Command::Admin(command) => admin::run(command, output),
            Command::Completions(args) => completions::run(&args, output),
        }
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    output.fail(&error);
    if error.is::<crate::supervisor::Halted>() { ExitCode::from(HALTED) } else { ExitCode::FAILURE }
}
