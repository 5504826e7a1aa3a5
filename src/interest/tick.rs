//! A world's subscribers, and the steps of one tick.

use foldhash::HashMap;
use rayon::prelude::*;
use worldkeep_net::wire::{Ack, CallId, Notice, Query, ViewId};
use worldkeep_schema::{Identity, TableId};

use super::latest::Scratch;
use super::session::{Scene, Session, Source, View};
use super::sources::{Moment, Sources};
use super::table::{Progress, TableView};
use super::{Parcel, Policy};
use crate::limits::{SESSIONS_PER_JOB, SNAPSHOT_BYTES_PER_TICK, VIEWS_PER_SESSION_MAX};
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
    /// Whether private tables may be read.
    pub is_owner: bool,
}

#[derive(Default)]
struct Group {
    sessions: Vec<Session>,
    positions: HashMap<u64, usize>,
}

/// Every subscription to one world.
pub struct Interest {
    policy: Policy,
    version: Version,
    tick: u32,
    groups: Vec<Group>,
    sources: Sources,
}

fn find(groups: &mut [Group], id: SessionId) -> Option<&mut Session> {
    let group = groups.get_mut(id.group)?;
    group.positions.get(&id.key).map(|&at| &mut group.sessions[at])
}

impl Interest {
    /// Starts with no subscribers.
    pub fn new(version: Version, policy: Policy) -> Self {
        assert!(policy.middle_period.is_power_of_two() && policy.far_period.is_power_of_two());
        Self { policy, version, tick: 0, groups: Vec::new(), sources: Sources::default() }
    }

    /// Opens a view, and the session if this is its first. The answer goes out on the next tick.
    pub fn subscribe(&mut self, id: SessionId, who: Subscriber, view: ViewId, query: &Query) {
        self.groups.resize_with(self.groups.len().max(id.group + 1), Group::default);
        let Group { sessions, positions } = &mut self.groups[id.group];
        let at = *positions.entry(id.key).or_insert_with(|| {
            sessions.push(Session::new(id.key, who, &self.policy));
            sessions.len() - 1
        });
        let session = &mut sessions[at];
        let why = if session.views.len() >= VIEWS_PER_SESSION_MAX {
            format!("a connection may hold {VIEWS_PER_SESSION_MAX} subscriptions")
        } else if session.views.iter().any(|open| open.id == view) {
            format!("view {} is already open", view.0)
        } else {
            let (query, source) = (query.clone().into(), Source::Unplanned);
            return session.views.push(View {
                id: view,
                query,
                source,
                is_announced: false,
                openings: 0,
            });
        };
        Notice::Refused(view, &why).encode(&mut session.notices);
    }

    /// Closes a view, if it is open.
    pub fn unsubscribe(&mut self, id: SessionId, view: ViewId) {
        if let Some(session) = find(&mut self.groups, id) {
            let closed = session.views.extract_if(.., |open| open.id == view);
            closed.for_each(|view| self.sources.close(view.source));
        }
    }

    /// Forgets a session.
    pub fn disconnect(&mut self, id: SessionId) {
        let Some(Group { sessions, positions }) = self.groups.get_mut(id.group) else { return };
        let Some(at) = positions.remove(&id.key) else { return };
        sessions.swap_remove(at).views.into_iter().for_each(|view| self.sources.close(view.source));
        if let Some(moved) = sessions.get(at) {
            positions.insert(moved.key, at);
        }
    }

    /// Takes a client's acknowledgement of datagrams.
    pub fn handle_ack(&mut self, id: SessionId, ack: Ack) {
        if let Some(session) = find(&mut self.groups, id) {
            session.flights.handle_ack(ack);
        }
    }

    /// Sends a call's outcome with the next update, whose version must include the call.
    pub fn handle_outcome(&mut self, id: SessionId, call: CallId, outcome: &Outcome) {
        if let Some(session) = find(&mut self.groups, id) {
            Notice::outcome(call, outcome).encode(&mut session.notices);
            session.outcomes += 1;
        }
    }

