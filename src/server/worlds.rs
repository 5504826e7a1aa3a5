//! The worlds of a server: opening, creating, republishing, forking, deleting and stopping them.
//!
//! A world that cannot be opened is stopped: its files are left alone, its name stays taken, and
//! the others run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use worldkeep_schema::TxnId;

use super::background::in_background;
use super::health::lock;
use super::inbox::Delivery;
use super::library::Loaded;
use super::world::{Surroundings, Threads, append, publish_now};
use super::{PublishOptions, PublishReport, Refusal, ServerError, Source, World};
use crate::history::{HistoryError, Moment, create_log};
use crate::limits::WORLDS_MAX;
use crate::log::LogOptions;
use crate::ops::{DRAFT_DIR, Image, WorldDirs, check_name};
use crate::txn::{Committed, Executor, Strategy};

type Running = BTreeMap<String, Threads>;

pub(super) struct Worlds {
    dirs: WorldDirs,
    around: Surroundings,
    open: Mutex<BTreeMap<String, Arc<World>>>,
    /// Why each world that could not be opened was not.
    stopped: Mutex<BTreeMap<String, String>>,
    /// Held while a world is created or deleted, so that look-ups need not wait for the disk.
    /// `None` once stopped.
    running: Mutex<Option<Running>>,
}

impl Worlds {
    pub fn new(data: &Path, around: Surroundings) -> Self {
        let (disk, archive) = (around.disk.clone(), around.saving.archive.clone());
        Self {
            dirs: WorldDirs { disk, data: data.into(), archive },
            around,
            open: Mutex::default(),
            stopped: Mutex::default(),
            running: Mutex::new(Some(Running::new())),
        }
    }

    /// Recovers and starts every world on the disk. It fails if there are some and none opens.
    pub fn open_all(&self) -> Result<(), ServerError> {
        let root = self.dirs.root();
        self.around.disk.create_dir(&root).map_err(ServerError::file("create", &root))?;
        let (mut running, mut failures) = (lock(&self.running), Vec::new());
        let running = running.as_mut().expect("the server is starting");
        for name in self.dirs.names()? {
            if let Err(why) = self.start(&name, None, running) {
                lock(&self.stopped).insert(name.clone(), why.to_string());
                failures.push((name, why));
            }
        }
        let fatal = failures.pop_if(|_| running.is_empty());
        for (world, why) in &failures {
            tracing::error!(event = "world_stopped", world, "{why}. That world is stopped");
        }
        fatal.map_or(Ok(()), |(_, why)| Err(why))
    }

