//! One world in memory, driven call by call. Time passes only in [`TestWorld::advance`].

use std::collections::BTreeMap;
use std::sync::Arc;

use worldkeep_module::host::Module;
use worldkeep_module::{Context, Db, Error, Result, Rng, Row, Table, bail, ensure};
use worldkeep_schema::{ConnectionId, Data, Duration, Identity, ReducerId, Timestamp, Trigger};

use crate::admission::{OWNER, admit};
use crate::probe::Probed;
use crate::scheduler::Scheduler;
use crate::txn::{
    Batch, Cause, Committed, Executor, LogLine, Origin, Publish, PublishError, Strategy,
};

/// Where the clock starts: a midnight, so that a tick of any round period is one whole period away.
const START: Timestamp = Timestamp(1_893_456_000_000_000);
/// Batches of timers at one instant. Past this, timers are taken to be setting each other forever.
const ROUNDS_PER_INSTANT_MAX: u32 = 1000;

/// A world for a test: a module, its tables and a clock.
pub struct TestWorld {
    executor: Executor,
    module: Arc<Probed>,
    publishes: u32,
    scheduler: Scheduler,
    now: Timestamp,
    seeds: Rng,
    connections: BTreeMap<ConnectionId, Identity>,
    last_connection: ConnectionId,
    /// The encoded rows of each event table, by its name.
    events: BTreeMap<String, Vec<Vec<u8>>>,
    logs: Vec<LogLine>,
}

impl TestWorld {
    /// Creates a world and runs its `init` reducers. Panics if a server would refuse the module.
    #[track_caller]
    pub fn new(module: Arc<dyn Module>) -> Self {
        Self::with_seed(module, 0)
    }

    /// The same, with other random numbers.
    #[track_caller]
    pub fn with_seed(module: Arc<dyn Module>, seed: u64) -> Self {
        let mut world = Self {
            executor: Executor::empty(Strategy::Serial),
            module: Probed::new(module.clone()),
            publishes: 0,
            scheduler: Scheduler::new(&Default::default(), START),
            now: START,
            seeds: Rng::new(seed),
            connections: BTreeMap::new(),
            last_connection: ConnectionId::NONE,
            events: BTreeMap::new(),
            logs: Vec::new(),
        };
        if let Err(why) = world.publish(module) {
            panic!("the world cannot be created: {why}");
        }
        world
    }

    /// Calls a reducer with a tuple of arguments, over the sender's newest open connection if there
    /// is one. Fails as a server would: on a refusal, or with the reducer's own error.
    pub fn call(&mut self, sender: Identity, reducer: &str, arguments: impl Data) -> Result {
        let (reducer, arguments) = admit(self.module.module.schema(), sender, reducer, &arguments)?;
        let open = self.connections.iter().rfind(|(_, holder)| **holder == sender);
        let connection = open.map_or(ConnectionId::NONE, |(id, _)| *id);
        self.run_one(Origin { connection, ..Origin::request(sender) }, Some(reducer), &arguments)
    }

    /// Calls a reducer as [`OWNER`].
    pub fn call_as_owner(&mut self, reducer: &str, arguments: impl Data) -> Result {
        self.call(OWNER, reducer, arguments)
    }

    /// Opens a connection and runs the `connect` hook, whose error turns the player away.
    pub fn connect(&mut self, sender: Identity) -> Result<ConnectionId> {
        self.last_connection.0 += 1;
        let connection = self.last_connection;
        self.run_hook(Origin { sender, connection, cause: Cause::Connect }, Trigger::Connect)?;
        self.connections.insert(connection, sender);
        Ok(connection)
    }

    /// Closes a connection, even if the `disconnect` hook then fails.
    pub fn disconnect(&mut self, connection: ConnectionId) -> Result {
        let Some(sender) = self.connections.remove(&connection) else {
            bail!("connection {} is not open", connection.0);
        };
        self.run_hook(Origin { sender, connection, cause: Cause::Disconnect }, Trigger::Disconnect)
    }

    /// The time that the next call will see.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Moves the clock on, running each tick and timer at the moment it is due. One that fails does
    /// not stop the rest, as on a server; the first failure is returned at the end.
    pub fn advance(&mut self, span: Duration) -> Result {
        ensure!(span >= Duration(0), "the clock cannot go back");
        let (end, mut outcome, mut rounds) = (self.now + span, Ok(()), 0);
        while let Some(due) = self.scheduler.next_due(self.executor.version())
            && due <= end
        {
            rounds = if due > self.now { 1 } else { rounds + 1 };
            ensure!(
                rounds <= ROUNDS_PER_INSTANT_MAX,
                "timers keep setting timers that are already due; give them a delay"
            );
            self.now = self.now.max(due);
            let mut batch = self.batch();
            self.scheduler.add_due(self.executor.version(), &mut batch);
            let ran = self.run(batch).map_err(|(reducer, why)| {
                let def = reducer.map(|id| &self.module.schema().reducers[id.index()]);
                Error::new(format_args!("`{}` failed: {why}", def.map_or("timer", |def| &def.name)))
            });
            outcome = outcome.and(ran);
        }
        self.now = end;
        outcome
    }

