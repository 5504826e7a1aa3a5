//! How much memory the host lets this process have, and limits given as a share of that.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

/// The units of a size, largest first.
const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("B", 1),
];

/// The most that this process could use: the least of the host's memory and the limits of its
/// cgroup and of those above it. What other processes use now is not subtracted.
pub fn memory_available_bytes() -> io::Result<u64> {
    available(|path| fs::read_to_string(path))
}

fn available(read: impl Fn(&Path) -> io::Result<String>) -> io::Result<u64> {
    let meminfo = read("/proc/meminfo".as_ref())
        .map_err(|why| io::Error::new(why.kind(), format!("cannot read /proc/meminfo: {why}")))?;
    let total = kib_field(&meminfo, "MemTotal")
        .ok_or_else(|| io::Error::other("/proc/meminfo gives no MemTotal"))?;
    // A host may have no cgroups, and a cgroup with no limit has no file or says `max`.
    let [cgroups, mounts] = ["/proc/self/cgroup", "/proc/self/mountinfo"]
        .map(|path| read(path.as_ref()).unwrap_or_default());
    let files = limit_files(&cgroups, &mounts);
    let limits = files.iter().filter_map(|file| read(file).ok()?.trim().parse().ok());
    Ok(limits.fold(total, u64::min))
}

/// The memory of this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct OwnMemory {
    pub resident_bytes: u64,
    /// What the kernel cannot simply drop: all but mapped files, in memory or swapped out.
    pub used_bytes: u64,
}

impl OwnMemory {
    pub fn read() -> io::Result<Self> {
        let status = fs::read_to_string("/proc/self/status")?;
        Self::parse(&status).ok_or_else(|| io::Error::other("/proc/self/status gives no VmRSS"))
    }

    fn parse(status: &str) -> Option<Self> {
        let resident_bytes = kib_field(status, "VmRSS")?;
        let [files, swapped] = ["RssFile", "VmSwap"].map(|it| kib_field(status, it).unwrap_or(0));
        Some(Self { resident_bytes, used_bytes: resident_bytes.saturating_sub(files) + swapped })
    }
}

/// The bytes in a line such as `MemTotal:  16384 kB`. Public only for the `worldkeep` program.
#[doc(hidden)]
pub fn kib_field(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

/// The files that may limit a process, from its `cgroup` and `mountinfo` in /proc.
fn limit_files(cgroups: &str, mounts: &str) -> Vec<PathBuf> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let of_mount = |mount: &str| {
        let (place, filesystem) = mount.split_once(" - ")?;
        let (mut place, mut filesystem) = (place.split(' ').skip(3), filesystem.split(' '));
        let (root, point) = (place.next()?, Path::new(place.next()?));
        let (is_v2, names): (_, &[&str]) = match (filesystem.next()?, filesystem.nth(1)?) {
            ("cgroup2", _) => (true, &["memory.max", "memory.high"]),
            ("cgroup", options) if has_memory(options) => (false, &["memory.limit_in_bytes"]),
            _ => return None,
        };
        let own = cgroups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            (if is_v2 { controllers.is_empty() } else { has_memory(controllers) }).then_some(path)
        })?;
        // A container mounts its own cgroup as the top, and may still be told the host's path.
        let folders = Path::new(own).strip_prefix(root).ok()?.ancestors();
        let files = folders.flat_map(|it| names.iter().map(move |name| point.join(it).join(name)));
        Some(files.collect::<Vec<_>>())
    };
    mounts.lines().filter_map(of_mount).flatten().collect()
}

/// An amount of memory: a size such as `200MB` or `8 GiB`, or a share such as `80%` of
/// [`memory_available_bytes`]. What it prints reads back as the same limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MemoryLimit {
    /// A size.
    Bytes(u64),
    /// A share, above 0 and at most 100.
    Percent(f64),
}

impl MemoryLimit {
    /// The limit on this host.
    pub fn bytes(&self) -> io::Result<u64> {
        match *self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Percent(share) => Ok((memory_available_bytes()? as f64 * share / 100.0) as u64),
        }
    }
}

