//! Where and how eagerly threads run, so that nothing takes the processor from play.

use rustix::thread::{CpuSet, sched_setaffinity};

use crate::limits::BACKGROUND_NICENESS;

/// Lowers the calling thread's priority, for good.
pub fn yield_to_play() {
    // Where that is refused the work is only less polite.
    _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), BACKGROUND_NICENESS);
}

/// Pins the calling thread.
pub(super) fn keep_to_core(core: usize) -> Result<(), String> {
    let mut cores = CpuSet::new();
    if core < CpuSet::MAX_CPU {
        cores.set(core);
    }
    sched_setaffinity(None, &cores).map_err(|why| format!("cannot keep to core {core}: {why}"))
}

/// Runs `work` on a rayon pool of its own, since the shared one sends every world's updates. Each
/// worker first runs `prepare`.
pub(super) fn on_own_workers<R: Send>(
    name: &'static str,
    prepare: fn(),
    work: impl FnOnce() -> R + Send,
) -> R {
    let workers = rayon::ThreadPoolBuilder::new().thread_name(|_| name.into());
    match workers.start_handler(move |_| prepare()).build() {
        Ok(workers) => workers.install(work),
        Err(_) => work(),
    }
}

/// Likewise, at low priority.
pub(super) fn in_background<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    on_own_workers("background", yield_to_play, work)
}
