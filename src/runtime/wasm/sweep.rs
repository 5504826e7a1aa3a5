//! Running a sweep's kernel on pooled instances: a page is copied in, and written columns back out.
//!
//! The instance that asked for the sweep is in the middle of its call, so it runs no kernels. All
//! pages share that call's deadline, and the first failure fails the call.

use std::sync::OnceLock;

use smallvec::SmallVec;
use worldkeep_module::host::{Host, HostError, SweepColumn, SweepSlice};
use worldkeep_schema::TableId;

use super::failure::Failure;
use super::instance::{ALIGNMENT, Deadline, Instance};
use super::module::WasmModule;

/// A page starts with one record for the parameter and one for each column, of three words each.
const RECORD_BYTES: usize = 12;

pub(super) struct Sweep<'a> {
    pub module: &'a WasmModule,
    pub kernel: u32,
    pub parameter: &'a [u8],
    pub deadline: Deadline,
}

impl Sweep<'_> {
    pub fn run(
        &self,
        host: &mut dyn Host,
        table: TableId,
        columns: &[SweepColumn],
    ) -> Result<Result<(), HostError>, Failure> {
        let (WasmModule { pool, program, .. }, failure) = (self.module, OnceLock::new());
        let swept = host.sweep(table, columns, &|slices| {
            if failure.get().is_none()
                && let Err(why) = pool.with(program, |instance| self.run_page(instance, slices))
            {
                _ = failure.set(why);
            }
        });
        failure.into_inner().map_or(Ok(swept), |why| Err(*why))
    }

    fn run_page(
        &self,
        instance: &mut Instance,
        slices: &mut [SweepSlice<'_>],
    ) -> Result<(), Box<Failure>> {
        let parameter_start = (RECORD_BYTES * (1 + slices.len())).next_multiple_of(ALIGNMENT);
        let mut end = parameter_start + self.parameter.len();
        let mut starts = SmallVec::<[usize; 16]>::new();
        for slice in &*slices {
            let start = end.next_multiple_of(ALIGNMENT);
            starts.push(start);
            end = start + contents(slice).0.len();
        }
        let fill = |at: u32, page: &mut [u8]| {
            let mut put = |record: usize, start: usize, bytes: &[u8], last: u32| {
                let words = [at + start as u32, bytes.len() as u32, last].map(u32::to_le_bytes);
                page[record * RECORD_BYTES..][..RECORD_BYTES].copy_from_slice(words.as_flattened());
                page[start..][..bytes.len()].copy_from_slice(bytes);
            };
            put(0, parameter_start, self.parameter, slices.len() as u32);
            for (record, (slice, &start)) in (1..).zip(slices.iter().zip(&starts)) {
                let (bytes, is_written) = contents(slice);
                put(record, start, bytes, is_written.into());
            }
        };
        let clock = &*self.module.program.clock;
        let page = instance.run_kernel((self.kernel, end), (self.deadline, clock), fill)?;
        for (slice, &start) in slices.iter_mut().zip(&starts) {
            if let SweepSlice::Write(bytes) = slice {
                bytes.copy_from_slice(&page[start..start + bytes.len()]);
            }
        }
        Ok(())
    }
}

fn contents<'a>(slice: &'a SweepSlice<'_>) -> (&'a [u8], bool) {
    match slice {
        SweepSlice::Read(bytes) => (bytes, false),
        SweepSlice::Write(bytes) => (bytes, true),
    }
}
