//! Runs one workload as a new process of this program, so that its failure ends nothing else and
//! the memory that it took is returned.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::Options;
use crate::modules::Backend;
use crate::peer::Location;
use crate::process::{self, Process};

/// A workload's own waits end sooner.
const RUN_WAIT: Duration = Duration::from_secs(6 * 3600);
/// How long an interrupted one has to remove its files.
const CLEAN_UP_WAIT: Duration = Duration::from_secs(10);

/// The report of `bench-harness ARGS`, with `command` added. A run that gave none has only
/// `correct` and `faults`. It is an error only if this process is interrupted.
pub fn run(args: &str, options: &Options) -> Result<Value> {
    eprintln!("== {args}");
    let outcome = report_of(args, options);
    process::fail_if_interrupted()?;
    let failed = |error| json!({ "correct": false, "faults": [format!("{error:#}")] });
    let mut report = outcome.unwrap_or_else(failed);
    report["command"] = args.into();
    Ok(report)
}

/// What a run found wrong, each with its command.
pub fn faults(report: &Value) -> impl Iterator<Item = String> {
    let command = report["command"].as_str().unwrap_or_default();
    let faults = report["faults"].as_array().into_iter().flatten().filter_map(Value::as_str);
    faults.map(move |fault| format!("{command}: {fault}"))
}

fn report_of(args: &str, options: &Options) -> Result<Value> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(args.split_whitespace()).arg("--json");
    command.args(options.quick.then_some("--quick"));
    command.args(options.seconds.map(|seconds| format!("--seconds={seconds}")));
    command.args((options.backend == Backend::Linked).then_some("--backend=linked"));
    command.arg(format!("--runs={}", options.runs));
    command.args(options.server_cores.map(|cores| format!("--server-cores={cores}")));
    match &options.peer {
        Some(Location::Program(path)) => _ = command.arg("--peer").arg(path),
        Some(Location::Server(address)) => _ = command.arg(format!("--peer=http://{address}")),
        None => {}
    }
    if let Some(root) = &options.data_root {
        command.arg("--data-root").arg(root);
    }
    let (mut child, deadline) =
        (Process::spawn("the workload", &mut command)?, Instant::now() + RUN_WAIT);
    let line = child.line(deadline).and_then(|line| child.wait(deadline).map(|_| line));
    let given_up = Instant::now() + CLEAN_UP_WAIT;
    // Signalling fails once it has ended.
    while child.signal(Signal::TERM).is_ok() && Instant::now() < given_up {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Value::Object(serde_json::from_str(&line?)?))
}
