//! `worldkeep replay`.

use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use worldkeep::history::Moment;
use worldkeep::ops::travel::{Difference, Divergence, Replay, Replayed, Span};
use worldkeep::runtime::{LinkedModules, WasmOptions, WasmRuntime};
use worldkeep::server::Config;
use worldkeep_module::host::Module;

use super::show::{Show, Speed, Venue};
use super::text::{fields, headline, one_line, value};
use crate::cli::project::Project;
use crate::cli::saves::Stopped;
use crate::cli::{Output, Reported, access, signals};

const SERVING: &str = "Serving the replay";

/// Run the recorded calls again, and report the first that comes out differently. Changes no file
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// The first transaction or time [default: the oldest that is kept]
    #[arg(long, value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    from: Option<Moment>,
    /// The last transaction or time
    #[arg(long, default_value = "latest", value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    to: Moment,
    /// Run this .wasm file or project folder in place of the recorded modules
    #[arg(long, value_name = "PATH")]
    module: Option<PathBuf>,
    /// Go on after a divergence, and count them
    #[arg(long)]
    keep_going: bool,
    /// How many times faster than it happened [default: 1 with --listen, else max]
    #[arg(long, value_name = "X|max")]
    speed: Option<Speed>,
    /// The memory limit of one WebAssembly instance
    #[arg(long, env = "WORLDKEEP_MODULE_MIB", default_value_t = 256, value_name = "MIB",
          value_parser = clap::value_parser!(u16).range(4..=4096))]
    module_mib: u16,
    #[command(flatten)]
    stopped: Stopped,
    /// Serve the replayed world to subscribers at this address
    #[arg(long, value_name = "ADDR", help_heading = SERVING)]
    listen: Option<SocketAddr>,
    /// Start only when a client has subscribed
    #[arg(long, requires = "listen", help_heading = SERVING)]
    wait: bool,
    /// Serve the last state until Ctrl-C
    #[arg(long, requires = "listen", help_heading = SERVING)]
    hold: bool,
    /// The server's PEM certificate chain, if it has not its own in the data directory
    #[arg(long, env = "WORLDKEEP_CERT", value_name = "FILE", help_heading = SERVING)]
    cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, env = "WORLDKEEP_KEY", value_name = "FILE", help_heading = SERVING)]
    key: Option<PathBuf>,
    #[command(flatten)]
    access: access::Flags,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    ensure!(args.cert.is_some() == args.key.is_some(), "--cert and --key go together");
    let data = args.stopped.lock()?;
    let past = data.world(&args.world)?.past();
    // Each recorded call ended in time once. A slower host must not make it a divergence.
    let (memory_bytes_max, options) = (usize::from(args.module_mib) << 20, WasmOptions::default());
    let call_time = options.long_call_time;
    let wasm = &WasmRuntime::new(WasmOptions { call_time, memory_bytes_max, ..options })?;
    let plan = Replay {
        span: Span { from: args.from, to: args.to },
        module: args.module.as_deref().map(|path| load(path, wasm)).transpose()?,
        keep_going: args.keep_going,
        linked: &LinkedModules::examples(),
        wasm,
    };
    let mut venue = None;
    if let Some(listen) = args.listen {
        let mut config = Config::new(&args.stopped.data);
        (config.listen, config.certificate) = (listen, args.cert.zip(args.key));
        config.access = args.access.into_config()?;
        let (world, files) = (args.world.clone(), past.files().clone());
        venue = Some(Venue { config, world, files, waits_for_subscriber: args.wait, output });
    }
    let (stop, stopped) = mpsc::channel();
    signals::on_stop(move || _ = stop.send(()))?;
    let speed = args.speed.unwrap_or(if venue.is_some() { Speed::REAL } else { Speed::MAX });
    let (mut show, mut error) = (Show::new(speed, venue, stopped), None);
    let report = plan.run(&past, &mut |scene| {
        show.watch(&scene).unwrap_or_else(|why| {
            error.get_or_insert(why);
            ControlFlow::Break(())
        })
    })?;
    error.map_or(Ok(()), Err)?;
    show.let_updates_out()?;
    output.print(&json!(report), &describe(&report))?;
    if args.hold {
        show.hold()?;
    }
    let failure = match &report.divergence {
        Some(first) => format!("the replay diverges at transaction {}", first.transaction["txn"]),
        None if report.interrupted => "the replay was interrupted".into(),
        None => return Ok(()),
    };
    Err(Reported(failure).into())
}

fn load(path: &Path, wasm: &WasmRuntime) -> Result<Arc<dyn Module>> {
    let file = if path.is_dir() { Project::at(path)?.build()? } else { path.into() };
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    wasm.load(&bytes).with_context(|| format!("cannot load {}", file.display()))
}

fn describe(report: &Replayed) -> String {
    let Some((first, last)) = report.first_txn.zip(report.last_txn) else {
        return "no transaction was replayed".into();
    };
    let summary = format!("replayed transactions {first} to {last}");
    let Some(Divergence { transaction, failure, difference, doubts, .. }) = &report.divergence
    else {
        return summary + ": no divergence";
    };
    let summary = format!("{summary}: {} diverged, first", report.diverged);
    let mut lines = vec![summary, headline(transaction)];
    match (failure, difference) {
        (Some(why), _) => lines.push(format!("    it now fails: {}", one_line(why))),
        (None, Some(Difference { table, key, field, recorded, replayed, .. })) => {
            let side = |side: &Value| match (field, side) {
                (Some(_), _) => value(side),
                (None, Value::Null) => "no such row".into(),
                (None, row) => fields(row),
            };
            lines.push(format!("    table     {table}"));
            lines.extend((!key.is_null()).then(|| format!("    key       {}", fields(key))));
            lines.extend(field.as_ref().map(|field| format!("    field     {}", one_line(field))));
            lines.push(format!("    recorded  {}", side(recorded)));
            lines.push(format!("    replayed  {}", side(replayed)));
        }
        (None, None) => {}
    }
    lines.extend(doubts.iter().map(|why| format!("the module may not be the cause: {why}")));
    lines.join("\n")
}
