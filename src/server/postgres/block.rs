//! Transaction blocks. Nothing is written inside one, so all that it can undo is settings.

use pgwire::messages::response::TransactionStatus;

use super::failure::{Failure, Result, code};
use super::settings::Settings;
use crate::limits::{POSTGRES_SAVEPOINTS_MAX, POSTGRES_SETTING_BYTES_MAX};

#[derive(Clone)]
struct State {
    current: Settings,
    /// What a commit keeps: the same, without SET LOCAL.
    lasting: Settings,
}

/// A session's settings, and the block that it is in, if any.
pub(super) struct Block {
    state: State,
    /// The state at BEGIN, and then at each savepoint.
    marks: Vec<(String, State)>,
    has_failed: bool,
}

impl Block {
    pub fn new(settings: Settings) -> Self {
        let state = State { current: settings.clone(), lasting: settings };
        Self { state, marks: Vec::new(), has_failed: false }
    }

    pub fn settings(&self) -> &Settings {
        &self.state.current
    }

    pub fn is_open(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn status(&self) -> TransactionStatus {
        match self.is_open() {
            true if self.has_failed => TransactionStatus::Error,
            true => TransactionStatus::Transaction,
            false => TransactionStatus::Idle,
        }
    }

    pub fn fail(&mut self) {
        self.has_failed = self.is_open();
    }

    pub fn check(&self) -> Result<()> {
        let why = "a statement in this transaction block has failed; send ROLLBACK";
        if self.has_failed { Err(Failure::new("25P02", why)) } else { Ok(()) }
    }

    /// Changes the settings for good, or until the block ends.
    pub fn change(
        &mut self,
        is_local: bool,
        change: impl Fn(&mut Settings) -> Result<()>,
    ) -> Result<()> {
        if is_local {
            self.require_open("SET LOCAL")?;
        } else {
            change(&mut self.state.lasting)?;
        }
        change(&mut self.state.current)
    }

    pub fn begin(&mut self) {
        self.marks.push((String::new(), self.state.clone()));
    }

    /// Gives the tag, which is ROLLBACK for a block that has failed.
    pub fn end(&mut self, commit: bool) -> &'static str {
        let commit = commit && !self.has_failed;
        self.has_failed = false;
        if let Some((_, at_begin)) = self.marks.drain(..).next().filter(|_| !commit) {
            self.state = at_begin;
        }
        self.state.current = self.state.lasting.clone();
        if commit { "COMMIT" } else { "ROLLBACK" }
    }

    pub fn save(&mut self, name: &str) -> Result<()> {
        self.require_open("SAVEPOINT")?;
        if self.marks.len() > POSTGRES_SAVEPOINTS_MAX || name.len() > POSTGRES_SETTING_BYTES_MAX {
            let why = format!(
                "the limit is {POSTGRES_SAVEPOINTS_MAX} savepoints, with names of \
                 {POSTGRES_SETTING_BYTES_MAX} bytes"
            );
            return Err(Failure::new(code::LIMIT, why));
        }
        self.marks.push((name.into(), self.state.clone()));
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.marks.truncate(self.find(name)?);
        Ok(())
    }

    pub fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let at = self.find(name)?;
        self.marks.truncate(at + 1);
        (self.state, self.has_failed) = (self.marks[at].1.clone(), false);
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        let at = self.marks.iter().rposition(|mark| mark.0 == name).filter(|&at| at > 0);
        at.ok_or_else(|| Failure::new("3B001", format_args!("there is no savepoint `{name:.64}`")))
    }

    fn require_open(&self, what: &str) -> Result<()> {
        let why = format!("{what} works only inside a transaction block");
        if self.is_open() { Ok(()) } else { Err(Failure::new(code::NO_BLOCK, why)) }
    }
}
