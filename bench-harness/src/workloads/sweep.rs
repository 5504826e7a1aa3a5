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

/// A server with the bodies in it.
pub fn spawned(options: &Options) -> Result<Server> {
    ensure!(
        options.backend == Backend::Wasm,
        "this workload's module is not linked into the server"
    );
    let server = Server::start(options, "bodies", Transport::Quic)?;
    server.call("spawn", &json!([BODIES]))?;
    Ok(server)
}

fn time_ms(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    process::fail_if_interrupted()?;
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}

pub fn run(options: &Options) -> Result<Report> {
    let mut server = spawned(options)?;
    let part = |of: fn(Vector) -> f32| {
        (vec![0.0; BODIES as usize], (0..BODIES).map(|id| of(velocity_of(id))).collect())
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
    check_positions(&mut report, &server.rows("ghost")?, transient.len() as u32);
    server.crash_and_restart()?;
    check_positions(&mut report, &server.rows("body")?, DURABLE_ROUNDS);
    let [plain, transient, durable] = [plain, transient, durable].map(|ms| median(ms.into_iter()));
    report.set("bodies", BODIES);
    report.set("ms", transient);
    report.set("durable_ms", durable);
    report.set("plain_array_ms", plain);
    report.set("times_plain_array", transient / plain);
    Ok(report)
}

pub fn check_positions(report: &mut Report, rows: &[(u32, Vector)], steps: u32) {
    let is_right = |&&(id, position): &&(u32, Vector)| {
        let (Vector { x, y, z }, steps) = (velocity_of(id), steps as f32);
        position == Vector { x: x * steps, y: y * steps, z: z * steps }
    };
    let right = rows.iter().filter(is_right).count();
    report.check(
        right == BODIES as usize,
        format!("{right} of {BODIES} bodies are right after {steps} steps"),
    );
}
