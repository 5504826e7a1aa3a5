//! Describes the host, since a figure means nothing without it. What cannot be read is `null`.

use std::fs::read_to_string;
use std::path::Path;

use serde_json::{Value, json};

pub fn describe() -> Value {
    json!({
        "arch": std::env::consts::ARCH,
        "cpu": field("/proc/cpuinfo", "model name"),
        "cores": crate::cores::available(),
        "memory_mb": bytes("/proc/meminfo", "MemTotal").map(|bytes| bytes >> 20),
        "kernel": read_to_string("/proc/sys/kernel/osrelease").ok().as_deref().map(str::trim),
    })
}

/// The type of the file system that holds `path`, such as `ext4`.
pub fn file_system(path: &Path) -> Option<String> {
    let mounts = read_to_string("/proc/self/mounts").ok()?;
    mount_type(&mounts, &path.canonicalize().ok()?).map(String::from)
}

fn mount_type<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    let entries = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        Some((words.next()?.replace("\\040", " "), words.next()?))
    });
    // Of equally long mount points the last is on top, and that is the one this picks.
    entries.filter(|entry| path.starts_with(&entry.0)).max_by_key(|e| e.0.len()).map(|e| e.1)
}

/// A line such as `MemTotal: 12 kB` of a file in /proc.
pub fn bytes(file: &str, name: &str) -> Option<u64> {
    Some(field(file, name)?.trim_end_matches(" kB").parse::<u64>().ok()? << 10)
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = read_to_string(file).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|field| field.0.trim() == name).map(|field| field.1.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_on_the_deepest_mount_above_it() {
        let mounts = "/dev/a / ext4 rw 0 0\nnone /tmp tmpfs rw 0 0\n";
        assert_eq!(mount_type(mounts, Path::new("/tmp/data")), Some("tmpfs"));
        assert_eq!(mount_type(mounts, Path::new("/tmpdata")), Some("ext4"));
    }
}
