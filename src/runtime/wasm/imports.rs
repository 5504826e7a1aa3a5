//! The functions that a module may import. Each checks its ranges and does one [`Host`] operation.
//!
//! A refusal by the host is an answer, which the module may handle. A range outside the memory, or
//! a number that the ABI has no meaning for, stops the instance.
#![allow(clippy::too_many_arguments, reason = "the ABI passes each range as two numbers")]

use wasmtime::{Engine, Error, Linker, Result};
use worldkeep_module::host::{Host, HostError, Level, RowKey, SweepColumn};
use worldkeep_schema::limits::{LEAVES_MAX, NAME_BYTES_MAX};
use worldkeep_schema::{ColumnId, Duration, IndexId, ReducerId, TableId, TimerId, Timestamp};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::failure::{Failure, violation};
use super::instance::State;
use super::interface::NAMESPACE;
use super::memory::{Memory, id};
use super::sweep::Sweep;
use crate::limits::{
    ERROR_BYTES_MAX, LOG_LINE_BYTES_MAX, WASM_KERNEL_PARAMETER_BYTES_MAX, WASM_SCHEMA_BYTES_MAX,
};

type Caller<'a> = wasmtime::Caller<'a, State>;

const REFUSED: i64 = -1;
const WHOLE_ROW: u32 = u32::MAX;

pub(super) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    macro_rules! define {
        ($($name:ident)*) => {
            $(linker.func_wrap(NAMESPACE, concat!("wk_", stringify!($name)), $name)?;)*
        };
    }
    define!(get insert update set delete select delete_where count sweep schedule cancel);
    define!(read_previous log begin_span end_span take reply panic);
    Ok(linker)
}

#[inline]
fn open<'a>(caller: &'a mut Caller<'_>) -> Result<(Memory<'a>, &'a mut State)> {
    let memory = caller.data().memory;
    let memory = memory.ok_or_else(|| violation("a start function may call no imports"))?;
    let (bytes, state) = memory.data_and_store_mut(caller);
    Ok((Memory(bytes), state))
}

#[inline]
fn row_key(table: u32, index: u32, key: &[u8]) -> Result<RowKey<'_>> {
    Ok(RowKey { table: TableId(id(table)?), index: IndexId(id(index)?), key })
}

fn at_most(what: &str, len: u32, most: usize) -> Result<()> {
    match len as usize <= most {
        true => Ok(()),
        false => Err(violation(format_args!("{len} {what}; the limit is {most}"))),
    }
}

impl State {
    #[inline]
    fn host(&mut self) -> Result<&mut dyn Host> {
        Ok(self.loan.get()?.0)
    }

    /// Runs an operation that answers with a number.
    #[inline]
    fn number<N: Into<i64>>(
        &mut self,
        operation: impl FnOnce(&mut dyn Host) -> Result<N, HostError>,
    ) -> Result<i64> {
        Ok(operation(self.host()?).map_or_else(|why| self.refuse(&why), Into::into))
    }

    /// Runs an operation that answers with rows, and keeps them.
    #[inline]
    fn rows(
        &mut self,
        operation: impl FnOnce(&mut dyn Host, &mut Vec<u8>) -> Result<u32, HostError>,
    ) -> Result<Result<u32, HostError>> {
        self.answer.clear();
        Ok(operation(self.loan.get()?.0, &mut self.answer))
    }

    /// Copies the kept rows to `out` if they fit, and gives their count and length as a status.
    #[inline]
    fn deliver(&mut self, rows: Result<u32, HostError>, out: &mut [u8]) -> Result<i64> {
        let (rows, len) = match rows {
            Ok(rows) => (rows, self.answer.len()),
            Err(why) => return Ok(self.refuse(&why)),
        };
        match out.get_mut(..len) {
            Some(out) => out.copy_from_slice(&self.answer),
            None if len > self.growth.bytes_max.min(u32::MAX as usize) => {
                return Err(self.growth.exceeded());
            }
            None => {}
        }
        Ok((i64::from(rows) << 32) | len as i64)
    }

