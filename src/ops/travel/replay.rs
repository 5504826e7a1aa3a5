//! Running a stretch of history again, and reporting where it stops matching the log.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use worldkeep_module::host::Module;
use worldkeep_schema::Timestamp;

use super::stand::Stand;
use super::{Difference, Span};
use crate::history::{Past, Step};
use crate::ops::OpsError;
use crate::runtime::{LinkedModules, WasmRuntime};
use crate::store::Version;
use crate::txn::{Act, Events, Publish};

/// What to replay, and with which modules.
pub struct Replay<'a> {
    /// The transactions.
    pub span: Span,
    /// A module to run in place of the recorded ones.
    pub module: Option<Arc<dyn Module>>,
    /// Whether to go on after a divergence.
    pub keep_going: bool,
    /// The recorded modules that are part of the program.
    pub linked: &'a LinkedModules,
    /// The sandbox for the others.
    pub wasm: &'a WasmRuntime,
}

/// A transaction that did not do what the log says.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// The transaction, as `history` describes it.
    #[serde(flatten)]
    pub transaction: Value,
    /// Why it fails now, if it does.
    pub failure: Option<String>,
    /// The first thing that came out differently.
    pub difference: Option<Difference>,
    /// Why the cause may be something that the log does not hold, and not the module.
    pub doubts: Vec<String>,
}

/// How a replay went.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The transactions gone through.
    pub transactions: u64,
    /// The first of them.
    pub first_txn: Option<u64>,
    /// The last of them.
    pub last_txn: Option<u64>,
    /// How many diverged.
    pub diverged: u64,
    /// The first that did.
    pub divergence: Option<Divergence>,
    /// Whether the watcher ended it early.
    pub interrupted: bool,
}

/// The replayed world between two transactions.
#[non_exhaustive]
pub struct Scene<'a> {
    /// The world.
    pub version: &'a Version,
    /// What was emitted since the scene before.
    pub events: &'a Events,
    /// The recorded time of the next transaction; `None` after the last.
    pub next: Option<Timestamp>,
    /// Whether the next scene, if any, may have other tables.
    pub is_last_of_schema: bool,
}

type Watch<'a> = dyn FnMut(Scene<'_>) -> ControlFlow<()> + 'a;

struct Run<'a> {
    plan: &'a Replay<'a>,
    past: &'a Past,
    /// The module loaded last, since a load often keeps it.
    loaded: Option<(String, Arc<dyn Module>)>,
    /// `None` until the world has a module.
    stand: Option<Stand>,
    report: Replayed,
}

impl Replay<'_> {
    /// Runs the transactions again. `watch` sees the world before each and after the last, and may
    /// take its time or break.
    pub fn run(&self, past: &Past, watch: &mut Watch<'_>) -> Result<Replayed, OpsError> {
        let (span, mut error) = (self.span.fit(past)?, None);
        let mut run =
            Run { plan: self, past, loaded: None, stand: None, report: Replayed::default() };
        let last = past.walk(span.start, &mut |step| match span.includes(&step.entry) {
            false => ControlFlow::Break(()),
            true => run.step(step, watch).unwrap_or_else(|why| {
                error = Some(why);
                ControlFlow::Break(())
            }),
        })?;
        error.map_or(Ok(()), Err)?;
        run.start(&last)?;
        _ = run.show(None, true, watch);
        Ok(run.report)
    }
}

impl Run<'_> {
    fn module(&mut self, name: &str) -> Result<Arc<dyn Module>, OpsError> {
        let kept = self.loaded.as_ref().filter(|loaded| loaded.0 == name).map(|loaded| &loaded.1);
        if let Some(module) = self.plan.module.as_ref().or(kept) {
            return Ok(module.clone());
        }
        let module = match self.past.files().module(name)? {
            Some(wasm) => {
                self.plan.wasm.load(&wasm).map_err(|why| format!("module `{name}`: {why}"))
            }
            None => self.plan.linked.get(name),
        };
        Ok(self.loaded.insert((name.into(), module.map_err(OpsError::Refused)?)).1.clone())
    }

    /// Takes up a recorded state, unless a replay is under way.
    fn start(&mut self, recorded: &Version) -> Result<(), OpsError> {
        if let (None, Some(name)) = (&self.stand, recorded.module()) {
            let stand = Stand::at(recorded, self.module(name)?, self.plan.module.is_none());
            self.stand = Some(stand.map_err(OpsError::Refused)?);
        }
        Ok(())
    }

    fn show(
        &mut self,
        next: Option<Timestamp>,
        is_last_of_schema: bool,
        watch: &mut Watch<'_>,
    ) -> ControlFlow<()> {
        let Some(Stand { rerun, .. }) = &mut self.stand else { return ControlFlow::Continue(()) };
        let events = &std::mem::take(rerun.events());
        watch(Scene { version: &rerun.version, events, next, is_last_of_schema })
    }

    fn step(&mut self, step: Step<'_>, watch: &mut Watch<'_>) -> Result<ControlFlow<()>, OpsError> {
        let entry = step.entry;
        self.start(step.before())?;
        if self.show(Some(entry.time), !matches!(entry.act, Act::Call(_)), watch).is_break() {
            self.report.interrupted = true;
            return Ok(ControlFlow::Break(()));
        }
        let divergence = match (entry.act, &mut self.stand) {
            (Act::Call(call), Some(stand)) => stand.call(step, call),
            _ => self.cross(step)?,
        };
        let report = &mut self.report;
        report.transactions += 1;
        report.first_txn.get_or_insert(entry.txn.0);
        report.last_txn = Some(entry.txn.0);
        let Some(divergence) = divergence else { return Ok(ControlFlow::Continue(())) };
        report.diverged += 1;
        report.divergence.get_or_insert(divergence);
        Ok(if self.plan.keep_going { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    /// Follows a publish or a load. A recorded module's publish runs again. Otherwise the replay
    /// starts afresh from the recorded result.
    fn cross(&mut self, step: Step<'_>) -> Result<Option<Divergence>, OpsError> {
        let (entry, what) = (step.entry, step.entry.describe(step.before()));
        let replayed = self.stand.take().map(|stand| stand.rerun.version);
        let before = replayed.filter(|version| version.schema() == step.before().schema());
        let before = before.unwrap_or_else(|| step.before().clone());
        let Some(after) = step.after() else { return Ok(None) };
        if let (Act::Publish { module: name, is_rollback }, None) = (entry.act, &self.plan.module) {
            let module = self.module(name)?;
            if module.schema() == after.schema() {
                let publish =
                    Publish { module, name: name.into(), is_rollback, may_destroy_data: true };
                let recorded = (&what, entry.body, entry.publish_seed());
                let (stand, divergence) = Stand::republish(&before, recorded, &publish, after);
                self.stand = Some(stand);
                return Ok(divergence);
            }
        }
        self.start(after).map(|()| None)
    }
}
