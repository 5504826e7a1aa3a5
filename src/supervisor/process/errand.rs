//! Running a short command, such as a check of the save, within a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use worldkeep::limits::GAME_ANSWER_BYTES_MAX;

use crate::times::written;

/// Variables that are the supervisor's own, and that nothing which it starts inherits.
pub const PRIVATE_VARIABLES: [&str; 6] = [
    "NOTIFY_SOCKET",
    "WATCHDOG_USEC",
    "WATCHDOG_PID",
    "WORLDKEEP_FLEET_TOKEN",
    "WORLDKEEP_HUB_TOKEN",
    "WORLDKEEP_WEBHOOK",
];

/// A command that writes more than this is stopped, since its output is held in memory.
const OUTPUT_BYTES_MAX: u64 = 64 * GAME_ANSWER_BYTES_MAX as u64;

pub struct Finished {
    /// Why it failed, with the last line that it wrote.
    pub failure: Option<String>,
    pub stdout: String,
}

impl Finished {
    pub fn into_stdout(self) -> Result<String> {
        self.failure.map_or(Ok(self.stdout), |why| Err(anyhow::Error::msg(why)))
    }
}

/// An error means that it could not be run, or did not end. Its own children end with it.
pub fn run(command: &mut Command, limit: Duration) -> Result<Finished> {
    // Files and not pipes, which a child that it leaves behind would hold open.
    let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (capture()?, capture()?);
    PRIVATE_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let program = command.get_program().to_string_lossy().into_owned();
    let mut child =
        (command.process_group(0).spawn()).with_context(|| format!("cannot run `{program}`"))?;
    let (pid, deadline) = (Pid::from_child(&child), Instant::now() + limit);
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let is_too_long = |file: &File| file.metadata().is_ok_and(|it| it.len() > OUTPUT_BYTES_MAX);
    let cut_short = loop {
        match waitid(WaitId::Pid(pid), peek) {
            Ok(None) if Instant::now() >= deadline => {
                break Some(format!("did not end within {}", written(limit)));
            }
            Ok(None) if is_too_long(&stdout) || is_too_long(&stderr) => {
                break Some(format!("wrote more than {OUTPUT_BYTES_MAX} bytes"));
            }
            Ok(None) => std::thread::sleep(Duration::from_millis(5)),
            _ => break None,
        }
    };
    // Until the child is reaped, its number can name no other group.
    _ = kill_process_group(pid, Signal::KILL);
    let status = child.wait()?;
    if let Some(why) = cut_short {
        bail!("`{program}` {why}");
    }
    let (stdout, stderr) = (text(stdout)?, text(stderr)?);
    let last_line = stdout.lines().chain(stderr.lines()).rfind(|line| !line.trim().is_empty());
    let failure = (!status.success()).then(|| match last_line {
        Some(line) => format!("{line:.300} ({status})"),
        None => status.to_string(),
    });
    Ok(Finished { failure, stdout })
}

fn text(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(GAME_ANSWER_BYTES_MAX as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
