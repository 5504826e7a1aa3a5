//! Turns measurements into findings. It reads nothing, so every verdict can be tested.
//!
//! A failure is only what would stop a server from starting or from saving.

use bytesize::ByteSize;
use serde::Serialize;
use worldkeep::limits::{FILES_KEPT_FROM_WEBSOCKETS, SEGMENT_BYTES_FIRST};

use super::facts::{
    Clock, Disk, Facts, HugePages, Memory, Plan, SOCKET_BUFFER_BYTES, Syncs, Udp, Uring, WorldSize,
};

/// The open files without which a server cannot start one world and take a connection.
const FILES_MIN: u64 = 20;
/// The room for a new world's first segment, its spare and a snapshot.
const FREE_BYTES_MIN: u64 = 4 * SEGMENT_BYTES_FIRST;
/// Beside its history, a world may take this many times its size on disk, and its newest segments.
const DISK_PER_WORLD_BYTE: u64 = 5;
const SEGMENTS_BYTES: u64 = 400_000_000;
/// An idle server, and each player: the soak's figures in docs/performance.md, rounded up.
const SERVER_BYTES: u64 = 128 << 20;
const PLAYER_BYTES: u64 = 128 << 10;
/// A snapshot or a backup holds one version of a world while play makes another.
const MEMORY_PER_WORLD_BYTE: u64 = 2;
/// Every answer and update waits for a sync. These are a fifth of the usual tick, and all of it.
const SYNC_P50_US_MAX: u64 = 10_000;
const SYNC_P99_US_MAX: u64 = 50_000;
/// A clock that is read without a system call takes a tenth of this.
const CLOCK_READ_NS_MAX: u64 = 400;
const KERNEL_WITH_GRO: (u32, u32) = (5, 0);

const SYSCTL: &str = "in /etc/sysctl.d/60-worldkeep.conf, then `sysctl --system`";
const UNIT: &str = "under [Service] in `systemctl edit worldkeep`";
const MOVE: &str = "in worldkeep.toml: data = \"DIR\", with DIR on a local SSD";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    /// What was measured, and what follows from it.
    pub found: String,
    /// What to change, and where.
    pub change: Vec<String>,
}

/// A finding that has yet to be given its check's name.
type Ruling = (Verdict, String, Vec<String>);

fn ok(found: String) -> Ruling {
    (Verdict::Ok, found, Vec::new())
}

fn warn(found: String, change: impl Into<String>) -> Ruling {
    (Verdict::Warn, found, vec![change.into()])
}

fn fail(found: String, change: impl Into<String>) -> Ruling {
    (Verdict::Fail, found, vec![change.into()])
}

pub fn judge(facts: &Facts, plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |check, (verdict, found, change): Ruling| {
        findings.push(Finding { check, verdict, found, change });
    };
    add("io_uring", uring(&facts.uring, plan));
    match &facts.udp {
        Ok(udp) => {
            add("udp_buffers", buffers(udp));
            add("udp_offload", offload(udp));
        }
        Err(why) => {
            let change = "bring loopback up, and allow AF_INET sockets";
            add(
                "udp_buffers",
                warn(format!("cannot open a UDP socket on loopback: {why}"), change),
            );
        }
    }
    add("open_files", files(facts.files_max, plan));
    match &facts.disk {
        Ok(disk) => {
            add("file_system", file_system(disk, plan));
            add("sync", syncs(&disk.syncs));
            add("free_disk", room(disk, plan));
        }
        Err(why) => {
            let change = "name another directory with --data, or give this one to the server's \
                          user: chown -R USER: DIR";
            add("file_system", fail(format!("the data directory cannot be used: {why}"), change));
        }
    }
    match &facts.memory {
        Ok(host) => {
            add("memory", memory(host, facts.disk.as_ref().map_or(&[], |it| &it.worlds), plan));
            add("swap", swap(host));
        }
        Err(why) => add("memory", warn(why.clone(), "mount -t proc proc /proc")),
    }
    add("huge_pages", huge_pages(facts.huge_pages.as_ref()));
    add("clock", clock(&facts.clock));
    findings
}

fn uring(uring: &Uring, plan: &Plan) -> Ruling {
    let Some(refusal) = &uring.refusal else { return ok("a ring was set up and used".into()) };
    let (cause, mut change) = if uring.is_off_by_sysctl {
        (
            "kernel.io_uring_disabled forbids it",
            vec![format!("{SYSCTL}: kernel.io_uring_disabled = 0")],
        )
    } else if uring.has_seccomp_filter {
        let calls = "io_uring_setup io_uring_enter io_uring_register";
        let change = vec![
            format!("{UNIT}: SystemCallFilter={calls}"),
            format!(
                "or docker run --security-opt seccomp=FILE, with a profile that allows {calls}"
            ),
        ];
        ("no sysctl forbids it, and this process is under a seccomp filter", change)
    } else {
        let change =
            "use Linux 5.12 or later, with CONFIG_IO_URING=y, and allow it in SELinux or AppArmor";
        ("neither a sysctl nor a seccomp filter is the cause", vec![change.into()])
    };
    if plan.needs_uring {
        change.push("or in worldkeep.toml: io = \"auto\"".into());
        return (Verdict::Fail, format!("{refusal}; {cause}. --io uring refuses to start"), change);
    }
    (Verdict::Warn, format!("{refusal}; {cause}. The log will use pwrite, as durably"), change)
}

