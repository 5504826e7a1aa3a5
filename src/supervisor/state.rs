//! What a supervisor keeps on disk, so that the next one carries on from wherever it was killed.
//!
//! Each step is written before it is taken.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::control::Thresholds;
use super::process::Record;
use super::saves::{Folder, Measure};
use crate::private::write_private;

const VERSION: u32 = 1;
const FILE: &str = "state.json";
/// A supervisor that has just been killed may hold its lock for a moment.
const LOCK_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Running,
    /// A planned restart has begun, and no exit has been asked for.
    Restarting,
    /// It must not be asked twice, since many servers take that as an order to drop their save.
    AskedToExit,
}

/// A server that has been started, and not yet seen to stop in good order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub processes: Record,
    pub started_ms: i64,
    pub step: Step,
}

/// Thresholds that an order has changed. They hold until the flags themselves are changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changed {
    pub from: Thresholds,
    pub to: Thresholds,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub run: Option<Run>,
    /// The last run did not stop in good order, and no save has been accepted since.
    pub has_crashed: bool,
    pub restarts: u64,
    pub folder: Option<Folder>,
    /// The save when it was last sound and at rest.
    pub measure: Measure,
    /// The worlds of a Worldkeep server at that time.
    pub worlds: Vec<String>,
    /// The stamp of the save that was last backed up or kept aside, and that backup's name.
    pub kept: Option<(u64, String)>,
    /// A backup to put back once the server has stopped.
    pub to_restore: Option<String>,
    /// The backup that is being put back.
    pub restoring: Option<String>,
    pub thresholds: Option<Changed>,
}

/// The state, and the sole right to change it.
pub struct Ledger {
    pub state: State,
    pub dir: PathBuf,
    _lock: File,
}

impl Ledger {
    /// `None` if a supervisor has it.
    pub fn open(dir: &Path) -> Result<Option<Self>> {
        let cannot_use = || format!("cannot keep the supervisor's state in {}", dir.display());
        dir.parent().into_iter().try_for_each(fs::create_dir_all).with_context(cannot_use)?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir).with_context(cannot_use)?;
        let (lock, began) =
            (File::create(dir.join("lock")).with_context(cannot_use)?, Instant::now());
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_WAIT => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_WAIT / 50),
                locked => break locked.with_context(cannot_use)?,
            }
        }
        let path = dir.join(FILE);
        let state = read(&path).with_context(|| {
            format!(
                "cannot read {}. To start afresh, see that the server is stopped and its save is \
                 sound, and remove that file",
                path.display()
            )
        })?;
        Ok(Some(Self { state, dir: dir.into(), _lock: lock }))
    }

    /// The change stands in memory even if it cannot be written.
    pub fn update(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        change(&mut self.state);
        let (mut value, path) = (serde_json::to_value(&self.state)?, self.dir.join(FILE));
        value["version"] = VERSION.into();
        write_private(&path, &serde_json::to_vec_pretty(&value)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// For changes that must not hold up a save or a stop, even on a full disk.
    pub fn note(&mut self, change: impl FnOnce(&mut State)) {
        if let Err(why) = self.update(change) {
            tracing::warn!("{why:#}");
        }
    }
}

/// The save that is supervised from this state folder. It takes no lock.
pub fn supervised_folder(dir: &Path) -> Option<Folder> {
    read(&dir.join(FILE)).ok()?.folder
}

fn read(path: &Path) -> Result<State> {
    let value: Value = match fs::read(path) {
        Err(why) if why.kind() == ErrorKind::NotFound => return Ok(State::default()),
        bytes => serde_json::from_slice(&bytes?)?,
    };
    if value["version"] != VERSION {
        bail!("its format is version {}, and this Worldkeep reads {VERSION}", value["version"]);
    }
    Ok(State::deserialize(value)?)
}
