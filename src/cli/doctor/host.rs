//! Measures the kernel and this process's limits. Where it can, it does what a server would do,
//! since a sandbox may refuse what the settings allow.

use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, UdpSocket};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Gid, Resource, getegid, getgroups, getrlimit};
use socket2::{MsgHdr, SockRef};
use worldkeep::log::{FileDisk, IoMode};
use worldkeep::ops::host::{kib_field, memory_available_bytes};

use super::facts::{Clock, HugePages, Memory, SOCKET_BUFFER_BYTES, Udp, Uring};

/// From the kernel's headers, and the same on every architecture.
const CAP_SYS_ADMIN: u32 = 21;
const SOL_UDP: i32 = 17;
const UDP_SEGMENT: i32 = 103;

/// A file of /proc or /sys. One that this kernel lacks reads as empty.
fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

/// The first word after `name` at the start of a line.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()
}

pub fn uring() -> Uring {
    let status = read("/proc/self/status");
    let is_exempt = || {
        let powers = field(&status, "CapEff:").and_then(|hex| u64::from_str_radix(hex, 16).ok());
        let group = read("/proc/sys/kernel/io_uring_group").parse::<u32>().ok();
        let is_group = |gid: Gid| Some(gid.as_raw()) == group;
        powers.is_some_and(|bits| bits >> CAP_SYS_ADMIN & 1 == 1)
            || getgroups().unwrap_or_default().into_iter().chain([getegid()]).any(is_group)
    };
    // The error goes on to give advice, which the finding does better.
    let cause = |why: String| why.split(". ").next().unwrap_or_default().to_owned();
    Uring {
        refusal: FileDisk::new(IoMode::Uring).err().map(|why| cause(why.to_string())),
        is_off_by_sysctl: match &*read("/proc/sys/kernel/io_uring_disabled") {
            "2" => true,
            "1" => !is_exempt(),
            _ => false,
        },
        has_seccomp_filter: field(&status, "Seccomp:") == Some("2"),
    }
}

pub fn udp() -> io::Result<Udp> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    let options = SockRef::from(&socket);
    options.set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
    options.set_send_buffer_size(SOCKET_BUFFER_BYTES)?;
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0));
    Ok(Udp {
        // The kernel reports twice what it granted, the other half being for its bookkeeping.
        receive_bytes: options.recv_buffer_size()? / 2,
        send_bytes: options.send_buffer_size()? / 2,
        has_gso: segments(&socket).unwrap_or(false),
        kernel: (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
    })
}

/// Sends the socket one message that is to be cut in two, and sees whether half of it arrives.
fn segments(socket: &UdpSocket) -> io::Result<bool> {
    const SEGMENT_BYTES: u16 = 100;
    socket.connect(socket.local_addr()?)?;
    socket.set_read_timeout(Some(Duration::from_secs(2)))?;
    // A `cmsghdr`, which starts with its own length, and its value.
    let body =
        [&SOL_UDP.to_ne_bytes()[..], &UDP_SEGMENT.to_ne_bytes(), &SEGMENT_BYTES.to_ne_bytes()];
    let body = body.concat();
    let control = [&(size_of::<usize>() + body.len()).to_ne_bytes()[..], &body].concat();
    let mut bytes = [0; 2 * SEGMENT_BYTES as usize];
    let buffers = [IoSlice::new(&bytes)];
    SockRef::from(socket)
        .sendmsg(&MsgHdr::new().with_buffers(&buffers).with_control(&control), 0)?;
    Ok(socket.recv(&mut bytes)? == usize::from(SEGMENT_BYTES))
}

pub fn files_max() -> u64 {
    getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX)
}

pub fn memory() -> io::Result<Memory> {
    let meminfo = read("/proc/meminfo");
    let bytes = |name| kib_field(&meminfo, name).unwrap_or(0);
    let cgroups = read("/proc/self/cgroup");
    let own = Path::new(cgroups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or(""));
    let swap_limits = own.ancestors().filter_map(|cgroup| {
        read(Path::new("/sys/fs/cgroup").join(cgroup).join("memory.swap.max")).parse().ok()
    });
    Ok(Memory {
        host_bytes: bytes("MemTotal"),
        allowed_bytes: memory_available_bytes()?,
        swap_bytes: swap_limits.fold(bytes("SwapTotal"), u64::min),
    })
}

pub fn huge_pages() -> Option<HugePages> {
    let chosen = |name| {
        let choices = read(format!("/sys/kernel/mm/transparent_hugepage/{name}"));
        Some(choices.split_once('[')?.1.split_once(']')?.0.to_owned())
    };
    Some(HugePages { enabled: chosen("enabled")?, defrag: chosen("defrag")? })
}

pub fn clock() -> Clock {
    const READS: u32 = 200;
    let setting = |name| read(format!("/sys/devices/system/clocksource/clocksource0/{name}"));
    let time_reads = |_| {
        let began = Instant::now();
        (0..READS).for_each(|_| _ = std::hint::black_box(Instant::now()));
        began.elapsed() / READS
    };
    Clock {
        source: setting("current_clocksource"),
        available: setting("available_clocksource").split_whitespace().map(Into::into).collect(),
        // The best of several, since any one may be interrupted.
        read_ns: (0..20).map(time_reads).min().unwrap_or_default().as_nanos() as u64,
    }
}
