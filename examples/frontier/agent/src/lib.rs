//! The forester: an ordinary client, with a service token, that regrows Frontier's trees.
//!
//! It keeps no state. What is left to do is the world's `stump` table, so it can be stopped at any
//! moment, and two can run at once: the second call for a stump is refused and changes nothing.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use worldkeep_client::{Client, Event, Query, Target, Timestamp};

/// Only the stumps that fall due first, so that a backlog is worked off in bounded rounds.
const STUMPS: &str = "SELECT entity, due FROM stump ORDER BY due LIMIT 256";
/// The time between rounds. Each starts with a ping, so that it goes by the server's clock.
const ROUND: Duration = Duration::from_millis(250);
/// The wait before connecting again.
const RETRY: Duration = Duration::from_secs(1);

/// Something worth a line in a log.
#[derive(Debug)]
pub enum Report {
    /// The stumps are in view.
    Watching,
    /// This tree stands again.
    Regrown(u32),
    /// The world would not regrow this tree, for this reason.
    Refused(u32, String),
    /// The connection was lost, or could not be made again. The agent will retry.
    Disconnected(worldkeep_client::Error),
}

/// Why the agent gave up.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The first connection failed, or the world's `stump` table is not Frontier's.
    #[error(transparent)]
    Client(#[from] worldkeep_client::Error),
    /// The token may not read private tables, or the world is not Frontier.
    #[error("cannot watch the stumps, which takes a service token for a Frontier world: {0}")]
    Blind(String),
    /// The server ended the connection for good, as when the token is revoked.
    #[error("the server turned the agent away: {0}")]
    Rejected(String),
}

/// Regrows trees until `stop` is set. Once it has connected, it outlasts restarts of the server.
pub fn regrow_trees(
    target: &Target,
    world: &str,
    token: &str,
    stop: &AtomicBool,
    mut report: impl FnMut(Report),
) -> Result<(), Error> {
    let connect = || Client::connect(target, world, Some(token));
    let mut outcome = work(connect()?, stop, &mut report);
    loop {
        match outcome {
            Err(Error::Client(lost @ worldkeep_client::Error::Closed(_))) => {
                report(Report::Disconnected(lost));
            }
            _ => return outcome,
        }
        std::thread::sleep(RETRY);
        if stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        outcome = connect().map_err(Error::from).and_then(|client| work(client, stop, &mut report));
    }
}

fn work(
    mut client: Client,
    stop: &AtomicBool,
    report: &mut impl FnMut(Report),
) -> Result<(), Error> {
    let stumps = client.subscribe(Query::sql(STUMPS));
    let (mut under_way, mut next_round) = (HashMap::new(), Instant::now());
    while !stop.load(Ordering::Relaxed) {
        if Instant::now() >= next_round {
            client.ping(0);
            next_round = Instant::now() + ROUND;
        }
        let mut server_time = None;
        for event in client.poll(ROUND)? {
            match event {
                Event::Ready(_) => report(Report::Watching),
                Event::Pong { time, .. } => server_time = Some(time),
                Event::Committed { call, .. } => {
                    under_way.remove(&call).into_iter().for_each(|it| report(Report::Regrown(it)));
                }
                Event::Failed { call, reason } => {
                    if let Some(tree) = under_way.remove(&call) {
                        report(Report::Refused(tree, reason));
                    }
                }
                Event::Refused { reason, .. } => return Err(Error::Blind(reason)),
                Event::Rejected { reason } => return Err(Error::Rejected(reason)),
                _ => {}
            }
        }
        // A call's outcome comes with its update, so with none under way the view has no stump
        // that has been dealt with.
        if let (Some(now), Some(view), true) =
            (server_time, client.view(stumps), under_way.is_empty())
        {
            let waiting: Vec<(u32, Timestamp)> = view.results()?;
            for (tree, _) in waiting.into_iter().take_while(|&(_, due)| due <= now) {
                under_way.insert(client.call("regrow_tree", &(tree,))?, tree);
            }
        }
    }
    Ok(())
}
