//! What `doctor` measures, and what the server is to do, as plain data.

use std::path::PathBuf;

use serde::Serialize;

/// What a server asks the kernel for, in each direction of each UDP socket.
pub const SOCKET_BUFFER_BYTES: usize = 16 << 20;

/// The server that the host is judged for.
pub struct Plan {
    pub data: PathBuf,
    pub players: u64,
    /// Whether it refuses to start without io_uring.
    pub needs_uring: bool,
    /// The most history that it keeps for each world.
    pub history_bytes: Option<u64>,
}

/// An `Err` is the reason why something could not be measured.
#[derive(Serialize)]
pub struct Facts {
    pub uring: Uring,
    pub udp: Result<Udp, String>,
    /// The hard limit, to which a server raises its own.
    pub files_max: u64,
    pub memory: Result<Memory, String>,
    pub huge_pages: Option<HugePages>,
    pub clock: Clock,
    pub disk: Result<Disk, String>,
}

#[derive(Serialize)]
pub struct Uring {
    /// Why a ring could not be set up and used.
    pub refusal: Option<String>,
    /// Whether `kernel.io_uring_disabled` shuts this process out.
    pub is_off_by_sysctl: bool,
    pub has_seccomp_filter: bool,
}

#[derive(Serialize)]
pub struct Udp {
    /// What the kernel granted, out of [`SOCKET_BUFFER_BYTES`].
    pub receive_bytes: usize,
    pub send_bytes: usize,
    /// Whether one send came out of loopback as several datagrams.
    pub has_gso: bool,
    /// Major and minor. GRO is told from this.
    pub kernel: (u32, u32),
}

#[derive(Serialize)]
pub struct Memory {
    pub host_bytes: u64,
    /// The host's memory, or a cgroup's limit if that is less.
    pub allowed_bytes: u64,
    /// The swap that this process may use.
    pub swap_bytes: u64,
}

/// The kernel's settings of these names.
#[derive(Serialize)]
pub struct HugePages {
    pub enabled: String,
    pub defrag: String,
}

#[derive(Serialize)]
pub struct Clock {
    pub source: String,
    pub available: Vec<String>,
    pub read_ns: u64,
}

/// The data directory's file system.
#[derive(Serialize)]
pub struct Disk {
    /// Its type, such as `ext4`.
    pub kind: String,
    pub mount_options: Vec<String>,
    pub free_bytes: u64,
    pub worlds: Vec<WorldSize>,
    pub syncs: Syncs,
}

#[derive(Serialize)]
pub struct WorldSize {
    /// Its newest full snapshot, which is about its size in memory.
    pub snapshot_bytes: u64,
    /// All of its files.
    pub disk_bytes: u64,
}

/// How long a write of one block and its sync take.
#[derive(Serialize)]
#[serde(rename_all = "snake_case", tag = "outcome")]
pub enum Syncs {
    Timed {
        count: u64,
        p50_us: u64,
        p99_us: u64,
    },
    Failed {
        cause: String,
    },
    Stalled {
        seconds: u64,
    },
    /// The disk is so full that the test's file could take a running server's last room.
    NotTried,
}
