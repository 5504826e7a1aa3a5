//! `worldkeep players`, `broadcast` and `kick`.

use anyhow::Result;
use serde_json::{Value, json};
use ureq::http::Method;

use super::{counted, word};
use crate::cli::Output;
use crate::cli::remote::{Remote, escaped};

/// List who is connected
#[derive(clap::Args)]
pub struct Players {
    /// Only this world's
    world: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Players {
    pub fn run(self, output: Output) -> Result<()> {
        let world = self.world.map(|name| format!("&world={}", escaped(&name))).unwrap_or_default();
        let (mut after, mut players) = (Some(0), Vec::new());
        while let Some(last) = after {
            let path = format!("/v1/players?after={last}&limit=10000{world}");
            let mut page = self.remote.request(Method::GET, &path, Vec::new())?;
            players.extend(serde_json::from_value::<Vec<Value>>(page["players"].take())?);
            after = page["next"].as_u64().filter(|&next| next > last);
        }
        let lines = players.iter().map(|who| {
            let [identity, world, role, address] =
                ["identity", "world", "role", "address"].map(|field| word(&who[field]));
            format!("{identity}  {world:<12}  {role:<9}  {address:<15}  {} s", who["connected_s"])
        });
        let lines: Vec<_> = lines.chain([counted(&players.len().into(), "player")]).collect();
        output.print(&json!({ "count": players.len(), "players": players }), &lines.join("\n"))
    }
}

/// Send the players a message
#[derive(clap::Args)]
pub struct Broadcast {
    /// The message
    #[arg(required = true)]
    text: Vec<String>,
    /// Only to this world's players
    #[arg(long)]
    world: Option<String>,
    /// Make it a warning of a restart, which something else will carry out
    #[arg(long, value_name = "SECONDS")]
    restart_in: Option<u64>,
    #[command(flatten)]
    remote: Remote,
}

impl Broadcast {
    pub fn run(self, output: Output) -> Result<()> {
        let text = self.text.join(" ");
        let body = json!({ "text": text, "world": self.world, "restart_in_s": self.restart_in });
        let sent = self.remote.request(Method::POST, "/v1/broadcast", body.to_string().into())?;
        output.print(&sent, &format!("sent to {}", counted(&sent["players"], "player")))
    }
}

/// Disconnect an identity or an address; unlike after a ban, it may join again
#[derive(clap::Args)]
pub struct Kick {
    /// An identity, an address, or a range such as 192.0.2.0/24
    target: String,
    /// What the kicked are told
    #[arg(long)]
    reason: Option<String>,
    /// Only from this world
    #[arg(long)]
    world: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Kick {
    pub fn run(self, output: Output) -> Result<()> {
        let body = json!({ "target": self.target, "reason": self.reason, "world": self.world });
        let done = self.remote.request(Method::POST, "/v1/kick", body.to_string().into())?;
        output.print(&done, &format!("kicked {}", counted(&done["kicked"], "connection")))
    }
}
