//! Checking every file of a world, and whether it would start. It changes nothing.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::{OpsError, StoredWorld};
use crate::history::snapshot::Catalog;
use crate::history::{HistoryError, Moment, Recovered, WASM_PREFIX, WorldFiles, recover};
use crate::log::{Mark, Segments, names_in};
use crate::store::Version;
use crate::txn::load_parts;

/// How far a check goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Every checksum, and a start that is not carried out.
    Files,
    /// Also replays all history, and compares each snapshot with the log's own account.
    History,
}

/// What a check of one world found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The transaction at which it would start; `None` if it would not.
    pub txn: Option<u64>,
    /// The rows that it would have.
    pub rows: Option<u64>,
    /// Log segments checked.
    pub segments: usize,
    /// Snapshot files checked.
    pub snapshots: usize,
    /// Damage, each with its file.
    pub problems: Vec<String>,
    /// What a crash has left, which a start deals with by itself.
    pub notes: Vec<String>,
}

/// The faults in a world's files, taken one by one.
#[derive(Default)]
pub(super) struct Audit {
    pub problems: Vec<String>,
    /// The segments that are damaged or missing. No history can be replayed through one.
    pub bad_segments: BTreeSet<u64>,
    /// The log that most segments belong to.
    pub log_id: Option<u32>,
    /// Snapshots and modules that are of no use.
    pub useless: Vec<PathBuf>,
}

impl Audit {
    pub fn of(
        files: &WorldFiles,
        segments: &Segments<'_>,
        catalog: &Catalog<'_>,
    ) -> Result<Self, OpsError> {
        let (faults, marks) = segments.audit();
        let bad_segments = faults.iter().map(|fault| fault.0).collect();
        let log_id = marks.first().map(Mark::log_id);
        let mut audit = Self { bad_segments, log_id, ..Self::default() };
        audit.problems.extend(faults.iter().map(|(_, fault)| fault.to_string()));
        for generation in catalog.snapshots.chunk_by(|_, next| !next.name.is_full) {
            let is_cut_off =
                !segments.files.contains_key(&generation[generation.len() - 1].name.sequence);
            for (listed, checked) in generation.iter().zip(catalog.verify(generation)) {
                let rivals = |mark: &Mark| {
                    marks.iter().any(|m| m.sequence() == mark.sequence() && m != mark)
                };
                let file = listed.path.display();
                audit.problems.push(match checked {
                    Err(fault) => fault.to_string(),
                    Ok(mark) if rivals(&mark) => {
                        format!("snapshot {file} belongs to another history than the log")
                    }
                    Ok(_) if is_cut_off => {
                        format!("the log that follows snapshot {file} is missing")
                    }
                    Ok(_) => continue,
                });
                audit.useless.push(listed.path.clone());
            }
        }
        // Retention and repair leave two, or else the log from its beginning.
        let generations = catalog.snapshots.iter().filter(|listed| listed.name.is_full).count();
        if generations == 1 && !segments.files.contains_key(&1) && audit.problems.is_empty() {
            let dir = files.dir().display();
            audit.problems.push(format!(
                "a full snapshot or the log's first segment is missing from {dir}, so the world \
                 rests on one snapshot"
            ));
        }
        for file in names_in(&*files.disk, &files.dir().join("modules"))? {
            let checked = file
                .strip_suffix(".wasm")
                .map(|hash| files.module(&format!("{WASM_PREFIX}{hash}")));
            if let Some(Err(error)) = checked {
                audit.problems.push(error.to_string());
                audit.useless.push(files.dir().join("modules").join(file));
            }
        }
        Ok(audit)
    }
}

/// A checksum of everything that a restart must bring back.
fn digest(version: &Version) -> u128 {
    let mut sum = Xxh3::new();
    let Ok(()) = load_parts(version, |part| {
        sum.update(part);
        Ok::<_, std::convert::Infallible>(())
    });
    sum.digest128()
}

impl StoredWorld<'_> {
    /// Checks the world, and its archive if the data directory was given one.
    pub fn verify(&self, depth: Depth) -> Result<Verdict, OpsError> {
        let (segments, catalog) = self.files.list_all(None)?;
        let (counts, audit) = (
            (segments.files.len(), catalog.snapshots.len()),
            Audit::of(&self.files, &segments, &catalog)?,
        );
        let mut verdict = Verdict {
            segments: counts.0,
            snapshots: counts.1,
            problems: audit.problems,
            ..Verdict::default()
        };
        let start = || {
            let Recovered { version, findings, .. } = recover(&self.files, &mut |_| {})?;
            self.files.module(version.module().unwrap_or_default())?;
            Ok::<_, HistoryError>((version, findings.recovery.torn_tail))
        };
        match start() {
            Ok((version, torn)) => {
                (verdict.txn, verdict.rows) = (Some(version.txn().0), Some(version.saved_rows()));
                verdict.notes.extend(torn.map(|torn| format!("the next start will have {torn}")));
            }
            Err(error) => {
                let cause = match error {
                    HistoryError::Log { cause, .. } => cause.to_string(),
                    other => other.to_string(),
                };
                verdict.problems.extend((!verdict.problems.contains(&cause)).then_some(cause));
            }
        }
        if depth == Depth::History && verdict.problems.is_empty() {
            verdict.problems.extend(self.compare_snapshots(&catalog));
        }
        Ok(verdict)
    }

    fn compare_snapshots(&self, catalog: &Catalog<'_>) -> Vec<String> {
        let (mut next, mut problems) = ((0..catalog.snapshots.len()).peekable(), Vec::new());
        let mut compare = |replayed: &Version| {
            while let Some(at) =
                next.next_if(|&at| catalog.snapshots[at].name.txn <= replayed.txn())
            {
                let (name, file) =
                    (catalog.snapshots[at].name, catalog.snapshots[at].path.display());
                match (name.txn == replayed.txn()).then(|| catalog.load(at)) {
                    Some(Err(fault)) => problems.push(fault.to_string()),
                    Some(Ok(loaded)) => problems.extend(
                        (digest(&loaded.world.finish()) != digest(replayed))
                            .then(|| format!("snapshot {file} differs from what the log gives")),
                    ),
                    None => {}
                }
            }
        };
        let walked = self.past().walk(Moment::Oldest, &mut |step| {
            compare(step.before());
            ControlFlow::Continue(())
        });
        let failure = walked.map(|latest| compare(&latest)).err();
        problems.extend(failure.map(|error| error.to_string()));
        problems
    }
}
