//! `worldkeep audit`.

use anyhow::Result;
use serde_json::Value;
use ureq::http::Method;

use super::word;
use crate::cli::Output;
use crate::cli::remote::{Remote, escaped, one_line};

/// Show who has done what to a server
#[derive(clap::Args)]
pub struct Args {
    /// How many of the newest entries
    #[arg(long, default_value_t = 100, value_name = "N")]
    limit: usize,
    /// Only this action, such as ban or publish
    #[arg(long)]
    action: Option<String>,
    /// Only entries before the one with this number
    #[arg(long, value_name = "SEQ")]
    before: Option<u64>,
    /// The oldest entries after the one with this number, instead of the newest
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self, output: Output) -> Result<()> {
        let mut path = format!("/v1/audit?limit={}", self.limit);
        path.extend(self.action.map(|action| format!("&action={}", escaped(&action))));
        path.extend(self.before.map(|seq| format!("&before={seq}")));
        path.extend(self.after.map(|seq| format!("&after={seq}")));
        let page = self.remote.request(Method::GET, &path, Vec::new())?;
        let lines: Vec<_> = page["entries"].as_array().into_iter().flatten().map(line).collect();
        output.print(&page, &if lines.is_empty() { "no entries".into() } else { lines.join("\n") })
    }
}

fn line(entry: &Value) -> String {
    let [time, via, address, action, outcome] =
        ["time", "via", "address", "action", "outcome"].map(|field| word(&entry[field]));
    let who = word(entry.get("name").unwrap_or(&entry["role"]));
    let mut line = format!("{}  {time}  {who} by {via} from {address}  {action}", entry["seq"]);
    let arguments = entry["arguments"].as_object().into_iter().flatten();
    line.extend(arguments.map(|(name, value)| one_line(&format!(" {name}={value}"))));
    line += &format!("  {outcome}");
    line.extend(entry.get("error").map(|why| format!(": {}", word(why))));
    line.extend(entry.get("skipped").map(|count| format!("  (after {count} left out)")));
    line
}
