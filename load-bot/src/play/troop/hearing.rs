//! What a troop does with what arrives: welcomes, outcomes, changes and lost connections.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use worldkeep_client::transport::{self, ConnId};
use worldkeep_client::{CallId, Event};

use super::{Seat, Troop};
use crate::play::seat::{Pending, Visit};
use crate::play::{Game, Turn};
use crate::{Error, lock};

/// Rounds before a player whose connection was lost dials again.
const REDIAL_ROUNDS: u32 = 20;

impl<G: Game> Troop<'_, G> {
    pub(super) fn hear(&mut self, event: transport::Event<'_>, now: Instant) -> Result<(), Error> {
        let (conn, bytes, is_reliable) = match event {
            transport::Event::Connected { .. } => return Ok(()),
            transport::Event::Closed { conn, reason } => return self.lose(conn, reason, now),
            transport::Event::Reliable { conn, bytes } => (conn, bytes, true),
            transport::Event::Unreliable { conn, bytes } => (conn, bytes, false),
        };
        let Some(&at) = self.seats_by_conn.get(&conn) else { return Ok(()) };
        match is_reliable {
            true => self.visit(at).session.handle_reliable(now, bytes)?,
            false => self.visit(at).session.handle_unreliable(now, bytes)?,
        }
        // One reading for each message that says anything, taken after the cache has changed.
        let mut clock = None;
        while let Some(event) = self.visit(at).session.poll_event() {
            self.note(at, &event, *clock.get_or_insert_with(Instant::now))?;
        }
        Ok(())
    }

    fn visit(&mut self, at: usize) -> &mut Visit {
        self.seats[at].visit.as_mut().expect("a seat with a connection has a visit")
    }

    fn note(&mut self, at: usize, event: &Event, now: Instant) -> Result<(), Error> {
        match event {
            Event::Committed { call, .. } => self.count(at, *call, None, now),
            Event::Failed { call, reason } => self.count(at, *call, Some(reason), now),
            Event::Changed { .. } => self.advance_observers(now),
            Event::Refused { reason, .. } => {
                return Err(Error::Refused { what: "a view".into(), reason: reason.clone() });
            }
            _ => {}
        }
        let (game, stage, seat, round) = (self.game, self.stage, self.share.start + at, self.round);
        let Seat { visit: Some(visit), bot, .. } = &mut self.seats[at] else { return Ok(()) };
        if let &Event::Changed { view, handle, change } = event {
            visit.see((game, stage), (view, handle, change), now, &mut self.tallies);
        }
        let mut turn = Turn { stage, visit, seat, round, may_step: false };
        if let Some(bot) = bot {
            game.hear(bot, &mut turn, event)?;
        } else if let Some((identity, token)) = turn.identity().zip(turn.token()) {
            lock(&stage.tokens)[seat] = token.into();
            if stage.roster_mut().insert(identity, seat).is_some() {
                return Err(Error::Config("two of the tokens are of one identity".into()));
            }
            stage.online.fetch_add(1, Relaxed);
            match turn.visit.token {
                Some(_) => self.totals.returners += 1,
                None => self.totals.newcomers += 1,
            }
            *bot = Some(game.join(&mut turn)?);
        }
        Ok(())
    }

    fn count(&mut self, at: usize, call: CallId, refusal: Option<&str>, now: Instant) {
        let pending = &mut self.visit(at).pending;
        let place = pending.iter().position(|pending| pending.call == call);
        let Some(pending) = place.and_then(|place| pending.remove(place)) else { return };
        self.counts.entry(pending.behaviour).or_default().note(refusal);
        if pending.is_step && refusal.is_some() {
            self.stage.trails.cancel(self.share.start + at, pending.round);
        }
        self.time(at, pending, now, refusal.is_none());
    }

    pub(super) fn time(&mut self, at: usize, pending: Pending, now: Instant, is_committed: bool) {
        let delay = self.stage.schedule.delay(self.share.start + at, pending.round, now);
        self.tallies.note(pending.round, |tally| match (pending.is_input, is_committed) {
            (true, true) => tally.note_commit(delay),
            (true, false) => tally.commit.record(delay),
            (false, _) => tally.action.record(delay),
        });
    }

    /// The end of a connection that the player did not close.
    fn lose(&mut self, conn: ConnId, reason: String, now: Instant) -> Result<(), Error> {
        let Some(&at) = self.seats_by_conn.get(&conn) else { return Ok(()) };
        if self.totals.newcomers + self.totals.returners == 0 {
            return Err(worldkeep_client::Error::Closed(reason).into());
        }
        self.totals.dropped += 1;
        self.totals.first_drop.get_or_insert(reason);
        self.seats[at].next = (self.round + REDIAL_ROUNDS, self.vacate(at, now));
        Ok(())
    }
}
