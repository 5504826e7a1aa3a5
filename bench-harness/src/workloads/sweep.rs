//! One transaction moves a million bodies. Each time is a whole call, over HTTP, to its answer.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bodies::{Vector, advance, velocity_of};
use serde_json::json;
use worldkeep_client::transport::Transport;

use super::median;
use crate::modules::Backend;
use crate::profile::Profile;
use crate::report::Report;
use crate::server::Server;
use crate::{Options, process};

pub const BODIES: u32 = 1_000_000;
/// Each durable round logs 12 MB, which the check has to replay.
const DURABLE_ROUNDS: u32 = 21;
const ROUNDS_MAX: u32 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// The number of bodies.
    #[arg(long, default_value_t = BODIES, value_parser = clap::value_parser!(u32).range(1..))]
    pub bodies: u32,
}

/// A server with the bodies in it.
pub fn spawned(bodies: u32, options: &Options) -> Result<Server> {
    ensure!(
        options.backend == Backend::Wasm,
        "this workload's module is not linked into the server"
    );
    let server = Server::start(options, "bodies", Transport::Quic)?;
    for first in (0..bodies).step_by(BODIES as usize) {
        server.call("spawn", &json!([BODIES.min(bodies - first)]))?;
    }
    Ok(server)
}

fn time_ms(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    process::fail_if_interrupted()?;
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}

pub fn run(&Args { bodies }: &Args, options: &Options) -> Result<Report> {
    let mut server = spawned(bodies, options)?;
    let part = |of: fn(Vector) -> f32| {
        (vec![0.0; bodies as usize], (0..bodies).map(|id| of(velocity_of(id))).collect())
    };
    let mut arrays: [(Vec<f32>, Vec<f32>); 3] = [part(|v| v.x), part(|v| v.y), part(|v| v.z)];
    let mut plain_loop = || {
        black_box(&mut arrays)
            .iter_mut()
            .for_each(|(positions, velocities)| advance(positions, velocities));
        Ok(())
    };
    let profile = options
        .profile
        .as_deref()
        .map(|file| Profile::start(file, server.process.id()))
        .transpose()?;
    let deadline = Instant::now() + Duration::from_secs(options.measured_seconds().into()) / 2;
    let (mut plain, mut transient) = (Vec::new(), Vec::new());
    while transient.len() < ROUNDS_MAX as usize && Instant::now() < deadline {
        // The first pass brings the arrays back into the cache, as a loop on its own would have them.
        plain_loop()?;
        plain.push(time_ms(&mut plain_loop)?);
        transient.push(time_ms(|| server.call("step_ghosts", &json!([])))?);
    }
    let durable = (0..DURABLE_ROUNDS).map(|_| time_ms(|| server.call("step_bodies", &json!([]))));
    let durable = durable.collect::<Result<Vec<_>>>()?;
    profile.map(Profile::finish).transpose()?;

    let mut report = Report::default();
    check_table(&mut report, &server, "ghost", bodies, transient.len() as u32)?;
    server.crash_and_restart()?;
    check_table(&mut report, &server, "body", bodies, DURABLE_ROUNDS)?;
    let [plain, transient, durable] = [plain, transient, durable].map(|ms| median(ms.into_iter()));
    report.set("bodies", bodies);
    report.set("ms", transient);
    report.set("durable_ms", durable);
    report.set("plain_array_ms", plain);
    report.set("times_plain_array", transient / plain);
    Ok(report)
}

/// By SQL, since a large table is more than a client may subscribe to.
fn check_table(
    report: &mut Report,
    server: &Server,
    table: &str,
    bodies: u32,
    steps: u32,
) -> Result<()> {
    let sql = format!(
        "SELECT count(*) FROM {table} t WHERE t.position.x = (id % 7 + 1) * {steps} \
         AND t.position.y = (id % 5 + 1) * {steps} AND t.position.z = (id % 3 + 1) * -{steps}"
    );
    let counted = server.request("POST", "/v1/worlds/bodies/sql", sql.as_bytes())?;
    let right = &counted["rows"][0][0];
    let fault = format!("{right} of {bodies} rows of `{table}` are right after {steps} steps");
    report.check(*right == bodies, fault);
    Ok(())
}
