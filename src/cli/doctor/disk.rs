//! Measures the data directory: whether it can be used, its file system, its room and its syncs.
//!
//! The one file written loses its name as soon as it has been made, so even a kill leaves nothing.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::fs::{Access, access, statvfs};
use worldkeep::limits::BLOCK_BYTES;
use worldkeep::log::{Block, Disk as _, FileDisk, IoMode};

use super::facts::{Disk, Syncs, WorldSize};

/// Syncs timed, each of its own block: enough for a 99th percentile.
const SYNCS_MAX: usize = 256;
/// No sync is begun after this long.
const SYNCING_FOR: Duration = Duration::from_secs(2);
/// How long to wait for a disk that does not answer.
const STALL: Duration = Duration::from_secs(15);
/// With less room than this, the test's megabyte is not taken.
const TRIAL_FREE_BYTES_MIN: u64 = 16 << 20;
/// A world's deepest files are `damaged/TIME/log/FILE`.
const WORLD_DEPTH_MAX: u32 = 4;

/// The error says why a server could not use the directory.
pub fn measure(data: &Path, io: IoMode) -> Result<Disk, String> {
    let dir = nearest_existing(data)?;
    let about = |path: &Path, why: io::Error| format!("{}: {why}", path.display());
    let write = Access::READ_OK | Access::WRITE_OK;
    let needed = [
        (dir.clone(), write | Access::EXEC_OK),
        (data.join("lock"), write),
        (data.join("worlds"), write),
        (data.join("identity.key"), Access::READ_OK),
        (data.join("access.json"), Access::READ_OK),
    ];
    for (path, mode) in needed {
        match access(&path, mode).map_err(io::Error::from) {
            Err(why) if why.kind() != ErrorKind::NotFound => return Err(about(&path, why)),
            _ => {}
        }
    }
    let room = statvfs(&dir).map_err(|why| about(&dir, why.into()))?;
    let free_bytes = room.f_bavail.saturating_mul(room.f_frsize);
    let (kind, mount_options) = mount_of(&dir).unwrap_or_else(|| ("unknown".into(), Vec::new()));
    let worlds = entries(&data.join("worlds")).map(|entry| entry.path());
    let worlds = worlds.filter(|path| path.is_dir()).map(|path| size_of_world(&path)).collect();
    // A file system that does not count its blocks, as /proc does not, is tried all the same.
    let has_room = free_bytes >= TRIAL_FREE_BYTES_MIN || room.f_blocks == 0;
    let syncs = if has_room { time_syncs_within_limit(dir, io) } else { Syncs::NotTried };
    Ok(Disk { kind, mount_options, free_bytes, worlds, syncs })
}

/// The directory, or the one in which a server would make it.
fn nearest_existing(data: &Path) -> Result<PathBuf, String> {
    for path in data.ancestors() {
        match path.canonicalize() {
            Ok(found) if found.is_dir() => return Ok(found),
            Ok(_) => return Err(format!("{} is not a directory", path.display())),
            Err(_) if path.is_symlink() => {
                return Err(format!("{} is a link that leads nowhere", path.display()));
            }
            Err(why) if why.kind() == ErrorKind::NotFound => {}
            Err(why) => return Err(format!("{}: {why}", path.display())),
        }
    }
    Err(format!("no part of {} exists", data.display()))
}

/// The type and the options of the file system that holds `dir`.
fn mount_of(dir: &Path) -> Option<(String, Vec<String>)> {
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let holding = mounts.lines().filter_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let point = mount.split(' ').nth(4)?.replace("\\040", " ").replace("\\134", "\\");
        dir.starts_with(&point).then_some((point.len(), file_system))
    });
    // Of two mounts at one place this takes the later, which covers the other.
    let mut fields = holding.max_by_key(|(length, _)| *length)?.1.split(' ');
    let kind = fields.next()?.to_owned();
    // Options with values name hosts, users and paths, and only one of them is judged.
    let options = fields.nth(1)?.split(',').filter(|it| !it.contains('=') || *it == "barrier=0");
    Some((kind, options.map(Into::into).collect()))
}

/// A running server adds and removes files meanwhile, so what cannot be read is passed over.
fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn size_of_world(dir: &Path) -> WorldSize {
    let is_full = |entry: &DirEntry| entry.file_name().to_string_lossy().ends_with("-full.snap");
    let newest = entries(&dir.join("snapshots")).filter(is_full).max_by_key(DirEntry::file_name);
    WorldSize {
        snapshot_bytes: newest.and_then(|entry| entry.metadata().ok()).map_or(0, |it| it.len()),
        disk_bytes: bytes_under(dir, WORLD_DEPTH_MAX),
    }
}

fn bytes_under(dir: &Path, depth: u32) -> u64 {
    let bytes = |entry: DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() && depth > 1 => bytes_under(&entry.path(), depth - 1),
        found => found.map_or(0, |found| found.len()),
    };
    entries(dir).map(bytes).sum()
}

fn time_syncs_within_limit(dir: PathBuf, io: IoMode) -> Syncs {
    let (done, outcome) = mpsc::channel();
    let failed = |why: io::Error| Syncs::Failed { cause: why.to_string() };
    let trial = move || _ = done.send(time_syncs(&dir, io).unwrap_or_else(failed));
    if let Err(why) = std::thread::Builder::new().spawn(trial) {
        return failed(why);
    }
    outcome.recv_timeout(STALL).unwrap_or_else(|why| match why {
        RecvTimeoutError::Timeout => Syncs::Stalled { seconds: STALL.as_secs() },
        RecvTimeoutError::Disconnected => failed(io::Error::other("the test panicked")),
    })
}

/// Writes as the log does, through the same code: a block at a time, over a file made beforehand.
fn time_syncs(dir: &Path, io: IoMode) -> io::Result<Syncs> {
    let disk = FileDisk::new(io).map_err(io::Error::other)?;
    let path = dir.join(format!(".worldkeep-doctor-{:016x}", getrandom::u64()?));
    let created = disk.create(&path);
    let removed = disk.remove(&path);
    let mut file = created?;
    removed?;
    file.write_and_sync(0, &vec![Block([0; BLOCK_BYTES]); SYNCS_MAX])?;

    let (began, mut block, mut times_us) = (Instant::now(), [Block([0; BLOCK_BYTES])], Vec::new());
    while times_us.is_empty() || times_us.len() < SYNCS_MAX && began.elapsed() < SYNCING_FOR {
        // Some disks and file systems skip a write that changes nothing.
        getrandom::fill(&mut block[0].0)?;
        let sync_began = Instant::now();
        file.write_and_sync((times_us.len() * BLOCK_BYTES) as u64, &block)?;
        times_us.push(sync_began.elapsed().as_micros() as u64);
    }
    times_us.sort_unstable();
    let at = |percent: usize| times_us[(times_us.len() * percent).div_ceil(100) - 1];
    Ok(Syncs::Timed { count: times_us.len() as u64, p50_us: at(50), p99_us: at(99) })
}
