//! Transactions and values, as lines that a terminal shows and does not obey.

use serde_json::Value;
use worldkeep_schema::Identity;

use crate::cli::publish::short_name;
pub use crate::cli::remote::one_line;

/// Where a value is cut short. `--json` has all of it.
const VALUE_CHARS_MAX: usize = 200;

/// A string without its quotes.
pub fn word(text: &Value) -> String {
    one_line(text.as_str().unwrap_or_default())
}

pub fn value(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(VALUE_CHARS_MAX) {
        Some((end, _)) => one_line(&text[..end]) + "...",
        None => one_line(&text),
    }
}

/// An object as `a: 1, b: 2`.
pub fn fields(object: &Value) -> String {
    let each = object.as_object().into_iter().flatten();
    each.map(|(name, v)| format!("{}: {}", one_line(name), value(v))).collect::<Vec<_>>().join(", ")
}

/// A transaction's number and time, what made it, and who.
pub fn headline(told: &Value) -> String {
    let (cause, call) = (
        word(&told["cause"]),
        format!("{}({})", word(&told["reducer"]), fields(&told["arguments"])),
    );
    let caller = word(&told["caller"]);
    let by = if caller == Identity::SERVER.to_string() {
        String::new()
    } else {
        format!(" by {caller}")
    };
    let what = match &*cause {
        "publish" | "rollback" => format!("{cause} {}", one_line(&short_name(&told["module"]))),
        "sql" => format!("sql {}{by}", value(&told["statement"])),
        "load" => word(&told["reason"]),
        _ if told["reducer"].is_null() => cause + &by,
        "call" => call + &by,
        _ => format!("{cause} {call}{by}"),
    };
    let time = told["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    let time = time.map_or_else(|| word(&told["time"]), |time| format!("{time:.6}"));
    format!("{}  {time}  {what}", value(&told["txn"]))
}
