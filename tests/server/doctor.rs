//! `worldkeep doctor`: each verdict on made-up measurements, and the command on this host.

#[path = "../../src/cli/doctor/facts.rs"]
mod facts;
#[path = "../../src/cli/doctor/judge.rs"]
mod judge;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

use self::facts::*;
use self::judge::Verdict::{self, Fail, Warn};
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};

const GIB: u64 = 1 << 30;

/// A host with nothing wrong, until a test changes it.
struct Host {
    plan: Plan,
    uring: Uring,
    udp: Udp,
    files_max: u64,
    memory: Memory,
    pages: HugePages,
    clock: Clock,
    disk: Disk,
}

fn sound(change: impl FnOnce(&mut Host)) -> (Facts, Plan) {
    let (bytes, history_bytes) = (SOCKET_BUFFER_BYTES, Some(2 * GIB));
    let mut host = Host {
        plan: Plan { data: "/data".into(), players: 1000, needs_uring: false, history_bytes },
        uring: Uring { refusal: None, is_off_by_sysctl: false, has_seccomp_filter: true },
        udp: Udp { receive_bytes: bytes, send_bytes: bytes, has_gso: true, kernel: (6, 1) },
        files_max: 5096,
        memory: Memory { host_bytes: 16 * GIB, allowed_bytes: 16 * GIB, swap_bytes: 0 },
        pages: HugePages { enabled: "always".into(), defrag: "madvise".into() },
        clock: Clock { source: "xen".into(), available: vec!["xen".into()], read_ns: 30 },
        disk: Disk {
            kind: "ext4".into(),
            mount_options: vec!["rw".into()],
            free_bytes: 100 * GIB,
            worlds: vec![WorldSize { snapshot_bytes: GIB, disk_bytes: 3 * GIB }],
            syncs: Syncs::Timed { count: 256, p50_us: 20, p99_us: 3000 },
        },
    };
    change(&mut host);
    let Host { plan, uring, udp, files_max, memory, pages, clock, disk } = host;
    let (udp, memory, disk) = (Ok(udp), Ok(memory), Ok(disk));
    (Facts { uring, udp, files_max, memory, huge_pages: Some(pages), clock, disk }, plan)
}

/// Asserts that this is the only complaint, and that the advice has `line`.
#[track_caller]
fn complains((facts, plan): (Facts, Plan), check: &str, verdict: Verdict, line: &str) {
    let mut findings = judge::judge(&facts, &plan);
    findings.retain(|finding| finding.verdict != Verdict::Ok);
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    assert_eq!((finding.check, finding.verdict), (check, verdict), "{finding:#?}");
    assert!(finding.change.iter().any(|change| change.contains(line)), "{finding:#?}");
}

#[test]
fn a_sound_host_has_nothing_to_change() {
    let (mut facts, plan) = sound(|_| ());
    for huge_pages in [facts.huge_pages.take(), None] {
        facts.huge_pages = huge_pages;
        let findings = judge::judge(&facts, &plan);
        assert_eq!(findings.len(), 11);
        assert!(findings.iter().all(|it| it.verdict == Verdict::Ok && it.change.is_empty()));
    }
}

#[test]
fn a_refused_ring_is_traced_to_its_cause_and_fails_only_a_server_that_insists() {
    let refused = |is_off_by_sysctl, has_seccomp_filter, needs_uring| {
        sound(|host| {
            let refusal = Some("not permitted".into());
            host.uring = Uring { refusal, is_off_by_sysctl, has_seccomp_filter };
            host.plan.needs_uring = needs_uring;
        })
    };
    complains(refused(true, true, false), "io_uring", Warn, "kernel.io_uring_disabled = 0");
    complains(refused(false, true, false), "io_uring", Warn, "SystemCallFilter=io_uring_setup");
    complains(refused(false, false, false), "io_uring", Warn, "CONFIG_IO_URING");
    complains(refused(false, true, true), "io_uring", Fail, "io = \"auto\"");
}