    /// Switches to another module, migrating the rows, and returns the migration's steps. On an
    /// error the world is as it was. Steps that destroy data are refused.
    pub fn publish(&mut self, module: Arc<dyn Module>) -> Result<Vec<String>> {
        self.switch(module, false)
    }

    /// The same, but steps that destroy data go ahead.
    pub fn publish_destroying_data(&mut self, module: Arc<dyn Module>) -> Result<Vec<String>> {
        self.switch(module, true)
    }

    /// Every row of a table, in storage order.
    #[track_caller]
    pub fn rows<T: Row>(&self) -> Vec<T> {
        self.read(|db| Table::open(db).iter().collect())
    }

    /// Reads through the accessors that reducers use. Writes are thrown away. Write `move` on a
    /// closure that uses local variables.
    #[track_caller]
    pub fn read<R: 'static>(&self, body: impl FnOnce(Db<'_>) -> R + 'static) -> R {
        let version = self.executor.version().clone();
        let mut copy = Executor::new(version, self.module.clone(), Strategy::Serial);
        let run = |reducer| {
            let mut batch = Batch::default();
            batch.push(reducer, Identity::SERVER, &[]);
            copy.run(&batch).outcomes.remove(0).map(drop).map_err(Error::new)
        };
        match self.module.probe(|ctx| Ok(body(ctx.db)), run) {
            Ok(answer) => answer,
            Err(why) => panic!("reading the world failed: {why}"),
        }
    }

    /// Runs a closure as a reducer that the server calls, to set a scene.
    pub fn edit<R: 'static>(
        &mut self,
        body: impl FnOnce(&Context<'_>) -> Result<R> + 'static,
    ) -> Result<R> {
        let origin = Origin::request(Identity::SERVER);
        self.module.clone().probe(body, |reducer| self.run_one(origin, Some(reducer), &[]))
    }

    /// Every row emitted to an event table so far, in commit order.
    pub fn events<T: Row>(&self) -> Vec<T> {
        let rows = self.events.get(T::TABLE_NAME).into_iter().flatten();
        rows.map(|row| T::from_bytes(row).expect("the event was emitted as this type")).collect()
    }

    /// Every line logged so far. They are also printed, so a failing test shows them.
    pub fn logs(&self) -> &[LogLine] {
        &self.logs
    }

    fn switch(&mut self, module: Arc<dyn Module>, may_destroy_data: bool) -> Result<Vec<String>> {
        let module = Probed::new(module);
        self.publishes += 1;
        let name = format!("module-{}", self.publishes);
        let publish =
            Publish { module: module.clone(), name, is_rollback: false, may_destroy_data };
        match self.executor.publish(&publish, self.now, self.seeds.bits()) {
            Ok((committed, steps)) => {
                self.scheduler = Scheduler::new(module.schema(), self.now);
                self.module = module;
                self.record(&committed);
                Ok(steps.into_iter().map(|step| step.text).collect())
            }
            Err(error) => {
                if let PublishError::Reducer { logs, .. } = &error {
                    self.record_logs(logs);
                }
                Err(Error::new(error))
            }
        }
    }

    fn batch(&self) -> Batch {
        let mut batch = Batch::default();
        (batch.time, batch.seed) = (self.now, self.seeds.bits());
        batch
    }

    fn run_hook(&mut self, origin: Origin, trigger: Trigger) -> Result {
        let hook = self.module.schema().triggered_by(trigger).next();
        self.run_one(origin, hook, &[])
    }

    fn run_one(&mut self, origin: Origin, reducer: Option<ReducerId>, arguments: &[u8]) -> Result {
        let mut batch = self.batch();
        batch.push_from(origin, reducer, arguments);
        self.run(batch).map_err(|(_, why)| Error::new(why))
    }

    /// Runs every call, and returns the first that failed.
    fn run(&mut self, mut batch: Batch) -> Result<(), (Option<ReducerId>, Box<str>)> {
        let mut first_failure = None;
        while !batch.is_empty() {
            let committed = self.executor.run(&batch);
            self.record(&committed);
            let ran = committed.outcomes.len();
            let mut outcomes = committed.outcomes.into_iter().enumerate();
            let failure =
                outcomes.find_map(|(at, outcome)| Some((batch.call(at).1, outcome.err()?)));
            first_failure = first_failure.or(failure);
            batch.remove_first(ran);
        }
        first_failure.map_or(Ok(()), Err)
    }

    fn record(&mut self, committed: &Committed) {
        for (table, row) in committed.events.iter() {
            let name = self.module.schema().tables[table.index()].name.clone();
            self.events.entry(name).or_default().push(row.into());
        }
        self.record_logs(&committed.logs);
    }

    fn record_logs(&mut self, logs: &[LogLine]) {
        for line in logs {
            println!("{:?} {}: {}", line.level, line.reducer, line.text);
        }
        self.logs.extend_from_slice(logs);
    }
}
