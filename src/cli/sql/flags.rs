//! The flags of `serve` for what a statement may spend.

use std::time::Duration;

use clap::value_parser;
use worldkeep::server::QueryLimits;

#[derive(clap::Args)]
#[group(id = "queries")]
#[command(next_help_heading = "SQL")]
pub struct Flags {
    /// The time limit of a player's query [default: 1000]
    #[arg(long, env = "WORLDKEEP_QUERY_MS", value_name = "MS", value_parser = value_parser!(u64).range(1..=86_400_000))]
    query_ms: Option<u64>,
    /// Its memory limit [default: 32]
    #[arg(long, env = "WORLDKEEP_QUERY_MIB", value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    query_mib: Option<u32>,
    /// The time limit of any other role's statement [default: 60000]
    #[arg(long, env = "WORLDKEEP_STAFF_QUERY_MS", value_name = "MS", value_parser = value_parser!(u64).range(1..=86_400_000))]
    staff_query_ms: Option<u64>,
    /// Its memory limit [default: 1024]
    #[arg(long, env = "WORLDKEEP_STAFF_QUERY_MIB", value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    staff_query_mib: Option<u32>,
}

impl Flags {
    pub fn limits(&self) -> QueryLimits {
        let (mut limits, bytes) = (QueryLimits::default(), |mib: u32| (mib as usize) << 20);
        limits.player_time = self.query_ms.map_or(limits.player_time, Duration::from_millis);
        limits.staff_time = self.staff_query_ms.map_or(limits.staff_time, Duration::from_millis);
        limits.player_memory_bytes = self.query_mib.map_or(limits.player_memory_bytes, bytes);
        limits.staff_memory_bytes = self.staff_query_mib.map_or(limits.staff_memory_bytes, bytes);
        limits
    }
}
