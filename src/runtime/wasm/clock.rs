//! The thread that counts time for running calls, so that a call never reads the system's clock.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use wasmtime::Engine;

use crate::limits::WASM_CLOCK_TICK_MS;

/// A time limit, and the ticks that are sure to cover it.
#[derive(Clone, Copy, Default)]
pub(super) struct Allowance {
    pub time: Duration,
    pub ticks: u64,
}

impl Allowance {
    pub fn of(time: Duration) -> Self {
        let ticks = time.as_millis().div_ceil(WASM_CLOCK_TICK_MS.into()).min(u32::MAX.into());
        // The first tick may come at once.
        Self { time, ticks: ticks as u64 + 1 }
    }
}

pub(super) struct Clock {
    /// The engine's epoch, which wasmtime does not show.
    ticks: Arc<AtomicU64>,
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Clock {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let (ticks, (stop, stopped)) = (Arc::new(AtomicU64::new(0)), mpsc::channel());
        let (counter, tick) = (ticks.clone(), Duration::from_millis(WASM_CLOCK_TICK_MS));
        let thread = thread::Builder::new().name("wasm-clock".into()).spawn(move || {
            while stopped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                engine.increment_epoch();
                counter.fetch_add(1, Ordering::Relaxed);
            }
        })?;
        Ok(Self { ticks, stop, thread: Some(thread) })
    }

    #[inline]
    pub fn now(&self) -> u64 {
        self.ticks.load(Ordering::Relaxed)
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        _ = self.stop.send(());
        _ = self.thread.take().map(JoinHandle::join);
    }
}
