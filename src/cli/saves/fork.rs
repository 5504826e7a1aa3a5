//! `worldkeep fork`.

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;
use worldkeep::history::Moment;

use super::Place;
use crate::cli::Output;
use crate::cli::remote::{escaped, world_path};

/// Make a new world that is a copy of another, as it is now or as it was
#[derive(clap::Args)]
pub struct Args {
    /// The world to copy
    source: String,
    /// The new world's name
    name: String,
    /// A transaction, a time such as 2026-03-01T18:30:00Z, or "10m ago"
    #[arg(long, default_value = "latest", value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    at: Moment,
    #[command(flatten)]
    place: Place,
}

pub fn run(Args { source, name, at, place }: &Args, output: Output) -> Result<()> {
    let answer = match place.lock()? {
        Some(data) => {
            let image = data.world(source)?.image_at(*at)?;
            let txn = image.version.txn().0;
            data.create_world(name, &image, &format!("fork of `{source}` at transaction {txn}"))?;
            json!({ "world": name, "from_txn": txn })
        }
        None => {
            let query = format!("/fork?name={}&at={}", escaped(name), escaped(&at.to_string()));
            place.remote.request(Method::POST, &(world_path(source) + &query), Vec::new())?
        }
    };
    let txn = &answer["from_txn"];
    output.print(&answer, &format!("world `{name}` is a copy of `{source}` at transaction {txn}"))
}
