//! `worldkeep dev`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::json;
use worldkeep::server::{Config, Server};

use super::logs::{Follower, POLL_GAP};
use super::project::Project;
use super::publish::{self, Care};
use super::remote::Remote;
use super::{Output, serve, signals};

/// Serve a project's world, swap in each saved change, and follow its log
///
/// Each call is also checked against a fresh instance, to catch state kept outside tables.
#[derive(clap::Args)]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The world's name [default: the project's]
    #[arg(long)]
    world: Option<String>,
    /// The data directory [default: worldkeep-data in the project's folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address for HTTP (TCP) and QUIC (UDP)
    #[arg(long, env = "WORLDKEEP_LISTEN", default_value = "127.0.0.1:7700", value_name = "ADDR")]
    listen: SocketAddr,
    /// Allow changes that lose saved values, such as dropping a column
    #[arg(long)]
    destroy_data: bool,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    let project = Project::at(&args.path)?;
    let world = args.world.unwrap_or_else(|| project.world_name());
    let data = args.data.unwrap_or_else(|| args.path.join("worldkeep-data"));
    let mut config = Config::new(&data);
    (config.listen, config.wasm.catch_state) = (args.listen, true);
    let server = Server::start(config)?;
    output.print(&json!(server.addresses()), &serve::describe(server.addresses(), &data))?;

    let stop = Arc::new(AtomicBool::new(false));
    let on_signal = stop.clone();
    signals::on_stop(move || on_signal.store(true, Ordering::Relaxed))?;
    let remote = Remote::new(&server.addresses().http, &server.owner_token());
    let care = Care { dry_run: false, destroy_data: args.destroy_data };
    let (mut built, mut follower) = (None, Follower::default());
    while !stop.load(Ordering::Relaxed) && server.is_serving() {
        // Taken before the build, so that a change saved during it starts another.
        let stamp = Some(project.source_stamp());
        if built != stamp {
            built = stamp;
            match project.build().and_then(|wasm| publish::send(&remote, &world, &wasm, care)) {
                Ok(report) => output.print(&report, &care.describe(&world, &report))?,
                Err(why) => eprintln!("error: {why:#}"),
            }
            eprintln!("Watching {} for changes; Ctrl-C stops.", args.path.display());
        }
        if server.world(&world).is_ok() {
            follower.print_new(&remote, &world, output)?;
        }
        std::thread::sleep(POLL_GAP);
    }
    Ok(server.stop()?)
}
