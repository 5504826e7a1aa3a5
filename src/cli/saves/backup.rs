//! `worldkeep backup`.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::json;
use ureq::http::Method;
use worldkeep::history::Moment;
use worldkeep::ops::backup;
use worldkeep::runtime::Pace;

use super::Place;
use crate::cli::Output;
use crate::cli::remote::world_path;

/// Write a world and its module to one file while play goes on, and verify it
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// The file, on this machine; an earlier backup there is replaced once the new one verifies
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

pub fn run(Args { world, file, place }: &Args, output: Output) -> Result<()> {
    let label = match place.lock()? {
        Some(data) => {
            let image = data.world(world)?.image_at(Moment::Latest)?;
            backup::save(file, |out| backup::write(world, &image, out))?
        }
        None => {
            // This often runs on the server's own host.
            worldkeep::server::yield_to_play();
            let mut body =
                place.remote.stream(Method::GET, &(world_path(world) + "/backup"), Vec::new())?;
            let mut pace = Pace::default();
            backup::save_gently(
                file,
                |out| std::io::copy(&mut body, out).map(drop),
                || pace.rest(),
            )?
        }
    };
    let (bytes, shown) = (std::fs::metadata(file)?.len(), file.display());
    let (txn, rows, size) = (label.txn, label.rows, ByteSize(bytes));
    output.print(
        &json!({ "world": world, "file": shown.to_string(), "txn": txn, "rows": rows, "bytes": bytes }),
        &format!("world `{world}` at transaction {txn} is in {shown} ({rows} rows, {size}), verified"),
    )
}
