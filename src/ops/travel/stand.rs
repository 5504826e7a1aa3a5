//! The replayed world under one module: running a recorded transaction in it, and judging the result.
//!
//! While both worlds hold the same rows in the same slots, equal effects prove a call the same. Only
//! otherwise are rows compared.

use std::sync::Arc;

use worldkeep_module::host::Module;
use worldkeep_schema::{Conversion, Isolation, Reader, ReducerDef, ReducerId, Schema, Trigger};

use super::compare::{Comparison, Pairing, RECORDED, REPLAYED};
use super::{Difference, Divergence, statement, wording};
use crate::history::Step;
use crate::store::Version;
use crate::txn::{Cause, Description, Publish, Recorded, Rerun};

pub(super) struct Stand {
    pub rerun: Rerun,
    pairing: Pairing,
    /// For each recorded reducer, the one of its name here and the way to its arguments.
    reducers: Vec<Result<(ReducerId, Conversion), String>>,
    /// Whether the module is the one that ran at the time.
    is_recorded: bool,
    /// Whether both worlds have the same durable tables, slot for slot.
    is_exact: bool,
    args: Vec<u8>,
}

fn bind(was: &ReducerDef, schema: &Schema) -> Result<(ReducerId, Conversion), String> {
    let name = &was.name;
    let id =
        schema.reducer_id(name).ok_or_else(|| format!("the module has no reducer `{name}`"))?;
    let is = &schema.reducers[id.index()];
    let conversion = Conversion::between_fields(&was.params, &is.params);
    Ok((
        id,
        conversion.map_err(|why| format!("the arguments do not fit {}: {why}", is.signature()))?,
    ))
}

impl Stand {
    fn new(rerun: Rerun, recorded: &Version, is_recorded: bool) -> Self {
        let schema = rerun.version.schema();
        Self {
            pairing: Pairing::between(recorded, &rerun.version),
            reducers: recorded.schema().reducers.iter().map(|def| bind(def, schema)).collect(),
            is_recorded,
            is_exact: recorded.schema() == schema,
            args: Vec::new(),
            rerun,
        }
    }

    /// Starts from a recorded state, migrated if the module has another schema. A linked module may
    /// have one though it has the recorded name.
    pub fn at(
        recorded: &Version,
        module: Arc<dyn Module>,
        is_recorded: bool,
    ) -> Result<Self, String> {
        if module.schema() == recorded.schema() {
            return Ok(Self::new(Rerun::new(recorded.clone(), module), recorded, is_recorded));
        }
        let name = recorded.module().unwrap_or_default().into();
        let publish = Publish { module, name, is_rollback: false, may_destroy_data: true };
        let txn = recorded.txn();
        let (mut rerun, _) =
            Rerun::publish(recorded, &publish, (recorded.time(), 0)).map_err(|why| {
                format!("the world at transaction {txn} cannot take the module: {why}")
            })?;
        rerun.version.txn = txn;
        Ok(Self::new(rerun, recorded, false))
    }

    /// Runs a recorded publish again on `before`, and compares the result with `after`.
    pub fn republish(
        before: &Version,
        (what, payload, seed): (&Description, &[u8], u64),
        publish: &Publish,
        after: &Version,
    ) -> (Self, Option<Divergence>) {
        let (mut rerun, frame) = match Rerun::publish(before, publish, (what.time, seed)) {
            Ok(done) => done,
            Err(why) => {
                let fresh = Rerun::new(after.clone(), publish.module.clone());
                let failure = Some(why.to_string());
                return (
                    Self::new(fresh, after, true),
                    Some(diverged(what, failure, None, before)),
                );
            }
        };
        let difference = (frame != payload).then(|| {
            let pairing = Pairing::between(after, &rerun.version);
            let mut comparison = Comparison::new(&pairing);
            comparison.check_all([after, &rerun.version]);
            comparison.finish()
        });
        rerun.adopt(after);
        let divergence =
            difference.flatten().map(|found| diverged(what, None, Some(found), before));
        (Self::new(rerun, after, true), divergence)
    }

