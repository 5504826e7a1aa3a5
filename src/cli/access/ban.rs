//! `worldkeep ban`, `unban` and `bans`.

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;

use super::{print_list, term, text};
use crate::cli::Output;
use crate::cli::remote::{Remote, escaped};

/// Disconnect an identity or an address, and keep it out of every world
#[derive(clap::Args)]
pub struct Ban {
    /// An identity, an address, or a range such as 192.0.2.0/24
    target: String,
    /// What the banned are told
    #[arg(long)]
    reason: Option<String>,
    /// How long it lasts, such as 12h or 30d [default: until it is lifted]
    #[arg(long, value_name = "TIME")]
    expires: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Ban {
    pub fn run(self, output: Output) -> Result<()> {
        let body = json!({ "target": self.target, "reason": self.reason, "expires": self.expires });
        let ban = self.remote.request(Method::POST, "/v1/bans", body.to_string().into())?;
        output.print(&ban, &format!("{} is banned {}", text(&ban["target"]), term(&ban)))
    }
}

/// Lift a ban
#[derive(clap::Args)]
pub struct Unban {
    /// The identity, address or range, as `bans` lists it
    target: String,
    #[command(flatten)]
    remote: Remote,
}

impl Unban {
    pub fn run(self, output: Output) -> Result<()> {
        let path = format!("/v1/bans/{}", escaped(&self.target));
        let ban = self.remote.request(Method::DELETE, &path, Vec::new())?;
        output.print(&ban, &format!("the ban of {} is lifted", text(&ban["target"])))
    }
}

/// List the bans in force
#[derive(clap::Args)]
pub struct Bans {
    #[command(flatten)]
    remote: Remote,
}

impl Bans {
    pub fn run(self, output: Output) -> Result<()> {
        let bans = self.remote.request(Method::GET, "/v1/bans", Vec::new())?;
        print_list(output, &bans, "no bans", |ban| {
            format!("{:<32}  {:<26}  {}", text(&ban["target"]), term(ban), text(&ban["reason"]))
        })
    }
}
