//! The process's own figures, under the names that Prometheus's clients give them.

use std::fs;

use rustix::process::{Resource, getrlimit};

use super::text::Text;
use crate::ops::host::OwnMemory;

/// The unit of the times in /proc, which Linux keeps the same whatever its own tick is.
const TICKS_PER_S: f64 = 100.0;

/// The processor's seconds and the number of threads, from the text of /proc/self/stat.
fn parse_stat(stat: &str) -> Option<(f64, u64)> {
    // The program's name comes before, and may hold anything.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(((field(14)? + field(15)?) as f64 / TICKS_PER_S, field(20)?))
}

pub(super) fn write(text: &mut Text, start_time_s: f64) {
    let stat = fs::read_to_string("/proc/self/stat").ok();
    let (cpu_s, threads) = stat.as_deref().and_then(parse_stat).unzip();
    let (memory, open) = (OwnMemory::read().ok(), fs::read_dir("/proc/self/fd").ok());
    text.family("process_cpu_seconds_total", "User and system processor time.").only(cpu_s);
    text.family("process_threads", "Threads.").only(threads);
    text.family("process_open_fds", "Open files and sockets.").only(open.map(Iterator::count));
    text.family("process_max_fds", "The limit on those.").only(getrlimit(Resource::Nofile).current);
    text.family("process_start_time_seconds", "When the server started.").only(Some(start_time_s));
    text.family("process_resident_memory_bytes", "Resident memory, with mapped files.")
        .only(memory.map(|memory| memory.resident_bytes));
    text.family("worldkeep_memory_used_bytes", "Memory that counts against the budget.")
        .only(memory.map(|memory| memory.used_bytes));
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fields_are_counted_from_the_end_of_the_name() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194304 9 0 0 0 250 25 0 0 20 0 12 0 99";
        assert_eq!(super::parse_stat(stat), Some((2.75, 12)));
    }
}
