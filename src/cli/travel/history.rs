//! `worldkeep history`.

use anyhow::Result;
use serde_json::Value;
use ureq::http::Method;
use worldkeep::history::Moment;
use worldkeep::limits::HISTORY_ENTRIES_DEFAULT;
use worldkeep::ops::travel::{Question, RowName, Span, history};

use super::text::{fields, headline, value, word};
use crate::cli::Output;
use crate::cli::remote::{escaped, world_path};
use crate::cli::saves::Place;

/// Show who changed a row, when and through which call; or, with no table, a world's transactions
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// The row's table
    table: Option<String>,
    /// A value for each column of its key: text and numbers as they are, anything else as JSON
    #[arg(allow_negative_numbers = true)]
    key: Vec<String>,
    /// Find the row by this unique index, and not by its primary key
    #[arg(long, value_name = "INDEX", requires = "table")]
    by: Option<String>,
    /// List from this transaction or time on [default: list the newest]
    #[arg(long, value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    from: Option<Moment>,
    /// List up to this transaction or time
    #[arg(long, default_value = "latest", value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    to: Moment,
    /// How many transactions to list
    #[arg(long, default_value_t = HISTORY_ENTRIES_DEFAULT, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    place: Place,
}

pub fn run(
    Args { world, table, key, by, from, to, limit, place }: Args,
    output: Output,
) -> Result<()> {
    let row = table.map(|table| RowName { table, key, by });
    let question = Question { row, span: Span { from, to }, limit };
    let answer = match place.lock()? {
        Some(data) => history(&data.world(&world)?.past(), &question, &|| true)?,
        None => {
            let path = format!("{}/history?{}", world_path(&world), parameters(&question));
            place.remote.request(Method::GET, &path, Vec::new())?
        }
    };
    output.print(&answer, &if output.json { String::new() } else { describe(&answer) })
}

fn parameters(Question { row, span, limit }: &Question) -> String {
    let mut all = vec![("limit", limit.to_string()), ("to", span.to.to_string())];
    all.extend(span.from.map(|from| ("from", from.to_string())));
    if let Some(RowName { table, key, by }) = row.clone() {
        all.push(("table", table));
        all.extend(key.into_iter().map(|part| ("key", part)).chain(by.map(|by| ("by", by))));
    }
    let each: Vec<_> = all.iter().map(|(name, text)| format!("{name}={}", escaped(text))).collect();
    each.join("&")
}

fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn describe(answer: &Value) -> String {
    let (listed, mut lines) = (each(&answer["transactions"]), Vec::new());
    for told in listed {
        match told["change"].as_str() {
            Some(change) => {
                lines.push(headline(told));
                lines.extend(row_lines(change, told).iter().map(|line| format!("    {line}")));
            }
            None => lines.push(headline(told) + &counts(&told["changes"])),
        }
    }
    match answer.get("row").filter(|_| listed.is_empty()) {
        Some(Value::Null) => {
            lines.push("no row has had this key in this stretch of history".into())
        }
        Some(row) => {
            lines.push(format!("no change in this stretch of history; it has {}", fields(row)))
        }
        None if listed.is_empty() => lines.push("no transaction in this stretch of history".into()),
        None => {}
    }
    let txn = |told: Option<&Value>| told.and_then(|told| told["txn"].as_u64()).unwrap_or_default();
    lines.extend(match answer["more"].as_str() {
        Some("earlier") => {
            Some(format!("earlier ones: --to {}", txn(listed.first()).saturating_sub(1)))
        }
        Some(_) => Some(format!("later ones: --from {}", txn(listed.last()).saturating_add(1))),
        None => None,
    });
    lines.extend(answer["stopped_at"].as_u64().map(|txn| {
        format!("the server stopped looking before transaction {txn}; go on with --from {txn}")
    }));
    let kept = &answer["kept_from"];
    let (txn, time) = (value(&kept["txn"]), word(&kept["time"]));
    lines.push(format!("history is kept from transaction {txn} ({time})"));
    lines.join("\n")
}

fn counts(changes: &Value) -> String {
    let table = |change: &Value| {
        let kinds = ["inserted", "updated", "deleted"].into_iter().filter(|kind| change[kind] != 0);
        let kinds: Vec<_> = kinds.map(|kind| format!("{} {kind}", value(&change[kind]))).collect();
        format!("  [{}: {}]", word(&change["table"]), kinds.join(", "))
    };
    each(changes).iter().map(table).collect()
}

fn row_lines(change: &str, told: &Value) -> Vec<String> {
    let field = |field: &Value| {
        let former = field.get("renamed_from").map(|name| format!(" (was {})", word(name)));
        let name = word(&field["field"]) + &former.unwrap_or_default();
        match ["before", "after"].map(|side| field.get(side).map(value)) {
            [Some(before), Some(after)] => format!("{name}: {before} -> {after}"),
            [Some(before), None] => format!("{name}: dropped, was {before}"),
            [None, after] => format!("{name}: added as {}", after.unwrap_or_default()),
        }
    };
    let renamed = |former| format!("table {} is now {}", word(former), word(&told["table"]));
    match change {
        "insert" => vec![format!("inserted {}", fields(&told["after"]))],
        "delete" => vec![format!("deleted {}", fields(&told["before"]))],
        _ => (told.get("renamed_from").map(renamed).into_iter())
            .chain(each(&told["fields"]).iter().map(field))
            .collect(),
    }
}
