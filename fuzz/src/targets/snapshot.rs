//! A folder of snapshots: each is checked, and the newest is loaded with those that it builds on.
//!
//! A trailer that gives its root no length has that filled in, so that a mutation can grow a root.

use std::path::Path;
use std::sync::Arc;

use super::{Target, Verdict};
use crate::contents::contents;
use crate::history::snapshot::{self, Catalog};
use crate::log::Frame;
use crate::memory_disk::MemoryDisk;
use crate::sample::HISTORY;

/// Snapshot files. A world that loads must have sound rows and indexes.
pub const SNAPSHOT: Target = Target { name: "snapshot", decode, seeds };

fn decode(input: &[u8]) -> Verdict {
    let disk = MemoryDisk::from_input(input);
    disk.edit_each(|file| {
        if let Some((body, [offset, 0, checksum])) = trailer_of(file) {
            set_trailer(file, body, [offset, (body as u64).saturating_sub(offset), checksum]);
        }
    });
    let catalog = Catalog::list(&disk, Path::new("snapshots"))?;
    catalog.verify(&catalog.snapshots);
    let newest = catalog.snapshots.len().checked_sub(1).ok_or("no snapshot")?;
    contents(&catalog.load(newest).map_err(|fault| fault.why)?.world.finish());
    Ok(())
}

/// Where a file's trailer starts, and its words: the root's offset, length and checksum.
fn trailer_of(file: &[u8]) -> Option<(usize, [u64; 3])> {
    let (body, trailer) = file.split_last_chunk::<24>()?;
    Some((body.len(), bytemuck::cast(*trailer)))
}

fn set_trailer(file: &mut Vec<u8>, at: usize, words: [u64; 3]) {
    file.truncate(at);
    file.extend_from_slice(bytemuck::bytes_of(&words));
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for chain in [&[1][..], &[1, 2, 3], &[2, 4], &[4]] {
        let (disk, mut ledger) = (MemoryDisk::default(), None);
        let (mut log, _) = super::log::open(&Arc::default()).unwrap();
        for &at in chain {
            let (world, last_txn) = (&HISTORY[at].1, log.mark().last_txn());
            let txn_count = (world.txn().0 - last_txn) as u32;
            log.append(Frame { first_txn: last_txn + 1, txn_count, payload: &[] }).unwrap();
            let (dir, mark) = (Path::new("snapshots"), log.checkpoint(0).unwrap());
            ledger = Some(snapshot::write(&disk, dir, (world, &mark), ledger.as_ref()).unwrap().0);
        }
        seeds.push(disk.to_input());
        disk.edit_each(|file| {
            let (_, [offset, length, checksum]) = trailer_of(file).unwrap();
            set_trailer(file, (offset + length) as usize, [offset, 0, checksum]);
        });
        seeds.push(disk.to_input());
    }
    seeds
}