    #[cold]
    fn refuse(&mut self, why: &HostError) -> i64 {
        self.answer.clear();
        self.answer.extend_from_slice(why.0.as_bytes());
        REFUSED
    }
}

fn get(
    mut caller: Caller<'_>,
    table: u32,
    index: u32,
    key: u32,
    key_len: u32,
    column: u32,
    out: u32,
    room: u32,
) -> Result<i64> {
    let (mut memory, state) = open(&mut caller)?;
    let row = row_key(table, index, memory.bytes(key, key_len)?)?;
    let column = if column == WHOLE_ROW { None } else { Some(ColumnId(id(column)?)) };
    let rows = state.rows(|host, answer| host.get(row, column, answer).map(u32::from))?;
    state.deliver(rows, memory.bytes_mut(out, room)?)
}

fn insert(mut caller: Caller<'_>, table: u32, row: u32, len: u32) -> Result<i64> {
    let (mut memory, state) = open(&mut caller)?;
    let (table, row) = (TableId(id(table)?), memory.bytes_mut(row, len)?);
    state.number(|host| host.insert(table, row).map(|()| 0))
}

fn update(mut caller: Caller<'_>, table: u32, index: u32, row: u32, len: u32) -> Result<i64> {
    let (memory, state) = open(&mut caller)?;
    let (table, index, row) = (TableId(id(table)?), IndexId(id(index)?), memory.bytes(row, len)?);
    state.number(|host| host.update(table, index, row))
}

fn set(
    mut caller: Caller<'_>,
    table: u32,
    index: u32,
    key: u32,
    key_len: u32,
    column: u32,
    value: u32,
    len: u32,
) -> Result<i64> {
    let (memory, state) = open(&mut caller)?;
    let row = row_key(table, index, memory.bytes(key, key_len)?)?;
    let (column, value) = (ColumnId(id(column)?), memory.bytes(value, len)?);
    state.number(|host| host.set(row, column, value))
}

fn delete(mut caller: Caller<'_>, table: u32, index: u32, key: u32, key_len: u32) -> Result<i64> {
    let (memory, state) = open(&mut caller)?;
    let row = row_key(table, index, memory.bytes(key, key_len)?)?;
    state.number(|host| host.delete(row))
}

fn select(
    mut caller: Caller<'_>,
    table: u32,
    selection: u32,
    limit: u32,
    out: u32,
    room: u32,
) -> Result<i64> {
    let (mut memory, state) = open(&mut caller)?;
    let (table, selection) = (TableId(id(table)?), memory.selection(selection)?);
    let limit = state.loan.get()?.1.useful_limit(table, limit);
    let rows = state.rows(|host, answer| host.select(table, selection, limit, answer))?;
    state.deliver(rows, memory.bytes_mut(out, room)?)
}

fn delete_where(mut caller: Caller<'_>, table: u32, selection: u32, limit: u32) -> Result<i64> {
    let (memory, state) = open(&mut caller)?;
    let (table, selection) = (TableId(id(table)?), memory.selection(selection)?);
    state.number(|host| host.delete_where(table, selection, limit))
}

fn count(mut caller: Caller<'_>, table: u32) -> Result<i64> {
    let table = TableId(id(table)?);
    caller.data_mut().number(|host| host.count(table))
}

fn sweep(
    mut caller: Caller<'_>,
    table: u32,
    columns: u32,
    count: u32,
    kernel: u32,
    parameter: u32,
    len: u32,
) -> Result<i64> {
    let (memory, state) = open(&mut caller)?;
    let (table, parameter) = (TableId(id(table)?), memory.bytes(parameter, len)?);
    at_most("bytes in a sweep's parameter", len, WASM_KERNEL_PARAMETER_BYTES_MAX)?;
    at_most("columns in a sweep", count, LEAVES_MAX)?;
    let columns: Vec<_> = (memory.bytes(columns, 4 * count)?.as_chunks().0.iter())
        .map(|&[low, high, a, b]| SweepColumn {
            leaf: u16::from_le_bytes([low, high]),
            write: [a, b] != [0, 0],
        })
        .collect();
    state.sweeps_hash = xxh3_64_with_seed(parameter, state.sweeps_hash ^ u64::from(kernel));
    let (host, module) = state.loan.get()?;
    let sweep = Sweep { module, kernel, parameter, deadline: state.deadline };
    let swept = sweep.run(host, table, &columns).map_err(Error::new)?;
    Ok(swept.map_or_else(|why| state.refuse(&why), |()| 0))
}

