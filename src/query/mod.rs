//! SQL: plan, run, maintain incrementally, row rules.
