//! A world's subscribers, and the steps of one tick.

use std::cmp::Reverse;

use rayon::prelude::*;
use worldkeep_net::wire::{Ack, CallId, Notice, Query, ViewId};
use worldkeep_schema::{Identity, TableId};

use super::latest::Scratch;
use super::roster::{Job, Roster};
use super::session::{Scene, Session};
use super::sources::{Moment, Sources};
use super::view::{Source, View};
use super::{Parcel, Policy};
use crate::limits::{LATEST_BYTES_PER_TICK_MAX, VIEWS_PER_SESSION_MAX};
use crate::query::Viewer;
use crate::store::Version;
use crate::txn::{Events, Outcome};

/// Names a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SessionId {
    /// A small number. Each [`Parcel`] is for sessions of one group, such as one network thread's.
    pub group: usize,
    /// Unique within the group.
    pub key: u64,
}

/// Who is subscribing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subscriber {
    /// The identity.
    pub identity: Identity,
    /// Whether private tables may be read, and row rules are waived.
    pub is_owner: bool,
}

impl Subscriber {
    pub(super) fn viewer(self) -> Viewer {
        Viewer { identity: self.identity, sees_all: self.is_owner }
    }
}

/// Counts of what ticks have done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// Times that a tick looked at a session.
    pub sessions: u64,
    /// Times that a SQL view was evaluated, whole or for some rows, however many share it.
    pub evaluations: u64,
    /// Steps charged to subscribers. See [`Policy::query_steps`].
    pub steps: u64,
}

/// Every subscription to one world.
pub struct Interest {
    policy: Policy,
    version: Version,
    tick: u32,
    roster: Roster,
    sources: Sources,
    /// The room to make in a parcel, so that it is seldom copied as it grows.
    bytes_per_session: usize,
}

impl Interest {
    /// Starts with no subscribers.
    pub fn new(version: Version, policy: Policy) -> Self {
        assert!(policy.middle_period.is_power_of_two() && policy.far_period.is_power_of_two());
        let sources = Sources::new(policy.query_steps as usize);
        Self { policy, version, tick: 0, roster: Roster::default(), sources, bytes_per_session: 0 }
    }

    /// What has been done so far.
    pub fn work(&self) -> Work {
        self.sources.accounts.work
    }

    /// Whether there are no sessions.
    pub fn is_empty(&self) -> bool {
        self.roster.is_empty()
    }

    /// Opens a view, and the session if this is its first. The answer goes out on a later tick:
    /// the next, unless the view is costly or the session has asked for much.
    pub fn subscribe(&mut self, id: SessionId, who: Subscriber, view: ViewId, query: &Query) {
        let seat = self.roster.seat(id).unwrap_or_else(|| {
            self.roster.insert(id, |seat| {
                Session::new(
                    id.key,
                    who,
                    self.sources.accounts.open(seat, who.is_owner),
                    &self.policy,
                )
            })
        });
        let session = self.roster.wake(seat).expect("the seat is taken");
        let why = if session.views.len() >= VIEWS_PER_SESSION_MAX {
            format!("a connection may hold {VIEWS_PER_SESSION_MAX} subscriptions")
        } else if session.views.iter().any(|open| open.id == view) {
            format!("view {} is already open", view.0)
        } else {
            return session.views.push(View::new(view, query));
        };
        Notice::Refused(view, &why).encode(&mut session.notices);
    }

    /// Closes a view, if it is open.
    pub fn unsubscribe(&mut self, id: SessionId, view: ViewId) {
        if let Some(session) = self.roster.find(id) {
            let closed = session.views.extract_if(.., |open| open.id == view);
            closed.for_each(|view| self.sources.close(view.source, session.account));
        }
    }

    /// Forgets a session.
    pub fn disconnect(&mut self, id: SessionId) {
        if let Some(Session { views, account, .. }) = self.roster.remove(id) {
            views.into_iter().for_each(|view| self.sources.close(view.source, account));
            self.sources.accounts.close(account);
        }
    }

    /// Takes a client's acknowledgement of datagrams.
    pub fn handle_ack(&mut self, id: SessionId, ack: Ack) {
        if let Some(session) = self.roster.find(id) {
            session.flights.handle_ack(ack);
        }
    }

    /// Sends a call's outcome with the next update, whose version must include the call.
    pub fn handle_outcome(&mut self, id: SessionId, call: CallId, outcome: &Outcome) {
        if let Some(session) = self.roster.find(id) {
            Notice::outcome(call, outcome).encode(&mut session.notices);
            session.outcomes += 1;
        }
    }

    /// Stops serving a session whose link is not keeping up, or resumes with one diff.
    pub fn set_paused(&mut self, id: SessionId, paused: bool) {
        let Some(session) = self.roster.find(id).filter(|s| !s.is_closed) else { return };
        session.is_paused = paused;
        if paused {
            session.suspend(&self.version, &self.sources, self.tick);
        }
    }

    /// Moves on to `version`, and returns what to send. `events` are those since the last tick.
    pub fn tick(&mut self, version: Version, events: &Events) -> Vec<Parcel> {
        self.advance(version, events, true)
    }

