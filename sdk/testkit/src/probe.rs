//! Running a test's closure as a transaction, so that it can use the module's own accessors.
//!
//! The executor runs only reducers, so the module is given one more, after its own.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use worldkeep_module::generated::lend;
use worldkeep_module::host::{Host, Invocation, Module};
use worldkeep_module::{Context, Result};
use worldkeep_schema::{ReducerDef, ReducerId, Schema};

type Body = Box<dyn FnOnce(&Context<'_>) -> Result>;

thread_local! {
    /// The closure that the next probe runs. A serial executor stays on its caller's thread.
    static PENDING: Cell<Option<Body>> = const { Cell::new(None) };
}

/// A module with the extra reducer.
pub(crate) struct Probed {
    pub module: Arc<dyn Module>,
    schema: Schema,
}

impl Probed {
    pub fn new(module: Arc<dyn Module>) -> Arc<Self> {
        let mut schema = module.schema().clone();
        schema.reducers.push(ReducerDef { name: "__test".into(), ..ReducerDef::default() });
        Arc::new(Self { module, schema })
    }

    fn probe_id(&self) -> ReducerId {
        ReducerId(self.module.schema().reducers.len() as u16)
    }

    /// Gives `run` the id of a reducer to call once, whose body is `body`.
    pub fn probe<R: 'static>(
        &self,
        body: impl FnOnce(&Context<'_>) -> Result<R> + 'static,
        run: impl FnOnce(ReducerId) -> Result,
    ) -> Result<R> {
        let answer = Rc::new(Cell::new(None));
        let place = answer.clone();
        PENDING.set(Some(Box::new(move |ctx| body(ctx).map(|value| place.set(Some(value))))));
        run(self.probe_id())?;
        Ok(answer.take().expect("a closure that committed has left its answer"))
    }
}

impl Module for Probed {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        if call.reducer != self.probe_id() {
            return self.module.call(call, host);
        }
        let body = PENDING.take().expect("a probe is called once, by the thread that made it");
        lend(&self.schema, call, host, body).map_err(|error| error.to_string())
    }
}
