//! Running predictable reducers ahead of the server, on an overlay of the cache.
//!
//! The overlay is always what the unanswered predicted calls do, in order, to the server's rows.

mod host;
mod pin;
mod proof;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use worldkeep_module::Rng;
use worldkeep_module::host::Invocation;
use worldkeep_schema::{ConnectionId, Conversion, GridLeaves, IndexDef, ReducerId, TableDef};

use self::host::Overlay;
pub(crate) use self::pin::Pin;
use crate::bindings::Signature;
use crate::cache::{Cache, Difference, RowId};
use crate::limits::PREDICTION_SEEDS;
use crate::replica::State;
use crate::{CallResult, Identity, Module, Ticket, Timestamp};

/// Why a call is not predicted.
pub(crate) type Wait = Cow<'static, str>;

/// What a call does to each row, by the table's position in the module.
type Writes = BTreeMap<(usize, RowId), Difference>;

/// A table of the module that the generated code has too, with the same columns and indexes.
#[derive(Debug)]
struct Bound {
    /// Its position in the cache.
    table: usize,
    /// The cache's position for each of its indexes.
    indexes: Vec<usize>,
    grid: Option<GridLeaves>,
    has_rules: bool,
    has_latest: bool,
}

impl Bound {
    fn new(def: &TableDef, cache: &Cache) -> Option<Self> {
        let table = cache.named(&def.name)?;
        let shape = Some(&cache.stores[table].shape).filter(|shape| shape.matches(def))?;
        let find = |index: &IndexDef| {
            let mut own = shape.def.indexes.iter();
            own.position(|own| (own.kind, &own.columns) == (index.kind, &index.columns))
        };
        let indexes = def.indexes.iter().map(find).collect::<Option<_>>()?;
        (def.primary_key().is_some() == shape.primary().is_some()).then(|| Self {
            table,
            indexes,
            grid: def.grid.as_ref().and_then(|grid| shape.layout.grid(grid)),
            has_rules: !def.row_rules.is_empty(),
            has_latest: def.columns.iter().any(|column| column.latest.is_some()),
        })
    }
}

/// A module, matched to the generated code by name.
struct Linked {
    module: Arc<dyn Module>,
    tables: Vec<Option<Bound>>,
}

/// A call that has been predicted, and is not answered.
struct Guess {
    ticket: Ticket,
    reducer: ReducerId,
    args: Vec<u8>,
    sender: Identity,
    time: Timestamp,
}

#[derive(Default)]
pub(crate) struct Predictor {
    linked: Option<Rc<Linked>>,
    reducers: HashMap<&'static str, Result<ReducerId, &'static str>>,
    guesses: BTreeMap<Ticket, Guess>,
}

impl Predictor {
    pub fn new(module: Arc<dyn Module>, cache: &Cache) -> Self {
        let tables = module.schema().tables.iter().map(|def| Bound::new(def, cache)).collect();
        Self { linked: Some(Rc::new(Linked { module, tables })), ..Self::default() }
    }

    pub fn forget(&mut self, results: &[CallResult]) {
        results.iter().for_each(|result| _ = self.guesses.remove(&result.ticket));
    }

    fn reducer(&mut self, signature: Signature) -> Result<ReducerId, &'static str> {
        let schema = self.linked.as_ref().ok_or("the client has no module")?.module.schema();
        *self.reducers.entry(signature.name).or_insert_with(|| {
            let id = schema.reducer_id(signature.name);
            let id = id.filter(|id| schema.reducers[id.index()].predictable);
            let id = id.ok_or("the reducer is not predictable")?;
            Conversion::between_fields(&(signature.params)(), &schema.reducers[id.index()].params)
                .is_ok_and(|conversion| conversion.is_identity())
                .then_some(id)
                .ok_or("its parameters differ between the module and the generated code")
        })
    }
}

impl State {
    /// Puts a new call's effects on top of the overlay, if they can be known.
    pub fn predict(
        &mut self,
        ticket: Ticket,
        signature: Signature,
        args: &[u8],
    ) -> Result<(), Wait> {
        let reducer = self.predictor.reducer(signature)?;
        let known = self.welcome.as_ref().zip(self.clock.arrival());
        let (&(sender, _), time) = known.ok_or("the client has not been welcomed")?;
        let guess = Guess { ticket, reducer, args: args.into(), sender, time };
        let outcome = self.apply(&guess, PREDICTION_SEEDS);
        self.predictor.guesses.extend(outcome.is_ok().then_some((ticket, guess)));
        self.report_differences();
        outcome
    }

    /// Builds the overlay anew. A call that cannot be predicted on these rows shows nothing.
    pub fn predict_again(&mut self) {
        let guesses = std::mem::take(&mut self.predictor.guesses);
        guesses.values().for_each(|guess| _ = self.apply(guess, 2));
        self.predictor.guesses = guesses;
    }

    fn apply(&mut self, guess: &Guess, seeds: u64) -> Result<(), Wait> {
        let linked = self.predictor.linked.clone().expect("a guess has a module");
        let seed = Rng::new(guess.ticket.0);
        let writes = self.run(&linked, guess, seed.bits())?;
        for _ in 1..seeds {
            if !results(&writes).eq(results(&self.run(&linked, guess, seed.bits())?)) {
                return Err("it gives another result with another random seed".into());
            }
        }
        let bound = |table: usize| linked.tables[table].as_ref().expect("it was written to");
        let rounded = writes.iter().filter(|((table, _), _)| bound(*table).has_latest);
        let rounded = rounded.filter_map(|((table, id), (old, new))| {
            Some((bound(*table), id, &**new.as_ref().or(old.as_ref())?))
        });
        self.pin(rounded.collect(), guess.ticket)?;
        for ((table, id), (_, row)) in writes {
            self.cache.stores[bound(table).table].predict(&id, row);
        }
        Ok(())
    }

    /// Runs a call, and leaves the cache as it was.
    fn run(&mut self, linked: &Linked, guess: &Guess, seed: u64) -> Result<Writes, Wait> {
        let &Guess { reducer, ref args, sender, time, .. } = guess;
        let call = Invocation { reducer, args, sender, connection: ConnectionId::NONE, time, seed };
        let mut overlay = Overlay::new(linked, &mut self.cache, &self.feeds, sender);
        let ran = catch_unwind(AssertUnwindSafe(|| linked.module.call(&call, &mut overlay)));
        let writes = overlay.undo()?;
        match ran {
            Ok(Ok(())) => Ok(writes),
            Ok(Err(reason)) => Err(format!("it fails: {reason}").into()),
            Err(_) => Err("it panics".into()),
        }
    }
}

fn results(writes: &Writes) -> impl Iterator<Item = (&(usize, RowId), Option<&[u8]>)> {
    writes.iter().map(|(place, (_, new))| (place, new.as_ref().map(|row| &*row.bytes)))
}
