//! Applying many frames at once, on the current rayon pool, with the result of [`apply_frame`].
//!
//! Effects on different chunks of rows do not depend on one another. One pass sorts the effects of
//! a run of batches into lanes by chunk, and a second applies each lane's in order. A publish or a
//! load ends the run, since it changes what the tables are.

use std::ops::Range;

use rayon::prelude::*;
use worldkeep_schema::{Reader, TableId, Timestamp, TxnId};

use super::effects::{self, Effect};
use super::entries::Records;
use super::frame::BATCH_V1;
use super::{FrameError, apply_frame};
use crate::limits::REPLAY_JOB_BYTES;
use crate::store::{Loose, Share, Version};

/// A frame's position among those given, and why it cannot be applied.
type Fault = (usize, FrameError);

/// A world that is being brought forward. After an error it must be thrown away.
pub struct Replayer(State);

enum State {
    Whole(Version),
    Loose(Loose),
}

/// Where some consecutive effects are, and which of the job's transactions they belong to.
struct Place {
    frame: u32,
    bytes: Range<u32>,
    txn: u32,
}

/// Some consecutive batches, with their effects sorted into lanes.
struct Sorted {
    lanes: Vec<Vec<Place>>,
    /// For each batch, the job's transactions up to its end.
    txns: Vec<u32>,
    time: Timestamp,
}

impl Replayer {
    /// Starts from a version.
    pub fn new(version: Version) -> Self {
        Self(State::Whole(version))
    }

    pub(crate) fn from_loose(loose: Loose) -> Self {
        Self(State::Loose(loose))
    }

    /// The last transaction applied.
    pub fn txn(&self) -> TxnId {
        match &self.0 {
            State::Whole(version) | State::Loose(Loose { frame: version, .. }) => version.txn,
        }
    }

    /// Applies payloads in order, and gives the last transaction after each.
    pub fn apply(&mut self, payloads: &[&[u8]]) -> Result<Vec<TxnId>, (usize, FrameError)> {
        let is_batch = |payload: &[u8]| payload.first() == Some(&BATCH_V1);
        let mut ends = Vec::with_capacity(payloads.len());
        for run in payloads.chunk_by(|a, b| is_batch(a) && is_batch(b)) {
            let done = ends.len();
            if is_batch(run[0]) {
                apply_batches(self.loose(), run, &mut ends)
                    .map_err(|(at, why)| (done + at, why))?;
            } else {
                apply_frame(self.version(), run[0]).map_err(|why| (done, why))?;
                ends.push(self.txn());
            }
        }
        Ok(ends)
    }

    fn take(&mut self) -> State {
        std::mem::replace(&mut self.0, State::Whole(Version::empty()))
    }

    fn loose(&mut self) -> &mut Loose {
        if let State::Whole(version) = &mut self.0 {
            self.0 = State::Loose(Loose::new(std::mem::replace(version, Version::empty())));
        }
        let State::Loose(loose) = &mut self.0 else { unreachable!("it has just been loosened") };
        loose
    }

    /// The world so far, with its indexes built.
    pub fn version(&mut self) -> &mut Version {
        if matches!(self.0, State::Loose(_)) {
            self.0 = State::Whole(Self(self.take()).finish());
        }
        let State::Whole(version) = &mut self.0 else { unreachable!("it has just been finished") };
        version
    }

    /// Likewise, for good.
    pub fn finish(self) -> Version {
        match self.0 {
            State::Whole(version) => version,
            State::Loose(loose) => loose.finish(),
        }
    }
}

fn apply_batches(loose: &mut Loose, run: &[&[u8]], ends: &mut Vec<TxnId>) -> Result<(), Fault> {
    let (mut jobs, mut bytes) = (vec![0..0; 1], 0);
    for (at, payload) in run.iter().enumerate() {
        if bytes >= REPLAY_JOB_BYTES {
            jobs.push(at..at);
            bytes = 0;
        }
        bytes += payload.len();
        jobs.last_mut().expect("there is a job").end += 1;
    }
    let Loose { frame, lanes } = loose;
    let sort_job = |job| sort(frame, lanes.len(), run, job);
    let sorted: Vec<_> = jobs.into_par_iter().map(sort_job).collect();
    let sorted = sorted.into_iter().collect::<Result<Vec<_>, _>>()?;

    let mut txns_before = Vec::with_capacity(sorted.len());
    for job in &sorted {
        let before = frame.txn.0;
        txns_before.push(before);
        ends.extend(job.txns.iter().map(|&count| TxnId(before.wrapping_add(count.into()))));
        (frame.txn, frame.time) = (ends[ends.len() - 1], job.time);
    }
    frame.staged = None;
    let frame = &*frame;
    let faults = lanes.par_iter_mut().enumerate().filter_map(|(lane, shares)| {
        sorted.iter().zip(&txns_before).find_map(|(job, before)| {
            job.lanes[lane].iter().find_map(|place| {
                let Range { start, end } = place.bytes;
                let bytes = &run[place.frame as usize][start as usize..end as usize];
                let table = apply_effects(frame, shares, bytes).err()?;
                Some((place.frame as usize, before.wrapping_add(place.txn.into()), table))
            })
        })
    });
    faults.min().map_or(Ok(()), |(at, txn, table)| {
        let table = frame.at(table).def().name.clone();
        Err((at, FrameError::Mismatch { txn: TxnId(txn), table }))
    })
}

fn sort(
    version: &Version,
    lanes: usize,
    run: &[&[u8]],
    job: Range<usize>,
) -> Result<Sorted, Fault> {
    let lanes = (0..lanes).map(|_| Vec::new()).collect();
    let (mut sorted, mut txn) = (Sorted { lanes, txns: Vec::new(), time: version.time }, 0);
    for frame in job {
        let mut sort_frame = || {
            let mut records = Records::new(Reader::new(run[frame]))?;
            let offset = |reader: &Reader<'_>| (run[frame].len() - reader.rest().len()) as u32;
            while records.next()?.is_some() {
                txn += 1;
                loop {
                    let start = offset(&records.reader);
                    let Some((_, effect)) = effects::read(&mut records.reader, version)? else {
                        break;
                    };
                    let lane = effect.chunk() & (sorted.lanes.len() - 1);
                    let (places, end) = (&mut sorted.lanes[lane], offset(&records.reader));
                    match places.last_mut() {
                        Some(last) if (last.txn, last.bytes.end) == (txn, start) => {
                            last.bytes.end = end
                        }
                        _ => places.push(Place { frame: frame as u32, bytes: start..end, txn }),
                    }
                }
            }
            sorted.txns.push(txn);
            sorted.time = records.time;
            Ok(())
        };
        sort_frame().map_err(|why| (frame, why))?;
    }
    Ok(sorted)
}

#[inline]
fn apply_effects(version: &Version, shares: &mut [Share], bytes: &[u8]) -> Result<(), TableId> {
    let mut reader = Reader::new(bytes);
    while !reader.is_empty() {
        let Ok(Some((table, effect))) = effects::read(&mut reader, version) else {
            unreachable!("the first pass read this effect")
        };
        let (share, shape) = (&mut shares[table.index()], &version.at(table).shape);
        let fits = match effect {
            Effect::Insert(id, row) => share.insert(id, shape.values(row)),
            Effect::Remove(id) => share.remove(id),
            Effect::Set(id, settings) => share.set(id, settings.iter(shape)),
            Effect::Page { chunk, leaf, bytes } => share.write_page(leaf, chunk, bytes),
        };
        if !fits {
            return Err(table);
        }
    }
    Ok(())
}
