//! What is different when the server is Worldkeep: its folder is never quiet, and it checks itself.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use worldkeep::server::Addresses;

use super::process::errand;
use crate::private::write_private;

const SERVING: &str = "serving.json";

/// Says in a data directory where its server listens, until this is dropped.
pub struct Serving(PathBuf);

impl Serving {
    pub fn announce(data: &Path, addresses: &Addresses) -> Self {
        let (path, note) = (data.join(SERVING), json!({ "version": 1, "addresses": addresses }));
        if let Err(why) = write_private(&path, note.to_string().as_bytes()) {
            tracing::warn!("cannot write {}, which a supervisor needs: {why}", path.display());
        }
        Self(path)
    }

    /// After a crash the port may be another program's, which must not be sent the token.
    pub(super) fn forget(data: &Path) {
        drop(Self(data.join(SERVING)));
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

/// The URL of the server that has this directory, and its owner's token.
pub(super) fn access(data: &Path) -> Result<(String, String)> {
    let read = |name| {
        let path = data.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let note: Value = serde_json::from_str(&read(SERVING).context("the server is not listening")?)?;
    anyhow::ensure!(
        note["version"] == 1,
        "{SERVING} is from a newer Worldkeep; upgrade the supervisor"
    );
    let url = note["addresses"]["http"].as_str().and_then(|url| url.split_once("://"));
    let (scheme, address) = url.with_context(|| format!("{SERVING} gives no address"))?;
    let mut address: SocketAddr = address.parse()?;
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((format!("{scheme}://{address}"), read("admin.token")?.trim().into()))
}

fn names_in(dir: PathBuf) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

pub(super) fn worlds(data: &Path) -> Vec<String> {
    names_in(data.join("worlds"))
}

/// One of the `known` worlds that is gone, and not by `worldkeep delete`.
pub(super) fn lost_world<'a>(data: &Path, known: &'a [String]) -> Option<&'a String> {
    let (present, deleted) = (worlds(data), names_in(data.join("deleted")));
    let was_deleted =
        |name: &str| deleted.iter().any(|it| it.rsplit_once('-').is_some_and(|it| it.0 == name));
    known.iter().find(|name| !present.contains(name) && !was_deleted(name))
}

/// The `worldkeep` program, whose work is done in a process of its own so that the memory of a
/// loaded world goes back to the host.
pub(super) struct Program {
    pub path: PathBuf,
    pub ca: Option<PathBuf>,
    pub time_limit: Duration,
}

impl Program {
    fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.path);
        command.arg(subcommand).envs(self.ca.as_ref().map(|ca| ("WORLDKEEP_CA", ca)));
        command
    }

    /// An error if anything would not start. Otherwise it gives any damage that loses nothing.
    pub fn verify(&self, data: &Path) -> Result<Option<String>> {
        if !data.join("worlds").is_dir() {
            return Ok(None);
        }
        let ended = errand::run(
            self.command("verify").args(["--json", "--data"]).arg(data),
            self.time_limit,
        )?;
        let Some(failure) = ended.failure else { return Ok(None) };
        let report: Value = serde_json::from_str(&ended.stdout).unwrap_or_default();
        let all_start =
            |worlds: &serde_json::Map<_, Value>| worlds.values().all(|it| it["txn"].is_u64());
        let why = report["error"].as_str().unwrap_or(&failure);
        match report["worlds"].as_object().is_some_and(all_start) && report["problems"] == json!([])
        {
            true => Ok(Some(why.into())),
            false => bail!("{why}"),
        }
    }

    /// Builds in `copy` a data directory with each world as it now is, without its history.
    pub fn copy_running(&self, data: &Path, (url, token): (&str, &str), copy: &Path) -> Result<()> {
        fs::create_dir_all(copy.join("worlds"))?;
        for name in names_in(data.into()).iter().filter(|name| data.join(name).is_file()) {
            match fs::copy(data.join(name), copy.join(name)) {
                Err(why) if why.kind() == std::io::ErrorKind::NotFound => {}
                copied => _ = copied.with_context(|| format!("cannot copy {name}"))?,
            }
        }
        let file = copy.join("world.backup");
        for world in worlds(data) {
            let (mut backup, mut restore) = (self.command("backup"), self.command("restore"));
            backup.args(["--server", url, "--", &world]).arg(&file).env("WORLDKEEP_TOKEN", token);
            restore.arg("--data").arg(copy).args(["--", &world]).arg(&file);
            for mut command in [backup, restore] {
                let ended = errand::run(&mut command, self.time_limit)?;
                ended.into_stdout().with_context(|| format!("cannot copy the world `{world}`"))?;
            }
            fs::remove_file(&file)?;
        }
        Ok(())
    }
}
