//! Which workloads run on the peer too, and its side of those that have no bots.

use anyhow::{Context, Result, bail, ensure};
use bodies::{Vector, velocity_of};

use super::memory::settled_bytes;
use super::records::{Args, ROWS_PER_CALL};
use super::recovery::STRIDE;
use super::{Workload, crowd, median, transfer};
use crate::Options;
use crate::peer::{Kit, Location, Peer};
use crate::report::Report;

/// Fewer than ours, since the check has to replay a million updates for each.
const SWEEP_ROUNDS: u32 = 5;

/// One run on the peer.
type Run<'a> = Box<dyn Fn(&Kit, &Options) -> Result<Report> + 'a>;

impl Workload {
    /// Fails, before anything has run, if this cannot be done on that peer.
    pub fn on_peer(&self, location: &Location) -> Result<Run<'_>> {
        let no_loss = "--loss drops datagrams, and the peer has only TCP";
        Ok(match self {
            Self::Crowd(args) => {
                ensure!(args.crowd.link.loss == 0.0, no_loss);
                Box::new(|kit, options| crowd::run_on_peer(args, kit, options))
            }
            Self::Transfer(args) => {
                ensure!(args.link.loss == 0.0, no_loss);
                Box::new(|kit, options| transfer::run_on_peer(args, kit, options))
            }
            Self::Sweep(args) => Box::new(|kit, options| sweep(args.bodies, kit, options)),
            Self::Memory(args) => Box::new(|kit, options| memory(args, kit, options)),
            Self::Recovery(args) => {
                let rule = "`recovery` restarts the peer, so --peer needs the path of its program";
                ensure!(matches!(location, Location::Program(_)), rule);
                Box::new(|kit, options| recovery(args, kit, options))
            }
            _ => bail!("--peer works with transfer, crowd, sweep, memory and recovery"),
        })
    }
}

fn sweep(bodies: u32, kit: &Kit, options: &Options) -> Result<Report> {
    let mut peer = Peer::start(kit, options)?;
    peer.call("spawn", &[bodies.into()])?;
    let times_ms = peer.call_each("step_bodies", (0..SWEEP_ROUNDS).map(|_| Vec::new()))?;
    peer.crash_and_restart()?;
    let rows = peer.rows("SELECT id, x, y, z FROM body")?.into_iter();
    let is_right = |&(id, x, y, z): &(u32, f32, f32, f32)| {
        let Vector { x: dx, y: dy, z: dz } = velocity_of(id);
        [x, y, z] == [dx, dy, dz].map(|step| step * SWEEP_ROUNDS as f32)
    };
    let right = rows.filter(is_right).count();

    let mut report = Report::default();
    report.check(right == bodies as usize, format!("{right} of {bodies} bodies are right"));
    report.set("bodies", bodies);
    report.set("durable_ms", median(times_ms.into_iter()));
    report.set("mode", "one transaction that updates each row, with a direct index");
    peer.note("`ms` is absent: the peer has no table that keeps its rows without logging them");
    Ok(peer.described(report))
}

fn memory(args: &Args, kit: &Kit, options: &Options) -> Result<Report> {
    let mut peer = Peer::start(kit, options)?;
    let resident = |peer: &Peer| peer.process().as_ref().map(settled_bytes).transpose();
    let per_row = |bytes: u64| bytes as f64 / args.rows as f64;
    let empty = resident(&peer)?;
    let mut report = fill(args, &peer)?;
    if let Some((empty, filled)) = empty.zip(resident(&peer)?) {
        report.set("bytes_per_row", per_row(filled));
        report.set("bytes_per_added_row", per_row(filled.saturating_sub(empty)));
        report.set("resident_bytes", filled);
        report.set("empty_server_bytes", empty);
    }
    if peer.crash_and_restart()?.is_some() {
        report.set("bytes_per_row_after_restart", resident(&peer)?.map(per_row));
    }
    peer.call("audit", &[args.rows, 0, is_dense(args)])?;
    Ok(peer.described(report))
}

fn recovery(args: &Args, kit: &Kit, options: &Options) -> Result<Report> {
    let mut peer = Peer::start(kit, options)?;
    let mut report = fill(args, &peer)?;
    peer.call("touch", &[args.rows, STRIDE, is_dense(args)])?;
    report.set("log_only_seconds", peer.crash_and_restart()?.context("cannot restart the peer")?);
    peer.call("audit", &[args.rows, STRIDE, is_dense(args)])?;
    peer.note("the figures of snapshots are absent: the harness cannot ask the peer for one");
    Ok(peer.described(report))
}

fn is_dense(args: &Args) -> u64 {
    u64::from(!args.random_keys)
}

/// Inserts the rows in the same calls as on our side, and starts the report.
fn fill(args: &Args, peer: &Peer) -> Result<Report> {
    eprintln!("inserting {} rows", args.rows);
    let firsts = (0..args.rows).step_by(ROWS_PER_CALL as usize);
    let call = |first| vec![first, ROWS_PER_CALL.min(args.rows - first), is_dense(args)];
    peer.call_each("fill", firsts.map(call))?;
    let mut report = Report::default();
    report.set("rows", args.rows);
    report.set("random_keys", args.random_keys);
    report.set("mode", if args.random_keys { "a B-tree index" } else { "a direct index" });
    Ok(report)
}
