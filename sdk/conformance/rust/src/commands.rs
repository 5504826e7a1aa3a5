//! Carrying out the runner's commands through the generated API.

use std::collections::HashMap;

use serde_json::{Value, from_value, json};
use worldkeep_client::{Query, Subscription};

use crate::bindings::*;
use crate::reports::{self, rows, watch_call};

type Reply = Result<Value, Box<dyn std::error::Error>>;

pub struct Driver {
    pub game: Game,
    subscriptions: HashMap<String, Subscription>,
}

fn text<'a>(command: &'a Value, key: &str) -> &'a str {
    command[key].as_str().unwrap_or_default()
}

impl Driver {
    pub fn connect(command: &Value) -> Result<Self, worldkeep_client::Error> {
        let host = text(command, "address");
        let address = match text(command, "transport") {
            "quic" => format!("quic://{host}#{}", text(command, "fingerprint")),
            "websocket" => format!("ws://{host}"),
            other => format!("{other}://{host}"),
        };
        let mut game = Game::builder(text(command, "world"))
            .token_file(text(command, "tokenFile"))
            .predict(conformance::module())
            .connect(&address)?;
        reports::watch(&mut game);
        Ok(Self { game, subscriptions: HashMap::new() })
    }

    pub fn obey(&mut self, command: &Value) -> Reply {
        let (db, name) = (self.game.db(), text(command, "name"));
        Ok(match (text(command, "do"), text(command, "table")) {
            ("subscribe", table) => self.subscribe(name, table, command)?,
            ("unsubscribe", _) => json!(self.game.unsubscribe(self.subscriptions[name])),
            ("call", _) => self.call(command)?,
            ("rows", "item") => rows(db.item().iter()),
            ("rows", "purse") => rows(db.purse().iter()),
            ("rows", "tag") => rows(db.tag().iter()),
            ("rows", "walker") => rows(db.walker().iter()),
            ("find", _) => find(db.item(), text(command, "index"), command["key"].clone())?,
            ("result", _) => json!(self.game.result_values(self.subscriptions[name])?),
            ("time", _) => json!(self.game.server_time().map(|time| time.0 as f64 / 1e3)),
            ("smooth", _) => {
                let (walkers, key) =
                    (db.walker().entity(), from_value::<u32>(command["entity"].clone())?);
                json!([walkers.interpolated(key).map(|it| it.x), walkers.find(key).map(|it| it.x)])
            }
            ("mirror", _) => self.mirror(&command["call"]),
            _ => return Err(format!("unknown command {command}").into()),
        })
    }

    fn subscribe(&mut self, name: &str, table: &str, command: &Value) -> Reply {
        let query = match (table, command["sql"].as_str(), command["radius"].as_f64()) {
            ("item", ..) => Item::all(),
            ("purse", ..) => Purse::all(),
            ("tag", ..) => Tag::all(),
            ("walker", ..) => Walker::all(),
            ("shout", ..) => Shout::all(),
            ("sample", ..) => Sample::all(),
            ("class", ..) => Class::all(),
            (_, Some(sql), _) => Query::sql(sql),
            (.., Some(radius)) => {
                Walker::around_point(0, 0.0, 0.0, radius as f32).with::<Purse>().into()
            }
            _ => return Err(format!("nothing to subscribe to in {command}").into()),
        };
        let subscription = self.game.subscribe(query);
        self.subscriptions.insert(name.into(), subscription);
        reports::watch_subscription(&mut self.game, subscription, name.into());
        Ok(Value::Null)
    }

    fn call(&mut self, command: &Value) -> Reply {
        let args = command["args"].clone();
        let reducers = if command["input"] == true { self.game.input() } else { self.game.call() };
        let call = match text(command, "reducer") {
            "buy" => {
                let (owner, id, name): (_, _, String) = from_value(args)?;
                reducers.buy(owner, id, &name)
            }
            "note" => reducers.note(&from_value::<(String,)>(args)?.0),
            "walk" => from_value(args).map(|(entity, dx)| reducers.walk(entity, dx))?,
            "dash" => from_value(args).map(|(entity,)| reducers.dash(entity))?,
            other => return Err(format!("unknown reducer {other}").into()),
        };
        watch_call(call, &command["call"]);
        Ok(rows(self.game.db().walker().iter()))
    }

    fn mirror(&mut self, number: &Value) -> Value {
        let samples: Vec<_> = self.game.db().sample().iter().cloned().collect();
        for it in samples.clone() {
            #[rustfmt::skip]
            let call = self.game.call().check_sample(
                it.id, it.flag, it.a_u16, it.a_u32, it.a_u64, it.a_u128, it.a_i8, it.a_i16,
                it.a_i32, it.a_i64, it.a_i128, it.a_f32, it.a_f64, &it.text, it.blob, it.who,
                it.moment, it.span, it.maybe, &it.list, it.shape, it.nest,
            );
            watch_call(call, number);
        }
        if let Some(it) = self.game.db().class().r#type().find("type").cloned() {
            watch_call(self.game.call().new(it.class, &it.r#type, it.object), number);
        }
        rows(&samples)
    }
}

fn find(items: ItemTable<'_>, index: &str, key: Value) -> Reply {
    Ok(match (index, key.as_array().map(Vec::len)) {
        ("id", _) => rows(items.id().find(from_value::<(u32,)>(key)?.0)),
        ("name", _) => rows(items.name().find(from_value::<(String,)>(key)?.0)),
        (_, Some(1)) => rows(items.by_owner_level().filter(from_value::<(u32,)>(key)?.0)),
        _ => rows(items.by_owner_level().filter(from_value::<(u32, i32)>(key)?)),
    })
}