#[test]
fn the_network_and_the_kernel_are_judged() {
    complains(sound(|it| it.udp.receive_bytes -= 1), "udp_buffers", Warn, "rmem_max = 16777216");
    complains(sound(|it| it.udp.send_bytes = 212_992), "udp_buffers", Warn, "wmem_max = 16777216");
    complains(sound(|it| it.udp.has_gso = false), "udp_offload", Warn, "Linux 5.0");
    complains(sound(|it| it.udp.kernel = (4, 19)), "udp_offload", Warn, "Linux 5.0");
    complains(sound(|it| it.plan.players += 1), "open_files", Warn, "LimitNOFILE=5097");
    complains(sound(|it| it.files_max = 10), "open_files", Fail, "LimitNOFILE=5096");
    complains(sound(|it| it.pages.defrag = "always".into()), "huge_pages", Warn, "defrag - - - -");
    complains(sound(|it| it.clock.read_ns = 900), "clock", Warn, "no faster source");
    let with_tsc = sound(|it| (it.clock.read_ns, it.clock.available) = (900, vec!["tsc".into()]));
    complains(with_tsc, "clock", Warn, "clocksource=tsc");
    let (facts, plan) = sound(|_| ());
    complains((Facts { udp: Err("no".into()), ..facts }, plan), "udp_buffers", Warn, "loopback");
}

#[test]
fn the_disk_is_judged() {
    for kind in ["tmpfs", "nfs4", "fuse.sshfs"] {
        complains(sound(|it| it.disk.kind = kind.into()), "file_system", Warn, "local SSD");
    }
    complains(sound(|it| it.disk.kind = "overlay".into()), "file_system", Warn, "--volume");
    let careless = sound(|it| it.disk.mount_options.push("nobarrier".into()));
    complains(careless, "file_system", Warn, "remove nobarrier");

    let with = |syncs| sound(|it| it.disk.syncs = syncs);
    for (p50_us, p99_us) in [(11_000, 12_000), (500, 60_000)] {
        complains(with(Syncs::Timed { count: 99, p50_us, p99_us }), "sync", Warn, "\"async\"");
    }
    complains(with(Syncs::Stalled { seconds: 15 }), "sync", Warn, "local SSD");
    complains(with(Syncs::NotTried), "sync", Warn, "make room");
    complains(with(Syncs::Failed { cause: "EIO".into() }), "sync", Fail, "local SSD");

    // The world may grow to 5 + 2 GiB and 400 MB, and has 3 GiB.
    let free = |bytes| sound(|it| it.disk.free_bytes = bytes);
    complains(free(3 * GIB + 400_000_000), "free_disk", Warn, "keep-size = \"1024MiB\"");
    complains(free(400_000_000), "free_disk", Warn, "free 4.0 GiB");
    complains(free(1 << 20), "free_disk", Fail, "free ");
    let empty = sound(|it| (it.disk.free_bytes, it.disk.worlds) = (2 * GIB, Vec::new()));
    complains(empty, "free_disk", Warn, "keep-size");
}

#[test]
fn memory_is_judged_against_the_players_and_the_worlds() {
    // 128 MiB, 125 MiB for the players, and twice the world.
    complains(sound(|it| it.memory.allowed_bytes = 2 * GIB), "memory", Warn, "MemoryMax=2301M");
    complains(sound(|it| it.memory.allowed_bytes = GIB / 2), "memory", Fail, "MemoryMax=2301M");
    let crowded = sound(|it| (it.plan.players, it.files_max) = (200_000, 1 << 20));
    complains(crowded, "memory", Warn, "use a host with 26.5 GiB");
    complains(sound(|it| it.memory.swap_bytes = GIB), "swap", Warn, "MemorySwapMax=0");
    let (facts, plan) = sound(|_| ());
    complains((Facts { memory: Err("no".into()), ..facts }, plan), "memory", Warn, "/proc");
}

#[test]
fn the_buffer_that_is_judged_and_advised_is_the_one_that_the_server_asks_for() {
    let asked = format!("SOCKET_BUFFER_BYTES: usize = {} << 20;", SOCKET_BUFFER_BYTES >> 20);
    assert!(include_str!("../../net/src/transport/limits.rs").contains(&asked));
    let advised = format!("mem_max = {SOCKET_BUFFER_BYTES}\n");
    assert_eq!(include_str!("../../deploy/60-worldkeep.conf").matches(&advised).count(), 2);
}

fn finding(ended: &Ended, check: &str) -> Value {
    let report = ended.json();
    let found = report["findings"].as_array().unwrap().iter().find(|it| it["check"] == check);
    found.unwrap_or_else(|| panic!("{ended:?}")).clone()
}

