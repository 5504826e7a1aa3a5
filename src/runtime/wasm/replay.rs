//! Catching reducers that keep state outside tables.
//!
//! A call runs on its warm instance while a tape records each request and its answer. Then it runs
//! on a fresh instance, against the tape alone. Given the same answers, an honest reducer makes the
//! same requests and ends the same way. Only the first run touches the world.

use std::hash::{DefaultHasher, Hash, Hasher};

use worldkeep_module::host::{
    Host, HostError, Invocation, Level, Module, RowKey, Selection, SweepColumn, SweepKernel,
};
use worldkeep_schema::{ColumnId, Duration, IndexId, ReducerId, TableId, TimerId, Timestamp};

use super::failure::Failure;
use super::instance::Instance;
use super::module::WasmModule;
use crate::limits::WASM_TAPE_BYTES_MAX;

#[cold]
pub(super) fn call_and_compare(
    module: &WasmModule,
    call: &Invocation<'_>,
    host: &mut dyn Host,
) -> Result<Result<(), String>, Box<Failure>> {
    let mut tape = Tape { host: Some(host), ..Tape::default() };
    let run = |instance: &mut Instance, tape: &mut Tape<'_>| {
        Ok((instance.call(module, call, tape)?, instance.sweeps_hash()))
    };
    let warm = module.pool.with(&module.program, |instance| run(instance, &mut tape))?;
    if tape.bytes > WASM_TAPE_BYTES_MAX {
        return Ok(warm.0);
    }
    let Ok(mut fresh) = Instance::start(&module.program) else { return Ok(warm.0) };
    let mut tape = Tape { steps: tape.steps, ..Tape::default() };
    let difference = match (run(&mut fresh, &mut tape), tape.difference) {
        (_, Some(difference)) => difference,
        (Err(failure), None) if failure.timed_out => return Ok(warm.0),
        (Err(failure), None) => format!("it {}", failure.reason),
        (Ok(_), None) if tape.played < tape.steps.len() => "it did fewer operations".into(),
        (Ok((outcome, _)), None) if outcome != warm.0 => "it had another result".into(),
        (Ok((_, sweeps)), None) if sweeps != warm.1 => "it swept with another parameter".into(),
        (Ok(_), None) => return Ok(warm.0),
    };
    let name = &module.schema().reducers[call.reducer.index()].name;
    let warning = format!(
        "reducer `{name}` depends on state outside tables: run again on a fresh instance, \
         {difference}. Each worker has statics of its own, and loses them at any time, so keep \
         the state in a table. The order of a `HashMap` is such state too."
    );
    host.log(Level::Warn, &warning);
    Ok(warm.0)
}

struct Step {
    request: u64,
    result: Result<u64, HostError>,
    bytes: Vec<u8>,
}

/// Records while it has a host, and plays back without one. The log is no part of the comparison.
#[derive(Default)]
struct Tape<'a> {
    host: Option<&'a mut dyn Host>,
    steps: Vec<Step>,
    bytes: usize,
    played: usize,
    difference: Option<String>,
}

impl Tape<'_> {
    /// One operation, which gives a number and may append to `out`.
    fn step<N: Into<u64>>(
        &mut self,
        (name, request): (&str, impl Hash),
        out: &mut Vec<u8>,
        operation: impl FnOnce(&mut dyn Host, &mut Vec<u8>) -> Result<N, HostError>,
    ) -> Result<u64, HostError> {
        let mut hasher = DefaultHasher::new();
        (name, request).hash(&mut hasher);
        let (request, start) = (hasher.finish(), out.len());
        if let Some(host) = &mut self.host {
            let result = operation(&mut **host, out).map(Into::into);
            let refusal_len = result.as_ref().map_or_else(|why| why.0.len(), |_| 0);
            self.bytes += size_of::<Step>() + refusal_len + out.len() - start;
            if self.bytes <= WASM_TAPE_BYTES_MAX {
                self.steps.push(Step {
                    request,
                    result: result.clone(),
                    bytes: out[start..].into(),
                });
            }
            return result;
        }
        let step = self.steps.get(self.played).filter(|step| step.request == request);
        self.played += 1;
        let Some(step) = step else {
            let describe = || format!("its operation {} (`{name}`) differed", self.played);
            self.difference.get_or_insert_with(describe);
            return Err(HostError("the first run did not ask for this".into()));
        };
        out.extend_from_slice(&step.bytes);
        step.result.clone()
    }

    fn number<N: Into<u64>>(
        &mut self,
        request: (&str, impl Hash),
        operation: impl FnOnce(&mut dyn Host) -> Result<N, HostError>,
    ) -> Result<u64, HostError> {
        self.step(request, &mut Vec::new(), |host, _| operation(host))
    }
}

