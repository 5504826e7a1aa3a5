//! Giving an order or starting a rolling restart, and waiting for how it went.

use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use ureq::http::Method;

use super::hub::Hub;
use super::text;
use crate::cli::remote::one_line;
use crate::cli::{Output, Reported};
use crate::fleet::limits::REPORT_PERIOD;
use crate::fleet::view::{self, Accepted, OrderState, Rollout, RolloutState};
use crate::supervisor::control::Order;

#[derive(clap::Args)]
pub struct Hosts {
    /// The hosts
    #[arg(value_name = "NAME", required_unless_present = "all")]
    pub names: Vec<String>,
    /// Every host that is online
    #[arg(long, conflicts_with = "names")]
    pub all: bool,
    #[command(flatten)]
    pub hub: Hub,
}

impl Hosts {
    fn post(&self, path: &str, order: Option<&Order>) -> Result<Accepted> {
        let body = json!({ "hosts": self.names, "all": self.all, "order": order });
        let accepted: Accepted = self.hub.ask(Method::POST, path, Some(body))?;
        if !accepted.skipped.is_empty() {
            eprintln!("warning: offline, and left out: {}", one_line(&accepted.skipped.join(", ")));
        }
        Ok(accepted)
    }

    pub fn order(&self, order: &Order, output: Output) -> Result<()> {
        let Accepted { batch, hosts, skipped } = self.post("/orders", Some(order))?;
        let mut quiet_until = Some(Instant::now() + 2 * REPORT_PERIOD);
        let orders =
            self.hub.follow(&format!("/batches/{batch}"), |orders: &Vec<view::Order>| {
                if quiet_until.take_if(|time| *time < Instant::now()).is_some() {
                    for order in orders.iter().filter(|order| order.state == OrderState::Waiting) {
                        let (host, id) = (one_line(&order.host), order.id);
                        eprintln!(
                            "{host} is away or busy; `worldkeep fleet cancel {id}` withdraws this"
                        );
                    }
                }
                !orders.iter().any(|order| order.state.is_open())
            })?;
        let outcomes = hosts.iter().map(|host| match orders.iter().find(|o| o.host == *host) {
            Some(order) => (order.state == OrderState::Done, host, text::outcome(order)),
            None => (false, host, "the hub no longer has the order".into()),
        });
        let (mut lines, mut failure) = (Vec::new(), None);
        for (is_done, host, outcome) in outcomes {
            lines.push(one_line(&format!("{host}: {outcome}")));
            failure = failure.or(lines.last().filter(|_| !is_done).cloned());
        }
        let result = json!({ "orders": orders, "skipped": skipped });
        conclude(output, result, &lines.join("\n"), failure)
    }

    pub fn roll(&self, output: Output) -> Result<()> {
        let Accepted { batch, skipped, .. } = self.post("/rollout", None)?;
        eprintln!("The hub carries on if this command ends; `worldkeep fleet cancel` stops it.");
        let mut announced = 0;
        let rollout = self.hub.follow(&format!("/rollouts/{batch}"), |rollout: &Rollout| {
            let is_running = rollout.state == RolloutState::Running;
            let begun = rollout.done + usize::from(is_running);
            for host in rollout.hosts.iter().take(begun).skip(announced) {
                announced += 1;
                eprintln!("[{announced}/{}] restarting {}", rollout.hosts.len(), one_line(host));
            }
            !is_running
        })?;
        let summary = text::rollout(&rollout);
        let failure = (rollout.state != RolloutState::Done).then(|| summary.clone());
        conclude(output, json!({ "rollout": rollout, "skipped": skipped }), &summary, failure)
    }
}

fn conclude(output: Output, mut result: Value, text: &str, failure: Option<String>) -> Result<()> {
    let Some(failure) = failure else { return output.print(&result, text) };
    result["error"] = json!(failure);
    if output.json || text != failure {
        output.print(&result, text)?;
    }
    bail!(Reported(failure))
}
