//! The newest lines that a world's module has logged.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use worldkeep_schema::Timestamp;

use crate::limits::MODULE_LOG_BYTES_MAX;
use crate::txn::LogLine;

/// A line of a module's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// When it was logged, in microseconds since the Unix epoch. Each line's is later than the last.
    pub time: i64,
    /// `debug`, `info`, `warn` or `error`.
    pub level: String,
    /// The reducer that logged it.
    pub reducer: String,
    /// The text.
    pub text: String,
}

impl LogEntry {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.reducer.len() + self.text.len()
    }
}

#[derive(Default)]
pub(super) struct ModuleLog {
    entries: VecDeque<LogEntry>,
    bytes: usize,
}

impl ModuleLog {
    pub fn add(&mut self, time: Timestamp, LogLine { level, reducer, text }: LogLine) {
        let time = self.entries.back().map_or(time.0, |last| time.0.max(last.time + 1));
        let entry = LogEntry { time, level: format!("{level:?}").to_lowercase(), reducer, text };
        self.bytes += entry.bytes();
        self.entries.push_back(entry);
        while let Some(oldest) = self.entries.pop_front_if(|_| self.bytes > MODULE_LOG_BYTES_MAX) {
            self.bytes -= oldest.bytes();
        }
    }

    pub fn after(&self, time: Timestamp) -> Vec<LogEntry> {
        self.entries
            .range(self.entries.partition_point(|entry| entry.time <= time.0)..)
            .cloned()
            .collect()
    }
}
