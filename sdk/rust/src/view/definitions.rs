//! Reading the table definitions of an `opened` notice.
//!
//! [`TableDef`] refuses keys that it does not know, which is right for a module's schema. A client
//! must ignore them, since a later server may have more to say about a table.

use serde_json::Value;
use worldkeep_schema::TableDef;

const TABLE: &[&str] =
    &["name", "kind", "public", "columns", "indexes", "grid", "renamed_from", "row_rules"];
const COLUMN: &[&str] = &["name", "type", "auto_increment", "latest", "default", "renamed_from"];
const LATEST: &[&str] = &["quantum"];
const INDEX: &[&str] = &["name", "kind", "columns"];
const GRID: &[&str] = &["x", "y", "space", "cell"];

pub(super) fn read(json: &str) -> Option<Vec<TableDef>> {
    serde_json::from_str(json).ok().or_else(|| {
        let mut tables: Value = serde_json::from_str(json).ok()?;
        for table in items(Some(&mut tables)) {
            keep(Some(table), TABLE);
            keep(table.get_mut("grid"), GRID);
            items(table.get_mut("indexes")).for_each(|index| keep(Some(index), INDEX));
            for column in items(table.get_mut("columns")) {
                keep(Some(column), COLUMN);
                keep(column.get_mut("latest"), LATEST);
            }
        }
        serde_json::from_value(tables).ok()
    })
}

fn items(array: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    array.and_then(Value::as_array_mut).into_iter().flatten()
}

fn keep(object: Option<&mut Value>, keys: &[&str]) {
    if let Some(object) = object.and_then(Value::as_object_mut) {
        object.retain(|key, _| keys.contains(&key.as_str()));
    }
}
