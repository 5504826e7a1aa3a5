//! One world of a data directory that no server is using.

use std::marker::PhantomData;

use worldkeep_schema::TxnId;

use super::data_dir::ONE_OFF;
use super::{DataDir, Image, OpsError};
use crate::history::{self, Moment, Opened, Past, WorldFiles, append_load};
use crate::runtime::Clock;
use crate::store::Version;

/// One world of a locked [`DataDir`].
pub struct StoredWorld<'a> {
    pub(super) files: WorldFiles,
    lock: PhantomData<&'a DataDir>,
}

impl StoredWorld<'_> {
    pub(super) fn new(files: WorldFiles) -> Self {
        Self { files, lock: PhantomData }
    }

    /// Its history.
    pub fn past(&self) -> Past {
        Past::new(self.files.clone())
    }

    /// Its durable tables at a moment. Damage to the log after that moment does not matter.
    pub fn version_at(&self, moment: Moment) -> Result<Version, OpsError> {
        Ok(self.past().version_at(moment)?)
    }

    /// Those, and its modules.
    pub fn image_at(&self, moment: Moment) -> Result<Image, OpsError> {
        Ok(Image::gather(self.version_at(moment)?, &self.files)?)
    }

    /// Commits one transaction that makes the world equal to `world`, and returns its number. All
    /// that came before stays in the history, so a rewind to the number before undoes it.
    pub fn replace(&self, world: &Version, reason: &str) -> Result<TxnId, OpsError> {
        let no_module = || OpsError::Refused("the new state names no module".into());
        self.files.module(world.module().ok_or_else(no_module)?)?;
        let Opened { version: old, mut log, mut keeper, .. } = self.open()?;
        let (txn, time) = (TxnId(old.txn().0 + 1), Clock::after(old.time()).now());
        drop(old);
        let version = append_load(&mut log, world, (txn, time), reason)?;
        let mut save = || keeper.snapshot(&version, &log.checkpoint(keeper.last_sequence()?)?);
        if let Err(why) = save() {
            tracing::warn!("the change is in the log, but no snapshot of it was saved: {why}");
        }
        Ok(txn)
    }

    pub(super) fn open(&self) -> Result<Opened, OpsError> {
        let opened = history::open(&self.files, ONE_OFF, &mut |_| {})?;
        opened.skipped.iter().for_each(|fault| tracing::warn!("{fault}"));
        Ok(opened)
    }
}
