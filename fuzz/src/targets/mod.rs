//! The targets, and the surroundings that they all run in.

mod backup;
mod frames;
mod laminar;
mod log;
mod notices;
mod rcon;
mod requests;
mod schema;
mod snapshot;

use std::path::PathBuf;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::log::LOG;
pub use backup::BACKUP;
pub use frames::FRAMES;
pub use laminar::LAMINAR;
pub use notices::NOTICES;
pub use rcon::RCON;
pub use requests::REQUESTS;
pub use schema::SCHEMA;
pub use snapshot::SNAPSHOT;

/// What the process may allocate, touched or not. Inputs are a few kilobytes, and libFuzzer
/// itself takes about half of this.
const MEMORY_BYTES_MAX: u64 = 160 << 20;

/// Whether a decoder took its whole input, or why not.
type Verdict = Result<(), Box<dyn std::error::Error>>;

/// One decoder, with what must hold of whatever it accepts.
pub struct Target {
    /// The name of its binary, and of its folders of inputs.
    pub name: &'static str,
    decode: fn(&[u8]) -> Verdict,
    seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    /// Decodes an input, and says why if it is refused. A finding panics or aborts.
    pub fn run(&self, input: &[u8]) -> Result<(), String> {
        SURROUNDINGS.with(|_| (self.decode)(input).map_err(|why| why.to_string()))
    }

    /// Sound inputs, made by the project's own writers.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        SURROUNDINGS.with(|_| (self.seeds)())
    }

    /// Puts the seeds in the folder that `WORLDKEEP_FUZZ_SEEDS` names, if it is set.
    pub fn write_seeds(&self) {
        let Some(dir) = std::env::var_os("WORLDKEEP_FUZZ_SEEDS").map(PathBuf::from) else { return };
        for (at, seed) in self.seeds().iter().enumerate() {
            std::fs::write(dir.join(format!("seed-{at}")), seed).expect("the folder is writable");
        }
    }
}

thread_local! {
    /// A limit on memory, and a pool of four of which only this thread is ever started. Work is
    /// then split into lanes as on four cores, and yet runs in the same order every time.
    static SURROUNDINGS: ThreadPool = {
        let limit = Rlimit { current: Some(MEMORY_BYTES_MAX), ..getrlimit(Resource::Data) };
        setrlimit(Resource::Data, limit).expect("a limit can be lowered");
        let pool = ThreadPoolBuilder::new().num_threads(4).use_current_thread();
        pool.spawn_handler(|_| Ok(())).build().expect("this thread is in no pool yet")
    };
}