fn schedule(
    mut caller: Caller<'_>,
    reducer: u32,
    args: u32,
    len: u32,
    due: i64,
    repeats: u32,
    period: i64,
) -> Result<i64> {
    let (memory, state) = open(&mut caller)?;
    let (reducer, args) = (ReducerId(id(reducer)?), memory.bytes(args, len)?);
    let period = (repeats != 0).then_some(Duration(period));
    state.number(|host| Ok(host.schedule(reducer, args, Timestamp(due), period)?.0 as i64))
}

fn cancel(mut caller: Caller<'_>, timer: u64) -> Result<i64> {
    caller.data_mut().number(|host| host.cancel(TimerId(timer)))
}

fn read_previous(
    mut caller: Caller<'_>,
    table: u32,
    table_len: u32,
    row_type: u32,
    type_len: u32,
    cursor_at: u32,
    limit: u32,
    out: u32,
    room: u32,
) -> Result<i64> {
    let (mut memory, state) = open(&mut caller)?;
    let table = memory.text(table, table_len, NAME_BYTES_MAX + 1)?;
    let row_type = memory.text(row_type, type_len, WASM_SCHEMA_BYTES_MAX)?;
    let [mut cursor] = memory.words(cursor_at)?;
    let rows = state
        .rows(|host, answer| host.read_previous(&table, &row_type, &mut cursor, limit, answer))?;
    memory.bytes_mut(cursor_at, 4)?.copy_from_slice(&cursor.to_le_bytes());
    state.deliver(rows, memory.bytes_mut(out, room)?)
}

fn log(mut caller: Caller<'_>, level: u32, text: u32, len: u32) -> Result<()> {
    let (memory, state) = open(&mut caller)?;
    let levels = [Level::Debug, Level::Info, Level::Warn, Level::Error];
    let known = levels.get(level as usize);
    let level = *known.ok_or_else(|| violation(format_args!("{level} is no level of the log")))?;
    // Three more bytes finish any character that the limit would cut, for the host to drop whole.
    state.host()?.log(level, &memory.text(text, len, LOG_LINE_BYTES_MAX + 3)?);
    Ok(())
}

fn begin_span(mut caller: Caller<'_>) -> Result<u32> {
    Ok(caller.data_mut().host()?.begin_span())
}

fn end_span(mut caller: Caller<'_>, span: u32, name: u32, len: u32) -> Result<()> {
    let (memory, state) = open(&mut caller)?;
    state.host()?.end_span(span, &memory.text(name, len, LOG_LINE_BYTES_MAX)?);
    Ok(())
}

fn take(mut caller: Caller<'_>, out: u32, room: u32) -> Result<u32> {
    let (mut memory, State { answer, .. }) = open(&mut caller)?;
    let len = answer.len().min(room as usize);
    memory.bytes_mut(out, room)?[..len].copy_from_slice(&answer[..len]);
    Ok(answer.len() as u32)
}

fn reply(mut caller: Caller<'_>, text: u32, len: u32) -> Result<()> {
    let (memory, State { reply, .. }) = open(&mut caller)?;
    let text = memory.bytes(text, len)?;
    at_most("bytes in a reply", len, WASM_SCHEMA_BYTES_MAX)?;
    text.clone_into(reply);
    Ok(())
}

fn panic(mut caller: Caller<'_>, text: u32, len: u32, place: u32, place_len: u32) -> Result<()> {
    let (memory, _) = open(&mut caller)?;
    let reason = format!("panicked: {}", memory.text(text, len, ERROR_BYTES_MAX)?);
    let place = memory.text(place, place_len, ERROR_BYTES_MAX)?;
    let trace = if place.is_empty() { String::new() } else { format!("\n  at {place}") };
    Err(Error::new(Failure { reason, trace, timed_out: false }))
}
