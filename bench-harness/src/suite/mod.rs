//! Runs everything on one host, and writes a report. A failing workload does not stop the others.

mod child;
pub mod growth;
mod page;
mod readings;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::peer::Location;
use crate::report::Report;
use crate::{Options, cores, hardware};

/// The name of each result in the report, and its command.
const RUNS: [(&str, &str); 21] = [
    ("machine", "machine"),
    ("transfer", "transfer --baselines"),
    ("transfer, Zipf 1.5", "transfer --zipf=1.5 --baselines"),
    ("crowd", "crowd"),
    ("largest crowd", "crowd --most"),
    ("untiered crowd", "crowd --players=500 --untiered"),
    ("untiered crowd, peer compressed", "crowd --players=500 --untiered --peer-compression=brotli"),
    ("sweep", "sweep --baselines"),
    ("memory", "memory --baselines"),
    ("memory, random keys", "memory --keys=random --baselines"),
    ("recovery", "recovery"),
    ("executor", "executor"),
    ("connections", "connections --players=100000 --search"),
    ("overload", "overload"),
    ("watchers", "watchers"),
    ("scan", "scan"),
    ("swap", "swap"),
    ("saves", "saves"),
    ("flood", "flood"),
    ("frontier", "frontier"),
    ("soak", "soak"),
];
/// What `--quick` runs in place of those that take many minutes.
const QUICKER: [(&str, Option<&str>); 2] =
    [("largest crowd", None), ("connections", Some("connections"))];
/// The runs that are repeated for each number of cores.
const SWEPT: [&str; 6] =
    ["transfer", "executor", "crowd", "connections --search", "sweep", "recovery"];
const ON_PEER: [&str; 5] = ["transfer", "crowd", "sweep", "memory", "recovery"];
const WITHOUT_BOTS: [&str; 6] = ["machine", "executor", "sweep", "memory", "recovery", "scan"];

#[derive(clap::Args)]
pub struct Args {
    /// The HTML report. The raw figures go beside it, with the extension .json.
    #[arg(long, default_value = "report.html", value_name = "FILE")]
    out: PathBuf,
    /// The numbers of cores to give the server in turn [default: 1, 2, 4 and so on, and all].
    #[arg(long, value_delimiter = ',', value_name = "N,..")]
    threads: Vec<usize>,
    /// Run only these workloads, and `machine`.
    #[arg(long, value_delimiter = ',', value_name = "WORKLOAD,..")]
    only: Vec<String>,
    /// Leave out the runs at other sizes.
    #[arg(long)]
    no_growth: bool,
}

fn workload_of(command: &str) -> &str {
    command.split(' ').next().unwrap_or_default()
}

/// The number at a path such as `peer/tps`, or NaN.
fn figure(report: &Value, path: &str) -> f64 {
    report.pointer(&format!("/{path}")).and_then(Value::as_f64).unwrap_or(f64::NAN)
}

/// A command with its scale, and with a bot thread for each core that is not the server's.
fn command(base: &str, scale: f64, options: &Options) -> String {
    let (mut command, workload, cores) = (base.to_owned(), workload_of(base), cores::available());
    if scale != 1.0 && !["machine", "executor"].contains(&workload) {
        command += &format!(" --scale={}", scale as f32);
    }
    let spare = options.server_cores.map_or(0, |server| cores.saturating_sub(server));
    let threads = if spare > 0 { spare.min(cores / 2) } else { cores / 2 };
    if threads > 1 && !WITHOUT_BOTS.contains(&workload) {
        command += &format!(" --bot-threads={threads}");
    }
    command
}

fn refuse_options_of_one_run(options: &Options) -> Result<()> {
    let is_plain = options.tables == 0 && !options.baselines && options.profile.is_none();
    ensure!(is_plain, "--tables, --baselines and --profile are for a single workload");
    Ok(())
}

impl Args {
    fn wants(&self, command: &str) -> bool {
        let workload = workload_of(command);
        self.only.is_empty() || workload == "machine" || self.only.contains(&workload.into())
    }

    fn core_counts(&self) -> Result<Vec<usize>> {
        let all = cores::available();
        let doubling = (0..usize::BITS).map(|power| 1 << power).take_while(|&count| count < all);
        let mut counts = match self.threads.is_empty() {
            true => doubling.chain([all]).collect(),
            false => self.threads.clone(),
        };
        counts.sort_unstable();
        counts.dedup();
        let fit = counts.iter().all(|count| (1..=all).contains(count));
        ensure!(fit, "each of --threads is from 1 to {all}, the cores of this host");
        Ok(counts)
    }

