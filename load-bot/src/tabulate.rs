//! Lays a JSON report out for a person, one figure to a line.

use serde_json::Value;

use crate::error::printable;

/// The keys and values of `report` in two columns. Nested keys are joined with dots.
pub fn tabulate(report: &Value) -> String {
    let mut rows = Vec::new();
    collect("", report, &mut rows);
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    rows.iter().map(|(key, value)| format!("{key:width$}  {value}\n")).collect()
}

fn collect(path: &str, value: &Value, rows: &mut Vec<(String, String)>) {
    let text = match value {
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            return fields
                .iter()
                .for_each(|(key, at)| collect(&format!("{path}{dot}{key}"), at, rows));
        }
        Value::Number(number) if number.is_f64() => {
            format!("{:.2}", number.as_f64().unwrap_or(0.0))
        }
        Value::String(text) => text.clone(),
        Value::Null => "-".into(),
        other => other.to_string(),
    };
    rows.push((printable(path), printable(&text)));
}
