//! The engine as a [`Host`]: each operation is one imported function.
//!
//! Rows arrive straight in a vector's spare capacity. Only when that is too small, or when the
//! engine refuses, does it take a second crossing.
#![allow(unsafe_code, reason = "imported functions that write to this memory")]

use std::ops::Bound;

use worldkeep_schema::{ColumnId, Duration, IndexId, ReducerId, TableId, TimerId, Timestamp};

use super::DetachedKernel;
use crate::host::{Circle, Host, HostError, Level, RowKey, Selection, SweepColumn, SweepKernel};

/// The engine checks every range that it reads, so a function that only reads is safe.
mod raw {
    #[link(wasm_import_module = "worldkeep")]
    unsafe extern "C" {
        #[link_name = "wk_get"]
        pub fn get(
            table: u32,
            index: u32,
            key: *const u8,
            key_len: usize,
            column: u32,
            out: *mut u8,
            room: usize,
        ) -> i64;
        #[link_name = "wk_insert"]
        pub fn insert(table: u32, row: *mut u8, len: usize) -> i64;
        #[link_name = "wk_update"]
        pub safe fn update(table: u32, index: u32, row: *const u8, len: usize) -> i64;
        #[link_name = "wk_set"]
        pub safe fn set(
            table: u32,
            index: u32,
            key: *const u8,
            key_len: usize,
            column: u32,
            value: *const u8,
            len: usize,
        ) -> i64;
        #[link_name = "wk_delete"]
        pub safe fn delete(table: u32, index: u32, key: *const u8, key_len: usize) -> i64;
        #[link_name = "wk_select"]
        pub fn select(
            table: u32,
            selection: &[u32; 9],
            limit: u32,
            out: *mut u8,
            room: usize,
        ) -> i64;
        #[link_name = "wk_delete_where"]
        pub safe fn delete_where(table: u32, selection: &[u32; 9], limit: u32) -> i64;
        #[link_name = "wk_count"]
        pub safe fn count(table: u32) -> i64;
        #[link_name = "wk_sweep"]
        pub fn sweep(
            table: u32,
            columns: *const [u16; 2],
            count: usize,
            kernel: usize,
            parameter: *const u8,
            len: usize,
        ) -> i64;
        #[link_name = "wk_schedule"]
        pub safe fn schedule(
            reducer: u32,
            args: *const u8,
            len: usize,
            due: i64,
            repeats: u32,
            period: i64,
        ) -> i64;
        #[link_name = "wk_cancel"]
        pub safe fn cancel(timer: u64) -> i64;
        #[link_name = "wk_read_previous"]
        pub fn read_previous(
            table: *const u8,
            table_len: usize,
            row_type: *const u8,
            type_len: usize,
            cursor: &mut u32,
            limit: u32,
            out: *mut u8,
            room: usize,
        ) -> i64;
        #[link_name = "wk_log"]
        pub safe fn log(level: u32, text: *const u8, len: usize);
        #[link_name = "wk_begin_span"]
        pub safe fn begin_span() -> u32;
        #[link_name = "wk_end_span"]
        pub safe fn end_span(span: u32, name: *const u8, len: usize);
        #[link_name = "wk_take"]
        pub fn take(out: *mut u8, room: usize) -> usize;
        #[link_name = "wk_reply"]
        pub safe fn reply(text: *const u8, len: usize);
        #[link_name = "wk_panic"]
        pub safe fn panic(text: *const u8, len: usize, place: *const u8, place_len: usize);
    }
}

const WHOLE_ROW: u32 = u32::MAX;

pub(super) fn reply(text: &str) {
    raw::reply(text.as_ptr(), text.len());
}

pub(super) fn abort(text: &str, place: &str) {
    raw::panic(text.as_ptr(), text.len(), place.as_ptr(), place.len());
}

#[inline]
fn number(status: i64) -> Result<u64, HostError> {
    u64::try_from(status).map_err(|_| refusal())
}

#[cold]
fn refusal() -> HostError {
    let mut text = Vec::new();
    // SAFETY: with no room, nothing is written.
    let len = unsafe { raw::take(text.as_mut_ptr(), 0) };
    take(&mut text, len);
    HostError(String::from_utf8_lossy(&text).into())
}

/// Appends the answer that the engine has kept, of at most `len` bytes.
#[cold]
fn take(out: &mut Vec<u8>, len: usize) {
    let start = out.len();
    out.resize(start + len, 0);
    // SAFETY: the engine writes at most the `len` bytes that were just added.
    unsafe { raw::take(out[start..].as_mut_ptr(), len) };
}

/// Appends the rows that `operation` answers with, and returns how many they are.
///
/// # Safety
///
/// `operation` must hand the range to an import that answers with rows, and return its status.
#[inline]
unsafe fn rows(
    out: &mut Vec<u8>,
    operation: impl FnOnce(*mut u8, usize) -> i64,
) -> Result<u32, HostError> {
    let spare = out.spare_capacity_mut();
    let room = spare.len();
    let status = number(operation(spare.as_mut_ptr().cast(), room))?;
    let len = status as u32 as usize;
    if len <= room {
        // SAFETY: an answer that fits has been written to the start of the spare capacity.
        unsafe { out.set_len(out.len() + len) };
    } else {
        take(out, len);
    }
    Ok((status >> 32) as u32)
}

