//! `worldkeep fleet serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::cli::{Output, signals};
use crate::fleet::hub::{Hub, Settings};

// None of these has a variable. That keeps `worldkeep.toml` from setting them too, whose `data` and
// `listen` are the game server's.
#[derive(clap::Args)]
pub struct Flags {
    /// The hub's own data directory, created if need be
    #[arg(long, default_value = "worldkeep-fleet", value_name = "DIR")]
    data: PathBuf,
    /// The address for hosts, the page and the commands
    #[arg(long, default_value = "127.0.0.1:7800", value_name = "ADDR")]
    listen: SocketAddr,
    /// Speak TLS, with this PEM certificate chain
    #[arg(long, requires = "key", value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, requires = "cert", value_name = "FILE")]
    key: Option<PathBuf>,
    /// How long an order waits for its host before it expires
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = crate::times::period)]
    order_ttl: Duration,
}

pub fn run(Flags { data, listen, cert, key, order_ttl }: Flags, output: Output) -> Result<()> {
    if cert.is_none() && !listen.ip().is_loopback() {
        tracing::warn!("without --cert and --key, tokens cross the network in the clear");
    }
    let token_file = data.join("admin.token");
    let hub = Hub::open(Settings { data, listen, certificate: cert.zip(key), order_ttl })?;
    let (stop, stopped) = tokio::sync::oneshot::channel();
    signals::on_stop(move || _ = stop.send(()))?;
    let (url, token_file) = (&hub.url, token_file.display().to_string());
    let text = format!("hub and page      {url}\noperator's token  {token_file}");
    output.print(&json!({ "url": url, "token_file": token_file }), &text)?;
    crate::systemd::ready();
    hub.serve(stopped)
}
