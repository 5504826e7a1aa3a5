//! A world that takes one hand-built module after another, in virtual time, with rows as JSON.

use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::Value;
use worldkeep::store::{Step, Version};
use worldkeep::txn::{Batch, Committed, Executor, Publish, PublishError, Strategy};
use worldkeep_module::host::{Host, HostError, Invocation, Module, Selection};
use worldkeep_schema::{
    ColumnDef, ColumnId, Data, Field, Identity, IndexDef, IndexKind, Reader, ReducerDef, ReducerId,
    Schema, TableDef, TableId, TableKind, Timestamp, Trigger, Type, json,
};

use crate::world::{assert_same, encoded_rows, replay};

type Body = Arc<dyn Fn(&mut dyn Host, &Invocation<'_>) -> Result<(), HostError> + Send + Sync>;

/// A table. Each column is its name and any of `auto`, `primary`, `unique`, `ordered`, `was:NAME`.
pub fn table(name: &str, columns: &[(&str, Type)]) -> TableDef {
    let mut def = TableDef::default();
    let (name, was) = name.split_once(" was:").map_or((name, None), |(a, b)| (a, Some(b.into())));
    (def.name, def.renamed_from) = (name.into(), was);
    for (at, (text, ty)) in columns.iter().enumerate() {
        let mut words = text.split(' ');
        let mut column = ColumnDef::new(words.next().unwrap(), ty.clone());
        for word in words {
            let (name, columns) = (column.name.clone(), vec![ColumnId(at as u16)]);
            match word {
                "auto" => column.auto_increment = true,
                _ if word.starts_with("was:") => column.renamed_from = Some(word[4..].into()),
                _ => {
                    let kind: IndexKind = serde_json::from_value(word.into()).unwrap();
                    def.indexes.push(IndexDef { name, kind, columns });
                }
            }
        }
        def.columns.push(column);
    }
    def
}

pub fn fields(list: &[(&str, Type)]) -> Vec<Field> {
    list.iter().map(|(name, ty)| Field::new(name, ty.clone())).collect()
}

pub fn encode_row(def: &TableDef, row: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (at, column) in def.columns.iter().enumerate() {
        json::encode(&column.ty, &row[at], &mut bytes).unwrap();
    }
    bytes
}

pub fn decode_rows(def: &TableDef, bytes: &[u8]) -> Vec<Value> {
    let (mut reader, mut rows) = (Reader::new(bytes), Vec::new());
    while !reader.is_empty() {
        rows.push(def.columns.iter().map(|c| json::decode(&c.ty, &mut reader).unwrap()).collect());
    }
    rows
}

pub fn json_rows(version: &Version, table: &str) -> Vec<Value> {
    decode_rows(version.table_named(table).unwrap().def(), &encoded_rows(version, table).concat())
}

/// A module. Reducer 0 runs the script that its argument names; the others have their own bodies.
#[derive(Clone)]
pub struct Release {
    schema: Schema,
    bodies: Vec<Body>,
    scripts: Arc<Mutex<Vec<Body>>>,
}

impl Release {
    pub fn of(tables: impl Into<Vec<TableDef>>) -> Self {
        let params = fields(&[("script", Type::U32)]);
        let reducers = vec![ReducerDef { name: "script".into(), params, ..ReducerDef::default() }];
        let schema = Schema { tables: tables.into(), reducers };
        Self { schema, bodies: Vec::new(), scripts: Arc::default() }
    }

    pub fn with(
        mut self,
        name: &str,
        trigger: Trigger,
        body: impl Fn(&mut dyn Host, &Invocation<'_>) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Self {
        self.schema.reducers.push(ReducerDef { name: name.into(), trigger, ..Default::default() });
        self.bodies.push(Arc::new(body));
        self
    }

    /// Gives the last reducer parameters.
    pub fn taking(mut self, params: &[(&str, Type)]) -> Self {
        self.schema.reducers.last_mut().unwrap().params = fields(params);
        self
    }
}

impl Module for Release {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        let body = match call.reducer.index().checked_sub(1) {
            Some(at) => self.bodies[at].clone(),
            None => {
                self.scripts.lock().unwrap()[u32::from_bytes(call.args).unwrap() as usize].clone()
            }
        };
        body(host, call).map_err(|why| why.to_string())
    }
}

pub struct Stage {
    pub executor: Executor,
    pub now: Timestamp,
    frames: Vec<Vec<u8>>,
    release: Release,
    strategy: Strategy,
    pool: ThreadPool,
}

impl Stage {
    pub fn new(release: &Release) -> Self {
        Self::on(Strategy::Serial, release)
    }

    pub fn on(strategy: Strategy, release: &Release) -> Self {
        let pool = ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let (executor, release) = (pool.install(|| Executor::empty(strategy)), release.clone());
        let mut stage =
            Self { executor, now: Timestamp(0), frames: Vec::new(), release, strategy, pool };
        stage.publish(&stage.release.clone()).unwrap();
        stage
    }

    pub fn version(&self) -> &Version {
        self.executor.version()
    }

    pub fn switch(
        &mut self,
        release: &Release,
        name: &str,
        is_rollback: bool,
        may_destroy_data: bool,
    ) -> Result<Vec<Step>, PublishError> {
        let module = Arc::new(release.clone());
        let publish = Publish { module, name: name.into(), is_rollback, may_destroy_data };
        let (committed, steps) =
            self.pool.install(|| self.executor.publish(&publish, self.now, 0))?;
        self.frames.push(committed.frame);
        self.release = release.clone();
        Ok(steps)
    }

    /// Publishes with leave to destroy data. The steps that do are marked with `!`.
    pub fn publish(&mut self, release: &Release) -> Result<Vec<String>, String> {
        marked(self.switch(release, &format!("v{}", self.frames.len()), false, true))
    }

    pub fn roll_back(&mut self, release: &Release) -> Result<Vec<String>, String> {
        let name = self.version().earlier_module().unwrap().to_owned();
        marked(self.switch(release, &name, true, true))
    }

    /// Checks that replay gives the same durable rows in the same order, and carries on from it.
    #[track_caller]
    pub fn restart(&mut self) {
        let (version, module) = (self.checked_replay(), Arc::new(self.release.clone()));
        self.executor = self.pool.install(|| Executor::new(version, module, self.strategy));
    }

    #[track_caller]
    pub fn checked_replay(&self) -> Version {
        let (live, replayed) = (self.version(), replay(&self.frames));
        assert_eq!((replayed.schema(), replayed.txn()), (live.schema(), live.txn()));
        for TableDef { name, kind, .. } in &live.schema().tables {
            let mut expected = encoded_rows(live, name);
            expected.retain(|_| *kind == TableKind::Durable);
            assert_same(&encoded_rows(&replayed, name), &expected, name);
        }
        replayed
    }

    pub fn batch(&self) -> Batch {
        let mut batch = Batch::default();
        batch.time = self.now;
        batch
    }

    pub fn run(&mut self, batch: &Batch) -> Committed {
        let committed = self.pool.install(|| self.executor.run(batch));
        self.frames.extend((!committed.frame.is_empty()).then(|| committed.frame.clone()));
        committed
    }

    pub fn add_script(
        &self,
        batch: &mut Batch,
        script: impl Fn(&mut dyn Host) -> Result<(), HostError> + Send + Sync + 'static,
    ) {
        let mut scripts = self.release.scripts.lock().unwrap();
        batch.push(ReducerId(0), Identity::SERVER, &(scripts.len() as u32).to_bytes());
        scripts.push(Arc::new(move |host, _| script(host)));
    }

    /// Runs `script` as one call.
    pub fn call<T: Send + 'static>(
        &mut self,
        script: impl Fn(&mut dyn Host) -> Result<T, HostError> + Send + Sync + 'static,
    ) -> Result<T, Box<str>> {
        let (mut batch, (sender, results)) = (self.batch(), std::sync::mpsc::channel());
        self.add_script(&mut batch, move |host| script(host).map(|it| sender.send(it).unwrap()));
        self.run(&batch).outcomes.remove(0).map(|_| results.try_iter().last().unwrap())
    }

    pub fn find(&self, table: &str) -> (TableId, TableDef) {
        let id = self.version().schema().table_id(table).unwrap();
        (id, self.version().schema().tables[id.index()].clone())
    }

    /// Inserts rows, and returns them with their auto-increment numbers.
    #[track_caller]
    pub fn insert(&mut self, table: &str, rows: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let (id, def) = self.find(table);
        let rows: Vec<_> = rows.into_iter().map(|row| encode_row(&def, &row)).collect();
        let inserted = self.call(move |host| {
            let mut rows = rows.clone();
            rows.iter_mut().try_for_each(|row| host.insert(id, row))?;
            Ok(rows.concat())
        });
        decode_rows(&def, &inserted.unwrap())
    }

    #[track_caller]
    pub fn delete(&mut self, table: &str, row: &Value) {
        let (id, def) = self.find(table);
        let row = encode_row(&def, row);
        assert_eq!(self.call(move |host| host.delete_where(id, Selection::Equal(&row), 1)), Ok(1));
    }

    pub fn rows(&self, table: &str) -> Vec<Value> {
        json_rows(self.version(), table)
    }
}

fn marked(steps: Result<Vec<Step>, PublishError>) -> Result<Vec<String>, String> {
    let mark = |step: &Step| format!("{}{}", if step.destroys_data { "!" } else { "" }, step.text);
    steps.map(|steps| steps.iter().map(mark).collect()).map_err(|why| why.to_string())
}
