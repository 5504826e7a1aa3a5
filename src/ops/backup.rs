//! A world in one file: its modules and its rows, compressed. `docs/formats.md` draws it.
//!
//! It is written and read as a stream. Nothing in it is used before its checksum has been checked.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use worldkeep_schema::{Timestamp, TxnId};
use xxhash_rust::xxh3::Xxh3;

use super::{Image, OpsError};
use crate::history::wasm_name;
use crate::limits::{BACKUP_RECORD_BYTES_MAX, DRAFT_STEP_BYTES, ZSTD_LEVEL};
use crate::log::Context;
use crate::store::Version;
use crate::txn::{apply_frame, load_end, load_parts};

const MAGIC: [u8; 8] = *b"WKEEPBAK";
const VERSION: u32 = 1;
const HEAD_BYTES: u64 = 12;
const CHECKSUM_BYTES: u64 = 16;

/// The kinds of record, in the order in which they come.
const LABEL: u8 = 1;
const MODULE: u8 = 2;
const PART: u8 = 3;
const END: u8 = 4;

/// What a backup says of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Label {
    /// The world that it was taken from.
    pub world: String,
    /// Its last transaction.
    pub txn: u64,
    /// That moment, in microseconds since the Unix epoch.
    pub time: i64,
    /// Rows in the module's durable tables.
    pub rows: u64,
}

/// A backup, read whole.
#[non_exhaustive]
pub struct Backup {
    /// What it says of itself.
    pub label: Label,
    /// The world.
    pub image: Image,
}

/// Passes bytes on, and keeps their checksum.
struct Summed<T>(T, Xxh3);

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes a backup of `image`, which is of the world named `world`.
pub fn write(world: &str, Image { version, modules }: &Image, out: impl Write) -> io::Result<()> {
    let mut out = Summed(out, Xxh3::new());
    out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
    let mut packed = zstd::Encoder::new(out, ZSTD_LEVEL)?;
    packed.include_checksum(true)?;
    let mut record = |kind: u8, bytes: &[u8]| {
        packed.write_all(&[kind])?;
        packed.write_all(&(bytes.len() as u32).to_le_bytes())?;
        packed.write_all(bytes)
    };
    let (txn, time) = (version.txn(), version.time());
    let label = Label { world: world.into(), txn: txn.0, time: time.0, rows: version.saved_rows() };
    record(LABEL, &serde_json::to_vec(&label)?)?;
    modules.iter().try_for_each(|(_, wasm)| record(MODULE, wasm))?;
    load_parts(version, |part| record(PART, part))?;
    record(END, &[])?;
    let Summed(mut out, sum) = packed.finish()?;
    out.write_all(&sum.digest128().to_le_bytes())?;
    out.flush()
}

/// Syncs as it goes, so that a commit's cache flush never waits behind much of a backup.
struct Paced(File, usize);

