//! What `/proc` says about processes.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGTERM;
use worldkeep::ops::host::kib_field;

/// One process of this boot. The kernel uses a number again, but not with the same start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// Clock ticks from the boot to its start.
    pub start: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Process {
    pub id: ProcessId,
    pub parent: i32,
    pub group: i32,
    /// It has ended, and waits for its parent to hear of it.
    pub has_ended: bool,
    pub handles_term: bool,
}

/// A file's device and inode.
pub type FileId = (u64, u64);

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

pub fn all() -> std::io::Result<Vec<Process>> {
    let pids = fs::read_dir("/proc")?.flatten();
    Ok(pids.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect())
}

pub fn process(pid: i32) -> Option<Process> {
    parse_stat(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
}

/// The program's name comes second, in brackets, and may itself hold spaces and brackets.
fn parse_stat(pid: i32, stat: &str) -> Option<Process> {
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let threads: u32 = fields.get(17)?.parse().ok()?;
    Some(Process {
        id: ProcessId { pid, start: fields.get(19)?.parse().ok()? },
        parent: fields[1].parse().ok()?,
        group: fields[2].parse().ok()?,
        // A process whose first thread alone has ended is shown as a zombie too.
        has_ended: matches!(fields[0], "Z" | "X") && threads <= 1,
        handles_term: fields.get(31)?.parse().is_ok_and(|caught| has_signal(caught, SIGTERM)),
    })
}

fn has_signal(mask: u64, signal: i32) -> bool {
    mask >> (signal - 1) & 1 == 1
}

/// Whether this process ignores a signal.
pub fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| has_signal(mask, signal))
}

/// Some process that [`has_variable`].
pub fn find_with_variable(assignment: &str) -> Option<i32> {
    all().ok()?.iter().map(|process| process.id.pid).find(|&pid| has_variable(pid, assignment))
}

/// Whether it was started with this `NAME=value` in its environment.
pub fn has_variable(pid: i32, assignment: &str) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|entry| entry == assignment.as_bytes())
}

fn sum_of_kib(pid: i32, file: &str, keys: [&str; 2]) -> Option<u64> {
    let text = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let text = String::from_utf8_lossy(&text);
    Some(keys.iter().filter_map(|key| kib_field(&text, key)).sum())
}

/// Resident and swapped bytes: a leak is the first thing that the kernel swaps out.
pub fn memory_bytes(pid: i32) -> u64 {
    sum_of_kib(pid, "status", ["VmRSS", "VmSwap"]).unwrap_or(0)
}

/// Likewise, with each shared page divided among its sharers. It walks the page tables.
pub fn memory_share_bytes(pid: i32) -> u64 {
    sum_of_kib(pid, "smaps_rollup", ["Pss", "SwapPss"]).unwrap_or_else(|| memory_bytes(pid))
}

/// Adds the files that it has open or mapped for writing.
pub fn add_written_files(pid: i32, files: &mut HashSet<FileId>) {
    for descriptor in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
        // The link's own mode tells how the file was opened.
        let is_for_writing =
            descriptor.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0);
        if is_for_writing && let Ok(file) = fs::metadata(descriptor.path()) {
            files.insert((file.dev(), file.ino()));
        }
    }
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    for line in String::from_utf8_lossy(&maps).lines() {
        let is_shared =
            line.split(' ').nth(1).is_some_and(|mode| mode.contains('w') && mode.ends_with('s'));
        let path = line.find('/').filter(|_| is_shared).map(|start| &line[start..]);
        if let Some(file) = path.and_then(|path| fs::metadata(path).ok()) {
            files.insert((file.dev(), file.ino()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let stat = "7 (a) Z 1 (b) S 5 6 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0 0 0 0 0 0 0 0 0 0 0 16384";
        let id = ProcessId { pid: 7, start: 4242 };
        assert_eq!(
            parse_stat(7, stat),
            Some(Process { id, parent: 5, group: 6, has_ended: false, handles_term: true })
        );
    }
}
