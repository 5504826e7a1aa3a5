//! A session's views between planning and serving: opening, starting, waiting and refusing them.
//!
//! A client's views are always at one transaction. While one that it has been told of cannot be
//! served, the whole session is held back, and is later caught up like a slow client.

use bytesize::ByteSize;
use worldkeep_net::wire::{Notice, Query, ViewId};

use super::area::AreaView;
use super::live::{Live, LiveView, TOO_BUSY};
use super::session::Session;
use super::sources::{Moment, Sources};
use super::table::{Progress, TableView};
use crate::limits::{HELD_TICKS_MAX, LIVE_SESSION_BYTES_MAX, SNAPSHOT_BYTES_PER_TICK};
use crate::store::Version;

/// Bytes of first rows that count as a step of work.
const SNAPSHOT_BYTES_PER_STEP: usize = 32;

pub(super) enum Source {
    /// New, or left stale by a publish. It is planned on the next tick that has room.
    Unplanned,
    Table(TableView),
    Area(Box<AreaView>),
    Live(LiveView),
}

pub(super) struct View {
    pub id: ViewId,
    pub query: Box<Query>,
    pub source: Source,
    /// The `columns` notice, until it is sent.
    pub columns: Option<Box<str>>,
    /// Whether the client has been told of this source, and of how many it has been told in all.
    pub is_announced: bool,
    pub openings: u32,
}

impl View {
    pub fn new(id: ViewId, query: &Query) -> Self {
        let (query, source) = (query.clone().into(), Source::Unplanned);
        Self { id, query, source, columns: None, is_announced: false, openings: 0 }
    }

    /// Whether its first rows wait for room in a tick.
    pub fn is_queued(&self) -> bool {
        match &self.source {
            Source::Table(table) => matches!(table.progress, Progress::Queued),
            Source::Live(view) => matches!(view.progress, Progress::Queued),
            Source::Unplanned | Source::Area(_) => false,
        }
    }

    /// Whether its source has no rows for this tick.
    pub fn is_pending(&self, live: &Live) -> bool {
        match &self.source {
            Source::Unplanned => true,
            Source::Live(view) => !live.member(view.id).is_current(),
            Source::Table(_) | Source::Area(_) => false,
        }
    }

    /// Whether the client has rows of it that an update would leave behind.
    pub fn is_stale(&self, live: &Live) -> bool {
        self.openings > 0 && (self.is_queued() || self.is_pending(live))
    }

    fn bytes(&self, live: &Live) -> usize {
        if let Source::Live(view) = &self.source { live.bytes_of(view.id) } else { 0 }
    }
}

impl Session {
    /// Notes what the client has as of `tick`, whose version this is, for the diff that will follow.
    pub fn suspend(&mut self, version: &Version, sources: &Sources, tick: u32) {
        for view in self.views.iter_mut().filter(|view| view.is_announced) {
            match &mut view.source {
                Source::Unplanned => {}
                Source::Table(table) => {
                    table.progress.pause(|| version.at(table.table).clone().into())
                }
                Source::Area(area) => area.pause(&sources.grids[area.grid], tick),
                Source::Live(view) => view.progress.pause(|| tick),
            }
        }
    }

    /// Finds each area's focus. True if the session needs [`prepare`](Self::prepare).
    pub fn locate(&mut self, version: &Version, live: &Live) -> bool {
        let (mut is_needed, mut bytes) = (self.held_ticks > 0, 0);
        let mut before = None;
        for View { source, .. } in self.views.iter_mut().filter(|_| !self.is_paused) {
            if let Source::Area(area) = source {
                is_needed |= area.locate(version, before);
                before = Some(&**area);
            }
        }
        for view in &self.views {
            match &view.source {
                Source::Area(_) => {}
                _ => {
                    is_needed |= view.is_queued() || view.is_pending(live);
                    bytes += view.bytes(live);
                }
            }
        }
        is_needed || bytes > LIVE_SESSION_BYTES_MAX
    }

    fn refuse(&mut self, at: usize, why: &str, sources: &mut Sources) {
        let view = self.views.remove(at);
        Notice::Refused(view.id, why).encode(&mut self.notices);
        sources.close(view.source, self.account);
    }

    /// Refuses the views that have failed or waited too long, and the largest while they take too much.
    pub fn refuse_failed(&mut self, sources: &mut Sources) {
        for at in (0..self.views.len()).rev() {
            let View { source: Source::Live(view), openings, .. } = &self.views[at] else {
                continue;
            };
            let member = sources.live.member(view.id);
            let is_overdue =
                self.held_ticks > HELD_TICKS_MAX && *openings > 0 && !member.is_current();
            if let Some(why) = member.failure.clone().or(is_overdue.then(|| TOO_BUSY.into())) {
                self.refuse(at, &why, sources);
            }
        }
        loop {
            let sizes = self.views.iter().map(|view| view.bytes(&sources.live));
            if sizes.clone().sum::<usize>() <= LIVE_SESSION_BYTES_MAX {
                return;
            }
            let (largest, _) =
                sizes.enumerate().max_by_key(|size| size.1).expect("there are views");
            let most = ByteSize(LIVE_SESSION_BYTES_MAX as u64);
            let why =
                format!("a connection's views may take {most} in all, and this is its largest");
            self.refuse(largest, &why, sources);
        }
    }

    fn plan(&mut self, sources: &mut Sources, now: Moment<'_>) {
        let mut at = 0;
        while let Some(view) = self.views.get_mut(at) {
            at += 1;
            if matches!(view.source, Source::Unplanned) {
                match sources.open(&view.query, (self.who, self.account), now) {
                    Ok(Some(opened)) => (view.source, view.columns) = opened,
                    Err(why) if now.is_newest => {
                        at -= 1;
                        self.refuse(at, &why, sources);
                    }
                    _ => {}
                }
            }
        }
    }

    /// The part of a session's tick that changes what sessions share, and so runs on one thread.
    pub fn prepare(&mut self, sources: &mut Sources, now: Moment<'_>, snapshot_bytes: &mut usize) {
        if !self.is_paused {
            self.plan(sources, now);
        }
        self.refuse_failed(sources);
        if self.is_paused {
            return;
        }
        let has_room = *snapshot_bytes < SNAPSHOT_BYTES_PER_TICK;
        let must_wait = |view: &View| {
            view.is_stale(&sources.live) && (view.is_pending(&sources.live) || !has_room)
        };
        self.held_ticks = if self.views.iter().any(must_wait) { self.held_ticks + 1 } else { 0 };
        for view in self.views.iter_mut().filter(|_| self.held_ticks == 0) {
            let is_affordable = *snapshot_bytes < SNAPSHOT_BYTES_PER_TICK
                && sources.accounts.is_solvent(self.account);
            let may_start = view.is_queued()
                && !view.is_pending(&sources.live)
                && (view.openings > 0 || is_affordable);
            let bytes = match &mut view.source {
                Source::Area(area) => {
                    area.move_anchor(now.version, &mut sources.grids[area.grid]);
                    continue;
                }
                Source::Table(TableView { table, progress, .. }) if may_start => {
                    *progress = Progress::Starting;
                    let feed = sources.feeds.get_mut(table).expect("a view has a feed");
                    feed.prepare_snapshot(now.version.at(*table))
                }
                Source::Live(view) if may_start => {
                    view.progress = Progress::Starting;
                    sources.live.member(view.id).sheet.bytes()
                }
                _ => continue,
            };
            *snapshot_bytes += bytes;
            sources.accounts.charge_opening(self.account, bytes / SNAPSHOT_BYTES_PER_STEP);
        }
    }
}