    /// Stops serving a session whose link is not keeping up, or resumes with one diff.
    pub fn set_paused(&mut self, id: SessionId, paused: bool) {
        let Some(session) = find(&mut self.groups, id).filter(|s| !s.is_closed) else { return };
        session.is_paused = paused;
        for view in session.views.iter_mut().filter(|view| paused && view.is_announced) {
            match &mut view.source {
                Source::Unplanned => {}
                Source::Table(table) => table.pause(&self.version),
                Source::Area(area) => area.pause(&self.sources.grids[area.grid], self.tick),
            }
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
        if !triomphe::Arc::ptr_eq(old.shared_schema(), self.version.shared_schema()) {
            self.unplan_changed_views(&old);
        }
        let Self { policy, version, tick, groups, sources } = self;
        let (version, tick) = (&*version, *tick);
        sources.grids.iter_mut().for_each(|(_, grid)| grid.advance(&old, version, tick));
        sources
            .feeds
            .iter_mut()
            .for_each(|(&table, feed)| feed.advance(table, &old, version, events));

        let changing: Vec<&mut Session> = (jobs(groups).into_par_iter())
            .flat_map_iter(|(_, sessions)| sessions)
            .filter_map(|session| session.locate(version, &sources.grids).then_some(session))
            .collect();
        let mut snapshot_bytes = 0;
        for session in changing {
            prepare(
                session,
                sources,
                Moment { version, events, tick, is_newest, far_period: policy.far_period },
                &mut snapshot_bytes,
            );
        }

        let scene = Scene { version, tick, policy, grids: &sources.grids, feeds: &sources.feeds };
        let serve = |(group, sessions): (usize, &mut [Session])| {
            let (mut parcel, mut scratch) = (Parcel::default(), Scratch::default());
            parcel.group = group;
            sessions
                .iter_mut()
                .for_each(|session| session.serve(&scene, &mut scratch, &mut parcel));
            parcel
        };
        jobs(groups).into_par_iter().map(serve).filter(|parcel| !parcel.is_empty()).collect()
    }

    /// After a publish: lets go of each view whose tables are not the same under the same ids.
    fn unplan_changed_views(&mut self, old: &Version) {
        let new = &self.version.schema().tables;
        let tables = old.schema().tables.iter().enumerate();
        let changed: Vec<bool> = tables.map(|(at, def)| new.get(at) != Some(def)).collect();
        let sessions = self.groups.iter_mut().flat_map(|group| &mut group.sessions);
        for view in sessions.flat_map(|session| &mut session.views) {
            if self.sources.reads_any(&view.source, |table: TableId| changed[table.index()]) {
                self.sources.close(std::mem::replace(&mut view.source, Source::Unplanned));
                view.is_announced = false;
            }
        }
    }

    /// The server's side of an area: the row in the grid's table of each entity that the client
    /// has been told of, with latest-class values rounded. `None` if there is no such area.
    pub fn area_rows(&mut self, id: SessionId, view: ViewId) -> Option<Vec<Vec<u8>>> {
        let view = find(&mut self.groups, id)?.views.iter().find(|open| open.id == view)?;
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

/// The part of a session's tick that changes what sessions share, and so runs on one thread.
fn prepare(
    session: &mut Session,
    sources: &mut Sources,
    now: Moment<'_>,
    snapshot_bytes: &mut usize,
) {
    session.views.retain_mut(|view| {
        if matches!(view.source, Source::Unplanned) {
            match sources.open(&view.query, session.who, now) {
                Ok(source) => view.source = source,
                Err(_) if !now.is_newest => {}
                Err(why) => {
                    Notice::Refused(view.id, &why).encode(&mut session.notices);
                    return false;
                }
            }
        }
        match &mut view.source {
            Source::Area(area) => area.move_anchor(now.version, &mut sources.grids[area.grid]),
            Source::Table(TableView { table, progress: progress @ Progress::Queued, .. })
                if *snapshot_bytes < SNAPSHOT_BYTES_PER_TICK =>
            {
                let feed = sources.feeds.get_mut(table).expect("a view has a feed");
                *snapshot_bytes += feed.prepare_snapshot(now.version.at(*table));
                *progress = Progress::Starting;
            }
            _ => {}
        }
        true
    });
}

fn jobs(groups: &mut [Group]) -> Vec<(usize, &mut [Session])> {
    let groups = groups.iter_mut().enumerate();
    groups
        .flat_map(|(at, group)| {
            group.sessions.chunks_mut(SESSIONS_PER_JOB).map(move |job| (at, job))
        })
        .collect()
}
