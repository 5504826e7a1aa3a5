//! Giving a world a new module, between two batches: all of it, or none.
//!
//! The migration runs on a clone, and the new schema and the module's own migration are one
//! transaction, so neither a failure nor a crash can leave a world half changed.

use std::sync::Arc;

use worldkeep_module::host::Module;
use worldkeep_schema::{Identity, Timestamp, Trigger};

use super::frame::{put_counters, put_publish};
use super::{Batch, Committed, Executor, LogLine};
use crate::store::{MigrationError, Step, Version};

/// A module to switch to.
#[derive(Clone)]
pub struct Publish {
    /// The rules.
    pub module: Arc<dyn Module>,
    /// The name by which the world finds the module again.
    pub name: String,
    /// Whether this is the module before the present one, which is then forgotten.
    pub is_rollback: bool,
    /// Whether steps that lose saved values may go ahead.
    pub may_destroy_data: bool,
}

/// Why a publish changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The rows cannot be carried over.
    #[error(transparent)]
    Migration(#[from] MigrationError),
    /// These steps would lose saved values.
    #[error("this would destroy data: {}", .0.join("; "))]
    Destructive(Vec<String>),
    /// An init or migration reducer failed.
    #[error("`{reducer}` failed: {why}")]
    Reducer {
        /// Its name.
        reducer: String,
        /// Its error.
        why: Box<str>,
        /// What the module logged.
        logs: Vec<LogLine>,
    },
}

impl Executor {
    /// Switches modules. A world's first module runs its init reducers; a later one runs, in name
    /// order, the migration reducers that the module before did not have. A rollback runs none:
    /// they ran when its module was first published.
    pub fn publish(
        &mut self,
        publish: &Publish,
        time: Timestamp,
        seed: u64,
    ) -> Result<(Committed, Vec<Step>), PublishError> {
        let (old, schema) = (self.version(), publish.module.schema());
        let migrate = if publish.is_rollback { Version::migrate_back } else { Version::migrate };
        let (mut version, steps) = migrate(old, schema)?;
        let destructive: Vec<_> =
            steps.iter().filter(|s| s.destroys_data).map(|s| s.text.clone()).collect();
        if !destructive.is_empty() && !publish.may_destroy_data {
            return Err(PublishError::Destructive(destructive));
        }
        version.note_module(&publish.name, publish.is_rollback);
        let mut reducers: Vec<_> = match old.module() {
            None => schema.triggered_by(Trigger::Init).collect(),
            Some(_) if publish.is_rollback => Vec::new(),
            Some(_) => old.migrations_new_in(schema).collect(),
        };
        reducers.sort_by_key(|id| &schema.reducers[id.index()].name);

        let mut frame = Vec::new();
        put_publish(&mut frame, (&publish.name, publish.is_rollback), time.max(old.time()), schema);
        put_counters(&mut frame, old, &version);

        let mut batch = Batch::default();
        (batch.time, batch.seed) = (time, seed);
        reducers.iter().for_each(|&reducer| batch.push(reducer, Identity::SERVER, &[]));
        let mut next = self.successor(version, publish.module.clone());
        let mut committed = next.run_migration(&batch, old.clone());
        for (at, id) in reducers.iter().enumerate() {
            let no_room = Err("the migrations before it filled a frame of the log".into());
            if let Err(why) = committed.outcomes.get(at).unwrap_or(&no_room).clone() {
                let reducer = schema.reducers[id.index()].name.clone();
                return Err(PublishError::Reducer { reducer, why, logs: committed.logs });
            }
        }
        frame.append(&mut committed.frame);
        (committed.frame, committed.outcomes) = (frame, Vec::new());
        *self = next;
        Ok((committed, steps))
    }
}