impl Write for Paced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.1 >= DRAFT_STEP_BYTES {
            self.0.sync_data()?;
            self.1 = 0;
        }
        self.0.write(bytes).inspect(|count| self.1 += count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Puts at `path` the backup that `fill` writes, once it is durable and has been read back. It
/// replaces an earlier backup there, and no other kind of file.
pub fn save(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<Label, OpsError> {
    save_gently(path, fill, || {})
}

/// Likewise, calling `rest` between the records that it reads back.
pub fn save_gently(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    mut rest: impl FnMut(),
) -> Result<Label, OpsError> {
    let is_other = |file: fs::Metadata| !file.is_file() || (file.len() > 0 && !is_backup(path));
    if fs::metadata(path).is_ok_and(is_other) {
        let path = path.display();
        return Err(OpsError::Refused(format!("{path} is there already, and is not a backup")));
    }
    let draft = path.with_added_extension(format!("{}.partial", std::process::id()));
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || {
        _ = fs::remove_file(&draft);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft);
        let mut out = Paced(file.doing("create", path)?, 0);
        fill(&mut out).and_then(|()| out.0.sync_all()).doing("write", path)?;
        // The check is then of what the drive holds. Where that cannot be had, it is of the cache.
        _ = rustix::fs::fadvise(&out.0, 0, None, rustix::fs::Advice::DontNeed);
        let label = each_record(&draft, |_, _| {
            rest();
            Ok(())
        })?;
        fs::rename(&draft, path)
            .and_then(|()| File::open(dir)?.sync_all())
            .doing("create", path)?;
        Ok(label)
    };
    attempt().inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Whether a file begins as a backup does.
pub fn is_backup(path: &Path) -> bool {
    let mut magic = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == MAGIC
}

/// Checks a backup, and builds the world that it holds.
pub fn read(path: &Path) -> Result<Backup, OpsError> {
    let (mut version, mut modules) = (Version::empty(), Vec::new());
    let label = each_record(path, |kind, bytes| match kind {
        MODULE => {
            modules.push((wasm_name(bytes), bytes.to_vec()));
            Ok(())
        }
        _ => apply_frame(&mut version, bytes).map_err(|why| why.to_string()),
    })?;
    let end = load_end(TxnId(label.txn), Timestamp(label.time), "");
    let why = match apply_frame(&mut version, &end) {
        Ok(()) if version.saved_rows() == label.rows => {
            return Ok(Backup { label, image: Image { version, modules } });
        }
        Ok(()) => "is malformed: it does not hold the rows that it lists".to_owned(),
        Err(why) => format!("is malformed: {why}"),
    };
    Err(OpsError::Backup { file: path.into(), why })
}

/// Gives `visit` each module and each part.
fn each_record(
    path: &Path,
    mut visit: impl FnMut(u8, &[u8]) -> Result<(), String>,
) -> Result<Label, OpsError> {
    let fault = |why| OpsError::Backup { file: path.into(), why };
    let mut file = File::open(path).doing("open", path)?;
    let packed_bytes = check_sum(&mut file).doing("read", path)?.map_err(fault)?;
    let mut unpack = || -> io::Result<Label> {
        file.seek(io::SeekFrom::Start(HEAD_BYTES))?;
        let (mut plain, mut bytes) = (zstd::Decoder::new((&file).take(packed_bytes))?, Vec::new());
        if next_record(&mut plain, &mut bytes)? != LABEL {
            return Err(io::Error::other("it has no label"));
        }
        let label = serde_json::from_slice(&bytes)?;
        loop {
            match next_record(&mut plain, &mut bytes)? {
                kind @ (MODULE | PART) => visit(kind, &bytes).map_err(io::Error::other)?,
                // Reading to the end makes zstd check its own sum, of the unpacked bytes.
                END if plain.read(&mut [0])? == 0 => return Ok(label),
                kind => {
                    return Err(io::Error::other(format!(
                        "a record of kind {kind} is out of place"
                    )));
                }
            }
        }
    };
    unpack().map_err(|why| fault(format!("is malformed: {why}")))
}

/// The length of the compressed part, or what is wrong with the file.
fn check_sum(file: &mut File) -> io::Result<Result<u64, String>> {
    let (length, mut head) = (file.metadata()?.len(), [0; HEAD_BYTES as usize]);
    match file.read_exact(&mut head) {
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
        Ok(()) if head.starts_with(&MAGIC) => {}
        _ if length == 0 => return Ok(Err("is empty".into())),
        _ => return Ok(Err("is not a Worldkeep backup".into())),
    }
    let version = u32::from_le_bytes(*head.last_chunk().expect("the head ends in a version"));
    if version != VERSION {
        return Ok(Err(format!(
            "has backup format {version}, and this release reads format {VERSION}"
        )));
    }
    let damaged = || {
        Ok(Err(format!("is damaged or cut short: its {length} bytes do not match their checksum")))
    };
    let Some(packed_bytes) = length.checked_sub(HEAD_BYTES + CHECKSUM_BYTES) else {
        return damaged();
    };
    let (mut summed, mut stored) = (Summed(io::sink(), Xxh3::new()), [0; CHECKSUM_BYTES as usize]);
    summed.write_all(&head)?;
    io::copy(
        &mut BufReader::with_capacity(DRAFT_STEP_BYTES, (&*file).take(packed_bytes)),
        &mut summed,
    )?;
    file.read_exact(&mut stored)?;
    if summed.1.digest128().to_le_bytes() == stored { Ok(Ok(packed_bytes)) } else { damaged() }
}

fn next_record(plain: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<u8> {
    let mut head = [0; 5];
    plain.read_exact(&mut head)?;
    let [kind, length @ ..] = head;
    let length = u32::from_le_bytes(length) as usize;
    bytes.clear();
    if length > BACKUP_RECORD_BYTES_MAX || plain.take(length as u64).read_to_end(bytes)? < length {
        return Err(io::Error::other(format!("a record does not have its {length} bytes")));
    }
    Ok(kind)
}
