//! One subscriber's area: where it looks, and the exact notices that keep its copy true.
//!
//! After each tick that it is served, the client holds exactly the members of the cells in sight.

use worldkeep_module::host::Circle;
use worldkeep_net::wire::{Handle, Notice};
use worldkeep_schema::TableId;

use super::cell::Changes;
use super::grid::{CellId, Grid, RegionId};
use super::plan::{AreaPlan, Centre};
use super::roster::Seat;
use super::sight::Sight;
use crate::limits::CELL_MARGIN;
use crate::store::{CellRect, Point, Version};

/// A cell in sight.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub cell: CellId,
    /// The cell's latest-class values up to this tick have arrived or are on their way.
    pub sent_tick: u32,
}

pub(super) struct AreaView {
    /// The grid's key in its slab.
    pub grid: usize,
    seat: Seat,
    centre: Centre,
    /// Whether the focus cannot change without a change in one of the regions.
    is_focus_watched: bool,
    /// How far the focus may go before the anchor follows.
    slack: f32,
    /// How far from the anchor cells are seen, once the view has filled.
    radius: f32,
    pub focus: Option<Point>,
    anchor: Option<Point>,
    /// What the client has.
    sight: Sight,
    regions: Vec<RegionId>,
    /// How many cells the regions had when `watches` was made.
    region_cells: usize,
    /// Sorted by cell.
    pub watches: Vec<Watch>,
    /// The last tick on which `watches` was gone through for latest-class values.
    pub scanned_tick: u32,
    /// Whether some cell may owe values although nothing changes.
    pub is_owed: bool,
    /// The squared distance of the last near neighbour, as last found.
    pub near_squared: f32,
    is_ready: bool,
    /// While the client is not being served: the tick it has, and its entities, sorted.
    paused: Option<(u32, Vec<Handle>)>,
}

/// Where a view writes on one tick.
pub(super) struct Exact<'a> {
    pub out: &'a mut Vec<u8>,
    /// Set when an entity is put or dropped.
    pub membership_changed: &'a mut bool,
    /// How many bytes may go to filling the view.
    pub fill_bytes: usize,
}

fn distance(a: Point, b: Point) -> f32 {
    if a.space == b.space { (a.x - b.x).hypot(a.y - b.y) } else { f32::INFINITY }
}

impl AreaView {
    pub fn new(
        version: &Version,
        plan: AreaPlan,
        (grid, cell_size): (usize, f32),
        seat: Seat,
    ) -> Self {
        let slack = (plan.leave_radius - plan.enter_radius) / 2.0;
        Self {
            grid,
            seat,
            is_focus_watched: plan.holds_its_centre(version),
            centre: plan.centre,
            slack,
            radius: plan.enter_radius + slack,
            focus: None,
            anchor: None,
            sight: Sight::blind(cell_size, plan.extent),
            regions: Vec::new(),
            region_cells: 0,
            watches: Vec::new(),
            scanned_tick: 0,
            is_owed: false,
            near_squared: 0.0,
            is_ready: false,
            paused: None,
        }
    }

    /// Finds the focus. True if it has gone far enough that [`move_anchor`](Self::move_anchor) is due.
    /// A client's areas mostly follow one entity, so the one located before may have the answer.
    pub fn locate(&mut self, version: &Version, before: Option<&Self>) -> bool {
        self.focus = match (&self.centre, before.map(|before| (&before.centre, before.focus))) {
            (Centre::Follow(own), Some((Centre::Follow(other), at))) if own.is_like(other) => at,
            (centre, _) => centre.locate(version),
        };
        self.is_adrift()
    }

    /// The tables in which the focus is looked up.
    pub fn followed_tables(&self) -> Vec<TableId> {
        match &self.centre {
            Centre::Fixed(_) => Vec::new(),
            Centre::Follow(follow) => vec![follow.table, follow.grid],
        }
    }

    /// Whether ticks can pass it by until one of its regions changes.
    pub fn is_at_rest(&self) -> bool {
        let is_full = self.sight.reach_squared == self.radius * self.radius;
        self.is_focus_watched && is_full && !self.is_owed && self.paused.is_none()
    }

