//! A version taken apart, so that many threads can change its rows at once.
//!
//! Chunks are dealt out to lanes, and each lane is one thread's. No index is kept up meanwhile:
//! those that a change touches are built again, in bulk, when the version is put back together.

use rayon::prelude::*;
use smallvec::SmallVec;
use triomphe::Arc;
use worldkeep_schema::TableId;

use super::chunk::Chunk;
use super::shape::as_count;
use super::{Key, RowId, Shape, Table, Version};
use crate::limits::PAGE_ROWS;

/// Chunks in one run of a share. A row may have any slot, so one flat list could take 700 MB.
const RUN_CHUNKS: usize = 256;

pub(crate) struct Loose {
    /// The schema, the counters and the old indexes, but no rows.
    pub frame: Version,
    /// For each lane, its share of each table. The count of lanes is a power of two.
    pub lanes: Vec<Vec<Share>>,
}

/// The chunks of one table whose numbers fall to one lane. Each change says whether it fitted.
pub(crate) struct Share {
    shape: Arc<Shape>,
    lane_bits: u32,
    runs: Vec<Vec<Option<Chunk>>>,
    counters: SmallVec<[u64; 2]>,
    /// A bit for each index that is out of date.
    stale: u64,
}

impl Loose {
    /// Makes a lane for each thread of the current rayon pool.
    pub fn new(mut version: Version) -> Self {
        let lane_bits = rayon::current_num_threads().next_power_of_two().ilog2();
        let share = |(_, table): (_, &Table)| Share {
            shape: table.shape.clone(),
            lane_bits,
            runs: Vec::new(),
            counters: table.counters.clone(),
            stale: 0,
        };
        let mut lanes: Vec<Vec<_>> =
            (0..1 << lane_bits).map(|_| version.tables().map(share).collect()).collect();
        for id in 0..lanes[0].len() {
            let chunks = std::mem::take(&mut version.tables.get_mut(id).chunks);
            let owned: Vec<_> = chunks.iter().map(|(at, chunk)| (at, chunk.clone())).collect();
            for (at, chunk) in owned {
                *lanes[at % (1 << lane_bits)][id].place(at) = Some(chunk);
            }
        }
        Self { frame: version, lanes }
    }

    /// Adds a chunk that a snapshot held.
    pub fn put(&mut self, table: TableId, at: usize, chunk: Chunk) {
        let lane = at % self.lanes.len();
        let share = &mut self.lanes[lane][table.index()];
        (*share.place(at), share.stale) = (Some(chunk), u64::MAX);
    }

    pub fn finish(mut self) -> Version {
        let mut shares: Vec<Vec<Share>> = self.lanes[0].iter().map(|_| Vec::new()).collect();
        for lane in self.lanes {
            shares.iter_mut().zip(lane).for_each(|(table, share)| table.push(share));
        }
        let tables = self.frame.tables.items_mut().into_par_iter().zip(shares);
        tables.for_each(|(table, shares)| Arc::make_mut(table).gather(shares));
        self.frame
    }
}

impl Table {
    fn gather(&mut self, shares: Vec<Share>) {
        let (lanes, mut stale) = (shares.len(), 0);
        (self.len, self.full) = (0, Arc::default());
        for (lane, share) in shares.into_iter().enumerate() {
            stale |= share.stale;
            self.counters.iter_mut().zip(share.counters).for_each(|(a, b)| *a = b.max(*a));
            let runs = (lane..).step_by(lanes * RUN_CHUNKS).zip(share.runs);
            for (at, chunk) in runs.flat_map(|(first, run)| (first..).step_by(lanes).zip(run)) {
                let Some(chunk) = chunk else { continue };
                self.len += chunk.live.count() as u32;
                if chunk.live.count() == PAGE_ROWS {
                    self.flip_full(at);
                }
                self.chunks.get_or_insert(at, || chunk);
            }
        }
        self.each_index(stale).for_each(|index| self.reindex(index));
    }
}

impl Share {
    #[inline]
    fn place(&mut self, chunk: usize) -> &mut Option<Chunk> {
        let at = chunk >> self.lane_bits;
        self.runs.resize_with(self.runs.len().max(at / RUN_CHUNKS + 1), Vec::new);
        let run = &mut self.runs[at / RUN_CHUNKS];
        run.resize_with(run.len().max(at % RUN_CHUNKS + 1), || None);
        &mut run[at % RUN_CHUNKS]
    }

    #[inline]
    fn chunk(&mut self, chunk: usize) -> Option<&mut Chunk> {
        let at = chunk >> self.lane_bits;
        self.runs.get_mut(at / RUN_CHUNKS)?.get_mut(at % RUN_CHUNKS)?.as_mut()
    }

    #[inline]
    fn chunk_with(&mut self, id: RowId) -> Option<&mut Chunk> {
        self.chunk(id.chunk()).filter(|chunk| chunk.live.has(id.slot()))
    }

    #[inline]
    fn note(&mut self, leaf: usize, value: &[u8]) {
        self.stale |= self.shape.indexes_of_leaf[leaf];
        if let Some(at) = self.shape.counted.iter().position(|&counted| counted == leaf) {
            let number = as_count(&self.shape.layout.leaves[leaf].ty, value);
            self.counters[at] = self.counters[at].max(number.unwrap_or(0));
        }
    }

    #[inline]
    pub fn insert<'a>(&mut self, id: RowId, values: impl Iterator<Item = &'a [u8]>) -> bool {
        if self.chunk(id.chunk()).is_none() {
            *self.place(id.chunk()) = Some(Chunk::new(&self.shape));
        }
        let Some(chunk) = self.chunk(id.chunk()).filter(|chunk| !chunk.live.has(id.slot())) else {
            return false;
        };
        chunk.live.flip(id.slot());
        for (column, value) in chunk.columns.iter_mut().zip(values) {
            column.set(id.slot(), value);
        }
        self.stale = u64::MAX;
        for at in 0..self.counters.len() {
            let leaf = self.shape.counted[at];
            let column = &self.chunk(id.chunk()).expect("it has the row").columns[leaf];
            let value = Key::from_slice(column.get(id.slot()));
            self.note(leaf, &value);
        }
        true
    }

    pub fn remove(&mut self, id: RowId) -> bool {
        let Some(chunk) = self.chunk_with(id) else { return false };
        match chunk.live.count() {
            1 => *self.place(id.chunk()) = None,
            _ => chunk.clear(id.slot()),
        }
        self.stale = u64::MAX;
        true
    }

    #[inline]
    pub fn set<'a>(&mut self, id: RowId, changes: impl Iterator<Item = (usize, &'a [u8])>) -> bool {
        if self.chunk_with(id).is_none() {
            return false;
        }
        for (leaf, value) in changes {
            self.chunk(id.chunk()).expect("it has the row").columns[leaf].set(id.slot(), value);
            self.note(leaf, value);
        }
        true
    }

    pub fn write_page(&mut self, leaf: usize, at: usize, bytes: &[u8]) -> bool {
        let width = self.shape.layout.leaves.get(leaf).and_then(|leaf| leaf.ty.plain_width());
        let fits = |chunk: &&mut Chunk| width.is_some_and(|w| w * chunk.live.end() == bytes.len());
        let Some(chunk) = self.chunk(at).filter(fits) else { return false };
        chunk.columns[leaf].page.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
        self.stale |= self.shape.indexes_of_leaf[leaf];
        true
    }
}
