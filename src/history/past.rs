//! Reading a world as it was, and walking through what happened to it. It changes no file.

use std::ops::ControlFlow;
use std::sync::{Arc, PoisonError};

use worldkeep_schema::{Timestamp, TxnId};

use super::recover::{Base, apply_frames, check_is_latest};
use super::snapshot::Catalog;
use super::waypoints::Waypoint;
use super::{HistoryError, Moment, SnapshotFault, Waypoints, WorldFiles, format_time};
use crate::limits::SHORT_HOP_BYTES_PER_ROW;
use crate::log::{Findings, Frame, Refused, Segments, Start, Stretch, Tip};
use crate::store::Version;
use crate::txn::{Entries, Entry, FrameError, Replayer, apply_frame, time_of};

/// A world's history, as far back as it is kept. Work runs on the current rayon pool.
#[derive(Clone)]
pub struct Past {
    files: WorldFiles,
    /// For a running world, where its log ends and the versions that readers have left.
    live: Option<(Tip, Arc<Waypoints>)>,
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
        Self { files, live: None, is_unwanted: None }
    }

    /// The history of a running world, up to a place that its log has passed.
    pub(crate) fn until(files: WorldFiles, tip: Tip, waypoints: Arc<Waypoints>) -> Self {
        Self { live: Some((tip, waypoints)), ..Self::new(files) }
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

    /// The number and time of the earliest state that is kept, going by the files' names.
    pub(crate) fn kept_from(&self) -> Result<(TxnId, Timestamp), HistoryError> {
        let (segments, catalog) = self.list()?;
        if !segments.files.contains_key(&1)
            && let Some(at) = self.usable((&segments, &catalog)).next()
        {
            return Ok((catalog.snapshots[at].name.txn, catalog.snapshots[at].name.time));
        }
        let known = self.live.as_ref().map(|live| &live.1.beginning);
        if let Some(&beginning) = known.and_then(|known| known.get()) {
            return Ok(beginning);
        }
        let first = self.version_at(Moment::Oldest).map(|first| (first.txn(), first.time()))?;
        Ok(known.map_or(first, |known| *known.get_or_init(|| first)))
    }

    /// Visits each transaction after `start`, in order, until `visit` breaks or there are no more.
    /// Returns the world where the walk ended: before the transaction at which `visit` broke,
    /// unless it asked for the world after.
    pub fn walk(&self, start: Moment, visit: &mut Visit<'_>) -> Result<Version, HistoryError> {
        self.travel(start, Some(visit))
    }

    fn list(&self) -> Result<(Segments<'_>, Catalog<'_>), HistoryError> {
        let (mut segments, catalog) =
            self.files.list_all(self.live.as_ref().map(|it| it.0.mark))?;
        segments.unpacked = self.live.as_ref().map(|live| &live.1.unpacked);
        Ok((segments, catalog))
    }

    /// The positions of the snapshots whose log is there. A repair may leave early ones without.
    fn usable(
        &self,
        (segments, catalog): (&Segments<'_>, &Catalog<'_>),
    ) -> impl DoubleEndedIterator<Item = usize> {
        let oldest = segments.files.keys().next().copied().unwrap_or(0);
        let newest = self.live.as_ref().map_or(u64::MAX, |live| live.0.mark.sequence());
        let all = catalog.snapshots.iter().enumerate();
        all.filter(move |(_, it)| (oldest..=newest).contains(&it.name.sequence)).map(|(at, _)| at)
    }

    /// The nearest state before `start`: a waypoint, or the first snapshot at `positions` that loads.
    fn set_out(
        &self,
        (segments, catalog): (&Segments<'_>, &Catalog<'_>),
        (start, positions): (Moment, &[usize]),
        skipped: &mut Vec<SnapshotFault>,
    ) -> (Replayer, Start) {
        let best = positions.first().map(|&at| catalog.snapshots[at].name);
        let (least, after_best) = best.map_or((TxnId(0), 1), |name| (name.txn, name.sequence));
        // The waypoints may be ahead of this reader, since others began later.
        let waypoint = self.live.as_ref().and_then(|(tip, waypoints)| {
            waypoints.nearest(least, start).filter(|it| it.version.txn().0 <= tip.last_txn())
        });
        if let Some(Waypoint { version, ends_segment, .. }) = waypoint {
            let has_begun = |&at: &u64| segments.first_txn(at) <= Some(version.txn().0);
            let holding = segments.files.keys().copied().rfind(has_begun).unwrap_or(0);
            let next = (holding + u64::from(ends_segment)).max(after_best);
            return (Replayer::new(version), Start::Segment(next));
        }
        let Base { world, mark, .. } =
            Base::first_of((segments, catalog), positions.iter().copied(), skipped);
        (world, Start::Mark(mark))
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
        let ((segments, catalog), mut skipped) = (self.list()?, Vec::new());
        let (all, has_beginning) = (&catalog.snapshots, segments.files.contains_key(&1));
        let usable = self.usable((&segments, &catalog));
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
        let (mut world, from) =
            self.set_out((&segments, &catalog), (start, &positions), &mut skipped);
        // A waypoint lies inside a segment, and has that segment's frames up to this transaction.
        let held = matches!(from, Start::Segment(_)).then(|| world.txn().0);
        let leave_waypoint = |world: &mut Replayer, ends_segment| {
            self.live
                .iter()
                .for_each(|(_, waypoints)| waypoints.keep(world.version(), ends_segment))
        };
        // Whoever has come a second time is likely to go further back. So the snapshot is left as
        // a waypoint, and so is the start of each segment that is worth building indexes for.
        let is_revisited = self.live.as_ref().is_some_and(|live| !live.1.is_empty());
        if is_revisited && held.is_none() {
            leave_waypoint(&mut world, true);
        }
        let short_hop_bytes =
            is_revisited.then(|| world.version().saved_rows() * SHORT_HOP_BYTES_PER_ROW);
        let (mut has_set_out, mut has_arrived, mut is_given_up) = (false, false, false);
        let apply = &mut |frames: &[Frame<'_>]| {
            if self.is_unwanted.as_ref().is_some_and(|is_unwanted| is_unwanted()) {
                is_given_up = true;
                return Ok(ControlFlow::Break(()));
            }
            let is_long = short_hop_bytes.is_some_and(|short| bytes_of(frames) >= short);
            if std::mem::replace(&mut has_set_out, true) && is_long && !has_arrived {
                leave_waypoint(&mut world, true);
            }
            let known = frames.partition_point(|frame| Some(frame.first_txn) <= held);
            let is_due = |frame: &&Frame<'_>| !has_arrived && is_wholly_by(start, frame);
            let whole = known + frames[known..].iter().take_while(is_due).count();
            advance(&mut world, &frames[known..whole], short_hop_bytes.unwrap_or(0))
                .map_err(|refused| Refused { at: known + refused.at, ..refused })?;
            for (at, frame) in frames.iter().enumerate().skip(whole) {
                if !std::mem::replace(&mut has_arrived, true) {
                    leave_waypoint(&mut world, false);
                }
                let stepped = step_through(&mut world, frame, start, visit);
                if stepped.map_err(|why| Refused { at, reason: why.to_string() })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            // Damage that comes after a transaction must not keep anyone from reading it.
            let is_there = stops_at_start && start == Moment::Txn(world.txn());
            Ok(if is_there { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        let replayed = match (&self.live, from) {
            (Some((tip, _)), _) => tip.replay(&segments, from, apply),
            (None, Start::Mark(from)) => {
                Findings::default().replay(&segments, Stretch { from, until: None }, apply)
            }
            (None, Start::Segment(_)) => unreachable!("only a running world has waypoints"),
        };
        if is_given_up {
            return Err(HistoryError::GivenUp);
        }
        let replayed = replayed.and_then(|()| match (start, &self.live) {
            (Moment::Latest, None) => check_is_latest((&segments, &catalog), world.txn()),
            _ => Ok(()),
        });
        replayed.map_err(|cause| HistoryError::from(cause).after_skipping(&skipped))?;
        if !has_arrived {
            leave_waypoint(&mut world, false);
        }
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

fn bytes_of(frames: &[Frame<'_>]) -> u64 {
    frames.iter().map(|frame| frame.payload.len() as u64).sum()
}

/// Applies whole frames. Up to `short_hop_bytes` of them go row by row, which keeps the indexes.
fn advance(
    world: &mut Replayer,
    frames: &[Frame<'_>],
    short_hop_bytes: u64,
) -> Result<(), Refused> {
    if bytes_of(frames) >= short_hop_bytes {
        return apply_frames(world, frames);
    }
    frames.iter().enumerate().try_for_each(|(at, frame)| {
        apply_frame(world.version(), frame.payload)
            .map_err(|why| Refused { at, reason: why.to_string() })
    })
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