    fn is_adrift(&self) -> bool {
        match (self.focus, self.anchor) {
            (Some(focus), Some(anchor)) => distance(focus, anchor) > self.slack,
            (focus, anchor) => focus.is_some() != anchor.is_some(),
        }
    }

    pub fn move_anchor(&mut self, version: &Version, grid: &mut Grid) {
        if !self.is_adrift() {
            return;
        }
        self.anchor = self.focus;
        self.release(grid);
        if let Some(Point { space, x, y }) = self.anchor {
            // Twice the margin, so that rounding cannot put a cell in sight outside these regions.
            let reach = self.radius + 2.0 * CELL_MARGIN * grid.cell_size;
            let around = |extent| {
                CellRect::around(Circle { space, x, y, radius: reach + extent }, grid.cell_size)
            };
            let [mut rect, tall] = self.sight.extent.map(around);
            (rect.min.y, rect.max.y) = (tall.min.y, tall.max.y);
            self.regions = grid.watch(version, rect, self.seat);
        }
    }

    pub fn release(&mut self, grid: &mut Grid) {
        self.regions.drain(..).for_each(|region| grid.release(region, self.seat));
    }

    /// The entities that the client has.
    pub fn handles(&self, grid: &Grid) -> Vec<Handle> {
        let cells = self.watches.iter().map(|watch| &grid.cell(watch.cell).handles);
        let mut handles: Vec<_> = cells.flatten().copied().collect();
        handles.sort_unstable();
        handles
    }

    /// Notes what the client has as of `tick`, for the diff that will catch it up.
    pub fn pause(&mut self, grid: &Grid, tick: u32) {
        if self.paused.is_none() {
            self.paused = Some((tick, self.handles(grid)));
        }
    }

    /// Writes this tick's exact notices. False if nothing in sight can have changed.
    pub fn write(
        &mut self,
        version: &Version,
        grid: &Grid,
        tick: u32,
        mut exact: Exact<'_>,
    ) -> bool {
        let (old, new) = (self.sight, self.next_sight(version, grid, exact.fill_bytes));
        let regions = self.regions.iter().map(|&region| grid.region(region));
        let (changed, cells) = regions.fold((false, 0), |(changed, cells), region| {
            (changed || region.changed_tick == tick, cells + region.cells.len())
        });
        let paused = self.paused.take();
        let is_active = changed || new != old || paused.is_some();
        self.sight = new;
        let mut before = Vec::new();
        if new != old || cells != self.region_cells {
            self.region_cells = cells;
            before = self.rewatch(grid, |cell| match &paused {
                Some((held_tick, _)) => *held_tick,
                None if old.sees(grid.cell(cell).key) => tick - 1,
                None => tick,
            });
        }
        if let Some((held_tick, held)) = paused {
            self.scanned_tick = tick - 1;
            self.write_catch_up(version, grid, (held_tick, held), &mut exact);
        } else if is_active {
            self.write_step(version, grid, (old, before), &mut exact);
        }
        let is_full = new.reach_squared == self.radius * self.radius;
        if !self.is_ready && (is_full || self.anchor.is_none()) {
            self.is_ready = true;
            Notice::Ready.encode(exact.out);
        }
        is_active
    }

    /// The sight after this tick. A new view, or one that has jumped, fills from the centre out.
    fn next_sight(&self, version: &Version, grid: &Grid, mut fill_bytes: usize) -> Sight {
        let Some(anchor) = self.anchor else {
            return Sight::blind(grid.cell_size, self.sight.extent);
        };
        let mut sight = Sight { anchor, ..self.sight };
        if anchor != self.sight.anchor
            && distance(anchor, self.sight.anchor) > 2.0 * self.radius + grid.cell_size
        {
            sight.reach_squared = -1.0;
        }
        let full = self.radius * self.radius;
        if sight.reach_squared == full {
            return sight;
        }
        let mut unseen: Vec<_> = (self.cells(grid))
            .map(|cell| (sight.distance_squared(grid.cell(cell).key), cell))
            .filter(|&(distance, _)| sight.reach_squared < distance && distance <= full)
            .collect();
        unseen.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for &(distance, cell) in &unseen {
            match fill_bytes.checked_sub(grid.snapshot(version, cell).len()) {
                Some(rest) => fill_bytes = rest,
                None => return Sight { reach_squared: distance, ..sight },
            }
        }
        Sight { reach_squared: full, ..sight }
    }

