//! Writing a snapshot. It has a name only once it is durable and every byte has been read back.

use std::path::Path;

use bytemuck::bytes_of;
use worldkeep_schema::TableKind;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Listed, Name};
use super::format::{self, HEAD, Root, Trailer};
use super::ledger::{Ledger, SavedChunk};
use crate::log::{Disk, DiskError, Draft, Mark};
use crate::store::{Table, Version};

/// Saves `version`, which is the world at `mark`: all of it, or what has changed since `before`.
/// Returns what is then saved, and the size of the new file.
pub(crate) fn write(
    disk: &dyn Disk,
    dir: &Path,
    (version, mark): (&Version, &Mark),
    before: Option<&Ledger>,
) -> Result<(Ledger, u64), DiskError> {
    assert_eq!(version.txn().0, mark.last_txn(), "a snapshot is of the world at its mark");
    let mut writer =
        Writer { draft: Draft::create(disk, dir)?, root: Vec::new(), page: Vec::new() };
    writer.draft.put(bytes_of(&HEAD))?;
    format::put_world(&mut writer.root, version, mark, before.map_or(0, |b| b.root_checksum));
    let put_table = |(at, (_, table))| {
        let saved = before.and_then(|before| before.tables.get(at));
        writer.put_table(table, saved.map_or(&[], Vec::as_slice))
    };
    let tables = version.tables().enumerate().map(put_table).collect::<Result<_, _>>()?;

    let Writer { mut draft, root, .. } = writer;
    let root_checksum = xxh3_64(&root);
    let trailer =
        Trailer { root_offset: draft.len(), root_bytes: root.len() as u64, root_checksum };
    draft.put(&root)?;
    draft.put(&vec![0; draft.padding_before(size_of::<Trailer>())])?;
    draft.put(bytes_of(&trailer))?;
    let (sequence, is_full, bytes) = (mark.sequence(), before.is_none(), draft.len());
    let name = Name { sequence, txn: version.txn(), time: version.time(), is_full };
    let path = draft.finish(&name.file_name(), |file| {
        Root::read(file, 0)
            .is_ok_and(|read| read.checksum == root_checksum && read.verify_pages().is_ok())
    })?;
    let mut chain = before.map_or(Vec::new(), |before| before.chain.clone());
    chain.push(Listed { name, path });
    Ok((Ledger { chain, root_checksum, tables }, bytes))
}

struct Writer<'a> {
    draft: Draft<'a>,
    root: Vec<u8>,
    page: Vec<u8>,
}

impl Writer<'_> {
    fn put_table(
        &mut self,
        table: &Table,
        saved: &[SavedChunk],
    ) -> Result<Vec<SavedChunk>, DiskError> {
        let (mut saved, mut chunks) = (saved.iter().peekable(), Vec::new());
        for (number, chunk) in table.chunks().take_while(|_| table.def().kind == TableKind::Durable)
        {
            while let Some(gone) = saved.next_if(|old| old.number < number) {
                format::put_gone(&mut self.root, gone.number);
            }
            let (old, now) =
                (saved.next_if(|old| old.number == number), SavedChunk::of(number, chunk));
            if old != Some(&now) {
                format::put_chunk(&mut self.root, number, now.live, now.stamps.len());
                for leaf in 0..now.stamps.len() {
                    if old.is_some_and(|old| old.has_page_of(&now, leaf)) {
                        format::put_page(&mut self.root, None);
                        continue;
                    }
                    self.page.clear();
                    chunk.save_page(leaf, &mut self.page);
                    format::put_page(&mut self.root, Some(&self.page));
                    self.draft.put(&self.page)?;
                }
            }
            chunks.push(now);
        }
        saved.for_each(|gone| format::put_gone(&mut self.root, gone.number));
        format::put_end(&mut self.root);
        Ok(chunks)
    }
}