    fn start(
        &self,
        name: &str,
        created: Option<(Executor, &Loaded<'_>)>,
        running: &mut Running,
    ) -> Result<Arc<World>, ServerError> {
        let created = created.map(|(executor, loaded)| (executor, loaded.module.clone()));
        let (world, threads) = World::open(name, self.dirs.files(name), created, &self.around)?;
        running.insert(name.into(), threads);
        lock(&self.open).insert(name.into(), world.clone());
        Ok(world)
    }

    /// Names the draft and starts it.
    fn start_draft(
        &self,
        name: &str,
        created: Option<(Executor, &Loaded<'_>)>,
        running: &mut Option<Running>,
    ) -> Result<Arc<World>, ServerError> {
        self.dirs.name_draft(name)?;
        // Nobody has been told of a world that fails to start, so it goes back to being a draft.
        let root = self.dirs.root();
        let undo = |_: &_| _ = self.around.disk.rename(&root.join(name), &root.join(DRAFT_DIR));
        self.start(name, created, running.as_mut().expect("there was room")).inspect_err(undo)
    }

    pub fn get(&self, name: &str) -> Result<Arc<World>, Refusal> {
        if let Some(world) = lock(&self.open).get(name) {
            return Ok(world.clone());
        }
        Err(match lock(&self.stopped).contains_key(name) {
            true => Refusal::Unavailable(format!(
                "world `{name}` is stopped, since it could not be opened; `worldkeep list` says why"
            )),
            false => Refusal::NotFound(format!("there is no world `{name:.64}`")),
        })
    }

    /// Lists a world whose threads are someone else's.
    pub fn add_replay(&self, world: Arc<World>) {
        lock(&self.open).insert(world.name().into(), world);
    }

    pub fn all(&self) -> Vec<Arc<World>> {
        lock(&self.open).values().cloned().collect()
    }

    /// The worlds that could not be opened, each with the cause.
    pub fn stopped(&self) -> BTreeMap<String, String> {
        lock(&self.stopped).clone()
    }

    /// The right to make a world of this name.
    fn room_for(&self, name: &str) -> Result<MutexGuard<'_, Option<Running>>, Refusal> {
        check_name(name).map_err(Refusal::Invalid)?;
        let guard = lock(&self.running);
        let running = guard.as_ref().ok_or_else(Refusal::stopping)?;
        if running.contains_key(name) || self.dirs.root().join(name).symlink_metadata().is_ok() {
            return Err(Refusal::Conflict(format!("there is a world `{name}` already")));
        }
        if running.len() >= WORLDS_MAX {
            let why = format!("the server holds its limit of {WORLDS_MAX} worlds");
            return Err(Refusal::Conflict(why));
        }
        Ok(guard)
    }

    /// Gives a world a module, creating the world if need be. It returns once that is durable.
    pub fn publish(
        &self,
        name: &str,
        source: Source<'_>,
        options: PublishOptions,
    ) -> Result<PublishReport, Refusal> {
        check_name(name).map_err(Refusal::Invalid)?;
        // A program that starts by naming the linked module which its world runs changes nothing.
        let runs = |module| self.get(name).is_ok_and(|it| it.version().module() == Some(module));
        // A rollback may be what stops the growth.
        let is_rollback = matches!(source, Source::Earlier);
        if !is_rollback && !matches!(source, Source::Linked(module) if runs(module)) {
            self.around.budget.admit("publishes")?;
        }
        let loaded = match source {
            Source::Linked(module) => self.around.library.load_linked(module)?,
            Source::Wasm(wasm) => self.around.library.load_wasm(wasm)?,
            Source::Earlier => return self.get(name)?.roll_back(options, &self.around),
        };
        match self.get(name) {
            Err(Refusal::NotFound(_)) => {}
            world => return world?.publish(&loaded, options),
        }
        let mut executor = Executor::empty(Strategy::Adaptive);
        executor.set_room(self.around.budget.room());
        let (committed, steps) = publish_now(&mut executor, &loaded.to_publish(false, options))?;
        let mut running = self.room_for(name)?;
        if !options.dry_run {
            self.draft(&loaded, &committed)?;
            let time = executor.version().time();
            let world = self.start_draft(name, Some((executor, &loaded)), &mut running)?;
            world.add_logs(time, committed.logs);
            let (event, module) = ("created", &loaded.name);
            tracing::info!(event, world = name, module, "world `{name}` is created");
        }
        Ok(PublishReport {
            module: loaded.name,
            created: true,
            changed: true,
            steps,
            pause_ms: 0.0,
        })
    }

    fn draft(&self, loaded: &Loaded<'_>, first: &Committed) -> Result<(), HistoryError> {
        let (draft, options) = (self.dirs.new_draft()?, LogOptions::default());
        let mut log =
            create_log(&draft, LogOptions { prepare_ahead: false, ..options }, first.first_txn)?;
        loaded.store(&draft)?;
        Ok(append(&mut log, first).and_then(|()| log.seal())?)
    }

    /// Makes and starts a world that is `source` at a moment. Returns that moment's transaction.
    pub fn fork(&self, source: &str, name: &str, moment: Moment) -> Result<TxnId, Refusal> {
        let source = self.get(source)?;
        drop(self.room_for(name)?);
        source.admit_copy("forks")?;
        let image = Image::gather(source.version_at(moment)?, &source.files)?;
        let (txn, mut running) = (image.version.txn(), self.room_for(name)?);
        let reason = format!("fork of `{}` at transaction {txn}", source.name());
        in_background(|| self.dirs.fill_draft(&image, &reason))?;
        drop(image);
        self.start_draft(name, None, &mut running)?;
        let (event, source) = ("forked", source.name());
        tracing::info!(event, world = name, source, txn = txn.0, "world `{name}` is a {reason}");
        Ok(txn)
    }

    /// Stops a world, disconnects its players and moves its files aside. Returns where they are.
    pub fn delete(&self, name: &str) -> Result<PathBuf, Refusal> {
        let mut guard = lock(&self.running);
        let running = guard.as_mut().ok_or_else(Refusal::stopping)?;
        if lock(&self.stopped).contains_key(name) {
            let moved_to = self.dirs.move_aside(name).map_err(ServerError::from)?;
            lock(&self.stopped).remove(name);
            return Ok(moved_to);
        }
        let world = self.get(name)?;
        lock(&self.open).remove(name);
        world.close();
        let saver = running.remove(name).map(Threads::join_play);
        self.around
            .inboxes
            .iter()
            .for_each(|inbox| inbox.deliver(Delivery::Deleted(world.clone())));
        saver.into_iter().for_each(|saver| _ = saver.join());
        let _no_publish_in_progress = world.lock_module();
        let stop = |why: &_| _ = lock(&self.stopped).insert(name.into(), ToString::to_string(why));
        let moved_to = self.dirs.move_aside(name).map_err(ServerError::from).inspect_err(stop)?;
        let (event, place) = ("deleted", moved_to.display());
        tracing::info!(event, world = name, "world `{name}` is deleted; its files are in {place}");
        Ok(moved_to)
    }

    /// Lets every world finish the calls it has taken, seal its log and send its last update.
    /// Returns the threads that are saving them.
    pub fn stop(&self) -> Vec<JoinHandle<()>> {
        let running = lock(&self.running).take();
        self.all().iter().for_each(|world| world.close());
        running.into_iter().flat_map(Running::into_values).map(Threads::join_play).collect()
    }
}
