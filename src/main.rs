//! The `worldkeep` command.

mod cli;
mod fleet;
#[path = "ops/private.rs"]
mod private;
mod supervisor;
mod systemd;
mod times;
mod toml_file;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
