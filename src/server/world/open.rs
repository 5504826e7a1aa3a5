//! Recovering a world from its files, and starting its threads.

use std::num::NonZeroU8;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use worldkeep_module::host::Module;

use super::committer::Committer;
use super::logger::Logger;
use super::meter::Meter;
use super::saver::{Desk, Saver};
use super::{PublishOptions, Saving, World, fanout, publish_now};
use crate::history::{self, HistoryError, Opened, Progress, WorldFiles};
use crate::interest::Policy;
use crate::limits::PROGRESS_PERIOD_MS;
use crate::log::{Disk, Frame, Log, LogOptions, WriteError};
use crate::server::background::on_own_workers;
use crate::server::budget::MemoryBudget;
use crate::server::health::{Health, lock};
use crate::server::inbox::Inbox;
use crate::server::library::Library;
use crate::server::{Durability, ServerError};
use crate::store::{Published, Version};
use crate::txn::{Committed, Executor, Strategy};

/// What every world of a server shares.
pub(in crate::server) struct Surroundings {
    pub disk: Arc<dyn Disk>,
    pub durability: Durability,
    pub policy: Policy,
    pub waves: NonZeroU8,
    pub saving: Saving,
    pub library: Library,
    pub budget: Arc<MemoryBudget>,
    pub inboxes: Arc<[Inbox]>,
    pub health: Arc<Health>,
}

pub(in crate::server) struct Threads {
    play: [JoinHandle<()>; 3],
    saver: JoinHandle<()>,
}

impl Threads {
    /// Waits until every call is answered. The thread returned may still be saving the world.
    pub fn join_play(self) -> JoinHandle<()> {
        // A panic has been reported to `Health` by the thread itself.
        self.play.into_iter().for_each(|thread| _ = thread.join());
        self.saver
    }
}

/// Appends a batch's frame, if it has one.
pub(in crate::server) fn append(log: &mut Log, committed: &Committed) -> Result<(), WriteError> {
    let Committed { frame, first_txn, txn_count, .. } = committed;
    match frame.is_empty() {
        true => Ok(()),
        false => {
            log.append(Frame { first_txn: first_txn.0, txn_count: *txn_count, payload: frame })
        }
    }
}

impl World {
    pub(super) fn new(
        name: &str,
        files: WorldFiles,
        desk: Desk,
        module: Arc<dyn Module>,
        version: Version,
        budget: Arc<MemoryBudget>,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            files,
            desk,
            budget,
            module: Mutex::new(module),
            intake: Default::default(),
            precedence: Default::default(),
            mailbox: Default::default(),
            meter: Meter::new(version.txn().0),
            published: Published::new(version.into()),
            publishes: Default::default(),
            module_log: Default::default(),
            tip: Default::default(),
            waypoints: Default::default(),
            has_had_subscriber: Default::default(),
        })
    }

    /// `created` is given for a world just made: its executor also holds what its init reducers
    /// put in transient tables.
    pub(in crate::server) fn open(
        name: &str,
        files: WorldFiles,
        created: Option<(Executor, Arc<dyn Module>)>,
        around: &Surroundings,
    ) -> Result<(Arc<Self>, Threads), ServerError> {
        let recovered = on_own_workers("recover", || {}, || recover(name, &files));
        let Opened { version, mut log, keeper, skipped, recovery, .. } =
            recovered.map_err(|cause| ServerError::Open { world: name.into(), cause })?;
        let resumed =
            created.map_or_else(|| resume(&mut log, version, &files, &around.library), Ok);
        let (executor, module) =
            resumed.map_err(|why| ServerError::World { world: name.into(), why })?;
        let desk = Desk::new(log.mark(), keeper.newest());
        let world =
            Self::new(name, files, desk, module, executor.version().clone(), around.budget.clone());
        *lock(&world.tip) = Some(log.tip());
        let (groups, received) = sync_channel(1);
        let committer = Committer::new(world.clone(), executor, groups);
        let (durability, inboxes) = (around.durability, around.inboxes.clone());
        let logger = Logger { world: world.clone(), log, durability, inboxes };
        let Surroundings { policy, waves, .. } = *around;
        let (served, inboxes) = (world.clone(), around.inboxes.clone());
        let unsaved = if skipped.is_empty() { recovery.bytes } else { u64::MAX };
        let saver = Saver::new(world.clone(), keeper, around.saving.clone(), unsaved);
        let play = [
            around.health.spawn(format!("log {name}"), move || logger.run(&received))?,
            around.health.spawn(format!("run {name}"), move || committer.run())?,
            around
                .health
                .spawn(format!("fan {name}"), move || fanout::run(&served, policy, waves, &inboxes))
                .inspect_err(|_| world.close())?,
        ];
        let saver = around.health.spawn(format!("save {name}"), move || saver.run());
        Ok((world.clone(), Threads { play, saver: saver.inspect_err(|_| world.close())? }))
    }
}

fn recover(name: &str, files: &WorldFiles) -> Result<Opened, HistoryError> {
    let (started, period) = (Instant::now(), Duration::from_millis(PROGRESS_PERIOD_MS));
    let mut next_line = started + period;
    let opened = history::open(files, LogOptions::default(), &mut |Progress { txn, about }| {
        if Instant::now() >= next_line {
            tracing::info!(
                event = "recovering",
                world = name,
                txn = txn.0,
                "world `{name}`: replayed to transaction {txn} of about {about}"
            );
            next_line = Instant::now() + period;
        }
    })?;
    let base = opened
        .snapshot
        .map_or("its log".into(), |txn| format!("the snapshot at {txn} and its log"));
    for fault in &opened.skipped {
        tracing::error!(
            event = "damage",
            world = name,
            "world `{name}`: {fault}. It is left as it is, and the world is rebuilt from {base}, with \
             nothing lost. Check the disk, and run `worldkeep repair {name}`"
        );
    }
    if let Some(torn) = &opened.recovery.torn_tail {
        tracing::warn!(event = "torn_tail", world = name, "world `{name}`: {torn}");
    }
    let (txn, seconds) = (opened.version.txn(), started.elapsed().as_secs_f32());
    tracing::info!(
        event = "opened",
        world = name,
        txn = txn.0,
        replayed_bytes = opened.recovery.bytes,
        ms = started.elapsed().as_millis() as u64,
        "world `{name}` is open at transaction {txn}, from {base}, after {seconds:.2} s"
    );
    Ok(opened)
}

/// Loads a recovered world's module. A linked one may have changed with the program, and is then
/// published like any other, unless that would destroy data.
fn resume(
    log: &mut Log,
    version: Version,
    files: &WorldFiles,
    library: &Library,
) -> Result<(Executor, Arc<dyn Module>), String> {
    let loaded = library.reload(files, version.module().ok_or("its log names no module")?)?;
    if version.schema() == loaded.module.schema() {
        return Ok((
            Executor::new(version, loaded.module.clone(), Strategy::Adaptive),
            loaded.module,
        ));
    }
    let (mut executor, publish) =
        (Executor::unbound(version), loaded.to_publish(false, PublishOptions::default()));
    let changed = |why| format!("this program's module `{}` has changed: {why}", loaded.name);
    let (committed, _) = publish_now(&mut executor, &publish).map_err(changed)?;
    append(log, &committed).and_then(|()| log.commit()).map_err(|why| why.to_string())?;
    Ok((executor, loaded.module))
}