fn names_in(dir: &Path) -> Vec<String> {
    let names = fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[test]
fn it_measures_this_host_and_leaves_nothing_behind() {
    let dir = tempdir().unwrap();
    let ended = Ended::of(&mut worldkeep(dir.path(), &["doctor", "--data", "not/yet", "--json"]));
    assert_eq!(ended.code, Some(0), "{ended:?}");
    assert_eq!(names_in(dir.path()), [""; 0]);
    let measured = &ended.json()["measured"];
    let syncs = &measured["disk"]["Ok"]["syncs"];
    assert!(syncs["p99_us"].as_u64() > Some(0) || syncs["outcome"] == "stalled", "{syncs}");
    if let Ok(most) = fs::read_to_string("/proc/sys/net/core/rmem_max") {
        let granted = most.trim().parse::<usize>().unwrap().min(SOCKET_BUFFER_BYTES);
        assert_eq!(measured["udp"]["Ok"]["receive_bytes"], granted);
    }
}

#[test]
fn it_runs_beside_a_server_and_counts_its_worlds() {
    let dir = tempdir().unwrap();
    let (dir, server) = (dir.path(), Process::serve(dir.path()));
    server.open_bank(dir, 10_000);
    let as_owner = |args| server.run(dir, Some(&owner_token(dir)), args).code;
    assert_eq!(as_owner(&["save", "bank"]), Some(0));
    let before = names_in(&dir.join("data"));
    fs::write(dir.join("worldkeep.toml"), "data = 'data'\nkeep-size = 'unlimited'").unwrap();
    let ended = Ended::of(&mut worldkeep(dir, &["doctor", "--json"]));
    assert_eq!(ended.code, Some(0), "{ended:?}");
    let world = &ended.json()["measured"]["disk"]["Ok"]["worlds"][0];
    assert!(world["snapshot_bytes"].as_u64() > Some(10_000 * 8), "{world}");
    assert!(world["disk_bytes"].as_u64() > world["snapshot_bytes"].as_u64(), "{world}");
    assert!(finding(&ended, "free_disk")["found"].as_str().unwrap().contains("no limit"));
    assert_eq!(names_in(&dir.join("data")), before);
    assert_eq!(as_owner(&["call", "bank", "transfer", "1", "2", "3"]), Some(0));
}

#[test]
fn a_low_file_limit_warns_and_one_that_stops_a_server_fails() {
    let dir = tempdir().unwrap();
    let limited = |files: u32, args: &[&str]| {
        let script = format!("ulimit -n {files} && exec \"$0\" \"$@\"");
        let mut command = Command::new("/bin/sh");
        command.env_clear().current_dir(dir.path());
        command.args(["-c", &script, env!("CARGO_BIN_EXE_worldkeep")]).args(args);
        command
    };
    let low = Ended::of(&mut limited(256, &["doctor", "--players", "5000"]));
    assert_eq!(low.code, Some(0), "{low:?}");
    assert!(low.stdout.contains("warn  open_files    the hard limit is 256"), "{low:?}");
    assert!(low.stdout.contains("LimitNOFILE=9096"), "{low:?}");

    let too_low = Ended::of(&mut limited(8, &["doctor", "--json"]));
    assert_eq!((too_low.code, &too_low.json()["ok"]), (Some(1), &Value::Bool(false)));
    assert_eq!(finding(&too_low, "open_files")["verdict"], "fail");
    assert!(Process::start(&mut limited(8, &SERVE)).is_err());
}

#[test]
fn a_directory_that_a_server_cannot_use_fails_with_its_cause() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    std::os::unix::fs::symlink("unmounted/disk", dir.path().join("link")).unwrap();
    for (data, cause) in
        [("file", "not a directory"), ("file/data", "Not a directory"), ("link/data", "nowhere")]
    {
        let ended = Ended::of(&mut worldkeep(dir.path(), &["doctor", "--data", data, "--json"]));
        assert_eq!(ended.code, Some(1), "{ended:?}");
        let finding = finding(&ended, "file_system");
        assert_eq!(finding["verdict"], "fail");
        assert!(finding["found"].as_str().unwrap().contains(cause), "{finding}");
        let serve = ["serve", "--listen", "127.0.0.1:0", "--json", "--data", data];
        assert!(Process::start(&mut worldkeep(dir.path(), &serve)).is_err());
    }
}
