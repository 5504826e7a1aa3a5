//! What saving costs the players. A crowd runs twice, each time on a server that also holds a large
//! world. The second time both worlds are saved and backed up, one after another, throughout.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::crowd::{self, Args};
use super::records::{self, WORLD};
use crate::process::{self, Process};
use crate::report::Report;
use crate::server::Server;
use crate::{Options, modules};

const LARGE: records::Args = records::Args { rows: 3_000_000, random_keys: false };
const BACKUP_WAIT: Duration = Duration::from_secs(120);

fn back_up(server: &Server, world: &str) -> Result<()> {
    let mut command = process::sibling("worldkeep")?;
    command.current_dir(server.path("")).env("WORLDKEEP_TOKEN", &server.owner_token);
    command.args(["backup", world, "world.backup", "--server", &server.info.http]);
    let status = Process::spawn("the backup", &mut command)?.wait(Instant::now() + BACKUP_WAIT)?;
    ensure!(status.success(), "the backup of `{world}` ended with {status}");
    Ok(())
}

fn crowd(
    args: &Args,
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    let flags = &["--snapshot-after", "1PB", "--snapshot-every", "1d"];
    let server = Server::start_with(options, "plaza", args.link.transport, flags)?;
    server.request("PUT", &format!("/v1/worlds/{WORLD}"), &modules::build(WORLD)?)?;
    LARGE.fill(&server)?;
    crowd::drive(args, &server, options, meanwhile)
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let options = &crowd::one_of_two(options);
    let quiet = crowd(args, options, |_| Ok(()))?;
    let (mut rounds, mut saved_bytes) = (0, 0);
    let mut report = crowd(args, options, |server| {
        // A round that began late would run past the window's end and blur its other figures.
        let last_start =
            Instant::now() + Duration::from_secs(options.measured_seconds().into()) * 2 / 3;
        while Instant::now() < last_start {
            LARGE.touch(server, 5000 + rounds)?;
            for world in ["plaza", WORLD] {
                saved_bytes += records::save(server, world)?["bytes"].as_u64().unwrap_or_default();
                back_up(server, world)?;
            }
            rounds += 1;
        }
        Ok(())
    })?;
    report.set("large_world_rows", LARGE.rows);
    report.set("rounds_of_saves_and_backups", rounds);
    report.set("snapshot_bytes", saved_bytes);
    crowd::compare(report, quiet)
}
