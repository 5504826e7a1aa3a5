//! The `run` and `merge` commands, for the program of any game's bots.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Parser;
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::require;
use crate::{Cast, Error, Figures, Game, Phase, Results, Scenario, ServerInfo, Share};

/// The whole `main` of a program that plays scenarios with `game`.
pub fn main(game: &impl Game) -> ExitCode {
    /// Loads a Worldkeep server with real clients. Exits with 1 if the outcome is wrong.
    #[derive(Parser)]
    struct Cli {
        #[command(subcommand)]
        command: Command,
        #[command(flatten)]
        console: Console,
    }
    let Cli { command, console } = Cli::parse();
    console.finish(command.run(game, &console))
}

/// A report, and what was wrong.
pub type Outcome = Result<(Value, Vec<String>), Error>;

/// Where the server is, and how to print.
#[derive(Debug, clap::Args)]
pub struct Console {
    /// The server's HTTP address.
    #[arg(long, global = true, env = "WORLDKEEP_SERVER", default_value = "http://127.0.0.1:7700")]
    server: String,
    /// A PEM certificate to trust, if the server speaks https with a private one.
    #[arg(long, global = true, env = "WORLDKEEP_CA")]
    ca: Option<PathBuf>,
    /// Print the report as one JSON object.
    #[arg(long, global = true)]
    json: bool,
    /// Before the report, print a line such as {"phase":"measuring"} as each phase starts.
    #[arg(long, global = true, requires = "json")]
    phases: bool,
}

impl Console {
    /// Asks the server where to connect.
    pub fn server(&self) -> Result<ServerInfo, Error> {
        ServerInfo::fetch(&self.server, self.ca.as_deref())
    }

    /// A function that prints each phase once, and a line for any figures.
    pub fn announcer(&self) -> impl FnMut(Phase, Option<(usize, Figures)>) {
        let mut current = None;
        move |phase, figures| {
            if current.replace(phase) != Some(phase) {
                if self.phases {
                    println!("{}", json!({ "phase": phase }));
                }
                eprintln!("{phase}");
            }
            if let Some((players, now)) = figures {
                let values = [
                    now.inputs_per_s,
                    now.visible_p50_ms,
                    now.visible_p99_ms,
                    now.bytes_per_update,
                    now.kbit_per_client,
                ];
                let [inputs, p50, p99, bytes, kbit] = values.map(crate::html::number);
                eprintln!(
                    "  {players} players, {inputs} inputs/s, visible p50 {p50} ms p99 {p99} ms, \
                     {bytes} bytes/update, {kbit} kbit/s"
                );
            }
        }
    }

