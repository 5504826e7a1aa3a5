//! Compiled code on disk, named by a hash of the module and of the compiler's settings.
//!
//! A file is a checksum and then the code. The checksum also covers the name's hash, so a file that
//! is damaged, or was made for another module or engine, is never loaded. It is no defence against
//! someone who may write to the directory.
#![allow(unsafe_code, reason = "loading machine code")]

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::digest::{Context, Digest, SHA256, SHA256_OUTPUT_LEN};
use wasmtime::{Engine, Module};

use crate::limits::WASM_CACHE_FILES_MAX;

const WHOLE: &str = "compiled";
const PARTIAL: &str = "compiling";

pub(super) struct CacheEntry<'a> {
    dir: &'a Path,
    key: Digest,
}

fn digest(first: &[u8], second: &[u8]) -> Digest {
    let mut context = Context::new(&SHA256);
    context.update(first);
    context.update(second);
    context.finish()
}

impl<'a> CacheEntry<'a> {
    pub fn new(dir: &'a Path, engine: &Engine, wasm: &[u8]) -> Self {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        Self { dir, key: digest(&settings.finish().to_le_bytes(), wasm) }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.dir.join(format!("{}.{extension}", hex::encode(self.key)))
    }

    pub fn read(&self, engine: &Engine) -> Option<Module> {
        let path = self.path(WHOLE);
        let bytes = fs::read(&path).ok()?;
        let intact = (bytes.split_at_checked(SHA256_OUTPUT_LEN))
            .filter(|(checksum, code)| *checksum == digest(self.key.as_ref(), code).as_ref());
        let Some((_, code)) = intact else {
            tracing::warn!("{} is damaged; compiling the module again", path.display());
            return None;
        };
        // The time of the last use decides what is pruned.
        _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        // SAFETY: the checksum shows that these bytes are what `Module::serialize` gave for this
        // module. They are a private copy, so they cannot change after the check.
        unsafe { Module::deserialize(engine, code) }.ok()
    }

    /// Nothing is synced: a file that a crash has torn fails its checksum.
    pub fn write(&self, module: &Module) -> wasmtime::Result<()> {
        let code = module.serialize()?;
        DirBuilder::new().recursive(true).mode(0o700).create(self.dir)?;
        let partial = self.path(&format!("{:x}.{PARTIAL}", getrandom::u64()?));
        let written = File::create_new(&partial).and_then(|mut file| {
            file.write_all(digest(self.key.as_ref(), &code).as_ref())?;
            file.write_all(&code)?;
            fs::rename(&partial, self.path(WHOLE))
        });
        written.inspect_err(|_| _ = fs::remove_file(&partial))?;
        Ok(prune(self.dir)?)
    }
}

fn prune(dir: &Path) -> io::Result<()> {
    let mut files: Vec<_> = (fs::read_dir(dir)?.flatten().map(|entry| entry.path()))
        .filter(|path| path.extension().is_some_and(|end| end == WHOLE || end == PARTIAL))
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        .collect();
    files.sort();
    // Another process may be pruning too.
    files.iter().rev().skip(WASM_CACHE_FILES_MAX).for_each(|(_, path)| _ = fs::remove_file(path));
    Ok(())
}
