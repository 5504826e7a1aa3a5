//! Divides the host's cores between the server and everything else, by CPU affinity.
//!
//! A child inherits the affinity of the thread that starts it, and sizes its pools by it.

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

static SERVER_CORES: OnceLock<CpuSet> = OnceLock::new();

/// How many this thread may use.
pub fn available() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Keeps the first `count` cores for the server, and moves this thread to the rest, if any are left.
pub fn reserve(count: usize) -> Result<()> {
    let (mut rest, mut server) = (sched_getaffinity(None)?, CpuSet::new());
    let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&core| rest.is_set(core)));
    let all = cores.len();
    ensure!((1..=all).contains(&count), "the server can have 1 to {all} cores here, not {count}");
    for &core in &cores[..count] {
        server.set(core);
        rest.unset(core);
    }
    SERVER_CORES.get_or_init(|| server);
    if count < all {
        sched_setaffinity(None, &rest)?;
    }
    Ok(())
}

/// Runs `start` on the server's cores. The threads and processes that it starts stay there.
pub fn as_server<T>(start: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(server) = SERVER_CORES.get() else { return start() };
    let own = sched_getaffinity(None)?;
    sched_setaffinity(None, server)?;
    let started = start();
    sched_setaffinity(None, &own)?;
    started
}
