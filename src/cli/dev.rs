//! `worldkeep dev`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use serde_json::json;
use worldkeep::server::{Config, Server, Web};

use super::logs::{Follower, POLL_GAP};
use super::project::Project;
use super::project::clients::{self, Clients};
use super::publish::{self, Care};
use super::remote::Remote;
use super::{Output, serve, signals};

/// Serve a project's world, swap in each saved change, and follow its log
///
/// Each change also brings the clients' generated code up to date. Each call is checked
/// against a fresh instance, to catch state kept outside tables.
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
    /// The folder of the game's page [default: web in the project's folder, if it is there]
    #[arg(long, env = "WORLDKEEP_WEB", value_name = "DIR")]
    web: Option<PathBuf>,
    #[command(flatten)]
    clients: clients::Flags,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    let project = Project::at(&args.path)?;
    let world = args.world.unwrap_or_else(|| project.world_name());
    let data = args.data.unwrap_or_else(|| args.path.join("worldkeep-data"));
    let mut config = Config::new(&data);
    (config.listen, config.wasm.catch_state) = (args.listen, true);
    let web = args.web.or_else(|| Some(project.dir().join("web")).filter(|web| web.is_dir()));
    config.web = web.clone().map(Web::Folder);
    let server = Server::start(config)?;
    let page = web.map(|_| format!("{}/", server.addresses().http));
    output.print(&json!(server.addresses()), &serve::describe(server.addresses(), &data))?;

    let stop = Arc::new(AtomicBool::new(false));
    let on_signal = stop.clone();
    signals::on_stop(move || on_signal.store(true, Ordering::Relaxed))?;
    let remote = Remote::new(&server.addresses().http, &server.owner_token());
    let care = Care { dry_run: false, destroy_data: args.destroy_data };
    let swap = |clients: &Clients| -> Result<()> {
        let wasm = project.build()?;
        let client_build = clients.client_wasm.as_ref().map(|_| project.build_client());
        let client_build = client_build.transpose()?;
        let report = publish::send(&remote, &world, &wasm, care)?;
        // Clients get new files only once the world runs the module that they describe.
        let version = server.world(&world)?.version();
        let written = clients.stale(version.schema(), client_build.as_deref()).and_then(|stale| {
            stale.iter().try_for_each(|file| {
                file.write().map(|()| eprintln!("wrote {}", file.path.display()))
            })
        });
        output.print(&report, &care.describe(&world, &report)).and(written)
    };
    let (mut built, mut follower) = (None, Follower::default());
    while !stop.load(Ordering::Relaxed) && server.is_serving() {
        // Taken before the build, so that a change saved during it starts another.
        let clients = args.clients.clients(project.dir()).map_err(|why| format!("{why:#}"));
        let wanted = (project.source_stamp(), clients);
        if built.as_ref() != Some(&wanted) {
            let clients = built.insert(wanted).1.as_ref().map_err(|why| anyhow!("{why}"));
            match clients.and_then(swap) {
                Ok(()) => page.iter().for_each(|page| eprintln!("Play at {page}")),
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
