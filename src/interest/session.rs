//! One subscriber: its views, its byte budget, and its messages for a tick.
//!
//! All exact changes of a tick, in all its views, go in one reliable message, so the client sees
//! each transaction whole or not at all.

use std::cmp::Reverse;

use foldhash::HashMap;
use slab::Slab;
use worldkeep_net::transport::UNRELIABLE_BYTES_MAX;
use worldkeep_net::wire::{DatagramHead, Notice, put_view};
use worldkeep_schema::TableId;

use super::accounts::AccountId;
use super::area::{AreaView, Exact};
use super::flights::{Cargo, Flights};
use super::grid::Grid;
use super::latest::{Due, Scratch};
use super::live::Live;
use super::parcel::{Kind, Parcel};
use super::table::Feed;
use super::view::{Source, View};
use super::{Policy, Subscriber};
use crate::limits::{
    BUDGET_BURST_TICKS, DATAGRAM_OVERHEAD_BYTES, DATAGRAM_TIMEOUT_MS, LATEST_BYTES_PER_TICK_MAX,
    UPDATE_BYTES_MAX,
};
use crate::store::Version;

/// The longest marker that can come before a block.
const VIEW_MARKER_BYTES_MAX: usize = 11;

/// What every session reads on one tick.
pub(super) struct Scene<'a> {
    pub version: &'a Version,
    pub tick: u32,
    pub policy: &'a Policy,
    pub grids: &'a Slab<Grid>,
    pub feeds: &'a HashMap<TableId, Feed>,
    pub live: &'a Live,
}

impl Scene<'_> {
    /// Keeps this tick's events for a view that is not being served.
    fn hold(&self, source: &mut Source) {
        match source {
            Source::Table(table) => table.hold(&self.feeds[&table.table]),
            Source::Live(view) => view.hold(self.live, self.tick),
            Source::Unplanned | Source::Area(_) => {}
        }
    }
}

pub(super) struct Session {
    pub key: u64,
    pub who: Subscriber,
    pub account: AccountId,
    pub views: Vec<View>,
    /// Outcomes and refusals that wait for the next update.
    pub notices: Vec<u8>,
    pub outcomes: u32,
    pub is_paused: bool,
    /// For how many ticks it has not been served because one of its views could not be.
    pub held_ticks: u32,
    /// Its views are left half served, so it stays paused until it is forgotten.
    pub is_closed: bool,
    pub flights: Flights,
    /// Bytes that may be sent now; negative after an overshoot.
    credit: i64,
    /// The last tick that looked at it.
    visited_tick: u32,
    /// The tick of the last update that put or dropped an entity of an area.
    membership_tick: u32,
}

impl Session {
    pub fn new(key: u64, who: Subscriber, account: AccountId, policy: &Policy) -> Self {
        Self {
            key,
            who,
            account,
            views: Vec::new(),
            notices: Vec::new(),
            outcomes: 0,
            is_paused: false,
            held_ticks: 0,
            is_closed: false,
            flights: Flights::default(),
            credit: BUDGET_BURST_TICKS * policy.bytes_per_tick(who),
            visited_tick: 0,
            membership_tick: 0,
        }
    }

    /// Whether the next tick must look at it even if none of its sources has news.
    pub fn is_restless(&self) -> bool {
        let is_restless = |view: &View| match &view.source {
            Source::Unplanned => true,
            Source::Area(area) => !area.is_at_rest(),
            Source::Table(_) | Source::Live(_) => view.is_queued(),
        };
        !self.is_paused
            && (self.held_ticks > 0
                || self.flights.is_waiting()
                || self.views.iter().any(is_restless))
    }

    pub fn serve(&mut self, scene: &Scene<'_>, scratch: &mut Scratch, parcel: &mut Parcel) {
        let ticks = scene.tick - std::mem::replace(&mut self.visited_tick, scene.tick);
        if self.is_paused || self.held_ticks > 0 {
            self.views.iter_mut().for_each(|view| scene.hold(&mut view.source));
            if !self.is_closed && self.notices.len() > UPDATE_BYTES_MAX {
                self.close(parcel);
            }
            return;
        }
        let budget = scene.policy.bytes_per_tick(self.who);
        let earned = budget.saturating_mul(ticks.into());
        self.credit = self.credit.saturating_add(earned).min(BUDGET_BURST_TICKS * budget);
        let expired_tick =
            scene.tick.saturating_sub(DATAGRAM_TIMEOUT_MS.div_ceil(scene.policy.tick_ms));
        for Cargo { view, cell, since_tick } in self.flights.take_lost(expired_tick) {
            let view = self.views.iter_mut().find(|candidate| candidate.id == view);
            if let Some(View { source: Source::Area(area), .. }) = view {
                area.owe(cell, since_tick);
            }
        }
        scratch.due.clear();
        if self.write_update(scene, scratch, parcel) {
            self.write_datagrams(scene, &mut scratch.due, parcel);
        }
    }

