//! One cell's members, and the encodings that all its subscribers share.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;
use worldkeep_net::transport::UNRELIABLE_BYTES_MAX;
use worldkeep_net::wire::{BLOCK_ENTITIES_MAX, DatagramHead, Handle, put_block};

use super::sight::Bounds;
use crate::store::{Cell, Point};

/// Blocks are kept for the last 1, 2, 4 ... 32 ticks of changes, and for all of them.
const WINDOWS: usize = 7;

/// An entity that came into the cell on this tick. The ranges point into [`Changes::bytes`].
pub(super) struct Arrival {
    pub from: Option<Cell>,
    /// For subscribers that did not have the entity.
    pub put: Range<usize>,
    /// For subscribers that did: its exact changes, if any.
    pub patch: Range<usize>,
    /// Whether `patch` replaces the entity whole.
    pub patch_is_put: bool,
}

/// What happened to a cell's exact state on one tick.
#[derive(Default)]
pub(super) struct Changes {
    /// Notices about the members that stayed.
    pub patches: Vec<u8>,
    pub patches_have_put: bool,
    pub arrivals: Vec<Arrival>,
    /// Each entity that left, and for where.
    pub departures: Vec<(Handle, Option<Cell>)>,
    pub bytes: Vec<u8>,
}

/// Blocks that each fit a datagram.
pub(super) struct Blocks {
    pub bytes: Vec<u8>,
    ends: SmallVec<[u32; 4]>,
}

impl Blocks {
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&end| &self.bytes[std::mem::replace(&mut start, end as usize)..end as usize])
    }
}

/// Members are stored column by column, in no set order.
pub(super) struct CellState {
    /// The last tick on which a member's latest-class value changed.
    pub latest_tick: u32,
    /// A tick on which it is due to every subscriber, because an arrival has waited long enough.
    pub hurried_tick: u32,
    /// Spreads the ticks on which far cells are due. Neighbours differ by one, so that few arrivals
    /// miss a turn.
    pub phase: u32,
    /// Tight around the members.
    pub bounds: Bounds,
    /// Set only on a tick that has some.
    pub changes: Option<Box<Changes>>,
    pub key: Cell,
    pub handles: Vec<Handle>,
    pub xs: Vec<f32>,
    pub ys: Vec<f32>,
    /// For each member, the last tick on which its exact state changed.
    pub exact_ticks: Vec<u32>,
    latest_ticks: Vec<u32>,
    /// For each lane: the last tick on which it changed for any member, and each member's step.
    lanes: Vec<(u32, Vec<i32>)>,
    blocks: [OnceLock<Blocks>; WINDOWS],
    /// A put for each member.
    pub snapshot: OnceLock<Vec<u8>>,
    pub is_dirty: bool,
}

impl CellState {
    pub fn new(key: Cell, lanes: usize) -> Self {
        Self {
            latest_tick: 0,
            phase: key.x.wrapping_add(key.y) as u32,
            hurried_tick: 0,
            bounds: Bounds::EMPTY,
            changes: None,
            key,
            handles: Vec::new(),
            xs: Vec::new(),
            ys: Vec::new(),
            exact_ticks: Vec::new(),
            latest_ticks: Vec::new(),
            lanes: vec![(0, Vec::new()); lanes],
            blocks: Default::default(),
            snapshot: OnceLock::new(),
            is_dirty: false,
        }
    }

    /// Adds a member, and returns its position.
    pub fn push(
        &mut self,
        handle: Handle,
        point: Point,
        steps: impl Iterator<Item = i32>,
        exact_tick: u32,
    ) -> usize {
        self.handles.push(handle);
        self.xs.push(point.x);
        self.ys.push(point.y);
        self.exact_ticks.push(exact_tick);
        self.latest_ticks.push(0);
        self.lanes.iter_mut().zip(steps).for_each(|(lane, step)| lane.1.push(step));
        self.handles.len() - 1
    }

