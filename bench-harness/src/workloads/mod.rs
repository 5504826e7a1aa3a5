//! The workloads. To add one, give it a file and a line in each list here.

mod crowd;
mod executor;
mod transfer;

use anyhow::Result;

use crate::Options;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Workload {
    /// Players in one area, all in sight of each other, each sending 20 inputs a second.
    Crowd(crowd::Args),
    /// Durable transfers among 100,000 accounts, from 64 clients with 40 calls in flight each.
    Transfer(transfer::Args),
    /// The adaptive executor against its serial path, in this process.
    Executor(executor::Args),
}

impl Workload {
    pub fn run(&self, options: &Options) -> Result<Report> {
        let (name, mut report) = match self {
            Self::Crowd(args) => ("crowd", crowd::run(args, options)?),
            Self::Transfer(args) => ("transfer", transfer::run(args, options)?),
            Self::Executor(args) => ("executor", executor::run(args, options)?),
        };
        report.set("workload", name);
        Ok(report)
    }
}
