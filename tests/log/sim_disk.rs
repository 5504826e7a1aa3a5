//! A disk in memory that promises no more than the `Disk` interface does.
//!
//! At a power cut each unsynced sector is kept, lost or garbled, and each unsynced change to a
//! directory kept or lost, all independently. It panics if a durable sector that is not blank is
//! written again, successor marks aside, or if a rename replaces a file by a different one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use worldkeep::log::{Block, Disk, DiskFile, FileBytes};

const SECTOR: usize = 512;
const SUCCESSOR_BLOCK: std::ops::Range<usize> = 4096..8192;

/// Files by their paths below some directory.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

/// Syncs that report success and do nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lie {
    /// Those of files whose path ends so.
    FileSyncs(&'static str),
    DirectorySyncs,
    /// That of a directory, just after a rename to a path that ends so.
    SyncAfterRename(&'static str),
}

#[derive(Default)]
struct State {
    rng: Rng,
    lie: Option<Lie>,
    inodes: Vec<Inode>,
    dirs: BTreeSet<String>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<NameChange>,
    skips_next_sync: bool,
    calls: u64,
    fault: Option<Fault>,
}

#[derive(Default)]
struct Inode {
    /// The last that it was given.
    path: String,
    visible: Contents,
    durable: Contents,
    unsynced_sectors: Vec<usize>,
}

/// Shared until written, so that reads, syncs and copies of the disk cost nothing.
#[derive(Clone, Default)]
struct Contents(Arc<Vec<u8>>);

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

struct NameChange {
    dir: String,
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

    /// A disk on which `files` are durable, in `dir`.
    pub fn holding(dir: &str, files: &Files) -> SimDisk {
        let disk = SimDisk::new(fastrand::u64(..), None);
        disk.state().add_dir(Path::new(dir));
        files
            .iter()
            .for_each(|(name, bytes)| disk.put(&format!("{dir}/{name}"), Some(bytes.clone())));
        disk
    }

    /// A sound disk on which all that can be read from this one is durable.
    pub fn copy(&self) -> SimDisk {
        let (from, mut to) = (self.state(), State::default());
        to.dirs.clone_from(&from.dirs);
        from.names.iter().for_each(|(path, &id)| to.place(path, from.inodes[id].visible.clone()));
        SimDisk(Arc::new(Mutex::new(to)))
    }

    /// Replaces or removes a file durably, behind the back of whoever uses the disk.
    pub fn put(&self, path: &str, bytes: Option<Vec<u8>>) {
        let mut state = self.state();
        state.names.remove(path);
        state.durable_names.remove(path);
        if let Some(bytes) = bytes {
            state.add_dir(Path::new(path).parent().unwrap());
            state.place(path, Contents(Arc::new(bytes)));
        }
    }

    pub fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    pub fn files(&self, dir: &str) -> Files {
        let state = self.state();
        let below = |(path, &id): (&String, &usize)| {
            let name = path.strip_prefix(dir)?.strip_prefix('/')?;
            Some((name.to_owned(), state.inodes[id].visible.to_vec()))
        };
        state.names.iter().filter_map(below).collect()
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

    /// Whether a call has been failed since the disk was last healed.
    pub fn has_failed(&self) -> bool {
        let state = self.state();
        state.fault.as_ref().is_some_and(|fault| fault.calls.start < state.calls)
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
        for inode in inodes.iter_mut().filter(|inode| !inode.unsynced_sectors.is_empty()) {
            let (visible, durable) = (&inode.visible, Arc::make_mut(&mut inode.durable.0));
            let grown = visible.len() - durable.len();
            let length = durable.len() + if rng.bool() { grown } else { rng.usize(..=grown) };
            durable.resize(visible.len(), 0);
            for start in inode.unsynced_sectors.drain(..) {
                let sector = &mut durable[start..start + SECTOR];
                if rng.f64() < keep {
                    sector.copy_from_slice(&visible[start..start + SECTOR]);
                } else if rng.u8(..16) == 0 {
                    rng.fill(sector);
                }
            }
            durable.truncate(length);
            inode.visible = inode.durable.clone();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
        self.names.get(text_of(path)).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn add_dir(&mut self, dir: &Path) {
        self.dirs.extend(dir.ancestors().map(|dir| text_of(dir).to_owned()));
    }

    fn place(&mut self, path: &str, visible: Contents) {
        self.names.insert(path.into(), self.inodes.len());
        self.durable_names.insert(path.into(), self.inodes.len());
        self.inodes.push(Inode { durable: visible.clone(), visible, ..Inode::default() });
    }

    fn change(&mut self, remove: Option<&Path>, add: Option<(&Path, usize)>) {
        let dir = dir_of(remove.or(add.map(|add| add.0)).unwrap()).to_owned();
        let add = add.map(|(path, id)| (text_of(path).to_owned(), id));
        add.iter().for_each(|(path, id)| self.inodes[*id].path.clone_from(path));
        let change = NameChange { dir, remove: remove.map(|path| text_of(path).into()), add };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

fn text_of(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn dir_of(path: &Path) -> &str {
    text_of(path.parent().unwrap())
}

impl Disk for SimDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.call()?.add_dir(dir);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let (state, dir) = (self.call()?, text_of(dir));
        let below = state.names.keys().rev().filter_map(|p| p.strip_prefix(dir)?.strip_prefix('/'));
        let names = below.filter(|name| !name.contains('/')).map(str::to_owned).collect();
        if state.dirs.contains(dir) { Ok(names) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.call()?;
        let is_free = state.dirs.contains(dir_of(path)) && state.find(path).is_err();
        assert!(is_free, "cannot create {path:?}");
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
        let id = state.find(from)?;
        let differs = |old: usize| *state.inodes[old].visible != *state.inodes[id].visible;
        assert!(!state.find(to).is_ok_and(differs), "{to:?} would be overwritten");
        assert_eq!(dir_of(from), dir_of(to));
        state.skips_next_sync =
            matches!(state.lie, Some(Lie::SyncAfterRename(end)) if text_of(to).ends_with(end));
        state.change(Some(from), Some((to, id)));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.find(path)?;
        state.change(Some(path), None);
        Ok(())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let State { lie, skips_next_sync, unsynced_names, durable_names, .. } =
            &mut *self.call()?;
        if *lie != Some(Lie::DirectorySyncs) && !std::mem::take(skips_next_sync) {
            let own = unsynced_names.extract_if(.., |change| change.dir == text_of(dir));
            own.for_each(|change| change.apply(durable_names));
        }
        Ok(())
    }

    fn draw_salt(&self) -> io::Result<u64> {
        Ok(self.state().rng.u64(..))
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
        let visible = Arc::make_mut(&mut inode.visible.0);
        for (start, sector) in (offset as usize..).step_by(SECTOR).zip(sectors).take(count) {
            let old = inode.durable.get(start..).unwrap_or_default();
            let old = &old[..old.len().min(SECTOR)];
            let blank = *old == [0; SECTOR][..old.len()];
            assert!(blank || SUCCESSOR_BLOCK.contains(&start), "rewrote the sector at {start}");
            if visible.len() == start {
                visible.extend_from_slice(sector);
            } else {
                visible.resize(visible.len().max(start + SECTOR), 0);
                visible[start..start + SECTOR].copy_from_slice(sector);
            }
            inode.unsynced_sectors.push(start);
        }
        result
    }

    fn sync(&mut self) -> io::Result<()> {
        let State { lie, inodes, .. } = &mut *self.disk.call()?;
        let inode = &mut inodes[self.id];
        if !matches!(lie, Some(Lie::FileSyncs(end)) if inode.path.ends_with(*end)) {
            inode.durable.clone_from(&inode.visible);
            inode.unsynced_sectors.clear();
        }
        Ok(())
    }
}
