//! The orders that this host has taken. One is on the disk before it starts, so none runs twice.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::fleet::limits::KEYS_REMEMBERED;
use crate::fleet::protocol::{Ending, Taken};
use crate::private::write_private;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Kept {
    version: u32,
    /// Oldest first.
    keys: VecDeque<String>,
    last: Option<Taken>,
}

pub struct Journal {
    path: PathBuf,
    kept: Kept,
}

impl Journal {
    /// A damaged file must not keep the game down. The hub offers no order to two runs of a
    /// supervisor, so starting afresh repeats none unless the hub has been restored too.
    pub fn open(state_dir: &Path) -> Self {
        let path = state_dir.join("fleet-orders.json");
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let read = read.and_then(|kept: Kept| match kept.version {
            VERSION => Ok(kept),
            newer => {
                Err(io::Error::other(format!("it has format {newer}, from a newer Worldkeep")))
            }
        });
        let mut kept = read.unwrap_or_else(|why| {
            if why.kind() != ErrorKind::NotFound {
                tracing::warn!("cannot read {}, so it starts afresh: {why}", path.display());
            }
            Kept { version: VERSION, keys: VecDeque::new(), last: None }
        });
        if let Some(last) = &mut kept.last {
            last.ending.get_or_insert(Ending::Interrupted);
        }
        Self { path, kept }
    }

    pub fn last(&self) -> Option<&Taken> {
        self.kept.last.as_ref()
    }

    /// Whether this order was taken before. If so, it is the one to report.
    pub fn recall(&mut self, key: &str) -> bool {
        let is_known = self.kept.keys.iter().any(|known| known == key);
        if is_known && self.last().is_none_or(|last| last.key != key) {
            let why = "the host took this order earlier, and does not repeat it";
            self.kept.last =
                Some(Taken { key: key.into(), ending: Some(Ending::Failed(why.into())) });
        }
        is_known
    }

    pub fn begin(&mut self, key: String) -> Result<()> {
        self.kept.keys.push_back(key.clone());
        self.kept.keys.drain(..self.kept.keys.len().saturating_sub(KEYS_REMEMBERED));
        self.kept.last = Some(Taken { key, ending: None });
        self.write()
    }

    pub fn end(&mut self, ending: Ending) -> Result<()> {
        self.kept.last.as_mut().expect("an order has begun").ending = Some(ending);
        self.write()
    }

    fn write(&self) -> Result<()> {
        write_private(&self.path, &serde_json::to_vec(&self.kept)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
