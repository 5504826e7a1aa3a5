//! The flags that fit the server to its machine.

use std::fs;

use tempfile::TempDir;

use crate::process::{Process, SERVE, worldkeep};

fn field(status: &str, name: &str) -> String {
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap()[1..].trim().into()
}

#[test]
fn threads_cores_and_huge_pages_are_as_set() {
    let can_pin = rustix::thread::sched_getaffinity(None).unwrap().count() > 1;
    let (dir, pin) = (TempDir::new().unwrap(), if can_pin { "on" } else { "off" });
    let flags = ["--shards", "1", "--workers", "3", "--huge-pages", "off", "--pin", pin];
    let server = Process::start(worldkeep(dir.path(), &SERVE).args(flags)).unwrap();
    server.open_bank(dir.path(), 2);
    drop(server.connect("bank", None));

    let pid = fs::read_to_string(dir.path().join("data/lock")).unwrap();
    let tasks = fs::read_dir(format!("/proc/{}/task", pid.trim())).unwrap();
    let threads: Vec<_> = tasks
        .filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok())
        .collect();
    let named = |name: &'static str| threads.iter().filter(move |it| field(it, "Name") == name);
    // The executor's own thread is a world's first worker.
    assert_eq!([named("fan").count(), named("work bank").count()], [3, 2]);
    assert_eq!(field(&threads[0], "THP_enabled"), "0");
    let cores = |thread: &str| {
        let words = field(thread, "Cpus_allowed");
        words.split(',').map(|word| u32::from_str_radix(word, 16).unwrap()).collect::<Vec<_>>()
    };
    let [net, executor] = ["net 0", "run bank"].map(|name| cores(named(name).next().unwrap()));
    assert_eq!(net.iter().zip(executor).all(|(net, executor)| net & executor == 0), can_pin);
}

#[test]
fn pinning_more_threads_than_there_are_cores_is_refused() {
    let (dir, cores) =
        (TempDir::new().unwrap(), rustix::thread::sched_getaffinity(None).unwrap().count());
    let flags = ["--pin", "on", "--shards", &cores.to_string()];
    let refusal = Process::start(worldkeep(dir.path(), &SERVE).args(flags)).err().unwrap();
    assert!(refusal.stderr.contains("needs more cores"), "{refusal:?}");
}
