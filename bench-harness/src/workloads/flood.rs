//! What one hostile player costs the others. A crowd runs twice, the second time beside a guest who
//! keeps thousands of calls in flight and sends queries that cannot finish, as fast as it can.
//!
//! The server has its default limits, which are given as flags since defaults spare loopback. The
//! guest's own threads run at low priority, as its work would be done on another host.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use worldkeep::server::yield_to_play;
use worldkeep_client::{Client, Event, Target};

use super::crowd::{self, Args};
use crate::Options;
use crate::report::Report;
use crate::server::Server;

const LIMITS: &[&str] =
    &["--call-rate", "500/s", "--query-rate", "20/s", "--queries-per-identity", "4"];
const CALLS_IN_FLIGHT: usize = 4096;
const QUERY_THREADS: usize = 8;
const HEAVY: &str = "SELECT count(*) FROM position a, position b, position c WHERE a.x + b.x < c.y";

#[derive(Default)]
struct Tally {
    is_over: AtomicBool,
    calls_answered: AtomicU64,
    queries_run: AtomicU64,
    queries_refused: AtomicU64,
}

/// It shouts, so that each call succeeds and none adds a body for the crowd to see.
fn flood_calls(target: &Target, token: &str, tally: &Tally) -> Result<()> {
    let mut client = Client::connect(target, "plaza", Some(token))?;
    client.call("join", &("flood".to_owned(), 50_000f32, 50_000f32))?;
    let mut in_flight = 1;
    while !tally.is_over.load(Relaxed) {
        while in_flight < CALLS_IN_FLIGHT && client.call("shout", &("again".to_owned(),)).is_ok() {
            in_flight += 1;
        }
        let events = client.poll(Duration::from_millis(20))?;
        let answered = events
            .iter()
            .filter(|e| matches!(e, Event::Committed { .. } | Event::Failed { .. }))
            .count();
        in_flight -= answered;
        tally.calls_answered.fetch_add(answered as u64, Relaxed);
    }
    Ok(())
}

fn flood_queries(url: &str, token: &str, tally: &Tally) -> Result<()> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.timeout_global(Some(Duration::from_secs(30))).build().new_agent();
    while !tally.is_over.load(Relaxed) {
        let mut answer =
            agent.post(url).header("authorization", format!("Bearer {token}")).send(HEAVY)?;
        answer.body_mut().read_to_vec()?;
        let count =
            if answer.status() == 429 { &tally.queries_refused } else { &tally.queries_run };
        count.fetch_add(1, Relaxed);
    }
    Ok(())
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let options = &crowd::one_of_two(options);
    let start = || Server::start_with(options, "plaza", args.link.transport, LIMITS);
    let quiet = crowd::drive(args, &start()?, options, |_| Ok(()))?;

    let (server, tally) = (start()?, &Tally::default());
    let guest = server.request("POST", "/v1/identity", &[])?;
    let token = guest["token"].as_str().context("no token")?;
    let (target, url) = (
        &server.info.target(args.link.transport)?,
        &format!("{}/v1/worlds/plaza/sql", server.info.http),
    );
    let mut report = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        let report = crowd::drive(args, &server, options, |_| {
            threads.extend((0..=QUERY_THREADS).map(|at| {
                scope.spawn(move || {
                    yield_to_play();
                    if at == 0 {
                        flood_calls(target, token, tally)
                    } else {
                        flood_queries(url, token, tally)
                    }
                })
            }));
            Ok(())
        });
        tally.is_over.store(true, Relaxed);
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("the flood does not panic"))
            .and(report)
    })?;
    let [calls, run, refused] = [&tally.calls_answered, &tally.queries_run, &tally.queries_refused]
        .map(|n| n.load(Relaxed));
    report.check(calls > 0 && run > 0, "the flood did not reach the server");
    report.set(
        "flood",
        json!({ "calls_answered": calls, "queries_run": run, "queries_refused": refused }),
    );
    crowd::compare(report, quiet)
}
