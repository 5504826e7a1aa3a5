//! One call's view of the world: writes go in place, and a journal can take them back.
//!
//! Every change passes through `put_row`, `remove_row`, `set_*` or `sweep_table`, which keep
//! the undo journal, the effects and the write set in step with the store.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use foldhash::HashMap;
use worldkeep_module::host::{Invocation, Level, Module, SweepColumn, SweepKernel};
use worldkeep_schema::{Reader, ReducerId, TableId};

use super::batch::NO_REDUCER;
use super::effects::{self, Effect};
use super::tracking::{Tracking, set_and_note};
use super::{Cause, Events, LogLine, Room};
use crate::limits::{
    ERROR_BYTES_MAX, JOURNAL_COST_FACTOR, LOG_LINE_BYTES_MAX, LOG_LINES_PER_CALL_MAX,
    SCRATCH_BYTES_KEPT, TXN_BYTES_MAX,
};
use crate::store::{Parts, RowId, Table, Version, append_value};

enum Undo {
    Inserted(RowId),
    Removed(RowId, Range<usize>),
    Set(RowId, usize, Range<usize>),
    Counter(usize, u64),
    Swept(Box<Table>),
}

/// What calls have done so far. The undo part covers only the call that is running.
#[derive(Default)]
pub(super) struct Journal {
    pub effects: Vec<u8>,
    pub events: Events,
    pub logs: Vec<LogLine>,
    /// When each of the running call's timing spans began.
    pub spans: Vec<Instant>,
    /// During a publish, the world before it.
    pub previous: Option<Version>,
    /// What is left for the calls to come.
    pub room: Room,
    /// Calls that have failed for want of it.
    pub out_of_room: u64,
    /// Whether a table has been written whose effects are not recorded.
    pub has_unlogged_changes: bool,
    undo: Vec<(TableId, Undo)>,
    old_values: Vec<u8>,
}

pub(super) struct Transaction<'a> {
    pub version: &'a mut Version,
    pub journal: &'a mut Journal,
    pub tracking: Tracking<'a>,
    /// Tables from this id on are the engine's, and out of the module's reach.
    pub visible_tables: usize,
    pub room: Room,
    /// What it has added to the tables, less what it has removed.
    pub grown_bytes: isize,
    /// The most that one of its sweeps may take.
    pub sweep_bytes: usize,
    reducer: ReducerId,
    logs_start: usize,
    effects_start: usize,
    events_start: usize,
    /// Set while the store is half changed. A panic then is the engine's, and cannot be undone.
    editing: bool,
}

impl<'a> Transaction<'a> {
    #[inline]
    pub fn begin(
        version: &'a mut Version,
        journal: &'a mut Journal,
        tracking: Tracking<'a>,
    ) -> Self {
        journal.undo.clear();
        journal.old_values.clear();
        let (effects_start, events_start) = (journal.effects.len(), journal.events.0.len());
        journal.spans.clear();
        let (visible_tables, logs_start) = (version.schema().tables.len(), journal.logs.len());
        Self {
            room: journal.room,
            grown_bytes: 0,
            sweep_bytes: 0,
            version,
            journal,
            tracking,
            visible_tables,
            reducer: NO_REDUCER,
            logs_start,
            effects_start,
            events_start,
            editing: false,
        }
    }

