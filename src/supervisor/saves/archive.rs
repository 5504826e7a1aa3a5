//! A backup's bytes: a zstd tar file that holds a label and then the save's files under `save/`.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use ring::digest::{Context as Digest, SHA256};
use serde::{Deserialize, Serialize};
use tar::{EntryType, Header};

use super::Inventory;

const LABEL: &str = "worldkeep-save.json";
const TOP: &str = "save";
const VERSION: u32 = 1;
/// The server is down meanwhile, and most saves are compressed already.
const LEVEL: i32 = 1;

#[derive(Serialize, Deserialize)]
struct Label {
    version: u32,
    files: usize,
}

struct Hashed<W>(W, Digest);

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes the files of `inventory` from under `root`, syncs, and gives the archive's SHA-256.
pub fn write(path: &Path, root: &Path, inventory: &Inventory) -> Result<String> {
    // Saves hold passwords and keys.
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    let mut packer = zstd::Encoder::new(Hashed(BufWriter::new(file), Digest::new(&SHA256)), LEVEL)?;
    packer.include_checksum(true)?;
    let mut tar = tar::Builder::new(packer);
    let label = serde_json::to_vec(&Label { version: VERSION, files: inventory.files().count() })?;
    let mut header = Header::new_gnu();
    header.set_size(label.len() as u64);
    header.set_mode(0o644);
    header.set_mtime(crate::times::now_ms() as u64 / 1000);
    tar.append_data(&mut header, LABEL, label.as_slice())?;
    for entry in &inventory.entries {
        let (source, name) = (root.join(&entry.path), Path::new(TOP).join(&entry.path));
        let mut header = Header::new_gnu();
        header.set_metadata(&entry.metadata);
        let mut append = || match entry.metadata.is_dir() {
            true => tar.append_data(&mut header, &name, io::empty()),
            false => {
                let mut bytes = File::open(&source)?.take(entry.metadata.len());
                tar.append_data(&mut header, &name, &mut bytes)?;
                (bytes.limit() == 0).then_some(()).ok_or_else(|| io::Error::other("it has shrunk"))
            }
        };
        append().with_context(|| format!("cannot copy {}", source.display()))?;
    }
    let Hashed(file, digest) = tar.into_inner()?.finish()?;
    let file = file.into_inner()?;
    file.sync_all()?;
    // So that reading it back reads the disk.
    _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
    Ok(hex::encode(digest.finish()))
}

/// Checks the checksum, and that every file unpacks.
pub fn verify(path: &Path, sha256: &str) -> Result<()> {
    let mut hashed = Hashed(io::sink(), Digest::new(&SHA256));
    io::copy(&mut BufReader::with_capacity(1 << 20, File::open(path)?), &mut hashed)?;
    ensure!(hex::encode(hashed.1.finish()).eq_ignore_ascii_case(sha256), "its checksum is wrong");
    read(path, |_, _, bytes| Ok(io::copy(bytes, &mut io::sink()).map(drop)?))
}

/// Writes the files under `root`, durably. It makes no links, so nothing lands elsewhere.
pub fn unpack(path: &Path, root: &Path) -> Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    let mut dirs = vec![(root.to_owned(), None)];
    fs::create_dir_all(root)?;
    read(path, |name, header, bytes| {
        let path = root.join(name);
        let mut write = || -> io::Result<()> {
            let mode = Permissions::from_mode(header.mode()? & 0o777);
            if header.entry_type().is_dir() {
                fs::create_dir_all(&path)?;
                dirs.push((path.clone(), Some(mode)));
            } else {
                let mut file = File::create(&path)?;
                file.set_permissions(mode)?;
                io::copy(bytes, &mut file)?;
                let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime()?));
                file.set_modified(time.unwrap_or_else(SystemTime::now))?;
                file.sync_all()?;
            }
            // Or the game, which does not run as root, could no longer save.
            let owner = (header.uid()?.try_into().ok(), header.gid()?.try_into().ok());
            if is_root { std::os::unix::fs::chown(&path, owner.0, owner.1) } else { Ok(()) }
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    })?;
    for (path, mode) in dirs.into_iter().rev() {
        let dir = File::open(path)?;
        mode.into_iter().try_for_each(|mode| dir.set_permissions(mode))?;
        dir.sync_all()?;
    }
    Ok(())
}

fn read(
    path: &Path,
    mut each: impl FnMut(&Path, &Header, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut tar = tar::Archive::new(zstd::Decoder::new(File::open(path)?)?);
    let mut entries = tar.entries()?;
    let first =
        entries.next().transpose()?.filter(|entry| *entry.path_bytes() == *LABEL.as_bytes());
    let label = first.context("it is not a supervisor's backup")?.take(1 << 16);
    let label: serde_json::Value = serde_json::from_reader(label)?;
    if label["version"] != VERSION {
        bail!("its format is version {}, and this Worldkeep reads {VERSION}", label["version"]);
    }
    let (expected, mut files) = (Label::deserialize(label)?.files, 0);
    for entry in entries {
        let mut entry = entry?;
        let (path, header) = (entry.path()?.into_owned(), entry.header().clone());
        let is_plain =
            |name: &&Path| name.components().all(|it| matches!(it, Component::Normal(_)));
        let is_known = matches!(header.entry_type(), EntryType::Regular | EntryType::Directory);
        let Some(name) = path.strip_prefix(TOP).ok().filter(is_plain).filter(|_| is_known) else {
            bail!("it holds {path:?}, which is not a file of a save");
        };
        files += usize::from(header.entry_type().is_file());
        each(name, &header, &mut entry)?;
    }
    ensure!(files == expected, "it holds {files} files of {expected}");
    // The frame's own checksum comes at its end.
    Ok(io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop)?)
}
