//! Reading a world as it was, and walking through what happened to it. It changes no file.

use std::ops::ControlFlow;
use std::sync::{Arc, PoisonError};

use worldkeep_schema::TxnId;

use super::recover::{Base, apply_frames, check_is_latest};
use super::{HistoryError, Moment, WorldFiles, format_time};
use crate::log::{Findings, Frame, Mark, Refused, Stretch};
use crate::store::Version;
use crate::txn::{Entries, Entry, FrameError, Replayer, time_of};

/// A world's history, as far back as it is kept. Work runs on the current rayon pool.
#[derive(Clone)]
pub struct Past {
    files: WorldFiles,
    until: Option<Mark>,
    is_unwanted: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// One transaction of a walk, and the world around it.
pub struct Step<'a> {
    /// The transaction.
    pub entry: Entry<'a>,
    version: &'a mut Version,
    outcome: &'a mut Option<Result<(), FrameError>>,
}

impl<'a> Step<'a> {
    /// The world before the transaction. Before a world's first, it has no tables.
    pub fn before(&self) -> &Version {
        self.version
    }

    /// The world after it; `None` if it does not apply, which ends the walk with an error.
    pub fn after(self) -> Option<&'a Version> {
        let is_applied = self.outcome.insert(self.entry.apply(self.version)).is_ok();
        is_applied.then_some(self.version)
    }
}

type Visit<'a> = dyn FnMut(Step<'_>) -> ControlFlow<()> + 'a;

impl Past {
    /// The history of a world that nobody is writing to.
    pub fn new(files: WorldFiles) -> Self {
        Self { files, until: None, is_unwanted: None }
    }

    /// The history of a running world, up to a checkpoint of its log.
    pub fn until(files: WorldFiles, mark: Mark) -> Self {
        Self { until: Some(mark), ..Self::new(files) }
    }