impl std::str::FromStr for MemoryLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let refuse = |why: &str| format!("`{}` {why}", text.escape_debug());
        let unreadable = || refuse("is not an amount of memory; write it as 200MB, 8GiB or 80%");
        let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, unit) = (&text[..digits], text[digits..].trim_start());
        let number: f64 = number.parse().map_err(|_| unreadable())?;
        match unit {
            "%" if number > 0.0 && number <= 100.0 => Ok(Self::Percent(number)),
            "%" => Err(refuse("is out of range: a share is above 0% and at most 100%")),
            "" => Err(refuse("needs a unit, as in 200MB, 8GiB or 80%")),
            _ => {
                // As in systemd, Docker and Java, `8G` is 8 GiB.
                let names = [unit.to_owned(), format!("{unit}iB")];
                let is_named = |name| names.iter().any(|it| it.eq_ignore_ascii_case(name));
                let (_, size) = UNITS.iter().find(|it| is_named(it.0)).ok_or_else(unreadable)?;
                match (number * *size as f64).round() {
                    ..1.0 => Err(refuse("is no memory at all")),
                    bytes if bytes > (1u64 << 53) as f64 => Err(refuse("is too large")),
                    bytes => Ok(Self::Bytes(bytes as u64)),
                }
            }
        }
    }
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Percent(share) => write!(f, "{share}%"),
            Self::Bytes(bytes) => {
                let whole = UNITS.iter().find(|unit| bytes >= unit.1 && bytes % unit.1 == 0);
                let (name, size) = whole.unwrap_or(&("B", 1));
                write!(f, "{}{name}", bytes / size)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &str = "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";

    /// What is available on a host of 16 MiB with these files.
    fn on_host(cgroups: &str, mounts: &str, files: &[(&str, &str)]) -> u64 {
        let proc = [
            ("/proc/meminfo", "MemFree:  1 kB\nMemTotal:       16384 kB\n"),
            ("/proc/self/cgroup", cgroups),
            ("/proc/self/mountinfo", mounts),
        ];
        let find = |path: &Path| proc.iter().chain(files).find(|file| Path::new(file.0) == path);
        available(|path| Ok(find(path).ok_or(io::ErrorKind::NotFound)?.1.into())).unwrap()
    }

    #[test]
    fn the_least_limit_up_the_hierarchy_holds() {
        assert_eq!(on_host("", "", &[]), 16 << 20);
        let mut files = vec![("/cg/a/b/memory.max", "max\n"), ("/cg/other/memory.max", "1\n")];
        assert_eq!(on_host("0::/a/b\n", V2, &files), 16 << 20);
        files.push(("/cg/a/memory.max", "5000\n"));
        assert_eq!(on_host("0::/a/b\n", V2, &files), 5000);
        files.push(("/cg/a/b/memory.high", "4000\n"));
        assert_eq!(on_host("0::/a/b\n", V2, &files), 4000);
        assert_eq!(on_host("0::/\n", V2, &[("/cg/memory.max", "3000\n")]), 3000);
    }

    #[test]
    fn a_version_1_container_finds_its_limit_at_the_top_of_its_mount() {
        let cgroups = "5:cpu:/elsewhere\n4:memory:/docker/abc\n0::/\n";
        let mounts = "40 36 0:36 /docker/abc /cg/memory rw - cgroup cgroup rw,memory\n\
                      41 36 0:37 / /cg/cpu rw - cgroup cgroup rw,cpu\n";
        let limit = |text| on_host(cgroups, mounts, &[("/cg/memory/memory.limit_in_bytes", text)]);
        assert_eq!(limit("2000\n"), 2000);
        assert_eq!(limit("9223372036854771712\n"), 16 << 20);
    }

    #[test]
    fn mapped_files_are_not_in_use_and_swapped_pages_are() {
        let own = OwnMemory::parse("VmRSS:\t 10 kB\nRssFile:\t 4 kB\nVmSwap:\t 1 kB\n");
        assert_eq!(own, Some(OwnMemory { resident_bytes: 10 << 10, used_bytes: 7 << 10 }));
    }

    #[test]
    fn a_limit_reads_back_from_what_it_prints() {
        for (text, limit, printed) in [
            ("200MB", MemoryLimit::Bytes(200_000_000), "200MB"),
            (" 8 GiB", MemoryLimit::Bytes(8 << 30), "8GiB"),
            ("1.5g", MemoryLimit::Bytes(3 << 29), "1536MiB"),
            ("1001 b", MemoryLimit::Bytes(1001), "1001B"),
            ("87.5 %", MemoryLimit::Percent(87.5), "87.5%"),
        ] {
            assert_eq!(text.parse(), Ok(limit));
            assert_eq!(limit.to_string(), printed);
            assert_eq!(printed.parse(), Ok(limit));
        }
        let half = MemoryLimit::Percent(50.0).bytes().unwrap();
        assert_eq!(half, memory_available_bytes().unwrap() / 2);
    }

    #[test]
    fn a_bad_limit_says_what_is_wrong() {
        for (text, cause) in [
            ("", "not an amount"),
            ("-1GB", "not an amount"),
            ("8 geese", "not an amount"),
            ("200", "needs a unit"),
            ("0%", "out of range"),
            ("101%", "out of range"),
            ("0MB", "no memory"),
            ("99999999TB", "too large"),
        ] {
            assert!(text.parse::<MemoryLimit>().unwrap_err().contains(cause), "{text}");
        }
    }
}
