//! A server with a Postgres listener and the world `keep`, and the clients that reach it.

use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::Arc;

use postgres::error::DbError;
use postgres::{Client, NoTls, SimpleQueryMessage};
use worldkeep::server::{Config, Server};
use worldkeep_module::host::{Host, Invocation, Module};
use worldkeep_schema::Schema;

use crate::editions;
use crate::players::assert_mentions;
use crate::process::Ended;
use crate::realm::{Realm, config};

/// Runs for hours on a bank of 10,000 accounts.
pub const ENDLESS: &str =
    "SELECT count(*) FROM account a, account b, account c WHERE a.id + b.id < c.balance";

mod tables {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[derive(Data, Clone, Debug, PartialEq)]
    pub struct Spot {
        x: f32,
        y: f32,
    }

    #[derive(Data, Clone, Debug, PartialEq)]
    pub enum Mood {
        Calm,
        Angry,
    }

    #[table(public, grid(spot.x, spot.y, cell = 8.0))]
    pub struct Chest {
        #[primary_key]
        #[auto_increment]
        id: u32,
        #[index]
        owner: Identity,
        #[unique]
        label: Option<String>,
        #[default(5)]
        gold: u64,
        spot: Spot,
    }

    #[table]
    pub struct Ally {
        who: Identity,
        of: Identity,
    }

    #[table(public, transient)]
    pub struct Sample {
        flag: Option<bool>,
        tiny: Option<u8>,
        short: Option<u16>,
        word: Option<u32>,
        long: Option<i64>,
        wide: Option<u64>,
        vast: Option<u128>,
        debt: Option<i128>,
        single: Option<f32>,
        twice: Option<f64>,
        note: Option<String>,
        data: Option<Bytes>,
        who: Option<Identity>,
        moment: Option<Timestamp>,
        span: Option<Duration>,
        mood: Option<Mood>,
        path: Option<Vec<Spot>>,
    }
}

struct WithRules(Schema, Arc<dyn Module>);

impl Module for WithRules {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        self.1.call(call, host)
    }
}

fn module() -> Arc<dyn Module> {
    let mut schema = tables::module().schema().clone();
    schema.tables.iter_mut().find(|table| table.name == "chest").unwrap().row_rules =
        vec!["owner = :sender".into(), "owner IN (SELECT of FROM ally WHERE who = :sender)".into()];
    Arc::new(WithRules(schema, tables::module()))
}

/// A program with no Postgres settings but the server, the world and the token.
pub fn client_program(program: &str, at: SocketAddr, world: &str, token: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("PGHOST", at.ip().to_string()).env("PGPORT", at.port().to_string());
    command.env("PGDATABASE", world).env("PGUSER", "anyone").env("PGPASSWORD", token);
    command.env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
    command
}

/// Runs `lines` on one connection. Columns are joined by `|`.
pub fn psql_at(at: SocketAddr, world: &str, token: &str, lines: &[&str]) -> Command {
    let mut command = client_program("psql", at, world, token);
    command.arg("-XAw").args(lines.iter().flat_map(|line| ["-c", line]));
    command
}

impl Realm {
    /// Also has `bank`, with three accounts of 100 as of transaction 2.
    pub fn keep(adjust: impl FnOnce(&mut Config)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut config = config(dir.path());
        config.postgres = Some(config.listen);
        config.modules = (config.modules.with("keep", module()))
            .with("first", editions::first::module())
            .with("second", editions::second::module());
        adjust(&mut config);
        let realm = Self { server: Server::start(config).unwrap(), dir };
        ["keep", "bank"].iter().for_each(|name| drop(realm.server.publish(name, name).unwrap()));
        let seed = "INSERT INTO account VALUES (0, 100), (1, 100), (2, 100)";
        realm.owner("bank").batch_execute(seed).unwrap();
        realm
    }

    /// The same, with 10,000 accounts.
    pub fn large(adjust: impl FnOnce(&mut Config)) -> Self {
        let realm = Self::keep(adjust);
        let rows: Vec<_> = (3..10_000).map(|id| format!("({id}, 100)")).collect();
        let insert = format!("INSERT INTO account VALUES {}", rows.join(","));
        realm.owner("bank").batch_execute(&insert).unwrap();
        realm
    }

    pub fn postgres(&self) -> SocketAddr {
        self.server.addresses().postgres.unwrap()
    }

    pub fn sign_in(&self, world: &str, token: &str) -> Result<Client, postgres::Error> {
        let mut config = Client::configure();
        config.host("127.0.0.1").port(self.postgres().port());
        config.dbname(world).user("anyone").password(token).connect(NoTls)
    }

    #[track_caller]
    pub fn owner(&self, world: &str) -> Client {
        self.sign_in(world, &self.server.owner_token()).unwrap()
    }

    pub fn psql(&self, world: &str, token: &str, lines: &[&str]) -> Ended {
        Ended::of(&mut psql_at(self.postgres(), world, token, lines))
    }
}

/// Rows by the simple protocol, with columns joined by `|`.
#[track_caller]
pub fn lines(client: &mut Client, text: &str) -> Vec<String> {
    let line = |message| {
        let SimpleQueryMessage::Row(row) = message else { return None };
        Some(Vec::from_iter((0..row.len()).map(|at| row.get(at).unwrap_or("NULL"))).join("|"))
    };
    client.simple_query(text).unwrap().into_iter().filter_map(line).collect()
}

#[track_caller]
pub fn refused<T>(result: Result<T, postgres::Error>, code: &str, cause: &str) -> DbError {
    let error = result.map(drop).unwrap_err();
    let error = error.as_db_error().unwrap_or_else(|| panic!("{error:?}")).clone();
    assert_eq!(error.code().code(), code, "{error}");
    assert_mentions(error.message(), cause);
    error
}