fn words(selection: Selection<'_>) -> [u32; 9] {
    let range = |kind, bytes: &[u8]| [kind, bytes.as_ptr() as u32, bytes.len() as u32];
    let bound = |bound| match bound {
        Bound::Unbounded => [0; 3],
        Bound::Included(key) => range(1, key),
        Bound::Excluded(key) => range(2, key),
    };
    let circle = |kind, Circle { space, x, y, radius }| {
        let [x, y, radius] = [x, y, radius].map(f32::to_bits);
        [[kind, space as u32, (space >> 32) as u32], [x, y, radius], [0; 3]]
    };
    bytemuck::cast(match selection {
        Selection::All => [[0; 3]; 3],
        Selection::Equal(row) => [range(1, row), [0; 3], [0; 3]],
        Selection::Range { index, lower, upper, descending } => {
            [[2, index.0.into(), descending.into()], bound(lower), bound(upper)]
        }
        Selection::Within(area) => circle(3, area),
        Selection::Nearest(area) => circle(4, area),
    })
}

/// The engine on the other side of the imports.
pub(super) struct Engine;

impl Host for Engine {
    fn get(
        &mut self,
        RowKey { table, index, key }: RowKey<'_>,
        column: Option<ColumnId>,
        out: &mut Vec<u8>,
    ) -> Result<bool, HostError> {
        let (table, index) = (table.0.into(), index.0.into());
        let column = column.map_or(WHOLE_ROW, |column| column.0.into());
        // SAFETY: `get` answers with rows, and writes only to the range it is given.
        let found = unsafe {
            rows(out, |at, room| raw::get(table, index, key.as_ptr(), key.len(), column, at, room))
        };
        Ok(found? != 0)
    }

    fn insert(&mut self, table: TableId, row: &mut [u8]) -> Result<(), HostError> {
        // SAFETY: `insert` writes only inside the row.
        number(unsafe { raw::insert(table.0.into(), row.as_mut_ptr(), row.len()) }).map(drop)
    }

    fn update(&mut self, table: TableId, index: IndexId, row: &[u8]) -> Result<bool, HostError> {
        Ok(number(raw::update(table.0.into(), index.0.into(), row.as_ptr(), row.len()))? != 0)
    }

    fn set(&mut self, row: RowKey<'_>, column: ColumnId, value: &[u8]) -> Result<bool, HostError> {
        let (table, index, column) = (row.table.0.into(), row.index.0.into(), column.0.into());
        let (key, key_len) = (row.key.as_ptr(), row.key.len());
        Ok(number(raw::set(table, index, key, key_len, column, value.as_ptr(), value.len()))? != 0)
    }

    fn delete(&mut self, RowKey { table, index, key }: RowKey<'_>) -> Result<bool, HostError> {
        Ok(number(raw::delete(table.0.into(), index.0.into(), key.as_ptr(), key.len()))? != 0)
    }

    fn select(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let selection = words(selection);
        // SAFETY: `select` answers with rows, and writes only to the range it is given.
        unsafe { rows(out, |at, room| raw::select(table.0.into(), &selection, limit, at, room)) }
    }

    fn delete_where(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
    ) -> Result<u32, HostError> {
        Ok(number(raw::delete_where(table.0.into(), &words(selection), limit))? as u32)
    }

    fn count(&mut self, table: TableId) -> Result<u32, HostError> {
        Ok(number(raw::count(table.0.into()))? as u32)
    }

    fn sweep(
        &mut self,
        _: TableId,
        _: &[SweepColumn],
        _: &SweepKernel<'_>,
    ) -> Result<(), HostError> {
        Err(HostError("a closure cannot leave its instance; sweep with `Table::sweep`".into()))
    }

    fn sweep_detached(
        &mut self,
        table: TableId,
        columns: &[SweepColumn],
        _: &SweepKernel<'_>,
        DetachedKernel { entry, parameter }: &DetachedKernel,
    ) -> Result<(), HostError> {
        let columns: Vec<_> = columns.iter().map(|it| [it.leaf, it.write.into()]).collect();
        let (table, start, len) = (table.0.into(), parameter.as_ptr(), parameter.len());
        // SAFETY: `worldkeep_kernel` gets the two parts of one `DetachedKernel`, as it requires.
        number(unsafe { raw::sweep(table, columns.as_ptr(), columns.len(), *entry, start, len) })
            .map(drop)
    }

    fn schedule(
        &mut self,
        reducer: ReducerId,
        args: &[u8],
        due: Timestamp,
        period: Option<Duration>,
    ) -> Result<TimerId, HostError> {
        let (repeats, period) = (period.is_some().into(), period.unwrap_or_default().0);
        number(raw::schedule(reducer.0.into(), args.as_ptr(), args.len(), due.0, repeats, period))
            .map(TimerId)
    }

    fn cancel(&mut self, timer: TimerId) -> Result<bool, HostError> {
        Ok(number(raw::cancel(timer.0))? != 0)
    }

    fn read_previous(
        &mut self,
        table: &str,
        row_type: &str,
        cursor: &mut u32,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let (name, name_len) = (table.as_ptr(), table.len());
        let (json, json_len) = (row_type.as_ptr(), row_type.len());
        // SAFETY: `read_previous` answers with rows, and writes only to the range and the cursor.
        unsafe {
            rows(out, |at, room| {
                raw::read_previous(name, name_len, json, json_len, cursor, limit, at, room)
            })
        }
    }

    fn log(&mut self, level: Level, text: &str) {
        raw::log(level as u32, text.as_ptr(), text.len());
    }

    fn begin_span(&mut self) -> u32 {
        raw::begin_span()
    }

    fn end_span(&mut self, span: u32, name: &str) {
        raw::end_span(span, name.as_ptr(), name.len());
    }
}
