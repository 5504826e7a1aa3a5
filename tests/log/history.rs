//! The frames that a test has appended, kept to compare with what a log replays.

use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use worldkeep::log::{Disk, Frame, Log, LogOptions, OpenError, Recovery, WriteError};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct History {
    /// First transaction, count and payload.
    pub frames: Vec<(u64, u32, Vec<u8>)>,
}

impl History {
    pub fn next_txn(&self) -> u64 {
        self.frames.last().map_or(1, |(first, count, _)| first + u64::from(*count))
    }

    /// Records the frame even if the append fails, since it may still reach the disk.
    pub fn append(&mut self, log: &mut Log, count: u32, payload: &[u8]) -> Result<(), WriteError> {
        let first_txn = self.next_txn();
        self.frames.push((first_txn, count, payload.to_vec()));
        log.append(Frame { first_txn, txn_count: count, payload })
    }

    /// Appends a frame that may be empty, all zeros, near a block's edge or several blocks long.
    pub fn append_any(&mut self, log: &mut Log, rng: &mut Rng) -> Result<(), WriteError> {
        let length = match rng.u8(..10) {
            0 => 0,
            1 => rng.usize(4016..4048),
            2 => rng.usize(..30_000),
            _ => rng.usize(..1500),
        };
        let mut payload = vec![0; length];
        if rng.u8(..8) > 0 {
            rng.fill(&mut payload);
        }
        self.append(log, rng.u32(..4), &payload)
    }
}

impl std::fmt::Debug for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} frames, up to transaction {}", self.frames.len(), self.next_txn() - 1)
    }
}

/// Opens a log and collects what it replays.
pub fn replay(
    disk: Arc<dyn Disk>,
    dir: &Path,
    options: LogOptions,
) -> Result<(Log, Recovery, History), OpenError> {
    let mut history = History::default();
    let (log, recovery) = Log::open(disk, dir, options, |frame| {
        history.frames.push((frame.first_txn, frame.txn_count, frame.payload.to_vec()));
        Ok(())
    })?;
    assert_eq!(recovery.frames, history.frames.len() as u64);
    assert_eq!(recovery.last_txn, history.next_txn() - 1);
    assert_eq!(
        recovery.bytes,
        history.frames.iter().map(|frame| frame.2.len() as u64).sum::<u64>()
    );
    Ok((log, recovery, history))
}

/// Segments of `blocks` blocks, made without a thread so that a seed repeats exactly.
pub fn segments_of(blocks: u64) -> LogOptions {
    LogOptions { segment_bytes: blocks * 4096, prepare_ahead: false }
}
