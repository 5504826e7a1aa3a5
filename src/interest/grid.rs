//! The grid manager: which entities are in which cells, for the regions that someone watches.
//!
//! Every entity whose position lies in a loaded region is a member of exactly one cell. It keeps
//! that cell until it is a margin outside, so pacing on an edge moves nothing.

use std::collections::VecDeque;

use foldhash::HashMap;
use slab::Slab;
use worldkeep_net::wire::{HANDLE_REST_TICKS, Handle};

use super::cell::{Arrival, CellState, Changes};
use super::entity::{Composition, put_patch};
use super::roster::Seat;
use super::sight::Bounds;
use crate::limits::REGION_SIDE_CELLS;
use crate::store::{Cell, CellRect, Point, Row, RowChange, RowId, Version};

pub(super) type CellId = u32;
pub(super) type RegionId = u32;

pub(super) struct Region {
    /// The last tick on which anything in it changed.
    pub changed_tick: u32,
    /// The cells that have had a member. It only grows while the region is loaded.
    pub cells: Vec<CellId>,
    key: Cell,
    /// A seat for each view that watches it.
    watchers: Vec<Seat>,
}

#[derive(Clone, Copy)]
struct Member {
    row: RowId,
    cell: CellId,
    at: usize,
}

/// One row of an entity that differs from the last tick.
struct Touch<'v> {
    anchor: Row<'v>,
    table: usize,
    /// The row and its changed leaves; `None` if it came or went.
    update: Option<(Row<'v>, std::ops::Range<usize>)>,
}

pub(super) struct Grid {
    pub composition: Composition,
    pub cell_size: f32,
    pub views: usize,
    far_period: u32,
    tick: u32,
    regions: Slab<Region>,
    region_ids: HashMap<Cell, RegionId>,
    unwatched: Vec<RegionId>,
    /// Each cell, and its region.
    cells: Slab<(CellState, RegionId)>,
    cell_ids: HashMap<Cell, CellId>,
    dirty: Vec<CellId>,
    with_changes: Vec<CellId>,
    /// The regions in which something has changed on this tick.
    stirred: Vec<RegionId>,
    /// Indexed by handle.
    members: Vec<Member>,
    handles: HashMap<RowId, Handle>,
    /// Handles that are out of use, oldest first, each with the tick on which it was dropped.
    resting: VecDeque<(u32, Handle)>,
}

fn region_of(cell: Cell) -> Cell {
    Cell {
        x: cell.x.div_euclid(REGION_SIDE_CELLS),
        y: cell.y.div_euclid(REGION_SIDE_CELLS),
        ..cell
    }
}

impl Grid {
    pub fn new(composition: Composition, cell_size: f32, far_period: u32, tick: u32) -> Self {
        let (regions, region_ids, unwatched, cells, cell_ids) = Default::default();
        let (dirty, with_changes, members, handles, resting) = Default::default();
        Self {
            composition,
            cell_size,
            views: 0,
            far_period,
            tick,
            regions,
            region_ids,
            unwatched,
            cells,
            cell_ids,
            dirty,
            with_changes,
            stirred: Vec::new(),
            members,
            handles,
            resting,
        }
    }

    #[inline]
    pub fn cell(&self, id: CellId) -> &CellState {
        &self.cells[id as usize].0
    }

