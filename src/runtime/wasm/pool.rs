//! A module's warm instances: one for each worker, and a few spares.
//!
//! No thread ever waits for an instance, and a worker's slot is on a cache line of its own. An
//! instance is out of its slot while it runs, so one that fails or is unwound through is dropped.

use std::sync::{Mutex, MutexGuard, TryLockError};

use super::failure::Failure;
use super::instance::{Instance, Program};
use crate::limits::{WASM_SPARE_INSTANCES_MAX, WASM_WORKERS_MAX};

#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Option<Box<Instance>>>);

impl Slot {
    #[inline]
    fn claim(&self) -> Option<MutexGuard<'_, Option<Box<Instance>>>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(emptied)) => Some(emptied.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

pub(super) struct Pool {
    /// The first is for threads outside any rayon pool.
    workers: Box<[Slot; WASM_WORKERS_MAX]>,
    spares: [Slot; WASM_SPARE_INSTANCES_MAX],
}

impl Pool {
    /// Starts instances for a pool of `threads`, for a thread outside it, and for a kernel.
    pub fn warm(program: &Program, threads: usize) -> Result<Self, Box<Failure>> {
        let workers = Box::new(std::array::from_fn(|_| Slot::default()));
        let mut pool = Self { workers, spares: std::array::from_fn(|_| Slot::default()) };
        for slot in pool.workers.iter_mut().take(threads + 1).chain(&mut pool.spares[..1]) {
            slot.0 = Mutex::new(Some(Instance::start(program)?));
        }
        Ok(pool)
    }

    /// Runs `work` on an instance that nothing else is using.
    #[inline]
    pub fn with<R>(
        &self,
        program: &Program,
        work: impl FnOnce(&mut Instance) -> Result<R, Box<Failure>>,
    ) -> Result<R, Box<Failure>> {
        let worker = rayon::current_thread_index().map_or(0, |at| (at + 1) % WASM_WORKERS_MAX);
        let mut slot =
            self.workers[worker].claim().or_else(|| self.spares.iter().find_map(Slot::claim));
        let mut instance = match slot.as_mut().and_then(|slot| slot.take()) {
            Some(instance) => instance,
            None => Instance::start(program)?,
        };
        let result = work(&mut instance)?;
        if let Some(slot) = &mut slot
            && !instance.is_bloated()
        {
            **slot = Some(instance);
        }
        Ok(result)
    }
}
