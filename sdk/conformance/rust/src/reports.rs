//! Rows as the runner reads them, and a line for each callback.

use serde_json::{Value, json};
use worldkeep_client::{Call, News, Outcome, Status, Subscription, TableRow};

use crate::bindings::{Item, Purse, Replica, Sample, Shout, Tag, Walker, World};

/// A row as an array of its columns.
pub trait Columns: TableRow {
    fn columns(&self) -> Value;
}

impl Columns for Item {
    fn columns(&self) -> Value {
        json!([self.id, self.name, self.owner, self.level])
    }
}

impl Columns for Purse {
    fn columns(&self) -> Value {
        json!([self.owner, self.gold])
    }
}

impl Columns for Tag {
    fn columns(&self) -> Value {
        json!([self.text])
    }
}

impl Columns for Walker {
    fn columns(&self) -> Value {
        json!([self.entity, self.x, self.y])
    }
}

impl Columns for Sample {
    fn columns(&self) -> Value {
        let blob: String = self.blob.0.iter().map(|byte| format!("{byte:02x}")).collect();
        json!([
            self.id,
            self.flag,
            self.a_u16,
            self.a_u32,
            self.a_u64.to_string(),
            self.a_u128.to_string(),
            self.a_i8,
            self.a_i16,
            self.a_i32,
            self.a_i64.to_string(),
            self.a_i128.to_string(),
            f64::from(self.a_f32),
            self.a_f64,
            self.text,
            blob,
            self.who.to_string(),
            self.moment.0.to_string(),
            self.span.0.to_string(),
        ])
    }
}

pub fn rows<'a, T: Columns>(rows: impl IntoIterator<Item = &'a T>) -> Value {
    rows.into_iter().map(T::columns).collect()
}

pub fn watch(game: &mut Replica) {
    watch_table::<Item>(game);
    watch_table::<Purse>(game);
    watch_table::<Tag>(game);
    watch_table::<Walker>(game);
    game.on_event(|_, shout: &Shout| report(json!({ "on": "event", "row": [shout.text] })));
    game.on_status(|game, status| match status {
        Status::Connected => {
            let identity = game.identity().map(|identity| identity.to_string());
            report(json!({ "on": "connected", "identity": identity }));
        }
        Status::Reconnecting(_) => report(json!({ "on": "disconnected" })),
        Status::Rejected(reason) => report(json!({ "on": "rejected", "reason": reason })),
        _ => {}
    });
    game.on_announcement(|_, it| {
        let restart_in_ms = it.restart_in.map(|left| left.as_millis() as u64);
        report(json!({ "on": "announced", "text": it.text, "restartInMs": restart_in_ms }));
    });
    game.on_error(|_, error| panic!("{error}"));
}

fn watch_table<T: Columns>(game: &mut Replica) {
    let change = |game: &Replica, on: &str, row: &T, old: Option<&T>| {
        let gold: u32 = game.db().purse().iter().map(|purse| purse.gold).sum();
        let (row, old) = (row.columns(), old.map(T::columns));
        let mut line = json!({ "on": on, "table": T::TABLE, "row": row });
        line["seen"] = json!([game.db().item().len(), gold]);
        old.into_iter().for_each(|old| line["old"] = old);
        report(line);
    };
    game.on_insert(move |game, row| change(game, "insert", row, None));
    game.on_update(move |game, old, new| change(game, "update", new, Some(old)));
    game.on_delete(move |game, row| change(game, "delete", row, None));
}

pub fn watch_subscription(game: &mut Replica, subscription: Subscription, name: String) {
    game.on_news(subscription, move |_, news| match news {
        News::Ready => report(json!({ "on": "ready", "name": name })),
        News::Refused(reason) => report(json!({ "on": "refused", "name": name, "reason": reason })),
        _ => {}
    });
}

pub fn watch_call(call: Call<'_, World>, number: &Value) {
    let mut line = json!({ "on": "result", "call": number });
    call.then(move |_, outcome| {
        line["outcome"] = json!(match outcome {
            Outcome::Committed(_) => "committed",
            Outcome::Failed(_) => "failed",
            Outcome::Unknown => "unknown",
        });
        if let Outcome::Failed(reason) = outcome {
            line["reason"] = json!(reason);
        }
        report(line);
    });
}

fn report(line: Value) {
    println!("{line}");
}
