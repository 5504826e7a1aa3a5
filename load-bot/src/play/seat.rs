//! One player's visit: its connection, the calls that it waits for, and what it sees of others.

use std::collections::VecDeque;
use std::time::Instant;

use foldhash::HashMap;
use worldkeep_client::transport::ConnId;
use worldkeep_client::{CallId, Change, Handle, Identity, Session, ViewId};

use super::{Game, Stage};
use crate::measure::{Observer, Tallies};

/// A counted call with no outcome yet.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pending {
    pub call: CallId,
    pub round: u32,
    pub behaviour: &'static str,
    pub is_input: bool,
    pub is_step: bool,
}

pub(super) struct Visit {
    pub conn: ConnId,
    pub session: Session,
    pub rng: fastrand::Rng,
    /// Oldest first.
    pub pending: VecDeque<Pending>,
    /// The view of other players, and how far it is sure to reach.
    pub watched: Option<(ViewId, f32)>,
    pub watch: Option<Box<Watch>>,
    /// The token that it came with. A newcomer has none.
    pub token: Option<String>,
    /// The round from which it plays no more, and leaves once its calls are answered.
    pub last_round: u32,
}

/// What makes a player an observer.
pub(super) struct Watch {
    pub observer: Observer,
    /// Who each entity is that has been looked at, or `None` if it is not a player.
    pub movers: HashMap<Handle, Option<Identity>>,
}

impl Visit {
    /// Tells the observer, if this is one, of a change in the watched view.
    pub fn see(
        &mut self,
        (game, stage): (&impl Game, &Stage<'_>),
        (view, handle, change): (ViewId, Handle, Change),
        now: Instant,
        tallies: &mut Tallies,
    ) {
        let is_watched = self.watched.is_some_and(|watched| watched.0 == view);
        let Some(watch) = self.watch.as_mut().filter(|_| is_watched) else { return };
        if change == Change::Left {
            if let Some(mover) =
                watch.movers.remove(&handle).flatten().and_then(|it| stage.seat_of(it))
            {
                watch.observer.lost(mover, now, &stage.trails, tallies);
            }
            return;
        }
        let sighting = || game.identify(self.session.view(view)?.entity(handle)?);
        // An exact change may bring the row that says who it is.
        if change != Change::Latest {
            watch.movers.remove(&handle);
        }
        // The seat is not kept, since a player can be seen before its welcome, or return in another.
        let identity = *watch.movers.entry(handle).or_insert_with(|| Some(sighting()?.identity));
        if let Some(mover) = identity.and_then(|identity| stage.seat_of(identity)) {
            let held = || Some(sighting()?.place.spot(stage.quantum));
            watch.observer.saw(mover, now, held, &stage.trails, tallies);
        }
    }

    /// Whether the watched view has each of this host's bots in sight, and all that it has of them
    /// are where they stopped.
    pub fn agrees(&self, game: &impl Game, stage: &Stage<'_>, seat: usize) -> bool {
        let (trails, Some((view, sight))) = (&stage.trails, self.watched) else { return true };
        let Some(space) = trails.space(seat) else { return true };
        let Some(view) = self.session.view(view).filter(|view| view.is_ready()) else {
            return false;
        };
        let (mut is_held, roster) = (vec![false; trails.players()], stage.roster());
        for sighting in view.entities().filter_map(|entity| game.identify(entity)) {
            let Some(&other) = roster.get(&sighting.identity) else { continue };
            let held = (Some(sighting.place.space), sighting.place.spot(stage.quantum));
            if trails.space(other).is_some() && held != (trails.space(other), trails.last(other)) {
                return false;
            }
            is_held[other] = true;
        }
        let here = trails.last(seat);
        let is_in_sight = |other| {
            trails.space(other) == Some(space)
                && trails.last(other).distance_squared_m2(here) <= sight * sight
        };
        (0..trails.players()).all(|other| is_held[other] || !is_in_sight(other))
    }
}
