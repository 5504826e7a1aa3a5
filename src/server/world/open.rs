//! Recovering a world from its log, and starting its threads.

use std::num::NonZeroU8;
use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use worldkeep_module::host::Module;
use worldkeep_schema::Schema;

use super::committer::Committer;
use super::logger::Logger;
use super::{PublishOptions, World, fanout, publish_now};
use crate::interest::Policy;
use crate::log::{Disk, Frame, Log, LogOptions, WriteError};
use crate::server::health::Health;
use crate::server::inbox::Inbox;
use crate::server::library::Library;
use crate::server::{Durability, ServerError};
use crate::store::{Published, Version};
use crate::txn::{Committed, Executor, Strategy, apply_frame};

/// What every world of a server shares.
pub(in crate::server) struct Surroundings {
    pub disk: Arc<dyn Disk>,
    pub durability: Durability,
    pub policy: Policy,
    pub waves: NonZeroU8,
    pub library: Library,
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
    /// `created` is given for a world just made: its executor also holds what its init reducers
    /// put in transient tables.
    pub(in crate::server) fn open(
        name: &str,
        dir: &Path,
        created: Option<(Executor, Arc<dyn Module>)>,
        around: &Surroundings,
    ) -> Result<(Arc<Self>, Threads), ServerError> {
        let (mut log, version) = recover(name, &dir.join("log"), around)?;
        let resumed = created.map_or_else(|| resume(&mut log, version, dir, &around.library), Ok);
        let (executor, module) =
            resumed.map_err(|why| ServerError::World { world: name.into(), why })?;
        let world = Arc::new(Self {
            name: name.into(),
            dir: dir.into(),
            module: Mutex::new(module),
            intake: Default::default(),
            mailbox: Default::default(),
            published: Published::new(executor.version().clone()),
            publishes: Default::default(),
            module_log: Default::default(),
            stats: Default::default(),
            ticks: Default::default(),
            ticks_skipped: Default::default(),
        });
        let (groups, received) = sync_channel(1);
        let committer = Committer::new(world.clone(), executor, groups);
        let (durability, inboxes) = (around.durability, around.inboxes.clone());
        let logger = Logger { world: world.clone(), log, durability, inboxes };
        let Surroundings { policy, waves, .. } = *around;
        let (served, inboxes) = (world.clone(), around.inboxes.clone());
        let threads = Threads([
            around.health.spawn(format!("log {name}"), move || logger.run(&received))?,
            around.health.spawn(format!("run {name}"), move || committer.run())?,
            around
                .health
                .spawn(format!("fan {name}"), move || fanout::run(&served, policy, waves, &inboxes))
                .inspect_err(|_| world.close())?,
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

/// Loads a recovered world's module. A linked one may have changed with the program, and is then
/// published like any other, unless that would destroy data.
fn resume(
    log: &mut Log,
    version: Version,
    dir: &Path,
    library: &Library,
) -> Result<(Executor, Arc<dyn Module>), String> {
    let loaded = library.reload(dir, version.module().ok_or("its log names no module")?)?;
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
