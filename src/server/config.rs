//! What an operator can set.

use std::net::SocketAddr;
use std::num::{NonZeroU8, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use super::{AccessConfig, QueryLimits, RconConfig, Saving};
use crate::interest::Policy;
use crate::limits::MEMORY_BUDGET_PERCENT_DEFAULT;
use crate::log::IoMode;
use crate::ops::host::MemoryLimit;
use crate::runtime::{LinkedModules, WasmOptions};

/// When a commit is made known to callers and subscribers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Once it is on the disk.
    Sync,
    /// Once the kernel has it. A crash of the process loses nothing; a crash of the host loses at
    /// most the commits of the last `window`, plus those of one sync in progress.
    Async {
        /// The longest that a commit waits for its sync to start.
        window: Duration,
    },
}

/// The files of a game's page, which are served at `/` to anyone. A folder's page is its
/// `index.html`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Web {
    /// What this folder holds when a browser asks, but for names that start with a dot.
    Folder(PathBuf),
    /// Each file's path, such as `index.html` or `art/map.png`, and its bytes.
    Embedded(&'static [(&'static str, &'static [u8])]),
}

/// A server's settings.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The data directory, which is created if need be.
    pub data: PathBuf,
    /// The TCP address for HTTP and the UDP address for QUIC. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// The UDP address for laminar, which has no encryption.
    pub laminar: Option<SocketAddr>,
    /// The TCP address for `psql` and Postgres drivers.
    pub postgres: Option<SocketAddr>,
    /// The Source RCON listener.
    pub rcon: Option<RconConfig>,
    /// PEM files of a certificate chain and its key. Without them the server makes its own.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// The game's page.
    pub web: Option<Web>,
    /// Issuers, rates and TLS.
    pub access: AccessConfig,
    /// When commits are acknowledged.
    pub durability: Durability,
    /// How the log is written.
    pub io: IoMode,
    /// Snapshots, retention and scheduled backups.
    pub saving: Saving,
    /// What a statement may spend.
    pub queries: QueryLimits,
    /// The memory near which new players are refused, and at which growth is. It is compared with
    /// that of the whole process.
    pub memory_budget: Option<MemoryLimit>,
    /// Whether `/metrics` needs no token from other hosts too.
    pub public_metrics: bool,
    /// Network threads.
    pub shards: NonZeroUsize,
    /// The core to which each of them keeps. Those past the end of the list run on any.
    pub shard_cores: Vec<usize>,
    /// Update rates and the byte budget.
    pub policy: Policy,
    /// How many groups a tick serves its subscribers in. Each has its own copy of the watched cells.
    pub waves: NonZeroU8,
    /// The modules compiled into the program.
    pub modules: LinkedModules,
    /// The limits of WebAssembly modules, and where their compiled code is kept.
    pub wasm: WasmOptions,
}

impl Config {
    /// The defaults: loopback port 7700, durable, one network thread for every four cores.
    pub fn new(data: impl Into<PathBuf>) -> Self {
        let data = data.into();
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            wasm: WasmOptions { cache_dir: Some(data.join("cache")), ..WasmOptions::default() },
            data,
            listen: ([127, 0, 0, 1], 7700).into(),
            laminar: None,
            postgres: None,
            rcon: None,
            certificate: None,
            web: None,
            access: AccessConfig::default(),
            durability: Durability::Sync,
            io: IoMode::Auto,
            queries: QueryLimits::default(),
            saving: Saving::default(),
            memory_budget: Some(MemoryLimit::Percent(MEMORY_BUDGET_PERCENT_DEFAULT)),
            public_metrics: false,
            shards: NonZeroUsize::new(cores / 4).unwrap_or(NonZeroUsize::MIN),
            shard_cores: Vec::new(),
            policy: Policy::default(),
            waves: NonZeroU8::new(4).expect("not zero"),
            modules: LinkedModules::examples(),
        }
    }
}
