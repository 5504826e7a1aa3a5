//! Snapshots, retention, recovery, backups and repair: on a simulated disk, on real files, and
//! through the `worldkeep` program.

mod backups;
mod damage;
mod fixture;
mod game;
mod harm;
mod operator;
#[expect(dead_code, reason = "the server's tests use the rest")]
#[path = "../server/players.rs"]
mod players;
#[expect(dead_code, reason = "the server's tests use the rest")]
#[path = "../server/process.rs"]
mod process;
#[expect(dead_code, reason = "the executor's tests use the rest")]
#[path = "../txn/random_calls.rs"]
mod random_calls;
mod repair;
mod replay;
mod restarts;
mod sample;
mod session;
#[path = "../log/sim_disk.rs"]
mod sim_disk;
mod simulation;
mod space;
#[expect(dead_code, reason = "the sandbox's tests use the rest")]
#[path = "../wasm/text.rs"]
mod text;
mod travel;
