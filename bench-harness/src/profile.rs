//! Records one process with `perf` for the length of a measured window.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use crate::process::Process;

/// A prime, so that samples do not fall in step with the ticks.
const SAMPLES_PER_S: &str = "997";
/// Stacks are copied and unwound later, so the ordinary release build serves.
const CALL_GRAPH: &str = "dwarf,16384";
const FINISH_WAIT: Duration = Duration::from_secs(60);
const ADVICE: &str = "profiling needs `perf`, and kernel.perf_event_paranoid at 2 or less";

/// Whose time to record.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Subject {
    Server,
    Bot,
}

pub struct Profile(Process);

impl Profile {
    /// Samples on the clock, since virtual machines often have no hardware counters.
    pub fn start(file: &Path, process_id: u32) -> Result<Self> {
        let mut perf = Command::new("perf");
        perf.args(["record", "-e", "cpu-clock", "-F", SAMPLES_PER_S, "--call-graph", CALL_GRAPH]);
        perf.args(["--no-buildid-cache", "-p", &process_id.to_string(), "-o"]).arg(file);
        Process::spawn("perf", &mut perf).map(Self).context(ADVICE)
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.signal(Signal::INT).context(ADVICE)?;
        let status = self.0.wait(Instant::now() + FINISH_WAIT)?;
        // Once its file is written, perf raises the signal again.
        let is_clean = status.success() || status.signal() == Some(Signal::INT.as_raw());
        ensure!(is_clean, "perf ended with {status}; {ADVICE}");
        Ok(())
    }
}