    /// Runs a recorded call again. With the recorded module, the world then has the recorded rows
    /// whatever the call did.
    pub fn call(&mut self, step: Step<'_>, call: Recorded<'_>) -> Option<Divergence> {
        let (entry, recorded) = (step.entry, step.entry.changes(step.before())?);
        if let (Cause::Request, None) = (call.origin.cause, call.reducer) {
            let outcome = match self.is_exact {
                true => entry.apply(&mut self.rerun.version).map_err(|why| why.to_string().into()),
                false => statement::carry((&entry, recorded), &self.pairing, &mut self.rerun),
            };
            let failure = Some(outcome.err()?.into());
            let transaction = wording::transaction(&entry.describe(step.before()));
            return Some(Divergence { transaction, failure, difference: None, doubts: Vec::new() });
        }
        let before = (!self.is_exact).then(|| self.rerun.version.clone());
        let Self { rerun, pairing, reducers, args, .. } = self;
        rerun.feed(recorded, |table, leaf| pairing.place(table, leaf));
        let bound = match self.is_recorded {
            true => Ok(call),
            false => rebind(call, reducers, rerun.version.schema(), args),
        };
        // A call that cannot be made still ends its timer, as one that fails does.
        let outcome = rerun.call(&entry, *bound.as_ref().unwrap_or(&without_reducer(call)));
        if self.is_exact && bound.is_ok() && rerun.has_repeated(&entry) {
            return None;
        }
        let before = before.unwrap_or_else(|| step.before().clone());
        let mut comparison = Comparison::new(pairing);
        recorded.visit(|change| comparison.check(RECORDED, change, &rerun.version));
        let after = step.after()?;
        rerun.changes(&before).visit(|change| comparison.check(REPLAYED, change, after));
        let difference = comparison.finish();
        match self.is_recorded {
            true => rerun.adopt(after),
            false => self.is_exact = false,
        }
        // A timer's or a disconnect's reducer may have failed at the time too; no other call did.
        let may_have_failed = matches!(call.origin.cause, Cause::Timer(_) | Cause::Disconnect);
        let failure = outcome.err().filter(|_| difference.is_some() || !may_have_failed);
        let failure = bound.err().or(failure.map(String::from));
        if failure.is_none() && difference.is_none() {
            return None;
        }
        let what = entry.describe(after);
        let mut doubts: Vec<_> = rerun.unlogged_reads().map(unlogged).collect();
        if let Some(def) = what.reducer().filter(|def| def.isolation == Isolation::Snapshot) {
            doubts.push(format!(
                "`{}` has snapshot isolation, so at the time it may have read older rows",
                def.name
            ));
        }
        Some(Divergence { transaction: wording::transaction(&what), failure, difference, doubts })
    }
}

fn without_reducer(call: Recorded<'_>) -> Recorded<'_> {
    Recorded { reducer: None, args: &[], ..call }
}

/// A recorded call as another module takes it. Hooks go by their trigger, and others by name.
fn rebind<'a>(
    call: Recorded<'a>,
    reducers: &[Result<(ReducerId, Conversion), String>],
    schema: &Schema,
    args: &'a mut Vec<u8>,
) -> Result<Recorded<'a>, String> {
    let hook = |trigger| Ok(Recorded { reducer: schema.triggered_by(trigger).next(), ..call });
    let bound = match (call.origin.cause, call.reducer) {
        (Cause::Connect, _) => return hook(Trigger::Connect),
        (Cause::Disconnect, _) => return hook(Trigger::Disconnect),
        (_, None) => return Ok(call),
        (_, Some(id)) => reducers.get(id.index()).ok_or("the log names no such reducer")?,
    };
    let (reducer, conversion) = bound.as_ref().map_err(String::clone)?;
    args.clear();
    (conversion.apply(&mut Reader::new(call.args), args))
        .map_err(|why| format!("the arguments do not fit: {why}"))?;
    Ok(Recorded { reducer: Some(*reducer), args, ..call })
}

fn unlogged(table: &str) -> String {
    format!(
        "it reads `{table}`, which is not durable. Calls that changed no durable table are not \
         logged, so the replay may not have the rows that were there"
    )
}

/// A publish that diverged. Its reducers may have read any table of `before`.
fn diverged(
    what: &Description,
    failure: Option<String>,
    difference: Option<Difference>,
    before: &Version,
) -> Divergence {
    let transient = before.schema().tables.iter();
    let transient = transient.filter(|def| def.kind == worldkeep_schema::TableKind::Transient);
    let doubt = |name| format!("its migration may read `{name}`, whose rows are not logged");
    let doubts = transient.map(|def| doubt(&def.name)).collect();
    Divergence { transaction: wording::transaction(what), failure, difference, doubts }
}
