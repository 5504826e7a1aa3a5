//! The disk that holds the server's data: how soon and how much it syncs, and how fast a file in
//! the page cache comes into new memory.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use memmap2::{Advice, MmapMut};
use serde_json::{Value, json};

use super::quickest;
use crate::process;

const BLOCK_BYTES: usize = 4 << 10;
const BULK_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 256 << 20;

/// Bytes that no layer below can compress.
fn noise(bytes: usize) -> Vec<u8> {
    (0..bytes as u64 / 8).flat_map(|at| records::values_of(at)[2].to_le_bytes()).collect()
}

/// Writes over blocks that are already on the disk, which spares the file system's journal.
pub fn sync(directory: &Path, time: Duration) -> Result<Value> {
    let (path, bulk) = (directory.join("synced"), noise(BULK_BYTES));
    let file = File::create(&path)?;
    let write = |bytes: &[u8], at: usize| -> Result<()> {
        file.write_all_at(bytes, at as u64)?;
        Ok(file.sync_data()?)
    };
    let bulk_seconds = quickest(time, || write(&bulk, 0))?;
    let (deadline, mut ms) = (Instant::now() + time, Vec::new());
    for (at, block) in bulk.chunks(BLOCK_BYTES).enumerate().cycle() {
        process::fail_if_interrupted()?;
        let started = Instant::now();
        write(block, at * BLOCK_BYTES)?;
        ms.push(started.elapsed().as_secs_f64() * 1e3);
        if Instant::now() >= deadline {
            break;
        }
    }
    ensure!(std::fs::read(path)? == bulk, "a synced file differs from what was written");
    ms.sort_by(f64::total_cmp);
    Ok(json!({
        "syncs_per_s": 1e3 / ms[ms.len() / 2],
        "p50_ms": ms[ms.len() / 2],
        "p99_ms": ms[ms.len() * 99 / 100],
        "bytes_per_s": BULK_BYTES as f64 / bulk_seconds,
    }))
}

/// On one core. Each round maps its own memory, since an allocator would hand back the last.
pub fn read_bytes_per_s(directory: &Path, time: Duration) -> Result<f64> {
    let (path, contents) = (directory.join("read"), noise(1 << 20).repeat(READ_BYTES >> 20));
    std::fs::write(&path, &contents)?;
    let mut held = None;
    let seconds = quickest(time, || {
        let memory = held.insert(MmapMut::map_anon(READ_BYTES)?);
        // A kernel without huge pages refuses, and is measured as it is.
        let _ = memory.advise(Advice::HugePage);
        Ok(File::open(&path)?.read_exact(memory)?)
    })?;
    ensure!(held.as_deref() == Some(&contents), "a file was not read as it was written");
    Ok(READ_BYTES as f64 / seconds)
}
