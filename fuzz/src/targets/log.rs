//! A log's directory, with plain and packed segments, through a start, a check and a repair.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::{Target, Verdict};
use crate::limits::{SEGMENT_BYTES_FIRST, SEGMENT_BYTES_MAX, SEGMENT_BYTES_MIN};
use crate::log::{Disk, Frame, Log, LogOptions, Mark, OpenError, Recovery, Salvage, Segments};
use crate::memory_disk::MemoryDisk;

/// Log segments. A log that opens must take another frame, and give it back at the next start.
pub const LOG: Target = Target { name: "log", decode, seeds };

pub(super) fn open(disk: &Arc<MemoryDisk>) -> Result<(Log, Recovery), OpenError> {
    let options = LogOptions { segment_bytes: SEGMENT_BYTES_MIN, prepare_ahead: false };
    Log::open(disk.clone(), Path::new("log"), options, |_| Ok(()))
}

fn decode(input: &[u8]) -> Verdict {
    let disk = Arc::new(MemoryDisk::from_input(input));
    let segments = Segments::list(&*disk, Path::new("log"))?;
    let marks = segments.audit().1;
    let (mut log, before) = open(&disk).inspect_err(|_| _ = repair(&segments, &marks))?;
    let first_txn = before.last_txn.max(log.mark().last_txn()) + 1;
    log.append(Frame { first_txn, txn_count: 1, payload: b"one more" })?;
    log.seal()?;
    assert_eq!(open(&disk)?.1.frames, before.frames + 1);
    Ok(())
}

fn repair(segments: &Segments<'_>, marks: &[Mark]) -> Verdict {
    let salvage = Salvage::plan(segments, None, &mut |_| Ok(ControlFlow::Continue(())))?;
    // A cut writes a segment at the full size that it was made with, and large ones are allowed.
    let size = |mark: &Mark| bytemuck::pod_read_unaligned::<u64>(&mark.as_bytes()[40..48]);
    let is_large = |mark: Mark| (SEGMENT_BYTES_FIRST..=SEGMENT_BYTES_MAX).contains(&size(&mark));
    let firsts = segments.files.keys().filter_map(|&sequence| segments.mark(sequence).ok());
    if !marks.iter().copied().chain(firsts).any(is_large) {
        salvage.cut(segments)?;
    }
    Ok(())
}

fn seeds() -> Vec<Vec<u8>> {
    let disk = Arc::new(MemoryDisk::default());
    let (mut log, mut seeds) = (open(&disk).unwrap().0, Vec::new());
    for first_txn in [1, 3, 5] {
        log.append(Frame { first_txn, txn_count: 0, payload: b"part" }).unwrap();
        log.append(Frame { first_txn, txn_count: 2, payload: b"two transactions" }).unwrap();
        log.commit().unwrap();
        seeds.push(disk.to_input());
    }
    log.seal().unwrap();
    let live = log.checkpoint(0).unwrap();
    seeds.push(disk.to_input());
    for sequence in 1..live.sequence() {
        let segments = Segments::list(&*disk, Path::new("log")).unwrap();
        segments.pack(sequence, &live).unwrap();
        disk.remove(&segments.files[&sequence][0].path).unwrap();
        seeds.push(disk.to_input());
    }
    seeds
}