    /// Writes the reliable message, and collects the cells that are due. False if it cannot be sent.
    fn write_update(
        &mut self,
        scene: &Scene<'_>,
        scratch: &mut Scratch,
        parcel: &mut Parcel,
    ) -> bool {
        let Scene { version, tick, policy, .. } = *scene;
        Notice::Update { tick, txn: version.txn() }.encode(&mut parcel.bytes);
        let (head_bytes, budget) = (parcel.open_bytes(), policy.bytes_per_tick(self.who));
        let mut membership_changed = false;
        for (at, view) in self.views.iter_mut().enumerate() {
            if view.is_queued() {
                scene.hold(&mut view.source);
                continue;
            }
            let View { id, source, columns, is_announced, openings, .. } = view;
            let description = match source {
                Source::Unplanned => continue,
                Source::Live(view) => &scene.live.family(view.id).description,
                Source::Table(table) => &scene.feeds[&table.table].description,
                Source::Area(area) => &scene.grids[area.grid].composition.description,
            };
            let out = &mut parcel.bytes;
            // A client that is losing the view's old rows gets all the new ones in the same message.
            let is_refill = !*is_announced && *openings > 0;
            let fill_bytes = if is_refill { usize::MAX } else { (budget * 3 / 4) as usize };
            if !std::mem::replace(is_announced, true) {
                *openings += 1;
                Notice::Opened(*id, description).encode(out);
            }
            let before_marker = out.len();
            Notice::In(*id).encode(out);
            let after_marker = out.len();
            columns.take().inspect(|columns| Notice::Columns(columns).encode(out));
            match source {
                Source::Unplanned => {}
                Source::Live(view) => view.write(scene.live, tick, out),
                Source::Table(table) => table.write(version, &scene.feeds[&table.table], out),
                Source::Area(area) => {
                    let grid = &scene.grids[area.grid];
                    let exact =
                        Exact { out, membership_changed: &mut membership_changed, fill_bytes };
                    let is_active = area.write(version, grid, tick, exact);
                    if (is_active || area.is_owed) && !grid.composition.lanes.is_empty() {
                        area.collect_due(at, grid, tick, policy, scratch);
                    }
                }
            }
            if out.len() == after_marker {
                out.truncate(before_marker);
            }
            if parcel.open_bytes() + self.notices.len() > UPDATE_BYTES_MAX {
                self.close(parcel);
                return false;
            }
        }
        parcel.bytes.append(&mut self.notices);
        self.notices.shrink_to(256);
        if membership_changed {
            self.membership_tick = tick;
        }
        if parcel.open_bytes() == head_bytes {
            parcel.discard();
        } else {
            self.credit -= (parcel.open_bytes() as i64).min(budget * 3 / 4);
            parcel
                .finish(self.key, Kind::Reliable { outcomes: std::mem::take(&mut self.outcomes) });
        }
        true
    }

    /// Ends a session whose update is more than a client accepts.
    fn close(&mut self, parcel: &mut Parcel) {
        parcel.discard();
        let reason = format!("an update is over {} MiB; subscribe to less", UPDATE_BYTES_MAX >> 20);
        parcel.bytes.extend_from_slice(reason.as_bytes());
        parcel.finish(self.key, Kind::Close);
        (self.is_paused, self.is_closed) = (true, true);
    }

    fn write_datagrams(&mut self, scene: &Scene<'_>, due: &mut [Due], parcel: &mut Parcel) {
        let blocks_of = |area: &AreaView, due: &Due| {
            let watch = area.watches[due.watch as usize];
            scene.grids[area.grid].cell(watch.cell).blocks_since(watch.sent_tick)
        };
        let wanted: usize = (due.iter())
            .map(|due| match &self.views[due.view as usize].source {
                Source::Area(area) => blocks_of(area, due).bytes.len(),
                _ => 0,
            })
            .sum();
        let floor = (self.credit - LATEST_BYTES_PER_TICK_MAX as i64).max(0);
        if (wanted + wanted / 8) as i64 >= self.credit - floor {
            due.sort_unstable_by_key(|due| Reverse(due.urgency));
        }
        let mut marked = None;
        for due in due {
            if self.credit <= floor {
                break;
            }
            let View { id, source: Source::Area(area), openings, .. } =
                &mut self.views[due.view as usize]
            else {
                unreachable!("only areas have cells")
            };
            let blocks = blocks_of(area, due);
            let watch = &mut area.watches[due.watch as usize];
            let since_tick = std::mem::replace(&mut watch.sent_tick, scene.tick);
            for block in blocks.iter() {
                if parcel.open_bytes() + VIEW_MARKER_BYTES_MAX + block.len() > UNRELIABLE_BYTES_MAX
                {
                    parcel.finish(self.key, Kind::Datagram);
                }
                let start = parcel.bytes.len();
                if parcel.open_bytes() == 0 {
                    let (sequence, tick) = (self.flights.open(scene.tick), scene.tick);
                    DatagramHead { sequence, tick, needs_tick: self.membership_tick }
                        .encode(&mut parcel.bytes);
                    self.credit -= DATAGRAM_OVERHEAD_BYTES as i64;
                    marked = None;
                }
                if marked.replace(*id) != Some(*id) {
                    put_view(&mut parcel.bytes, *id, *openings);
                }
                parcel.bytes.extend_from_slice(block);
                self.credit -= (parcel.bytes.len() - start) as i64;
                self.flights.load(Cargo { view: *id, cell: watch.cell, since_tick });
            }
        }
        if parcel.open_bytes() > 0 {
            parcel.finish(self.key, Kind::Datagram);
        }
    }
}
