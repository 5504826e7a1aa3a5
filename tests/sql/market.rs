//! A server with a bank and a market, and a short way to ask them things.

use serde_json::{Value, json};
use worldkeep::server::{Config, Server};

use crate::editions;
use crate::realm::{Answer, Realm, config};

mod rules {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public)]
    pub struct Stall {
        #[primary_key]
        #[auto_increment]
        id: u32,
        #[unique]
        name: String,
        rent: i64,
    }

    #[table(public, event)]
    pub struct Cry {
        text: String,
    }
}

fn start(dir: tempfile::TempDir, adjust: impl FnOnce(&mut Config)) -> Realm {
    let mut config = config(dir.path());
    config.modules = (config.modules.with("market", rules::module()))
        .with("first", editions::first::module())
        .with("second", editions::second::module());
    adjust(&mut config);
    Realm { server: Server::start(config).unwrap(), dir }
}

impl Realm {
    /// `bank` has three accounts of 100, as of transaction 2.
    pub fn market(adjust: impl FnOnce(&mut Config)) -> Self {
        let realm = start(tempfile::tempdir().unwrap(), adjust);
        ["bank", "market", "guild"]
            .iter()
            .for_each(|name| drop(realm.server.publish(name, name).unwrap()));
        realm.call("bank/call/seed", json!([3, 100]));
        realm
    }

    pub fn restart(self) -> Self {
        self.server.stop().unwrap();
        start(self.dir, |_| ())
    }

    #[track_caller]
    pub fn call(&self, path: &str, arguments: Value) {
        self.as_owner(&format!("POST /v1/worlds/{path}"), arguments).ok();
    }

    /// `world` may be followed by `?at=MOMENT`.
    #[track_caller]
    pub fn sql_as(&self, token: &str, world: &str, text: &str) -> Answer {
        let (world, query) = world.split_once('?').unwrap_or((world, ""));
        self.send(&format!("POST /v1/worlds/{world}/sql?{query}"), token, text)
    }

    #[track_caller]
    pub fn sql(&self, world: &str, text: &str) -> Answer {
        self.sql_as(&self.server.owner_token(), world, text)
    }

    #[track_caller]
    pub fn rows(&self, world: &str, text: &str) -> Value {
        self.sql(world, text).ok()["rows"].take()
    }
}
