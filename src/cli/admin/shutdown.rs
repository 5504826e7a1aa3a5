//! `worldkeep shutdown`.

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;

use super::counted;
use crate::cli::Output;
use crate::cli::remote::Remote;

/// Have a server warn its players, save and stop
#[derive(clap::Args)]
pub struct Args {
    /// The length of the countdown
    #[arg(default_value_t = 0)]
    seconds: u64,
    /// What the players are told
    text: Vec<String>,
    /// Call off the countdown instead
    #[arg(long, conflicts_with_all = ["seconds", "text"])]
    cancel: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self, output: Output) -> Result<()> {
        if self.cancel {
            let done = self.remote.request(Method::DELETE, "/v1/shutdown", Vec::new())?;
            let had_one = done["cancelled"] == true;
            let text =
                if had_one { "the shutdown is cancelled" } else { "no shutdown was planned" };
            return output.print(&done, text);
        }
        let body = json!({ "seconds": self.seconds, "text": self.text.join(" ") });
        let begun = self.remote.request(Method::POST, "/v1/shutdown", body.to_string().into())?;
        let told = counted(&begun["players"], "player");
        output.print(&begun, &format!("shutting down in {} s; told {told}", begun["in_s"]))
    }
}
