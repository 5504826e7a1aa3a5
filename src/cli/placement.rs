//! The flags of `serve` that fit it to the machine.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use rustix::thread::{
    CpuSet, disable_transparent_huge_pages, sched_getaffinity, sched_setaffinity,
};
use worldkeep::server::Config;

/// More threads than any one host has use for.
const WORKERS_MAX: u16 = 1024;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "The machine")]
pub struct Flags {
    /// Network threads, each with its own socket [default: one for every four cores]
    #[arg(long, env = "WORLDKEEP_SHARDS", value_name = "N")]
    shards: Option<NonZeroUsize>,
    /// Threads for the fan-out, and for each world's calls and sweeps [default: one for each core]
    #[arg(long, env = "WORLDKEEP_WORKERS", value_name = "N",
          value_parser = clap::value_parser!(u16).range(1..=i64::from(WORKERS_MAX)))]
    workers: Option<u16>,
    /// Give each network thread a core that no other thread of the server uses
    #[arg(long, env = "WORLDKEEP_PIN", default_value = "off", ignore_case = true)]
    pin: Switch,
    /// Use huge pages, where the kernel offers them; off saves a small server some tens of MB
    #[arg(long, env = "WORLDKEEP_HUGE_PAGES", default_value = "on", ignore_case = true)]
    huge_pages: Switch,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Switch {
    #[value(alias = "true")]
    On,
    #[value(alias = "false")]
    Off,
}

impl Flags {
    /// Call it before any thread of the server starts, since each inherits its cores.
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        config.shards = self.shards.unwrap_or(config.shards);
        if self.huge_pages == Switch::Off {
            disable_transparent_huge_pages(true).context("cannot turn huge pages off")?;
        }
        if self.pin == Switch::On {
            config.shard_cores = reserve_cores(config.shards.get())?;
        }
        // Left to its first user, the pool would have that thread's name and priority.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.workers.map_or(0, usize::from));
        pool.thread_name(|_| "fan".into()).build_global().context("cannot start the workers")
    }
}

/// Takes the last `count` of this thread's cores away from it.
fn reserve_cores(count: usize) -> Result<Vec<usize>> {
    let mut allowed = sched_getaffinity(None).context("cannot tell which cores may be used")?;
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    ensure!(
        cores.len() > count,
        "--pin on needs more cores than the {count} network threads, and there are {}",
        cores.len()
    );
    let reserved = cores[cores.len() - count..].to_vec();
    reserved.iter().for_each(|&core| allowed.unset(core));
    sched_setaffinity(None, &allowed).context("cannot pin threads")?;
    Ok(reserved)
}
