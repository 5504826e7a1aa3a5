//! Transactions and their changes to a row, as the JSON that `history` and `replay` give.

use serde_json::{Value, json};
use worldkeep_schema::ConnectionId;

use super::trail::{Event, Sighting};
use crate::history::format_time;
use crate::ops::names::column_sources;
use crate::txn::{Cause, Description, row_json};

pub(super) fn transaction(what: &Description) -> Value {
    let mut told =
        json!({ "txn": what.txn.0, "time": format_time(what.time), "cause": what.cause });
    if let Some(detail) = &what.detail {
        let key = match what.cause {
            "load" => "reason",
            "sql" => "statement",
            _ => "module",
        };
        told[key] = json!(detail);
    }
    let Some(origin) = what.origin else { return told };
    told["caller"] = json!(origin.sender.to_string());
    told["reducer"] = json!(what.reducer().map(|def| &def.name));
    told["arguments"] = what.arguments();
    if origin.connection != ConnectionId::NONE {
        told["connection"] = json!(origin.connection.0);
    }
    if let Cause::Timer(timer) = origin.cause {
        told["timer"] = json!(timer.0);
    }
    told
}

pub(super) fn row(seen: Option<&Sighting>) -> Value {
    seen.map_or(Value::Null, |seen| row_json(&seen.shape.def, &seen.row))
}

pub(super) fn event(Event { what, before, after }: &Event) -> Value {
    let (mut told, [was, is]) = (transaction(what), [before, after].map(|s| row(s.as_ref())));
    told["table"] = json!(after.as_ref().or(before.as_ref()).map(|seen| &seen.shape.def.name));
    told["change"] = json!(match (before, after) {
        (None, _) => "insert",
        (_, None) => "delete",
        _ => "update",
    });
    if let (Some(old), Some(new)) = (before, after) {
        let (old, new, mut fields) = (&old.shape.def, &new.shape.def, Vec::new());
        let sources = column_sources(old, new, what.cause == "rollback");
        for (column, source) in new.columns.iter().zip(&sources) {
            let (name, after) = (&column.name, &is[&column.name]);
            match source.map(|at| &old.columns[at].name) {
                None => fields.push(json!({ "field": name, "after": after })),
                Some(former) if former == name => differing(name, &was[name], after, &mut fields),
                Some(former) => fields.push(
                    json!({ "field": name, "renamed_from": former, "before": was[former], "after": after }),
                ),
            }
        }
        let dropped = old.columns.iter().enumerate().filter(|c| !sources.contains(&Some(c.0)));
        fields.extend(dropped.map(|(_, c)| json!({ "field": c.name, "before": was[&c.name] })));
        told["fields"] = fields.into();
        if old.name != new.name {
            told["renamed_from"] = json!(old.name);
        }
    }
    (told["before"], told["after"]) = (was, is);
    told
}

fn differing(path: &str, before: &Value, after: &Value, fields: &mut Vec<Value>) {
    if let (Value::Object(old), Value::Object(new)) = (before, after)
        && old.keys().eq(new.keys())
    {
        let inside = |name| format!("{path}.{name}");
        return old
            .iter()
            .for_each(|(name, was)| differing(&inside(name), was, &new[name], fields));
    }
    // As numbers, 0.0 and -0.0 are equal.
    let [was, is] = [before, after].map(Value::to_string);
    if was != is {
        fields.push(json!({ "field": path, "before": before, "after": after }));
    }
}