    /// Runs a call. If its reducer fails or panics, all that the reducer did is undone.
    #[inline]
    pub fn run(
        &mut self,
        module: &dyn Module,
        cause: Cause,
        call: &Invocation<'_>,
    ) -> Result<(), Box<str>> {
        let (mut undo_kept, call_start) = (0, self.effects_start);
        if !cause.is_request() {
            // A hook cannot be tried again, and the server bounds hooks by turning players away.
            if matches!(cause, Cause::Connect | Cause::Disconnect) {
                self.room = Room::default();
            }
            if !self.open_call(cause, call).map_err(|why| why.0)? || call.reducer == NO_REDUCER {
                return Ok(());
            }
            if cause != Cause::Connect {
                (undo_kept, self.effects_start) =
                    (self.journal.undo.len(), self.journal.effects.len());
            }
        }
        self.reducer = call.reducer;
        let ended = catch_unwind(AssertUnwindSafe(|| module.call(call, self)));
        let has_ended_well = matches!(ended, Ok(Ok(())));
        let why = match ended {
            Ok(Ok(())) if self.fits() => return Ok(()),
            Ok(Ok(())) => too_large(),
            Ok(Err(why)) => why,
            Err(panic) if self.editing => resume_unwind(panic),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                let why = format!("the reducer panicked: {}", text.unwrap_or("no message"));
                self.add_log(Level::Error, &why);
                why
            }
        };
        let lack = self.lack_of_room(has_ended_well);
        // A worker's effects also cover transient tables, so the call may yet fit on the committer.
        if (self.is_too_large() || lack.is_some())
            && let Tracking::Reads(log, _) = &mut self.tracking
        {
            log.needs_committer = true;
        }
        let Some(why) = lack else { return Err(self.abort(undo_kept, why)) };
        self.journal.out_of_room += 1;
        let Cause::Timer(timer) = cause else { return Err(self.abort(0, why)) };
        // One that has outgrown plenty of room would do so again each time.
        if self.held_bytes() > self.room.call_bytes
            && self.room.call_bytes <= self.room.growth_bytes
        {
            return Err(self.abort(undo_kept, why));
        }
        self.effects_start = call_start;
        let why = self.abort(0, why);
        self.room = Room::default();
        if !self.postpone(timer, call.time).map_err(|why| why.0)? {
            self.open_call(cause, call).map_err(|why| why.0)?;
        }
        Err(why)
    }

    /// Takes back all but the first `undo_kept` changes, and gives the error as it is to be told.
    pub fn abort(&mut self, undo_kept: usize, mut why: String) -> Box<str> {
        self.undo_store(undo_kept);
        self.grown_bytes = 0;
        self.journal.effects.truncate(self.effects_start);
        self.journal.events.0.truncate(self.events_start);
        why.truncate(why.floor_char_boundary(ERROR_BYTES_MAX));
        why.into()
    }

    /// The bytes that the call has written, overwritten, and noted for undoing.
    #[inline]
    fn journal_bytes(&self) -> [usize; 3] {
        let Journal { effects, events, undo, old_values, .. } = &*self.journal;
        let written = effects.len() - self.effects_start + events.0.len() - self.events_start;
        [written, old_values.len(), undo.len() * size_of::<Undo>()]
    }

    #[inline]
    pub fn is_past_limit(&self) -> bool {
        self.journal_bytes().iter().any(|&bytes| bytes > TXN_BYTES_MAX)
    }

    /// About the memory that the call takes while it runs.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        let journal = JOURNAL_COST_FACTOR * self.journal_bytes().iter().sum::<usize>();
        journal.max(self.sweep_bytes) + self.growth_bytes()
    }

    /// Once this holds, every further change is refused and the call fails.
    #[inline]
    pub fn is_too_large(&self) -> bool {
        self.is_past_limit() || self.held_bytes() > self.room.call_bytes
    }

    /// Whether the call may commit as it is.
    #[inline]
    pub fn fits(&self) -> bool {
        !self.is_too_large() && self.growth_bytes() <= self.room.growth_bytes
    }

    pub fn add_log(&mut self, level: Level, text: &str) {
        let logs = &mut self.journal.logs;
        if logs.len() - self.logs_start
            < LOG_LINES_PER_CALL_MAX + usize::from(level == Level::Error)
        {
            let reducer = self.version.schema().reducers[self.reducer.index()].name.clone();
            let text = text[..text.floor_char_boundary(LOG_LINE_BYTES_MAX)].into();
            logs.push(LogLine { level, reducer, text });
        }
    }

    /// Takes back every change to the store but the first `kept`, leaving the effects.
    pub fn undo_store(&mut self, kept: usize) {
        let Journal { undo, old_values, .. } = &mut *self.journal;
        for (id, step) in undo.drain(kept..).rev() {
            let table = self.version.at_mut(id);
            match step {
                Undo::Inserted(row) => table.remove(row),
                Undo::Removed(row, old) => {
                    let parts: Parts<'_> = table.shape.values(&old_values[old]).collect();
                    table.insert(row, &parts);
                }
                Undo::Set(row, leaf, old) => table.set(row, &[(leaf, &old_values[old])]),
                Undo::Counter(at, old) => table.counters[at] = old,
                Undo::Swept(old) => *table = *old,
            }
        }
    }

    /// Applies the effects of a speculative run whose reads still hold.
    pub fn apply(&mut self, effects: &[u8]) {
        let mut reader = Reader::new(effects);
        let mut moved: HashMap<(TableId, RowId), RowId> = HashMap::default();
        while let Some((table, effect)) =
            effects::read(&mut reader, self.version).expect("a worker wrote these effects")
        {
            let here = |id| moved.get(&(table, id)).copied().unwrap_or(id);
            match effect {
                Effect::Insert(id, row) => {
                    let parts: Parts<'_> = self.version.at(table).shape.values(row).collect();
                    _ = moved.insert((table, id), self.put_row(table, &parts))
                }
                Effect::Remove(id) => self.remove_row(table, here(id)),
                Effect::Set(id, settings) => {
                    let changes = settings.changes(&self.version.at(table).shape);
                    self.set_leaves(table, here(id), &changes)
                }
                Effect::Page { .. } => unreachable!("workers do not sweep"),
            }
        }
    }

    pub fn put_row(&mut self, id: TableId, parts: &[&[u8]]) -> RowId {
        self.editing = true;
        let table = self.version.at_mut(id);
        let row = table.slot_for(parts);
        self.journal.save_counters(id, table);
        self.journal.undo.push((id, Undo::Inserted(row)));
        table.insert(row, parts);
        self.grown_bytes += table.row_cost(parts.iter().map(|part| part.len()).sum());
        if self.tracking.records_effects_of(table) {
            effects::put_insert(&mut self.journal.effects, id, row, parts);
        } else {
            self.journal.has_unlogged_changes = true;
        }
        match &mut self.tracking {
            Tracking::None => {}
            Tracking::Reads(log, _) => _ = log.own_rows.insert((id, row)),
            Tracking::Writes(writes, _) => {
                table.shape.counted.iter().for_each(|&at| writes.note_number(id, at, parts[at]));
            }
            Tracking::Rerun(script) => script.note_insert(id),
        }
        self.tracking.note_whole_row(id, table, row);
        self.editing = false;
        row
    }

    pub fn remove_row(&mut self, id: TableId, row: RowId) {
        self.editing = true;
        let table = self.version.at_mut(id);
        let Journal { effects, undo, old_values, .. } = &mut *self.journal;
        let start = old_values.len();
        table.row(row).expect("a removed row is live").encode(old_values);
        self.grown_bytes -= table.row_cost(old_values.len() - start);
        undo.push((id, Undo::Removed(row, start..old_values.len())));
        if self.tracking.records_effects_of(table) {
            effects::put_remove(effects, id, row);
        } else {
            self.journal.has_unlogged_changes = true;
        }
        self.tracking.note_whole_row(id, table, row);
        table.remove(row);
        self.editing = false;
    }

    #[inline]
    pub fn set_leaves(&mut self, id: TableId, row: RowId, changes: &[(usize, &[u8])]) {
        self.editing = true;
        let table = self.version.at_mut(id);
        self.journal.save_counters(id, table);
        let Journal { effects, undo, old_values, .. } = &mut *self.journal;
        let old = table.row(row).expect("an updated row is live");
        for &(leaf, new) in changes {
            let (start, old) = (old_values.len(), old.leaf(leaf));
            append_value(old_values, old);
            self.grown_bytes += table.value_gain(leaf, old, new);
            undo.push((id, Undo::Set(row, leaf, start..old_values.len())));
        }
        if self.tracking.records_effects_of(table) {
            effects::put_set(effects, id, row, changes);
        } else {
            self.journal.has_unlogged_changes = true;
        }
        match &mut self.tracking {
            Tracking::Writes(writes, _) => set_and_note(writes, id, table, row, changes),
            _ => table.set(row, changes),
        }
        self.editing = false;
    }

    /// What `set_leaves` does for one [free leaf](crate::store::Shape::free_leaf), with no tracking.
    #[inline]
    pub fn set_free_leaf(&mut self, id: TableId, row: RowId, leaf: usize, value: &[u8]) {
        let table = self.version.at_mut(id);
        let Journal { effects, undo, old_values, has_unlogged_changes, .. } = &mut *self.journal;
        if self.tracking.records_effects_of(table) {
            effects::put_set(effects, id, row, &[(leaf, value)]);
        } else {
            *has_unlogged_changes = true;
        }
        let start = old_values.len();
        table.replace_free(row, leaf, value, old_values);
        undo.push((id, Undo::Set(row, leaf, start..old_values.len())));
    }

    pub fn sweep_table(&mut self, id: TableId, columns: &[SweepColumn], kernel: &SweepKernel<'_>) {
        let table = self.version.at_mut(id);
        let (before, is_logged) = (table.clone(), self.tracking.records_effects_of(table));
        // The kernel is the module's code. It may panic half way, and the reducer may catch that.
        let sweep = AssertUnwindSafe(|| table.sweep(&before, (columns, kernel), is_logged));
        let swept = match catch_unwind(sweep) {
            Ok(swept) => swept,
            Err(panic) => {
                *table = before;
                resume_unwind(panic);
            }
        };
        // Undoing a call's first sweep of a table restores all of it, so later ones keep no pages.
        let undo = &mut self.journal.undo;
        if !undo.iter().rev().any(|(table, step)| *table == id && matches!(step, Undo::Swept(_))) {
            undo.push((id, Undo::Swept(Box::new(before))));
        }
        if let Tracking::Writes(writes, _) = &mut self.tracking {
            writes.note_sweep(id);
        }
        if is_logged {
            effects::put_sweep(&mut self.journal.effects, id, table, &swept);
        } else {
            self.journal.has_unlogged_changes = true;
        }
    }
}

#[cold]
pub(super) fn too_large() -> String {
    format!("the call changes more than {} MiB; split it into several", TXN_BYTES_MAX >> 20)
}

impl Journal {
    #[inline]
    fn save_counters(&mut self, id: TableId, table: &Table) {
        for (at, &counter) in table.counters.iter().enumerate() {
            self.undo.push((id, Undo::Counter(at, counter)));
        }
    }

    /// The table, row and leaf of each value set among the last call's first `changes`.
    pub fn values_set(&self, changes: usize) -> impl Iterator<Item = (TableId, RowId, usize)> {
        self.undo.iter().take(changes).filter_map(|(table, step)| match step {
            Undo::Set(row, leaf, _) => Some((*table, *row, *leaf)),
            _ => None,
        })
    }

    /// Lets go of old pages, and of the memory that an unusually large call needed.
    pub fn trim(&mut self) {
        self.undo.clear();
        self.undo.shrink_to(SCRATCH_BYTES_KEPT / size_of::<Undo>());
        self.old_values.clear();
        self.old_values.shrink_to(SCRATCH_BYTES_KEPT);
    }
}
