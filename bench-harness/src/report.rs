//! A workload's figures, and the checks that it failed.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

#[derive(Debug, Default)]
pub struct Report {
    pub figures: Map<String, Value>,
    pub faults: Vec<String>,
    /// What to show a person, if a list of the figures will not do.
    pub text: Option<String>,
}

impl Report {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.figures.insert(key.into(), value.into());
    }

    /// A figure that must be there, such as `report.get("tps", Value::as_f64)`.
    pub fn get<'a, T>(&'a self, key: &str, read: fn(&'a Value) -> Option<T>) -> Result<T> {
        self.figures.get(key).and_then(read).with_context(|| format!("the report lacks `{key}`"))
    }

    /// Records `fault` unless the check holds.
    pub fn check(&mut self, holds: bool, fault: impl Into<String>) {
        if !holds {
            self.faults.push(fault.into());
        }
    }

    pub fn to_json(&self) -> Value {
        let mut all = self.figures.clone();
        all.insert("correct".into(), self.faults.is_empty().into());
        all.insert("faults".into(), self.faults.clone().into());
        all.into()
    }
}