impl Host for Tape<'_> {
    fn get(
        &mut self,
        row: RowKey<'_>,
        column: Option<ColumnId>,
        out: &mut Vec<u8>,
    ) -> Result<bool, HostError> {
        let request = ("get", (row.table, row.index, row.key, column));
        Ok(self.step(request, out, |host, out| host.get(row, column, out))? != 0)
    }

    fn insert(&mut self, table: TableId, row: &mut [u8]) -> Result<(), HostError> {
        let mut filled = Vec::new();
        self.step(("insert", (table, &*row)), &mut filled, |host, filled| {
            filled.extend_from_slice(row);
            host.insert(table, filled).map(|()| true)
        })?;
        row.iter_mut().zip(filled).for_each(|(byte, filled)| *byte = filled);
        Ok(())
    }

    fn update(&mut self, table: TableId, index: IndexId, row: &[u8]) -> Result<bool, HostError> {
        let request = ("update", (table, index, row));
        Ok(self.number(request, |host| host.update(table, index, row))? != 0)
    }

    fn set(&mut self, row: RowKey<'_>, column: ColumnId, value: &[u8]) -> Result<bool, HostError> {
        let request = ("set", (row.table, row.index, row.key, column, value));
        Ok(self.number(request, |host| host.set(row, column, value))? != 0)
    }

    fn delete(&mut self, row: RowKey<'_>) -> Result<bool, HostError> {
        Ok(self.number(("delete", (row.table, row.index, row.key)), |host| host.delete(row))? != 0)
    }

    fn select(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let request = ("select", (table, format!("{selection:?}"), limit));
        Ok(self.step(request, out, |host, out| host.select(table, selection, limit, out))? as u32)
    }

    fn delete_where(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
    ) -> Result<u32, HostError> {
        let request = ("delete_where", (table, format!("{selection:?}"), limit));
        Ok(self.number(request, |host| host.delete_where(table, selection, limit))? as u32)
    }

    fn count(&mut self, table: TableId) -> Result<u32, HostError> {
        Ok(self.number(("count", table), |host| host.count(table))? as u32)
    }

    fn sweep(
        &mut self,
        table: TableId,
        columns: &[SweepColumn],
        kernel: &SweepKernel<'_>,
    ) -> Result<(), HostError> {
        let request = ("sweep", (table, format!("{columns:?}")));
        self.number(request, |host| host.sweep(table, columns, kernel).map(|()| true)).map(drop)
    }

    fn schedule(
        &mut self,
        reducer: ReducerId,
        args: &[u8],
        due: Timestamp,
        period: Option<Duration>,
    ) -> Result<TimerId, HostError> {
        let request = ("schedule", (reducer, args, due, period));
        self.number(request, |host| Ok(host.schedule(reducer, args, due, period)?.0)).map(TimerId)
    }

    fn cancel(&mut self, timer: TimerId) -> Result<bool, HostError> {
        Ok(self.number(("cancel", timer), |host| host.cancel(timer))? != 0)
    }

    fn read_previous(
        &mut self,
        table: &str,
        row_type: &str,
        cursor: &mut u32,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let mut next = *cursor;
        let request = ("read_previous", (table, row_type, next, limit));
        let both = self.step(request, out, |host, out| {
            let rows = host.read_previous(table, row_type, &mut next, limit, out)?;
            Ok((u64::from(next) << 32) | u64::from(rows))
        })?;
        *cursor = (both >> 32) as u32;
        Ok(both as u32)
    }

    fn log(&mut self, level: Level, text: &str) {
        if let Some(host) = &mut self.host {
            host.log(level, text);
        }
    }

    fn begin_span(&mut self) -> u32 {
        self.host.as_mut().map_or(0, |host| host.begin_span())
    }

    fn end_span(&mut self, span: u32, name: &str) {
        if let Some(host) = &mut self.host {
            host.end_span(span, name);
        }
    }
}
