//! `worldkeep fleet`: the hub, and the commands that talk to it.

mod hub;
mod orders;
mod serve;
mod text;

use anyhow::Result;
use serde_json::{Value, json};
use ureq::http::Method;

use self::hub::Hub;
use self::orders::Hosts;
use super::Output;
use super::remote::escaped;
use crate::fleet::view::{Fleet, Host, Rollout};
use crate::supervisor::control::{Order, Thresholds};

/// Run the hub that supervisors report to, or see and order its hosts
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the hub, as `worldkeep fleet` alone does
    Serve(serve::Flags),
    /// List every host's state, memory, players and newest backup
    Hosts(Hub),
    /// Show one host, with its backups, alerts and orders
    Show(One),
    /// Add a host, or let a revoked one back; its token is shown this once
    Add(One),
    /// End a host's token; its supervisor carries on alone
    Revoke(One),
    /// Revoke a host and forget it
    Remove(One),
    /// Tell players something
    Broadcast {
        text: String,
        #[command(flatten)]
        hosts: Hosts,
    },
    /// Take a backup, with the server up
    Backup(Hosts),
    /// Stop a host's server, put one of its backups back, and start it
    Restore {
        #[command(flatten)]
        host: One,
        /// A name from `worldkeep fleet show`
        backup: String,
    },
    /// Change thresholds; the change outlives the supervisor
    #[command(group = clap::ArgGroup::new("thresholds").required(true).multiple(true))]
    Set {
        /// Such as 8GB, 80% or off
        #[arg(long, group = "thresholds", value_name = "SIZE")]
        memory_limit: Option<String>,
        /// Such as 6h or off
        #[arg(long, group = "thresholds", value_name = "TIME")]
        restart_every: Option<String>,
        /// Such as 60s
        #[arg(long, group = "thresholds", value_name = "TIME")]
        countdown: Option<String>,
        #[command(flatten)]
        hosts: Hosts,
    },
    /// Restart hosts one at a time, each once the one before is healthy; a failure stops it
    Restart(Hosts),
    /// Cancel the rolling restart, or an order that its host has not yet taken
    Cancel {
        /// An order's number, from `worldkeep fleet show`
        order: Option<u64>,
        #[command(flatten)]
        hub: Hub,
    },
}

#[derive(clap::Args)]
struct One {
    /// The host
    name: String,
    #[command(flatten)]
    hub: Hub,
}

impl One {
    fn path(&self) -> String {
        format!("/hosts/{}", escaped(&self.name))
    }
}

pub fn run(Args { command, serve }: Args, output: Output) -> Result<()> {
    match command.unwrap_or(Command::Serve(serve)) {
        Command::Serve(flags) => serve::run(flags, output),
        Command::Hosts(hub) => {
            let fleet: Fleet = hub.ask(Method::GET, "", None)?;
            output.print(&json!(fleet), &text::fleet(&fleet))
        }
        Command::Show(one) => {
            let host: Host = one.hub.ask(Method::GET, &one.path(), None)?;
            output.print(&json!(host), &text::host(&host))
        }
        Command::Add(One { name, hub }) => {
            let added: Value = hub.ask(Method::POST, "/hosts", Some(json!({ "name": name })))?;
            eprintln!(
                "This token is shown only once. Put it in a file on {name}, and give `worldkeep supervise` that file as --fleet-token-file and this hub as --fleet."
            );
            output.print(&added, added["token"].as_str().unwrap_or_default())
        }
        Command::Revoke(one) => {
            let revoked = one.hub.ask(Method::DELETE, &(one.path() + "/token"), None)?;
            output.print(&revoked, &format!("revoked the token of {}", one.name))
        }
        Command::Remove(one) => {
            let removed = one.hub.ask(Method::DELETE, &one.path(), None)?;
            output.print(&removed, &format!("removed {}", one.name))
        }
        Command::Broadcast { text, hosts } => hosts.order(&Order::Broadcast { text }, output),
        Command::Backup(hosts) => hosts.order(&Order::Backup, output),
        Command::Restore { host: One { name, hub }, backup } => {
            Hosts { names: vec![name], all: false, hub }.order(&Order::Restore { backup }, output)
        }
        Command::Set { memory_limit, restart_every, countdown, hosts } => {
            let thresholds = Thresholds { memory_limit, restart_every, countdown };
            hosts.order(&Order::SetThresholds { thresholds }, output)
        }
        Command::Restart(hosts) if hosts.names.len() == 1 => hosts.order(&Order::Restart, output),
        Command::Restart(hosts) => hosts.roll(output),
        Command::Cancel { order: Some(id), hub } => {
            let cancelled = hub.ask(Method::DELETE, &format!("/orders/{id}"), None)?;
            output.print(&cancelled, &format!("cancelled order {id}"))
        }
        Command::Cancel { order: None, hub } => {
            let rollout: Rollout = hub.ask(Method::DELETE, "/rollout", None)?;
            eprintln!("A host that has begun its restart will finish it.");
            output.print(&json!(rollout), &text::rollout(&rollout))
        }
    }
}