    fn cells<'a>(&'a self, grid: &'a Grid) -> impl Iterator<Item = CellId> {
        self.regions.iter().flat_map(|&region| &grid.region(region).cells).copied()
    }

    /// Makes `watches` the cells in sight, and returns the old ones.
    fn rewatch(&mut self, grid: &Grid, first_sent_tick: impl Fn(CellId) -> u32) -> Vec<Watch> {
        let in_sight = self.cells(grid).filter(|&cell| self.sight.sees(grid.cell(cell).key));
        let mut watches: Vec<_> = in_sight
            .map(|cell| match self.watches.binary_search_by_key(&cell, |watch| watch.cell) {
                Ok(at) => self.watches[at],
                Err(_) => Watch { cell, sent_tick: first_sent_tick(cell) },
            })
            .collect();
        watches.sort_unstable_by_key(|watch| watch.cell);
        std::mem::replace(&mut self.watches, watches)
    }

    /// From the last tick to this one, out of the cells' shared bytes.
    fn write_step(
        &self,
        version: &Version,
        grid: &Grid,
        (old, before): (Sight, Vec<Watch>),
        exact: &mut Exact<'_>,
    ) {
        let new = self.sight;
        for cell in
            before.iter().map(|watch| grid.cell(watch.cell)).filter(|cell| !new.sees(cell.key))
        {
            cell.handles.iter().for_each(|&handle| exact.drop(handle));
            cell.changes.iter().for_each(|changes| exact.departures(changes, &new));
        }
        let is_steady = new == old;
        for watch in &self.watches {
            let cell = grid.cell(watch.cell);
            if !is_steady && !old.sees(cell.key) {
                exact.shared(grid.snapshot(version, watch.cell), true);
            } else if let Some(changes) = &cell.changes {
                exact.shared(&changes.patches, changes.patches_have_put);
                exact.departures(changes, &new);
                for arrival in &changes.arrivals {
                    match arrival.from.is_some_and(|from| old.sees(from)) {
                        true => exact
                            .shared(&changes.bytes[arrival.patch.clone()], arrival.patch_is_put),
                        false => exact.shared(&changes.bytes[arrival.put.clone()], true),
                    }
                }
            }
        }
    }

    /// From any earlier tick to this one.
    fn write_catch_up(
        &self,
        version: &Version,
        grid: &Grid,
        (held_tick, held): (u32, Vec<Handle>),
        exact: &mut Exact<'_>,
    ) {
        let current = self.handles(grid);
        held.iter()
            .filter(|handle| current.binary_search(handle).is_err())
            .for_each(|&h| exact.drop(h));
        for cell in self.watches.iter().map(|watch| grid.cell(watch.cell)) {
            for (&handle, &exact_tick) in cell.handles.iter().zip(&cell.exact_ticks) {
                if exact_tick > held_tick || held.binary_search(&handle).is_err() {
                    grid.composition.put(version, handle, grid.anchor(version, handle), exact.out);
                    *exact.membership_changed = true;
                }
            }
        }
    }
}

impl Exact<'_> {
    #[inline]
    fn shared(&mut self, notices: &[u8], have_put: bool) {
        if !notices.is_empty() {
            self.out.extend_from_slice(notices);
            *self.membership_changed |= have_put;
        }
    }

    fn drop(&mut self, handle: Handle) {
        Notice::Drop(handle).encode(self.out);
        *self.membership_changed = true;
    }

    /// Drops those who left for somewhere out of sight.
    #[inline]
    fn departures(&mut self, changes: &Changes, sight: &Sight) {
        for &(handle, to) in &changes.departures {
            if !to.is_some_and(|to| sight.sees(to)) {
                self.drop(handle);
            }
        }
    }
}
