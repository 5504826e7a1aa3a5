//! One directory in memory, and its files as a fuzzer's input.
//!
//! Each file is two parts: its name and its bytes. Files are mostly zeros, which are not worth
//! mutating, so a marker stands for those that lead up to the last bytes of a block.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::limits::BLOCK_BYTES;
use crate::log::{Block, Disk, DiskFile, FileBytes};
use crate::parts;

const ZEROS: &[u8; 4] = b"\xfd00\xfd";
/// The end of a block that is always spelled out, since trailers lie there.
const TAIL_BYTES: usize = 24;

#[derive(Clone, Default)]
struct File(Arc<Mutex<Vec<u8>>>);

impl File {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap()
    }
}

#[derive(Default)]
pub struct MemoryDisk(Mutex<BTreeMap<String, File>>);

impl MemoryDisk {
    pub fn from_input(input: &[u8]) -> Self {
        let disk = Self::default();
        for [name, shortened] in parts::split(input).as_chunks().0 {
            let mut bytes = Vec::new();
            for (at, piece) in parts::split_at(ZEROS, shortened).into_iter().enumerate() {
                if at > 0 {
                    let end = (bytes.len() + TAIL_BYTES + 1).next_multiple_of(BLOCK_BYTES);
                    bytes.extend_from_slice(&[0; BLOCK_BYTES][..end - TAIL_BYTES - bytes.len()]);
                }
                bytes.extend_from_slice(piece);
            }
            let name = String::from_utf8_lossy(name).into();
            disk.files().insert(name, File(Arc::new(bytes.into())));
        }
        disk
    }

    pub fn to_input(&self) -> Vec<u8> {
        let shorten = |block: &[u8]| {
            let Some((body, tail)) = block.split_at_checked(BLOCK_BYTES - TAIL_BYTES) else {
                return block.to_vec();
            };
            match body.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1) {
                used if used == body.len() => block.to_vec(),
                used => [&body[..used], ZEROS, tail].concat(),
            }
        };
        parts::join(self.files().iter().flat_map(|(name, file)| {
            [name.clone().into(), file.bytes().chunks(BLOCK_BYTES).flat_map(shorten).collect()]
                as [Vec<u8>; 2]
        }))
    }

    pub fn edit_each(&self, edit: impl Fn(&mut Vec<u8>)) {
        self.files().values().for_each(|file| edit(&mut file.bytes()));
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<String, File>> {
        self.0.lock().unwrap()
    }

    fn file(&self, path: &Path) -> io::Result<File> {
        Ok(self.files().get(&name_of(path)).ok_or(ErrorKind::NotFound)?.clone())
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Disk for MemoryDisk {
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        Ok(self.files().keys().cloned().collect())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        if self.file(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        Ok(Box::new(self.files().entry(name_of(path)).or_default().clone()))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.file(path)?))
    }

    fn read(&self, path: &Path) -> io::Result<FileBytes> {
        Ok(Box::new(self.file(path)?.bytes().clone()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let file = self.file(from)?;
        self.remove(from)?;
        self.files().insert(name_of(to), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.files().remove(&name_of(path)).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    /// The same for every log, so that seeds are the same on every run.
    fn draw_salt(&self) -> io::Result<u64> {
        Ok(u64::from_le_bytes([0x5b; 8]))
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl DiskFile for File {
    fn write(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()> {
        assert!(offset.is_multiple_of(BLOCK_BYTES as u64), "a write starts on a block");
        let mut bytes = self.bytes();
        let mut cursor = io::Cursor::new(&mut *bytes);
        cursor.set_position(offset);
        io::Write::write_all(&mut cursor, bytemuck::cast_slice(blocks))
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