    /// The same history, read only for as long as `is_unwanted` is false. It is asked before each
    /// segment.
    pub fn unless(&self, is_unwanted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_unwanted: Some(Arc::new(is_unwanted)), ..self.clone() }
    }

    /// The world's files, for its modules.
    pub fn files(&self) -> &WorldFiles {
        &self.files
    }

    /// The durable tables as they were at a moment.
    pub fn version_at(&self, moment: Moment) -> Result<Version, HistoryError> {
        // The empty world before the first transaction is nothing that anyone has seen.
        let version = match moment {
            Moment::Oldest => self.walk(moment, &mut |step| {
                if step.before().module().is_none() {
                    step.after();
                }
                ControlFlow::Break(())
            }),
            _ => self.travel(moment, None),
        }?;
        match (version.module(), moment) {
            (None, Moment::Oldest | Moment::Latest) => {
                Err(HistoryError::NoLog(self.files.log_dir()))
            }
            (None, _) => Err(self.too_early(moment)),
            (_, Moment::Txn(txn)) if txn < version.txn() => Err(self.too_early(moment)),
            _ => Ok(version),
        }
    }

    /// Visits each transaction after `start`, in order, until `visit` breaks or there are no more.
    /// Returns the world where the walk ended: before the transaction at which `visit` broke,
    /// unless it asked for the world after.
    pub fn walk(&self, start: Moment, visit: &mut Visit<'_>) -> Result<Version, HistoryError> {
        self.travel(start, Some(visit))
    }

    fn travel(
        &self,
        start: Moment,
        visit: Option<&mut Visit<'_>>,
    ) -> Result<Version, HistoryError> {
        let (stops_at_start, stop) = (visit.is_none(), &mut |_: Step<'_>| ControlFlow::Break(()));
        let visit: &mut Visit<'_> = match visit {
            Some(visit) => visit,
            None => stop,
        };
        let reading = self.files.in_use.read().unwrap_or_else(PoisonError::into_inner);
        let ((segments, catalog), mut skipped) = (self.files.list_all(self.until)?, Vec::new());
        let (all, has_beginning) = (&catalog.snapshots, segments.files.contains_key(&1));
        // A repair may leave early snapshots of a generation without their log.
        let oldest = segments.files.keys().next().copied().unwrap_or(0);
        let newest = self.until.map_or(u64::MAX, |until| until.sequence());
        let usable =
            (0..all.len()).filter(|&at| (oldest..=newest).contains(&all[at].name.sequence));
        let positions: Vec<_> = match start {
            Moment::Oldest => usable.filter(|_| !has_beginning).collect(),
            _ => usable
                .rev()
                .filter(|&at| start.includes(all[at].name.txn, all[at].name.time))
                .collect(),
        };
        if positions.is_empty()
            && !has_beginning
            && !matches!(start, Moment::Oldest | Moment::Latest)
        {
            drop(reading);
            return Err(self.too_early(start));
        }
        let Base { mut world, mark, .. } =
            Base::first_of((&segments, &catalog), positions.into_iter(), &mut skipped);
        let stretch = Stretch { from: mark, until: self.until };
        let (mut has_arrived, mut is_given_up) = (false, false);
        let replayed = Findings::default().replay(&segments, stretch, &mut |frames| {
            if self.is_unwanted.as_ref().is_some_and(|is_unwanted| is_unwanted()) {
                is_given_up = true;
                return Ok(ControlFlow::Break(()));
            }
            let whole =
                frames.iter().take_while(|f| !has_arrived && is_wholly_by(start, f)).count();
            apply_frames(&mut world, &frames[..whole])?;
            for (at, frame) in frames.iter().enumerate().skip(whole) {
                has_arrived = true;
                let stepped = step_through(&mut world, frame, start, visit);
                if stepped.map_err(|why| Refused { at, reason: why.to_string() })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            // Damage that comes after a transaction must not keep anyone from reading it.
            let is_there = stops_at_start && start == Moment::Txn(world.txn());
            Ok(if is_there { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        if is_given_up {
            return Err(HistoryError::GivenUp);
        }
        let replayed = replayed.and_then(|()| match (start, self.until) {
            (Moment::Latest, None) => check_is_latest((&segments, &catalog), world.txn()),
            _ => Ok(()),
        });
        replayed.map_err(|cause| HistoryError::from(cause).after_skipping(&skipped))?;
        skipped.iter().for_each(|fault| tracing::warn!("{fault}; an older one was used"));
        match start {
            Moment::Txn(txn) if txn > world.txn() => Err(HistoryError::OutOfRange(format!(
                "there is no transaction {txn} yet; the latest is {}",
                world.txn()
            ))),
            _ => Ok(world.finish()),
        }
    }

    fn too_early(&self, moment: Moment) -> HistoryError {
        match self.version_at(Moment::Oldest) {
            Ok(oldest) => HistoryError::OutOfRange(format!(
                "{moment} is before the history that is kept, which starts at transaction {} ({})",
                oldest.txn(),
                format_time(oldest.time())
            )),
            Err(error) => error,
        }
    }
}

/// The early parts of a load have no time, and are put by whether or not their end is reached.
fn is_wholly_by(moment: Moment, frame: &Frame<'_>) -> bool {
    let last = TxnId(frame.first_txn.wrapping_add(frame.txn_count.into()).wrapping_sub(1));
    time_of(frame.payload).is_none_or(|time| moment.includes(last, time))
}

fn step_through(
    world: &mut Replayer,
    frame: &Frame<'_>,
    start: Moment,
    visit: &mut Visit<'_>,
) -> Result<ControlFlow<()>, FrameError> {
    let (version, mut entries) = (world.version(), Entries::new(frame.payload));
    while let Some(entry) = entries.next(version)? {
        let mut outcome = None;
        let flow = match start.includes(entry.txn, entry.time) {
            true => ControlFlow::Continue(()),
            false => visit(Step { entry, version, outcome: &mut outcome }),
        };
        if flow.is_break() {
            return outcome.unwrap_or(Ok(())).map(|()| flow);
        }
        outcome.unwrap_or_else(|| entry.apply(version))?;
    }
    Ok(ControlFlow::Continue(()))
}
