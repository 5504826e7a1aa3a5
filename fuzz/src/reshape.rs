//! Mutates JSON as a tree. Changing its bytes almost never gives another schema.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{parts, sample};

/// Values that schemas hold under each key, and some that are on an edge.
static DONORS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let choices = json!({
        "type": [
            "bool", "u8", "u16", "u32", "u64", "u128", "i8", "i16", "i32", "i64", "i128", "f32",
            "f64", "string", "bytes", "identity", "timestamp", "duration",
        ],
        "name": ["0", "1", "x", "é"],
        "kind": ["durable", "transient", "event", "primary", "unique", "ordered"],
        "trigger": ["init", "migrate", "connect", "scheduled", {"tick": {"period_ms": 1}}],
        "cell": [1e-37, 3e38, 1e300],
        "space": ["id", "serial"],
        "columns": [[1], [3], [2, 0], [65_535]],
        "default": [[], [0], [255, 255], [1, 0, 0, 0]],
    });
    let mut donors = Vec::new();
    for (key, values) in choices.as_object().unwrap() {
        donors.extend(values.as_array().unwrap().iter().map(|value| (key.clone(), value.clone())));
    }
    visit("", &mut json!(sample::world().schema()), &mut |key, value| {
        donors.push((key.into(), value.clone()));
    });
    donors
});

/// The input with one of its JSON parts changed, or `None` when its bytes should be mutated instead.
pub fn reshape(input: &[u8], seed: u64) -> Option<Vec<u8>> {
    let (mut rng, mut parts) = (Rng::with_seed(seed), parts::split(input));
    let chosen = rng.usize(..parts.len());
    let mut tree = serde_json::from_slice(parts[chosen]).ok().filter(|_| rng.u8(..8) > 0)?;
    let mut count = 0;
    visit("", &mut tree, &mut |_, _| count += 1);
    let mut before = rng.isize(0..count);
    visit("", &mut tree, &mut |key, value| {
        if before == 0 {
            change(key, value, &mut rng);
        }
        before -= 1;
    });
    let text = tree.to_string();
    parts[chosen] = text.as_bytes();
    Some(parts::join(parts))
}

/// Visits every value, children first. An array's items go by its key, with a mark.
fn visit(key: &str, value: &mut Value, each: &mut dyn FnMut(&str, &mut Value)) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| visit(key, value, each)),
        Value::Array(items) => {
            let key = format!("{key}[]");
            items.iter_mut().for_each(|item| visit(&key, item, each));
        }
        _ => {}
    }
    each(if matches!(key, "option" | "vec") { "type" } else { key }, value);
}

fn change(key: &str, value: &mut Value, rng: &mut Rng) {
    match (rng.u8(..6), &mut *value) {
        (_, Value::Bool(flag)) => *flag = !*flag,
        (0, _) if key == "type" => *value = json!({ "option": value }),
        (1, _) if key == "type" => *value = json!({ "vec": value }),
        (0..3, Value::Number(_)) => *value = rng.u8(..6).into(),
        (0, Value::Array(items)) if !items.is_empty() => _ = items.remove(rng.usize(..items.len())),
        (1, Value::Array(items)) => rng.shuffle(items),
        (2..5, Value::Array(items)) => items.push(donor(&format!("{key}[]"), rng)),
        (0, Value::Object(_)) if matches!(key, "grid" | "latest") => *value = Value::Null,
        (0..2, Value::Object(fields)) if matches!(key, "tables[]" | "columns[]") => {
            let former = fields.insert("name".into(), donor("name", rng));
            fields.insert("renamed_from".into(), former.into());
        }
        _ => *value = donor(key, rng),
    }
}

fn donor(key: &str, rng: &mut Rng) -> Value {
    let fitting: Vec<_> = DONORS.iter().filter(|donor| donor.0 == key).collect();
    rng.choice(fitting).map_or(Value::Null, |donor| donor.1.clone())
}
