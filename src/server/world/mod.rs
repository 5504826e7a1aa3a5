//! A running world: calls go in at the intake and pass through its three threads.
//!
//! Only the log thread publishes a version or releases an outcome, and only after the disk has the
//! frames behind it. Failed and read-only calls wait too, since they saw uncommitted data.

mod committer;
mod fanout;
mod intake;
mod logger;
mod open;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use tokio::sync::oneshot;
use worldkeep_module::host::Module;
use worldkeep_net::wire::ARGS_BYTES_MAX;
use worldkeep_schema::{Access, Identity, Reader, ReducerDef, ReducerId, Trigger, TxnId, Type};

pub(super) use self::fanout::Control;
use self::fanout::Mailbox;
use self::intake::Intake;
pub(super) use self::intake::{Calls, Ticket};
pub(super) use self::open::{Surroundings, Threads};
use super::Refusal;
use super::health::lock;
use crate::interest::{SessionId, Subscriber};
use crate::store::{Published, Version};

/// A world's running totals since the server started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorldStats {
    /// The last acknowledged transaction, counted from the world's creation.
    pub txn: u64,
    /// Calls answered.
    pub calls: u64,
    /// Those that failed.
    pub failed: u64,
    /// Calls run speculatively.
    pub speculated: u64,
    /// Speculative runs that had to run again.
    pub aborted: u64,
    /// Syncs of the log.
    pub syncs: u64,
    /// Bytes written to the log.
    pub log_bytes: u64,
    /// Rounds of updates.
    pub ticks: u64,
    /// Rounds left out because the one before was not finished.
    pub ticks_skipped: u64,
}

/// A world that is being served.
pub struct World {
    name: String,
    module: Arc<dyn Module>,
    intake: Intake,
    mailbox: Mailbox,
    published: Published<Version>,
    /// Written by the log thread.
    stats: Mutex<WorldStats>,
    ticks: AtomicU64,
    ticks_skipped: AtomicU64,
}

impl World {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The newest acknowledged state. It takes no lock, and holding it holds nothing up.
    pub fn version(&self) -> Version {
        self.published.load()
    }

    /// Running totals.
    pub fn stats(&self) -> WorldStats {
        let [ticks, ticks_skipped] =
            [&self.ticks, &self.ticks_skipped].map(|n| n.load(Ordering::Relaxed));
        WorldStats { txn: self.version().txn().0, ticks, ticks_skipped, ..*lock(&self.stats) }
    }

    pub(super) fn module_name(&self) -> String {
        self.version().module().unwrap_or_default().into()
    }

    #[inline]
    pub(super) fn reducer(&self, id: ReducerId) -> &ReducerDef {
        &self.module.schema().reducers[id.index()]
    }

    /// The reducer of this name, if `who` may call it.
    pub(super) fn admit(&self, name: &str, who: Subscriber) -> Result<ReducerId, Refusal> {
        let id = self.module.schema().reducer_id(name).ok_or_else(|| {
            Refusal::NotFound(format!("world `{}` has no reducer `{name:.128}`", self.name))
        })?;
        match self.reducer(id) {
            def if def.trigger != Trigger::Call => Err(Refusal::Forbidden(format!(
                "`{name}` is run by the server, and cannot be called"
            ))),
            def if def.access == Access::Owner && !who.is_owner => {
                Err(Refusal::Forbidden(format!("only the owner may call `{name}`")))
            }
            _ => Ok(id),
        }
    }

    #[inline]
    pub(super) fn check_args(&self, reducer: ReducerId, args: &[u8]) -> Result<(), Refusal> {
        let (def, mut reader) = (self.reducer(reducer), Reader::new(args));
        if args.len() > ARGS_BYTES_MAX {
            let size = args.len();
            return Err(Refusal::Invalid(format!(
                "the arguments take {size} bytes; the limit is {ARGS_BYTES_MAX}"
            )));
        }
        Type::skip_fields(&def.params, &mut reader).and_then(|()| reader.finish()).map_err(|why| {
            let params: Vec<_> =
                def.params.iter().map(|p| format!("{}: {}", p.name, p.ty)).collect();
            Refusal::Invalid(format!(
                "the arguments do not fit {}({}): {why}",
                def.name,
                params.join(", ")
            ))
        })
    }

    /// Queues calls, leaving `calls` empty; or refuses them all, leaving it as it is.
    pub(super) fn submit(&self, calls: &mut Calls) -> Result<(), Refusal> {
        self.intake.submit(calls)
    }

    /// Runs one admitted call, and waits until it is durable.
    pub(super) async fn call(
        &self,
        reducer: ReducerId,
        sender: Identity,
        args: &[u8],
    ) -> Result<TxnId, Refusal> {
        self.check_args(reducer, args)?;
        let ((reply, outcome), mut calls) = (oneshot::channel(), Calls::default());
        calls.push(reducer, sender, args, Ticket::Waiter(reply));
        self.submit(&mut calls)?;
        let unknown = |_| {
            Refusal::Unavailable(
                "the world stopped; the call may or may not have been saved".into(),
            )
        };
        outcome.await.map_err(unknown)?.map_err(|why| Refusal::Failed(why.into()))
    }

    /// Queues what sessions have asked of the fan-out, leaving `controls` empty.
    pub(super) fn control(&self, controls: &mut Vec<(SessionId, Control)>) {
        self.mailbox.post(controls);
    }

    /// Takes no more calls. The threads end once those already taken are answered.
    pub(super) fn close(&self) {
        self.intake.close();
    }
}
