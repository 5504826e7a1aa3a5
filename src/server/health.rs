//! Whether the server is running, and if not, why. Every thread reports here, and none recovers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::ServerError;

#[derive(Default)]
struct State {
    is_stopping: bool,
    failure: Option<String>,
}

#[derive(Default)]
pub(super) struct Health {
    state: Mutex<State>,
    changed: Condvar,
}

/// Locks a mutex. If its holder panicked the server is already stopping, and must be able to.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Health {
    /// Asks the server to stop. The first failure given is kept.
    pub fn stop(&self, failure: Option<String>) {
        let mut state = lock(&self.state);
        state.is_stopping = true;
        state.failure = state.failure.take().or(failure);
        self.changed.notify_all();
    }

    pub fn wait_for_stop(&self) {
        drop(self.changed.wait_while(lock(&self.state), |state| !state.is_stopping));
    }

    /// Waits at most `time`, and says whether the server is stopping.
    pub fn wait_for_stop_within(&self, time: Duration) -> bool {
        let woken = self.changed.wait_timeout_while(lock(&self.state), time, |it| !it.is_stopping);
        woken.map_or(true, |(state, _)| state.is_stopping)
    }

    pub fn failure(&self) -> Option<String> {
        lock(&self.state).failure.clone()
    }

    /// Why the server is not serving, if it is not.
    pub fn complaint(&self) -> Option<String> {
        let state = lock(&self.state);
        state.failure.clone().or_else(|| state.is_stopping.then(|| "the server is stopping".into()))
    }

    /// Starts a thread whose error or panic stops the server.
    pub fn spawn(
        self: &Arc<Self>,
        name: String,
        body: impl FnOnce() -> Result<(), String> + Send + 'static,
    ) -> Result<JoinHandle<()>, ServerError> {
        let (health, thread) = (self.clone(), std::thread::Builder::new().name(name.clone()));
        let run = move || match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(())) => {}
            Ok(Err(why)) => health.stop(Some(why)),
            Err(_) => {
                health.stop(Some(format!("thread `{name}` panicked, which is a bug in Worldkeep")))
            }
        };
        thread.spawn(run).map_err(ServerError::io("cannot start a thread"))
    }
}
