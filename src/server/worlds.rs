//! The worlds in a data directory: finding, creating and stopping them.
//!
//! A world is made under another name and renamed once its log is durable. A world's directory
//! therefore always holds a world, and one that seems empty is refused, never started afresh.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::health::lock;
use super::world::{Surroundings, Threads};
use super::{Refusal, ServerError, World};
use crate::limits::{WORLD_NAME_BYTES_MAX, WORLDS_MAX};
use crate::log::{Frame, Log, LogOptions};
use crate::txn::schema_frame;

/// Not a name that a world can have.
const DRAFT: &str = ".new";

pub(super) struct Worlds {
    dir: PathBuf,
    surroundings: Surroundings,
    open: Mutex<BTreeMap<String, Arc<World>>>,
    /// Held while a world is created, so that look-ups need not wait for the disk. `None` once stopped.
    threads: Mutex<Option<Vec<Threads>>>,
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
    pub fn new(data: &Path, surroundings: Surroundings) -> Self {
        Self {
            dir: data.join("worlds"),
            surroundings,
            open: Mutex::default(),
            threads: Mutex::new(Some(Vec::new())),
        }
    }

    /// Recovers and starts every world on the disk.
    pub fn open_all(&self) -> Result<(), ServerError> {
        let disk = &self.surroundings.disk;
        disk.create_dir(&self.dir).map_err(ServerError::file("create", &self.dir))?;
        let mut names = disk.list(&self.dir).map_err(ServerError::file("list", &self.dir))?;
        names.sort();
        let mut threads = lock(&self.threads);
        for name in names.iter().filter(|name| *name != DRAFT) {
            if check_name(name).is_ok() && self.dir.join(name).is_dir() {
                self.start(name, threads.as_mut().expect("the server is starting"))?;
            } else {
                tracing::warn!(
                    "{} is not a world, and is left alone",
                    self.dir.join(name).display()
                );
            }
        }
        Ok(())
    }

    fn start(&self, name: &str, threads: &mut Vec<Threads>) -> Result<Arc<World>, ServerError> {
        let (world, started) = World::open(name, &self.dir.join(name), &self.surroundings)?;
        threads.push(started);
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

    /// The world of this name, created durably if need be, and whether it was.
    pub fn publish(&self, name: &str, module_name: &str) -> Result<(Arc<World>, bool), Refusal> {
        check_name(name)?;
        let module = self.surroundings.modules.get(module_name).map_err(Refusal::NotFound)?;
        module.schema().check().map_err(|why| Refusal::Invalid(why.to_string()))?;
        let mut threads = lock(&self.threads);
        let threads = threads
            .as_mut()
            .ok_or_else(|| Refusal::Unavailable("the server is stopping".into()))?;
        if let Ok(world) = self.get(name) {
            let runs = world.module_name();
            return match runs == module_name {
                true => Ok((world, false)),
                false => {
                    Err(Refusal::Conflict(format!("world `{name}` exists, and runs `{runs}`")))
                }
            };
        }
        if threads.len() >= WORLDS_MAX {
            return Err(Refusal::Conflict(format!(
                "the server holds its limit of {WORLDS_MAX} worlds"
            )));
        }
        let created = self.create(name, &schema_frame(module_name, module.schema()));
        let started = created.and_then(|()| self.start(name, threads));
        started.map(|world| (world, true)).map_err(|why| Refusal::Unavailable(why.to_string()))
    }

    fn create(&self, name: &str, schema: &[u8]) -> Result<(), ServerError> {
        let (disk, draft, world) = (&self.surroundings.disk, self.dir.join(DRAFT), name.to_owned());
        if draft.exists() {
            fs::remove_dir_all(&draft).map_err(ServerError::file("remove", &draft))?;
        }
        let options = LogOptions { prepare_ahead: false, ..LogOptions::default() };
        let opened = Log::open(disk.clone(), &draft.join("log"), options, |_| Ok(()));
        let (mut log, _) =
            opened.map_err(|cause| ServerError::Log { world: world.clone(), cause })?;
        (log.append(Frame { first_txn: 1, txn_count: 0, payload: schema })
            .and_then(|()| log.seal()))
        .map_err(|why| ServerError::World { world, why: why.to_string() })?;
        drop(log);
        let target = self.dir.join(name);
        (disk.rename(&draft, &target).and_then(|()| disk.sync_dir(&self.dir)))
            .map_err(ServerError::file("create", &target))
    }

    /// Lets every world finish the calls it has taken, seal its log and send its last update.
    pub fn stop(&self) {
        let threads = lock(&self.threads).take();
        self.all().iter().for_each(|world| world.close());
        threads.into_iter().flatten().for_each(Threads::join);
    }
}
