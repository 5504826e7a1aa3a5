//! Recovering a world from its log, and starting its threads.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread::JoinHandle;
use std::time::Instant;

use worldkeep_module::host::Module;
use worldkeep_schema::{Identity, ReducerId, Schema, Trigger};

use super::committer::{Committer, stamp};
use super::logger::Logger;
use super::{World, fanout};
use crate::interest::Policy;
use crate::log::{Disk, Frame, Log, LogOptions, WriteError};
use crate::runtime::LinkedModules;
use crate::server::health::Health;
use crate::server::inbox::Inbox;
use crate::server::{Durability, ServerError};
use crate::store::{Published, Version};
use crate::txn::{Batch, Committed, Executor, Strategy, apply_frame, schema_frame};

/// What every world of a server shares.
pub(in crate::server) struct Surroundings {
    pub disk: Arc<dyn Disk>,
    pub durability: Durability,
    pub policy: Policy,
    pub modules: LinkedModules,
    pub inboxes: Arc<[Inbox]>,
    pub health: Arc<Health>,
}

pub(in crate::server) struct Threads([JoinHandle<()>; 3]);

impl Threads {
    pub fn join(self) {
        // A panic has been reported to `Health` by the thread itself.
        self.0.into_iter().for_each(|thread| _ = thread.join());
    }
}

/// Appends a batch's frame, if it has one.
pub(super) fn append(log: &mut Log, committed: &Committed) -> Result<(), WriteError> {
    let Committed { frame, first_txn, txn_count, .. } = committed;
    match txn_count {
        0 => Ok(()),
        _ => log.append(Frame { first_txn: first_txn.0, txn_count: *txn_count, payload: frame }),
    }
}

impl World {
    pub(in crate::server) fn open(
        name: &str,
        dir: &Path,
        around: &Surroundings,
    ) -> Result<(Arc<Self>, Threads), ServerError> {
        let refuse = |why: String| ServerError::World { world: name.into(), why };
        let (mut log, mut version) = recover(name, &dir.join("log"), around)?;
        let module = around.modules.get(version.module().unwrap_or_default()).map_err(refuse)?;
        adopt_reducers(&mut log, &mut version, &*module).map_err(refuse)?;
        let mut executor = Executor::new(version, module.clone(), Strategy::Adaptive);
        initialise(&mut log, &mut executor).map_err(refuse)?;

        let world = Arc::new(Self {
            name: name.into(),
            module,
            intake: Default::default(),
            mailbox: Default::default(),
            published: Published::new(executor.version().clone()),
            stats: Default::default(),
            ticks: Default::default(),
            ticks_skipped: Default::default(),
        });
        let (groups, received) = sync_channel(1);
        let committer = Committer { world: world.clone(), executor, groups };
        let (durability, inboxes) = (around.durability, around.inboxes.clone());
        let logger =
            Logger { world: world.clone(), log, durability, inboxes, last_tick_error: None };
        let (served, policy, inboxes) = (world.clone(), around.policy, around.inboxes.clone());
        let threads = Threads([
            around.health.spawn(format!("run {name}"), move || committer.run())?,
            around.health.spawn(format!("log {name}"), move || logger.run(&received))?,
            around
                .health
                .spawn(format!("fan {name}"), move || fanout::run(&served, policy, &inboxes))?,
        ]);
        Ok((world, threads))
    }
}

fn recover(name: &str, dir: &Path, around: &Surroundings) -> Result<(Log, Version), ServerError> {
    let no_log = || ServerError::World {
        world: name.into(),
        why: format!(
            "{} holds no log; restore it, or move the world's directory away",
            dir.display()
        ),
    };
    if matches!(around.disk.list(dir), Ok(names) if names.is_empty()) || !dir.exists() {
        return Err(no_log());
    }
    let (started, mut version) =
        (Instant::now(), Version::new(Schema::default()).expect("an empty schema"));
    let apply = |frame: Frame<'_>| {
        apply_frame(&mut version, frame.payload).map_err(|why| why.to_string())?;
        match version.txn().0 + 1 == frame.first_txn + u64::from(frame.txn_count) {
            true => Ok(()),
            false => Err("the frame's header and its payload count different transactions".into()),
        }
    };
    let opened = Log::open(around.disk.clone(), dir, LogOptions::default(), apply);
    let (log, recovery) = opened.map_err(|cause| ServerError::Log { world: name.into(), cause })?;
    if let Some(torn) = &recovery.torn_tail {
        tracing::warn!("world `{name}`: {torn}");
    }
    if recovery.frames == 0 {
        return Err(no_log());
    }
    let (txn, seconds) = (recovery.last_txn, started.elapsed().as_secs_f32());
    tracing::info!("world `{name}` is open at transaction {txn}, after {seconds:.2} s of replay");
    Ok((log, version))
}

/// Logs the module's schema if its reducers are not those on record, since frames number them.
fn adopt_reducers(log: &mut Log, version: &mut Version, module: &dyn Module) -> Result<(), String> {
    if version.schema() == module.schema() {
        return Ok(());
    }
    if version.schema().tables != module.schema().tables {
        return Err(format!(
            "its tables are not those of this program's module `{}`",
            version.module().unwrap_or_default()
        ));
    }
    let payload = &schema_frame(version.module().unwrap_or_default(), module.schema());
    apply_frame(version, payload).map_err(|why| why.to_string())?;
    let frame = Frame { first_txn: version.txn().0 + 1, txn_count: 0, payload };
    log.append(frame).and_then(|()| log.commit()).map_err(|why| why.to_string())
}

/// Runs the init reducers of a world that has no transaction yet, all or none.
fn initialise(log: &mut Log, executor: &mut Executor) -> Result<(), String> {
    if executor.version().txn().0 > 0 {
        return Ok(());
    }
    let mut batch = Batch::default();
    for (at, def) in executor.version().schema().reducers.iter().enumerate() {
        if def.trigger == Trigger::Init {
            batch.push(ReducerId(at as u16), Identity::SERVER, &[]);
        }
    }
    stamp(&mut batch);
    let committed = executor.run(&batch);
    if let Some(why) = committed.outcomes.iter().find_map(|outcome| outcome.as_ref().err()) {
        return Err(format!("its init reducer failed: {why}"));
    }
    append(log, &committed).and_then(|()| log.commit()).map_err(|why| why.to_string())
}