fn buffers(udp: &Udp) -> Ruling {
    let [asked, receive, send] = [SOCKET_BUFFER_BYTES, udp.receive_bytes, udp.send_bytes]
        .map(|bytes| ByteSize(bytes as u64));
    let found = format!("asked for {asked}, and got {receive} to receive and {send} to send");
    let short = [("rmem_max", receive), ("wmem_max", send)].into_iter().filter(|it| it.1 < asked);
    let change: Vec<_> = short
        .map(|(name, _)| format!("{SYSCTL}: net.core.{name} = {SOCKET_BUFFER_BYTES}"))
        .collect();
    match change.is_empty() {
        true => ok(found),
        false => (Verdict::Warn, format!("{found}; a burst that does not fit is dropped"), change),
    }
}

fn offload(&Udp { has_gso, kernel, .. }: &Udp) -> Ruling {
    let has_gro = kernel >= KERNEL_WITH_GRO;
    let found = format!(
        "GSO {} on loopback, and Linux {}.{} {} GRO",
        if has_gso { "works" } else { "does not work" },
        kernel.0,
        kernel.1,
        if has_gro { "has" } else { "has no" }
    );
    match has_gso && has_gro {
        true => ok(found),
        false => warn(
            format!("{found}; each datagram will take more CPU"),
            "use Linux 5.0 or later, and no sandbox that emulates its network",
        ),
    }
}

fn files(files_max: u64, plan: &Plan) -> Ruling {
    let wanted = plan.players + FILES_KEPT_FROM_WEBSOCKETS;
    let found = format!("the hard limit is {files_max}");
    let change = vec![
        format!("{UNIT}: LimitNOFILE={wanted}"),
        format!("or in /etc/security/limits.conf: USER hard nofile {wanted}"),
    ];
    if files_max < FILES_MIN {
        (Verdict::Fail, format!("{found}, and a server with one world needs {FILES_MIN}"), change)
    } else if files_max < wanted {
        let players = plan.players;
        (
            Verdict::Warn,
            format!("{found}; {players} players on WebSockets call for {wanted}"),
            change,
        )
    } else {
        ok(found)
    }
}

fn file_system(disk: &Disk, plan: &Plan) -> Ruling {
    let found = format!("{} is on {}", plan.data.display(), disk.kind);
    let skips_syncs =
        |option: &&String| matches!(&option[..], "nobarrier" | "barrier=0" | "volatile");
    if let Some(option) = disk.mount_options.iter().find(skips_syncs) {
        let found = format!("{found}, mounted with {option}: a power cut can undo a sync");
        return warn(found, format!("in /etc/fstab, or wherever it is mounted: remove {option}"));
    }
    match disk.kind.split('.').next().unwrap_or_default() {
        "tmpfs" | "ramfs" | "devtmpfs" => {
            warn(format!("{found}, which is memory: a reboot loses every world"), MOVE)
        }
        "overlay" => warn(
            format!("{found}: in a container, the worlds go when the container does"),
            "docker run --volume HOST_DIR:DIR",
        ),
        "nfs" | "nfs4" | "cifs" | "smb3" | "9p" | "ceph" | "lustre" | "afs" | "virtiofs"
        | "fuse" => {
            warn(format!("{found}, whose syncs and locks depend on another host or program"), MOVE)
        }
        _ => ok(found),
    }
}

fn syncs(syncs: &Syncs) -> Ruling {
    match *syncs {
        Syncs::Timed { count, p50_us, p99_us } => {
            let [p50, p99] = [p50_us, p99_us].map(|us| us as f64 / 1000.0);
            let found =
                format!("p50 {p50:.2} ms and p99 {p99:.2} ms, in {count} syncs of one block");
            if p50_us <= SYNC_P50_US_MAX && p99_us <= SYNC_P99_US_MAX {
                return ok(found);
            }
            let trade = "or, if a power cut may lose the last 100 ms: durability = \"async\"";
            let found = format!("{found}; every answer and update waits for one");
            (Verdict::Warn, found, vec![MOVE.into(), trade.into()])
        }
        Syncs::Failed { ref cause } => fail(format!("cannot write and sync a file: {cause}"), MOVE),
        Syncs::Stalled { seconds } => {
            warn(format!("the disk took over {seconds} s to answer"), MOVE)
        }
        Syncs::NotTried => {
            warn("not tried on a disk this full".into(), "make room, and run this again")
        }
    }
}

