//! Real files whose syncs can be held back or made to fail.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};

use worldkeep::log::{Block, Disk, DiskFile, FileBytes, FileDisk, IoMode};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syncs {
    #[default]
    Pass,
    Wait,
    Fail,
}

#[derive(Default)]
struct State {
    syncs: Syncs,
    /// Written bytes that no sync has covered, and those that one has.
    unsynced: Vec<u8>,
    synced: Vec<u8>,
}

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

impl Gate {
    pub fn set(&self, syncs: Syncs) {
        self.state.lock().unwrap().syncs = syncs;
        self.changed.notify_all();
    }

    pub fn has_written(&self, bytes: &[u8]) -> bool {
        self.state.lock().unwrap().unsynced.windows(bytes.len()).any(|at| at == bytes)
    }

    pub fn has_synced(&self, bytes: &[u8]) -> bool {
        self.state.lock().unwrap().synced.windows(bytes.len()).any(|at| at == bytes)
    }

    pub fn disk(self: &Arc<Self>) -> Arc<dyn Disk> {
        Arc::new(GatedDisk(FileDisk::new(IoMode::Auto).unwrap(), self.clone()))
    }
}

/// Opens the gate when dropped, so that a failed test can stop its server.
pub struct Opener(pub Arc<Gate>);

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.set(Syncs::Pass);
    }
}

struct GatedDisk(FileDisk, Arc<Gate>);

struct GatedFile {
    file: Box<dyn DiskFile>,
    gate: Arc<Gate>,
    /// Whether this file's unsynced writes hold more than a new segment's zeroes.
    has_data: bool,
}

impl GatedDisk {
    fn wrap(&self, file: Box<dyn DiskFile>) -> Box<dyn DiskFile> {
        Box::new(GatedFile { file, gate: self.1.clone(), has_data: false })
    }
}

impl Disk for GatedDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.0.create_dir(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.0.list(dir)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.0.create(path).map(|file| self.wrap(file))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.0.open(path).map(|file| self.wrap(file))
    }

    fn read(&self, path: &Path) -> io::Result<FileBytes> {
        self.0.read(path)
    }

    fn read_start(&self, path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
        self.0.read_start(path, bytes)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.remove(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.0.sync_dir(dir)
    }
}

impl DiskFile for GatedFile {
    fn write(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()> {
        for block in blocks.iter().filter(|block| block.0 != [0; 4096]) {
            self.gate.state.lock().unwrap().unsynced.extend_from_slice(&block.0);
            self.has_data = true;
        }
        self.file.write(offset, blocks)
    }

    fn sync(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_data) {
            let Gate { state, changed } = &*self.gate;
            let is_held = |state: &mut State| state.syncs == Syncs::Wait;
            let state = &mut *changed.wait_while(state.lock().unwrap(), is_held).unwrap();
            if state.syncs == Syncs::Fail {
                return Err(io::ErrorKind::StorageFull.into());
            }
            state.synced.append(&mut state.unsynced);
        }
        self.file.sync()
    }
}
