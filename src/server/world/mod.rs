//! A running world: calls go in at the intake and pass through its executor, log and fan-out threads.
//!
//! Only the log thread publishes a version or releases an outcome, and only after the disk has the
//! frames behind it. Failed and read-only calls wait too, since they saw uncommitted data.

mod acknowledged;
mod ages;
mod calls;
mod committer;
mod fanout;
mod intake;
mod logger;
mod meter;
mod module_log;
mod open;
mod past;
mod playback;
mod precedence;
mod saver;
mod swap;
mod writes;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use worldkeep_module::host::Module;
use worldkeep_schema::{Schema, Timestamp, TxnId};

use self::acknowledged::Acknowledged;
pub(super) use self::calls::{Calls, Ticket};
pub(super) use self::fanout::Control;
use self::fanout::Mailbox;
use self::intake::Intake;
use self::meter::Meter;
pub use self::meter::WorldStats;
pub(super) use self::meter::{Detail, Queues, Traffic};
pub use self::module_log::LogEntry;
use self::module_log::ModuleLog;
pub(super) use self::open::{Surroundings, Threads, append};
pub use self::playback::Playback;
use self::precedence::Precedence;
use self::saver::Desk;
pub use self::saver::{SaveStatus, Saving};
pub(super) use self::swap::publish_now;
pub use self::swap::{PublishOptions, PublishReport};
use super::binding::Binding;
use super::budget::MemoryBudget;
use super::health::lock;
use super::{Caller, Refusal};
use crate::history::{Waypoints, WorldFiles};
use crate::interest::SessionId;
use crate::log::Tip;
use crate::store::{Published, Version};
use crate::txn::{LogLine, Origin};

/// A world that is being served.
pub struct World {
    name: String,
    pub(super) files: WorldFiles,
    desk: Desk,
    /// The end of the log, which is never behind the published version. A replay has none.
    tip: Mutex<Option<Tip>>,
    waypoints: Arc<Waypoints>,
    module: Mutex<Arc<dyn Module>>,
    intake: Intake,
    pub(super) precedence: Precedence,
    mailbox: Mailbox,
    published: Published<Acknowledged>,
    /// Raised after a version with a new module is published.
    publishes: AtomicU64,
    module_log: Mutex<ModuleLog>,
    pub(super) meter: Meter,
    budget: Arc<MemoryBudget>,
    has_had_subscriber: AtomicBool,
}

impl World {
    /// The time that a call made now would see.
    pub(super) fn now(&self) -> worldkeep_schema::Timestamp {
        crate::runtime::Clock::after(self.published.load().time()).now()
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The newest acknowledged state. It never waits for a writer, and holding it holds nothing up.
    pub fn version(&self) -> Version {
        self.published.load().into_version()
    }

    /// The lines that the module has logged since `time`, as far as they are still kept.
    pub fn logs_after(&self, time: Timestamp) -> Vec<LogEntry> {
        lock(&self.module_log).after(time)
    }

    pub(super) fn add_logs(&self, time: Timestamp, lines: Vec<LogLine>) {
        lines.into_iter().for_each(|line| lock(&self.module_log).add(time, line));
    }

    #[inline]
    pub(super) fn publishes(&self) -> u64 {
        self.publishes.load(Ordering::Acquire)
    }

    /// The count of publishes, and a schema that is at least that new.
    pub(super) fn schema(&self) -> (u64, triomphe::Arc<Schema>) {
        (self.publishes(), self.published.load().base.shared_schema().clone())
    }

    pub(super) fn submit(&self, calls: &mut Calls, may_refuse: bool) -> Result<(), Refusal> {
        self.intake.submit(calls, may_refuse)
    }

    /// Runs one call with its arguments as JSON, and waits until it is durable.
    pub(super) async fn call(
        &self,
        name: &str,
        who: Caller,
        json: &serde_json::Value,
    ) -> Result<TxnId, Refusal> {
        let ((_, schema), mut encoded, mut scratch) = (self.schema(), Vec::new(), Vec::new());
        let binding = Binding::new(&schema, name, who.role, None)?;
        worldkeep_schema::json::encode_fields(
            &schema.reducers[binding.reducer.index()].params,
            json,
            &mut encoded,
        )
        .map_err(|why| Refusal::Invalid(format!("the arguments of `{name}`: {why}")))?;
        let args = binding.args(&schema, &encoded, &mut scratch)?;
        let ((reply, outcome), mut calls) = (oneshot::channel(), Calls::new(schema));
        calls.push(
            Origin::request(who.identity),
            Some(binding.reducer),
            args,
            Ticket::Waiter(reply),
        );
        self.submit(&mut calls, true)?;
        let unknown = |_| {
            Refusal::Unavailable(
                "the world stopped; the call may or may not have been saved".into(),
            )
        };
        outcome.await.map_err(unknown)?.map_err(Refusal::of_outcome)
    }

    /// Queues what sessions have asked of the fan-out, leaving `controls` empty.
    pub(super) fn control(&self, controls: &mut Vec<(SessionId, Control)>) {
        let is_first = !self.has_had_subscriber.load(Ordering::Relaxed)
            && controls.iter().any(|control| matches!(control.1, Control::Subscribe(_)));
        self.mailbox.post(controls);
        if is_first {
            self.has_had_subscriber.store(true, Ordering::Release);
        }
    }

    /// Takes no more calls. The threads end once those already taken are answered.
    pub(super) fn close(&self) {
        self.intake.close();
    }
}
