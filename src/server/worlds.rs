//! The worlds in a data directory: finding, creating, republishing, deleting and stopping them.
//!
//! A world is made under another name and renamed once its log is durable. A world's directory
//! therefore always holds a world, and one that seems empty is refused, never started afresh.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use worldkeep_schema::Timestamp;

use super::health::lock;
use super::inbox::Delivery;
use super::library::Loaded;
use super::world::{Surroundings, Threads, append, publish_now};
use super::{PublishOptions, PublishReport, Refusal, ServerError, Source, World};
use crate::limits::{WORLD_NAME_BYTES_MAX, WORLDS_MAX};
use crate::log::{Log, LogOptions};
use crate::runtime::Clock;
use crate::txn::{Committed, Executor, Strategy};

/// Not a name that a world can have.
const DRAFT: &str = ".new";

type Running = BTreeMap<String, Threads>;

pub(super) struct Worlds {
    data: PathBuf,
    dir: PathBuf,
    around: Surroundings,
    open: Mutex<BTreeMap<String, Arc<World>>>,
    /// Held while a world is created or deleted, so that look-ups need not wait for the disk.
    /// `None` once stopped.
    running: Mutex<Option<Running>>,
}

fn check_name(name: &str) -> Result<(), Refusal> {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    if (1..=WORLD_NAME_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(Refusal::Invalid(format!(
        "a world's name is 1 to {WORLD_NAME_BYTES_MAX} lower-case letters, digits, `-` and `_`"
    )))
}

impl Worlds {
    pub fn new(data: &Path, around: Surroundings) -> Self {
        let running = Mutex::new(Some(Running::new()));
        Self {
            data: data.into(),
            dir: data.join("worlds"),
            around,
            open: Mutex::default(),
            running,
        }
    }

    /// Recovers and starts every world on the disk.
    pub fn open_all(&self) -> Result<(), ServerError> {
        let disk = &self.around.disk;
        disk.create_dir(&self.dir).map_err(ServerError::file("create", &self.dir))?;
        let mut names = disk.list(&self.dir).map_err(ServerError::file("list", &self.dir))?;
        names.sort();
        let mut running = lock(&self.running);
        for name in names.iter().filter(|name| *name != DRAFT) {
            if check_name(name).is_ok() && self.dir.join(name).is_dir() {
                self.start(name, None, running.as_mut().expect("the server is starting"))?;
            } else {
                tracing::warn!(
                    "{} is not a world, and is left alone",
                    self.dir.join(name).display()
                );
            }
        }
        Ok(())
    }

    fn start(
        &self,
        name: &str,
        created: Option<(Executor, &Loaded<'_>)>,
        running: &mut Running,
    ) -> Result<Arc<World>, ServerError> {
        let created = created.map(|(executor, loaded)| (executor, loaded.module.clone()));
        let (world, threads) = World::open(name, &self.dir.join(name), created, &self.around)?;
        running.insert(name.into(), threads);
        lock(&self.open).insert(name.into(), world.clone());
        Ok(world)
    }

    pub fn get(&self, name: &str) -> Result<Arc<World>, Refusal> {
        let world = lock(&self.open).get(name).cloned();
        world.ok_or_else(|| Refusal::NotFound(format!("there is no world `{name:.64}`")))
    }

    pub fn all(&self) -> Vec<Arc<World>> {
        lock(&self.open).values().cloned().collect()
    }

    /// Gives a world a module, creating the world if need be. It returns once that is durable.
    pub fn publish(
        &self,
        name: &str,
        source: Source<'_>,
        options: PublishOptions,
    ) -> Result<PublishReport, Refusal> {
        check_name(name)?;
        let loaded = match source {
            Source::Linked(module) => self.around.library.load_linked(module)?,
            Source::Wasm(wasm) => self.around.library.load_wasm(wasm)?,
            Source::Earlier => return self.get(name)?.roll_back(options, &self.around),
        };
        if let Ok(world) = self.get(name) {
            return world.publish(&loaded, options, &self.around);
        }
        let mut executor = Executor::empty(Strategy::Adaptive);
        let (committed, steps) = publish_now(&mut executor, &loaded.to_publish(false, options))?;
        let mut running = lock(&self.running);
        let running = running.as_mut().ok_or_else(Refusal::stopping)?;
        if running.contains_key(name) {
            return Err(Refusal::Conflict(format!("another publish has just created `{name}`")));
        }
        if running.len() >= WORLDS_MAX {
            return Err(Refusal::Conflict(format!(
                "the server holds its limit of {WORLDS_MAX} worlds"
            )));
        }
        if !options.dry_run {
            self.create(name, &loaded, &committed)?;
            let time = executor.version().time();
            // Nobody has been told of a world that fails to start, so it goes back to being a draft.
            let undo =
                |_: &_| _ = self.around.disk.rename(&self.dir.join(name), &self.dir.join(DRAFT));
            let world = self.start(name, Some((executor, &loaded)), running).inspect_err(undo)?;
            world.add_logs(time, committed.logs);
        }
        Ok(PublishReport {
            module: loaded.name,
            created: true,
            changed: true,
            steps,
            pause_ms: 0.0,
        })
    }

    fn create(
        &self,
        name: &str,
        loaded: &Loaded<'_>,
        first: &Committed,
    ) -> Result<(), ServerError> {
        let (disk, draft, world) = (&self.around.disk, self.dir.join(DRAFT), name.to_owned());
        if draft.exists() {
            fs::remove_dir_all(&draft).map_err(ServerError::file("remove", &draft))?;
        }
        let options = LogOptions { prepare_ahead: false, ..LogOptions::default() };
        let opened = Log::open(disk.clone(), &draft.join("log"), options, |_| Ok(()));
        let (mut log, _) =
            opened.map_err(|cause| ServerError::Log { world: world.clone(), cause })?;
        loaded.store(&**disk, &draft)?;
        (append(&mut log, first).and_then(|()| log.seal()))
            .map_err(|why| ServerError::World { world, why: why.to_string() })?;
        drop(log);
        let target = self.dir.join(name);
        (disk.rename(&draft, &target).and_then(|()| disk.sync_dir(&self.dir)))
            .map_err(ServerError::file("create", &target))
    }

    /// Stops a world, disconnects its players and moves its files aside. Returns where they are.
    pub fn delete(&self, name: &str) -> Result<PathBuf, Refusal> {
        let mut guard = lock(&self.running);
        let (running, world) = (guard.as_mut().ok_or_else(Refusal::stopping)?, self.get(name)?);
        let (disk, bin) = (&self.around.disk, self.data.join("deleted"));
        disk.create_dir(&bin).map_err(ServerError::file("create", &bin))?;
        lock(&self.open).remove(name);
        world.close();
        running.remove(name).into_iter().for_each(Threads::join);
        self.around
            .inboxes
            .iter()
            .for_each(|inbox| inbox.deliver(Delivery::Deleted(world.clone())));
        let _no_publish_in_progress = world.lock_module();
        let target = bin.join(format!("{name}-{}", Clock::after(Timestamp(0)).now().0));
        (fs::rename(self.dir.join(name), &target).and_then(|()| disk.sync_dir(&bin)))
            .and_then(|()| disk.sync_dir(&self.dir))
            .map_err(ServerError::file("move the world to", &target))?;
        Ok(target)
    }

    /// Lets every world finish the calls it has taken, seal its log and send its last update.
    pub fn stop(&self) {
        let running = lock(&self.running).take();
        self.all().iter().for_each(|world| world.close());
        running.into_iter().flat_map(Running::into_values).for_each(Threads::join);
    }
}