    /// Writes both files, and returns every fault so far.
    fn write(&self, results: &Value) -> Result<Vec<String>> {
        let runs = results["runs"].as_object().into_iter().flat_map(Map::values);
        let lists = [&results["cores"], &results["growth"]["runs"]];
        let runs = runs.chain(lists.into_iter().filter_map(Value::as_array).flatten());
        let faults = Vec::from_iter(runs.flat_map(child::faults));
        let raw = self.out.with_extension("json");
        std::fs::write(&raw, format!("{results:#}\n"))
            .with_context(|| format!("cannot write {}", raw.display()))?;
        page::build(results, &faults).write(&self.out)?;
        Ok(faults)
    }
}

/// The files are written after every run, so that an interrupted suite leaves what it has.
pub fn run(args: &Args, options: &Options) -> Result<Report> {
    refuse_options_of_one_run(options)?;
    ensure!(args.out.with_extension("json") != args.out, "--out names the HTML file, not the JSON");
    for name in &args.only {
        ensure!(RUNS.iter().any(|run| workload_of(run.1) == name), "`{name}` is not a workload");
    }
    let (core_counts, alone) = (args.core_counts()?, Options { peer: None, ..options.clone() });
    let mut results = json!({
        "command": Vec::from_iter(std::env::args().skip(1)).join(" "),
        "hardware": hardware::describe(),
        "build": crate::BUILD,
        "scale": options.scale,
        "is_complete": false,
        "runs": {},
    });
    args.write(&results)?;

    for (name, base) in RUNS {
        let quicker = QUICKER.iter().find(|it| options.quick && it.0 == name);
        let Some(base) = quicker.map_or(Some(base), |it| it.1).filter(|it| args.wants(it)) else {
            continue;
        };
        let has_peer = match &options.peer {
            Some(Location::Program(_)) => ON_PEER.contains(&workload_of(base)),
            Some(_) => ON_PEER.contains(&workload_of(base)) && base != "recovery",
            None => false,
        };
        if has_peer || !base.contains("--peer") {
            let options = if has_peer { options } else { &alone };
            results["runs"][name] = child::run(&command(base, options.scale, options), options)?;
            args.write(&results)?;
        }
    }

    let mut swept = Vec::new();
    for base in SWEPT.into_iter().filter(|base| args.wants(base)) {
        for &count in &core_counts {
            let command = format!("{base} --server-cores={count}");
            let pinned = Options { server_cores: Some(count), ..alone.clone() };
            let command = self::command(&command, options.scale, &pinned);
            swept.push(child::run(&command, &Options { server_cores: None, ..pinned })?);
            results["cores"] = json!(swept);
            args.write(&results)?;
        }
    }

    let only = Vec::from_iter(args.only.iter().filter(|name| growth::covers(name)).cloned());
    if !args.no_growth && only.is_empty() == args.only.is_empty() {
        results["growth"] = growth::run(&growth::Args { only }, &alone)?.to_json();
    }
    results["is_complete"] = true.into();
    let faults = args.write(&results)?;
    let (heads, rows) = readings::targets(&results["runs"]);
    let text = format!("{}wrote {}\n", growth::columns(&heads, rows), args.out.display());
    let figures = std::mem::take(results.as_object_mut().expect("it was made as an object"));
    Ok(Report { figures, faults, text: Some(text) })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{Cli, Command};

    #[test]
    fn every_command_of_the_suite_is_one_that_its_workload_takes() {
        let quicker = QUICKER.into_iter().filter_map(|it| it.1);
        for base in RUNS.map(|run| run.1).into_iter().chain(SWEPT).chain(quicker) {
            let options = Cli::parse_from(["", "suite"]).options;
            let mut line = format!("bench-harness {}", command(base, 0.1, &options));
            if !WITHOUT_BOTS.contains(&workload_of(base)) && !line.contains("--bot-threads") {
                line += " --bot-threads=2";
            }
            if base.contains("--peer") {
                line += " --peer=http://127.0.0.1:1";
            }
            let cli = Cli::try_parse_from(line.split(' ')).unwrap_or_else(|why| panic!("{why}"));
            let Command::Workload(mut workload) = cli.command else { panic!("{line}") };
            workload.adapt(&cli.options).unwrap();
        }
    }
}