    #[inline]
    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id as usize]
    }

    /// A member's row in the grid's table.
    pub fn anchor<'v>(&self, version: &'v Version, handle: Handle) -> Row<'v> {
        let table = version.at(self.composition.tables[0]);
        table.row(self.members[handle.0 as usize].row).expect("a member's row is live")
    }

    /// A put for each member of a cell.
    pub fn snapshot(&self, version: &Version, id: CellId) -> &[u8] {
        self.cell(id).snapshot.get_or_init(|| {
            let mut out = Vec::new();
            for &handle in &self.cell(id).handles {
                self.composition.put(version, handle, self.anchor(version, handle), &mut out);
            }
            out
        })
    }

    /// Starts watching the regions that a rectangle touches, loading those that are new.
    pub fn watch(&mut self, version: &Version, rect: CellRect, seat: Seat) -> Vec<RegionId> {
        let (min, max) = (region_of(rect.min), region_of(rect.max));
        let keys = (min.x..=max.x).flat_map(|x| (min.y..=max.y).map(move |y| Cell { x, y, ..min }));
        let ids: Vec<_> = keys
            .map(|key| {
                self.region_ids.get(&key).copied().unwrap_or_else(|| self.load(version, key))
            })
            .collect();
        ids.iter().for_each(|&id| self.regions[id as usize].watchers.push(seat));
        self.settle();
        ids
    }

    /// Stops watching a region. Its cells stay readable until the next tick.
    pub fn release(&mut self, id: RegionId, seat: Seat) {
        let watchers = &mut self.regions[id as usize].watchers;
        let at = watchers.iter().position(|&watcher| watcher == seat);
        watchers.swap_remove(at.expect("it was watching"));
        if watchers.is_empty() {
            self.unwatched.push(id);
        }
    }

    /// Who watches the regions that the last [`advance`](Self::advance) changed, with repeats.
    pub fn audience(&self) -> impl Iterator<Item = Seat> {
        self.stirred.iter().flat_map(|&id| &self.region(id).watchers).copied()
    }

    fn load(&mut self, version: &Version, key: Cell) -> RegionId {
        let region =
            Region { changed_tick: self.tick, cells: Vec::new(), key, watchers: Vec::new() };
        let id = self.regions.insert(region) as RegionId;
        self.region_ids.insert(key, id);
        let min = Cell { x: key.x * REGION_SIDE_CELLS, y: key.y * REGION_SIDE_CELLS, ..key };
        let max =
            Cell { x: min.x + (REGION_SIDE_CELLS - 1), y: min.y + (REGION_SIDE_CELLS - 1), ..key };
        let (table, mut rows) = (version.at(self.composition.tables[0]), Vec::new());
        table.visit_cells(CellRect { min, max }, |row| rows.push(row));
        rows.retain(|row| !self.handles.contains_key(&row.id));
        let steps = self.composition.steps(version, &rows);
        for (at, &row) in rows.iter().enumerate() {
            let point = table.point_of(row);
            let cell = self.cell_at(point).expect("the region is loaded");
            let handle = self.new_handle(row.id);
            self.join(handle, cell, point, steps.iter().map(|lane| lane[at]), self.tick);
        }
        id
    }

    /// Forgets the regions that nobody watches. Returns the rows of their members, some of which
    /// may lie just inside a region that stays.
    fn unload(&mut self) -> Vec<RowId> {
        let mut evicted = Vec::new();
        for id in std::mem::take(&mut self.unwatched) {
            if self.regions.get(id as usize).is_none_or(|region| !region.watchers.is_empty()) {
                continue;
            }
            let region = self.regions.remove(id as usize);
            self.region_ids.remove(&region.key);
            for cell in region.cells {
                let (cell, _) = self.cells.remove(cell as usize);
                self.cell_ids.remove(&cell.key);
                evicted.extend(cell.handles.into_iter().map(|handle| self.retire(handle)));
            }
        }
        evicted
    }

    /// Moves on to `new`, recording in each cell what its subscribers must be told.
    pub fn advance(&mut self, old: &Version, new: &Version, tick: u32) {
        self.tick = tick;
        self.stirred.clear();
        for id in self.with_changes.drain(..) {
            self.cells[id as usize].0.changes = None;
        }
        let table = new.at(self.composition.tables[0]);
        let evicted = self.unload().into_iter().filter_map(|id| table.row(id));
        let mut touches: Vec<_> =
            evicted.map(|anchor| Touch { anchor, table: 0, update: None }).collect();
        let (mut removed, mut leaves) = (Vec::new(), Vec::new());
        for (at, &id) in self.composition.tables.iter().enumerate() {
            old.at(id).diff(new.at(id), |change| {
                let (row, update) = match change {
                    RowChange::Removed(row) if at == 0 => return removed.push(row.id),
                    RowChange::Removed(row) | RowChange::Inserted(row) => (row, None),
                    RowChange::Updated { new, leaves: changed } => {
                        leaves.extend_from_slice(changed);
                        (new, Some((new, leaves.len() - changed.len()..leaves.len())))
                    }
                };
                let anchor = self.composition.related(new, row, at, 0);
                touches.extend(anchor.map(|anchor| Touch { anchor, table: at, update }));
            });
        }
        for row in removed {
            if let Some(&handle) = self.handles.get(&row) {
                self.depart(handle, None);
            }
        }
        touches.sort_by_key(|touch| touch.anchor.id);
        let entities = || touches.chunk_by(|a, b| a.anchor.id == b.anchor.id);
        let anchors: Vec<_> = entities().map(|touches| touches[0].anchor).collect();
        let steps = self.composition.steps(new, &anchors);
        for (at, touches) in entities().enumerate() {
            self.place(new, touches, &leaves, steps.iter().map(|lane| lane[at]));
        }
        self.settle();
    }

    /// Brings one changed entity up to date.
    fn place(
        &mut self,
        version: &Version,
        touches: &[Touch<'_>],
        leaves: &[usize],
        steps: impl Iterator<Item = i32> + Clone,
    ) {
        let (anchor, tick) = (touches[0].anchor, self.tick);
        let point = version.at(self.composition.tables[0]).point_of(anchor);
        let Some(&handle) = self.handles.get(&anchor.id) else {
            if let Some(cell) = self.cell_at(point) {
                let handle = self.new_handle(anchor.id);
                self.join(handle, cell, point, steps, tick);
                self.record_arrival(version, handle, None, (&[], false));
            }
            return;
        };
        let Member { cell: from, at, .. } = self.members[handle.0 as usize];
        let from_key = self.cell(from).key;
        let stays = from_key.space == point.space
            && Bounds::of_cell(from_key, self.cell_size).contains(point);
        let Some(to) = (if stays { Some(from) } else { self.cell_at(point) }) else {
            return self.depart(handle, None);
        };
        let (patch, is_put) = self.exact_changes(version, handle, touches, leaves);
        let exact_tick = if patch.is_empty() { self.cell(from).exact_ticks[at] } else { tick };
        if to == from {
            let cell = self.touch(to);
            cell.update(at, point, steps, tick, false);
            cell.exact_ticks[at] = exact_tick;
            if !patch.is_empty() {
                let changes = self.changes(to);
                changes.patches.extend_from_slice(&patch);
                changes.patches_have_put |= is_put;
            }
        } else {
            self.depart(handle, Some(self.cell(to).key));
            let at = self.join(handle, to, point, steps.clone(), exact_tick);
            // Whatever its old cell still owed a subscriber, the new one now owes.
            let (from_phase, far_period) = (self.cell(from).phase, self.far_period);
            let cell = self.touch(to);
            cell.update(at, point, steps, tick, true);
            cell.hurry_if_late(from_phase, far_period, tick);
            self.record_arrival(version, handle, Some(from_key), (&patch, is_put));
        }
    }

    /// The notices for a subscriber that has the entity, and whether they replace it whole.
    fn exact_changes(
        &self,
        version: &Version,
        handle: Handle,
        touches: &[Touch<'_>],
        leaves: &[usize],
    ) -> (Vec<u8>, bool) {
        let (mut out, mut scratch) = (Vec::new(), Vec::new());
        for touch in touches {
            let Some((row, changed)) = touch.update.clone() else {
                out.clear();
                self.composition.put(version, handle, touch.anchor, &mut out);
                return (out, true);
            };
            let layout = &version.at(self.composition.tables[touch.table]).shape.layout;
            let exact = leaves[changed]
                .iter()
                .copied()
                .filter(|&leaf| layout.leaves[leaf].latest.is_none());
            put_patch(&mut out, (handle, touch.table), row, exact, &mut scratch);
        }
        (out, false)
    }

    fn record_arrival(
        &mut self,
        version: &Version,
        handle: Handle,
        from: Option<Cell>,
        (patch, patch_is_put): (&[u8], bool),
    ) {
        let cell = self.members[handle.0 as usize].cell;
        let mut bytes = std::mem::take(&mut self.changes(cell).bytes);
        let start = bytes.len();
        self.composition.put(version, handle, self.anchor(version, handle), &mut bytes);
        let put = start..bytes.len();
        bytes.extend_from_slice(patch);
        let changes = self.changes(cell);
        changes.arrivals.push(Arrival { from, patch: put.end..bytes.len(), put, patch_is_put });
        changes.bytes = bytes;
    }

    /// The cell that holds a point, if its region is loaded.
    fn cell_at(&mut self, point: Point) -> Option<CellId> {
        let key = point.cell(self.cell_size);
        if let Some(&id) = self.cell_ids.get(&key) {
            return Some(id);
        }
        let region = *self.region_ids.get(&region_of(key))?;
        let id = self.cells.insert((CellState::new(key, self.composition.lanes.len()), region))
            as CellId;
        self.cell_ids.insert(key, id);
        self.regions[region as usize].cells.push(id);
        Some(id)
    }

    fn new_handle(&mut self, row: RowId) -> Handle {
        let rested = self.resting.pop_front_if(|(since, _)| self.tick - *since > HANDLE_REST_TICKS);
        let handle = rested.map_or(Handle(self.members.len() as u32), |(_, handle)| handle);
        let member = Member { row, cell: 0, at: 0 };
        match self.members.get_mut(handle.0 as usize) {
            Some(reused) => *reused = member,
            None => self.members.push(member),
        }
        self.handles.insert(row, handle);
        handle
    }

    fn retire(&mut self, handle: Handle) -> RowId {
        let row = self.members[handle.0 as usize].row;
        self.handles.remove(&row);
        self.resting.push_back((self.tick, handle));
        row
    }

    fn join(
        &mut self,
        handle: Handle,
        cell: CellId,
        point: Point,
        steps: impl Iterator<Item = i32>,
        exact_tick: u32,
    ) -> usize {
        let at = self.touch(cell).push(handle, point, steps, exact_tick);
        let member = &mut self.members[handle.0 as usize];
        (member.cell, member.at) = (cell, at);
        at
    }

    fn depart(&mut self, handle: Handle, to: Option<Cell>) {
        let Member { cell: id, at, .. } = self.members[handle.0 as usize];
        let cell = self.touch(id);
        cell.swap_remove(at);
        if let Some(&moved) = cell.handles.get(at) {
            self.members[moved.0 as usize].at = at;
        }
        self.changes(id).departures.push((handle, to));
        if to.is_none() {
            self.retire(handle);
        }
    }

    fn touch(&mut self, id: CellId) -> &mut CellState {
        let (cell, region) = &mut self.cells[id as usize];
        if !std::mem::replace(&mut cell.is_dirty, true) {
            self.dirty.push(id);
            let changed_tick = &mut self.regions[*region as usize].changed_tick;
            if std::mem::replace(changed_tick, self.tick) != self.tick {
                self.stirred.push(*region);
            }
        }
        cell
    }

    fn changes(&mut self, id: CellId) -> &mut Changes {
        self.cells[id as usize].0.changes.get_or_insert_with(|| {
            self.with_changes.push(id);
            Box::default()
        })
    }

    fn settle(&mut self) {
        self.dirty.drain(..).for_each(|id| self.cells[id as usize].0.settle());
    }
}
