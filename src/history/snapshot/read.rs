//! Reading a snapshot: map its files, then verify and copy each page that counts, in parallel.

use std::collections::BTreeMap;

use rayon::prelude::*;
use smallvec::SmallVec;
use worldkeep_schema::{Reader, TableId};

use super::catalog::{Catalog, Listed, Name};
use super::format::{ChunkRef, PageRef, Root};
use super::ledger::{Ledger, SavedChunk};
use crate::history::SnapshotFault;
use crate::limits::{PAGE_ROWS, ROWS_MAX, SWEEP_CHUNKS_PER_JOB_MIN};
use crate::log::{FileBytes, Mark};
use crate::store::{Chunk, Loose, Shape, Version};
use crate::txn::{Replayer, set_counters};

/// A snapshot in memory, ready for the log's tail.
pub(crate) struct Loaded {
    pub world: Replayer,
    pub mark: Mark,
    pub ledger: Ledger,
}

fn fault(listed: &Listed, why: impl Into<String>) -> SnapshotFault {
    SnapshotFault { file: listed.path.clone(), why: why.into() }
}

/// A file's root, if it is the file that its name says, and the one that comes after `parent`.
fn root_of<'a>(
    listed: &Listed,
    (position, bytes): (usize, &'a [u8]),
    parent: Option<u64>,
) -> Result<Root<'a>, SnapshotFault> {
    let root = Root::read(bytes, position).map_err(|why| fault(listed, why))?;
    let (sequence, txn) = (root.mark.sequence(), worldkeep_schema::TxnId(root.mark.last_txn()));
    let name = Name { sequence, txn, time: root.time, is_full: root.parent == 0 };
    if name != listed.name {
        return Err(fault(listed, format!("it was written as {}", name.file_name())));
    }
    if !name.is_full && parent != Some(root.parent) {
        return Err(fault(listed, "the snapshot that it builds on is missing or damaged"));
    }
    Ok(root)
}

impl Catalog<'_> {
    fn map(&self, listed: &Listed) -> Result<FileBytes, SnapshotFault> {
        self.disk
            .read(&listed.path)
            .map_err(|why| fault(listed, format!("it cannot be read: {why}")))
    }

    /// Checks every byte of each file, in order, and gives its mark. A delta that builds on a file
    /// at fault is at fault too.
    pub fn verify(&self, files: &[Listed]) -> Vec<Result<Mark, SnapshotFault>> {
        let mut parent = None;
        let check = |listed| {
            let (before, bytes) = (parent.take(), self.map(listed)?);
            let root = root_of(listed, (0, &bytes), before)?;
            root.verify_pages().map_err(|why| fault(listed, why))?;
            parent = Some(root.checksum);
            Ok(root.mark)
        };
        files.iter().map(check).collect()
    }

    /// Loads the snapshot at a position in the catalog.
    pub fn load(&self, at: usize) -> Result<Loaded, SnapshotFault> {
        let chain = self.chain(at);
        let files = chain.iter().map(|listed| self.map(listed)).collect::<Result<Vec<_>, _>>()?;
        let (mut tables, mut newest) =
            (Vec::<BTreeMap<u32, ChunkRef<'_>>>::new(), None::<Root<'_>>);
        for (position, (listed, bytes)) in chain.iter().zip(&files).enumerate() {
            let mut root = root_of(listed, (position, bytes), newest.map(|root| root.checksum))?;
            tables.resize_with(root.tables.len(), BTreeMap::new);
            for (table, changes) in tables.iter_mut().zip(std::mem::take(&mut root.tables)) {
                changes.into_iter().for_each(|(number, chunk)| overlay(table, number, chunk));
            }
            newest = Some(root);
        }
        let (root, last) = (newest.expect("a chain has a file"), &self.snapshots[at]);
        let version = empty_world(&root).map_err(|why| fault(last, why))?;
        if version.tables().count() != tables.len() {
            return Err(fault(last, "its tables are not those of its schema"));
        }
        let (mut loose, mut saved) = (Loose::new(version), Vec::new());
        for (id, table) in (0..).map(TableId).zip(&tables) {
            let shape = &*loose.frame.at(id).shape;
            let refs: Vec<_> = table.iter().collect();
            let each = refs.into_par_iter().with_min_len(SWEEP_CHUNKS_PER_JOB_MIN);
            let loaded =
                each.map(|(&number, chunk)| load_chunk(chain, shape, number as usize, chunk));
            let (chunks, stamps): (Vec<_>, Vec<_>) = loaded.collect::<Result<_, _>>()?;
            chunks
                .into_iter()
                .zip(&stamps)
                .for_each(|(chunk, s): (_, &SavedChunk)| loose.put(id, s.number, chunk));
            saved.push(stamps);
        }
        let ledger = Ledger { chain: chain.to_vec(), root_checksum: root.checksum, tables: saved };
        Ok(Loaded { world: Replayer::from_loose(loose), mark: root.mark, ledger })
    }
}

fn overlay<'a>(table: &mut BTreeMap<u32, ChunkRef<'a>>, number: u32, now: Option<ChunkRef<'a>>) {
    let Some(now) = now else { return drop(table.remove(&number)) };
    if let Some(old) = table.insert(number, now) {
        let pages = table.get_mut(&number).into_iter().flat_map(|now| &mut now.pages);
        pages.zip(old.pages).for_each(|(page, old)| *page = page.or(old));
    }
}

fn empty_world(root: &Root<'_>) -> Result<Version, String> {
    let schema = serde_json::from_slice(root.schema).map_err(|why| format!("its schema: {why}"))?;
    let mut version = Version::new(schema).map_err(|why| format!("its schema: {why}"))?;
    version.set_modules(root.modules.clone());
    (version.txn.0, version.time) = (root.mark.last_txn(), root.time);
    let mut reader = Reader::new(root.counters);
    while !reader.is_empty() {
        set_counters(&mut version, &mut reader).map_err(|why| format!("its counters: {why}"))?;
    }
    Ok(version)
}

fn load_chunk(
    chain: &[Listed],
    shape: &Shape,
    number: usize,
    saved: &ChunkRef<'_>,
) -> Result<(Chunk, SavedChunk), SnapshotFault> {
    let pages: SmallVec<[PageRef<'_>; 8]> = saved.pages.iter().flatten().copied().collect();
    for page in &pages {
        page.verify().map_err(|why| fault(&chain[page.file], why))?;
    }
    let chunk = Chunk::load(shape, saved.live, pages.iter().map(|page| page.bytes));
    let chunk = chunk.filter(|_| number <= 2 * (ROWS_MAX / PAGE_ROWS + 1)).ok_or_else(|| {
        let why = format!("chunk {number} does not fit table `{}`", shape.def.name);
        fault(&chain[chain.len() - 1], why)
    })?;
    let stamps = SavedChunk::of(number, &chunk);
    Ok((chunk, stamps))
}