    /// Like [`tick`](Self::tick), for the last version under a module that has since been replaced.
    /// A view that does not fit it waits, since it may be meant for the new one.
    pub fn tick_before_publish(&mut self, version: Version, events: &Events) -> Vec<Parcel> {
        self.advance(version, events, false)
    }

    fn advance(&mut self, version: Version, events: &Events, is_newest: bool) -> Vec<Parcel> {
        self.tick = self.tick.checked_add(1).expect("a world runs for fewer than 2^32 ticks");
        let old = std::mem::replace(&mut self.version, version);
        let is_published =
            !triomphe::Arc::ptr_eq(old.shared_schema(), self.version.shared_schema());
        if is_published {
            self.unplan_changed_views(&old);
        }
        let Self { policy, version, tick, roster, sources, bytes_per_session } = self;
        let (version, tick) = (&*version, *tick);
        let wake = |roster: &mut Roster, sources: &mut Sources| {
            sources.accounts.woken.drain(..).for_each(|seat| _ = roster.wake(seat));
        };
        sources.accounts.begin(tick);
        sources.live.advance(&old, version, &mut sources.accounts);
        if is_published || sources.live.has_any_behind() {
            // These may be held back, and what their areas hold is known only until the grids move on.
            wake(roster, sources);
            let stale =
                roster.awake().filter(|s| s.views.iter().any(|view| view.is_stale(&sources.live)));
            stale.for_each(|session| session.suspend(&old, sources, tick - 1));
        }
        for (_, grid) in &mut sources.grids {
            grid.advance(&old, version, tick);
            grid.audience().for_each(|seat| roster.rouse(seat));
        }
        for (&table, feed) in &mut sources.feeds {
            feed.advance(table, &old, version, events);
            if feed.has_news() {
                sources.accounts.wake(&feed.holders);
            }
        }
        wake(roster, sources);

        let mut changing: Vec<&mut Session> = (roster.jobs().into_par_iter())
            .flat_map_iter(Job::into_awake)
            .filter_map(|session| session.locate(version, &sources.live).then_some(session))
            .collect();
        // Those who have asked for least go first, in case the tick has no room for all.
        changing.sort_by_cached_key(|session| Reverse(sources.accounts.credit(session.account)));
        let now = Moment { version, events, tick, is_newest, far_period: policy.far_period };
        let mut snapshot_bytes = 0;
        changing.into_iter().for_each(|session| session.prepare(sources, now, &mut snapshot_bytes));
        wake(roster, sources);

        sources.live.deliver(version, events, &mut sources.accounts);
        let mut hearers = std::mem::take(&mut sources.accounts.woken);
        hearers.sort_unstable();
        hearers.dedup();
        for seat in hearers {
            roster.wake(seat).into_iter().for_each(|session| session.refuse_failed(sources));
        }

        let Sources { grids, feeds, live, accounts } = sources;
        let scene = Scene { version, tick, policy, grids, feeds, live };
        let serve = |job: Job<'_>| {
            let (mut parcel, mut scratch, mut served) = (Parcel::default(), Scratch::default(), 0);
            parcel.group = job.group;
            parcel.bytes.reserve(job.awake_count() * *bytes_per_session);
            job.retain_awake(|session| {
                session.serve(&scene, &mut scratch, &mut parcel);
                served += 1;
                session.is_restless()
            });
            (parcel, served)
        };
        let (mut parcels, served): (Vec<_>, Vec<u64>) =
            roster.jobs().into_par_iter().map(serve).unzip();
        let served: u64 = served.iter().sum();
        accounts.work.sessions += served;
        let bytes: usize = parcels.iter().map(|parcel| parcel.bytes.len()).sum();
        *bytes_per_session =
            ((bytes + bytes / 2) / served.max(1) as usize).min(LATEST_BYTES_PER_TICK_MAX);
        parcels.retain(|parcel| !parcel.is_empty());
        parcels
    }

    /// After a publish: lets go of each view whose tables are not the same under the same ids.
    fn unplan_changed_views(&mut self, old: &Version) {
        let new = &self.version.schema().tables;
        let tables = old.schema().tables.iter().enumerate();
        let changed: Vec<bool> = tables.map(|(at, def)| new.get(at) != Some(def)).collect();
        self.roster.wake_all();
        for Session { views, account, .. } in self.roster.awake() {
            for view in views {
                if self.sources.reads_any(&view.source, |table: TableId| changed[table.index()]) {
                    self.sources
                        .close(std::mem::replace(&mut view.source, Source::Unplanned), *account);
                    view.is_announced = false;
                }
            }
        }
    }

    /// The server's side of an area: the row in the grid's table of each entity that the client
    /// has been told of, with latest-class values rounded. `None` if there is no such area.
    pub fn area_rows(&mut self, id: SessionId, view: ViewId) -> Option<Vec<Vec<u8>>> {
        let view = self.roster.find(id)?.views.iter().find(|open| open.id == view)?;
        let Source::Area(area) = &view.source else { return None };
        let grid = &self.sources.grids[area.grid];
        let encode = |handle| {
            let mut row = Vec::new();
            grid.composition.encode_row(
                &self.version,
                0,
                grid.anchor(&self.version, handle),
                &mut row,
            );
            row
        };
        Some(area.handles(grid).into_iter().map(encode).collect())
    }
}
