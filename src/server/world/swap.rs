//! Changing a running world's module.
//!
//! Compiling and a rehearsal on the published version happen on the publisher's thread, so a
//! module that is going to be refused never pauses the world. The executor then switches between
//! two batches.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use worldkeep_module::host::Module;

use super::{Surroundings, World};
use crate::query::check_rules;
use crate::runtime::Clock;
use crate::server::Refusal;
use crate::server::background::on_own_workers;
use crate::server::health::lock;
use crate::server::identity::random_seed;
use crate::server::library::Loaded;
use crate::store::{MigrationError, Step};
use crate::txn::{Committed, Executor, Publish, PublishError};

/// How to publish.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublishOptions {
    /// Try it on a copy and report the steps, changing nothing.
    pub dry_run: bool,
    /// Allow steps that lose saved values.
    pub destroy_data: bool,
}

/// What a publish did, or would do.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PublishReport {
    /// The module's name: a linked one's own, or a WebAssembly one's hash.
    pub module: String,
    /// Whether the world is new.
    pub created: bool,
    /// False if the world ran this module already.
    pub changed: bool,
    /// The migration.
    pub steps: Vec<Step>,
    /// How long the executor ran no calls.
    pub pause_ms: f64,
}

/// A publish on its way to the executor.
pub(super) struct Swap {
    pub publish: Publish,
    pub reply: SyncSender<SwapOutcome>,
}

/// The steps and the pause, sent once the publish is durable.
pub(super) type SwapOutcome = Result<(Vec<Step>, Duration), PublishError>;

impl Loaded<'_> {
    pub(in crate::server) fn to_publish(
        &self,
        is_rollback: bool,
        options: PublishOptions,
    ) -> Publish {
        let may_destroy_data = options.destroy_data || options.dry_run;
        Publish {
            module: self.module.clone(),
            name: self.name.clone(),
            is_rollback,
            may_destroy_data,
        }
    }
}

/// Publishes to an executor that is not serving.
pub(in crate::server) fn publish_now(
    executor: &mut Executor,
    publish: &Publish,
) -> Result<(Committed, Vec<Step>), PublishError> {
    check_rules(publish.module.schema())
        .map_err(|why| MigrationError::Impossible(why.to_string()))?;
    let time = Clock::after(executor.version().time()).now();
    on_own_workers("rehearse", || {}, || executor.publish(publish, time, random_seed()))
}

impl From<PublishError> for Refusal {
    fn from(error: PublishError) -> Self {
        match &error {
            PublishError::Destructive(_) => {
                Self::Conflict(format!("{error}. To go ahead, pass --destroy-data"))
            }
            PublishError::Reducer { why, .. } if why.starts_with(crate::txn::SHORT_OF_MEMORY) => {
                Self::Unavailable(why.to_string())
            }
            PublishError::Reducer { logs, .. } => Self::Failed(
                logs.iter().fold(error.to_string(), |text, line| text + "\n" + &line.text),
            ),
            _ => Self::Conflict(error.to_string()),
        }
    }
}

impl World {
    /// The running module. Whoever holds it is the only one publishing.
    pub(in crate::server) fn lock_module(&self) -> MutexGuard<'_, Arc<dyn Module>> {
        lock(&self.module)
    }

    pub(in crate::server) fn publish(
        &self,
        loaded: &Loaded<'_>,
        options: PublishOptions,
    ) -> Result<PublishReport, Refusal> {
        self.swap(&mut self.lock_module(), (loaded, false), options)
    }

    pub(in crate::server) fn roll_back(
        &self,
        options: PublishOptions,
        around: &Surroundings,
    ) -> Result<PublishReport, Refusal> {
        let (mut running, version) = (self.lock_module(), self.version());
        let only = || Refusal::Conflict(format!("world `{}` has no earlier module", self.name));
        let loaded = around.library.reload(&self.files, version.earlier_module().ok_or_else(only)?);
        self.swap(&mut running, (&loaded.map_err(Refusal::Conflict)?, true), options)
    }

    fn swap(
        &self,
        running: &mut Arc<dyn Module>,
        (loaded, is_rollback): (&Loaded<'_>, bool),
        options: PublishOptions,
    ) -> Result<PublishReport, Refusal> {
        let (version, module) = (self.version(), loaded.name.clone());
        let changed = version.module() != Some(&module);
        let mut report =
            PublishReport { module, created: false, changed, steps: Vec::new(), pause_ms: 0.0 };
        if !changed {
            return Ok(report);
        }
        let publish = loaded.to_publish(is_rollback, options);
        // Only the rehearsal is held to the budget, so a publish that has passed it goes through.
        let mut rehearsal = Executor::unbound(version);
        rehearsal.set_room(self.budget.room());
        report.steps = publish_now(&mut rehearsal, &publish)?.1;
        drop(rehearsal);
        if options.dry_run {
            return Ok(report);
        }
        self.intake.check_open()?;
        loaded.store(&self.files)?;
        let (reply, answer) = sync_channel(1);
        self.intake.submit_swap(Swap { publish, reply })?;
        let unknown = |_| {
            Refusal::Unavailable("the world stopped; the publish may or may not be saved".into())
        };
        let (steps, pause) = answer.recv().map_err(unknown)??;
        // The old module's last reference goes here, so the executor does not pay for freeing it.
        *running = loaded.module.clone();
        let (world, module, pause_ms) = (&self.name, &report.module, pause.as_secs_f64() * 1e3);
        let (event, txn) = ("published", self.version().txn().0);
        tracing::info!(event, world, module, txn, pause_ms, "world `{world}` now runs {module}");
        Ok(PublishReport { steps, pause_ms, ..report })
    }
}