fn room(disk: &Disk, plan: &Plan) -> Ruling {
    // Where there is no world yet, there will be one.
    let new = [WorldSize { snapshot_bytes: 0, disk_bytes: 0 }];
    let worlds = if disk.worlds.is_empty() { &new[..] } else { &disk.worlds };
    let growth = |world: &WorldSize| {
        let own = world.snapshot_bytes.saturating_mul(DISK_PER_WORLD_BYTE);
        let most =
            own.saturating_add(SEGMENTS_BYTES).saturating_add(plan.history_bytes.unwrap_or(0));
        most.saturating_sub(world.disk_bytes).max(own / DISK_PER_WORLD_BYTE + FREE_BYTES_MIN)
    };
    let wanted = worlds.iter().map(growth).fold(0, u64::saturating_add);
    let found = format!(
        "{} is free; the worlds take {} and may take {} more{}",
        ByteSize(disk.free_bytes),
        ByteSize(worlds.iter().map(|world| world.disk_bytes).sum()),
        ByteSize(wanted),
        if plan.history_bytes.is_some() { "" } else { ", and history has no limit" },
    );
    if disk.free_bytes >= wanted {
        return ok(found);
    }
    let short = wanted - disk.free_bytes;
    let mut change = vec![format!("free {} on that disk", ByteSize(short))];
    let less =
        plan.history_bytes.and_then(|it| it.checked_sub(short.div_ceil(worlds.len() as u64)));
    if let Some(mib) = less.map(|bytes| bytes >> 20).filter(|&mib| mib > 0) {
        change.push(format!("or in worldkeep.toml: keep-size = \"{mib}MiB\""));
    }
    (if disk.free_bytes < FREE_BYTES_MIN { Verdict::Fail } else { Verdict::Warn }, found, change)
}

fn memory(host: &Memory, worlds: &[WorldSize], plan: &Plan) -> Ruling {
    let rows: u64 = worlds.iter().map(|world| world.snapshot_bytes).sum();
    let wanted = SERVER_BYTES + plan.players * PLAYER_BYTES + rows * MEMORY_PER_WORLD_BYTE;
    let is_cgroup = host.allowed_bytes < host.host_bytes;
    let found = format!(
        "{} {}; {} players and {} of worlds call for about {}",
        if is_cgroup { "the cgroup allows" } else { "the host has" },
        ByteSize(host.allowed_bytes),
        plan.players,
        ByteSize(rows),
        ByteSize(wanted),
    );
    let mib = wanted.div_ceil(1 << 20);
    let change = match wanted <= host.host_bytes {
        true => format!(
            "{UNIT}: MemoryMax={mib}M and MemoryHigh=infinity; or docker run --memory {mib}m"
        ),
        false => format!("use a host with {} of memory or more", ByteSize(wanted)),
    };
    if host.allowed_bytes.saturating_add(host.swap_bytes) < rows {
        fail(format!("{found}. The worlds alone do not fit"), change)
    } else if host.allowed_bytes < wanted {
        warn(found, change)
    } else {
        ok(found)
    }
}

fn swap(host: &Memory) -> Ruling {
    match host.swap_bytes {
        0 => ok("none that this process may use".into()),
        bytes => warn(
            format!("this process may use {}; a world that is swapped out stalls", ByteSize(bytes)),
            format!("{UNIT}: MemorySwapMax=0, which the unit in deploy/ has"),
        ),
    }
}

fn huge_pages(pages: Option<&HugePages>) -> Ruling {
    let Some(HugePages { enabled, defrag }) = pages else {
        return ok("this kernel shows no transparent huge pages".into());
    };
    let found = format!("enabled is {enabled}, and defrag is {defrag}");
    match enabled != "never" && defrag == "always" {
        true => warn(
            format!("{found}: a tick can wait while the kernel compacts memory"),
            "in /etc/tmpfiles.d/worldkeep.conf, then `systemd-tmpfiles --create`: \
             w /sys/kernel/mm/transparent_hugepage/defrag - - - - defer",
        ),
        false => ok(found),
    }
}

fn clock(Clock { source, available, read_ns }: &Clock) -> Ruling {
    let name = if source.is_empty() { "the clock" } else { source };
    let found = format!("{name} takes {read_ns} ns to read");
    if *read_ns <= CLOCK_READ_NS_MAX {
        return ok(found);
    }
    let is_offered = |fast: &&str| fast != source && available.iter().any(|it| it == fast);
    let change = match ["tsc", "kvm-clock", "arch_sys_counter"].into_iter().find(is_offered) {
        Some(fast) => format!("on the kernel's command line: clocksource={fast}"),
        None => "no faster source is offered; `dmesg | grep -i clocksource` may say why".into(),
    };
    warn(format!("{found}, and a server reads it for calls and packets"), change)
}