    /// Prints the report and the faults.
    pub fn finish(&self, outcome: Outcome) -> ExitCode {
        let faults = match outcome {
            Ok((report, faults)) => {
                match self.json {
                    true => println!("{report}"),
                    false => print!("{}", crate::tabulate(&report)),
                }
                faults
            }
            Err(error) => vec![error.to_string()],
        };
        faults.iter().for_each(|fault| eprintln!("load-bot: {fault}"));
        if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// What can be done with scenarios.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Play a scenario file. Ctrl-C ends it early, with a report.
    Run(Box<Run>),
    /// Join the results of the hosts of one run.
    Merge(Merge),
}

/// The arguments of `run`.
#[derive(Debug, clap::Args)]
pub struct Run {
    /// A TOML file.
    scenario: PathBuf,
    /// In place of the scenario's.
    #[arg(long)]
    world: Option<String>,
    /// In place of the scenario's.
    #[arg(long)]
    players: Option<usize>,
    /// In place of the scenario's.
    #[arg(long)]
    seconds: Option<f64>,
    /// In place of the scenario's.
    #[arg(long)]
    transport: Option<String>,
    /// In place of the scenario's.
    #[arg(long)]
    loss: Option<f64>,
    /// The threads that run bots.
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// Run only this part of the players, such as 2/3 on the second of three hosts.
    #[arg(long, requires_all = ["start_at", "results"])]
    share: Option<Share>,
    /// Start at this time, in seconds since the Unix epoch. Give every host the same.
    #[arg(long, value_name = "SECONDS")]
    start_at: Option<u64>,
    /// Check the scenario and print it with every default, without running it.
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    files: Files,
}

/// The arguments of `merge`.
#[derive(Debug, clap::Args)]
pub struct Merge {
    /// What each host wrote with --results.
    #[arg(required = true)]
    parts: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
}

#[derive(Debug, clap::Args)]
struct Files {
    /// Write the report, with plots, to this file.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write all that was measured to this file, for `merge`.
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
}

impl Command {
    /// Does it.
    pub fn run<G: Game>(&self, game: &G, console: &Console) -> Outcome {
        match self {
            Self::Run(run) => run.run(game, console),
            Self::Merge(merge) => merge.run(),
        }
    }
}

impl Run {
    fn run<G: Game>(&self, game: &G, console: &Console) -> Outcome {
        let mut scenario = Scenario::read(&self.scenario, G::BEHAVIOURS)?;
        scenario.world = self.world.clone().or(scenario.world);
        scenario.players = self.players.unwrap_or(scenario.players);
        scenario.seconds = self.seconds.unwrap_or(scenario.seconds);
        scenario.link.transport = self.transport.clone().unwrap_or(scenario.link.transport);
        scenario.link.loss = self.loss.unwrap_or(scenario.link.loss);
        scenario.check(G::BEHAVIOURS)?;
        if self.check {
            return Ok((json!(scenario), Vec::new()));
        }
        let target = console.server()?.target(scenario.link.transport.parse()?)?;
        self.files.check(std::slice::from_ref(&self.scenario))?;
        let (share, start_at) = (self.share.unwrap_or(Share::WHOLE), self.start_at);
        let cast = Cast { share, start_at, threads: self.threads, ..Cast::new(target) };
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // The first signal stops the bots, and a second one the program.
            flag::register_conditional_default(signal, stop.clone())
                .and_then(|_| flag::register(signal, stop.clone()))
                .map_err(|cause| Error::Config(format!("cannot catch signals: {cause}")))?;
        }
        let mut announce = console.announcer();
        let results = crate::play(game, &scenario, &cast, &stop, |now| {
            announce(now.phase, now.figures.map(|figures| (now.online, figures)));
        })?;
        Ok(self.files.write(&results))
    }
}

impl Merge {
    fn run(&self) -> Outcome {
        let mut results = Results::read(&self.parts[0])?;
        for path in &self.parts[1..] {
            results.merge(&Results::read(path)?).map_err(|cause| Error::in_file(path, cause))?;
        }
        self.files.check(&self.parts)?;
        let (report, mut faults) = self.files.write(&results);
        faults.extend(results.missing_shares().iter().map(|it| format!("share {it} is missing")));
        Ok((report, faults))
    }
}

impl Files {
    /// Finds a path that will not do before the run, and not after it.
    fn check(&self, inputs: &[PathBuf]) -> Result<(), Error> {
        let real = |path: &Path| path.canonicalize().ok();
        let mut taken: Vec<_> = inputs.iter().map(|path| real(path)).collect();
        for path in self.html.iter().chain(&self.results) {
            let opened = std::fs::File::options().append(true).create(true).open(path);
            opened.map_err(|cause| Error::in_file(path, cause))?;
            let rule = format!("{} is named twice, and would be overwritten", path.display());
            require(!taken.contains(&real(path)), rule)?;
            taken.push(real(path));
        }
        Ok(())
    }

    /// A file that cannot be written is a fault, so that the figures are still printed.
    fn write(&self, results: &Results) -> (Value, Vec<String>) {
        let summary = results.summary();
        let saved = self.results.iter().map(|path| results.write(path));
        let drawn = self.html.iter().map(|path| results.page().write(path));
        let unwritten = saved.chain(drawn).filter_map(Result::err).map(|error| error.to_string());
        (json!(summary), summary.faults().into_iter().chain(unwritten).collect())
    }
}
