//! The packed segments that were read last, so that a reader who comes back need not unpack them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::disk::Disk;
use super::error::DiskError;
use super::scan::SegmentFile;
use super::segments::Stored;
use crate::limits::UNPACKED_SEGMENTS_MAX;

type Kept = Vec<(PathBuf, Arc<[u8]>)>;

/// The one used last is at the end. A packed file never changes.
#[derive(Default)]
pub(crate) struct Unpacked(Mutex<Kept>);

impl Unpacked {
    fn lock(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn read(&self, disk: &dyn Disk, stored: &Stored) -> Result<SegmentFile, DiskError> {
        let Stored { name, path, is_packed } = stored.clone();
        let known = self.lock().iter().find(|kept| kept.0 == path).map(|kept| kept.1.clone());
        let bytes = match known {
            Some(bytes) => bytes,
            None => match SegmentFile::read(disk, stored)? {
                file if is_packed && file.pack_fault.is_none() => Arc::from(&**file.bytes),
                file => return Ok(file),
            },
        };
        let mut kept = self.lock();
        kept.retain(|kept| kept.0 != path);
        kept.push((path.clone(), bytes.clone()));
        if kept.len() > UNPACKED_SEGMENTS_MAX {
            kept.remove(0);
        }
        Ok(SegmentFile { name, path, bytes: Box::new(bytes), is_packed, pack_fault: None })
    }

    pub fn clear(&self) {
        self.lock().clear();
    }
}