    /// Removes a member. The last one takes its position.
    pub fn swap_remove(&mut self, at: usize) {
        self.handles.swap_remove(at);
        self.xs.swap_remove(at);
        self.ys.swap_remove(at);
        self.exact_ticks.swap_remove(at);
        self.latest_ticks.swap_remove(at);
        self.lanes.iter_mut().for_each(|lane| _ = lane.1.swap_remove(at));
    }

    /// Sets a member's values. Those that differ, or all if `force`, become due to subscribers.
    pub fn update(
        &mut self,
        at: usize,
        point: Point,
        steps: impl Iterator<Item = i32>,
        tick: u32,
        force: bool,
    ) {
        (self.xs[at], self.ys[at]) = (point.x, point.y);
        for ((lane_tick, held), step) in self.lanes.iter_mut().zip(steps) {
            if std::mem::replace(&mut held[at], step) != step || force {
                (*lane_tick, self.latest_ticks[at], self.latest_tick) = (tick, tick, tick);
            }
        }
    }

    /// Makes the cell due now if an arrival from a cell of another phase would otherwise wait more
    /// than a tick beyond `period`.
    pub fn hurry_if_late(&mut self, from_phase: u32, period: u32, tick: u32) {
        let waited = tick.wrapping_add(from_phase).wrapping_sub(1) % period + 1;
        let still_to_wait = tick.wrapping_add(self.phase).wrapping_neg() % period;
        if waited + still_to_wait > period + 1 {
            self.hurried_tick = tick;
        }
    }

    /// Ends a round of changes.
    pub fn settle(&mut self) {
        let extent = |values: &[f32]| {
            values.iter().fold((f32::INFINITY, f32::NEG_INFINITY), |(low, high), &v| {
                (low.min(v), high.max(v))
            })
        };
        let (x, y) = (extent(&self.xs), extent(&self.ys));
        self.bounds = Bounds { min: [x.0, y.0], max: [x.1, y.1] };
        self.blocks = Default::default();
        self.snapshot.take();
        self.is_dirty = false;
    }

    /// Blocks that hold at least every value changed after `sent_tick`.
    #[inline]
    pub fn blocks_since(&self, sent_tick: u32) -> &Blocks {
        let window =
            (self.latest_tick - sent_tick - 1).checked_ilog2().map_or(0, |log| log as usize + 1);
        let since =
            if window < WINDOWS - 1 { self.latest_tick.saturating_sub(1 << window) } else { 0 };
        self.blocks[window.min(WINDOWS - 1)].get_or_init(|| self.encode_since(since))
    }

    fn encode_since(&self, since: u32) -> Blocks {
        let mut members = Vec::new();
        worldkeep_simd::filter_greater(&self.latest_ticks, since, &mut members);
        let lanes = || self.lanes.iter().enumerate().filter(|(_, lane)| lane.0 > since);
        let mask = lanes().fold(0, |mask, (at, _)| mask | 1 << at);
        // At worst a block takes 12 bytes, and each column 6 and then 4 for each entity.
        let columns = 1 + lanes().count();
        let room = UNRELIABLE_BYTES_MAX - DatagramHead::BYTES_MAX - 12 - 6 * columns;
        let mut blocks = Blocks { bytes: Vec::new(), ends: SmallVec::new() };
        let mut gathered = Vec::new();
        for members in members.chunks((room / (4 * columns)).min(BLOCK_ENTITIES_MAX)) {
            gathered.clear();
            gathered.extend(members.iter().map(|&at| self.handles[at as usize].0 as i32));
            for (_, (_, steps)) in lanes() {
                gathered.extend(members.iter().map(|&at| steps[at as usize]));
            }
            put_block(&mut blocks.bytes, mask, gathered.chunks(members.len()));
            blocks.ends.push(blocks.bytes.len() as u32);
        }
        blocks
    }
}
