//! A loaded WebAssembly file as a [`Module`]: its checked schema and its instances.

use worldkeep_module::host::{Host, Invocation, Level, Module};
use worldkeep_schema::{Access, Layout, ReducerDef, ReducerId, Schema, TableDef, TableId, Trigger};

use super::clock::Allowance;
use super::failure::Failure;
use super::instance::{Instance, Program};
use super::pool::Pool;
use super::{LoadError, replay};

pub(super) struct WasmModule {
    pub program: Program,
    pub pool: Pool,
    schema: Schema,
    /// For each reducer, its time.
    allowances: Vec<Allowance>,
    /// For each table, a number of rows that cannot fit in an instance's memory.
    rows_too_many: Vec<u32>,
}

impl WasmModule {
    pub fn start(program: Program, threads: usize) -> Result<Self, LoadError> {
        let failed = |when, why| LoadError::Start(format!("while {when}, the module {why}"));
        let mut first = Instance::start(&program).map_err(|why| failed("starting", why))?;
        let json = first.describe(&program).map_err(|why| failed("describing itself", why))?;
        if json.starts_with(br#"{"client_build":true"#) {
            return Err(LoadError::ClientBuild);
        }
        let invalid = |why: String| LoadError::Schema(format!("{why:.1024}"));
        let schema: Schema =
            serde_json::from_slice(&json).map_err(|why| invalid(why.to_string()))?;
        schema.check().map_err(|why| invalid(why.to_string()))?;

        let options = &program.options;
        let allowance = |def: &ReducerDef| {
            let is_long = matches!(
                (def.trigger, def.access),
                (Trigger::Init | Trigger::Migrate, _) | (Trigger::Call, Access::Owner)
            );
            Allowance::of(if is_long { options.long_call_time } else { options.call_time })
        };
        let too_many = |table: &TableDef| {
            let leaves = Layout::of(table).leaves;
            let least: usize = leaves.iter().map(|leaf| leaf.ty.plain_width().unwrap_or(1)).sum();
            u32::try_from(options.memory_bytes_max / least.max(1))
                .map_or(u32::MAX, |most| most.saturating_add(1))
        };
        Ok(Self {
            allowances: schema.reducers.iter().map(allowance).collect(),
            rows_too_many: schema.tables.iter().map(too_many).collect(),
            pool: Pool::warm(&program, threads).map_err(|why| failed("starting", why))?,
            program,
            schema,
        })
    }

    #[inline]
    pub fn allowance(&self, reducer: ReducerId) -> Allowance {
        self.allowances[reducer.index()]
    }

    /// Lowers a selection's limit to where its answer would be too large in any case.
    pub fn useful_limit(&self, table: TableId, limit: u32) -> u32 {
        self.rows_too_many.get(table.index()).map_or(limit, |&too_many| limit.min(too_many))
    }
}

impl Module for WasmModule {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        if call.reducer.index() >= self.allowances.len() {
            return Err(format!("the module has no reducer number {}", call.reducer.0));
        }
        let ran = match self.program.options.catch_state {
            false => self.pool.with(&self.program, |instance| instance.call(self, call, host)),
            true => replay::call_and_compare(self, call, host),
        };
        ran.unwrap_or_else(|failure| Err(report(&failure, host)))
    }
}

#[cold]
fn report(failure: &Failure, host: &mut dyn Host) -> String {
    host.log(Level::Error, &format!("the reducer {failure}"));
    format!("the reducer {}", failure.reason)
}
