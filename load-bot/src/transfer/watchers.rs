//! Connections that each watch one account by SQL, and must end with its balance.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use worldkeep_client::{Event, Query, Session, ViewId};

use super::bank::Bank;
use super::{STEP, Stage};
use crate::Error;
use crate::swarm::Swarm;

/// A session's first view.
const VIEW: ViewId = ViewId(0);
/// How much faster than other clients watchers dial. They have no calls to make meanwhile.
const RAMP_SPEED: u32 = 3;

/// What one thread's watchers received in the measured window.
#[derive(Default)]
pub(super) struct Watched {
    pub updates: u64,
    pub bytes: u64,
}

pub(super) fn watch(
    stage: &Stage<'_, impl Bank>,
    share: std::ops::Range<usize>,
) -> Result<Watched, Error> {
    let config = stage.config;
    let account = |number: usize| (number * config.accounts as usize / config.watchers) as u32;
    let mut swarm = Swarm::new(share.clone(), config.loss, !config.seed)?;
    let (mut watched, mut unmatched) = (Watched::default(), Vec::from_iter(0..share.len()));
    while !stage.is_over.load(Relaxed) {
        let (now, bytes_before) = (Instant::now(), swarm.received_bytes);
        swarm.ramp(config.target.watched()?, (now - stage.opened) * RAMP_SPEED, |number| {
            let mut session = Session::new(&config.world, None);
            let text = "SELECT id, balance FROM account WHERE id = $1";
            session.subscribe(Query::sql_with(text, &[&account(number)]));
            Ok(session)
        })?;
        let messages = swarm.poll(now, STEP, |_, session| {
            while let Some(event) = session.poll_event() {
                match event {
                    Event::Ready(_) => _ = stage.watchers_ready.fetch_add(1, Relaxed),
                    Event::Refused { reason, .. } => {
                        return Err(Error::Refused {
                            what: "a view of one account".into(),
                            reason,
                        });
                    }
                    _ => {}
                }
            }
            Ok(())
        })?;
        if stage.window.get().is_some_and(|window| window.contains(&now)) {
            watched.updates += messages as u64;
            watched.bytes += swarm.received_bytes - bytes_before;
        }
        if let Some(balances) = stage.balances.get() {
            let matched = unmatched.extract_if(.., |&mut at| {
                let found = balances.binary_search_by_key(&account(share.start + at), |row| row.0);
                let held = swarm.sessions[at].view(VIEW).and_then(|view| view.results().ok());
                found.is_ok_and(|found| held == Some(vec![balances[found]]))
            });
            stage.watchers_matched.fetch_add(matched.count(), Relaxed);
        }
    }
    Ok(watched)
}
