//! A crowd's players as Worldkeep sessions, each with one area view.

use std::ops::Range;
use std::time::{Duration, Instant};

use worldkeep_client::transport::Traffic;
use worldkeep_client::{CallId, Change, Event, Handle, Identity, Session, Target, View, ViewId};

use super::Config;
use super::plaza::{PlayerRow, PositionRow, Rows, Square};
use super::venue::{Listener, Players, Sight, Venue};
use crate::swarm::Swarm;
use crate::{Error, fetch_rows};

/// A bot's first call. Call `n + 1` is its input of round `n`.
const JOIN: CallId = CallId(0);
/// A bot's only view.
const AREA: ViewId = ViewId(0);

impl Venue for Target {
    fn players(config: &Config, share: Range<usize>) -> Result<impl Players, Error> {
        Ok(Sessions { config, swarm: Swarm::new(share, config.loss, config.seed)? })
    }

    fn tables(&self, world: &str) -> Result<(Vec<PositionRow>, Vec<PlayerRow>), Error> {
        Ok((fetch_rows(self, world, None, "position")?, fetch_rows(self, world, None, "player")?))
    }
}

struct Sessions<'a> {
    config: &'a Config,
    swarm: Swarm,
}

impl Players for Sessions<'_> {
    fn join(&mut self, player: usize, name: String, x: f32, y: f32) -> Result<(), Error> {
        let token = self.config.tokens.get(player).map(String::as_str);
        let mut session = Session::new(&self.config.world, token);
        assert_eq!(session.call("join", &(name, x, y))?, JOIN);
        self.swarm.dial(&self.config.target, session)
    }

    fn walk(&mut self, at: usize, x: f32, y: f32) -> Result<(), Error> {
        self.swarm.sessions[at].call("walk", &(x, y))?;
        Ok(())
    }

    fn send(&mut self, at: usize, now: Instant) -> Result<(), Error> {
        self.swarm.send(at, now);
        Ok(())
    }

    fn watch(&mut self, at: usize) {
        self.swarm.sessions[at].report_changes(true);
    }

    fn poll(&mut self, now: Instant, listener: &mut impl Listener) -> Result<usize, Error> {
        let square = Square::holding(self.config.players);
        self.swarm.poll(now, Duration::ZERO, |at, session| hear(at, session, square, listener))
    }

    fn cache(&self, at: usize) -> Option<(usize, impl Iterator<Item = Option<Rows>>)> {
        let view = self.swarm.sessions[at].view(AREA).filter(|view| view.is_ready())?;
        let rows = view
            .entities()
            .map(|entity| Some((entity.row("position").ok()??, entity.row("player").ok()??)));
        Some((view.len(), rows))
    }

    fn received(&self) -> (u64, Traffic) {
        (self.swarm.sessions.iter().map(Session::latest_updates).sum(), self.swarm.node.traffic())
    }
}

fn hear(
    at: usize,
    session: &mut Session,
    square: Square,
    listener: &mut impl Listener,
) -> Result<(), Error> {
    // One reading for each message that says anything.
    let mut clock = None;
    let round_of = |call: CallId| (call.0 - 1) as u32;
    while let Some(event) = session.poll_event() {
        let now = *clock.get_or_insert_with(Instant::now);
        match event {
            Event::Changed { handle, change, .. } => {
                listener.saw(at, Changed { view: session.view(AREA), handle, change }, now);
            }
            Event::Committed { call: JOIN, .. } => {
                let welcome = session.identity().zip(session.token());
                let (identity, token) = welcome.ok_or_else(|| Error::Refused {
                    what: "a bot".into(),
                    reason: "an outcome came before the welcome".into(),
                })?;
                listener.joined(at, identity, token);
                assert_eq!(session.subscribe(square.query()), AREA);
            }
            Event::Failed { call: JOIN, reason } => {
                return Err(Error::Refused { what: "`join`".into(), reason });
            }
            Event::Refused { reason, .. } => {
                return Err(Error::Refused { what: "the area view".into(), reason });
            }
            Event::Committed { call, .. } => listener.answered(at, round_of(call), Ok(()), now),
            Event::Failed { call, reason } => {
                listener.answered(at, round_of(call), Err(reason), now);
            }
            _ => {}
        }
    }
    Ok(())
}

struct Changed<'a> {
    view: Option<&'a View>,
    handle: Handle,
    change: Change,
}

impl Sight for Changed<'_> {
    fn key(&self) -> u32 {
        self.handle.0
    }

    fn renews_key(&self) -> bool {
        matches!(self.change, Change::Entered | Change::Left)
    }

    fn identity(&self) -> Option<Identity> {
        let (_, identity, _): PlayerRow = self.view?.entity(self.handle)?.row("player").ok()??;
        Some(identity)
    }

    fn position(&self) -> Option<PositionRow> {
        self.view?.entity(self.handle)?.row("position").ok()?
    }
}
