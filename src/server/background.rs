//! Running work that must not take the processor from play.

use crate::limits::BACKGROUND_NICENESS;

/// Lowers the calling thread's priority, for good.
pub fn yield_to_play() {
    // Where that is refused the work is only less polite.
    _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), BACKGROUND_NICENESS);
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
