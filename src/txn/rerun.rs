//! Running a logged call again, with the time, seed and auto-increment numbers that it had.
//!
//! Speculative runs that did not stand leave gaps in the numbers, and those that did may commit out
//! of order. So a call's nth insert into a table is given the numbers of its nth recorded one.

use std::collections::VecDeque;
use std::sync::Arc;

use worldkeep_module::host::Module;
use worldkeep_schema::{Data, DecodeError, Identity, Reader, TableId, TableKind, Timestamp};

use super::effects::{END, Effect};
use super::frame::COUNTERS_V1;
use super::tracking::Tracking;
use super::transaction::{Journal, Transaction};
use super::{Batch, Changes, Edit, Entry, Events, Executor, Publish, PublishError, Recorded};
use crate::store::{IndexRole, Table, Version};

/// What a call is to draw, and what it has read.
#[derive(Default)]
pub(super) struct Script {
    /// For a table and a counter, the number of each insert to come; 0 leaves it to the counter.
    numbers: Vec<((TableId, usize), VecDeque<u64>)>,
    tables_read: Vec<TableId>,
}

impl Script {
    #[cold]
    pub fn number(&self, table: TableId, counter: usize) -> Option<u64> {
        self.numbers.iter().find(|queue| queue.0 == (table, counter))?.1.front().copied()
    }

    #[cold]
    pub fn note_insert(&mut self, table: TableId) {
        self.numbers.iter_mut().filter(|q| q.0.0 == table).for_each(|q| _ = q.1.pop_front());
    }

    #[cold]
    pub fn note_read(&mut self, table: TableId) {
        if !self.tables_read.contains(&table) {
            self.tables_read.push(table);
        }
    }
}

/// A world in which logged calls run again.
pub(crate) struct Rerun {
    pub version: Version,
    module: Arc<dyn Module>,
    batch: Batch,
    journal: Journal,
    script: Script,
}

impl Rerun {
    /// `version` must have the module's schema.
    pub fn new(version: Version, module: Arc<dyn Module>) -> Self {
        let (batch, journal, script) = Default::default();
        Self { version, module, batch, journal, script }
    }

    /// `before` with a module published to it, and the payload that the log would take for that.
    pub fn publish(
        before: &Version,
        publish: &Publish,
        (time, seed): (Timestamp, u64),
    ) -> Result<(Self, Vec<u8>), PublishError> {
        let mut executor = Executor::unbound(before.clone());
        let (committed, _) = executor.publish(publish, time, seed)?;
        let mut rerun = Self::new(executor.version().clone(), publish.module.clone());
        rerun.journal.events = committed.events;
        Ok((rerun, committed.frame))
    }

    /// Has the next call draw the numbers in `recorded`. `place` finds a recorded table's leaf here.
    pub fn feed(
        &mut self,
        recorded: Changes<'_>,
        place: impl Fn(TableId, usize) -> Option<(TableId, usize)>,
    ) {
        let numbers = &mut self.script.numbers;
        numbers.clear();
        for (_, table, effect) in recorded.effects() {
            let Effect::Insert(_, row) = effect else { continue };
            let parts: Vec<_> = recorded.before.at(table).shape.values(row).collect();
            for &leaf in &recorded.before.at(table).shape.counted {
                let Some((id, own_leaf)) = place(table, leaf) else { continue };
                let own = self.version.at(id);
                let Some(at) = own.shape.counted.iter().position(|&l| l == own_leaf) else {
                    continue;
                };
                let number = unused(own, own_leaf, parts[leaf]).unwrap_or(0);
                match numbers.iter_mut().find(|queue| queue.0 == (id, at)) {
                    Some(queue) => queue.1.push_back(number),
                    None => numbers.push(((id, at), [number].into())),
                }
            }
        }
    }

