//! The newest acknowledged state of a world: a version, and perhaps some frames that follow it.
//!
//! Once the executor gives out a version, it must copy each page that it writes next. For small
//! transactions on scattered rows that costs more than running them, so under such load it gives
//! out a version only now and then. Whoever reads in between applies the frames since, once for all
//! readers, and never waits for the executor.

use std::sync::{Arc, OnceLock};

use worldkeep_schema::{Timestamp, TxnId};

use crate::store::Version;
use crate::txn::apply_frame;

#[derive(Clone)]
pub(super) struct Acknowledged {
    /// A version from the executor or from a reader. The schema has not changed since.
    pub base: Version,
    last: Option<Arc<Link>>,
}

/// One group of batches, whose frames hold all that they changed.
struct Link {
    earlier: Option<Arc<Link>>,
    frames: Vec<Vec<u8>>,
    txn: TxnId,
    time: Timestamp,
    after: OnceLock<Version>,
}

impl From<Version> for Acknowledged {
    fn from(base: Version) -> Self {
        Self { base, last: None }
    }
}

impl Acknowledged {
    /// The state after some more frames, which lead to this transaction and time.
    pub fn followed_by(
        mut self,
        mut frames: Vec<Vec<u8>>,
        (txn, time): (TxnId, Timestamp),
    ) -> Self {
        // A frame keeps the room that a failed call wrote in.
        frames.iter_mut().for_each(|frame| frame.shrink_to(2 * frame.len()));
        // Otherwise each version that was read would keep its pages until the executor's next.
        if let Some(read) = self.last.as_ref().and_then(|link| link.after.get()) {
            self = read.clone().into();
        }
        let link = Link { earlier: self.last, frames, txn, time, after: OnceLock::new() };
        Self { base: self.base, last: Some(Arc::new(link)) }
    }

    pub fn txn(&self) -> TxnId {
        self.last.as_ref().map_or(self.base.txn(), |link| link.txn)
    }

    pub fn time(&self) -> Timestamp {
        self.last.as_ref().map_or(self.base.time(), |link| link.time)
    }

    pub fn into_version(self) -> Version {
        let Some(last) = &self.last else { return self.base };
        last.after.get_or_init(|| last.catch_up(self.base)).clone()
    }
}

impl Link {
    /// Applies the frames since the newest version that anyone has worked out.
    fn catch_up(&self, base: Version) -> Version {
        let chain = || std::iter::successors(Some(self), |link| link.earlier.as_deref());
        let known =
            chain().enumerate().find_map(|(at, link)| Some((at, link.after.get()?.clone())));
        let (count, mut version) = known.unwrap_or((usize::MAX, base));
        let links: Vec<_> = chain().take(count).collect();
        for frame in links.iter().rev().flat_map(|link| &link.frames) {
            apply_frame(&mut version, frame).expect("the executor wrote this frame");
        }
        assert_eq!(version.txn(), self.txn, "no frame is missing");
        version.time = self.time;
        version
    }
}

#[cfg(test)]
mod tests {
    use worldkeep_schema::{Data, Identity};

    use super::*;
    use crate::txn::{Batch, Executor, Strategy};

    fn balances(version: &Version) -> Vec<(u32, i64)> {
        version.table_named("account").unwrap().rows().map(|row| row.decode().unwrap()).collect()
    }

    #[test]
    fn a_reader_gets_the_executors_state_whichever_earlier_ones_were_read() {
        let (module, mut rng) = (bank::module(), fastrand::Rng::with_seed(7));
        let id = |name| module.schema().reducer_id(name).unwrap();
        let version = Version::new(module.schema().clone()).unwrap();
        let mut state = Acknowledged::from(version.clone());
        let mut executor = Executor::new(version, module.clone(), Strategy::Serial);
        let mut all = Vec::new();
        for round in 0..60 {
            let mut batch = Batch::default();
            batch.time = Timestamp(round);
            batch.push(id("seed"), Identity::SERVER, &(2000u32, 10i64).to_bytes());
            // Some of these fail, and some rounds commit nothing.
            for _ in 0..rng.usize(..4) {
                let args = (rng.u32(..2000), rng.u32(..2000), rng.i64(0..20));
                batch.push(id("transfer"), Identity::SERVER, &args.to_bytes());
            }
            let frames = Some(executor.run(&batch).frame).filter(|frame| !frame.is_empty());
            let truth = executor.version().clone();
            state = state.followed_by(Vec::from_iter(frames), (truth.txn(), truth.time()));
            if rng.u8(..8) == 0 {
                assert_eq!(balances(&state.clone().into_version()), balances(&truth));
            }
            all.push((state.clone(), truth));
        }
        rng.shuffle(&mut all);
        for (state, truth) in all {
            assert_eq!((state.txn(), state.time()), (truth.txn(), truth.time()));
            let read = state.into_version();
            assert_eq!((read.txn(), read.time()), (truth.txn(), truth.time()));
            assert_eq!(balances(&read), balances(&truth));
        }
    }
}
