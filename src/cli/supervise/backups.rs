//! `worldkeep backups`.

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde_json::{Value, json};

use super::places::Places;
use crate::cli::{Output, Reported};
use crate::supervisor::control::Order;
use crate::supervisor::saves::Shelf;
use crate::supervisor::{Offline, socket, unpack_elsewhere};

/// List, verify and restore the backups that `supervise` has taken of a save folder
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    places: Places,
    /// Read each backup against its checksum
    #[arg(long, group = "action")]
    verify: bool,
    /// Put this backup, or `latest`, in place of the save, which is kept too
    #[arg(long, value_name = "NAME", group = "action")]
    restore: Option<String>,
    /// Take the save as it is, although it has shrunk, vanished or moved
    #[arg(long, group = "action")]
    accept: bool,
}

pub fn run(Args { places, verify, restore, accept }: Args, output: Output) -> Result<()> {
    let dir = places.backup_dir()?.context("give --backup-dir, or --save-dir")?;
    ensure!(dir.is_dir(), "there is no backup folder {}", dir.display());
    let (shelf, state_dir) = (Shelf { dir }, places.state_dir()?.unwrap_or_default());
    if restore.is_none() && !accept {
        return list(&shelf, verify, output);
    }
    if let (Some(name), Some(to)) = (&restore, places.save_dir()?)
        && let Some(backup) = unpack_elsewhere(&state_dir, &shelf, name, &to)?
    {
        let text = format!("{} is unpacked in {}", backup.name, to.display());
        return output.print(&json!({ "restored": backup.name, "replaced": null }), &text);
    }
    match (Offline::open(&state_dir, shelf, places.save_dir()?)?, restore) {
        (None, Some(backup)) => {
            eprintln!("a supervisor is running, and will stop the server, restore and start it");
            let done = socket::ask(&state_dir, Some(&Order::Restore { backup }))?;
            output.print(&done, "the backup is restored, and the server is up and healthy")
        }
        (None, None) => bail!("a supervisor is running; stop it first"),
        (Some(mut offline), Some(name)) => {
            let (backup, replaced) = offline.restore(&name)?;
            let (replaced, save) = (replaced.map(|it| it.name), offline.save_dir().display());
            let mut text = format!("{} is restored to {save}", backup.name);
            text.extend(replaced.iter().map(|name| format!("\nwhat was there is kept as {name}")));
            output.print(&json!({ "restored": backup.name, "replaced": replaced }), &text)
        }
        (Some(mut offline), None) => {
            offline.accept()?;
            let save = offline.save_dir().display().to_string();
            output.print(
                &json!({ "accepted": save }),
                &format!("the save in {save} is accepted as it is"),
            )
        }
    }
}

fn list(shelf: &Shelf, verify: bool, output: Output) -> Result<()> {
    let (mut values, mut lines, mut first_damage) = (Vec::new(), Vec::new(), None);
    for backup in shelf.list()? {
        let damage = verify.then(|| backup.verify().err().map(|why| format!("{why:#}")));
        let time = jiff::Timestamp::from_millisecond(backup.time_ms)?
            .to_zoned_datetime(jiff::tz::TimeZone::system());
        let verdict = damage.as_ref().map_or("", |damage| damage.as_deref().unwrap_or("sound"));
        let (time, size) = (time.strftime("%F %T %Z"), ByteSize(backup.bytes).to_string());
        lines.push(
            format!("{:<30} {time} {size:>10}  {verdict}", backup.name).trim_end().to_owned(),
        );
        let mut value = json!(backup);
        value["file"] = json!(backup.path);
        if let Some(damage) = damage {
            value["damage"] = json!(damage);
            first_damage = first_damage.or(damage);
        }
        values.push(value);
    }
    if lines.is_empty() {
        lines.push(format!("{} has no backups", shelf.dir.display()));
    }
    output.print(&Value::Array(values), &crate::cli::remote::printable(&lines.join("\n")))?;
    first_damage.map_or(Ok(()), |why| Err(Reported(why).into()))
}
