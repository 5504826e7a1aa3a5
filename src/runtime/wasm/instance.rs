//! One running copy of a module, and the ways into it.
//!
//! Each way in sets a deadline first. After a [`Failure`] the instance's memory may be half
//! changed, so the caller drops it.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::{InstancePre, Result, Store, TypedFunc};
use worldkeep_module::host::{Host, Invocation};

use super::WasmOptions;
use super::clock::{Allowance, Clock};
use super::failure::{Failure, stop, violation};
use super::interface::{CALL, DESCRIBE, KERNEL, MEMORY, RESERVE, START};
use super::loan::{Loan, lend};
use super::memory::{Growth, Memory};
use super::module::WasmModule;
use crate::limits::{ERROR_BYTES_MAX, SCRATCH_BYTES_KEPT, WASM_GROWTH_BYTES_KEPT, WASM_START_MS};

/// What the engine puts in an inbox starts at a multiple of this.
pub(super) const ALIGNMENT: usize = 64;
/// The first inbox, which holds most calls.
const INBOX_BYTES_MIN: usize = 4096;
/// The part of a call before its arguments.
const CALL_HEADER_BYTES: usize = 48;

/// All that it takes to make an instance.
pub(super) struct Program {
    pub code: InstancePre<State>,
    pub clock: Arc<Clock>,
    pub options: WasmOptions,
}

/// What an instance's imports work with.
pub(super) struct State {
    pub loan: Loan,
    /// Absent only while the module's WebAssembly start function runs.
    pub memory: Option<wasmtime::Memory>,
    pub growth: Growth,
    /// The rows or the refusal of the last operation that had one.
    pub answer: Vec<u8>,
    /// The schema, or why the reducer refuses its call.
    pub reply: Vec<u8>,
    pub deadline: Deadline,
    /// A hash of the kernels and parameters of this call's sweeps, which a `Host` does not see.
    pub sweeps_hash: u64,
}

/// The tick at which a call ends, together with its kernels.
#[derive(Clone, Copy, Default)]
pub(super) struct Deadline {
    tick: u64,
    time_allowed: Duration,
}

pub(super) struct Instance {
    store: Store<State>,
    exports: Exports,
    inbox_at: u32,
    inbox_len: usize,
    start_bytes: usize,
}

struct Exports {
    memory: wasmtime::Memory,
    describe: TypedFunc<(), ()>,
    reserve: TypedFunc<u32, u32>,
    call: TypedFunc<u32, u32>,
    kernel: Option<TypedFunc<(u32, u32), ()>>,
}

impl Program {
    fn start_allowance(&self) -> Allowance {
        Allowance::of(self.options.call_time.max(Duration::from_millis(WASM_START_MS)))
    }
}

impl Instance {
    #[cold]
    pub fn start(program: &Program) -> Result<Box<Self>, Box<Failure>> {
        let allowance = program.start_allowance();
        Self::instantiate(program, allowance).map_err(|why| Failure::of(&why, allowance.time))
    }

    fn instantiate(program: &Program, allowance: Allowance) -> Result<Box<Self>> {
        let state = State {
            loan: Loan::NONE,
            memory: None,
            growth: Growth { bytes: 0, bytes_max: program.options.memory_bytes_max },
            answer: Vec::new(),
            reply: Vec::new(),
            deadline: Deadline::default(),
            sweeps_hash: 0,
        };
        let mut store = Store::new(program.code.module().engine(), state);
        store.limiter(|state| &mut state.growth);
        store.set_epoch_deadline(allowance.ticks);
        let instance = program.code.instantiate(&mut store)?;
        let exports = Exports {
            memory: instance.get_memory(&mut store, MEMORY).expect("the exports were checked"),
            describe: instance.get_typed_func(&mut store, DESCRIBE)?,
            reserve: instance.get_typed_func(&mut store, RESERVE)?,
            call: instance.get_typed_func(&mut store, CALL)?,
            kernel: instance.get_typed_func(&mut store, KERNEL).ok(),
        };
        store.data_mut().memory = Some(exports.memory);
        instance.get_typed_func::<(), ()>(&mut store, START)?.call(&mut store, ())?;
        let mut this = Box::new(Self { store, exports, inbox_at: 0, inbox_len: 0, start_bytes: 0 });
        this.inbox(INBOX_BYTES_MIN)?.1.fill(0);
        this.start_bytes = this.store.data().growth.bytes;
        Ok(this)
    }

    /// The JSON of the schema.
    pub fn describe(&mut self, program: &Program) -> Result<Vec<u8>, Box<Failure>> {
        let allowance = program.start_allowance();
        self.store.set_epoch_deadline(allowance.ticks);
        let described = self.exports.describe.call(&mut self.store, ());
        described.map_err(|why| Failure::of(&why, allowance.time))?;
        Ok(std::mem::take(&mut self.store.data_mut().reply))
    }

