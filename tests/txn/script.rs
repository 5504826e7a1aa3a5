//! A module with one reducer that is a closure over the bare [`Host`].

use std::sync::Arc;

use worldkeep::txn::Strategy;
use worldkeep_module::host::{Host, HostError, Invocation, Module};
use worldkeep_schema::{ReducerDef, Schema, TableDef};

use crate::world::World;

struct Script<F>(Schema, F);

impl<F> Module for Script<F>
where
    F: Fn(&mut dyn Host, &[u8]) -> Result<(), HostError> + Send + Sync,
{
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        self.1(host, call.args).map_err(|why| why.to_string())
    }
}

/// A world whose reducer `script` runs `body` on the call's arguments.
pub fn scripted(
    tables: Vec<TableDef>,
    strategy: Strategy,
    body: impl Fn(&mut dyn Host, &[u8]) -> Result<(), HostError> + Send + Sync + 'static,
) -> World {
    let reducers = vec![ReducerDef { name: "script".into(), ..ReducerDef::default() }];
    World::new(Arc::new(Script(Schema { tables, reducers }, body)), strategy)
}