    /// Runs `call`, whose reducer and arguments are this module's, in the place of `entry`.
    pub fn call(&mut self, entry: &Entry<'_>, call: Recorded<'_>) -> Result<(), Box<str>> {
        let Self { version, module, batch, journal, script } = self;
        (version.txn, version.time) = (entry.txn, entry.time);
        batch.clear();
        batch.seed = call.seed.wrapping_add(call.position as u64);
        batch.push_from(call.origin, call.reducer, call.args);
        journal.effects.clear();
        journal.logs.clear();
        script.tables_read.clear();
        // A timer that found no memory was put off, and its reducer left no trace.
        if let super::Cause::Timer(timer) = call.origin.cause {
            let mut txn = Transaction::begin(version, journal, Tracking::None);
            if txn.postpone(timer, entry.time).is_ok_and(|was_put_off| was_put_off)
                && entry.body.split_last() == Some((&END, &txn.journal.effects))
            {
                journal.effects.push(END);
                return Err(super::SHORT_OF_MEMORY.into());
            }
            txn.abort(0, String::new());
        }
        let mut txn = Transaction::begin(version, journal, Tracking::Rerun(script));
        let invocation = batch.invocation(0, entry.time);
        let outcome = txn.run(&**module, call.origin.cause, &invocation);
        if let (super::Cause::Receipted(number), Ok(())) = (call.origin.cause, &outcome) {
            txn.write_receipt(number, &invocation);
        }
        journal.effects.push(END);
        journal.trim();
        outcome
    }

    /// Applies all of an edit, or none, under the present transaction's number.
    pub fn edit(&mut self, edit: &Edit<'_>) -> Result<(), Box<str>> {
        let (mut executor, txn) = (Executor::unbound(self.version.clone()), self.version.txn);
        let outcomes = executor.edit(edit, Identity::SERVER, "", self.version.time).outcomes;
        self.version = executor.version().clone();
        self.version.txn = txn;
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    /// Whether the last call wrote the very bytes that `entry` holds.
    pub fn has_repeated(&self, entry: &Entry<'_>) -> bool {
        self.journal.effects == entry.body
    }

    /// What the last call changed in `before`.
    pub fn changes<'a>(&'a self, before: &'a Version) -> Changes<'a> {
        Changes::new(before, &self.journal.effects)
    }

    /// The tables that the last call read and that the log does not hold.
    pub fn unlogged_reads(&self) -> impl Iterator<Item = &str> {
        let defs = self.script.tables_read.iter().map(|&id| self.version.at(id).def());
        defs.filter(|def| def.kind != TableKind::Durable).map(|def| def.name.as_str())
    }

    /// The events emitted and not yet taken.
    pub fn events(&mut self) -> &mut Events {
        &mut self.journal.events
    }

    /// Takes the durable tables of `recorded`, which has the same schema.
    pub fn adopt(&mut self, recorded: &Version) {
        for (id, table) in recorded.tables().filter(|t| t.1.def().kind == TableKind::Durable) {
            *self.version.at_mut(id) = table.clone();
        }
    }
}

/// A recorded number, unless a row has it already, as one made by another module's migration may.
fn unused(table: &Table, leaf: usize, value: &[u8]) -> Option<u64> {
    let mut wide = [0; 16];
    wide[..value.len()].copy_from_slice(value);
    let key = &wide[..table.shape.layout.leaves[leaf].ty.plain_width()?];
    let is_taken = table.shape.indexes.iter().enumerate().any(|(at, index)| {
        index.role == IndexRole::Unique && index.leaves == [leaf] && table.find(at, key).is_some()
    });
    u128::from_le_bytes(wide).try_into().ok().filter(|_| !is_taken)
}

impl Entry<'_> {
    /// The seed of a publish's reducers. The log has it only if they changed a durable table.
    pub(crate) fn publish_seed(&self) -> u64 {
        let read = |reader: &mut Reader<'_>| -> Result<u64, DecodeError> {
            <(u8, bool, Timestamp, String)>::decode(reader)?;
            reader.bytes()?;
            if reader.rest().first() == Some(&COUNTERS_V1) {
                <(u8, Vec<(u16, u16, u64)>)>::decode(reader)?;
            }
            Ok(<(u8, Timestamp, u64)>::decode(reader)?.2)
        };
        read(&mut Reader::new(self.body)).unwrap_or(0)
    }
}