    /// Runs a reducer. The inner error is the reducer's own refusal.
    #[inline]
    pub fn call(
        &mut self,
        module: &WasmModule,
        call: &Invocation<'_>,
        host: &mut dyn Host,
    ) -> Result<Result<(), String>, Box<Failure>> {
        let Allowance { time, ticks } = module.allowance(call.reducer);
        self.store.set_epoch_deadline(ticks);
        let state = self.store.data_mut();
        state.deadline = Deadline { tick: module.program.clock.now() + ticks, time_allowed: time };
        state.sweeps_hash = 0;
        let status = (self.write_call(call))
            .and_then(|at| lend(&mut self.store, (host, module), &self.exports.call, at))
            .map_err(|why| Failure::of(&why, time))?;
        let State { answer, reply, .. } = self.store.data_mut();
        let outcome = if status == 0 { Ok(()) } else { Err(refusal(reply)) };
        for buffer in [answer, reply] {
            buffer.clear();
            buffer.shrink_to(SCRATCH_BYTES_KEPT);
        }
        Ok(outcome)
    }

    #[inline]
    fn write_call(&mut self, call: &Invocation<'_>) -> Result<u32> {
        let (at, inbox) = self.inbox(CALL_HEADER_BYTES + call.args.len())?;
        let (header, args) = inbox.split_at_mut(CALL_HEADER_BYTES);
        header[..16].copy_from_slice(&call.sender.0);
        header[16..24].copy_from_slice(&call.connection.0.to_le_bytes());
        header[24..32].copy_from_slice(&call.time.0.to_le_bytes());
        header[32..40].copy_from_slice(&call.seed.to_le_bytes());
        header[40..44].copy_from_slice(&u32::from(call.reducer.0).to_le_bytes());
        header[44..].copy_from_slice(&(call.args.len() as u32).to_le_bytes());
        args.copy_from_slice(call.args);
        Ok(at)
    }

    /// Runs a kernel on the `len` bytes that `fill` writes, and returns them as it left them.
    pub fn run_kernel(
        &mut self,
        (kernel, len): (u32, usize),
        (deadline, clock): (Deadline, &Clock),
        fill: impl FnOnce(u32, &mut [u8]),
    ) -> Result<&[u8], Box<Failure>> {
        let failure = |why| Failure::of(&why, deadline.time_allowed);
        self.store.set_epoch_deadline(deadline.tick.saturating_sub(clock.now()));
        let (at, inbox) = self.inbox(len).map_err(failure)?;
        fill(at, inbox);
        let entry = self.exports.kernel.as_ref().expect("a module that sweeps exports a kernel");
        entry.call(&mut self.store, (kernel, at)).map_err(failure)?;
        Ok(self.inbox(len).map_err(failure)?.1)
    }

    /// Room for `len` bytes in the instance's memory, and their address.
    #[inline]
    fn inbox(&mut self, len: usize) -> Result<(u32, &mut [u8])> {
        if len > self.inbox_len {
            self.reserve(len)?;
        }
        // A memory never shrinks, so the range that `reserve` checked is still inside it.
        let memory = self.exports.memory.data_mut(&mut self.store);
        Ok((self.inbox_at, &mut memory[self.inbox_at as usize..][..len]))
    }

    #[cold]
    fn reserve(&mut self, len: usize) -> Result<()> {
        let padded = u32::try_from(len + ALIGNMENT);
        let padded = padded.map_err(|_| self.store.data().growth.exceeded())?;
        let at = self.exports.reserve.call(&mut self.store, padded)?;
        if at == 0 {
            return Err(stop(format_args!("has no room for {padded} bytes of input")));
        }
        Memory(self.exports.memory.data_mut(&mut self.store)).bytes(at, padded)?;
        let aligned = at.checked_next_multiple_of(ALIGNMENT as u32);
        self.inbox_at = aligned.ok_or_else(|| violation("its inbox is at the end of memory"))?;
        self.inbox_len = len;
        Ok(())
    }

    #[inline]
    pub fn is_bloated(&self) -> bool {
        self.store.data().growth.bytes > self.start_bytes + WASM_GROWTH_BYTES_KEPT
    }

    pub fn sweeps_hash(&self) -> u64 {
        self.store.data().sweeps_hash
    }
}

#[cold]
fn refusal(reply: &[u8]) -> String {
    String::from_utf8_lossy(&reply[..reply.len().min(ERROR_BYTES_MAX + 3)]).into_owned()
}
