//! The server's standard input: a named pipe, which outlives the supervisor and never ends.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat};
use rustix::io::Errno;

pub struct Input(PathBuf);

impl Input {
    pub fn create(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join("input");
        match mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0) {
            Ok(()) | Err(Errno::EXIST) => Ok(Self(path)),
            Err(why) => Err(why).with_context(|| {
                format!("cannot make the pipe {}; give --state-dir on a local disk", path.display())
            }),
        }
    }

    /// Open both ways, so that opening does not wait and reading finds no end.
    fn open(&self, flags: OFlags) -> std::io::Result<File> {
        File::options().read(true).write(true).custom_flags(flags.bits() as i32).open(&self.0)
    }

    /// Writes fail rather than wait if the server does not read.
    pub fn for_actions(&self) -> std::io::Result<File> {
        self.open(OFlags::NONBLOCK)
    }

    /// An order to stop that the last server never read is not left for the next.
    pub fn drain(&self) -> std::io::Result<()> {
        _ = self.open(OFlags::NONBLOCK)?.read_to_end(&mut Vec::new());
        Ok(())
    }

    pub fn for_server(&self) -> std::io::Result<File> {
        self.open(OFlags::empty())
    }

    /// Passes on what the operator types.
    pub fn relay(&self) -> Result<()> {
        let (mut pipe, mut stdin, mut bytes) = (self.for_server()?, std::io::stdin(), [0; 8192]);
        let relay = move || loop {
            _ = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None);
            // Reading a terminal from the background would stop the whole supervisor.
            let is_in_front = rustix::termios::tcgetpgrp(&stdin) == Ok(rustix::process::getpgrp());
            if stdin.is_terminal() && !is_in_front {
                std::thread::sleep(Duration::from_millis(200));
                continue;
            }
            match stdin.read(&mut bytes) {
                Ok(count @ 1..) if pipe.write_all(&bytes[..count]).is_ok() => {}
                _ => break,
            }
        };
        std::thread::Builder::new().name("input".into()).spawn(relay)?;
        Ok(())
    }
}
