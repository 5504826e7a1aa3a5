//! Talking to a hub as its operator.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Method;

use crate::cli::remote::Remote;

const POLL_GAP: Duration = Duration::from_millis(200);
/// A command that is waiting rides out a restart of the hub.
const HUB_AWAY_MAX: Duration = Duration::from_secs(120);

// The variables are not those of a game server, so neither is sent the other's token.
#[derive(clap::Args)]
pub struct Hub {
    /// The hub's URL
    #[arg(
        long,
        alias = "server",
        env = "WORLDKEEP_HUB",
        value_name = "URL",
        default_value = "http://127.0.0.1:7800"
    )]
    hub: String,
    /// An operator's token; the first is in the hub's DIR/admin.token
    #[arg(long, env = "WORLDKEEP_HUB_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// PEM certificates to trust for an https hub [default: the public authorities]
    #[arg(long, env = "WORLDKEEP_HUB_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
}

impl Hub {
    /// `path` is what follows `/v1/fleet`.
    pub fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        ensure!(
            self.token.is_some(),
            "this needs an operator's token, from the hub's DIR/admin.token: pass --token or set WORLDKEEP_HUB_TOKEN"
        );
        let remote =
            Remote { server: self.hub.clone(), token: self.token.clone(), ca: self.ca.clone() };
        let body = body.map(|body| body.to_string().into()).unwrap_or_default();
        let answer = remote.request(method, &format!("/v1/fleet{path}"), body)?;
        serde_json::from_value(answer)
            .with_context(|| format!("{} did not answer as a hub of this version does", self.hub))
    }

    /// Reads `path` again and again, until it `has_ended`.
    pub fn follow<T: DeserializeOwned>(
        &self,
        path: &str,
        mut has_ended: impl FnMut(&T) -> bool,
    ) -> Result<T> {
        let mut answered = Instant::now();
        loop {
            match self.ask(Method::GET, path, None) {
                Ok(seen) if has_ended(&seen) => return Ok(seen),
                Ok(_) => answered = Instant::now(),
                Err(why) if is_broken_link(&why) && answered.elapsed() < HUB_AWAY_MAX => {}
                Err(why) => return Err(why.context("the order stands, but its outcome is unknown")),
            }
            std::thread::sleep(POLL_GAP);
        }
    }
}

fn is_broken_link(why: &anyhow::Error) -> bool {
    why.is::<ureq::Error>() || why.downcast_ref().is_some_and(serde_json::Error::is_io)
}
