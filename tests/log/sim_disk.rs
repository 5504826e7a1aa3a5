//! A disk in memory, of one directory, that promises no more than the `Disk` interface does.
//!
//! At a power cut each unsynced sector is kept, lost or garbled, and each unsynced change to the
//! directory kept or lost, all independently. It panics if a durable sector that is not blank is
//! written again, successor marks aside.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use worldkeep::log::{Block, Disk, DiskFile, FileBytes};

const SECTOR: usize = 512;
const SUCCESSOR_BLOCK: std::ops::Range<usize> = 4096..8192;

pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

/// Syncs that report success and do nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lie {
    FileSyncs,
    DirectorySyncs,
}

#[derive(Default)]
struct State {
    rng: Rng,
    lie: Option<Lie>,
    inodes: Vec<Inode>,
    dir_exists: bool,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<NameChange>,
    calls: u64,
    fault: Option<Fault>,
}

#[derive(Default)]
struct Inode {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced_sectors: Vec<usize>,
}

struct NameChange {
    remove: Option<String>,
    add: Option<(String, usize)>,
}

struct Fault {
    calls: std::ops::Range<u64>,
    kind: ErrorKind,
}

impl SimDisk {
    pub fn new(seed: u64, lie: Option<Lie>) -> SimDisk {
        SimDisk(Arc::new(Mutex::new(State { rng: Rng::with_seed(seed), lie, ..State::default() })))
    }

    /// A disk on which `files` are durable.
    pub fn holding(files: &Files) -> SimDisk {
        let mut state = State { dir_exists: true, ..State::default() };
        for (name, bytes) in files {
            state.names.insert(name.clone(), state.inodes.len());
            let (visible, durable) = (bytes.clone(), bytes.clone());
            state.inodes.push(Inode { visible, durable, unsynced_sectors: Vec::new() });
        }
        state.durable_names = state.names.clone();
        SimDisk(Arc::new(Mutex::new(state)))
    }

    pub fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    pub fn files(&self) -> Files {
        let state = self.state();
        state
            .names
            .iter()
            .map(|(name, &id)| (name.clone(), state.inodes[id].visible.clone()))
            .collect()
    }

    pub fn calls(&self) -> u64 {
        self.state().calls
    }

    /// Lets `healthy` more calls through, and fails the `failing` after them.
    pub fn fail(&self, healthy: u64, failing: u64, kind: ErrorKind) {
        let mut state = self.state();
        let first = state.calls + healthy;
        state.fault = Some(Fault { calls: first..first.saturating_add(failing), kind });
    }

    pub fn heal(&self) {
        self.state().fault = None;
    }

    pub fn cut_power(&self) {
        let State { rng, inodes, names, durable_names, unsynced_names, .. } = &mut *self.state();
        let keep = *rng.choice(&[0.0, 0.5, 0.9, 1.0]).unwrap();
        for change in unsynced_names.drain(..).filter(|_| rng.bool()) {
            change.apply(durable_names);
        }
        names.clone_from(durable_names);
        for inode in inodes {
            let grown = inode.visible.len() - inode.durable.len();
            let length = inode.durable.len() + if rng.bool() { grown } else { rng.usize(..=grown) };
            inode.durable.resize(inode.visible.len(), 0);
            for start in inode.unsynced_sectors.drain(..) {
                let sector = &mut inode.durable[start..start + SECTOR];
                if rng.f64() < keep {
                    sector.copy_from_slice(&inode.visible[start..start + SECTOR]);
                } else if rng.u8(..16) == 0 {
                    rng.fill(sector);
                }
            }
            inode.durable.truncate(length);
            inode.visible.clone_from(&inode.durable);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Counts a call, and fails it if its turn has come.
    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.calls += 1;
        match &state.fault {
            Some(fault) if fault.calls.contains(&(state.calls - 1)) => Err(fault.kind.into()),
            _ => Ok(state),
        }
    }
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, usize>) {
        if let Some(name) = &self.remove {
            names.remove(name);
        }
        names.extend(self.add.clone());
    }
}

impl State {
    fn find(&self, path: &Path) -> io::Result<usize> {
        self.names.get(&name_of(path)).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn change(&mut self, remove: Option<&Path>, add: Option<(&Path, usize)>) {
        let add = add.map(|(path, id)| (name_of(path), id));
        let change = NameChange { remove: remove.map(name_of), add };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

impl Disk for SimDisk {
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        self.call()?.dir_exists = true;
        Ok(())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        let state = self.call()?;
        let names = state.names.keys().rev().cloned().collect();
        if state.dir_exists { Ok(names) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.call()?;
        assert!(state.dir_exists && state.find(path).is_err(), "cannot create {path:?}");
        let id = state.inodes.len();
        state.inodes.push(Inode::default());
        state.change(None, Some((path, id)));
        Ok(Box::new(SimFile { disk: self.clone(), id }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(SimFile { disk: self.clone(), id: self.call()?.find(path)? }))
    }

    fn read(&self, path: &Path) -> io::Result<FileBytes> {
        let state = self.call()?;
        Ok(Box::new(state.inodes[state.find(path)?].visible.clone()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        assert!(state.find(to).is_err(), "{to:?} would be overwritten");
        let id = state.find(from)?;
        state.change(Some(from), Some((to, id)));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.find(path)?;
        state.change(Some(path), None);
        Ok(())
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        if state.lie != Some(Lie::DirectorySyncs) {
            state.durable_names = state.names.clone();
            state.unsynced_names.clear();
        }
        Ok(())
    }
}

struct SimFile {
    disk: SimDisk,
    id: usize,
}

impl DiskFile for SimFile {
    /// A write that fails may have been carried out in part.
    fn write(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()> {
        let result = self.disk.call().map(drop);
        let State { rng, inodes, .. } = &mut *self.disk.state();
        let inode = &mut inodes[self.id];
        let sectors = bytemuck::cast_slice::<_, u8>(blocks).chunks(SECTOR);
        let count = if result.is_ok() { sectors.len() } else { rng.usize(..=sectors.len()) };
        for (start, sector) in (offset as usize..).step_by(SECTOR).zip(sectors).take(count) {
            let mut old = inode.durable.iter().skip(start).take(SECTOR);
            let blank = old.all(|&byte| byte == 0);
            assert!(blank || SUCCESSOR_BLOCK.contains(&start), "rewrote the sector at {start}");
            inode.visible.resize(inode.visible.len().max(start + SECTOR), 0);
            inode.visible[start..start + SECTOR].copy_from_slice(sector);
            inode.unsynced_sectors.push(start);
        }
        result
    }

    fn sync(&mut self) -> io::Result<()> {
        let mut state = self.disk.call()?;
        if state.lie != Some(Lie::FileSyncs) {
            let inode = &mut state.inodes[self.id];
            inode.durable.clone_from(&inode.visible);
            inode.unsynced_sectors.clear();
        }
        Ok(())
    }
}
