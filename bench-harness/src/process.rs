//! Child processes that never outlive the harness, and waits that always end.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};

use crate::hardware;

/// How often a wait looks for an interrupt.
const WAIT_STEP: Duration = Duration::from_millis(20);
/// Lines of a child's output that may wait to be read.
const LINES_MAX: usize = 64;

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Turns SIGINT, SIGTERM and SIGHUP into an error from the next wait, so that clean-up runs.
pub fn catch_interrupts() -> Result<()> {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        signal_hook::flag::register(signal.as_raw(), IS_INTERRUPTED.clone())?;
    }
    Ok(())
}

pub fn fail_if_interrupted() -> Result<()> {
    ensure!(!IS_INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// The directory of this executable.
pub fn own_directory() -> Result<PathBuf> {
    let mut path = std::env::current_exe()?;
    path.pop();
    Ok(path)
}

/// A command for one of the workspace's programs, which ignores the caller's `WORLDKEEP_*`.
pub fn sibling(name: &str) -> Result<Command> {
    let path = own_directory()?.join(name);
    ensure!(
        path.is_file(),
        "{} is missing; run `cargo build --release --workspace`",
        path.display()
    );
    let mut command = Command::new(path);
    for (key, _) in std::env::vars_os() {
        if key.as_encoded_bytes().starts_with(b"WORLDKEEP_") {
            command.env_remove(key);
        }
    }
    Ok(command)
}

/// A running child. Dropping it kills it.
pub struct Process {
    name: &'static str,
    child: Child,
    running: Running,
    lines: Receiver<String>,
}

impl Process {
    /// Call it on the main thread: the kernel kills the child when the calling thread ends.
    pub fn spawn(name: &'static str, command: &mut Command) -> Result<Self> {
        let die_with_parent = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(die_with_parent);
        }
        let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {name}"))?;
        let output = BufReader::new(child.stdout.take().expect("the output is piped"));
        let (sender, lines) = sync_channel(LINES_MAX);
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { name, running: Running(child.id()), child, lines })
    }

    /// Throws away its standard output from now on, so that it never waits to be read.
    pub fn discard_output(&mut self) {
        let lines = std::mem::replace(&mut self.lines, sync_channel(0).1);
        std::thread::spawn(move || lines.into_iter().for_each(drop));
    }

    /// The next line of its standard output.
    pub fn line(&mut self, deadline: Instant) -> Result<String> {
        let name = self.name;
        loop {
            let line = self.lines.recv_timeout(WAIT_STEP);
            fail_if_interrupted()?;
            match line {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Disconnected) => {
                    bail!("{name} ended early with {}", self.wait(deadline)?)
                }
                Err(RecvTimeoutError::Timeout) => {
                    ensure!(Instant::now() < deadline, "ran out of time waiting for {name}")
                }
            }
        }
    }

    pub fn wait(&mut self, deadline: Instant) -> Result<ExitStatus> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            fail_if_interrupted()?;
            ensure!(Instant::now() < deadline, "ran out of time waiting for {} to end", self.name);
            std::thread::sleep(WAIT_STEP);
        }
    }

    pub fn fail_if_ended(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} ended early with {status}", self.name),
            None => Ok(()),
        }
    }

    /// Fails if it has already ended.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        self.fail_if_ended()?;
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }
}

impl Deref for Process {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.running
    }
}

/// Any process, by its id, whose use of the machine can be read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Running(pub u32);

impl Running {
    pub fn id(&self) -> u32 {
        self.0
    }

    /// Its resident memory, files that it has mapped included.
    pub fn resident_bytes(&self) -> Result<u64> {
        let statm = std::fs::read_to_string(format!("/proc/{}/statm", self.id()))?;
        let pages: u64 = statm.split(' ').nth(1).context("statm is cut short")?.parse()?;
        Ok(pages * rustix::param::page_size() as u64)
    }

    /// The most that its resident memory has been.
    pub fn peak_bytes(&self) -> Result<u64> {
        hardware::bytes(&format!("/proc/{}/status", self.id()), "VmHWM")
            .context("no peak of memory")
    }

    /// The user and system time of all its threads, io_uring's workers among them.
    pub fn cpu_seconds(&self) -> Result<f64> {
        seconds_in(&std::fs::read_to_string(format!("/proc/{}/stat", self.id()))?)
    }

    /// The time of its living threads, summed by the first word of their names.
    pub fn cpu_seconds_by_thread(&self) -> Result<BTreeMap<String, f64>> {
        let mut seconds = BTreeMap::new();
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.id()))? {
            // A thread may end between the listing and the reading.
            let Ok(stat) = std::fs::read_to_string(thread?.path().join("stat")) else { continue };
            let name = stat.split(['(', ')']).nth(1).and_then(|name| name.split([' ', '-']).next());
            *seconds.entry(name.unwrap_or_default().into()).or_default() += seconds_in(&stat)?;
        }
        Ok(seconds)
    }
}

fn seconds_in(stat: &str) -> Result<f64> {
    let ticks = cpu_ticks(stat).with_context(|| format!("cannot read a time in {stat:?}"))?;
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Fields 14 and 15 of `/proc/PID/stat`. Field 2, the name, may hold spaces and brackets.
fn cpu_ticks(stat: &str) -> Option<u64> {
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(str::parse::<u64>);
    Some(fields.next()?.ok()? + fields.next()?.ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_user_plus_system_whatever_the_name() {
        assert_eq!(cpu_ticks("7 (a) b) S 1 7 7 0 -1 0 9 9 9 9 300 45 8 8 20"), Some(345));
    }

    #[test]
    fn a_silent_child_times_out_and_is_gone_once_dropped() {
        let mut child = Process::spawn("sleep", Command::new("sleep").arg("30")).unwrap();
        assert!(child.line(Instant::now()).is_err());
        let entry = PathBuf::from(format!("/proc/{}", child.id()));
        assert!(entry.exists());
        drop(child);
        assert!(!entry.exists());
    }
}
